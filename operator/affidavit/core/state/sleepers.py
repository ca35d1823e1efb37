"""The sleepers that a system has: which can be counted on, and for what."""

from collections.abc import Iterator

from affidavit.api.times import parse_time
from affidavit.contract.identity import Key
from affidavit.core.model.agenda import Clock
from affidavit.core.model.proposals import IndexedProposal
from affidavit.core.state.system import SystemState

CANCELLED = "Cancelled"
"""The reason of `Started` from the moment that the operator has decided to stop one."""

REPORTS_WITHIN = 3.0
"""After its last end. A node can be lost without a sign, so past this an ordinary Expire goes beside the sleeper."""


def is_sound(state: SystemState, sleeper: IndexedProposal) -> bool:
    """As far as is known, it will revoke at its time."""
    if sleeper.started_at is None:
        return True
    pod = state.workloads.committed_pod(sleeper)
    return not (pod is None or pod.meta.deletion_timestamp or pod.failed or sleeper.waits_for == CANCELLED)


def awake(state: SystemState, clock: Clock) -> Iterator[IndexedProposal]:
    """Those whose time has come, and whose word is worth waiting for."""
    for sleeper in state.proposals.sleepers.values():
        pod = state.workloads.committed_pod(sleeper)
        if pod is None or clock.now < (sleeper.not_before or 0):
            continue
        if (ended := pod.exit) is not None:
            if ended.report and not (ended.report.fell_short or ended.report.asleep):
                yield sleeper
        elif is_sound(state, sleeper) and not pod.obstacle and not clock.reached(sleeper.last_end + REPORTS_WITHIN):
            yield sleeper


def being_revoked(state: SystemState, clock: Clock) -> set[Key]:
    changes = (each for sleeper in awake(state, clock) for each in sleeper.changes.items())
    return {key for key, change in changes if change.not_before and parse_time(change.not_before) <= clock.now}

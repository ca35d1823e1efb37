"""A sleeper before its time: when it gives way, and how it ends if it never wakes."""

from affidavit.api.times import format_time
from affidavit.core.execution import superseding
from affidavit.core.execution.holds import RunnerCapacity
from affidavit.core.model import shortages
from affidavit.core.model.agenda import Clock
from affidavit.core.model.conditions import Why, fact
from affidavit.core.model.effects import Step, delete
from affidavit.core.model.lifecycle import move
from affidavit.core.model.pods import Pod
from affidavit.core.model.proposals import IndexedProposal
from affidavit.core.planning.sleepers import cancel
from affidavit.core.state.sleepers import CANCELLED, REPORTS_WITHIN
from affidavit.core.state.system import SystemState

SLEEPING = "Sleeping"


def must_give_way(state: SystemState, sleeper: IndexedProposal, capacity: RunnerCapacity, clock: Clock) -> str | None:
    if rival := capacity.waiting_for(sleeper):
        return f"Proposal {rival.name} is to change some of the same resources"
    return "the quota has no room for other work" if shortages.pressing(state.namespace.shortages, clock) else None


def stop_if_unwanted(
    state: SystemState, sleeper: IndexedProposal, pod: Pod, capacity: RunnerCapacity, clock: Clock
) -> list[Step]:
    """For one that is committed. Once it is at work it is left to finish, unless it is late and fills a quota."""
    if sleeper.waits_for == CANCELLED:
        return delete("Pod", pod.meta)
    if not clock.reached(sleeper.not_before or 0):
        standing = state.agenda.remember(sleeper.work_item, clock, lambda own: _superseded(state, sleeper, own))
        cause = standing or must_give_way(state, sleeper, capacity, clock)
    elif clock.reached(sleeper.last_end + REPORTS_WITHIN) and _expire_lacks_room(state, clock):
        cause = "it is late, and an Expire needs its place in the quota"
    else:
        cause = None
    return cancel(sleeper, cause, clock) if cause else []


def _superseded(state: SystemState, sleeper: IndexedProposal, clock: Clock) -> str | None:
    return superseding.standing(state, sleeper, clock).superseded


def _expire_lacks_room(state: SystemState, clock: Clock) -> bool:
    return shortages.expire_comes_first(state.namespace.shortages, clock) is not None


def report(sleeper: IndexedProposal, pod: Pod, clock: Clock) -> list[Step]:
    why = Why(SLEEPING, f"pod {pod.meta.name} waits until {format_time(sleeper.not_before or 0)}")
    return move(sleeper, "Running", why, [fact("Started", True, why), fact("RunnerTerminal", False, why)], clock.now)


def ended_unwoken(sleeper: IndexedProposal, pod: Pod) -> list[Step]:
    """No steps unless the kubelet's word shows that it sent nothing. To be stopped on request is no failure."""
    ended = pod.exit
    stopped = bool(ended and ended.report and ended.report.asleep)
    # The time of an exit is cut to the second.
    died_early = bool(ended and ended.at and ended.at + 1 <= (sleeper.not_before or 0))
    cancelled = sleeper.waits_for == CANCELLED
    if stopped or (cancelled and (died_early or pod.never_ran)):
        return sleeper.note(outcome="Superseded", void=sleeper.packed(sleeper.changes))
    return sleeper.note(outcome="NotStarted", void=sleeper.packed(sleeper.changes)) if died_early else []

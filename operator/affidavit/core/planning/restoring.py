"""While a backup is being restored, objects come back in any order, and what is missing may be on its way."""

from affidavit.contract.identity import type_of
from affidavit.core.model.agenda import Clock, WorkItem
from affidavit.core.model.comparison import PlannedChange
from affidavit.core.model.conditions import Why
from affidavit.core.state.history import milliseconds
from affidavit.core.state.system import SystemState
from affidavit.core.state.terms import RESTORE_GRACE

WAITING = Why("Restoring", "a backup may be being restored, so this waits up to 5 minutes for the rest of it")

_VELERO_LABEL = "velero.io/restore-name"
_QUIET_FOR = 10.0


def may_lack_records(state: SystemState, subject: WorkItem, planned: PlannedChange, clock: Clock) -> bool:
    """A prune may lack the DesiredState that claims it; a duration or a create, the Proposal that has made it."""
    # Once a duration has begun, a change has only its end, which may come from a later Proposal than the first.
    desired = state.desired_states.named_by(subject)
    has_duration = planned.change.timed and desired is not None and desired.obj.spec.duration
    once_only = has_duration or not state.types[type_of(planned.key)].idempotent
    if state.system is None or not (planned.verb == "prune" or once_only):
        return False
    meta = state.system.metadata
    if not (state.settings.restoring or _VELERO_LABEL in meta.labels) or clock.reached(meta.created + RESTORE_GRACE):
        return False
    return planned.verb == "prune" or not _proposals_are_back(state, clock)


def rests_on_restored_read(state: SystemState, subject: WorkItem, planned: PlannedChange, clock: Clock) -> bool:
    """A collector's read that is older than its system may lack what was created since. This asks for a new one."""
    system, read = state.system, planned.read
    if system is None or state.types[type_of(planned.key)].idempotent:
        return False
    source, created = system.spec.source(read.source), system.metadata.created
    if not (source and source.mode == "Poll") or read.began >= created or read.answers(milliseconds(created)):
        return False
    state.agenda.awaiting_read.add(subject)
    state.evidence.want_read(created, clock)
    return True


def _proposals_are_back(state: SystemState, clock: Clock) -> bool:
    """A restore brings the objects of one kind together."""
    arrivals = [each.meta.created for each in state.proposals.values() if state.is_foreign(each)]
    if not arrivals:
        clock.wake_after(_QUIET_FOR)  # another DesiredState's Proposal does not have this one judged again
    return bool(arrivals) and clock.reached(max(arrivals) + _QUIET_FOR)

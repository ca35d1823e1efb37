"""Compares, authorises and orders the changes of a subject: a DesiredState, or a policy that prunes."""

from affidavit.core.model.agenda import Clock, WorkItem
from affidavit.core.model.comparison import Comparison, Draft
from affidavit.core.planning import authority, ordering, pruning, sealed, total_duration
from affidavit.core.planning.compare import compare
from affidavit.core.state.system import SystemState


def judge(state: SystemState, subject: WorkItem, clock: Clock) -> Comparison:
    """A subject that does not exist wants nothing."""
    return state.agenda.remember(subject, clock, lambda own: _judge(state, subject, own))


def _judge(state: SystemState, subject: WorkItem, clock: Clock) -> Comparison:
    desired = state.desired_states.named_by(subject)
    policy = state.boundaries.policies.get(subject.name) if subject.kind == "ChangePolicy" else None
    if desired:
        comparison = compare(state, desired, clock)
        total_duration.enforce(state, desired, comparison.changes, clock)
        if origin := desired.obj.spec.request:
            sealed.amend(state, desired, origin, comparison)
    elif policy:
        comparison = pruning.unexpected(state, policy, clock)
    else:
        return Comparison()
    if comparison.changes:
        authority.authorise(state, subject, comparison.changes, clock)
        if desired:
            ordering.order(state, desired, comparison, clock)
    drafts = comparison.drafts
    for planned in comparison.changes:
        if planned.proposal_key:
            draft = drafts.get(planned.proposal_key) or drafts.setdefault(planned.proposal_key, Draft())
            draft.changes[planned.key] = planned.change
            draft.reads[planned.read.source] = planned.read
            draft.escalation = draft.escalation or planned.escalation
    return comparison

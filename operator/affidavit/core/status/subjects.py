"""The writes that a comparison calls for: Proposals, Findings and the subject's status."""

from collections.abc import Iterable

from affidavit.core.model.agenda import Clock, WorkItem
from affidavit.core.model.blockers import blocked_by
from affidavit.core.model.comparison import Draft
from affidavit.core.model.conditions import Why, readiness, write_status
from affidavit.core.model.effects import Step
from affidavit.core.model.proposals import IndexedProposal, ProposalKey
from affidavit.core.planning import freezing
from affidavit.core.planning.judging import judge
from affidavit.core.state.indexes import ProposalIndex
from affidavit.core.state.system import SystemState
from affidavit.core.status import findings
from affidavit.core.status.desired_state_status import Situation

_CHURN = 5, 10.0
"""No more Proposals for a subject after this many were superseded within this many seconds."""


def _proposal_for(own: Iterable[IndexedProposal], key: ProposalKey, draft: Draft) -> IndexedProposal | None:
    """The Proposal that is open under this key, or whose denial stands against the draft."""
    if found := next((each for each in own if each.key == key and not each.ended), None):
        return found
    denied = (each for each in own if each.outcome == "Denied" and (each.policy, each.action) == key[:2])
    return next((each for each in denied if freezing.denies_draft(each, draft)), None)


def advance(state: SystemState, subject: WorkItem, clock: Clock) -> list[Step]:
    unjudged = subject.name in state.desired_states.validating or subject in state.unreadable
    if subject.kind == "DesiredState" and unjudged:
        return []
    comparison, own = judge(state, subject, clock), state.proposals.of(subject)
    current = {key: _proposal_for(own, key, draft) for key, draft in comparison.drafts.items()}
    lacking = [key for key in current if current[key] is None and _may_propose(state.proposals, subject, clock)]
    steps = [step for key in lacking for step in freezing.propose(state, subject, key, comparison.drafts[key], clock)]
    # The status waits for the new Proposal's name, unless that cannot be made.
    awaits_name = any(step.key not in state.requests.failures for step in steps)
    desired = state.desired_states.named_by(subject)
    situation = desired and Situation(state, desired, comparison, clock)
    found = findings.of_differences(state, comparison.differences + (situation.expired if situation else []), current)
    if subject.kind == "ChangePolicy" and subject.name in state.evidence.views and state.system:
        found |= findings.of_sources(state.evidence.views[subject.name])
    steps += findings.write(state, subject, found, clock.now)
    if subject.kind == "ChangePolicy":
        return steps + _policy_status(state, subject.name, clock)
    return steps + (situation.write(filter(None, current.values())) if situation and not awaits_name else [])


def _may_propose(proposals: ProposalIndex, subject: WorkItem, clock: Clock) -> bool:
    limit, window = _CHURN
    ends = sorted(each.ended_at for each in proposals.of(subject) if each.outcome == "Superseded")
    return len(ends) < limit or clock.reached(ends[-limit] + window)


def _policy_status(state: SystemState, name: str, clock: Clock) -> list[Step]:
    if (policy := state.boundaries.policies.get(name)) is None:
        return []
    problem = state.unusable
    if problem is None and policy.problems:
        problem = Why("Invalid", "; ".join(map(str, policy.problems)))
    fine = Why("Suspended", "it starts nothing") if policy.spec.suspend else Why("InForce", "it is in force")
    obj, stop = state.policies[name], problem or (fine if policy.spec.suspend else None)
    opens_at = policy.opens_at(clock)
    if opens_at and not policy.spec.suspend:
        fine = Why("InForce", f"it is in force, and its windows let nothing start before {opens_at}")
    facts = readiness(problem, fine, stalled=True)
    return write_status(obj, facts, clock.now, blocked_by=blocked_by(obj, stop), opens_at=opens_at)

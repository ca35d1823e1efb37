"""Where an approval is checked. Annotations become Approvals, and `objection` says which of those count."""

from collections.abc import Callable
from typing import NamedTuple

from affidavit.api import names
from affidavit.api.approval import Approval, ApprovalSpec, Decision
from affidavit.api.base import Json, Ref, UidRef, clip
from affidavit.api.policy import Requirement
from affidavit.api.times import parse_duration, parse_time
from affidavit.contract.wording import required
from affidavit.core.model import requirements
from affidavit.core.model.agenda import Clock
from affidavit.core.model.conditions import Why, readiness, write_status
from affidavit.core.model.effects import Create, Fetch, Step, child, delete, step
from affidavit.core.model.proposals import IndexedProposal
from affidavit.core.state.indexes import RequestLog
from affidavit.core.state.system import NamespaceState, SystemState

_KEEP_ORPHANS_FOR = 600.0
_RECORD_LATE_FOR = 600.0
"""Of two decisions made close together, the first may start or end the Proposal. The second is kept all the same."""


class Tally(NamedTuple):
    approvers: list[str]
    denial: Approval | None
    expired: list[str]
    """Those whose approval has run out. A decision is permanent, so they cannot give another."""
    lacking: int
    """How many more people must approve."""
    awaited: list[Requirement]
    """The entries of `approval.require` for which one of them would help."""
    unfilled: int
    """How many of those entries must be filled."""

    @property
    def so_far(self) -> str:
        return f"{len(self.approvers)} of {len(self.approvers) + self.lacking} approvals"

    @property
    def whom(self) -> str:
        """The end of a sentence on the approvals that it lacks."""
        if self.unfilled in (0, len(self.awaited)):
            return f"; it awaits {required(self.awaited)}" if self.awaited else ""
        return f"; it awaits {self.unfilled} of {required(self.awaited, 'or')}"


def excludes_requester(proposal: IndexedProposal) -> bool:
    rules, asked = proposal.spec.policy_ref.approval, proposal.spec.desired_state_ref is not None
    return asked and (rules.exclude_requester or proposal.spec.mode == "Review")


def of(namespace: NamespaceState, name: str) -> list[Approval]:
    found = namespace.approvals.get(name, {}).values()
    return sorted(found, key=lambda each: (each.metadata.created, each.metadata.name))


def objection(
    proposal: IndexedProposal, approval: Approval, clock: Clock, person: Callable[[str], str] = str
) -> Why | None:
    """Why an Approval does not count. `person` says who is behind a user name, which only the operator knows."""
    spec, rules = approval.spec, proposal.spec.policy_ref.approval
    own = proposal.spec.requester is not None and person(proposal.spec.requester) == person(spec.approver)
    if spec.proposal_ref.uid != proposal.uid:
        return Why("OtherProposal", f"it names another UID than that of Proposal {proposal.name}")
    if spec.policy_ref.name != proposal.policy:
        return Why("OtherPolicy", f"the Proposal is under policy {proposal.policy}")
    if spec.digest != proposal.spec.digest:
        return Why("OtherDigest", f"the Proposal's digest is {proposal.spec.digest}")
    if proposal.action == "Expire":
        return Why("NotNeeded", "the end of a term can be neither approved nor denied")
    if proposal.spec.mode == "Review" and proposal.started_at is not None:
        return _as_a_review(proposal, spec, own)
    if execution := proposal.status.execution:
        counted = spec.decision == "Approve" and spec.approver in execution.approvers
        return None if counted else Why("TooLate", "the Proposal started without it")
    if spec.decision == "Deny":
        return None
    if excludes_requester(proposal):
        if not proposal.spec.requester:
            return Why("NoRequester", f"the policy excludes the requester, and {names.REQUESTED_BY} names none")
        if own:
            return Why("Requester", "the policy excludes the requester")
    if proposal.ended:
        ended = Why(str(proposal.outcome), "the Proposal ended without starting")
        return None if proposal.outcome == "Denied" else ended
    if clock.reached(approval.metadata.created + parse_duration(rules.expires_after)):
        return Why("Expired", f"an approval counts for {rules.expires_after}")
    return None


def _as_a_review(proposal: IndexedProposal, spec: ApprovalSpec, by_requester: bool) -> Why | None:
    if by_requester:
        return Why("Requester", "the requester never reviews; to end the access, withdraw the request")
    if review := proposal.review:
        return None if review.rests_on(spec) else Why("TooLate", f"it was reviewed by {', '.join(review.by)}")
    return None if proposal.awaits_review else Why("NotNeeded", "it changed nothing, so there is nothing to review")


def _judged(namespace: NamespaceState, proposal: IndexedProposal, clock: Clock) -> list[tuple[Approval, Why | None]]:
    """Each with why it does not count. One person's approvals count under one of their names only."""
    person, found = namespace.settings.person, []
    first_names: dict[str, str] = {}
    for approval in of(namespace, proposal.name):
        why, name = objection(proposal, approval, clock, person), approval.spec.approver
        if why is None and approval.spec.decision == "Approve":
            first = first_names.setdefault(person(name), name)
            why = None if first == name else Why("SamePerson", f"this person has approved as {first}")
        found.append((approval, why))
    return found


def tally(namespace: NamespaceState, proposal: IndexedProposal, clock: Clock) -> Tally:
    judged = _judged(namespace, proposal, clock)
    counted = [each for each, why in judged if why is None]
    rules, approving = proposal.spec.policy_ref.approval, [e.spec for e in counted if e.spec.decision == "Approve"]
    approvers = {each.approver for each in approving}
    expired = {each.spec.approver for each, why in judged if why and why.reason == "Expired"}
    denial = next((each for each in counted if each.spec.decision == "Deny"), None)
    unfilled, awaited = requirements.lacking(rules.require, approving)
    lacking = max(unfilled, rules.quorum - len(approvers))
    return Tally(sorted(approvers), denial, sorted(expired - approvers), lacking, awaited, unfilled)


def spec_of(proposal: IndexedProposal, who: str, decision: Decision, comment: str | None = None) -> ApprovalSpec:
    refs: Json = {"proposal_ref": UidRef(name=proposal.name, uid=proposal.uid), "policy_ref": Ref(name=proposal.policy)}
    return ApprovalSpec(**refs, digest=proposal.spec.digest, approver=clip(who), decision=decision, comment=comment)


def record_decisions(state: SystemState, proposal: IndexedProposal, clock: Clock) -> list[Step]:
    """An Approval for each annotation. Its name follows from the decision, so that there is only ever one."""
    moot = proposal.action == "Expire" or (state.is_foreign(proposal) and not proposal.awaits_review)
    if moot or not state.namespace.guards_enforced:
        return []
    steps = []
    existing = state.namespace.approvals.get(proposal.name, {})
    for vote, words in proposal.votes.comments.items():
        identity, decision, requirement = vote
        comment = clip(words) if words else None
        if vote in proposal.votes.found and any(each.spec.comment == comment for each in existing.values()):
            comment = None
        spec = spec_of(proposal, identity, decision, comment).model_copy(update={"requirement": requirement})
        name = names.child_name(proposal.name, proposal.uid, *filter(None, vote))
        same = (each.spec.model_copy(update={"comment": spec.comment}) == spec for each in existing.values())
        if any(same):
            proposal.votes.recorded.add(vote)
            continue
        # An Approval that has gone may be going with a Proposal whose deletion is not yet known here.
        if vote in proposal.votes.recorded and (looking := _look_for(state.requests, proposal.name, 1, clock)):
            return looking
        # Someone may have taken the name for another decision, to keep this one from being recorded.
        while name in existing or _taken(state.requests, name):
            name = names.child_name(proposal.name, name)
        body = child("Approval", name, proposal.meta.namespace, proposal.labels(), proposal.obj)
        steps.append(step(Create(body | {"spec": spec.dump()})))
    return steps


def _taken(requests: RequestLog, name: str) -> bool:
    failure = requests.failures.get(f"Approval/{name}")
    return failure is not None and failure.status == 409 and failure.times > 1


def report(state: SystemState, proposal: IndexedProposal, clock: Clock) -> list[Step]:
    decided = proposal.started_at or (proposal.ended_at if proposal.ended else None)
    decided = parse_time(proposal.review.at) if proposal.review else decided
    just_late = decided is not None and clock.now < decided + _RECORD_LATE_FOR and not proposal.deleting
    steps = record_decisions(state, proposal, clock) if just_late or proposal.awaits_review else []
    for approval, why in _judged(state.namespace, proposal, clock):
        facts = readiness(why, Why("Counted", f"it counts for Proposal {proposal.name}"))
        steps += write_status(approval, facts, clock.now, blocked_by=None)
    return steps


def orphans(namespace: NamespaceState, requests: RequestLog, name: str, clock: Clock) -> list[Step]:
    """Approvals of a Proposal that does not exist. They stay a while: a restore may bring them first."""
    steps = []
    for approval in of(namespace, name):
        if not clock.reached(approval.metadata.created + _KEEP_ORPHANS_FOR):
            why = Why("ProposalNotFound", f"there is no Proposal {name}")
            steps += write_status(approval, readiness(why, why), clock.now)
        elif not namespace.awaits_archive("Approval", approval.metadata, clock):
            steps += delete("Approval", approval.metadata)
    return (_look_for(requests, name, 10, clock) or steps) if steps else []


def _look_for(requests: RequestLog, proposal: str, within: float, clock: Clock) -> list[Step]:
    return requests.look_first(f"look/Proposal/{proposal}", within, clock.now, Fetch("Proposal", proposal))

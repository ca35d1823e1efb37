"""Decisions: annotations become Approvals, and Approvals are counted."""

from typing import NamedTuple

from affidavit.api import names
from affidavit.api.approval import Approval, ApprovalSpec
from affidavit.api.base import Ref, UidRef, clip
from affidavit.api.times import parse_duration
from affidavit.core.agenda import Clock
from affidavit.core.conditions import Why, readiness, write_status
from affidavit.core.effects import Create, Fetch, Look, Step, child, delete, step
from affidavit.core.runs import Run
from affidavit.core.world import World

_KEEP_ORPHANS_FOR = 600.0
_RECORD_LATE_FOR = 600.0
"""Of two decisions made close together, the first may start or end the Proposal. The second is kept all the same."""


class Tally(NamedTuple):
    approvers: list[str]
    denial: Approval | None
    expired: list[str]
    """Those whose approval has run out. A decision is permanent, so they cannot give another."""


def of(world: World, proposal: str) -> list[Approval]:
    found = world.shared.approvals.get(proposal, {}).values()
    return sorted(found, key=lambda each: (each.metadata.created, each.metadata.name))


def objection(run: Run, approval: Approval, clock: Clock) -> Why | None:
    """Why an Approval does not count."""
    spec, rules = approval.spec, run.spec.policy_ref.approval
    if spec.proposal_ref.uid != run.uid:
        return Why("OtherProposal", f"it names another UID than that of Proposal {run.name}")
    if spec.policy_ref.name != run.spec.policy_ref.name:
        return Why("OtherPolicy", f"the Proposal is under policy {run.spec.policy_ref.name}")
    if spec.digest != run.spec.digest:
        return Why("OtherDigest", f"the Proposal's digest is {run.spec.digest}")
    if run.spec.action == "Expire":
        return Why("NotNeeded", "the end of a term can be neither approved nor denied")
    if execution := run.status.execution:
        counted = spec.decision == "Approve" and spec.approver in execution.approvers
        return None if counted else Why("TooLate", "the Proposal started without it")
    if spec.decision == "Deny":
        return None
    if rules.exclude_requester and run.spec.desired_state_ref:
        if not run.spec.requester:
            return Why("NoRequester", f"the policy excludes the requester, and {names.REQUESTED_BY} names none")
        if run.spec.requester == spec.approver:
            return Why("Requester", "the policy excludes the requester")
    if run.ended:
        return None if run.outcome == "Denied" else Why(str(run.outcome), "the Proposal ended without starting")
    if clock.reached(approval.metadata.created + parse_duration(rules.expires_after)):
        return Why("Expired", f"an approval counts for {rules.expires_after}")
    return None


def tally(world: World, run: Run, clock: Clock) -> Tally:
    judged = [(each, objection(run, each, clock)) for each in of(world, run.name)]
    counted = [each for each, why in judged if why is None]
    approvers = {each.spec.approver for each in counted if each.spec.decision == "Approve"}
    expired = {each.spec.approver for each, why in judged if why and why.reason == "Expired"}
    denial = next((each for each in counted if each.spec.decision == "Deny"), None)
    return Tally(sorted(approvers), denial, sorted(expired - approvers))


def record_decisions(world: World, run: Run, clock: Clock) -> list[Step]:
    """An Approval for each annotation. Its name follows from the decision, so that there is only ever one."""
    if run.spec.action == "Expire" or world.shared.missing_guards != () or world.is_foreign(run):
        return []
    steps = []
    existing = world.shared.approvals.get(run.name, {})
    for vote, words in run.votes.comments.items():
        identity, decision = vote
        comment = clip(words) if words else None
        if vote in run.votes.found and any(each.spec.comment == comment for each in existing.values()):
            comment = None
        spec = ApprovalSpec(
            proposal_ref=UidRef(name=run.name, uid=run.uid),
            digest=run.spec.digest,
            policy_ref=Ref(name=run.spec.policy_ref.name),
            approver=clip(identity),
            decision=decision,
            comment=comment,
        )
        name = names.child_name(run.name, run.uid, identity, decision)
        same = (each.spec.model_copy(update={"comment": spec.comment}) == spec for each in existing.values())
        if any(same):
            run.votes.recorded.add(vote)
            continue
        # An Approval that has gone may be going with a Proposal whose deletion is not yet known here.
        key = f"look/Proposal/{run.name}"
        if vote in run.votes.recorded and not world.has_looked(key, 1, Clock(clock.now)):
            return [Step(key, (Look((Fetch("Proposal", run.name),)),))]
        # Someone may have taken the name for another decision, to keep this one from being recorded.
        while name in existing or _taken(world, name):
            name = names.child_name(run.name, name)
        body = child("Approval", name, run.meta.namespace, run.labels(), run.meta)
        steps.append(step(Create(body | {"spec": spec.dump()})))
    return steps


def _taken(world: World, name: str) -> bool:
    failure = world.failures.get(f"Approval/{name}")
    return failure is not None and failure.status == 409 and failure.times > 1


def report(world: World, run: Run, clock: Clock) -> list[Step]:
    decided = run.started_at or (run.ended_at if run.ended else None)
    just_late = decided is not None and clock.now < decided + _RECORD_LATE_FOR and not run.meta.deletion_timestamp
    steps = record_decisions(world, run, clock) if just_late else []
    for approval in of(world, run.name):
        facts = readiness(objection(run, approval, clock), Why("Counted", f"it counts for Proposal {run.name}"))
        steps += write_status(approval, facts, clock.now)
    return steps


def orphans(world: World, proposal: str, clock: Clock) -> list[Step]:
    """Approvals of a Proposal that does not exist. They stay a while: a restore may bring them first."""
    steps = []
    for approval in of(world, proposal):
        if not clock.reached(approval.metadata.created + _KEEP_ORPHANS_FOR):
            why = Why("ProposalNotFound", f"there is no Proposal {proposal}")
            steps += write_status(approval, readiness(why, why), clock.now)
        else:
            steps += delete("Approval", approval.metadata)
    key = f"look/Proposal/{proposal}"
    if steps and not world.has_looked(key, 10, Clock(clock.now)):
        return [Step(key, (Look((Fetch("Proposal", proposal),)),))]
    return steps

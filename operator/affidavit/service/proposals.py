"""Proposals as an approver meets them: which wait for whom, and one from its evidence to its confirming read."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from affidavit import drivers
from affidavit.api import names
from affidavit.api.approval import Approval
from affidavit.api.desired import FailedRun
from affidavit.api.policy import Requirement
from affidavit.api.proposal import Proposal
from affidavit.contract.access import Opening
from affidavit.core.execution import approvals
from affidavit.core.model.agenda import Clock
from affidavit.core.model.proposals import IndexedProposal
from affidavit.report.account import Case, draw_up
from affidavit.report.ledger import Ledger
from affidavit.service import decide
from affidavit.service.access.questions import Opener
from affidavit.service.cluster import Cluster
from affidavit.service.errors import Refused, unless_forbidden
from affidavit.service.scope import Found, Scope

Identity = tuple[str, Sequence[str]]


class Say(NamedTuple):
    """What the caller can still do about a Proposal that waits for people."""

    approve: bool = False
    deny: bool = False
    why_not: str | None = None
    fills: Sequence[Requirement] = ()


class Waiting(NamedTuple):
    proposal: Proposal
    say: Say


@dataclass(frozen=True)
class Story:
    proposal: Proposal
    say: Say | None
    """None once it waits for nobody."""
    case: Case
    sees_approvals: bool
    opens: Sequence[Opening] | None
    """None if it waits for nobody, or its driver cannot say."""
    last_failure: FailedRun | None


def waiting(scope: Scope, identity: Identity) -> Found[Waiting]:
    """For an approval or a review, oldest first."""
    found = scope.listed("Proposal", IndexedProposal, "spec.mode=Approve,status.phase=Pending", "spec.mode=Review")
    may_approve = cache(lambda namespace, policy: _may_approve(scope.cluster.within(namespace), policy))
    listed = [
        Waiting(each.obj, _say(scope.cluster.within(each.meta.namespace), each, identity, may_approve))
        for each in sorted(filter(_waits, found.objects), key=lambda each: each.meta.created)
    ]
    return Found(listed, found.unreadable, found.refused)


def story(cluster: Cluster, name: str, identity: Identity) -> Story:
    proposal = decide.fetch(cluster, name)
    given = unless_forbidden(lambda: cluster.objects("Approval", None, f"spec.proposalRef.name={name}"))
    case, runner = _case(proposal, Found.of(given, Approval.model_validate).objects), proposal.spec.runner
    say, opens = None, None
    if _waits(proposal):
        say = _say(cluster, proposal, identity, lambda _, policy: _may_approve(cluster, policy))
        opens = Opener(cluster, runner).opened_by(proposal.spec.system_ref.name, proposal.changes)
        opens = opens if opens or (runner and drivers.analyst(runner.driver)) else None
    return Story(proposal.obj, say, case, given is not None, opens, decide.last_failure(cluster, proposal))


def _case(proposal: IndexedProposal, given: Sequence[Approval]) -> Case:
    ledger, now = Ledger(), time.time()
    ledger.take_cluster([proposal], given, ())
    account = draw_up(ledger, (), None, None, None, now)
    case = next(iter((*account.cases, *account.requests)), Case(next(iter(ledger.dossiers.values())), []))
    # To the report, a decision counts once something has rested on it. Here it counts from when it could.
    counting = [each.spec for each in given if approvals.objection(proposal, each, Clock(now)) is None]
    case.decisions = [each._replace(counted=each.counted or each.spec in counting) for each in case.decisions]
    return case


def _waits(proposal: IndexedProposal) -> bool:
    return proposal.awaits_review or (proposal.needs_approval and proposal.phase in (None, "Pending"))


def _may_approve(cluster: Cluster, policy: str) -> bool:
    return cluster.may("approve", "ChangePolicy", policy)


def _say(
    cluster: Cluster, proposal: IndexedProposal, identity: Identity, may_approve: Callable[[str, str], bool]
) -> Say:
    if not may_approve(cluster.namespace, proposal.policy):
        return Say(why_not=f"You may not approve under policy {proposal.policy}.")
    if proposal.meta.annotations.get(names.DENIED_BY) == identity[0] and not proposal.awaits_review:
        return Say(why_not="You have denied it.")
    try:
        may_deny = not decide.position(cluster, proposal, "denied", *identity)[0]
    except Refused as refusal:
        return Say(why_not=str(refusal))
    try:
        position = unless_forbidden(lambda: decide.position(cluster, proposal, "approved", *identity))
    except Refused as refusal:
        return Say(deny=may_deny, why_not=str(refusal))
    if position is None:
        return Say(deny=may_deny, why_not="To approve for a group, you need the role affidavit-approver.")
    approved, fills = position
    if approved:
        return Say(why_not="You have approved it.")
    rules, awaited = proposal.spec.policy_ref.approval, proposal.status.awaited
    if fills and awaited and rules.quorum <= len(rules.require) and not any(each in awaited for each in fills):
        return Say(deny=may_deny, why_not="Someone has approved for your group already.")
    return Say(approve=True, deny=may_deny, fills=fills)

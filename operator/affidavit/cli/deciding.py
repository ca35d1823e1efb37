"""What `approve`, `deny` and `release` share: show a Proposal, ask, and annotate the very one that was shown."""

import itertools
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import click

from affidavit.api import names
from affidavit.api.approval import Approval, ApprovalSpec, Decision
from affidavit.api.base import MAX_MESSAGE, Json, Metadata, Ref, UidRef
from affidavit.api.times import format_time
from affidavit.cli import proposals
from affidavit.cli.references import reference
from affidavit.cli.terminal import Failure, output_option, print_data, safe
from affidavit.contract.wording import counted
from affidavit.core.execution import approvals
from affidavit.core.model import votes
from affidavit.core.model.agenda import Clock
from affidavit.core.model.proposals import IndexedProposal
from affidavit.kube.client import ApiError
from affidavit.service.cluster import Cluster, cluster_options

_TRIES = 8


class Act(ABC):
    """One kind of decision."""

    done: str
    """As in "Proposal x is approved"."""

    @abstractmethod
    def refusal(self, proposal: IndexedProposal, caller: str) -> str | None:
        """Why the decision would count for nothing."""

    @abstractmethod
    def made_by(self, proposal: IndexedProposal, caller: str) -> str | None:
        """Who has made it already, so that there is nothing to add."""

    @abstractmethod
    def annotation(self, proposal: IndexedProposal) -> str: ...

    def matter(self, proposal: IndexedProposal, now: float, everything: bool) -> str:
        """What the decision is about. If this changes while the person thinks, they must look again."""
        return proposals.changes(proposal, now, everything=everything)

    @abstractmethod
    def question(self, proposal: IndexedProposal) -> str: ...


@dataclass
class Vote(Act):
    decision: Decision
    done: str

    def refusal(self, proposal: IndexedProposal, caller: str) -> str | None:
        if proposal.ended:
            return f"it has ended as {proposal.phase}: {proposal.status.message}"
        if proposal.started_at is not None:
            return f"it started at {format_time(proposal.started_at)}"
        if objection := approvals.objection(proposal, self._approval(proposal, caller), Clock(0)):
            return objection.message
        if self.decision == "Deny":
            return None
        if denier := proposal.meta.annotations.get(names.DENIED_BY):
            return f"{denier} has denied it, and a denial wins"
        if not proposal.intact:
            return "its spec does not have the digest that it states"
        return f"policy {proposal.policy} lets it run without approval" if proposal.spec.mode == "Auto" else None

    def made_by(self, proposal: IndexedProposal, caller: str) -> str | None:
        if self.decision == "Deny":
            return proposal.meta.annotations.get(names.DENIED_BY)
        return caller if (caller, "Approve") in votes.annotated(proposal.meta.annotations).values() else None

    def annotation(self, proposal: IndexedProposal) -> str:
        if self.decision == "Deny":
            return names.DENIED_BY
        proposal_keys = itertools.chain([names.APPROVED_BY], (f"{names.APPROVED_BY}.{n}" for n in itertools.count(2)))
        return next(proposal_key for proposal_key in proposal_keys if not proposal.meta.annotations.get(proposal_key))

    def question(self, proposal: IndexedProposal) -> str:
        return f"{self.decision} {counted(len(proposal.changes), 'change')}"

    def _approval(self, proposal: IndexedProposal, caller: str) -> Approval:
        spec = ApprovalSpec(
            proposal_ref=UidRef(name=proposal.name, uid=proposal.uid),
            digest=proposal.spec.digest,
            policy_ref=Ref(name=proposal.policy),
            approver=caller,
            decision=self.decision,
        )
        return Approval(metadata=Metadata(name=proposal.name), spec=spec)


def decision_options(function: Callable[..., None]) -> Callable[..., None]:
    for option in (
        cluster_options,
        output_option,
        click.option("--all", "everything", is_flag=True, help="List every resource, one a line."),
        click.option("-m", "--comment", metavar="TEXT", help="Your own words, kept with the decision."),
        click.option("-y", "--yes", is_flag=True, help="Do not ask."),
        click.argument("name"),
    ):
        function = option(function)
    return function


def decide(
    act: Act, cluster: Cluster, name: str, *, yes: bool, comment: str | None, everything: bool, output: str | None
) -> None:
    if comment and len(comment) > MAX_MESSAGE:
        raise Failure(f"--comment has {len(comment):,} characters, and at most {MAX_MESSAGE:,} are kept")
    name = reference(name, "Proposal")[1]
    caller, now = cluster.caller(), time.time()
    proposal = shown = _fetch(cluster, name)
    matter = act.matter(shown, now, everything)
    asked = False
    for _ in range(_TRIES):
        if (proposal.uid, proposal.spec.digest) != (shown.uid, shown.spec.digest):
            raise Failure(f"Proposal {name} was replaced while you looked at it; nothing was decided")
        if refusal := act.refusal(proposal, caller):
            raise Failure(f"Proposal {name} cannot be {act.done}: {safe(refusal)}", status=1)
        if earlier := act.made_by(proposal, caller):
            return _report(proposal, act, earlier, output, already=True)
        if proposal is not shown and act.matter(proposal, now, everything) != matter:
            raise Failure(f"Proposal {name} changed while you looked at it; nothing was decided", status=1)
        patch = annotating(proposal, act.annotation(proposal), caller, comment)
        try:
            if not asked:
                if not yes:  # nobody should read it all only to learn that they lack the verb
                    cluster.client.patch(cluster.path("Proposal", name), patch, dry_run=True)
                click.echo(f"{proposals.heading(proposal, now)}\n\n{matter}\n", err=output is not None)
                asked = yes or _confirm(f"{act.question(proposal)} as {safe(caller)}?")
            cluster.client.patch(cluster.path("Proposal", name), patch)
            return _report(proposal, act, caller, output, already=False)
        except ApiError as error:
            if error.status != 409:
                raise
        proposal = _fetch(cluster, name)
    raise Failure(f"Proposal {name} keeps changing; nothing was decided")


def annotating(proposal: IndexedProposal, annotation: str, caller: str, comment: str | None) -> Json:
    """The version keeps two approvers out of one slot. An earlier comment goes, or it would pass for this caller's."""
    written = {annotation: caller, names.COMMENT: comment or None}
    if comment and votes.annotated({annotation: caller}):
        # The next approver may replace the plain comment before the operator has seen it.
        written[votes.comment_key(annotation)] = f"{caller}{votes.SIGNED}{comment}"
    return {"metadata": {"resourceVersion": proposal.meta.resource_version, "annotations": written}}


def _fetch(cluster: Cluster, name: str) -> IndexedProposal:
    try:
        return IndexedProposal(cluster.get("Proposal", name))
    except ValueError:
        raise Failure(f"Proposal {name} cannot be read: is this program older than the operator?") from None


def _confirm(question: str) -> bool:
    if not sys.stdin.isatty():
        raise Failure("there is no terminal to ask on; nothing was decided. Pass --yes to decide without being asked")
    if not click.confirm(question, err=True):
        raise Failure("nothing was decided", status=1)
    return True


def _report(proposal: IndexedProposal, act: Act, who: str, output: str | None, *, already: bool) -> None:
    if output:
        names_it = {"namespace": proposal.meta.namespace, "proposal": proposal.name, "digest": proposal.spec.digest}
        print_data(names_it | {"decision": act.done, "by": who, "already": already}, output)
    else:
        click.echo(safe(f"Proposal {proposal.name} {'was already ' * already}{act.done} by {who}"))

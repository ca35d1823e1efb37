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
from affidavit.cli.cluster import Cluster, cluster_options
from affidavit.cli.references import reference
from affidavit.cli.terminal import Failure, output_option, print_data, safe
from affidavit.contract.wording import counted
from affidavit.core import approvals, votes
from affidavit.core.agenda import Clock
from affidavit.core.runs import Run
from affidavit.kube.client import ApiError

_TRIES = 8


class Act(ABC):
    """One kind of decision."""

    done: str
    """As in "Proposal x is approved"."""

    @abstractmethod
    def refusal(self, run: Run, caller: str) -> str | None:
        """Why the decision would count for nothing."""

    @abstractmethod
    def made_by(self, run: Run, caller: str) -> str | None:
        """Who has made it already, so that there is nothing to add."""

    @abstractmethod
    def annotation(self, run: Run) -> str: ...

    def matter(self, run: Run, now: float, everything: bool) -> str:
        """What the decision is about. If this changes while the person thinks, they must look again."""
        return proposals.changes(run, now, everything=everything)

    @abstractmethod
    def question(self, run: Run) -> str: ...


@dataclass
class Vote(Act):
    decision: Decision
    done: str

    def refusal(self, run: Run, caller: str) -> str | None:
        if run.ended:
            return f"it has ended as {run.status.phase}: {run.status.message}"
        if run.started_at is not None:
            return f"it started at {format_time(run.started_at)}"
        if objection := approvals.objection(run, self._approval(run, caller), Clock(0)):
            return objection.message
        if self.decision == "Deny":
            return None
        if denier := run.meta.annotations.get(names.DENIED_BY):
            return f"{denier} has denied it, and a denial wins"
        if not run.intact:
            return "its spec does not have the digest that it states"
        return f"policy {run.slot.policy} lets it run without approval" if run.spec.mode == "Auto" else None

    def made_by(self, run: Run, caller: str) -> str | None:
        if self.decision == "Deny":
            return run.meta.annotations.get(names.DENIED_BY)
        return caller if (caller, "Approve") in votes.annotated(run.meta.annotations).values() else None

    def annotation(self, run: Run) -> str:
        if self.decision == "Deny":
            return names.DENIED_BY
        slots = itertools.chain([names.APPROVED_BY], (f"{names.APPROVED_BY}.{n}" for n in itertools.count(2)))
        return next(slot for slot in slots if not run.meta.annotations.get(slot))

    def question(self, run: Run) -> str:
        return f"{self.decision} {counted(len(run.changes), 'change')}"

    def _approval(self, run: Run, caller: str) -> Approval:
        spec = ApprovalSpec(
            proposal_ref=UidRef(name=run.name, uid=run.uid),
            digest=run.spec.digest,
            policy_ref=Ref(name=run.slot.policy),
            approver=caller,
            decision=self.decision,
        )
        return Approval(metadata=Metadata(name=run.name), spec=spec)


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
    run = shown = _fetch(cluster, name)
    matter = act.matter(shown, now, everything)
    asked = False
    for _ in range(_TRIES):
        if (run.uid, run.spec.digest) != (shown.uid, shown.spec.digest):
            raise Failure(f"Proposal {name} was replaced while you looked at it; nothing was decided")
        if refusal := act.refusal(run, caller):
            raise Failure(f"Proposal {name} cannot be {act.done}: {safe(refusal)}", status=1)
        if earlier := act.made_by(run, caller):
            return _report(run, act, earlier, output, already=True)
        if run is not shown and act.matter(run, now, everything) != matter:
            raise Failure(f"Proposal {name} changed while you looked at it; nothing was decided", status=1)
        patch = annotating(run, act.annotation(run), caller, comment)
        try:
            if not asked:
                if not yes:  # nobody should read it all only to learn that they lack the verb
                    cluster.client.patch(cluster.path("Proposal", name), patch, dry_run=True)
                click.echo(f"{proposals.heading(run, now)}\n\n{matter}\n", err=output is not None)
                asked = yes or _confirm(f"{act.question(run)} as {safe(caller)}?")
            cluster.client.patch(cluster.path("Proposal", name), patch)
            return _report(run, act, caller, output, already=False)
        except ApiError as error:
            if error.status != 409:
                raise
        run = _fetch(cluster, name)
    raise Failure(f"Proposal {name} keeps changing; nothing was decided")


def annotating(run: Run, annotation: str, caller: str, comment: str | None) -> Json:
    """The version keeps two approvers out of one slot. An earlier comment goes, or it would pass for this caller's."""
    written = {annotation: caller, names.COMMENT: comment or None}
    if comment and votes.annotated({annotation: caller}):
        # The next approver may replace the plain comment before the operator has seen it.
        written[votes.comment_key(annotation)] = f"{caller}{votes.SIGNED}{comment}"
    return {"metadata": {"resourceVersion": run.meta.resource_version, "annotations": written}}


def _fetch(cluster: Cluster, name: str) -> Run:
    try:
        return Run(cluster.get("Proposal", name))
    except ValueError:
        raise Failure(f"Proposal {name} cannot be read: is this program older than the operator?") from None


def _confirm(question: str) -> bool:
    if not sys.stdin.isatty():
        raise Failure("there is no terminal to ask on; nothing was decided. Pass --yes to decide without being asked")
    if not click.confirm(question, err=True):
        raise Failure("nothing was decided", status=1)
    return True


def _report(run: Run, act: Act, who: str, output: str | None, *, already: bool) -> None:
    if output:
        names_it = {"namespace": run.meta.namespace, "proposal": run.name, "digest": run.spec.digest}
        print_data(names_it | {"decision": act.done, "by": who, "already": already}, output)
    else:
        click.echo(safe(f"Proposal {run.name} {'was already ' * already}{act.done} by {who}"))

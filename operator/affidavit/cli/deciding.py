"""What `approve`, `deny` and `release` share: show a Proposal, ask, and report."""

import time
from collections.abc import Callable
from typing import Any

import click

from affidavit.cli import proposals
from affidavit.cli.connection import cluster_options
from affidavit.cli.references import is_kind, reference
from affidavit.cli.terminal import confirm, output_option, print_data, safe
from affidavit.contract.wording import counted
from affidavit.service.access.document import of_opening
from affidavit.service.cluster import Cluster
from affidavit.service.decide import Review, Verdict, decide, review
from affidavit.service.naming import proposal_named, proposal_of_request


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


def show_and_ask(verdict: Verdict, cluster: Cluster, name: str, yes: bool, output: str | None, **given: Any) -> None:
    shown = review(cluster, _proposal(cluster, name), verdict, given["comment"])
    decision, earlier = shown.decision, shown.made_by
    if not earlier:
        if not yes:  # nobody should read it all only to learn that they lack the verb
            decide(cluster, decision, dry_run=True)
        click.echo(proposals.describe(shown, time.time(), given["everything"]), err=output is not None)
        if not yes:
            confirm(f"{_question(shown)} as {safe(shown.caller)}?", "nothing was decided")
        earlier = decide(cluster, decision)
    if output:
        names_it = {"namespace": cluster.namespace, "proposal": decision.proposal, "digest": decision.digest}
        made = {"decision": verdict, "by": earlier or shown.caller, "already": bool(earlier)}
        opens = {"opens": list(map(of_opening, shown.opens))} if shown.opens else {}
        print_data(names_it | made | opens | {"lastFailure": shown.last_failure and shown.last_failure.dump()}, output)
    else:
        done = f"was already {verdict} by {earlier}" if earlier else f"{verdict} by {shown.caller}"
        click.echo(safe(f"Proposal {decision.proposal} {done}"))


def _proposal(cluster: Cluster, text: str) -> str:
    """From a Proposal's name, or an AccessRequest's, which may have its own namespace before it."""
    first, _, rest = text.partition("/")
    if not rest:
        return proposal_named(cluster, text)
    if not is_kind(first):
        return proposal_of_request(cluster, rest, first)
    kind, name = reference(text, "Proposal", "AccessRequest")
    return name if kind == "Proposal" else proposal_of_request(cluster, name, None)


def _question(shown: Review) -> str:
    return {
        "approved": f"Approve {counted(len(shown.changes), 'change')}",
        "denied": f"Deny {counted(len(shown.changes), 'change')}",
        "released": "Vouch that no work remains",
        "written off": f"Write off {counted(len(shown.changes), 'term')}",
    }[shown.decision.verdict]

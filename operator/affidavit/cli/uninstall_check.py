"""`affidavit uninstall-check`: what would be left open if the operator went away."""

import fnmatch
from collections.abc import Iterable, Iterator, Sequence

import click

from affidavit.api.base import Json
from affidavit.api.times import format_time
from affidavit.cli.terminal import Failure, note, output_option, print_data, table
from affidavit.contract.wording import counted
from affidavit.core.model.proposals import IndexedProposal
from affidavit.kube.client import ApiError
from affidavit.kube.paths import path
from affidavit.service.cluster import Cluster, connection_options, namespace_name

_ADVICE = """With the operator gone, nothing would take that access back or see those executions through.
Delete the DesiredStates and wait until their terms are discharged, or see `affidavit explain proposal/NAME`.
To go on regardless: --force, or the chart's value uninstall.force=true."""


@click.command("uninstall-check", short_help="List the terms and holds that are still open.")
@click.option(
    "-n",
    "--namespace",
    "namespaces",
    metavar="NAME",
    multiple=True,
    callback=namespace_name,
    help="Look only here. May be repeated. The default is every namespace.",
)
@click.option("--exclude-namespace", "excluded", metavar="GLOB", multiple=True, help="Leave these namespaces out.")
@click.option("--force", is_flag=True, help="Exit with 0 whatever is open.")
@output_option
@connection_options
def command(
    cluster: Cluster, namespaces: Sequence[str], excluded: Sequence[str], force: bool, output: str | None
) -> None:
    """List the terms and holds that are still open. Exits with 1 if there are any."""

    def listed(kind: str) -> Iterator[Json]:
        for namespace in dict.fromkeys(namespaces) or [None]:
            for page in cluster.client.pages(path(kind, namespace), limit=100):
                for each in page["items"]:
                    if not any(fnmatch.fnmatchcase(each["metadata"]["namespace"], glob) for glob in excluded):
                        yield each

    try:
        # Holds first: one that is released meanwhile has left its term in a Proposal.
        found = open_work(list(listed("ExternalSystem")), listed("Proposal"))
    except ApiError as error:
        if not force:
            raise
        note(f"warning: cannot tell what is open: {error}")
        return
    if output:
        print_data({"open": found}, output)
    elif found:
        columns = ("namespace", "system", "proposal", "open", "until", "detail")
        click.echo(table([name.upper() for name in columns], ([each.get(name) for name in columns] for each in found)))
    else:
        click.echo("No term or hold is open.")
    if found:
        proposals = counted(len({(each["namespace"], each["proposal"]) for each in found}), "Proposal")
        if not force:
            raise Failure(f"terms or holds are open for {proposals}.\n{_ADVICE}", status=1)
        note(f"warning: leaving the terms and holds of {proposals} open, as forced")


def open_work(systems: Iterable[Json], proposals: Iterable[Json]) -> list[Json]:
    """It goes by each Proposal's record, not by a count in a status, since the operator may be down."""
    found = [
        _entry(system, system["metadata"]["name"], hold["proposal"], "Hold", "its runner may be changing the system")
        for system in systems
        for hold in system.get("status", {}).get("holds", ())
    ]
    for raw in proposals:
        place = raw, raw["spec"]["systemRef"]["name"], raw["metadata"]["name"]
        try:
            proposal = IndexedProposal(raw)
        except ValueError:
            found.append(_entry(*place, "Unknown", "it cannot be read, and may have terms"))
            continue
        if terms := list(proposal.open_terms()):
            detail = f"{counted(len(terms), 'resource')} to take back: {proposal.spec.summary}"
            found.append(
                _entry(*place, "Term", detail) | {"until": format_time(max(map(proposal.approved_end, terms)))}
            )
    return sorted(found, key=lambda each: (each["namespace"], each["system"], each["proposal"], each["open"]))


def _entry(raw: Json, system: str, proposal: str, what: str, detail: str) -> Json:
    namespace = raw["metadata"]["namespace"]
    return {"namespace": namespace, "system": system, "proposal": proposal, "open": what, "detail": detail}

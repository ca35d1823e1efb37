"""`affidavit offboard`: take a leaver's access away."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import click

from affidavit.cli.connection import cluster_options, duration
from affidavit.cli.terminal import confirm, note, output_option, print_data, refuse, safe, table
from affidavit.contract.identity import id_of, show, type_of
from affidavit.contract.suggesting import some
from affidavit.contract.wording import counted
from affidavit.service.cluster import Cluster
from affidavit.service.offboarding import acting, remains
from affidavit.service.offboarding.plan import Leaver, Plan, plan
from affidavit.service.wait import deadline_after


def _identity(_: click.Context, __: click.Parameter, given: Sequence[str]) -> dict[str, str]:
    pairs = [each.partition("=")[::2] for each in given]
    if not all(name and value for name, value in pairs):
        raise click.BadParameter("give KEY=VALUE, such as role=alice")
    if len(dict(pairs)) < len(pairs):
        raise click.BadParameter("several make one id, so give each key once; run this again for another value")
    return dict(pairs)


@click.command("offboard")
@click.option("--user", metavar="NAME", help="End every term that this Kubernetes user asked for.")
@click.option("--id", "identity", metavar="KEY=VALUE", multiple=True, callback=_identity, help="Take all with this id.")
@click.option("--system", metavar="NAME", help="Only in this ExternalSystem. By default, in all of the namespace.")
@click.option("--lift", is_flag=True, help="Let the id be granted again.")
@click.option("--dry-run", is_flag=True, help="Show it and check your rights, but change nothing.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask.")
@click.option("--timeout", metavar="DURATION", default="5m", callback=duration, show_default=True, help="For the read.")
@output_option
@cluster_options
def command(cluster: Cluster, user: str | None, identity: dict[str, str], lift: bool, **how: Any) -> None:
    """Take away a leaver's access, and wait for a read that confirms it.

    It shows all that it will take, and asks. --id is literal, and holds against every claim until it is lifted.
    Exits with 0 when all is gone, 1 if something remains or was refused, and 3 if no read confirms it in time.
    """
    if user == "" or how["system"] == "":
        raise click.UsageError("--user and --system cannot be empty")
    if not (identity or (user and not lift)):
        raise click.UsageError("--lift needs the --id that was offboarded" if lift else "give --user, --id or both")
    if lift:
        _lift(cluster, identity, how)
    else:
        _offboard(cluster, plan(cluster, Leaver(user, identity), how["system"]), how)


def _offboard(cluster: Cluster, planned: Plan, how: Mapping[str, Any]) -> None:
    click.echo("\n".join(_shown(planned)) + "\n", err=bool(how["output"]))
    if how["dry_run"]:
        refused, left = acting.carry_out(cluster, planned, dry_run=True), []
    else:
        if not how["yes"]:
            for each in acting.carry_out(cluster, planned, dry_run=True):
                note(f"warning: {each}")
            confirm(f"Take away {counted(len(planned.taken), 'resource')}?", "nothing was changed")
        refused = acting.carry_out(cluster, planned)
        note("waiting for a read that confirms it")
        left = remains.wait(cluster, planned, deadline_after("0s" if refused else how["timeout"]))
    if how["output"]:
        print_data(_as_data(planned, refused, left) | {"dryRun": how["dry_run"]}, how["output"])
    lines = [*refused, *(f"remains in {each.system}: {each.what}: {each.why}" for each in left)]
    timed_out = not refused and not any(each.stuck for each in left)
    consequence = "nothing was changed" if how["dry_run"] else "access may remain"
    refuse(lines, "no read confirms it yet; the operator goes on" if timed_out else consequence, 3 if timed_out else 1)
    if not how["output"]:
        click.echo("nothing was changed: this was a dry run" if how["dry_run"] else "a read confirms that it is gone")


def _writes(planned: Plan) -> list[str]:
    holds = "which takes all with this id, whatever claims it, until it is lifted"
    policies = [f"write ChangePolicy {each['metadata']['name']}, {holds}" for each in planned.policies]
    return policies + [each.what for each in planned.withdrawals]


def _shown(planned: Plan) -> Iterator[str]:
    yield from (safe(f"It will {each}") for each in _writes(planned))
    rows = [(each.system, show(each.key), each.how) for each in planned.taken]
    yield "\n" + table(("SYSTEM", "RESOURCE", "WHAT HAPPENS"), rows) if rows else "There is nothing to take now."
    yield from (safe(f"Note: {each}") for each in planned.notes)


def _as_data(planned: Plan, refused: list[str], left: list[remains.Remainder]) -> dict[str, object]:
    taken = [{"system": s, "type": type_of(key), "id": id_of(key), "how": how} for s, key, how in planned.taken]
    found = {"writes": _writes(planned), "takes": taken, "notes": planned.notes, "refused": refused}
    return found | {"remains": [each._asdict() for each in left]}


def _lift(cluster: Cluster, identity: Mapping[str, str], how: Mapping[str, Any]) -> None:
    policies = acting.to_lift(cluster, identity, how["system"])
    for name, claimants in policies.items():
        acting.lift(cluster, name, dry_run=True)
        again = f", and the claims of DesiredState {some(claimants)} count again" if claimants else ""
        click.echo(f"It will delete ChangePolicy {name}{again}", err=bool(how["output"]))
    if not (how["dry_run"] or how["yes"]):
        confirm("Lift it?", "nothing was changed")
    for name in () if how["dry_run"] else policies:
        acting.lift(cluster, name)
    if how["output"]:
        print_data({"lifts": policies, "dryRun": how["dry_run"]}, how["output"])
    else:
        click.echo("nothing was changed: this was a dry run" if how["dry_run"] else "it is lifted")

"""`affidavit refresh`: have a system read now."""

from collections.abc import Sequence

import click

from affidavit.cli.connection import cluster_options, duration
from affidavit.cli.references import reference
from affidavit.cli.terminal import output_option, print_data, table
from affidavit.service.cluster import Cluster
from affidavit.service.refresh import refresh
from affidavit.service.wait import deadline_after


@click.command("refresh")
@click.argument("system")
@click.option("--wait", is_flag=True, help="Wait until the sources have published a read that began afterwards.")
@click.option("--source", "chosen", metavar="NAME", multiple=True, help="A source to wait for. May be repeated.")
@click.option("--timeout", metavar="DURATION", default="2m", callback=duration, show_default=True, help="For --wait.")
@output_option
@cluster_options
def command(cluster: Cluster, system: str, wait: bool, chosen: Sequence[str], timeout: str, output: str | None) -> None:
    """Ask an ExternalSystem's sources to read at once.

    --wait waits for the sources that have a collector or, if none has, for those that push. It exits with 3 if one
    does not answer in time, or answers that it could not read all that it should.
    """
    name = reference(system, "ExternalSystem")[1]
    asked, answers = refresh(cluster, name, chosen, deadline_after(timeout) if wait else None)
    reads = [dict(zip(("source", "readAt", "coverage", "message"), each, strict=True)) for each in answers]
    if output:
        print_data({"namespace": cluster.namespace, "system": name, "requestedAt": asked, "reads": reads}, output)
    elif wait:
        click.echo(table(("SOURCE", "READ AT", "COVERAGE", "MESSAGE"), answers))
    else:
        click.echo(f"asked the sources of ExternalSystem {name} to read")
    raise SystemExit(3 if any(each.coverage != "Complete" for each in answers) else 0)

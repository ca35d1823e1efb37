"""`affidavit uninstall-check`: what would be left open if the operator went away."""

import click

from affidavit.cli.connection import connection_options, namespace_name
from affidavit.cli.terminal import Failure, note, output_option, print_data, table
from affidavit.contract.wording import counted
from affidavit.kube.client import ApiError
from affidavit.service.cluster import Cluster
from affidavit.service.open_work import open_work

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
def command(cluster: Cluster, namespaces: list[str], excluded: list[str], force: bool, output: str | None) -> None:
    """List the terms and holds that are still open. Exits with 1 if there are any."""
    try:
        found = open_work(cluster, namespaces, excluded)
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

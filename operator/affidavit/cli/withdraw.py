"""`affidavit withdraw`: give access back."""

import click

from affidavit.api.request import OVER, AccessRequest
from affidavit.cli import asking
from affidavit.cli.connection import cluster_options
from affidavit.cli.references import reference
from affidavit.cli.terminal import Failure
from affidavit.service import access_requests, request
from affidavit.service.cluster import Cluster
from affidavit.service.wait import deadline_after


@click.command("withdraw")
@click.argument("name", shell_complete=asking.complete_request)
@click.option("--wait", is_flag=True, help="Wait until a read confirms that the access is gone.")
@asking.timeout_option
@cluster_options
def command(cluster: Cluster, name: str, wait: bool, timeout: str) -> None:
    """End an AccessRequest and its access; or, as desiredstate/NAME, what `request -f` asked for."""
    kind, name = reference(name, "AccessRequest", "DesiredState")
    if kind == "DesiredState":
        if wait:
            raise click.UsageError("--wait is for an AccessRequest")
        request.withdraw(cluster, name, cluster.get(kind, name)["metadata"]["uid"])
        click.echo(f"DesiredState {name} is withdrawn")
        return
    found = access_requests.get(cluster, name)
    confirmed = wait and found.status.granted_at is not None
    if confirmed and found.status.phase not in OVER:
        _await_end(cluster, access_requests.end_now(cluster, found), timeout)
    access_requests.withdraw(cluster, name, found.metadata.uid)
    click.echo(f"AccessRequest {name} is withdrawn" + (", and a read confirms that its access is gone" * confirmed))


def _await_end(cluster: Cluster, ending: AccessRequest, timeout: str) -> None:
    last = ending
    for found in access_requests.watch(cluster, ending, deadline_after(timeout)):
        if found is None:
            raise Failure(f"AccessRequest {ending.metadata.name} was deleted before its end was confirmed", 3)
        if (last := found).status.phase in OVER:
            return
    ready = last.status.condition("Ready")
    raise Failure(f"it is ended, and no read confirms that yet: {ready.message if ready else 'no status'}", 3)

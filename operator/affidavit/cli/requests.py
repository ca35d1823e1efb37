"""`affidavit requests`: one's own AccessRequests, with the time left."""

import time

import click

from affidavit.api.request import AccessRequest
from affidavit.cli import asking
from affidavit.cli.connection import cluster_options
from affidavit.cli.terminal import note, output_option, print_data, table
from affidavit.service import access_requests
from affidavit.service.cluster import Cluster


@click.command("requests")
@click.option("--all", "everyones", is_flag=True, help="Other people's too.")
@output_option
@cluster_options
def command(cluster: Cluster, everyones: bool, output: str | None) -> None:
    """List your AccessRequests, and how long each has left."""
    found = access_requests.listed(cluster, None if everyones else cluster.caller())
    if output:
        results = (asking.result(each, access_requests.progress(each, time.time())) for each in found)
        timed = [result | {"secondsLeft": asking.time_left(each)} for each, result in zip(found, results, strict=True)]
        print_data({"requests": timed}, output)
    elif found:
        click.echo(table(("NAME", "OFFER", "REQUESTER", "PHASE", "LEFT", "LOGIN", "MESSAGE"), map(_row, found)))
    else:
        note(f"{'There are' if everyones else 'You have'} no requests in namespace {cluster.namespace}.")


def _row(request: AccessRequest) -> tuple[object, ...]:
    state, left = access_requests.progress(request, time.time()), asking.time_left(request)
    offer = str(request.offer)
    message = "" if state.outcome == "Granted" else asking.in_flags(state.message)
    left_in_words = None if left is None else asking.in_words(left)
    return (
        request.metadata.name,
        offer,
        request.requester,
        request.status.phase,
        left_in_words,
        request.status.login,
        message,
    )

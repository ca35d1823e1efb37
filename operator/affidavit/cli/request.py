"""`affidavit request`: ask for access that ends by itself, and wait for it."""

from collections.abc import Sequence
from typing import Any

import click

from affidavit.api import names
from affidavit.api.base import Json
from affidavit.api.desired import DesiredState
from affidavit.cli import asking
from affidavit.cli.asking import EXIT_STATUS
from affidavit.cli.connection import cluster_options, duration
from affidavit.cli.terminal import Failure, note, output_option, print_data, safe
from affidavit.manifests.reader import Manifest, read_manifests
from affidavit.service import access_requests, keys
from affidavit.service import wait as waiting
from affidavit.service.cluster import Cluster
from affidavit.service.errors import InvalidRequest
from affidavit.service.request import request
from affidavit.service.wait import Progress


@click.command("request")
@click.argument("offer", required=False, shell_complete=asking.complete_offer)
@click.option(
    "-f", "--filename", "path", metavar="FILE", help="One DesiredState, in place of an OFFER; - is standard input."
)
@asking.offer_options
@click.option(
    "--for", "term", metavar="DURATION", callback=duration, help="How long, if not as the Offer or file says."
)
@click.option("--recipient", metavar="KEY", help="Seal the secret to this age key, and not to this machine's.")
@click.option("--wait", is_flag=True, help="Wait until a read confirms the access.")
@asking.timeout_option
@output_option
@cluster_options
def command(
    cluster: Cluster,
    offer: str | None,
    path: str | None,
    settings: Sequence[str],
    reason: str | None,
    recipient: str | None,
    **rest: Any,
) -> None:
    """Ask for an OFFER, given as NAMESPACE/NAME; or apply a time-bound DesiredState in your own name.

    Exits with 0 when granted (without --wait: when stored), 1 when denied, 2 on an error, 3 when timed out, 4
    when the request is invalid or no policy would grant it, and 5 when the run that was to grant it failed.
    """
    if offer and not path:
        _of_offer(cluster, offer, settings, reason, recipient, **rest)
    elif path and not (offer or settings or reason or recipient):
        _of_file(cluster, path, **rest)
    else:
        raise click.UsageError("give an Offer as NAMESPACE/NAME, with any --set and --reason; or -f FILE")


def _of_offer(
    cluster: Cluster,
    offer: str,
    settings: Sequence[str],
    reason: str | None,
    recipient: str | None,
    *,
    term: str | None,
    wait: bool,
    timeout: str,
    output: str | None,
) -> None:
    asked, state = None, Progress("Requested", "Stored", "it is stored")
    try:
        body = asking.draft(cluster, offer, settings, term, reason, recipient or keys.recipient())
        asked = access_requests.submit(cluster, body)
    except InvalidRequest as refusal:
        state = Progress("Invalid", "Refused", str(refusal))
    if asked and wait:
        asked, state = asking.await_outcome(cluster, asked, timeout)
    if output:
        print_data(asking.result(asked, state), output)
    elif asked:
        click.echo(asking.sentence(asked, state))
    else:
        raise Failure(f"{state.message}\nnothing was requested", EXIT_STATUS[state.outcome])
    if asked and state.outcome in ("Requested", "Granted"):
        note(f"To use it: {cluster.command('affidavit', 'connect', '--request', asked.metadata.name)}")
    elif asked and asked.status.phase in (None, "Pending"):
        withdraw = cluster.command("affidavit", "withdraw", asked.metadata.name)
        note(f"The request stands, and may still be granted. To withdraw it: {withdraw}")
    raise SystemExit(EXIT_STATUS[state.outcome])


def _of_file(cluster: Cluster, path: str, *, term: str | None, wait: bool, timeout: str, output: str | None) -> None:
    deadline, desired = waiting.deadline_after(timeout), None
    try:
        given = _read(path)
        cluster = cluster.for_objects([given.object])
        desired, replaced = request(cluster, given.document.body, term)
        if replaced:
            note(f"The duration of DesiredState {desired.metadata.name} was granted once already. It was replaced.")
        state = Progress("Requested", "Stored", "it is stored")
    except InvalidRequest as refusal:
        state = Progress("Invalid", "Refused", str(refusal))
    if desired and wait:
        desired, state = _wait(cluster, desired, deadline)
    if output:
        print_data(_result(cluster, desired, state), output)
    elif desired:
        click.echo(asking.outcome_in_words(f"DesiredState {desired.metadata.name}", state, desired.status.expires_at))
    else:
        raise Failure(f"{state.message}\nnothing was requested", EXIT_STATUS[state.outcome])
    if desired and state.outcome in ("TimedOut", "Invalid", "Failed"):
        withdraw = cluster.command("kubectl", "delete", "desiredstate", desired.metadata.name)
        note(f"The request stands, and may still be granted. To withdraw it: {withdraw}")
    raise SystemExit(EXIT_STATUS[state.outcome])


def _read(path: str) -> Manifest[DesiredState]:
    manifests = read_manifests([path])
    if manifests.problems:
        raise InvalidRequest("\n".join(map(safe, manifests.problems)))
    if len(manifests.of(DesiredState)) != 1 or len(manifests.objects) + len(manifests.others) != 1:
        raise InvalidRequest(f"{safe(path)} must hold one DesiredState and nothing else")
    return manifests.of(DesiredState)[0]


def _wait(cluster: Cluster, asked: DesiredState, deadline: float) -> tuple[DesiredState, Progress]:
    before = None
    for desired, state in waiting.wait(cluster, asked, deadline):
        if state.outcome == "Requested" and state != before and state.reason != "NotJudged":
            note(f"{state.reason}: {state.message}")
            for proposal in desired.status.proposals if state.reason == "AwaitingApproval" else ():
                note(f"  an approver can run: {cluster.command('kubectl', 'approve', proposal)}")
        before = state
    return desired, state


def _result(cluster: Cluster, desired: DesiredState | None, state: Progress) -> Json:
    blocked = desired.status.blocked_by if desired and state.outcome != "Requested" else None
    failure = desired.status.last_failure if desired else None
    return state._asdict() | {
        "namespace": cluster.namespace,
        "name": desired and desired.metadata.name,
        "requester": desired and desired.metadata.annotations.get(names.REQUESTED_BY),
        "expiresAt": desired.status.expires_at if desired and state.outcome == "Granted" else None,
        "proposals": desired.status.proposals if desired else [],
        "blockedBy": blocked and blocked.dump(),
        "lastFailure": failure and failure.dump(),
    }

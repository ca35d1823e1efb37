"""`affidavit request`: ask for access that ends by itself, and wait for it."""

import time

import click

from affidavit.api import names
from affidavit.api.base import Json
from affidavit.api.desired import DesiredState
from affidavit.cli.terminal import Failure, note, output_option, print_data, safe
from affidavit.core.model.desired_states import IndexedDesiredState
from affidavit.kube.client import ApiError
from affidavit.manifests.reader import read_manifests
from affidavit.service.cluster import Cluster, cluster_options, explained
from affidavit.service.diff.preview import applied, system_of
from affidavit.service.following import deadline_after, duration, follow
from affidavit.service.outcomes import EXIT_STATUS, Progress, is_spent, progress

_TRIES = 5


class _Refused(Exception):
    """The request is invalid, and nothing was stored."""


@click.command("request")
@click.option("-f", "--filename", "path", metavar="FILE", required=True, help="One DesiredState; - is standard input.")
@click.option("--for", "term", metavar="DURATION", callback=duration, help="How long, in place of the file's expiry.")
@click.option("--wait", is_flag=True, help="Wait until a read confirms the access.")
@click.option("--timeout", metavar="DURATION", default="10m", callback=duration, show_default=True, help="For --wait.")
@output_option
@cluster_options
def command(cluster: Cluster, path: str, term: str | None, wait: bool, timeout: str, output: str | None) -> None:
    """Apply a time-bound DesiredState in your own name.

    Exits with 0 when granted (without --wait: when stored), 1 when denied, 2 on an error, 3 when timed out, and 4
    when the request is invalid or no policy would grant it.
    """
    deadline = deadline_after(timeout)
    desired = None
    try:
        body, given = _read(path, term)
        cluster = cluster.for_objects([given])
        desired = DesiredState.model_validate(_submit(cluster, body))
        state = Progress("Requested", "Stored", "it is stored")
    except _Refused as refusal:
        state = Progress("Invalid", "Refused", str(refusal))
    if desired and wait:
        desired, state = _wait(cluster, desired, deadline)
    if output:
        print_data(_result(cluster, desired, state), output)
    elif desired:
        click.echo(_sentence(desired, state))
    else:
        raise Failure(f"{state.message}\nnothing was requested", EXIT_STATUS[state.outcome])
    if desired and state.outcome in ("TimedOut", "Invalid"):
        withdraw = cluster.command("kubectl", "delete", "desiredstate", desired.metadata.name)
        note(f"The request stands, and may still be granted. To withdraw it: {withdraw}")
    raise SystemExit(EXIT_STATUS[state.outcome])


def _read(path: str, term: str | None) -> tuple[Json, DesiredState]:
    manifests = read_manifests([path])
    if manifests.problems:
        raise _Refused("\n".join(map(safe, manifests.problems)))
    found = manifests.of(DesiredState)
    if len(found) != 1 or len(manifests.objects) + len(manifests.others) != 1:
        raise _Refused(f"{safe(path)} must hold one DesiredState and nothing else")
    given, body = found[0].object, found[0].document.body
    if not (term or IndexedDesiredState(given).time_bound):
        raise _Refused("a request must end: give --for, or a duration or expiresAt in the file")
    spec = body["spec"]
    if term:
        spec = {name: value for name, value in spec.items() if name != "expiresAt"} | {"duration": term}
    kept = ("name", "generateName", "labels", "annotations")
    metadata = {name: value for name, value in body["metadata"].items() if name in kept and value}
    return {"apiVersion": names.API_VERSION, "kind": "DesiredState", "metadata": metadata, "spec": spec}, given


def _submit(cluster: Cluster, body: Json) -> Json:
    caller = cluster.caller()
    annotations = body["metadata"].get("annotations", {}) | {names.REQUESTED_BY: caller}
    body = body | {"metadata": body["metadata"] | {"annotations": annotations}}
    for _ in range(_TRIES):
        try:
            return _write(cluster, body, caller)
        except ApiError as error:
            if error.status in (400, 413, 422):
                raise _Refused(explained(error)) from None
            if error.status != 409:
                raise
    raise Failure("the DesiredState keeps changing, or is still being deleted; nothing was requested")


def _write(cluster: Cluster, body: Json, caller: str) -> Json:
    client, name = cluster.client, body["metadata"].get("name")
    old = client.find(cluster.path("DesiredState", name)) if name else None
    if old is None or "deletionTimestamp" in old["metadata"]:
        return client.create(cluster.path("DesiredState"), body)
    owner = old["metadata"].get("annotations", {}).get(names.REQUESTED_BY)
    if owner != caller:
        # Writing over it would end the terms of whatever it names and this request does not.
        whose = f"was requested by {owner}" if owner else "names no requester"
        raise _Refused(safe(f"DesiredState {name} exists and {whose}: choose another name, or use generateName"))
    version = old["metadata"]["resourceVersion"]
    if body["spec"].get("duration") and _used_up(cluster, old, body):
        note(f"The duration of DesiredState {name} was granted once already. Replacing it with a new request.")
        client.delete(cluster.path("DesiredState", name), uid=old["metadata"]["uid"], version=version)
        return client.create(cluster.path("DesiredState"), body)
    marks = ((old["metadata"].get(part, {}), body["metadata"].get(part, {})) for part in ("labels", "annotations"))
    if old["spec"] == body["spec"] and all(wanted.items() <= there.items() for there, wanted in marks):
        return old  # so that a caller who may only create can take up waiting again
    patch = {
        "metadata": body["metadata"] | {"resourceVersion": version},
        "spec": dict.fromkeys(old["spec"]) | body["spec"],
    }
    return client.patch(cluster.path("DesiredState", name), patch)


def _used_up(cluster: Cluster, old: Json, body: Json) -> bool:
    """A duration counts from the first grant to this UID, so under it the request would get too little or nothing."""
    name = old["metadata"]["name"]
    proposals = cluster.client.list(cluster.path("Proposal"), labels=f"{names.DESIRED_STATE}={name}")
    stored = [old, *proposals, *cluster.objects("ExternalSystem", system_of(old))] if proposals else []
    return any(is_spent(cluster.namespace, name, each, time.time()) for each in (stored, applied(stored, [body])))


def _wait(cluster: Cluster, asked: DesiredState, deadline: float) -> tuple[DesiredState, Progress]:
    name = asked.metadata.name
    desired, state = asked, None
    for found in follow(cluster.client, cluster.path("DesiredState"), f"metadata.name={name}", deadline):
        if not found or found[0]["metadata"]["uid"] != asked.metadata.uid:
            raise Failure(f"DesiredState {name} was deleted before it was granted")
        desired = DesiredState.model_validate(found[0])
        if desired.spec != asked.spec:
            raise Failure(f"DesiredState {name} was changed by someone else before it was granted")
        before, state = state, progress(desired, time.time())
        if state.outcome != "Requested":
            return desired, state
        if state != before and state.reason != "NotJudged":
            note(f"{state.reason}: {state.message}")
            for proposal in desired.status.proposals if state.reason == "AwaitingApproval" else ():
                note(f"  an approver can run: {cluster.command('kubectl', 'approve', proposal)}")
    return desired, progress(desired, time.time())._replace(outcome="TimedOut")


def _sentence(desired: DesiredState, state: Progress) -> str:
    until = f" until {desired.status.expires_at}" if desired.status.expires_at else ""
    words = {
        "Requested": "is requested",
        "Granted": f"is granted{until}",
        "Denied": f"is denied: {state.message}",
        "TimedOut": f"was not granted in time: {state.reason}: {state.message}",
        "Invalid": f"cannot be granted: {state.reason}: {state.message}",
    }
    return safe(f"DesiredState {desired.metadata.name} {words[state.outcome]}")


def _result(cluster: Cluster, desired: DesiredState | None, state: Progress) -> Json:
    return state._asdict() | {
        "namespace": cluster.namespace,
        "name": desired and desired.metadata.name,
        "requester": desired and desired.metadata.annotations.get(names.REQUESTED_BY),
        "expiresAt": desired.status.expires_at if desired and state.outcome == "Granted" else None,
        "proposals": desired.status.proposals if desired else [],
    }

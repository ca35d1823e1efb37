"""Asking for an Offer, following the request, and extending it or giving it back."""

import re
import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

from pydantic import ValidationError

from affidavit.api import names
from affidavit.api.base import Json
from affidavit.api.offer import Offer
from affidavit.api.request import OVER, AccessRequest, OfferRef, RequestSpec
from affidavit.api.times import in_hours, parse_duration, parse_time
from affidavit.contract import offers as filling
from affidavit.contract.types import Invalid
from affidavit.contract.wording import safe
from affidavit.core.state import failures
from affidavit.kube.client import ApiError
from affidavit.service import offers
from affidavit.service.cluster import Cluster
from affidavit.service.errors import InvalidRequest, ServiceError, explained
from affidavit.service.wait import HOPELESS, Outcome, Progress, follow

_KIND = "AccessRequest"
_AT_ONCE = "1ms"
_PLACES = {"parameters": "--set ", "duration": "--for", "recipient": "--recipient", "justification": "--reason"}
_NOT_JUDGED = Progress("Requested", "NotJudged", "the operator has not judged it yet")
_NO_LONGER = ("OfferNotFound", "OfferInvalid", "OfferChanged", "TooLate", "GuardsMissing", "DesiredStateRefused")
_TRIES = 4


def draft(
    cluster: Cluster, offer: str, settings: Sequence[str], duration: str | None, reason: str | None, recipient: str
) -> Json:
    """A request in the caller's name, checked as far as they can read its Offer. Each setting is NAME=VALUE."""
    ref = offers.offer_ref(cluster, offer)
    found = offers.look_up(cluster, ref)
    given = {"parameters": _parameters(settings, found), "duration": duration, "justification": reason}
    try:
        spec = RequestSpec.model_validate(given | {"offerRef": ref, "recipient": recipient})
        filling.choose(found.spec, spec) if found else filling.check_recipient(recipient)
    except ValidationError as error:
        raise InvalidRequest(in_flags(str(Invalid.all_of(error)[0].under("spec")))) from None
    except Invalid as problem:
        raise InvalidRequest(in_flags(str(problem))) from None
    # Named here, so that it can be withdrawn even if the answer to its creation never comes.
    metadata: Json = {"name": f"{ref.name[:50]}-{secrets.token_hex(3)}", "labels": {names.MADE_BY: "command"}}
    metadata |= {"namespace": cluster.namespace, "annotations": {names.REQUESTED_BY: cluster.caller()}}
    return {"apiVersion": names.API_VERSION, "kind": _KIND, "metadata": metadata, "spec": spec.dump()}


def in_flags(message: str) -> str:
    """A problem with a request's field, in the words of the command that set it."""
    return re.sub(rf"^spec\.({'|'.join(_PLACES)})\.?", lambda found: _PLACES[found[1]], message).replace(" :", ":", 1)


def _parameters(settings: Sequence[str], offer: Offer | None) -> Json:
    single = {each.name for each in offer.spec.parameters if not each.multiple} if offer else set()
    given: dict[str, list[str]] = {}
    for setting in settings:
        name, equals, value = setting.partition("=")
        if not equals:
            raise InvalidRequest(f"--set {safe(setting)}: give NAME=VALUE")
        given.setdefault(name, []).extend([value] if name in single else map(str.strip, value.split(",")))
    return {name: values[0] if len(values) == 1 else values for name, values in given.items()}


def submit(cluster: Cluster, body: Json) -> AccessRequest:
    try:
        return AccessRequest.model_validate(cluster.client.create(cluster.path(_KIND), body))
    except ApiError as error:
        if error.status == 403 and "cannot create resource" in error.message:
            hint = "give your team's namespace with -n, where you have the role affidavit-self-service"
            raise ServiceError(f"you may not create AccessRequests in namespace {cluster.namespace}: {hint}") from None
        if error.status in (400, 403, 413, 422):
            raise InvalidRequest(explained(error)) from None
        raise


def get(cluster: Cluster, name: str) -> AccessRequest:
    return AccessRequest.model_validate(cluster.get(_KIND, name))


def listed(cluster: Cluster, requester: str | None) -> list[AccessRequest]:
    """One person's, or everyone's. Oldest first."""
    found = (AccessRequest.model_validate(each) for each in cluster.objects(_KIND))
    return sorted(
        (each for each in found if requester in (None, each.requester)), key=lambda each: each.metadata.created
    )


def progress(request: AccessRequest, now: float) -> Progress:
    """A longer term that is awaited counts as not granted."""
    status, ready, extended = request.status, request.status.condition("Ready"), request.status.condition("Extended")
    if ready is None or (status.observed_generation != request.metadata.generation and status.phase not in OVER):
        return _NOT_JUDGED
    if status.phase == "Granted" and not extended:
        lapsed = status.expires_at is not None and parse_time(status.expires_at) <= now
        return _NOT_JUDGED if lapsed else Progress("Granted", "Granted", ready.message)
    said = extended or ready
    hopeless = status.phase not in ("Pending", "Granted") or said.reason in (*HOPELESS, *_NO_LONGER)
    outcome: Outcome = "Denied" if said.reason == "Denied" else "Invalid" if hopeless else "Requested"
    if outcome == "Requested" and status.last_failure:
        return Progress("Failed", status.last_failure.reason, failures.in_words(status.last_failure))
    return Progress(outcome, said.reason, in_flags(said.message))


def watch(cluster: Cluster, asked: AccessRequest, deadline: float) -> Iterator[AccessRequest | None]:
    """The request after each change, until the deadline. None once it has been deleted."""
    for found in follow(cluster.client, cluster.path(_KIND), f"metadata.name={asked.metadata.name}", deadline):
        same = found and found[0]["metadata"]["uid"] == asked.metadata.uid
        yield AccessRequest.model_validate(found[0]) if same else None


def wait(cluster: Cluster, asked: AccessRequest, deadline: float) -> Iterator[tuple[AccessRequest, Progress]]:
    """The request after each change. The last has an outcome other than Requested."""
    request = asked
    for found in watch(cluster, asked, deadline):
        if found is None:
            raise ServiceError(f"AccessRequest {asked.metadata.name} was deleted before it was granted")
        request = found
        yield request, (state := progress(request, time.time()))
        if state.outcome != "Requested":
            return
    yield request, progress(request, time.time())._replace(outcome="TimedOut")


def extend(cluster: Cluster, name: str, duration: str) -> AccessRequest:
    """The duration is the new whole, counted from the start of the grant."""
    request = get(cluster, name)
    if request.status.phase in (*OVER, "Ending"):
        raise InvalidRequest(f"AccessRequest {name} is over, and cannot be extended; make a new request")
    if (current := request.status.duration) and parse_duration(duration) < parse_duration(current):
        raise InvalidRequest(f"--for is the whole time from the start, and that is {current} already; give more")
    if offer := offers.look_up(cluster, OfferRef(name=request.spec.offer_ref.name, namespace=request.offer_namespace)):
        try:
            filling.check_duration(duration, offer.spec.duration.max)
        except Invalid as problem:
            raise InvalidRequest(in_flags(str(problem))) from None
    return _set_duration(cluster, request, in_hours(duration))


def end_now(cluster: Cluster, request: AccessRequest) -> AccessRequest:
    """Unlike a deletion, this leaves the request to say when a read has confirmed the end."""
    return _set_duration(cluster, request, _AT_ONCE)


def _set_duration(cluster: Cluster, request: AccessRequest, duration: str) -> AccessRequest:
    patch = {"metadata": {"uid": request.metadata.uid}, "spec": {"duration": duration}}
    return AccessRequest.model_validate(cluster.client.patch(cluster.path(_KIND, request.metadata.name), patch))


def withdraw(cluster: Cluster, name: str, uid: str | None = None) -> None:
    """Ends the access. It goes on trying through a short outage, and a request that is gone already is no error."""
    for _ in range(_TRIES - 1):
        with suppress(ApiError):
            return _delete(cluster, name, uid)
        time.sleep(1)
    return _delete(cluster, name, uid)


def _delete(cluster: Cluster, name: str, uid: str | None) -> None:
    try:
        cluster.client.delete(cluster.path(_KIND, name), uid=uid)
    except ApiError as error:
        if error.status in (401, 403):
            raise ServiceError(explained(error)) from None
        if error.status not in (404, 409):
            raise

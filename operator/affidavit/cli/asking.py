"""What the commands on Offers and AccessRequests share: their flags, completion, and the wait for an outcome."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import click

from affidavit.api.base import Json
from affidavit.api.offer import Offer
from affidavit.api.request import AccessRequest
from affidavit.api.times import format_duration, parse_time
from affidavit.cli.connection import duration
from affidavit.cli.terminal import note, safe
from affidavit.kube.client import ApiError, connect
from affidavit.service import access_requests, offers
from affidavit.service.cluster import Cluster
from affidavit.service.errors import InvalidRequest, ServiceError
from affidavit.service.wait import Outcome, Progress, deadline_after

EXIT_STATUS: dict[Outcome, int] = {"Requested": 0, "Granted": 0, "Denied": 1, "TimedOut": 3, "Invalid": 4, "Failed": 5}

_PLACES = {"parameters": "--set ", "duration": "--for", "recipient": "--recipient", "justification": "--reason"}

Completer = Callable[[click.Context, click.Parameter, str], list[str]]

timeout_option = click.option(
    "--timeout", metavar="DURATION", default="10m", callback=duration, show_default=True, help="The longest wait."
)


def _completing(candidates: Callable[[Cluster, click.Context, str], Iterator[str]]) -> Completer:
    """A cluster that does not answer, or refuses, completes nothing."""

    def complete(context: click.Context, _: click.Parameter, begun: str) -> list[str]:
        given = context.params
        flags = given.get("kubeconfig"), given.get("context"), given.get("as_user"), given.get("as_groups") or ()
        with suppress(ApiError, ServiceError), connect(*flags) as client:
            cluster = Cluster(client, given.get("namespace") or client.namespace)
            return [
                each for each in candidates(cluster, context, begun) if each.startswith(begun) and each.isprintable()
            ]
        return []

    return complete


@_completing
def complete_offer(cluster: Cluster, _: click.Context, begun: str) -> Iterator[str]:
    if "/" in begun:
        found = offers.listed(cluster, offers.offer_ref(cluster, f"{begun.partition('/')[0]}/any").namespace)
    else:
        found = offers.visible(cluster)
    return (f"{each.metadata.namespace}/{each.metadata.name}" for each in found)


@_completing
def _complete_setting(cluster: Cluster, context: click.Context, begun: str) -> Iterator[str]:
    # click leaves the arguments unparsed while the option that is being completed lacks its value.
    named = context.params.get("offer") or next(iter(context.args), "")
    offer = offers.look_up(cluster, offers.offer_ref(cluster, named))
    for parameter in offer.spec.parameters if offer else ():
        chosen = begun[: begun.rfind(",") + 1] if parameter.multiple and "," in begun else f"{parameter.name}="
        if chosen.startswith(f"{parameter.name}="):
            yield from (chosen + value for value in parameter.values or [""])


@_completing
def complete_request(cluster: Cluster, _: click.Context, __: str) -> Iterator[str]:
    return (each.metadata.name for each in access_requests.listed(cluster, cluster.caller()))


def offer_options(function: Callable[..., Any]) -> Callable[..., Any]:
    values: Json = {"metavar": "NAME=VALUE", "multiple": True, "shell_complete": _complete_setting}
    setting = click.option("--set", "settings", **values, help="A parameter. Commas separate several values.")
    return setting(click.option("--reason", metavar="TEXT", help="Why. Approvers and auditors see it.")(function))


def draft(
    cluster: Cluster, offer: str, settings: Sequence[str], term: str | None, reason: str | None, recipient: str
) -> Json:
    """Each setting is NAME=VALUE."""
    ref = offers.offer_ref(cluster, offer)
    found = offers.look_up(cluster, ref)
    given = {"parameters": _parameters(settings, found), "duration": term, "justification": reason}
    with refusals_in_flags():
        return access_requests.draft(cluster, ref, found, given | {"recipient": recipient})


def _parameters(settings: Sequence[str], offer: Offer | None) -> Json:
    single = {each.name for each in offer.spec.parameters if not each.multiple} if offer else set()
    given: dict[str, list[str]] = {}
    for setting in settings:
        name, equals, value = setting.partition("=")
        if not equals:
            raise InvalidRequest(f"--set {safe(setting)}: give NAME=VALUE")
        given.setdefault(name, []).extend([value] if name in single else map(str.strip, value.split(",")))
    return {name: values[0] if len(values) == 1 else values for name, values in given.items()}


@contextmanager
def refusals_in_flags() -> Iterator[None]:
    try:
        yield
    except InvalidRequest as refusal:
        raise InvalidRequest(in_flags(str(refusal))) from None


def in_flags(message: str) -> str:
    """A problem with a request's field, in the words of the command that set it."""
    return re.sub(rf"^spec\.({'|'.join(_PLACES)})\.?", lambda found: _PLACES[found[1]], message).replace(" :", ":", 1)


def await_outcome(cluster: Cluster, asked: AccessRequest, timeout: str) -> tuple[AccessRequest, Progress]:
    """It says what the request waits for, each time that changes."""
    told: set[str] = set()
    for request, state in access_requests.wait(cluster, asked, deadline_after(timeout)):  # noqa: B007
        news = "It is under way." if state.reason == "Progressing" else f"{state.reason}: {state.message}"
        if state.outcome == "Requested" and state.reason != "NotJudged" and news not in told:
            note(news)
            told.add(news)
    return request, state._replace(message=in_flags(state.message))


def sentence(request: AccessRequest, state: Progress) -> str:
    longer = " more time" if request.status.condition("Extended") else ""
    return outcome_in_words(f"AccessRequest {request.metadata.name}", state, request.status.expires_at, longer)


def outcome_in_words(subject: str, state: Progress, expires_at: str | None, longer: str = "") -> str:
    words = {
        "Requested": "is requested",
        "Granted": f"is granted until {expires_at}" if expires_at else "is granted",
        "Denied": f"is denied{longer}: {state.message}",
        "TimedOut": f"was not granted{longer} in time: {state.reason}: {state.message}",
        "Invalid": f"cannot be granted{longer}: {state.reason}: {state.message}",
        "Failed": f"was not granted: {state.message}",
    }
    return safe(f"{subject} {words[state.outcome]}")


def time_left(request: AccessRequest) -> float | None:
    granted = request.status.phase == "Granted" and request.status.expires_at
    return max(0.0, parse_time(granted) - time.time()) if granted else None


def in_words(seconds: float) -> str:
    return format_duration(seconds if seconds < 600 else seconds // 60 * 60)


def result(request: AccessRequest | None, state: Progress) -> Json:
    """It has the members of `request -f`'s result, and never a secret in the clear."""
    status = request.status.dump() if request else {}
    kept = "phase", "expiresAt", "blockedBy", "lastFailure", "login", "connection", "sealedSecret"
    return state._asdict() | {
        "message": in_flags(state.message),
        "namespace": request and request.metadata.namespace,
        "name": request and request.metadata.name,
        "requester": request and request.requester,
        "offer": request and str(request.offer),
        "proposals": status.get("proposals", []),
        **{name: status.get(name) for name in kept},
    }

"""Waiting for a request to be granted, through restarts of the API server and watches that stall."""

import math
import time
from collections.abc import Iterator
from typing import Literal, NamedTuple

from affidavit.api.base import Json
from affidavit.api.desired import DesiredState, FailedRun
from affidavit.api.times import parse_duration, parse_time
from affidavit.core.planning import sealed
from affidavit.core.state import failures
from affidavit.kube.client import ApiError, Client
from affidavit.service.cluster import Cluster
from affidavit.service.errors import ServiceError

Outcome = Literal["Requested", "Granted", "Denied", "TimedOut", "Invalid", "Failed"]

_LONGEST_WATCH = 30
_PASSING = (0, 410, 429, 500, 502, 503, 504)
# No approval and no read would lead to a grant. A hold or an outage may pass, so those are waited out.
HOPELESS = (
    *("Invalid", "PolicyViolation", "Conflict", "Unmanaged", "Drifted", "Expired", "NoRequester"),
    *("SystemNotFound", "SystemInvalid", "SystemDeleted", "PolicyInvalid", "Impossible", "Respelled"),
    *sealed.REFUSALS,
)


class Progress(NamedTuple):
    outcome: Outcome
    """Requested, for as long as nothing is settled."""
    reason: str
    message: str


def wait(cluster: Cluster, asked: DesiredState, deadline: float) -> Iterator[tuple[DesiredState, Progress]]:
    """The request after each change. The last has an outcome other than Requested.

    A run that had failed before it was asked for does not end the wait, or nobody could wait for the next attempt.
    """
    name, desired, earlier = asked.metadata.name, asked, asked.status.last_failure
    for found in follow(cluster.client, cluster.path("DesiredState"), f"metadata.name={name}", deadline):
        if not found or found[0]["metadata"]["uid"] != asked.metadata.uid:
            raise ServiceError(f"DesiredState {name} was deleted before it was granted")
        desired = DesiredState.model_validate(found[0])
        if desired.spec != asked.spec:
            raise ServiceError(f"DesiredState {name} was changed by someone else before it was granted")
        yield desired, (state := progress(desired, time.time(), earlier))
        if state.outcome != "Requested":
            return
    yield desired, progress(desired, time.time(), earlier)._replace(outcome="TimedOut")


def progress(desired: DesiredState, now: float, earlier: FailedRun | None = None) -> Progress:
    status = desired.status
    ready = status.condition("Ready")
    if ready is None or status.observed_generation != desired.metadata.generation:
        return Progress("Requested", "NotJudged", "the operator has not judged it yet")
    # Granted stays True under the old term while a longer one awaits approval. Converged does not.
    if status.is_true("Granted") and status.is_true("Converged"):
        if status.expires_at is None or parse_time(status.expires_at) > now:
            return Progress("Granted", "Granted", "a read confirms its resources")
        return Progress("Requested", "NotJudged", "its term is over, and the operator has not judged it since")
    outcome: Outcome = "Denied" if ready.reason == "Denied" else "Invalid" if ready.reason in HOPELESS else "Requested"
    failure = status.last_failure
    if outcome != "Denied" and failure and (earlier is None or parse_time(failure.at) > parse_time(earlier.at)):
        return Progress("Failed", failure.reason, failures.in_words(failure))
    return Progress(outcome, ready.reason, ready.message)


def deadline_after(timeout: str) -> float:
    return time.monotonic() + parse_duration(timeout)


def follow(client: Client, collection: str, fields: str, deadline: float) -> Iterator[list[Json]]:
    """The selected objects: as they are now, even past the deadline, and then after each change until it."""
    while True:
        try:
            pages = list(client.pages(collection, fields=fields))
            known = {each["metadata"]["name"]: each for page in pages for each in page["items"]}
            yield list(known.values())
            if (left := math.ceil(deadline - time.monotonic())) <= 0:
                return
            version = pages[-1]["metadata"]["resourceVersion"]
            seconds = min(left, _LONGEST_WATCH)
            for event, found in client.watch(collection, version=version, fields=fields, seconds=seconds):
                known[found["metadata"]["name"]] = found
                if event == "DELETED":
                    del known[found["metadata"]["name"]]
                yield list(known.values())
        except ApiError as error:
            # An outage that lasts to the deadline is an error, not a verdict on what was waited for.
            if error.status not in _PASSING or time.monotonic() >= deadline:
                raise
            time.sleep(1)

"""What has become of a request, as its DesiredState and that one's Proposals tell."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from affidavit.api.base import Json
from affidavit.api.desired import DesiredState
from affidavit.api.times import parse_time
from affidavit.core.model.agenda import Clock, WorkItem
from affidavit.core.planning.judging import judge
from affidavit.service.cluster import store_of

Outcome = Literal["Requested", "Granted", "Denied", "TimedOut", "Invalid"]

EXIT_STATUS: dict[Outcome, int] = {"Requested": 0, "Granted": 0, "Denied": 1, "TimedOut": 3, "Invalid": 4}

# No approval and no read would lead to a grant. A hold or an outage may pass, so those are waited out.
_HOPELESS = (
    *("Invalid", "PolicyViolation", "Conflict", "Unmanaged", "Drifted", "Expired", "NoRequester"),
    *("SystemNotFound", "SystemInvalid", "SystemDeleted", "PolicyInvalid"),
)


class Progress(NamedTuple):
    outcome: Outcome
    """Requested, for as long as nothing is settled."""
    reason: str
    message: str


def progress(desired: DesiredState, now: float) -> Progress:
    status = desired.status
    ready = status.condition("Ready")
    if ready is None or status.observed_generation != desired.metadata.generation:
        return Progress("Requested", "NotJudged", "the operator has not judged it yet")
    # Granted stays True under the old term while a longer one awaits approval. Converged does not.
    if status.is_true("Granted") and status.is_true("Converged"):
        if status.expires_at is None or parse_time(status.expires_at) > now:
            return Progress("Granted", "Granted", "a read confirms its resources")
        return Progress("Requested", "NotJudged", "its term is over, and the operator has not judged it since")
    outcome: Outcome = "Denied" if ready.reason == "Denied" else "Invalid" if ready.reason in _HOPELESS else "Requested"
    return Progress(outcome, ready.reason, ready.message)


def is_spent(namespace: str, name: str, objects: Iterable[Json], now: float) -> bool:
    """Whether every claim of the DesiredState among these objects is past its time. That takes no evidence."""
    for state in store_of(namespace, objects, now).systems.values():
        if name in state.desired_states:
            comparison = judge(state, WorkItem("DesiredState", name), Clock(now))
            return bool(comparison.lapsed) and not (comparison.live or comparison.early)
    return False

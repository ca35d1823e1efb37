"""One system at a glance, at a cost that does not grow with its DesiredStates."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from affidavit.api import names
from affidavit.api.base import Json
from affidavit.api.desired import DesiredState
from affidavit.api.finding import Finding
from affidavit.api.policy import ChangePolicy
from affidavit.api.proposal import UNSETTLED, Proposal
from affidavit.api.system import ExternalSystem, Source
from affidavit.api.times import parse_time
from affidavit.kube.client import CACHED
from affidavit.service import close_up
from affidavit.service.cluster import Cluster
from affidavit.service.errors import unless_forbidden
from affidavit.service.explain.explanation import Explanation
from affidavit.service.scope import Found

T = TypeVar("T")

PAGE = 20


class Page(NamedTuple, Generic[T]):
    found: Found[T]
    more: str | None
    """Where the next page begins."""


@dataclass(frozen=True)
class Health:
    system: ExternalSystem
    why: Explanation | None
    """What is in its way, if it is not ready."""
    read_at: dict[str, str | None]
    """By source, from the evidence itself: a status stays as it is while the operator is down."""
    policies: Page[ChangePolicy]
    findings: Page[Finding]
    proposals: Page[Proposal]
    """Those that wait, run or have failed."""


def health(cluster: Cluster, name: str) -> Health:
    system = ExternalSystem.model_validate(raw := cluster.get("ExternalSystem", name))
    why = None if system.status.is_true("Ready") else unless_forbidden(lambda: close_up.of_system(cluster, raw))
    read_at = unless_forbidden(lambda: {each.name: _read_at(cluster, name, each) for each in system.spec.sources})
    return Health(
        system,
        why,
        read_at or {},
        _page(cluster, "ChangePolicy", ChangePolicy.model_validate, name),
        _page(cluster, "Finding", Finding.model_validate, name),
        _page(cluster, "Proposal", Proposal.model_validate, name, UNSETTLED),
    )


def desired_states(cluster: Cluster, system: str, *, blocked: bool, after: str | None) -> Page[DesiredState]:
    where = ["status.blockedBy.reason!="] * blocked
    return _page(cluster, "DesiredState", DesiredState.model_validate, system, *where, after=after)


def _read_at(cluster: Cluster, system: str, source: Source) -> str | None:
    # A collector's head has a known name, which spares fetching its pages.
    if source.mode == "Poll":
        found = cluster.objects("Observation", None, f"metadata.name={names.latest_read(system, source.name)}")
    else:
        found = cluster.objects("Observation", system)
    times = (each["spec"].get("readAt") for each in found if each["spec"]["source"] == source.name)
    return max(filter(None, times), key=parse_time, default=None)


def _page(
    cluster: Cluster, kind: str, read: Callable[[Json], T], system: str, *where: str, after: str | None = None
) -> Page[T]:
    fields = ",".join((f"spec.systemRef.name={system}", *where))
    page = unless_forbidden(
        lambda: next(cluster.client.pages(cluster.path(kind), limit=PAGE, at=CACHED, after=after, fields=fields))
    )
    return (
        Page(Found.of(page["items"], read), page["metadata"].get("continue"))
        if page
        else Page(Found(refused=True), None)
    )

"""Having a system read now."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from affidavit.api import names
from affidavit.api.observation import ObservationSpec
from affidavit.api.system import ExternalSystem, Source
from affidavit.api.times import format_time
from affidavit.core.model.inventory import Read
from affidavit.service.cluster import Cluster
from affidavit.service.errors import NoAnswer, ServiceError
from affidavit.service.wait import follow


class Answer(NamedTuple):
    source: str
    read_at: str | None
    coverage: str
    message: str | None


def refresh(cluster: Cluster, name: str, chosen: Sequence[str], deadline: float | None) -> tuple[str, list[Answer]]:
    """When it asked, and with a deadline, what the sources answered by then."""
    sources = _awaited(ExternalSystem.model_validate(cluster.get("ExternalSystem", name)), chosen)
    asked = {names.READ_REQUESTED_AT: format_time(time.time())}
    cluster.client.patch(cluster.path("ExternalSystem", name), {"metadata": {"annotations": asked}})
    if deadline is None:
        return asked[names.READ_REQUESTED_AT], []
    request = _raised(cluster, name, deadline)
    return asked[names.READ_REQUESTED_AT], [_answer(cluster, name, source, request, deadline) for source in sources]


def _awaited(system: ExternalSystem, chosen: Sequence[str]) -> list[Source]:
    sources = system.spec.sources
    if unknown := next((name for name in chosen if not system.spec.source(name)), None):
        known = ", ".join(each.name for each in sources)
        raise ServiceError(f"ExternalSystem {system.metadata.name} has no source {unknown!r}; it has {known}")
    return [each for each in sources if (each.name in chosen if chosen else each.mode == "Poll")] or sources


def _raised(cluster: Cluster, name: str, deadline: float) -> int:
    """The request that the annotation led to. If someone has asked again meanwhile, theirs serves as well."""
    for found in follow(cluster.client, cluster.path("ExternalSystem"), f"metadata.name={name}", deadline):
        if not found:
            raise ServiceError(f"ExternalSystem {name} was deleted")
        system = ExternalSystem.model_validate(found[0])
        if system.status.read_requested_at == system.metadata.annotations.get(names.READ_REQUESTED_AT, ""):
            return system.status.read_request
    raise NoAnswer(f"the operator did not pass the request on in time: does one serve namespace {cluster.namespace}?")


def _answer(cluster: Cluster, system: str, source: Source, request: int, deadline: float) -> Answer:
    # A collector's head has a known name, which spares fetching its pages.
    latest = names.latest_read(system, source.name)
    own = f"metadata.name={latest}" if source.mode == "Poll" else f"spec.systemRef.name={system}"
    for found in follow(cluster.client, cluster.path("Observation"), own, deadline):
        for raw in found:
            if raw["spec"]["source"] == source.name and (read_at := raw["spec"].get("readAt")):
                read = Read(ObservationSpec.model_validate(raw["spec"] | {"items": []}), read_at)
                if read.answers(request):
                    return Answer(source.name, read_at, *read.overall())
    return Answer(source.name, None, "NoAnswer", "it published no later read in time")

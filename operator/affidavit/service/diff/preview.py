"""The cluster's objects as they would be once some manifests were applied, and what that would change."""

import time
from collections.abc import Iterable

from affidavit.api.base import Json
from affidavit.contract import values
from affidavit.core.model.agenda import Clock
from affidavit.manifests.reader import Manifests
from affidavit.service.cluster import JUDGED, Cluster, store_of, system_of
from affidavit.service.diff.sections import Section, sections
from affidavit.service.errors import ServiceError


def applied(stored: Iterable[Json], bodies: Iterable[Json]) -> list[Json]:
    """An object that exists keeps its UID and status, and so its terms, its pinned target and its holds."""
    objects = {_name(each): each for each in stored}
    for body in bodies:
        old = objects.get(_name(body), {"metadata": {"uid": "/".join(_name(body)), "resourceVersion": "0"}})
        annotations = old["metadata"].get("annotations", {}) | (body["metadata"].get("annotations") or {})
        metadata = old["metadata"] | {"name": _name(body)[1], "annotations": annotations}
        objects[_name(body)] = old | {"kind": body["kind"], "metadata": metadata, "spec": values.stored(body["spec"])}
    return list(objects.values())


def preview(cluster: Cluster, manifests: Manifests, everything: bool = False) -> list[Section]:
    """The manifests' own subjects in full. Of the others, only what they would not show without the manifests."""
    chosen = [each for each in manifests.objects if each.object.kind in JUDGED and each.object.kind != "Proposal"]
    if not chosen:
        raise ServiceError("the manifests hold no DesiredState, ChangePolicy, ExternalSystem or Observation")
    cluster, bodies = cluster.for_objects([each.object for each in chosen]), [each.document.body for each in chosen]
    stored = [each for system in sorted(set(map(system_of, bodies))) for each in cluster.snapshot(system)]
    now = time.time()

    def compared(objects: Iterable[Json], everything: bool) -> list[Section]:
        systems = store_of(cluster.namespace, objects, now).systems
        return [each for _, state in sorted(systems.items()) for each in sections(state, Clock(now), everything)]

    given = {_name(body) for body in bodies}
    before = {(each.kind, each.name): each for each in compared(stored, False)}
    shown = []
    for section in compared(applied(stored, bodies), everything):
        old = before.get((section.kind, section.name))
        if old and (section.kind, section.name) not in given:
            known = {(line.key, line.field, line.verdict) for line in old.lines}
            troubled = (line for line in section.lines if line.differs or line.in_doubt)
            section.lines = [line for line in troubled if (line.key, line.field, line.verdict) not in known]
            section.problems = [each for each in section.problems if each not in old.problems]
            section.blind = [each for each in section.blind if each not in old.blind]
            section.agreeing, section.notes = 0, []
        shown.append(section)
    return shown


def _name(body: Json) -> tuple[str, str]:
    return body["kind"], body["metadata"].get("name") or body["metadata"]["generateName"] + "xxxxx"

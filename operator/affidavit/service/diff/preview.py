"""The cluster's objects as they would be once some manifests were applied, and what that would change."""

import time
from collections.abc import Iterable

from affidavit.api.base import Json
from affidavit.contract import values
from affidavit.core.model.agenda import Clock, WorkItem
from affidavit.core.state.store import Store
from affidavit.manifests.reader import Manifests
from affidavit.service.cluster import JUDGED, Cluster, max_mode_in, store_of, system_of
from affidavit.service.diff.lines import Section
from affidavit.service.diff.outlook import outlook
from affidavit.service.diff.sections import sections, with_openings
from affidavit.service.errors import ServiceError

_CEILING_UNKNOWN = "no ExternalSystem here states the deployment's maxMode yet, and it may lower these modes"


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
    ceiling = max_mode_in(stored) or max_mode_in(cluster.objects("ExternalSystem"))
    now = time.time()
    was, will = (store_of(cluster.namespace, each, now, ceiling) for each in (stored, applied(stored, bodies)))

    def compared(store: Store, everything: bool) -> list[Section]:
        return [each for _, state in sorted(store.systems.items()) for each in sections(state, Clock(now), everything)]

    given = {_name(body) for body in bodies}
    before = {(each.kind, each.name): each for each in compared(was, False)}
    shown = []
    for section in compared(will, everything):
        old = before.get((section.kind, section.name))
        if old and (section.kind, section.name) not in given:
            known = {(line.key, line.field, line.verdict) for line in old.lines}
            troubled = (line for line in section.lines if line.differs or line.in_doubt)
            section.lines = [line for line in troubled if (line.key, line.field, line.verdict) not in known]
            section.problems = [each for each in section.problems if each not in old.problems]
            section.blind = [each for each in section.blind if each not in old.blind]
            section.agreeing, section.notes = 0, []
        if section.kind in ("DesiredState", "ChangePolicy") and not section.problems:
            subject = WorkItem("DesiredState" if section.kind == "DesiredState" else "ChangePolicy", section.name)
            news = None if (section.kind, section.name) in given else {line.key for line in section.lines}
            section.outlook = outlook(will.system(section.system), subject, Clock(now), news)
        if ceiling is None and any(fate.mode not in (None, "Report") for fate in section.outlook):
            section.notes.append(_CEILING_UNKNOWN)
        shown.append(section)
    return with_openings(cluster, shown)


def _name(body: Json) -> tuple[str, str]:
    return body["kind"], body["metadata"].get("name") or body["metadata"]["generateName"] + "xxxxx"

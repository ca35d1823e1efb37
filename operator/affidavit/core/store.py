"""The objects of one namespace. Lists and replies may arrive in any order, but a kind's events in their watch's."""

from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from affidavit.api import names
from affidavit.api.approval import Approval
from affidavit.api.base import Json
from affidavit.core import intake
from affidavit.core.agenda import Topic
from affidavit.core.settings import Settings
from affidavit.core.world import Shared, World

WATCHED = (
    "ExternalSystem",
    "ChangePolicy",
    "DesiredState",
    "Observation",
    "Finding",
    "Proposal",
    "Approval",
    "Job",
    "Pod",
)

NO_SYSTEM = ""
"""The name of the World that looks after Approvals whose Proposal does not exist."""

_TOMBSTONES = 4096


class Known(NamedTuple):
    uid: str
    version: int
    system: str
    group: str


class Store:
    def __init__(self, namespace: str, settings: Settings) -> None:
        self.shared = Shared(namespace, settings)
        self.worlds: dict[str, World] = {}
        self.known: dict[str, dict[str, Known]] = {kind: {} for kind in WATCHED}
        self.woken: dict[str, None] = {}
        """The Worlds that need a pass. Whoever runs the passes takes them out."""
        self.on_gone: Callable[[World, str, str], None] | None = None
        """Told an object's kind and name just before it is forgotten, whether a watch, a list or a reply showed it."""
        self._deleted: dict[str, None] = {}
        self._listed: dict[str, int] = {}
        """By kind, the version of the last complete list."""

    def world(self, system: str) -> World:
        if system not in self.worlds:
            self.worlds[system] = World(system, self.shared)
        return self.worlds[system]

    def event(self, raw: Json, *, deleted: bool = False) -> None:
        """Takes a watch's next event. All before it must have been taken, since its version then counts as seen."""
        meta = raw["metadata"]
        if deleted:
            self.gone(raw["kind"], meta["name"], meta["uid"])
        else:
            self.put(raw)
        self.advance(raw["kind"], meta["resourceVersion"])

    def relisted(self, kind: str, present: Collection[str], version: str, system: str | None = None) -> None:
        """Forgets what a complete list lacks. A watch never reports what was deleted while it was down."""
        for name, known in list(self.known[kind].items()):
            if name not in present and known.version <= int(version) and system in (None, known.system):
                self.gone(kind, name, known.uid)
        if system is None:
            self._listed[kind] = int(version)
            self.advance(kind, version)

    def advance(self, kind: str, version: str) -> None:
        if kind == "Proposal" and int(version) > self.shared.proposals_version:
            self.woken.update({name: None for name, world in self.worlds.items() if not world.caught_up})
            self.shared.proposals_version = int(version)

    def put(self, raw: Json) -> None:
        kind, meta = raw["kind"], raw["metadata"]
        name, uid, version = meta["name"], meta["uid"], int(meta["resourceVersion"])
        if meta.get("deletionTimestamp") and not meta.get("finalizers") and not meta.get("deletionGracePeriodSeconds"):
            self.gone(kind, name, uid)
            return
        old = self.known[kind].get(name)
        # A late reply can show what a later list lacked. No event would follow to say that it is gone.
        if uid in self._deleted or version <= (old.version if old else self._listed.get(kind, -1)):
            return
        new = Known(uid, version, *_place_of(raw))
        if old and old.uid != uid:
            self.gone(kind, name, old.uid)
        elif old and old._replace(version=version) != new:
            self._remove(kind, name, old)
        self.known[kind][name] = new
        world = self._wake(kind, new)
        try:
            if kind == "Approval":
                self.shared.approvals.setdefault(new.group, {})[name] = Approval.model_validate(raw)
            else:
                intake.put(world, raw)
            intake.no_longer_aside(world, kind, name)
        except Exception as error:
            intake.set_aside(world, raw, new.group, error)

    def put_all(self, objects: Iterable[Json]) -> None:
        for raw in objects:
            self.put(raw)

    def gone(self, kind: str, name: str, uid: str) -> None:
        self._deleted[uid] = None
        if len(self._deleted) > _TOMBSTONES:
            del self._deleted[next(iter(self._deleted))]
        known = self.known[kind].get(name)
        if known and known.uid == uid:
            if self.on_gone:
                self.on_gone(self.world(known.system), kind, name)
            self._remove(kind, name, known)

    def _remove(self, kind: str, name: str, known: Known) -> None:
        del self.known[kind][name]
        world = self._wake(kind, known)
        if kind == "Approval":
            intake.discard(self.shared.approvals, known.group, name)
        else:
            intake.remove(world, kind, name, known.group)
        intake.no_longer_aside(world, kind, name)

    def _wake(self, kind: str, known: Known) -> World:
        system = known.system
        if kind == "Approval" and (proposal := self.known["Proposal"].get(known.group)):
            system = proposal.system
        world = self.world(system)
        if kind == "Approval":
            world.urgent[Topic("Proposal", known.group)] = None
        self.woken[system] = None
        return world


def _place_of(raw: Json) -> tuple[str, str]:
    """An object's system and group. One that a changed CRD let through without them must not end a whole list."""
    try:
        group = raw["spec"]["proposalRef"]["name"] if raw["kind"] == "Approval" else intake.group_of(raw)
        return _system_of(raw), str(group)
    except (LookupError, TypeError, AttributeError):
        return NO_SYSTEM, ""


def _system_of(raw: Json) -> str:
    if raw["kind"] == "ExternalSystem":
        return str(raw["metadata"]["name"])
    if raw["kind"] in ("Job", "Pod"):
        return str((raw["metadata"].get("labels") or {}).get(names.SYSTEM, NO_SYSTEM))
    return str(raw["spec"].get("systemRef", {}).get("name", NO_SYSTEM))

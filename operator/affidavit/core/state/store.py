"""The objects of one namespace. Lists and replies may arrive in any order, but a kind's events in their watch's."""

from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from affidavit.api import names
from affidavit.api.approval import Approval
from affidavit.api.base import Json
from affidavit.api.kinds import KINDS
from affidavit.core.model.agenda import WorkItem
from affidavit.core.model.effects import name_of
from affidavit.core.model.settings import Settings
from affidavit.core.state import indexes, intake, self_service
from affidavit.core.state.self_service import SELF_SERVICE
from affidavit.core.state.system import NamespaceState, SystemState

WATCHED = (*KINDS, "Job", "Pod")
LISTED_LAST = ("DesiredState", "Finding", "Offer", "AccessRequest")
"""There are most of these, and a term that has reached its approved end is over whatever they say."""

NO_SYSTEM = ""
"""The name of the state that looks after Approvals whose Proposal does not exist."""

_TOMBSTONES = 4096


class Known(NamedTuple):
    uid: str
    version: int
    system: str
    group: str


class Store:
    def __init__(self, namespace: str, settings: Settings) -> None:
        self.namespace = NamespaceState(namespace, settings)
        self.systems: dict[str, SystemState] = {}
        self.known: dict[str, dict[str, Known]] = {kind: {} for kind in WATCHED}
        self.woken: dict[str, None] = {}
        """The systems that need a pass. Whoever runs the passes takes them out."""
        self.on_gone: Callable[[SystemState, str, str], None] | None = None
        """Told an object's kind and name just before it is forgotten, whether a watch, a list or a reply showed it."""
        self._deleted: dict[str, None] = {}
        self._listed: dict[tuple[str, str], int] = {}
        """By kind and the beginning of the names in it, the version of the last complete list."""

    def system(self, system: str) -> SystemState:
        if system not in self.systems:
            self.systems[system] = SystemState(system, self.namespace)
        return self.systems[system]

    def event(self, raw: Json, *, deleted: bool = False) -> None:
        """Takes a watch's next event. All before it must have been taken, since its version then counts as seen."""
        meta = raw["metadata"]
        if deleted:
            self.gone(raw["kind"], _name(raw), meta["uid"])
        else:
            self.put(raw)
        self.advance(raw["kind"], meta["resourceVersion"])

    def relisted(
        self, kind: str, present: Collection[str], version: str, system: str | None = None, *, within: str = ""
    ) -> None:
        """Forgets what a complete list lacks. A watch never reports what was deleted while it was down.

        A list of one namespace's AccessRequests is `within` NAMESPACE/.
        """
        for name, known in list(self.known[kind].items()):
            covered = name.startswith(within) and known.version <= int(version) and system in (None, known.system)
            if covered and name not in present:
                self.gone(kind, name, known.uid)
        if system is None:
            self._listed[kind, within] = int(version)
            self.advance(kind, version)

    def forget(self, kind: str, within: str) -> None:
        """Unlike what is gone, these may be seen again."""
        for name, known in list(self.known[kind].items()):
            if name.startswith(within):
                self._remove(kind, name, known)
        self._listed.pop((kind, within), None)

    def finish_loading(self) -> None:
        if self.namespace.loading:
            self.namespace.loading = False
            for state in self.systems.values():
                state.invalidate_all()
                for name in sorted(state.proposals.with_open_terms):
                    state.agenda.urgent[WorkItem("Proposal", name)] = None
                self.woken[state.name] = None

    def advance(self, kind: str, version: str) -> None:
        if kind == "Proposal" and int(version) > self.namespace.proposals_version:
            self.woken.update({name: None for name, state in self.systems.items() if not state.caught_up})
            self.namespace.proposals_version = int(version)

    def put(self, raw: Json) -> None:
        kind, meta = raw["kind"], raw["metadata"]
        name, uid, version = _name(raw), meta["uid"], int(meta["resourceVersion"])
        if meta.get("deletionTimestamp") and not meta.get("finalizers") and not meta.get("deletionGracePeriodSeconds"):
            self.gone(kind, name, uid)
            return
        old = self.known[kind].get(name)
        # A late reply can show what a later list lacked. No event would follow to say that it is gone.
        listed = self._listed.get((kind, "")) or self._listed.get((kind, f"{meta.get('namespace')}/"), -1)
        if uid in self._deleted or version <= (old.version if old else listed):
            return
        new = Known(uid, version, *_place_of(raw))
        if old and old.uid != uid:
            self.gone(kind, name, old.uid)
        elif old and old._replace(version=version) != new:
            self._remove(kind, name, old)
        self.known[kind][name] = new
        state = self._wake(kind, new)
        try:
            self._serve(kind, name, raw)
            if kind == "Approval":
                self.namespace.approvals.setdefault(new.group, {})[name] = Approval.model_validate(raw)
            else:
                intake.put(state, raw)
            intake.no_longer_aside(state, kind, name)
        except Exception as error:
            self._serve(kind, name, None)
            intake.set_aside(state, raw, name, new.group, error)

    def _serve(self, kind: str, name: str, raw: Json | None) -> None:
        """Tells self-service of an object that it looks at. None is one that is gone, or cannot be read."""
        index = self.namespace.self_service
        if kind == "ExternalSystem":
            items = index.of_offers(
                *(each for each, offer in index.offers.items() if offer.spec.system_ref.name == name)
            )
            old = self.systems[name].system if name in self.systems else None
            items = [] if raw and old and old.metadata.generation == raw["metadata"].get("generation") else items
        elif kind in (*self_service.KINDS, "DesiredState"):
            items = index.put(name, raw) if raw else index.remove(kind, name)
        else:
            return
        if items:
            self.system(SELF_SERVICE).agenda.routine.update(dict.fromkeys(items))
            self.woken[SELF_SERVICE] = None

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
                self.on_gone(self.system(known.system), kind, name)
            self._remove(kind, name, known)

    def _remove(self, kind: str, name: str, known: Known) -> None:
        del self.known[kind][name]
        state = self._wake(kind, known)
        self._serve(kind, name, None)
        if kind == "Approval":
            indexes.discard(self.namespace.approvals, known.group, name)
        else:
            intake.remove(state, kind, name, known.group)
        intake.no_longer_aside(state, kind, name)

    def _wake(self, kind: str, known: Known) -> SystemState:
        system = known.system
        if kind == "Approval" and (proposal := self.known["Proposal"].get(known.group)):
            system = proposal.system
        state = self.system(system)
        if kind == "Approval":
            state.agenda.urgent[WorkItem("Proposal", known.group)] = None
        self.woken[system] = None
        return state


def _name(raw: Json) -> str:
    return name_of(raw["kind"], raw["metadata"].get("namespace", ""), raw["metadata"]["name"])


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
    if raw["kind"] in self_service.KINDS:
        return SELF_SERVICE
    if raw["kind"] in ("Job", "Pod"):
        return str((raw["metadata"].get("labels") or {}).get(names.SYSTEM, NO_SYSTEM))
    return str(raw["spec"].get("systemRef", {}).get("name", NO_SYSTEM))

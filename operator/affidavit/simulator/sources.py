"""A source. It may be late, partial or behind, but it never lies: no design survives that."""

import math

from pydantic import ValidationError

from affidavit.api import names
from affidavit.api.base import Json
from affidavit.api.system import SystemSpec
from affidavit.api.times import format_time, parse_duration
from affidavit.contract.identity import id_of, type_of
from affidavit.contract.types import Invalid, Types
from affidavit.core.model.effects import Create, Patch
from affidavit.core.model.settings import Settings
from affidavit.simulator.chance import Chance
from affidavit.simulator.controllers import remove
from affidavit.simulator.outside import Outside
from affidavit.simulator.server import Server, Write

ACTOR = "source"

_READ_TAKES = 0.03
_FIELDS = ("target", "readAt", "observedReadRequest", "meanings", "coverage", "items", "pages", "executions")


class Source:
    """Reads at its interval, when asked to, and more often while an ended runner's hold remains."""

    def __init__(
        self, system: str, name: str, server: Server, outside: Outside, chance: Chance, settings: Settings
    ) -> None:
        self.system, self.name = system, name
        self.lag = 0.0
        """How far its reads really are behind. The core knows only the `lag` that the ExternalSystem declares."""
        self.skew = 0.0
        self.echoes = True
        """It repeats the read request."""
        self.tells_work = True
        """It can ask the system whether work remains."""
        self.paged = False
        self.amend: Json = {}
        """Replaces parts of the spec of every Observation."""
        self._server, self._timeline, self._chance = server, server.timeline, chance
        self._outside, self._settings = outside, settings
        self._running = True
        self._reading = False
        self._due = math.inf
        self._question: object = None
        self._types: tuple[Json, Types] = {}, {}
        self._published: list[Json] = []
        self._pages: dict[str, Json] = {}
        server.watchers.append(self._notice)
        self._plan(_READ_TAKES)

    def stop(self) -> None:
        self._running = False

    def start(self) -> None:
        """Reads now, or as soon as the read that is under way has ended."""
        self._running, self._question = True, None
        self._plan(0)

    def _notice(self, write: Write) -> None:
        if write.kind == "ExternalSystem" and write.after and _question(write.after) != self._question:
            self._plan(_READ_TAKES)

    def _plan(self, delay: float) -> None:
        if not self._reading and self._timeline.now + delay < self._due:
            self._due = self._timeline.now + delay
            self._timeline.after(delay, self._read, self._due)

    def _read(self, due: float) -> None:
        if due != self._due:
            return
        self._due = math.inf
        system = self._server.get("ExternalSystem", self.system)
        own = next((each for each in system["spec"]["sources"] if each["name"] == self.name), None) if system else None
        if system is None or own is None or not self._running:
            return
        self._question, self._reading = _question(system), True
        status = system.get("status", {})
        holds = status.get("holds", ())
        spec = {
            "readAt": format_time(self._timeline.now + self.skew),
            "observedReadRequest": status.get("readRequest", 0) if self.echoes else None,
            "executions": [{"proposal": each["proposal"], "state": self._work(each["execution"])} for each in holds],
        }
        spec |= self._look(self._types_of(system["spec"])) | self.amend
        pause = parse_duration(own.get("interval", "1m"))
        for hold in holds:
            if "readRequest" in hold:
                pause = min(pause, max(1.0, (self._timeline.now - hold["readRequest"] / 1000) / 2))
        takes = self._chance.span(0.1, 20) if self._chance.strikes("slow-read") else _READ_TAKES
        self._timeline.after(takes, self._finish, spec, pause)

    def _work(self, execution: str) -> str:
        return "Unknown" if not self.tells_work else "Active" if self._outside.working[execution] else "Terminal"

    def _types_of(self, spec: Json) -> Types:
        if spec != self._types[0]:
            try:
                self._types = spec, self._settings.types_of(SystemSpec.model_validate(spec))
            except (Invalid, ValidationError):
                self._types = spec, {}
        return self._types[1]

    def _look(self, types: Types) -> Json:
        chance, outside = self._chance, self._outside
        if chance.strikes("failed-read"):
            return {"coverage": [{"type": name, "state": "Failed", "message": "connection refused"} for name in types]}
        things, target, coverage = outside.things, outside.target, {"state": "Complete"}
        if self.lag and (old := outside.as_of(self._timeline.now - self.lag)) != things:
            chance.note("lagging-read")
            things = old
        if chance.strikes("wrong-target"):
            things, target = {}, "another-system"
        elif chance.strikes("partial-read"):
            things = {key: each for key, each in things.items() if chance.random.random() < 0.4}
            coverage = {"state": "Partial", "message": "the list broke off"}
        return {
            "target": target,
            "coverage": [{"type": name} | coverage for name in types],
            "meanings": [
                {"type": kind.name, "field": field.name, "meaning": field.meaning}
                for kind in types.values()
                for field in kind.fields.values()
                if field.meaning
            ],
            "items": [
                {"type": type_of(key), "id": id_of(key), "uid": thing.uid, "fields": thing.fields}
                for key in sorted(things)
                for thing in things[key]
            ],
        }

    def _finish(self, spec: Json, pause: float) -> None:
        if self.paged and spec.get("items"):
            items = spec.pop("items")
            spec["pages"] = [page := names.child_name(f"{self.system}-{self.name}", repr(items))]
            if self._chance.strikes("late-page"):
                self._timeline.after(self._chance.span(0.01, 5), self._write_page, page, items)
            else:
                self._write_page(page, items)
        self._write(f"{self.system}.{self.name}", spec)
        for page in [name for name in self._pages if name not in spec.get("pages", ())]:
            remove(self._server, self._pages.pop(page), ACTOR)
        self._published = [*self._published[-3:], spec]
        if self._chance.strikes("old-head"):
            # A request that timed out for its sender, and lands all the same.
            old = self._chance.random.choice(self._published)
            self._timeline.after(self._chance.span(0.01, 10), self._write, f"{self.system}.{self.name}", old)
        self._reading = False
        system = self._server.get("ExternalSystem", self.system)
        self._plan(pause if system and _question(system) == self._question else 0)

    def _write_page(self, name: str, items: list[Json]) -> None:
        if page := self._write(name, {"items": items}):
            self._pages[name] = page

    def _write(self, name: str, spec: Json) -> Json | None:
        spec = dict.fromkeys(_FIELDS) | spec | {"systemRef": {"name": self.system}, "source": self.name}
        body = {"apiVersion": names.API_VERSION, "kind": "Observation", "metadata": {"name": name}, "spec": spec}
        exists = self._server.get("Observation", name)
        reply = self._server.handle(Patch("Observation", name, {"spec": spec}) if exists else Create(body), ACTOR)
        return reply.body if reply.ok else None


def _question(system: Json) -> object:
    meta = system["metadata"]
    return meta["uid"], meta["generation"], system.get("status", {}).get("readRequest", 0)

"""A whole cluster and outside system around the real core, and what people do to them.

sim = Simulation()
sim.apply(system(), policy(mode="Approve"), desired("audit", "orders", duration="1h"))
sim.settle()
sim.approve(sim.proposal(phase="Pending"))
sim.settle()
assert grant("orders") in sim.outside.things
sim.advance(3600)
assert not sim.outside.things
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from affidavit import drivers
from affidavit.api import names
from affidavit.api.base import Json
from affidavit.api.times import format_time
from affidavit.core.model.effects import Create, Patch
from affidavit.core.model.sandbox import Images
from affidavit.core.model.settings import Settings
from affidavit.simulator import sources
from affidavit.simulator.chance import Chance
from affidavit.simulator.controllers import Controllers, remove
from affidavit.simulator.kubelet import Kubelet
from affidavit.simulator.manifests import SOURCE
from affidavit.simulator.operators import Operator
from affidavit.simulator.outside import Outside
from affidavit.simulator.server import Server, Write
from affidavit.simulator.sources import Source
from affidavit.simulator.timeline import Timeline

USER = "user"
BACKED_UP = (
    "ConfigMap",
    "ExternalSystem",
    "ChangePolicy",
    "DesiredState",
    "Proposal",
    "Approval",
    "Observation",
    "Offer",
    "AccessRequest",
)

_RESTORED_METADATA = ("name", "namespace", "labels", "annotations", "finalizers")
_QUIET_FOR = 2.0
_PATIENCE = 600.0


class Restless(Exception):
    """The writes do not stop."""


class Simulation:
    def __init__(self, seed: int = 0, **settings: Any) -> None:
        """`settings` are the deployment's, such as `max_mode`."""
        usual: Json = {"types_of": drivers.types_of, "images": Images("affidavit")}
        self.settings = Settings(**usual | settings)
        self.timeline = Timeline()
        self.chance = Chance(self.timeline, seed)
        self.server = Server(self.timeline)
        self.outside = Outside(self.timeline)
        self.controllers = Controllers(self.server, self.chance)
        self.kubelet = Kubelet(self.server, self.outside, self.chance, self.settings)
        self.sources: dict[str, Source] = {}
        """By name: one for each polled source, from the moment that its ExternalSystem is applied."""
        self.operators: list[Operator] = []
        self.operator = self.add_operator()
        self.lost_at: list[float] = []
        """When the cluster was lost, and a restore began."""
        self._last_news = self.now
        self.server.watchers.append(self._notice)

    def add_operator(self) -> Operator:
        """Another operator that believes that it leads."""
        operator = Operator(f"operator-{len(self.operators) + 1}", self.server, self.chance, self.settings)
        self.operators.append(operator)
        operator.start()
        return operator

    def _notice(self, write: Write) -> None:
        if write.actor != sources.ACTOR:
            self._last_news = write.at
        if write.kind == "ExternalSystem" and write.actor == USER and write.after:
            for each in write.after["spec"]["sources"]:
                if each.get("mode") != "Push" and each["name"] not in self.sources:
                    parts = self.server, self.outside, self.chance, self.settings
                    self.sources[each["name"]] = Source(write.name, each["name"], *parts)

    @property
    def source(self) -> Source:
        return self.sources[SOURCE]

    @property
    def now(self) -> float:
        return self.timeline.now

    def time_in(self, seconds: float) -> str:
        return format_time(int(self.now + seconds))

    def settle(self) -> None:
        """Runs until nobody but a source has written for two seconds."""
        limit, self._last_news = self.now + _PATIENCE, self.now
        while self.now < self._last_news + _QUIET_FOR:
            if self.now > limit:
                raise Restless(f"still writing {self.server.log[-1].kind} {self.server.log[-1].name}")
            self.timeline.run_until(self._last_news + _QUIET_FOR)

    def advance(self, seconds: float, *, settle: bool = True) -> None:
        self.timeline.run_until(self.now + seconds)
        if settle:
            self.settle()

    def read_now(self) -> None:
        for source in self.sources.values():
            source.start()

    def apply(self, *objects: Json) -> None:
        """Creates each, or replaces its spec and adds its labels and annotations. No time passes."""
        for raw in objects:
            if old := self.server.get(raw["kind"], raw["metadata"]["name"]):
                given = {part: raw["metadata"][part] for part in ("labels", "annotations") if part in raw["metadata"]}
                parts = {part: _replacing(old.get(part), raw[part]) for part in ("spec", "data") if part in raw}
                self.patch(raw["kind"], raw["metadata"]["name"], parts | {"metadata": given})
            else:
                self._ask(Create(raw))

    def patch(self, kind: str, name: str, body: Json) -> None:
        self._ask(Patch(kind, name, body))

    def _ask(self, request: Create | Patch) -> None:
        if not (reply := self.server.handle(request, USER)).ok:
            raise ValueError(reply.body["message"])

    def delete(self, kind: str, name: str, *, force: bool = False) -> None:
        remove(self.server, self.get(kind, name), USER, force=force)

    def annotate(self, proposal: str | Json, annotation: str, value: str | None) -> None:
        name = proposal if isinstance(proposal, str) else proposal["metadata"]["name"]
        self.patch("Proposal", name, {"metadata": {"annotations": {annotation: value}}})

    def approve(self, proposal: str | Json, by: str = "alice", slot: str | None = None) -> None:
        """The `slot` may name an entry of `approval.require`. There are no guards here to check the group."""
        self.annotate(proposal, f"{names.APPROVED_BY}.{slot or by}", by)

    def deny(self, proposal: str | Json, by: str = "alice") -> None:
        self.annotate(proposal, names.DENIED_BY, by)

    def release(self, proposal: str | Json, by: str = "alice") -> None:
        self.annotate(proposal, names.RELEASED_BY, by)

    def restore(self, order: Sequence[str] = BACKED_UP, *, pause: float = 0.0) -> None:
        """Loses the cluster, and brings our objects back from a backup: with new UIDs, and no status or owners.

        With a `pause`, they come back one at a time and kind by kind, to operators that run and are `restoring`.
        """
        backup = [raw for kind in order for raw in self.all(kind) if kind != "ConfigMap" or "immutable" not in raw]
        self.lost_at.append(self.now)
        running = [operator for operator in self.operators if operator.store]
        for operator in running:
            operator.stop()
        for runner in self.kubelet.runners:
            runner.kill()
        self.server.objects.clear()
        if pause:
            self._reinstall(restoring=True)
            backup.sort(key=lambda raw: (order.index(raw["kind"]), raw["metadata"]["name"]))
            for position, raw in enumerate(backup, 1):
                self.timeline.after(position * pause, self._bring_back, raw)
            self.timeline.after((len(backup) + 1) * pause, self._reinstall)
        for raw in () if pause else backup:
            self._bring_back(raw)
        for operator in running:
            operator.start()

    def _bring_back(self, raw: Json) -> None:
        if not self.server.get(raw["kind"], raw["metadata"]["name"]):
            kept = {part: raw["metadata"].get(part) for part in _RESTORED_METADATA}
            self._ask(Create(raw | {"metadata": kept}))

    def _reinstall(self, *, restoring: bool = False) -> None:
        self.settings = replace(self.settings, restoring=restoring)
        for operator in self.operators:
            operator.settings = self.settings
            if operator.store:
                operator.start()

    def get(self, kind: str, name: str) -> Json:
        return self.server.objects.get(kind, {})[name]

    def all(self, kind: str) -> list[Json]:
        return self.server.all(kind)

    def proposals(self, *, action: str | None = None, phase: str | None = None) -> list[Json]:
        """Oldest first."""
        of_action = (raw for raw in self.all("Proposal") if action in (None, raw["spec"]["action"]))
        return [raw for raw in of_action if phase in (None, raw.get("status", {}).get("phase"))]

    def proposal(self, *, action: str | None = None, phase: str | None = None) -> Json:
        """The only one that matches."""
        found = self.proposals(action=action, phase=phase)
        if len(found) != 1:
            raise LookupError(f"{len(found)} Proposals match, among {self.phases()}")
        return found[0]

    def phases(self) -> list[tuple[str, str | None]]:
        return [(raw["spec"]["action"], raw.get("status", {}).get("phase")) for raw in self.all("Proposal")]

    def findings(self) -> dict[tuple[str, str], Json]:
        """By the name of their subject, and their reason."""
        return {(raw["spec"]["subject"]["name"], raw["spec"]["reason"]): raw for raw in self.all("Finding")}

    def condition(self, kind: str, name: str, type_name: str) -> tuple[str, str] | None:
        """Its status and reason."""
        conditions = self.get(kind, name).get("status", {}).get("conditions", ())
        return next(((each["status"], each["reason"]) for each in conditions if each["type"] == type_name), None)


def _replacing(old: Any, new: Any) -> Any:
    """The merge patch that turns `old` into `new`."""
    if not isinstance(old, dict) or not isinstance(new, dict):
        return new
    return dict.fromkeys(old) | {name: _replacing(old.get(name), part) for name, part in new.items()}

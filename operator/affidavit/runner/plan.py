"""A Proposal's changes, in the order to make them."""

from collections.abc import Mapping
from dataclasses import dataclass

from affidavit import drivers
from affidavit.api.base import Json
from affidavit.api.proposal import FrozenRunner, Result
from affidavit.api.record import pack_positions
from affidavit.api.system import Runner, SystemSpec
from affidavit.contract import changes
from affidavit.contract.changes import Change
from affidavit.contract.identity import Key, id_of, type_of
from affidavit.contract.running import Frozen
from affidavit.contract.types import Types


@dataclass(frozen=True)
class Plan:
    frozen: Frozen
    runner: FrozenRunner
    types: Types
    waves: list[dict[Key, Change]]
    """Each change comes in a later wave than all that it depends on."""
    edges: dict[Key, list[Key]]
    positions: dict[Key, int]
    """Where each change is in the Proposal, which is how a report names it."""

    @property
    def size(self) -> int:
        return sum(map(len, self.waves))

    @property
    def recipient(self) -> str | None:
        request = self.frozen.spec.request
        return request.sealed.recipient if request and request.sealed else None

    @staticmethod
    def of(frozen: Frozen) -> "Plan":
        runner = frozen.spec.runner
        assert runner is not None
        # What the system's spec was when it was frozen, as far as a runner is concerned.
        settings: Json = {"driver": runner.driver, "config": runner.config, "types": runner.types}
        system = SystemSpec.model_construct(**settings, sources=[], runner=Runner.model_construct(**dict(runner)))
        types = drivers.types_of(system)
        expanded = dict(changes.expand(frozen.spec.changes))
        wanted = {key: each for key, each in expanded.items() if each.operation != "Extend"}
        edges = changes.type_edges(wanted, types)
        positions = {key: position for position, key in enumerate(expanded) if key in wanted}
        return Plan(frozen, runner, types, waves(wanted, edges), edges, positions)

    def packed(self, results: Mapping[Key, Result]) -> dict[Result, str]:
        return {
            result: pack_positions(self.positions[key] for key, each in results.items() if each == result)
            for result in sorted(set(results.values()))
        }

    def document(self) -> Json:
        """The exec driver's ApplyInput. It is built by hand, since 20,000 models would take a second."""
        frozen = self.frozen
        return {
            "format": 1,
            "namespace": frozen.namespace,
            "proposal": frozen.proposal,
            "execution": frozen.execution,
            "system": frozen.spec.system_ref.name,
            "target": frozen.spec.target,
            "action": frozen.spec.action,
            "config": self.runner.config,
            "changes": [
                {
                    "operation": change.operation,
                    "type": type_of(key),
                    "id": id_of(key),
                    "before": change.before,
                    "after": change.after,
                    "key": change.idempotency_key(key),
                    "uid": change.uid,
                    "entry": change.entry,
                    "dependsOn": list(change.depends_on),
                }
                | ({"recipient": self.recipient} if change.sealed else {})
                for wave in self.waves
                for key, change in wave.items()
            ],
        }


def waves(wanted: dict[Key, Change], edges: dict[Key, list[Key]]) -> list[dict[Key, Change]]:
    """As few as can be, so that a driver can batch. An edge that `ordered` had to overrule counts for nothing."""
    result: list[dict[Key, Change]] = []
    wave_of: dict[Key, int] = {}
    last_of_entry: dict[str, int] = {}
    for key in changes.ordered(wanted, edges):
        change = wanted[key]
        earlier = [wave_of.get(other, -1) for other in edges.get(key, ())]
        earlier += [last_of_entry.get(entry, -1) for entry in change.depends_on]
        index = wave_of[key] = max(earlier, default=-1) + 1
        if change.entry:
            last_of_entry[change.entry] = max(index, last_of_entry.get(change.entry, 0))
        if index == len(result):
            result.append({})
        result[index][key] = change
    return result

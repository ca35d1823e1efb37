"""The faults that befall a whole part for a while, as opposed to those that strike one request."""

import math
from collections.abc import Callable
from functools import partial

from affidavit.simulator.chance import Fault
from affidavit.simulator.history import History
from affidavit.simulator.operators import Operator
from affidavit.simulator.types import OVERFLOWING

# Two operators that see differently rewrite each other's status as fast as they can. That is harmless, and dull.
_RIVAL_PASSES = 200


class Mishaps:
    def __init__(self, history: History, failing: set[str]) -> None:
        """`failing` is what the types were given."""
        self._failing = failing
        self.history, self.sim = history, history.sim
        self.chance = history.sim.chance
        self._repairs: list[Callable[[], object]] = []
        self.kinds: dict[Fault, Callable[[], bool]] = {
            "two-operators": self._rival,
            "operator-down": self._operator_down,
            "guards-missing": self._guards_missing,
            "source-down": self._source_down,
            "kubelet-silent": self._kubelet_silent,
            "workload-deleted": self._workload_deleted,
            "pod-lost": self._pod_lost,
            "sleeper-lost": self._sleeper_lost,
            "proposal-deleted": self._proposal_deleted,
            "writer-broken": self._writer_broken,
            "sessions-survive": self._sessions_survive,
            "defect": self._defect,
            "odd-value": self._odd_value,
        }

    def cause(self, fault: Fault) -> None:
        if self.kinds[fault]():
            self.chance.note(fault)

    def repair_all(self) -> None:
        while self._repairs:
            self._repair(self._repairs[0])

    def _for_a_while(self, repair: Callable[[], object], longest: float) -> bool:
        self._repairs.append(repair)
        self.sim.timeline.after(self.chance.span(0.5, longest), self._repair, repair)
        return True

    def _repair(self, repair: Callable[[], object]) -> None:
        if repair in self._repairs:
            self._repairs.remove(repair)
            repair()

    def skew(self) -> float:
        return self.chance.random.uniform(-1, 1) * self.history.skew

    def _rival(self) -> bool:
        rival = self.sim.add_operator()
        rival.skew = self.skew()
        self.sim.timeline.after(0.2, self._watch_rival, rival)
        return self._for_a_while(rival.stop, 60)

    def _watch_rival(self, rival: Operator) -> None:
        if rival.passes > _RIVAL_PASSES:
            rival.stop()
        elif rival.stop in self._repairs:
            self.sim.timeline.after(0.2, self._watch_rival, rival)

    def _operator_down(self) -> bool:
        """The standby takes over, on a node with another clock."""
        operator = self.sim.operator
        operator.stop()
        operator.skew = self.skew()
        return self._for_a_while(operator.start, 60)

    def _guards_missing(self) -> bool:
        server, unguarded = self.sim.server, self.history.unguarded
        if server.missing_guards:
            return False

        def reinstall() -> None:
            server.missing_guards = []
            unguarded[-1] = unguarded[-1][0], self.sim.now

        server.missing_guards = ["decisions"]
        unguarded.append((self.sim.now, math.inf))
        return self._for_a_while(reinstall, 30)

    def _source_down(self) -> bool:
        source = self.chance.random.choice(list(self.sim.sources.values()))
        source.stop()
        return self._for_a_while(source.start, 120)

    def _kubelet_silent(self) -> bool:
        self.sim.kubelet.pause()
        return self._for_a_while(self.sim.kubelet.resume, 60)

    def _delete_one(self, *kinds: str, force: bool = False) -> str | None:
        if not (found := [raw for kind in kinds for raw in self.sim.all(kind)[-2:]]):
            return None
        raw = self.chance.random.choice(found)
        self.sim.delete(raw["kind"], raw["metadata"]["name"], force=force)
        return str(raw["metadata"]["name"])

    def _workload_deleted(self) -> bool:
        return self._delete_one("Job", "Pod", force=self.chance.random.random() < 0.5) is not None

    def _pod_lost(self) -> bool:
        """Someone forces a pod out, finalizer and all."""
        name = self._delete_one("Pod", force=True)
        if name and self.sim.server.get("Pod", name):
            self.sim.patch("Pod", name, {"metadata": {"finalizers": None}})
        return name is not None

    def _sleeper_lost(self) -> bool:
        """Its node is never heard from again. The process may have gone with it, or may still wake."""
        asleep = [raw["status"] for raw in self.sim.proposals(phase="Running") if "notBefore" in raw["spec"]]
        dead = self.chance.random.random() < 0.5
        return any(self.sim.kubelet.lose(each["execution"]["podUID"], dead=dead) for each in asleep[-1:])

    def _proposal_deleted(self) -> bool:
        return self._delete_one("Proposal") is not None

    def _writer_broken(self) -> bool:
        """Nobody mends it until the operator says so."""
        self.sim.outside.locked_out = True
        return True

    def _sessions_survive(self) -> bool:
        """Nor this."""
        self.sim.outside.sessions_survive = True
        return False  # the fault fires when a runner meets a session

    def _defect(self) -> bool:
        """The work on one resource raises an exception, and nothing in any object changes when it stops."""
        self._failing.add("a")
        return self._for_a_while(partial(self._failing.discard, "a"), 20)

    def _odd_value(self) -> bool:
        """The system shows a value on which a comparison raises an exception."""
        outside = self.sim.outside
        if not outside.things:
            return False
        key = self.chance.random.choice(sorted(outside.things))

        def mend() -> None:
            for place, things in list(outside.things.items()):
                if things[0].fields.get("level") == OVERFLOWING:
                    outside.put(place, level="admin")
            self.sim.timeline.after(self.sim.source.lag + 0.1, self.sim.read_now)

        outside.put(key, level=OVERFLOWING)
        self.sim.read_now()
        return self._for_a_while(mend, 20)

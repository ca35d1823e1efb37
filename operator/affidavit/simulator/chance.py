"""The one source of chance, and the faults that it can cause. Without rates or forced faults, nothing goes wrong."""

import random
from typing import Literal

from affidavit.simulator.timeline import Timeline

Fault = Literal[
    "crash-before-write",
    "crash-after-write",
    "lost-reply",
    "server-error",
    "slow-request",
    "stale-cache",
    "lost-events",
    "slow-list",
    "two-operators",
    "operator-down",
    "clock-skew",
    "guards-missing",
    "failed-read",
    "partial-read",
    "wrong-target",
    "slow-read",
    "lagging-read",
    "late-page",
    "old-head",
    "source-down",
    "runner-dies",
    "runner-lingers",
    "runner-slow",
    "runner-does-nothing",
    "report-without-results",
    "change-refused",
    "sessions-survive",
    "pod-stuck",
    "second-pod",
    "kubelet-silent",
    "workload-deleted",
    "pod-lost",
    "sleeper-lost",
    "proposal-deleted",
    "writer-broken",
    "defect",
    "odd-value",
]


class Chance:
    def __init__(self, timeline: Timeline, seed: int = 0) -> None:
        self.random = random.Random(seed)
        self.rates: dict[Fault, float] = {}
        """How likely a fault is at each opportunity."""
        self.fired: list[tuple[float, Fault]] = []
        self._timeline = timeline
        self._forced: dict[Fault, list[bool]] = {}

    def force(self, fault: Fault, *, times: int = 1, after: int = 0) -> None:
        """Lets `after` opportunities pass, then strikes at the next `times`."""
        self._forced[fault] = [False] * after + [True] * times

    def strikes(self, fault: Fault) -> bool:
        if forced := self._forced.get(fault):
            struck = forced.pop(0)
        else:
            struck = fault in self.rates and self.random.random() < self.rates[fault]
        if struck:
            self.note(fault)
        return struck

    def note(self, fault: Fault) -> None:
        self.fired.append((self._timeline.now, fault))

    def count(self, fault: Fault) -> int:
        return sum(each == fault for _, each in self.fired)

    def span(self, shortest: float, longest: float) -> float:
        """Every order of magnitude is as likely, since races are short and outages long."""
        return float(shortest * (longest / shortest) ** self.random.random())

    def calm(self) -> None:
        self.rates, self._forced = {}, {}

"""All that is known of one ExternalSystem: its objects, indexed by resource, and what needs another look.

Everything here follows from the objects, and is built again after a restart.
"""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from affidavit.api.approval import Approval
from affidavit.api.finding import Finding
from affidavit.api.policy import ChangePolicy
from affidavit.api.system import ExternalSystem, Hold
from affidavit.contract.identity import Key
from affidavit.contract.types import Invalid, Types
from affidavit.contract.work import Work
from affidavit.core.agenda import Clock, Timers, Topic
from affidavit.core.desires import Desire
from affidavit.core.evidence import View
from affidavit.core.faults import Unreadable
from affidavit.core.inventory import Inventory
from affidavit.core.pods import Job, Pod
from affidavit.core.policies import Boundaries
from affidavit.core.runs import Run
from affidavit.core.settings import Settings
from affidavit.core.shortages import Shortage

T = TypeVar("T")


@dataclass
class Shared:
    """What the systems of one namespace have in common."""

    namespace: str
    settings: Settings
    approvals: dict[str, dict[str, Approval]] = field(default_factory=dict)
    """By the name of their Proposal."""
    unreadable_approvals: dict[str, str] = field(default_factory=dict)
    """By name: the Proposal that each may deny."""
    missing_guards: tuple[str, ...] | None = None
    """None until the canaries have been tried."""
    terminating: bool = False
    proposals_version: int = 0
    """How far the watch on Proposals has come."""
    shortages: dict[str, Shortage] = field(default_factory=dict)
    """By the key of the step that a quota refused."""


class Failure(NamedTuple):
    times: int
    retry_at: float
    status: int
    message: str


class World:
    def __init__(self, name: str, shared: Shared) -> None:
        self.name = name
        self.shared = shared
        self.settings = shared.settings

        self.system: ExternalSystem | None = None
        self.policies: dict[str, ChangePolicy] = {}
        self.desires: dict[str, Desire] = {}
        self.inventories: dict[str, Inventory] = {}
        self.runs: dict[str, Run] = {}
        self.findings: dict[Topic, dict[str, Finding]] = {}
        self.jobs: dict[str, dict[str, Job]] = {}
        """By the name of their Proposal, like `pods`."""
        self.pods: dict[str, dict[str, Pod]] = {}
        self.scripts: dict[str, dict[str, str] | None] = {}
        """The ConfigMaps that have been read: None for one that does not exist."""
        self.warnings: dict[str, str] = {}
        """The latest warning Event of a Job or pod."""
        self.unreadable: dict[tuple[str, str], str] = {}
        """By kind and name: the cause."""
        self.untold: dict[tuple[str, str], Unreadable] = {}
        """Those among them whose status does not say so yet."""
        self.salvaged: dict[str, str] = {}
        """By the name of a Proposal: what could not be read of it."""

        self.types: Types = {}
        self.problem: Invalid | None = None
        """What is wrong with the system's spec."""
        self.target: str | None = None
        self.boundaries = Boundaries()
        self.views: dict[str, View] = {}
        """By policy."""
        self.claimants: dict[Key, tuple[Desire, ...]] = {}
        self.shielding: dict[str, Desire] = {}
        self.history: dict[Key, list[Run]] = {}
        """The Proposals that tried to change a resource, oldest first."""
        self.deleted_automatic: dict[Key, set[float]] = {}
        """When the automatic ones began that have been deleted since. They still count toward flapping."""
        self.runs_of: dict[Topic | None, dict[str, Run]] = {}
        self.unexpected: dict[str, dict[Key, float]] = {}
        """By policy: since when."""

        # Names of Proposals
        self.in_flight: dict[str, Run] = {}
        self.indebted: set[str] = set()
        self.owing: dict[str, Run] = {}
        """Those with a term that has ended."""
        self.open_expiries: dict[str, Run] = {}
        self.queue: dict[str, Run] = {}
        """Those that wait only for a place or another's hold."""
        self.spent: dict[str, Run] = {}
        """Those that nothing needs any more."""

        self.system_changed = self.policies_changed = self.evidence_changed = True
        self.unread: dict[str, Desire] = {}
        self.validating: dict[str, Work[dict[Key, str]]] = {}
        """By DesiredState: its validations, while they take several passes."""
        self.outlook: object = None
        self.urgent: dict[Topic, None] = {}
        self.dirty: dict[Topic, None] = {}
        self.put_off: dict[Topic, float] = {}
        """Dirty topics that have made way for urgent ones, and since when."""
        self.loose: set[Key] = set()
        """Resources that may have become, or ceased to be, unexpected."""
        self.timers: Timers[Topic] = Timers()
        self.key_timers: Timers[Key] = Timers()
        self.watchers: dict[Key, set[Topic]] = {}
        self.awaiting_read: set[Topic] = set()
        self.read_wanted = 0.0
        """A read that begins after this moment is needed."""
        self.looked: dict[str, float] = {}
        self.failures: dict[str, Failure] = {}
        self.under_way: list[str] = []
        """The keys of the steps that still wait for a reply."""
        self.rivals: dict[Key, tuple[Any, float]] = {}
        self._memo: dict[Topic, tuple[Any, float]] = {}

    def remember(self, topic: Topic, clock: Clock, judge: Callable[[Clock], T]) -> T:
        """A judgement stands until `invalidate`, or until a moment that it asked its clock about."""
        known = self._memo.get(topic)
        if known is None or clock.now >= known[1]:
            own = Clock(clock.now)
            known = self._memo[topic] = judge(own), own.until
        clock.reached(known[1])
        judgement: T = known[0]
        return judgement

    def invalidate(self, topic: Topic, *, urgent: bool = False) -> None:
        (self.urgent if urgent else self.dirty)[topic] = None
        if self._memo.pop(topic, None) is not None and topic.kind != "Proposal":
            for run in self.runs_of.get(topic, {}).values():
                if not run.ended:
                    self.dirty[run.topic] = None

    def invalidate_run(self, run: Run, *, urgent: bool = False) -> None:
        self.invalidate(run.topic, urgent=urgent)
        if run.subject:
            self.invalidate(run.subject)

    def invalidate_all(self) -> None:
        self._memo.clear()
        self.rivals.clear()
        topics = [*(Topic("ChangePolicy", name) for name in self.policies), *(d.topic for d in self.desires.values())]
        self.dirty.update(dict.fromkeys((*topics, *(run.topic for run in self.runs.values()))))
        self.loose.update(*(each.items for each in self.inventories.values()), *self.unexpected.values())

    def touch(self, keys: Collection[Key]) -> None:
        """Something about these resources has changed."""
        self.loose.update(keys)
        for key in self.rivals.keys() & keys:
            del self.rivals[key]
        topics = {desire.topic for claimants in set(map(self.claimants.get, keys)) for desire in claimants or ()}
        topics.update(*map(self.watchers.pop, self.watchers.keys() & keys))
        runs = {run for tried in map(self.history.get, keys) if tried for run in tried}
        for topic in sorted(topics):
            self.invalidate(topic)
        for run in sorted(runs, key=lambda run: run.name):
            if run.name not in self.spent:
                self.invalidate_run(run, urgent=run.owes)

    def watch(self, key: Key, topic: Topic) -> None:
        self.watchers.setdefault(key, set()).add(topic)

    def want_read(self, after: float, clock: Clock) -> None:
        if clock.reached(after):
            self.read_wanted = max(self.read_wanted, after)

    def has_looked(self, key: str, within: float, clock: Clock) -> bool:
        return not clock.reached(self.looked.get(key, -math.inf) + within)

    @property
    def holds(self) -> list[Hold]:
        return self.system.status.holds if self.system else []

    def hold_of(self, run: Run) -> Hold | None:
        return next((h for h in self.holds if h.execution == run.uid and h.attempt == run.status.attempt), None)

    def is_foreign(self, run: Run) -> bool:
        """Frozen for another system, or brought back from a backup. Such a Proposal never starts."""
        restored = run.record is not None and run.status.execution is None
        return restored or self.system is None or self.system.metadata.uid != run.spec.system_ref.uid

    @property
    def caught_up(self) -> bool:
        """Every execution that has released its hold is known here, with what it granted."""
        if self.system is None or not (needed := self.system.status.proposals_version):
            return True
        # A version above the system's own comes from another cluster's backup.
        return not self.shared.proposals_version < int(needed) <= int(self.system.metadata.resource_version)

    @property
    def empty(self) -> bool:
        stored = (self.policies, self.desires, self.runs, self.findings, self.jobs, self.pods, self.unreadable)
        reported = any(each.heads or each.pages for each in self.inventories.values())
        return not (self.system or any(stored) or reported or self.under_way)

"""The way from an object to what is in its way, and the sources at which many such ways end."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from affidavit.api.base import BlockedBy, Metadata, Status
from affidavit.api.desired import FailedRun
from affidavit.api.times import parse_time
from affidavit.core.model.agenda import Clock, WorkItem
from affidavit.core.model.proposals import IndexedProposal
from affidavit.core.state.system import SystemState
from affidavit.service.explain import remedies
from affidavit.service.explain.remedies import Remedy


class Link(NamedTuple):
    kind: str
    name: str
    reason: str
    message: str
    since: float | None = None


@dataclass
class Trail:
    """The last link is what is in the way. With no remedy, nothing is."""

    state: SystemState
    clock: Clock
    sees_evidence: bool = True
    """False for a caller who may not read Observations, to whom every source would seem silent."""
    links: list[Link] = field(default_factory=list)
    cleared_by: list[tuple[Remedy, dict[str, str]]] = field(default_factory=list)
    """Each with the names that its templates are filled with."""
    subject: WorkItem | None = None
    blocked_by: BlockedBy | None = None
    last_failure: FailedRun | None = None

    def add(self, kind: str, name: str, reason: str, message: str | None, since: str | None = None) -> None:
        self.links.append(Link(kind, name, reason, message or "", parse_time(since) if since else None))

    def clear_by(self, remedy: Remedy, **words: str) -> None:
        kind, name = self.subject or ("ExternalSystem", self.state.name)
        names = {"system": self.state.name, "subject_kind": kind.lower(), "subject": name}
        self.cleared_by.append((remedy, names | words))

    def condition(self, kind: str, meta: Metadata, status: Status) -> Link | None:
        """Adds the object's condition. None if that is about an earlier generation, and so says nothing."""
        found = status.condition("Ready")
        if found is None or status.observed_generation != meta.generation:
            text = f"the operator has not judged generation {meta.generation}"
            self.add(kind, meta.name, "NotJudged", text, meta.creation_timestamp if meta.generation == 1 else None)
            self.clear_by(remedies.OPERATOR)
            return None
        self.add(kind, meta.name, found.reason, found.message, found.last_transition_time)
        return self.links[-1]

    def proposal_in(self, on: tuple[str, str] | None) -> IndexedProposal | None:
        """Unless the way has led through it already."""
        passed = {(link.kind, link.name) for link in self.links}
        return self.state.proposals.get(on[1]) if on and on[0] == "Proposal" and on not in passed else None

    def to_source_in(self, on: tuple[str, str] | None) -> bool:
        return self._to_first([on[1]] if on and on[0] == "Source" else [])

    def read_blocker(self, status: Status) -> tuple[str, str] | None:
        """The kind and name of what the status says is in the way."""
        self.blocked_by = status.blocked_by or self.blocked_by
        return (status.blocked_by.object.kind, status.blocked_by.object.name) if status.blocked_by else None

    def to_troubled_source(self, trusted: Iterable[str]) -> bool:
        states = self.state.system.status.sources if self.state.system else ()
        troubled = {each.name for each in states if each.state != "Complete"}
        return self._to_first(name for name in trusted if name in troubled)

    def _to_first(self, names: Iterable[str | None]) -> bool:
        if name := next(iter(names), None):
            self.to_source(name)
        return bool(name)

    def to_source(self, name: str) -> None:
        system, inventory = self.state.system, self.state.evidence.inventories.get(name)
        declared = system.spec.source(name) if system else None
        if system is None or declared is None:
            self.add("source", name, "NotDeclared", f"there is no such source of ExternalSystem {self.state.name}")
            self.clear_by(remedies.OF_SYSTEM["Invalid"] if system else remedies.OF_INTENT["SystemNotFound"])
            return
        status = next((each for each in system.status.sources if each.name == name), None)
        state = status.state if status else "Complete"
        if status and state != "Complete":
            last_read = inventory.read.read_at if inventory and inventory.read and state == "Stale" else None
            self.add("source", name, state, status.message, last_read)
        keeper = remedies.COLLECTOR if declared.mode == "Poll" else remedies.PUSHER
        self.clear_by(remedies.WRONG_TARGET if state == "WrongTarget" else keeper, source=name)

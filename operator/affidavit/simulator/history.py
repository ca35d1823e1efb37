"""What really happened, read off the API server's log and the outside system's.

The promises are judged from here. It shares no reasoning with the core, so that one mistake cannot hide in both. What
the operator writes of an execution is kept as its *word*, which is checked and never believed.
"""

import json
import math
from dataclasses import dataclass, field
from typing import TypeVar

from affidavit.api import names
from affidavit.api.base import Json
from affidavit.api.proposal import ChangeGroup
from affidavit.api.record import unpack_positions
from affidavit.api.times import parse_time
from affidavit.contract.changes import Change, expand
from affidavit.contract.identity import Key
from affidavit.simulator.outside import Entry, Things
from affidavit.simulator.runners import Runner
from affidavit.simulator.server import Write
from affidavit.simulator.simulation import USER, Simulation
from affidavit.simulator.wishes import Request, Rules, duration_of, request_of, time_of

T = TypeVar("T")


@dataclass
class Word:
    """What the operator has said of a Proposal, and when it first did."""

    record: Json = field(default_factory=dict)
    phases: dict[str, float] = field(default_factory=dict)
    final: float = math.inf
    judged: float = math.inf
    denied_on_review: float = math.inf
    void: dict[Key, float] = field(default_factory=dict)
    undone: dict[Key, float] = field(default_factory=dict)


@dataclass(eq=False)
class Case:
    """One Proposal."""

    name: str
    uid: str
    spec: Json
    changes: dict[Key, Change]
    created: float
    original: "Case | None"
    """The one that a backup was taken of."""
    holds: dict[int, float] = field(default_factory=dict)
    """By attempt: when it got its hold."""
    approvers: set[str] = field(default_factory=set)
    """Those who really approved it."""
    decisions: dict[str, float] = field(default_factory=dict)
    """For each of them, when that became an Approval."""
    denied: float = math.inf
    committed: float = math.inf
    attempt: int = 0
    pod: str = ""
    started: float = math.inf
    """The commit, by the operator's clock."""
    deleted: float = math.inf
    """When a user asked for that."""
    removed: float = math.inf
    """When it was gone, whoever deleted it."""
    word: Word = field(default_factory=Word)

    @property
    def action(self) -> str:
        return str(self.spec["action"])

    @property
    def sleeps(self) -> bool:
        return "notBefore" in self.spec

    def end(self, key: Key) -> float:
        change = self.changes[key]
        return min(time_of(change.expires_at), self.started + duration_of(change.duration))


class History:
    def __init__(self, sim: Simulation) -> None:
        self.sim = sim
        self.skew = 0.0
        """The most by which an operator's clock is off."""
        self.doubt = 0.001
        """How far the moment that a read shows may be from its `readAt`."""
        self.cases: dict[str, Case] = {}
        """By UID."""
        self.requests: dict[str, list[tuple[float, Request | None]]] = {}
        self.policies: list[tuple[float, Rules]] = [(0.0, Rules({}))]
        self.systems: list[tuple[float, Json | None]] = []
        self.scripts: list[tuple[float, Json]] = []
        self.unguarded: list[tuple[float, float]] = []
        self.lineages: dict[str, str] = {}
        self.restored_at = -math.inf
        """When the ExternalSystem last got a new UID."""
        self._started: dict[Key, list[Case]] = {}
        sim.server.watchers.append(self._notice)

    def _notice(self, write: Write) -> None:
        if write.kind == "Proposal" and (raw := write.after or write.before):
            self._proposal(write, raw)
        elif write.kind == "ExternalSystem":
            if write.actor == USER or write.after is None:
                self.systems.append((write.at, write.after))
            self.restored_at = write.at if write.before is None and self.cases else self.restored_at
            for hold in (write.after or {}).get("status", {}).get("holds", ()):
                if case := self.cases.get(hold["execution"]):
                    case.holds.setdefault(hold["attempt"], write.at)
        elif write.actor == USER:
            self._deed(write)
        elif write.kind == "Approval" and write.after and write.before is None:
            spec = write.after["spec"]
            case = self.cases[spec["proposalRef"]["uid"]]
            if spec["decision"] == "Approve" and spec["approver"] in case.approvers and write.at < case.committed:
                case.decisions[spec["approver"]] = write.at

    def _deed(self, write: Write) -> None:
        if write.kind == "DesiredState":
            versions, request = self.requests.setdefault(write.name, [(0.0, None)]), None
            if write.after:
                uid, last = write.after["metadata"]["uid"], versions[-1][1]
                request = request_of(write.after, self.lineages.setdefault(uid, last.lineage if last else uid))
            versions.append((write.at, request))
        elif write.kind == "ChangePolicy":
            specs = {raw["metadata"]["name"]: raw["spec"] for raw in self.sim.all("ChangePolicy")}
            self.policies.append((write.at, Rules(specs)))
        elif write.kind == "ConfigMap" and write.after:
            self.scripts.append((write.at, write.after["data"]))

    def _proposal(self, write: Write, raw: Json) -> None:
        meta, status = raw["metadata"], raw.get("status", {})
        if write.before is None:
            changes = dict(expand(map(ChangeGroup.model_validate, raw["spec"]["changes"])))
            same = (each for each in self.cases.values() if each.name == write.name)
            original = next(same) if write.actor == USER else None
            self.cases[meta["uid"]] = Case(write.name, meta["uid"], raw["spec"], changes, write.at, original)
        case = self.cases[meta["uid"]]
        first = case.original or case
        if write.actor == USER and (write.after is None or "deletionTimestamp" in meta):
            first.deleted = min(first.deleted, write.at)
        if write.after is None:
            first.removed = write.at
        if "execution" in status and case.committed == math.inf:
            case.committed, case.attempt = write.at, status["attempt"]
            case.pod = status["execution"].get("pod", "")
            case.started = parse_time(status["execution"]["startedAt"])
            for key in case.changes:
                self._started.setdefault(key, []).append(case)
        if "phase" in status:
            case.word.phases.setdefault(status["phase"], write.at)
        for each in status.get("conditions", ()):
            if each["type"] == "Discharged" and each["reason"] in ("Void", "Undone"):
                said = first.word.void if each["reason"] == "Void" else first.word.undone
                passed_on = _keys(case, case.word.record.get("passedOn", ""))
                said |= {key: write.at for key in case.changes if key not in said and key not in passed_on}
        if not write.before or meta.get("annotations") is not write.before["metadata"].get("annotations"):
            self._annotations(case, meta.get("annotations", {}), write.at)

    def _annotations(self, case: Case, annotations: dict[str, str], at: float) -> None:
        for name, value in annotations.items():
            if name.startswith(names.APPROVED_BY):
                case.approvers.add(value)
            elif name == names.DENIED_BY:
                case.denied = min(case.denied, at)
            elif name == names.RECORD:
                record = case.word.record = json.loads(value)
                case.word.final = min(case.word.final, at) if "finalAt" in record else math.inf
                case.word.judged = min(case.word.judged, at) if "outcome" in record else math.inf
                word = (case.original or case).word
                if record.get("review", {}).get("decision") == "Deny":
                    word.denied_on_review = min(word.denied_on_review, at)
                for key in _keys(case, record.get("void", "")):
                    word.void.setdefault(key, at)
                for key in _keys(case, record.get("discharged", "")):
                    if key not in _keys(case, record.get("passedOn", "")):
                        word.undone.setdefault(key, at)

    def versions(self, name: str, since: float, until: float) -> list[Request | None]:
        """Every state that a DesiredState was in during that time."""
        return during(self.requests.get(name, [(0.0, None)]), since, until)

    def current_requests(self) -> list[Request]:
        return [request for versions in self.requests.values() if (request := versions[-1][1])]

    def states(self, key: Key, since: float, until: float) -> list[Things]:
        """Every state that a resource was in during that time."""
        entries = [(entry.at, entry.after) for entry in self.sim.outside.log if entry.key == key]
        return during([(0.0, ()), *entries], since, until)

    def spellings(self, key: Key) -> list[Key]:
        """The ids under which Proposals have started on this very resource."""
        spelled = self.sim.outside.spelled
        return sorted({key, *(each for each in self._started if spelled(each) == spelled(key))})

    def names_of(self, key: Key) -> list[Key]:
        """Its spellings, and those of the ids from which something was renamed to it."""
        log, place = self.sim.outside.log, self.sim.outside.spelled(key)
        uids = {thing.uid for entry in log if entry.key == place for thing in entry.after}
        places = {key, *(entry.key for entry in log if any(thing.uid in uids for thing in entry.after))}
        return sorted({name for each in places for name in self.spellings(each)})

    def entries(self, case: Case) -> list[Entry]:
        return [entry for entry in self.sim.outside.log if entry.actor == case.uid]

    def effect(self, case: Case, key: Key) -> Entry | None:
        """Its request for that resource, if that changed anything."""
        return next((each for each in self.entries(case) if each.asked == key and each.after != each.before), None)

    def runners(self, case: Case) -> list[Runner]:
        return [each for each in self.sim.kubelet.runners if each.frozen.execution == case.uid and each.admitted]

    def started_on(self, key: Key) -> list[Case]:
        """In the order of their commits."""
        return self._started.get(key, [])

    def denials(self, name: str, key: Key, until: float) -> list[Case]:
        """The Proposals of that DesiredState that were denied on review by then."""
        denied = (each for each in self.started_on(key) if each.word.denied_on_review <= until)
        return [each for each in denied if each.spec["desiredStateRef"]["name"] == name]

    def cut_off(self, case: Case) -> bool:
        """The cluster was lost, or the ExternalSystem went, while it ran. No operator can know what came of it."""
        gone = (at for at, raw in self.systems if raw is None)
        return any(case.created <= at <= case.word.judged for at in (*self.sim.lost_at, *gone))

    def evidence_since(self, case: Case) -> float:
        """The earliest moment that the reads behind a Proposal may show."""
        return min((parse_time(each["readAt"]) for each in case.spec["evidence"]), default=case.created) - self.doubt

    def lineage_of(self, case: Case) -> str | None:
        return self.lineages.get(case.spec.get("desiredStateRef", {}).get("uid"))

    def is_owner(self, request: Request | None, case: Case) -> bool:
        return request is not None and request.lineage == self.lineage_of(case)


def _keys(case: Case, packed: str) -> list[Key]:
    return [key for position, key in enumerate(case.changes) if position in unpack_positions(packed)] if packed else []


def during(states: list[tuple[float, T]], since: float, until: float) -> list[T]:
    ends = [*(at for at, _ in states[1:]), math.inf]
    return [state for (at, state), end in zip(states, ends, strict=True) if at <= until and end >= since]

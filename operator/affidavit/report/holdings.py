"""What became of each change that was started."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from affidavit.api.proposal import ChangeGroup
from affidavit.api.record import EarlyEnd, Read, Record, unpack_positions, unpack_texts
from affidavit.api.times import parse_duration, parse_time
from affidavit.contract.changes import expand
from affidavit.contract.identity import Key
from affidavit.core.planning.expiry import OVERDUE_AFTER
from affidavit.report.ledger import Dossier, Ledger

STATES = {
    "Standing": "its term is running",
    "Lasting": "it has no expiry",
    "Ended": "a read shows it undone or replaced",
    "PassedOn": "a later grant took its term over",
    "Removed": "a read shows the resource gone",
    "NotMade": "the change provably was not made",
    "Found": "it stood there already, so nothing was changed or is taken back",
    "InUse": "it was revoked, and an open session could still use it",
    "Unconfirmed": "no read shows the change as made",
    "Overdue": "its term is over, and no read shows it undone",
    "WrittenOff": "its term was written off, and no read shows it undone",
    "Abandoned": "its namespace was deleted before it was undone",
    "EndUnrecorded": "there is no record of how its term ended",
}
UNCHANGED = ("NotMade", "Found")
TROUBLED = ("InUse", "Unconfirmed", "Overdue", "WrittenOff", "Abandoned", "EndUnrecorded")


class Fate(NamedTuple):
    state: str
    confirmation: Read | None = None
    until: float | None = None
    """By when it was known to be over."""
    end_read: Read | None = None
    ended_by: str | None = None
    late_at_most: float | None = None
    """By the record. The runner that undid it may have ended well before a read showed that."""
    early: EarlyEnd | None = None
    other_id: Key | None = None


@dataclass
class Holding:
    """The resources of one group of changes that met the same fate."""

    dossier: Dossier
    group: ChangeGroup
    since: float
    approved_until: float | None
    fate: Fate
    keys: list[Key] = field(default_factory=list)

    @property
    def last(self) -> float:
        """The last moment at which it may have been in effect."""
        if self.fate.state in ("Removed", *UNCHANGED):
            return self.dossier.times.get("ended", self.since)
        return self.fate.until or math.inf

    @property
    def late_by(self) -> float | None:
        """For how many seconds past its end it is not known to have been gone. None unless it has ended."""
        if self.fate.state != "Ended" or self.approved_until is None or self.fate.until is None:
            return None
        end = min(self.approved_until, parse_time(self.fate.early.at) if self.fate.early else math.inf)
        bound = math.inf if self.fate.late_at_most is None else self.fate.late_at_most
        return max(0.0, round(min(self.fate.until - end, bound), 3))


class _Made(NamedTuple):
    since: float
    group: ChangeGroup
    proposal: str
    read: Read | None
    """None for a revocation that a session outlasted."""


def holdings(ledger: Ledger, now: float) -> list[Holding]:
    """Oldest first."""
    started = [(each, each.facts.record) for each in ledger.dossiers.values() if each.facts.record and _ran(each)]
    found: list[Holding] = []
    later: dict[tuple[str, str, Key], list[_Made]] = {}
    for dossier, record in sorted(started, key=lambda pair: -_began(*pair)):
        found += reversed(list(_Tracer(dossier, record, ledger.has_cluster, now).trace(later)))
    return found[::-1]


def _ran(dossier: Dossier) -> bool:
    """A sleeper that still waits, or was cancelled, has changed nothing."""
    record = dossier.facts.record
    return not dossier.facts.changes[0].not_before or bool(record and record.outcome in ("Verified", "Unconverged"))


def _began(dossier: Dossier, record: Record) -> float:
    """A sleeper's changes come at its time, not at its start."""
    times = [parse_time(each.not_before) for each in dossier.facts.changes if each.not_before]
    woke = min([*times, parse_time(record.final_at)] if times and record.final_at else times, default=0.0)
    return max(parse_time(record.started_at), woke)


class _Tracer:
    def __init__(self, dossier: Dossier, record: Record, has_cluster: bool, now: float) -> None:
        self.dossier, self.record, self.now = dossier, record, now
        self.vanished = has_cluster and not dossier.in_cluster
        self.since = _began(dossier, record)
        self.void, self.unconverged = unpack_positions(record.void), unpack_positions(record.unconverged)
        self.ends = [self._end(group) for group in dossier.facts.changes]
        self.found, self.in_use = (unpack_positions(record.results.get(each, "")) for each in ("Found", "InUse"))
        self.other_ids = {at: Key(other) for at, other in enumerate(unpack_texts(record.other_ids)) if other}
        # Where it is overdue before any approved end, its DesiredState has ended terms early.
        self.withdrawn = dossier.overdue and all(end is None or end > now for end in self.ends)
        self.passed_on = unpack_positions(record.passed_on)
        # A record has only its latest discharge. For each change, the first record that has it tells when.
        stages = [(unpack_positions(packed), each) for packed, each in dossier.discharges.items()]
        stages.sort(key=lambda stage: -len(stage[0]))
        self.discharges = {position: each for positions, each in stages for position in positions}
        early = (each for stage in (*dossier.discharges.values(), record) for each in stage.early_ends)
        self.early = {position: each for each in early for position in unpack_positions(each.positions)}

    def trace(self, later: dict[tuple[str, str, Key], list[_Made]]) -> Iterator[Holding]:
        """`later` has the confirmed changes of the Proposals that started after this one, and is given this one's."""
        dossier, position = self.dossier, 0
        for group, end in zip(dossier.facts.changes, self.ends, strict=True):
            fates: dict[Fate, Holding] = {}
            for key, _ in expand([group]):
                other = self.other_ids.get(position)
                sequel = later.setdefault((dossier.namespace, dossier.system, key), [])
                tries = [*sequel, *later.get((dossier.namespace, dossier.system, other), ())] if other else sequel
                fate = self._fate(position, group, end, [each for each in tries if _undoes(each.group, group)])
                late_by = self.discharges[position].late_by if position in self.discharges else None
                fate = fate._replace(late_at_most=late_by, early=self.early.get(position), other_id=other)
                if fate not in fates:
                    fates[fate] = Holding(dossier, group, self.since, end, fate)
                fates[fate].keys.append(key)
                if fate.confirmation or position in self.in_use:
                    sequel.append(_Made(self.since, group, dossier.facts.name, fate.confirmation))
                position += 1
            yield from fates.values()

    def _end(self, group: ChangeGroup) -> float | None:
        ends = [parse_time(group.expires_at)] if group.expires_at else []
        ends += [self.since + parse_duration(group.duration)] if group.duration else []
        return min(ends, default=None)

    def _fate(self, position: int, group: ChangeGroup, end: float | None, undoings: list[_Made]) -> Fate:
        if position in self.void:
            return Fate("Found" if position in self.found else "NotMade")
        if position in self.in_use:
            return Fate("InUse")
        read = None if position in self.unconverged else self.record.outcome_read
        undoing = min((each for each in undoings if each.read), key=lambda each: each.since, default=None)
        if closing := self.discharges.get(position):
            closed = parse_time(closing.discharged_at or closing.started_at)
            if position in self.passed_on or closing.discharge_read is None:
                return Fate("PassedOn", read, closed)
            if not undoing or undoing.since > closed:
                return Fate("Ended", read, parse_time(closing.discharge_read.read_at), closing.discharge_read)
        # While the term is open, a precaution proves nothing: the resource may stand under another id.
        deleted = undoing and undoing.group.operation == "Delete" and not undoing.group.precaution
        if undoing and undoing.read and (closing or end is None or deleted):
            return Fate("Ended", read, parse_time(undoing.read.read_at), undoing.read, undoing.proposal)
        if end is None:
            return Fate("Unconfirmed" if not read else "Removed" if group.operation == "Delete" else "Lasting", read)
        state = self._open_term(end, read)
        in_use = state in ("Standing", "Overdue") and any(each.read is None for each in undoings)
        return Fate("InUse" if in_use else state, read)

    def _open_term(self, end: float, read: Read | None) -> str:
        if self.record.written_off_by:
            return "WrittenOff"
        if "abandoned" in self.dossier.times and not self.dossier.in_cluster:
            return "Abandoned"
        late = end + OVERDUE_AFTER <= self.now
        if self.vanished or (late and not self.dossier.in_cluster):
            return "EndUnrecorded"
        flagged = self.withdrawn or (self.dossier.overdue and end <= self.now)
        return "Overdue" if late or flagged else "Standing" if read else "Unconfirmed"


def _undoes(later: ChangeGroup, earlier: ChangeGroup) -> bool:
    if later.operation == earlier.operation == "Update":
        # A value that is replaced only for a term comes back.
        return later.undo is None and earlier.after.keys() <= later.after.keys() and later.after != earlier.after
    if later.operation == "Create":  # it had gone. A term goes on through a repair
        return earlier.operation != "Delete" and not (earlier.expires_at or earlier.duration)
    return later.operation == "Delete" and earlier.operation != "Delete"

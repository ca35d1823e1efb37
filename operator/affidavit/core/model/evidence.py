"""The evidence checks. Each question has three kinds of answer: there, not there, or Unknown, with the cause."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, get_args

from affidavit.api.finding import Lack, Reason
from affidavit.api.policy import EvidenceSpec
from affidavit.api.system import Source
from affidavit.api.times import format_duration, parse_duration
from affidavit.contract import values
from affidavit.contract.identity import Key
from affidavit.contract.reading import Item
from affidavit.contract.types import ResourceType
from affidavit.core.model.agenda import Clock
from affidavit.core.model.conditions import Why
from affidavit.core.model.inventory import Inventory, Read

CHECKS: tuple[Reason, ...] = get_args(Lack)
OF_WHOLE_SOURCES: tuple[Reason, ...] = ("NoEvidence", "WrongTarget", "Stale")


class Unknown(NamedTuple):
    """Why the evidence gives no answer."""

    reason: Reason
    message: str
    read: Read | None = None
    source: str | None = None
    """For a source that has no read."""

    @property
    def why(self) -> Why:
        source = self.read.source if self.read else self.source
        return Why(self.reason, self.message, ("Source", source) if source else None)


class TrustedRead(NamedTuple):
    """A source whose read is fresh and of the right target."""

    read: Read
    inventory: Inventory


class Observed(NamedTuple):
    item: Item | None
    """None means absent."""
    read: Read


class Value(NamedTuple):
    value: Any
    read: Read


def trusted_read(
    name: str, inventory: Inventory | None, target: str | None, max_age: str | None, clock: Clock
) -> TrustedRead | Unknown:
    read = inventory.read if inventory else None
    if inventory and inventory.ahead:
        return Unknown("Stale", f"source {name} dates its read more than 30s in the future", read, name)
    if inventory is None or read is None:
        refusal = inventory.refusal if inventory else None
        lacks = f"has no read that counts: {refusal}" if refusal else "has not reported"
        return Unknown("NoEvidence", f"source {name} {lacks}", source=name)
    if read.target is not None and read.target != target:
        text = f"source {name} read {values.brief(read.target)}, not {values.brief(target)}"
        return Unknown("WrongTarget", text, read)
    if max_age and clock.reached(read.began + parse_duration(max_age)):
        return Unknown("Stale", f"source {name} has no read within maxAge {max_age}", read)
    return TrustedRead(read, inventory)


@dataclass(frozen=True)
class View:
    """The system as a set of trusted sources shows it."""

    trusted_reads: tuple[TrustedRead, ...]
    unknowns: Mapping[str, Unknown]
    """By source: those whose read cannot be trusted now."""

    @staticmethod
    def of(inventories: Mapping[str, Inventory], trust: EvidenceSpec, target: str | None, clock: Clock) -> "View":
        reads = (trusted_read(name, inventories.get(name), target, trust.max_age, clock) for name in trust.sources)
        return View.of_sources(dict(zip(trust.sources, reads, strict=True)))

    @staticmethod
    def of_sources(found: Mapping[str, TrustedRead | Unknown]) -> "View":
        unknowns = {name: each for name, each in found.items() if isinstance(each, Unknown)}
        return View(tuple(each for each in found.values() if isinstance(each, TrustedRead)), unknowns)

    def only(self, trusted_reads: Iterable[TrustedRead]) -> "View":
        return View(tuple(trusted_reads), self.unknowns)

    def existence(self, key: Key) -> Observed | Unknown:
        if len(self.trusted_reads) == 1:
            return _observe(self.trusted_reads[0], key)
        answers = [_observe(each, key) for each in self.trusted_reads]
        all_seen = [each for each in answers if isinstance(each, Observed)]
        if not all_seen:
            return self._furthest(answers)
        if len({each.item is None for each in all_seen}) > 1:
            return _disagreement((each.read, "absent" if each.item is None else "present") for each in all_seen)
        return all_seen[0]

    def value(self, key: Key, kind: ResourceType, field: str, wanted: Any) -> Value | Unknown:
        """The part of a field that `wanted` speaks of."""
        answers = [_value(each, key, kind, field, wanted) for each in self.trusted_reads]
        found = [each for each in answers if isinstance(each, Value)]
        if not found:
            return self._furthest(answers)
        if not all(kind.same(field, found[0].value, each.value) for each in found[1:]):
            return _disagreement((each.read, values.brief(each.value)) for each in found)
        return found[0]

    def _furthest(self, answers: Iterable[object]) -> Unknown:
        """The source that passed the most checks names the reason."""
        unknowns = [*(each for each in answers if isinstance(each, Unknown)), *self.unknowns.values()]
        return max(unknowns, key=lambda unknown: CHECKS.index(unknown.reason))


def _observe(source: TrustedRead, key: Key) -> Observed | Unknown:
    read, inventory = source
    if read.target is not None:
        if key in inventory.twins:
            count = len(inventory.twins[key]) + 1
            return Unknown("AmbiguousIdentity", f"source {read.source} reports {count} items with this id", read)
        if (item := inventory.items.get(key)) is not None:
            return Observed(item, read)
    if (gap := read.gap(key)) is not None:
        return Unknown("IncompleteCoverage", gap, read)
    return Observed(None, read)


def _value(source: TrustedRead, key: Key, kind: ResourceType, field: str, wanted: Any) -> Value | Unknown:
    seen = _observe(source, key)
    if isinstance(seen, Unknown):
        return seen
    item, read = seen
    meant, measured = kind.fields[field].meaning, read.meanings.get((kind.name, field))
    if meant and measured != meant:
        says = f"measures {measured}" if measured else "does not say what it measures"
        return Unknown("MeaningMismatch", f"{field} means {meant}, and source {read.source} {says}", read)
    if item is None or field in item.gaps or item.fields.get(field) is None:
        gap = item.gaps.get(field, "Unknown") if item else "Unknown"
        return Unknown(gap, f"source {read.source} has no value for {field}", read)
    observed = kind.relevant(field, wanted, item.fields[field])
    try:
        kind.comparable(field, observed)
    except (ValueError, ArithmeticError) as error:
        return Unknown("Unreadable", f"source {read.source} reports a {field} that cannot be compared: {error}", read)
    return Value(observed, read)


def _disagreement(statements: Iterable[tuple[Read, str]]) -> Unknown:
    return Unknown("SourcesDisagree", ", ".join(f"{read.source} says {what}" for read, what in statements))


def strictest_age(source: str, of_policies: Iterable[EvidenceSpec]) -> str | None:
    """The least `maxAge` of the policies that trust the source."""
    return min((each.max_age for each in of_policies if source in each.sources), key=parse_duration, default=None)


def max_age(source: Source, of_policies: Iterable[EvidenceSpec]) -> str:
    """Where no policy trusts the source, it must have missed a read to be stale."""
    usual = parse_duration(EvidenceSpec(sources=[source.name]).max_age)
    own = format_duration(max(usual, 2 * parse_duration(source.interval) + parse_duration(source.timeout)))
    return strictest_age(source.name, of_policies) or own

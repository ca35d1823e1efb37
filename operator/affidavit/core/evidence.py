"""The evidence checks. Each question has three kinds of answer: there, not there, or a Doubt that says why not."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, get_args

from affidavit.api.finding import Lack, Reason
from affidavit.api.policy import EvidenceSpec
from affidavit.api.times import parse_duration
from affidavit.contract import values
from affidavit.contract.identity import Key
from affidavit.contract.reading import Item
from affidavit.contract.types import ResourceType
from affidavit.core.agenda import Clock
from affidavit.core.inventory import Inventory, Read

CHECKS: tuple[Reason, ...] = get_args(Lack)
OF_WHOLE_SOURCES: tuple[Reason, ...] = ("NoEvidence", "WrongTarget", "Stale")


class Doubt(NamedTuple):
    reason: Reason
    message: str
    read: Read | None = None


class Witness(NamedTuple):
    """A source whose read is fresh and of the right target."""

    read: Read
    inventory: Inventory


class Sight(NamedTuple):
    item: Item | None
    """None means absent."""
    read: Read


class Value(NamedTuple):
    value: Any
    read: Read


def witness(
    name: str, inventory: Inventory | None, target: str | None, max_age: str | None, clock: Clock
) -> Witness | Doubt:
    read = inventory.read if inventory else None
    if inventory and inventory.ahead:
        return Doubt("Stale", f"source {name} dates its read more than 30s in the future", read)
    if inventory is None or read is None:
        refusal = inventory.refusal if inventory else None
        return Doubt(
            "NoEvidence", f"source {name} " + (f"has no read that counts: {refusal}" if refusal else "has not reported")
        )
    if read.target is not None and read.target != target:
        return Doubt("WrongTarget", f"source {name} read {values.brief(read.target)}, not {values.brief(target)}", read)
    if max_age and clock.reached(read.began + parse_duration(max_age)):
        return Doubt("Stale", f"source {name} has no read within maxAge {max_age}", read)
    return Witness(read, inventory)


@dataclass(frozen=True)
class View:
    """The system as a set of trusted sources shows it."""

    witnesses: tuple[Witness, ...]
    doubts: Mapping[str, Doubt]
    """By source: those that are no witnesses."""

    @staticmethod
    def of(inventories: Mapping[str, Inventory], trust: EvidenceSpec, target: str | None, clock: Clock) -> "View":
        found = {name: witness(name, inventories.get(name), target, trust.max_age, clock) for name in trust.sources}
        return View(
            tuple(each for each in found.values() if isinstance(each, Witness)),
            {name: each for name, each in found.items() if isinstance(each, Doubt)},
        )

    def only(self, witnesses: Iterable[Witness]) -> "View":
        return View(tuple(witnesses), self.doubts)

    def existence(self, key: Key) -> Sight | Doubt:
        if len(self.witnesses) == 1:
            return _sight(self.witnesses[0], key)
        answers = [_sight(each, key) for each in self.witnesses]
        sights = [each for each in answers if isinstance(each, Sight)]
        if not sights:
            return self._furthest(answers)
        if len({each.item is None for each in sights}) > 1:
            return _disagreement((each.read, "absent" if each.item is None else "present") for each in sights)
        return sights[0]

    def value(self, key: Key, kind: ResourceType, field: str, wanted: Any) -> Value | Doubt:
        """The part of a field that `wanted` speaks of."""
        answers = [_value(each, key, kind, field, wanted) for each in self.witnesses]
        found = [each for each in answers if isinstance(each, Value)]
        if not found:
            return self._furthest(answers)
        if not all(kind.same(field, found[0].value, each.value) for each in found[1:]):
            return _disagreement((each.read, values.brief(each.value)) for each in found)
        return found[0]

    def _furthest(self, answers: Iterable[object]) -> Doubt:
        """The source that passed the most checks names the reason."""
        doubts = [*(each for each in answers if isinstance(each, Doubt)), *self.doubts.values()]
        return max(doubts, key=lambda doubt: CHECKS.index(doubt.reason))


def _sight(source: Witness, key: Key) -> Sight | Doubt:
    read, inventory = source
    if read.target is not None:
        if key in inventory.twins:
            count = len(inventory.twins[key]) + 1
            return Doubt("AmbiguousIdentity", f"source {read.source} reports {count} items with this id", read)
        if (item := inventory.items.get(key)) is not None:
            return Sight(item, read)
    if (gap := read.gap(key)) is not None:
        return Doubt("IncompleteCoverage", gap, read)
    return Sight(None, read)


def _value(source: Witness, key: Key, kind: ResourceType, field: str, wanted: Any) -> Value | Doubt:
    sight = _sight(source, key)
    if isinstance(sight, Doubt):
        return sight
    item, read = sight
    meant, measured = kind.fields[field].meaning, read.meanings.get((kind.name, field))
    if meant and measured != meant:
        says = f"measures {measured}" if measured else "does not say what it measures"
        return Doubt("MeaningMismatch", f"{field} means {meant}, and source {read.source} {says}", read)
    if item is None or field in item.gaps or item.fields.get(field) is None:
        gap = item.gaps.get(field, "Unknown") if item else "Unknown"
        return Doubt(gap, f"source {read.source} has no value for {field}", read)
    observed = kind.relevant(field, wanted, item.fields[field])
    try:
        kind.comparable(field, observed)
    except (ValueError, ArithmeticError) as error:
        return Doubt("Unreadable", f"source {read.source} reports a {field} that cannot be compared: {error}", read)
    return Value(observed, read)


def _disagreement(statements: Iterable[tuple[Read, str]]) -> Doubt:
    return Doubt("SourcesDisagree", ", ".join(f"{read.source} says {what}" for read, what in statements))

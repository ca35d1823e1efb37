"""A DesiredState's entries, checked and expanded into claims on single resources."""

import graphlib
import math
from dataclasses import dataclass, field

from affidavit.api.base import Json
from affidavit.api.desired import MAX_RESOURCES, DesiredSpec, Entry
from affidavit.api.times import parse_duration, parse_time
from affidavit.contract import values
from affidavit.contract.defects import as_problem
from affidavit.contract.identity import Key, combinations, key_of, show, type_of
from affidavit.contract.types import Invalid, Path, ResourceType, Types

MAX_BULK = 1_000_000
"""Values in a DesiredState once `forEach` is written out. Each is compared, hashed and frozen in one go."""

_MAX_DEPTH = 64  # values are walked by recursion


@dataclass(frozen=True, slots=True, eq=False)
class Claim:
    """What is wanted of a resource. The resources of one entry share one instance."""

    present: bool
    fields: Json
    expires_at: float | None
    entry: str | None
    depends_on: tuple[str, ...]
    justification: str | None


@dataclass
class Intent:
    not_before: float | None = None
    duration: float | None = None
    claims: dict[Key, Claim] = field(default_factory=dict)
    problems: list[Invalid] = field(default_factory=list)
    unclear: list[Entry] = field(default_factory=list)
    """Entries that could not be expanded. What they seem to mean is still protected from pruning."""
    expanded: int = 0
    """Combinations so far, repeats included: or thousands of like entries would each be expanded in full."""
    bulk: int = 0
    met_defect: bool = False
    """One of the problems is an unexpected exception, which may not come again."""


class NoSuchEntry(Invalid):
    def __init__(self, path: Path, name: str) -> None:
        self.name = values.brief(name)
        super().__init__(path, f"no entry is named {self.name}")


def read_intent(spec: DesiredSpec, types: Types) -> Intent:
    """Makes out all that it can, and lists every problem with its path from the object's root."""
    intent = Intent(
        not_before=parse_time(spec.not_before) if spec.not_before else None,
        duration=parse_duration(spec.duration) if spec.duration else None,
        problems=_time_problems(spec) + _graph_problems(spec.resources),
    )
    for index, entry in enumerate(spec.resources):
        try:
            _add(intent, entry, spec, types)
        except Exception as error:  # a driver's defect must not read as an entry that wants nothing
            intent.problems.append(as_problem(error).under("spec", "resources", index))
            intent.met_defect |= not isinstance(error, Invalid)
            intent.unclear.append(entry)
    return intent


def node_name(entry: Entry) -> str | None:
    """An entry's name in the graph. One that only depends on others needs a name too, for removal in reverse."""
    return entry.name or (f"#{values.digest(sorted(entry.depends_on))[-8:]}" if entry.depends_on else None)


def disagreement(kind: ResourceType, one: Claim, other: Claim) -> str | None:
    """What two claims on one resource differ in. They agree if some state satisfies both."""
    if one.present != other.present:
        return "ensure"
    wanted, also_wanted = kind.completed(one.fields, other.fields), kind.completed(other.fields, one.fields)
    for name in sorted(wanted.keys() & also_wanted.keys()):
        mine, theirs = wanted[name], also_wanted[name]
        if not kind.same(name, values.overlay(mine, theirs), values.overlay(theirs, mine)):
            return name
    return None


def _add(intent: Intent, entry: Entry, spec: DesiredSpec, types: Types) -> None:
    kind = types.get(entry.type)
    if kind is None:
        raise Invalid(("type",), f"the system has no type {entry.type}; it has {', '.join(sorted(types))}")
    if both := sorted(entry.id.keys() & entry.for_each.keys()):
        raise Invalid(("forEach", both[0]), "is given in id too")
    if entry.ensure == "Absent" and entry.fields:
        raise Invalid(("fields",), "cannot go with ensure: Absent")
    too_many = Invalid((), f"a DesiredState may name at most {MAX_RESOURCES:,} resources; split it")
    count = math.prod(len(each) for each in entry.for_each.values())
    if max(len(intent.claims), intent.expanded) + count > MAX_RESOURCES:
        raise too_many
    intent.expanded += count
    if values.deeper_than(entry.fields, _MAX_DEPTH):
        raise Invalid(("fields",), f"is nested more than {_MAX_DEPTH} levels deep")
    ids = sum(map(len, entry.id.values())) + sum(max(map(len, each)) for each in entry.for_each.values())
    if intent.bulk + (bulk := count * (values.bulk(entry.fields) + ids // 64)) > MAX_BULK:
        raise Invalid((), f"with forEach written out, a DesiredState may hold at most {MAX_BULK:,} values; split it")
    intent.bulk += bulk
    fields = values.stored(entry.fields)
    kind.check_fields(fields)
    ends = [parse_time(end) for end in (entry.expires_at, spec.expires_at) if end]
    present = entry.ensure == "Present"
    wanted, end = kind.implied | fields if present else {}, min(ends, default=None)
    claim = Claim(present, wanted, end, node_name(entry), tuple(entry.depends_on), entry.justification)
    for given in combinations(entry.id, entry.for_each):
        for key in _keys(kind, given, entry):
            earlier = intent.claims.setdefault(key, claim)
            if earlier is not claim:
                intent.claims[key] = _merged(key, types, earlier, claim)
    if len(intent.claims) > MAX_RESOURCES:
        raise too_many


def _keys(kind: ResourceType, given: dict[str, str], entry: Entry) -> list[Key]:
    try:
        identities = kind.identities(given)
        for identity in identities if entry.fields else ():
            kind.check_claim(identity, entry.fields)
        return [key_of(kind.name, identity) for identity in identities]
    except Invalid as problem:
        if problem.path[:1] == ("id",) and problem.path[-1] in entry.for_each:
            raise Invalid(("forEach", problem.path[-1]), problem.message) from None
        raise
    except ValueError as error:
        raise Invalid(("id",), str(error)) from None


def _merged(key: Key, types: Types, earlier: Claim, later: Claim) -> Claim:
    """Entries may repeat a resource if they want the same of it. The one that lasts longer stands for both."""
    if earlier.fields.keys() != later.fields.keys() or disagreement(types[type_of(key)], earlier, later):
        raise Invalid((), f"an earlier entry wants {show(key)} otherwise")
    if (earlier.entry, earlier.depends_on) != (later.entry, later.depends_on):
        raise Invalid((), f"an earlier entry has {show(key)} under another name or dependsOn")
    return max(earlier, later, key=lambda claim: claim.expires_at or math.inf)


def _time_problems(spec: DesiredSpec) -> list[Invalid]:
    problems = []
    if spec.duration and spec.expires_at:
        problems.append(Invalid(("spec", "duration"), "give expiresAt or duration, not both"))
    if spec.duration and not parse_duration(spec.duration):
        problems.append(Invalid(("spec", "duration"), "must be above zero"))
    if spec.not_before and spec.expires_at and parse_time(spec.not_before) >= parse_time(spec.expires_at):
        problems.append(Invalid(("spec", "notBefore"), "must be before expiresAt"))
    return problems


def _graph_problems(entries: list[Entry]) -> list[Invalid]:
    problems: list[Invalid] = []
    places = {entry.name: index for index, entry in enumerate(entries) if entry.name}
    absent = {entry.name for entry in entries if entry.ensure == "Absent"}
    sorter: graphlib.TopologicalSorter[str] = graphlib.TopologicalSorter()
    for index, entry in enumerate(entries):
        for name in entry.depends_on:
            path = ("spec", "resources", index, "dependsOn")
            if name not in places:
                problems.append(NoSuchEntry(path, name))
            elif entry.ensure == "Present" and name in absent:
                problems.append(Invalid(path, f"{values.brief(name)} is to be absent"))
        if entry.name:
            sorter.add(entry.name, *entry.depends_on)
    try:
        sorter.prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1][::-1]
        path = ("spec", "resources", places[cycle[0]], "dependsOn")
        problems.append(Invalid(path, f"a dependency cycle: {' -> '.join(cycle)}"))
    return problems

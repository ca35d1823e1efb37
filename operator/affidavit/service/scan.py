"""What the sources observed, put through the operator's own evidence checks, as resources to adopt."""

import time
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from affidavit import drivers
from affidavit.api.base import Json
from affidavit.api.observation import Coverage
from affidavit.api.policy import EvidenceSpec
from affidavit.api.times import format_duration, parse_duration
from affidavit.contract import values
from affidavit.contract.identity import Key, id_of, key_of, show, type_of
from affidavit.contract.omissions import Omission
from affidavit.contract.reading import Item
from affidavit.contract.types import Invalid, ResourceType
from affidavit.core.model.agenda import Clock
from affidavit.core.model.evidence import TrustedRead, Unknown, Value, View, strictest_age, trusted_read
from affidavit.core.model.policies import Owners, Policy
from affidavit.core.state import claims
from affidavit.core.state.system import SystemState
from affidavit.manifests.files import about
from affidavit.manifests.packing import Resource, desired_state, pack
from affidavit.service.cluster import Cluster
from affidavit.service.errors import ServiceError

_DEFAULT_AGE: str = EvidenceSpec.model_fields["max_age"].default
_NAMED = 20


@dataclass(frozen=True)
class Selection:
    prefix: str
    """How the names of the DesiredStates begin that this scan replaces."""
    types: Collection[str] = ()
    unmatched: bool = False
    claimed: bool = False
    by: str | None = None
    """An id key, each of whose values gets a DesiredState."""


@dataclass
class Scan:
    resources: list[Resource] = field(default_factory=list)
    has_read: bool = False
    """Whether any source that it relies on has a read that counts."""
    gaps: list[str] = field(default_factory=list)
    """Why the resources may not be all that there is."""
    notes: list[str] = field(default_factory=list)
    """What was left out on purpose."""


def adopt(cluster: Cluster, system: str, selection: Selection) -> tuple[list[Json], Scan]:
    """DesiredStates for what was observed. Nothing is applied."""
    state = cluster.system(system)
    _check(state, selection.types, selection.by)
    found = scan(state, selection, Clock(time.time()))
    packed = pack(selection.prefix, found.resources, selection.by).items()
    return [desired_state(name, None, {"systemRef": {"name": system}, "resources": e}) for name, e in packed], found


def _check(state: SystemState, types: Collection[str], by: str | None) -> None:
    if state.problem:
        raise ServiceError(f"ExternalSystem {state.name} is invalid: {state.problem}")
    for name in types:
        if name not in state.types:
            raise ServiceError(f"{state.name} has no type {name}; it has {', '.join(sorted(state.types))}")
    keys = sorted({key for name in types or state.types for key in state.types[name].id_keys})
    if by is not None and by not in keys:
        raise ServiceError(f"--by takes an id key: {', '.join(keys)}")


def scan(state: SystemState, selection: Selection, clock: Clock) -> Scan:
    """Old evidence is used, and said to be old."""
    policies = list(state.boundaries.policies.values())
    everything = selection.unmatched or not policies
    scanner = _Scanner(state, clock, policies, everything)
    chosen = set(selection.types or state.types)
    matched = {each for policy in policies for each in policy.types}
    trusted_reads = [each for each in scanner.sources.values() if isinstance(each, TrustedRead) and each.read.target]
    gaps = scanner.source_gaps(chosen if everything else chosen & matched)
    result = Scan(has_read=bool(trusted_reads), gaps=list(gaps))
    left_out: dict[str, list[Key]] = {}
    for key in sorted({key for each in trusted_reads for key in each.inventory.items if type_of(key) in chosen}):
        owners = state.boundaries.owners(key)
        if not (everything or owners.matching):
            scanner.unmanaged.setdefault("what no policy matches", []).append(key)
        elif not selection.claimed and (taken := _taken(state, key, selection.prefix, clock)):
            left_out.setdefault(f"what {taken}; --claimed includes it", []).append(key)
        elif resource := scanner.resource(key, owners):
            result.resources.append(resource)
    result.gaps += [about(message, keys) for message, keys in sorted(scanner.unknowns.items())]
    left_out |= scanner.write_only
    result.notes = [about(f"left out {reason}", keys) for reason, keys in sorted(left_out.items())]
    if unmanaged := [about(what, keys) for what, keys in sorted(scanner.unmanaged.items(), reverse=True)]:
        result.notes.append(f"left out {', and '.join(unmanaged)}; --all includes it")
    result.notes += _told(each for source in trusted_reads for each in _omissions(state, source, chosen))
    if not policies:
        result.notes.append("the system has no ChangePolicy, so this is all that was observed, and none is managed")
    return result


def _omissions(state: SystemState, source: TrustedRead, types: set[str]) -> Iterator[Omission]:
    """What a source or its driver leaves out on purpose, where it bears on these types."""
    for each in source.read.coverage:
        if each.state == "Excluded" and each.type in types:
            why = f" ({each.message})" if each.message else ""
            yield Omission(f"what source {source.read.source} excludes{why}", [_scope(each)])
    if state.system and (of_driver := drivers.omissions(state.system.spec.driver)):
        found = of_driver(state.system.spec, source.inventory.items, source.inventory.facts)
        yield from (each for each in found if not each.types or not types.isdisjoint(each.types))


def _told(omissions: Iterable[Omission]) -> Iterator[str]:
    """One line for each, however many sources have it."""
    merged: dict[str, set[str]] = {}
    for each in omissions:
        merged.setdefault(each.what, set()).update(each.names)
    for what, names in merged.items():
        more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
        yield f"left out {what}: {', '.join(sorted(names)[:_NAMED])}{more}" if names else f"left out {what}"


def _scope(coverage: Coverage) -> str:
    return show(key_of("", coverage.scope)).strip() or "the whole system"


def _taken(state: SystemState, key: Key, prefix: str, clock: Clock) -> str | None:
    """Adopting a temporary grant would ask to keep it for ever."""
    if state.proposals.with_term_on(key):
        return "is granted for a time"
    if claimants := state.desired_states.by_resource.get(key):
        standings = ((each, claims.standing(state, each, key, each.intent.claims[key], clock)) for each in claimants)
        live = [each for each, standing in standings if standing is not claims.Standing.OVER]
        if live and not any(each.name.startswith(f"{prefix}-") and not each.time_bound for each in live):
            return "another DesiredState claims"
    return None


class _Scanner:
    def __init__(self, state: SystemState, clock: Clock, policies: list[Policy], everything: bool) -> None:
        self._types, self._clock, self._policies, self._everything = state.types, clock, policies, everything
        trusted = {name for policy in policies for name in policy.spec.evidence.sources}
        declared, evidence = state.system.spec.sources if state.system else (), state.evidence
        names = (each.name for each in declared if everything or each.name in trusted)
        self.sources = {n: trusted_read(n, evidence.inventories.get(n), evidence.target, None, clock) for n in names}
        self.unknowns: dict[str, list[Key]] = {}
        self.unmanaged: dict[str, list[Key]] = {}
        self.write_only: dict[str, list[Key]] = {}
        self._views: dict[Policy | None, View] = {}

    def source_gaps(self, types: set[str]) -> Iterator[str]:
        for name, source in self.sources.items():
            if isinstance(source, Unknown):
                yield f"{source.reason}: {source.message}"
                continue
            max_age = strictest_age(name, (each.spec.evidence for each in self._policies)) or _DEFAULT_AGE
            age = self._clock.now - source.read.began
            if age >= parse_duration(max_age):
                yield f"Stale: source {name} last read {format_duration(age)} ago, and maxAge is {max_age}"
            uncovered = types - {each.type for each in source.read.coverage}
            if uncovered:
                yield f"IncompleteCoverage: source {name} does not cover {', '.join(sorted(uncovered))}"
            incomplete: dict[tuple[str, str, str], list[str]] = {}
            for each in source.read.coverage:
                if each.type in types and each.state in ("Partial", "Failed"):
                    cause = each.message or "no cause given"
                    incomplete.setdefault((_scope(each), each.state, cause), []).append(each.type)
            for (scope, state, cause), kinds in sorted(incomplete.items()):
                yield f"IncompleteCoverage: source {name} is {state} for {scope} ({', '.join(sorted(kinds))}): {cause}"

    def resource(self, key: Key, owners: Owners) -> Resource | None:
        kind, identity = self._types[type_of(key)], id_of(key)
        seen = self._view(owners.existence).existence(key)
        if isinstance(seen, Unknown):
            self.unknowns.setdefault(f"{seen.reason}: left out, since {seen.message}", []).append(key)
            return None
        if seen.item is None:
            return None
        try:
            if kind.identities(identity) != [identity]:
                raise Invalid((), "in a DesiredState, this id would mean something else")
        except Invalid as refusal:
            self.unknowns.setdefault(f"Invalid: left out, since {refusal.message}", []).append(key)
            return None
        fields = self._fields(key, kind, owners, seen.item)
        return Resource(kind.name, {name: identity[name] for name in kind.id_keys}, fields)

    def _fields(self, key: Key, kind: ResourceType, owners: Owners, item: Item) -> Json:
        """Those that the operator would compare and find equal. Any other would be a Finding at once."""
        fields = {}
        for name, declared in kind.fields.items():
            managers = owners.of_field(name)
            if declared.write_only:
                self.write_only.setdefault(f"the field {name}, which is never read", []).append(key)
                continue
            if not (managers or self._everything):
                self.unmanaged.setdefault(f"the field {name}, which no policy manages", []).append(key)
                continue
            view = self._view(managers)
            seen = (each.inventory.items.get(key, item).fields.get(name) for each in view.trusted_reads)
            if (shape := next((each for each in seen if each is not None), None)) is None and name not in item.gaps:
                continue
            found = view.value(key, kind, name, shape)
            if refusal := _refusal(kind, name, found):
                self.unknowns.setdefault(refusal, []).append(key)
            elif isinstance(found, Value):
                fields[name] = _settled(declared.type, found.value)
        return fields

    def _view(self, policies: tuple[Policy, ...]) -> View:
        policy = policies[0] if policies else None
        if policy not in self._views:
            names = policy.spec.evidence.sources if policy else self.sources
            absent = {name: Unknown("NoEvidence", f"there is no source {name}") for name in names}
            self._views[policy] = View.of_sources({name: self.sources.get(name, absent[name]) for name in names})
        return self._views[policy]


def _refusal(kind: ResourceType, name: str, found: Value | Unknown) -> str | None:
    if isinstance(found, Unknown):
        return f"{found.reason}: the field {name} is left out, since {found.message}"
    try:
        kind.check_fields({name: found.value})
    except Invalid as invalid:
        return f"Invalid: the field {name} is left out, since {invalid}"
    return None


def _settled(value_type: str, value: Any) -> Any:
    """A source may list a Set in any order."""
    return sorted(value, key=values.canonical) if value_type == "Set" else values.stored(value)

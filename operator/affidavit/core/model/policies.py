"""Policies as boundaries: which one a resource or a field belongs to, and what it demands of a claim."""

import fnmatch
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from affidavit.api.policy import PolicySpec, Selector
from affidavit.api.proposal import FrozenPolicy
from affidavit.api.system import SystemSpec
from affidavit.api.times import format_duration, parse_duration
from affidavit.contract import values
from affidavit.contract.defects import as_problem
from affidavit.contract.identity import Key, id_of, type_of
from affidavit.contract.intent import Claim, Intent
from affidavit.contract.rules import Asker, Rule
from affidavit.contract.types import Invalid, ResourceType, Types
from affidavit.contract.work import Work, finish
from affidavit.core.model.agenda import Clock
from affidavit.core.model.validations import Batch, failures

MAX_GLOBS = 16_384
"""Characters in all of a policy's patterns that have a wildcard."""

_WILDCARD = re.compile(r"[*?\[]")


def problems(spec: PolicySpec, system: SystemSpec | None, types: Types | None) -> list[Invalid]:
    """All that is wrong with a policy, as far as can be told from what is given."""
    return _problems(spec, system, types, _rules(spec, types))


def _rules(spec: PolicySpec, types: Types | None) -> list[Rule | Invalid]:
    matched = dict.fromkeys(selector.type for selector in spec.match)
    kinds: list[ResourceType] = [types[name] for name in matched] if types and matched.keys() <= types.keys() else []
    rules: list[Rule | Invalid] = []
    for index, validation in enumerate(spec.validations):
        try:
            rules.append(Rule(validation.expression, validation.message, kinds))
        except ValueError as error:
            rules.append(Invalid(("spec", "validations", index, "expression"), str(error)))
    return rules


def _problems(
    spec: PolicySpec, system: SystemSpec | None, types: Types | None, rules: list[Rule | Invalid]
) -> list[Invalid]:
    found = []
    if _glob_length(spec) > MAX_GLOBS:
        found.append(Invalid(("spec", "match"), f"its patterns with wildcards are above {MAX_GLOBS:,} characters"))
    found += [each for each in rules if isinstance(each, Invalid)]
    for index, source in enumerate(spec.evidence.sources):
        if system and not system.source(source):
            found.append(Invalid(("spec", "evidence", "sources", index), f"the system has no source {source}"))
    return found + _type_problems(spec, types) if types is not None else found


def _glob_length(spec: PolicySpec) -> int:
    globs = (glob for selector in (*spec.match, *spec.exclude) for glob in selector.id.values())
    return sum(len(glob) for glob in globs if _WILDCARD.search(glob))


def _type_problems(spec: PolicySpec, types: Types) -> list[Invalid]:
    found = []
    for part, selectors in (("match", spec.match), ("exclude", spec.exclude)):
        for index, selector in enumerate(selectors):
            if (kind := types.get(selector.type)) is None:
                found.append(Invalid(("spec", part, index, "type"), f"the system has no type {selector.type}"))
                continue
            message = f"{kind.name} has no such id key; it has {', '.join(kind.id_keys)}"
            unknown = (name for name in selector.id if name not in kind.id_keys)
            found += [Invalid(("spec", part, index, "id", name), message) for name in unknown]
    known = {name for selector in spec.match if selector.type in types for name in types[selector.type].fields}
    return found + [
        Invalid(("spec", "fields", index), f"no matched type has a field {values.brief(name)}")
        for index, name in enumerate(spec.fields or ())
        if name not in known
    ]


class _Pattern(NamedTuple):
    type: str
    globs: list[tuple[str, Callable[[str], object]]]

    def matches(self, type_name: str, identity: Mapping[str, str]) -> bool:
        return type_name == self.type and all(fits(identity.get(name, "")) for name, fits in self.globs)


def _pattern(selector: Selector, types: Types) -> _Pattern:
    """An unknown id key is left out, so that a policy with a typo still keeps laxer ones off its resources."""
    kind = types.get(selector.type)
    globs = [(name, kind.pattern(name, glob)) for name, glob in selector.id.items() if kind and name in kind.id_keys]
    return _Pattern(selector.type, [(name, _matcher(glob)) for name, glob in globs])


def _matcher(glob: str) -> Callable[[str], object]:
    return re.compile(fnmatch.translate(glob)).match if _WILDCARD.search(glob) else glob.__eq__


class Policy:
    """An invalid policy keeps its resources, and changes none of them."""

    def __init__(self, name: str, spec: PolicySpec, system: SystemSpec | None, types: Types) -> None:
        self.name = name
        self.spec = spec
        self.max_duration = parse_duration(spec.max_duration) if spec.max_duration else None
        # Here a mere claim must not shelter a resource from pruning, or it would be access without authority.
        self.needs_terms = self.max_duration is not None and spec.modes.prune in ("Approve", "Auto")
        content = spec.model_dump(by_alias=True, exclude_defaults=True, exclude={"suspend"})
        digest = values.digest(content)[-32:]
        self.frozen = FrozenPolicy(name=name, hash=digest, evidence=spec.evidence, approval=spec.approval)
        self.rules: dict[int, Rule] = {}
        """By their place in `validations`."""
        # Until its patterns are known, it keeps all resources of its types.
        self._match = [_Pattern(selector.type, []) for selector in spec.match]
        self._exclude: list[_Pattern] = []
        self.glob_length = 0
        try:
            rules = _rules(spec, types)
            self.rules = {index: each for index, each in enumerate(rules) if isinstance(each, Rule)}
            self.problems = _problems(spec, system, types, rules)
            self._compile(types)
        except Exception as error:
            self.problems = [as_problem(error).under("spec")]

    def _compile(self, types: Types) -> None:
        spec = self.spec
        if (length := _glob_length(spec)) <= MAX_GLOBS:
            excluded = [(selector, _pattern(selector, types)) for selector in spec.exclude]
            self._match = [_pattern(selector, types) for selector in spec.match]
            self._exclude = [pattern for selector, pattern in excluded if len(pattern.globs) == len(selector.id)]
            self.glob_length = length

    def matches(self, type_name: str, identity: Mapping[str, str]) -> bool:
        matched = any(each.matches(type_name, identity) for each in self._match)
        return matched and not any(each.matches(type_name, identity) for each in self._exclude)

    def manages(self, field: str) -> bool:
        return self.spec.fields is None or field in self.spec.fields

    def overlong(self, claim: Claim, intent: Intent, clock: Clock) -> str | None:
        """Why the claim breaks `maxDuration`, which counts from now, or from `notBefore` if that is later."""
        limit = self.max_duration
        if limit is None or not claim.present or (intent.duration is not None and intent.duration <= limit):
            return None
        if claim.expires_at is not None:
            earliest = claim.expires_at - limit
            if (intent.not_before or 0) >= earliest or clock.reached(earliest):
                return None
        return f"policy {self.name} needs an expiry within {format_duration(limit)}"


@dataclass(frozen=True, eq=False)
class Owners:
    """The policies that match one resource, highest priority first."""

    matching: tuple[Policy, ...]
    existence: tuple[Policy, ...]
    """Those that its existence belongs to: none if it is unmanaged, and several in a conflict."""

    @cached_property
    def pruner(self) -> Policy | None:
        """The policy that minds if nobody claims it."""
        return next((each for each in self.existence if each.spec.modes.prune != "Ignore"), None)

    def of_field(self, field: str) -> tuple[Policy, ...]:
        return _highest([policy for policy in self.matching if policy.manages(field)])

    def over(self, claim: Claim) -> tuple[Policy, ...]:
        """The policies that a claim must satisfy."""
        if len(self.matching) < 2:
            return self.matching
        return tuple(dict.fromkeys((*self.existence, *(each for name in claim.fields for each in self.of_field(name)))))


def tie(policies: tuple[Policy, ...]) -> str | None:
    if len(policies) < 2:
        return None
    return f"policies {' and '.join(policy.name for policy in policies)} match it at the same priority"


def _highest(policies: list[Policy]) -> tuple[Policy, ...]:
    return tuple(policy for policy in policies if policy.spec.priority == policies[0].spec.priority)


class Boundaries:
    def __init__(self, policies: Iterable[Policy] = ()) -> None:
        ranked = sorted(policies, key=lambda policy: (-policy.spec.priority, policy.name))
        self.policies = {policy.name: policy for policy in ranked}
        self._by_key: dict[Key, Owners] = {}
        self._shared: dict[tuple[Policy, ...], Owners] = {}
        # Resources that differ only in id keys which no selector names have the same owners.
        selectors = (each for policy in ranked for each in (*policy.spec.match, *policy.spec.exclude))
        self._named = sorted({name for selector in selectors for name in selector.id})
        self._match = lru_cache(4096)(self._owners_of)
        self.steps = 0
        """The work that has gone into matching so far."""
        self._selectors = sum(len(policy.spec.match) + len(policy.spec.exclude) for policy in ranked)
        self._globs = sum(policy.glob_length for policy in ranked)

    def owners(self, key: Key) -> Owners:
        if (known := self._by_key.get(key)) is None:
            known = self._by_key[key] = self._match(type_of(key), *map(id_of(key).get, self._named))
        return known

    def _owners_of(self, type_name: str, *named: str | None) -> Owners:
        identity = {name: value for name, value in zip(self._named, named, strict=True) if value is not None}
        self.steps += 10 * self._selectors + self._globs * max(map(len, identity.values()), default=0) // 16
        matching = tuple(policy for policy in self.policies.values() if policy.matches(type_name, identity))
        if matching not in self._shared:
            self._shared[matching] = Owners(matching, _highest(list(matching)))
        return self._shared[matching]

    def forget(self, key: Key) -> None:
        self._by_key.pop(key, None)

    def failed_validations(self, intent: Intent, asker: Asker) -> dict[Key, str]:
        """Raises Invalid if they are past the budget."""
        return finish(self.validate(intent, asker))

    def validate(self, intent: Intent, asker: Asker) -> Work[dict[Key, str]]:
        """`failed_validations` in pieces. It also finds each claim's owners, so that a comparison need not."""
        alike: dict[tuple[Claim, str, Owners], list[Key]] = {}
        for key, claim in intent.claims.items():
            before = self.steps
            alike.setdefault((claim, type_of(key), self.owners(key)), []).append(key)
            yield self.steps - before
        batches = []
        for (claim, _, owners), keys in alike.items():
            checks = [(each.name, at, rule) for each in owners.over(claim) for at, rule in each.rules.items()]
            batches += [Batch(claim, keys, checks)] if checks else []
        return (yield from failures(batches, intent, asker))

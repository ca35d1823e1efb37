"""Policies as boundaries: which one a resource or a field belongs to, and what it demands of a claim."""

import fnmatch
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from affidavit.api.policy import PolicySpec, Selector
from affidavit.api.proposal import FrozenPolicy
from affidavit.api.system import SystemSpec
from affidavit.api.times import format_duration, format_time, parse_duration
from affidavit.contract import values
from affidavit.contract.defects import as_problem
from affidavit.contract.identity import Key, id_of, type_of
from affidavit.contract.intent import Claim, Intent
from affidavit.contract.rules import Asker, Rule
from affidavit.contract.types import Types
from affidavit.contract.work import Work, finish
from affidavit.core.model import policy_checks
from affidavit.core.model.agenda import Clock
from affidavit.core.model.validations import Batch, failures
from affidavit.core.model.windows import Windows

_NOT_FROZEN = {"suspend", "windows", "notify"}
"""These are read at the start, so a change to them costs no Proposal its approvals."""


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
    return re.compile(fnmatch.translate(glob)).match if policy_checks.WILDCARD.search(glob) else glob.__eq__


def _frozen(name: str, spec: PolicySpec) -> FrozenPolicy:
    digest = values.digest(spec.model_dump(by_alias=True, exclude_defaults=True, exclude=_NOT_FROZEN))[-32:]
    # Otherwise a requester could approve what Review escalates, and so escape the review.
    rules = spec.approval.model_copy(update={"exclude_requester": True}) if spec.modes.has_review else spec.approval
    return FrozenPolicy(name=name, hash=digest, evidence=spec.evidence, approval=rules, revoke=spec.revoke or None)


class Policy:
    """An invalid policy keeps its resources, and changes none of them."""

    def __init__(
        self, name: str, spec: PolicySpec, system: SystemSpec | None, types: Types, webhooks: Collection[str] | None
    ) -> None:
        self.name = name
        self.spec = spec
        self._longest = min(
            map(parse_duration, filter(None, (spec.max_duration, spec.max_total_duration))), default=None
        )
        self.needs_terms = spec.max_duration is not None and spec.modes.prune in ("Approve", "Auto")
        # Where all access needs a term, a claim that sheltered a resource from pruning would be access without one.
        self.claims_shelter = not (self.needs_terms or spec.revoke)
        self.frozen = _frozen(name, spec)
        self.rules: dict[int, Rule] = {}
        """By their place in `validations`."""
        self.types = {selector.type for selector in policy_checks.expanded(spec.match, types)}
        # Until its patterns are known, it keeps all resources of its types.
        self._match = [_Pattern(each, []) for each in self.types]
        self._exclude: list[_Pattern] = []
        self.glob_length = 0
        try:
            rules = policy_checks.rules_of(spec, types)
            self.rules = {index: each for index, each in enumerate(rules) if isinstance(each, Rule)}
            self.problems = policy_checks.problems(spec, rules, system, types, webhooks)
            self._compile(types)
        except Exception as error:
            self.problems = [as_problem(error).under("spec")]
        self._windows = Windows(() if self.problems else spec.windows)
        # A misspelt id key widens the match, and must not end every term of the type.
        self.ends_terms = spec.revoke and not self.problems

    def _compile(self, types: Types) -> None:
        if (length := policy_checks.glob_length(self.spec)) <= policy_checks.MAX_GLOBS:
            excluded = [(each, _pattern(each, types)) for each in policy_checks.expanded(self.spec.exclude, types)]
            self._match = [_pattern(each, types) for each in policy_checks.expanded(self.spec.match, types)]
            self._exclude = [pattern for selector, pattern in excluded if len(pattern.globs) == len(selector.id)]
            self.glob_length = length

    def matches(self, type_name: str, identity: Mapping[str, str]) -> bool:
        matched = any(each.matches(type_name, identity) for each in self._match)
        return matched and not any(each.matches(type_name, identity) for each in self._exclude)

    def opens_at(self, clock: Clock) -> str | None:
        """None if its windows let changes start now."""
        return format_time(until) if (until := self._windows.closed_until(clock)) else None

    def manages(self, field: str) -> bool:
        return self.spec.fields is None or field in self.spec.fields

    def refusal(self, claim: Claim, intent: Intent, clock: Clock) -> str | None:
        """Why it admits no such claim, validations aside. A length counts from now, or from a later `notBefore`."""
        if self.spec.revoke and claim.present:
            return f"policy {self.name} revokes it"
        limit = self._longest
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
        self._any_ends_terms = any(policy.ends_terms for policy in ranked)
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

    def revoker(self, key: Key) -> Policy | None:
        """The policy that ends every term on the resource."""
        owners = self.owners(key).existence if self._any_ends_terms else ()
        return next((each for each in owners if each.ends_terms), None)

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

"""Compares a DesiredState's claims with the evidence."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from affidavit.api.base import Json
from affidavit.api.proposal import Operation, Undo
from affidavit.api.times import format_time
from affidavit.contract import values
from affidavit.contract.changes import Change
from affidavit.contract.identity import Key, show, type_of
from affidavit.contract.intent import Claim
from affidavit.contract.types import Invalid
from affidavit.core.model.agenda import Clock
from affidavit.core.model.comparison import ABSENT, PRESENT, Comparison, Difference, PlannedChange, Verb
from affidavit.core.model.conditions import Why
from affidavit.core.model.desired_states import IndexedDesiredState
from affidavit.core.model.evidence import Observed, Unknown, View
from affidavit.core.model.policies import Owners, Policy, tie
from affidavit.core.model.proposals import EXISTENCE
from affidavit.core.planning.feasibility import Feasibility
from affidavit.core.planning.granting import (
    NEVER_GRANTED,
    Granting,
    by_policy,
    covered_aspects,
    latest_end,
    values_before,
)
from affidavit.core.state import claims, history, spelling, terms
from affidavit.core.state.claims import Standing
from affidavit.core.state.system import SystemState

_REMOVE = Undo(remove=True)


def compare(state: SystemState, desired: IndexedDesiredState, clock: Clock) -> Comparison:
    comparison = _Comparer(state, desired, clock)
    if desired.name in state.desired_states.validating:
        comparison.result.undecided = set(desired.intent.claims)
    elif not desired.problems:
        for key, claim in desired.intent.claims.items():
            comparison.judge(key, claim)
    return comparison.result


class _Comparer:
    def __init__(self, state: SystemState, desired: IndexedDesiredState, clock: Clock) -> None:
        self.state, self.desired, self.clock = state, desired, clock
        self.result = Comparison()
        self._lost_first_record = terms.lost_first_record(state, desired)
        self._facts = Feasibility(state, desired, clock)
        self._shared: dict[object, Change] = {}
        self._wait: Why | None = None
        """Why the resource at hand cannot be changed now, whatever differs."""

    def judge(self, key: Key, claim: Claim) -> None:
        result = self.result
        standing = claims.standing(self.state, self.desired, key, claim, self.clock)
        if standing is Standing.DENIED:
            result.denial, result.unconfirmed = self.state.proposals.denial_on_review(self.desired.work_item, key), True
        if standing in (Standing.EARLY, Standing.OVER, Standing.DENIED):
            result.lapsed.add(key)
            result.early += standing is Standing.EARLY
            return
        result.live += 1
        wanted = PRESENT if claim.present else ABSENT
        owners = self.state.boundaries.owners(key)
        differences = len(result.differences)
        if isinstance(standing, str):
            result.differences.append(Difference(key, "PolicyViolation", desired=wanted, message=standing))
        elif not owners.existence:
            self._note_unknown(key, Unknown("Unmanaged", "no policy matches it"), None, wanted)
        elif clash := tie(owners.existence) or claims.conflict(self.state, key, claim, self.clock):
            result.differences.append(Difference(key, "Conflict", desired=wanted, message=clash))
        else:
            self._against_evidence(key, claim, owners)
        result.unconfirmed |= len(result.differences) > differences

    def _against_evidence(self, key: Key, claim: Claim, owners: Owners) -> None:
        policy = owners.existence[0]
        running = self._running_terms(key)
        view = self._view(key, policy)
        seen = view.existence(key)
        if isinstance(seen, Unknown):
            self._without_evidence(key, claim, seen, view)
        elif seen.item is None and claim.present:
            if not self._facts.is_inherent(key, view):
                self._create(key, claim, owners, seen, running, self._facts.obstacle(key, claim.fields, view))
        elif seen.item is None:
            if why := self._facts.still_there(key, view):
                self._delete(key, claim, policy, seen, why)
        elif not claim.present:
            self._delete(key, claim, policy, seen)
        else:
            claim = self._completed(key, claim, seen.item.fields, running)
            if claim.fields:
                self._fields(key, claim, owners, seen, running)
            if running or policy.needs_terms:
                self._extend(key, claim, owners, seen, running)

    def _without_evidence(self, key: Key, claim: Claim, unknown: Unknown, view: View) -> None:
        """A scope that cannot be read because it does not exist is no outage, for which a Proposal would wait."""
        uncovered = claim.present and unknown.reason == "IncompleteCoverage"
        if uncovered and (obstacle := self._facts.obstacle(key, claim.fields, view)):
            self.result.differences.append(
                Difference.of(key, unknown._replace(message=obstacle.message), None, PRESENT)
            )
        else:
            self._note_unknown(key, unknown, None, PRESENT if claim.present else ABSENT)

    def _delete(self, key: Key, claim: Claim, policy: Policy, seen: Observed, obstacle: Why | None = None) -> None:
        planned = self._plan(key, policy, "delete", self._change("Delete", claim, uid=self._uid(seen)), seen, obstacle)
        self.result.differences.append(Difference.before(planned, "Unwanted", ABSENT, PRESENT, obstacle))

    def _completed(self, key: Key, claim: Claim, observed: Mapping[str, Any], running: Granting) -> Claim:
        """What only a term keeps in place is still wanted, or it would not be extended with the claim."""
        kind, now = self.state.types[type_of(key)], dict(observed)
        fields = kind.completed(claim.fields, now)
        if running:
            fields = kind.completed(fields, values_before(key, running, set(now), now))
        return claim if fields is claim.fields else replace(claim, fields=fields)

    def _running_terms(self, key: Key) -> Granting:
        """Also notes whether the resource is being changed, or is about to be taken back."""
        self._wait = None
        if key not in self.state.proposals.by_resource:
            return []
        running = []
        for proposal in self.state.proposals.with_term_on(key):
            term = terms.term_status(self.state, proposal, key, self.clock)
            if term.due:
                text = f"the term of Proposal {proposal.name} is being ended first"
                self._hold_off(key, Why("TermEnding", text, proposal.work_item))
            elif not term.ended and not term.passed_on:
                running.append(proposal)
        if busy := self.state.proposals.changing(key):
            self._hold_off(key, Why("InProgress", f"Proposal {busy.name} is changing it", busy.work_item))
            self.result.changing.add(busy.name)
        return running

    def _hold_off(self, key: Key, why: Why) -> None:
        self._wait = why
        self.result.undecided.add(key)
        self.result.unconfirmed = True

    def _view(self, key: Key, policy: Policy) -> View:
        view = self.state.evidence.views[policy.name]
        if self._wait or key not in self.state.proposals.by_resource:
            return view
        later = history.later_view(self.state, view, self.state.proposals.on(key), self.desired.work_item, self.clock)
        if later is None:
            self._wait = history.AWAITING_READ
            self.result.undecided.add(key)
        return later or view

    def _create(
        self, key: Key, claim: Claim, owners: Owners, seen: Observed, running: Granting, obstacle: Why | None
    ) -> None:
        policy = owners.existence[0]
        own = [each for each in self._own(running) if EXISTENCE in each.aspects(key)]
        expiry = self._expiry(key, claim, max(each.approved_end(key) for each in own) if own else math.inf)
        signature = (claim, owners, expiry)
        if signature not in self._shared:
            after = {name: value for name, value in claim.fields.items() if owners.of_field(name) == (policy,)}
            self._shared[signature] = self._change("Create", claim, expiry, _REMOVE, after=after)
        planned = self._plan(key, policy, "create", self._shared[signature], seen, obstacle)
        if other := spelling.kept_as(self.state, key, self.desired.work_item):
            self.state.agenda.watch(other, self.desired.work_item)
            text = f"the system accepted {show(key)}, and shows only {show(other)}: spell the id as the system does"
            planned.blocked = planned.blocked or Why("Respelled", text)
        self.result.differences.append(Difference.before(planned, "Missing", PRESENT, ABSENT, obstacle))

    def _fields(self, key: Key, claim: Claim, owners: Owners, seen: Observed, running: Granting) -> None:
        kind = self.state.types[type_of(key)]
        differing: dict[Policy, list[Difference]] = {}
        for name, wanted in claim.fields.items():
            if kind.fields[name].write_only:
                continue
            policies = owners.of_field(name)
            if not policies:
                # Not undecided: no read would end that, and a Proposal that is no longer wanted would wait for ever.
                unmanaged = Unknown("Unmanaged", f"no policy manages {name}")
                self.result.differences.append(Difference.of(key, unmanaged, name, wanted))
            elif clash := tie(policies):
                self.result.differences.append(Difference(key, "Conflict", name, wanted, message=clash))
            elif isinstance(found := self._view(key, policies[0]).value(key, kind, name, wanted), Unknown):
                self._note_unknown(key, found, name, wanted)
            elif not kind.same(name, wanted, found.value):
                difference = Difference(key, "Mismatch", name, wanted, values.stored(found.value), found.read)
                differing.setdefault(policies[0], []).append(difference)
        for policy, differences in differing.items():
            read = differences[0].read or seen.read
            planned = self._update(key, claim, policy, seen._replace(read=read), differences, running)
            obstacle = self._facts.obstacle(key, planned.change.after, self._view(key, policy))
            planned.blocked, cause = planned.blocked or obstacle, obstacle.message if obstacle else None
            self.result.differences += [replace(each, planned=planned, message=cause) for each in differences]

    def _update(
        self, key: Key, claim: Claim, policy: Policy, seen: Observed, found: list[Difference], running: Granting
    ) -> PlannedChange:
        """Repairing a field under a term keeps that term's end, and the value that it will restore."""
        before = {str(each.field): each.observed for each in found}
        over_these = [each for each in running if not each.aspects(key).isdisjoint(before)]
        own = self._own(running)
        timed = [EXISTENCE] if self._expiry(key, claim) != (None, None) else []
        limits = filter(None, (latest_end(own, key, aspect) for aspect in (*before, *timed)))
        undo = Undo(restore=values_before(key, over_these, set(before), before))
        after = {name: claim.fields[name] for name in before}
        expiry = self._expiry(key, claim, min(limits, default=math.inf))
        change = self._change("Update", claim, expiry, undo, before=before, after=after, uid=self._uid(seen))
        planned = self._plan(key, policy, "update", change, seen)
        if not (covered_aspects(over_these, key) - covered_aspects(own, key)).isdisjoint(before):
            planned.blocked = planned.blocked or Why("UnderTerm", "another DesiredState's term covers it")
        return planned

    def _extend(self, key: Key, claim: Claim, owners: Owners, seen: Observed, running: Granting) -> None:
        """Plans an Extend for a resource that exists, and is wanted for longer than this DesiredState was granted it.

        That concerns the claimed aspects that a term covers, and its existence wherever all access needs a term.
        """
        aspects = covered_aspects(running, key) & {EXISTENCE, *claim.fields}
        aspects |= {EXISTENCE} if owners.existence[0].needs_terms else set()
        approved_until = {aspect: latest_end(self._own(running), key, aspect) for aspect in sorted(aspects)}
        if NEVER_GRANTED in approved_until.values():
            self.result.unconfirmed = True  # access under someone else's authority must not count as Granted
        wanted_until = terms.claim_end(self.state, self.desired, key, claim)
        extendable = [
            each for each in sorted(aspects) if each == EXISTENCE or self._as_granted(key, claim, each, running)
        ]
        for policy, managed in by_policy(owners, extendable).items():
            if any(approved_until[aspect] < wanted_until for aspect in managed):
                undo = Undo(remove=EXISTENCE in managed, restore=values_before(key, running, managed))
                kept = self._created_with(key, running, seen) if undo.remove else {}
                self._plan_extension(key, claim, policy, seen, undo, kept)

    def _plan_extension(self, key: Key, claim: Claim, policy: Policy, seen: Observed, undo: Undo, kept: Json) -> None:
        after = kept | {name: claim.fields[name] for name in undo.restore}
        change = self._change("Extend", claim, self._expiry(key, claim), undo, after=after)
        planned = self._plan(key, policy, "create", change, seen)
        if kept and (violation := self._violation(key, replace(claim, fields=claim.fields | kept))):
            planned.blocked = Why("PolicyViolation", f"as it was granted, it fails {violation}")

    def _own(self, running: Granting) -> Granting:
        return [each for each in running if terms.owns(self.state, self.desired, each)]

    def _created_with(self, key: Key, running: Granting, seen: Observed) -> Json:
        """The fields that came with the resource. Keeping it keeps them, so dropping them from the claim hides none."""
        kind, observed = self.state.types[type_of(key)], seen.item.fields if seen.item else {}
        granted: Json = {}
        for proposal in running:
            granted |= proposal.changes[key].after if EXISTENCE in proposal.aspects(key) else {}
        return {
            name: value if observed.get(name) is None else values.stored(kind.relevant(name, value, observed[name]))
            for name, value in granted.items()
            if name in kind.fields
        }

    def _violation(self, key: Key, claim: Claim) -> str | None:
        alone = replace(self.desired.intent, claims={key: claim})
        try:
            return self.state.boundaries.failed_validations(alone, self.desired.asker).get(key)
        except Invalid as refusal:
            return refusal.message

    def _as_granted(self, key: Key, claim: Claim, field: str, running: Granting) -> bool:
        """An Extend shows the claimed value, so it must not prolong a term that granted another value."""
        kind, wanted = self.state.types[type_of(key)], claim.fields[field]
        granted = [each.changes[key].after.get(field) for each in running if field in each.aspects(key)]
        earlier = (kind.mentioning(field, each, wanted) for each in granted[:-1])
        return kind.same(field, granted[-1], wanted) and all(kind.same(field, each, wanted) for each in earlier)

    def _expiry(self, key: Key, claim: Claim, limit: float = math.inf) -> tuple[str | None, str | None]:
        """A change's expiresAt and duration. A duration turns into a time once it has begun to count."""
        duration = self.desired.obj.spec.duration
        if duration and terms.own_start(self.state, self.desired, key) is None and not self._lost_first_record:
            end = min(limit, claim.expires_at or math.inf)
        else:
            duration, end = None, min(limit, terms.claim_end(self.state, self.desired, key, claim))
        return format_time(end) if end < math.inf else None, duration

    def _change(
        self,
        operation: Operation,
        claim: Claim,
        expiry: tuple[str | None, str | None] = (None, None),
        undo: Undo | None = None,
        *,
        before: Json | None = None,
        after: Json | None = None,
        uid: str | None = None,
    ) -> Change:
        kept = undo if any(expiry) or operation == "Extend" else None
        why = claim.justification or None
        return Change(operation, before or {}, after or {}, *expiry, kept, justification=why, uid=uid)

    def _uid(self, seen: Observed) -> str | None:
        return seen.item.uid if seen.item and self.state.types[type_of(seen.item.key)].binds_uid else None

    def _plan(
        self, key: Key, policy: Policy, verb: Verb, change: Change, seen: Observed, obstacle: Why | None = None
    ) -> PlannedChange:
        planned = PlannedChange(key, policy, verb, change, seen.read, blocked=self._wait or obstacle)
        self.result.changes.append(planned)
        return planned

    def _note_unknown(self, key: Key, unknown: Unknown, field: str | None, wanted: object) -> None:
        self.result.differences.append(Difference.of(key, unknown, field, wanted))
        self.result.undecided.add(key)

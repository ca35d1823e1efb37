"""Compares a DesiredState's claims with the evidence."""

import math
from dataclasses import replace

from affidavit.api.base import Json
from affidavit.api.proposal import Operation, Undo
from affidavit.api.times import format_time
from affidavit.contract import values
from affidavit.contract.changes import Change
from affidavit.contract.identity import Key, show, type_of
from affidavit.contract.intent import Claim
from affidavit.contract.types import Invalid
from affidavit.core import claims, history, spelling, terms
from affidavit.core.agenda import Clock
from affidavit.core.claims import Standing
from affidavit.core.conditions import Why
from affidavit.core.desires import Desire
from affidavit.core.evidence import Doubt, Sight, View
from affidavit.core.judgement import ABSENT, PRESENT, Judgement, Row, Verb, Want
from affidavit.core.policies import Owners, Policy, tie
from affidavit.core.runs import EXISTENCE, Run
from affidavit.core.world import World

AWAITING_READ = history.AWAITING_READ
_REMOVE = Undo(remove=True)


def compare(world: World, desire: Desire, clock: Clock) -> Judgement:
    comparison = _Comparison(world, desire, clock)
    if desire.name in world.validating:
        comparison.result.doubted = set(desire.intent.claims)
    elif not desire.problems:
        for key, claim in desire.intent.claims.items():
            comparison.judge(key, claim)
    return comparison.result


class _Comparison:
    def __init__(self, world: World, desire: Desire, clock: Clock) -> None:
        self.world, self.desire, self.clock = world, desire, clock
        self.result = Judgement()
        self._lost_first_record = terms.lost_first_record(world, desire)
        self._shared: dict[object, Change] = {}
        self._wait: Why | None = None
        """Why the resource at hand cannot be changed now, whatever differs."""

    def judge(self, key: Key, claim: Claim) -> None:
        result = self.result
        standing = claims.standing(self.world, self.desire, key, claim, self.clock)
        if standing in (Standing.EARLY, Standing.OVER):
            result.lapsed.add(key)
            result.early += standing is Standing.EARLY
            return
        result.live += 1
        wanted = PRESENT if claim.present else ABSENT
        owners = self.world.boundaries.owners(key)
        rows = len(result.rows)
        if isinstance(standing, str):
            result.rows.append(Row(key, "PolicyViolation", desired=wanted, message=standing))
        elif not owners.existence:
            self._doubt(key, Doubt("Unmanaged", "no policy matches it"), None, wanted)
        elif clash := tie(owners.existence) or claims.conflict(self.world, key, claim, self.clock):
            result.rows.append(Row(key, "Conflict", desired=wanted, message=clash))
        else:
            self._against_evidence(key, claim, owners)
        result.unconfirmed |= len(result.rows) > rows

    def _against_evidence(self, key: Key, claim: Claim, owners: Owners) -> None:
        policy = owners.existence[0]
        standing = self._standing_terms(key)
        sight = self._view(key, policy).existence(key)
        if isinstance(sight, Doubt):
            self._doubt(key, sight, None, PRESENT if claim.present else ABSENT)
        elif sight.item is None:
            if claim.present:
                self._create(key, claim, owners, sight, standing)
        elif not claim.present:
            want = self._want(key, policy, "delete", self._change("Delete", claim, uid=self._uid(sight)), sight)
            self.result.rows.append(Row(key, "Unwanted", None, ABSENT, PRESENT, sight.read, want=want))
        else:
            if claim.fields:
                self._fields(key, claim, owners, sight, standing)
            if standing or policy.needs_terms:
                self._extend(key, claim, owners, sight, standing)

    def _standing_terms(self, key: Key) -> list[Run]:
        """Also notes whether the resource is being changed, or is about to be taken back."""
        self._wait = None
        if key not in self.world.history:
            return []
        standing = []
        for run in terms.open_terms(self.world, key):
            debt = terms.debt(self.world, run, key, self.clock)
            if debt.due:
                self._hold_off(key, Why("TermEnding", f"the term of Proposal {run.name} is being ended first"))
            elif not debt.ended and not debt.passed_on:
                standing.append(run)
        if running := history.running(self.world, key):
            self._hold_off(key, Why("InProgress", f"Proposal {running.name} is changing it"))
            self.result.changing.add(running.name)
        return standing

    def _hold_off(self, key: Key, why: Why) -> None:
        self._wait = why
        self.result.doubted.add(key)
        self.result.unconfirmed = True

    def _view(self, key: Key, policy: Policy) -> View:
        view = self.world.views[policy.name]
        if self._wait or key not in self.world.history:
            return view
        later = history.later_view(self.world, view, self.world.history[key], self.desire.topic, self.clock)
        if later is None:
            self._wait = AWAITING_READ
            self.result.doubted.add(key)
        return later or view

    def _create(self, key: Key, claim: Claim, owners: Owners, sight: Sight, standing: list[Run]) -> None:
        policy = owners.existence[0]
        own = [run for run in standing if EXISTENCE in run.aspects(key) and terms.owns(self.world, self.desire, run)]
        expiry = self._expiry(key, claim, max(run.approved_end(key) for run in own) if own else math.inf)
        signature = (claim, owners, expiry)
        if signature not in self._shared:
            after = {name: value for name, value in claim.fields.items() if owners.of_field(name) == (policy,)}
            self._shared[signature] = self._change("Create", claim, expiry, _REMOVE, after=after)
        want = self._want(key, policy, "create", self._shared[signature], sight)
        if key in self.world.history and (other := spelling.kept_as(self.world, key, self.desire.topic)):
            self.world.watch(other, self.desire.topic)
            text = f"the system accepted {show(key)}, and shows only {show(other)}: spell the id as the system does"
            want.blocked = want.blocked or Why("Respelled", text)
        self.result.rows.append(Row(key, "Missing", None, PRESENT, ABSENT, sight.read, want=want))

    def _fields(self, key: Key, claim: Claim, owners: Owners, sight: Sight, standing: list[Run]) -> None:
        kind = self.world.types[type_of(key)]
        differing: dict[Policy, list[Row]] = {}
        for name, wanted in claim.fields.items():
            if kind.fields[name].write_only:
                continue
            policies = owners.of_field(name)
            if not policies:
                self._doubt(key, Doubt("Unmanaged", f"no policy manages {name}"), name, wanted)
            elif clash := tie(policies):
                self.result.rows.append(Row(key, "Conflict", name, wanted, message=clash))
            elif isinstance(found := self._view(key, policies[0]).value(key, kind, name, wanted), Doubt):
                self._doubt(key, found, name, wanted)
            elif not kind.same(name, wanted, found.value):
                row = Row(key, "Mismatch", name, wanted, values.stored(found.value), found.read)
                differing.setdefault(policies[0], []).append(row)
        for policy, rows in differing.items():
            want = self._update(key, claim, policy, sight._replace(read=rows[0].read or sight.read), rows, standing)
            self.result.rows += [replace(row, want=want) for row in rows]

    def _update(
        self, key: Key, claim: Claim, policy: Policy, sight: Sight, rows: list[Row], standing: list[Run]
    ) -> Want:
        """Repairing a field under a term keeps that term's end, and the value that it will restore."""
        before = {str(row.field): row.observed for row in rows}
        over_these = [run for run in standing if not run.aspects(key).isdisjoint(before)]
        own = [run for run in standing if terms.owns(self.world, self.desire, run)]
        limits = [
            max(ends)
            for aspect in (*before, *([EXISTENCE] if self._expiry(key, claim) != (None, None) else ()))
            if (ends := [run.approved_end(key) for run in own if aspect in run.aspects(key)])
        ]
        undo = Undo(restore=_restored(key, over_these, set(before), before))
        after = {name: claim.fields[name] for name in before}
        expiry = self._expiry(key, claim, min(limits, default=math.inf))
        change = self._change("Update", claim, expiry, undo, before=before, after=after, uid=self._uid(sight))
        want = self._want(key, policy, "update", change, sight)
        foreign = set().union(*(run.aspects(key) for run in over_these)).difference(*(run.aspects(key) for run in own))
        if not foreign.isdisjoint(before):
            want.blocked = want.blocked or Why("UnderTerm", "another DesiredState's term covers it")
        return want

    def _extend(self, key: Key, claim: Claim, owners: Owners, sight: Sight, standing: list[Run]) -> None:
        aspects = set().union(*(run.aspects(key) for run in standing)) & {EXISTENCE, *claim.fields}
        if owners.existence[0].needs_terms:
            aspects.add(EXISTENCE)
        own = [run for run in standing if terms.owns(self.world, self.desire, run)]
        end = terms.claim_end(self.world, self.desire, key, claim)
        reach = {
            aspect: max((run.approved_end(key) for run in own if aspect in run.aspects(key)), default=0.0)
            for aspect in sorted(aspects)
        }
        self.result.unconfirmed |= not all(reach.values())
        # Each aspect goes to its own policy, or a lax one could prolong what a strict one granted.
        by_policy: dict[Policy, set[str]] = {}
        for aspect in reach:
            policies = owners.existence if aspect == EXISTENCE else owners.of_field(aspect)
            if len(policies) == 1 and (aspect == EXISTENCE or self._claims_granted(key, claim, aspect, standing)):
                by_policy.setdefault(policies[0], set()).add(aspect)
        for policy, its in by_policy.items():
            if any(reach[aspect] < end for aspect in its):
                undo = Undo(remove=EXISTENCE in its, restore=_restored(key, standing, its))
                after = {name: claim.fields[name] for name in undo.restore}
                created = self._created_with(key, standing, sight) if undo.remove else {}
                change = self._change("Extend", claim, self._expiry(key, claim), undo, after=created | after)
                want = self._want(key, policy, "create", change, sight)
                if created and (violation := self._violation(key, replace(claim, fields=claim.fields | created))):
                    want.blocked = Why("PolicyViolation", f"as it was granted, it fails {violation}")

    def _created_with(self, key: Key, standing: list[Run], sight: Sight) -> Json:
        """The fields that came with the resource. Keeping it keeps them, so dropping them from the claim hides none."""
        kind, observed = self.world.types[type_of(key)], sight.item.fields if sight.item else {}
        granted: Json = {}
        for run in standing:
            granted |= run.changes[key].after if EXISTENCE in run.aspects(key) else {}
        return {
            name: value if observed.get(name) is None else values.stored(kind.relevant(name, value, observed[name]))
            for name, value in granted.items()
            if name in kind.fields
        }

    def _violation(self, key: Key, claim: Claim) -> str | None:
        alone = replace(self.desire.intent, claims={key: claim})
        try:
            return self.world.boundaries.failed_validations(alone, self.desire.requester or "").get(key)
        except Invalid as refusal:
            return refusal.message

    def _claims_granted(self, key: Key, claim: Claim, field: str, standing: list[Run]) -> bool:
        """An Extend shows the claimed value, so it must not take over the debt for another."""
        kind, wanted = self.world.types[type_of(key)], claim.fields[field]
        granted = [run.changes[key].after.get(field) for run in standing if field in run.aspects(key)]
        return kind.same(field, granted[-1], wanted) and all(
            kind.same(field, kind.mentioning(field, each, wanted), wanted) for each in granted[:-1]
        )

    def _expiry(self, key: Key, claim: Claim, limit: float = math.inf) -> tuple[str | None, str | None]:
        """A change's expiresAt and duration. A duration turns into a time once it has begun to count."""
        duration = self.desire.obj.spec.duration
        if duration and terms.own_start(self.world, self.desire, key) is None and not self._lost_first_record:
            end = min(limit, claim.expires_at or math.inf)
        else:
            duration, end = None, min(limit, terms.claim_end(self.world, self.desire, key, claim))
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
        return Change(
            operation, before or {}, after or {}, *expiry, kept, justification=claim.justification or None, uid=uid
        )

    def _uid(self, sight: Sight) -> str | None:
        return sight.item.uid if sight.item and self.world.types[type_of(sight.item.key)].binds_uid else None

    def _want(self, key: Key, policy: Policy, verb: Verb, change: Change, sight: Sight) -> Want:
        want = Want(key, policy, verb, change, sight.read, blocked=self._wait)
        self.result.wants.append(want)
        return want

    def _doubt(self, key: Key, doubt: Doubt, field: str | None, wanted: object) -> None:
        self.result.rows.append(Row.of(key, doubt, field, wanted))
        self.result.doubted.add(key)


def _restored(key: Key, standing: list[Run], aspects: set[str], now: Json | None = None) -> Json:
    """The values from before these terms: what is left of `now` when each is undone, the latest first."""
    restored = dict(now or {})
    for run in reversed(standing):
        change = run.changes[key]
        for name, value in change.undo.restore.items() if change.undo else ():
            if name in aspects:
                restored[name] = values.undone(restored.get(name), change.after.get(name), value)
    return restored

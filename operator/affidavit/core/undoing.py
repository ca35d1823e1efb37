"""What remains to be done about a term that has ended.

A term closes only once its access cannot be used. A read can show that a resource is gone. It cannot show that no
session still uses it, or that nothing was made under another spelling of the id. In those two cases an Expire runs all
the same, as a precaution.
"""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from affidavit.api.proposal import FrozenRunner
from affidavit.api.system import Source, SystemSpec
from affidavit.api.times import parse_duration
from affidavit.contract import values
from affidavit.contract.changes import Change
from affidavit.contract.identity import Key, show, type_of
from affidavit.contract.types import Invalid, ResourceType, Types
from affidavit.core import freezing, history, spelling, terms
from affidavit.core.agenda import Clock
from affidavit.core.conditions import Why
from affidavit.core.evidence import Doubt, Sight, View
from affidavit.core.history import AWAITING_READ
from affidavit.core.inventory import Read
from affidavit.core.runs import EXISTENCE, Run
from affidavit.core.world import World

NEEDS_A_PERSON = "NeedsAPerson"

_DELETE = Change("Delete")

Changes = dict[Key, Change]


def means(world: World, run: Run) -> tuple[FrozenRunner | None, Types]:
    """The system's runner and types; or, if it has lost them, those that a Proposal froze."""
    current = freezing.runner(world)
    if current and all(group.type in world.types for group in run.spec.changes):
        return current, world.types
    if run.spec.runner and (types := types_of(world, run.spec.runner)) is not None:
        return run.spec.runner, types
    return None, world.types


def types_of(world: World, runner: FrozenRunner) -> Types | None:
    sources = [Source(name="frozen", mode="Push")]
    with suppress(Invalid):
        spec = SystemSpec(driver=runner.driver, config=runner.config, types=runner.types, sources=sources)
        return world.settings.types_of(spec)
    return None


class Undoing:
    """The ended terms of one Proposal, judged by the evidence settings that it froze."""

    def __init__(self, world: World, run: Run, clock: Clock) -> None:
        self.world, self.run, self.clock = world, run, clock
        self.read: Read | None = None
        """The read that was last relied on."""
        self.moved: dict[Key, Key] = {}
        """The other id under which a resource is to be undone."""
        self.in_use: dict[Key, Run] = {}
        """The Expire that took a resource back, and could not end a session that uses it."""

    @cached_property
    def view(self) -> View:
        """Once the evidence is asked for, the Proposal is judged again at each new read."""
        self.world.awaiting_read.add(self.run.topic)
        return history.view_of(self.world, self.run, self.clock)

    @cached_property
    def _means(self) -> tuple[FrozenRunner | None, Types]:
        return means(self.world, self.run)

    @property
    def types(self) -> Types:
        return self._means[1]

    def left_behind(self, key: Key) -> bool:
        """What was granted may have another id by now. Later grants of the approved id would not take that back."""
        run, uid = self.run, self.run.uids.get(key)
        if not uid:
            return key in run.other_ids
        later = (other for other in self.world.history[key] if other.moment > run.moment and other.made(key))
        if any(other.uids.get(key) == uid and other.aspects(key) >= run.aspects(key) for other in later):
            return False
        return bool(spelling.renamed(self.world, run, key) or self._why_hidden(key))

    def remaining(self, key: Key, aspects: set[str], *, left_behind: bool) -> Changes | Why:
        """The changes that one term still needs, by the id that each resource has now; or why none can be made."""
        runner, types = self._means
        kind = types.get(type_of(key))
        found = self._needed(key, aspects, kind, left_behind) if kind else None
        if found is None or (runner is None and isinstance(found, dict) and found):
            return Why("NoRunner", f"ExternalSystem {self.world.name} has no runner for a {type_of(key)}")
        return found if isinstance(found, Why) else self._as_retries(found)

    def _needed(self, key: Key, aspects: set[str], kind: ResourceType, left_behind: bool) -> Changes | Why:
        renamed, other = spelling.renamed(self.world, self.run, key), self.run.other_ids.get(key)
        places = [*(() if left_behind else (key,)), *renamed, *([other] if other and other not in renamed else ())]
        changes: Changes = {}
        settled: list[Key] = []
        for place in places:
            self._note_sessions(key, place)
            if isinstance(seen := self._sight(key, place), Why):
                return seen
            sight, view = seen
            if sight.item and place != key and place not in renamed and self.run.uids.get(key):
                continue  # another resource has taken an id that this one had for a while
            change = self._undo(key, place, aspects, kind, sight, view) if sight.item else None
            if isinstance(change, Why):
                return change
            if change:
                changes[place] = change
                self.moved |= {key: place} if place != key else {}
            elif sight.item or EXISTENCE in aspects or kind.ends_sessions:  # a session keeps a dropped role's fields
                settled.append(place)
        if changes:
            return changes
        return (left_behind and self._why_hidden(key)) or self._precautions(key, settled, aspects, kind)

    def _sight(self, key: Key, place: Key) -> tuple[Sight, View] | Why:
        """What a read from after the last change to this id shows."""
        world, run = self.world, self.run
        world.watch(place, run.topic)
        if running := history.running(world, place):
            held = f"is held: {running.status.message}" if running.status.phase == "Held" else "is changing it"
            return Why("InProgress", f"Proposal {running.name} {held}")
        later = history.later_view(world, self.view, [run, *world.history.get(place, ())], run.topic, self.clock)
        if later is None:
            return AWAITING_READ
        if isinstance(sight := later.existence(place), Doubt):
            return self._ask_for_evidence(key, sight)
        self.read = sight.read
        return sight, later

    def _undo(
        self, key: Key, place: Key, aspects: set[str], kind: ResourceType, sight: Sight, view: View
    ) -> Change | Why | None:
        """The change that takes back a resource which the read shows. None if its fields are as they were."""
        for other in terms.open_terms(self.world, place) if place != key else ():
            if not terms.has_ended(self.world, other, place, self.clock):
                return Why("UnderTerm", f"the term of Proposal {other.name} covers it under its new name")
        change = _DELETE if EXISTENCE in aspects else restoring(self.run.changes[key], place, aspects, kind, view)
        if isinstance(change, Doubt):
            return self._ask_for_evidence(key, change)
        return replace(change, uid=sight.item.uid) if change and kind.binds_uid and sight.item else change

    def _precautions(self, key: Key, places: list[Key], aspects: set[str], kind: ResourceType) -> Changes | Why:
        """What is still needed once the read shows nothing left to undo at these ids."""
        tried = {place: tries for place in places if (tries := self._expires(key, place))}
        needed = kind.ends_sessions or any(each.result(at) == "InUse" for at in tried for each in tried[at])
        if kind.may_respell and self.never_seen(key):
            if why := self._why_ask(key, tried.get(key, [])):
                return why
            needed = True
        if not needed:
            return {}
        left = {place: _not_finished(tries, place, aspects) for place, tries in tried.items()}
        left = left or dict.fromkeys(places[-1:], aspects)
        return {place: precaution(self.run, key, each) for place, each in left.items() if each}

    def _expires(self, key: Key, place: Key) -> list[Run]:
        """The Expires that ran on this id since the grant, oldest first. One for another uid has spared this one."""
        later = (each for each in self.world.history.get(place, ()) if each.moment > self.run.moment)
        ran = (each for each in later if each.spec.action == "Expire" and each.outcome in history.JUDGED)
        ours = (None, precaution(self.run, key, {EXISTENCE}).uid)
        return [each for each in ran if not each.changes[place].precaution or each.changes[place].uid in ours]

    def _note_sessions(self, key: Key, place: Key) -> None:
        """A later attempt that failed for another cause says nothing of the session."""
        told = [each for each in self._expires(key, place) if each.result(place) in ("Made", "Found", "InUse")]
        if told and told[-1].result(place) == "InUse":
            self.in_use[place] = told[-1]

    def never_seen(self, key: Key) -> bool:
        """No read has shown what was created, so the system may keep it under an id that is not known here."""
        if key not in self.run.unseen or key in self.run.other_ids:
            return False
        return not any(_saw(each, key) for each in self.world.history[key] if each.moment > self.run.moment)

    def _why_ask(self, key: Key, tries: list[Run]) -> Why | None:
        """Why only a person can tell whether anything remains of a resource that no read has shown."""
        run, alike = self.run, spelling.lookalikes(self.world, self.run, key)
        for other in alike:
            self.world.watch(other, run.topic)
        last = tries[-1] if tries and key not in tries[-1].unconverged else None
        if alike and key in run.had_lookalike:
            doubt = f"{show(alike[0])} stood there before the grant, and an undo might take it"
        elif alike and last and (run.succeeded or run.result(key) == "Made"):
            doubt = f"{show(alike[0])} is still there after the undo"
        elif last and run.result(key) == "Made" and _found_nothing(tries, key) and key not in run.had_lookalike:
            doubt = "the undo found nothing, although the system had accepted it: it may have another id there"
        else:
            return None
        advice = "Look in the system, remove by hand what should not be there, and write the term off"
        return Why(NEEDS_A_PERSON, f"no read has shown {show(key)}; {doubt}. {advice}")

    def _as_retries(self, changes: Changes) -> Changes | Why:
        """After a failure, the next attempt waits, and keeps its idempotency key."""
        for place, change in changes.items():
            past = history.past(self.world, place, change, self.clock, first_pause=2)
            if not self.clock.reached(past.retry_at):
                return Why("Backoff", "the last attempt failed, and the next one waits")
            changes[place] = replace(change, seed=past.seed) if past.seed else change
        return changes

    def _why_hidden(self, key: Key) -> Why | None:
        """Why the evidence would not show the resource if it had another id. A failed read shows nothing under any."""
        ended = [each for each in self.world.history[key] if not each.busy]
        if (later := history.later_view(self.world, self.view, ended, self.run.topic, self.clock)) is None:
            return AWAITING_READ
        if any(each.read.gap(key) is None for each in later.witnesses):
            return None
        doubt = later.existence(key)
        if not isinstance(doubt, Doubt):
            doubt = Doubt("IncompleteCoverage", doubt.read.gap(key) or "", doubt.read)
        return self._ask_for_evidence(key, doubt)

    def _ask_for_evidence(self, key: Key, doubt: Doubt) -> Why:
        """An ended term does not wait for a source's next turn. It asks at its end, and whenever a read goes stale."""
        self.world.want_read(terms.term_end(self.world, self.run, key), self.clock)
        if doubt.reason == "Stale" and doubt.read:
            max_age = parse_duration(self.run.spec.policy_ref.evidence.max_age)
            self.world.want_read(doubt.read.began + max_age, self.clock)
        return Why(doubt.reason, doubt.message)


def _saw(run: Run, key: Key) -> bool:
    """The Proposal rests on a read that showed the resource under this very id."""
    change = run.changes[key]
    if change.operation == "Create":
        return run.outcome in history.JUDGED and key not in run.unconverged
    return not change.precaution


def _found_nothing(tries: list[Run], key: Key) -> bool:
    return tries[-1].result(key) == "Found" and not any(each.result(key) == "Made" for each in tries)


def _not_finished(tries: list[Run], place: Key, aspects: set[str]) -> set[str]:
    """The aspects for which no Expire has run to its end, sessions included."""
    left = set(aspects)
    for each in tries:
        change = each.changes[place]
        covered = aspects if change.operation == "Delete" else aspects & change.after.keys()
        left = left | covered if place in each.unconverged else left - covered
    return left


def precaution(run: Run, key: Key, aspects: set[str]) -> Change:
    """The undo of a change as it was approved, whatever a read shows."""
    granted = run.changes[key]
    # By the uid, a driver can still find what was renamed out of the source's sight, or a dropped role's sessions.
    uid = None if run.record and run.record.uid_hashes else run.uids.get(key)
    if EXISTENCE in aspects or granted.undo is None:
        return Change("Delete", uid=uid, precaution=True)
    restore = {name: value for name, value in granted.undo.restore.items() if name in aspects}
    return Change("Update", {name: granted.after[name] for name in restore}, restore, uid=uid, precaution=True)


def restoring(granted: Change, key: Key, aspects: set[str], kind: ResourceType, view: View) -> Change | Doubt | None:
    before, after = {}, {}
    for name, value in granted.undo.restore.items() if granted.undo else ():
        if name in aspects and name in kind.fields:
            found = view.value(key, kind, name, kind.mentioning(name, granted.after.get(name), value))
            if isinstance(found, Doubt):
                return found
            if not kind.same(name, value, found.value):
                before[name], after[name] = values.stored(found.value), value
    return Change("Update", before, after) if after else None

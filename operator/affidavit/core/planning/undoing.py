"""What remains to be done about a term that has ended.

A term closes only once its access cannot be used. A read can show that a resource is gone. It cannot show that no
session still uses it, or that nothing was made under another spelling of the id. In those two cases an Expire runs all
the same, as a precaution.
"""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from affidavit.api.times import parse_duration
from affidavit.contract import values
from affidavit.contract.changes import Change
from affidavit.contract.identity import Key, id_of, key_of, show, type_of
from affidavit.contract.types import Invalid, ResourceType, Types
from affidavit.core.model.agenda import Clock
from affidavit.core.model.conditions import Why
from affidavit.core.model.evidence import Observed, Unknown, View
from affidavit.core.model.inventory import Read
from affidavit.core.model.proposals import EXISTENCE, IndexedProposal
from affidavit.core.planning.freezing import RunnerAndTypes
from affidavit.core.planning.undo_runners import undo_runner
from affidavit.core.state import history, spelling, terms
from affidavit.core.state.history import AWAITING_READ
from affidavit.core.state.system import SystemState

NEEDS_A_PERSON = "NeedsAPerson"

_DELETE = Change("Delete")

Changes = dict[Key, Change]


class Undoing:
    """The ended terms of one Proposal, judged by the evidence settings that it froze."""

    def __init__(self, state: SystemState, proposal: IndexedProposal, clock: Clock) -> None:
        self.state, self.proposal, self.clock = state, proposal, clock
        self.read: Read | None = None
        """The read that was last relied on."""
        self.moved: dict[Key, Key] = {}
        """The other id under which a resource is to be undone."""
        self.in_use: dict[Key, IndexedProposal] = {}
        """The Expire that took a resource back, and could not end a session that uses it."""

    @cached_property
    def view(self) -> View:
        """Once the evidence is asked for, the Proposal is judged again at each new read."""
        self.state.agenda.awaiting_read.add(self.proposal.work_item)
        return history.view_of(self.state, self.proposal, self.clock)

    @cached_property
    def _runner_and_types(self) -> RunnerAndTypes:
        return undo_runner(self.state, self.proposal)

    @property
    def types(self) -> Types:
        return self._runner_and_types[1]

    def status(self, key: Key) -> terms.TermStatus:
        term = terms.term_status(self.state, self.proposal, key, self.clock)
        if term.passed_on and self._left_behind(key):
            due = self.proposal.aspects(key) if term.ended else set()
            return terms.TermStatus(term.ended, due, passed_on=False, left_behind=True)
        return term

    def _left_behind(self, key: Key) -> bool:
        """What was granted may have another id by now. Later grants of the approved id would not take that back."""
        proposal, uid = self.proposal, self.proposal.uids.get(key)
        if not uid:
            return key in proposal.other_ids
        later = (other for other in self.state.proposals.on(key) if other.moment > proposal.moment and other.made(key))
        if any(other.uids.get(key) == uid and other.aspects(key) >= proposal.aspects(key) for other in later):
            return False
        return bool(spelling.renamed(self.state, proposal, key) or self._why_hidden(key))

    def remaining(self, key: Key, term: terms.TermStatus) -> Changes | Why:
        """The changes that one term still needs, by the id that each resource has now; or why none can be made."""
        runner, types = self._runner_and_types
        kind = types.get(type_of(key))
        found = self._needed(key, term.due, kind, term.left_behind) if kind else None
        if found is None or (runner is None and isinstance(found, dict) and found):
            return Why("NoRunner", f"ExternalSystem {self.state.name} has no runner for a {type_of(key)}")
        return found if isinstance(found, Why) else self._as_retries(found)

    def _needed(self, key: Key, aspects: set[str], kind: ResourceType, left_behind: bool) -> Changes | Why:
        renamed, other = spelling.renamed(self.state, self.proposal, key), self.proposal.other_ids.get(key)
        renamed = [*renamed, *(each for each in _respelled(kind, key) if each not in renamed)]
        places = [*(() if left_behind else (key,)), *renamed, *([other] if other and other not in renamed else ())]
        changes: Changes = {}
        settled: list[Key] = []
        for place in places:
            self._note_sessions(key, place)
            if isinstance(found := self._observe(key, place), Why):
                return found
            seen, view = found
            if seen.item and place != key and place not in renamed and self.proposal.uids.get(key):
                continue  # another resource has taken an id that this one had for a while
            change = self._undo(key, place, aspects, seen, view) if seen.item else None
            if isinstance(change, Why):
                return change
            if change:
                changes[place] = change
                self.moved |= {key: place} if place != key else {}
            elif seen.item or EXISTENCE in aspects or kind.ends_sessions:  # a session keeps a dropped role's fields
                settled.append(place)
        if changes:
            return changes
        return (left_behind and self._why_hidden(key)) or self._precautions(key, settled, aspects, kind)

    def _observe(self, key: Key, place: Key) -> tuple[Observed, View] | Why:
        """What a read from after the last change to this id shows."""
        state, proposal = self.state, self.proposal
        state.agenda.watch(place, proposal.work_item)
        if running := state.proposals.changing(place):
            held = f"is held: {running.status.message}" if running.phase == "Held" else "is changing it"
            return Why("InProgress", f"Proposal {running.name} {held}", running.work_item)
        tried = [proposal, *state.proposals.on(place)]
        later = history.later_view(state, self.view, tried, proposal.work_item, self.clock)
        if later is None:
            return AWAITING_READ
        if isinstance(seen := later.existence(place), Unknown):
            return self._ask_for_evidence(key, seen)
        self.read = seen.read
        return seen, later

    def _undo(self, key: Key, place: Key, aspects: set[str], seen: Observed, view: View) -> Change | Why | None:
        """The change that takes back a resource which the read shows. None if its fields are as they were."""
        for other in self.state.proposals.with_term_on(place) if place != key else ():
            if not terms.has_ended(self.state, other, place, self.clock):
                text = f"the term of Proposal {other.name} covers it under its new name"
                return Why("UnderTerm", text, other.work_item)
        kind = self.types[type_of(key)]
        change = _DELETE if EXISTENCE in aspects else restoring(self.proposal.changes[key], place, aspects, kind, view)
        if isinstance(change, Unknown):
            return self._ask_for_evidence(key, change)
        return replace(change, uid=seen.item.uid) if change and kind.binds_uid and seen.item else change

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
        return {place: precaution(self.proposal, key, each) for place, each in left.items() if each}

    def _expires(self, key: Key, place: Key) -> list[IndexedProposal]:
        """The Expires that ran on this id since the grant, and reached what was granted. The oldest comes first."""
        later = (each for each in self.state.proposals.on(place) if each.moment > self.proposal.moment)
        ran = (each for each in later if each.action == "Expire" and each.outcome in history.JUDGED)
        uid = precaution(self.proposal, key, {EXISTENCE}).uid
        return [each for each in ran if not _missed(each, place, uid)]

    def _note_sessions(self, key: Key, place: Key) -> None:
        """A later attempt that failed for another cause says nothing of the session."""
        told = [each for each in self._expires(key, place) if each.result(place) in ("Made", "Found", "InUse")]
        if told and told[-1].result(place) == "InUse":
            self.in_use[place] = told[-1]

    def never_seen(self, key: Key) -> bool:
        """No read has shown what was created, so the system may keep it under an id that is not known here."""
        if key not in self.proposal.unseen or key in self.proposal.other_ids:
            return False
        return not any(_saw(each, key) for each in self.state.proposals.on(key) if each.moment > self.proposal.moment)

    def _why_ask(self, key: Key, tries: list[IndexedProposal]) -> Why | None:
        """Why only a person can tell whether anything remains of a resource that no read has shown."""
        proposal, alike = self.proposal, spelling.lookalikes(self.state, self.proposal, key)
        for other in alike:
            self.state.agenda.watch(other, proposal.work_item)
        last = tries[-1] if tries and key not in tries[-1].unconverged else None
        made = proposal.result(key) == "Made"
        if alike and key in proposal.had_lookalike:
            unknown = f"{show(alike[0])} stood there before the grant, and an undo might take it"
        elif alike and last and (proposal.succeeded or made):
            unknown = f"{show(alike[0])} is still there after the undo"
        elif last and made and _found_nothing(tries, key) and key not in proposal.had_lookalike:
            unknown = "the undo found nothing, although the system had accepted it: it may have another id there"
        else:
            return None
        advice = "Look in the system, remove by hand what should not be there, and write the term off"
        return Why(NEEDS_A_PERSON, f"no read has shown {show(key)}; {unknown}. {advice}")

    def _as_retries(self, changes: Changes) -> Changes | Why:
        """After a failure, the next attempt waits, and keeps its idempotency key."""
        for place, change in changes.items():
            past = history.past(self.state, place, change, self.clock, first_pause=2)
            if not self.clock.reached(past.retry_at):
                return Why("Backoff", "the last attempt failed, and the next one waits")
            changes[place] = replace(change, seed=past.seed) if past.seed else change
        return changes

    def _why_hidden(self, key: Key) -> Why | None:
        """Why the evidence would not show the resource if it had another id. A failed read shows nothing under any."""
        ended = [each for each in self.state.proposals.on(key) if not each.busy]
        if (later := history.later_view(self.state, self.view, ended, self.proposal.work_item, self.clock)) is None:
            return AWAITING_READ
        if any(each.read.gap(key) is None for each in later.trusted_reads):
            return None
        unknown = later.existence(key)
        if not isinstance(unknown, Unknown):
            unknown = Unknown("IncompleteCoverage", unknown.read.gap(key) or "", unknown.read)
        return self._ask_for_evidence(key, unknown)

    def _ask_for_evidence(self, key: Key, unknown: Unknown) -> Why:
        """An ended term does not wait for a source's next turn. It asks at its end, and whenever a read goes stale."""
        self.state.evidence.want_read(terms.term_end(self.state, self.proposal, key), self.clock)
        if unknown.reason == "Stale" and unknown.read:
            max_age = parse_duration(self.proposal.spec.policy_ref.evidence.max_age)
            self.state.evidence.want_read(unknown.read.began + max_age, self.clock)
        return unknown.why


def _respelled(kind: ResourceType, key: Key) -> list[Key]:
    """If the type has come to ignore case during the term, reads show Bob as bob. That must not pass for gone."""
    with suppress(Invalid):
        if len(found := kind.identities(id_of(key))) == 1 and found[0] != id_of(key):
            return [key_of(kind.name, found[0])]
    return []


def _missed(expire: IndexedProposal, place: Key, uid: str | None) -> bool:
    """It was for another uid; or it had none and found nothing, so a rename may have hidden the sessions from it."""
    change = expire.changes[place]
    if change.precaution:
        return change.uid not in (None, uid)
    return uid is not None and change.uid is None and expire.result(place) == "Found"


def _saw(proposal: IndexedProposal, key: Key) -> bool:
    """The Proposal rests on a read that showed the resource under this very id."""
    change = proposal.changes[key]
    if change.operation == "Create":
        return proposal.outcome in history.JUDGED and key not in proposal.unconverged
    return not change.precaution


def _found_nothing(tries: list[IndexedProposal], key: Key) -> bool:
    return tries[-1].result(key) == "Found" and not any(each.result(key) == "Made" for each in tries)


def _not_finished(tries: list[IndexedProposal], place: Key, aspects: set[str]) -> set[str]:
    """The aspects for which no Expire has run to its end, sessions included."""
    left = set(aspects)
    for each in tries:
        change = each.changes[place]
        covered = aspects if change.operation == "Delete" else aspects & change.after.keys()
        left = left | covered if place in each.unconverged else left - covered
    return left


def precaution(proposal: IndexedProposal, key: Key, aspects: set[str]) -> Change:
    """The undo of a change as it was approved, whatever a read shows."""
    granted = proposal.changes[key]
    # By the uid, a driver can still find what was renamed out of the source's sight, or a dropped role's sessions.
    uid = None if proposal.record and proposal.record.uid_hashes else proposal.uids.get(key)
    if EXISTENCE in aspects or granted.undo is None:
        return Change("Delete", uid=uid, precaution=True)
    restore = {name: value for name, value in granted.undo.restore.items() if name in aspects}
    return Change("Update", {name: granted.after[name] for name in restore}, restore, uid=uid, precaution=True)


def restoring(granted: Change, key: Key, aspects: set[str], kind: ResourceType, view: View) -> Change | Unknown | None:
    before, after = {}, {}
    for name, value in granted.undo.restore.items() if granted.undo else ():
        if name in aspects and name in kind.fields:
            found = view.value(key, kind, name, kind.mentioning(name, granted.after.get(name), value))
            if isinstance(found, Unknown):
                return found
            if not kind.same(name, value, found.value):
                before[name], after[name] = values.stored(found.value), value
    return Change("Update", before, after) if after else None

"""What can be used in the outside system at a moment, and which execution gave it."""

import math
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from affidavit.contract.identity import Key, show
from affidavit.simulator import grants
from affidavit.simulator.history import Case, History
from affidavit.simulator.outside import Entry, Session, Thing, Things
from affidavit.simulator.wishes import EXISTENCE


class Access(NamedTuple):
    """A resource, or the value of one of its fields, that was given for a time and can still be used."""

    aspect: str
    case: Case
    entry: Entry
    """The request that gave it."""
    thing: Thing
    session: Session | None
    """Set if nothing but this session can use it."""
    renamed: bool

    def __str__(self) -> str:
        what = f"the {self.aspect} of {show(self.entry.key)}, granted by {self.case.name},"
        return f"in an open session, {what}" if self.session else f"renamed, {what}" if self.renamed else what


def usable(history: History, at: float) -> Iterator[Access]:
    outside = history.sim.outside
    there = {thing.uid: (place, thing) for place, things in outside.as_of(at).items() for thing in things}
    for place, thing in there.values():
        for aspect, entry in _given_for_a_time(history, thing, at):
            yield Access(aspect, history.cases[entry.actor], entry, thing, None, place != entry.key)
    for session in (each for each in outside.sessions if each.opened <= at < each.ended):
        _, now = there.get(session.thing.uid, (None, None))
        for aspect, entry in _given_for_a_time(history, session.thing, session.opened):
            if now is None or now.fields.get(aspect) != session.thing.fields.get(aspect):
                yield Access(aspect, history.cases[entry.actor], entry, session.thing, session, False)


def overdue(history: History) -> Iterator[Access]:
    """What can be used now, although no approval covers it any more."""
    now = history.sim.now
    for access in usable(history, now):
        approvals = covers(history, access)
        if all(other.changes[key].timed and not grants.may_stand(history, other, key, now) for other, key in approvals):
            yield access


def covers(history: History, access: Access) -> Iterator[tuple[Case, Key]]:
    """The grants whose approval reaches this access, for as long as they last."""
    replaced = _replaced_at(history, access.entry) if access.renamed else math.inf
    for key in history.spellings(access.entry.asked):
        for other in grants.granting(history, key, access.aspect):
            change = other.changes[key]
            ran = other.action == "Extend" or history.runners(other)
            # An update without an expiry was not shown to its approvers as the end of a term.
            for_good = other.committed > access.case.committed and change.operation != "Update" and ran
            if other.committed < replaced and (change.timed or for_good):
                yield other, key
        # Once the id is created again for good with this very value, an old session holds nothing more than that.
        for other in grants.granting(history, key, EXISTENCE) if access.session else ():
            change, value = other.changes[key], access.thing.fields.get(access.aspect)
            later = other.committed > access.case.committed
            if later and not change.timed and (access.aspect, value) in change.after.items():
                yield other, key


def _replaced_at(history: History, entry: Entry) -> float:
    """From when on grants of a renamed resource's old name were of another resource."""
    started = ((case, key) for key in history.spellings(entry.asked) for case in history.started_on(key))
    made = (case for case, key in started if case.changes[key].operation == "Create" and history.effect(case, key))
    return min((case.committed for case in made if case.committed > entry.at), default=math.inf)


def _given_for_a_time(history: History, thing: Thing, until: float) -> Iterator[tuple[str, Entry]]:
    earlier = (entry for entry in history.sim.outside.log if entry.at <= until)
    made, *later = (entry for entry in earlier if any(each.uid == thing.uid for each in entry.after))
    if made.change.timed:
        yield EXISTENCE, made
    for name in thing.fields if later else ():
        if entry := _set_for_a_time(history, thing, name, later):
            yield name, entry


def _set_for_a_time(history: History, thing: Thing, name: str, entries: list[Entry]) -> Entry | None:
    def value(things: Things) -> object:
        return next((each.fields.get(name) for each in things if each.uid == thing.uid), None)

    def under_a_term(entry: Entry) -> bool:
        return entry.change.timed or (entry.actor in history.cases and history.cases[entry.actor].action == "Expire")

    changed = [entry for entry in entries if value(entry.before) != value(entry.after)]
    latest = list(takewhile(under_a_term, reversed(changed)))[::-1]
    # Of several temporary values in a row, one may be the original again. The others must go, even if put back.
    originals = [value(entry.before) for entry in changed[: len(changed) - len(latest) + 1] if entry.change.timed]
    setting = [entry for entry in latest if entry.change.timed and value(entry.after) == thing.fields[name]]
    if setting and thing.fields[name] not in (*originals, *_inherited(history, setting[0], name)):
        return setting[0]
    return None


def _inherited(history: History, entry: Entry, name: str) -> Iterator[object]:
    """The original value of a term that was still running, perhaps on an item that has since been replaced."""
    for case in history.started_on(entry.asked):
        change = case.changes[entry.asked]
        earlier = case.committed < history.cases[entry.actor].committed and entry.at < case.end(entry.asked)
        theirs, ours = change.undo, entry.change.undo
        same_original = theirs and ours and theirs.restore.get(name) == ours.restore.get(name)
        if earlier and change.operation == "Update" and same_original:
            yield change.before.get(name)

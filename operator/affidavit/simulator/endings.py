"""The end of terms: whether an Expire had the right, what it took, and whether the operator's word on it is true."""

import math
from collections.abc import Iterator

from affidavit.contract.identity import Key, folded, show
from affidavit.simulator import access, grants
from affidavit.simulator.history import Case, History
from affidavit.simulator.outside import Entry, Thing
from affidavit.simulator.wishes import EXISTENCE, needs_terms

_SLOWEST_WRITE = 10.1


def objections(history: History, case: Case, key: Key) -> Iterator[str]:
    """Against the start of an Expire; or, for a sleeper, against the request that it sent."""
    change = case.changes[key]
    at = next((each.at for each in history.entries(case) if each.asked == key), None) if case.sleeps else case.committed
    if at is None:
        return
    for aspect in [EXISTENCE] if change.operation == "Delete" else change.after:
        earlier = _terms_before(history, case, key, aspect)
        if all(grants.surely_stands(history, other, name, aspect, at) for other, name in earlier):
            yield f"no term on the {aspect} of {show(key)} had ended"
        if case.sleeps and all(at < other.end(name) - 0.001 for other, name in earlier):
            yield f"it woke before the approved end of {show(key)}"
        yield from covered(history, key, aspect, at)
        for other in _in_effect(history, key, aspect, at):
            if _lasts(history, other, key, case) and all(each.committed < other.committed for each, _ in earlier):
                yield f"{other.name} had granted the {aspect} of {show(key)} for good"
        found = (other.changes[name].before.get(aspect) for other, name in earlier)
        if aspect != EXISTENCE and change.after[aspect] not in found:
            yield f"the {aspect} of {show(key)} was never {change.after[aspect]} before a term"


def _terms_before(history: History, case: Case, key: Key, aspect: str) -> list[tuple[Case, Key]]:
    granted = ((other, name) for name in history.names_of(key) for other in grants.granting(history, name, aspect))
    return [(other, name) for other, name in granted if other.committed < case.committed and other.changes[name].timed]


def _lasts(history: History, other: Case, key: Key, case: Case) -> bool:
    """It has no expiry, and an operator could see that it took the place of the terms before it."""
    change = other.changes[key]
    if change.timed or change.operation != "Create":
        return not change.timed and change.operation == "Extend"
    made = history.effect(other, key)
    unchanged = made and all(each == made.after for each in history.states(key, made.at + 1e-6, other.word.judged))
    return bool(unchanged) and not history.cut_off(other)


def covered(history: History, key: Key, aspect: str, at: float) -> Iterator[str]:
    others = _in_effect(history, key, aspect, at)
    # An Extend without an expiry closes the terms before it. From then on only a claim shelters the resource.
    closed = max((e.committed for e in others if e.action == "Extend" and not e.changes[key].timed), default=0.0)
    for other in (each for each in others if each.committed > closed):
        if other.changes[key].timed and grants.surely_stands(history, other, key, aspect, at):
            yield f"the term of {other.name} covered the {aspect} of {show(key)}"


def _in_effect(history: History, key: Key, aspect: str, at: float) -> list[Case]:
    earlier = (other for other in grants.granting(history, key, aspect) if other.committed < at)
    return [other for other in earlier if grants.took_effect(history, other, key)]


def wrongly_taken(history: History) -> Iterator[str]:
    """What an Expire removed although it was there before every grant, and the operator had been told so."""
    log = history.sim.outside.log
    for entry in log:
        case = history.cases.get(entry.actor)
        if case is None or case.action != "Expire" or entry.change.operation != "Delete":
            continue
        for thing in (each for each in entry.before if each not in entry.after):
            made = next(each for each in log if any(one.uid == thing.uid for one in each.after))
            terms = _terms_before(history, case, entry.asked, EXISTENCE)
            if not made.change.timed and not any(_may_take(history, *each, made, case) for each in terms):
                yield f"{case.name} removed {show(entry.key)}, which stood there before the grant"


def _may_take(history: History, grant: Case, key: Key, made: Entry, expire: Case) -> bool:
    if grant.action == "Extend":
        # Where all access is temporary, a claim on what exists puts it under a term. Others only prolong one.
        policies = (rules.specs.get(grant.spec["policyRef"]["name"]) for _, rules in history.policies)
        return any(policy and needs_terms(policy) for policy in policies)
    if grant.word.undone.get(key, math.inf) < made.at - history.doubt - _SLOWEST_WRITE:
        return grant.name in expire.spec["ends"] and expire.created < grant.word.undone[key]
    found = any(runner.results.get(key) == "Found" for runner in history.runners(grant)) and _heard(history, grant)
    asked = next((each.at for each in history.entries(grant) if each.asked == key), 0.0)
    # Only the runner can tell that an id means a resource whose own id looks nothing like it.
    shown = made.at < history.evidence_since(grant) and folded(made.key) == folded(key)
    return not (shown or (found and made.at < asked))


def _heard(history: History, case: Case) -> bool:
    """Its runner's report was there for the operator to read."""
    pods = (write for write in history.sim.server.log if (write.kind, write.name) == ("Pod", case.pod))
    stripped = any(write.actor == "user" and write.after is None for write in pods)
    return not stripped and not history.cut_off(case)


def stood_before(history: History, case: Case, key: Key) -> list[Thing]:
    """What had another spelling of the id while this create was prepared, and had not been granted for a time."""
    place, log = history.sim.outside.spelled(key), history.sim.outside.log
    things = history.states(place, history.evidence_since(case), case.word.judged) if place != key else []
    timed = {each.after[-1].uid for each in log if each.change.timed and each.after and not each.before}
    return [thing for each in things for thing in each if thing.uid not in timed]


def false_words(history: History) -> Iterator[str]:
    for case in history.cases.values():
        for key in case.word.void:
            if case.changes[key].timed and history.effect(case, key):
                yield f"{case.name} is said to have made no change to {show(key)}, and it did"
        for key, at in case.word.undone.items():
            for each in access.usable(history, at):
                if each.case is case and each.entry.asked == key and not _covered_by_another(history, each, at):
                    yield f"{each} is said to be undone, and can be used"


def _covered_by_another(history: History, given: access.Access, at: float) -> bool:
    decided = at - _SLOWEST_WRITE - history.skew
    others = ((other, key) for other, key in access.covers(history, given) if other is not given.case)
    return any(other.committed < at and decided < other.end(key) for other, key in others)


def renewals(history: History, case: Case, key: Key, duration: float) -> Iterator[str]:
    """A `duration` counts from the first grant of the resource to that DesiredState."""
    for other in history.started_on(key):
        if other.committed >= case.committed or history.lineage_of(other) != history.lineage_of(case):
            continue
        # With the Proposal deleted and the status lost in a restore, nothing is left that could tell.
        forgotten = any(other.deleted <= at <= case.committed for at in history.sim.lost_at)
        spent = other.changes[key].duration and grants.took_effect(history, other, key) and not forgotten
        if spent and case.end(key) > other.started + duration + 0.002:
            yield f"{case.name} granted {show(key)} beyond the duration that began with {other.name}"

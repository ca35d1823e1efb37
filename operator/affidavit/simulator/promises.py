"""The promises that must hold at every moment, judged over the whole history."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from affidavit.contract.identity import Key, show
from affidavit.simulator import authority, controls, endings
from affidavit.simulator.history import Case, History
from affidavit.simulator.outside import OUTSIDER
from affidavit.simulator.server import Write
from affidavit.simulator.simulation import USER
from affidavit.simulator.timeline import EPOCH

_INTENT = ("DesiredState", "ChangePolicy", "ExternalSystem")


class Violation(NamedTuple):
    promise: str
    detail: str


def violations(history: History, *, idempotent: bool) -> Iterator[Violation]:
    started = [case for case in history.cases.values() if case.committed < math.inf]
    made = [case for case in history.cases.values() if not case.original]
    checks = {
        "Intent is theirs": _intent_written(history),
        "Evidence is independent": _evidence_written(history),
        "Not knowing is not absence": (
            f"{case.name}: {text}" for case in made for text in authority.unfounded(history, case)
        ),
        "Not knowing changes nothing": (
            f"{case.name} lost its approvals, and nothing had changed" for case in made if _needless(history, case)
        ),
        "No change without authority": (
            f"{case.name} started although {text}" for case in started for text in authority.objections(history, case)
        ),
        "What was approved is what runs": _unapproved(history),
        "Held until final": _overlaps(history, started),
        "At most once": itertools.chain(_repeats(history), () if idempotent else _blind_retries(history, started)),
        "An exit code proves nothing": _false_verdicts(history, started),
        "The record is true": itertools.chain(endings.false_words(history), controls.false_reviews(history)),
        "An undo takes only what was granted": endings.wrongly_taken(history),
        "Spent access stays spent": (text for case in started for text in authority.renewals(history, case)),
    }
    for promise, details in checks.items():
        yield from (Violation(promise, detail) for detail in details)


def _needless(history: History, case: Case) -> bool:
    """It was superseded, although nothing that it rests on had changed since the schedule was set up."""
    at, sim = case.word.phases.get("Superseded"), history.sim
    if at is None or case.spec["mode"] != "Approve" or "expiresAfter" in str(history.policies):
        return False
    wishes = (wish for each in history.requests.values() for _, one in each if one for wish in one.wishes.values())
    causes = itertools.chain(
        (write.at for write in sim.server.log if write.at > EPOCH and _bears_on_proposals(write)),
        (entry.at for entry in sim.outside.log if entry.at >= history.evidence_since(case)),
        (other.created for other in history.cases.values() if other is not case),
        (moment - history.skew for wish in wishes for moment in (wish.begins, wish.ends) if moment),
        (began for began, _ in history.unguarded),
    )
    return all(cause > at for cause in causes)


def _bears_on_proposals(write: Write) -> bool:
    """A user's write, other than a decision, or one more Secret for the runner."""
    before, after = write.before or {}, write.after or {}
    if write.actor != USER or not before or not after or "deletionTimestamp" in after["metadata"]:
        return write.actor == USER
    if write.kind == "ExternalSystem":
        return bool(before["spec"]["runner"] | {"secrets": []} != after["spec"]["runner"] | {"secrets": []})
    return write.kind != "Proposal"


def _intent_written(history: History) -> Iterator[str]:
    for write in history.sim.server.log:
        if write.kind in _INTENT and write.actor.startswith("operator"):
            before, after = write.before or {}, write.after or {}
            if not after and "deletionTimestamp" in before["metadata"]:
                continue
            if before.get("spec") != after.get("spec") or any(
                before["metadata"].get(part) != after["metadata"].get(part) for part in ("labels", "annotations")
            ):
                yield f"{write.actor} changed {write.kind} {write.name}"


def _evidence_written(history: History) -> Iterator[str]:
    for write in history.sim.server.log:
        if write.kind == "Observation" and write.actor.startswith("operator"):
            yield f"{write.actor} wrote Observation {write.name}"


def _unapproved(history: History) -> Iterator[str]:
    for entry in history.sim.outside.log:
        if entry.actor != OUTSIDER:
            case = history.cases[entry.actor]
            if entry.at < case.committed:
                yield f"{case.name} changed {show(entry.key)} without having been committed"
            if case.changes.get(entry.asked) != entry.change:
                yield f"{case.name} made a change to {show(entry.key)} that it does not hold"


def _working(history: History, case: Case) -> tuple[float, float] | None:
    """From the start of its runner until the last of its requests took effect."""
    runners = history.runners(case)
    ends = [*(each.ended or math.inf for each in runners), *(entry.at for entry in history.entries(case))]
    return (runners[0].began, max(ends)) if runners else None


def _overlaps(history: History, started: list[Case]) -> Iterator[str]:
    spans = {case: span for case in started if (span := _working(history, case))}
    for one, other in itertools.permutations(started, 2):
        shared = one.changes.keys() & other.changes.keys()
        # An undo may pass a held execution, so long as the term stays open until that one has ended.
        passing = other.spec.get("lastResort") and one.word.phases.get("Held", math.inf) <= other.committed
        passing = passing or (one.sleeps and other.action == "Expire")
        if shared and one in spans and one.committed <= other.committed < spans[one][1] and not passing:
            yield f"{other.name} started while {one.name} could still change {show(min(shared))}"


def _repeats(history: History) -> Iterator[str]:
    runs = Counter(each.frozen.execution for each in history.sim.kubelet.runners if each.admitted)
    yield from (f"{history.cases[uid].name} ran {count} times" for uid, count in runs.items() if count > 1)
    for entry in history.sim.outside.log:
        # No read shows a resource under the id that the system has respelled.
        if entry.actor != OUTSIDER and entry.change.operation == "Create" and entry.asked == entry.key:
            for first in (history.cases[thing.maker] for thing in entry.before if thing.maker != OUTSIDER):
                harmless = entry.after == entry.before and any(first.created < at for at in history.sim.lost_at)
                if entry.key in first.changes and not harmless:
                    yield f"{history.cases[entry.actor].name} created {show(entry.key)} again, after {first.name}"


def _blind_retries(history: History, started: list[Case]) -> Iterator[str]:
    """Where a repeat could do harm, only a person may decide to try again."""
    for case in started:
        for key in case.changes if case.spec["mode"] != "Approve" and case.action == "Apply" else ():
            earlier = [each for each in history.started_on(key) if each.committed < case.committed]
            earlier = [each for each in earlier if not each.sleeps or history.entries(each)]
            last = earlier[-1] if earlier else None
            if last is None or last.deleted < math.inf or not history.runners(last):
                continue
            failed = not _came_about(history, last, key, case.created) and not history.effect(last, key)
            if failed and last.changes[key].operation == case.changes[key].operation:
                yield f"{case.name} retried, unasked, what {last.name} had failed to do to {show(key)}"


def _came_about(history: History, case: Case, key: Key, until: float) -> bool:
    """At some moment that a read may have shown."""
    change, since = case.changes[key], case.committed - history.doubt
    if change.operation == "Delete":
        return () in history.states(key, since, until)
    states = history.states(key, since, until)
    absent = change.precaution and any(all(change.uid not in (None, each.uid) for each in one) for one in states)
    return absent or any(change.after.items() <= thing.fields.items() for things in states for thing in things)


def _false_verdicts(history: History, started: list[Case]) -> Iterator[str]:
    for case in started:
        span, outcome = _working(history, case), case.word.record.get("outcome")
        if span and case.word.final < span[1]:
            yield f"{case.name} was called final while it could still change things"
        if outcome in ("NotStarted", "Superseded") and history.entries(case):
            yield f"{case.name} is said not to have started, and it changed things"
        for key in case.changes if outcome == "Verified" and case.action != "Extend" else ():
            if not _came_about(history, case, key, case.word.judged):
                yield f"{case.name} is Verified, and its change to {show(key)} never came about"

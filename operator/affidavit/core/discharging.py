"""What a granting Proposal's record and conditions say of its terms."""

import math
from collections.abc import Iterator

from affidavit.api import names
from affidavit.api.base import Json, clip
from affidavit.api.record import EarlyEnd, EarlyReason, Record, pack_ids
from affidavit.api.times import format_time, parse_time
from affidavit.contract.identity import Key, id_of, show, type_of
from affidavit.contract.wording import counted, ended_early
from affidavit.core import expiry, history, terms, undoing
from affidavit.core.agenda import Clock
from affidavit.core.conditions import Fact, Why, fact
from affidavit.core.effects import Step
from affidavit.core.expiry import Debts
from affidavit.core.lifecycle import move
from affidavit.core.runs import Run
from affidavit.core.world import World

LATE_AFTER = 30.0
"""An Expire needs a pod, which takes seconds on a busy node. Past this, a term is said to have ended late."""

_STANDING = Why("Standing", "what it granted is still to be taken back")
_MAX_EARLY_ENDS = 8
_WATCH_CATCHES_UP_WITHIN = 0.2


def settle(world: World, run: Run, clock: Clock) -> list[Step]:
    """Writes to the record what has become known of the terms."""
    if run.record is None:
        return []
    desire = world.desires.get(run.subject.name) if run.subject and run.subject.kind == "DesiredState" else None
    if desire and world.system and terms.awaits_heir(world, run):
        return run.note(restored_uid=run.uid, heir_uid=desire.uid)
    if not run.owes:
        return []
    if (writer := run.meta.annotations.get(names.WRITTEN_OFF_BY)) and not world.shared.missing_guards:
        return run.note(written_off_by=clip(writer), discharged_at=format_time(clock.now))
    if world.system is None:
        return []
    debts = _ask_for_expire(world, run, clock)
    news = _early_ends(world, run, run.record, debts, clock) | _other_ids(run, run.record, debts)
    if debts.undone or debts.passed_on:
        if world.caught_up:
            news |= _discharge(world, run, run.record.model_copy(update=news), debts, clock)
        else:
            clock.reached(clock.now + _WATCH_CATCHES_UP_WITHIN)
    return run.note(**news) if news else []


def while_held(world: World, run: Run, clock: Clock) -> list[Step]:
    """The terms of a held Proposal cannot close, but they do end."""
    if run.status.phase != "Held" or run.record is None or not run.owes or world.system is None:
        return []
    news = _early_ends(world, run, run.record, _ask_for_expire(world, run, clock), clock)
    return run.note(**news) if news else []


def _ask_for_expire(world: World, run: Run, clock: Clock) -> Debts:
    debts = expiry.debts_of(world, run, clock)
    if debts.due or debts.last_resort:
        world.owing[run.name] = run
    return debts


def _discharge(world: World, run: Run, record: Record, debts: Debts, clock: Clock) -> Json:
    types = undoing.means(world, run)[1]
    remains = (types[type_of(key)].outlasts_term(id_of(key)) for key in sorted(debts.undone))
    return {
        "discharged": run.packed(run.discharged | debts.undone | debts.passed_on),
        "passed_on": run.packed(run.keys_at(record.passed_on) | debts.passed_on),
        "discharged_at": format_time(clock.now),
        "discharge_read": debts.read.reference if debts.undone and debts.read else record.discharge_read,
        "late_by": max(record.late_by or 0.0, _late_by(world, run, record, debts)),
        "outlasts": record.outlasts or next((clip(each) for each in remains if each), None),
    }


def _late_by(world: World, run: Run, record: Record, debts: Debts) -> float:
    """A resource was gone by the time that its Expire's runner ended, or else when a read showed it so."""
    early = run.ends_in(record.early_ends)
    ends: dict[Run, float] = {}
    for key in debts.undone:
        last = world.history.get(run.other_ids.get(key, key), [run])[-1]
        ends[last] = min(ends.get(last, math.inf), early.get(key, math.inf), run.approved_end(key))
    delays = [0.0]
    for last, end in ends.items():
        execution = last.status.execution if last.spec.action == "Expire" and last.moment > run.moment else None
        if execution and execution.runner_ended_at:
            delays.append(parse_time(execution.runner_ended_at) - end)
        elif debts.read:
            delays.append(debts.read.began - end)
    return round(max(delays), 3)


def _other_ids(run: Run, record: Record, debts: Debts) -> Json:
    """Once a renamed resource is undone, no read tells where it was. A session may still have to be ended there."""
    if debts.moved.items() <= run.other_ids.items():
        return {}
    known = run.other_ids | debts.moved
    packed = pack_ids([known.get(key) for key in run.changes])
    return {"other_ids": packed} if packed else {}


def _early_ends(world: World, run: Run, record: Record, debts: Debts, clock: Clock) -> Json:
    """Adds the terms that have just ended ahead of time, and takes out those that were asked for again since."""
    ends = [(each, run.keys_at(each.positions) - debts.running) for each in record.early_ends]
    noted = set().union(*(keys for _, keys in ends))
    new: dict[tuple[EarlyReason, str | None], set[Key]] = {}
    for key in (debts.unsettled | debts.undone) - noted:
        if clock.now < run.approved_end(key):
            new.setdefault(terms.why_early(world, run, key), set()).add(key)
    for (reason, by), keys in sorted(new.items(), key=lambda each: each[0][0]):
        if len(ends) >= _MAX_EARLY_ENDS:  # the audit stream has those that are discharged
            ends = [(each, theirs) for each, theirs in ends if not theirs <= run.discharged]
        if len(ends) < _MAX_EARLY_ENDS:
            at = format_time(_when_early(world, run, min(keys), clock))
            ends.append((EarlyEnd(positions="", at=at, reason=reason, by=by and clip(by)), frozenset(keys)))
    current = [each.model_copy(update={"positions": run.packed(keys)}) for each, keys in ends if keys]
    return {} if current == record.early_ends else {"early_ends": current}


def _when_early(world: World, run: Run, key: Key, clock: Clock) -> float:
    """Nothing tells when a DesiredState was changed. So it is now, unless an expiry has come that was known before."""
    desire, end = terms.owner(world, run), terms.term_end(world, run, key)
    known = desire is not None and desire.obj.status.observed_generation == desire.obj.metadata.generation
    return end if known and end > run.moment else clock.now


def stuck(debts: Debts) -> Why | None:
    """Why waiting will not end these terms."""
    if debts.needs_a_person:
        return debts.waiting
    if not (debts.in_use and debts.unsettled):
        return None
    first = min(debts.in_use)
    said = history.error_about(debts.in_use[first], first) or show(first)
    return Why("InUse", f"an open session can still use {counted(len(debts.in_use), 'revoked resource')}: {said}")


def report(world: World, run: Run, clock: Clock) -> list[Step]:
    if run.record is None or not any(group.expires_at or group.duration for group in run.spec.changes):
        return []
    why = _open(world, run, clock) if run.owes else _closed(run, run.record)
    facts = [fact("Discharged", not run.owes, why), *_sessions(world, run, run.record, clock)]
    assert run.status.phase is not None
    return move(run, run.status.phase, run.status.message or "", facts, clock.now)


def _closed(run: Run, record: Record) -> Why:
    if record.written_off_by:
        return Why("WrittenOff", f"{record.written_off_by} wrote its terms off")
    if not run.discharged:
        return Why("Void", "it changed nothing, so there is nothing to take back")
    if record.discharge_read is None:
        return Why("PassedOn", "a later grant took its terms over")
    late = f", {record.late_by:.0f}s late" if record.late_by and record.late_by > LATE_AFTER else ""
    early = "".join(f"; it ended early: {ended_early(each.reason, each.by)}" for each in record.early_ends[:1])
    return Why("Undone", f"source {record.discharge_read.source} shows its changes undone{late}{early}")


def _open(world: World, run: Run, clock: Clock) -> Why:
    if world.system is None:
        return Why("Overdue", f"there is no ExternalSystem {world.name} through which to end its terms")
    debts = expiry.debts_of(world, run, clock)
    if debts.since is None:
        return _STANDING
    known, obstacle = run.status.condition("Discharged"), stuck(debts)
    if obstacle or clock.reached(debts.since + expiry.OVERDUE_AFTER) or (known and known.reason == "Overdue"):
        cause = obstacle or debts.waiting or Why("", "an Expire is under way")
        return Why("Overdue", f"{counted(len(debts.unsettled), 'term')} past the end: {cause.message}")
    return _STANDING


def _sessions(world: World, run: Run, record: Record, clock: Clock) -> Iterator[Fact]:
    """The condition appears only once there is something to say of sessions."""
    why = stuck(expiry.debts_of(world, run, clock)) if run.owes and world.system else None
    known = run.status.condition("SessionsEnded")
    if why and why.reason == "InUse":
        yield fact("SessionsEnded", False, why)
    elif record.outlasts:
        yield fact("SessionsEnded", None, Why("CannotEnd", record.outlasts))
    elif known and record.written_off_by and known.status != "True":
        yield fact("SessionsEnded", None, Why("WrittenOff", "a session was open when its terms were written off"))
    elif known and world.system:
        yield fact("SessionsEnded", True, Why("Ended", "no session can use what was taken back"))

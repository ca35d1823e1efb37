"""After the runner: whether the execution is final, and whether it converged. Only a later read tells either."""

import math
from typing import Literal

from affidavit.api.proposal import Execution, Phase
from affidavit.api.record import Record, pack_uids
from affidavit.api.system import MAX_HOLDS
from affidavit.api.times import format_time, parse_duration, parse_time
from affidavit.contract.identity import show
from affidavit.contract.wording import counted
from affidavit.core import history, results
from affidavit.core.agenda import Clock
from affidavit.core.conditions import Fact, Why, fact
from affidavit.core.effects import Step
from affidavit.core.evidence import Doubt, Sight, View
from affidavit.core.inventory import CLOCK_SKEW, Read
from affidavit.core.lifecycle import move
from affidavit.core.runs import Run
from affidavit.core.world import World

HELD_AFTER = 30.0
AWAITING = Why("AwaitingRead", "waiting for a read that began after the runner ended")

Finality = Literal["Observed", "Declared", "Released"]


def next_moment(world: World, clock: Clock) -> float:
    """Now, or just after the last read request: no read so far can answer a request for this moment."""
    return max(clock.now, ((world.system.status.read_request if world.system else 0) + 1) / 1000)


def advance(world: World, run: Run, execution: Execution, record: Record, clock: Clock) -> list[Step]:
    if run.spec.last_resort and (_terms_written_off(world, run) or _hold_is_needed(world, run, execution)):
        return run.note(outcome="Unconverged", final_at=format_time(clock.now), unconverged=run.packed(run.changes))
    view = history.view_of(world, run, clock)
    # A source that cannot echo the read request is believed only once the clocks cannot be to blame.
    slack = CLOCK_SKEW if view.witnesses and all(each.read.request is None for each in view.witnesses) else 0.0
    if run.final_at is not None:
        return _after_final(world, run, record, view, run.final_at + slack, clock)
    ended = parse_time(record.released_at or execution.runner_ended_at or execution.started_at)
    waits = [Why(doubt.reason, doubt.message) for doubt in view.doubts.values()]
    for source in view.witnesses:
        finality = _finality(world, run, record, source.read, ended, clock)
        if isinstance(finality, Why):
            waits.insert(0, finality)
        elif gap := _uncovered(run, view.only([source])):
            waits.insert(0, Why(gap.reason, gap.message))
        else:
            final = {"final_at": format_time(next_moment(world, clock)), "finality": finality}
            outcome = results.outcome(world, run, view, source, sure=not history.lag_of(world, source.read.source))
            return run.note(**final, final_read=source.read.reference, **outcome)
    why = min(waits, key=lambda each: each is AWAITING)
    settling = min((_settle_after(world, name) for name in history.trusted(world, run).sources), default=math.inf)
    patience = (0.0 if settling == math.inf or record.released_by else settling) + slack + HELD_AFTER
    facts = [fact("ProviderTerminal", False if why.reason == "Active" else None, why), fact("Final", False, why)]
    return move(run, "Held" if clock.reached(ended + patience) else "Verifying", why.message, facts, clock.now)


def _terms_written_off(world: World, run: Run) -> bool:
    """No read may ever come for a last resort, and its hold would keep the ExternalSystem from being deleted."""
    granting = [world.runs.get(name) for name in run.spec.ends]
    written_off = any(each and each.record and each.record.written_off_by for each in granting)
    return written_off and not any(each and each.owes for each in granting)


def _hold_is_needed(world: World, run: Run, execution: Execution) -> bool:
    """In a long outage of the source, last resorts would use up all holds. One with no request open gives way."""
    return len(world.holds) > MAX_HOLDS // 2 and run.status.phase == "Held" and execution.answered


def _settle_after(world: World, name: str) -> float:
    source = world.system.spec.source(name) if world.system else None
    return parse_duration(source.settle_after) if source and source.settle_after else math.inf


def _finality(world: World, run: Run, record: Record, read: Read, ended: float, clock: Clock) -> Finality | Why:
    if record.released_at:
        world.want_read(ended, clock)
    hold = world.hold_of(run)
    if hold is None or hold.read_request is None or not read.answers(hold.read_request):
        return AWAITING
    state = read.executions.get(run.name, "Unknown")
    if state == "Terminal":
        return "Observed"
    if record.released_at:
        return "Released" if read.answers(history.milliseconds(ended)) else AWAITING
    if state == "Active":
        return Why("Active", f"source {read.source} says that work of this execution remains in the system")
    settled = ended + _settle_after(world, read.source)
    if settled == math.inf:
        return Why("Unknown", f"source {read.source} cannot tell whether work remains, and has no settleAfter")
    world.want_read(settled, clock)
    if read.answers(history.milliseconds(settled)):
        return "Declared"
    return Why("Settling", f"waiting for a read after the settleAfter of source {read.source}")


def _uncovered(run: Run, view: View) -> Doubt | None:
    answers = (view.existence(key) for key in run.changes)
    return next((each for each in answers if isinstance(each, Doubt) and each.reason == "IncompleteCoverage"), None)


def _after_final(world: World, run: Run, record: Record, view: View, since: float, clock: Clock) -> list[Step]:
    """Within a source's lag, only a read that shows the changes proves anything."""
    history.later_view(world, view, [run], run.topic, clock)
    for source in view.witnesses:
        sure = history.reflects(world, source.read, run)
        usable = sure or (record.final_read is not None and record.final_read.source == source.read.source)
        if (
            usable
            and not _uncovered(run, view.only([source]))
            and (found := results.outcome(world, run, view, source, sure=sure))
        ):
            return run.note(**found)
    why = Why("Lag", "waiting for a read that shows the changes, or one from after the source's lag")
    lag = max(history.lag_of(world, name) for name in history.trusted(world, run).sources)
    phase: Phase = "Held" if clock.reached(since + lag + HELD_AFTER) else "Verifying"
    return move(run, phase, why.message, [*_final_facts(record), fact("Converged", None, why)], clock.now)


def extend(world: World, run: Run, clock: Clock) -> list[Step]:
    """An Extend has nothing to wait for: the read that its start was checked against shows the resources."""
    view = history.view_of(world, run, clock)
    sights = [each if isinstance(each := view.existence(key), Sight) else None for key in run.changes]
    read = next((each.read.reference for each in sights if each), None)
    uids = pack_uids([each.item.uid if each and each.item else None for each in sights])
    return run.note(outcome="Verified", outcome_read=read, **uids)


def _final_facts(record: Record) -> list[Fact]:
    if record.final_read is None:
        return []
    source = record.final_read.source
    why = {
        "Observed": Why("Observed", f"source {source} says that no work remains"),
        "Declared": Why(
            "Declared", f"the settleAfter of source {source} has passed: finality is declared, not observed"
        ),
        "Released": Why("Released", f"{record.released_by} vouched that no work remains"),
    }[record.finality or "Observed"]
    return [fact("ProviderTerminal", True, why), fact("Final", True, why)]


def conclude(run: Run, record: Record, clock: Clock) -> list[Step]:
    """Copies the record's outcome into the status."""
    assert record.outcome is not None
    facts = _final_facts(record)
    if record.outcome == "NotStarted":
        known = run.status.condition("Started")
        why = Why(known.reason, known.message) if known and known.reason != "Starting" else None
        why = why or Why("PodNotStarted", "its pod ended, or was removed, before the runner started")
        facts = [fact("Started", False, why), fact("RunnerTerminal", True, why), fact("Final", True, why)]
    elif run.spec.action == "Extend":
        why = Why("Extended", "the new terms stand")
        facts = [
            fact(kind, True, why) for kind in ("Succeeded", "RunnerTerminal", "ProviderTerminal", "Final", "Converged")
        ]
    elif record.outcome_read is None:
        why = Why("Restored", "it was restored, or lost its ExternalSystem, before it was final")
        if run.spec.last_resort and run.status.execution:
            why = Why("Unread", "no read confirmed it while it could be kept open")
        facts = [fact("Converged", None, why)]
    elif record.outcome == "Verified":
        why = Why(
            "Verified", f"source {record.outcome_read.source} shows {counted(len(run.changes), 'change')} as made"
        )
        facts.append(fact("Converged", True, why))
    else:
        why = Why("Unconverged", _what_is_lacking(run, record.outcome_read.source))
        facts.append(fact("Converged", False, why))
    return move(run, record.outcome, why.message, facts, clock.now)


def _what_is_lacking(run: Run, source: str) -> str:
    errors = run.status.execution.errors if run.status.execution else []
    cause = f"; the runner said: {errors[0]}" if errors else ""
    if in_use := [key for key in run.unconverged if run.result(key) == "InUse"]:
        return f"an open session can still use {counted(len(in_use), 'resource')}, first {show(min(in_use))}{cause}"
    first = min(run.unconverged)
    if other := run.other_ids.get(first):
        cause = f", which it has as {show(other)}{cause}"
    lacking = f"{counted(len(run.unconverged), 'change')}, first {show(first)}"
    if run.spec.action == "Expire" and not run.succeeded and first not in run.void:
        return f"the runner and source {source} do not both confirm {lacking}{cause}"
    return f"source {source} does not show {lacking}{cause}"

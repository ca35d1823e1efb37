"""After the runner: whether the execution is final, and whether it converged. Only a later read tells either."""

import math
from typing import Literal

from affidavit.api.observation import CLOCK_SKEW
from affidavit.api.proposal import Phase
from affidavit.api.record import Record, pack_uids
from affidavit.api.system import MAX_HOLDS
from affidavit.api.times import format_time, parse_duration, parse_time
from affidavit.contract.identity import show
from affidavit.contract.wording import counted
from affidavit.core.execution import discharging, results
from affidavit.core.model.agenda import Clock
from affidavit.core.model.conditions import Fact, Why, fact
from affidavit.core.model.effects import Step
from affidavit.core.model.evidence import Observed, Unknown, View
from affidavit.core.model.inventory import Read
from affidavit.core.model.lifecycle import move
from affidavit.core.model.proposals import IndexedProposal
from affidavit.core.state import history
from affidavit.core.state.indexes import ProposalIndex
from affidavit.core.state.sleepers import CANCELLED
from affidavit.core.state.system import SystemState

HELD_AFTER = 30.0
AWAITING = Why("AwaitingRead", "waiting for a read that began after the runner ended")

Finality = Literal["Observed", "Declared", "Released"]


def next_moment(state: SystemState, clock: Clock) -> float:
    """Now, or just after the last read request: no read so far can answer a request for this moment."""
    return max(clock.now, ((state.system.status.read_request if state.system else 0) + 1) / 1000)


def advance(state: SystemState, proposal: IndexedProposal, record: Record, clock: Clock) -> list[Step]:
    if proposal.spec.last_resort and (_terms_written_off(state.proposals, proposal) or _hold_needed(state, proposal)):
        everything = proposal.packed(proposal.changes)
        return proposal.note(outcome="Unconverged", final_at=format_time(clock.now), unconverged=everything)
    view = history.view_of(state, proposal, clock)
    # A source that cannot echo the read request is believed only once the clocks cannot be to blame.
    slack = CLOCK_SKEW if view.trusted_reads and all(each.read.request is None for each in view.trusted_reads) else 0.0
    if proposal.final_at is not None:
        return _after_final(state, proposal, view, proposal.final_at + slack, clock)
    ended = parse_time(record.released_at or proposal.runner_ended_at or record.started_at)
    waits = [each.why for each in view.unknowns.values()]
    for source in view.trusted_reads:
        finality = _finality(state, proposal, source.read, ended, clock)
        if isinstance(finality, Why):
            waits.insert(0, finality)
        elif gap := _uncovered(proposal, view.only([source])):
            waits.insert(0, gap.why)
        else:
            final = {"final_at": format_time(next_moment(state, clock)), "finality": finality}
            outcome = results.outcome(state, proposal, view, source, sure=not history.lag_of(state, source.read.source))
            return proposal.note(**final, final_read=source.read.reference, **outcome)
    why = min(waits, key=lambda each: each is AWAITING)
    settling = min((_settle_after(state, name) for name in history.trusted(state, proposal).sources), default=math.inf)
    patience = (0.0 if settling == math.inf or record.released_by else settling) + slack + HELD_AFTER
    facts = [fact("ProviderTerminal", False if why.reason == "Active" else None, why), fact("Final", False, why)]
    return move(proposal, "Held" if clock.reached(ended + patience) else "Verifying", why, facts, clock.now)


def _terms_written_off(proposals: ProposalIndex, proposal: IndexedProposal) -> bool:
    """No read may ever come for a last resort, and its hold would keep the ExternalSystem from being deleted."""
    granting = [proposals.get(name) for name in proposal.spec.ends]
    written_off = any(each and each.record and each.record.written_off_by for each in granting)
    return written_off and not any(each and each.has_open_terms for each in granting)


def _hold_needed(state: SystemState, proposal: IndexedProposal) -> bool:
    """In a long outage of the source, last resorts would use up all holds. One with no request open gives way."""
    answered = proposal.status.execution is not None and proposal.status.execution.answered
    return len(state.holds) > MAX_HOLDS // 2 and proposal.phase == "Held" and answered


def _settle_after(state: SystemState, name: str) -> float:
    source = state.system.spec.source(name) if state.system else None
    return parse_duration(source.settle_after) if source and source.settle_after else math.inf


def _finality(state: SystemState, proposal: IndexedProposal, read: Read, ended: float, clock: Clock) -> Finality | Why:
    released = proposal.record and proposal.record.released_at
    if released:
        state.evidence.want_read(ended, clock)
    hold = state.hold_of(proposal)
    if hold is None or hold.read_request is None or not read.answers(hold.read_request):
        return AWAITING
    work = read.executions.get(proposal.name, "Unknown")
    if work == "Terminal":
        return "Observed"
    if released:
        return "Released" if read.answers(history.milliseconds(ended)) else AWAITING
    if work == "Active":
        return Why("Active", f"source {read.source} says that work of this execution remains in the system")
    settled = ended + _settle_after(state, read.source)
    if settled == math.inf:
        text = f"source {read.source} cannot tell whether work remains, and has no settleAfter"
        return Why("Unknown", text, ("ExternalSystem", state.name), cause="NoSettleAfter")
    state.evidence.want_read(settled, clock)
    if read.answers(history.milliseconds(settled)):
        return "Declared"
    return Why("Settling", f"waiting for a read after the settleAfter of source {read.source}")


def _uncovered(proposal: IndexedProposal, view: View) -> Unknown | None:
    answers = (view.existence(key) for key in proposal.changes)
    return next((each for each in answers if isinstance(each, Unknown) and each.reason == "IncompleteCoverage"), None)


def _after_final(state: SystemState, proposal: IndexedProposal, view: View, since: float, clock: Clock) -> list[Step]:
    """Within a source's lag, only a read that shows the changes proves anything."""
    record = proposal.record
    assert record is not None
    history.later_view(state, view, [proposal], proposal.work_item, clock)
    for source in view.trusted_reads:
        sure = history.reflects(state, source.read, proposal)
        usable = sure or (record.final_read is not None and record.final_read.source == source.read.source)
        covered = usable and not _uncovered(proposal, view.only([source]))
        if covered and (found := results.outcome(state, proposal, view, source, sure=sure)):
            return proposal.note(**found)
    why = Why("Lag", "waiting for a read that shows the changes, or one from after the source's lag")
    lag = max(history.lag_of(state, name) for name in history.trusted(state, proposal).sources)
    phase: Phase = "Held" if clock.reached(since + lag + HELD_AFTER) else "Verifying"
    return move(proposal, phase, why, [*_final_facts(record), fact("Converged", None, why)], clock.now)


def extend(state: SystemState, proposal: IndexedProposal, clock: Clock) -> list[Step]:
    """An Extend has nothing to wait for: the read that its start was checked against shows the resources."""
    view = history.view_of(state, proposal, clock)
    all_seen = [each if isinstance(each := view.existence(key), Observed) else None for key in proposal.changes]
    read = next((each.read.reference for each in all_seen if each), None)
    uids = pack_uids([each.item.uid if each and each.item else None for each in all_seen])
    return proposal.note(outcome="Verified", outcome_read=read, **uids)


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


def conclude(proposal: IndexedProposal, record: Record, clock: Clock) -> list[Step]:
    """Copies the record's outcome into the status."""
    assert record.outcome is not None
    facts = _final_facts(record)
    if record.outcome in ("NotStarted", "Superseded"):
        why = _why_not_started(proposal, record.outcome)
        facts = [fact("Started", False, why), fact("RunnerTerminal", True, why), fact("Final", True, why)]
    elif proposal.action == "Extend":
        why = Why("Extended", "the new terms stand")
        settled = "Succeeded", "RunnerTerminal", "ProviderTerminal", "Final", "Converged"
        facts = [fact(kind, True, why) for kind in settled]
    elif record.outcome_read is None:
        why = Why("Restored", "it was restored, or lost its ExternalSystem, before it was final")
        if proposal.spec.last_resort and proposal.status.execution:
            why = Why("Unread", "no read confirmed it while it could be kept open")
        facts = [fact("Converged", None, why)]
    elif record.outcome == "Verified":
        changes = counted(len(proposal.changes), "change")
        why = Why("Verified", f"source {record.outcome_read.source} shows {changes} as made")
        facts.append(fact("Converged", True, why))
    else:
        why = Why("Unconverged", _what_is_lacking(proposal, record.outcome_read.source))
        facts.append(fact("Converged", False, why))
    if proposal.has_open_terms:  # this would otherwise take a write of its own
        facts.append(fact("Discharged", False, discharging.STANDING))
    return move(proposal, record.outcome, why, facts, clock.now)


def _why_not_started(proposal: IndexedProposal, outcome: Phase) -> Why:
    known = proposal.status.condition("Started")
    if known and known.status == "False" and known.reason != "Starting":
        return Why(known.reason, known.message)
    if outcome == "Superseded":
        return Why(CANCELLED, "cancelled before its time: its pod was deleted or evicted")
    before = "its time" if proposal.not_before else "the runner started"
    return Why("PodNotStarted", f"its pod ended, or was removed, before {before}")


def _what_is_lacking(proposal: IndexedProposal, source: str) -> str:
    errors = proposal.status.execution.errors if proposal.status.execution else []
    cause = f"; the runner said: {errors[0]}" if errors else ""
    if in_use := [key for key in proposal.unconverged if proposal.result(key) == "InUse"]:
        return f"an open session can still use {counted(len(in_use), 'resource')}, first {show(min(in_use))}{cause}"
    first = min(proposal.unconverged)
    if other := proposal.other_ids.get(first):
        cause = f", which it has as {show(other)}{cause}"
    lacking = f"{counted(len(proposal.unconverged), 'change')}, first {show(first)}"
    if proposal.action == "Expire" and not proposal.succeeded and first not in proposal.void:
        return f"the runner and source {source} do not both confirm {lacking}{cause}"
    return f"source {source} does not show {lacking}{cause}"

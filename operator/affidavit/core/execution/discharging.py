"""What a granting Proposal's record and conditions say of its terms."""

import math
from collections.abc import Iterator

from affidavit.api import names
from affidavit.api.base import Json, clip
from affidavit.api.record import EarlyEnd, EarlyReason, Record, pack_ids
from affidavit.api.times import format_time, parse_time
from affidavit.contract.identity import Key, id_of, show, type_of
from affidavit.contract.wording import counted, ended_early
from affidavit.core.execution import retargeting, warning
from affidavit.core.model.agenda import Clock
from affidavit.core.model.blockers import blocked_by
from affidavit.core.model.conditions import Fact, Why, fact, write_status
from affidavit.core.model.effects import Step
from affidavit.core.model.proposals import IndexedProposal
from affidavit.core.planning import expiry
from affidavit.core.planning.expiry import OpenTerms
from affidavit.core.planning.undo_runners import undo_runner
from affidavit.core.state import history, sleepers, terms
from affidavit.core.state.indexes import ProposalIndex
from affidavit.core.state.system import SystemState

LATE_AFTER = 30.0
"""An Expire needs a pod, which takes seconds on a busy node. Past this, a term is said to have ended late."""

STANDING = Why("Standing", "what it granted is still to be taken back")
_MAX_EARLY_ENDS = 8
_WATCH_CATCHES_UP_WITHIN = 0.2


def settle(state: SystemState, proposal: IndexedProposal, clock: Clock) -> list[Step]:
    """Writes to the record what has become known of the terms."""
    if proposal.record is None:
        return []
    desired = state.desired_states.named_by(proposal.subject)
    if desired and state.system and terms.awaits_heir(state, proposal):
        return proposal.note(restored_uid=proposal.uid, heir_uid=desired.uid)
    if not proposal.has_open_terms:
        return []
    if (writer := proposal.meta.annotations.get(names.WRITTEN_OFF_BY)) and not state.namespace.missing_guards:
        return proposal.note(written_off_by=clip(writer), discharged_at=format_time(clock.now))
    if state.system is None:
        return []
    if steps := retargeting.follow(state, proposal, clock):
        return steps
    open_terms = ask_for_expire(state, proposal, clock)
    news = _early_ends(state, proposal, open_terms, clock) | _other_ids(proposal, open_terms)
    if open_terms.undone or open_terms.passed_on:
        # Only the sleeper can tell that it was on time, if the operator was down then.
        if state.caught_up and not any(proposal.name in each.spec.ends for each in sleepers.awake(state, clock)):
            news |= _discharge(state, proposal, proposal.record.model_copy(update=news), open_terms, clock)
        else:
            clock.wake_after(_WATCH_CATCHES_UP_WITHIN)
    return proposal.note(**news) if news else []


def while_held(state: SystemState, proposal: IndexedProposal, clock: Clock) -> list[Step]:
    """The terms of a held Proposal cannot close, but they do end."""
    if proposal.phase != "Held" or proposal.record is None or not proposal.has_open_terms or state.system is None:
        return []
    news = _early_ends(state, proposal, ask_for_expire(state, proposal, clock), clock)
    return proposal.note(**news) if news else []


def ask_for_expire(state: SystemState, proposal: IndexedProposal, clock: Clock) -> OpenTerms:
    open_terms = expiry.open_terms_of(state, proposal, clock)
    if open_terms.due or open_terms.last_resort:
        state.proposals.with_terms_due[proposal.name] = proposal
    return open_terms


def _discharge(state: SystemState, proposal: IndexedProposal, record: Record, found: OpenTerms, clock: Clock) -> Json:
    types = undo_runner(state, proposal)[1]
    remains = (types[type_of(key)].outlasts_term(id_of(key)) for key in sorted(found.undone))
    return {
        "discharged": proposal.packed(proposal.discharged | found.undone | found.passed_on),
        "passed_on": proposal.packed(proposal.keys_at(record.passed_on) | found.passed_on),
        "discharged_at": format_time(clock.now),
        "discharge_read": found.read.reference if found.undone and found.read else record.discharge_read,
        "late_by": max(record.late_by or 0.0, _late_by(state.proposals, proposal, record, found)),
        "outlasts": record.outlasts or next((clip(each) for each in remains if each), None),
    }


def _late_by(proposals: ProposalIndex, proposal: IndexedProposal, record: Record, open_terms: OpenTerms) -> float:
    """A resource was gone by the time that its Expire's runner ended, or else when a read showed it so."""
    early = proposal.ends_in(record.early_ends)
    ends: dict[IndexedProposal, float] = {}
    for key in open_terms.undone:
        last = proposals.by_resource.get(proposal.other_ids.get(key, key), [proposal])[-1]
        ends[last] = min(ends.get(last, math.inf), early.get(key, math.inf), proposal.approved_end(key))
    delays = [0.0]
    for last, end in ends.items():
        execution = last.status.execution if last.action == "Expire" and last.moment > proposal.moment else None
        if execution and execution.runner_ended_at:
            by_the_node = execution.exited_at if last.not_before else None
            delays.append(parse_time(by_the_node or execution.runner_ended_at) - end)
        elif open_terms.read:
            delays.append(open_terms.read.began - end)
    return round(max(delays), 3)


def _other_ids(proposal: IndexedProposal, open_terms: OpenTerms) -> Json:
    """Once a renamed resource is undone, no read tells where it was. A session may still have to be ended there."""
    if open_terms.moved.items() <= proposal.other_ids.items():
        return {}
    known = proposal.other_ids | open_terms.moved
    packed = pack_ids([known.get(key) for key in proposal.changes])
    return {"other_ids": packed} if packed else {}


def _early_ends(state: SystemState, proposal: IndexedProposal, open_terms: OpenTerms, clock: Clock) -> Json:
    """Adds the terms that have just ended ahead of time, and takes out those that were asked for again since."""
    before = proposal.record.early_ends if proposal.record else []
    ends = [(each, proposal.keys_at(each.positions) - open_terms.running) for each in before]
    noted = set().union(*(keys for _, keys in ends))
    new: dict[tuple[EarlyReason, str | None], set[Key]] = {}
    for key in (open_terms.unsettled | open_terms.undone) - noted:
        if clock.now < proposal.approved_end(key):
            new.setdefault(terms.why_early(state, proposal, key), set()).add(key)
    for (reason, by), keys in sorted(new.items(), key=lambda each: each[0][0]):
        if len(ends) >= _MAX_EARLY_ENDS:  # the audit stream has those that are discharged
            ends = [(each, theirs) for each, theirs in ends if not theirs <= proposal.discharged]
        if len(ends) < _MAX_EARLY_ENDS:
            at = format_time(_when_early(state, proposal, min(keys), clock))
            ends.append((EarlyEnd(positions="", at=at, reason=reason, by=by and clip(by)), frozenset(keys)))
    current = [each.model_copy(update={"positions": proposal.packed(keys)}) for each, keys in ends if keys]
    return {} if current == before else {"early_ends": current}


def _when_early(state: SystemState, proposal: IndexedProposal, key: Key, clock: Clock) -> float:
    """Nothing tells when a DesiredState was changed. So it is now, unless an expiry has come that was known before."""
    desired, end = terms.owner(state, proposal), terms.term_end(state, proposal, key)
    known = desired is not None and desired.obj.status.observed_generation == desired.obj.metadata.generation
    return end if known and end > proposal.moment else clock.now


def stuck(open_terms: OpenTerms) -> Why | None:
    """Why waiting will not end these terms."""
    return open_terms.waiting if open_terms.needs_a_person else _in_use(open_terms)


def _in_use(open_terms: OpenTerms) -> Why | None:
    if not (open_terms.in_use and open_terms.unsettled):
        return None
    first = min(open_terms.in_use)
    said = history.error_about(open_terms.in_use[first], first) or show(first)
    return Why("InUse", f"an open session can still use {counted(len(open_terms.in_use), 'revoked resource')}: {said}")


def report(state: SystemState, proposal: IndexedProposal, clock: Clock) -> list[Step]:
    if proposal.record is None or not proposal.timed:
        return []
    why = _open(state, proposal, clock) if proposal.has_open_terms else _closed(proposal, proposal.record)
    facts = [fact("Discharged", not proposal.has_open_terms, why), *_sessions(state, proposal, proposal.record, clock)]
    facts += warning.of(state, proposal, clock)
    blocker = blocked_by(proposal.obj, why if proposal.has_open_terms else None)
    return write_status(proposal.obj, facts, clock.now, keep_others=True, blocked_by=blocker)


def _closed(proposal: IndexedProposal, record: Record) -> Why:
    if record.written_off_by:
        return Why("WrittenOff", f"{record.written_off_by} wrote its terms off")
    if not proposal.discharged:
        return Why("Void", "it changed nothing, so there is nothing to take back")
    if record.discharge_read is None:
        return Why("PassedOn", "a later grant took its terms over")
    late = f", {record.late_by:.0f}s late" if record.late_by and record.late_by > LATE_AFTER else ""
    early = "".join(f"; it ended early: {ended_early(each.reason, each.by)}" for each in record.early_ends[:1])
    return Why("Undone", f"source {record.discharge_read.source} shows its changes undone{late}{early}")


def _open(state: SystemState, proposal: IndexedProposal, clock: Clock) -> Why:
    if state.system is None:
        text = f"there is no ExternalSystem {state.name} through which to end its terms"
        return Why("Overdue", text, ("ExternalSystem", state.name), cause="SystemNotFound")
    open_terms = expiry.open_terms_of(state, proposal, clock)
    if open_terms.since is None:
        return STANDING
    known, obstacle = proposal.status.condition("Discharged"), stuck(open_terms)
    if obstacle or clock.reached(open_terms.since + expiry.OVERDUE_AFTER) or (known and known.reason == "Overdue"):
        cause = obstacle or open_terms.waiting or Why("Expiring", "an Expire is under way")
        return cause.told_as("Overdue", f"{counted(len(open_terms.unsettled), 'term')} past the end: {cause.message}")
    return STANDING


def _sessions(state: SystemState, proposal: IndexedProposal, record: Record, clock: Clock) -> Iterator[Fact]:
    """The condition appears only once there is something to say of sessions."""
    why = _in_use(expiry.open_terms_of(state, proposal, clock)) if proposal.has_open_terms and state.system else None
    known = proposal.status.condition("SessionsEnded")
    if why:
        yield fact("SessionsEnded", False, why)
    elif record.outlasts:
        yield fact("SessionsEnded", None, Why("CannotEnd", record.outlasts))
    elif known and record.written_off_by and known.status != "True":
        yield fact("SessionsEnded", None, Why("WrittenOff", "a session was open when its terms were written off"))
    elif known and state.system:
        yield fact("SessionsEnded", True, Why("Ended", "no session can use what was taken back"))

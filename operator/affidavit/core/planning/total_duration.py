"""`maxTotalDuration`: a term with all its extensions. Each record says when the chain began, as its Proposals go."""

import math
from bisect import bisect_right

from affidavit.api.times import format_duration, format_time, parse_duration, parse_time
from affidavit.contract.changes import Change
from affidavit.contract.identity import Key
from affidavit.core.model.agenda import Clock
from affidavit.core.model.comparison import PlannedChange
from affidavit.core.model.conditions import Why
from affidavit.core.model.desired_states import IndexedDesiredState
from affidavit.core.model.proposals import IndexedProposal
from affidavit.core.state import terms
from affidavit.core.state.system import SystemState

_MAX_STARTS = 16


def enforce(state: SystemState, desired: IndexedDesiredState, changes: list[PlannedChange], clock: Clock) -> None:
    """Only the change is refused. Its claim stands, so the term that was approved runs to its end."""
    for planned in changes:
        if (total := planned.policy.spec.max_total_duration) and planned.change.timed and not planned.blocked:
            since, limit = _held_since(state, desired, planned.key, clock), parse_duration(total)
            if _outlasts(planned.change, round(since + limit, 3), clock):
                text = f"policy {planned.policy.name} allows {format_duration(limit)} with all extensions"
                planned.blocked = Why("PolicyViolation", f"{text}, which is until {format_time(since + limit)}")


def _held_since(state: SystemState, desired: IndexedDesiredState, key: Key, clock: Clock) -> float:
    """Others' terms count while they run, or two DesiredStates could take turns.

    Its own count for good, or an extension that was refused would come back as a new grant when the term ends.
    """
    granted = (each for each in state.proposals.on(key) if terms.granted_at(each, key))
    counted = (
        each
        for each in granted
        if terms.owns(state, desired, each) or (each.has_term(key) and not terms.has_ended(state, each, key, clock))
    )
    return min((each.held_since(key) for each in counted), default=math.inf)


def _outlasts(change: Change, last: float, clock: Clock) -> bool:
    if (parse_time(change.expires_at) if change.expires_at else math.inf) <= last:
        return False
    return not change.duration or clock.reached(last - parse_duration(change.duration))


def continued(state: SystemState, proposal: IndexedProposal) -> dict[str, str]:
    """For the first record of a Proposal that has just started: its `held_since`."""
    starts: dict[Key, float] = {}
    for key in proposal.open_terms():
        others = (each for each in state.proposals.with_term_on(key) if each is not proposal)
        running = (each for each in others if each.recorded_end(key) > proposal.moment or proposal.action == "Extend")
        if earlier := [each.held_since(key) for each in running if each.aspects(key) & proposal.aspects(key)]:
            starts[key] = min(earlier)
    # A record has only so much room. An earlier start than the true one errs toward less access.
    kept = sorted(set(starts.values()))[:_MAX_STARTS]
    by_start: dict[float, set[Key]] = {}
    for key, start in starts.items():
        by_start.setdefault(kept[bisect_right(kept, start) - 1], set()).add(key)
    return {format_time(start): proposal.packed(keys) for start, keys in by_start.items()}


def rests_on(state: SystemState, desired: IndexedDesiredState, proposal: IndexedProposal) -> bool:
    """Without this Proposal of its own, the DesiredState's total would be counted afresh."""
    for key in proposal.changes.keys() & desired.intent.claims.keys():
        if any(each.spec.max_total_duration for each in state.boundaries.owners(key).matching):
            granted = (each for each in state.proposals.on(key) if terms.granted_at(each, key))
            if proposal is next((each for each in granted if terms.owns(state, desired, each)), None):
                return True
    return False

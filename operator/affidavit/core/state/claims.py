"""Whether a claim counts now, and whether it conflicts with another that does."""

from enum import Enum

from affidavit.contract import values
from affidavit.contract.identity import Key, type_of
from affidavit.contract.intent import Claim, disagreement
from affidavit.core.model.agenda import Clock
from affidavit.core.model.desired_states import IndexedDesiredState
from affidavit.core.state import terms
from affidavit.core.state.system import SystemState


class Standing(Enum):
    EARLY = "early"
    LIVE = "live"
    OVER = "over"
    DENIED = "denied on review"


def standing(state: SystemState, desired: IndexedDesiredState, key: Key, claim: Claim, clock: Clock) -> Standing | str:
    """Where the claim is in its time, or else how it violates a policy."""
    if clock.reached(terms.claim_end(state, desired, key, claim)):
        return Standing.OVER
    if claim.present and state.proposals.denial_on_review(desired.work_item, key):
        return Standing.DENIED
    for policy in state.boundaries.owners(key).over(claim):
        if refusal := policy.refusal(claim, desired.intent, clock):
            return refusal
    if violation := desired.violations.get(key):
        return violation
    not_before = desired.intent.not_before
    return Standing.LIVE if not_before is None or clock.reached(not_before) else Standing.EARLY


def live_claims(state: SystemState, key: Key, clock: Clock) -> list[tuple[IndexedDesiredState, Claim]]:
    """The claims of valid DesiredStates that count now. Of those that want just the same, one stands for all."""
    known = state.desired_states.live_claims.get(key)
    if known is None or clock.now >= known[1]:
        own = Clock(clock.now)
        distinct: dict[tuple[bool, str], tuple[IndexedDesiredState, Claim]] = {}
        for desired in sorted(state.desired_states.by_resource.get(key, ()), key=lambda each: each.name):
            claim = desired.intent.claims[key]
            if not desired.problems and standing(state, desired, key, claim, own) is Standing.LIVE:
                distinct.setdefault((claim.present, values.canonical(claim.fields)), (desired, claim))
        known = state.desired_states.live_claims[key] = list(distinct.values()), own.until
    clock.wake_at(known[1])
    return list(known[0])


def conflict(state: SystemState, key: Key, claim: Claim, clock: Clock) -> str | None:
    if len(state.desired_states.by_resource.get(key, ())) > 1:
        for other, theirs in live_claims(state, key, clock):
            if differs := disagreement(state.types[type_of(key)], claim, theirs):
                return f"DesiredState {other.name} wants another {differs}"
    return None

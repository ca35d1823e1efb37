"""Whether a claim counts now, and whether it conflicts with another that does."""

from enum import Enum

from affidavit.contract import values
from affidavit.contract.identity import Key, type_of
from affidavit.contract.intent import Claim, disagreement
from affidavit.core import terms
from affidavit.core.agenda import Clock
from affidavit.core.desires import Desire
from affidavit.core.world import World


class Standing(Enum):
    EARLY = "early"
    LIVE = "live"
    OVER = "over"


def standing(world: World, desire: Desire, key: Key, claim: Claim, clock: Clock) -> Standing | str:
    """Where the claim is in its time, or else how it violates a policy."""
    if clock.reached(terms.claim_end(world, desire, key, claim)):
        return Standing.OVER
    for policy in world.boundaries.owners(key).over(claim):
        if overlong := policy.overlong(claim, desire.intent, clock):
            return overlong
    if violation := desire.violations.get(key):
        return violation
    not_before = desire.intent.not_before
    return Standing.LIVE if not_before is None or clock.reached(not_before) else Standing.EARLY


def live_claims(world: World, key: Key, clock: Clock) -> list[tuple[Desire, Claim]]:
    """The claims of valid DesiredStates that count now. Of those that want just the same, one stands for all."""
    known = world.rivals.get(key)
    if known is None or clock.now >= known[1]:
        own = Clock(clock.now)
        distinct: dict[tuple[bool, str], tuple[Desire, Claim]] = {}
        for desire in sorted(world.claimants.get(key, ()), key=lambda each: each.name):
            claim = desire.intent.claims[key]
            if not desire.problems and standing(world, desire, key, claim, own) is Standing.LIVE:
                distinct.setdefault((claim.present, values.canonical(claim.fields)), (desire, claim))
        known = world.rivals[key] = list(distinct.values()), own.until
    clock.reached(known[1])
    return list(known[0])


def conflict(world: World, key: Key, claim: Claim, clock: Clock) -> str | None:
    if len(world.claimants.get(key, ())) > 1:
        for other, theirs in live_claims(world, key, clock):
            if differs := disagreement(world.types[type_of(key)], claim, theirs):
                return f"DesiredState {other.name} wants another {differs}"
    return None

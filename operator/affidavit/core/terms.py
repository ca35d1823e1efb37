"""When claims and terms end, and which term answers for which."""

import math
from typing import NamedTuple

from affidavit.api.record import EarlyReason
from affidavit.api.times import parse_time
from affidavit.contract.identity import Key
from affidavit.contract.intent import Claim
from affidavit.core.agenda import Clock
from affidavit.core.desires import Desire
from affidavit.core.runs import EXISTENCE, Run
from affidavit.core.world import World

RESTORE_GRACE = 300.0
"""How long a restored term waits for its DesiredState to be restored too."""


def awaits_heir(world: World, run: Run) -> bool:
    return world.is_foreign(run) and not (run.record and run.record.restored_uid == run.uid)


def owns(world: World, desire: Desire, run: Run) -> bool:
    ref = run.spec.desired_state_ref
    if ref is None or ref.name != desire.name:
        return False
    return ref.uid == desire.uid or awaits_heir(world, run) or bool(run.record and run.record.heir_uid == desire.uid)


def owner(world: World, run: Run) -> Desire | None:
    desire = world.desires.get(run.spec.desired_state_ref.name) if run.spec.desired_state_ref else None
    return desire if desire and owns(world, desire, run) else None


def own_runs(world: World, desire: Desire) -> list[Run]:
    return [run for run in world.runs_of.get(desire.topic, {}).values() if owns(world, desire, run)]


def granted_at(run: Run, key: Key) -> float | None:
    return run.started_at if run.changes[key].timed and run.made(key) else None


def began_granting(run: Run) -> float | None:
    return next(filter(None, (granted_at(run, key) for key in run.changes)), None)


def noted_grant(desire: Desire) -> float | None:
    """When its status says that it was first granted. That outlives the Proposals, which anyone may tidy away."""
    return parse_time(desire.obj.status.granted_at) if desire.obj.status.granted_at else None


def first_grant(world: World, desire: Desire) -> float | None:
    return min(filter(None, (noted_grant(desire), *map(began_granting, own_runs(world, desire)))), default=None)


def own_start(world: World, desire: Desire, key: Key) -> float | None:
    """When the resource was first granted to this DesiredState, which is where its `duration` counts from."""
    for run in world.history.get(key, ()):
        if (start := granted_at(run, key)) and owns(world, desire, run):
            counted_afresh = start == desire.first_grant or run.changes[key].duration
            return start if counted_afresh or not lost_first_record(world, desire) else desire.first_grant
    return None


def lost_first_record(world: World, desire: Desire) -> bool:
    """Its first granting Proposal was deleted, so a resource without a record may have been granted all the same."""
    noted = noted_grant(desire)
    return noted is not None and all(run.started_at != noted for run in own_runs(world, desire))


def claim_end(world: World, desire: Desire, key: Key, claim: Claim) -> float:
    """A resource that was never granted under a `duration` lapses with the first one that was."""
    end = math.inf if claim.expires_at is None else claim.expires_at
    if desire.intent.duration is not None and (start := own_start(world, desire, key) or desire.first_grant):
        return min(end, round(start + desire.intent.duration, 3))
    return end


def term_end(world: World, run: Run, key: Key) -> float:
    """The approved end, or an earlier one that the DesiredState asks for. Nothing it does can make it later."""
    approved, ref = run.approved_end(key), run.spec.desired_state_ref
    withdrawn = min(approved, run.moment)
    desire = owner(world, run)
    if desire is None:
        if ref and ("DesiredState", ref.name) in world.unreadable:
            return approved
        return min(approved, run.meta.created + RESTORE_GRACE) if awaits_heir(world, run) else withdrawn
    if claim := _still_claims(desire, run, key):
        return min(approved, claim_end(world, desire, key, claim))
    return approved if desire.intent.problems and key not in desire.intent.claims else withdrawn


def why_early(world: World, run: Run, key: Key) -> tuple[EarlyReason, str | None]:
    """For a term that ends before its approved time: what happened to its DesiredState, and who wrote that."""
    desire = owner(world, run)
    if desire is None:
        return "Deleted", None
    return "Shortened" if _still_claims(desire, run, key) else "Dropped", desire.requester


def _still_claims(desire: Desire, run: Run, key: Key) -> Claim | None:
    claim = desire.intent.claims.get(key)
    return claim if claim and claim.present and not run.aspects(key).isdisjoint((EXISTENCE, *claim.fields)) else None


def has_ended(world: World, run: Run, key: Key, clock: Clock) -> bool:
    end = term_end(world, run, key)
    return end <= run.moment or clock.reached(end)


def open_terms(world: World, key: Key) -> list[Run]:
    return [run for run in world.history.get(key, ()) if run.has_term(key)]


class Debt(NamedTuple):
    """What becomes of an open term."""

    ended: bool
    due: set[str]
    """The aspects to undo now."""
    passed_on: bool
    """Others answer for all of it from here on."""


def debt(world: World, run: Run, key: Key, clock: Clock) -> Debt:
    owed = run.aspects(key)
    # An Extend counts once it has its record, without which a backup would forget it.
    tried = world.history.get(key, ())
    others = [other for other in tried if other is not run and other.record and other.made(key) and not other.busy]
    for other in others:
        if not other.changes[key].timed and other.moment >= run.moment:
            owed -= _made_lasting(other, key, owed)
    ended = has_ended(world, run, key, clock)
    if not ended or not owed:
        return Debt(ended, set(), not owed)
    covering = [other for other in others if other.has_term(key) and not has_ended(world, other, key, clock)]

    # A debt moves one way only. Otherwise two terms could each be closed for the other's sake.
    def rank(each: Run) -> tuple[float, float, str]:
        return each.approved_end(key), each.moment, each.name

    heirs = [other.aspects(key) for other in covering if rank(other) > rank(run)]
    return Debt(True, owed.difference(*(other.aspects(key) for other in covering)), not owed.difference(*heirs))


def _made_lasting(run: Run, key: Key, owed: set[str]) -> set[str]:
    """The aspects that a change without an expiry took out of every earlier term."""
    change = run.changes[key]
    if change.operation == "Extend":
        return run.aspects(key)
    return set(owed) if change.operation == "Create" and key not in run.unconverged else set()

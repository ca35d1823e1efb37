"""What a system's Expires say of its writer, and what keeps them from starting."""

from typing import NamedTuple

from affidavit.api.system import WriterCheck
from affidavit.api.times import parse_time
from affidavit.core import freezing, shortages
from affidavit.core.agenda import Clock
from affidavit.core.conditions import Why
from affidavit.core.runs import Run
from affidavit.core.world import World

FAILING = "WriterFailing"
BLOCKED = "ExpireBlocked"

STUCK_AFTER = 10.0
"""A pod that starts well may first be warned about, as when its node is slow to see a new ConfigMap."""
_REFUSAL_COUNTS_FOR = 15.0


class Trouble(NamedTuple):
    since: float
    why: Why


def failed_expire(world: World, check: WriterCheck | None, clock: Clock) -> Trouble | None:
    """The last failure that left a term open. It stands until an Expire succeeds or a check finds the writer mended."""
    if not world.indebted:
        return None
    last: dict[str, Trouble | None] = {}
    for run in sorted(_expires(world), key=lambda each: (each.moment, each.name)):
        if (unended := [name for name in run.spec.ends if _still_owed(world, name, run)]) and (
            (trouble := _trouble(run, clock)) or run.outcome == "Verified"
        ):
            last |= dict.fromkeys(unended, trouble)
    mended = parse_time(check.mended_at) if check and check.mended_at else 0.0
    return max((each for each in last.values() if each and each.since > mended), default=None)


def failed_check(world: World, check: WriterCheck | None) -> Why | None:
    """Expires that follow each other closely leave no time for another check, so one that succeeds counts as such."""
    if check is None or check.failure is None:
        return None
    checked = parse_time(check.at)
    if any(run.outcome == "Verified" and run.succeeded and run.moment > checked for run in _expires(world)):
        return None
    return Why(FAILING, f"a check of the writer failed: {check.failure}")


def refused_expire(world: World, clock: Clock) -> Why | None:
    """An Expire whose Proposal the API server does not take has no status of its own to say so."""
    for key, failure in world.failures.items() if world.owing else ():
        persists = key.startswith(freezing.PROPOSE_EXPIRE) and failure.times > 5
        if persists and not clock.reached(failure.retry_at + _REFUSAL_COUNTS_FOR):
            return Why(BLOCKED, f"an Expire cannot be proposed: {_unnamed(failure.message)}")
    return None


def _unnamed(refusal: str) -> str:
    """Each try has another name, which would have the status written again."""
    return refusal.partition(" is forbidden: ")[2] or refusal


def _expires(world: World) -> list[Run]:
    return list(world.runs_of.get(None, {}).values())


def _still_owed(world: World, granting: str, expire: Run) -> bool:
    if granting not in world.indebted:
        return False
    run = world.runs[granting]
    shared = expire.changes.keys() & run.changes.keys()  # none, if it was undone under another id
    return not shared or any(map(run.has_term, shared))


def _trouble(run: Run, clock: Clock) -> Trouble | None:
    if run.outcome in ("Verified", "Superseded"):
        return None
    succeeded, started = run.status.condition("Succeeded"), run.status.condition("Started")
    if succeeded and succeeded.status == "False":
        return Trouble(run.moment, Why(FAILING, f"Expire {run.name} failed: {succeeded.message}"))
    if run.outcome == "Unconverged":
        return Trouble(run.moment, Why(FAILING, f"Expire {run.name} left access in place: {run.status.message}"))
    if started is None or started.status != "False":
        return None
    held_up = started.reason != "Starting" if run.started_at else started.reason in ("NoPod", "JobRefused", "PodLost")
    if run.outcome == "NotStarted" or (held_up and clock.reached(run.moment + STUCK_AFTER)):
        reason = BLOCKED if shortages.lacking(started.message) else FAILING
        return Trouble(run.moment, Why(reason, f"Expire {run.name} cannot start: {_unnamed(started.message)}"))
    return None

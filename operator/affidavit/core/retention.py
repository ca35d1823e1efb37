"""How long ended Proposals are kept."""

from affidavit.core import approvals, history, terms
from affidavit.core.agenda import Clock
from affidavit.core.effects import Fetch, Look, Step, delete
from affidavit.core.runs import Run
from affidavit.core.world import World

_AT_ONCE = 8
_ROOM_FOR_RECENT = 10
_LOOK_COUNTS_FOR = 30.0


def remembered(world: World, run: Run) -> bool:
    """Whether a decision would change if this Proposal were gone."""
    if run.subject is None:
        return False
    desire = world.desires.get(run.subject.name) if run.subject.kind == "DesiredState" else None
    if run.outcome == "Denied":
        rivals = (
            each for each in world.runs_of[run.subject].values() if each.outcome == "Denied" and each.slot == run.slot
        )
        exists = desire is not None or (run.spec.action == "Prune" and run.subject.name in world.policies)
        return exists and run is max(rivals, key=lambda each: (each.ended_at, each.name))
    if run.started_at is None:
        return False
    if desire and terms.owns(world, desire, run):  # a duration is granted once, even if it is dropped and put back
        counts = any(change.duration and run.made(key) for key, change in run.changes.items())
        if counts or (desire.obj.spec.duration and run.started_at == desire.first_grant):
            return True
    return any(not change.timed and terms.open_terms(world, key) for key, change in run.changes.items())


def retire(world: World, clock: Clock) -> list[Step]:
    """Deletes those past the count or the age, each with its Approvals."""
    settings = world.settings
    steps: list[Step] = []
    kept = 0
    for run in sorted(world.spent.values(), key=lambda each: (-each.ended_at, each.name)):
        wanted = kept < settings.keep_proposals or (
            kept < settings.keep_proposals * _ROOM_FOR_RECENT and _bears_on_retries(world, run, clock)
        )
        # Its DesiredState may be restored after it, and would be granted its duration again.
        wanted = wanted or (terms.awaits_heir(world, run) and not clock.reached(run.meta.created + terms.RESTORE_GRACE))
        if wanted and not clock.reached(run.ended_at + settings.keep_proposals_for):
            kept += 1
        elif len(steps) < _AT_ONCE:
            steps += deleting(world, run, clock)
    return steps


def deleting(world: World, run: Run, clock: Clock) -> list[Step]:
    if run.subject and run.started_at is not None and any(group.duration for group in run.spec.changes):
        # A stalled watch may hide the DesiredState, which without this record would be granted its duration again.
        key = f"retire/{run.uid}"
        if not world.has_looked(key, _LOOK_COUNTS_FOR, Clock(clock.now)):
            return [Step(key, (Look((Fetch("DesiredState", run.subject.name),)),))]
        if remembered(world, run):
            return []
    decisions = [each for found in approvals.of(world, run.name) for each in delete("Approval", found.metadata)]
    also = [effect for each in decisions for effect in each.effects]
    return [Step(each.key, (*each.effects, *also)) for each in delete("Proposal", run.meta, unchanged=True)]


def forget_deleted(world: World, now: float) -> None:
    """Once in a window, drops the deleted runs that are too old to count toward flapping."""
    if world.deleted_automatic and not world.has_looked("deleted", history.FLAP_WINDOW, Clock(now)):
        world.looked["deleted"] = now
        world.deleted_automatic = {
            key: recent
            for key, starts in world.deleted_automatic.items()
            if (recent := {start for start in starts if now < start + history.FLAP_WINDOW})
        }


def _bears_on_retries(world: World, run: Run, clock: Clock) -> bool:
    """Flapping is counted from recent automatic runs, and a follow-up is known by the failure before it."""
    if (
        not run.attempted
        or run.spec.action not in ("Apply", "Prune")
        or clock.reached(run.moment + history.FLAP_WINDOW)
    ):
        return False
    if run.spec.mode == "Auto" and any(len(world.history[k]) > 1 or k in world.deleted_automatic for k in run.changes):
        return True
    return run.outcome != "Verified" and any(world.history[key][-1] is run for key in run.changes)

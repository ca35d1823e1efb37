"""Holds and places: who may work on which resources, and how many at once."""

from affidavit.api.system import MAX_HOLDS, Hold, Runner
from affidavit.core.conditions import Why
from affidavit.core.jobs import job_name
from affidavit.core.runs import Run
from affidavit.core.world import World


class Traffic:
    """One pass's account of the holds and Jobs that exist, and of those that it is about to ask for."""

    def __init__(self, world: World) -> None:
        self.world = world
        self.new_holds: list[Hold] = []
        self.queued = False
        """The Proposal at hand waits only for a place or a hold."""
        self._prepared = {
            run.name: run
            for run in world.in_flight.values()
            if run.started_at is not None or job_name(run) in world.jobs.get(run.name, ())
        }

    def overlapping_hold(self, run: Run) -> Why | None:
        """A hold whose Proposal is not known here may be on anything."""
        holds = [*self.world.holds, *self.new_holds]
        for hold in holds:
            other = self.world.runs.get(hold.proposal)
            if other is None or (other is not run and _overlap(self.world, run, other)):
                return Why("Overlap", f"Proposal {hold.proposal} holds some of the same resources")
        if len(holds) >= MAX_HOLDS - (0 if run.spec.action == "Expire" else 32):
            return Why("Queued", "the system has as many holds as it can have")
        return None

    def has_place(self, *, expiring: bool) -> bool:
        """A held Proposal takes no place, or a lost node could keep every term from ending."""
        runner = self.world.system and self.world.system.spec.runner
        limit = (runner or Runner()).concurrency
        working = [
            run
            for run in self._prepared.values()
            if run.spec.runner
            and run.status.phase != "Held"
            and not (run.status.execution and run.status.execution.runner_ended_at)
        ]
        others = sum(run.spec.action != "Expire" for run in working)
        if expiring:
            return len(working) < limit or len(working) == others
        return len(working) < limit and others < max(1, limit - 1)

    def prepare(self, run: Run) -> Why | None:
        """Counts the Proposal's Job as made, or says why it must wait."""
        expiring = run.spec.action == "Expire"
        if why := self.overlapping_hold(run):
            return why
        for other in self._prepared.values():
            if (
                other is not run
                and (not expiring or other.spec.action == "Expire")
                and _overlap(self.world, run, other)
            ):
                return Why("Overlap", f"Proposal {other.name} is about to change some of the same resources")
        if not self.has_place(expiring=expiring):
            return Why("Queued", "the system has as many runners as runner.concurrency allows")
        self._prepared[run.name] = run
        return None

    def hold(self, run: Run) -> None:
        if not any(hold.proposal == run.name for hold in (*self.world.holds, *self.new_holds)):
            self.new_holds.append(Hold(proposal=run.name, execution=run.uid, attempt=run.status.attempt))


def _overlap(world: World, one: Run, other: Run) -> bool:
    if one.spec.last_resort and other.status.phase == "Held":
        return False
    if not one.changes.keys().isdisjoint(other.changes.keys()):
        return True
    # A grant to bob that ran beside the Expire of Bob could not tell what it made from what was there.
    respelled = any((kind := world.types.get(group.type)) and kind.may_respell for group in one.spec.changes)
    return respelled and not one.folded_keys.isdisjoint(other.folded_keys)

"""Frees what a system has of the operator's own making, when a ResourceQuota refuses a request in its namespace."""

import itertools
from collections.abc import Iterator

from affidavit.core import approvals, jobs, retention, shortages
from affidavit.core.agenda import Clock
from affidavit.core.conditions import Why, fact
from affidavit.core.effects import Delete, Step, delete
from affidavit.core.lifecycle import move
from affidavit.core.runs import Run
from affidavit.core.shortages import Shortage
from affidavit.core.world import World

_AT_ONCE = 16
_SPENT_FIRST_FOR = 3.0
"""Every system has this long to delete a spent Proposal, before any gives up one that waits."""


def free(world: World, clock: Clock) -> list[Step]:
    steps: dict[str, Step] = {}
    for shortage in shortages.standing(world.shared.shortages, clock):
        for resource, count in shortage.lacking.items():
            if resource in shortages.CONFIG_MAPS:  # nothing is lost with an input, so all go
                found = list(itertools.islice(_inputs(world, shortage, clock), _AT_ONCE))
            else:
                found = list(itertools.islice(_removals(world, shortage, resource, clock), min(count, _AT_ONCE)))
                shortage.lacking[resource] -= len(found)
            steps |= {step.key: step for step in found}
    return list(steps.values())


def _removals(world: World, shortage: Shortage, resource: str, clock: Clock) -> Iterator[Step]:
    """What is missed least comes first. A pod that has ended counts toward no quota but `count/pods`."""
    if resource in (shortages.JOBS, shortages.ALL_PODS):
        finished = (each for run in world.runs.values() if _ran(run) for each in world.jobs.get(run.name, {}).values())
        for job in sorted(finished, key=lambda each: (each.meta.created, each.meta.name)):
            if resource == shortages.JOBS or job.proposal in world.pods:
                yield from delete("Job", job.meta)
    elif resource == shortages.PROPOSALS and shortage.need == "Expire":
        # The follow-up of a failed change is known by that Proposal, so it goes last.
        for run in sorted(world.spent.values(), key=lambda run: (run.outcome == "Unconverged", run.ended_at, run.name)):
            yield from retention.deleting(world, run, clock)
        if not world.spent and clock.reached(shortage.since + _SPENT_FIRST_FOR):
            why = Why("Superseded", "an Expire needs its place in the quota; it will be proposed again")
            for run in world.runs.values():
                if _waits(run) and not run.votes.comments and not approvals.of(world, run.name):
                    yield from move(run, "Superseded", why.message, [fact("Started", False, why)], clock.now)


def _inputs(world: World, shortage: Shortage, clock: Clock) -> Iterator[Step]:
    """No watch shows ConfigMaps, so what has been deleted is remembered here. A waiting Proposal makes its own anew."""
    for run in world.runs.values():
        yielding = shortage.need == "Expire" and _waits(run) and run.name not in world.jobs
        if run.spec.runner and (_ran(run) or yielding) and (run.status.approved_at or run.spec.mode == "Auto"):
            key = f"inputs/{run.uid}/{run.status.phase}/{shortage.since if yielding else ''}"
            if key not in world.looked or key in world.failures:
                world.looked[key] = clock.now
                yield Step(key, tuple(Delete("ConfigMap", name, uid="") for name in jobs.input_names(run)))


def _ran(run: Run) -> bool:
    """All that its pod can tell has been written down."""
    return run.ended or bool(run.status.execution and run.status.execution.runner_ended_at)


def _waits(run: Run) -> bool:
    return run.status.phase in ("Pending", "Approved") and run.spec.action != "Expire"

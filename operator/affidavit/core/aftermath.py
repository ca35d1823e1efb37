"""An ended Proposal: its finalizer, and its Job and pods."""

from affidavit.api import names
from affidavit.contract.wording import counted
from affidavit.core import discharging, history, retention, terms
from affidavit.core.agenda import Clock
from affidavit.core.effects import Fetch, Look, Step, annotate, delete, finalizer
from affidavit.core.jobs import job_name
from affidavit.core.pods import Job, Pod
from affidavit.core.runs import Run
from affidavit.core.world import World

_STATUS_EXPECTED_WITHIN = 1.0


def advance(world: World, run: Run, clock: Clock) -> list[Step]:
    if steps := discharging.settle(world, run, clock) or discharging.report(world, run, clock):
        return steps
    # Until every source has read past the execution, only this Proposal keeps an old read from repeating it.
    view = history.view_of(world, run, Clock(clock.now))
    unread = run.final_at is not None and history.later_view(world, view, [run], run.topic, clock) is not view
    if unread:
        history.view_of(world, run, clock)  # a source that goes stale is waited for no longer
    needed = (
        run.owes
        or _grant_is_unnoted(world, run, clock)
        or (unread and world.system is not None)
        or any(hold.execution == run.uid for hold in world.holds)
        or any(names.RUNNER_GATE in pod.meta.finalizers for pod in world.pods.get(run.name, {}).values())
    )
    if steps := finalizer("Proposal", run.meta, wanted=needed):
        return steps
    if not needed and not retention.remembered(world, run):
        world.spent[run.name] = run
    return []


def _grant_is_unnoted(world: World, run: Run, clock: Clock) -> bool:
    """Until its DesiredState's status has the start, deleting this Proposal would have a duration granted again."""
    desire = terms.owner(world, run)
    if desire is None or desire.obj.status.granted_at or not terms.began_granting(run):
        return False
    clock.reached(clock.now + _STATUS_EXPECTED_WITHIN)
    return True


def drop_misplaced(run: Run) -> list[Step]:
    """A release or write-off made ahead of time would take effect later, with nobody having looked."""
    premature = {
        names.RELEASED_BY: run.status.phase != "Held" and not run.ended and not (run.record and run.record.released_by),
        names.WRITTEN_OFF_BY: run.started_at is None and not run.ended,
    }
    return [
        annotate("Proposal", run.meta, name, None)
        for name in premature
        if premature[name] and name in run.meta.annotations
    ][:1]


def sweep(world: World, name: str, clock: Clock) -> list[Step]:
    """Removes the Jobs and pods that can no longer run, and lets go of a pod that has been seen to end."""
    run = world.runs.get(name)
    jobs, pods = world.jobs.get(name, {}), world.pods.get(name, {})
    steps: list[Step] = []
    for job in jobs.values():
        if _spare_job(run, job):
            steps += delete("Job", job.meta)
    for pod in pods.values():
        if _spare_pod(run, pod):
            removal = [] if pod.exit or pod.failed else delete("Pod", pod.meta, unchanged=True)
            steps += removal or finalizer("Pod", pod.meta, wanted=False, name=names.RUNNER_GATE)
    key = f"look/Proposal/{name}"
    if steps and (run is None or run.started_at is None) and not world.has_looked(key, 1, Clock(clock.now)):
        # What is known here may be behind, and another operator may have committed to one of these.
        return [Step(key, (Look((Fetch("Proposal", name),)),))]
    return steps


def _spare_job(run: Run | None, job: Job) -> bool:
    """The Job of a runner that ran is left to its time to live, for the sake of its log."""
    if run is None or job.meta.name != job_name(run):
        return True
    return run.ended and (run.status.execution is None or run.status.execution.exit_code is None)


def _spare_pod(run: Run | None, pod: Pod) -> bool:
    if run is None or run.ended:
        return True
    if execution := run.status.execution:
        return pod.meta.uid != execution.pod_uid or execution.runner_ended_at is not None
    return not pod.meta.name.startswith(job_name(run))


def let_go(run: Run) -> list[Step]:
    """In a terminating namespace no Job can start, so waiting would only keep the namespace for ever."""
    left = [counted(sum(1 for _ in run.open_terms()), "open term")] if run.owes else []
    left += ["an execution that is not final"] if run.busy else []
    abandons = f"Proposal {run.name} leaves behind {' and '.join(left)}" if left else None
    return finalizer("Proposal", run.meta, wanted=False, abandons=abandons) if run.meta.deletion_timestamp else []

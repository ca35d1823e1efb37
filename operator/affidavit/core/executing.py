"""A committed Proposal, until the kubelet reports that its one pod has ended."""

from affidavit.api import names
from affidavit.api.base import clip
from affidavit.api.proposal import Execution, Phase
from affidavit.api.record import Record, pack_positions
from affidavit.api.times import format_time, parse_duration, parse_time
from affidavit.core import results, spelling, verifying
from affidavit.core.agenda import Clock
from affidavit.core.conditions import Why, fact
from affidavit.core.effects import Fetch, Look, Step, delete, patch, step
from affidavit.core.holds import Traffic
from affidavit.core.lifecycle import move
from affidavit.core.pods import Exit, Pod
from affidavit.core.runs import Run
from affidavit.core.starting import look_for_warnings
from affidavit.core.world import World


def committed_pod(world: World, run: Run) -> Pod | None:
    execution = run.status.execution
    pod = world.pods.get(run.name, {}).get(execution.pod or "") if execution else None
    return pod if pod and execution and pod.meta.uid == execution.pod_uid else None


def advance(world: World, run: Run, traffic: Traffic, clock: Clock) -> list[Step]:
    execution, record = run.status.execution, run.record
    if record is None:
        # The record comes before the gate is lifted, so that no backup holds a change without its term.
        assert execution is not None
        lookalikes = run.packed(spelling.standing_already(world, run))
        first = Record(started_at=execution.started_at, approvers=execution.approvers, lookalikes=lookalikes)
        return run.write_record(first)
    if record.outcome:
        return verifying.conclude(run, record, clock)
    pod = committed_pod(world, run)
    working = pod is not None and not pod.never_ran and pod.exit is None and not record.released_by
    if execution is None or (world.is_foreign(run) and not working):
        return _disown(world, run, clock)
    if not world.is_foreign(run) and world.hold_of(run) is None and world.caught_up:
        traffic.hold(run)
    if run.spec.action == "Extend":
        return verifying.extend(world, run, clock)
    vouching = run.meta.annotations.get(names.RELEASED_BY)
    if vouching and run.status.phase == "Held" and not record.released_by and world.shared.missing_guards == ():
        return run.note(released_by=clip(vouching), released_at=format_time(verifying.next_moment(world, clock)))
    if execution.runner_ended_at:
        return verifying.advance(world, run, execution, record, clock)
    if pod and pod.never_ran:
        if steps := _note_obstacle(world, run, pod, clock):
            return steps
        return run.note(outcome="NotStarted", void=pack_positions(range(len(run.changes))))
    if pod and (ended := pod.exit):
        return _runner_ended(run, execution, ended, clock)
    if record.released_by:
        why = Why("Released", f"{record.released_by} vouched that it has ended")
        facts = [fact("RunnerTerminal", True, why), fact("Succeeded", None, why)]
        ended_now = execution.model_copy(update={"runner_ended_at": format_time(clock.now)})
        return move(run, "Verifying", verifying.AWAITING.message, facts, clock.now, execution=ended_now)
    if pod is None or pod.meta.deletion_timestamp or pod.failed:
        return _out_of_sight(run, pod, clock)
    return _supervise(world, run, execution, pod, clock)


def _disown(world: World, run: Run, clock: Clock) -> list[Step]:
    """An execution of another system, or from a backup, cannot be followed further. Its terms stand."""
    key = f"disown/{run.uid}"
    if not world.has_looked(key, 10, clock):
        return [Step(key, (Look((Fetch("ExternalSystem", world.name),)),))]
    everything = pack_positions(range(len(run.changes)))
    creates = run.packed({key for key, change in run.changes.items() if change.operation == "Create"})
    return run.note(outcome="Unconverged", final_at=format_time(clock.now), unconverged=everything, unseen=creates)


def _supervise(world: World, run: Run, execution: Execution, pod: Pod, clock: Clock) -> list[Step]:
    runner = run.spec.runner
    assert runner is not None
    if (since := pod.running_since) is not None:
        if clock.reached(since + parse_duration(runner.timeout) + 2):  # our own runner stops by itself, and reports
            return delete("Pod", pod.meta)
        why = Why("Running", f"pod {pod.meta.name} is running")
        return move(
            run, "Running", why.message, [fact("Started", True, why), fact("RunnerTerminal", False, why)], clock.now
        )
    started = parse_time(execution.started_at)
    start_by = started + parse_duration(runner.start_timeout)
    late = clock.reached(start_by)
    if pod.gated and not late:
        stamp = {names.POD_UID: pod.meta.uid, names.START_BY: format_time(start_by)}
        others = [gate for gate in pod.gates if gate["name"] != names.RUNNER_GATE]
        lift = {"metadata": {"annotations": stamp}, "spec": {"schedulingGates": others or None}}
        return [step(patch("Pod", pod.meta, lift))]
    # The cause is noted first, because the pod forgets it when it is deleted.
    steps = look_for_warnings(world, pod.meta.name, min(started, start_by - 3), clock)
    return steps or _note_obstacle(world, run, pod, clock) or (delete("Pod", pod.meta) if late else [])


def _note_obstacle(world: World, run: Run, pod: Pod, clock: Clock) -> list[Step]:
    # The last Event is often the least telling, so it does not replace what the pod itself has said.
    known = run.status.condition("Started")
    unexplained = known is None or known.reason in ("Starting", "PodNotStarting")
    warning = world.warnings.get(pod.meta.name) if unexplained else None
    why = pod.obstacle or (Why("PodNotStarting", warning) if warning else None)
    return move(run, "Running", why.message, [fact("Started", False, why)], clock.now) if why else []


def _out_of_sight(run: Run, pod: Pod | None, clock: Clock) -> list[Step]:
    """The runner may be at work on a node that nobody hears from."""
    state = "is gone" if pod is None else "is being deleted" if pod.meta.deletion_timestamp else "is marked as failed"
    why = Why("NoWordFromKubelet", f"its pod {state}, and the kubelet has not reported it terminated")
    known = run.status.condition("RunnerTerminal")
    since = parse_time(known.last_transition_time) if known and known.status == "Unknown" else clock.now
    phase: Phase = "Held" if clock.reached(since + verifying.HELD_AFTER) else "Running"
    return move(run, phase, why.message, [fact("RunnerTerminal", None, why)], clock.now)


def _runner_ended(run: Run, execution: Execution, ended: Exit, clock: Clock) -> list[Step]:
    report = ended.report
    errors = [clip(error) for error in report.errors[:32]] if report else []
    operations = report.operations if report else []
    complete = len(operations) <= 64 and all(len(each) <= 1024 for each in operations)
    execution = execution.model_copy(
        update={
            "runner_ended_at": format_time(clock.now),
            "exit_code": ended.code,
            "errors": errors,
            "answered": bool(report and report.answered and complete),
            "operations": operations if complete else [],
        }
        | (results.of_report(run, report) if report else {})
    )
    succeeded = ended.code == 0 and not (report and report.failed)
    claim = f"the runner exited with {ended.code}" + (f": {errors[0]}" if errors else "")
    facts = [
        fact("Started", True, Why("Ran", f"pod {execution.pod} ran")),
        fact("Succeeded", succeeded, Why(ended.reason[:63] if ended.code or succeeded else "Reported", claim)),
        fact("RunnerTerminal", True, Why("Terminated", "the kubelet reported every container terminated")),
        fact("Final", False, verifying.AWAITING),
    ]
    return move(run, "Verifying", verifying.AWAITING.message, facts, clock.now, execution=execution)

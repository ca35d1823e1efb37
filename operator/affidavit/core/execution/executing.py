"""A committed Proposal, until the kubelet reports that its one pod has ended."""

from affidavit.api import names
from affidavit.api.base import clip
from affidavit.api.proposal import Execution, Phase
from affidavit.api.record import Record
from affidavit.api.times import format_time, parse_duration, parse_time
from affidavit.core.execution import batches, results, retargeting, sleeping, verifying
from affidavit.core.execution.holds import RunnerCapacity
from affidavit.core.execution.starting import read_warnings
from affidavit.core.model.agenda import Clock
from affidavit.core.model.conditions import Why, fact
from affidavit.core.model.effects import Fetch, Step, as_progress, delete
from affidavit.core.model.lifecycle import move
from affidavit.core.model.pods import Exit, Pod
from affidavit.core.model.proposals import IndexedProposal
from affidavit.core.planning import total_duration
from affidavit.core.state import spelling
from affidavit.core.state.indexes import WorkloadIndex
from affidavit.core.state.system import NamespaceState, SystemState


def advance(state: SystemState, proposal: IndexedProposal, capacity: RunnerCapacity, clock: Clock) -> list[Step]:
    """The first line that applies says what is next."""
    execution, record, pod = proposal.status.execution, proposal.record, state.workloads.committed_pod(proposal)
    if record is None:
        return _write_first_record(state, proposal)
    if record.outcome:
        return verifying.conclude(proposal, record, clock)
    if steps := retargeting.follow(state, proposal, clock):
        return steps
    if proposal.asleep and pod and (steps := sleeping.ended_unwoken(proposal, pod)):
        return steps
    if execution is None or (state.is_foreign(proposal) and not _runner_may_be_working(pod, record)):
        return _give_up_following(state, proposal, clock)
    _restore_lost_hold(state, proposal, capacity)
    if proposal.action == "Extend":
        return verifying.extend(state, proposal, clock)
    if releaser := _new_release(state.namespace, proposal, record):
        return proposal.note(released_by=clip(releaser), released_at=format_time(verifying.next_moment(state, clock)))
    if execution.runner_ended_at:
        return verifying.advance(state, proposal, record, clock)
    if pod and proposal.name in pod.left_out:
        return _end_as_not_started(proposal)
    if pod and pod.never_ran:
        return _note_obstacle(state.workloads, proposal, pod, clock) or _end_as_not_started(proposal)
    if pod and (ended := pod.exit_of(proposal.name)):
        return _runner_ended(proposal, execution, ended, clock)
    if record.released_by:
        return _runner_vouched_for(proposal, execution, record.released_by, clock)
    if pod is None or pod.meta.deletion_timestamp or pod.failed:
        return _wait_for_kubelet(proposal, pod, clock)
    if proposal.asleep and (steps := sleeping.stop_if_unwanted(state, proposal, pod, capacity, clock)):
        return steps
    return _supervise(state, proposal, execution, pod, clock)


def _write_first_record(state: SystemState, proposal: IndexedProposal) -> list[Step]:
    """The record comes before the gate is lifted, so that no backup holds a change without its term."""
    execution, alike = proposal.status.execution, proposal.packed(spelling.standing_already(state, proposal))
    assert execution is not None
    repeats = any(key in state.proposals.deleted_automatic for key in proposal.changes) or None
    first = Record(
        started_at=execution.started_at,
        approvers=execution.approvers,
        held_since=total_duration.continued(state, proposal),
        lookalikes=alike,
        repeats=repeats,
    )
    return proposal.write_record(first)


def _runner_may_be_working(pod: Pod | None, record: Record) -> bool:
    return pod is not None and not pod.never_ran and pod.exit is None and not record.released_by


def _restore_lost_hold(state: SystemState, proposal: IndexedProposal, capacity: RunnerCapacity) -> None:
    """If the system's status was wiped, another Proposal could start on the same resources."""
    if not state.is_foreign(proposal) and state.hold_of(proposal) is None and state.caught_up:
        capacity.hold(proposal)


def _new_release(namespace: NamespaceState, proposal: IndexedProposal, record: Record) -> str | None:
    """Who has just vouched for a held Proposal. Without the guards, anyone could have written that name."""
    counts = proposal.phase == "Held" and not record.released_by and namespace.guards_enforced
    return proposal.meta.annotations.get(names.RELEASED_BY) if counts else None


def _end_as_not_started(proposal: IndexedProposal) -> list[Step]:
    return proposal.note(outcome="NotStarted", void=proposal.packed(proposal.changes))


def _runner_vouched_for(proposal: IndexedProposal, execution: Execution, releaser: str, clock: Clock) -> list[Step]:
    why = Why("Released", f"{releaser} vouched that it has ended")
    facts = [fact("RunnerTerminal", True, why), fact("Succeeded", None, why)]
    execution = execution.model_copy(update={"runner_ended_at": format_time(clock.now)})
    return move(proposal, "Verifying", verifying.AWAITING, facts, clock.now, execution=execution)


def _give_up_following(state: SystemState, proposal: IndexedProposal, clock: Clock) -> list[Step]:
    """An execution of another system, or from a backup, cannot be followed further. Its terms stand."""
    if steps := state.requests.look_first(f"disown/{proposal.uid}", 10, clock.now, Fetch("ExternalSystem", state.name)):
        return steps
    everything = proposal.packed(proposal.changes)
    creates = proposal.packed({key for key, change in proposal.changes.items() if change.operation == "Create"})
    return proposal.note(outcome="Unconverged", final_at=format_time(clock.now), unconverged=everything, unseen=creates)


def _supervise(state: SystemState, proposal: IndexedProposal, started: Execution, pod: Pod, clock: Clock) -> list[Step]:
    runner = proposal.spec.runner
    assert runner is not None
    if (since := pod.running_since) is not None:
        if proposal.not_before and not clock.reached(proposal.not_before):
            return sleeping.report(proposal, pod, clock)
        since = max(since, proposal.not_before or 0)
        if clock.reached(since + parse_duration(runner.timeout) + 2):  # our own runner stops by itself, and reports
            return delete("Pod", pod.meta)
        why = Why("Running", f"pod {pod.meta.name} is running")
        facts = [fact("Started", True, why), fact("RunnerTerminal", False, why)]
        steps = move(proposal, "Running", why, facts, clock.now)
        return steps if proposal.action == "Expire" or proposal.phase != "Running" else as_progress(steps)
    began = parse_time(started.started_at)
    start_by = began + parse_duration(runner.start_timeout)
    late = clock.reached(start_by)
    if pod.gated and not late:
        return batches.lift_gate(state, proposal, pod, clock)
    # The cause is noted first, because the pod forgets it when it is deleted.
    steps = read_warnings(state.requests, pod.meta.name, min(began, start_by - 3), clock)
    return steps or _note_obstacle(state.workloads, proposal, pod, clock) or (delete("Pod", pod.meta) if late else [])


def _note_obstacle(workloads: WorkloadIndex, proposal: IndexedProposal, pod: Pod, clock: Clock) -> list[Step]:
    # The last Event is often the least telling, so it does not replace what the pod itself has said.
    known = proposal.status.condition("Started")
    unexplained = known is None or known.reason in ("Starting", "PodNotStarting")
    warning = workloads.warnings.get(pod.meta.name) if unexplained else None
    why = pod.obstacle or (Why("PodNotStarting", warning) if warning else None)
    return move(proposal, "Running", why, [fact("Started", False, why)], clock.now) if why else []


def _wait_for_kubelet(proposal: IndexedProposal, pod: Pod | None, clock: Clock) -> list[Step]:
    """The runner may be at work on a node that nobody hears from."""
    state = "is gone" if pod is None else "is being deleted" if pod.meta.deletion_timestamp else "is marked as failed"
    why = Why("NoWordFromKubelet", f"its pod {state}, and the kubelet has not reported it terminated")
    known = proposal.status.condition("RunnerTerminal")
    since = parse_time(known.last_transition_time) if known and known.status == "Unknown" else clock.now
    phase: Phase = "Held" if clock.reached(since + verifying.HELD_AFTER) else "Running"
    return move(proposal, phase, why, [fact("RunnerTerminal", None, why)], clock.now)


def _runner_ended(proposal: IndexedProposal, execution: Execution, ended: Exit, clock: Clock) -> list[Step]:
    report = ended.report
    errors = [clip(error) for error in report.errors[:32]] if report else []
    operations = report.operations if report else []
    complete = len(operations) <= 64 and all(len(each) <= 1024 for each in operations)
    execution = execution.model_copy(
        update={
            "runner_ended_at": format_time(clock.now),
            "exited_at": format_time(ended.at) if ended.at else None,
            "exit_code": ended.code,
            "errors": errors,
            "answered": bool(report and report.answered and complete),
            "operations": operations if complete else [],
        }
        | (results.of_report(proposal, report) if report else {})
    )
    succeeded = ended.code == 0 and not (report and report.failed)
    claim = f"the runner exited with {ended.code}" + (f": {errors[0]}" if errors else "")
    facts = [
        fact("Started", True, Why("Ran", f"pod {execution.pod} ran")),
        fact("Succeeded", succeeded, Why(ended.reason[:63] if ended.code or succeeded else "Reported", claim)),
        fact("RunnerTerminal", True, Why("Terminated", "the kubelet reported the runner terminated")),
        fact("ProviderTerminal", None, verifying.AWAITING),
        fact("Final", False, verifying.AWAITING),
    ]
    return move(proposal, "Verifying", verifying.AWAITING, facts, clock.now, execution=execution)

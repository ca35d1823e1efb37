"""An ended Proposal: its finalizer, and its Job and pods."""

from affidavit.api import names
from affidavit.contract.wording import counted
from affidavit.core.execution import discharging, retention
from affidavit.core.model.agenda import Clock
from affidavit.core.model.effects import Fetch, Step, annotate, delete, finalizer
from affidavit.core.model.pods import Job, Pod
from affidavit.core.model.proposals import IndexedProposal
from affidavit.core.state import history, terms
from affidavit.core.state.indexes import RequestLog, has_seat
from affidavit.core.state.system import SystemState

_STATUS_EXPECTED_WITHIN = 1.0
_READ_COUNTS_FOR = 30.0


def advance(state: SystemState, proposal: IndexedProposal, clock: Clock) -> list[Step]:
    if steps := discharging.settle(state, proposal, clock) or discharging.report(state, proposal, clock):
        return steps
    unread = _sources_not_read_since(state, proposal, clock)
    needed = (
        proposal.has_open_terms
        or _grant_is_unnoted(state, proposal, clock)
        or (unread and state.system is not None)
        or any(hold.execution == proposal.uid for hold in state.holds)
        or any(names.RUNNER_GATE in pod.meta.finalizers for pod in state.workloads.pods_of(proposal.name))
    )
    if steps := finalizer("Proposal", proposal.meta, wanted=needed):
        return steps
    if not needed and not retention.still_matters(state, proposal):
        state.proposals.deletable[proposal.name] = proposal
    return []


def _sources_not_read_since(state: SystemState, proposal: IndexedProposal, clock: Clock) -> bool:
    """Until every source has read past the execution, only this Proposal keeps an old read from repeating it."""
    trusted = history.view_of(state, proposal, Clock(clock.now)).trusted_reads
    if proposal.final_at is None or all(history.reflects(state, each.read, proposal) for each in trusted):
        return False
    # Asks for the reads, and comes back when one arrives or a source goes stale.
    history.later_view(state, history.view_of(state, proposal, clock), [proposal], proposal.work_item, clock)
    return True


def _grant_is_unnoted(state: SystemState, proposal: IndexedProposal, clock: Clock) -> bool:
    """Until its DesiredState's status has the start, deleting this Proposal would have a duration granted again."""
    desired = terms.owner(state, proposal)
    if desired is None or desired.obj.status.granted_at or not terms.began_granting(proposal):
        return False
    clock.wake_after(_STATUS_EXPECTED_WITHIN)
    return True


def drop_misplaced(proposal: IndexedProposal) -> list[Step]:
    """For one that has not ended. A person's word given ahead of time would take effect with nobody looking."""
    meta, released = proposal.meta, proposal.record and proposal.record.released_by
    if names.RELEASED_BY in meta.annotations and proposal.phase != "Held" and not released:
        return [annotate("Proposal", meta, names.RELEASED_BY, None)]
    for name in (names.WRITTEN_OFF_BY, names.RETARGETED_BY, names.RETARGET_TO):
        if name in meta.annotations and proposal.started_at is None:
            return [annotate("Proposal", meta, name, None)]
    return []


def sweep(state: SystemState, name: str, clock: Clock) -> list[Step]:
    """Removes the Jobs and pods that can no longer run, and lets go of a pod that has been seen to end."""
    steps: list[Step] = []
    workloads: list[Job | Pod] = [*state.workloads.jobs_of(name), *state.workloads.pods_of(name)]
    for workload in workloads:
        if _spare(state.proposals.get(name), workload) and (removal := _removal(workload)):
            members = {each: state.proposals.get(each) for each in workload.members or (name,)}
            if all(_spare(each, workload) for each in reversed(members.values())):
                steps += _look_first(state.requests, workload, members, clock) or removal
    return steps


def _removal(workload: Job | Pod) -> list[Step]:
    if isinstance(workload, Job):
        return delete("Job", workload.meta)
    removal = [] if workload.over else delete("Pod", workload.meta, unchanged=True)
    return removal or finalizer("Pod", workload.meta, wanted=False, name=names.RUNNER_GATE)


def _look_first(
    requests: RequestLog, workload: Job | Pod, members: dict[str, IndexedProposal | None], clock: Clock
) -> list[Step]:
    """What is known here may be behind, and another operator may have committed one of them to it."""
    unstarted = (Fetch("Proposal", name) for name, each in members.items() if each is None or each.started_at is None)
    return requests.look_first(f"look/Proposal/{workload.meta.uid}", _READ_COUNTS_FOR, clock.now, *unstarted)


def _spare(proposal: IndexedProposal | None, workload: Job | Pod) -> bool:
    """For this member's sake. The Job of a runner that ran is left to its time to live, for its log."""
    if proposal is None or not has_seat(proposal, workload):
        return True
    execution = proposal.status.execution
    if isinstance(workload, Job):
        return proposal.ended and (execution is None or execution.exit_code is None)
    if execution and not proposal.ended:
        return workload.meta.uid != execution.pod_uid or execution.runner_ended_at is not None
    return proposal.ended


def let_go(proposal: IndexedProposal) -> list[Step]:
    """In a terminating namespace no Job can start, so waiting would only keep the namespace for ever."""
    left = [counted(sum(1 for _ in proposal.open_terms()), "open term")] if proposal.has_open_terms else []
    left += ["an execution that is not final"] if proposal.busy else []
    abandons = f"Proposal {proposal.name} leaves behind {' and '.join(left)}" if left else None
    return finalizer("Proposal", proposal.meta, wanted=False, abandons=abandons) if proposal.deleting else []

"""Frees what a system has of the operator's own making, when a ResourceQuota refuses a request in its namespace."""

import itertools
from collections.abc import Iterator

from affidavit.core.execution import approvals, jobs, retention
from affidavit.core.model import shortages
from affidavit.core.model.agenda import Clock
from affidavit.core.model.conditions import Why, fact
from affidavit.core.model.effects import Delete, Step, delete
from affidavit.core.model.lifecycle import move
from affidavit.core.model.pods import Job
from affidavit.core.model.proposals import IndexedProposal
from affidavit.core.model.shortages import Shortage
from affidavit.core.planning.freezing import takes_format_2
from affidavit.core.state.indexes import has_seat
from affidavit.core.state.sleepers import CANCELLED
from affidavit.core.state.system import SystemState

_AT_ONCE = 16
_ENDED_GO_FIRST_FOR = 3.0
"""Every system has this long to delete an ended Proposal, before any gives up one that waits."""


def free(state: SystemState, clock: Clock) -> list[Step]:
    steps: dict[str, Step] = {}
    for shortage in shortages.standing(state.namespace.shortages, clock):
        for resource, count in shortage.lacking.items():
            if resource in shortages.CONFIG_MAPS:  # nothing is lost with an input, so all go
                found = list(itertools.islice(_inputs(state, shortage, clock), _AT_ONCE))
            else:
                found = list(itertools.islice(_removals(state, shortage, resource, clock), min(count, _AT_ONCE)))
                shortage.lacking[resource] -= len(found)
            steps |= {step.key: step for step in found}
    return list(steps.values())


def _removals(state: SystemState, shortage: Shortage, resource: str, clock: Clock) -> Iterator[Step]:
    """What is missed least comes first. A pod that has ended counts toward no quota but `count/pods`."""
    if resource in (shortages.JOBS, shortages.ALL_PODS):
        ran = (each.name for each in state.proposals.values() if _ran(each))
        finished = {job for name in ran for job in state.workloads.jobs_of(name) if _all_ran(state, job)}
        for job in sorted(finished, key=lambda each: (each.meta.created, each.meta.name)):
            if resource == shortages.JOBS or job.proposal in state.workloads.pods:
                yield from delete("Job", job.meta)
    elif resource == shortages.PROPOSALS and shortage.need == "Change":
        for proposal in retention.surplus(state, clock):  # they wait for an archive, which must not hold up a grant
            yield from retention.deleting(state, proposal, clock)
    elif resource == shortages.PROPOSALS and shortage.need == "Expire":
        # The follow-up of a failed change is known by that Proposal, so it goes last.
        deletable = state.proposals.deletable.values()
        for proposal in sorted(deletable, key=lambda each: (each.outcome == "Unconverged", each.ended_at, each.name)):
            yield from retention.deleting(state, proposal, clock)
        if not state.proposals.deletable and clock.reached(shortage.since + _ENDED_GO_FIRST_FOR):
            why = Why("Superseded", "an Expire needs its place in the quota; it will be proposed again")
            for proposal in state.proposals.values():
                decided = proposal.votes.comments or approvals.of(state.namespace, proposal.name)
                if _waits(proposal) and not decided:
                    yield from move(proposal, "Superseded", why, [fact("Started", False, why)], clock.now)


def _inputs(state: SystemState, shortage: Shortage, clock: Clock) -> Iterator[Step]:
    """No watch shows ConfigMaps, so what has been deleted is remembered here. A waiting Proposal makes its own anew."""
    for proposal in state.proposals.values():
        yielding = shortage.need == "Expire" and _waits(proposal) and proposal.name not in state.workloads.jobs
        authorised = proposal.status.approved_at or not proposal.needs_approval
        done = _ran(proposal) and all(_all_ran(state, job) for job in state.workloads.jobs_of(proposal.name))
        if proposal.spec.runner and authorised and (done or yielding):
            key = f"inputs/{proposal.uid}/{proposal.phase}/{shortage.since if yielding else ''}"
            if key not in state.requests.last_done or key in state.requests.failures:
                state.requests.last_done[key] = clock.now
                yield Step(key, tuple(Delete("ConfigMap", name, uid="") for name in _input_names(state, proposal)))


def _input_names(state: SystemState, proposal: IndexedProposal) -> list[str]:
    may_lead = proposal.action != "Expire" and takes_format_2(state, proposal.spec.runner)
    shared = [jobs.shared_input_name(proposal, each) for each in range(proposal.status.attempt + 1) if may_lead]
    return jobs.input_names(state, proposal) + shared


def _all_ran(state: SystemState, job: Job) -> bool:
    """A member that has dropped out of a batch must not take the Job or its input from the others."""
    members = filter(None, map(state.proposals.get, job.members))
    return all(_ran(each) or not has_seat(each, job) for each in members)


def _ran(proposal: IndexedProposal) -> bool:
    """All that its pod can tell has been written down; or that pod may be lost, and would keep an Expire out."""
    terminal = proposal.status.condition("RunnerTerminal")
    lost = proposal.waits_for == CANCELLED or (terminal is not None and terminal.status == "Unknown")
    return proposal.ended or bool(proposal.runner_ended_at) or lost


def _waits(proposal: IndexedProposal) -> bool:
    return proposal.phase in ("Pending", "Approved") and proposal.action != "Expire"

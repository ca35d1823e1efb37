"""Tries a system's writer while terms are open, in a Job that changes nothing and gives way to all other work."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

from affidavit.api import names
from affidavit.api.base import UidRef, clip
from affidavit.api.proposal import ChangeGroup, FrozenRunner
from affidavit.api.system import ExternalSystem, Runner, WriterCheck
from affidavit.api.times import format_time, parse_duration, parse_time
from affidavit.contract import checking, values
from affidavit.contract.changes import group
from affidavit.contract.identity import type_of
from affidavit.core.execution import writer_failures
from affidavit.core.execution.holds import RunnerCapacity
from affidavit.core.execution.jobs import check_job
from affidavit.core.execution.starting import read_warnings
from affidavit.core.model import shortages
from affidavit.core.model.agenda import Clock
from affidavit.core.model.effects import Step, delete
from affidavit.core.model.pods import Exit, Job, Pod
from affidavit.core.model.proposals import IndexedProposal
from affidavit.core.planning import freezing
from affidavit.core.planning.undo_runners import undo_runner
from affidavit.core.state.indexes import ProposalIndex, RequestLog, WorkloadIndex
from affidavit.core.state.system import SystemState

_SHORTEST_PAUSE = 20.0
_START_BEFORE_END = 15.0
_STOP_BEFORE_END = 5.0
"""So that its pod is gone when the Expire needs the place."""
_MAX_CHANGES = 200
_MAX_BYTES = 64 * 1024
_USAGE_ERROR = 2
_BEGAN = "check/began"
_MENDED = "check/mended"


class Verdict(NamedTuple):
    failure: str | None


def advance(
    state: SystemState, system: ExternalSystem, capacity: RunnerCapacity, clock: Clock, *, failed_at: float
) -> tuple[WriterCheck | None, list[Step]]:
    """The last check as the status should have it, and the steps. `failed_at` is when a failed Expire began, or 0."""
    last, jobs = system.status.writer_check, state.workloads.jobs.get(checking.NO_PROPOSAL, {})
    _retry_once_mended(state, last)
    longest = parse_duration((system.spec.runner or Runner()).check_interval)
    runner = _runner(state) if longest and (state.proposals.with_open_terms or (last and last.failure)) else None
    if runner is None or system.metadata.deletion_timestamp or state.namespace.terminating:
        kept = last if longest and system.spec.runner else None
        return kept, [step for job in jobs.values() for step in delete("Job", job.meta)]
    if not jobs and (last is None or not last.failure) and next(_granting(state.proposals), None) is None:
        return last, []
    digest = values.digest(runner.dump())
    # The name changes once a result is in the status, so a rival operator makes no second Job, and the old one goes.
    distinct = system.metadata.uid, last.at if last else "", digest
    name = names.child_name(f"affidavit-check-{state.name}", *distinct, limit=57)
    if spent := [step for job in jobs.values() if job.meta.name != name for step in delete("Job", job.meta)]:
        return last, spent
    job = jobs.get(name)
    verdict = _verdict(state.workloads, job, runner, clock) if job else _refusal(state.proposals, state.requests, name)
    if verdict:
        return _noted(last, verdict, digest, clock.now), []
    if job:
        if (job.finished and not _pods_of(state.workloads, job)) or _in_the_way(capacity, clock, _STOP_BEFORE_END):
            return last, delete("Job", job.meta)
        return last, read_warnings(state.requests, _waiting_for(state.workloads, job), job.meta.created, clock, "Check")
    key = f"Job/{name}"
    pausing = key not in state.requests.failures and state.requests.read_within(_BEGAN, _SHORTEST_PAUSE / 2, clock)
    due = _due_at(state.proposals, last, digest, longest, failed_at)
    if pausing or not clock.reached(due) or _in_the_way(capacity, clock, _START_BEFORE_END):
        return last, []
    if not (target := state.evidence.target) or freezing.unread_scripts(state):
        return last, []
    state.requests.last_done[_BEGAN] = clock.now
    reference = UidRef(name=state.name, uid=system.metadata.uid)
    check = checking.Check(
        namespace=state.namespace.name, system_ref=reference, target=target, runner=runner, changes=_sample(state)
    )
    return last, [Step(key, (check_job(name, system, check, state.settings.images),), need="Check")]


def _retry_once_mended(state: SystemState, last: WriterCheck | None) -> None:
    """Ended terms are judged again, so that their next Expire need not sit out its pause."""
    if last and last.mended_at and state.requests.last_done.get(_MENDED) != parse_time(last.mended_at):
        state.requests.last_done[_MENDED] = parse_time(last.mended_at)
        for name in sorted(state.proposals.with_open_terms):
            state.invalidate_proposal(state.proposals[name], urgent=True)


def _granting(proposals: ProposalIndex) -> Iterator[IndexedProposal]:
    return (proposal for name in proposals.with_open_terms if (proposal := proposals[name]).ended)


def _runner(state: SystemState) -> FrozenRunner | None:
    """What an Expire would run."""
    if current := freezing.runner(state):
        return current
    newest = max(_granting(state.proposals), key=lambda each: (each.moment, each.name), default=None)
    return undo_runner(state, newest)[0] if newest else None


def _ends(proposal: IndexedProposal) -> Iterator[float]:
    for each in proposal.spec.changes:
        if each.expires_at:
            yield parse_time(each.expires_at)
        if each.duration:
            yield proposal.moment + parse_duration(each.duration)


def _next_end(proposals: ProposalIndex, after: float) -> float:
    return min((end for each in _granting(proposals) for end in _ends(each) if end > after), default=math.inf)


def _due_at(proposals: ProposalIndex, last: WriterCheck | None, digest: str, longest: float, failed_at: float) -> float:
    """Checks come closer together as a term nears its end, and further apart the longer the writer has been failing."""

    def pause(span: float) -> float:
        return min(longest, max(_SHORTEST_PAUSE, span / 4))

    checked = parse_time(last.at) if last else 0.0
    if last and last.failure:
        failing_for = checked - parse_time(last.failing_since or last.at)
        return checked + pause(failing_for) if last.runner_digest == digest else 0.0
    if (oldest := min(_granting(proposals), key=lambda each: (each.moment, each.name), default=None)) is None:
        return math.inf
    # The first grant has just tried the writer.
    tried = last.runner_digest if last and checked > oldest.moment else _digest_of(oldest) or digest
    if tried != digest or failed_at > checked:
        return 0.0
    since = max(checked, oldest.moment)
    return since + pause(_next_end(proposals, since) - since)


def _digest_of(proposal: IndexedProposal) -> str | None:
    return values.digest(proposal.spec.runner.dump()) if proposal.spec.runner else None


def _in_the_way(capacity: RunnerCapacity, clock: Clock, margin: float) -> bool:
    """Its Job or pod could take a place that other work needs, under a quota or `runner.concurrency`."""
    namespace, proposals = capacity.state.namespace, capacity.state.proposals
    expiring = (each for each in proposals.open_expiries.values() if each.phase not in ("Verifying", "Held"))
    return (
        any(expiring)
        or not capacity.has_place(expiring=False)
        or any(each.need != "Check" or proposals.sleepers for each in shortages.standing(namespace.shortages, clock))
        or _end_is_near(proposals, clock, margin)
    )


def _end_is_near(proposals: ProposalIndex, clock: Clock, margin: float) -> bool:
    end = _next_end(proposals, clock.now)
    return clock.reached(end - margin) and not clock.reached(end)


def _sample(state: SystemState) -> list[ChangeGroup]:
    """The open terms that end soonest, as many as fit in an annotation."""
    proposals = sorted(_granting(state.proposals), key=lambda each: (min(_ends(each)), each.name))
    share = max(1, _MAX_CHANGES // max(1, len(proposals)))
    terms = ((key, each.changes[key]) for each in proposals for key in itertools.islice(each.open_terms(), share))
    chosen = list(itertools.islice(((k, change) for k, change in terms if type_of(k) in state.types), _MAX_CHANGES))
    while len(values.canonical(groups := group(dict(chosen), "check")).encode()) > _MAX_BYTES:
        chosen = chosen[: len(chosen) // 2]
    return [ChangeGroup.model_validate(each) for each in groups]


def _pods_of(workloads: WorkloadIndex, job: Job) -> list[Pod]:
    """One that is being deleted was cut short, and tells nothing of the writer."""
    pods = workloads.pods_of(checking.NO_PROPOSAL)
    return [pod for pod in pods if job.meta.uid in pod.owners and not pod.meta.deletion_timestamp and not pod.disrupted]


def _waiting_for(workloads: WorkloadIndex, job: Job) -> str:
    """The object whose Events say why the check has not begun."""
    return next((pod.meta.name for pod in _pods_of(workloads, job)), job.meta.name)


def _verdict(workloads: WorkloadIndex, job: Job, runner: FrozenRunner, clock: Clock) -> Verdict | None:
    pod = next(iter(_pods_of(workloads, job)), None)
    if pod and (ended := pod.exit):
        return Verdict(pod.obstacle.message if pod.obstacle else _complaint(ended))
    if job.finished and pod is None:
        return None
    if pod and (began := pod.running_since):
        late = clock.reached(began + checking.TIMEOUT + writer_failures.STUCK_AFTER)
        return Verdict(f"it did not end within {checking.TIMEOUT:.0f}s") if late else None
    obstacle = pod and pod.obstacle
    cause = obstacle.message if obstacle else workloads.warnings.get(_waiting_for(workloads, job))
    # A new node, or room in a quota, may be on its way.
    may_pass = cause is None or shortages.lacking(cause) or (obstacle and obstacle.reason == "Unschedulable")
    patience = parse_duration(runner.start_timeout) if may_pass else writer_failures.STUCK_AFTER
    if clock.reached(job.meta.created + patience):
        return Verdict(f"its pod cannot start: {cause}" if cause else "its pod did not start within startTimeout")
    return None


def _complaint(ended: Exit) -> str | None:
    if ended.report and ended.report.errors:
        return ended.report.errors[0]
    # A `runner.image` that was built on an earlier Affidavit does not know --check. Its pod has started, at least.
    return None if ended.code in (0, _USAGE_ERROR) else f"it exited with {ended.code} ({ended.reason})"


def _refusal(proposals: ProposalIndex, requests: RequestLog, name: str) -> Verdict | None:
    """An Expire's Job would be refused too, unless our own runners are what fills the quota."""
    refused = requests.failures.get(f"Job/{name}")
    if refused is None or refused.status not in (400, 403, 422) or refused.times < 10:
        return None
    if shortages.lacking(refused.message) and (refused.times < 40 or proposals.in_flight):
        return None
    return Verdict(f"its Job is refused: {refused.message}")


def _noted(last: WriterCheck | None, verdict: Verdict, digest: str, now: float) -> WriterCheck:
    at = format_time(now)
    failed_before = last.failing_since if last else None
    return WriterCheck(
        at=at,
        runner_digest=digest,
        failure=verdict.failure and clip(verdict.failure),
        failing_since=(failed_before or at) if verdict.failure else None,
        mended_at=at if failed_before and not verdict.failure else last.mended_at if last else None,
    )

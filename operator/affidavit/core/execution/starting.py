"""A Proposal up to its commit: authority, the gated Job, the hold, the second check, and the one pod."""

from affidavit.api import names
from affidavit.api.approval import Approval
from affidavit.api.proposal import Execution, Phase
from affidavit.api.times import format_time, parse_duration
from affidavit.contract.wording import ESCALATIONS
from affidavit.core.execution import approvals, sleeping, superseding
from affidavit.core.execution.approvals import Tally
from affidavit.core.execution.holds import RunnerCapacity
from affidavit.core.execution.jobs import job_key, job_step, need_of
from affidavit.core.model import shortages
from affidavit.core.model.agenda import Clock
from affidavit.core.model.conditions import Fact, Why, fact
from affidavit.core.model.effects import Fetch, LiveRead, Need, Step, annotate, finalizer
from affidavit.core.model.lifecycle import move
from affidavit.core.model.pods import Job, Pod
from affidavit.core.model.proposals import IndexedProposal
from affidavit.core.state import failures, history, terms
from affidavit.core.state.indexes import Failure, ProposalIndex, RequestLog, WorkloadIndex
from affidavit.core.state.system import SystemState

GUARDS = "guards"
"""The key of the step that tries the guards."""
RECHECK_WITHIN = 10.0
OUTSIDE_WINDOW = "OutsideWindow"
_MAX_LOST_PODS = 5
_RECHECKS_IN_A_ROW = 16
"""A step makes its reads in turn, and on a busy API server a hundred would not end while the first still counts."""
_GUARDS_MISSING = "GuardsMissing"
_RECHECK_FAILED = "RecheckFailed"
_RETRY = f"{names.GROUP}/retry"
_STARTING = Why("Starting", "its pod is being prepared")


def advance(state: SystemState, proposal: IndexedProposal, capacity: RunnerCapacity, clock: Clock) -> list[Step]:
    being_restored = state.system is None and not proposal.deleting and not proposal.phase
    if being_restored and not clock.reached(terms.restored_by(proposal)):
        return []  # it is being restored, and its Approvals may not be back yet
    needs_guards = proposal.action != "Expire" and not state.is_foreign(proposal) and not proposal.deleting
    if needs_guards and not state.namespace.guards_tried:
        return _until_guards_are_tried(state, proposal, clock)
    if decisions := approvals.record_decisions(state, proposal, clock):
        return decisions
    tally = approvals.tally(state.namespace, proposal, clock)
    if denial := tally.denial or _restored_denial(state, proposal):
        text = f"denied by {denial.spec.approver}" + (f": {denial.spec.comment}" if denial.spec.comment else "")
        return _end(proposal, "Denied", Why("Denied", text), clock, fact("Approved", False, Why("Denied", text)))
    superseded, unknown = superseding.standing(state, proposal, clock)
    approved = _with_last_failure(state.proposals, proposal, _approved(proposal, tally))
    if not superseded and tally.expired and approved.status != "True":
        superseded = f"the approval of {tally.expired[0]} expired"
    if proposal.needs_approval and state.namespace.guards_enforced and proposal.waits_for == _GUARDS_MISSING:
        superseded = superseded or "a decision on it could have been forged while the admission guards were missing"
    if proposal.not_before:
        superseded = superseded or sleeping.must_give_way(state, proposal, capacity, clock)
    if superseded:
        return _end(proposal, "Superseded", Why("Superseded", superseded), clock)
    if obstacle := _obstacle(state, proposal, approved, clock) or unknown:
        awaited = tally.awaited if proposal.needs_approval else []
        closed = {"opens_at": _opening(state, proposal, clock)} if obstacle.reason == OUTSIDE_WINDOW else {}
        steps = _stand_down(state, proposal, approved, obstacle, clock, awaited=awaited, **closed)
        # It may wait for days, and must not then outlast an uninstall.
        return steps or finalizer("Proposal", proposal.meta, wanted=False)
    return _start(state, proposal, tally, capacity, clock)


def _until_guards_are_tried(state: SystemState, proposal: IndexedProposal, clock: Clock) -> list[Step]:
    """Nothing is decided, but a Job or hold from before a restart must not stay in an Expire's way."""
    if not _prepared(state, proposal):
        return []
    if (failure := state.requests.failures.get(GUARDS)) is None or not _persists(failure):
        clock.wake_after(1)
        return []
    why = Why("GuardsUnchecked", f"the guards cannot be tried: {failure.message}")
    phase, attempt = proposal.phase or "Pending", proposal.status.attempt + 1
    return move(proposal, phase, why, [fact("Started", False, why)], clock.now, attempt=attempt)


def _restored_denial(state: SystemState, proposal: IndexedProposal) -> Approval | None:
    """A restore gives the Proposal a new UID, which voids its approvals but must not lift a denial."""
    restored = approvals.of(state.namespace, proposal.name) if state.system and state.is_foreign(proposal) else []
    denials = (each for each in restored if each.spec.decision == "Deny")
    return next((each for each in denials if each.spec.digest == proposal.spec.digest), None)


def _approved(proposal: IndexedProposal, tally: Tally) -> Fact:
    spec, policy = proposal.spec, proposal.policy
    if spec.action == "Expire":
        return fact("Approved", True, Why("Term", "the authority that granted it covers the undoing"))
    if spec.mode == "Auto":
        return fact("Approved", True, Why("Policy", f"policy {policy} allows it"))
    if approvals.excludes_requester(proposal) and not spec.requester:
        text = f"the policy excludes the requester, and the DesiredState has no {names.REQUESTED_BY}"
        return fact("Approved", False, Why("NoRequester", text))
    if spec.mode == "Review":
        return fact("Approved", True, Why("Review", f"policy {policy} lets it start, and has it reviewed afterwards"))
    if not tally.lacking:
        return fact("Approved", True, Why("Quorum", f"approved by {', '.join(tally.approvers)}"))
    cause = f", since {ESCALATIONS[spec.escalation]}" if spec.escalation else ""
    return fact(
        "Approved", False, Why("AwaitingApproval", f"it has {tally.so_far} under policy {policy}{cause}{tally.whom}")
    )


def _with_last_failure(proposals: ProposalIndex, proposal: IndexedProposal, approved: Fact) -> Fact:
    """The Event and the webhook that call an approver carry this message."""
    tried = proposal.changes.keys() & proposals.by_resource.keys() if approved.why.reason == "AwaitingApproval" else ()
    if failure := tried and failures.before(proposal, {each for key in tried for each in proposals.on(key)}):
        message = f"{approved.why.message}; {failures.in_words(failure)}"
        return approved._replace(why=approved.why._replace(message=message))
    return approved


def _obstacle(state: SystemState, proposal: IndexedProposal, approved: Fact, clock: Clock) -> Why | None:
    if not proposal.intact:
        return Why("DigestMismatch", "its spec does not have the digest that it states; delete it")
    if proposal.action == "Expire":
        return None
    if missing := state.namespace.missing_guards:
        return Why(_GUARDS_MISSING, f"these admission guards let their canary through: {', '.join(missing)}")
    if approved.status != "True":
        return approved.why
    if (policy := state.boundaries.policies.get(proposal.policy)) and policy.spec.suspend:
        return Why("Suspended", f"policy {proposal.policy} is suspended", ("ChangePolicy", proposal.policy))
    if opening := _opening(state, proposal, clock):
        text = f"the windows of policy {proposal.policy} let nothing start before {opening}"
        return Why(OUTSIDE_WINDOW, text, ("ChangePolicy", proposal.policy))
    for name, decided in state.namespace.unreadable_approvals.items():
        if decided in (proposal.name, ""):
            return Why("Unreadable", f"Approval {name} cannot be read, and may be a denial", ("Approval", name))
    return shortages.expire_comes_first(state.namespace.shortages, clock) if proposal.spec.runner else None


def _opening(state: SystemState, proposal: IndexedProposal, clock: Clock) -> str | None:
    policy = state.boundaries.policies.get(proposal.policy)
    return policy.opens_at(clock) if policy else None


def _wait(proposal: IndexedProposal, approved: Fact, why: Why, clock: Clock, **fields: object) -> list[Step]:
    has_authority = approved.status == "True"
    fields["approved_at"] = (proposal.status.approved_at or format_time(clock.now)) if has_authority else None
    fields.setdefault("awaited", [])
    phase: Phase = "Approved" if has_authority else "Pending"
    return move(proposal, phase, why, [approved, fact("Started", False, why)], clock.now, **fields)


def _stand_down(
    state: SystemState, proposal: IndexedProposal, approved: Fact, why: Why, clock: Clock, **fields: object
) -> list[Step]:
    """Waits without a Job or a hold. The new attempt number keeps a rival operator from committing on either."""
    return _wait(proposal, approved, why, clock, attempt=proposal.status.attempt + _prepared(state, proposal), **fields)


def _prepared(state: SystemState, proposal: IndexedProposal) -> bool:
    return state.hold_of(proposal) is not None or state.workloads.job_of(proposal) is not None


def _end(proposal: IndexedProposal, phase: Phase, why: Why, clock: Clock, *facts: Fact) -> list[Step]:
    return move(proposal, phase, why, [*facts, fact("Started", False, why)], clock.now, awaited=[])


def _start(
    state: SystemState, proposal: IndexedProposal, tally: Tally, capacity: RunnerCapacity, clock: Clock
) -> list[Step]:
    approved = _approved(proposal, tally)
    if proposal.waits_for == _RECHECK_FAILED:
        # It takes no Job or hold again until the API server answers. The read that counts comes after the hold.
        key = f"recheck-ahead/{proposal.uid}/{proposal.status.attempt}"
        if not state.requests.read_within(key, RECHECK_WITHIN, clock):
            return [Step(key, (_recheck(state, proposal),))]
    job = state.workloads.job_of(proposal)
    if proposal.spec.runner and job is None:
        return _make_job(state, proposal, approved, capacity, clock)
    if proposal.phase != "Approved":
        return _wait(proposal, approved, _STARTING, clock)
    if steps := finalizer("Proposal", proposal.meta, wanted=True):
        return steps
    pod = _gated_pod(state.workloads, proposal, job) if job else None
    if job and pod is None:
        return _without_pod(state, proposal, job, approved, clock)
    state.namespace.shortages.pop(f"warnings/{job and job.meta.name}", None)
    capacity.queued = True
    if state.hold_of(proposal) is None:
        if why := capacity.overlapping_hold(proposal):
            return _stand_down(state, proposal, approved, why, clock)
        capacity.hold(proposal)
        return []
    key = f"recheck/{proposal.uid}/{proposal.status.attempt}"
    if not state.requests.read_within(key, RECHECK_WITHIN, clock):
        failure = state.requests.failures.get(key)
        if failure is None or not _persists(failure):
            return [Step(key, (_recheck(state, proposal),))]
        if proposal.action != "Expire":
            why = Why(_RECHECK_FAILED, f"the check before its start failed: {failure.message}")
            return _stand_down(state, proposal, approved, why, clock)
        # The write that took its hold has shown the system as it is. Only an early end needs more.
        if early := _early_ends(state, proposal):
            return [Step(key, (LiveRead(early),))]
    if not state.caught_up:
        return []
    execution = Execution(
        started_at=format_time(history.next_start(state.proposals, proposal, clock)),
        pod=pod.meta.name if pod else None,
        pod_uid=pod.meta.uid if pod else None,
        approvers=[] if proposal.spec.mode == "Review" else tally.approvers[:64],
    )
    facts = [approved, fact("Started", pod is None, _STARTING if pod else Why("Extended", "it runs no Job"))]
    return move(proposal, "Running", _STARTING, facts, clock.now, execution=execution)


def _persists(failure: Failure) -> bool:
    """A request that got no answer has taken its whole timeout."""
    return failure.times > 3 or failure.status == 0


def _make_job(
    state: SystemState, proposal: IndexedProposal, approved: Fact, capacity: RunnerCapacity, clock: Clock
) -> list[Step]:
    key, why = job_key(proposal), _STARTING
    if (refused := state.requests.failures.get(key)) and refused.status in (400, 403, 422) and refused.times > 2:
        why = Why("JobRefused", refused.message)
        if refused.status != 403 or _refused_for_good(state.proposals, state.requests, proposal, clock):
            return _end(proposal, "NotStarted", why, clock, approved)
    capacity.queued = True
    # A shared input that was left by a failed try cannot be replaced, and a refusal may be for this Proposal alone.
    if queued := capacity.prepare(proposal, alone=refused is not None):
        return _stand_down(state, proposal, approved, queued, clock)
    own = [] if capacity.is_guest(proposal) else [job_step(state, [proposal])]
    told_by_the_commit = proposal.waits_for == "Queued" and why is _STARTING
    return own + ([] if told_by_the_commit else _wait(proposal, approved, why, clock))


def _refused_for_good(proposals: ProposalIndex, requests: RequestLog, proposal: IndexedProposal, clock: Clock) -> bool:
    """A quota or a missing right may pass. It has `startTimeout` to do so, from when the system's last runner ended."""
    assert proposal.spec.runner is not None
    if proposal.not_before:
        return True  # its term ends as it would without a sleeper
    key = f"refused/{proposal.job_name}"
    if proposals.in_flight or key not in requests.last_done:
        requests.last_done[key] = clock.now
    patience = parse_duration(proposal.spec.runner.start_timeout)
    return proposal.action != "Expire" and clock.reached(requests.last_done[key] + patience)


def _gated_pod(workloads: WorkloadIndex, proposal: IndexedProposal, job: Job) -> Pod | None:
    pods = sorted(workloads.pods_of(proposal.name), key=lambda pod: pod.meta.name)
    usable = (pod for pod in pods if job.meta.uid in pod.owners and pod.gated and not pod.meta.deletion_timestamp)
    ours = (pod for pod in usable if names.RUNNER_GATE in pod.meta.finalizers and pod.members == job.members)
    return next(ours, None)


def _without_pod(state: SystemState, proposal: IndexedProposal, job: Job, approved: Fact, clock: Clock) -> list[Step]:
    assert proposal.spec.runner is not None
    has_had_pod = any(job.meta.uid in pod.owners for pod in state.workloads.pods_of(proposal.name))
    if job.finished or job.meta.deletion_timestamp or has_had_pod:
        lost = Why("PodLost", "its pod was deleted or tampered with before the start")
        if proposal.status.attempt >= _MAX_LOST_PODS:
            return _end(proposal, "NotStarted", lost, clock)
        return _stand_down(state, proposal, approved, lost, clock)
    if live_read := read_warnings(state.requests, job.meta.name, job.meta.created, clock, need_of(proposal)):
        return live_read
    why = Why("NoPod", state.workloads.warnings.get(job.meta.name, "its Job has made no pod"))
    if clock.reached(job.meta.created + parse_duration(proposal.spec.runner.start_timeout)):
        return _end(proposal, "NotStarted", why, clock)
    if job.meta.name not in state.workloads.warnings:
        return []
    nudge = _nudge(state.requests, job) if shortages.lacking(why.message) else []
    return _wait(proposal, approved, why, clock) + nudge


def _nudge(requests: RequestLog, job: Job) -> list[Step]:
    """Room may have been made, but the Job controller backs off for up to a minute unless it is woken."""
    looked = format_time(requests.last_done.get(f"warnings/{job.meta.name}", 0))
    return [] if job.meta.annotations.get(_RETRY, "") >= looked else [annotate("Job", job.meta, _RETRY, looked)]


def read_warnings(requests: RequestLog, name: str, since: float, clock: Clock, need: Need | None = None) -> list[Step]:
    """Some causes, such as a quota or a missing Secret, are told only in Events."""
    key = f"warnings/{name}"
    if not clock.reached(since + 3) or requests.read_within(key, 3, clock):
        return []
    return [Step(key, (LiveRead((Fetch("Event", field=("involvedObject.name", name)),)),), need=need)]


def _recheck(state: SystemState, proposal: IndexedProposal) -> LiveRead:
    """Reads what the start rests on from the API server itself, since a watch may have stalled."""
    own = ("spec.systemRef.name", state.name)
    fetches = [Fetch("ExternalSystem", state.name)]
    if proposal.subject is None:
        return LiveRead((*fetches, *_early_ends(state, proposal)))
    if proposal.spec.runner and proposal.spec.runner.config_map_ref:
        fetches.append(Fetch("ConfigMap", proposal.spec.runner.config_map_ref.name))
    fetches.append(Fetch("ChangePolicy", field=own))
    pruning = proposal.action == "Prune"
    fetches.append(Fetch("DesiredState", field=own) if pruning else Fetch("DesiredState", proposal.subject.name))
    if proposal.needs_approval:
        fetches.append(Fetch("Approval", field=("spec.proposalRef.name", proposal.name)))
    return LiveRead(tuple(fetches), guards=True)


def merge_rechecks(steps: list[Step]) -> list[Step]:
    """The members of a batch would each read the same system and policies, and try the same guards."""
    reads = {each.key: each.effects[0] for each in steps if each.key.startswith("recheck/")}
    fetches = {key: read.fetches for key, read in reads.items() if isinstance(read, LiveRead) and read.guards}
    keys, merged = list(fetches), []
    for first, *rest in (keys[at : at + _RECHECKS_IN_A_ROW] for at in range(0, len(keys), _RECHECKS_IN_A_ROW)):
        read = LiveRead(tuple(dict.fromkeys(fetch for key in (first, *rest) for fetch in fetches[key])), guards=True)
        merged.append(Step(first, (read,), also=tuple(rest)))
    return [each for each in steps if each.key not in fetches] + merged


def _early_ends(state: SystemState, expire: IndexedProposal) -> tuple[Fetch, ...]:
    """The DesiredStates that cut a term short. One that has reached its approved end is over whatever they say."""
    granting = {each for name in expire.spec.ends if (each := state.proposals.get(name))}
    granting.update(each for key in expire.changes for each in state.proposals.with_term_on(key))
    early = {each.subject.name for each in granting if each.subject and _ends_early(state, each)}
    return tuple(Fetch("DesiredState", name) for name in sorted(early))


def _ends_early(state: SystemState, proposal: IndexedProposal) -> bool:
    return any(terms.term_end(state, proposal, key) < proposal.approved_end(key) for key in proposal.open_terms())

"""A Proposal up to its commit: authority, the gated Job, the hold, the second check, and the one pod."""

from affidavit.api import names
from affidavit.api.approval import Approval
from affidavit.api.proposal import Execution, Phase
from affidavit.api.times import format_time, parse_duration
from affidavit.core import approvals, history, shortages, superseding, terms
from affidavit.core.agenda import Clock
from affidavit.core.authority import ESCALATIONS
from affidavit.core.conditions import Fact, Why, fact
from affidavit.core.effects import Fetch, Look, Need, Step, annotate, finalizer
from affidavit.core.holds import Traffic
from affidavit.core.jobs import job_effects, job_name
from affidavit.core.lifecycle import move
from affidavit.core.pods import Job, Pod
from affidavit.core.runs import Run
from affidavit.core.world import Failure, World

GUARDS = "guards"
"""The key of the look that tries the guards."""
RECHECK_WITHIN = 10.0
_MAX_LOST_PODS = 5
_GUARDS_MISSING = "GuardsMissing"
_RECHECK_FAILED = "RecheckFailed"
_RETRY = f"{names.GROUP}/retry"
_STARTING = Why("Starting", "its pod is being prepared")


def advance(world: World, run: Run, traffic: Traffic, clock: Clock) -> list[Step]:
    guarded = world.shared.missing_guards
    if (
        world.system is None
        and not run.meta.deletion_timestamp
        and not clock.reached(run.meta.created + terms.RESTORE_GRACE)
        and not run.status.phase
    ):
        return []  # it is being restored, and its Approvals may not be back yet
    if (
        run.spec.action != "Expire"
        and guarded is None
        and not world.is_foreign(run)
        and not run.meta.deletion_timestamp
    ):
        return _until_guards_are_tried(world, run, clock)
    if decisions := approvals.record_decisions(world, run, clock):
        return decisions
    tally = approvals.tally(world, run, clock)
    if denial := tally.denial or _restored_denial(world, run):
        text = f"denied by {denial.spec.approver}" + (f": {denial.spec.comment}" if denial.spec.comment else "")
        return _end(run, "Denied", Why("Denied", text), clock, fact("Approved", False, Why("Denied", text)))
    superseded, doubt = superseding.standing(world, run, clock)
    approved = _approved(run, tally)
    if not superseded and tally.expired and approved.status != "True":
        superseded = f"the approval of {tally.expired[0]} expired"
    waited = run.status.condition("Started")
    if run.spec.mode == "Approve" and guarded == () and waited and waited.reason == _GUARDS_MISSING:
        superseded = superseded or "a decision on it could have been forged while the admission guards were missing"
    if superseded:
        return _end(run, "Superseded", Why("Superseded", superseded), clock)
    if obstacle := _obstacle(world, run, approved, clock) or doubt:
        return _stand_down(world, run, approved, obstacle, clock)
    return _start(world, run, approved, tally.approvers, traffic, clock)


def _until_guards_are_tried(world: World, run: Run, clock: Clock) -> list[Step]:
    """Nothing is decided, but a Job or hold from before a restart must not stay in an Expire's way."""
    if not _prepared(world, run):
        return []
    if (failure := world.failures.get(GUARDS)) is None or not _persists(failure):
        clock.reached(clock.now + 1)
        return []
    why = Why("GuardsUnchecked", f"the guards cannot be tried: {failure.message}")
    phase, attempt = run.status.phase or "Pending", run.status.attempt + 1
    return move(run, phase, why.message, [fact("Started", False, why)], clock.now, attempt=attempt)


def _restored_denial(world: World, run: Run) -> Approval | None:
    """A restore gives the Proposal a new UID, which voids its approvals but must not lift a denial."""
    restored = approvals.of(world, run.name) if world.system and world.is_foreign(run) else []
    return next(
        (each for each in restored if (each.spec.decision, each.spec.digest) == ("Deny", run.spec.digest)), None
    )


def _approved(run: Run, tally: approvals.Tally) -> Fact:
    spec, rules = run.spec, run.spec.policy_ref.approval
    if spec.action == "Expire":
        return fact("Approved", True, Why("Term", "the authority that granted it covers the undoing"))
    if spec.mode == "Auto":
        return fact("Approved", True, Why("Policy", f"policy {spec.policy_ref.name} allows it"))
    if len(tally.approvers) >= rules.quorum:
        return fact("Approved", True, Why("Quorum", f"approved by {', '.join(tally.approvers)}"))
    if rules.exclude_requester and spec.desired_state_ref and not spec.requester:
        text = f"the policy excludes the requester, and the DesiredState has no {names.REQUESTED_BY}"
        return fact("Approved", False, Why("NoRequester", text))
    cause = f", since {ESCALATIONS[spec.escalation]}" if spec.escalation else ""
    text = f"it has {len(tally.approvers)} of {rules.quorum} approvals under policy {spec.policy_ref.name}{cause}"
    return fact("Approved", False, Why("AwaitingApproval", text))


def _obstacle(world: World, run: Run, approved: Fact, clock: Clock) -> Why | None:
    if not run.intact:
        return Why("DigestMismatch", "its spec does not have the digest that it states; delete it")
    if run.spec.action == "Expire":
        return None
    if missing := world.shared.missing_guards:
        return Why(_GUARDS_MISSING, f"these admission guards let their canary through: {', '.join(missing)}")
    if approved.status != "True":
        return approved.why
    if (policy := world.boundaries.policies.get(run.slot.policy)) and policy.spec.suspend:
        return Why("Suspended", f"policy {run.slot.policy} is suspended")
    for name, proposal in world.shared.unreadable_approvals.items():
        if proposal in (run.name, ""):
            return Why("Unreadable", f"Approval {name} cannot be read, and may be a denial")
    return shortages.expire_comes_first(world.shared.shortages, clock) if run.spec.runner else None


def _wait(run: Run, approved: Fact, why: Why, clock: Clock, **fields: object) -> list[Step]:
    has_authority = approved.status == "True"
    fields["approved_at"] = (run.status.approved_at or format_time(clock.now)) if has_authority else None
    phase: Phase = "Approved" if has_authority else "Pending"
    return move(run, phase, why.message, [approved, fact("Started", False, why)], clock.now, **fields)


def _stand_down(world: World, run: Run, approved: Fact, why: Why, clock: Clock) -> list[Step]:
    """Waits without a Job or a hold. The new attempt number keeps a rival operator from committing on either."""
    return _wait(run, approved, why, clock, attempt=run.status.attempt + _prepared(world, run))


def _prepared(world: World, run: Run) -> bool:
    return world.hold_of(run) is not None or job_name(run) in world.jobs.get(run.name, ())


def _end(run: Run, phase: Phase, why: Why, clock: Clock, *facts: Fact) -> list[Step]:
    return move(run, phase, why.message, [*facts, fact("Started", False, why)], clock.now)


def _start(world: World, run: Run, approved: Fact, approvers: list[str], traffic: Traffic, clock: Clock) -> list[Step]:
    waited = run.status.condition("Started")
    if waited and waited.reason == _RECHECK_FAILED:
        # It takes no Job or hold again until the API server answers. The look that counts comes after the hold.
        key = f"recheck/{run.uid}/{run.status.attempt}/ahead"
        if not world.has_looked(key, RECHECK_WITHIN, clock):
            return [Step(key, (_second_look(world, run),))]
    job = world.jobs.get(run.name, {}).get(job_name(run))
    if run.spec.runner and job is None:
        return _make_job(world, run, approved, traffic, clock)
    if run.status.phase != "Approved":
        return _wait(run, approved, _STARTING, clock)
    if steps := finalizer("Proposal", run.meta, wanted=True):
        return steps
    pod = _gated_pod(world, run, job) if job else None
    if job and pod is None:
        return _without_pod(world, run, job, approved, clock)
    world.shared.shortages.pop(f"warnings/{job_name(run)}", None)
    traffic.queued = True
    if world.hold_of(run) is None:
        if why := traffic.overlapping_hold(run):
            return _stand_down(world, run, approved, why, clock)
        traffic.hold(run)
        return []
    key = f"recheck/{run.uid}/{run.status.attempt}"
    if not world.has_looked(key, RECHECK_WITHIN, clock):
        failure = world.failures.get(key)
        if failure is None or not _persists(failure):
            return [Step(key, (_second_look(world, run),))]
        if run.spec.action != "Expire":
            why = Why(_RECHECK_FAILED, f"the check before its start failed: {failure.message}")
            return _stand_down(world, run, approved, why, clock)
        # The write that took its hold has shown the system as it is. Only an early end needs more.
        if early := _early_ends(world, run):
            return [Step(key, (Look(early),))]
    if not world.caught_up:
        return []
    execution = Execution(
        started_at=format_time(history.next_start(world, run, clock)),
        pod=pod.meta.name if pod else None,
        pod_uid=pod.meta.uid if pod else None,
        approvers=approvers[:64],
    )
    facts = [approved, fact("Started", pod is None, _STARTING if pod else Why("Extended", "it runs no Job"))]
    return move(run, "Running", _STARTING.message, facts, clock.now, execution=execution)


def _persists(failure: Failure) -> bool:
    """A request that got no answer has taken its whole timeout."""
    return failure.times > 3 or failure.status == 0


def _make_job(world: World, run: Run, approved: Fact, traffic: Traffic, clock: Clock) -> list[Step]:
    key, why = f"Job/{job_name(run)}", _STARTING
    if (refused := world.failures.get(key)) and refused.status in (400, 403, 422) and refused.times > 2:
        why = Why("JobRefused", refused.message)
        if refused.status != 403 or _refused_for_good(world, run, clock):
            return _end(run, "NotStarted", why, clock, approved)
    if queued := traffic.prepare(run):
        traffic.queued = True
        return _stand_down(world, run, approved, queued, clock)
    return [Step(key, job_effects(world, run), need=_need(run)), *_wait(run, approved, why, clock)]


def _refused_for_good(world: World, run: Run, clock: Clock) -> bool:
    """A quota or a missing right may pass. It has `startTimeout` to do so, from when the system's last runner ended."""
    assert run.spec.runner is not None
    key = f"refused/{job_name(run)}"
    if world.in_flight or key not in world.looked:
        world.looked[key] = clock.now
    patience = parse_duration(run.spec.runner.start_timeout)
    return run.spec.action != "Expire" and clock.reached(world.looked[key] + patience)


def _need(run: Run) -> Need:
    return "Expire" if run.spec.action == "Expire" else "Change"


def _gated_pod(world: World, run: Run, job: Job) -> Pod | None:
    pods = sorted(world.pods.get(run.name, {}).values(), key=lambda pod: pod.meta.name)
    usable = (pod for pod in pods if job.meta.uid in pod.owners and pod.gated and not pod.meta.deletion_timestamp)
    return next((pod for pod in usable if names.RUNNER_GATE in pod.meta.finalizers), None)


def _without_pod(world: World, run: Run, job: Job, approved: Fact, clock: Clock) -> list[Step]:
    assert run.spec.runner is not None
    if (
        job.finished
        or job.meta.deletion_timestamp
        or any(job.meta.uid in p.owners for p in world.pods.get(run.name, {}).values())
    ):
        lost = Why("PodLost", "its pod was deleted or tampered with before the start")
        if run.status.attempt >= _MAX_LOST_PODS:
            return _end(run, "NotStarted", lost, clock)
        return _stand_down(world, run, approved, lost, clock)
    if look := look_for_warnings(world, job.meta.name, job.meta.created, clock, _need(run)):
        return look
    why = Why("NoPod", world.warnings.get(job.meta.name, "its Job has made no pod"))
    if clock.reached(job.meta.created + parse_duration(run.spec.runner.start_timeout)):
        return _end(run, "NotStarted", why, clock)
    if job.meta.name not in world.warnings:
        return []
    return _wait(run, approved, why, clock) + (_nudge(world, job) if shortages.lacking(why.message) else [])


def _nudge(world: World, job: Job) -> list[Step]:
    """Room may have been made, but the Job controller backs off for up to a minute unless it is woken."""
    looked = format_time(world.looked.get(f"warnings/{job.meta.name}", 0))
    return [] if job.meta.annotations.get(_RETRY, "") >= looked else [annotate("Job", job.meta, _RETRY, looked)]


def look_for_warnings(world: World, name: str, since: float, clock: Clock, need: Need | None = None) -> list[Step]:
    """Some causes, such as a quota or a missing Secret, are told only in Events."""
    key = f"warnings/{name}"
    if not clock.reached(since + 3) or world.has_looked(key, 3, clock):
        return []
    return [Step(key, (Look((Fetch("Event", field=("involvedObject.name", name)),)),), need=need)]


def _second_look(world: World, run: Run) -> Look:
    """Reads what the start rests on from the API server itself, since a watch may have stalled."""
    own = ("spec.systemRef.name", world.name)
    fetches = [Fetch("ExternalSystem", world.name)]
    if run.subject is None:
        return Look((*fetches, *_early_ends(world, run)))
    if run.spec.runner and run.spec.runner.config_map_ref:
        fetches.append(Fetch("ConfigMap", run.spec.runner.config_map_ref.name))
    fetches.append(Fetch("ChangePolicy", field=own))
    pruning = run.spec.action == "Prune"
    fetches.append(Fetch("DesiredState", field=own) if pruning else Fetch("DesiredState", run.subject.name))
    if run.spec.mode == "Approve":
        fetches.append(Fetch("Approval", field=("spec.proposalRef.name", run.name)))
    return Look(tuple(fetches), guards=True)


def _early_ends(world: World, expire: Run) -> tuple[Fetch, ...]:
    """The DesiredStates that cut a term short. One that has reached its approved end is over whatever they say."""
    granting = {each for name in expire.spec.ends if (each := world.runs.get(name))}
    granting.update(each for key in expire.changes for each in terms.open_terms(world, key))
    early = {each.subject.name for each in granting if each.subject and _ends_early(world, each)}
    return tuple(Fetch("DesiredState", name) for name in sorted(early))


def _ends_early(world: World, run: Run) -> bool:
    return any(terms.term_end(world, run, key) < run.approved_end(key) for key in run.open_terms())

"""A Proposal up to its commit: authority, the gated Job, the hold, the second check, and the one pod."""

from affidavit.api import names
from affidavit.api.approval import Approval
from affidavit.api.proposal import Execution, Phase
from affidavit.api.times import format_time, parse_duration
from affidavit.core import approvals, expiry, freezing, history, terms
from affidavit.core.agenda import Clock
from affidavit.core.authority import ESCALATIONS
from affidavit.core.conditions import Fact, Why, fact
from affidavit.core.effects import Fetch, Look, Step, finalizer
from affidavit.core.holds import Traffic
from affidavit.core.jobs import job_effects, job_name
from affidavit.core.judgement import Judgement
from affidavit.core.judging import judge
from affidavit.core.lifecycle import move
from affidavit.core.pods import Job, Pod
from affidavit.core.runs import Run
from affidavit.core.world import World

RECHECK_WITHIN = 10.0
_MAX_LOST_PODS = 5
_GUARDS_MISSING = "GuardsMissing"


def outdated(world: World, run: Run, clock: Clock) -> tuple[str | None, Why | None]:
    """What the Proposal is superseded by, if anything; or else why that cannot be told now."""
    if run.meta.deletion_timestamp:
        return "it was deleted", None
    if world.is_foreign(run):
        return "it was frozen for an ExternalSystem with another UID", None
    if run.subject is None:
        # Its means were chosen for a granting Proposal, which may have a type that the system has lost since.
        granting = next((each for name in run.spec.ends if (each := world.runs.get(name))), run)
        runner = expiry.runner_for(world, granting, as_last_resort=run.spec.last_resort)[0]
        current = freezing.changed_frame(run, {"runner": runner or run.spec.runner})
        return current or (None if expiry.still_due(world, run, clock) else "its changes are no longer due"), None
    if (frame := freezing.frame(world, run.subject, run.slot)) is None:
        return "its DesiredState or policy is gone", None
    if changed := freezing.changed_frame(run, frame):
        return changed, None
    judgement = judge(world, run.subject, clock)
    draft = judgement.drafts.get(run.slot)
    if draft and freezing.holds_draft(run, draft):
        twin = min(
            (each for each in world.runs_of[run.subject].values() if each.slot == run.slot and not each.ended),
            key=lambda each: (
                each.started_at is None,
                not freezing.holds_draft(each, draft),
                each.meta.created,
                each.name,
            ),
        )
        return (None if twin is run or twin.started_at else f"Proposal {twin.name} has the same changes"), None
    if draft is None and _only_in_doubt(run, judgement):
        return None, Why("NotEnoughEvidence", "its changes cannot be checked against the evidence now")
    return "the intent or the evidence changed", None


def _only_in_doubt(run: Run, judgement: Judgement) -> bool:
    """An outage must not cost an approval. What is known to be no longer wanted still does."""
    doubted, wanted = judgement.doubted, {want.key for want in judgement.wants}
    # Doubt about a field is none about existence: such a create would wait for ever.
    present = {row.key for row in judgement.rows if row.field}
    return bool(doubted) and all(
        (key in doubted or key in wanted) and not (change.operation == "Create" and key in present)
        for key, change in run.changes.items()
    )


def advance(world: World, run: Run, traffic: Traffic, clock: Clock) -> list[Step]:
    guarded = world.shared.missing_guards
    if (
        world.system is None
        and not run.meta.deletion_timestamp
        and not clock.reached(run.meta.created + terms.RESTORE_GRACE)
        and not run.status.phase
    ):
        return []  # it is being restored, and its Approvals may not be back yet
    if run.spec.action != "Expire":
        if guarded is None and not world.is_foreign(run) and not run.meta.deletion_timestamp:
            return []
        if guarded == () and not world.is_foreign(run) and (decisions := approvals.record_decisions(world, run)):
            return decisions
    tally = approvals.tally(world, run, clock)
    if denial := tally.denial or _restored_denial(world, run):
        text = f"denied by {denial.spec.approver}" + (f": {denial.spec.comment}" if denial.spec.comment else "")
        return _end(run, "Denied", Why("Denied", text), clock, fact("Approved", False, Why("Denied", text)))
    superseded, doubt = outdated(world, run, clock)
    approved = _approved(run, tally)
    if not superseded and tally.expired and approved.status != "True":
        superseded = f"the approval of {tally.expired[0]} expired"
    waited = run.status.condition("Started")
    if run.spec.mode == "Approve" and guarded == () and waited and waited.reason == _GUARDS_MISSING:
        superseded = superseded or "a decision on it could have been forged while the admission guards were missing"
    if superseded:
        return _end(run, "Superseded", Why("Superseded", superseded), clock)
    if obstacle := _obstacle(world, run, approved) or doubt:
        return _stand_down(world, run, approved, obstacle, clock)
    return _start(world, run, approved, tally.approvers, traffic, clock)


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


def _obstacle(world: World, run: Run, approved: Fact) -> Why | None:
    if not run.intact:
        return Why("DigestMismatch", "its spec does not have the digest that it states; delete it")
    if run.spec.action == "Expire":
        return None
    if missing := world.shared.missing_guards:
        return Why(_GUARDS_MISSING, f"these admission guards let their canary through: {', '.join(missing)}")
    if approved.status != "True":
        return approved.why
    if world.boundaries.policies[run.slot.policy].spec.suspend:
        return Why("Suspended", f"policy {run.slot.policy} is suspended")
    return None


def _wait(run: Run, approved: Fact, why: Why, clock: Clock, **fields: object) -> list[Step]:
    has_authority = approved.status == "True"
    fields["approved_at"] = (run.status.approved_at or format_time(clock.now)) if has_authority else None
    phase: Phase = "Approved" if has_authority else "Pending"
    return move(run, phase, why.message, [approved, fact("Started", False, why)], clock.now, **fields)


def _stand_down(world: World, run: Run, approved: Fact, why: Why, clock: Clock) -> list[Step]:
    """Waits without a Job or a hold. The new attempt number keeps a rival operator from committing on either."""
    prepared = world.hold_of(run) is not None or job_name(run) in world.jobs.get(run.name, ())
    return _wait(run, approved, why, clock, attempt=run.status.attempt + prepared)


def _end(run: Run, phase: Phase, why: Why, clock: Clock, *facts: Fact) -> list[Step]:
    return move(run, phase, why.message, [*facts, fact("Started", False, why)], clock.now)


def _start(world: World, run: Run, approved: Fact, approvers: list[str], traffic: Traffic, clock: Clock) -> list[Step]:
    job = world.jobs.get(run.name, {}).get(job_name(run))
    starting = Why("Starting", "its pod is being prepared")
    if run.spec.runner and job is None:
        key = f"Job/{job_name(run)}"
        if (refused := world.failures.get(key)) and refused.status in (400, 403, 422) and refused.times > 2:
            return _end(run, "NotStarted", Why("JobRefused", refused.message), clock, approved)
        if why := traffic.prepare(run):
            traffic.queued = True
            return _stand_down(world, run, approved, why, clock)
        scripts = world.scripts.get(run.spec.runner.config_map_ref.name) if run.spec.runner.config_map_ref else None
        return [Step(key, job_effects(run, world.settings.images, scripts)), *_wait(run, approved, starting, clock)]
    if run.status.phase != "Approved":
        return _wait(run, approved, starting, clock)
    if steps := finalizer("Proposal", run.meta, wanted=True):
        return steps
    pod = _gated_pod(world, run, job) if job else None
    if job and pod is None:
        return _without_pod(world, run, job, approved, clock)
    traffic.queued = True
    if world.hold_of(run) is None:
        if why := traffic.overlapping_hold(run):
            return _stand_down(world, run, approved, why, clock)
        traffic.hold(run)
        return []
    key = f"recheck/{run.uid}/{run.status.attempt}"
    if not world.has_looked(key, RECHECK_WITHIN, clock):
        return [Step(key, (_second_look(world, run),))]
    if not world.caught_up:
        return []
    execution = Execution(
        started_at=format_time(history.next_start(world, run, clock)),
        pod=pod and pod.meta.name,
        pod_uid=pod and pod.meta.uid,
        approvers=approvers[:64],
    )
    facts = [approved, fact("Started", pod is None, starting if pod else Why("Extended", "it runs no Job"))]
    return move(run, "Running", starting.message, facts, clock.now, execution=execution)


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
    if look := look_for_warnings(world, job.meta.name, job.meta.created, clock):
        return look
    why = Why("NoPod", world.warnings.get(job.meta.name, "its Job has made no pod"))
    if clock.reached(job.meta.created + parse_duration(run.spec.runner.start_timeout)):
        return _end(run, "NotStarted", why, clock)
    return _wait(run, approved, why, clock) if job.meta.name in world.warnings else []


def look_for_warnings(world: World, name: str, since: float, clock: Clock) -> list[Step]:
    """Some causes, such as a quota or a missing Secret, are told only in Events."""
    key = f"warnings/{name}"
    if not clock.reached(since + 3) or world.has_looked(key, 3, clock):
        return []
    return [Step(key, (Look((Fetch("Event", field=("involvedObject.name", name)),)),))]


def _second_look(world: World, run: Run) -> Look:
    """Reads what the start rests on from the API server itself, since a watch may have stalled."""
    own = ("spec.systemRef.name", world.name)
    fetches = [Fetch("ExternalSystem", world.name)]
    if run.spec.runner and run.spec.runner.config_map_ref:
        fetches.append(Fetch("ConfigMap", run.spec.runner.config_map_ref.name))
    if run.subject is None:
        # A term that has reached its approved end is over whatever its DesiredState says.
        granting = {each for name in run.spec.ends if (each := world.runs.get(name))}
        granting.update(each for key in run.changes for each in terms.open_terms(world, key))
        early = {each.subject.name for each in granting if each.subject and _ends_early(world, each)}
        return Look((*fetches, *(Fetch("DesiredState", name) for name in sorted(early))))
    fetches.append(Fetch("ChangePolicy", field=own))
    pruning = run.spec.action == "Prune"
    fetches.append(Fetch("DesiredState", field=own) if pruning else Fetch("DesiredState", run.subject.name))
    if run.spec.mode == "Approve":
        fetches.append(Fetch("Approval", field=("spec.proposalRef.name", run.name)))
    return Look(tuple(fetches), guards=True)


def _ends_early(world: World, run: Run) -> bool:
    return any(terms.term_end(world, run, key) < run.approved_end(key) for key in run.open_terms())

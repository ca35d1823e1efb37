"""Follows each kind to the first thing in its way: a DesiredState to its Proposal, and that to a hold or a source.

It goes by the operator's own conditions, since some causes, such as a guard or a pod, show nowhere else.
"""

from collections.abc import Iterable

from affidavit.api.approval import Approval
from affidavit.api.finding import Finding
from affidavit.api.times import format_time
from affidavit.cli import remedies
from affidavit.cli.trail import Trail, mentioned
from affidavit.core import approvals, discharging, expiry, terms
from affidavit.core.agenda import Clock, Topic
from affidavit.core.conditions import Why
from affidavit.core.evidence import CHECKS
from affidavit.core.runs import Run

_SETTLED = ("AsWanted", "Scheduled", "Expired")
_ENDING = ("Expiring", *remedies.OF_TERM)
_UNDER_WAY = ("Starting", "Running", "Ran", "Extended")


def desired_state(trail: Trail, name: str) -> None:
    world = trail.world
    desire = world.desires[name]
    trail.subject = desire.topic
    link = trail.condition("DesiredState", desire.obj.metadata, desire.obj.status)
    if link is None:
        return
    own = terms.own_runs(world, desire)
    if link.reason in _SETTLED:
        if any(run.owes for run in own):
            _failing_writer(trail)
        return
    if link.reason in _ENDING and (run := next((each for each in own if _is_ending(trail, each)), None)):
        proposal(trail, run)
    elif link.reason == "Drifted" and (found := _first_finding(trail, desire.topic)):
        finding(trail, found)
    elif link.reason == "Drifted":
        # An extension that is only reported makes no Finding.
        policy = mentioned(link.message, "policy", world.policies)
        cause = "ReportOnly" if policy else "MaxMode" if "maxMode" in link.message else "NoRunner"
        _cause(trail, cause, link.message, ())
    else:
        _cause(trail, link.reason, link.message, own)
    if not trail.cleared_by:
        trail.add("DesiredState", name, "NotJudged", "the operator has not judged it since that Proposal ended")
        trail.clear_by(remedies.OPERATOR)


def _cause(trail: Trail, reason: str, message: str, earlier: Iterable[Run]) -> None:
    """What a DesiredState's or a Finding's reason leads to. `earlier` are the subject's Proposals."""
    world = trail.world
    policy_name = mentioned(message, "policy", world.policies)
    last = max((run for run in earlier if run.attempted), key=lambda run: run.moment, default=None)
    if reason in remedies.OF_INTENT:
        trail.clear_by(remedies.OF_INTENT[reason], policy=policy_name or "NAME")
    elif reason in ("SystemInvalid", "SystemDeleted") or (reason == "PolicyInvalid" and not policy_name):
        system(trail)
    elif reason == "PolicyInvalid" and policy_name:
        policy(trail, policy_name)
    elif reason in CHECKS:
        if not trail.to_source_in(message):
            trail.clear_by(remedies.READ_AGAIN)
    elif run := trail.run_in(message):
        proposal(trail, run)
    elif last and last.outcome in ("Unconverged", "NotStarted"):
        proposal(trail, last)
    else:
        trail.clear_by(remedies.WAIT)


def _first_finding(trail: Trail, subject: Topic) -> Finding | None:
    """One that only waits for another comes after that other."""

    def rank(each: Finding) -> tuple[bool, str]:
        actionable = each.status.condition("Actionable")
        return actionable is None or actionable.reason == "Dependency", each.metadata.name

    return min(trail.world.findings.get(subject, {}).values(), key=rank, default=None)


def finding(trail: Trail, found: Finding) -> None:
    spec = found.spec
    trail.subject = subject = Topic(spec.subject.kind, spec.subject.name)
    actionable = found.status.condition("Actionable")
    text = f"{spec.message}; {actionable.message}" if actionable else spec.message
    trail.add("Finding", found.metadata.name, spec.reason, text, found.metadata.creation_timestamp)
    runs = list(trail.world.runs_of.get(subject, {}).values())
    if spec.reason == "Expired" and (run := next((each for each in runs if _is_ending(trail, each)), None)):
        proposal(trail, run)
    elif spec.reason in CHECKS or actionable is None:
        _cause(trail, spec.reason, spec.message, runs)
    else:
        _cause(trail, actionable.reason, actionable.message, runs)


def policy(trail: Trail, name: str) -> None:
    found = trail.world.policies[name]
    link = trail.condition("ChangePolicy", found.metadata, found.status)
    if link is None:
        return
    if link.reason in remedies.OF_POLICY:
        trail.clear_by(remedies.OF_POLICY[link.reason], policy=name)
    elif link.reason == "SystemInvalid":
        system(trail)
    elif first := _first_finding(trail, Topic("ChangePolicy", name)):
        finding(trail, first)
    else:
        trail.to_troubled_source(found.spec.evidence.sources)


def system(trail: Trail) -> None:
    world = trail.world
    if world.system is None:
        trail.clear_by(remedies.OF_INTENT["SystemNotFound"])
        return
    link = trail.condition("ExternalSystem", world.system.metadata, world.system.status)
    if link is None:
        return
    holding = [run for hold in world.holds if (run := world.runs.get(hold.proposal))]
    owing = [world.runs[name] for name in sorted(world.indebted)]
    stuck = [run for run in holding if run.status.phase == "Held"] + [run for run in owing if _is_overdue(run)]
    if link.reason in ("WriterFailing", "ExpireBlocked") and stuck:
        trail.clear_by(remedies.OF_SYSTEM[link.reason])
        proposal(trail, stuck[0])
    elif link.reason in remedies.OF_SYSTEM:
        trail.clear_by(remedies.OF_SYSTEM[link.reason])
    elif link.reason == "Deleting" and (run := next(iter((*stuck, *holding, *owing)), None)):
        proposal(trail, run)
        if not trail.cleared_by and run.subject:
            trail.clear_by(remedies.END_EARLY)
    elif not (link.reason != "Observed" and trail.to_source_in(link.message)) and stuck:
        proposal(trail, stuck[0])


def _failing_writer(trail: Trail) -> None:
    """Nothing is in the way of a term that still runs, but it will not end."""
    found = trail.world.system
    if found and found.status.writer_failure:
        trail.add("ExternalSystem", found.metadata.name, "WriterFailing", found.status.writer_failure)
        trail.clear_by(remedies.OF_SYSTEM["WriterFailing"])


def observation(trail: Trail, name: str, source: str) -> None:
    inventory = trail.world.inventories[source]
    read, head = inventory.read, inventory.heads.get(name)
    trusting = sorted(each for each, found in trail.world.policies.items() if source in found.spec.evidence.sources)
    weight = (
        f"it decides under {', '.join(trusting)}" if trusting else "no policy names the source, so it decides nothing"
    )
    if read and (head is read or name in read.page_names):
        part = "the read" if head else "a page of the read"
        trail.add("Observation", name, "Current", f"{part} of source {source} that stands; {weight}", read.read_at)
        if not (trail.world.system and trail.world.system.spec.source(source)):
            trail.to_source(source)
        else:
            trail.to_troubled_source([source])
    elif head and not (read and head.began <= read.began):
        trail.add("Observation", name, "Refused", f"it does not count: {inventory.refusal or 'it has no system'}")
        trail.to_source(source)
    else:
        trail.add("Observation", name, "Unused", f"it is no part of the read of source {source} that stands")


def approval(trail: Trail, found: Approval) -> None:
    link = trail.condition("Approval", found.metadata, found.status)
    if link is None:
        return
    if run := trail.world.runs.get(found.spec.proposal_ref.name):
        proposal(trail, run)
    else:
        trail.clear_by(remedies.OTHER_PROPOSAL)


def proposal(trail: Trail, run: Run) -> None:
    status = run.status
    trail.subject = run.subject or trail.subject
    words = {"proposal": run.name, "policy": run.slot.policy}
    if status.phase is None:
        trail.add("Proposal", run.name, "NotJudged", "the operator has not looked at it", run.meta.creation_timestamp)
        trail.clear_by(remedies.OPERATOR)
    elif run.ended:
        _ended(trail, run, words)
    elif run.started_at is None:
        trail.add("Proposal", run.name, status.phase, status.message, status.approved_at or run.meta.creation_timestamp)
        _waiting(trail, run, words)
    else:
        _working(trail, run, words)


def _waiting(trail: Trail, run: Run, words: dict[str, str]) -> None:
    started = run.status.condition("Started")
    reason = started.reason if started else "Starting"
    rules = run.spec.policy_ref.approval
    if reason == "AwaitingApproval":
        given = approvals.tally(trail.world, run, trail.clock).approvers
        barred = [*given, *([run.spec.requester] if rules.exclude_requester and run.spec.requester else ())]
        lacking = rules.quorum - len(given)
        words["approvers"] = "someone" if lacking <= 1 else f"{lacking} people"
        words["besides"] = f", other than {' and '.join(barred)}" if barred else ""
    if reason == "Overlap" and (holder := trail.run_in(run.status.message or "")):
        proposal(trail, holder)
    elif not (reason == "NotEnoughEvidence" and trail.to_troubled_source(run.spec.policy_ref.evidence.sources)):
        fallback = remedies.POD_NOT_STARTING if reason in ("NoPod", "PodLost", "JobRefused") else remedies.WAIT
        trail.clear_by(remedies.OF_PROPOSAL.get(reason, fallback), **words)


def _working(trail: Trail, run: Run, words: dict[str, str]) -> None:
    status, record = run.status, run.record
    started, runner, provider = map(status.condition, ("Started", "RunnerTerminal", "ProviderTerminal"))
    lost = runner if runner and runner.status == "Unknown" else None
    since = (lost and lost.last_transition_time) or (status.execution and status.execution.runner_ended_at)
    trail.add("Proposal", run.name, str(status.phase), status.message, since or format_time(run.moment))
    held = status.phase == "Held"
    # Vouching stands in for word of the runner, or of the system's own work. It never stands in for a read.
    word = lost or (provider if provider and provider.reason in ("Active", "Unknown") else None)
    if word and not (record and record.released_by):
        trail.clear_by(remedies.OF_PROPOSAL[word.reason], **words)
        if held:
            trail.clear_by(remedies.RELEASE, **words)
    elif status.phase == "Running":
        stuck = started is not None and started.status == "False" and started.reason not in _UNDER_WAY
        trail.clear_by(remedies.POD_NOT_STARTING if stuck else remedies.RUNNING, **words)
    elif not trail.to_troubled_source(run.spec.policy_ref.evidence.sources):
        trail.clear_by(remedies.READ_AGAIN if held else remedies.WAIT)


def _ended(trail: Trail, run: Run, words: dict[str, str]) -> None:
    if _is_ending(trail, run):
        _ending(trail, run, words)
        return
    trail.add("Proposal", run.name, str(run.outcome), run.status.message, run.status.ended_at)
    failed = {"Unconverged": remedies.FAILED_RUN, "NotStarted": remedies.POD_NOT_STARTING}
    if remedy := (failed | {"Denied": remedies.OF_PROPOSAL["Denied"]}).get(str(run.outcome)):
        trail.clear_by(remedy, **words)
    elif run.owes:
        _failing_writer(trail)


def _is_overdue(run: Run) -> bool:
    discharged = run.status.condition("Discharged")
    return discharged is not None and discharged.reason == "Overdue"


def _is_ending(trail: Trail, run: Run) -> bool:
    judged = run.owes and (run.ended or run.status.phase == "Held")
    return judged and bool(expiry.debts_of(trail.world, run, Clock(trail.clock.now)).unsettled)


def _ending(trail: Trail, run: Run, words: dict[str, str]) -> None:
    """A term that is over, and not known to be undone."""
    world = trail.world
    debts = expiry.debts_of(world, run, trail.clock)
    stuck = _in_use(run) or (discharging.stuck(debts) if trail.sees_evidence else None)
    waiting = stuck or (debts.waiting if trail.sees_evidence else None)
    text = "what it granted is to be taken back" + (f": {waiting.message}" if waiting else "")
    reason = "Overdue" if _is_overdue(run) else "TermOver"
    trail.add("Proposal", run.name, reason, text, format_time(debts.since) if debts.since else None)
    expiries = [each for each in world.runs.values() if run.name in each.spec.ends and each.outcome != "Superseded"]
    last = max(expiries, key=lambda each: (not each.ended, each.moment), default=None)
    holder = trail.run_in(waiting.message) if waiting else None
    if world.system is None:
        system(trail)
    elif stuck:
        trail.clear_by(remedies.OF_TERM[stuck.reason], **words)
    elif last and not last.ended:
        proposal(trail, last)
    elif holder:
        proposal(trail, holder)
    elif waiting and waiting.reason == "NoRunner":
        trail.clear_by(remedies.OF_INTENT["NoRunner"])
    elif not (waiting and waiting.reason in CHECKS and trail.to_source_in(waiting.message)):
        if last and last.outcome != "Verified":
            proposal(trail, last)
        elif not trail.to_troubled_source(run.spec.policy_ref.evidence.sources):
            trail.clear_by(remedies.OPERATOR if _is_overdue(run) else remedies.WAIT)
    if _is_overdue(run) and not debts.needs_a_person:
        trail.clear_by(remedies.WRITE_OFF, **words)


def _in_use(run: Run) -> Why | None:
    """From the status, which a caller who may not read Observations can see too."""
    sessions = run.status.condition("SessionsEnded")
    return Why(sessions.reason, sessions.message) if sessions and sessions.status == "False" else None

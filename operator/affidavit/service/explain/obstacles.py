"""Follows each kind to the first thing in its way: a DesiredState to its Proposal, and that to a hold or a source.

It goes by each `status.blockedBy` and the conditions, since some causes, such as a guard or a pod, show nowhere else.
"""

from collections.abc import Iterable

from affidavit.api.approval import Approval
from affidavit.api.base import Status
from affidavit.api.finding import Finding
from affidavit.api.times import format_time
from affidavit.core.execution import approvals, discharging, reviewing, sleeping
from affidavit.core.model.agenda import Clock, WorkItem
from affidavit.core.model.conditions import Why
from affidavit.core.model.evidence import CHECKS
from affidavit.core.model.proposals import IndexedProposal
from affidavit.core.planning import expiry
from affidavit.core.state import failures, terms
from affidavit.service.explain import remedies
from affidavit.service.explain.trail import Trail

_SETTLED = ("AsWanted", "Scheduled", "Expired")
_ENDING = ("Expiring", *remedies.OF_TERM)
_UNDER_WAY = ("Starting", "Running", "Ran", "Extended")


def of_desired_state(trail: Trail, name: str) -> None:
    state = trail.state
    desired = state.desired_states[name]
    trail.subject = desired.work_item
    link = trail.condition("DesiredState", desired.obj.metadata, desired.obj.status)
    if link is None:
        return
    own, trail.last_failure = terms.own_proposals(state, desired), desired.obj.status.last_failure
    if link.reason in _SETTLED:
        if any(each.has_open_terms for each in own):
            _failing_writer(trail)
        if unreviewed := next((each for each in own if each.awaits_review), None):
            _review(trail, unreviewed)
        return
    if link.reason in _ENDING and (proposal := next((each for each in own if _is_ending(trail, each)), None)):
        of_proposal(trail, proposal)
    elif link.reason == "Drifted" and (found := _first_finding(trail, desired.work_item)):
        of_finding(trail, found)
    else:
        _cause(trail, desired.obj.status, link.reason, own)
    if not trail.cleared_by:
        trail.add("DesiredState", name, "NotJudged", "the operator has not judged it since that Proposal ended")
        trail.clear_by(remedies.OPERATOR)


def _cause(trail: Trail, status: Status, reason: str, earlier: Iterable[IndexedProposal]) -> None:
    """What a DesiredState's or a Finding's status leads to. `earlier` are the subject's Proposals."""
    on, reason = trail.read_blocker(status), status.blocked_by.reason if status.blocked_by else reason
    policy = on[1] if on and on[0] == "ChangePolicy" and on[1] in trail.state.policies else None
    last = max((each for each in earlier if each.attempted), key=lambda each: each.moment, default=None)
    if reason in remedies.OF_INTENT:
        trail.clear_by(remedies.OF_INTENT[reason], policy=policy or "NAME")
    elif reason == "PolicyInvalid" and policy:
        of_policy(trail, policy)
    elif reason in ("SystemInvalid", "SystemDeleted", "PolicyInvalid"):
        of_system(trail)
    elif reason in CHECKS:
        if not trail.to_source_in(on):
            trail.clear_by(remedies.READ_AGAIN)
    elif proposal := trail.proposal_in(on):
        of_proposal(trail, proposal)
    elif last and last.outcome in ("Unconverged", "NotStarted"):
        of_proposal(trail, last)
    else:
        trail.clear_by(remedies.WAIT)


def _first_finding(trail: Trail, subject: WorkItem) -> Finding | None:
    """One that only waits for another comes after that other."""

    def rank(each: Finding) -> tuple[bool, str]:
        actionable = each.status.condition("Actionable")
        return actionable is None or actionable.reason == "Dependency", each.metadata.name

    return min(trail.state.findings.get(subject, {}).values(), key=rank, default=None)


def of_finding(trail: Trail, found: Finding) -> None:
    spec = found.spec
    trail.subject = subject = WorkItem(spec.subject.kind, spec.subject.name)
    actionable = found.status.condition("Actionable")
    text = f"{spec.message}; {actionable.message}" if actionable else spec.message
    trail.add("Finding", found.metadata.name, spec.reason, text, found.metadata.creation_timestamp)
    proposals = list(trail.state.proposals.of(subject))
    if spec.reason == "Expired" and (proposal := next((each for each in proposals if _is_ending(trail, each)), None)):
        of_proposal(trail, proposal)
    else:
        _cause(trail, found.status, spec.reason, proposals)


def of_policy(trail: Trail, name: str) -> None:
    found = trail.state.policies[name]
    link = trail.condition("ChangePolicy", found.metadata, found.status)
    if link is None:
        return
    trail.read_blocker(found.status)
    if link.reason in remedies.OF_POLICY:
        trail.clear_by(remedies.OF_POLICY[link.reason], policy=name)
    elif link.reason == "SystemInvalid":
        of_system(trail)
    elif first := _first_finding(trail, WorkItem("ChangePolicy", name)):
        of_finding(trail, first)
    else:
        trail.to_troubled_source(found.spec.evidence.sources)


def of_system(trail: Trail) -> None:
    state = trail.state
    if state.system is None:
        trail.clear_by(remedies.OF_INTENT["SystemNotFound"])
        return
    link = trail.condition("ExternalSystem", state.system.metadata, state.system.status)
    if link is None:
        return
    on = trail.read_blocker(state.system.status)
    holding = [proposal for hold in state.holds if (proposal := state.proposals.get(hold.proposal))]
    granting = [state.proposals[name] for name in sorted(state.proposals.with_open_terms)]
    stuck = [each for each in holding if each.phase == "Held"] + [each for each in granting if _is_overdue(each)]
    if link.reason in ("WriterFailing", "ExpireBlocked") and stuck:
        trail.clear_by(remedies.OF_SYSTEM[link.reason])
        of_proposal(trail, stuck[0])
    elif link.reason in remedies.OF_SYSTEM:
        trail.clear_by(remedies.OF_SYSTEM[link.reason])
    elif link.reason == "Deleting" and (proposal := next(iter((*stuck, *holding, *granting)), None)):
        of_proposal(trail, proposal)
        if not trail.cleared_by and proposal.subject:
            trail.clear_by(remedies.END_EARLY)
    elif not trail.to_source_in(on) and stuck:
        of_proposal(trail, stuck[0])


def _failing_writer(trail: Trail) -> None:
    """Nothing is in the way of a term that still runs, but it will not end."""
    found = trail.state.system
    if found and found.status.writer_failure:
        trail.add("ExternalSystem", found.metadata.name, "WriterFailing", found.status.writer_failure)
        trail.clear_by(remedies.OF_SYSTEM["WriterFailing"])


def of_observation(trail: Trail, name: str, source: str) -> None:
    inventory = trail.state.evidence.inventories[source]
    read, head = inventory.read, inventory.heads.get(name)
    trusting = sorted(each for each, found in trail.state.policies.items() if source in found.spec.evidence.sources)
    untrusted = "no policy names the source, so it decides nothing"
    weight = f"it decides under {', '.join(trusting)}" if trusting else untrusted
    if read and (head is read or name in read.page_names):
        part = "the read" if head else "a page of the read"
        trail.add("Observation", name, "Current", f"{part} of source {source} that stands; {weight}", read.read_at)
        if not (trail.state.system and trail.state.system.spec.source(source)):
            trail.to_source(source)
        else:
            trail.to_troubled_source([source])
    elif head and not (read and head.began <= read.began):
        trail.add("Observation", name, "Refused", f"it does not count: {inventory.refusal or 'it has no system'}")
        trail.to_source(source)
    else:
        trail.add("Observation", name, "Unused", f"it is no part of the read of source {source} that stands")


def of_approval(trail: Trail, found: Approval) -> None:
    link = trail.condition("Approval", found.metadata, found.status)
    if link is None:
        return
    if proposal := trail.state.proposals.get(found.spec.proposal_ref.name):
        of_proposal(trail, proposal)
    else:
        trail.clear_by(remedies.OTHER_PROPOSAL)


def of_proposal(trail: Trail, proposal: IndexedProposal) -> None:
    status, created = proposal.status, proposal.meta.creation_timestamp
    trail.subject, on = proposal.subject or trail.subject, trail.read_blocker(status)
    words = {"proposal": proposal.name, "policy": proposal.policy}
    retries = not proposal.ended and failures.before(proposal, trail.state.proposals.values())
    trail.last_failure = trail.last_failure or failures.of(proposal) or retries or None
    if status.phase is None:
        trail.add("Proposal", proposal.name, "NotJudged", "the operator has not looked at it", created)
        trail.clear_by(remedies.OPERATOR)
    elif proposal.ended:
        _ended(trail, proposal, words)
    elif proposal.waits_for == sleeping.SLEEPING:
        trail.add("Proposal", proposal.name, sleeping.SLEEPING, status.message, created)
    elif proposal.started_at is None:
        trail.add("Proposal", proposal.name, status.phase, status.message, status.approved_at or created)
        _waiting(trail, proposal, trail.proposal_in(on), words)
    else:
        _working(trail, proposal, words)


def _waiting(trail: Trail, proposal: IndexedProposal, holder: IndexedProposal | None, words: dict[str, str]) -> None:
    reason = proposal.waits_for
    if reason == "AwaitingApproval":
        words |= _approvers(trail, proposal)
    if holder:
        of_proposal(trail, holder)
    elif not (reason == "NotEnoughEvidence" and trail.to_troubled_source(proposal.spec.policy_ref.evidence.sources)):
        fallback = remedies.POD_NOT_STARTING if reason in ("NoPod", "PodLost", "JobRefused") else remedies.WAIT
        trail.clear_by(remedies.OF_PROPOSAL.get(reason, fallback), **words)


def _approvers(trail: Trail, proposal: IndexedProposal) -> dict[str, str]:
    tally, requester = approvals.tally(trail.state.namespace, proposal, trail.clock), proposal.spec.requester
    barred = [*tally.approvers, *([requester] if approvals.excludes_requester(proposal) and requester else ())]
    besides = (f", other than {' and '.join(barred)}" if barred else "") + tally.whom
    return {"approvers": "someone" if tally.lacking <= 1 else f"{tally.lacking} people", "besides": besides}


def _review(trail: Trail, proposal: IndexedProposal) -> None:
    found, words = proposal.status.condition(reviewing.REVIEWED), {"proposal": proposal.name, "policy": proposal.policy}
    if found and found.status != "True":
        trail.add("Proposal", proposal.name, found.reason, found.message, found.last_transition_time)
        remedy = remedies.OF_PROPOSAL["AwaitingApproval" if proposal.awaits_review else found.reason]
        trail.clear_by(remedy, **words, **_approvers(trail, proposal))


def _working(trail: Trail, proposal: IndexedProposal, words: dict[str, str]) -> None:
    status, record = proposal.status, proposal.record
    started, runner, provider = map(status.condition, ("Started", "RunnerTerminal", "ProviderTerminal"))
    lost = runner if runner and runner.status == "Unknown" else None
    since = (lost and lost.last_transition_time) or (status.execution and status.execution.runner_ended_at)
    trail.add("Proposal", proposal.name, str(status.phase), status.message, since or format_time(proposal.moment))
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
    elif not trail.to_troubled_source(proposal.spec.policy_ref.evidence.sources):
        trail.clear_by(remedies.READ_AGAIN if held else remedies.WAIT)


def _ended(trail: Trail, proposal: IndexedProposal, words: dict[str, str]) -> None:
    if _is_ending(trail, proposal):
        _ending(trail, proposal, words)
        return
    trail.add("Proposal", proposal.name, str(proposal.outcome), proposal.status.message, proposal.status.ended_at)
    failed = {"Unconverged": remedies.FAILED_RUN, "NotStarted": remedies.POD_NOT_STARTING}
    if remedy := (failed | {"Denied": remedies.OF_PROPOSAL["Denied"]}).get(str(proposal.outcome)):
        trail.clear_by(remedy, **words)
    elif proposal.has_open_terms:
        _failing_writer(trail)
    _review(trail, proposal)


def _is_overdue(proposal: IndexedProposal) -> bool:
    discharged = proposal.status.condition("Discharged")
    return discharged is not None and discharged.reason == "Overdue"


def _is_ending(trail: Trail, proposal: IndexedProposal) -> bool:
    judged = proposal.has_open_terms and (proposal.ended or proposal.phase == "Held")
    return judged and bool(expiry.open_terms_of(trail.state, proposal, Clock(trail.clock.now)).unsettled)


def _ending(trail: Trail, proposal: IndexedProposal, words: dict[str, str]) -> None:
    """A term that is over, and not known to be undone."""
    state = trail.state
    open_terms = expiry.open_terms_of(state, proposal, trail.clock)
    stuck = _in_use(proposal) or (discharging.stuck(open_terms) if trail.sees_evidence else None)
    waiting = stuck or (open_terms.waiting if trail.sees_evidence else None)
    text = "what it granted is to be taken back" + (f": {waiting.message}" if waiting else "")
    reason = "Overdue" if _is_overdue(proposal) else "TermOver"
    trail.add("Proposal", proposal.name, reason, text, format_time(open_terms.since) if open_terms.since else None)
    expiries = (e for e in state.proposals.of(None) if proposal.name in e.spec.ends and e.outcome != "Superseded")
    last = max(expiries, key=lambda each: (not each.ended, each.moment), default=None)
    holder = trail.proposal_in(waiting.on) if waiting else None
    if state.system is None:
        of_system(trail)
    elif stuck:
        trail.clear_by(remedies.OF_TERM[stuck.reason], **words)
    elif last and not last.ended:
        of_proposal(trail, last)
    elif holder:
        of_proposal(trail, holder)
    elif waiting and waiting.reason == "NoRunner":
        trail.clear_by(remedies.OF_INTENT["NoRunner"])
    elif not (waiting and trail.to_source_in(waiting.on)):
        if last and last.outcome != "Verified":
            of_proposal(trail, last)
        elif not trail.to_troubled_source(proposal.spec.policy_ref.evidence.sources):
            trail.clear_by(remedies.OPERATOR if _is_overdue(proposal) else remedies.WAIT)
    if _is_overdue(proposal) and not open_terms.needs_a_person:
        trail.clear_by(remedies.WRITE_OFF, **words)


def _in_use(proposal: IndexedProposal) -> Why | None:
    """From the status, which a caller who may not read Observations can see too."""
    sessions = proposal.status.condition("SessionsEnded")
    return Why(sessions.reason, sessions.message) if sessions and sessions.status == "False" else None

"""What a preview's differences would lead to: the changes as an approver would see them, and on whose authority."""

from collections.abc import Container, Iterator
from typing import NamedTuple

from affidavit.api.policy import Mode
from affidavit.api.proposal import Undo
from affidavit.api.times import format_time
from affidavit.contract.changes import Change
from affidavit.contract.identity import Key
from affidavit.contract.intent import Claim
from affidavit.contract.wording import ESCALATIONS
from affidavit.core.execution.starting import OUTSIDE_WINDOW
from affidavit.core.model.agenda import Clock, WorkItem
from affidavit.core.model.comparison import Comparison, PlannedChange
from affidavit.core.model.desired_states import IndexedDesiredState
from affidavit.core.model.policies import Policy
from affidavit.core.planning.authority import REPORT_ONLY, capped
from affidavit.core.planning.judging import judge
from affidavit.core.state import claims
from affidavit.core.state.system import SystemState
from affidavit.core.status.desired_state_status import REFUSALS


class Fate(NamedTuple):
    mode: Mode | None
    """After `maxMode` and any other escalation. None if it is refused, or no policy manages it."""
    policy: Policy | None
    reason: str | None = None
    """Why it would not simply follow the policy's mode at once."""
    message: str | None = None
    refused: bool = False


Outlook = dict[Fate, dict[Key, Change]]


def outlook(state: SystemState, subject: WorkItem, clock: Clock, only: Container[Key] | None = None) -> Outlook:
    comparison, desired = judge(state, subject, clock), state.desired_states.named_by(subject)
    found = [(_fate(state, each, desired, clock), each.key, each.change) for each in comparison.changes]
    found += _unplanned(state, desired, comparison, clock) if desired else ()
    result: Outlook = {}
    for fate, key, change in found:
        if only is None or key in only:
            result.setdefault(fate, {})[key] = change
    return result


def _fate(state: SystemState, planned: PlannedChange, desired: IndexedDesiredState | None, clock: Clock) -> Fate:
    policy, blocked = planned.policy, planned.blocked
    if blocked and blocked.reason in REFUSALS:
        return Fate(None, policy, blocked.reason, blocked.message, refused=True)
    if blocked and blocked.reason in REPORT_ONLY:
        return Fate("Report", policy, blocked.reason, blocked.message)
    mode = "Approve" if planned.escalation else _capped(state, getattr(policy.spec.modes, planned.verb))
    needs_requester = mode == "Review" or (mode == "Approve" and policy.frozen.approval.exclude_requester)
    if needs_requester and desired and not desired.requester:
        return Fate(mode, policy, "NoRequester", "the policy excludes the requester, and the DesiredState names none")
    if policy.spec.suspend:
        return Fate(mode, policy, "Suspended", "nothing starts while the policy is suspended")
    if opens_at := policy.opens_at(clock):
        return Fate(mode, policy, OUTSIDE_WINDOW, f"its windows let nothing start before {opens_at}")
    if blocked and blocked.reason == "PruneAfter":
        return Fate(mode, policy, blocked.reason, f"after pruneAfter {policy.spec.prune_after}")
    if blocked:
        return Fate(mode, policy, blocked.reason, blocked.message)
    return Fate(mode, policy, planned.escalation, planned.escalation and ESCALATIONS[planned.escalation])


def _capped(state: SystemState, mode: Mode) -> Mode:
    has_runner = state.system is not None and state.system.spec.runner is not None
    return capped(state, mode) if has_runner else "Report"


def _unplanned(
    state: SystemState, desired: IndexedDesiredState, comparison: Comparison, clock: Clock
) -> Iterator[tuple[Fate, Key, Change]]:
    """Claims for which no change is planned yet, each shown as the most that it may come to."""
    wanted, planned = desired.intent.claims, {each.key for each in comparison.changes}
    whys = {each.key: (str(each.reason), each.message) for each in reversed(comparison.differences) if not each.planned}
    for key in sorted(comparison.lapsed) if comparison.early else ():
        if claims.standing(state, desired, key, wanted[key], clock) is claims.Standing.EARLY:
            whys[key] = "Scheduled", f"not before {desired.obj.spec.not_before}"
    for key in sorted(comparison.lapsed) if comparison.denial else ():
        if denial := state.proposals.denial_on_review(desired.work_item, key):
            whys[key] = "Denied", f"{denial.denied_on_review_by} denied Proposal {denial.name} on review"
    changes = {claim: _as_change(desired, claim) for claim in {wanted[key] for key in whys}}
    for key, (reason, message) in sorted(whys.items()):
        claim, refused = wanted[key], reason in ("Conflict", "PolicyViolation", "Denied")
        policy = next(iter(state.boundaries.owners(key).existence), None)
        modes = policy.spec.modes if policy and not refused else None
        mode = _capped(state, modes.create if claim.present else modes.delete) if modes else None
        if refused or key not in planned:
            yield Fate(mode, policy, reason, message, refused), key, changes[claim]


def _as_change(desired: IndexedDesiredState, claim: Claim) -> Change:
    if not claim.present:
        return Change("Delete", justification=claim.justification)
    end, duration = format_time(claim.expires_at) if claim.expires_at else None, desired.obj.spec.duration
    undo = Undo(remove=True) if end or duration else None
    return Change("Create", {}, claim.fields, end, duration, undo, justification=claim.justification)

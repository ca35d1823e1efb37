"""Which planned changes may become Proposals, and whether those need approval."""

from collections import Counter
from dataclasses import replace
from typing import get_args

from affidavit.api.policy import Mode
from affidavit.api.proposal import Escalation
from affidavit.contract.identity import Key, type_of
from affidavit.core.model.agenda import Clock, WorkItem
from affidavit.core.model.comparison import PlannedChange
from affidavit.core.model.conditions import Why
from affidavit.core.model.proposals import ProposalKey
from affidavit.core.planning import restoring
from affidavit.core.state import history
from affidavit.core.state.indexes import ProposalIndex
from affidavit.core.state.system import SystemState

REPORT_ONLY = ("ReportOnly", "MaxMode", "NoRunner")
"""The reasons for which a difference is meant to stay as it is."""
_UNAPPROVED = ("Review", "Auto")
"""The modes in which a change starts before anyone has agreed."""


def authorise(state: SystemState, subject: WorkItem, planned_changes: list[PlannedChange], clock: Clock) -> None:
    """Gives each change the key of its Proposal, or the reason why it has none."""
    # A change that waits for approval must not run automatically just because its cause has aged away.
    asked: dict[Key, Escalation] = {
        key: each.spec.escalation
        for each in state.proposals.of(subject)
        if each.spec.escalation in ("FollowUp", "Flapping")
        and each.started_at is None
        and each.outcome in (None, "Denied")
        if each.spec.escalation
        for key in each.changes
    }
    automatic = Counter(each.policy for each in planned_changes if _mode(each) in _UNAPPROVED)
    alike = {(each.policy, each.verb): each for each in planned_changes}
    refusals = {kind: _refusal(state, planned) for kind, planned in alike.items()}
    begun = _begun(state.proposals, subject)
    for planned in planned_changes:
        planned.blocked = refusals[planned.policy, planned.verb] or planned.blocked
        if planned.blocked:
            continue
        extending = planned.change.operation == "Extend"
        past = history.Past() if extending else history.past(state, planned.key, planned.change, clock, first_pause=5)
        if past.seed:
            planned.change = replace(planned.change, seed=past.seed)
        if _mode(planned) in _UNAPPROVED:
            too_many = automatic[planned.policy] > planned.policy.spec.max_changes or planned.policy.name in begun
            before = None if extending else asked.get(planned.key)
            planned.escalation = _escalation(state, planned, past, too_many) or before
        mode = "Approve" if planned.escalation else capped(state, _mode(planned))
        if mode in _UNAPPROVED and not clock.reached(past.retry_at):
            planned.blocked = Why("Backoff", "the last attempt failed, and the next one waits")
        elif restoring.may_lack_records(state, subject, planned, clock):
            planned.blocked = restoring.WAITING
        elif restoring.rests_on_restored_read(state, subject, planned, clock):
            planned.blocked = history.AWAITING_READ
        else:
            action = "Extend" if extending else "Prune" if planned.verb == "prune" else "Apply"
            planned.proposal_key = ProposalKey(planned.policy.name, action, mode)


def _begun(proposals: ProposalIndex, subject: WorkItem) -> set[str]:
    """The policies under which too many changes were split, and the rest are still to follow."""
    started = (each for each in proposals.of(subject) if each.started_at and each.action != "Extend")
    latest = {proposal.policy: proposal.spec for proposal in sorted(started, key=lambda proposal: proposal.moment)}
    return {policy for policy, spec in latest.items() if spec.partial and spec.escalation == "MaxChanges"}


def _mode(planned: PlannedChange) -> Mode:
    mode: Mode = getattr(planned.policy.spec.modes, planned.verb)
    return mode


def capped(state: SystemState, mode: Mode) -> Mode:
    return min(mode, state.settings.max_mode, key=get_args(Mode).index)


def _refusal(state: SystemState, planned: PlannedChange) -> Why | None:
    policy, system = planned.policy, ("ExternalSystem", state.name)
    on = "ChangePolicy", policy.name
    if policy.problems:
        return Why("PolicyInvalid", f"policy {policy.name} is invalid: {policy.problems[0]}", on)
    if _mode(planned) == "Report":
        return Why("ReportOnly", f"policy {policy.name} has modes.{planned.verb}: Report", on)
    if state.settings.max_mode == "Report":
        return Why("MaxMode", "this deployment's maxMode is Report")
    if state.system is None or state.system.spec.runner is None:
        return Why("NoRunner", f"ExternalSystem {state.name} has no runner", system)
    if state.system.metadata.deletion_timestamp:
        return Why("SystemDeleted", f"ExternalSystem {state.name} is being deleted", system)
    if other := next((each for each in state.unreadable if each[0] == "ChangePolicy"), None):
        return Why("PolicyInvalid", f"policy {other[1]} cannot be read, and may be the one that decides", other)
    return None


def _escalation(state: SystemState, planned: PlannedChange, past: history.Past, too_many: bool) -> Escalation | None:
    if state.settings.max_mode == "Approve":
        return "MaxMode"
    if capped(state, _mode(planned)) == "Review" and not _is_reviewable(planned):
        return "Unreviewable" if _mode(planned) == "Review" else "MaxMode"
    if too_many:
        return "MaxChanges"
    if past.unconverged and not state.types[type_of(planned.key)].idempotent:
        return "FollowUp"
    return "Flapping" if past.flapping else None


def _is_reviewable(planned: PlannedChange) -> bool:
    """A denial must be able to take it back."""
    ends = planned.change.timed and planned.policy.spec.max_duration is not None
    return ends and planned.change.operation in ("Create", "Update")

"""Whether a Proposal that has not started still is what would be frozen now. Where that is not known, it waits."""

from typing import NamedTuple

from affidavit.core.execution import approvals
from affidavit.core.model.agenda import Clock, WorkItem
from affidavit.core.model.comparison import Comparison, Draft
from affidavit.core.model.conditions import Why
from affidavit.core.model.proposals import IndexedProposal
from affidavit.core.planning import expiry, freezing, sleepers
from affidavit.core.planning.feasibility import IMPOSSIBLE
from affidavit.core.planning.judging import judge
from affidavit.core.planning.undo_runners import undo_runner
from affidavit.core.state.indexes import WorkloadIndex
from affidavit.core.state.system import SystemState


class Standing(NamedTuple):
    superseded: str | None = None
    """The cause."""
    unknown: Why | None = None
    """Why that cannot be told now."""


def standing(state: SystemState, proposal: IndexedProposal, clock: Clock) -> Standing:
    if proposal.deleting:
        return Standing("it was deleted")
    if proposal.subject and (why := _unreadable(state, proposal.subject)):
        return Standing(unknown=why)
    if state.is_foreign(proposal):
        return Standing("it was frozen for an ExternalSystem with another UID")
    if proposal.subject is None:
        return Standing(_expire_superseded(state, proposal, clock))
    if (frozen_context := freezing.frozen_context(state, proposal.subject, proposal.key)) is None:
        return Standing("its DesiredState or policy is gone")
    if changed := freezing.changed_context(proposal, frozen_context):
        return Standing(changed)
    if state.problem:
        return Standing(unknown=state.unusable)
    if proposal.spec.runner and (changed := freezing.changed_runner(proposal, freezing.runner(state))):
        return Standing(changed)
    changes = _of_changes(state, proposal, proposal.subject, clock)
    return changes if any(changes) else Standing(unknown=_scripts_unknown(state.workloads, proposal))


def _unreadable(state: SystemState, subject: WorkItem) -> Why | None:
    """Such an object is missing from the indexes, but not from the cluster. Any policy may be the one that decides."""
    for (kind, name), error in sorted(state.unreadable.items()):
        if kind in ("ExternalSystem", "ChangePolicy") or (kind, name) == subject:
            return Why("Unreadable", f"{kind} {name} cannot be read: {error}", (kind, name))
    return None


def _expire_superseded(state: SystemState, proposal: IndexedProposal, clock: Clock) -> str | None:
    # Its runner was chosen for a granting Proposal, which may have a type that the system has lost since.
    granting = next((each for name in proposal.spec.ends if (each := state.proposals.get(name))), proposal)
    if granting.target != proposal.spec.target:
        return "its terms were moved to another target"
    runner = undo_runner(state, granting, last_resort=proposal.spec.last_resort)[0]
    if changed := freezing.changed_runner(proposal, runner or proposal.spec.runner):
        return changed
    if proposal.not_before:
        return sleepers.no_longer_wanted(state, proposal, clock)
    return None if expiry.still_due(state, proposal, clock) else "its changes are no longer due"


def _scripts_unknown(workloads: WorkloadIndex, proposal: IndexedProposal) -> Why | None:
    runner = proposal.spec.runner
    if runner is None or runner.config_map_ref is None:
        return None
    name = runner.config_map_ref.name
    if name not in workloads.scripts:
        return Why("ScriptsUnread", f"ConfigMap {name} has not been read")
    if workloads.scripts[name] is None and runner.script_digest:
        return Why("ScriptsMissing", f"there is no ConfigMap {name}")
    return None


def _of_changes(state: SystemState, proposal: IndexedProposal, subject: WorkItem, clock: Clock) -> Standing:
    desired = state.desired_states.named_by(subject)
    if desired and desired.intent.met_defect:
        return Standing(unknown=Why("Unreadable", f"DesiredState {desired.name}: {desired.problems[0]}", subject))
    comparison = judge(state, subject, clock)
    draft = comparison.drafts.get(proposal.key)
    if draft and freezing.holds_draft(proposal, draft):
        twins = (each for each in state.proposals.of(subject) if each.key == proposal.key and not each.ended)
        twin = min(twins, key=lambda each: _precedence(each, draft))
        return Standing(None if twin is proposal or twin.started_at else f"Proposal {twin.name} has the same changes")
    if cause := _impossible(proposal, comparison):
        return Standing(cause)
    # Without an approval to lose, it makes way for a Proposal of those changes that can be checked.
    approved = approvals.tally(state.namespace, proposal, clock).approvers if draft else []
    intact = draft is None or (approved and freezing.includes_draft(proposal, draft))
    if intact and _only_undecided(proposal, comparison):
        return Standing(unknown=Why("NotEnoughEvidence", "its changes cannot be checked against the evidence now"))
    return Standing("the intent or the evidence changed")


def _impossible(proposal: IndexedProposal, comparison: Comparison) -> str | None:
    """It must not stay open to approval just because another of its changes cannot be checked now."""
    blocked = (each.blocked for each in comparison.changes if each.blocked and each.key in proposal.changes)
    return next((f"it can no longer be made: {why.message}" for why in blocked if why.reason == IMPOSSIBLE), None)


def _precedence(proposal: IndexedProposal, draft: Draft) -> tuple[bool, bool, float, str]:
    """Two operators may each have frozen the draft. Both must keep the same one."""
    return proposal.started_at is None, not freezing.holds_draft(proposal, draft), proposal.meta.created, proposal.name


def _only_undecided(proposal: IndexedProposal, comparison: Comparison) -> bool:
    """An outage must not cost an approval. What is known to be no longer wanted still does."""
    waiting = {each.key for each in comparison.changes if each.blocked and each.blocked.reason == "AwaitingRead"}
    undecided, wanted = comparison.undecided | waiting, {each.key for each in comparison.changes}
    # If only a field is unknown, the resource exists, and a create of it would wait for ever.
    present = {each.key for each in comparison.differences if each.field}
    made_moot = any(proposal.changes[key].operation == "Create" for key in present & proposal.changes.keys())
    return bool(undecided) and not made_moot and proposal.changes.keys() <= undecided | wanted

"""How long ended Proposals are kept."""

import itertools
from collections.abc import Iterator

from affidavit.core.execution import approvals
from affidavit.core.model.agenda import Clock
from affidavit.core.model.effects import Fetch, Step, delete
from affidavit.core.model.proposals import IndexedProposal
from affidavit.core.planning import total_duration
from affidavit.core.state import history, terms
from affidavit.core.state.indexes import ProposalIndex, RequestLog
from affidavit.core.state.system import NamespaceState, SystemState

_AT_ONCE = 8
_ROOM_FOR_RECENT = 10
_READ_COUNTS_FOR = 30.0


def still_matters(state: SystemState, proposal: IndexedProposal) -> bool:
    """Whether a decision would change if this Proposal were deleted."""
    if proposal.subject is None:
        return False
    desired = state.desired_states.named_by(proposal.subject)
    if proposal.outcome == "Denied":
        denials = (each for each in state.proposals.of(proposal.subject) if each.outcome == "Denied")
        rivals = (each for each in denials if each.key == proposal.key)
        exists = desired is not None or (proposal.action == "Prune" and proposal.subject.name in state.policies)
        return exists and proposal is max(rivals, key=lambda each: (each.ended_at, each.name))
    if proposal.started_at is None:
        return False
    if proposal.awaits_review or (proposal.denied_on_review_by and desired):
        return True
    # A duration is granted once, even if it is dropped and put back.
    if desired and terms.owns(state, desired, proposal):
        counts = any(change.duration and proposal.made(key) for key, change in proposal.changes.items())
        if counts or (desired.obj.spec.duration and proposal.started_at == desired.first_grant):
            return True
        if total_duration.rests_on(state, desired, proposal):
            return True
    return any(not change.timed and state.proposals.with_term_on(key) for key, change in proposal.changes.items())


def retire(state: SystemState, clock: Clock) -> list[Step]:
    """Deletes the surplus, each with its Approvals."""
    archived = (each for each in surplus(state, clock) if not _awaits_archive(state.namespace, each, clock))
    return list(itertools.islice((step for each in archived for step in deleting(state, each, clock)), _AT_ONCE))


def _awaits_archive(namespace: NamespaceState, proposal: IndexedProposal, clock: Clock) -> bool:
    return namespace.awaits_archive("Proposal", proposal.meta, clock) or any(
        namespace.awaits_archive("Approval", each.metadata, clock) for each in approvals.of(namespace, proposal.name)
    )


def surplus(state: SystemState, clock: Clock) -> Iterator[IndexedProposal]:
    """Those past the count or the age."""
    settings = state.settings
    kept = 0
    for proposal in sorted(state.proposals.deletable.values(), key=lambda each: (-each.ended_at, each.name)):
        room = settings.keep_proposals * _ROOM_FOR_RECENT
        wanted = kept < settings.keep_proposals or (kept < room and _bears_on_retries(state.proposals, proposal, clock))
        # Its DesiredState may be restored after it, and would be granted its duration again.
        wanted = wanted or (terms.awaits_heir(state, proposal) and not clock.reached(terms.restored_by(proposal)))
        if wanted and not clock.reached(proposal.ended_at + settings.keep_proposals_for):
            kept += 1
        else:
            yield proposal


def deleting(state: SystemState, proposal: IndexedProposal, clock: Clock) -> list[Step]:
    if proposal.subject and proposal.started_at is not None and any(group.duration for group in proposal.spec.changes):
        # A stalled watch may hide the DesiredState, which without this record would be granted its duration again.
        desired = Fetch("DesiredState", proposal.subject.name)
        if looking := state.requests.look_first(f"retire/{proposal.uid}", _READ_COUNTS_FOR, clock.now, desired):
            return looking
        if still_matters(state, proposal):
            return []
    decisions = (delete("Approval", each.metadata) for each in approvals.of(state.namespace, proposal.name))
    also = [effect for steps in decisions for each in steps for effect in each.effects]
    return [Step(each.key, (*each.effects, *also)) for each in delete("Proposal", proposal.meta, unchanged=True)]


def forget_deleted(proposals: ProposalIndex, requests: RequestLog, now: float) -> None:
    """Once in a window, drops the deleted Proposals that are too old to count toward flapping."""
    if proposals.deleted_automatic and not requests.done_within("deleted", history.FLAP_WINDOW, now):
        requests.last_done["deleted"] = now
        proposals.deleted_automatic = {
            key: recent
            for key, starts in proposals.deleted_automatic.items()
            if (recent := {start for start in starts if now < start + history.FLAP_WINDOW})
        }


def _bears_on_retries(proposals: ProposalIndex, proposal: IndexedProposal, clock: Clock) -> bool:
    """Flapping is counted from recent automatic Proposals, and a follow-up is known by the failure before it."""
    repairs = proposal.attempted and proposal.action in ("Apply", "Prune")
    if not repairs or clock.reached(proposal.moment + history.FLAP_WINDOW):
        return False
    repeated = (proposal.record and proposal.record.repeats) or any(len(proposals.on(k)) > 1 for k in proposal.changes)
    if not proposal.needs_approval and (proposal.action == "Prune" or repeated):
        return True
    return proposal.outcome != "Verified" and any(proposals.on(key)[-1] is proposal for key in proposal.changes)

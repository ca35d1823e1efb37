"""When claims and terms end, and which term answers for which."""

import math
from typing import NamedTuple

from affidavit.api.record import EarlyReason
from affidavit.api.times import parse_time
from affidavit.contract.identity import Key, type_of
from affidavit.contract.intent import Claim
from affidavit.core.model.agenda import Clock
from affidavit.core.model.desired_states import IndexedDesiredState
from affidavit.core.model.proposals import EXISTENCE, IndexedProposal
from affidavit.core.state.system import SystemState

RESTORE_GRACE = 300.0
"""How long a restored term waits for its DesiredState to be restored too."""


def restored_by(proposal: IndexedProposal) -> float:
    return proposal.meta.created + RESTORE_GRACE


def awaits_heir(state: SystemState, proposal: IndexedProposal) -> bool:
    """It came back from a backup, and has not yet recorded the new UID of its DesiredState, its heir."""
    return state.is_foreign(proposal) and not (proposal.record and proposal.record.restored_uid == proposal.uid)


def owns(state: SystemState, desired: IndexedDesiredState, proposal: IndexedProposal) -> bool:
    ref = proposal.spec.desired_state_ref
    if ref is None or ref.name != desired.name:
        return False
    heir = proposal.record.heir_uid if proposal.record else None
    return desired.uid in (ref.uid, heir) or awaits_heir(state, proposal)


def owner(state: SystemState, proposal: IndexedProposal) -> IndexedDesiredState | None:
    desired = state.desired_states.named_by(proposal.subject)
    return desired if desired and owns(state, desired, proposal) else None


def own_proposals(state: SystemState, desired: IndexedDesiredState) -> list[IndexedProposal]:
    return [each for each in state.proposals.of(desired.work_item) if owns(state, desired, each)]


def granted_at(proposal: IndexedProposal, key: Key) -> float | None:
    return proposal.started_at if proposal.changes[key].timed and proposal.made(key) else None


def began_granting(proposal: IndexedProposal) -> float | None:
    return next(filter(None, (granted_at(proposal, key) for key in proposal.changes)), None)


def noted_grant(desired: IndexedDesiredState) -> float | None:
    """When its status says that it was first granted. That outlives the Proposals, which anyone may tidy away."""
    return parse_time(desired.obj.status.granted_at) if desired.obj.status.granted_at else None


def first_grant(state: SystemState, desired: IndexedDesiredState) -> float | None:
    return min(filter(None, (noted_grant(desired), *map(began_granting, own_proposals(state, desired)))), default=None)


def own_start(state: SystemState, desired: IndexedDesiredState, key: Key) -> float | None:
    """When the resource was first granted to this DesiredState, which is where its `duration` counts from."""
    for proposal in state.proposals.on(key):
        if (start := granted_at(proposal, key)) and owns(state, desired, proposal):
            counted_afresh = start == desired.first_grant or proposal.changes[key].duration
            return start if counted_afresh or not lost_first_record(state, desired) else desired.first_grant
    return None


def lost_first_record(state: SystemState, desired: IndexedDesiredState) -> bool:
    """Its first granting Proposal was deleted, so a resource without a record may have been granted all the same."""
    noted = noted_grant(desired)
    return noted is not None and all(each.started_at != noted for each in own_proposals(state, desired))


def claim_end(state: SystemState, desired: IndexedDesiredState, key: Key, claim: Claim) -> float:
    """A resource that was never granted under a `duration` lapses with the first one that was."""
    end = math.inf if claim.expires_at is None else claim.expires_at
    if desired.intent.duration is not None and (start := own_start(state, desired, key) or desired.first_grant):
        return min(end, round(start + desired.intent.duration, 3))
    return end


def term_end(state: SystemState, proposal: IndexedProposal, key: Key) -> float:
    """The approved end, or an earlier one by its DesiredState, a reviewer or a policy. None can make it later."""
    approved, ref = proposal.approved_end(key), proposal.spec.desired_state_ref
    if state.namespace.loading:
        return approved
    withdrawn = min(approved, proposal.moment)
    if _cut_short(state, proposal, key):
        return withdrawn
    desired = owner(state, proposal)
    if desired is None:
        if ref and ("DesiredState", ref.name) in state.unreadable:
            return approved
        return min(approved, restored_by(proposal)) if awaits_heir(state, proposal) else withdrawn
    if claim := _still_claims(state, desired, proposal, key):
        return min(approved, claim_end(state, desired, key, claim))
    return approved if desired.intent.problems and key not in desired.intent.claims else withdrawn


def _cut_short(state: SystemState, proposal: IndexedProposal, key: Key) -> tuple[EarlyReason, str | None] | None:
    """Whatever its DesiredState says."""
    if denial := state.proposals.denial_on_review(proposal.subject, key):
        return "Denied", denial.denied_on_review_by
    return ("Revoked", policy.name) if (policy := state.boundaries.revoker(key)) else None


def why_early(state: SystemState, proposal: IndexedProposal, key: Key) -> tuple[EarlyReason, str | None]:
    """For a term that ends before its approved time: what happened, and who did that."""
    if cause := _cut_short(state, proposal, key):
        return cause
    desired = owner(state, proposal)
    if desired is None:
        return "Deleted", None
    return "Shortened" if _still_claims(state, desired, proposal, key) else "Dropped", desired.requester


def _still_claims(
    state: SystemState, desired: IndexedDesiredState, proposal: IndexedProposal, key: Key
) -> Claim | None:
    claim = desired.intent.claims.get(key)
    if claim is None or not claim.present:
        return None
    kind, undo = state.types.get(type_of(key)), proposal.changes[key].undo
    fields = kind.completed(claim.fields, undo.restore) if kind and undo else claim.fields
    return None if proposal.aspects(key).isdisjoint((EXISTENCE, *fields)) else claim


def has_ended(state: SystemState, proposal: IndexedProposal, key: Key, clock: Clock) -> bool:
    end = term_end(state, proposal, key)
    return end <= proposal.moment or clock.reached(end)


class TermStatus(NamedTuple):
    """What becomes of an open term."""

    ended: bool
    due: set[str]
    """The aspects to undo now."""
    passed_on: bool
    """Others answer for all of it from here on."""
    left_behind: bool = False
    """A later grant has the id now, and this one's resource may be there under another."""


def term_status(state: SystemState, proposal: IndexedProposal, key: Key, clock: Clock) -> TermStatus:
    to_undo = proposal.aspects(key)
    # An Extend counts once it has its record, without which a backup would forget it.
    tried = state.proposals.on(key)
    others = [other for other in tried if other is not proposal and other.record and other.made(key) and not other.busy]
    for other in others:
        if not other.changes[key].timed and other.moment >= proposal.moment:
            to_undo -= _made_lasting(other, key, to_undo)
    ended = has_ended(state, proposal, key, clock)
    if not ended or not to_undo:
        return TermStatus(ended, set(), not to_undo)
    covering = [other for other in others if other.has_term(key) and not has_ended(state, other, key, clock)]
    successors = [other.aspects(key) for other in covering if rank(other, key) > rank(proposal, key)]
    due = to_undo.difference(*(other.aspects(key) for other in covering))
    return TermStatus(True, due, passed_on=not to_undo.difference(*successors))


def rank(proposal: IndexedProposal, key: Key) -> tuple[float, float, str]:
    """Only a term that ends later takes over. If two could take over from each other, both would close unrevoked."""
    return proposal.approved_end(key), proposal.moment, proposal.name


def _made_lasting(proposal: IndexedProposal, key: Key, to_undo: set[str]) -> set[str]:
    """The aspects that a change without an expiry took out of every earlier term."""
    change = proposal.changes[key]
    if change.operation == "Extend":
        return proposal.aspects(key)
    return set(to_undo) if change.operation == "Create" and key not in proposal.unconverged else set()

"""Brings a system's indexes up to its objects and the time. Every decision assumes that this has been done."""

import math

from affidavit.api.times import parse_time
from affidavit.contract.defects import as_problem
from affidavit.contract.types import Invalid
from affidavit.contract.work import STEPS_PER_SECOND
from affidavit.core.execution import retention
from affidavit.core.model import faults
from affidavit.core.model.agenda import Clock, WorkItem
from affidavit.core.model.desired_states import IndexedDesiredState
from affidavit.core.model.evidence import View
from affidavit.core.model.inventory import Read
from affidavit.core.model.policies import Boundaries, Policy
from affidavit.core.planning import pruning
from affidavit.core.state import intake, terms, validating
from affidavit.core.state.system import SystemState

_STANDBY_STEPS = STEPS_PER_SECOND // 10


def refresh(state: SystemState, clock: Clock, steps: float = math.inf) -> None:
    """It spends about `steps` on validations, and leaves the rest of them for the next call."""
    if state.system_changed:
        _read_system(state)
    if state.evidence.changed or state.policies_changed:
        _read_evidence(state, clock.now)
        _follow_version(state)
    if state.policies_changed:
        _read_policies(state)
    if not state.namespace.loading:
        _read_desired_states(state, clock, steps)
    _check_sources(state, clock)
    for item in state.agenda.timers.due(clock.now):
        (state.agenda.urgent if item.kind == "Proposal" else state.agenda.routine)[item] = None
        if item.kind != "Proposal":
            state.agenda.routine.update({each.work_item: None for each in state.proposals.of(item) if not each.ended})
    state.pruning.prune_candidates.update(state.pruning.timers.due(clock.now))
    # What half of the DesiredStates do not claim is not unexpected.
    if state.has_all_claims and not state.namespace.loading:
        pruning.update_unexpected(state, clock.now)


def keep_warm(state: SystemState, now: float) -> None:
    """For a standby, which makes no passes. What has come and gone meanwhile must not pile up on its agenda."""
    refresh(state, Clock(now), _STANDBY_STEPS)
    for items in (state.agenda.urgent, state.agenda.routine):
        for item in [each for each in items if not state.has_objects(each)]:
            del items[item]
    retention.forget_deleted(state.proposals, state.requests, now)


def _read_desired_states(state: SystemState, clock: Clock, steps: float) -> None:
    for desired in state.desired_states.with_unclear_entries.values():
        if desired.intent.met_defect and clock.reached(desired.read_at + faults.TRY_AGAIN_AFTER):
            state.desired_states.unread[desired.name] = desired
    while state.desired_states.unread:
        _read_desired_state(state, state.desired_states.unread.pop(next(iter(state.desired_states.unread))), clock)
    validating.go_on(state, clock, steps)


def _read_system(state: SystemState) -> None:
    state.system_changed, state.policies_changed = False, True
    state.problem = None
    try:
        if cause := state.unreadable.get(("ExternalSystem", state.name)):
            raise Invalid((), f"cannot be read: {cause}")
        state.types = state.settings.types_of(state.system.spec) if state.system else {}
    except Exception as error:
        state.types, state.problem = {}, as_problem(error)
    state.desired_states.unread.update(state.desired_states)


def _read_policies(state: SystemState) -> None:
    state.policies_changed = False
    system = state.system.spec if state.system else None
    context = system, state.types, state.settings.webhooks
    state.boundaries = Boundaries(Policy(name, each.spec, *context) for name, each in state.policies.items())
    for desired in state.desired_states.values():
        if desired.name not in state.desired_states.unread:
            validating.begin(state, desired)
    state.invalidate_all()


def _read_desired_state(state: SystemState, desired: IndexedDesiredState, clock: Clock) -> None:
    intake.withdraw_claims(state, desired)
    desired.read(state.types, clock.now)
    if desired.intent.met_defect:
        clock.wake_after(faults.TRY_AGAIN_AFTER)
    validating.begin(state, desired)
    desired.first_grant = terms.first_grant(state, desired)
    alone = (desired,)
    for key in desired.intent.claims:
        state.desired_states.by_resource[key] = state.desired_states.by_resource.get(key, ()) + alone
    state.touch(desired.intent.claims)
    state.invalidate(desired.work_item)
    if desired.unclear_entries:
        state.desired_states.with_unclear_entries[desired.name] = desired
        for policy in state.policies:
            state.invalidate(WorkItem("ChangePolicy", policy))


def _read_evidence(state: SystemState, now: float) -> None:
    state.evidence.changed = False
    if (system := state.system) is None:
        return
    floors = {each.name: parse_time(each.not_before) for each in system.status.sources if each.not_before}
    moved = False
    for name, inventory in state.evidence.inventories.items():
        before = inventory.read, inventory.ahead
        state.touch(inventory.advance(state.types, system.status.read_request, floors.get(name, 0), now))
        moved |= before != (inventory.read, inventory.ahead)
        if inventory.facts_altered:
            pruning.look_again_at_unclaimed(state, inventory)
        if before[0] and inventory.read and (inventory.read.request or 0) < (before[0].request or 0):
            state.invalidate_all()  # the system was replaced, and the requests that were answered no longer are
    if moved:
        waiting, state.agenda.awaiting_read = state.agenda.awaiting_read, set()
        for item in sorted(waiting):
            if item.kind != "Proposal":
                state.invalidate(item)
            elif proposal := state.proposals.get(item.name):
                state.invalidate_proposal(proposal, urgent=proposal.has_open_terms)
    state.evidence.target = system.spec.target or system.status.target or _first_target(state)


def _follow_version(state: SystemState) -> None:
    """What a claim stands for may depend on it. While no source tells it, the types stay as they are."""
    reads = [read for read in eligible_reads(state) if read.version is not None]
    right = [read for read in reads if read.target == state.evidence.target]
    versions = [read.version or 0 for read in right or reads if read.target in (state.evidence.target, None)]
    if not versions:
        return
    types = {name: kind.at_version(max(versions)) for name, kind in state.types.items()}
    if types != state.types:
        state.types, state.policies_changed = types, True
        state.desired_states.unread.update(state.desired_states)


def eligible_reads(state: SystemState) -> list[Read]:
    """A source that no policy trusts must not decide which system is the right one, or what it is."""
    trusted = {source for policy in state.policies.values() for source in policy.spec.evidence.sources}
    declared = {source.name for source in state.system.spec.sources} if state.system else set()
    eligible = trusted & declared or declared
    return [each.read for name, each in state.evidence.inventories.items() if name in eligible and each.read]


def _first_target(state: SystemState) -> str | None:
    reads = [read for read in eligible_reads(state) if read.target]
    return min(reads, key=lambda read: read.began).target if reads else None


def _check_sources(state: SystemState, clock: Clock) -> None:
    """Notices changes to whole sources, such as going stale, which no event announces."""
    state.evidence.views = {
        name: View.of(state.evidence.inventories, policy.spec.evidence, state.evidence.target, clock)
        for name, policy in state.boundaries.policies.items()
    }
    evidence_fingerprint = (
        state.evidence.target,
        {name: each.read.fingerprint() for name, each in state.evidence.inventories.items() if each.read},
        {name: [unknown[:2] for unknown in view.unknowns.values()] for name, view in state.evidence.views.items()},
        [name for name in state.unreadable if name[0] != "Observation"],
    )
    if evidence_fingerprint != state.evidence.fingerprint:
        state.evidence.fingerprint = evidence_fingerprint
        state.invalidate_all()

"""An ExternalSystem's status: holds, read requests, the target, and the state of its sources and its writer."""

from affidavit.api import names
from affidavit.api.base import clip
from affidavit.api.system import ExternalSystem, Hold, Source, SourceStatus
from affidavit.contract.wording import counted
from affidavit.core.execution import making_room, writer_checks, writer_failures
from affidavit.core.execution.holds import RunnerCapacity
from affidavit.core.execution.starting import GUARDS
from affidavit.core.model.agenda import Clock
from affidavit.core.model.blockers import blocked_by
from affidavit.core.model.conditions import Why, readiness, write_status
from affidavit.core.model.effects import Fetch, LiveRead, Step, finalizer
from affidavit.core.model.evidence import Unknown, strictest_age, trusted_read
from affidavit.core.planning import freezing
from affidavit.core.state import history
from affidavit.core.state.system import SystemState

COLLECTORS = "collectors"
"""The key under which the controller notes that it could not set the collectors up."""


def advance(state: SystemState, system: ExternalSystem, capacity: RunnerCapacity, clock: Clock) -> list[Step]:
    meta, status = system.metadata, system.status
    if state.namespace.terminating and meta.deletion_timestamp:
        return finalizer("ExternalSystem", meta, wanted=False)
    needed = bool(status.holds or capacity.new_holds or state.proposals.in_flight or state.proposals.with_open_terms)
    if needed and (steps := finalizer("ExternalSystem", meta, wanted=True)):
        return steps
    wanted = history.milliseconds(state.evidence.read_wanted)
    request = max(status.read_request + 1, history.milliseconds(clock.now), wanted)
    holds, versions, live_reads = _holds(state, request, clock)
    asked = meta.annotations.get(names.READ_REQUESTED_AT)
    asked = asked and clip(asked)
    reading = any(hold.read_request == request for hold in holds) or wanted > status.read_request
    reading |= asked not in (None, status.read_requested_at)
    sources = [_source(state, system, source, bool(versions), clock) for source in system.spec.sources]
    expire = writer_failures.failed_expire(state.proposals, status.writer_check, clock)
    check, checking = writer_checks.advance(state, system, capacity, clock, failed_at=expire.since if expire else 0)
    writer = writer_failures.refused_expire(state.proposals, state.requests, clock)
    writer = writer or (expire.why if expire else writer_failures.failed_check(state.proposals, check))
    problem = _problem(state, system, sources) or writer
    steps = write_status(
        system,
        readiness(problem, Why("Observed", "its sources report"), stalled=state.problem is not None),
        clock.now,
        blocked_by=blocked_by(system, problem),
        target=state.evidence.target,
        read_request=request if reading else status.read_request,
        read_requested_at=asked or status.read_requested_at,
        holds=holds + capacity.new_holds,
        proposals_version=str(max(versions)) if versions else status.proposals_version,
        open_terms=len(state.proposals.with_open_terms),
        sources=sources,
        writer_check=check,
        writer_failure=clip(writer.message) if writer else None,
        max_mode=state.settings.max_mode,
        webhooks=list(state.settings.webhooks or ()),
    )
    idle = not needed and state.caught_up and not state.proposals.queued
    others = making_room.free(state, clock) + checking + live_reads
    return others + (steps or (finalizer("ExternalSystem", meta, wanted=False) if idle else []))


def _holds(state: SystemState, request: int, clock: Clock) -> tuple[list[Hold], list[int], list[Step]]:
    """The holds that remain, the Proposal versions that the others were released on, and what to look up."""
    kept, versions, live_reads = [], [], []
    for hold in state.holds:
        proposal = state.proposals.get(hold.proposal)
        if proposal is None:
            key = f"look/hold/{hold.execution}"
            if not state.requests.read_within(key, 5, clock):
                live_reads.append(Step(key, (LiveRead((Fetch("Proposal", hold.proposal),)),)))
                kept.append(hold)
            elif hold.proposal in state.workloads.pods or ("Proposal", hold.proposal) in state.unreadable:
                kept.append(hold)
        elif proposal.uid != hold.execution or hold.attempt < proposal.status.attempt:
            continue
        elif proposal.ended:
            versions.append(int(proposal.meta.resource_version))
        elif (done := proposal.status.execution) and done.runner_ended_at and hold.read_request is None:
            facts = {"runner_ended_at": done.runner_ended_at, "answered": done.answered, "operations": done.operations}
            kept.append(hold.model_copy(update=facts | {"read_request": request}))
        else:
            kept.append(hold)
    if versions and state.system and not state.caught_up:
        versions.append(int(state.system.status.proposals_version or 0))
    return kept, versions, live_reads


def _source(state: SystemState, system: ExternalSystem, source: Source, released: bool, clock: Clock) -> SourceStatus:
    inventory = state.evidence.inventories.get(source.name)
    floor = next((each.not_before for each in system.status.sources if each.name == source.name), None)
    if inventory and inventory.read and (released or inventory.went_back):
        floor = inventory.read.read_at
    max_age = strictest_age(source.name, (each.spec.evidence for each in state.policies.values()))
    found = trusted_read(source.name, inventory, state.evidence.target, max_age, clock)
    if isinstance(found, Unknown):
        return SourceStatus(name=source.name, state=found.reason, message=clip(found.message), not_before=floor)
    coverage, cause = found.read.overall()
    cause = cause or "it gives no target, coverage or cause"
    message = None if coverage == "Complete" else clip(f"source {source.name}: {cause}")
    return SourceStatus(name=source.name, state=coverage, message=message, not_before=floor)


def _problem(state: SystemState, system: ExternalSystem, sources: list[SourceStatus]) -> Why | None:
    if state.problem:
        return Why("Invalid", str(state.problem))
    if missing := state.namespace.missing_guards:
        text = f"these admission guards let their canary through, so only Expire starts: {', '.join(missing)}"
        return Why("GuardsMissing", text)
    if system.metadata.deletion_timestamp:
        holds, terms = counted(len(state.holds), "hold"), counted(len(state.proposals.with_open_terms), "Proposal")
        return Why("Deleting", f"its deletion waits for {holds} and {terms} with open terms")
    for (kind, name), error in sorted(state.unreadable.items()):
        return Why("Unreadable", f"{kind} {name} cannot be read: {error}", (kind, name))
    if (failure := state.requests.failures.get(GUARDS)) and failure.times > 3:
        return Why("GuardsUnchecked", f"the guards cannot be tried, so only Expire starts: {failure.message}")
    scripts = freezing.unread_scripts(state)
    if scripts and (failure := state.requests.failures.get(f"scripts/{scripts}")) and failure.times > 3:
        return Why("ScriptsUnread", f"ConfigMap {scripts} cannot be read, so only Expire starts: {failure.message}")
    if failure := state.requests.failures.get(COLLECTORS):
        return Why("CollectorRefused", failure.message)
    trusted = {name for policy in state.policies.values() for name in policy.spec.evidence.sources}
    for source, found in zip(system.spec.sources, sources, strict=True):
        if found.state not in ("Complete", "Partial") and (source.mode == "Poll" or source.name in trusted):
            reason = "ReadFailed" if found.state == "Failed" else found.state
            return Why(reason, found.message or "", ("Source", source.name))
    return None

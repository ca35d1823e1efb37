"""An ExternalSystem's status: holds, read requests, the target, and the state of its sources and its writer."""

from affidavit.api import names
from affidavit.api.base import clip
from affidavit.api.system import ExternalSystem, Hold, Source, SourceStatus
from affidavit.api.times import parse_duration
from affidavit.contract.wording import counted
from affidavit.core import checks, freezing, history, leftovers, writers
from affidavit.core.agenda import Clock
from affidavit.core.conditions import Why, readiness, write_status
from affidavit.core.effects import Fetch, Look, Step, finalizer
from affidavit.core.evidence import Doubt, witness
from affidavit.core.holds import Traffic
from affidavit.core.starting import GUARDS as GUARDS
from affidavit.core.world import World

COLLECTORS = "collectors"
"""The key under which the controller notes that it could not set the collectors up."""


def advance(world: World, system: ExternalSystem, traffic: Traffic, clock: Clock) -> list[Step]:
    meta, status = system.metadata, system.status
    if world.shared.terminating and meta.deletion_timestamp:
        return finalizer("ExternalSystem", meta, wanted=False)
    needed = bool(status.holds or traffic.new_holds or world.in_flight or world.indebted)
    if needed and (steps := finalizer("ExternalSystem", meta, wanted=True)):
        return steps
    request = max(status.read_request + 1, history.milliseconds(clock.now), history.milliseconds(world.read_wanted))
    holds, versions, looks = _holds(world, request, clock)
    asked = meta.annotations.get(names.READ_REQUESTED_AT)
    asked = asked and clip(asked)
    reading = (
        any(hold.read_request == request for hold in holds)
        or history.milliseconds(world.read_wanted) > status.read_request
        or asked not in (None, status.read_requested_at)
    )
    sources = [_source(world, system, source, clock, released=bool(versions)) for source in system.spec.sources]
    expire = writers.failed_expire(world, status.writer_check, clock)
    check, checking = checks.advance(world, system, traffic, clock, failed_at=expire.since if expire else None)
    writer = writers.refused_expire(world, clock) or (expire.why if expire else writers.failed_check(world, check))
    problem = _problem(world, system, sources) or writer
    steps = write_status(
        system,
        readiness(problem, Why("Observed", "its sources report"), stalled=world.problem is not None),
        clock.now,
        target=world.target,
        read_request=request if reading else status.read_request,
        read_requested_at=asked or status.read_requested_at,
        holds=holds + traffic.new_holds,
        proposals_version=str(max(versions)) if versions else status.proposals_version,
        open_terms=len(world.indebted),
        sources=sources,
        writer_check=check,
        writer_failure=clip(writer.message) if writer else None,
    )
    idle = not needed and world.caught_up and not world.queue
    others = leftovers.free(world, clock) + checking + looks
    return others + (steps or (finalizer("ExternalSystem", meta, wanted=False) if idle else []))


def _holds(world: World, request: int, clock: Clock) -> tuple[list[Hold], list[int], list[Step]]:
    """The holds that remain, the Proposal versions that the others were released on, and what to look up."""
    kept, versions, looks = [], [], []
    for hold in world.holds:
        run = world.runs.get(hold.proposal)
        if run is None:
            key = f"look/hold/{hold.execution}"
            if not world.has_looked(key, 5, clock):
                looks.append(Step(key, (Look((Fetch("Proposal", hold.proposal),)),)))
                kept.append(hold)
            elif hold.proposal in world.pods or ("Proposal", hold.proposal) in world.unreadable:
                kept.append(hold)
        elif run.uid != hold.execution or hold.attempt < run.status.attempt:
            continue
        elif run.ended:
            versions.append(int(run.meta.resource_version))
        elif (done := run.status.execution) and done.runner_ended_at and hold.read_request is None:
            facts = {"runner_ended_at": done.runner_ended_at, "answered": done.answered, "operations": done.operations}
            kept.append(hold.model_copy(update=facts | {"read_request": request}))
        else:
            kept.append(hold)
    if versions and world.system and not world.caught_up:
        versions.append(int(world.system.status.proposals_version or 0))
    return kept, versions, looks


def _source(world: World, system: ExternalSystem, source: Source, clock: Clock, *, released: bool) -> SourceStatus:
    inventory = world.inventories.get(source.name)
    floor = next((each.not_before for each in system.status.sources if each.name == source.name), None)
    if inventory and inventory.read and (released or inventory.went_back):
        floor = inventory.read.read_at
    ages = [each.spec.evidence.max_age for each in world.policies.values() if source.name in each.spec.evidence.sources]
    found = witness(source.name, inventory, world.target, min(ages, key=parse_duration, default=None), clock)
    if isinstance(found, Doubt):
        return SourceStatus(name=source.name, state=found.reason, message=clip(found.message), not_before=floor)
    lacking = [each for each in found.read.coverage if each.state in ("Partial", "Failed")]
    failed = found.read.target is None or all(each.state in ("Failed", "Excluded") for each in found.read.coverage)
    state = "Failed" if failed else "Partial" if lacking else "Complete"
    message = None
    if state != "Complete":
        cause = next((each.message for each in lacking if each.message), "it gives no target, coverage or cause")
        message = clip(f"source {source.name}: {cause}")
    return SourceStatus(name=source.name, state=state, message=message, not_before=floor)


def _problem(world: World, system: ExternalSystem, sources: list[SourceStatus]) -> Why | None:
    if world.problem:
        return Why("Invalid", str(world.problem))
    if missing := world.shared.missing_guards:
        text = f"these admission guards let their canary through, so only Expire starts: {', '.join(missing)}"
        return Why("GuardsMissing", text)
    if system.metadata.deletion_timestamp:
        waits = f"{counted(len(world.holds), 'hold')} and {counted(len(world.indebted), 'Proposal')} with open terms"
        return Why("Deleting", f"its deletion waits for {waits}")
    for (kind, name), error in sorted(world.unreadable.items()):
        return Why("Unreadable", f"{kind} {name} cannot be read: {error}")
    if (failure := world.failures.get(GUARDS)) and failure.times > 3:
        return Why("GuardsUnchecked", f"the guards cannot be tried, so only Expire starts: {failure.message}")
    if (
        (scripts := freezing.unread_scripts(world))
        and (failure := world.failures.get(f"scripts/{scripts}"))
        and failure.times > 3
    ):
        return Why("ScriptsUnread", f"ConfigMap {scripts} cannot be read, so only Expire starts: {failure.message}")
    if failure := world.failures.get(COLLECTORS):
        return Why("CollectorRefused", failure.message)
    trusted = {name for policy in world.policies.values() for name in policy.spec.evidence.sources}
    for source, found in zip(system.spec.sources, sources, strict=True):
        if found.state not in ("Complete", "Partial") and (source.mode == "Poll" or source.name in trusted):
            return Why("ReadFailed" if found.state == "Failed" else found.state, found.message or "")
    return None

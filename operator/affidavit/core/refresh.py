"""Brings a World's indexes up to its objects and the time. Every judgement assumes that this has been done."""

import math

from affidavit.api.times import parse_time
from affidavit.contract.defects import as_problem
from affidavit.contract.types import Invalid
from affidavit.core import intake, pruning, terms, validating
from affidavit.core.agenda import Clock, Topic
from affidavit.core.desires import Desire
from affidavit.core.evidence import View
from affidavit.core.policies import Boundaries, Policy
from affidavit.core.world import World

_READ_AGAIN_AFTER = 30.0


def refresh(world: World, clock: Clock, steps: float = math.inf) -> None:
    """It spends about `steps` on validations, and leaves the rest of them for the next call."""
    if world.system_changed:
        _read_system(world)
    if world.policies_changed:
        _read_policies(world)
    for desire in world.shielding.values():
        if desire.intent.met_defect and clock.reached(desire.read_at + _READ_AGAIN_AFTER):
            world.unread[desire.name] = desire
    while world.unread:
        _read_desire(world, world.unread.pop(next(iter(world.unread))), clock)
    validating.go_on(world, clock, steps)
    if world.evidence_changed:
        _read_evidence(world, clock.now)
    _look_out(world, clock)
    for topic in world.timers.due(clock.now):
        (world.urgent if topic.kind == "Proposal" else world.dirty)[topic] = None
        if topic.kind != "Proposal":
            world.dirty.update({run.topic: None for run in world.runs_of.get(topic, {}).values() if not run.ended})
    world.loose.update(world.key_timers.due(clock.now))
    pruning.sort_out(world, clock.now)


def _read_system(world: World) -> None:
    world.system_changed, world.policies_changed = False, True
    world.problem = None
    try:
        if cause := world.unreadable.get(("ExternalSystem", world.name)):
            raise Invalid((), f"cannot be read: {cause}")
        world.types = world.settings.types_of(world.system.spec) if world.system else {}
    except Exception as error:
        world.types, world.problem = {}, as_problem(error)
    world.unread.update(world.desires)


def _read_policies(world: World) -> None:
    world.policies_changed, world.evidence_changed = False, True
    system = world.system.spec if world.system else None
    world.boundaries = Boundaries(Policy(name, each.spec, system, world.types) for name, each in world.policies.items())
    for desire in world.desires.values():
        if desire.name not in world.unread:
            validating.begin(world, desire)
    world.invalidate_all()


def _read_desire(world: World, desire: Desire, clock: Clock) -> None:
    intake.withdraw_claims(world, desire)
    desire.read(world.types, clock.now)
    if desire.intent.met_defect:
        clock.reached(clock.now + _READ_AGAIN_AFTER)
    validating.begin(world, desire)
    desire.first_grant = terms.first_grant(world, desire)
    alone = (desire,)
    for key in desire.intent.claims:
        world.claimants[key] = world.claimants.get(key, ()) + alone
    world.touch(desire.intent.claims)
    world.invalidate(desire.topic)
    if desire.shields:
        world.shielding[desire.name] = desire
        for policy in world.policies:
            world.invalidate(Topic("ChangePolicy", policy))


def _read_evidence(world: World, now: float) -> None:
    world.evidence_changed = False
    if (system := world.system) is None:
        return
    floors = {each.name: parse_time(each.not_before) for each in system.status.sources if each.not_before}
    moved = False
    for name, inventory in world.inventories.items():
        before = inventory.read, inventory.ahead
        world.touch(inventory.advance(world.types, system.status.read_request, floors.get(name, 0), now))
        moved |= before != (inventory.read, inventory.ahead)
        if before[0] and inventory.read and (inventory.read.request or 0) < (before[0].request or 0):
            world.invalidate_all()  # the system was replaced, and the requests that were answered no longer are
    if moved:
        waiting, world.awaiting_read = world.awaiting_read, set()
        for topic in sorted(waiting):
            if topic.kind != "Proposal":
                world.invalidate(topic)
            elif run := world.runs.get(topic.name):
                world.invalidate_run(run, urgent=run.owes)
    world.target = system.spec.target or system.status.target or _first_target(world)


def _first_target(world: World) -> str | None:
    """A source that no policy trusts must not decide which system is the right one."""
    trusted = {source for policy in world.policies.values() for source in policy.spec.evidence.sources}
    declared = {source.name for source in world.system.spec.sources} if world.system else set()
    eligible = trusted & declared or declared
    reads = [
        each.read for name, each in world.inventories.items() if name in eligible and each.read and each.read.target
    ]
    return min(reads, key=lambda read: read.began).target if reads else None


def _look_out(world: World, clock: Clock) -> None:
    """Notices what befalls whole sources, such as going stale, which no event announces."""
    world.views = {
        name: View.of(world.inventories, policy.spec.evidence, world.target, clock)
        for name, policy in world.boundaries.policies.items()
    }
    outlook = (
        world.target,
        {name: each.read.outline() for name, each in world.inventories.items() if each.read},
        {name: [doubt[:2] for doubt in view.doubts.values()] for name, view in world.views.items()},
        [name for name in world.unreadable if name[0] != "Observation"],
    )
    if outlook != world.outlook:
        world.outlook = outlook
        world.invalidate_all()

"""One pass over a system: (objects, now) -> the steps to take, most urgent first."""

import itertools
import math
from dataclasses import dataclass, field

from affidavit.api import names
from affidavit.api.base import Object
from affidavit.contract.work import STEPS_PER_SECOND
from affidavit.core import (
    aftermath,
    approvals,
    discharging,
    executing,
    expiry,
    faults,
    retention,
    starting,
    subjects,
    systems,
)
from affidavit.core.agenda import Clock, Topic
from affidavit.core.effects import Fetch, Look, Step, finalizer
from affidavit.core.holds import Traffic
from affidavit.core.refresh import refresh
from affidavit.core.world import World

PATIENCE = 1.0
"""How long the next pass waits for this one's steps. It goes on without the slower ones, and does not repeat them."""

# A pass asks for little, so that an expiry never queues behind a thousand status writes. Steps that are still under way
# count too, so that a slow API server is not sent more and more.
_URGENT_STEPS = 32
_ROUTINE_STEPS = 16
_ROUTINE_STEPS_IN_FLIGHT = 6
_ROUTINE_TOPICS = 128
_ROUTINE_RESOURCES = 2000
_PUT_OFF_FOR = 2.0
_VALIDATION_STEPS = STEPS_PER_SECOND // 20
_AFTER_A_DEFECT = 30.0

_GUARDS_EVERY = 20.0
_MISSING_GUARDS_EVERY = 3.0
_SCRIPTS_EVERY = 10.0
_FORGET_AFTER = 600.0


@dataclass
class Plan:
    steps: list[Step] = field(default_factory=list)
    wake_at: float = 0.0
    """When to run the next pass, if there are no steps and no object changes before then."""
    errors: list[tuple[str, Exception]] = field(default_factory=list)
    """Defects of ours, each of which stopped the work on one topic only."""


def reconcile(world: World, now: float) -> Plan:
    return _Pass(world, now).run()


class _Pass:
    def __init__(self, world: World, now: float) -> None:
        self.world = world
        self.clock = Clock(now)
        self.plan = Plan()
        self.visited: set[Topic] = set()
        refresh(world, self.clock, _VALIDATION_STEPS)
        self.traffic = Traffic(world)

    def run(self) -> Plan:
        world, clock = self.world, self.clock
        if self._look_around():
            self._urgent()
            self._routine()
            if world.system:
                self.plan.steps[:0] = self._ready(systems.advance(world, world.system, self.traffic, clock), clock)
            self._forget()
            self._come_back()
        self.plan.wake_at = min(clock.until, world.timers.next, world.key_timers.next)
        return self.plan

    def _come_back(self) -> None:
        """For the topics that this pass left: at once, unless slow steps take up all their room."""
        world, clock = self.world, self.clock
        for topics, room in ((world.urgent, _URGENT_STEPS), (world.dirty, _ROUTINE_STEPS)):
            if any(topic not in self.visited for topic in topics):
                clock.until = min(clock.until, clock.now + (0 if len(world.under_way) < room else PATIENCE))

    def _look_around(self) -> bool:
        """Asks for what no watch reports. False if nothing can be decided until that is known."""
        world, clock, system = self.world, self.clock, self.world.system
        wanted: list[tuple[str, float, Look]] = []
        if system and not world.shared.terminating:
            every = _MISSING_GUARDS_EVERY if world.shared.missing_guards else _GUARDS_EVERY
            wanted.append((systems.GUARDS, every, Look((), guards=True)))
        doomed = [system.metadata] if system else [run.meta for run in world.runs.values()]
        doomed += [pod.meta for run in world.in_flight.values() for pod in world.pods.get(run.name, {}).values()]
        if world.shared.terminating or any(meta.deletion_timestamp for meta in doomed):
            wanted.append(("namespace", 5.0, Look((Fetch("Namespace", world.shared.namespace),))))
        scripts = system and system.spec.runner and system.spec.runner.config_map_ref
        if scripts:
            wanted.append((f"scripts/{scripts.name}", _SCRIPTS_EVERY, Look((Fetch("ConfigMap", scripts.name),))))
        self._add([Step(key, (look,)) for key, every, look in wanted if not world.has_looked(key, every, clock)], clock)
        # An Expire does not wait for scripts that are slow to come: its pod can mount the original.
        key = scripts and f"scripts/{scripts.name}"
        return not key or key in world.looked or key in world.failures or key in world.under_way

    def _urgent(self) -> None:
        world = self.world
        for run in [*world.open_expiries.values(), *world.in_flight.values()]:
            self._visit(run.topic)
        room = self.traffic.has_place(expiring=False)
        for run in list(world.queue.values()):
            if room or run.spec.runner is None:
                self._visit(run.topic)
                room = self.traffic.has_place(expiring=False)
        for topic in list(world.urgent):
            if len(self.plan.steps) + len(world.under_way) < _URGENT_STEPS:
                self._visit(topic)
        # While an Expire waits for a place, what falls due gathers for the next.
        if world.owing and self.traffic.has_place(expiring=True) and not world.shared.terminating:
            self.plan.steps[:0] = self._ready(expiry.propose(world, self.clock), self.clock)

    def _routine(self) -> None:
        world = self.world
        hurried = bool(self.plan.steps)
        limit = len(self.plan.steps) + (_ROUTINE_STEPS_IN_FLIGHT if hurried else _ROUTINE_STEPS) - len(world.under_way)
        effort = 0
        for topic in list(itertools.islice(world.dirty, _ROUTINE_TOPICS)):
            if len(self.plan.steps) >= limit or effort >= _ROUTINE_RESOURCES:
                break
            size = self._size(topic)
            # Judging a large one takes a good part of a second, in which the urgent steps would not be sent.
            if hurried and size >= _ROUTINE_RESOURCES and self._may_wait(topic):
                continue
            effort += size
            self._visit(topic)
        self._add(retention.retire(world, self.clock), self.clock)
        for key, unreadable in list(itertools.islice(world.untold.items(), _ROUTINE_STEPS)):
            if steps := unreadable.tell(self.clock.now):
                self._add(steps, self.clock)
            else:
                del world.untold[key]

    def _size(self, topic: Topic) -> int:
        desire = self.world.desires.get(topic.name) if topic.kind == "DesiredState" else None
        return len(desire.intent.claims) if desire else 0

    def _may_wait(self, topic: Topic) -> bool:
        """Urgent work that never lets up must not keep it waiting for ever."""
        since = self.world.put_off.setdefault(topic, self.clock.now)
        return self.clock.now < since + _PUT_OFF_FOR

    def _visit(self, topic: Topic) -> None:
        """A topic stays on the agenda for as long as it has steps to take."""
        if topic in self.visited:
            return
        self.visited.add(topic)
        self.world.put_off.pop(topic, None)
        world, clock = self.world, Clock(self.clock.now)
        try:
            steps = (
                self._proposal(topic.name, clock) if topic.kind == "Proposal" else subjects.advance(world, topic, clock)
            )
        except Exception as error:
            self.plan.errors.append((f"{topic.kind}/{topic.name}", error))
            clock.reached(clock.now + _AFTER_A_DEFECT)
            steps = faults.failed_on(_object_of(world, topic), error, clock.now)
        if not self._add(steps, clock):
            world.urgent.pop(topic, None)
            world.dirty.pop(topic, None)
        elif topic not in world.urgent:
            world.dirty[topic] = None
        world.timers.add(clock.until, topic)

    def _proposal(self, name: str, clock: Clock) -> list[Step]:
        world = self.world
        for index in (world.owing, world.spent):
            index.pop(name, None)
        run = world.runs.get(name)
        if world.shared.terminating:
            pods = [pod.meta for pod in world.pods.get(name, {}).values() if pod.meta.deletion_timestamp]
            steps = [step for meta in pods for step in finalizer("Pod", meta, wanted=False, name=names.RUNNER_GATE)]
            return steps + (aftermath.let_go(run) if run else [])
        if run is None:
            return aftermath.sweep(world, name, clock) or approvals.orphans(world, name, clock)
        self.traffic.queued = False
        if run.ended:
            steps = aftermath.advance(world, run, clock)
        elif run.started_at is None:
            steps = aftermath.drop_misplaced(run) or starting.advance(world, run, self.traffic, clock)
        else:
            steps = aftermath.drop_misplaced(run) or executing.advance(world, run, self.traffic, clock)
            ending = discharging.while_held(world, run, clock)
            steps = steps or ending
        if self.traffic.queued:
            world.queue[name] = run
        else:
            world.queue.pop(name, None)
        steps = steps or faults.of_proposal(run.proposal, world.salvaged.get(name), clock.now)
        return steps + aftermath.sweep(world, name, clock) + approvals.report(world, run, clock)

    def _ready(self, steps: list[Step], clock: Clock) -> list[Step]:
        """Leaves out what is under way or failed a moment ago, so that one slow or refused write starves no other."""
        return [step for step in steps if clock.reached(self._not_before(step.key))]

    def _not_before(self, key: str) -> float:
        if key in self.world.under_way:
            return self.clock.now + PATIENCE
        return failure.retry_at if (failure := self.world.failures.get(key)) else -math.inf

    def _add(self, steps: list[Step], clock: Clock) -> bool:
        ready = self._ready(steps, clock)
        self.plan.steps += ready
        return bool(ready)

    def _forget(self) -> None:
        world, past = self.world, self.clock.now - _FORGET_AFTER
        retention.forget_deleted(world, self.clock.now)
        if len(world.looked) + len(world.failures) > 1024 and not world.has_looked("forget", _FORGET_AFTER, self.clock):
            world.looked = {key: at for key, at in world.looked.items() if at > past} | {"forget": self.clock.now}
            world.failures = {key: each for key, each in world.failures.items() if each.retry_at > past}


def _object_of(world: World, topic: Topic) -> Object | None:
    if topic.kind == "Proposal":
        return world.runs[topic.name].proposal if topic.name in world.runs else None
    if topic.kind == "DesiredState":
        return world.desires[topic.name].obj if topic.name in world.desires else None
    return world.policies.get(topic.name)

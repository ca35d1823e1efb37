"""An operator's process: the real Store, passes and steps, with modelled watches and a modelled network."""

import math
from collections import deque
from dataclasses import dataclass, field

from affidavit.core.model.effects import PATIENCE, Create, Delete, Patch, Plan, Step, name_of
from affidavit.core.model.settings import Settings
from affidavit.core.performing import Exchange, Reply, Request, perform
from affidavit.core.reconcile import decide
from affidavit.core.state.store import LISTED_LAST, WATCHED, Store
from affidavit.simulator.chance import Chance
from affidavit.simulator.server import NAMESPACE, Server, Write
from affidavit.simulator.types import Defect

LATENCY = 0.0037  # not a whole number of milliseconds, to which the core rounds what it writes

_AFTER_A_DEFECT = 1.0
_NO_ANSWER = Reply(0, {"message": "no answer came"})
_SERVER_ERROR = Reply(503, {"message": "the server is unable to handle the request"})


@dataclass
class _Loop:
    """The passes over one system. The next begins once every step of the last is done, or its patience is over."""

    system: str
    awaited: set[Exchange] = field(default_factory=set)
    due: float = math.inf


@dataclass
class _Process:
    """All that a crash forgets."""

    store: Store
    listed: set[str] = field(default_factory=set)
    loops: dict[str, _Loop] = field(default_factory=dict)
    backlogs: dict[str, deque[Write]] = field(default_factory=dict)
    """By kind: the events that a stalled watch has not delivered."""


class Operator:
    def __init__(self, name: str, server: Server, chance: Chance, settings: Settings) -> None:
        self.name = name
        self.settings = settings
        self.skew = 0.0
        self.restart_after = 1.0
        """How long a crash keeps it down."""
        self.passes = 0
        self.requests: list[tuple[float, Request, int]] = []
        """Every write that reached the server, with the status of its reply."""
        self.abandoned: list[str] = []
        self._server, self._timeline, self._chance = server, server.timeline, chance
        self._process: _Process | None = None
        self._wanted = False
        server.watchers.append(self._notice)

    @property
    def store(self) -> Store | None:
        return self._process.store if self._process else None

    @property
    def behind(self) -> bool:
        """It is down, a watch has stalled, or a request has not been answered."""
        if (process := self._process) is None:
            return True
        return bool(process.backlogs) or any(state.requests.under_way for state in process.store.systems.values())

    def start(self) -> None:
        """Starts afresh, with nothing but what the API server lists."""
        self._wanted = True
        self._process = process = _Process(Store(NAMESPACE, self.settings))
        process.store.namespace.loading = True
        slow = LISTED_LAST if self._chance.strikes("slow-list") else ()
        for kind in WATCHED:
            self.stall(kind, self._chance.span(0.1, 30), lose=True) if kind in slow else self._list(process, kind)
        self._wake(process)

    def stop(self) -> None:
        """Requests that are under way may still land."""
        self._wanted, self._process = False, None

    def _crash(self) -> None:
        self._process = None
        self._timeline.after(self.restart_after, self._recover)

    def _recover(self) -> None:
        if self._wanted and self._process is None:
            self.start()

    def stall(self, kind: str, seconds: float, *, lose: bool = False) -> None:
        """The watch on a kind delivers nothing for a while. Then it catches up, or starts over with a list."""
        if (process := self._process) and kind not in process.backlogs:
            process.backlogs[kind] = deque()
            self._timeline.after(seconds, self._resume, process, kind, lose)

    def _resume(self, process: _Process, kind: str, lose: bool) -> None:
        backlog = process.backlogs[kind]
        if lose:
            backlog.clear()
            self._list(process, kind)
        elif backlog:
            _deliver(process.store, backlog.popleft())
        if backlog:
            # One at a time, so that passes see the states in between.
            self._timeline.after(LATENCY, self._resume, process, kind, False)
        else:
            del process.backlogs[kind]
        self._wake(process)

    def _list(self, process: _Process, kind: str) -> None:
        objects = self._server.objects.get(kind, {})
        process.store.put_all(objects[name] for name in sorted(objects))
        present = {name_of(kind, raw["metadata"]["namespace"], name) for name, raw in objects.items()}
        process.store.relisted(kind, present, str(self._server.version))
        process.listed.add(kind)
        if len(process.listed) == len(WATCHED):
            process.store.finish_loading()

    def _notice(self, write: Write) -> None:
        if (process := self._process) is None or write.kind not in WATCHED:
            return
        if write.kind not in process.backlogs:
            if self._chance.strikes("stale-cache"):
                self.stall(write.kind, self._chance.span(0.01, 30))
            elif self._chance.strikes("lost-events"):
                self.stall(write.kind, self._chance.span(0.01, 30), lose=True)
        if write.kind in process.backlogs:
            process.backlogs[write.kind].append(write)
        else:
            _deliver(process.store, write)
            self._wake(process)

    def _wake(self, process: _Process) -> None:
        for system in process.store.woken:
            loop = process.loops.get(system) or process.loops.setdefault(system, _Loop(system))
            self._plan_pass(process, loop, 0.001)

    def _plan_pass(self, process: _Process, loop: _Loop, delay: float) -> None:
        if not loop.awaited and self._timeline.now + delay < loop.due:
            loop.due = self._timeline.now + delay
            self._timeline.after(delay, self._pass, process, loop, loop.due)

    def _pass(self, process: _Process, loop: _Loop, due: float) -> None:
        if process is not self._process or due != loop.due:
            return
        store, now = process.store, self._timeline.now + self.skew
        store.woken.pop(loop.system, None)
        state = store.system(loop.system)
        try:
            plan = decide(store, state, now)
        except Defect:
            plan = Plan(wake_at=now + _AFTER_A_DEFECT)
        self.passes += 1
        for _, error in plan.errors:
            if not isinstance(error, Defect):
                raise error
        loop.due, loop.awaited = math.inf, set()
        if plan.steps or plan.wake_at < math.inf:
            self._plan_pass(process, loop, PATIENCE if plan.steps else max(plan.wake_at - now, 0) + 0.001)
        exchanges = {perform(store, state, step, now): step for step in plan.steps}
        loop.awaited.update(exchanges)
        for exchange, step in exchanges.items():
            self._continue(process, loop, step, exchange, None)

    def _continue(self, process: _Process, loop: _Loop, step: Step, exchange: Exchange, reply: Reply | None) -> None:
        if process is not self._process:
            return
        try:
            request = next(exchange) if reply is None else exchange.send(reply)
        except StopIteration as end:
            if step.abandons and end.value is None:
                self.abandoned.append(step.abandons)
            loop.awaited.discard(exchange)
            self._plan_pass(process, loop, 0.001)
        else:
            if isinstance(request, Create | Patch | Delete) and self._chance.strikes("crash-before-write"):
                self._crash()
                return
            self._timeline.after(self._latency(), self._arrive, process, loop, step, exchange, request)
        self._wake(process)

    def _latency(self) -> float:
        if self._chance.strikes("slow-request"):
            return self._chance.span(0.01, 10)
        # Steps are made side by side, and so land in any order.
        return LATENCY * (0.5 + self._chance.random.random())

    def _arrive(self, process: _Process, loop: _Loop, step: Step, exchange: Exchange, request: Request) -> None:
        chance = self._chance
        reply = _SERVER_ERROR if chance.strikes("server-error") else self._server.handle(request, self.name)
        if isinstance(request, Create | Patch | Delete):
            self.requests.append((self._timeline.now, request, reply.status))
            if process is self._process and chance.strikes("crash-after-write"):
                self._crash()
            elif chance.strikes("lost-reply"):
                reply = _NO_ANSWER
        if chance.strikes("slow-request"):
            self._timeline.after(chance.span(0.01, 10), self._continue, process, loop, step, exchange, reply)
        else:
            self._continue(process, loop, step, exchange, reply)


def _deliver(store: Store, write: Write) -> None:
    if write.after:
        store.event(write.after)
    elif last := write.before:
        store.event(last | {"metadata": last["metadata"] | {"resourceVersion": str(write.version)}}, deleted=True)

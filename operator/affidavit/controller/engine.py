"""Runs passes. Each ExternalSystem has a task of its own, so that a slow or broken one holds up no other."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, suppress
from functools import partial
from typing import Any, NamedTuple, NoReturn

from affidavit.api import names
from affidavit.api.base import Json, clip
from affidavit.controller.archived import Archived
from affidavit.controller.gateway import Gateway
from affidavit.controller.observer import Observer
from affidavit.controller.options import Options
from affidavit.controller.progress import Progress, Stalled, Wait
from affidavit.controller.provisioning import PROVISIONED, Provisioner
from affidavit.controller.slots import Slots
from affidavit.controller.turns import Turns
from affidavit.core.model.agenda import Clock
from affidavit.core.model.effects import PATIENCE, Create, Delete, Patch, Plan, Step, name_of
from affidavit.core.performing import Reply, Request, perform
from affidavit.core.reconcile import decide, overdue
from affidavit.core.refresh import keep_warm
from affidavit.core.state.indexes import Failure
from affidavit.core.state.store import LISTED_LAST, WATCHED, Store
from affidavit.core.state.system import SystemState
from affidavit.kube.aio import AsyncClient

log = logging.getLogger(__name__)

CAUGHT_UP = "caught up: every object is judged"

_AFTER_A_DEFECT = 5.0
_HEAD_START = 4.0
_WARM_EVERY = 1.0


class _Worker(NamedTuple):
    task: asyncio.Task[None]
    woken: asyncio.Event
    provisioner: Provisioner


class Engine:
    def __init__(self, options: Options, client: AsyncClient, progress: Progress) -> None:
        self.options = options
        self.stores: dict[str, Store] = {}
        self.observers: Sequence[Observer] = ()
        self.leading = asyncio.Event()
        self.archived = Archived(options.lease_namespace, options.notary_lease) if options.notary_lease else None
        self._client, self._progress = client, progress
        self._slots = Slots()
        self._gateway = Gateway(client, self._slots)
        self._turns = Turns(_expiring)
        self._workers: dict[tuple[str, str], _Worker] = {}
        self._steps: set[asyncio.Task[None]] = set()
        self._listed: defaultdict[str | None, dict[str, str]] = defaultdict(dict)
        """By scope and kind, the version of the last complete list."""
        self._loaded: defaultdict[str | None, asyncio.Event] = defaultdict(asyncio.Event)
        """Set once all that ending a term needs has been listed in a scope."""
        self._head_start_until: float | None = None
        self._pass_wanted_at: float | None = None
        """Since when a pass has been wanted, with none completed."""

    def systems(self) -> Iterator[SystemState]:
        return (state for store in self.stores.values() for state in store.systems.values())

    def waits(self) -> Iterator[Wait]:
        """Raises Stalled if a system's task has ended, since nothing would make its passes."""
        for (namespace, system), worker in self._workers.items():
            if worker.task.done():
                cause = "it was cancelled" if worker.task.cancelled() else repr(worker.task.exception())
                raise Stalled(f"the task of system {namespace}/{system} has ended: {cause}")
        if self._pass_wanted_at is not None:
            yield Wait(self._pass_wanted_at, "passes are due, and none succeeds")

    def event(self, raw: Json, *, deleted: bool) -> None:
        if raw["kind"] in PROVISIONED:
            self._check_provisioned(raw)
        elif store := self._store_for(raw):
            store.event(raw, deleted=deleted)
            self._wake(store)

    def listed(self, raw: Json) -> None:
        if raw["kind"] in WATCHED and (store := self._store_for(raw)):
            store.put(raw)
            self._wake(store)

    def relisted(self, kind: str, scope: str | None, present: dict[str, Collection[str]], version: str) -> None:
        """A list of one namespace, or of all, is complete. `present` has the names in it, by namespace."""
        if kind in PROVISIONED:
            for (namespace, _), worker in self._workers.items():
                if scope in (None, namespace):
                    worker.provisioner.check_soon()
            return
        self._listed[scope][kind] = version
        for namespace, store in self.stores.items():
            if kind == "AccessRequest":
                asked = {name_of(kind, theirs, name) for theirs, listed in present.items() for name in listed}
                store.relisted(kind, asked, version, within=f"{scope}/" if scope else "")
            elif scope in (None, namespace):
                store.relisted(kind, present.get(namespace, ()), version)
            if self._all_listed(self.options.scope_of(namespace)):
                store.finish_loading()
            self._wake(store)
        if self._listed[scope].keys() | set(LISTED_LAST) >= self.options.kinds_in(scope):
            self._loaded[scope].set()

    def locked_out(self, kind: str, scope: str | None) -> None:
        """The operator's rights go with a namespace, perhaps before it has heard that the requests there have gone."""
        for store in self.stores.values() if kind == "AccessRequest" and scope else ():
            store.forget(kind, f"{scope}/")
            self._wake(store)

    async def turn_to_list(self, kind: str, scope: str | None) -> None:
        """After a start, the long lists wait a moment if they would take the core from an overdue term's Expire."""
        if self._head_start_until is None:
            self._head_start_until = time.monotonic() + _HEAD_START
        long = kind in LISTED_LAST and scope not in self.options.request_namespaces
        while long and self.leading.is_set() and time.monotonic() < self._head_start_until:
            if "Proposal" in self._listed[scope] and not any(map(_awaits_expire, self.systems())):
                self._head_start_until = 0.0
            else:
                await asyncio.sleep(0.02)

    def _all_listed(self, scope: str | None) -> bool:
        return self._listed[scope].keys() >= self.options.kinds_in(scope)

    async def run(self) -> NoReturn:
        await self._turns.run()

    async def stand_by(self) -> None:
        """Keeps the indexes up to the objects while another replica leads, so that taking over costs no reading."""
        while not self.leading.is_set():
            for (namespace, system), worker in list(self._workers.items()):
                if not (self.leading.is_set() or (store := self.stores[namespace]).namespace.loading):
                    self._keep_warm(store, store.systems[system], worker)
                    await asyncio.sleep(0)
            await asyncio.sleep(_WARM_EVERY)

    def _keep_warm(self, store: Store, state: SystemState, worker: _Worker) -> None:
        try:
            keep_warm(state, time.time())
        except Exception:
            log.exception("cannot keep the indexes warm", extra=_place(state))
        if state.empty and not _has_orphans(store):
            worker.task.cancel()
            self._forget(store, state)

    def _forget(self, store: Store, state: SystemState) -> None:
        del store.systems[state.name], self._workers[store.namespace.name, state.name]
        if not store.systems:
            del self.stores[store.namespace.name]

    async def stop(self) -> None:
        self.leading.clear()
        tasks = [*(worker.task for worker in self._workers.values()), *self._steps]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _store_for(self, raw: Json) -> Store | None:
        """An AccessRequest goes to its Offer's."""
        namespace = raw["metadata"]["namespace"]
        if raw["kind"] == "AccessRequest" and self.options.serves(namespace):
            offered_in = str(raw.get("spec", {}).get("offerRef", {}).get("namespace") or namespace)
            namespace = offered_in if self.options.is_workspace(offered_in) else namespace
        return self._store(namespace)

    def _store(self, namespace: str) -> Store | None:
        if namespace not in self.stores and self.options.serves(namespace):
            store = self.stores[namespace] = Store(namespace, self.options.settings)
            store.on_gone = self._gone
            store.namespace.archived = self.archived.versions if self.archived else None
            store.namespace.is_workspace = self.options.is_workspace(namespace)
            store.namespace.loading = not self._all_listed(self.options.scope_of(namespace))
            store.advance("Proposal", self._listed[self.options.scope_of(namespace)].get("Proposal", "0"))
        return self.stores.get(namespace)

    def _gone(self, state: SystemState, kind: str, name: str) -> None:
        if self.leading.is_set():
            self._tell("deleted", state, kind, name)

    def _check_provisioned(self, raw: Json) -> None:
        meta = raw["metadata"]
        if worker := self._workers.get((meta["namespace"], (meta.get("labels") or {}).get(names.SYSTEM, ""))):
            worker.provisioner.check_soon()

    def _wake(self, store: Store) -> None:
        for system in store.woken:
            key = store.namespace.name, system
            if key not in self._workers:
                state, woken = store.system(system), asyncio.Event()
                provisioner = Provisioner(self._client, self._slots, state, woken)
                task = asyncio.create_task(self._work(store, state, woken, provisioner))
                self._workers[key] = _Worker(task, woken, provisioner)
            self._workers[key].woken.set()
        store.woken.clear()

    async def _work(self, store: Store, state: SystemState, woken: asyncio.Event, provisioner: Provisioner) -> None:
        await self._loaded[self.options.scope_of(store.namespace.name)].wait()
        behind = True
        while True:
            await self.leading.wait()
            if self._pass_wanted_at is None:
                self._pass_wanted_at = self._progress.now
            try:
                plan = await self._turns.take(state, partial(self._decide, store, state, woken))
                self._pass_wanted_at = None
                pause = min(provisioner.tend(), await self._carry_out(store, state, plan))
            except Exception:
                self._defect("a pass failed", state)
                await asyncio.sleep(_AFTER_A_DEFECT)
                continue
            idle = state.agenda.empty and not state.desired_states.validating
            if behind and state.system and idle and not store.namespace.loading:
                behind = False
                log.info(CAUGHT_UP, extra=_place(state))
            if pause > 0 and state.empty and not woken.is_set() and not _has_orphans(store):
                break
            with suppress(TimeoutError):
                async with asyncio.timeout(pause):
                    await woken.wait()
        self._forget(store, state)

    def _decide(self, store: Store, state: SystemState, woken: asyncio.Event) -> Plan:
        if not self.leading.is_set():  # the Lease lapsed while it waited for its turn
            return Plan()
        woken.clear()
        began = time.perf_counter()
        plan = decide(store, state, time.time())
        self._tell("passed", state, time.perf_counter() - began, len(plan.errors))
        for item, error in plan.errors:
            log.error("cannot decide on %s", item, exc_info=error, extra=_place(state))
        return plan

    async def _carry_out(self, store: Store, state: SystemState, plan: Plan) -> float:
        """Returns the time until the next pass is due."""
        if not plan.steps:
            return max(0.0, plan.wake_at - time.time())
        steps = [asyncio.create_task(self._perform(store, state, step)) for step in plan.steps]
        self._steps.update(steps)
        for task in steps:
            task.add_done_callback(self._steps.discard)
        _, slow = await asyncio.wait(steps, timeout=PATIENCE)
        for task in slow:
            task.add_done_callback(lambda _: self._came_late(store, state))
        self._wake(store)
        return 0.0

    def _came_late(self, store: Store, state: SystemState) -> None:
        if store.systems.get(state.name) is state:
            store.woken[state.name] = None
            self._wake(store)

    def _defect(self, what: str, state: SystemState) -> None:
        log.exception(what, extra=_place(state))
        self._tell("passed", state, 0.0, 1)

    async def _perform(self, store: Store, state: SystemState, step: Step) -> None:
        with closing(perform(store, state, step, time.time())) as exchange:
            try:
                request = next(exchange)
                while True:
                    request = exchange.send(await self._send(state, request))
            except StopIteration as end:
                failed: Reply | None = end.value
            except Exception as error:  # it backs off alone, like a refused write
                self._defect("a step failed", state)
                state.requests.failures[step.key] = Failure(1, time.time() + _AFTER_A_DEFECT, 0, clip(repr(error)))
                return
        if failed is None and step.abandons:
            log.warning("the namespace is being deleted: %s", step.abandons, extra=_place(state))
            self._tell("abandoned", state, step.abandons)
        elif failed:
            level = logging.DEBUG if failed.status in (404, 409) else logging.WARNING
            log.log(level, "%s failed: %s", step.key, failed.body.get("message"), extra=_place(state))

    async def _send(self, state: SystemState, request: Request) -> Reply:
        send = partial(self._gateway.send, state.namespace.name, request, urgent=_expiring(state))
        if not isinstance(request, Create | Patch | Delete):
            return await send()
        self._tell("writing", state, request)
        reply = await send()
        if reply.ok:
            log.debug("%s %s/%s", type(request).__name__, request.kind, request.name, extra=_place(state))
            self._tell("written", state, request, reply.body)
        else:
            self._tell("refused", state, request, reply.status)
        return reply

    def _tell(self, news: str, state: SystemState, *details: Any) -> None:
        for observer in self.observers:
            try:
                getattr(observer, news)(state, *details)
            except Exception:
                log.exception("an observer failed", extra=_place(state))


def _expiring(state: SystemState) -> bool:
    """It is ending terms, or its next pass may find that one has ended."""
    news = state.agenda.urgent or state.system_changed or state.agenda.timers.next <= time.time()
    index = state.proposals
    return bool(index.with_terms_due or index.open_expiries or (index.with_open_terms and news))


def _awaits_expire(state: SystemState) -> bool:
    expiries = *state.proposals.open_expiries.values(), *state.proposals.sleepers.values()
    return bool(overdue(state, Clock(time.time()))) and not any(each.status.is_true("Started") for each in expiries)


def _has_orphans(store: Store) -> bool:
    """Approvals without a Proposal belong to no system, and one must stay to remove them."""
    return any(each not in store.known["Proposal"] for each in store.namespace.approvals)


def _place(state: SystemState) -> dict[str, str]:
    return {"namespace": state.namespace.name, "system": state.name}

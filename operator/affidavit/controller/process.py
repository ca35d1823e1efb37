"""The parts of the operator's process: the engine, the Lease, the probes, and the watchdog over them."""

import asyncio
import logging
import os
import sys
from collections.abc import Iterator
from typing import NoReturn

from affidavit.api import names
from affidavit.api.kinds import KINDS
from affidavit.controller import endpoints
from affidavit.controller.engine import Engine
from affidavit.controller.lease import Lease
from affidavit.controller.options import Options
from affidavit.controller.progress import Progress, Stalled, Wait, die_in
from affidavit.controller.telemetry.wiring import Telemetry
from affidavit.controller.watches import Watches
from affidavit.kube.access import Access
from affidavit.kube.aio import AsyncClient
from affidavit.kube.errors import ApiError

log = logging.getLogger(__name__)

_STOP_WITHIN = 15.0


class Process:
    def __init__(self, options: Options, access: Access) -> None:
        self.access, self._options, self._client = access, options, AsyncClient(access)
        self.watches: Watches | None = None
        self._progress = Progress(options.stall_timeout)
        self._engine = Engine(options, self._client, self._progress)
        self._lease = Lease(AsyncClient(access), options, self._engine.leading, self._progress)
        self._telemetry = Telemetry(self._engine, self._client, self._unready)
        self._tasks: list[asyncio.Task[None]] = []

    async def serve(self) -> None:
        """Apart from kopf, whose own probes are silent until it has started, and green while the API server is down."""
        address, registry = (self._options.host, self._options.port), self._telemetry.registry
        await endpoints.serve(*address, registry, unhealthy=self._progress.trouble, unready=self._unready)

    async def start(self) -> None:
        """It watches whether or not it leads. Only passes wait for the Lease."""
        work = self._lease.run(), self._engine.run(), self._progress.run(lambda: self._lease.reachable, self._waits)
        self._tasks = [asyncio.create_task(each) for each in work]
        if self._engine.archived:
            self._tasks.append(asyncio.create_task(self._engine.archived.follow(self._client)))
        self._supervisor = asyncio.create_task(self._exit_when_a_task_ends())
        self._standing_by = asyncio.create_task(self._engine.stand_by())
        await self._wait_for_crds()
        self.watches = Watches(self._engine, self.access, self._progress)

    async def _wait_for_crds(self) -> None:
        """kopf looks for them once, and only warns if they are missing."""
        while True:
            try:
                served = await self._client.request("GET", f"/apis/{names.API_VERSION}")
                if {kind.plural for kind in KINDS.values()} <= {each["name"] for each in served["resources"]}:
                    return
                log.warning("waiting for the CRDs to be installed")
            except ApiError as error:
                log.warning("waiting for the CRDs: %s", error)
            await asyncio.sleep(2)

    async def stop(self) -> None:
        for task in {self._supervisor, self._standing_by, *self._tasks} - {asyncio.current_task()}:
            task.cancel()
        die_in(_STOP_WITHIN)
        await self._engine.stop()
        await self._lease.release()
        await self._telemetry.close()

    async def _exit_when_a_task_ends(self) -> None:
        """The lead is lost, or the watchdog has found a stall. kopf is not asked to stop: it may be what hangs."""
        (ended, *_), _ = await asyncio.wait(self._tasks, return_when=asyncio.FIRST_COMPLETED)
        error = Stalled("a task was cancelled") if ended.cancelled() else ended.exception()
        try:
            await self.stop()
        finally:
            end_process(error)

    def _waits(self) -> Iterator[Wait]:
        yield from self._lease.waits()
        yield from self.watches.waits() if self.watches else ()
        yield from self._engine.waits() if self._engine.leading.is_set() else ()

    def _unready(self) -> str | None:
        return self._lease.trouble or (self.watches and self.watches.trouble()) or self._progress.trouble()


def end_process(error: BaseException | None) -> NoReturn:
    """An orderly end would wait for threads, which can hang. Nothing is kept in memory."""
    if error:
        log.critical("exiting: %s", error, exc_info=None if isinstance(error, Stalled) else error)
    sys.stdout.flush()
    os._exit(1 if error else 0)

"""The operator's process."""

import asyncio
import gc
import logging
import os
import signal
import sys
from collections.abc import Iterable, Iterator
from typing import NoReturn

from affidavit.controller import endpoints
from affidavit.controller.engine import Engine
from affidavit.controller.lease import Lease
from affidavit.controller.options import Options
from affidavit.controller.progress import Progress, Stalled, Wait, die_in
from affidavit.controller.telemetry.wiring import Telemetry
from affidavit.controller.watches import Watches
from affidavit.kube.access import Access
from affidavit.kube.aio import AsyncClient

log = logging.getLogger(__name__)

_DEEPEST_OBJECT = 10_000
_STOP_WITHIN = 10.0


async def run(options: Options, access: Access) -> NoReturn:
    """Exits with 0 on SIGTERM or when the lead is lost, and with 1 when it stalls or one of its tasks fails."""
    # The collector would otherwise walk a hundred thousand long-lived items over and over while they are loaded.
    gc.freeze()
    gc.set_threshold(50_000, 20, 20)
    sys.setrecursionlimit(_DEEPEST_OBJECT + 1000)  # or one deeply nested object would end every watch of its kind
    client = AsyncClient(access)
    progress = Progress(options.stall_timeout)
    engine = Engine(options, client, progress)
    lease = Lease(AsyncClient(access), options, engine.leading, progress)
    watches: Watches | None = None
    stop = asyncio.Event()

    def take_signals() -> None:
        for each in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(each, stop.set)

    def waits() -> Iterator[Wait]:
        yield from lease.waits()
        if watches and engine.leading.is_set():
            yield from watches.waits()
            yield from engine.waits()

    def unready() -> str | None:
        return lease.trouble or (watches and watches.trouble()) or progress.trouble()

    async def lead() -> None:
        nonlocal watches
        await engine.leading.wait()  # a standby watches nothing
        watches = Watches(engine, access, client, progress)
        await watches.run(on_start=take_signals)  # kopf takes them as it starts

    take_signals()
    telemetry = Telemetry(engine, client, unready)
    await endpoints.serve(options.host, options.port, telemetry.registry, unhealthy=progress.trouble, unready=unready)
    work = (stop.wait(), lease.run(), lead(), engine.run(), progress.run(lambda: lease.reachable, waits))
    stopping, leasing, _, _, timing = tasks = [asyncio.create_task(each) for each in work]
    done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    failed = stopping not in done and _report(done)

    timing.cancel()
    die_in(_STOP_WITHIN)
    try:
        leasing.cancel()
        await engine.stop()
        await lease.release()
        await telemetry.close()
        sys.stdout.flush()
    finally:
        # An orderly end would wait for kopf's tasks and for threads, which can hang. Nothing is kept in memory.
        os._exit(1 if failed else 0)


def _report(done: Iterable[asyncio.Task[object]]) -> bool:
    """Logs why these tasks failed, and says whether any did."""
    failures = [Stalled("a task was cancelled") if task.cancelled() else task.exception() for task in done]
    for error in filter(None, failures):
        log.critical("exiting: %s", error, exc_info=None if isinstance(error, Stalled) else error)
    return any(failures)

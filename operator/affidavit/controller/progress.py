"""The operator makes progress, or dies. Whatever it waits for is timed here, and a wait that lasts too long ends it."""

import asyncio
import faulthandler
import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

_TICK = 0.5


class Stalled(Exception):
    """The process cannot go on. Another replica, or this one after a restart, may."""


class Wait(NamedTuple):
    since: float
    """By `Progress.now`."""
    cause: str


class Progress:
    def __init__(self, limit: float) -> None:
        self.limit = limit
        self.now = 0.0
        """Seconds in which progress was possible. It stands still while the API server is down or the process is
        not run: a restart would mend neither, and the kubelet's back-off would add minutes to the outage."""
        self._longest: Wait | None = None

    def overdue(self, wait: Wait) -> bool:
        return self.now - wait.since >= self.limit / 2

    def trouble(self) -> str | None:
        """Why `/healthz` fails."""
        return self._longest.cause if self._longest and self.overdue(self._longest) else None

    def advance(self, seconds: float, waits: Iterable[Wait]) -> None:
        """Raises Stalled."""
        self.now += min(seconds, 2 * _TICK)
        self._longest = min(waits, default=None)
        if self._longest and self.now - self._longest.since >= self.limit:
            raise Stalled(f"no progress for {self.limit:g} s: {self._longest.cause}")

    async def run(self, reachable: Callable[[], bool], waits: Callable[[], Iterable[Wait]]) -> None:
        while True:
            die_in(self.limit)
            began = time.monotonic()
            await asyncio.sleep(_TICK)
            self.advance(time.monotonic() - began if reachable() else 0.0, waits())


def die_in(seconds: float) -> None:
    """Unless it is called again by then, prints every thread's stack and exits with 1.

    That takes neither the event loop nor the interpreter's lock, so it also ends a pass that never returns.
    """
    faulthandler.dump_traceback_later(seconds, exit=True)

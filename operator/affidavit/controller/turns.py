"""Who makes the next pass. All systems share one core, and no system's work may delay another's expiry."""

import asyncio
import math
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Generic, NoReturn, TypeVar
from weakref import WeakKeyDictionary

T = TypeVar("T")
R = TypeVar("R")

_SHARE = 0.25
"""Of the time: what the other systems get while one ends terms, and the most that one gets by going first."""
_BURST = 0.1
_HURRY_FOR = 1.0
_REMEMBER_FOR = 4.0
_LONG_PASS = 0.005
_ROUNDS_BETWEEN_PASSES = 32


class TurnOrder(Generic[T]):
    """The choice itself, without a clock. Among equals, the system that has used least time lately goes first.

    An expiry is a chain of passes and requests, each of which would wait for another system's long pass. So for a
    while after each of its passes the others are held to their share, even if that leaves the core idle.
    """

    def __init__(self, expiring: Callable[[T], bool]) -> None:
        self._expiring = expiring
        self._used: WeakKeyDictionary[T, tuple[float, float]] = WeakKeyDictionary()
        self._hurried: dict[T, float] = {}
        """Systems that went first, and until when the others make way for them."""
        self._others_at = -math.inf

    def choose(self, waiting: Collection[T], now: float) -> tuple[T | None, float]:
        """Who goes next, or nobody until the moment given."""
        used = {system: self._use(system, now) for system in waiting}
        first = {each for each in waiting if used[each] < _SHARE * _REMEMBER_FOR and self._expiring(each)}
        other = min((each for each in waiting if each not in first), key=used.__getitem__, default=None)
        self._hurried = {each: until for each, until in self._hurried.items() if until > now and each is not other}
        if other is not None and (now >= self._others_at or not (first or self._hurried)):
            return other, now
        if not first:
            return None, min(self._others_at, max(self._hurried.values(), default=math.inf))
        chosen = min((each for each in waiting if each in first), key=used.__getitem__)
        self._hurried[chosen] = now + _HURRY_FOR
        return chosen, now

    def spent(self, system: T, began: float, ended: float) -> None:
        took = ended - began
        self._used[system] = self._use(system, ended) + took, ended
        if system not in self._hurried:
            owed = max(self._others_at, began - _BURST / _SHARE)
            self._others_at = min(owed, began) + took / _SHARE

    def _use(self, system: T, now: float) -> float:
        seconds, at = self._used.get(system, (0.0, now))
        return seconds * math.exp((at - now) / _REMEMBER_FOR)


class Turns(Generic[T]):
    """Makes one pass at a time, and lets the event loop's other work go on in between."""

    def __init__(self, expiring: Callable[[T], bool]) -> None:
        self._order = TurnOrder(expiring)
        self._waiting: dict[T, asyncio.Future[None]] = {}
        self._arrived = asyncio.Event()

    async def take(self, system: T, work: Callable[[], R]) -> R:
        turn = self._waiting[system] = asyncio.get_running_loop().create_future()
        self._arrived.set()
        try:
            await turn
        finally:
            self._waiting.pop(system, None)
        began = time.monotonic()
        try:
            return work()
        finally:
            self._order.spent(system, began, time.monotonic())

    async def run(self) -> NoReturn:
        while True:
            self._arrived.clear()
            now = time.monotonic()
            chosen, until = self._order.choose(self._waiting, now)
            if chosen is None:
                with suppress(TimeoutError):
                    async with asyncio.timeout(until - now if self._waiting else None):
                        await self._arrived.wait()
            elif not (turn := self._waiting.pop(chosen)).cancelled():
                turn.set_result(None)
                await asyncio.sleep(0)  # the pass is made
                await _make_way(time.monotonic() - now)


async def _make_way(took: float) -> None:
    """A request or an event takes several rounds of the event loop, which must not each wait for a long pass."""
    until = time.monotonic() + took
    for _ in range(_ROUNDS_BETWEEN_PASSES if took > _LONG_PASS else 0):
        await asyncio.sleep(0)
        if time.monotonic() > until:
            return

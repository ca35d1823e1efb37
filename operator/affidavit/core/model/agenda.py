"""What is to be decided again, and when. So a pass costs what changed, and not what exists."""

import heapq
import math
from collections.abc import Callable, Hashable, Iterator
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from affidavit.contract.identity import Key

T = TypeVar("T", bound=Hashable)
R = TypeVar("R")


class WorkItem(NamedTuple):
    kind: Literal["DesiredState", "ChangePolicy", "Proposal", "Offer", "AccessRequest"]
    name: str


class Clock:
    """The present, as given to one decision. It notes the first moment at which that decision could change."""

    __slots__ = ("now", "until")

    def __init__(self, now: float) -> None:
        self.now = now
        self.until = math.inf

    def reached(self, moment: float) -> bool:
        if self.now >= moment:
            return True
        if moment < self.until:
            self.until = moment
        return False

    def wake_at(self, moment: float) -> None:
        self.until = min(self.until, moment)

    def wake_after(self, seconds: float) -> None:
        self.wake_at(self.now + seconds)


class Timers(Generic[T]):
    def __init__(self) -> None:
        self._moments: list[float] = []
        self._waiting: dict[float, dict[T, None]] = {}

    def add(self, moment: float, subject: T) -> None:
        if moment == math.inf:
            return
        if moment not in self._waiting:
            heapq.heappush(self._moments, moment)
        self._waiting.setdefault(moment, {})[subject] = None

    def due(self, now: float) -> Iterator[T]:
        while self._moments and self._moments[0] <= now:
            yield from self._waiting.pop(heapq.heappop(self._moments))

    def skip_unless(self, matters: Callable[[T], bool]) -> None:
        while self._moments and not any(map(matters, self._waiting[self._moments[0]])):
            del self._waiting[heapq.heappop(self._moments)]

    @property
    def next(self) -> float:
        return self._moments[0] if self._moments else math.inf


class Agenda:
    def __init__(self) -> None:
        self.urgent: dict[WorkItem, None] = {}
        self.routine: dict[WorkItem, None] = {}
        self.put_off: dict[WorkItem, float] = {}
        """Routine items that have made way for urgent ones, and since when."""
        self.unreported: dict[WorkItem, float] = {}
        """Items whose progress was not reported because of a backlog, and since when."""
        self.backlog_sizes: tuple[int, ...] = ()
        self.backlog_moved_at = -math.inf
        self.timers: Timers[WorkItem] = Timers()
        self.watchers: dict[Key, set[WorkItem]] = {}
        self.awaiting_read: set[WorkItem] = set()
        self.results: dict[WorkItem, tuple[Any, float]] = {}

    @property
    def empty(self) -> bool:
        return not (self.urgent or self.routine or self.unreported)

    def remember(self, item: WorkItem, clock: Clock, decide: Callable[[Clock], R]) -> R:
        """A result is reused until its item is invalidated, or until a moment that it asked its clock about."""
        known = self.results.get(item)
        if known is None or clock.now >= known[1]:
            own = Clock(clock.now)
            known = self.results[item] = decide(own), own.until
        clock.wake_at(known[1])
        result: R = known[0]
        return result

    def watch(self, key: Key, item: WorkItem) -> None:
        self.watchers.setdefault(key, set()).add(item)

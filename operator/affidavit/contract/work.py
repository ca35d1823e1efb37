"""Long computations that can be paused. Their effort is counted in steps, never by a clock, so a replay is exact.

A step is about 50 ns of a processor.
"""

from collections.abc import Generator
from typing import TypeVar

T = TypeVar("T")

Work = Generator[int, None, T]
"""Yields the steps that it has taken wherever it can be paused, and returns its result."""

STEPS_PER_SECOND = 20_000_000
STEPS_PER_RESOURCE = 100
"""For expanding one, indexing it, or finding its policies."""


def finish(work: Work[T]) -> T:
    try:
        while True:
            next(work)
    except StopIteration as end:
        result: T = end.value
        return result

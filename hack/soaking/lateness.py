"""How late access may end, given the faults that struck while it was due."""

from collections.abc import Iterable
from typing import NamedTuple

from hack.soaking.record import Fault, Request

QUIET = 15.0
"""Seconds without an outage in which access must end: a read, a runner's start and its slowed transaction."""
RETRY = 8.0
"""What a spoiled Expire adds to that, besides the operator's pause of 2 s, which doubles with each one."""


class Excuse(NamedTuple):
    longest: float
    """An outage counts for no longer than this, so a process that is slow to recover cannot excuse itself."""
    catching_up: float
    """Counted after the outage, for reconnecting and listing."""
    spoils_a_run: bool = False


EXCUSES = {
    "operator": Excuse(25, 1),
    "collector": Excuse(15, 0),
    "runner": Excuse(0, 0, spoils_a_run=True),
    "sleeper": Excuse(0, 0),
    "frozen sleeper": Excuse(0, 0),
    "notary": Excuse(0, 0),
    "store": Excuse(0, 0),
    "API server": Excuse(60, 5),
    "PostgreSQL": Excuse(30, 2, spoils_a_run=True),
    "watch": Excuse(0, 3),
}


def allowed(request: Request, end: float, faults: Iterable[Fault]) -> float:
    """The seconds past `end` by which the request's access must be gone. Outages that overlap count once."""
    deadline, counted_to, spoiled = end + QUIET, end, 0
    for fault in sorted(filter(request.suffers_from, faults), key=lambda each: each.at):
        if fault.at > deadline:
            break
        excuse = EXCUSES[fault.kind]
        over = min(fault.over_at, fault.at + excuse.longest) + excuse.catching_up
        deadline += max(over - max(fault.at, counted_to), 0)
        counted_to = max(counted_to, over)
        # A granting run that was spoiled just before the end must be seen through before the Expire can start.
        if excuse.spoils_a_run and fault.at > end - RETRY:
            spoiled += 1
            deadline += RETRY + 2**spoiled
    return deadline - end

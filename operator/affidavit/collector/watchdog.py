"""Ends a collector that gets nowhere. Its pod would look healthy while no term could be confirmed."""

import time

# The kubelet restarts a container at once if it ran for ten minutes. With less, a long outage of the API server would
# leave the collector waiting out a back-off after the server is back.
PATIENCE = 600.0


class Stuck(Exception):
    """Only a new process can read again."""


class Watchdog:
    def __init__(self) -> None:
        self._due: dict[str, float] = {}

    def expect(self, what: str, seconds: float = 0.0) -> None:
        """`what` must be done, or expected anew, within this time and PATIENCE."""
        self._due[what] = time.monotonic() + seconds + PATIENCE

    def keep_expecting(self, what: str, seconds: float = 0.0) -> None:
        """A further attempt does not move the deadline of the first."""
        if what not in self._due:
            self.expect(what, seconds)

    def done(self, what: str) -> None:
        self._due.pop(what, None)

    def check(self) -> None:
        for what, due in self._due.copy().items():
            if time.monotonic() > due:
                raise Stuck(f"the collector could not {what} for {PATIENCE:g}s")

"""When a policy's windows let changes start."""

import math
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cache
from typing import NamedTuple
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from affidavit.api.policy import Window
from affidavit.api.times import parse_duration
from affidavit.contract.suggesting import suggestion
from affidavit.contract.types import Invalid
from affidavit.contract.values import brief
from affidavit.core.model.agenda import Clock

_LOOK_AHEAD = 3000
"""How many beginnings one answer may go through. A freeze that never ends must not keep the operator from an expiry."""
_ANY_MOMENT = 1_800_000_000.0

_zones = cache(available_timezones)


def problems(window: Window) -> Iterator[Invalid]:
    if not parse_duration(window.duration):
        yield Invalid(("duration",), "must be above zero")
    # The zone `localtime` would be the laptop's for `validate`, and the pod's for the operator.
    if window.time_zone not in _zones() or window.time_zone == "localtime":
        hint = suggestion(window.time_zone, _zones() - {"localtime"}) or "; give one such as Europe/Berlin"
        yield Invalid(("timeZone",), f"there is no time zone {brief(window.time_zone)}{hint}")
    elif len(window.schedule.split()) != 5:
        yield Invalid(("schedule",), "must have five fields: minute, hour, day of the month, month and day of the week")
    else:
        try:
            if next(_beginnings(window, _ANY_MOMENT), None) is None:
                yield Invalid(("schedule",), "names a day that never comes")
        except CronSimError as error:
            yield Invalid(("schedule",), f"{brief(window.schedule)} has a {str(error).lower()}")


def _beginnings(window: Window, after: float) -> Iterator[float]:
    """Forward only: in the hour that clocks repeat, the library's reverse search misses the first pass."""
    found = CronSim(window.schedule, datetime.fromtimestamp(after, ZoneInfo(window.time_zone)))
    return (moment for moment in map(datetime.timestamp, found) if moment > after)


class _Stretch(NamedTuple):
    """A time during which something stays true, or stays false."""

    holds: bool
    until: float


class Windows:
    """Its windows must have no problems."""

    def __init__(self, windows: Sequence[Window]) -> None:
        self._windows = windows
        self._since, self._open = math.inf, _Stretch(True, math.inf)
        self._budget = 0

    def closed_until(self, clock: Clock) -> float | None:
        """None if changes may start now. Otherwise none can before that moment."""
        if not self._since <= clock.now < self._open.until:
            self._since, self._open = clock.now, self._from(clock.now)
        clock.wake_at(self._open.until)
        return None if self._open.holds else self._open.until

    def _from(self, now: float) -> _Stretch:
        self._budget, moment = _LOOK_AHEAD, now
        inside = [self._inside(each, now) for each in self._windows]
        if self._allow(inside):
            return _Stretch(True, min((each.until for each in inside), default=math.inf))
        while True:
            moment = min(each.until for each in inside)
            if self._budget <= 0 or moment == math.inf:
                return _Stretch(False, moment)
            pairs = zip(self._windows, inside, strict=True)
            inside = [known if known.until > moment else self._inside(window, moment) for window, known in pairs]
            if self._allow(inside):
                return _Stretch(False, moment)

    def _allow(self, inside: list[_Stretch]) -> bool:
        kinds = {window.kind for window, each in zip(self._windows, inside, strict=True) if each.holds}
        return "Deny" not in kinds and ("Allow" in kinds or all(each.kind == "Deny" for each in self._windows))

    def _inside(self, window: Window, moment: float) -> _Stretch:
        length, end = parse_duration(window.duration), moment
        self._budget -= 10  # for parsing the schedule
        for begins in _beginnings(window, max(0.0, round(moment - length, 3))):
            if begins > end:
                return _Stretch(True, end) if end > moment else _Stretch(False, begins)
            end, self._budget = begins + length, self._budget - 1
            if self._budget <= 0 and end > moment:
                break
        return _Stretch(end > moment, end if end > moment else math.inf)

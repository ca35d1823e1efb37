"""Windows, by the clock on the wall, also on the days on which it is changed."""

import random
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from affidavit.api.policy import Window
from affidavit.api.times import format_time, parse_time
from affidavit.core.model import windows
from affidavit.core.model.agenda import Clock
from affidavit.core.model.windows import Windows


def window(kind, schedule, duration, zone="Europe/Berlin"):
    return Window(kind=kind, schedule=schedule, duration=duration, time_zone=zone)


WEEKEND = window("Deny", "0 18 * * 5", "62h")
OFFICE = window("Allow", "0 9 * * 1-5", "8h")
LUNCH = window("Deny", "0 12 * * *", "1h")
NIGHT = window("Deny", "30 2 * * *", "1h")


def opens(given, at):
    until = Windows(given).closed_until(Clock(parse_time(at)))
    return until and format_time(until)


@pytest.mark.parametrize(
    ("given", "at", "expected"),
    [
        ([], "2027-01-15T18:00:00+01:00", None),
        ([WEEKEND], "2027-01-15T17:59:59.999+01:00", None),
        ([WEEKEND], "2027-01-15T18:00:00+01:00", "2027-01-18T07:00:00Z"),
        ([WEEKEND], "2027-01-18T07:59:59.999+01:00", "2027-01-18T07:00:00Z"),
        ([WEEKEND], "2027-01-18T08:00:00+01:00", None),
        ([WEEKEND], "2027-07-16T18:00:00+02:00", "2027-07-19T06:00:00Z"),
        # Elapsed time: by the wall it ends an hour later in spring, and an hour earlier in autumn.
        ([WEEKEND], "2027-03-28T12:00:00+02:00", "2027-03-29T07:00:00Z"),
        ([WEEKEND], "2027-10-31T12:00:00+01:00", "2027-11-01T06:00:00Z"),
        # 02:30 does not come on 28 March, and the window begins when the clocks have jumped.
        ([NIGHT], "2027-03-28T01:59:00+01:00", None),
        ([NIGHT], "2027-03-28T03:00:00+02:00", "2027-03-28T02:00:00Z"),
        # It comes twice on 31 October, and the window begins at the first.
        ([NIGHT], "2027-10-31T02:10:00+02:00", None),
        ([NIGHT], "2027-10-31T02:10:00+01:00", "2027-10-31T01:30:00Z"),
        ([NIGHT], "2027-10-31T02:40:00+01:00", None),
        ([window("Allow", "0 9 * * *", "1h", "America/New_York")], "2027-03-13T15:00:00Z", "2027-03-14T13:00:00Z"),
        ([window("Allow", "0 9 * * *", "1h", "Australia/Lord_Howe")], "2027-04-03T00:00:00Z", "2027-04-03T22:30:00Z"),
        ([OFFICE], "2027-01-15T17:00:00+01:00", "2027-01-18T08:00:00Z"),
        ([OFFICE, LUNCH], "2027-01-15T11:00:00+01:00", None),
        ([OFFICE, LUNCH], "2027-01-15T12:30:00+01:00", "2027-01-15T12:00:00Z"),
        ([window("Allow", "0 6 * * *", "1h"), WEEKEND], "2027-01-16T06:30:00+01:00", "2027-01-19T05:00:00Z"),
        ([window("Deny", "* * * * 6,0", "1m")], "2027-01-16T00:00:00+01:00", "2027-01-17T23:00:00Z"),
    ],
)
def test_when_it_opens(given, at, expected):
    assert opens(given, at) == expected


@pytest.mark.parametrize("given", [[window("Deny", "* * * * *", "30d")], [OFFICE, window("Deny", "0 8 * * *", "10h")]])
def test_windows_that_never_open_stay_closed(given):
    assert opens(given, "2027-01-15T12:00:00Z") > "2027-01-17"


@pytest.mark.parametrize("day", ["2027-03-27", "2027-10-30"])
def test_hourly_windows_agree_with_the_wall_clock_through_a_change(day):
    chance, zone, start = random.Random(day), ZoneInfo("Europe/Berlin"), parse_time(f"{day}T20:00:00Z")
    for _ in range(20):
        minute, length = chance.randrange(60), chance.randint(1, 55)
        kept = Windows([window("Deny", f"{minute} * * * *", f"{length}m")])
        for at in range(int(start), int(start) + 8 * 3600, 420):
            inside = (datetime.fromtimestamp(at, zone).minute - minute) % 60 < length
            assert (kept.closed_until(Clock(at)) is not None) == inside, (minute, length, format_time(at))


@pytest.mark.parametrize(
    ("given", "problem"),
    [
        (window("Deny", "0 25 * * *", "1h"), 'schedule: "0 25 * * *" has a bad hour'),
        (window("Deny", "0 0 18 * * 5", "1h"), "schedule: must have five fields"),
        (window("Deny", "@daily", "1h"), "schedule: must have five fields"),
        (window("Deny", "0 0 30 2 *", "1h"), "has a bad day-of-month"),
        (window("Deny", "0 0 */20 * 1L", "1h"), "schedule: names a day that never comes"),
        (window("Deny", "0 0 * * *", "0s"), "duration: must be above zero"),
        (window("Deny", "0 0 * * *", "1h", "Europe/Berln"), "did you mean Europe/Berlin?"),
        (window("Deny", "0 0 * * *", "1h", "../../etc/passwd"), "timeZone: there is no time zone"),
        (window("Deny", "0 0 * * *", "1h", "localtime"), "timeZone: there is no time zone"),
    ],
)
def test_a_mistake_is_named(given, problem):
    (found,) = windows.problems(given)
    assert problem in str(found)

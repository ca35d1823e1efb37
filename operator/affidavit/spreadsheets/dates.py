"""Dates as people and spreadsheets spell them. One that can be read two ways is refused.

Each cell is read alone. Taking the order of day and month from other rows would let one row's edit move another's date.
"""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from functools import lru_cache

from affidavit.api.times import format_time
from affidavit.contract.values import brief

_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_CLOCK = re.compile(
    r"(?:(?<=\d)t|,? (?:at )?)(?P<hour>\d\d?)(?=:| ?[ap])(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)?)?"
    r" ?(?:(?P<half>[ap])\.?m\.?)? ?(?P<utc>z|utc|gmt)? ?(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>[0-5]\d)?)?$",
    re.ASCII,
)
_PART = re.compile(r"(\d+|[a-z]+)", re.ASCII)
_FILLER = re.compile(r"(?<=\d)(?:st|nd|rd|th)\b|\bof\b")
_FORMAT = re.compile(r"%-?([a-zA-Z])")
_DIRECTIVES = {"d": "d", "e": "d", "m": "m", "b": "m", "B": "m", "y": "y", "Y": "y"}
_ORDERS = ("dmy", "mdy", "ymd")
_SPELLED = {"dmy": "DD/MM/YYYY", "mdy": "MM/DD/YYYY", "ymd": "YYYY/MM/DD"}


def order_of(date_format: str) -> str:
    """The order of day, month and year in `DD/MM/YYYY` or `%d/%m/%Y`. Nothing else about a format is in doubt."""
    if "%" in date_format:
        letters = [_DIRECTIVES.get(letter, "") for letter in _FORMAT.findall(date_format)]
    else:
        letters = re.findall("[dmy]", date_format.lower())
    order = "".join(dict.fromkeys(letters))
    if order not in _ORDERS:
        raise ValueError(f"{brief(date_format)} is not a format such as {', '.join(_SPELLED.values())}")
    return order


@lru_cache(maxsize=8192)
def moment(text: str, zone: tzinfo, order: str | None, *, end: bool) -> str:
    """RFC 3339 in UTC. A date alone is the first second of that day, or with `end` its last. Raises ValueError."""
    spelled = _WEEKDAY.sub("", " ".join(text[:100].lower().split()))
    clock = _CLOCK.search(spelled)
    day = _day(spelled[: clock.start()] if clock else spelled, order, text)
    if clock:
        return format_time(_at(day, clock, zone, text).timestamp())
    # Where the clocks go back at midnight, the day's last second comes twice.
    edge = time(23, 59, 59, fold=1) if end else time()
    return format_time(datetime.combine(day, edge, zone).timestamp())


def _day(spelled: str, order: str | None, text: str) -> date:
    pieces = _PART.split(_FILLER.sub(" ", spelled))
    parts = pieces[1::2] if not "".join(pieces[::2]).strip(" ,./-\u2010\u2011\u2013") else []
    if len(parts) == 1 and re.fullmatch(r"\d{5}", parts[0]):
        raise ValueError(f"{brief(text)} looks like a spreadsheet's day number; format the column as a date")
    if len(parts) == 1 and re.fullmatch(r"\d{8}", parts[0]):
        digits, cuts = parts[0], (4, 6) if order in (None, "ymd") else (2, 4)
        parts = [digits[: cuts[0]], digits[cuts[0] : cuts[1]], digits[cuts[1] :]]
    readings = {each: day for each in _ORDERS if (day := _reading(parts, each))}
    if not readings:
        raise ValueError(f"{brief(text)} is not a date such as 2027-01-15 or 15 Jan 2027, with or without a time")
    if order in readings:
        return readings[order]
    if any(part.isalpha() for part in parts):
        return next(iter(readings.values()))  # 15-Jan-27 is how spreadsheets shorten a date
    if order and len(parts[0]) != 4:
        # The file was saved under other settings, so the dates that do fit the format may be wrong as well.
        raise ValueError(f"{brief(text)} does not fit date_format, which is {_SPELLED[order]}")
    if len(days := sorted(set(readings.values()))) > 1:
        formats = " or ".join(f'"{_SPELLED[each]}"' for each in readings)
        raise ValueError(
            f"{brief(text)} could be {' or '.join(map(str, days))}; set date_format to {formats} in workspace.toml"
        )
    return days[0]


def _reading(parts: list[str], order: str) -> date | None:
    if len(parts) != 3:
        return None
    day, month, year = (parts[order.index(letter)] for letter in "dmy")
    if len(month) >= 3:
        month = next((str(number) for number, name in enumerate(_MONTHS, 1) if name.startswith(month)), "")
    if len(day) <= 2 and len(year) in (2, 4):
        with suppress(ValueError):
            found = date(int(year) + (2000 if len(year) == 2 else 0), int(month), int(day))
            return found if found.year >= 1970 else None
    return None


def _at(day: date, clock: re.Match[str], zone: tzinfo, text: str) -> datetime:
    hour, minute, second = (int(clock[part] or 0) for part in ("hour", "minute", "second"))
    if clock["half"] and 1 <= hour <= 12:
        hour = hour % 12 + (12 if clock["half"] == "p" else 0)
    try:
        if clock["sign"]:
            offset = timedelta(hours=int(clock["hours"]), minutes=int(clock["minutes"] or 0))
            zone = timezone(-offset if clock["sign"] == "-" else offset)
        found = datetime.combine(day, time(hour, minute, second), UTC if clock["utc"] and not clock["sign"] else zone)
    except ValueError:
        raise ValueError(f"{brief(text)} has no valid time of day") from None
    if found.utcoffset() != found.replace(fold=1).utcoffset():
        raise ValueError(f"{brief(text)} is skipped or repeated when the clocks change in {zone}; add its UTC offset")
    return found

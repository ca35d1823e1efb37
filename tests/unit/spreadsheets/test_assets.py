"""Spreadsheets as people save them."""

import csv
import io
import unicodedata
from zoneinfo import ZoneInfo

import pytest

from affidavit.spreadsheets import dates
from affidavit.spreadsheets.assets import MAX_ASSET, MAX_ROWS

HEADER = ["person", "tables", "privilege", "until", "ticket"]
ROWS = [
    ["contractor-a", "orders, customers", "SELECT", "2027-01-15", 'Zoë\u2019s "audit"; €5'],
    ["reporting", "invoices", "SELECT", "", ""],
]


def saved(rows=(HEADER, *ROWS), **dialect):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n", **dialect).writerows(rows)
    return text.getvalue()


CLEAN = saved()
TITLES = "person,tables,privilege,until,ticket\n"
SAVED_AS = {
    "semicolons": saved(delimiter=";"),
    "tabs": saved(delimiter="\t"),
    "all quoted": saved(quoting=csv.QUOTE_ALL, delimiter=";"),
    "sep line": "sep=;\r\n" + saved(delimiter=";"),
    "quoted sep line with a mark": '\ufeff"sep=\t"\n' + saved(delimiter="\t"),
    "mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "UTF-16": saved(delimiter="\t").encode("utf-16"),
    "UTF-16 without a mark": CLEAN.encode("utf-16-be"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "list on lines": CLEAN.replace("orders, customers", "customers\r\norders,\n"),
    "headers": saved([[f" {each.upper()}\u00a0" for each in HEADER], *ROWS]),
    "title": "Access, by person\n\nExported;today\n" + saved(delimiter=";"),
    "title that is a column's name": "Person\n" + CLEAN,
    "empty rows and columns": saved([[], ["", *HEADER, "", ""], ["", *ROWS[0], ""], [""] * 8, ["", *ROWS[1]]]),
    "columns reordered, one more": saved([[*row[::-1], "note"] for row in (HEADER, *ROWS)]),
    "trailing empty cells left off": CLEAN.replace("SELECT,,\n", "SELECT"),
    "spaces after commas": CLEAN.replace(',"', ', "').replace(",SELECT", ", SELECT "),
    "two files joined": saved([HEADER, ROWS[1], HEADER, *ROWS]),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_builds_the_same_however_it_was_saved(built, form):
    clean = built({"access.csv": CLEAN})
    assert clean["access-contractor-a"]["justification"] == ROWS[0][4]
    assert built({"access.csv": SAVED_AS[form]}) == clean


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("", "access.csv: has no rows"),
        (TITLES + ",,,,\n", "access.csv: has no rows"),
        (TITLES + 'a,t,SELECT,,"open\nb,t,SELECT,,x\n', "access.csv:2: row 2: a quote is not closed"),
        (TITLES + "a,t,u,SELECT,,x\n", 'access.csv:2: row 2, column 6: "x" is under no header'),
        ("Person," + TITLES + "a,b,t,SELECT\n", "access.csv:1: row 1, column person: is there twice"),
        (TITLES + 'a,"t\nu",SELECT\n,t,SELECT\n', "access.csv:4: row 3, column person: is empty"),
        (TITLES + 'a," , ",SELECT\n', "row 2, column tables: is empty"),
        (TITLES + "#N/A,t,SELECT\n", "column person: #N/A is a formula's error"),
        (TITLES + "a\u200b,t,SELECT\n", 'column person: "a\\u200b" holds a line break or an invisible character'),
        (TITLES + "a,t,SELECT,never\n", 'column until: "never" is not a date'),
        (TITLES + "a,t,SELECT,01/02/2027\n", "could be 2027-01-02 or 2027-02-01; set date_format"),
        (TITLES + f"a,t,SELECT,,{'x' * 5000}\n", "column ticket: must have at most 4096 characters"),
        (TITLES.encode() + "Zoë,t,SELECT\n".encode() + b"Ren\xe9,t,SELECT\n", "access.csv:3: is not valid UTF-8"),
        (b"PK\x03\x04\x14\x00", "is a workbook"),
        (CLEAN.encode("utf-16")[:-1], "is not valid UTF-16"),
        (TITLES + "a,t,SELECT\n" * (MAX_ROWS + 1), "at most 200,000 rows"),
    ],
    ids=lambda value: value[-30:] if isinstance(value, str) else "bytes",
)
def test_a_file_that_cannot_be_trusted_is_refused_with_its_place(refused, content, expected):
    (problem,) = refused({"access.csv": content})
    assert expected in problem


def test_a_huge_file_is_refused(refused, tmp_path):
    with (tmp_path / "access.csv").open("wb") as asset:
        asset.truncate(MAX_ASSET + 1)
    assert refused() == ["access.csv: is larger than the limit of 64 MiB; split it"]


@pytest.mark.parametrize(
    "text",
    [
        *("2027-01-15", "2027/1/15", "2027.01.15", "20270115", "15/01/2027", "1/15/2027", "15.1.2027", "15-01-2027"),
        *("1/15/27", "15 Jan 2027", "15-JAN-27", "January 15, 2027", "Friday, 15th of January 2027", "Jan. 15 2027"),
    ],
)
def test_a_date_alone_is_a_whole_day_in_the_workspaces_zone(text):
    berlin = ZoneInfo("Europe/Berlin")
    assert dates.moment(text, berlin, None, end=False) == "2027-01-14T23:00:00Z"
    assert dates.moment(text, berlin, None, end=True) == "2027-01-15T22:59:59Z"


@pytest.mark.parametrize(
    ("text", "date_format", "expected"),
    [
        ("2027-01-15T17:00:00Z", None, "2027-01-15T17:00:00Z"),
        ("2027-01-15T17:00:00.000-05:30", None, "2027-01-15T22:30:00Z"),
        ("2027-07-15 17:00", None, "2027-07-15T15:00:00Z"),
        ("1/15/2027 12:30 AM", None, "2027-01-14T23:30:00Z"),
        ("15 Jan 2027 at 5pm UTC", None, "2027-01-15T17:00:00Z"),
        ("03/03/2027", None, "2027-03-03T22:59:59Z"),
        ("2027-03-28", None, "2027-03-28T21:59:59Z"),
        ("9999-12-31", None, "9999-12-31T22:59:59Z"),
        ("01/02/2027", "%d/%m/%Y", "2027-02-01T22:59:59Z"),
        ("01/02/27 09:00", "MM/DD/YYYY", "2027-01-02T08:00:00Z"),
        ("2027-01-02", "DD.MM.YYYY", "2027-01-02T22:59:59Z"),
        ("01.02.2027", None, "set date_format"),
        ("15/01/27", None, "set date_format"),
        ("1/15/2027", "DD/MM/YYYY", "does not fit date_format"),
        ("46402", None, "day number"),
        ("2027-02-30", None, "is not a date"),
        ("15 Jan", None, "is not a date"),
        ("2027-01-15 17:00 EST", None, "is not a date"),
        ("2027-01-15 25:00", None, "no valid time of day"),
        ("2027-03-28 02:30", None, "skipped or repeated"),
        ("2027-10-31 02:30", None, "skipped or repeated"),
    ],
)
def test_a_date_is_read_one_way_or_refused(text, date_format, expected):
    try:
        found = dates.moment(text, ZoneInfo("Europe/Berlin"), date_format and dates.order_of(date_format), end=True)
    except ValueError as error:
        found = str(error)
    assert found == expected if expected.endswith("Z") else expected in found

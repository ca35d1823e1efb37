"""CSV files as people save them. Every cell stays text."""

import csv
import io
import itertools
import re
import unicodedata
from collections.abc import Iterator, Set
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from affidavit.contract.values import brief
from affidavit.manifests.files import MIB, Problem, Unusable, read_text

MAX_ASSET = 64 * MIB
MAX_ROWS = 200_000
MAX_COLUMNS = 16_384
HEADER_WITHIN = 50

_DELIMITERS = ",;\t|"
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t ]*\n', re.IGNORECASE)
_GAPS = re.compile(r"[\s_-]+")


class Row(NamedTuple):
    line: int
    number: int
    cells: dict[str, str]


@dataclass
class Asset:
    file: str
    header: Row = field(default_factory=lambda: Row(0, 0, {}))
    """Its cells are the titles as they are written. Like every row's, they are keyed by `column_key`."""
    rows: list[Row] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


def column_key(title: str) -> str:
    """`Valid Until`, ` valid-until ` and `valid_until` are one column."""
    return _GAPS.sub("_", title.strip().casefold())


def read_asset(path: Path, wanted: Set[str], room: int = MAX_ROWS) -> Asset:
    """The wanted columns of at most `room` rows. They also show which row is the header. Raises Unusable."""
    asset = Asset(str(path))
    # An accent is one character or two, depending on where it was typed. The name is the same.
    text = unicodedata.normalize("NFC", read_text(path, MAX_ASSET, windows=True))
    declared = _SEP_LINE.match(text)
    text, skipped = (text[declared.end() :], 1) if declared else (text, 0)
    delimiter, titles_at = _layout(text, declared[1] if declared else _DELIMITERS, wanted, asset.file)
    keys: list[str] = []
    places: dict[str, int] = {}
    for line, number, cells in _records(text, delimiter, asset.file, skipped):
        if number == titles_at:
            keys = [column_key(cell) for cell in cells]
            places = {key: keys.index(key) for key in wanted if key in keys}
            asset.header = Row(line, number, {key: cell for key, cell in zip(keys, cells, strict=True) if key})
            for key in sorted(key for key in places if keys.count(key) > 1):
                asset.problems.append(Problem(asset.file, line, "is there twice", number, (asset.header.cells[key],)))
        elif number < titles_at or _repeats(cells, keys):
            continue
        elif len(cells) > len(keys):
            message = f"{brief(cells[-1])} is under no header; a cell that holds {brief(delimiter)} needs quotes"
            asset.problems.append(Problem(asset.file, line, message, number, (str(len(cells)),)))
        else:
            cells += [""] * (len(keys) - len(cells))
            asset.rows.append(Row(line, number, {key: cells[place] for key, place in places.items()}))
        if len(asset.rows) + len(asset.problems) > room:
            raise Unusable(asset.file, line, f"a workspace may have at most {MAX_ROWS:,} rows; split it", number)
    return asset


def _repeats(cells: list[str], keys: list[str]) -> bool:
    """Files that were joined have their header again."""
    return len(cells) == len(keys) > 1 and column_key(cells[0]) == keys[0] and list(map(column_key, cells)) == keys


def _layout(text: str, delimiters: str, wanted: Set[str], file: str) -> tuple[str, int]:
    """The delimiter and the header's row: the first that names the most wanted columns."""
    candidates: list[tuple[int, int, int, str]] = []
    start = text[: 4 * MIB]
    for delimiter in delimiters:
        with suppress(Unusable):  # under the wrong delimiter, quotes seem broken
            for _, number, cells in itertools.islice(_records(start, delimiter, file, 0), HEADER_WITHIN):
                named = len(wanted & set(map(column_key, cells)))
                # Of rows that name as many, a title has one cell and the header has more.
                candidates.append((named, min(len(cells), 2), -number, delimiter))
    _, _, number, delimiter = max(candidates, key=lambda each: each[:3], default=(0, 0, -1, delimiters[0]))
    return delimiter, -number


def _records(text: str, delimiter: str, file: str, skipped: int) -> Iterator[tuple[int, int, list[str]]]:
    """The line, row and cells of each row that is not empty, without its trailing empty cells."""
    csv.field_size_limit(MIB)
    # Strict, or a quote that is never closed would swallow the rows below it, and their access with them.
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    line, number = 1 + skipped, 1
    try:
        for record in reader:
            if len(record) > MAX_COLUMNS:
                raise Unusable(file, line, f"has more than {MAX_COLUMNS:,} columns", number)
            cells = [cell.strip() for cell in record]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield line, number, cells
            line, number = reader.line_num + 1 + skipped, number + 1
    except csv.Error as error:
        cause = "a cell is longer than 1 MiB, or its quote" if "limit" in str(error) else "a quote"
        raise Unusable(file, line, f"{cause} is not closed at the end of the cell", number) from None

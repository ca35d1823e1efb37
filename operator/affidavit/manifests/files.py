"""Users' files as text, and what is wrong at a place in one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from chardet import detect

from affidavit.contract.identity import Key, show

MIB = 1 << 20

_UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_UTF8_LETTER = re.compile(rb"[\xc2-\xc5][\x80-\xbf]|\xe2[\x80-\x84][\x80-\xbf]")


@dataclass(frozen=True, order=True)
class Problem:
    """`line` is 0 for the whole file. `row` is as a spreadsheet counts: a cell with line breaks is still one row."""

    file: str
    line: int
    message: str
    row: int = 0
    columns: tuple[str, ...] = ()

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        if self.row:
            place += f": row {self.row}"
        if self.columns:
            place += f", column{'s' * (len(self.columns) > 1)} {', '.join(self.columns)}"
        return f"{place}: {self.message}"


class Unusable(Exception):
    """Reading cannot go on past this problem."""

    def __init__(self, file: str, line: int, message: str, row: int = 0) -> None:
        self.problem = Problem(file, line, message, row)
        super().__init__(str(self.problem))


def read_text(path: Path, limit: int, *, windows: bool = False) -> str:
    """The file's text, with `\\n` for every line end. `windows` takes what is not Unicode for Windows-1252."""
    try:
        with path.open("rb") as stream:
            return read_stream(stream, str(path), limit, windows=windows)
    except OSError as error:
        raise Unusable(str(path), 0, f"cannot be read: {error.strerror}") from None


def read_stream(stream: BinaryIO, name: str, limit: int, *, windows: bool = False) -> str:
    data = stream.read(limit + 1)
    if len(data) > limit:
        raise Unusable(name, 0, f"is larger than the limit of {limit // MIB} MiB; split it")
    if data.startswith(_WORKBOOKS):
        raise Unusable(name, 0, "is a workbook or an archive, not text; save it as CSV UTF-8")
    text = _decode(data, name, windows).lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if (nul := text.find("\0")) >= 0:
        raise Unusable(name, text.count("\n", 0, nul) + 1, "holds a NUL character, so it is not text")
    return text


def _decode(data: bytes, name: str, windows: bool) -> str:
    allowed = [*_UNICODE, "cp1252"] if windows else _UNICODE
    found = detect(data, max_bytes=len(data) + 1, include_encodings=allowed, no_match_encoding="utf-8")["encoding"]
    # Read as Windows-1252, a file that is UTF-8 in part would have those names turned into other names.
    encoding = "utf-8" if found is None or (found == "Windows-1252" and _UTF8_LETTER.search(data)) else found
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        raise Unusable(name, line, f"is not valid {encoding.upper()} here; save the file as UTF-8") from None


def about(message: str, keys: Sequence[Key]) -> str:
    """One message for all the resources of an entry that it holds for."""
    more = f" and {len(keys) - 1:,} more" if len(keys) > 1 else ""
    return f"{message} ({show(keys[0])}{more})"

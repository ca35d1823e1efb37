"""Finds audit lines in saved logs, whatever else is in them."""

import gzip
import io
import json
import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple, cast

from pydantic import ValidationError

from affidavit.contract.audit import VERSION, AuditLine
from affidavit.contract.types import Invalid

MAX_LINE = 16 * 1024 * 1024

_KUBELET = re.compile(rb"\S+ stdout ([PF]) ")
_MARK = re.compile(rb'audit\\?"\s*:\s*\\?"affidavit\.dev')
# What `kubectl logs` can put in front. Anything else is a text log line, in which a requester could spell a false one.
_PREFIX = re.compile(rb"(\xef\xbb\xbf)?(\[pod/\S+\] )?([0-9]{4}-\S+ )?(?={)")
_ENVELOPES = ("log", "message", "line")
_NOT_UTF_8 = "it is not UTF-8. PowerShell's > writes UTF-16: save it with Out-File -Encoding utf8"
_NO_EVENT = """it holds no audit event. Those are the lines that begin with {"audit": in the leading operator's log"""


class Damage(NamedTuple):
    place: str
    cause: str
    reason: str = "DamagedLine"


class Unusable(ValueError):
    """Nothing can be made of the stream."""


def read(path: str) -> Iterator[AuditLine | Damage]:
    """`path` is a file, gzipped or not, or - for standard input. Raises OSError if it cannot be opened, or Unusable."""
    found_any, not_text = False, None
    for number, text in _lines(path):
        if isinstance(text, Damage):
            yield text
        elif (start := _PREFIX.match(text)) and _MARK.search(text) and (found := _parse(text[start.end() :])):
            found_any = True
            yield Damage(f"{path}:{number}", found) if isinstance(found, str) else found
        elif not not_text and not _is_text(text):
            not_text = Damage(f"{path}:{number}", _NOT_UTF_8)
    if not_text and not found_any:
        raise Unusable(f"{not_text.place}: {not_text.cause}")
    if not_text or not found_any:
        yield not_text or Damage(path, _NO_EVENT, "EmptyStream")


def _lines(path: str) -> Iterator[tuple[int, bytes | Damage]]:
    with open(path, "rb") if path != "-" else io.BufferedReader(cast(io.RawIOBase, sys.stdin.buffer)) as file:
        number = 0
        try:
            content = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
            for number, text in _joined(iter(lambda: content.readline(MAX_LINE + 1), b"")):
                if len(text) > MAX_LINE:
                    raise Unusable(f"{path}:{number}: the line is over {MAX_LINE >> 20} MiB. Each event needs its own")
                yield number, text
        except (EOFError, gzip.BadGzipFile, zlib.error):
            yield number + 1, Damage(f"{path}:{number + 1}", "the compressed file breaks off")


def _is_text(line: bytes) -> bool:
    try:
        return "\0" not in line.decode()
    except UnicodeDecodeError:
        return False


def _joined(lines: Iterable[bytes]) -> Iterator[tuple[int, bytes]]:
    """The kubelet's own files hold a long line in pieces."""
    pieces = bytearray()
    number = 0
    for number, line in enumerate(lines, 1):
        head = _KUBELET.match(line)
        pieces += line[head.end() :].rstrip(b"\n") if head else line
        if not head or head[1] == b"F" or len(pieces) > MAX_LINE:
            yield number, bytes(pieces)
            pieces.clear()
    if pieces:
        yield number, bytes(pieces)


def _parse(text: bytes) -> AuditLine | str | None:
    """A line, what is wrong with it, or None for a log line that merely quotes one."""
    try:
        found = json.loads(text.decode())
        # A log line's message may hold a requester's text, which must not pass for a line in an envelope.
        if "audit" not in found and "logger" not in found:
            inner = (found[name] for name in _ENVELOPES if isinstance(found.get(name), str))
            found = json.loads(next((each for each in inner if each.startswith('{"audit"')), "{}"))
        if "audit" not in found:
            return None
        if found["audit"] != VERSION:
            return f"this program reads version {VERSION}, and the line has {str(found['audit'])[:40]}"
        return AuditLine.model_validate(found)
    except ValidationError as error:
        return str(Invalid.all_of(error)[0])
    except UnicodeDecodeError:
        return _NOT_UTF_8
    except (ValueError, RecursionError):
        return "it is cut short, or is not JSON"

"""Names as the server stores them, whether or not they are valid text.

An SQL_ASCII database takes any bytes, and the names of roles and databases are in the encoding of whichever database
made them. Asked to convert one such name, the server would fail the whole query. So the bytes travel unconverted, and
those that do not decode become lone surrogates, which encode back to the same bytes.
"""

import codecs
import re
from functools import cache
from typing import Any, Self

import psycopg
from psycopg.abc import AdaptContext, Buffer
from psycopg.adapt import Dumper, Loader
from psycopg.pq import Format

UNCONVERTED = "SQL_ASCII"

_ESCAPE = "surrogateescape"
_UNDECODED = re.compile("[\udc80-\udcff]")


class Cursor(psycopg.RawCursor[tuple[Any, ...]]):
    def execute(self, query: Any, params: Any = None, **options: Any) -> Self:
        return super().execute(_encoded(query, _codec(self.connection)), params, **options)


class _TextLoader(Loader):
    def __init__(self, oid: int, context: AdaptContext | None = None) -> None:
        super().__init__(oid, context)
        self._codec = _codec(self.connection)

    def load(self, data: Buffer) -> str:
        return str(data, self._codec, _ESCAPE)


class _BinaryLoader(_TextLoader):
    format = Format.BINARY


class _TextDumper(Dumper):
    def dump(self, obj: str) -> bytes:
        return _encoded(obj, _codec(self.connection))


def adapt(connection: psycopg.Connection[Any]) -> None:
    if _python_codec(connection.pgconn.parameter_status(b"server_encoding")) is None:
        connection.execute("SET client_encoding = UTF8")
    connection.adapters.register_dumper(str, _TextDumper)
    for type_name in ("text", "name"):
        connection.adapters.register_loader(type_name, _TextLoader)
        connection.adapters.register_loader(type_name, _BinaryLoader)


def can_store(connection: psycopg.Connection[Any], text: str) -> bool:
    try:
        _encoded(text, _codec(connection))
    except psycopg.DataError:
        return False
    return True


def shared(connection: psycopg.Connection[Any], name: str) -> str:
    """A role's or a database's name, spelled the same from every database if it was given in UTF-8."""
    if name.isascii():
        return name
    try:
        return _encoded(name, _codec(connection)).decode()
    except UnicodeDecodeError:
        return name


def is_text(name: str) -> bool:
    return name.isascii() or _UNDECODED.search(name) is None


def escaped(text: str) -> str:
    r"""For a message: `caf\xe9`."""
    return _UNDECODED.sub(lambda found: f"\\x{ord(found[0]) & 0xFF:02x}", text)


def as_latin1(name: str) -> str:
    """What a user would most likely write for it."""
    return _UNDECODED.sub(lambda found: chr(ord(found[0]) & 0xFF), name)


def _encoded(text: str, codec: str) -> bytes:
    try:
        return text.encode(codec, _ESCAPE)
    except UnicodeEncodeError as error:
        raise psycopg.DataError(f"the database's encoding has no character {text[error.start]!r}") from None


def _codec(connection: Any) -> str:
    return _python_codec(connection.pgconn.parameter_status(b"server_encoding")) or "utf-8"


@cache
def _python_codec(server_encoding: bytes | None) -> str | None:
    name = (server_encoding or b"UTF8").decode().replace("WIN", "cp").replace("KOI8", "koi8-")
    try:
        return "utf-8" if name == UNCONVERTED else codecs.lookup(name).name
    except LookupError:
        return None

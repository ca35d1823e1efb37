"""One entry, and what its payload can hold."""

import gzip
import hashlib
import re
from base64 import b64decode, b64encode
from typing import Any, Literal, NamedTuple

import orjson

from affidavit.api.base import Json
from affidavit.api.times import parse_time
from affidavit.archive.signing import Envelope, PublicKeys

Kind = Literal["event", "gap", "object", "removed", "page", "read", "summary"]

REPORTED: tuple[Kind, ...] = ("event", "gap")
"""What a report rests on. These are also counted by namespace, so that a bundle shows if one was left out."""

NO_PREVIOUS = "0" * 64
_REQUIRED = {"number": int, "previous": str, "time": str, "kind": str, "summary": int}


class Checkpoint(NamedTuple):
    number: int
    hash: str

    def __str__(self) -> str:
        return f"{self.number}:{self.hash}"

    @staticmethod
    def parse(text: str) -> "Checkpoint":
        if not (found := re.fullmatch(r"([1-9][0-9]{0,11}):([0-9a-f]{64})", text.strip().lower())):
            raise ValueError(f"{text[:100]!r} is not a checkpoint: a count, a colon and 64 hexadecimal digits")
        return Checkpoint(int(found[1]), found[2])


class Entry(NamedTuple):
    line: bytes
    key_id: str
    fields: Json

    @staticmethod
    def parse(line: bytes, keys: PublicKeys) -> "Entry":
        """Raises ValueError. Without keys, the signature is not checked."""
        envelope = Envelope.parse(line)
        if keys:
            envelope.check(keys)
        try:
            fields = orjson.loads(envelope.payload)
            if all(isinstance(fields[name], kind) for name, kind in _REQUIRED.items()):
                return Entry(line, envelope.key_id, fields)
        except (ValueError, LookupError, TypeError):
            pass
        raise ValueError("its payload is not an entry")

    @property
    def number(self) -> int:
        return int(self.fields["number"])

    @property
    def hash(self) -> str:
        return hashlib.sha256(self.line).hexdigest()

    @property
    def checkpoint(self) -> Checkpoint:
        return Checkpoint(self.number, self.hash)

    @property
    def time(self) -> float:
        """When the notary learnt of it."""
        return parse_time(self.fields["time"])

    @property
    def kind(self) -> str:
        return str(self.fields["kind"])

    @property
    def namespace(self) -> str:
        """Empty for one that concerns them all."""
        return str(self.fields.get("namespace", ""))

    @property
    def body(self) -> Any:
        return self.fields.get("body")


def pack(value: object) -> str:
    return b64encode(gzip.compress(orjson.dumps(value), compresslevel=6, mtime=0)).decode()


def unpack(text: str) -> Any:
    return orjson.loads(gzip.decompress(b64decode(text)))


def digest(value: object) -> str:
    return hashlib.sha256(orjson.dumps(value, option=orjson.OPT_SORT_KEYS)).hexdigest()[:32]

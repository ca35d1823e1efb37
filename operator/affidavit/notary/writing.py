"""Chains and signs entries, and adds them to the archive a file at a time."""

import logging
from collections import deque
from dataclasses import dataclass, field

import orjson
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from affidavit.api.times import format_time
from affidavit.archive import signing
from affidavit.archive.contents import Contents
from affidavit.archive.entries import REPORTED, Entry
from affidavit.archive.errors import ArchiveError
from affidavit.archive.storage import MAX_FILE, Storage, file_name
from affidavit.notary.drafts import Draft
from affidavit.notary.metrics import Metrics

log = logging.getLogger(__name__)

_FILE_BYTES = 2 * 1024 * 1024
_MOST_WAITING = 32
"""Files, while the store is away. Beyond that the watches wait."""
_SUMMARY_EVERY = 1000


class Overtaken(Exception):
    """Another notary has added to the archive, so what was about to be added no longer follows."""


@dataclass
class _File:
    first: int
    content: bytearray = field(default_factory=bytearray)
    closed: bool = False
    """It is full, or was sent: it may then be there although no answer came."""


class Writer:
    def __init__(
        self, storage: Storage, contents: Contents, last_file: int | None, key: Ed25519PrivateKey, metrics: Metrics
    ) -> None:
        self.contents, self.key_id = contents, signing.id_of(key.public_key())
        if self.key_id in contents.key_ids[:-1]:
            raise ArchiveError(f"key {self.key_id} was replaced by {contents.key_ids[-1]}, and may not sign again")
        self._storage, self._last_file, self._key, self._metrics = storage, last_file, key, metrics
        self._waiting: deque[_File] = deque()
        self._time = contents.time
        self._refuses_overwriting = False

    @property
    def flushed(self) -> bool:
        return not self._waiting

    @property
    def full(self) -> bool:
        return len(self._waiting) >= _MOST_WAITING

    def begin(self, now: float) -> None:
        """What is appended until the next call goes into one file, so that a kill keeps all of it or none."""
        contents, self._time = self.contents, max(self._time, now)
        since_summary = contents.last.number - contents.summary
        if self.key_id not in contents.key_ids or since_summary > _SUMMARY_EVERY + 4 * len(contents.objects):
            self._waiting.append(_File(contents.last.number + 1))
            self.append(Draft("summary", None, contents.summarised(), {}))
        self._close_if_full()

    def _close_if_full(self) -> None:
        if self._waiting and len(self._waiting[-1].content) >= _FILE_BYTES:
            self._waiting[-1].closed = True

    def append(self, draft: Draft) -> None:
        contents, number = self.contents, self.contents.last.number + 1
        fields = {"number": number, "previous": contents.last.hash, "time": format_time(self._time), "kind": draft.kind}
        fields["summary"] = number if draft.kind == "summary" else contents.summary
        if draft.namespace:
            fields["namespace"] = draft.namespace
        if draft.kind in REPORTED:
            fields["sequence"] = contents.reported.get(draft.namespace or "", 0) + 1
            fields["commonGaps"] = contents.reported.get("", 0)
        fields |= draft.fields | {"body": draft.body}
        line = signing.Envelope.signed(orjson.dumps(fields), self._key).line()
        if len(line) > MAX_FILE // 2:
            raise ArchiveError(
                f"a {draft.kind} of {len(line) >> 20} MiB is too large: give namespaces notaries of their own"
            )
        contents.take(entry := Entry(line, self.key_id, fields))
        if not self._waiting or self._waiting[-1].closed:
            self._waiting.append(_File(number))
        self._waiting[-1].content += line
        if draft.kind == "page":  # those of one read may be more than a file holds, and none counts before the read
            self._close_if_full()
        elif draft.kind == "gap":
            log.warning("gap: %(reason)s: %(about)s: %(message)s", entry.body)
            self._metrics.gaps.labels(entry.body["reason"]).inc()

    def flush(self) -> None:
        """Raises ArchiveError if the store is away, and can then be tried again."""
        while self._waiting:
            file = self._waiting[0]
            file.closed, content = True, bytes(file.content)
            # A folder that was moved or unmounted would be made anew, with a hole where the archive was.
            if self._last_file and not self._storage.has(self._last_file):
                raise ArchiveError(f"{file_name(self._last_file)} has gone from {self._storage.url}")
            if not self._storage.add(file.first, content) and self._storage.read(file.first) != content:
                raise Overtaken
            if not self._refuses_overwriting and self._storage.add(file.first, content):
                raise ArchiveError(f"{self._storage.url} lets a file be overwritten, so two notaries could fork it")
            self._refuses_overwriting, self._last_file = True, self._waiting.popleft().first

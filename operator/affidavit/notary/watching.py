"""One thread for each kind. A watch goes on from where the last one stopped, even if that was another process's."""

import logging
import queue
import threading
import time
from collections.abc import Iterator
from typing import NamedTuple

from affidavit.api.base import Json
from affidavit.contract.archiving import watch_name
from affidavit.kube.client import ApiError, Client
from affidavit.kube.paths import path

log = logging.getLogger(__name__)

KINDS = ("ExternalSystem", "ChangePolicy", "DesiredState", "Observation", "Proposal", "Approval", "Finding")
_WATCH_FOR = 30
_PAGE = 100


class Watch(NamedTuple):
    kind: str
    namespace: str | None

    @property
    def name(self) -> str:
        return watch_name(self.kind, self.namespace)


class Message(NamedTuple):
    watch: Watch
    type: str
    """A watch's own type. Or Listing, Item and Listed, for the list that is made when a watch cannot go on."""
    object: Json
    version: int | None
    """Where the watch stands once this is kept. The items of a list have no order, and so none."""
    time: float


class Watcher(threading.Thread):
    def __init__(self, client: Client, watch: Watch, version: int | None, inbox: "queue.Queue[Message]") -> None:
        super().__init__(name=watch.name, daemon=True)
        self.stopped = threading.Event()
        self._client, self._watch, self._version, self._inbox = client, watch, version, inbox
        self._path = path(*watch)

    def run(self) -> None:
        pause, resuming = 0.0, True
        while not self.stopped.wait(pause):
            try:
                if resuming and self._version:
                    self._send_all(self._resume(self._version))
                resuming = False
                self._send_all(self._follow(self._version) if self._version else self._list())
                pause = 0.0
            except Exception as error:  # a thread that died would leave its kind unkept for good
                if isinstance(error, ApiError) and error.status == 410:
                    self._version = None
                elif not self.stopped.is_set():
                    log.warning("cannot watch %s: %s", self.name, error, exc_info=not isinstance(error, ApiError))
                pause = min(max(2 * pause, 0.1), 5)

    def _resume(self, version: int) -> Iterator[Message]:
        newest = next(self._client.pages(self._path, limit=1, metadata_only=True))["metadata"]["resourceVersion"]
        if int(newest) < version:  # etcd was restored, and the watch would wait for that version in silence
            raise ApiError(410, "Gone", "the cluster is older than the archive")
        if self._watch.kind == "Observation":  # a read to come may name the pages that were there already
            for page in self._client.pages(self._path, limit=_PAGE, at=str(version)):
                yield from (self._message("Item", each) for each in page["items"])

    def _list(self) -> Iterator[Message]:
        for at, page in enumerate(self._client.pages(self._path, limit=_PAGE)):
            if not at:
                yield self._message("Listing", {})
            yield from (self._message("Item", each) for each in page["items"])
        yield self._message("Listed", {}, int(page["metadata"]["resourceVersion"]))

    def _follow(self, version: int) -> Iterator[Message]:
        for event, found in self._client.watch(self._path, str(version), _WATCH_FOR, bookmarks=True):
            yield self._message(event, found, int(found["metadata"]["resourceVersion"]))
        yield self._message("BOOKMARK", {}, self._version)

    def _message(self, event: str, found: Json, version: int | None = None) -> Message:
        return Message(self._watch, event, found, version, time.time())

    def _send_all(self, messages: Iterator[Message]) -> None:
        for message in messages:
            while True:
                if self.stopped.is_set():
                    return
                try:
                    self._inbox.put(message, timeout=1)
                    break
                except queue.Full:
                    continue
            self._version = message.version or self._version

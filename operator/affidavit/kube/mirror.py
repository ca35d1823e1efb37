"""A collection kept current in memory by a thread that lists and watches."""

import logging
import threading
from collections.abc import Callable
from typing import Any

from affidavit.api.base import Json
from affidavit.kube.client import ApiError, Client

log = logging.getLogger(__name__)


class Mirror:
    """Every watch ends after `seconds` and begins with a new list, so a lost event or a stall heals by itself."""

    def __init__(self, client: Client, path: str, on_change: Callable[[], object], seconds: int, **query: Any) -> None:
        """`query` is as for `Client.pages`."""
        self.listed = threading.Event()
        self._client, self._path, self._on_change = client, path, on_change
        self._seconds, self._query = seconds, query
        self._objects: dict[str, Json] = {}
        self._closed = threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._follow, name=f"mirror {self._path}", daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def get(self, name: str) -> Json | None:
        return self._objects.get(name)

    def names(self) -> set[str]:
        return set(self._objects)

    def put(self, found: Json) -> None:
        """Notes a write of one's own, which the watch reports only later."""
        self._objects[found["metadata"]["name"]] = found

    def drop(self, name: str) -> None:
        self._objects.pop(name, None)

    def _follow(self) -> None:
        pause = 0.0
        while not self._closed.wait(pause):
            try:
                self._list_and_watch()
                pause = 0.1
            except Exception as error:  # a thread that died would leave its owner with old objects for good
                if self._closed.is_set():
                    return
                log.warning("cannot watch %s: %s", self._path, error, exc_info=not isinstance(error, ApiError))
                pause = min(max(2 * pause, 0.25), 5)

    def _list_and_watch(self) -> None:
        pages = list(self._client.pages(self._path, **self._query))
        self._objects = {each["metadata"]["name"]: each for page in pages for each in page["items"]}
        self.listed.set()
        self._on_change()
        version = pages[-1]["metadata"]["resourceVersion"]
        for event, found in self._client.watch(self._path, version=version, seconds=self._seconds, **self._query):
            if self._closed.is_set():
                return
            if event == "DELETED":
                self.drop(found["metadata"]["name"])
            else:
                self.put(found)
            self._on_change()

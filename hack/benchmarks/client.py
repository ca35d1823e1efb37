"""Many writes at once, and watches that note when each event arrived. Both leave the CPU to what is measured."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

import aiohttp
import orjson

from affidavit.api.base import Json
from affidavit.kube import access, aio
from affidavit.kube.paths import path

T = TypeVar("T")

_WRITERS = 8
_PATIENCE = 300


class Event(NamedTuple):
    at: float
    type: str
    object: Json

    @property
    def name(self) -> str:
        return str(self.object["metadata"]["name"])


class Watch:
    def __init__(self, kind: str) -> None:
        self.kind = kind
        self.events: list[Event] = []
        self._arrived = threading.Condition()
        self._seen = 0
        self._ended: str | None = None

    def next(self, wanted: Callable[[Event], object]) -> Event:
        """The first such event after the one that was last returned."""
        deadline = time.monotonic() + _PATIENCE
        with self._arrived:
            while True:
                for event in self.events[self._seen :]:
                    self._seen += 1
                    if wanted(event):
                        return event
                if self._ended or not self._arrived.wait(deadline - time.monotonic()):
                    last = self.events[-1].object.get("status") if self.events else None
                    raise RuntimeError(f"the awaited {self.kind} did not come ({self._ended or 'timeout'}): {last}")

    def each(self, names: Iterable[str], wanted: Callable[[Json], object]) -> None:
        """Waits until every one of these objects has been seen as wanted."""
        missing = set(names)
        while missing:
            missing.discard(self.next(lambda event: wanted(event.object)).name)

    def check(self) -> None:
        """A watch that broke off would count too few events."""
        if self._ended:
            raise RuntimeError(f"the watch on {self.kind} broke off: {self._ended}")

    async def follow(self, lines: AsyncIterator[bytes]) -> None:
        cause = "the API server ended it"
        try:
            async for line in lines:
                at, event = time.time(), orjson.loads(line)
                if event["type"] == "ERROR":
                    cause = event["object"]["message"]
                    break
                with self._arrived:
                    self.events.append(Event(at, event["type"], event["object"]))
                    self._arrived.notify()
        except aiohttp.ClientError as error:
            cause = repr(error)
        with self._arrived:
            self._ended = cause
            self._arrived.notify()


class Client:
    """Its event loop runs on a thread of its own, so that the benchmarks read from top to bottom."""

    def __init__(self, namespace: str) -> None:
        self._namespace = namespace
        self._access = access.discover(None, None)
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self._run(self._open())

    def close(self) -> None:
        self._run(self._api.close())
        self._run(self._streams.close())
        self._loop.call_soon_threadsafe(self._loop.stop)

    def create(self, *objects: Json) -> None:
        self._send_all(("POST", path(each["kind"], self._namespace), each) for each in objects)

    def delete(self, kind: str, *names: str) -> None:
        self._send_all(("DELETE", path(kind, self._namespace, name), None) for name in names)

    @contextmanager
    def watch(self, kind: str, **selectors: str) -> Iterator[Watch]:
        """What happens from now on."""
        watch = Watch(kind)
        response = self._run(self._stream(path(kind, self._namespace), selectors))
        following = asyncio.run_coroutine_threadsafe(watch.follow(aiter(response.content)), self._loop)
        try:
            yield watch
            watch.check()
        finally:
            following.cancel()
            self._loop.call_soon_threadsafe(response.close)

    async def _open(self) -> None:
        self._api, self._streams = (
            aio.AsyncClient(self._access),
            aiohttp.ClientSession(**aio.session_options(self._access)),
        )

    async def _stream(self, where: str, selectors: dict[str, str]) -> aiohttp.ClientResponse:
        now = await self._api.request("GET", where, params=selectors | {"limit": "1"})
        return await self._streams.get(
            self._access.server + where,
            params=selectors | {"watch": "true", "resourceVersion": now["metadata"]["resourceVersion"]},
            timeout=aiohttp.ClientTimeout(),
            read_bufsize=2**21,  # an event is one line
            raise_for_status=True,
        )

    def _send_all(self, requests: Iterator[tuple[str, str, Json | None]]) -> None:
        async def writer() -> None:
            for request in requests:
                await self._api.request(*request, within=_PATIENCE)

        async def writers() -> None:
            await asyncio.gather(*(writer() for _ in range(_WRITERS)))

        self._run(writers())

    def _run(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

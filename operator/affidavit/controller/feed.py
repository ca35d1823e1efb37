"""One kind's lists and events, on their way from the API server through kopf to the engine.

kopf says neither when a list is complete nor what it no longer holds, calls its handlers in order for each object
only, and stops for good at most errors. So a Feed reads each reply first. It takes the lists itself, puts the events
back in order, and shows kopf every failure as one from which it starts over with a list.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Collection
from typing import Any, Protocol

import aiohttp
import orjson

from affidavit.api.base import Json
from affidavit.controller.progress import Progress, Wait
from affidavit.kube import aio, wire
from affidavit.kube.errors import ApiError
from affidavit.kube.paths import path

log = logging.getLogger(__name__)

_LIST_AGAIN = b'{"type":"ERROR","object":{"code":410}}\n'
_BATCH = 64
_SLICE = 0.02
_GRACE = 3.0
_LASTING_REFUSAL = 8
_MAX_PAUSE = 5.0
_QUIET_WATCH = 1800.0
_MAX_PAGE_TIME = 60.0


class Receiver(Protocol):
    async def turn_to_list(self, kind: str, scope: str | None) -> None: ...

    def listed(self, raw: Json) -> None: ...

    def relisted(self, kind: str, scope: str | None, present: dict[str, Collection[str]], version: str) -> None: ...

    def event(self, raw: Json, *, deleted: bool) -> None: ...

    def locked_out(self, kind: str, scope: str | None) -> None: ...


class Feed:
    def __init__(self, kind: str, scope: str | None, receiver: Receiver, progress: Progress, period: int) -> None:
        """A watch that hangs looks like a quiet one, so the API server is asked to end each after `period` seconds."""
        self.kind, self.scope, self.path = kind, scope, path(kind, scope)
        self.listed = False
        self.refused = False
        """The last failure was a 403 or a 404, which another replica would get too."""
        self._receiver, self._progress, self._period = receiver, progress, period
        self._fresh_at = progress.now
        self._failures, self._cause = 0, ""
        self._present: dict[str, set[str]] = {}
        self._pages = self._most_pages = 0
        self._unpaged = False
        self._batch: dict[tuple[str, str, str], Json | None] = {}
        """The events that kopf has been given, in order, each None until its handler has been called."""
        self._handled = asyncio.Event()
        self._slice_ends = 0.0

    def wait(self) -> Wait:
        state = "no watch on" if self.listed else "not yet listed"
        return Wait(self._fresh_at, f"{state}: {self.path}" + (f" ({self._cause})" if self._cause else ""))

    def handle(self, event: Json) -> None:
        """kopf's handler has been called."""
        if (key := _key(event)) in self._batch:
            self._batch[key] = event
            if all(self._batch.values()):
                self._handled.set()

    async def answer(self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
        """Sends one of kopf's requests."""
        try:
            return await (self._watch if "watch" in request.url.query else self._list)(request, send)
        except Exception as error:
            await self._back_off(error)
            raise aiohttp.ClientPayloadError from error  # kopf starts the list over, or resumes the watch

    async def _list(self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
        continued = "continue" in request.url.query
        if not continued:
            await self._receiver.turn_to_list(self.kind, self.scope)
            self._present, self._pages = {}, 0
            if self._unpaged:
                request.url = request.url.without_query_params("limit")
        async with asyncio.timeout(min(self._period * (self._failures + 1) + _GRACE, _MAX_PAGE_TIME)):
            response = await send(request)
            content = await _read(response)
        if response.status != 200:
            # A list that outlasted its continue token might do so every time.
            self._unpaged = continued and response.status == 410
            raise ApiError.from_reply(response.status, response.reason or "", content)
        page = wire.decode(content)
        await self._take_page(page)
        # Given the items, kopf would start a task for each.
        return _with_body(response, _once(orjson.dumps({"metadata": page["metadata"]})))

    async def _take_page(self, page: Json) -> None:
        for item in wire.items_of(page):
            self._present.setdefault(item["metadata"]["namespace"], set()).add(item["metadata"]["name"])
            self._receiver.listed(item)
            await self._give_way()
        self._pages += 1
        if not page["metadata"].get("continue"):
            self._receiver.relisted(self.kind, self.scope, dict(self._present), page["metadata"]["resourceVersion"])
            self.listed, self._unpaged, self._present, self._most_pages = True, False, {}, 0
            self._fresh()
        elif self._pages > self._most_pages:  # a long list is progress, but not one that keeps starting over
            self._most_pages = self._pages
            self._fresh()

    async def _watch(self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
        request.url = request.url.update_query(timeoutSeconds=self._period)
        async with asyncio.timeout(self._period + _GRACE):
            response = await send(request)
            if response.status == 200:
                return _with_body(response, self._stream(response.content))
            content = await _read(response)
        await self._back_off(ApiError.from_reply(response.status, response.reason or "", content))
        response.status = 200
        return _with_body(response, _once(_LIST_AGAIN))

    async def _stream(self, content: aiohttp.StreamReader) -> AsyncIterator[bytes]:
        try:
            async for lines in _lines(content, self._period):
                events = [_event(line) for line in lines]
                self._batch = {_key(event): None for event in events if event["type"] != "BOOKMARK"}
                self._handled.clear()
                yield b"\n".join([*lines, b""])
                if self._batch:
                    await self._deliver()
                self._fresh()
        except Exception as error:
            await self._back_off(error)
            yield _LIST_AGAIN
        else:
            if self._failures:
                log.info("watching %s again", self.path)
            self._failures = 0
            self._fresh()

    async def _deliver(self) -> None:
        """kopf gets no more until then, so that a flood waits in the API server and no event is overtaken by a list."""
        async with asyncio.timeout(self._period + _GRACE):
            await self._handled.wait()
        events, self._batch = self._batch.values(), {}
        for event in filter(None, events):
            self._receiver.event(event["object"], deleted=event["type"] == "DELETED")
            await self._give_way()

    async def _give_way(self) -> None:
        """To passes, and to the renewal of the Lease."""
        if time.monotonic() > self._slice_ends:
            await asyncio.sleep(0)
            self._slice_ends = time.monotonic() + _SLICE

    def _fresh(self) -> None:
        self._fresh_at, self._cause, self.refused = self._progress.now, "", False

    async def _back_off(self, error: Exception) -> None:
        status = error.status if isinstance(error, ApiError) else None
        self._cause, self.refused = aio.cause_of(error), status in (403, 404)
        routine = status == 410 and not self._failures
        defect = not isinstance(error, ApiError | aiohttp.ClientError | OSError | ValueError)
        level = logging.DEBUG if routine else logging.WARNING
        log.log(level, "cannot watch %s: %s", self.path, self._cause, exc_info=defect and error)
        self._failures += 1
        if self.refused and self._failures > _LASTING_REFUSAL:
            self._receiver.locked_out(self.kind, self.scope)
        await asyncio.sleep(min(0.05 * 2 ** min(self._failures, 10), self._period / 4, _MAX_PAUSE))


async def _lines(content: aiohttp.StreamReader, period: float) -> AsyncIterator[list[bytes]]:
    """A stream's lines, in batches. Raises unless it lasts about `period`, and ends with a whole line."""
    began, rest = time.monotonic(), b""
    while True:
        async with asyncio.timeout(max(began + period - time.monotonic(), 0) + _GRACE):
            data = await content.readany()
        if not data:
            break
        *lines, rest = (rest + data).split(b"\n")
        for at in range(0, len(lines), _BATCH):
            yield lines[at : at + _BATCH]
    if rest or time.monotonic() < began + period / 2:
        raise ValueError("the watch was cut short")


def _event(line: bytes) -> Json:
    """Raises ApiError for an ERROR event, and ValueError for a line that is no event."""
    try:
        event = wire.decode(line)
        if event["type"] == "ERROR":
            raise ApiError(event["object"].get("code", 0), "Error", event["object"].get("message", ""))
        if event["type"] in ("ADDED", "MODIFIED", "DELETED", "BOOKMARK") and _key(event)[2].isdecimal():
            return event
    except (ValueError, LookupError, TypeError, AttributeError):
        pass
    raise ValueError("the watch sent a line that is no event")


def _key(event: Json) -> tuple[str, str, str]:
    meta = event["object"]["metadata"]
    return event["type"], meta.get("uid", ""), meta["resourceVersion"]


async def _read(response: aiohttp.ClientResponse) -> bytes:
    """Unlike `response.read`, this does not keep the content as the body that kopf will get."""
    try:
        return await response.content.read()
    except BaseException:
        response.close()
        raise


def as_empty(response: aiohttp.ClientResponse, *, watching: bool) -> aiohttp.ClientResponse:
    """Makes any reply into a list with nothing in it, or a watch on which nothing happens."""

    async def nothing() -> AsyncIterator[bytes]:
        await original.read()
        await asyncio.sleep(_QUIET_WATCH if watching else 0)
        yield b"" if watching else b'{"metadata":{"resourceVersion":"0"}}'

    response.status, original = 200, response.content
    return _with_body(response, nothing())


async def _once(content: bytes) -> AsyncIterator[bytes]:
    yield content


class _Body:
    """Stands in for a response's `content`."""

    def __init__(self, original: aiohttp.StreamReader, chunks: AsyncIterator[bytes]) -> None:
        self._original, self._chunks = original, chunks

    def iter_chunked(self, _: int) -> AsyncIterator[bytes]:
        return self._chunks

    async def read(self) -> bytes:
        return b"".join([chunk async for chunk in self._chunks])

    def __getattr__(self, name: str) -> Any:
        return getattr(self._original, name)


def _with_body(response: aiohttp.ClientResponse, chunks: AsyncIterator[bytes]) -> aiohttp.ClientResponse:
    response.content = _Body(response.content, chunks)  # type: ignore[assignment]
    return response

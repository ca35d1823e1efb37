"""An HTTPS relay in front of an API server, which makes chosen requests and watches fail."""

import asyncio
import json
import math
import ssl
import threading
from contextlib import suppress
from dataclasses import dataclass

import aiohttp
from aiohttp import web
from yarl import URL

_HOP_BY_HOP = {"host", "connection", "content-length", "transfer-encoding", "accept-encoding"}
_LOOK_EVERY = 0.02


@dataclass
class Fault:
    how: int | str
    verbs: tuple[str, ...]
    plural: str | None
    namespace: str | None
    times: float
    fired: int = 0

    def lift(self):
        self.times = 0


class ApiRelay:
    """It shows `certificate`, trusts `authority` (by default the same), and passes callers' tokens on."""

    def __init__(self, upstream, certificate, key, *, authority=None, host="127.0.0.1"):
        self.host = host
        self.requests = []
        """(verb, plural, namespace) of each request but dry runs."""
        self._upstream = upstream
        self._trust = ssl.create_default_context(cafile=authority or certificate)
        self._tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self._tls.load_cert_chain(certificate, key)
        self._faults = []
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self):
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._open(), self._loop).result()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._close(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def fail(self, how, verbs, plural=None, *, namespace=None, times=1):
        """Fails the next `times` matching requests, or with None all until the Fault is lifted.

        `verbs` are among "get list continue watch write", and `how` is then an HTTP status, "hang", or "empty" for
        a 200 that holds no list. The verb "stream" strikes watches that are open, and `how` is then the code of an
        ERROR event, "garble", "truncate", "end", "hang", or "hold" to send all events at once when it is lifted.
        """
        self._faults.append(Fault(how, tuple(verbs.split()), plural, namespace, math.inf if times is None else times))
        return self._faults[-1]

    def heal(self):
        for fault in self._faults:
            fault.lift()

    async def _open(self):
        connector = aiohttp.TCPConnector(ssl=self._trust, limit=0)
        self._session = aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout())
        application = web.Application(client_max_size=2**24)
        application.router.add_route("*", "/{path:.*}", self._relay)
        self._runner = web.AppRunner(application, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, self.host, 0, ssl_context=self._tls).start()
        self.port = self._runner.addresses[0][1]
        self.url = f"https://{self.host}:{self.port}"

    async def _close(self):
        await self._runner.cleanup()
        await self._session.close()

    def _strike(self, verb, plural, namespace):
        for fault in self._faults:
            aimed = verb in fault.verbs and fault.plural in (None, plural) and fault.namespace in (None, namespace)
            if aimed and fault.fired < fault.times:
                fault.fired += 1
                return fault
        return None

    async def _relay(self, request):
        verb, *place = _describe(request)
        if "dryRun" not in request.query:
            self.requests.append((verb, *place))
        if fault := self._strike(verb, *place):
            if fault.how == "hang":
                await asyncio.Future()
            status = 200 if fault.how == "empty" else fault.how
            return web.json_response(_status(status), status=status)
        url = URL(self._upstream + request.raw_path, encoded=True)
        headers = [(name, value) for name, value in request.headers.items() if name.lower() not in _HOP_BY_HOP]
        with suppress(aiohttp.ClientError, ConnectionError):
            body = await request.read() or None
            async with self._session.request(request.method, url, data=body, headers=headers) as reply:
                if verb == "watch" and reply.status == 200:
                    return await self._stream(request, reply, place)
                return web.Response(status=reply.status, body=await reply.read(), content_type=reply.content_type)
        if request.transport:
            request.transport.abort()
        return web.Response(status=502)

    async def _stream(self, request, reply, place):
        response = web.StreamResponse(headers={"Content-Type": "application/json"})
        await response.prepare(request)
        lines = b""
        while not reply.content.at_eof():
            with suppress(TimeoutError):
                async with asyncio.timeout(_LOOK_EVERY):
                    lines += await reply.content.readany()
            fault = self._strike("stream", *place)
            if fault and fault.how == "hold":
                while fault.times:  # noqa: ASYNC110 (another thread lifts it)
                    await asyncio.sleep(_LOOK_EVERY)
                lines += reply.content.read_nowait()
            elif fault:
                await _spoil(response, fault.how)
                break
            whole, end, lines = lines.rpartition(b"\n")
            if end:
                await response.write(whole + end)
        return response


async def _spoil(response, how):
    if how == "hang":
        await asyncio.Future()
    elif how == "garble":
        await response.write(b"<html>\xff Bad Gateway</html>\n")
    elif how == "truncate":
        await response.write(b'{"type":"MODIFIED","object":{"kind":')
    elif how != "end":
        await response.write(json.dumps({"type": "ERROR", "object": _status(how)}).encode() + b"\n")


def _status(code):
    return {"kind": "Status", "apiVersion": "v1", "metadata": {}, "code": code, "message": f"the relay says {code}"}


def _describe(request):
    """The request's verb, plural and namespace."""
    steps = request.path.split("/")[3 if request.path.startswith("/api/") else 4 :]
    namespace = None
    if len(steps) > 2 and steps[0] == "namespaces":
        namespace, steps = steps[1], steps[2:]
    if request.method != "GET":
        verb = "write"
    elif len(steps) != 1:
        verb = "get"
    else:
        verb = next((each for each in ("watch", "continue") if each in request.query), "list")
    return verb, steps[0] if steps else None, namespace

"""Watches, by kopf. Its handlers only hand events on, and write nothing to the objects."""

import asyncio
import logging
from collections.abc import Callable, Collection, Iterator
from typing import Any, NoReturn
from urllib.parse import urlsplit

import aiohttp
import kopf

from affidavit.api import names
from affidavit.controller.engine import Engine
from affidavit.controller.feed import Feed
from affidavit.controller.progress import Progress, Stalled, Wait
from affidavit.controller.provisioning import PROVISIONED
from affidavit.core.state.store import WATCHED
from affidavit.kube import aio
from affidavit.kube.access import Access
from affidavit.kube.errors import ApiError
from affidavit.kube.paths import api_version, plural

log = logging.getLogger(__name__)

_LABELS = {"Job": names.PROPOSAL, "Pod": names.PROPOSAL} | dict.fromkeys(PROVISIONED, names.SYSTEM)


class _NoDiffBase(kopf.DiffBaseStorage):
    """kopf would otherwise copy every object on every event, for change handlers that we do not have."""

    def build(self, **_: Any) -> Any:
        return {}

    def fetch(self, **_: Any) -> None:
        return None

    def store(self, **_: Any) -> None:
        return None


class Watches:
    def __init__(self, engine: Engine, access: Access, client: aio.AsyncClient, progress: Progress) -> None:
        self._engine, self._access, self._client, self._progress = engine, access, client, progress
        self._scopes: Collection[str | None] = engine.options.namespaces or (None,)
        period = min(int(progress.limit / 6), 10)
        periods = dict.fromkeys(WATCHED, period) | dict.fromkeys(PROVISIONED, 6 * period)
        self._feeds = {
            (kind, scope): Feed(kind, scope, engine, progress, periods[kind])
            for kind in periods
            for scope in self._scopes
        }
        prefix = urlsplit(access.server).path.rstrip("/")
        self._by_path = {prefix + feed.path: feed for feed in self._feeds.values()}
        # Passes need no watch on what is provisioned, which is checked every minute besides.
        self._needed = [feed for feed in self._feeds.values() if feed.kind in WATCHED]

    def trouble(self) -> str | None:
        lacking = [feed for feed in self._needed if not feed.listed or self._progress.overdue(feed.wait())]
        return "; ".join(feed.wait().cause for feed in lacking) or None

    def waits(self) -> Iterator[Wait]:
        """One of several namespaces may have been deleted, with our rights there. The others' terms must still end."""
        refusing = {feed.scope for feed in self._needed if feed.refused}
        spared = refusing if len(refusing) < len(self._scopes) else ()
        return (feed.wait() for feed in self._needed if feed.scope not in spared)

    async def run(self, on_start: Callable[[], None]) -> NoReturn:
        await self._wait_for_crds()
        registry, stopping = kopf.OperatorRegistry(), asyncio.Event()
        for kind in (*WATCHED, *PROVISIONED):
            kopf.on.event(*_resource(kind), id=kind, param=kind, registry=registry)(self._on_event)

        @kopf.on.login(registry=registry)
        async def log_in(**_: Any) -> Any:
            session = aio.session(self._access, self._route)
            return kopf.AiohttpSession(server=self._access.server, aiohttp_session=session)

        @kopf.on.cleanup(registry=registry)
        async def clean_up(**_: Any) -> None:
            stopping.set()

        namespaces = self._engine.options.namespaces
        spawned = await kopf.spawn_tasks(
            registry=registry, settings=_settings(), standalone=True, clusterwide=not namespaces, namespaces=namespaces
        )
        on_start()
        running = kopf.run_tasks(spawned)
        # Once it has begun to stop, it may never return.
        tasks = [asyncio.create_task(each) for each in (running, stopping.wait())]
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        if tasks[0].done():
            tasks[0].result()
        raise Stalled("kopf has stopped")

    async def _wait_for_crds(self) -> None:
        """kopf looks for them once, and only warns if they are missing."""
        ours = {plural(kind) for kind in WATCHED if api_version(kind) == names.API_VERSION}
        while True:
            try:
                served = await self._client.request("GET", f"/apis/{names.API_VERSION}")
                if ours <= {each["name"] for each in served["resources"]}:
                    return
                log.warning("waiting for the CRDs to be installed")
            except ApiError as error:
                log.warning("waiting for the CRDs: %s", error)
            await asyncio.sleep(2)

    async def _on_event(self, event: Any, param: Any = None, **_: Any) -> None:
        self._feeds[param, self._engine.options.scope_of(event["object"]["metadata"]["namespace"])].handle(event)

    async def _route(self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
        if feed := self._by_path.get(request.url.path):
            return await feed.answer(request, send)
        response = await send(request)
        if response.status != 200:
            # This is discovery. kopf would take a 404 for an empty group, and drop its credentials for good at a 401.
            response.close()
            raise aiohttp.ClientConnectionError(f"the API server answered {response.status}")
        return response


def _resource(kind: str) -> tuple[str, str, str]:
    group, _, version = api_version(kind).rpartition("/")
    return group, version, plural(kind)


def _settings() -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.scanning.disabled = True
    settings.posting.enabled = False
    settings.persistence.finalizer = f"{names.GROUP}/unused"  # kopf strips its own from objects, others' included
    settings.persistence.diffbase_storage = _NoDiffBase()
    settings.queueing.idle_timeout = 0.1
    settings.watching.chunk_size = 100
    settings.watching.inactivity_timeout = 3600  # each Feed times its own
    settings.networking.request_timeout = 90
    settings.networking.connect_timeout = 5
    settings.networking.error_backoffs = [1] * 3600  # by default it gives up on discovery after a minute
    for kind, label in _LABELS.items():
        settings.watching.label_selectors[_resource(kind)] = label
    return settings

"""All of the feeds: one for each kind in each namespace that is served, or for the whole cluster."""

from collections.abc import Collection, Iterator
from urllib.parse import urlsplit

import aiohttp

from affidavit.api.base import Json
from affidavit.controller.engine import Engine
from affidavit.controller.feed import Feed, as_empty
from affidavit.controller.progress import Progress, Wait
from affidavit.controller.provisioning import PROVISIONED
from affidavit.core.state.store import WATCHED
from affidavit.kube.access import Access
from affidavit.kube.paths import path


class Watches:
    def __init__(self, engine: Engine, access: Access, progress: Progress) -> None:
        self._options, self._progress = engine.options, progress
        self._scopes: Collection[str | None] = engine.options.namespaces or (None,)
        period = min(int(progress.limit / 6), 10)
        periods = dict.fromkeys(WATCHED, period) | dict.fromkeys(PROVISIONED, 6 * period)
        feeds = (Feed(kind, scope, engine, progress, periods[kind]) for kind in periods for scope in self._scopes)
        asking = engine.options.request_namespaces
        requests = (Feed("AccessRequest", scope, engine, progress, period) for scope in asking)
        self._feeds = {(feed.kind, feed.scope): feed for feed in (*feeds, *requests)}
        prefix = urlsplit(access.server).path.rstrip("/")
        self._by_path = {prefix + feed.path: feed for feed in self._feeds.values()}
        self._unserved = {prefix + path(kind, scope) for kind in periods for scope in asking} - self._by_path.keys()
        self._version = f"{prefix}/version"
        # Passes need no watch on what is provisioned, which is checked every minute besides. A team's namespace may go.
        self._needed = [feed for feed in self._feeds.values() if feed.kind in WATCHED and feed.scope not in asking]

    def trouble(self) -> str | None:
        lacking = [feed for feed in self._needed if not feed.listed or self._progress.overdue(feed.wait())]
        return "; ".join(feed.wait().cause for feed in lacking) or None

    def waits(self) -> Iterator[Wait]:
        """One of several namespaces may have been deleted, with our rights there. The others' terms must still end."""
        refusing = {feed.scope for feed in self._needed if feed.refused}
        spared = refusing if len(refusing) < len(self._scopes) else ()
        return (feed.wait() for feed in self._needed if feed.scope not in spared)

    def handle(self, kind: str, event: Json) -> None:
        self._feeds[kind, self._options.scope_of(event["object"]["metadata"]["namespace"])].handle(event)

    async def route(self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
        if feed := self._by_path.get(request.url.path):
            return await feed.answer(request, send)
        if request.url.path in self._unserved:  # kopf watches every kind in every namespace that it is given
            watching, request.url = "watch" in request.url.query, request.url.with_path(self._version)
            return as_empty(await send(request), watching=watching)
        response = await send(request)
        if response.status != 200:
            # This is discovery. kopf would take a 404 for an empty group, and drop its credentials for good at a 401.
            response.close()
            raise aiohttp.ClientConnectionError(f"the API server answered {response.status}")
        return response

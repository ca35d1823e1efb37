"""The operator's API client: plain dicts over aiohttp, which kopf's watches share."""

import json
from collections.abc import Mapping

import aiohttp
import orjson

from affidavit.api.base import Json
from affidavit.kube.access import Access
from affidavit.kube.errors import ApiError

MERGE_PATCH = "application/merge-patch+json"

_TIMEOUT = 15.0
_PAGE = 500


def session(access: Access, *middlewares: aiohttp.ClientMiddlewareType) -> aiohttp.ClientSession:
    async def log_in(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
        if credentials := access.authorization():
            request.headers["Authorization"] = credentials
        if access.user:
            request.headers["Impersonate-User"] = access.user
            request.headers.extend(("Impersonate-Group", group) for group in access.groups)
        request.server_hostname = access.tls_name
        return await send(request)

    return aiohttp.ClientSession(
        # When a request times out on a dead connection, the idle ones that died with it have been dropped.
        connector=aiohttp.TCPConnector(ssl=access.tls, limit=0, keepalive_timeout=_TIMEOUT),
        headers={"User-Agent": "affidavit"},
        proxy=access.proxy,
        middlewares=(*middlewares, log_in),
    )


class AsyncClient:
    """It repeats nothing by itself: whoever asked knows whether that is safe."""

    def __init__(self, access: Access) -> None:
        self._server = access.server.rstrip("/")
        self._session = session(access)

    async def close(self) -> None:
        await self._session.close()

    async def request(
        self,
        method: str,
        path: str,
        body: Json | bytes | None = None,
        *,
        params: Mapping[str, str] | None = None,
        content_type: str = "application/json",
        within: float = _TIMEOUT,
    ) -> Json:
        """Raises ApiError."""
        data = orjson.dumps(body) if isinstance(body, dict) else body
        try:
            async with self._session.request(
                method,
                self._server + path,
                data=data,
                params=params,
                headers={"Content-Type": content_type} if data else None,
                timeout=aiohttp.ClientTimeout(total=within),
                allow_redirects=False,
            ) as response:
                content = await response.read()
            if response.status >= 300:
                raise ApiError.from_reply(response.status, response.reason or "", content)
            reply = decode(content)
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise ApiError(0, "NoAnswer", f"the API server did not answer: {cause_of(error)}") from None
        return reply

    async def list(self, path: str, **selectors: str) -> Json:
        """All pages as one list, whose items each have their `kind`."""
        items: list[Json] = []
        params = selectors | {"limit": str(_PAGE)}
        while True:
            page = await self.request("GET", path, params=params)
            items += items_of(page)
            if not (token := page["metadata"].get("continue")):
                return {"metadata": page["metadata"], "items": items}
            params["continue"] = token


def decode(content: bytes) -> Json:
    """The API server takes objects nested ten times deeper than orjson does. One such must not hide a whole list."""
    try:
        decoded: Json = orjson.loads(content)
    except orjson.JSONDecodeError:
        decoded = json.loads(content)
    return decoded


def items_of(page: Json) -> list[Json]:
    """Raises ApiError for what is not a list, such as a proxy's own reply. It must not read as an empty one."""
    if not (str(page.get("kind")).endswith("List") and page.get("metadata", {}).get("resourceVersion")):
        raise ApiError(0, "NoAnswer", "the API server's reply is not a list")
    items: list[Json] = page.get("items") or []
    for item in items:
        item.setdefault("kind", page["kind"].removesuffix("List"))
    return items


def cause_of(error: Exception) -> str:
    return str(error) or type(error).__name__

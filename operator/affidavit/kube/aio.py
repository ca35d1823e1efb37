"""The official package's asynchronous client on plain dicts, for the operator. kopf's watches log in the same way."""

from collections.abc import Mapping
from urllib.parse import urlencode

import aiohttp
from kubernetes.aio.client import ApiClient, Configuration

from affidavit.api.base import Json
from affidavit.kube import wire
from affidavit.kube.access import Access
from affidavit.kube.errors import ApiError

_TIMEOUT = 15.0


def session_options(access: Access, *middlewares: aiohttp.ClientMiddlewareType) -> Json:
    async def log_in(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
        request.headers.popall("User-Agent", None)  # it names the field manager
        request.headers.extend(list(access.headers()))
        request.server_hostname = access.settings.tls_server_name
        response = await send(request)
        response.status = 502 if 300 <= response.status < 400 else response.status  # a redirect would get the token
        return response

    # When a request times out on a dead connection, the idle ones that died with it have been dropped.
    connector = aiohttp.TCPConnector(ssl=access.tls, limit=0, keepalive_timeout=_TIMEOUT)
    return {"connector": connector, "proxy": access.proxy, "trust_env": False, "middlewares": (*middlewares, log_in)}


class AsyncClient:
    """It repeats nothing by itself: whoever asked knows whether that is safe."""

    def __init__(self, access: Access) -> None:
        settings = Configuration(access.server)
        settings.client_session_kwargs = session_options(access)
        self._server, self._api = access.server, ApiClient(settings)

    async def close(self) -> None:
        await self._api.close()
        await self._api.configuration.client_session_kwargs["connector"].close()

    async def request(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        *,
        params: Mapping[str, str] | None = None,
        content_type: str = wire.JSON,
        within: float = _TIMEOUT,
    ) -> Json:
        """Raises ApiError."""
        url, timeout = self._server + path + (f"?{urlencode(params)}" if params else ""), aiohttp.ClientTimeout(within)
        data = wire.as_yaml(body) if body and content_type == wire.APPLY else body
        try:
            reply = await self._api.call_api(method, url, {"Content-Type": content_type}, data, None, timeout)
            if reply.status >= 300:
                raise ApiError.from_reply(reply.status, reply.reason or "", await reply.read())
            return wire.decode(await reply.read())
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise ApiError(0, "NoAnswer", f"the API server did not answer: {cause_of(error)}") from None

    async def list(self, path: str, **selectors: str) -> Json:
        """All pages as one list, whose items each have their `kind`."""
        items: list[Json] = []
        params = selectors | {"limit": "500"}
        while True:
            page = await self.request("GET", path, params=params)
            items += wire.items_of(page)
            if not (token := page["metadata"].get("continue")):
                return {"metadata": page["metadata"], "items": items}
            params["continue"] = token


def cause_of(error: Exception) -> str:
    return str(error) or type(error).__name__

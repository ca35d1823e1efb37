"""The official package's client on plain dicts. Paths come from `paths`. It raises only ApiError."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from typing import Any, Self
from urllib.parse import urlencode

import urllib3
from kubernetes.client import ApiClient, ApiException, Configuration

from affidavit.api.base import Json
from affidavit.kube import access, wire
from affidavit.kube.errors import ApiError as ApiError
from affidavit.kube.proxies import proxy_for

Params = Mapping[str, str | int | None]

TIMEOUT = 30.0
CACHED = "1"
"""Lists from the API server's cache, which may be a moment behind. From etcd it would decode every object first."""
_METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
# Only a 429, which says that nothing was done, is sent again.
_RETRIES: Json = {"total": 3, "connect": False, "read": False, "other": 0, "redirect": False, "allowed_methods": None}
_RETRIES |= {"status_forcelist": [429], "raise_on_status": False, "respect_retry_after_header": False}


def connect(
    kubeconfig: str | None = None, context: str | None = None, as_user: str | None = None, groups: Sequence[str] = ()
) -> "Client":
    return Client(access.discover(kubeconfig, context, as_user, groups))


class Client:
    """Safe to share between threads."""

    def __init__(self, way_in: access.Access) -> None:
        self.server, self.namespace, self._access = way_in.server, way_in.namespace, way_in
        given, retries = way_in.settings, urllib3.Retry(backoff_factor=0.5, **_RETRIES)
        same = {name: getattr(given, name) for name in ("host", "verify_ssl", "tls_server_name")}
        self._proxy = proxy_for(self.server, way_in.proxy)
        try:
            self._api = ApiClient(Configuration(retries=retries, proxy=self._proxy, no_proxy="", **same))
        except (ValueError, urllib3.exceptions.HTTPError):  # its message would quote the proxy's password
            raise ApiError(0, access.NOT_CONFIGURED, "the proxy is no http, https or socks5 URL") from None
        self._api.rest_client.pool_manager.connection_pool_kw["ssl_context"] = way_in.tls

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._api.close()

    def request(self, method: str, path: str, body: Any = None, *, params: Params | None = None, **how: Any) -> Json:
        """`how` may give the `content_type`, what to `accept`, and a `timeout`."""
        with self.send(method, path, body, params, **how) as response:
            return wire.decode(response.read() or b"{}")

    def get(self, path: str) -> Json:
        return self.request("GET", path)

    def find(self, path: str) -> Json | None:
        """Like `get`, with None for what does not exist."""
        try:
            return self.get(path)
        except ApiError as error:
            if error.status != 404:
                raise
        return None

    def pages(
        self,
        path: str,
        *,
        limit: int = 500,
        metadata_only: bool = False,
        at: str | None = None,
        after: str | None = None,
        **select: str | None,
    ) -> Iterator[Json]:
        """The pages of one consistent list, selected by `labels` or `fields`.

        `at` is a resourceVersion of the past, or CACHED. `after` is an earlier page's `metadata.continue`.
        """
        asked: Json = _selectors(**select) | {"limit": limit}
        match = "NotOlderThan" if at == CACHED else "Exact"
        params = asked | (
            {"resourceVersion": at, "resourceVersionMatch": match} if at and not after else {"continue": after}
        )
        while True:
            page = self.request("GET", path, params=params, accept=_METADATA_ONLY if metadata_only else wire.JSON)
            yield page | {"items": wire.items_of(page)}
            params = asked | {"continue": page["metadata"].get("continue")}
            if not params["continue"]:
                return

    def list(self, path: str, **select: Any) -> list[Json]:
        return [item for page in self.pages(path, **select) for item in page["items"]]

    def watch(self, path: str, version: str, seconds: int, **select: Any) -> Iterator[tuple[str, Json]]:
        """(ADDED | MODIFIED | DELETED, object). A version that is too old raises status 410, and a stall status 0."""
        accept = _METADATA_ONLY.replace("List", "") if select.pop("metadata_only", False) else wire.JSON
        params: Json = {"allowWatchBookmarks": "true" if select.pop("bookmarks", False) else None}
        params |= _selectors(**select) | {"watch": "true", "resourceVersion": version, "timeoutSeconds": seconds}
        with self.send("GET", path, None, params, accept=accept, timeout=seconds + 5) as response:
            for event in map(wire.decode, response):
                found = event["object"]
                if event["type"] == "ERROR":
                    raise ApiError(found.get("code", 500), found.get("reason", ""), found.get("message", ""))
                yield event["type"], found

    def create(self, path: str, body: Json | bytes, *, dry_run: bool = False) -> Json:
        """`path` is the collection's."""
        return self.request("POST", path, body, params={"dryRun": "All" if dry_run else None})

    def replace(self, path: str, body: Json | bytes) -> Json:
        return self.request("PUT", path, body)

    def patch(self, path: str, body: Json, *, dry_run: bool = False) -> Json:
        """A JSON merge patch. A `metadata.resourceVersion` in it is a precondition."""
        params = {"dryRun": "All" if dry_run else None}
        return self.request("PATCH", path, body, params=params, content_type=wire.MERGE_PATCH)

    def delete(self, path: str, *, uid: str | None = None, version: str | None = None, dry_run: bool = False) -> Json:
        """A `uid` or `version` that is not the object's raises status 409."""
        preconditions = {name: value for name, value in (("uid", uid), ("resourceVersion", version)) if value}
        options = {"propagationPolicy": "Background", "preconditions": preconditions, "dryRun": ["All"] * dry_run}
        return self.request("DELETE", path, options)

    @contextmanager
    def send(self, method: str, path: str, body: Any, params: Params | None, **how: Any) -> Iterator[Any]:
        """The reply, not yet read."""
        content_type, timeout = how.get("content_type", wire.JSON), how.get("timeout", TIMEOUT)
        body = json.loads(body) if isinstance(body, bytes) else body  # the library encodes it itself
        body = wire.as_yaml(body) if content_type == wire.APPLY else body
        query = urlencode({name: value for name, value in (params or {}).items() if value is not None})
        headers = urllib3.HTTPHeaderDict({"Accept": how.get("accept", wire.JSON), "Content-Type": content_type})
        try:
            headers.extend((name, value.encode().decode("latin-1")) for name, value in self._access.headers())
            if any("\n" in value or "\r" in value for value in headers.values()):
                # The library's own message would quote the header, which may be the token.
                raise ApiError(0, access.NOT_CONFIGURED, "the token or user name cannot go in an HTTP header")
            url = self.server + path + (query and f"?{query}")
            reply = self._api.call_api(method, url, headers, body, None, (min(timeout, 10), timeout))
            with closing(reply.response):
                if reply.status >= 300:
                    raise ApiError.from_reply(reply.status, reply.reason, reply.read())
                yield reply.response
        except (urllib3.exceptions.HTTPError, ApiException, OSError) as error:
            raise self._no_answer(getattr(error, "reason", None) or error) from None
        except ValueError:
            raise ApiError(0, "NoAnswer", f"the answer from {self.server} is not JSON") from None

    def _no_answer(self, cause: object) -> ApiError:
        where = f"the API server at {self.server}"
        where += f" through the proxy {self._proxy.rpartition('@')[2]}" if self._proxy else ""
        # A refusal too, or a name that is not known.
        if isinstance(cause, urllib3.exceptions.ConnectTimeoutError | urllib3.exceptions.ProxyError):
            return ApiError(0, "Unreachable", f"cannot reach {where}: {cause.__cause__ or cause}")
        return ApiError(0, "NoAnswer", f"no answer from {where}: {cause}")


def _selectors(labels: str | None = None, fields: str | None = None) -> Json:
    return {"labelSelector": labels, "fieldSelector": fields}

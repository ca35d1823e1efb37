"""A small synchronous client for the Kubernetes API, on plain dicts. Paths come from `paths`."""

import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Self

import httpx
import orjson

from affidavit.kube import access
from affidavit.kube.errors import ApiError

__all__ = ["ApiError", "Client", "connect", "from_kubeconfig_text", "in_cluster"]

Json = dict[str, Any]
Params = Mapping[str, str | int | None]

TIMEOUT = 30.0
_JSON = "application/json"
_APPLY = "application/apply-patch+yaml"
_METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
_THROTTLED_TRIES = 4
# The server reads an applied object as YAML, which refuses these or takes them for line breaks, where JSON does not.
_NOT_YAML = re.compile(r"[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


def as_yaml(json: bytes) -> bytes:
    return _NOT_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", json.decode()).encode()


def connect(
    kubeconfig: str | None = None,
    context: str | None = None,
    as_user: str | None = None,
    as_groups: Sequence[str] = (),
    *,
    timeout: float = TIMEOUT,
) -> "Client":
    """Finds the cluster as kubectl does, the pod's own last. Like everything here, it raises only ApiError."""
    found = access.discover(kubeconfig, context)
    return Client(replace(found, user=as_user, groups=tuple(as_groups)) if as_user or as_groups else found, timeout)


def in_cluster(*, timeout: float = TIMEOUT) -> "Client":
    return Client(access.in_cluster(), timeout)


def from_kubeconfig_text(text: str, context: str | None = None, *, timeout: float = TIMEOUT) -> "Client":
    return Client(access.from_text(text, context), timeout)


class Client:
    """Safe to share between threads."""

    def __init__(self, way_in: access.Access, timeout: float = TIMEOUT) -> None:
        self.server = way_in.server
        self.namespace = way_in.namespace
        self.timeout = timeout
        self._access = way_in
        self._http = httpx.Client(
            base_url=way_in.server,
            verify=way_in.tls,
            proxy=way_in.proxy,
            limits=httpx.Limits(keepalive_expiry=85),  # the API server closes an idle connection after 90 s
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def request(
        self,
        method: str,
        path: str,
        body: Json | Sequence[Any] | bytes | None = None,
        *,
        params: Params | None = None,
        content_type: str = _JSON,
        accept: str = _JSON,
        timeout: float | None = None,
    ) -> Json:
        """One request. Only a 429, which says that nothing was done, is sent again."""
        content = body if body is None or isinstance(body, bytes) else orjson.dumps(body)
        if content and content_type == _APPLY:
            content = as_yaml(content)
        headers = {"Accept": accept, "Content-Type": content_type}
        with self._send(method, path, content, params, headers, timeout or self.timeout) as response:
            reply: Json = orjson.loads(response.read() or b"{}")
            return reply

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
        labels: str | None = None,
        fields: str | None = None,
        limit: int = 500,
        metadata_only: bool = False,
    ) -> Iterator[Json]:
        """The pages of one consistent list. Each has `items`, and the list's version in `metadata.resourceVersion`."""
        params: Json = {"labelSelector": labels, "fieldSelector": fields, "limit": limit}
        while True:
            page = self.request("GET", path, params=params, accept=_METADATA_ONLY if metadata_only else _JSON)
            if "items" not in page:  # a proxy's own reply must not read as an empty list
                raise ApiError(0, "NoAnswer", f"the answer from {self.server} is not a list")
            page["items"] = page["items"] or []
            yield page
            params["continue"] = page.get("metadata", {}).get("continue")
            if not params["continue"]:
                return

    def list(
        self, path: str, *, labels: str | None = None, fields: str | None = None, metadata_only: bool = False
    ) -> list[Json]:
        pages = self.pages(path, labels=labels, fields=fields, metadata_only=metadata_only)
        return [item for page in pages for item in page["items"]]

    def watch(
        self,
        path: str,
        *,
        version: str | None = None,
        labels: str | None = None,
        fields: str | None = None,
        seconds: int = 60,
        metadata_only: bool = False,
    ) -> Iterator[tuple[str, Json]]:
        """(ADDED | MODIFIED | DELETED, object) for `seconds`. Without a version, what exists comes first, as ADDED.

        A version that is too old raises status 410, and a connection that has stalled raises status 0.
        """
        params: Params = {
            "watch": "true",
            "resourceVersion": version,
            "labelSelector": labels,
            "fieldSelector": fields,
            "timeoutSeconds": seconds,
        }
        headers = {"Accept": _METADATA_ONLY.replace("List", "") if metadata_only else _JSON}
        with self._send("GET", path, None, params, headers, seconds + 5) as response:
            pending = b""
            # Not iter_lines, which also splits at the Unicode line separators that a JSON string may hold.
            for chunk in response.iter_bytes():
                *lines, pending = (pending + chunk).split(b"\n")
                for event in map(orjson.loads, lines):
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
        return self.request("PATCH", path, body, params=params, content_type="application/merge-patch+json")

    def apply(self, path: str, body: Json, *, manager: str, force: bool = False, dry_run: bool = False) -> Json:
        """Server-side apply."""
        params = {"fieldManager": manager, "force": "true" if force else None, "dryRun": "All" if dry_run else None}
        return self.request("PATCH", path, body, params=params, content_type=_APPLY)

    def delete(
        self, path: str, *, uid: str | None = None, version: str | None = None, propagation: str = "Background"
    ) -> Json:
        """A `uid` or `version` that is not the object's raises status 409."""
        preconditions = {name: value for name, value in (("uid", uid), ("resourceVersion", version)) if value}
        return self.request("DELETE", path, {"propagationPolicy": propagation, "preconditions": preconditions})

    @contextmanager
    def _send(
        self,
        method: str,
        path: str,
        content: bytes | None,
        params: Params | None,
        headers: Mapping[str, str],
        timeout: float,
    ) -> Iterator[httpx.Response]:
        try:
            request = self._http.build_request(
                method,
                path,
                content=content,
                params={name: value for name, value in (params or {}).items() if value is not None} or None,
                headers=[(name.encode(), value.encode()) for name, value in (*headers.items(), *self._identity())],
                timeout=httpx.Timeout(timeout, connect=min(timeout, 10)),
                extensions={"sni_hostname": self._access.tls_name} if self._access.tls_name else None,
            )
            response = self._unthrottled(request)
            try:
                if not response.is_success:
                    raise ApiError.from_reply(response.status_code, response.reason_phrase, response.read())
                yield response
            finally:
                response.close()
        except httpx.LocalProtocolError:
            # Its message would quote the header, which may be the token.
            raise ApiError(0, access.NOT_CONFIGURED, "the token or user name cannot go in an HTTP header") from None
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            raise ApiError(0, "Unreachable", f"cannot reach the API server at {self.server}: {error}") from None
        except (httpx.HTTPError, OSError) as error:
            raise ApiError(0, "NoAnswer", f"no answer from the API server at {self.server}: {error}") from None
        except orjson.JSONDecodeError:
            raise ApiError(0, "NoAnswer", f"the answer from {self.server} is not JSON") from None

    def _unthrottled(self, request: httpx.Request) -> httpx.Response:
        for _ in range(_THROTTLED_TRIES - 1):
            response = self._http.send(request, stream=True)
            if response.status_code != 429:
                return response
            response.close()
            wait = response.headers.get("Retry-After", "")
            time.sleep(min(int(wait), 5) if wait.isdecimal() else 1)
        return self._http.send(request, stream=True)

    def _identity(self) -> Iterator[tuple[str, str]]:
        yield "User-Agent", "affidavit"
        if authorization := self._access.authorization():
            yield "Authorization", authorization.strip()
        if self._access.user:
            yield "Impersonate-User", self._access.user
        for group in self._access.groups:
            yield "Impersonate-Group", group

"""Sends the core's requests to the API server."""

import asyncio
import time
from contextlib import nullcontext

from affidavit.api.base import Json
from affidavit.controller.guards import missing_guards
from affidavit.controller.slots import Slots
from affidavit.core.model.effects import Create, Delete, Fetch, Patch
from affidavit.core.performing import Canaries, Reply, Request
from affidavit.kube.aio import AsyncClient
from affidavit.kube.errors import ApiError
from affidavit.kube.paths import path
from affidavit.kube.wire import MERGE_PATCH

_SHARE_CANARIES_FOR = 1.0


class Gateway:
    def __init__(self, client: AsyncClient, slots: Slots) -> None:
        self._client, self._slots = client, slots
        self._canaries: dict[str, tuple[float, asyncio.Task[list[str]]]] = {}

    async def send(self, namespace: str, request: Request, *, urgent: bool) -> Reply:
        """An urgent request waits for no slot. The core limits how many one system has under way."""
        try:
            async with nullcontext() if urgent else self._slots.take(namespace):
                return Reply(200, await self._send(namespace, request))
        except ApiError as error:
            return Reply(503 if error.kind_is_unknown else error.status, {"message": str(error)})

    async def _send(self, namespace: str, request: Request) -> Json:
        client = self._client
        match request:
            case Create():
                return await client.request("POST", path(request.kind, namespace), request.body)
            case Patch(kind, name, body, status):
                where = _path(kind, namespace, name) + ("/status" if status else "")
                return await client.request("PATCH", where, body, content_type=MERGE_PATCH)
            case Delete(kind, name, uid, version):
                # Without a policy, deleting a Job would orphan its pods.
                options = {"propagationPolicy": "Background", "preconditions": {"uid": uid, "resourceVersion": version}}
                return await client.request("DELETE", _path(kind, namespace, name), options)
            case Fetch(kind, None, field):
                return await client.list(path(kind, namespace), **({"fieldSelector": "=".join(field)} if field else {}))
            case Fetch(kind, str(name)):
                return await client.request("GET", _path(kind, namespace, name))
            case Canaries(str(requests_in)):
                return {"missing": await missing_guards(client, requests_in, on_requests=True)}
        return {"missing": await self._try_guards(namespace)}

    async def _try_guards(self, namespace: str) -> list[str]:
        """Proposals that start together share one try."""
        now = time.monotonic()
        self._canaries = {name: each for name, each in self._canaries.items() if now - each[0] < _SHARE_CANARIES_FOR}
        if namespace not in self._canaries:
            self._canaries[namespace] = now, asyncio.create_task(missing_guards(self._client, namespace))
        return await asyncio.shield(self._canaries[namespace][1])


def _path(kind: str, namespace: str, name: str) -> str:
    elsewhere, _, name = name.rpartition("/")
    return path(kind, None if kind == "Namespace" else elsewhere or namespace, name)

"""Leader election. It saves work and conflicts; safety rests on the preconditions of single writes.

The official client's asynchronous election goes on leading after its Lease has expired, so it is not used.
"""

import asyncio
import logging
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime

from affidavit.api.base import Json
from affidavit.controller.options import Options
from affidavit.controller.progress import Progress, Stalled, Wait
from affidavit.kube.aio import AsyncClient
from affidavit.kube.errors import ApiError
from affidavit.kube.paths import api_version, path

log = logging.getLogger(__name__)

DURATION = 12
_RENEW_EVERY = 3.0
_RETRY_EVERY = 1.0
_LEAD_FOR = 10.0


class Lease:
    def __init__(self, client: AsyncClient, options: Options, leading: asyncio.Event, progress: Progress) -> None:
        self._client, self._options, self._leading, self._progress = client, options, leading, progress
        self._path = path("Lease", options.lease_namespace, options.lease_name)
        self._held: Json | None = None
        self._ever_led = False
        self._lapse: asyncio.TimerHandle | None = None
        self._seen = "", 0.0
        """The Lease's version, and since when by our own clock. Its holder's clock is not trusted."""
        self._written = 0
        """The Lease's version after our last write."""
        self._untroubled_at = 0.0
        self.trouble: str | None = "the Lease has not been read yet"
        self.reachable = True
        """The API server answered the last try, if only with a refusal."""

    def waits(self) -> Iterator[Wait]:
        """A replica that may not have the Lease makes no passes, and is no standby either."""
        if self.reachable and self.trouble:
            yield Wait(self._untroubled_at, self.trouble)

    async def run(self) -> None:
        """Returns when another replica has taken the lead from this one."""
        while True:
            began = asyncio.get_running_loop().time()
            try:
                won = await self._try()
                self.trouble, self.reachable = None, True
            except ApiError as error:
                won, self._held = None, None
                self.reachable = 400 <= error.status < 500 and error.status != 429
                self.trouble = None if error.status == 409 else f"cannot keep the Lease: {error}"
                log.log(logging.WARNING if self.trouble else logging.DEBUG, "cannot keep the Lease: %s", error)
            if not self.trouble:
                self._untroubled_at = self._progress.now
            if self._held:
                self._written = int(self._held["metadata"]["resourceVersion"])
            if won:
                self._lead_until(began + _LEAD_FOR)
            elif won is False and self._ever_led:
                self._leading.clear()
                log.warning("another replica has taken the lead")
                return
            await asyncio.sleep(_RENEW_EVERY if won else _RETRY_EVERY)

    async def release(self) -> None:
        self._leading.clear()
        with suppress(ApiError):
            lease = await self._client.request("GET", self._path, within=2)
            if lease["spec"].get("holderIdentity") == self._options.identity:
                lease["spec"]["holderIdentity"] = ""
                await self._client.request("PUT", self._path, lease, within=2)

    def _lead_until(self, moment: float) -> None:
        if not self._ever_led:
            log.info("leading as %s", self._options.identity)
        if self._lapse:
            self._lapse.cancel()
        self._ever_led = True
        self._leading.set()
        self._lapse = asyncio.get_running_loop().call_at(moment, self._leading.clear)

    async def _try(self) -> bool:
        options = self._options
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        mine = {"holderIdentity": options.identity, "leaseDurationSeconds": DURATION, "renewTime": now}
        try:
            lease = self._held or await self._client.request("GET", self._path, within=_RENEW_EVERY)
        except ApiError as error:
            if error.status != 404:
                raise
            head = {"apiVersion": api_version("Lease"), "kind": "Lease", "metadata": {"name": options.lease_name}}
            body = head | {"spec": mine | {"acquireTime": now}}
            self._held = await self._client.request("POST", path("Lease", options.lease_namespace), body)
            return True
        if int(lease["metadata"]["resourceVersion"]) < self._written:
            # Every object would look older than what is known of it, and be ignored.
            raise Stalled("the Lease is older than this replica wrote it, so etcd was restored from a snapshot")
        spec = lease.get("spec") or {}
        if spec.get("holderIdentity") != options.identity:
            if self._seen[0] != lease["metadata"]["resourceVersion"]:
                self._seen = lease["metadata"]["resourceVersion"], time.monotonic()
            lasts = spec.get("leaseDurationSeconds", DURATION)
            if spec.get("holderIdentity") and time.monotonic() - self._seen[1] < lasts:
                return False
            mine |= {"acquireTime": now, "leaseTransitions": spec.get("leaseTransitions", 0) + 1}
        self._held = await self._client.request("PUT", self._path, lease | {"spec": spec | mine}, within=_RENEW_EVERY)
        return True

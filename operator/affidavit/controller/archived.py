"""How far the notary has come, by its Lease. Retention waits for that, and nothing else does."""

import asyncio
import logging
import time
from typing import NoReturn

from affidavit.contract.archiving import Published
from affidavit.kube.aio import AsyncClient
from affidavit.kube.errors import ApiError
from affidavit.kube.paths import path

log = logging.getLogger(__name__)

_READ_EVERY = 5.0


class Archived:
    def __init__(self, namespace: str, lease: str) -> None:
        self.versions: dict[str, int] = {}
        self._path, self._kept_until = path("Lease", namespace, lease), time.time()

    def lag(self) -> float:
        return max(0.0, time.time() - self._kept_until)

    async def follow(self, client: AsyncClient) -> NoReturn:
        while True:
            try:
                if published := Published.on(await client.request("GET", self._path)):
                    self.versions.clear()
                    self.versions.update(published.versions)
                    self._kept_until = published.kept_until
            except ApiError as error:
                log.log(logging.WARNING if error.status == 403 else logging.DEBUG, "the notary's Lease: %s", error)
            await asyncio.sleep(_READ_EVERY)

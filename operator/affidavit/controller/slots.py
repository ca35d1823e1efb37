"""Limits the requests under way, so that slow ones in some namespaces leave room for the others."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary

_IN_ALL = 64
_FOR_A_NAMESPACE = 32
_SLOW = 0.5


class Slots:
    def __init__(self) -> None:
        self._shared = asyncio.Semaphore(_IN_ALL)
        self._own: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    @asynccontextmanager
    async def take(self, namespace: str) -> AsyncIterator[None]:
        """A slow request, such as one that waits for a webhook, goes on to count against its own namespace only."""
        async with self._own.setdefault(namespace, asyncio.Semaphore(_FOR_A_NAMESPACE)):
            await self._shared.acquire()

            def give_back() -> None:
                if not slow.cancelled():
                    slow.cancel()
                    self._shared.release()

            slow = asyncio.get_running_loop().call_later(_SLOW, give_back)
            try:
                yield
            finally:
                give_back()

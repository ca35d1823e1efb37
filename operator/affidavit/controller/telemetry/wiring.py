"""Attaches all of the telemetry to an engine."""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from functools import partial

from prometheus_client import CollectorRegistry, Counter, Gauge, ProcessCollector, disable_created_metrics

from affidavit.controller.engine import Engine
from affidavit.controller.options import Webhook
from affidavit.controller.telemetry import events, webhook
from affidavit.controller.telemetry.auditing import Auditor
from affidavit.controller.telemetry.gauges import Gauges
from affidavit.controller.telemetry.meters import Meters
from affidavit.controller.telemetry.news import News, Notifier
from affidavit.controller.telemetry.outbox import RESULTS, Limits, Outbox
from affidavit.kube.aio import AsyncClient

_PATIENCE_AT_EXIT = 2.0


class Telemetry:
    def __init__(self, engine: Engine, client: AsyncClient, trouble: Callable[[], str | None]) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        # A standby knows the objects too, and a sum over the pods would count them twice.
        registry.register(Gauges(lambda: engine.systems() if engine.leading.is_set() else ()))
        working = Gauge("affidavit_working", "1 while this replica leads and its watches answer.", registry=registry)
        working.set_function(lambda: engine.leading.is_set() and trouble() is None)
        if engine.archived:
            lag = Gauge("affidavit_archive_lag_seconds", "Time since all was in the archive.", registry=registry)
            lag.set_function(engine.archived.lag)
        self._results = Counter(
            "affidavit_notifications", "Events and webhook calls.", ("channel", "result"), registry=registry
        )
        self._outboxes: list[Outbox] = []

        to_events = self._outbox("events", partial(events.send, client, engine.options.identity), events.LIMITS)
        carriers: list[Callable[[News], None]] = [to_events.put]
        carriers += map(self._posting_to, engine.options.webhooks)
        engine.observers = [Auditor(sys.stdout, engine.stores), Meters(registry, engine.stores), Notifier(carriers)]

    async def close(self) -> None:
        await asyncio.gather(*(outbox.close(_PATIENCE_AT_EXIT) for outbox in self._outboxes))

    def _posting_to(self, hook: Webhook) -> Callable[[News], None]:
        """Each has an outbox of its own, so that a dead one delays no other."""
        poster = webhook.Poster(hook)
        outbox = self._outbox(f"webhook/{hook.name}".removesuffix("/"), poster.send, webhook.LIMITS)
        return lambda news: outbox.put(news) if poster.wants(news) else None

    def _outbox(self, channel: str, send: Callable[[News], Awaitable[bool]], limits: Limits) -> Outbox:
        # The series begin at zero, or Prometheus would not see their first rise.
        counters = {result: self._results.labels(channel, result) for result in RESULTS}
        self._outboxes.append(Outbox(send, limits, lambda result: counters[result].inc()))
        return self._outboxes[-1]

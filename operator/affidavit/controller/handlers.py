"""The operator, as kopf runs it.

The handlers only hand events on, and a pass over the whole system decides. kopf's other handlers do not fit: they
write annotations and finalizers to users' objects, and see one object at a time.
"""

import asyncio
from collections.abc import Callable
from typing import Any

import aiohttp
import kopf

from affidavit.api import names
from affidavit.controller.process import Process
from affidavit.controller.provisioning import PROVISIONED
from affidavit.kube import aio
from affidavit.kube.paths import api_version, plural


def _resource(kind: str) -> tuple[str, str, str]:
    group, _, version = api_version(kind).rpartition("/")
    return group, version, plural(kind)


def _on_event(kind: str) -> Callable[[Any], Any]:
    return kopf.on.event(*_resource(kind))


@kopf.on.startup()
async def start(settings: kopf.OperatorSettings, memo: Any, **_: Any) -> None:
    _configure(settings)
    process: Process = memo.process
    try:
        await process.start()
    except asyncio.CancelledError:  # kopf runs no clean-up after a start-up that a signal cut short
        await process.stop()
        raise


@kopf.on.login()
async def log_in(memo: Any, **_: Any) -> Any:
    """Lists and watches pass through `watches.route`, since kopf does not say when a list is complete."""
    session = aiohttp.ClientSession(**aio.session_options(memo.process.access, memo.process.watches.route))
    return kopf.AiohttpSession(server=memo.process.access.server, aiohttp_session=session)


@_on_event("ExternalSystem")
async def external_system_changed(event: Any, memo: Any, **_: Any) -> None:
    memo.process.watches.handle("ExternalSystem", event)


@_on_event("ChangePolicy")
async def change_policy_changed(event: Any, memo: Any, **_: Any) -> None:
    memo.process.watches.handle("ChangePolicy", event)


@_on_event("DesiredState")
async def desired_state_changed(event: Any, memo: Any, **_: Any) -> None:
    memo.process.watches.handle("DesiredState", event)


@_on_event("Observation")
async def observation_changed(event: Any, memo: Any, **_: Any) -> None:
    memo.process.watches.handle("Observation", event)


@_on_event("Finding")
async def finding_changed(event: Any, memo: Any, **_: Any) -> None:
    memo.process.watches.handle("Finding", event)


@_on_event("Proposal")
async def proposal_changed(event: Any, memo: Any, **_: Any) -> None:
    memo.process.watches.handle("Proposal", event)


@_on_event("Approval")
async def approval_changed(event: Any, memo: Any, **_: Any) -> None:
    memo.process.watches.handle("Approval", event)


@_on_event("Offer")
async def offer_changed(event: Any, memo: Any, **_: Any) -> None:
    memo.process.watches.handle("Offer", event)


@_on_event("AccessRequest")
async def access_request_changed(event: Any, memo: Any, **_: Any) -> None:
    memo.process.watches.handle("AccessRequest", event)


@_on_event("Job")
async def job_changed(event: Any, memo: Any, **_: Any) -> None:
    memo.process.watches.handle("Job", event)


@_on_event("Pod")
async def pod_changed(event: Any, memo: Any, **_: Any) -> None:
    memo.process.watches.handle("Pod", event)


async def provisioned_object_changed(event: Any, memo: Any, param: Any = None, **_: Any) -> None:
    """Someone may have edited a collector, its identity or the runner's NetworkPolicy."""
    memo.process.watches.handle(param, event)


for _kind in PROVISIONED:
    kopf.on.event(*_resource(_kind), id=_kind, param=_kind)(provisioned_object_changed)


@kopf.on.cleanup()
async def stop(memo: Any, **_: Any) -> None:
    await memo.process.stop()


class _NoDiffBase(kopf.DiffBaseStorage):
    """kopf would otherwise copy every object on every event, for change handlers that we do not have."""

    def build(self, **_: Any) -> Any:
        return {}

    def fetch(self, **_: Any) -> None:
        return None

    def store(self, **_: Any) -> None:
        return None


def _configure(settings: kopf.OperatorSettings) -> None:
    settings.scanning.disabled = True
    settings.posting.enabled = False
    settings.persistence.finalizer = f"{names.GROUP}/unused"  # kopf strips its own from objects, others' included
    settings.persistence.diffbase_storage = _NoDiffBase()
    settings.queueing.idle_timeout = 0.1
    settings.watching.chunk_size = 100
    settings.watching.inactivity_timeout = 3600  # each Feed times its own
    settings.networking.request_timeout = 90
    settings.networking.connect_timeout = 5
    settings.networking.error_backoffs = [1] * 3600  # by default it gives up on discovery after a minute
    labels = {"Job": names.PROPOSAL, "Pod": names.PROPOSAL} | dict.fromkeys(PROVISIONED, names.SYSTEM)
    for kind, label in labels.items():
        settings.watching.label_selectors[_resource(kind)] = label

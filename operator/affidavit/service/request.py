"""Asking for access that ends by itself, and giving it back."""

import time
from collections.abc import Iterable
from typing import NamedTuple

from affidavit.api import names
from affidavit.api.base import Json
from affidavit.api.desired import DesiredState
from affidavit.contract.wording import safe
from affidavit.core.model.agenda import Clock, WorkItem
from affidavit.core.model.desired_states import IndexedDesiredState
from affidavit.core.planning.judging import judge
from affidavit.kube.client import ApiError
from affidavit.service.cluster import Cluster, store_of, system_of
from affidavit.service.diff.preview import applied
from affidavit.service.errors import InvalidRequest, ServiceError, explained

_TRIES = 5


class Requested(NamedTuple):
    desired: DesiredState
    replaced: bool = False
    """The caller's earlier request of this name had used up its duration, and was withdrawn."""


def request(cluster: Cluster, manifest: Json, duration: str | None = None) -> Requested:
    """Stores a DesiredState in the caller's name. A `duration` takes the place of the manifest's own expiry."""
    spec, given = manifest["spec"], manifest["metadata"]
    if duration:
        spec = {name: value for name, value in spec.items() if name != "expiresAt"} | {"duration": duration}
    elif not IndexedDesiredState(DesiredState.model_validate(manifest | {"metadata": {"name": ""}})).time_bound:
        raise InvalidRequest("a request must end: give --for, or a duration or expiresAt in the file")
    caller = cluster.caller()
    metadata = {name: given[name] for name in ("name", "generateName", "labels") if given.get(name)}
    metadata["annotations"] = (given.get("annotations") or {}) | {names.REQUESTED_BY: caller}
    body = {"apiVersion": names.API_VERSION, "kind": "DesiredState", "metadata": metadata, "spec": spec}
    for _ in range(_TRIES):
        try:
            stored, replaced = _write(cluster, body, caller)
            return Requested(DesiredState.model_validate(stored), replaced)
        except ApiError as error:
            if error.status in (400, 413, 422):
                raise InvalidRequest(explained(error)) from None
            if error.status != 409:
                raise
    raise ServiceError("the DesiredState keeps changing, or is still being deleted; nothing was requested")


def withdraw(cluster: Cluster, name: str, uid: str, version: str | None = None) -> None:
    """Ends a request, and with it its terms. With the UID, a later request of the same name is never taken for it."""
    cluster.client.delete(cluster.path("DesiredState", name), uid=uid, version=version)


def _write(cluster: Cluster, body: Json, caller: str) -> tuple[Json, bool]:
    client, name = cluster.client, body["metadata"].get("name")
    old = client.find(cluster.path("DesiredState", name)) if name else None
    if old is None or "deletionTimestamp" in old["metadata"]:
        return client.create(cluster.path("DesiredState"), body), False
    owner = old["metadata"].get("annotations", {}).get(names.REQUESTED_BY)
    if owner != caller:
        # Writing over it would end the terms of whatever it names and this request does not.
        whose = f"was requested by {safe(owner)}" if owner else "names no requester"
        raise InvalidRequest(f"DesiredState {name} exists and {whose}: choose another name, or use generateName")
    version = old["metadata"]["resourceVersion"]
    if body["spec"].get("duration") and _used_up(cluster, old, body):
        withdraw(cluster, name, old["metadata"]["uid"], version)
        return client.create(cluster.path("DesiredState"), body), True
    marks = ((old["metadata"].get(part, {}), body["metadata"].get(part, {})) for part in ("labels", "annotations"))
    if old["spec"] == body["spec"] and all(wanted.items() <= there.items() for there, wanted in marks):
        return old, False  # so that a caller who may only create can take up waiting again
    metadata, spec = body["metadata"] | {"resourceVersion": version}, dict.fromkeys(old["spec"]) | body["spec"]
    return client.patch(cluster.path("DesiredState", name), {"metadata": metadata, "spec": spec}), False


def _used_up(cluster: Cluster, old: Json, body: Json) -> bool:
    """A duration counts from the first grant to this UID, so under it the request would get too little or nothing."""
    name = old["metadata"]["name"]
    proposals = cluster.client.list(cluster.path("Proposal"), labels=f"{names.DESIRED_STATE}={name}")
    stored = [old, *proposals, *cluster.objects("ExternalSystem", system_of(old))] if proposals else []
    return any(_is_over(cluster.namespace, name, each, time.time()) for each in (stored, applied(stored, [body])))


def _is_over(namespace: str, name: str, objects: Iterable[Json], now: float) -> bool:
    """Whether every claim of the DesiredState among these objects is past its time. That takes no evidence."""
    for state in store_of(namespace, objects, now).systems.values():
        if name in state.desired_states:
            comparison = judge(state, WorkItem("DesiredState", name), Clock(now))
            return bool(comparison.lapsed) and not (comparison.live or comparison.early)
    return False

"""Creates, changes and removes objects, each on the condition that it is still as it was just read."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from affidavit.api.base import Json
from affidavit.api.times import parse_duration
from affidavit.contract import checking
from affidavit.contract.changes import Change, expand
from affidavit.contract.identity import Key, id_of, show
from affidavit.contract.running import Outcome, Work
from affidavit.contract.types import ResourceType
from affidavit.drivers.kubernetes import lockout, objects, parts, patches
from affidavit.drivers.kubernetes.cluster import METADATA, Cluster, Unusable
from affidavit.drivers.kubernetes.config import TYPE, Config, Kind
from affidavit.drivers.precheck import Exists, Refused, check_target, outstanding
from affidavit.kube.errors import ApiError
from affidavit.kube.wire import APPLY, JSON, MERGE_PATCH

_TRIES = 8
_CHECKED_ALIKE = 5  # of one kind in one namespace


class _Uncertain(Exception):
    """A write may have landed, or may still."""


def apply(work: Work, waves: Iterable[Mapping[Key, Change]]) -> Iterator[Outcome]:
    with _cluster(work) as cluster:
        check_target(cluster.target(), work.frozen.spec.target)
        guard = lockout.Guard(cluster, work)
        for wave in waves:
            for key, change in wave.items():
                yield _outcome(cluster, guard, work.types[TYPE], key, change)


def check(work: Work) -> None:
    """Sends undos as dry runs, which RBAC and admission judge as they would the real ones."""
    tried: Counter[object] = Counter()
    with _cluster(work, checking.TIMEOUT) as cluster:
        check_target(cluster.target(), work.frozen.spec.target)
        for key, change in expand(work.frozen.spec.changes):
            identity = id_of(key)
            alike = identity["kind"], identity["namespace"], change.operation
            tried[alike] += 1
            if change.undo is None or tried[alike] > _CHECKED_ALIKE:
                continue
            try:
                kind = _kind(cluster, identity)
                if live := cluster.find(kind, identity["namespace"], identity["name"]):
                    undo = Change("Update", change.after, change.undo.restore)
                    _change(cluster, kind, live, None if change.undo.remove else _revised(live, undo), dry_run=True)
            except (Refused, Unusable, ApiError, _Uncertain) as error:
                if not (isinstance(error, ApiError) and error.status == 409):
                    raise Refused(f"{show(key)}: {error}") from None


def _cluster(work: Work, seconds: float | None = None) -> Cluster:
    runner = work.frozen.spec.runner
    assert runner is not None
    return Cluster(Config.parse(runner.config), work.credentials, seconds or parse_duration(runner.timeout))


def _outcome(cluster: Cluster, guard: lockout.Guard, object_type: ResourceType, key: Key, change: Change) -> Outcome:
    for _ in range(_TRIES):
        try:
            return _make(cluster, guard, object_type, key, change)
        except _Uncertain as error:
            return Outcome(key, str(error), uncertain=True)
        except Exists as error:
            return Outcome(key, str(error), said="Found")
        except (Refused, Unusable, ValueError) as error:
            return Outcome(key, str(error))
        except ApiError as error:
            # A conflict says that nothing was written. Often a controller only updated the status.
            if error.status != 409:
                return Outcome(key, str(error))
        except Exception as error:  # one odd object must not keep the other terms open
            return Outcome(key, f"{type(error).__name__}: {error}", uncertain=True)
    return Outcome(key, f"it was changed by others during each of {_TRIES} tries")


def _kind(cluster: Cluster, identity: Mapping[str, str]) -> Kind:
    kind = cluster.config.kind(identity["kind"])
    if kind is None or not kind.covers(identity["namespace"]):
        raise Refused("config.kinds does not list it")
    return kind


def _make(cluster: Cluster, guard: lockout.Guard, object_type: ResourceType, key: Key, change: Change) -> Outcome:
    identity = id_of(key)
    kind, namespace, name = _kind(cluster, identity), identity["namespace"], identity["name"]
    if kind.is_secret and "data" in change.after:
        raise Refused("a Secret's data is never written")
    live = cluster.find(kind, namespace, name)
    if live and "deletionTimestamp" in live["metadata"] and change.operation != "Delete":
        raise Refused("it is terminating")
    # A precaution needs no request here: a DELETE looks a name up just as that GET did.
    if not outstanding(object_type, change, objects.item_of(kind, live) if live else None):
        return Outcome(key, said="Found")
    if live is None:
        # Not an apply, which would take over an object that someone else has just created. So the uid in the answer
        # is of a new object, and the term follows it even if a webhook gave it another name.
        body = objects.with_fields(_head(kind, name), change.after)
        made = _write(cluster, kind, "POST", cluster.address(kind, namespace), body)
        return Outcome(key, uid=made.get("metadata", {}).get("uid"))
    revised = None if change.operation == "Delete" else _revised(live, change)
    guard.check(kind, live, revised)
    if not _change(cluster, kind, live, revised):
        return Outcome(key, said="Found")
    uid = live["metadata"]["uid"]
    if revised is None and not _is_gone(cluster, kind, identity, uid):
        return Outcome(key, operation=f"{kind.kind}/{namespace}/{name}/{uid}")
    return Outcome(key)


def _change(cluster: Cluster, kind: Kind, live: Json, revised: Json | None, *, dry_run: bool = False) -> bool:
    """Without `revised`, deletes the object. False if someone else has just done that."""
    metadata, trial = live["metadata"], {"dryRun": "All"} if dry_run else {}
    address = cluster.address(kind, metadata.get("namespace"), metadata["name"])
    preconditions = {each: metadata[each] for each in ("uid", "resourceVersion")}
    if revised is None:
        # Where a DELETE has a body, the API server ignores a dryRun in its query.
        options = {"propagationPolicy": "Background", "preconditions": preconditions, "dryRun": [*trial.values()]}
        try:
            _write(cluster, kind, "DELETE", address, options)
        except ApiError as error:
            if error.reason != "NotFound":
                raise
            return False
        return True
    head = _head(kind, metadata["name"])
    live, revised = (each | {"apiVersion": kind.api_version, "kind": kind.kind} for each in (live, revised))
    # Of a Secret we have only the metadata, so an apply could not repeat the rest of what we own.
    if not kind.is_secret and (body := patches.applied(live, revised)) is not None:
        body |= head | {"metadata": body.get("metadata", {}) | head["metadata"] | preconditions}
        _write(cluster, kind, "PATCH", address, body, APPLY, force="true", **trial)
    else:
        body = patches.merge_patch(live, revised)
        body["metadata"] = body.get("metadata", {}) | preconditions
        _write(cluster, kind, "PATCH", address, body, MERGE_PATCH, **trial)
    return True


def _head(kind: Kind, name: str) -> Json:
    return {"apiVersion": kind.api_version, "kind": kind.kind, "metadata": {"name": name}}


def _revised(live: Json, change: Change) -> Json:
    fields = {
        name: parts.revise((name,), objects.field_of(live, name), change.before.get(name), value)
        for name, value in change.after.items()
    }
    return objects.with_fields(live, fields)


def _is_gone(cluster: Cluster, kind: Kind, identity: Mapping[str, str], uid: str) -> bool:
    try:
        found = cluster.find(kind, identity["namespace"], identity["name"], metadata_only=True)
    except (ApiError, Unusable):
        return False
    return found is None or found["metadata"]["uid"] != uid


def _write(
    cluster: Cluster, kind: Kind, method: str, address: str, body: Json, media: str = JSON, **params: str
) -> Json:
    # The server gives up after `timeout`, which is how the reader knows when a write can no longer land.
    params["timeout"] = cluster.config.request_timeout
    if method != "DELETE":
        # Without Strict, a misspelt part is dropped and the change never converges.
        params |= {"fieldManager": patches.MANAGER, "fieldValidation": "Strict"}
    accept = f"{METADATA}, application/json" if kind.is_secret else "application/json"
    seconds = parse_duration(cluster.config.request_timeout) + 5
    try:
        return cluster.api.request(
            method, address, body, params=params, content_type=media, accept=accept, timeout=seconds
        )
    except ApiError as error:
        if error.status >= 500 or error.reason == "NoAnswer":
            raise _Uncertain(str(error)) from None
        raise

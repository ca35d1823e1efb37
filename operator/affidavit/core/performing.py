"""Carries a step out against an API server, with no I/O: it yields requests, and is sent the replies.

The operator and the simulator both run steps through here.
"""

from collections.abc import Generator
from dataclasses import replace
from typing import NamedTuple

from affidavit.api.base import Json, clip
from affidavit.contract.checking import NO_PROPOSAL
from affidavit.core.model import shortages
from affidavit.core.model.agenda import WorkItem
from affidavit.core.model.effects import Create, Delete, Fetch, LiveRead, Patch, Step
from affidavit.core.state.indexes import Failure, WorkloadIndex
from affidavit.core.state.store import WATCHED, Store
from affidavit.core.state.system import SystemState

_SAY_NOTHING = (None, "", "Error: ErrImagePull", "Error: ImagePullBackOff")
"""The kubelet sends these after the Event that names the image and the cause."""
_MAX_PAUSE = 10.0
_QUOTA_PAUSES = (0.5, 1.0, 2.0, 3.0)
"""Long enough for the quota to notice what was freed, or more would be freed than is needed."""


class Canaries(NamedTuple):
    """The reply's body lists, under "missing", the guards that let their canary through."""

    requests_in: str | None = None
    """Only the guard on AccessRequests, in this namespace."""


class Reply(NamedTuple):
    status: int
    """The HTTP status, or 0 if no answer came."""
    body: Json
    """The object, a list whose items each have their `kind`, or a Status with a `message`."""

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300


Request = Create | Patch | Delete | Fetch | Canaries
Exchange = Generator[Request, Reply, Reply | None]
"""Returns the reply with which it failed."""


def perform(store: Store, state: SystemState, step: Step, now: float) -> Exchange:
    keys = step.key, *step.also
    state.requests.under_way += keys
    try:
        failed = yield from _make(store, state, step)
    finally:
        for key in keys:
            state.requests.under_way.remove(key)
    for key in keys:
        _note(store, state, replace(step, key=key) if step.also else step, failed, now)
    return failed


def _note(store: Store, state: SystemState, step: Step, failed: Reply | None, now: float) -> None:
    if failed:
        count = state.requests.failures[step.key].times + 1 if step.key in state.requests.failures else 1
        message = clip(failed.body.get("message", ""))
        pause = min(0.05 * 2 ** min(count - 1, 10), _MAX_PAUSE)
        if _note_shortage(store, step, message, now):
            pause = _QUOTA_PAUSES[:count][-1]
        state.requests.failures[step.key] = Failure(count, now + pause, failed.status, message)
    else:
        state.requests.failures.pop(step.key, None)
        if isinstance(step.effects[0], LiveRead):
            state.requests.last_done[step.key] = now
        if not _note_shortage(store, step, _warning(state.workloads, step), now):
            store.namespace.shortages.pop(step.key, None)


def _warning(workloads: WorkloadIndex, step: Step) -> str:
    """What a read of a Job's Events found."""
    match step.effects:
        case [LiveRead([Fetch("Event", field=(_, name))])]:
            return workloads.warnings.get(name, "")
    return ""


def _note_shortage(store: Store, step: Step, message: str, now: float) -> bool:
    if step.need is None or not (lacking := shortages.lacking(message)):
        return False
    noted = {key: each for key, each in store.namespace.shortages.items() if now < each.until}
    store.namespace.shortages = noted
    since = noted[step.key].since if step.key in noted else now
    noted[step.key] = shortages.Shortage(step.need, lacking, since, now + shortages.COUNTS_FOR)
    store.woken.update(dict.fromkeys(store.systems))
    return True


def _make(store: Store, state: SystemState, step: Step) -> Exchange:
    for effect in step.effects:
        if isinstance(effect, LiveRead):
            failed = yield from _read_live(store, state, effect)
        elif isinstance(effect, Delete) and not effect.uid:
            failed = yield from _delete_by_name(store, state, effect)
        elif isinstance(effect, Create) and effect.may_exist and step.key in state.requests.failures:
            # A quota counts the request, and may refuse it, before the API server sees that the name is taken.
            exists = (yield Fetch(effect.kind, effect.name)).ok
            failed = None if exists else (yield from _write(store, state, effect))
        else:
            failed = yield from _write(store, state, effect)
        if failed:
            return failed
    return None


def _delete_by_name(store: Store, state: SystemState, effect: Delete) -> Exchange:
    found = yield Fetch(effect.kind, effect.name)
    if not found.ok:
        return None if found.status == 404 else found
    return (yield from _write(store, state, replace(effect, uid=found.body["metadata"]["uid"])))


def _write(store: Store, state: SystemState, effect: Create | Patch | Delete) -> Exchange:
    known = store.known.get(effect.kind, {}).get(effect.name)
    reply = yield effect
    deleting = isinstance(effect, Delete)
    if reply.ok:
        meta = reply.body.get("metadata", {})
        if deleting and known and not (meta.get("finalizers") or meta.get("deletionGracePeriodSeconds")):
            store.gone(effect.kind, effect.name, known.uid)
        elif effect.kind in WATCHED and reply.body.get("kind") == effect.kind:
            store.put(reply.body)
        if isinstance(effect, Patch) and meta.get("resourceVersion") == effect.body["metadata"]["resourceVersion"]:
            # Unless it was the object's last, such a write would be asked for again at once, for ever.
            return None if meta.get("deletionTimestamp") else Reply(422, {"message": "the write changed nothing"})
        return None
    if reply.status == 409 and isinstance(effect, Create) and effect.may_exist:
        return None
    # What is known of the object is behind, or the write may have landed with its reply lost.
    if reply.status in (0, 404, 409, 500, 504) and effect.kind in WATCHED:
        yield from _fetch(store, state, Fetch(effect.kind, effect.name))
    return None if deleting and reply.status == 404 else reply


def _read_live(store: Store, state: SystemState, live_read: LiveRead) -> Exchange:
    for fetch in live_read.fetches:
        if failed := (yield from _fetch(store, state, fetch)):
            return failed
    if live_read.guards:
        reply = yield Canaries()
        if not reply.ok:
            return reply
        _tell_all(store, guards_tried=True, missing_guards=tuple(reply.body["missing"]))
    if live_read.guard_of:
        if not (reply := (yield Canaries(live_read.guard_of))).ok:
            return reply
        unguarded = store.namespace.self_service.unguarded
        (unguarded.add if reply.body["missing"] else unguarded.discard)(live_read.guard_of)
    return None


def _fetch(store: Store, state: SystemState, fetch: Fetch) -> Exchange:
    known = store.known.get(fetch.kind, {}).get(fetch.name or "")
    reply = yield fetch
    if not reply.ok and not (reply.status == 404 and fetch.name):
        return reply
    body = reply.body
    if fetch.kind == "Namespace":
        _tell_all(store, terminating=not reply.ok or bool(body["metadata"].get("deletionTimestamp")))
    elif fetch.kind == "ConfigMap":
        _take_scripts(state, str(fetch.name), (body.get("data") or {}) if reply.ok else None)
    elif fetch.kind == "Event":
        for event in sorted(body["items"], key=lambda each: int(each["metadata"]["resourceVersion"])):
            if event.get("type") == "Warning" and event.get("message") not in _SAY_NOTHING:
                state.workloads.warnings[event["involvedObject"]["name"]] = clip(event["message"])
    elif fetch.name is None:
        store.put_all(body["items"])
        if fetch.field == ("spec.systemRef.name", state.name):
            present = {item["metadata"]["name"] for item in body["items"]}
            store.relisted(fetch.kind, present, body["metadata"]["resourceVersion"], state.name)
    elif reply.ok:
        store.put(body)
    elif known:
        store.gone(fetch.kind, fetch.name, known.uid)
    return None


def _take_scripts(state: SystemState, name: str, files: dict[str, str] | None) -> None:
    if state.scripts_name == name and state.workloads.scripts != {name: files}:
        state.workloads.scripts = {name: files}
        state.invalidate_all()


def _tell_all(store: Store, **facts: object) -> None:
    for name, value in facts.items():
        if getattr(store.namespace, name) != value:
            setattr(store.namespace, name, value)
            for state in store.systems.values():
                names = (*state.proposals, *state.workloads.pods)
                state.agenda.routine.update({WorkItem("Proposal", each): None for each in names if each != NO_PROPOSAL})
                store.woken[state.name] = None

"""The API server of one namespace. A stored object is never changed in place, so all may share it."""

from collections.abc import Callable
from typing import Any, NamedTuple

from affidavit.api.base import Json
from affidavit.api.times import format_time
from affidavit.contract.values import stored
from affidavit.core.model.effects import Create, Delete, Fetch, Patch
from affidavit.core.performing import Canaries, Reply, Request
from affidavit.simulator.timeline import Timeline

NAMESPACE = "simulated"

_FROZEN_SPEC = ("Proposal", "Approval")


class Write(NamedTuple):
    at: float
    version: int
    actor: str
    kind: str
    name: str
    before: Json | None
    after: Json | None


def merged(base: Any, patch: Any) -> Any:
    """RFC 7386. The parts that the patch leaves alone are shared with `base`."""
    if not isinstance(patch, dict):
        return stored(patch)
    result = dict(base) if isinstance(base, dict) else {}
    for name, part in patch.items():
        if part is None:
            result.pop(name, None)
        else:
            result[name] = merged(result.get(name), part)
    return result


def _refusal(status: int, message: str) -> Reply:
    return Reply(status, {"kind": "Status", "message": message})


class Server:
    def __init__(self, timeline: Timeline) -> None:
        self.timeline = timeline
        self.version = 0
        self.objects: dict[str, dict[str, Json]] = {}
        self.log: list[Write] = []
        self.watchers: list[Callable[[Write], None]] = []
        self.missing_guards: list[str] = []
        self.terminating = False
        self.admit: Callable[[Create | Patch | Delete], Reply | None] = lambda request: None
        """Admission control. A reply from it refuses the write."""

    def get(self, kind: str, name: str) -> Json | None:
        """Only AccessRequests can be of other namespaces, and no two of those share a name here."""
        return self.objects.get(kind, {}).get(name.rpartition("/")[2])

    def all(self, kind: str) -> list[Json]:
        """Oldest first."""
        return list(self.objects.get(kind, {}).values())

    def handle(self, request: Request, actor: str) -> Reply:
        if isinstance(request, Canaries):
            return Reply(200, {"missing": list(self.missing_guards)})
        if isinstance(request, Fetch):
            return self._fetch(request)
        if refused := self.admit(request):
            return refused
        if isinstance(request, Create):
            return self._create(request, actor)
        if (old := self.get(request.kind, request.name)) is None:
            return _refusal(404, f"{request.kind} {request.name} not found")
        return self._patch(request, old, actor) if isinstance(request, Patch) else self.delete(request, actor)

    def outdated(self, old: Json, version: str | None) -> bool:
        """The precondition on which the operator's safety rests."""
        return version is not None and version != old["metadata"]["resourceVersion"]

    def _fetch(self, fetch: Fetch) -> Reply:
        if fetch.kind == "Namespace":
            deleted = {"deletionTimestamp": self._stamp()} if self.terminating else {}
            return Reply(200, {"kind": "Namespace", "metadata": {"name": NAMESPACE} | deleted})
        if fetch.name is not None:
            found = self.get(fetch.kind, fetch.name)
            return Reply(200, found) if found else _refusal(404, f"{fetch.kind} {fetch.name} not found")
        items = [each for each in self.all(fetch.kind) if fetch.field is None or _selected(each, *fetch.field)]
        return Reply(200, {"items": items, "metadata": {"resourceVersion": str(self.version)}})

    def _create(self, create: Create, actor: str) -> Reply:
        if self.terminating:
            return _refusal(403, f"namespace {NAMESPACE} is being terminated")
        if self.get(create.kind, create.name):
            return _refusal(409, f"{create.kind} {create.name} already exists")
        body = {name: part for name, part in stored(create.body).items() if name != "status"}
        uid, created = f"uid-{self.version + 1}", self._stamp()
        namespace = body["metadata"].get("namespace", NAMESPACE) if create.kind == "AccessRequest" else NAMESPACE
        body["metadata"] |= {"namespace": namespace, "uid": uid, "generation": 1, "creationTimestamp": created}
        body["metadata"].pop("deletionTimestamp", None)
        return Reply(201, self._store(None, body, actor))

    def _patch(self, patch: Patch, old: Json, actor: str) -> Reply:
        if self.outdated(old, patch.body.get("metadata", {}).get("resourceVersion")):
            return _refusal(409, f"{patch.kind} {patch.name} has been modified")
        new = merged(old, {name: part for name, part in patch.body.items() if (name == "status") == patch.status})
        new["metadata"] = meta = new["metadata"] | {"resourceVersion": old["metadata"]["resourceVersion"]}
        added = set(meta.get("finalizers", ())) - set(old["metadata"].get("finalizers", ()))
        if added and "deletionTimestamp" in meta:
            return _refusal(422, "no new finalizers can be added if the object is being deleted")
        if new.get("spec") != old.get("spec"):
            if patch.kind in _FROZEN_SPEC:
                return _refusal(422, "spec: cannot be changed")
            meta["generation"] += 1
        return Reply(200, old if new == old else self._store(old, new, actor))

    def delete(self, delete: Delete, actor: str, *, force: bool = False) -> Reply:
        """Dependents go in the background. A pod on a node is left to its kubelet, unless it is forced."""
        old = self.objects[delete.kind][delete.name.rpartition("/")[2]]
        meta = old["metadata"]
        if meta["uid"] != delete.uid or self.outdated(old, delete.version):
            return _refusal(409, f"{delete.kind} {delete.name} does not meet the precondition")
        working = delete.kind == "Pod" and old.get("status", {}).get("phase") not in ("Succeeded", "Failed")
        grace = 10 if working and old["spec"].get("nodeName") and not force else 0
        if "deletionTimestamp" in meta and grace >= meta["deletionGracePeriodSeconds"]:
            return Reply(200, old)
        marks = {"deletionGracePeriodSeconds": grace}
        first = {"deletionTimestamp": self._stamp(), "generation": meta["generation"] + 1}
        new = self._store(old, old | {"metadata": meta | marks | ({} if "deletionTimestamp" in meta else first)}, actor)
        return Reply(200, new if self.get(delete.kind, delete.name) else {"kind": "Status", "status": "Success"})

    def _store(self, old: Json | None, new: Json, actor: str) -> Json:
        self.version += 1
        kind, meta = new["kind"], new["metadata"]
        meta["resourceVersion"] = str(self.version)
        gone = meta.get("deletionGracePeriodSeconds") == 0 and not meta.get("finalizers")
        if gone:
            del self.objects[kind][meta["name"]]
        else:
            self.objects.setdefault(kind, {})[meta["name"]] = new
        write = Write(self.timeline.now, self.version, actor, kind, meta["name"], old, None if gone else new)
        self.log.append(write)
        for watcher in tuple(self.watchers):
            watcher(write)
        return new

    def _stamp(self) -> str:
        return format_time(int(self.timeline.now))


def _selected(raw: Json, path: str, value: str) -> bool:
    part: Any = raw
    for name in path.split("."):
        part = part.get(name, {})
    return bool(part == value)

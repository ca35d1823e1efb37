"""Kubernetes' own controllers: the Job controller, the garbage collector and the namespace controller."""

from affidavit.api.base import Json
from affidavit.core.model.effects import Create, Delete, Patch
from affidavit.simulator.chance import Chance
from affidavit.simulator.server import Server, Write

ACTOR = "kubernetes"

_DELAY = 0.02


def remove(server: Server, raw: Json, actor: str = ACTOR, *, force: bool = False) -> None:
    """Deletes this very object, if it is still there."""
    kind, meta = raw["kind"], raw["metadata"]
    if server.get(kind, meta["name"]):
        server.delete(Delete(kind, meta["name"], meta["uid"]), actor, force=force)


def current(server: Server, raw: Json) -> Json | None:
    found = server.get(raw["kind"], raw["metadata"]["name"])
    return found if found and found["metadata"]["uid"] == raw["metadata"]["uid"] else None


class Controllers:
    def __init__(self, server: Server, chance: Chance) -> None:
        self._server, self._timeline, self._chance = server, server.timeline, chance
        self._dependents: dict[str, list[Json]] = {}
        self._gone: set[str] = set()
        self._events = 0
        server.watchers.append(self._notice)

    def delete_namespace(self) -> None:
        self._server.terminating = True
        for kind in list(self._server.objects):
            for raw in self._server.all(kind):
                remove(self._server, raw)

    def _notice(self, write: Write) -> None:
        raw = write.after or write.before
        assert raw is not None
        uid = raw["metadata"]["uid"]
        if write.before is None:
            for owner in raw["metadata"].get("ownerReferences", ()):
                self._dependents.setdefault(owner["uid"], []).append(raw)
                if owner["uid"] in self._gone:
                    self._timeline.after(_DELAY, remove, self._server, raw)
            if write.kind == "Job":
                self._timeline.after(_DELAY, self._make_pod, raw)
                if self._chance.strikes("second-pod"):
                    self._timeline.after(self._chance.span(_DELAY, 2), self._make_pod, raw)
        elif write.after is None:
            self._gone.add(uid)
            for dependent in self._dependents.pop(uid, ()):
                self._timeline.after(_DELAY, remove, self._server, dependent)
        if write.kind == "Pod":
            phase = raw.get("status", {}).get("phase")
            if write.after is None or phase in ("Succeeded", "Failed"):
                self._timeline.after(_DELAY, self._finish_job, raw, "Complete" if phase == "Succeeded" else "Failed")
            elif "deletionTimestamp" in raw["metadata"] and not raw["spec"].get("nodeName"):
                self._timeline.after(1, self._collect_pod, raw)

    def _make_pod(self, job: Json) -> None:
        if (found := current(self._server, job)) is None or "status" in found:
            return
        meta, template = job["metadata"], job["spec"]["template"]
        owner = {"kind": "Job", "name": meta["name"], "uid": meta["uid"]}
        own = {"name": f"{meta['name']}-{self._server.version:05x}", "ownerReferences": [owner]}
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": template["metadata"] | own, "spec": template["spec"]}
        reply = self._server.handle(Create(pod), ACTOR)
        if not reply.ok:
            self._events += 1
            event = {"kind": "Event", "metadata": {"name": f"event-{self._events}"}, "type": "Warning"}
            self._server.handle(Create(event | {"involvedObject": owner, "message": reply.body["message"]}), ACTOR)
            self._timeline.after(10, self._make_pod, job)

    def _finish_job(self, pod: Json, outcome: str) -> None:
        for owner in pod["metadata"].get("ownerReferences", ()):
            job = current(self._server, {"kind": "Job", "metadata": owner})
            if job and "status" not in job:
                status = {"conditions": [{"type": outcome, "status": "True"}]}
                self._server.handle(Patch("Job", owner["name"], {"status": status}, status=True), ACTOR)
                self._timeline.after(job["spec"]["ttlSecondsAfterFinished"], remove, self._server, job)

    def _collect_pod(self, pod: Json) -> None:
        """Marks a pod as failed with no word from any kubelet."""
        if current(self._server, pod):
            failed = {"status": {"phase": "Failed"}}
            self._server.handle(Patch("Pod", pod["metadata"]["name"], failed, status=True), ACTOR)

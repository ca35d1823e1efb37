"""The scheduler and one node. Its processes run on while it is out of touch with the API server."""

from dataclasses import dataclass
from functools import partial

from affidavit.api.base import Json, Model
from affidavit.api.times import format_time
from affidavit.contract.running import Report
from affidavit.core.model.effects import Patch
from affidavit.core.model.pods import RUNNER
from affidavit.core.model.settings import Settings
from affidavit.simulator.chance import Chance
from affidavit.simulator.controllers import current, remove
from affidavit.simulator.outside import Outside
from affidavit.simulator.processes import Process
from affidavit.simulator.runners import LOCKED_OUT, Runner
from affidavit.simulator.server import Server, Write

ACTOR = "kubelet"

_DELAY = 0.02
_STARTUP = 0.3


@dataclass
class _Sandbox:
    pod: Json
    """As the kubelet last saw it."""
    state: Json
    process: Process | None = None
    reported: Json | None = None


class Kubelet:
    def __init__(self, server: Server, outside: Outside, chance: Chance, settings: Settings) -> None:
        self.runners: list[Runner] = []
        """Every process that ever started."""
        self.hanging = False
        """Runners that start while this is set make no progress until `unhang`."""
        self._server, self._timeline, self._chance = server, server.timeline, chance
        self._outside, self._settings = outside, settings
        self._sandboxes: dict[str, _Sandbox] = {}
        self.lost: set[str] = set()
        """The UIDs of pods on a node that will never answer again."""
        self._silent = False
        server.watchers.append(self._notice)

    def pause(self) -> None:
        self._silent = True

    def resume(self) -> None:
        self._silent = False
        for sandbox in list(self._sandboxes.values()):
            self._sync(sandbox)

    def lose(self, uid: str, *, dead: bool) -> bool:
        """False if that pod is not running."""
        sandbox = self._sandboxes.get(uid)
        if sandbox is None or sandbox.process is None or "running" not in sandbox.state:
            return False
        self.lost.add(uid)
        if dead:
            sandbox.process.runners[0].kill()
        return True

    def unhang(self) -> None:
        self.hanging = False
        for runner in self.runners:
            runner.frozen_up = False

    def _notice(self, write: Write) -> None:
        if write.kind != "Pod" or write.actor == ACTOR or (pod := write.after or write.before) is None:
            return
        if sandbox := self._sandboxes.get(pod["metadata"]["uid"]):
            self._timeline.after(_DELAY, self._sync, sandbox)
        elif not pod["spec"].get("schedulingGates"):
            self._timeline.after(_DELAY, self._bind, pod)

    def _bind(self, seen: Json) -> None:
        pod = current(self._server, seen)
        if pod and not pod["spec"].get("nodeName") and "deletionTimestamp" not in pod["metadata"]:
            self._server.handle(Patch("Pod", pod["metadata"]["name"], {"spec": {"nodeName": "node"}}), ACTOR)
            sandbox = self._sandboxes[pod["metadata"]["uid"]] = _Sandbox(pod, {})
            self._sync(sandbox)

    def _sync(self, sandbox: _Sandbox) -> None:
        if self._silent or sandbox.pod["metadata"]["uid"] in self.lost:
            return
        pod = current(self._server, sandbox.pod)
        deleted = pod is None or "deletionTimestamp" in pod["metadata"]
        if deleted and "running" in sandbox.state and sandbox.process:
            sandbox.process.stop("the runner was told to stop")
        elif deleted and "terminated" not in sandbox.state:
            sandbox.state = {"terminated": {"exitCode": 137, "reason": "ContainerStatusUnknown"}}
        elif not sandbox.state and self._chance.strikes("pod-stuck"):
            sandbox.state = {"waiting": {"reason": "ImagePullBackOff", "message": "the image cannot be pulled"}}
        elif not sandbox.state:
            sandbox.state = {"waiting": {"reason": "ContainerCreating"}}
            sandbox.reported = sandbox.state
            self._timeline.after(_STARTUP, self._start, sandbox)
        if pod and sandbox.reported is not sandbox.state:
            self._report(sandbox)
        if "terminated" in sandbox.state and deleted:
            self._sandboxes.pop(sandbox.pod["metadata"]["uid"], None)
            remove(self._server, sandbox.pod, ACTOR, force=True)

    def _report(self, sandbox: _Sandbox) -> None:
        state = sandbox.reported = sandbox.state
        container = {"name": RUNNER, "state": state} | ({"containerID": "simulated://1"} if sandbox.process else {})
        if ended := state.get("terminated"):
            phase = "Failed" if ended["exitCode"] else "Succeeded"
        else:
            phase = "Running" if "running" in state else "Pending"
        body = {"status": {"phase": phase, "containerStatuses": [container]}}
        self._server.handle(Patch("Pod", sandbox.pod["metadata"]["name"], body, status=True), ACTOR)

    def _start(self, sandbox: _Sandbox) -> None:
        if "waiting" not in sandbox.state:
            return
        volume = sandbox.pod["spec"]["volumes"][0]
        if "downwardAPI" in volume:
            self._check_writer(sandbox)
        elif mounted := self._server.get("ConfigMap", volume["configMap"]["name"]):
            self._run(sandbox, *mounted["data"].values())

    def _check_writer(self, sandbox: _Sandbox) -> None:
        sandbox.state = {"running": {"startedAt": format_time(int(self._timeline.now))}}
        errors = [LOCKED_OUT] if self._outside.locked_out else []
        self._timeline.after(0.5, self._exited, sandbox, len(errors), Report(errors=errors))

    def _run(self, sandbox: _Sandbox, given: str) -> None:
        exited = partial(self._exited, sandbox)
        process = sandbox.process = Process(given, self._settings, self._outside, self._chance, exited)
        for runner in process.runners:
            runner.frozen_up = self.hanging
        self.runners += process.runners
        sandbox.state = {"running": {"startedAt": format_time(int(self._timeline.now))}}
        self._timeline.after(_DELAY, self._sync, sandbox)
        process.start(sandbox.pod)

    def _exited(self, sandbox: _Sandbox, code: int, report: Model | None) -> None:
        if "running" not in sandbox.state:
            return  # a check whose pod was deleted
        ended = sandbox.state["running"] | {"exitCode": code, "reason": "Error" if code else "Completed"}
        ended |= {"finishedAt": format_time(int(self._timeline.now))}
        sandbox.state = {"terminated": ended | ({"message": report.model_dump_json(by_alias=True)} if report else {})}
        self._timeline.after(10 * _DELAY, self._sync, sandbox)

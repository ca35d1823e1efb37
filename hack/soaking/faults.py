"""The kills, restarts and failed watches. One that is due waits until there is something alive to hit."""

import itertools
import math
import random
import signal
import time
from collections.abc import Mapping
from contextlib import suppress

import httpx

from affidavit.api import names
from affidavit.api.times import parse_time
from affidavit.contract.identity import id_of
from affidavit.core.model.pods import members_of
from affidavit.core.model.proposals import IndexedProposal
from hack.soaking.record import Fault
from hack.soaking.stage import Stage, execution_of
from tests.support import api_relay
from tests.support.api import ApiError, Json
from tests.support.namespace import Namespace, cluster
from tests.support.tools import ROOT, run

_LEASE_RUNS_OUT_EVERY = 8
_BLIND_EVERY = 3
_COMPONENT = "app.kubernetes.io/component"
_FROZEN_PAST_ITS_TIME = 40
_AIM = 0.8
"""A kill comes up to this long after its victim is sighted, so that not all fall on the same instruction."""
_RESPITE = {"operator": 3.0, "collector": 1.0, "notary": 5.0}
"""Kills that have fallen behind would otherwise come so fast that nothing got done between them."""
_WATCH_FAILURES = (504, 410, "truncate", 500, "garble")
"""The code of an ERROR event, or another way to spoil an open watch. Their number is prime to that of the kinds."""
_WATCHED = ("proposals", "observations", "pods", "desiredstates", "externalsystems", "jobs")


def plan(kills: int, restarts: int, watches: int) -> dict[str, int]:
    """The operator gets the fewest, since its start costs the most CPU."""
    operator, runner = kills // 5, kills // 4
    counts = {"operator": operator, "collector": kills - operator - runner, "runner": runner}
    counts |= {"sleeper": kills // 20, "frozen sleeper": kills // 40, "notary": kills // 10}
    return counts | {"API server": restarts, "PostgreSQL": restarts, "store": restarts, "watch": watches}


class Faults:
    def __init__(self, stage: Stage, chance: random.Random, counts: Mapping[str, int], seconds: float) -> None:
        self.fired: list[Fault] = []
        self._stage, self._chance = stage, chance
        self._doomed: dict[str, float] = {}
        self._frozen: dict[str, float] = {}
        """Containers, and when each is to go on."""
        self._dying: dict[str, Fault] = {}
        self._watch_failures = zip(itertools.cycle(_WATCH_FAILURES), itertools.cycle(_WATCHED))
        self._armed: api_relay.Fault | None = None
        self._last = dict.fromkeys(counts, began := time.time())
        # Each falls at a random moment in its own slice of the run.
        self._due = {
            kind: [began + seconds * (slot + chance.random()) / count for slot in range(count)]
            for kind, count in counts.items()
        }
        self._strikes = {
            "operator": self._kill_operator,
            "collector": self._kill_collector,
            "runner": self._kill_runner,
            "sleeper": self._kill_sleeper,
            "frozen sleeper": self._freeze_sleeper,
            "notary": self._kill_notary,
            "store": self._restart_store,
            "API server": self._restart_apiserver,
            "PostgreSQL": self._crash_postgres,
            "watch": self._fail_watch,
        }

    def done(self) -> bool:
        return not self._dying and not any(self._due.values())

    def strike(self) -> None:
        self.observe()
        for kind, due in self._due.items():
            ready = due and time.time() >= max(due[0], self._last[kind] + _RESPITE.get(kind, 0))
            if ready and (fault := self._strikes[kind]()):
                self.fired.append(fault)
                self._last[kind] = fault.at
                del due[0]

    def observe(self) -> None:
        """Notes what has come of the faults so far."""
        self._confirm_deaths()
        for container in [each for each, until in self._frozen.items() if time.time() > until]:
            del self._frozen[container]
            _signal("CONT", container)
        for fault in self.fired:
            if fault.over_at == math.inf and self._last_sign_of_life(fault) > fault.at:
                fault.over_at = time.time()

    def _last_sign_of_life(self, fault: Fault) -> float:
        """When a killed operator's successor last renewed the Lease, or a killed collector's last read."""
        if fault.kind == "operator":
            moments = [each["spec"].get("renewTime") for each in self._stage.leases]
        else:
            specs = (each["spec"] for each in self._stage.observations)
            moments = [spec.get("readAt") for spec in specs if spec["systemRef"]["name"] == fault.database]
        return max(map(parse_time, filter(None, moments)), default=0)

    def _kill_operator(self) -> Fault | None:
        """Kills the leader. Its Lease takes 12 s to run out, so waiting for that each time would leave none."""
        release = self._stage.release
        lease = (self._stage.leases.get(release.name) or {}).get("spec", {})
        leader = self._stage.operators.get(lease.get("holderIdentity", ""))
        if not leader or parse_time(lease["renewTime"]) < self._last["operator"] or not self._kill(leader):
            return None
        fault = Fault("operator", time.time())
        if len(self._due["operator"]) % _LEASE_RUNS_OUT_EVERY == 0:
            _delete(release.home, "Pod", leader["metadata"]["name"])
        elif _replace_if_backing_off(release.home, leader):
            _delete(release.home, "Lease", release.name)
        return fault

    def _kill_collector(self) -> Fault | None:
        if not (pod := self._victim(self._running(names.SOURCE))):
            return None
        fault = Fault("collector", time.time(), database=pod["metadata"]["labels"][names.SYSTEM])
        _replace_if_backing_off(self._stage.ns, pod)
        return fault

    def _kill_runner(self) -> Fault | None:
        known = {each["metadata"]["name"]: each for each in self._stage.proposals}
        # A pod that only tries the writer's login has the label too, and no Proposal.
        pods = [pod for pod in self._running(names.PROPOSAL) if pod["metadata"]["labels"][names.PROPOSAL] in known]
        pods = [pod for pod in pods if _wakes_at(known[pod["metadata"]["labels"][names.PROPOSAL]]) < time.time()]
        # Most of a runner's life is Python's start, where a kill tests the least.
        if len(self._due["runner"]) % _BLIND_EVERY:
            pods = [pod for pod in pods if self._stage.databases.has_heard_from(pod["status"].get("podIP", ""))]
        if not (pod := self._victim(pods)):
            return None
        proposal, now = known[pod["metadata"]["labels"][names.PROPOSAL]], time.time()
        members = [known[name] for name in members_of(pod["metadata"].get("annotations", {})) if name in known]
        roles = sorted({id_of(key)["role"] for each in members or [proposal] for key in IndexedProposal(each).changes})
        fault = Fault("runner", now, now, roles=roles, execution=execution_of(proposal))
        self._dying[pod["metadata"]["name"]] = fault
        return fault

    def _sleepers(self) -> list[tuple[Json, float]]:
        """Running pods, each with its time, which is still to come."""
        times = {each["metadata"]["name"]: _wakes_at(each) for each in self._stage.proposals}
        found = (
            (pod, times.get(pod["metadata"]["labels"][names.PROPOSAL], 0)) for pod in self._running(names.PROPOSAL)
        )
        return [(pod, at) for pod, at in found if at > time.time() + 1 and "running" in _container(pod)["state"]]

    def _kill_sleeper(self) -> Fault | None:
        now = time.time()
        return Fault("sleeper", now, now) if self._victim([pod for pod, _ in self._sleepers()]) else None

    def _freeze_sleeper(self) -> Fault | None:
        """Like one on a lost node, it seems to run and never wakes. It goes on long after an Expire had to step in."""
        for pod, at in self._sleepers():
            if (container := _container(pod)["containerID"]) not in self._frozen and _signal("STOP", container):
                self._frozen[container], now = at + _FROZEN_PAST_ITS_TIME, time.time()
                return Fault("frozen sleeper", now, now)
        return None

    def _kill_notary(self) -> Fault | None:
        """The archive may delay nothing, so this excuses nothing."""
        pods = [each for each in self._stage.operators if each["metadata"]["labels"].get(_COMPONENT) == "notary"]
        if not (pod := self._victim(pods)):
            return None
        _replace_if_backing_off(self._stage.release.home, pod)
        return Fault("notary", now := time.time(), now)

    def _restart_store(self) -> Fault:
        self._stage.store.__exit__()
        self._stage.store.__enter__()
        return Fault("store", now := time.time(), now)

    def _confirm_deaths(self) -> None:
        """The signal is accepted for a runner that is just exiting by itself. That is no kill, and is owed again."""
        for name, fault in list(self._dying.items()):
            if ended := _container(self._stage.pods.get(name) or {}).get("state", {}).get("terminated"):
                del self._dying[name]
                if ended["exitCode"] != 128 + signal.SIGKILL:
                    self.fired.remove(fault)
                    self._due["runner"].insert(0, fault.at)

    def _restart_apiserver(self) -> Fault:
        began = time.time()
        cluster("restart-apiserver")
        return Fault("API server", began, time.time())

    def _crash_postgres(self) -> Fault:
        began = time.time()
        self._stage.databases.server.restart(crash=True)
        return Fault("PostgreSQL", began, time.time())

    def _fail_watch(self) -> Fault | None:
        """It counts once the relay has spoiled a watch that the operator had open."""
        if self._armed is None:
            how, plural = next(self._watch_failures)
            self._armed = self._stage.relay.fail(how, "stream", plural)
        if not self._armed.fired:
            return None
        armed, self._armed, now = self._armed, None, time.time()
        return Fault("watch", now, now, how=f"{armed.how} on {armed.plural}")

    def _running(self, label: str) -> list[Json]:
        running = (pod for pod in self._stage.pods if pod["status"]["phase"] == "Running")
        return [pod for pod in running if label in pod["metadata"]["labels"]]

    def _victim(self, pods: list[Json]) -> Json | None:
        """Kills one of them."""
        self._chance.shuffle(pods)
        return next(filter(self._kill, pods), None)

    def _kill(self, pod: Json) -> bool:
        """True if it hit a live process: containerd refuses to signal one that has ended."""
        container = _container(pod)
        if "running" not in container.get("state", {}):
            return False
        process = container["containerID"]
        if time.time() < self._doomed.setdefault(process, time.time() + self._chance.uniform(0, _AIM)):
            return False
        self._doomed[process] = math.inf
        return _signal("KILL", process)


def _signal(name: str, container: str) -> bool:
    return run(str(ROOT / "hack/cluster"), "signal", name, container, check=False).returncode == 0


def _wakes_at(proposal: Json) -> float:
    return parse_time(proposal["spec"]["notBefore"]) if "notBefore" in proposal["spec"] else 0.0


def _container(pod: Json) -> Json:
    statuses: list[Json] = pod.get("status", {}).get("containerStatuses", [{}])
    return statuses[0]


def _replace_if_backing_off(namespace: Namespace, pod: Json) -> bool:
    """The kubelet restarts a container at once the first time, and after that waits up to five minutes."""
    if backing_off := _container(pod)["restartCount"] > 0:
        _delete(namespace, "Pod", pod["metadata"]["name"])
    return bool(backing_off)


def _delete(namespace: Namespace, kind: str, name: str) -> None:
    # If it fails, the kubelet's restart or the Lease's end does the same, only later.
    with suppress(ApiError, httpx.TransportError):
        namespace.delete(kind, name, force=True)

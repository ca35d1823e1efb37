"""The operator's restart, with 1,000 DesiredStates of ten grants each and with 10,000."""

import json
import time
from collections import Counter
from collections.abc import Iterator

from affidavit.api import names
from affidavit.api.times import parse_time
from affidavit.controller.engine import CAUGHT_UP
from affidavit.controller.lease import DURATION
from hack.benchmarks import ending, peers
from hack.benchmarks.figures import Figure, Order, Series
from hack.benchmarks.growing import writes
from hack.benchmarks.stage import SYSTEM, TABLES, Stage, desired, staged
from tests.support.waiting import wait_for

ROWS = {
    "restart": "from the operator's start until it has judged 10,000 DesiredStates",
    "restart-due": "from its start among those until a term is gone that fell due meanwhile, with no sleeper",
    "takeover": "from SIGKILL of the leader among those until the standby acts",
}

_SHARES = [TABLES[at : at + 10] for at in range(0, len(TABLES), 10)]


def measure(order: Order) -> Iterator[Figure]:
    with staged(order) as stage:
        job, series, rewritten = peers.bare_job(stage), [], Counter[str]()
        for roles, what in ((100, "1,000 DesiredStates"), (900, "10,000 DesiredStates")):
            stage.adopt(stage.add_roles("report", order.sized(roles)), *_SHARES)
            if not order.wants("restart"):
                continue
            stage.release.stop()  # it may still be sending Events about the set-up
            stage.settle()
            with writes(stage) as written:
                series.append(Series(what, [_restart(stage) for _ in range(order.runs)]))
                stage.settle()
            rewritten.update(event.object["kind"] for event in written)
        if order.wants("restart"):
            yield Figure("restart", series[1], 12, series[0])
            kinds = "".join(f", {count} to {kind}" for kind, count in rewritten.items())
            yield Figure("restart", Series(f"over {2 * order.runs} restarts{kinds}", [rewritten.total()], "writes"), 0)
            yield Figure("restart", Series("operator's peak", [stage.operator().mebibytes(peak=True)], "MiB"))
            yield Figure("restart", Series("DesiredStates as JSON", [stage.stored("DesiredState")], "MiB"))
        if order.wants("restart-due"):
            with ending.without_sleepers(stage):
                yield Figure("restart-due", Series("start to gone", [_due(stage) for _ in range(order.runs)]), 2, job)
        if order.wants("takeover"):
            stage.release.set(replicas=2)
            yield Figure(
                "takeover", Series("kill to a write", [_takeover(stage) for _ in range(order.runs)]), DURATION + 2
            )


def _due(stage: Stage) -> float:
    roles, tables = stage.add_roles("term", 1), TABLES[-1:]
    end = ending.start_terms(stage, [(roles[0], tables, 0)], notice=8)
    stage.release.stop()
    time.sleep(max(0, end - time.time()))
    stage.settle()
    stage.database.expect(roles, tables)
    stage.release.home.patch("Deployment", stage.release.name, {"spec": {"replicas": 1}}, "scale")
    gone = end + ending.lateness(stage, roles, tables, end)
    seconds = gone - stage.operator().started()
    ending.tidy(stage, roles)
    return seconds


def _takeover(stage: Stage) -> float:
    """The kubelet would restart the leader, which would resume the lead itself. So its pod is removed too."""
    release, (role,) = stage.release, stage.add_roles("approve", 1)
    release.start()
    stage.read()
    stage.settle_for_pod()
    leader = release.leader()["metadata"]["name"]
    with stage.client.watch("Proposal", labelSelector=f"{names.DESIRED_STATE}={role}") as proposals:
        began = time.time()
        release.home.signal(leader, "KILL")
        release.home.delete("Pod", leader, force=True)
        stage.client.create(desired(role, [role], TABLES[:1]))
        return proposals.next(lambda event: event.type == "ADDED").at - began


def _restart(stage: Stage) -> float:
    """A restart writes nothing, so its end is taken from the operator's log."""
    release = stage.release

    def caught_up() -> float | None:
        lines = (json.loads(line) for line in release.logs().splitlines() if CAUGHT_UP in line)
        return next((parse_time(line["time"]) for line in lines if line["system"] == SYSTEM), None)

    release.stop()
    stage.settle()
    release.home.patch("Deployment", release.name, {"spec": {"replicas": 1}}, "scale")
    return wait_for(caught_up, timeout=600, what="the operator to catch up") - stage.operator().started()

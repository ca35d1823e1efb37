"""The rows in which a runner grants."""

import time
from collections.abc import Iterator

from affidavit.api import names
from affidavit.api.proposal import ENDED
from hack.benchmarks import peers
from hack.benchmarks.client import Event
from hack.benchmarks.figures import Figure, Order, Series
from hack.benchmarks.stage import TABLES, Stage, desired, staged

ROWS = {
    "approve": "from an approval to Verified, three grants",
    "apply": "10,000 new grants in one DesiredState, applied and verified",
}

_THREE = TABLES[:3]


def measure(order: Order) -> Iterator[Figure]:
    with staged(order) as stage:
        runs = range(order.runs)
        if order.wants("approve"):
            job = peers.bare_job(stage)
            yield Figure("approve", Series("approval to Verified", [_approve(stage) for _ in runs]), 1.5, job)
        if order.wants("apply"):
            ours = Series("10,000 grants", [_apply(stage) for _ in runs])
            with peers.tofu(stage, stage.add_roles("peer", order.sized(100))) as tofu:
                yield Figure("apply", ours, 1, Series("tofu apply", [tofu.apply() for _ in runs]))


def _verified(event: Event) -> bool:
    phase = event.object.get("status", {}).get("phase")
    if phase in ENDED and phase != "Verified":
        raise RuntimeError(f"Proposal {event.name} ended as {phase}: {event.object['status'].get('message')}")
    return bool(phase == "Verified")


def _approve(stage: Stage) -> float:
    (role,) = stage.add_roles("approve", 1)
    approver = stage.ns.approver("alice", "approve")
    stage.read()
    with stage.client.watch("Proposal", labelSelector=f"{names.DESIRED_STATE}={role}") as proposals:
        stage.client.create(desired(role, [role], _THREE, duration="1h"))
        pending = proposals.next(lambda event: event.object.get("status", {}).get("phase") == "Pending")
        stage.settle_for_pod()
        began = time.time()
        approver.approve(pending.name)
        seconds = proposals.next(_verified).at - began
    stage.database.expect([role], _THREE)
    return seconds


def _apply(stage: Stage) -> float:
    roles = stage.add_roles("auto", stage.order.sized(100))
    name = roles[0]
    stage.read()
    stage.settle_for_pod()
    with stage.client.watch("Proposal", labelSelector=f"{names.DESIRED_STATE}={name}") as proposals:
        began = time.time()
        stage.client.create(desired(name, roles, TABLES))
        seconds = proposals.next(_verified).at - began
    stage.database.expect(roles, TABLES)
    stage.client.delete("DesiredState", name)
    stage.database.revoke(roles, TABLES)
    stage.server.sql("VACUUM", database=stage.database.name)
    stage.read()
    return seconds

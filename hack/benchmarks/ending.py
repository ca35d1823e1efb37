"""The rows in which terms end, and the burst of requests beside which some do."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from affidavit.api.base import Json
from affidavit.api.times import format_time
from hack.benchmarks import peers
from hack.benchmarks.figures import Figure, Order, Series
from hack.benchmarks.stage import SYSTEM, TABLES, Stage, desired, holds, staged
from hack.benchmarks.vault import Vault, vault
from tests.support.namespace import cluster, condition
from tests.support.waiting import wait_for

ROWS = {
    "expire": "from an expiry to the grants being gone",
    "expire-down": "the same, with the operator and the API server stopped 20 s before",
    "expire-cold": "the same with no sleeper: runner.lead is 0s",
    "expire-100": "the same for 100 DesiredStates that expire in one second",
    "expire-1000": "the same for 1,000",
    "expire-busy": "one expiry while 1,000 other DesiredStates are being granted",
    "burst": "1,000 small DesiredStates at once, until all are Granted",
}

Share = tuple[str, Sequence[str], float]
"""A term's role, its tables, and how long after the common moment it ends."""

_THREE = TABLES[:3]
_SECONDS_TO_GRANT = 0.09  # of each DesiredState whose expiry is to be timed
_TO_FALL_ASLEEP = 6
_TO_GATHER = 25  # terms that begin together fill every sleeper, and those are not merged in their last 10 s
_STOPPED_BEFORE = 20


def measure(order: Order) -> Iterator[Figure]:
    runs = range(order.runs)
    with ExitStack() as stack:
        stage = stack.enter_context(staged(order))
        job, peer = peers.bare_job(stage), stack.enter_context(vault(stage))
        lease = Series("Vault", [peer.expire(1) for _ in runs])
        for row, down in (("expire", False), ("expire-down", True)):
            if order.wants(row):
                ours = Series("one expiry", [_expire(stage, 1, down=down) for _ in runs])
                yield from (Figure(row, ours, 0.1), Figure(row, ours, 3, lease))
        if order.wants("expire-cold"):
            with without_sleepers(stage):
                yield Figure("expire-cold", Series("one expiry", [_expire(stage, 1) for _ in runs]), 1.5, job)
        if order.wants("expire-100"):
            yield Figure("expire-100", Series("100 expiries", [_expire(stage, order.sized(100)) for _ in runs]), 3, job)
        if order.wants("expire-1000"):
            ours = Series("1,000 expiries", [_expire(stage, order.sized(1000), over=1) for _ in runs])
            yield Figure("expire-1000", ours, 1, Series("Vault", [peer.expire(order.sized(1000)) for _ in runs]))
        if order.wants("burst", "expire-busy"):
            yield from _burst(stage, job, peer)


@contextmanager
def without_sleepers(stage: Stage) -> Iterator[None]:
    stage.ns.patch("ExternalSystem", SYSTEM, {"spec": {"runner": {"lead": "0s"}}})
    yield
    stage.ns.patch("ExternalSystem", SYSTEM, {"spec": {"runner": {"lead": "10m"}}})


def start_terms(stage: Stage, shares: Sequence[Share], notice: float = 0) -> int:
    """Returns the moment from which the shares' delays count. It is at least `notice` away.

    The grants are made by hand and then claimed, which starts the same term as a runner would and takes no pod.
    """
    for role, tables, _ in shares:
        stage.database.grant([role], tables)
    stage.read()
    stage.settle()
    to_start = (20 if stage.order.trial else _TO_FALL_ASLEEP) + _SECONDS_TO_GRANT * len(shares)
    moment = math.ceil(time.time() + to_start + (_TO_GATHER if len(shares) > 8 else 0) + notice)
    states = [desired(role, [role], tables, expiresAt=format_time(moment + delay)) for role, tables, delay in shares]
    with stage.client.watch("DesiredState") as watch:
        stage.client.create(*states)
        watch.each((role for role, _, _ in shares), lambda state: holds(state, "Granted"))
    if stage.ns.get("ExternalSystem", SYSTEM)["spec"]["runner"]["lead"] != "0s":
        wait_for(lambda: _asleep(stage) >= sum(len(tables) for _, tables, _ in shares), what="their sleepers")
    stage.settle()
    if time.time() >= moment - notice:
        raise RuntimeError(f"this machine did not start {len(shares)} terms and come to rest before they ended")
    return moment


def _asleep(stage: Stage) -> int:
    """How many grants a sleeper is waiting to revoke."""
    holders = stage.ns.get("ExternalSystem", SYSTEM)["status"].get("holds", ())
    proposals = (stage.ns.get("Proposal", each["proposal"]) for each in holders)
    return sum(each["spec"]["count"] for each in proposals if condition(each, "Started").get("reason") == "Sleeping")


def lateness(stage: Stage, roles: Sequence[str], tables: Sequence[str], end: float) -> float:
    """It looks only afterwards, so that its queries take no time from the revoke."""
    time.sleep(max(0, end + 0.5 - time.time()))
    wait_for(lambda: stage.database.count(roles, tables), lambda left: not left, what="the grants to go")
    if (seconds := stage.database.last_change(tables) - end) < 0:
        raise RuntimeError(f"the grants were taken back {-seconds:.3f} s before their time")
    return seconds


def _expire(stage: Stage, count: int, *, down: bool = False, over: float = 0) -> float:
    """The ends are spread `over` that many seconds, and the time counts from the first."""
    roles = stage.add_roles("term", count)
    shares = [(role, _THREE, round(over * at / count, 3)) for at, role in enumerate(roles)]
    end = start_terms(stage, shares, _STOPPED_BEFORE + 5 if down else 0)
    stage.database.expect(roles, _THREE)
    with _stopped(stage, end - _STOPPED_BEFORE) if down else ExitStack():
        seconds = lateness(stage, roles, _THREE, end)
    tidy(stage, roles)
    return seconds


def tidy(stage: Stage, roles: Sequence[str]) -> None:
    def status() -> Json:
        return dict(stage.ns.get("ExternalSystem", SYSTEM)["status"])

    wait_for(status, lambda found: not (found["openTerms"] or found.get("holds")), timeout=300, what="terms to close")
    stage.client.delete("DesiredState", *roles)


@contextmanager
def _stopped(stage: Stage, by: float) -> Iterator[None]:
    stage.release.stop()
    cluster("pause-apiserver")
    try:
        if time.time() > by:
            raise RuntimeError(f"the operator and the API server were not stopped {_STOPPED_BEFORE} s before the end")
        yield
    finally:
        cluster("resume-apiserver")
    stage.release.start()


def grant_at_once(stage: Stage, roles: Sequence[str]) -> float:
    """Asks for three grants for each role, and returns when the last request was Granted."""
    with stage.client.watch("DesiredState") as watch:
        stage.client.create(*(desired(role, [role], _THREE, duration="1h") for role in roles))
        watch.each(roles, lambda state: holds(state, "Granted"))
        last = max(event.at for event in watch.events if holds(event.object, "Granted"))
    stage.database.expect(roles, _THREE)
    return last


def _burst(stage: Stage, job: Series, peer: Vault) -> Iterator[Figure]:
    """Run once. The first term ends a second after the requests begin to arrive, and the rest while they queue."""
    others, roles = stage.add_roles("auto", stage.order.sized(1000)), stage.add_roles("term", stage.order.runs)
    # A table each, so that the time of its last change is that of this one revoke.
    shares = [(role, [TABLES[-1 - at]], 1 + 20 * at / len(roles)) for at, role in enumerate(roles)]
    moment = start_terms(stage, shares)
    time.sleep(max(0, moment - time.time()))
    took = grant_at_once(stage, others) - moment
    if took < shares[-1][2] and not stage.order.trial:
        raise RuntimeError("the requests were all granted before the last of the terms ended")
    late = [lateness(stage, [role], tables, moment + delay) for role, tables, delay in shares]
    yield Figure("expire-busy", Series("an expiry under load", late), 0.5)
    ours = Series("1,000 requests", [took])
    yield Figure("burst", ours, 40, job)
    yield Figure("burst", ours, None, Series("Vault's 1,000 logins", [peer.issue(len(others))]))

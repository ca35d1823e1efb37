"""From `affidavit connect` to the first row, beside Vault."""

import subprocess
import tempfile
import time
from collections.abc import Iterator
from os import environ

from hack.benchmarks import peers
from hack.benchmarks.figures import Figure, Order, Series
from hack.benchmarks.stage import DATABASE, TABLES, Stage, staged
from hack.benchmarks.vault import vault
from tests.support.namespace import example
from tests.support.self_service import OFFER, psql
from tests.support.tools import tool
from tests.support.waiting import wait_for

ROWS = {"connect": "from the start of affidavit connect to the first row, under Auto"}


def measure(order: Order) -> Iterator[Figure]:
    with staged(order) as stage, vault(stage) as peer, tempfile.TemporaryDirectory() as keys:
        _offer(stage)
        ours = Series("connect to a row", [_connect(stage, keys) for _ in range(order.runs)])
        yield Figure("connect", ours, 1.5, peers.bare_job(stage))
        yield Figure("connect", ours, None, Series("Vault", [peer.first_row() for _ in range(order.runs)]))


def _offer(stage: Stage) -> None:
    stage.server.sql("ALTER ROLE writer CREATEROLE")
    objects = example("self-service")
    offer, policy = objects["Offer"], objects["ChangePolicy"]
    del offer["metadata"]["namespace"], policy["metadata"]["namespace"]
    offer["spec"]["connection"] = {"host": stage.server.host, "port": stage.server.port, "database": DATABASE}
    offer["spec"]["parameters"][0]["values"] = TABLES[:3]
    policy["spec"]["modes"]["create"] = "Auto"
    policy["spec"]["evidence"]["maxAge"] = "2h"
    stage.ns.apply(offer, policy)
    stage.ns.wait_condition("Offer", OFFER, "Ready")
    stage.read()


def _connect(stage: Stage, keys: str) -> float:
    asked = "-n", stage.ns.name, OFFER, "--set", f"tables={TABLES[0]}"
    command = [tool("affidavit"), "connect", *asked, "--", *psql(f"SELECT count(*) FROM {TABLES[0]}")]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    stage.settle_for_pod()
    began = time.monotonic()
    with subprocess.Popen(command, env=environ | {"XDG_CONFIG_HOME": keys}, **pipes) as connect:
        row, seconds = connect.stdout.readline(), time.monotonic() - began
        notes = connect.communicate()[1]
    if row != b"0\n":
        raise RuntimeError(f"connect gave no row: {notes.decode()}")
    wait_for(lambda: not stage.server.sql("SELECT FROM pg_roles WHERE rolname ^@ 'jit_'"), what="the login to go")
    return seconds

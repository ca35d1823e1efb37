"""An operator that makes no passes fails its probe, exits, and leaves the Lease to another."""

import asyncio
import json
from types import SimpleNamespace

import pytest

from affidavit.controller.feed import Feed
from affidavit.controller.progress import Progress
from tests.support.local_operator import LocalOperator, Terms
from tests.support.waiting import wait_for

IMPATIENT = ["--stall-timeout=8s"]

# Once the file exists, each pass does this.
PLANTED = """
import os, time
from affidavit.controller import engine
real = engine.decide
def planted(*args):
    if os.path.exists({switch!r}):
        {defect}
    return real(*args)
engine.decide = planted
"""


@pytest.mark.parametrize(
    ("defect", "said"), [("raise OverflowError('planted')", "no progress"), ("time.sleep(3600)", "in planted")]
)
def test_a_leader_whose_passes_fail_or_hang_exits_and_the_standby_ends_the_term(api, tmp_path, defect, said):
    switch = tmp_path / "switch"
    prelude = PLANTED.format(switch=str(switch), defect=defect)
    with Terms() as terms, LocalOperator(api, terms.ns, args=IMPATIENT, prelude=prelude) as leader:
        terms.begin()
        name = terms.open()
        with LocalOperator(api, terms.ns, lease=leader.lease) as standby:
            standby.wait_ready()
            switch.touch()
            terms.withdraw(name)
            assert leader.process.wait(60) == 1 and said in leader.log()
            terms.wait_ended(name)
            assert standby.holder().startswith(standby.name)


def test_a_watch_that_never_recovers_fails_the_probe_and_ends_the_process(api):
    with Terms() as terms, LocalOperator(api, terms.ns, args=IMPATIENT) as operator:
        terms.begin()
        operator.relay.fail(500, "list watch stream", "proposals", times=None)
        _, cause = wait_for(lambda: operator.probe("healthz"), lambda answer: answer[0] == 503, what="it to fail")
        assert "proposals" in cause and operator.process.wait(60) == 1


def test_events_reach_the_store_in_the_order_of_the_watch():
    """kopf calls its handlers in order for each object only."""
    events = [
        {"type": "MODIFIED", "object": {"metadata": {"uid": uid, "resourceVersion": str(version)}}}
        for uid, version in (("a", 11), ("b", 12), ("a", 13))
    ]
    seen = []
    receiver = SimpleNamespace(event=lambda raw, deleted: seen.append(raw["metadata"]["resourceVersion"]))

    async def play():
        chunks = ["".join(json.dumps(each) + "\n" for each in events).encode()]

        async def readany():
            return chunks.pop() if chunks else await asyncio.Future()

        feed = Feed("Proposal", None, receiver, Progress(60), 10)
        stream = feed._stream(SimpleNamespace(readany=readany))
        await anext(stream)
        going_on = asyncio.ensure_future(anext(stream))
        for index in (0, 2, 1):
            assert "13" not in seen
            feed.handle(events[index])
            await asyncio.sleep(0.01)
        going_on.cancel()

    asyncio.run(play())
    assert seen == ["11", "12", "13"]

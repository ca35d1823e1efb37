"""The rows about the archive: verifying a large one, and the notary beside a burst."""

import hashlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from affidavit.api.base import Json
from affidavit.archive import signing
from affidavit.archive.contents import Contents
from affidavit.archive.storage import Storage
from affidavit.contract import audit
from affidavit.core.model.proposals import IndexedProposal
from affidavit.notary.drafts import Draft
from affidavit.notary.metrics import Metrics
from affidavit.notary.writing import Writer
from affidavit.simulator import manifests
from affidavit.simulator.simulation import Simulation
from hack.benchmarks import ending, machine, peers
from hack.benchmarks.figures import Figure, Order, Series
from hack.benchmarks.stage import staged
from tests.support.archives import bodies, keep_in_minio, make_key, published
from tests.support.waiting import wait_for

ROWS = {
    "verify": "affidavit verify of 1,000,000 entries",
    "burst-kept": "the burst of 1,000 requests with an archive, and how far the notary is behind at its end",
}

_ENTRIES_IN_A_FILE = 50


def measure(order: Order) -> Iterator[Figure]:
    if order.wants("verify"):
        yield from _verify(order)
    if order.wants("burst-kept"):
        yield from _burst(order)


def _verify(order: Order) -> Iterator[Figure]:
    """Run once."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, count = Path(scratch, "archive"), order.sized(order.sized(100) * 10_000)
        key, public = make_key(Path(scratch))
        _write(folder, str(key), count)
        if not order.trial:
            machine.await_quiet()
        command = [Path(sys.executable).with_name("affidavit"), "verify", folder, "--public-key", public]
        began = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - began, os.waitstatus_to_exitcode(status)
        if f"Checkpoint: {count}:" not in process.communicate()[0]:
            raise RuntimeError(f"verify exited with {process.returncode}, and did not count {count:,} entries")
        floor = Series("hashes and signatures alone", [_floor(folder, str(public))])
        yield Figure("verify", Series(f"{count:,} entries", [seconds]), 3, floor)
        yield Figure("verify", Series("peak memory", [usage.ru_maxrss / 2**10], "MiB"), 200)
        yield Figure("verify", Series("size", [sum(each.stat().st_size for each in folder.glob("*/*")) / 2**20], "MiB"))


def _write(folder: Path, key: str, count: int) -> None:
    contents, event = Contents(), _event()
    writer = Writer(Storage(str(folder), create=True), contents, None, signing.private_key(key), Metrics())
    writer.begin(time.time())
    while contents.last.number < count:
        writer.append(Draft("event", "team", event | {"id": str(contents.last.number)}, {}))
        if contents.last.number % _ENTRIES_IN_A_FILE == 0 or contents.last.number == count:
            writer.flush()


def _event() -> Json:
    """The end of a Proposal for three grants."""
    sim = Simulation()
    sim.apply(manifests.system(), manifests.policy(), manifests.desired("audit", "a", "b", "c", duration="1h"))
    sim.settle()
    proposal = IndexedProposal(sim.proposal(phase="Verified"))
    *_, ended = audit.history(proposal.obj, proposal.record)
    line = ended.line("team", "shop", proposal=audit.facts_of(proposal.obj, proposal.record))
    return line.model_dump(by_alias=True, exclude_defaults=True)


def _floor(folder: Path, public: str) -> float:
    """Only the two calls are timed: no reading, decoding or parsing."""
    (key,), seconds = signing.public_keys([public]).values(), 0.0
    for file in folder.glob("entries/*"):
        lines = file.read_bytes().splitlines(keepends=True)
        envelopes = [
            (each.signature, signing.signed_bytes(each.payload)) for each in map(signing.Envelope.parse, lines)
        ]
        began = time.perf_counter()
        for line, envelope in zip(lines, envelopes, strict=True):
            hashlib.sha256(line).digest()
            key.verify(*envelope)
        seconds += time.perf_counter() - began
    return seconds


def _burst(order: Order) -> Iterator[Figure]:
    with ExitStack() as stack:
        stage = stack.enter_context(staged(order))
        url, _, _ = keep_in_minio(stack, stage.release, os.environ["NODE_IP"])
        job, roles = peers.bare_job(stage), stage.add_roles("auto", order.sized(1000))
        stage.read()
        stage.settle()
        began = time.time()
        granted = ending.grant_at_once(stage, roles)
        newest = max(int(each["metadata"]["resourceVersion"]) for each in stage.ns.list("Proposal"))
        watch = f"Proposal/{stage.ns.name}"
        wait_for(lambda: published(stage.release).versions[watch] >= newest, what="the notary to catch up")
        behind = time.time() - granted
        if (ended := sum(each["event"] == "ended" for each in bodies(url))) < len(roles) or bodies(url, "gap"):
            raise RuntimeError(f"the archive has a gap, or only {ended} of {len(roles)} Proposals")
        yield Figure("burst-kept", Series("1,000 requests", [granted - began]), None, job)
        yield Figure("burst-kept", Series("from the last grant until all is kept", [behind]), 10)

"""What hack/soak runs, once the cluster is up."""

import argparse
import json
import os
import random
import signal
import sys
import time
from contextlib import ExitStack, closing
from dataclasses import asdict
from pathlib import Path

from hack.soaking import archive, faults, people
from hack.soaking.database import SETTINGS, Databases
from hack.soaking.judge import judge, shortfalls
from hack.soaking.record import Grant, Record
from hack.soaking.sessions import Sessions
from hack.soaking.stage import Stage
from hack.soaking.summary import figures
from tests.support.postgres import Postgres
from tests.support.tools import ROOT

_TICK = 0.1
_OVERTIME = 90
"""For the faults that found nothing alive when they were due."""
_SETTLING = people.LONGEST_TERM + 60

_NUMBERS = (
    ("seed", 1, range(2**32), "chooses the requests and when each fault is due"),
    ("seconds", 360, range(10, 3601), "the time over which requests and faults are spread"),
    ("requests", 120, range(1, 2001), "DesiredStates to apply"),
    ("kills", 220, range(2001), "processes to kill"),
    ("restarts", 3, range(51), "restarts of the API server, and as many of PostgreSQL and of the archive's store"),
    ("watches", 20, range(1001), "open watches of the operator to fail"),
)


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="hack/soak")
    for name, default, _, text in _NUMBERS:
        parser.add_argument(f"--{name}", type=int, default=default, metavar="N", help=f"{text} ({default})")
    parser.add_argument("--json", type=Path, default=ROOT / ".cache/soak.json", help="where the whole record goes")
    arguments = parser.parse_args()
    for name, _, allowed, _ in _NUMBERS:
        if getattr(arguments, name) not in allowed:
            parser.error(f"--{name} must be from {allowed[0]} to {allowed[-1]}")
    if not arguments.json.parent.is_dir():
        parser.error(f"--json: there is no folder {arguments.json.parent}")
    return arguments


def _storm(stage: Stage, crowd: people.People, users: Sessions, trouble: faults.Faults, seconds: float) -> None:
    began, told = time.monotonic(), 0
    while (elapsed := time.monotonic() - began) < seconds + _OVERTIME and not (crowd.done() and trouble.done()):
        crowd.act()
        users.use(crowd.requests.values())
        trouble.strike()
        if elapsed // 30 > told:
            told += 1
            counts = f"{len(crowd.requests)} requests, {len([*stage.proposals])} Proposals, {len(trouble.fired)} faults"
            print(f"{elapsed:4.0f} s: {counts}", file=sys.stderr)
        time.sleep(_TICK)


def _settle(stage: Stage, before: set[Grant], crowd: people.People, users: Sessions, trouble: faults.Faults) -> None:
    """Waits for the last terms to end. What is left after that is for the judge."""
    last_expiry = max(each.extended_to or each.expires_at or 0 for each in crowd.requests.values())
    deadline = time.monotonic() + _SETTLING
    while time.monotonic() < deadline:
        users.use(crowd.requests.values())
        trouble.observe()
        busy = time.time() < last_expiry or users.in_use() or stage.unfinished()
        if not busy and set(stage.databases.grants()) <= before:
            return
        time.sleep(5 * _TICK)


def main() -> int:
    arguments, began = _arguments(), time.monotonic()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that the release and the server are removed
    chance = random.Random(arguments.seed)
    planned = faults.plan(arguments.kills, arguments.restarts, arguments.watches)
    plays = people.scripts(chance, arguments.requests, arguments.seconds)
    with ExitStack() as stack:
        server = stack.enter_context(Postgres(host=os.environ["NODE_IP"], settings=SETTINGS))
        databases = Databases(server, (play.role for play in plays))
        stage, before = Stage(stack, databases), databases.grants()
        crowd = people.People(stage, plays, time.time())
        users = stack.enter_context(closing(Sessions(databases)))
        trouble = faults.Faults(stage, chance, planned, arguments.seconds)
        _storm(stage, crowd, users, trouble, arguments.seconds)
        _settle(stage, set(before), crowd, users, trouble)
        ledger = databases.ledger()
        record = Record(
            requests=list(crowd.requests.values()),
            starts=stage.starts(),
            faults=trouble.fired,
            ledger=ledger,
            sessions=list(users.all.values()),
            rolled_back=databases.attempts() - len(ledger),
            before=before,
            after=databases.grants(),
            unfinished=stage.unfinished(),
        )
        evidence = asdict(record) | {"proposals": stage.ns.list("Proposal"), "server_log": server.log()}
        # JSON has no infinity, which stands for "never".
        arguments.json.write_text(json.dumps(evidence, indent=1).replace(": Infinity", ": null") + "\n")
        of_archive, kept = archive.judge(stage, record)
    verdict = judge(record)
    verdict.violations += of_archive
    failures = [f"VIOLATION, {kind}: {detail}" for kind, detail in verdict.violations]
    failures += [f"TOO GENTLE: {text}" for text in shortfalls(record, verdict, planned)]
    print(
        *(f"{name:<17} {value}" for name, value in ({"archive": kept} | figures(record, verdict)).items()),
        *failures,
        sep="\n",
    )
    print(f"seed {arguments.seed} took {time.monotonic() - began:.0f} s; the record is in {arguments.json}")
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())

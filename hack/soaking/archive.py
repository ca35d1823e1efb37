"""Whether the archive, read with no cluster, agrees with what the database committed."""

import json
from collections import Counter
from collections.abc import Iterator

from affidavit.api.times import parse_time
from affidavit.drivers.postgres.executions import lock_class
from hack.soaking.judge import Violation, parse
from hack.soaking.record import Grant, Record
from hack.soaking.stage import Stage
from tests.support.archives import bodies, offline, published
from tests.support.waiting import wait_for

_ROUNDING = 0.002


def judge(stage: Stage, record: Record) -> tuple[list[Violation], str]:
    """The violations, and a figure."""
    newest = max(int(each["metadata"]["resourceVersion"]) for each in stage.proposals)
    wait_for(lambda: published(stage.release).versions[f"Proposal/{stage.ns.name}"] >= newest, what="the notary")
    checkpoint = published(stage.release).checkpoint
    verified = offline("verify", stage.archive, "--public-key", stage.public_key, "--checkpoint", checkpoint)
    if verified.exit_code:
        return [Violation("archive", verified.stderr.strip())], "damaged"
    gaps = Counter(each["reason"] for each in bodies(stage.archive, "gap"))
    told = ", ".join(f"{count} {reason}" for reason, count in gaps.items()) or "none"
    found = [Violation("archive", each) for each in _disagreements(stage.archive, record)]
    return found, f"{checkpoint.partition(':')[0]} entries; gaps that it records: {told}"


def _disagreements(url: str, record: Record) -> Iterator[str]:
    events = bodies(url)
    yield from (f"{name} is kept {n} times" for name, n in Counter(each["id"] for each in events).items() if n > 1)
    started = {lock_class(each["proposal"]["uid"]) for each in events if each["event"] == "started"}
    rows: dict[Grant, list[tuple[float, float]]] = {}
    granted: set[Grant] = set()
    for row in json.loads(offline("report", "--archive", url, "-o", "json").stdout)["changes"]:
        if row["type"] == "table-grant" and row["action"] in ("Apply", "Extend"):
            grant = Grant(row["id"]["database"], row["id"]["table"], row["id"]["role"])
            if row["state"] not in ("NotMade", "Ended", "PassedOn", "Found"):
                yield f"{grant}: the report leaves it {row['state']}"
            elif row["state"] != "NotMade" and row["until"]:
                rows.setdefault(grant, []).append((parse_time(row["from"]), parse_time(row["until"])))
            granted.update([grant] if row["confirmedAt"] else ())
    for statement in record.ledger:
        verb, grants = parse(statement)
        if statement.execution not in started:
            yield f"{statement.text}: no Proposal of the archive started it"
        for grant in grants:
            granted.discard(grant)
            if not any(a - _ROUNDING <= statement.committed_at <= b + _ROUNDING for a, b in rows.get(grant, ())):
                yield f"{grant}: its {verb} is outside every time for which the report has it"
    yield from (f"{grant}: the report confirms it, and the database never granted it" for grant in sorted(granted))

"""The figures of a run."""

import math
from collections import Counter
from statistics import median
from typing import TypeVar

from hack.soaking.judge import Ending, Verdict, shared_pods
from hack.soaking.record import FATES, HABITS, KILLS, RESTARTS, Record

Kind = TypeVar("Kind", bound=str)


def figures(record: Record, verdict: Verdict) -> dict[str, str]:
    fired, fates = Counter(each.kind for each in record.faults), Counter(each.fate for each in record.requests)
    served = verdict.served(record)
    commits = {each.execution: each.committed_at for each in record.ledger}
    runners = Counter(
        "never" if each.execution not in commits else "after" if commits[each.execution] > each.at else "before"
        for each in record.faults
        if each.kind == "runner"
    )
    endings = list(verdict.endings.values()) or [Ending(math.nan, math.nan, math.nan)]
    late, allowed = [max(each.late, 0) for each in endings], [each.allowed for each in endings]
    closest = min(endings, key=lambda each: each.allowed - each.late)
    return {
        "kills": f"{sum(fired[kind] for kind in KILLS)}: " + _counts(fired, KILLS),
        "killed runners": f"{runners['never']} left nothing in the ledger, {runners['before']} had committed, "
        f"{runners['after']} committed after their death",
        "restarts": _counts(fired, RESTARTS),
        "failed watches": str(fired["watch"]),
        "requests": f"{len(record.requests)}: " + _counts(fates, FATES),
        "granted requests": f"{len(served)}, of which {sum(bool(each.withdrawn_at) for each in served)} ended early",
        "extensions": f"{sum(bool(each.extended_to) for each in served)} asked for, "
        f"{len({each.role for each in verdict.regranted})} became new grants",
        "frozen sleepers": str(fired["frozen sleeper"]),
        "executions": f"{len(record.starts)}, with {shared_pods(record)} shared pods",
        "statements": f"{len(record.ledger)} committed, {record.rolled_back} rolled back",
        "grants ended": str(len(verdict.endings)),
        "sessions held": _counts(Counter(each.habit for each in verdict.held_open), HABITS),
        "past the term": f"median {median(late):.1f} s, worst {max(late):.1f} s",
        "allowed": f"median {median(allowed):.1f} s, most {max(allowed):.1f} s; "
        f"closest {closest.late:.1f} s of {closest.allowed:.1f} s",
        "violations": str(len(verdict.violations)),
    }


def _counts(counts: Counter[Kind], kinds: tuple[Kind, ...]) -> str:
    return ", ".join(f"{counts[kind]} {kind}" for kind in kinds)

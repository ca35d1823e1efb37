"""The controls that a schedule's policies have, and whether the operator kept to them."""

import itertools
import math
import random
from collections.abc import Collection, Iterator

from affidavit.api.base import Json
from affidavit.contract.identity import Key
from affidavit.simulator import grants
from affidavit.simulator.history import Case, History
from affidavit.simulator.manifests import WEBHOOK
from affidavit.simulator.wishes import TICKET, duration_of

MAX_TOTAL = 15
GROUPS = {"alice": ("data",), "bob": ("data", "security"), "carol": ("security",)}
"""Each is also the name of the entry of `approval.require` that asks for it."""


def add_some(spec: Json, chance: random.Random, max_duration: int) -> None:
    def maybe(probability: float) -> bool:
        return chance.random() < probability

    if maybe(0.4):
        required = [{"name": group, "groups": [group]} for group in GROUPS["bob"]]
        spec["approval"] = spec.get("approval", {}) | {"require": required}
    if maybe(0.4):
        spec["modes"] |= {"create": "Review", "update": "Review"}
        spec["maxDuration"] = f"{max_duration}s"
    if maybe(0.3):
        spec["windows"] = [{"kind": chance.choice(("Allow", "Deny")), "schedule": "* * * * *", "duration": "25s"}]
    if maybe(0.35):
        spec["maxTotalDuration"] = f"{MAX_TOTAL}s"
    if maybe(0.15):
        spec["validations"] = [*spec.get("validations", ()), {"expression": TICKET}]
    if maybe(0.3):
        spec["notify"] = [WEBHOOK]


def satisfy(approvers: Collection[str], rules: Json) -> bool:
    """By trying every way to seat them."""
    entries = rules.get("require", ())
    seatings = (zip(people, entries, strict=True) for people in itertools.permutations(approvers, len(entries)))
    seated = any(all(entry["name"] in GROUPS[person] for person, entry in each) for each in seatings)
    return seated and len(approvers) >= rules.get("quorum", 1)


def is_open(policy: Json, moment: float) -> bool:
    """Every window here begins each minute."""
    return all((moment % 60 < duration_of(w["duration"])) == (w["kind"] == "Allow") for w in policy.get("windows", ()))


def may_be_reviewed(case: Case, policy: Json) -> bool:
    ending = all(each.timed and each.operation in ("Create", "Update") for each in case.changes.values())
    return ending and "maxDuration" in policy and "requester" in case.spec


def past_the_total(history: History, case: Case, key: Key, policy: Json) -> bool:
    """Counted from every earlier grant that the operator could not have lost sight of."""
    total = duration_of(policy.get("maxTotalDuration"))
    if not case.changes[key].timed or total == math.inf or history.sim.lost_at:
        return False
    for other in history.started_on(key):
        granted = (
            other.committed < case.committed and other.changes[key].timed and grants.took_effect(history, other, key)
        )
        if granted and other.deleted == math.inf and case.end(key) > other.started + total + 2 * history.skew + 0.002:
            own = history.lineage_of(other) == history.lineage_of(case) and other.removed > case.committed
            aspects = grants.aspects(other.changes[key])
            if own or any(grants.surely_stands(history, other, key, each, case.committed) for each in aspects):
                return True
    return False


def false_reviews(history: History) -> Iterator[str]:
    for case in history.cases.values():
        review, real = case.word.record.get("review"), case.original or case
        if review is None:
            continue
        if case.spec.get("requester") in review["by"]:
            yield f"{case.name} was reviewed by its requester"
        elif review["decision"] == "Deny" and min(case.denied, real.denied) == math.inf:
            yield f"{case.name} is said to have been denied, and nobody did"
        elif review["decision"] == "Approve":
            approvers = set(review["by"]) & (case.approvers | real.approvers)
            if not satisfy(approvers, case.spec["policyRef"]["approval"]):
                yield f"{case.name} is said to have been reviewed, and too few approved"

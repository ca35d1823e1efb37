"""What a ResourceQuota has refused the operator. All systems of the namespace share it, and so make room."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from affidavit.api import names
from affidavit.core.model.agenda import Clock
from affidavit.core.model.conditions import Why
from affidavit.core.model.effects import Need

JOBS = "count/jobs.batch"
ALL_PODS = "count/pods"
CONFIG_MAPS = ("configmaps", "count/configmaps")
PROPOSALS = f"count/proposals.{names.GROUP}"

COUNTS_FOR = 8.0
"""A request that is still wanted is refused again within this time."""

_REFUSAL = re.compile(r"exceeded quota: \S+, requested: (\S+), used: (\S+), limited: (\S+)")


@dataclass
class Shortage:
    need: Need
    lacking: dict[str, int]
    """By the quota's name for a resource: how many more must go. Whoever removes one counts it off."""
    since: float
    until: float


def lacking(message: str) -> dict[str, int]:
    """By how much a request is over the quota that refused it. Empty for any other message.

    The API server tells this only in words, and for a Job's pod only in an Event.
    """
    if (refusal := _REFUSAL.search(message)) is None:
        return {}
    requested, used, limited = (dict(each.partition("=")[::2] for each in part.split(",")) for part in refusal.groups())
    over = {}
    for name, amount in requested.items():
        try:
            over[name] = max(1, int(amount) + int(used[name]) - int(limited[name]))
        except (KeyError, ValueError):  # a quantity such as 100m or 1k
            over[name] = 1
    return over


def standing(shortages: Mapping[str, Shortage], clock: Clock) -> list[Shortage]:
    return [each for each in shortages.values() if not clock.reached(each.until)]


def pressing(shortages: Mapping[str, Shortage], clock: Clock) -> bool:
    """A grant or an Expire lacks room. Checks and sleepers give way to those."""
    return any(each.need in ("Change", "Expire") for each in standing(shortages, clock))


def expire_comes_first(shortages: Mapping[str, Shortage], clock: Clock, *, proposing: bool = False) -> Why | None:
    """Why no other Job, or no other Proposal, is made now: it would take the place that is being freed."""
    for each in standing(shortages, clock):
        if each.need == "Expire" and (PROPOSALS in each.lacking) == proposing:
            return Why("Queued", f"an Expire comes first, and the quota has no room for {', '.join(each.lacking)}")
    return None

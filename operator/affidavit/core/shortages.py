"""What a ResourceQuota has refused the operator. All systems of the namespace share it, and so make room."""

import re
from dataclasses import dataclass
from typing import Literal

Need = Literal["Check", "Change", "Expire"]

COUNTS_FOR = 8.0
"""A request that is still wanted is refused again within this time."""

_REFUSAL = re.compile(r"exceeded quota: \S+, requested: (\S+), used: (\S+), limited: (\S+)")


@dataclass
class Shortage:
    system: str
    need: Need
    message: str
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

"""What DesiredStates ask for and what policies allow, read from their specs without the core's help."""

import fnmatch
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from affidavit.api.base import Json
from affidavit.api.times import parse_duration, parse_time
from affidavit.contract.identity import Key, combinations, id_of, key_of, type_of
from affidavit.simulator.manifests import ACCOUNT, TYPE
from affidavit.simulator.types import OVERFLOWING

EXISTENCE = "existence"
"""The aspect of a resource that is no field."""


class Wish(NamedTuple):
    """What a DesiredState says of one resource."""

    present: bool
    fields: Json
    begins: float
    ends: float
    duration: float
    entry: Json
    justification: str


@dataclass(eq=False)
class Request:
    """One version of a DesiredState."""

    name: str
    lineage: str
    """Its UID, or the one that it had before a restore."""
    uid: str
    valid: bool
    overflows: bool
    """Reading it raises an exception."""
    wishes: dict[Key, Wish]


def time_of(text: str | None, default: float = math.inf) -> float:
    return parse_time(text) if text else default


def duration_of(text: str | None) -> float:
    return parse_duration(text) if text else math.inf


def request_of(raw: Json, lineage: str) -> Request:
    spec = raw["spec"]
    known = [entry for entry in spec["resources"] if entry["type"] in (TYPE, ACCOUNT)]
    wishes = {
        key_of(entry["type"], identity): Wish(
            entry.get("ensure") != "Absent",
            entry.get("fields", {}),
            time_of(spec.get("notBefore"), 0.0),
            min(time_of(spec.get("expiresAt")), time_of(entry.get("expiresAt"))),
            duration_of(spec.get("duration")),
            entry,
            spec.get("justification", ""),
        )
        for entry in known
        for identity in combinations(entry.get("id", {}), entry.get("forEach", {}))
    }
    overflows = any(OVERFLOWING in wish.fields.values() for wish in wishes.values())
    valid = len(known) == len(spec["resources"]) and not overflows
    return Request(raw["metadata"]["name"], lineage, raw["metadata"]["uid"], valid, overflows, wishes)


TICKET = "justification.startsWith('OPS-')"
VALIDATIONS: dict[str, Callable[[Wish], bool | None]] = {
    "!has(resource.fields.level) || resource.fields.level != 'write'": lambda wish: wish.fields.get("level") != "write",
    "resource.ensure == 'Absent' || has(resource.duration) || has(resource.expiresAt)": lambda wish: (
        not wish.present or min(wish.duration, wish.ends) < math.inf
    ),
    "resource.fields.level != 'admin'": lambda wish: (
        wish.fields["level"] != "admin" if "level" in wish.fields else None
    ),
    TICKET: lambda wish: wish.justification.startswith("OPS-"),
}
"""The CEL expressions that policies have, and what each comes to. None is an error."""


class Rules(NamedTuple):
    """All policies at one moment, by name. No two have the same priority."""

    specs: dict[str, Json]

    def owner(self, key: Key, aspect: str = EXISTENCE) -> str | None:
        matching = [
            name
            for name, spec in self.specs.items()
            if any(
                each["type"] in (type_of(key), "*") and fnmatch.fnmatchcase(id_of(key)["name"], each["id"]["name"])
                for each in spec["match"]
            )
            and (aspect == EXISTENCE or aspect in spec.get("fields", [aspect]))
        ]
        return max(matching, key=lambda name: self.specs[name].get("priority", 0), default=None)

    def policy(self, key: Key, aspect: str = EXISTENCE) -> Json | None:
        return self.specs.get(self.owner(key, aspect) or "")

    def revokes(self, key: Key) -> bool:
        return bool((self.policy(key) or {}).get("revoke"))

    def admit(self, key: Key, wish: Wish, at: float, *, on_error: bool = False) -> bool:
        """The wish is within the `maxDuration`, and passes the validations, of every policy that has a say in it."""
        lasts = min(wish.duration, wish.ends - max(at, wish.begins))
        for policy in filter(None, (self.policy(key, aspect) for aspect in (EXISTENCE, *wish.fields))):
            results = [VALIDATIONS[each["expression"]](wish) for each in policy.get("validations", ())]
            if False in results or (None in results and not on_error):
                return False
            longest = min(duration_of(policy.get(each)) for each in ("maxDuration", "maxTotalDuration"))
            if wish.present and (lasts > longest or policy.get("revoke")):
                return False
        return True


def needs_terms(policy: Json) -> bool:
    return "maxDuration" in policy and policy["modes"]["prune"] in ("Approve", "Auto")

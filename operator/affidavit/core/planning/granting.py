"""What the running terms on one resource cover, until when, and what they will restore."""

from affidavit.api.base import Json
from affidavit.contract import values
from affidavit.contract.identity import Key
from affidavit.core.model.policies import Owners, Policy
from affidavit.core.model.proposals import EXISTENCE, IndexedProposal

Granting = list[IndexedProposal]
"""The Proposals whose terms on a resource still run."""

NEVER_GRANTED = 0.0


def covered_aspects(proposals: Granting, key: Key) -> set[str]:
    return set().union(*(each.aspects(key) for each in proposals))


def latest_end(proposals: Granting, key: Key, aspect: str) -> float:
    return max((each.approved_end(key) for each in proposals if aspect in each.aspects(key)), default=NEVER_GRANTED)


def by_policy(owners: Owners, aspects: list[str]) -> dict[Policy, set[str]]:
    """Each aspect is extended under its own policy, or a lax one could prolong what a strict one granted."""
    found: dict[Policy, set[str]] = {}
    for aspect in aspects:
        if len(policies := owners.existence if aspect == EXISTENCE else owners.of_field(aspect)) == 1:
            found.setdefault(policies[0], set()).add(aspect)
    return found


def values_before(key: Key, running: Granting, aspects: set[str], now: Json | None = None) -> Json:
    """The values from before these terms: what is left of `now` when each is undone, the latest first."""
    restored = dict(now or {})
    for proposal in reversed(running):
        change = proposal.changes[key]
        for name, value in change.undo.restore.items() if change.undo else ():
            if name in aspects:
                restored[name] = values.undone(restored.get(name), change.after.get(name), value)
    return restored

"""The policy that takes away all that has an id, and what it matches."""

import glob
from collections.abc import Mapping

from affidavit.api import names
from affidavit.api.base import Json
from affidavit.api.policy import ANY_TYPE, Selector
from affidavit.contract import values
from affidavit.contract.identity import Key, id_of, type_of
from affidavit.contract.reading import Item
from affidavit.core.model.policy_checks import types_named_by
from affidavit.core.state.system import SystemState

_TOP_PRIORITY = 1_000_000_000
_NO_LIMIT = 1_000_000_000


def policy_name(system: str, identity: Mapping[str, str]) -> str:
    stem = "-".join(("offboard", *(value for _, value in sorted(identity.items()))))
    return names.child_name(stem, system, values.canonical(dict(identity)))


def applies(state: SystemState, identity: Mapping[str, str]) -> bool:
    return bool(types_named_by(Selector.model_construct(type=ANY_TYPE, id=dict(identity)), state.types))


def policy(state: SystemState, identity: Mapping[str, str]) -> Json:
    """It trusts the sources that the other policies do, so one that is only listened to cannot widen it."""
    assert state.system is not None
    name, declared = policy_name(state.name, identity), state.system.spec.sources
    others = [each.spec for other, each in state.policies.items() if other != name]
    trusted = [each.name for each in declared if any(each.name in spec.evidence.sources for spec in others)]
    sources = trusted or [each.name for each in declared if each.mode == "Poll"] or [each.name for each in declared]
    own = state.policies[name].spec.priority if name in state.policies else None
    highest = max((spec.priority for spec in others if not spec.revoke), default=0)
    # Each gets a priority of its own: a tie would be a Conflict, and prune nothing.
    above = max(_TOP_PRIORITY, *(spec.priority + 1 for spec in others), 0)
    spec = {
        "systemRef": {"name": state.name},
        "match": [{"type": ANY_TYPE, "id": {key: glob.escape(value) for key, value in identity.items()}}],
        "priority": own if own is not None and own > highest else above,
        "evidence": {"sources": sources},
        "revoke": True,
        "modes": {"prune": "Auto"},
        "pruneAfter": "0s",
        "maxChanges": _NO_LIMIT,
    }
    return {"apiVersion": names.API_VERSION, "kind": "ChangePolicy", "metadata": {"name": name}, "spec": spec}


def observed(state: SystemState, name: str) -> dict[Key, Item]:
    """All that the policy's sources last showed, however long ago."""
    trusted = filter(None, map(state.evidence.inventories.get, state.policies[name].spec.evidence.sources))
    return {key: item for inventory in trusted for key, item in inventory.items.items()}


def matches(state: SystemState, name: str, key: Key) -> bool:
    return name in state.boundaries.policies and state.boundaries.policies[name].matches(type_of(key), id_of(key))

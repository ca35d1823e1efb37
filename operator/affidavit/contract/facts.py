"""What a source reports besides resources: which objects exist, who owns them, the system's version."""

import json
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property

from affidavit.api.observation import Coverage, ObservedItem
from affidavit.contract.coverage import Scopes
from affidavit.contract.identity import Key, id_of, key_of, type_of
from affidavit.contract.names import Names
from affidavit.contract.reading import Item

Packed = dict[Key, str]
"""Fields and gaps as JSON. Few are ever looked at, and as objects a table's columns take eight times the memory."""

_NO_NAMES = Names(())


def pack(facts: Iterable[ObservedItem]) -> Packed:
    return {
        key_of(fact.type, fact.id): sys.intern(json.dumps([fact.fields, fact.gaps], separators=(",", ":")))
        for fact in facts
    }


class Facts:
    """The facts of one read. One that is not here is unknown, unless `lacks` says that it does not exist."""

    def __init__(self, packed: Packed | None = None, coverage: Sequence[Coverage] = ()) -> None:
        self.packed = packed or {}
        self.coverage = coverage
        self._axes: dict[tuple[str, str], dict[str, list[str]]] = {}
        self._names: dict[tuple[str, str], Names] = {}

    def __bool__(self) -> bool:
        return bool(self.packed or self.coverage)

    def get(self, key: Key) -> Item | None:
        text = self.packed.get(key)
        return None if text is None else Item(key, None, *json.loads(text))

    def lacks(self, key: Key) -> bool:
        if key in self.packed:
            return False
        identity = id_of(key)
        entry = self.covering(type_of(key), identity)
        return entry is not None and entry.shows_absence(identity)

    def covering(self, type_name: str, scope: Mapping[str, str]) -> Coverage | None:
        return self._scopes.deciding(type_name, scope)

    def keys_of(self, type_name: str) -> Sequence[Key]:
        return self._by_type.get(type_name, ())

    def of_type(self, type_name: str) -> Iterator[Item]:
        return filter(None, map(self.get, self.keys_of(type_name)))

    def id_keys(self, type_name: str) -> set[str] | None:
        """Those of the facts of a type, by one of them. If there is none, by the scope in which there is none."""
        if keys := self.keys_of(type_name):
            return set(id_of(keys[0]))
        return next(({*each.scope, type_name} for each in self.coverage if each.type == type_name), None)

    def values(self, like: Key, id_key: str) -> Names:
        """What one id key is, among the facts whose ids are otherwise like this one."""
        if (axis := self._axes.get((type_of(like), id_key))) is None:
            axis = self._axes[type_of(like), id_key] = {}
            for rest, value in (_without(key, id_key) for key in self.keys_of(type_of(like))):
                axis.setdefault(rest, []).append(value)
        rest, _ = _without(like, id_key)
        if rest not in axis:
            return _NO_NAMES
        if (id_key, rest) not in self._names:
            self._names[id_key, rest] = Names(axis[rest])
        return self._names[id_key, rest]

    @cached_property
    def _scopes(self) -> Scopes:
        return Scopes(self.coverage)

    @cached_property
    def _by_type(self) -> dict[str, list[Key]]:
        found: dict[str, list[Key]] = {}
        for key in self.packed:
            found.setdefault(type_of(key), []).append(key)
        return found


def _without(key: Key, id_key: str) -> tuple[str, str]:
    """The rest of the key, and the value."""
    parts = key.split("\0")
    names = parts[1::2]
    value = parts.pop(2 * names.index(id_key) + 2) if id_key in names else ""
    return "\0".join(parts), value

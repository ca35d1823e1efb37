"""Which of a read's coverage entries speaks for an id."""

from collections.abc import Iterable, Mapping

from affidavit.api.observation import Coverage

_SEVERITY = {"Complete": 0, "Excluded": 1, "Partial": 2, "Failed": 3}


class Scopes:
    def __init__(self, coverage: Iterable[Coverage]) -> None:
        self._entries: dict[str, dict[tuple[str, ...], dict[tuple[str | None, ...], Coverage]]] = {}
        for entry in sorted(coverage, key=lambda entry: _SEVERITY[entry.state]):
            keys = tuple(sorted(entry.scope))
            self._entries.setdefault(entry.type, {}).setdefault(keys, {})[tuple(entry.scope[k] for k in keys)] = entry

    def deciding(self, type_name: str, identity: Mapping[str, str]) -> Coverage | None:
        """The narrowest scope decides, then the worst."""
        scopes = self._entries.get(type_name, {}).items()
        found = [entry for keys, entries in scopes if (entry := entries.get(tuple(map(identity.get, keys))))]
        if len(found) == 1:
            return found[0]
        return max(found, key=lambda each: (len(each.scope), _SEVERITY[each.state]), default=None)

"""DesiredStates, less the claims that have no bearing on an answer.

To expand 100,000 claims takes longer than all the rest of a question, which needs the few on its paths.
"""

from collections.abc import Iterable

from affidavit.api.base import Json
from affidavit.contract.identity import Key, id_of, type_of
from affidavit.contract.types import Types


class Narrower:
    def __init__(self, types: Types, keys: Iterable[Key]) -> None:
        self._types = types
        self._needed = {(type_of(key), *part) for key in keys for part in id_of(key).items()}
        self._kept: dict[tuple[str, str, str], bool] = {}

    def narrowed(self, raw: Json) -> Json:
        try:
            return raw | {"spec": raw["spec"] | {"resources": list(map(self._entry, raw["spec"]["resources"]))}}
        except (LookupError, TypeError, AttributeError):  # the core sets it aside
            return raw

    def _entry(self, entry: Json) -> Json:
        """No list becomes empty, so that the entry stays valid and others can depend on it."""
        if not (for_each := entry.get("forEach")):
            return entry
        sample = (entry.get("id") or {}) | {name: values[0] for name, values in for_each.items()}
        return entry | {
            "forEach": {
                name: [each for each in values if self._keeps(entry["type"], name, each, sample)] or values[:1]
                for name, values in for_each.items()
            }
        }

    def _keeps(self, type_name: str, id_key: str, value: str, sample: dict[str, str]) -> bool:
        """One that is invalid stays, and so does one that stands for another, as ALL does for SELECT."""
        if (kept := self._kept.get(part := (type_name, id_key, value))) is None:
            try:
                meant = [each[id_key] for each in self._types[type_name].identities(sample | {id_key: value})]
            except ValueError:
                return True
            kept = self._kept[part] = part in self._needed or meant != [value]
        return kept

"""What an Observation cannot hold. It puts one field or one item's scope in doubt, and the rest is still read."""

import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from affidavit.api.base import clip
from affidavit.api.observation import MAX_COVERAGE, Coverage
from affidavit.contract.identity import Key, key_of
from affidavit.contract.values import brief

MAX_TEXT = 1024  # of an id's value or a uid, as the schema has it
MAX_DEPTH = 100

_SURROGATE = re.compile("[\ud800-\udfff]")
_MAX_SCOPES = 256


class LeftOut(ValueError):
    """An item has no usable id. `coverage` has the id keys that are usable as its scope."""

    def __init__(self, coverage: Coverage) -> None:
        super().__init__(coverage.message)
        self.coverage = coverage


def is_text(value: str) -> bool:
    return value.isascii() or not _SURROGATE.search(value)


def as_text(value: str) -> str:
    return _SURROGATE.sub("\ufffd", value)


def is_name(value: object) -> bool:
    """Whether this can be an id's value or a uid."""
    return isinstance(value, str) and len(value) <= MAX_TEXT and "\0" not in value and is_text(value)


def storable(value: Any, depth: int = MAX_DEPTH) -> bool:
    """Whether the API server takes this as a field's value."""
    if isinstance(value, str):
        return is_text(value)
    if isinstance(value, int | float):
        return abs(value) <= sys.float_info.max  # false for NaN too
    if isinstance(value, dict):
        return depth > 0 and all(is_text(name) and storable(part, depth - 1) for name, part in value.items())
    if isinstance(value, list | tuple):
        return depth > 0 and all(storable(part, depth - 1) for part in value)
    return True


def checked_key(type_name: str, identity: Mapping[str, Any]) -> Key:
    """`identity` has every id key, with None for one that the item lacks. Raises LeftOut."""
    scope = {name: value for name, value in identity.items() if is_name(value)}
    if len(scope) == len(identity):
        return key_of(type_name, scope)
    unusable = sorted(identity.keys() - scope.keys(), key=lambda name: isinstance(identity[name], str))
    value = identity[unusable[0]]
    if not isinstance(value, str):
        why = "is missing" if value is None else "is not text"
    elif len(value) > MAX_TEXT:
        why = f"is over {MAX_TEXT} characters"
    else:
        why = f"{brief(value)} holds {'NUL' if is_text(value) else 'bytes that are not UTF-8'}"
    message = clip(f"an item is left out: its {unusable[0]} {why}")
    odd = isinstance(value, str) or None
    raise LeftOut(Coverage(type=type_name, scope=scope, state="Partial", message=message, only_odd_ids=odd))


def with_left_out(coverage: Sequence[Coverage], left_out: Iterable[Coverage]) -> list[Coverage]:
    """The coverage, with no Complete left that would vouch for the absence of an item that was left out."""
    # An item with no id at all comes last, and so stands for its scope: it could be any resource.
    ranked = sorted(left_out, key=lambda gap: not gap.only_odd_ids)
    gaps = list({_place(gap): gap for gap in ranked}.values())
    if len(gaps) > _MAX_SCOPES:
        gaps = list({gap.type: gap.model_copy(update={"scope": {}}) for gap in ranked}.values())
    entries = list(coverage)
    for gap in gaps:
        entries = _with_gap(entries, gap)
        if len(entries) > MAX_COVERAGE:
            entries = _with_gap(list(coverage), gap.model_copy(update={"scope": {}}))
            return with_left_out(entries, (each.model_copy(update={"scope": {}}) for each in gaps if each.scope))
    return entries


def _with_gap(entries: list[Coverage], gap: Coverage) -> list[Coverage]:
    """The narrowest scope decides, so each listed scope that overlaps the gap gets an entry for the overlap."""
    of_type = (each for each in entries if each.type == gap.type)
    overlapping = [e for e in of_type if all(gap.scope.get(name, value) == value for name, value in e.scope.items())]
    listed = [each for each in overlapping if each.state == "Complete" or each.only_odd_ids]
    odd = gap.only_odd_ids if len(listed) == len(overlapping) else None
    overlaps = (gap.model_copy(update={"scope": each.scope | gap.scope, "only_odd_ids": odd}) for each in listed)
    added = {_place(each): each for each in overlaps}
    replaced = {id(each) for each in listed if _place(each) in added}
    return [*(each for each in entries if id(each) not in replaced), *added.values()]


def _place(coverage: Coverage) -> tuple[str, frozenset[tuple[str, str]]]:
    return coverage.type, frozenset(coverage.scope.items())

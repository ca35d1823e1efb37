"""Turning an API's entries into items."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from jsonpath_rfc9535 import JSONPathError

from affidavit.api.base import clip
from affidavit.api.observation import Coverage, CoverageState, Gap
from affidavit.contract import values
from affidavit.contract.identity import Key
from affidavit.contract.oddities import LeftOut, as_text, checked_key, is_name, storable, with_left_out
from affidavit.contract.reading import Item
from affidavit.contract.types import ResourceType
from affidavit.drivers.http.config import FieldMapping, Resource, pick
from affidavit.drivers.http.paging import pages
from affidavit.drivers.http.session import Failure, Session

_PASSES = 3


class Entry(NamedTuple):
    item: Item
    raw: Any
    etag: str | None = None


@dataclass
class Inventory:
    entries: dict[Key, list[Entry]] = field(default_factory=dict)
    """More than one entry makes the identity ambiguous."""
    pages: int = 0
    problem: str | None = None
    """Why the list was not read to its end."""
    left_out: list[Coverage] = field(default_factory=list)

    def coverage(self, type_name: str, scope: dict[str, str]) -> list[Coverage]:
        if self.problem is None:
            return with_left_out([Coverage(type=type_name, scope=scope, state="Complete")], self.left_out)
        state: CoverageState = "Partial" if self.entries else "Failed"
        return [Coverage(type=type_name, scope=scope, state=state, message=clip(as_text(self.problem)))]

    def doubt(self, identity: Mapping[str, str]) -> str | None:
        """Why a resource that has no entry may be there all the same."""
        around = (each for each in self.left_out if each.scope.items() <= identity.items())
        return self.problem or next((each.message for each in around if not each.shows_absence(identity)), None)

    def add(self, entry: Entry) -> None:
        same = self.entries.setdefault(entry.item.key, [])
        # An item that moved between two pages is still one item.
        if entry.item.uid is None or all(each.item.uid != entry.item.uid for each in same):
            same.append(entry)


def id_values(identity: Mapping[str, str]) -> dict[str, Any]:
    return {f"id.{name}": value for name, value in identity.items()}


def take(session: Session, resource: Resource, kind: ResourceType, scope: Mapping[str, str]) -> Inventory:
    """Lists one scope.

    Numbered pages shift when an item is removed meanwhile, and another is passed over, which would look absent.
    So they count only once two passes in a row agree.
    """
    inventory = _one_pass(session, resource, kind, scope)
    if inventory.problem or inventory.pages < 2 or resource.list.paging.style not in ("Page", "Offset"):
        return inventory
    for _ in range(_PASSES - 1):
        earlier, inventory = inventory, _one_pass(session, resource, kind, scope)
        if inventory.problem or inventory.entries.keys() == earlier.entries.keys():
            return inventory
    inventory.problem = "the list kept changing while its pages were read"
    return inventory


def _one_pass(session: Session, resource: Resource, kind: ResourceType, scope: Mapping[str, str]) -> Inventory:
    inventory = Inventory()
    try:
        for page in pages(session, resource.list, id_values(scope)):
            inventory.pages += 1
            for raw in page:
                try:
                    if selected(resource, raw) and (item := item_of(resource, kind, scope, raw)):
                        inventory.add(Entry(item, raw))
                except LeftOut as odd:
                    inventory.left_out.append(odd.coverage)
    except Failure as failure:
        inventory.problem = str(failure)
    return inventory


def selected(resource: Resource, raw: Any) -> bool:
    """An entry on which the filter fails counts as there, or it would look absent."""
    try:
        return not resource.list.where or bool(pick(f"$[?{resource.list.where}]", [raw]))
    except (JSONPathError, ValueError, OverflowError):
        return True


def item_of(resource: Resource, kind: ResourceType, scope: Mapping[str, str], raw: Any) -> Item | None:
    """None for an entry of another scope. Raises LeftOut for one that cannot be identified."""
    identity = {name: _identifier(path, raw) for name, path in resource.id.items()}
    if any(is_name(identity.get(name)) and identity[name] != value for name, value in scope.items()):
        return None
    key = checked_key(kind.name, identity | dict(scope))
    fields: dict[str, Any] = {}
    gaps: dict[str, Gap] = {}
    for name, spec in kind.fields.items():
        if spec.write_only:
            continue
        mapping = resource.fields.get(name)
        if mapping is None:
            gaps[name] = "Unsupported"
            continue
        value = _value(mapping, raw)
        if value is None:
            gaps[name] = "Unknown"
        elif storable(value) and kind.same(name, value, value):  # false for a value of another type
            fields[name] = values.stored(value)
        else:
            gaps[name] = "Unreadable"
    uid = resource.uid and _identifier(resource.uid, raw)
    return Item(key, uid if is_name(uid) else None, fields, gaps)


def _value(mapping: FieldMapping, raw: Any) -> Any:
    try:
        value = pick(mapping.path, raw)
    except (JSONPathError, ValueError, OverflowError):  # such as `..` in an entry that is nested too deep
        return math.nan
    return mapping.default if value is None else value


def _identifier(path: str, raw: Any) -> Any:
    value = pick(path, raw)
    # An API may write the number 7 as 7.0.
    value = values.stored(value) if isinstance(value, float) else value
    return str(value) if isinstance(value, int) and not isinstance(value, bool) else value

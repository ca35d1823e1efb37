"""Cuts an inventory into pages, so that a change to one item changes one page.

Items are ordered by a hash of their key, and a range of hashes is halved until it fits. The result depends on the
items alone: a restarted collector finds the pages that it wrote before.
"""

import hashlib
import json
import zlib
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any

import orjson

from affidavit.api.base import Json
from affidavit.api.observation import Coverage
from affidavit.contract.identity import Key, id_of, type_of
from affidavit.contract.oddities import MAX_TEXT, LeftOut, checked_key, is_text, storable
from affidavit.contract.reading import Item

PAGE_ITEMS = 1000
SMALL_PAGE_ITEMS = 250
PAGE_BYTES = 200 * 1024
ITEM_BYTES = 512 * 1024  # an item larger than a page gets a page of its own
INLINE_ITEMS = 50
INLINE_BYTES = 8 * 1024

_FEW_CHANGES = 1000
_KEY = itemgetter(0)


@dataclass(frozen=True)
class Page:
    items: Sequence[Item]
    digest: str
    size: int

    def stored_items(self) -> list[Json]:
        """The costly form, made only for a page that has to be written."""
        return [_stored(item) for item in self.items]


@dataclass
class Inventory:
    pages: list[Page] = field(default_factory=list)
    left_out: list[Coverage] = field(default_factory=list)
    """The scopes of the items that no Observation can hold."""

    @property
    def inline(self) -> bool:
        """Whether it is small enough to be written again with every head."""
        items, size = sum(len(page.items) for page in self.pages), sum(page.size for page in self.pages)
        return items <= INLINE_ITEMS and size <= INLINE_BYTES


class Pager:
    """Remembers the last inventory, so that only the pages with a changed item are serialised and hashed again."""

    def __init__(self) -> None:
        self._by_key: dict[Key, Item] = {}
        self._hashes: list[int] = []
        self._items: list[Item] = []  # in the order of `_hashes`
        self._pages: dict[tuple[int, int], Page] = {}  # by their range of hashes

    def cut(self, items: Sequence[Item]) -> Inventory:
        inventory = Inventory()
        if not items:
            return inventory  # what is remembered outlasts a failed read
        if max(map(len, map(_KEY, items))) > MAX_TEXT or not all(map(is_text, map(_KEY, items))):
            items = list(_nameable(items, inventory.left_out))
        changes = self._changes(items)
        if changes is None:
            self._start_over(items)
        else:
            for key, item in changes.items():
                self._change(key, item)
        known, self._pages = self._pages, {}
        inventory.pages.extend(self._split(0, len(self._items), 0, 1 << 32, known))
        return inventory

    def _changes(self, items: Sequence[Item]) -> dict[Key, Item | None] | None:
        """The new item for each key that changed, or None for one that went. None if it is as well to start over."""
        keys = set(map(_KEY, items))
        if len(keys) < len(items) or len(self._by_key) < len(self._items):
            return None  # an identity is, or was, ambiguous
        changes: dict[Key, Item | None] = {}
        old_fields, new_fields, added = [], [], 0
        for old, item in zip(map(self._by_key.get, map(_KEY, items)), items, strict=True):
            if old is item:
                continue
            if old is None or old != item:
                changes[item.key] = item
                added += old is None
            elif old.fields is not item.fields:
                old_fields.append(old.fields)
                new_fields.append(item.fields)
        if len(items) - added < len(self._by_key):
            changes |= dict.fromkeys(self._by_key.keys() - keys)
        # To Python, 1 equals True and 0 equals False. To the system that was read, they differ.
        return changes if len(changes) <= _FEW_CHANGES and encode(old_fields) == encode(new_fields) else None

    def _start_over(self, items: Sequence[Item]) -> None:
        hashes = list(map(_hash, map(_KEY, items)))
        self._items = [items[index] for index in sorted(range(len(items)), key=hashes.__getitem__)]
        self._hashes = sorted(hashes)
        self._by_key = {item.key: item for item in items}
        self._pages = {}

    def _change(self, key: Key, item: Item | None) -> None:
        hashed = _hash(key)
        index = bisect_left(self._hashes, hashed)
        if (old := self._by_key.pop(key, None)) is not None:
            index = self._items.index(old, index)
            del self._items[index], self._hashes[index]
        if item is not None:
            self._by_key[key] = item
            self._items.insert(index, item)
            self._hashes.insert(index, hashed)
        self._pages = {span: page for span, page in self._pages.items() if not span[0] <= hashed < span[1]}

    def _split(self, start: int, end: int, low: int, high: int, known: dict[tuple[int, int], Page]) -> Iterator[Page]:
        """The pages of the items from `start` to `end`, whose hashes lie from `low` to `high`."""
        if start == end:
            return
        if end - start <= _capacity(high - low):
            page = known.get((low, high)) or _page(sorted(self._items[start:end], key=_KEY))
            if high - low > 1:  # pages of one hash are told apart by nothing that lasts
                self._pages[low, high] = page
            if page.size <= PAGE_BYTES or end - start == 1:
                yield page if page.size <= ITEM_BYTES else _page([_trimmed(page.items[0])])
                return
        middle = (low + high) // 2
        cut = bisect_left(self._hashes, middle, start, end) if high - low > 1 else (start + end) // 2
        yield from self._split(start, cut, low, middle, known)
        yield from self._split(cut, end, middle, high, known)


def encode(value: Any) -> bytes:
    try:
        return orjson.dumps(value, default=dict, option=orjson.OPT_SORT_KEYS)
    except TypeError:
        # An integer beyond 64 bits or half a surrogate pair: one odd value must not fail the whole inventory.
        return json.dumps(value, default=dict, sort_keys=True, separators=(",", ":")).encode()


def _capacity(width: int) -> int:
    """How many items a page with this many hashes may hold.

    The API server's time for a page grows with its items, and for a head with its pages. So pages are small while
    they are few. Going by the width, and not by the inventory's size, spares a day on which all pages are cut anew.
    """
    return min(max(SMALL_PAGE_ITEMS, 8 * (1 << 32) // max(width, 1)), PAGE_ITEMS)


def _hash(key: Key) -> int:
    return zlib.crc32(key.encode(errors="replace"))


def _page(items: list[Item]) -> Page:
    items = [item if not item.fields else _storable(item) for item in items]
    flat = encode([(key, uid, fields or None, gaps or None) for key, uid, fields, gaps in items])
    return Page(items, hashlib.sha256(flat).hexdigest()[:20], len(flat))


def _storable(item: Item) -> Item:
    """The API server would refuse the whole page for one such value."""
    if all(map(storable, item.fields.values())):
        return item
    kept = {name: value for name, value in item.fields.items() if storable(value)}
    return item._replace(fields=kept, gaps={**item.gaps, **dict.fromkeys(item.fields.keys() - kept, "Unreadable")})


def _trimmed(item: Item) -> Item:
    """Gives up the largest fields of an item that is too large to store."""
    kept, gaps, room = {}, dict(item.gaps), ITEM_BYTES - 32 * MAX_TEXT
    for size, name in sorted((len(encode(value)), name) for name, value in item.fields.items()):
        room -= size
        if room >= 0:
            kept[name] = item.fields[name]
        else:
            gaps[name] = "Unreadable"
    return item._replace(fields=kept, gaps=gaps)


def _nameable(items: Sequence[Item], left_out: list[Coverage]) -> Iterator[Item]:
    for item in items:
        try:
            if len(item.key) > MAX_TEXT or not is_text(item.key):
                checked_key(type_of(item.key), id_of(item.key))
            yield item
        except LeftOut as odd:
            left_out.append(odd.coverage)


def _stored(item: Item) -> Json:
    stored: Json = {"type": type_of(item.key), "id": id_of(item.key)}
    if item.uid:
        stored["uid"] = item.uid
    if item.fields:
        stored["fields"] = item.fields
    if item.gaps:
        stored["gaps"] = item.gaps
    return stored

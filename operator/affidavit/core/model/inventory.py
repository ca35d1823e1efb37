"""One source's evidence: heads and pages, assembled into the last whole read."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from affidavit.api import record
from affidavit.api.observation import CLOCK_SKEW, ObservationSpec, WorkState
from affidavit.api.times import parse_time
from affidavit.contract.coverage import Scopes
from affidavit.contract.facts import Facts, pack
from affidavit.contract.identity import Key, folded, id_of, key_of, type_of
from affidavit.contract.reading import NOTHING, Item
from affidavit.contract.types import Types

_MAX_ALIKE = 64
_NEW = None, False
"""No item, and no twins. A first read would otherwise make this pair a million times."""


class Page:
    def __init__(self, spec: ObservationSpec) -> None:
        alike: dict[str, Mapping[str, Any]] = {"{}": NOTHING}  # a million grants have two sets of fields between them
        self.items = [
            Item(
                key_of(each.type, each.id),
                each.uid or None,
                alike.setdefault(repr(each.fields), each.fields),
                each.gaps or NOTHING,
            )
            for each in spec.items
        ]
        self.shapes = {(item.type, frozenset(item.id)) for item in spec.items}
        self.facts = pack(spec.facts)


class Read:
    """A head: all that is known of one read but its items."""

    def __init__(self, spec: ObservationSpec, read_at: str) -> None:
        self.source = spec.source
        self.target = spec.target or None
        self.login = spec.login
        self.version = spec.version
        self.read_at = read_at
        self.began = parse_time(read_at)
        self.request = spec.observed_read_request
        self.coverage = spec.coverage
        self.meanings = {(each.type, each.field): each.meaning for each in spec.meanings}
        self.page_names = [*spec.pages, *spec.fact_pages]
        self.fact_coverage = spec.fact_coverage
        self.own_page = Page(spec)
        self.ahead: bool | None = None
        """Dated in the future when first seen. Such a read must not come to count by waiting."""
        self.misshapen: frozenset[str] = frozenset()
        """Types of which it has items with the wrong id keys. One of them might be what seems absent."""
        self.executions: dict[str, WorkState] = {}
        for each in spec.executions:
            if self.executions.get(each.proposal, "Terminal") == "Terminal":
                self.executions[each.proposal] = each.state
        self._scopes = Scopes(spec.coverage)

    @cached_property
    def reference(self) -> record.Read:
        return record.Read(source=self.source, read_at=self.read_at)

    def gap(self, key: Key) -> str | None:
        """Why this read cannot show that the resource is absent."""
        type_name, identity = type_of(key), id_of(key)
        if (entry := self._scopes.deciding(type_name, identity)) is None:
            return f"source {self.source} does not cover it"
        if not entry.shows_absence(identity) or self.target is None:
            return f"source {self.source} reports {entry.state} coverage: {entry.message or 'no cause given'}"
        if type_name in self.misshapen:
            return f"source {self.source} reports a {type_name} whose id has the wrong keys"
        return None

    def overall(self) -> tuple[Literal["Complete", "Partial", "Failed"], str | None]:
        """Its coverage in one word, and the first cause that it gives for a gap."""
        lacking = [each for each in self.coverage if each.state in ("Partial", "Failed")]
        failed = self.target is None or all(each.state in ("Failed", "Excluded") for each in self.coverage)
        cause = next((each.message for each in lacking if each.message), None)
        return "Failed" if failed else "Partial" if lacking else "Complete", cause

    def answers(self, request: int) -> bool:
        """Whether this read began after a read request was raised. Requests are Unix milliseconds, or just above."""
        if self.request is None:
            return self.began >= request / 1000 + CLOCK_SKEW
        return self.request >= request and self.began >= request / 1000 - 2 * CLOCK_SKEW

    def fingerprint(self) -> object:
        """What bears on every resource at once. While it stays the same, only changed items need judging."""
        scopes = [(each.type, each.scope, each.state, each.only_odd_ids) for each in self.coverage]
        of_facts = [(each.type, each.scope, each.state, each.only_odd_ids) for each in self.fact_coverage]
        return self.target, self.version, scopes, of_facts, self.meanings, self.misshapen


class _Index:
    """Finds items by something other than their identity."""

    def __init__(self, token: Callable[[Item], str | None], items: dict[Key, Item]) -> None:
        self._token = token
        self.keys: dict[str, tuple[Key, ...]] = {}
        for item in items.values():
            self.replace(None, item)

    def replace(self, old: Item | None, new: Item | None) -> None:
        if old and (token := self._token(old)):
            rest = tuple(key for key in self.keys.pop(token, ()) if key != old.key)
            self.keys |= {token: rest} if rest else {}
        if new and (token := self._token(new)):
            # Only a few are kept, or thousands of items with one token would cost the square of their number.
            self.keys[token] = (*self.keys.get(token, ())[-_MAX_ALIKE:], new.key)


def _by_uid(item: Item) -> str | None:
    return item.uid and f"{type_of(item.key)}\0{item.uid}"


def _by_uid_hash(item: Item) -> str | None:
    return item.uid and f"{type_of(item.key)}\0{record.hash_uid(item.uid)}"


def _by_spelling(item: Item) -> str:
    return folded(item.key)


@dataclass
class Inventory:
    heads: dict[str, Read] = field(default_factory=dict)
    pages: dict[str, Page] = field(default_factory=dict)
    read: Read | None = None
    """The last whole read, which stands until a later one is whole."""
    items: dict[Key, Item] = field(default_factory=dict)
    twins: dict[Key, list[Item]] = field(default_factory=dict)
    """Further items under an identity that `items` has already."""
    facts: Facts = field(default_factory=Facts)
    facts_altered: bool = False
    """The last advance changed a fact that was there already, such as a table's owner."""
    newest: Read | None = None
    """The latest read that ever stood."""
    refusal: str | None = None
    """Why the head that arrived last does not stand."""
    ahead: bool = False
    went_back: bool = False
    _standing: list[Page] = field(default_factory=list)
    _indexes: dict[object, _Index] = field(default_factory=dict)

    def put(self, name: str, spec: ObservationSpec) -> None:
        self.remove(name)
        if spec.read_at:
            self.heads[name] = Read(spec, spec.read_at)
        else:
            self.pages[name] = Page(spec)

    def remove(self, name: str) -> None:
        self.heads.pop(name, None)
        self.pages.pop(name, None)

    def advance(self, types: Types, request: int, not_before: float, now: float) -> list[Key]:
        """Moves on to the newest head that counts, and returns the keys of the items and facts that changed."""
        floor = max(not_before, self.newest.began if self.newest else 0)
        chosen = self.read if self.read and self.heads and self.read.began >= floor else None
        self.refusal, self.ahead, self.facts_altered = None, False, False
        for head in self.heads.values():
            if head.ahead is None:
                head.ahead = head.began > now + CLOCK_SKEW
            self.ahead = head.ahead
            self.refusal = None if head is self.read and chosen else self._refusal(head, request, floor)
            if self.refusal is None and (chosen is None or head.began >= chosen.began):
                chosen = head
        self.went_back = bool(self.heads) and all(head.began < floor for head in self.heads.values())
        changed: list[Key] = []
        if chosen is not self.read:
            pages = [chosen.own_page, *(self.pages[name] for name in chosen.page_names)] if chosen else []
            changed = [*self._take_facts(pages, chosen), *self._stand(pages)]
            self.read, self.newest = chosen, chosen or self.newest
        if chosen:
            shapes = {shape for page in self._standing for shape in page.shapes}
            chosen.misshapen = frozenset(t for t, keys in shapes if t in types and keys != set(types[t].id_keys))
        return changed

    def find(self, type_name: str, uid: str, *, hashed: bool = False) -> tuple[Key, ...]:
        """The ids that have this uid. An API may give a member the same one in every team."""
        return self._look_up(_by_uid_hash if hashed else _by_uid, f"{type_name}\0{uid}")

    def lookalikes(self, key: Key) -> list[Key]:
        """The items whose id is another spelling of this one."""
        return [each for each in self._look_up(_by_spelling, folded(key)) if each != key]

    def _look_up(self, token: Callable[[Item], str | None], wanted: str) -> tuple[Key, ...]:
        """An index is built only once a term needs it."""
        if token not in self._indexes:
            self._indexes[token] = _Index(token, self.items)
        return self._indexes[token].keys.get(wanted, ())

    def _refusal(self, head: Read, request: int, floor: float) -> str | None:
        if head.ahead:
            return "its readAt is more than 30s in the future"
        if head.began < floor:
            return "its read began before one that was already relied on"
        if head.request is not None and head.request > request:
            return "its observedReadRequest is above the system's status.readRequest"
        if not all(name in self.pages for name in head.page_names):
            return "some of its pages are missing"
        return None

    def _take_facts(self, pages: list[Page], read: Read | None) -> list[Key]:
        replaced = {key for page in set(pages) ^ set(self._standing) for key in page.facts}
        old, coverage = self.facts.packed, read.fact_coverage if read else []
        new = {key: fact for page in pages for key, fact in page.facts.items()} if replaced else old
        changed = [key for key in replaced if old.get(key) != new.get(key)]
        self.facts_altered = any(key in old and key in new for key in changed)
        if changed or coverage != self.facts.coverage:
            self.facts = Facts(new, coverage)
        # A type's name alone stands for the list of its facts.
        return [*changed, *{Key(type_of(key)) for key in changed if (key in old) != (key in new)}]

    def _stand(self, pages: list[Page]) -> list[Key]:
        before: dict[Key, tuple[Item | None, bool]] = {}
        for adding, item in self._difference(pages):
            if item.key not in before:
                before[item.key] = (self.items[item.key], item.key in self.twins) if item.key in self.items else _NEW
            (self._add if adding else self._drop)(item)
        self._standing = pages
        changed = [key for key, old in before.items() if old != (self.items.get(key), key in self.twins)]
        for index in self._indexes.values():
            for key in changed:
                index.replace(before[key][0], self.items.get(key))
        return list(dict.fromkeys((*changed, *self._with_uids_of(changed))))

    def _with_uids_of(self, keys: list[Key]) -> Iterator[Key]:
        """A term must hear that another resource has its uid now, or would later take that one for its own, renamed."""
        for token in (each for each in (_by_uid, _by_uid_hash) if each in self._indexes):
            for item in filter(None, map(self.items.get, keys)):
                yield from self._look_up(token, token(item) or "")

    def _difference(self, pages: list[Page]) -> Iterator[tuple[bool, Item]]:
        old, new = set(self._standing), set(pages)
        yield from ((False, item) for page in self._standing if page not in new for item in page.items)
        yield from ((True, item) for page in pages if page not in old for item in page.items)

    def _add(self, item: Item) -> None:
        if self.items.setdefault(item.key, item) is not item:
            self.twins.setdefault(item.key, []).append(item)

    def _drop(self, item: Item) -> None:
        for each in (self.items.pop(item.key), *self.twins.pop(item.key, ())):
            if each is not item:
                self._add(each)

"""Reads entries, and checks that each follows the one before."""

import io
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import lru_cache

from affidavit.archive.entries import NO_PREVIOUS, Entry
from affidavit.archive.errors import Damage
from affidavit.archive.signing import PublicKeys
from affidavit.archive.storage import Storage, file_name


class Archive:
    def __init__(self, storage: Storage, keys: PublicKeys, *, whole: bool = False) -> None:
        """It has the files that exist now. Without keys, only the chain is checked."""
        self.storage, self._keys = storage, keys
        self.firsts, self.other_files = storage.listing(whole=whole)
        self._lines_of = lru_cache(4)(lambda first: io.BytesIO(storage.read(first)).readlines())

    def walk(self, start: int = 1) -> Iterator[Entry | Damage]:
        """From an entry that begins a file. It goes on after damage, with what can still be read."""
        chain = _Chain(start)
        for first, content in self.storage.read_all(each for each in self.firsts if each >= start):
            if first > chain.next:
                missing = f"entry {chain.next}" if first == chain.next + 1 else f"entries {chain.next} to {first - 1}"
                yield Damage(f"{missing}: removed. There is no {file_name(chain.next)}, and no other file has them")
                chain.skip_to(first)
            elif first < chain.next or not content:
                yield Damage(f"entry {first}: {file_name(first)} is {'one file too many' if content else 'empty'}")
                continue
            for at, line in enumerate(io.BytesIO(content), 1):
                expected, entry = chain.next, None
                try:
                    problem = chain.take(entry := Entry.parse(line, self._keys))
                except ValueError as error:
                    problem = str(error)
                    chain.skip_to(expected + 1)
                if problem:
                    yield Damage(f"entry {expected}, line {at} of {file_name(first)}: {problem}")
                if entry:
                    yield entry

    def entry(self, number: int) -> Entry:
        """One entry by itself. Raises Damage."""
        try:
            first = self.firsts[max(0, bisect_right(self.firsts, number) - 1)]
            found = Entry.parse(self._lines_of(first)[number - first], self._keys)
        except (ValueError, IndexError) as error:
            raise Damage(f"entry {number}: {error if isinstance(error, ValueError) else 'removed'}") from None
        if found.number != number:
            raise Damage(f"entry {number}: entry {found.number} stands in its place")
        return found

    def summary_before(self, moment: float) -> int:
        """The number of a summary from which to learn how things stood at that time."""
        later = bisect_right(self.firsts, moment, key=lambda first: self.entry(first).time)
        return int(self.entry(self.firsts[later - 1]).fields["summary"]) if later else 1


def undamaged(found: Iterable[Entry | Damage]) -> Iterator[Entry]:
    for each in found:
        if isinstance(each, Damage):
            raise each
        yield each


class _Chain:
    def __init__(self, start: int) -> None:
        self.next = start
        self._previous = NO_PREVIOUS if start == 1 else None
        self._key_ids: list[str] = []

    def skip_to(self, number: int) -> None:
        self.next, self._previous = number, None

    def take(self, entry: Entry) -> str | None:
        """What is wrong with its place, if anything."""
        expected, previous = self.next, self._previous
        self.next, self._previous = entry.number + 1, entry.hash
        if entry.number != expected:
            return f"entry {entry.number} stands in its place, so entries were removed or reordered"
        if previous not in (None, entry.fields["previous"]):
            return "it does not follow the entry before it, so one of the two was changed or replaced"
        if entry.key_id not in self._key_ids:
            self._key_ids.append(entry.key_id)
        elif entry.key_id != self._key_ids[-1]:
            return f"it is signed by key {entry.key_id}, which key {self._key_ids[-1]} had replaced"
        return None

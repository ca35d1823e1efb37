"""Among names that exist, those that a wrong name may stand for."""

import difflib
from bisect import bisect_left
from collections.abc import Callable, Iterable
from functools import cached_property

from affidavit.contract.values import brief

Fold = Callable[[str], str]

_NEIGHBOURS = 16
_CLOSE = 0.7
_MAX_ALIKE = 8


def plain(name: str) -> str:
    """Without what people add or change by accident: case, quotes, and spaces around it."""
    return name.strip().strip("\"'`").casefold()


def shown(name: str) -> str:
    """In quotes and escaped, unless it can stand in a sentence as it is."""
    harmless = name.isprintable() and name == name.strip() and not any(mark in name for mark in "\"'")
    return name if name and harmless else brief(name, 200)


class Names:
    def __init__(self, names: Iterable[str]) -> None:
        self.all = sorted(names)
        self._folded: dict[Fold, dict[str, list[str]]] = {}
        self._nearest: dict[str, str | None] = {}

    def __contains__(self, name: str) -> bool:
        at = bisect_left(self.all, name)
        return self.all[at : at + 1] == [name]

    def alike(self, name: str, fold: Fold = plain) -> list[str]:
        if fold not in self._folded:
            self._folded[fold] = {}
            for each in self.all:
                self._folded[fold].setdefault(fold(each), []).append(each)
        return self._folded[fold].get(fold(name), [])[:_MAX_ALIKE]

    def nearest(self, name: str, fold: Fold = plain) -> str | None:
        if self.all and name not in self._nearest:
            # Of long signatures, the arguments would outweigh the name.
            alike = self.alike(name, fold)
            measure = plain if alike else fold
            candidates = {measure(each): each for each in reversed(alike or self._neighbours(plain(name)))}
            close = difflib.get_close_matches(measure(name), candidates, 1, 0 if alike else _CLOSE)
            self._nearest[name] = candidates[close[0]] if close else None
        return self._nearest.get(name)

    def _neighbours(self, name: str) -> list[str]:
        """To compare with each of 100,000 tables would take seconds. A slip leaves the start or the end as it was."""
        found = []
        for ordered, wanted in zip(self._by_start_and_end, (name, name[::-1]), strict=True):
            at = bisect_left(ordered, (wanted,))
            start = max(0, min(at - _NEIGHBOURS, len(ordered) - 2 * _NEIGHBOURS))
            found += [each for _, each in ordered[start : start + 2 * _NEIGHBOURS]]
        return found

    @cached_property
    def _by_start_and_end(self) -> list[list[tuple[str, str]]]:
        return [sorted((plain(each)[::step], each) for each in self.all) for step in (1, -1)]

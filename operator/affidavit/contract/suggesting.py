"""Names in messages: the one that was probably meant, and the first few of many."""

import difflib
from collections.abc import Iterable


def closest(word: str, known: Iterable[str]) -> str | None:
    by_case = {name.casefold(): name for name in known}
    close = difflib.get_close_matches(word.casefold()[:200], by_case, n=1, cutoff=0.7)
    return by_case[close[0]] if close else None


def suggestion(word: str, known: Iterable[str]) -> str:
    """The end of a message about a name that is not among the known ones."""
    return f"; did you mean {found}?" if (found := closest(word, known)) else ""


def some(names: Iterable[str], conjunction: str = "and", limit: int = 8) -> str:
    *first, last = every = list(names)
    if len(every) > limit:
        first, last = every[:limit], f"{len(every) - limit:,} more"
    return f"{', '.join(first)} {conjunction} {last}" if first else last

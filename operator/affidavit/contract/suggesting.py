"""Names in messages: the one that was probably meant, and the first few of many."""

from collections.abc import Iterable

from affidavit.contract.names import Names


def suggestion(word: str, known: Iterable[str]) -> str:
    """The end of a message about a name that is not among the known ones."""
    return f"; did you mean {found}?" if (found := Names(known).nearest(word)) else ""


def some(names: Iterable[str], conjunction: str = "and", limit: int = 8) -> str:
    *first, last = every = list(names)
    if len(every) > limit:
        first, last = every[:limit], f"{len(every) - limit:,} more"
    return f"{', '.join(first)} {conjunction} {last}" if first else last

"""Names such as shop.public.orders. A part with a dot or a quote in it goes in double quotes, as in SQL."""

import re
from collections.abc import Iterable

from affidavit.contract.values import brief

_PART = r'"(?:[^"]|"")+"|[^".]+'
_PLAIN = re.compile(r"[\w$@-]+")


def split(text: str) -> tuple[str, ...]:
    """Raises ValueError. Case is kept, as it is in ids."""
    if not re.fullmatch(rf"(?:{_PART})(?:\.(?:{_PART}))*", text):
        raise ValueError(f'{brief(text)} has an empty part or a stray quote; write a.b and a"b as "a.b" and "a""b"')
    return tuple(part[1:-1].replace('""', '"') if part[0] == '"' else part for part in re.findall(_PART, text))


def quoted(name: str) -> str:
    """In quotes unless it is one plain word, so that no name can pose as the words around it."""
    return name if _PLAIN.fullmatch(name) else '"' + name.replace('"', '""') + '"'


def joined(parts: Iterable[str]) -> str:
    return ".".join(map(quoted, parts))

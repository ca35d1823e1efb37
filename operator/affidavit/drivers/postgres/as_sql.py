"""What GRANT would take an id to mean, where that is not what the id says.

Names in an id are exact. Someone who writes `Orders`, `"orders"` or `public.orders` most likely means the table orders,
but each can be the name of another table. Only the evidence can tell, so these are guesses to look for in it.
"""

import itertools
import re
from collections.abc import Callable
from functools import lru_cache

from affidavit.contract.identity import Key, id_of, key_of, type_of
from affidavit.drivers.postgres import signatures
from affidavit.drivers.postgres.config import PUBLIC
from affidavit.drivers.postgres.signatures import IDENTIFIER, MAX_NAME_BYTES, SPACE
from affidavit.drivers.postgres.vocabulary import NEWER_KEYWORDS

_MAX_MEANINGS = 64
_IN_A_SCHEMA = ("table", "sequence", "function")
_GAP = f"[{SPACE}]*"
_NOUN = f"(?i:group|table|sequence|function|procedure|routine|schema|database)[{SPACE}]+"
_PATH = rf"(?:{IDENTIFIER})(?:{_GAP}\.{_GAP}(?:{IDENTIFIER}))*"
_ONE = re.compile(f"{_GAP}(?:{_NOUN})?({_PATH}){_GAP}(?:,|$)")


def meanings(key: Key) -> list[Key]:
    """The other resources that the id may stand for."""
    type_name, identity = type_of(key), id_of(key)
    choices = [_readings(name, value) for name, value in identity.items()]
    found = []
    for chosen in itertools.islice(itertools.product(*choices), _MAX_MEANINGS):
        meant = identity | {name: value for each in chosen for name, value in each}
        found.append(key_of(type_name, meant))
        if type_name == "table-grant":  # GRANT ... ON TABLE takes a sequence too
            meant["sequence"] = meant.pop("table")
            found.append(key_of("sequence-grant", meant))
    return [each for each in dict.fromkeys(found) if each != key]


@lru_cache(4096)
def _readings(id_key: str, value: str) -> list[tuple[tuple[str, str], ...]]:
    """Each is the id keys to replace. The first replaces none."""
    if id_key in ("privilege", "objects"):
        return [()]
    name, lists = value, [""]
    if id_key == "function":
        name, arguments = signatures.split(value)
        lists = [f"({each})" for each in (arguments, *_other_types(arguments))]
    readings: list[tuple[tuple[str, str], ...]] = []
    for path, arguments in itertools.product([[name], *_paths(name)], lists):
        own = (id_key, PUBLIC if (id_key, path[-1]) == ("role", "public") else path[-1] + arguments)
        readings.append((own, ("schema", path[-2])) if len(path) > 1 and id_key in _IN_A_SCHEMA else (own,))
    return [(), *dict.fromkeys(each for each in readings if each != ((id_key, value),))]


def _paths(text: str) -> list[list[str]]:
    """`TABLE Public.orders, "Invoices"` as public and orders, and Invoices."""
    paths, at = [], 0
    while found := _ONE.match(text, at):
        names = map(signatures.identifier, re.findall(IDENTIFIER, found[1]))
        paths.append([name.encode()[:MAX_NAME_BYTES].decode(errors="ignore") for name in names])
        at = found.end()
    return paths


def _other_types(arguments: str) -> list[str]:
    """`public._price` is usually `public.price[]`, and whether a newer keyword is quoted depends on the version."""
    arrays = re.sub(r'\.("?)_([^,]+)', r".\1\2[]", arguments)
    keyword = rf'"?\b({NEWER_KEYWORDS.pattern})\b"?'
    return [re.sub(rf"(?<=\.){keyword}|{keyword}(?=\.)", _quoting(mark), arrays) for mark in ("", '"')]


def _quoting(mark: str) -> Callable[[re.Match[str]], str]:
    return lambda found: mark + found[0].strip('"') + mark

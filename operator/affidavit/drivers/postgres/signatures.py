"""A function's arguments, from any way that GRANT takes them to the one way that the catalog prints them.

What only the server could resolve is refused with ValueError. Let through, it would name a function that does not
exist, whose grants are all absent.
"""

import re
import string
from typing import NamedTuple

from affidavit.contract.values import brief
from affidavit.drivers.postgres.vocabulary import BUILT_IN_TYPES, KEYWORDS, NEWER_KEYWORDS, STANDARD_TYPES

MAX_NAME_BYTES = 63

QUOTED = r'"(?:[^"]|"")+"'
IDENTIFIER = rf"{QUOTED}|[A-Za-z_\x80-\U0010ffff][A-Za-z_\x80-\U0010ffff0-9$]*"
SPACE = " \t\n\r\f\v"

_TOKEN = re.compile(rf"({IDENTIFIER})|[0-9]+|[^{SPACE}]")
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_STANDARD = re.compile("|".join(f"(?P<{meant}>{pattern})" for pattern, meant in STANDARD_TYPES.items()))
_MODES = ("in", "out", "inout", "variadic")
# Of an argument in which w stands for each name, a for the word ARRAY, and 0 for a number.
_SHAPE = re.compile(r"(w+(?:\.w)?)((?:\[0?\])+|a(?:\[0\])?)?")


class _Token(NamedTuple):
    text: str
    shape: str
    quoted: bool = False

    def is_word(self, *words: str) -> bool:
        return self.text in words and not self.quoted


def identifier(text: str) -> str:
    """The name that an SQL identifier stands for, before it is cut to length."""
    return text[1:-1].replace('""', '"') if text.startswith('"') else text.translate(_ASCII_LOWER)


def split(signature: str) -> tuple[str, str]:
    """What stands before the last parentheses, and in them. The name is not SQL, so it may hold any character."""
    text, depth, in_quotes = signature.strip(SPACE), 0, False
    for at in range(len(text) - 1, 0, -1) if text.endswith(")") else ():
        in_quotes ^= text[at] == '"'
        depth += 0 if in_quotes else {")": 1, "(": -1}.get(text[at], 0)
        if depth == 0:
            return text[:at].rstrip(SPACE), text[at + 1 : -1]
    raise ValueError(f"{brief(signature)} needs its argument types, as in total(integer, text) or now()")


def input_types(arguments: str) -> list[str]:
    """`amount INT, OUT due int, VARIADIC varchar[]` as `integer` and `character varying[]`."""
    each: list[list[_Token]] = [[]]
    for token in map(_token, _TOKEN.finditer(arguments)):
        if token.shape == ",":
            each.append([])
        else:
            each[-1].append(token)
    return [] if each == [[]] else list(filter(None, map(_input_type, each)))


def _token(found: re.Match[str]) -> _Token:
    if not found[1]:
        if found[0] == "(":
            raise ValueError("write the argument types without lengths, as in total(numeric, varchar)")
        return _Token(found[0], "0" if found[0].isdigit() else found[0])
    name, quoted = identifier(found[1]), found[1].startswith('"')
    if len(name.encode()) > MAX_NAME_BYTES:
        raise ValueError(f"{brief(name)} is longer than PostgreSQL's {MAX_NAME_BYTES} bytes")
    return _Token(name, "a" if name == "array" and not quoted else "w", quoted)


def _input_type(tokens: list[_Token]) -> str | None:
    """None for an OUT argument, which is no part of a function's identity."""
    if any(token.is_word("default", "=") for token in tokens):
        raise ValueError("write the arguments without their defaults")
    modes = [token.text for token in tokens[:3] if token.is_word(*_MODES)]
    if modes == ["out"]:
        return None
    rest = [token for at, token in enumerate(tokens) if at > 2 or not token.is_word(*_MODES)]
    if found := _SHAPE.fullmatch("".join(token.shape for token in rest)):
        words = rest[: len(found[1])]
        if name := _type(words) or _type(words[1:]):  # the first word may be the argument's name
            return f"{name.removesuffix('[]')}[]" if found[2] else name
        if len(words) <= 2:
            last = brief(words[-1].text)
            raise ValueError(f"{last} is not a built-in type; write any other with its schema, as in public.price")
    text = brief(" ".join(token.text for token in tokens))
    raise ValueError(f"{text} is not an argument, such as integer, amount numeric or public.price[]")


def _type(words: list[_Token]) -> str | None:
    if [word.shape for word in words] == ["w", ".", "w"]:
        schema, _, name = words
        if schema.text != "pg_catalog":
            return f"{_printed(schema)}.{_printed(name)}"
        return _built_in(name.text) or _type([name]) or _printed(name)  # an extension may have put it there
    if not any(word.quoted for word in words) and (found := _STANDARD.fullmatch(" ".join(w.text for w in words))):
        return BUILT_IN_TYPES[str(found.lastgroup)]
    return _built_in(words[0].text) if len(words) == 1 else None


def _built_in(name: str) -> str | None:
    """The array of a type has the type's name after an underscore."""
    element = name.removeprefix("_")
    printed = element if re.fullmatch("pg_[a-z_]+", element) else BUILT_IN_TYPES.get(element)
    return printed and printed + ("" if element == name else "[]")


def _printed(name: _Token) -> str:
    keyword = name.text in KEYWORDS or (name.quoted and NEWER_KEYWORDS.fullmatch(name.text))
    plain = re.fullmatch("[a-z_][a-z0-9_]*", name.text) and not keyword
    return name.text if plain else '"' + name.text.replace('"', '""') + '"'

"""Upper bounds on the size of a CEL value, and on the program that a text would make as a regular expression."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

PLAIN = "\0"
"""Within one of a Shape's `texts`: some text in which nothing groups, repeats or escapes."""
LARGEST_PROGRAM = 700_000
"""RE2 gives up at about this many instructions."""

PER_VALUE = 16
_MAX_TEXTS = 512
_SHORT = 64
_MAX_REPEAT = 1000
_UNICODE_CLASS = 1600
_ANY_CHARACTER = 8

_SYNTAX = re.compile(r"[\\(){}\[\]]")
_TOKEN = re.compile(
    r"(?P<quoted>\\Q.*?(?:\\E|\Z))|(?P<set>\[\^?\]?(?:\[:\^?\w{1,8}:\]|\\.|[^\]\\])*+\]?)|\\[pPx]\{[^{}]{0,32}\}|\\."
    r"|\{(?P<least>[0-9]{1,4})(?:,(?P<most>[0-9]{0,4}))?\}|.",
    re.DOTALL,
)
_UNICODE = re.compile(rf"\\[pP{PLAIN}]")


class Shape(NamedTuple):
    length: int = 0
    """The bytes of a text, or the members of a list or map."""
    weight: int = PER_VALUE
    """Its bytes, with all that it contains."""
    texts: frozenset[str] | None = frozenset()
    """The texts that it can be. None for any."""
    keys: "Shape | None" = None
    member: "Shape | None" = None
    named: tuple[tuple[str, "Shape"], ...] = ()
    """The members of a map whose keys are known. They are not counted in `member`."""


SCALAR = Shape()


def text(length: int, texts: Iterable[str] | None) -> Shape:
    known = None if texts is None else frozenset(texts)
    return Shape(length, PER_VALUE + length, known if known is None or len(known) <= _MAX_TEXTS else None)


def literal(value: str) -> Shape:
    return text(len(value.encode(errors="replace")), [value])


def listing(members: Sequence[Shape]) -> Shape:
    return Shape(len(members), PER_VALUE + sum(each.weight for each in members), member=either(members))


def shape_of(value: Any) -> Shape:
    """Short texts all get one shape, so that like resources share an estimate."""
    if isinstance(value, str):
        if len(value) > _SHORT or not value.isascii() or _SYNTAX.search(value):
            return literal(value)
        return _SHORT_TEXT
    if isinstance(value, Mapping):
        named = tuple((name, shape_of(part)) for name, part in value.items())
        keys = listing([shape_of(name) for name in value])
        return Shape(len(named), keys.weight + sum(each.weight for _, each in named), keys=keys.member, named=named)
    return listing([shape_of(each) for each in value]) if isinstance(value, list | tuple) else SCALAR


_SHORT_TEXT = text(_SHORT, [PLAIN])


def either(shapes: Iterable[Shape | None]) -> Shape | None:
    """A bound on all of them. None if there are none."""
    given = list({id(each): each for each in shapes if each is not None}.values())
    if len(given) < 2:
        return given[0] if given else None
    named: dict[str, list[Shape]] = {}
    for each in given:
        for name, part in each.named:
            named.setdefault(name, []).append(part)
    texts = None if any(each.texts is None for each in given) else [one for each in given for one in each.texts or ()]
    return Shape(
        max(each.length for each in given),
        max(each.weight for each in given),
        text(0, texts).texts,
        either(each.keys for each in given),
        either(each.member for each in given),
        tuple((name, either(parts) or SCALAR) for name, parts in named.items()),
    )


def joined(one: Shape, other: Shape) -> Shape:
    """What `+` makes of two texts, lists or numbers."""
    length, texts = one.length + other.length, None
    if one.texts is not None and other.texts is not None and len(one.texts) * len(other.texts) <= _MAX_TEXTS:
        texts = frozenset(a + b for a in one.texts for b in other.texts) if length <= 4096 else None
    return Shape(length, one.weight + other.weight - PER_VALUE, texts, member=either((one.member, other.member)))


def made_from(length: int, sources: Iterable[Shape]) -> Shape:
    """A text that consists of pieces of these."""
    return text(length, [PLAIN] if all(map(_is_plain, sources)) else None)


def _is_plain(shape: Shape) -> bool:
    if shape.keys or shape.texts is None or any(map(_SYNTAX.search, shape.texts)):
        return False
    return shape.member is None or _is_plain(shape.member)


def program_of(pattern: Shape) -> int:
    """About how many instructions RE2 compiles it to."""
    if pattern.texts is None:
        return LARGEST_PROGRAM
    return min(max((_program(each, pattern.length) for each in pattern.texts), default=0), LARGEST_PROGRAM)


def _program(pattern: str, length: int) -> int:
    groups, last = [0], 0
    for token in _TOKEN.finditer(pattern):
        word = token[0]
        if word == "(":
            groups.append(0)
            continue
        if word[0] == "{":
            # A count that is not written out may be completed by the data.
            times = max(int(token["least"]), int(token["most"] or 0), 1) if token["least"] else _MAX_REPEAT
            groups[-1] += last * (times - 1)
            last *= times
            continue
        if word == ")" and len(groups) > 1:
            last = groups.pop() + 1
        else:
            wide = word == "." or word.startswith("[^") or word in ("\\D", "\\S", "\\W") or not word.isascii()
            last = _UNICODE_CLASS * len(_UNICODE.findall(word)) + _ANY_CHARACTER * (wide + length * word.count(PLAIN))
            last += len(word) if token["quoted"] else 1 + len(word) // 4
        groups[-1] += last
    return sum(groups)

"""A resource's identity as one string: cheap to hash, sort and keep by the hundred thousand."""

import itertools
import re
import sys
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from typing import NewType

Key = NewType("Key", str)
"""The type, then each id key in sorted order followed by its value, all joined by NUL."""


def key_of(type_name: str, identity: Mapping[str, str]) -> Key:
    key = "\0".join((type_name, *itertools.chain.from_iterable(sorted(identity.items()))))
    if key.count("\0") != 2 * len(identity):
        raise ValueError("an id cannot contain the NUL character")
    return Key(sys.intern(key))  # a claim and the item that meets it then share one


def type_of(key: Key) -> str:
    return key.partition("\0")[0]


def id_of(key: Key) -> dict[str, str]:
    parts = iter(key.split("\0"))
    next(parts)
    return {name: next(parts) for name in parts}


def show(key: Key) -> str:
    """`server name=web-1 region=eu`. A value that could mislead a reader or a terminal is quoted and escaped."""
    return " ".join((type_of(key), *(f"{name}={_quoted(value)}" for name, value in id_of(key).items())))


def _quoted(value: str) -> str:
    return value if value and value.isprintable() and not any(c in value for c in " ='\"") else repr(value)


def folded(key: Key) -> str:
    """What the spellings of one id have in common: Bob, bób, b.o.b, bob@example.com and CORP\\bob all give the same."""
    return "\0".join((type_of(key), *map(_folded, id_of(key).values())))


def _folded(value: str) -> str:
    name = unicodedata.normalize("NFKD", value).casefold().rpartition("\\")[2].lstrip("@").partition("@")[0]
    # Numbers stay apart, or 10.0.1.11 would be taken for 10.0.11.1.
    words = re.findall(r"[0-9]+|[^\W_0-9]+", name)
    return "".join(f" {word.lstrip('0')} " if word.isdigit() else word for word in words) or value


def combinations(identity: Mapping[str, str], for_each: Mapping[str, Sequence[str]]) -> Iterator[dict[str, str]]:
    """Every id that `id` and `forEach` stand for. Records refer to changes by this order, so it must not change."""
    varying = sorted(for_each)
    for values in itertools.product(*(for_each[name] for name in varying)):
        yield {**identity, **dict(zip(varying, values, strict=True))}


def compact(identities: Sequence[Mapping[str, str]]) -> list[tuple[dict[str, str], dict[str, list[str]]]]:
    """The inverse of `combinations`: a few (id, forEach) pairs that stand for exactly these ids of one type."""
    if not identities:
        return []
    names = sorted(identities[0])
    boxes: set[tuple[tuple[str, ...], ...]] = {tuple((identity[name],) for name in names) for identity in identities}
    variety = [len({box[axis] for box in boxes}) for axis in range(len(names))]
    for axis in sorted(range(len(names)), key=lambda axis: -variety[axis]):
        if variety[axis] == 1:
            break
        merged: dict[tuple[tuple[str, ...], ...], list[str]] = {}
        for box in boxes:
            merged.setdefault(box[:axis] + box[axis + 1 :], []).extend(box[axis])
        boxes = {(*rest[:axis], tuple(sorted(values)), *rest[axis:]) for rest, values in merged.items()}
    return [
        (
            {name: values[0] for name, values in zip(names, box, strict=True) if len(values) == 1},
            {name: list(values) for name, values in zip(names, box, strict=True) if len(values) > 1},
        )
        for box in sorted(boxes)
    ]

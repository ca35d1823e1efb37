"""The tree of a CEL expression. The library gives it out only as a serialised `cel.expr.ParsedExpr`, with no schema."""

import re
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from affidavit.api.times import in_hours

# Comments and strings are matched too, so that what is inside them is passed over.
_DURATION_OR_TEXT = re.compile(
    r"""(?<![\w.])duration\s*\(\s*(['"])(?P<duration>[.\w]+)\1\s*\)|//[^\n]*"""
    r"""|(?<!\w)[bB]?[rR]('{3}|"{3}|'|").*?\3|('{3}|"{3}|'|")(?:\\.|[^\\])*?\4""",
    re.DOTALL,
)


class Node(NamedTuple):
    kind: Literal["number", "text", "name", "select", "has", "call", "list", "map", "loop"]
    word: str = ""
    """The text, or the name of the variable, member or function. For a loop, the name of its variable.

    A number stands for any other constant too, and has a word only if it is `true` or `false`.
    """
    parts: tuple["Node", ...] = ()
    """A call's target is its first argument. A map has keys and values in turn. A loop has its range and its step."""


def without_days(expression: str) -> str:
    """CEL's `duration()` knows no days or weeks, so `duration('2d')` becomes `duration('48h')`."""

    def converted(found: re.Match[str]) -> str:
        with suppress(ValueError):
            if found["duration"]:
                return found[0].replace(found["duration"], in_hours(found["duration"]))
        return found[0]

    return _DURATION_OR_TEXT.sub(converted, expression)


def tree_of(serialised: bytes) -> Node:
    """Of an expression that was compiled without its type check."""
    return _node(_Message(serialised).message(2).message(2))


class _Message:
    """A protocol buffer's strings, messages and whole numbers, by field number."""

    def __init__(self, data: bytes) -> None:
        self.fields: dict[int, list[Any]] = {}
        self.numbers: dict[int, int] = {}
        self._data, self._at = data, 0
        while self._at < len(data):
            number, wire_type = divmod(self._varint(), 8)
            if wire_type == 0:
                self.numbers[number] = self._varint()
                continue
            length = self._varint() if wire_type == 2 else {1: 8, 5: 4}[wire_type]
            self.fields.setdefault(number, []).append(data[self._at : self._at + length])
            self._at += length

    def _varint(self) -> int:
        value = shift = 0
        while True:
            byte = self._data[self._at]
            value, shift, self._at = value | (byte & 127) << shift, shift + 7, self._at + 1
            if byte < 128:
                return value

    def text(self, number: int) -> str:
        return b"".join(self.fields.get(number, ())).decode(errors="replace")

    def message(self, number: int) -> "_Message":
        return _Message(self.fields[number][0])

    def messages(self, *numbers: int) -> "list[_Message]":
        return [_Message(each) for number in numbers for each in self.fields.get(number, ())]

    def nodes(self, *numbers: int) -> tuple[Node, ...]:
        return tuple(map(_node, self.messages(*numbers)))


def _node(expression: _Message) -> Node:
    """The numbers are those of cel/expr/syntax.proto."""
    (number,) = expression.fields
    body = expression.message(number)
    match number:
        case 3 if 2 in body.numbers:
            return Node("number", "true" if body.numbers[2] else "false")
        case 3:
            return Node("text", body.text(6) or body.text(7)) if body.fields.keys() & {6, 7} else Node("number")
        case 4:
            return Node("name", body.text(1))
        case 5:
            return Node("has" if body.numbers.get(3) else "select", body.text(2), body.nodes(1))
        case 6:
            return Node("call", body.text(2), body.nodes(1, 3))
        case 7:
            return Node("list", "", body.nodes(1))
        case 8 if body.text(1):
            return Node("call", "message", tuple(part for each in body.messages(2) for part in each.nodes(4)))
        case 8:
            return Node("map", "", tuple(part for each in body.messages(2) for part in each.nodes(3, 4)))
        case 9:
            return Node("loop", body.text(1), body.nodes(2, 6))
    raise ValueError("it uses a part of CEL whose cost is not known")

"""The tree of a CEL expression. The library gives it out only as a serialised `cel.expr.ParsedExpr`, with no schema."""

from typing import Any, Literal, NamedTuple


class Node(NamedTuple):
    kind: Literal["number", "text", "name", "select", "call", "list", "map", "loop"]
    word: str = ""
    """The text, or the name of the variable, member or function. For a loop, the name of its variable."""
    parts: tuple["Node", ...] = ()
    """A call's target is its first argument. A map has keys and values in turn. A loop has its range and its step."""


def tree_of(serialised: bytes) -> Node:
    """Of an expression that was compiled without its type check."""
    return _node(_Message(serialised).message(2).message(2))


class _Message:
    """A protocol buffer's strings and messages, by field number."""

    def __init__(self, data: bytes) -> None:
        self.fields: dict[int, list[Any]] = {}
        self._data, self._at = data, 0
        while self._at < len(data):
            number, wire_type = divmod(self._varint(), 8)
            if wire_type == 0:
                self._varint()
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
        case 3:
            return Node("text", body.text(6) or body.text(7)) if body.fields.keys() & {6, 7} else Node("number")
        case 4:
            return Node("name", body.text(1))
        case 5:
            return Node("select", body.text(2), body.nodes(1))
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

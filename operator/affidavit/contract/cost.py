"""The most that a CEL expression can cost on values of given sizes.

The library cannot be interrupted and limits only iterations, so the cost must be known before it is called.
The rates were measured on cel-expr-python.
"""

from affidavit.contract import shapes
from affidavit.contract.shapes import PER_VALUE, PLAIN, SCALAR, Shape, either
from affidavit.contract.syntax import Node

MAX_STEPS = 10_000_000
MAX_MEMORY = 32 << 20
MAX_ITERATIONS = 10_000
"""The library's own limit, on all loops of one evaluation together."""

_MAX_NESTED = 500
_MAX_EFFORT = 10_000_000
_EFFORT_PER_PART = 60

_UNKNOWN = shapes.text(1, [PLAIN])
_CONSTANT_TIME = frozenset(("_&&_", "_||_", "!_", "-_", "_-_", "_*_", "_/_", "_%_", "@not_strictly_false", "type"))
_COMPARISONS = frozenset(("_==_", "_!=_", "_<_", "_<=_", "_>_", "_>=_", "startsWith", "endsWith"))
_NO_LONGER = frozenset(("lowerAscii", "upperAscii", "trim", "substring", "charAt", "reverse", "bytes"))


class TooCostly(ValueError):
    """The message completes a sentence about the expression."""


class Estimate:
    """Raises TooCostly past the limits on one evaluation."""

    def __init__(self, tree: Node, variables: dict[str, Shape], *, checking_types: bool = False) -> None:
        self.steps = 0
        self.memory = 0
        self.effort = 0
        """The steps that this estimate itself took."""
        self._times = 1
        self._checking_types = checking_types
        result = self._value(tree, variables)
        self._charge(0, result.weight)

    def _charge(self, steps: int, memory: int = 0) -> None:
        self.steps += self._times * (steps + memory // 64)
        self.memory += self._times * memory
        if self.memory > MAX_MEMORY:
            raise TooCostly(f"may need more than {MAX_MEMORY >> 20} MiB of memory for one resource")
        if self.steps > MAX_STEPS:
            raise TooCostly(f"may take more than {MAX_STEPS:,} steps for one resource")

    def _exert(self, effort: int) -> None:
        self.effort += effort
        if self.effort > _MAX_EFFORT:
            raise TooCostly("is too intricate for its cost to be worked out")

    def _value(self, node: Node, scope: dict[str, Shape]) -> Shape:
        self._exert(_EFFORT_PER_PART)
        if node.kind == "loop":
            return self._loop(node, scope)
        self._charge(1)
        parts = [self._value(part, scope) for part in node.parts]
        match node.kind:
            case "text":
                return shapes.literal(node.word)
            case "name":
                return scope.get(node.word) or scope.get(node.word.lstrip("."), SCALAR)
            case "select" | "has":
                return self._member(parts[0], node.word)
            case "list" | "map":
                return self._collection(node.kind, parts)
            case "call":
                return self._call(node.word, parts)
        return SCALAR

    def _either(self, given: list[Shape | None]) -> Shape | None:
        if len(distinct := {id(each): each for each in given if each}) > 1:
            self._exert(sum(self._breadth(each) for each in distinct.values()) * _EFFORT_PER_PART)
        return either(given)

    def _breadth(self, shape: Shape | None) -> int:
        """How many shapes it is made of."""
        if shape is None:
            return 0
        self._exert(_EFFORT_PER_PART // 4 + len(shape.texts or ()))
        return 1 + sum(map(self._breadth, (shape.keys, shape.member, *(part for _, part in shape.named))))

    def _member(self, of: Shape, name: str | None) -> Shape:
        self._exert(len(of.named))
        return self._either([of.member, *(part for key, part in of.named if name in (None, key))]) or _UNKNOWN

    def _collection(self, kind: str, parts: list[Shape]) -> Shape:
        self._charge(len(parts), PER_VALUE * len(parts))
        keys, members = (parts[::2], parts[1::2]) if kind == "map" else ([], parts)
        weight = PER_VALUE + sum(each.weight for each in parts)
        made = Shape(len(members), weight, keys=self._either([*keys]), member=self._either([*members]))
        # A map of itself to itself doubles its type, and the compiler's type check goes through all of that.
        if self._checking_types and self._breadth(made) > _MAX_NESTED:
            raise TooCostly("nests too many maps and lists")
        return made

    def _loop(self, node: Node, scope: dict[str, Shape]) -> Shape:
        """`all`, `exists`, `exists_one`, `map` and `filter`. To the step, the result so far looks empty."""
        over, outside = self._value(node.parts[0], scope), self._times
        self._times = min(outside * max(over.length, 1), MAX_ITERATIONS)
        self._charge(3)
        each = self._either([over.keys, over.member])
        added = self._value(node.parts[1], scope | {node.word: each or _UNKNOWN})
        count = min(over.length, MAX_ITERATIONS)
        if added.member:
            self._charge(count // 2)  # the list is copied for each member that it gains
        self._times = outside
        return Shape(count, PER_VALUE + count * added.weight, member=added.member) if added.member else SCALAR

    def _call(self, function: str, parts: list[Shape]) -> Shape:
        first, second = (*parts, SCALAR, SCALAR)[:2]
        if function in _CONSTANT_TIME:
            return SCALAR
        if function in _COMPARISONS:
            self._charge(min(first.weight, second.weight) // 32)
            return SCALAR
        match function:
            case "_?_:_":
                return self._either([*parts[1:]]) or SCALAR
            case "dyn":
                return first
            case "_[_]":
                (name,) = second.texts if second.texts and len(second.texts) == 1 else (PLAIN,)
                self._charge(second.weight // 32)
                return self._member(first, None if PLAIN in name else name)
            case "size":
                self._charge(first.length // 16)
            case "@in":
                self._charge(min(second.weight // 32, second.length * (1 + first.weight // 32)))
            case "contains" | "indexOf" | "lastIndexOf":
                self._charge(first.length // 2 + first.length * second.length // 256)
            case "matches":
                self._exert(sum(map(len, second.texts or ())) * _EFFORT_PER_PART // 2)
                program = shapes.program_of(second)
                self._charge(200 + 25 * program + first.length * (1 + program // 8))
            case _:
                made = self._made(function, parts, first, second)
                self._charge(5 + made.length // 8, made.weight if made.member is None else PER_VALUE * made.length)
                return made
        return SCALAR

    def _made(self, function: str, parts: list[Shape], first: Shape, second: Shape) -> Shape:
        """The result of a function that may build a text or a list."""
        if function == "_+_":
            self._either([first.member, second.member])
            self._exert(len(first.texts or ()) * len(second.texts or ()))
            return shapes.joined(first, second)
        self._exert(sum(len(each) for part in parts for each in part.texts or ()) // 4)
        self._charge(sum(each.weight for each in parts) // 16)
        if function in _NO_LONGER:
            return first._replace(texts=shapes.made_from(0, [first]).texts)
        match function:
            case "replace" if len(parts) > 2:
                self._charge(first.length + first.length * second.length // 256)
                return shapes.made_from(_replaced(first.length, _shortest(second), parts[2].length), (first, parts[2]))
            case "split":
                self._charge(first.length + first.length * second.length // 256)
                return self._pieces(first, second, limited=len(parts) > 2)
            case "join":
                return shapes.made_from(first.weight + first.length * second.length, parts)
            case "format":
                # Each clause may ask for 1,000 digits, and a value is written with quotes and escapes.
                return shapes.made_from(first.length + 1500 * second.length + 4 * second.weight, parts)
            case "quote":
                return shapes.text(2 * parts[-1].length + 2, None)
            case "string":
                return shapes.made_from(max(first.length, 32), parts)
            case "message":
                return self._either([*parts]) or SCALAR  # a wrapper such as google.protobuf.StringValue
        self._charge(300 if function.startswith("get") and len(parts) > 1 else 10)  # a time zone is looked up
        return SCALAR

    def _pieces(self, whole: Shape, separator: Shape, *, limited: bool) -> Shape:
        """Counted where both texts are known, or the lines of a long text would each seem as long as all of it."""
        count = whole.length + 1
        piece = shapes.made_from(whole.length, [whole])
        if whole.texts and separator.texts and len(whole.texts) == len(separator.texts) == 1:
            (known,), (mark,) = whole.texts, separator.texts
            if mark and PLAIN not in known + mark:
                self._exert(len(known) // 4)
                lengths = list(map(len, known.encode(errors="replace").split(mark.encode(errors="replace"))))
                count = len(lengths)
                # With a limit on their number, the last piece has all the rest.
                piece = piece if limited else shapes.text(max(lengths), piece.texts)
        return Shape(count, PER_VALUE * (count + 1) + whole.length, member=piece)


def _shortest(shape: Shape) -> int:
    return min((len(each.replace(PLAIN, "")) for each in shape.texts or ()), default=0)


def _replaced(length: int, old: int, new: int) -> int:
    """An empty text matches before each character, and at the end."""
    return length + (length // old * max(new - old, 0) if old else (length + 1) * new)

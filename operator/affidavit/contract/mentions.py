"""Finds where a CEL expression reads what cannot exist, so that a typo does not fail every request in its place.

The expression is worked through once for all of a policy's types, each of which is one bit of an integer. A read is a
fault if it can be reached, and what it names is lacking in every type under which it can. So a guard excuses it:
`has()`, `in`, or a test of `resource.type`.
"""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from affidavit.contract.syntax import Node
from affidavit.contract.types import ResourceType

TIMES = {"notBefore": "timestamp", "expiresAt": "timestamp", "duration": "duration"}
"""The members of `resource` that may be unset, with their types."""

Path = tuple[str, ...]
Converts = Callable[[str, str], bool]
"""Whether `duration` or `timestamp` takes a text."""

_MEMBERS = ("type", "id", "fields", "ensure", *TIMES)
_TELLING: tuple[Path, ...] = ((), ("type",), ("id",), ("fields",))
_ORDERINGS = ("_<_", "_<=_", "_>_", "_>=_")
_TESTS: dict[str, Callable[[str, str], bool]] = {
    "_==_": operator.eq,
    "_!=_": operator.ne,
    "startsWith": str.startswith,
    "endsWith": str.endswith,
    "contains": operator.contains,
}


class _Fault(NamedTuple):
    what: Path | str
    """What is read, or else the whole complaint."""
    lacking: int
    reached: int


class _Value(NamedTuple):
    true: int
    """The types under which it can be true. What is no truth counts as both, and an error as neither."""
    false: int
    faults: tuple[_Fault, ...] = ()
    path: Path | None = None
    """Set if it is a part of `resource`."""
    by_type: bool = False
    """It may differ with the type."""
    obscure: bool = False
    """It does so in a way that `true` and `false` do not show, so it may be a guard."""


def fault_in(tree: Node, kinds: Sequence[ResourceType], converts: Converts) -> str | None:
    """Without `kinds`, any id key and any field may exist."""
    walk = _Walk(kinds, converts)
    result = walk.value(tree, {"resource": walk.resource})
    for each in result.faults:
        if each.reached and not each.reached & ~each.lacking:
            return each.what if isinstance(each.what, str) else walk.complaint(each.what, each.reached)
    return walk.complaint(walk.never_there[0], walk.all) if walk.never_there and not result.true else None


def reads(node: Node) -> Iterator[Path]:
    """The parts of `resource` on which the value may depend. A macro's variable of that name only adds to them."""
    if (path := _path(node)) is not None:
        yield path
    else:
        for part in node.parts:
            yield from reads(part)


def _path(node: Node) -> Path | None:
    match node:
        case Node("name", "resource" | ".resource"):
            return ()
        case Node("select" | "has", name, (owner,)) | Node("call", "_[_]", (owner, Node("text", name))):
            return None if (path := _path(owner)) is None else (*path, name)
    return None


class _Walk:
    def __init__(self, kinds: Sequence[ResourceType], converts: Converts) -> None:
        self._kinds, self._converts = kinds, converts
        self.all = (1 << max(len(kinds), 1)) - 1
        self.resource = _Value(self.all, self.all, path=(), by_type=True)
        self.never_there: list[Path] = []
        """What is read or tested for, and no type has."""
        self._having: dict[Path, int] = {}
        for bit, kind in enumerate(kinds):
            for path in (*(("id", name) for name in kind.id_keys), *(("fields", name) for name in kind.fields)):
                self._having[path] = self._having.get(path, 0) | 1 << bit

    def value(self, node: Node, scope: dict[str, _Value]) -> _Value:
        if node.kind == "loop":
            return self._loop(node, scope)
        parts = [self.value(part, scope) for part in node.parts]
        match node.kind, node.word, node.parts:
            case "name", name, _:
                return self.resource if name == ".resource" else scope.get(name) or _Value(self.all, self.all)
            case "number", "true" | "false" as truth, _:
                return _Value(self.all, 0) if truth == "true" else _Value(0, self.all)
            case ("select", name, _) | ("call", "_[_]", (_, Node("text", name))) if parts[0].path is not None:
                return self._read(parts[0], (*parts[0].path, name))
            case "has", name, _ if parts[0].path is not None:
                return self._has(parts[0], (*parts[0].path, name))
            case "call", "@in", (Node("text", name), _) if parts[1].path in ((), ("id",), ("fields",)):
                return self._has(parts[1], (*(parts[1].path or ()), name))
            case "call", "_&&_", _:
                return _both(*parts)
            case "call", "_||_", _:
                return _not(_both(*map(_not, parts)))
            case "call", "!_", _:
                return _not(parts[0])
            case "call", "_?_:_", _:
                return _choice(*parts)
            case "call", _, _:
                return self._test_of_type(node, parts) or self._misuse(node, parts) or self._made_of(parts)
        return self._made_of(parts)

    def _made_of(self, parts: list[_Value]) -> _Value:
        sound = self.all
        for each in parts:
            sound &= each.true | each.false
        by_type = any(each.by_type for each in parts)
        return _Value(sound, sound, tuple(fault for each in parts for fault in each.faults), None, by_type, by_type)

    def _loop(self, node: Node, scope: dict[str, _Value]) -> _Value:
        over = self.value(node.parts[0], scope)
        member = _Value(self.all, self.all, by_type=over.by_type, obscure=over.by_type)
        step = self.value(node.parts[1], scope | {node.word: member})
        # Over nothing, a step that would fail is never taken.
        return self._made_of([over, step._replace(true=self.all, faults=_guarded(step, self.all, over))])

    def _there(self, path: Path) -> int:
        """The types in which it can exist. Below a field, anything can."""
        if path[0] == "fields" or (path[0] == "id" and len(path) <= 2):
            found = self._having.get(path[:2], 0) if self._kinds and path[1:] else self.all
        else:
            found = self.all if path[0] in _MEMBERS and not path[1:] else 0
        self.never_there += [] if found else [path]
        return found

    def _read(self, owner: _Value, path: Path) -> _Value:
        there = self._there(path)
        faults = (*owner.faults, _Fault(path, self.all & ~there, self.all)) if there != self.all else owner.faults
        return _Value(there, there, faults, path, by_type=path in _TELLING)

    def _has(self, owner: _Value, path: Path) -> _Value:
        there, optional = self._there(path), path[0] in TIMES or (path[0] == "fields" and len(path) > 1)
        unknown = not self._kinds and len(path) > 1
        return _Value(there, self.all if optional or unknown else self.all & ~there, owner.faults, by_type=True)

    def _test_of_type(self, node: Node, parts: list[_Value]) -> _Value | None:
        if len(parts) != 2 or not self._kinds:
            return None
        on_left, on_right = (each.path == ("type",) for each in parts)
        other, test = node.parts[1 if on_left else 0], _TESTS.get(node.word)
        if test and other.kind == "text" and (on_left or (on_right and node.word in ("_==_", "_!=_"))):
            true = self._types(test(kind.name, other.word) for kind in self._kinds)
        elif node.word == "@in" and on_left and other.kind == "list" and all(e.kind == "text" for e in other.parts):
            listed = {each.word for each in other.parts}
            true = self._types(kind.name in listed for kind in self._kinds)
        else:
            return None
        return _Value(true, self.all & ~true, by_type=True)

    @staticmethod
    def _types(answers: Iterable[bool]) -> int:
        return sum(answer << bit for bit, answer in enumerate(answers))

    def _misuse(self, node: Node, parts: list[_Value]) -> _Value | None:
        """A time that is none fails as surely as a field that is none."""
        complaint, literals = None, [each for each in node.parts if each.kind in ("text", "number")]
        if node.word in TIMES.values() and [each.kind for each in node.parts] == ["text"]:
            if not self._converts(node.word, text := node.parts[0].word):
                complaint = f"{text!r} is not a {node.word}"
        elif node.word in _ORDERINGS and literals:
            for name in (each.path[0] for each in parts if each.path and not each.path[1:] and each.path[0] in TIMES):
                complaint = f"resource.{name} can only be compared with a {TIMES[name]}: write {TIMES[name]}('...')"
        return _Value(0, 0, (_Fault(complaint, self.all, self.all),)) if complaint else None

    def complaint(self, path: Path, types: int) -> str:
        """About the first step of the path that leads nowhere."""
        kinds = [kind for bit, kind in enumerate(self._kinds) if types >> bit & 1]
        if path[0] not in _MEMBERS:
            return f"there is no resource.{path[0]}; a resource has {', '.join(_MEMBERS)}"
        if path[0] not in ("id", "fields") or (path[0] == "id" and self._there(path[:2]) & types):
            return f"there is no resource.{'.'.join(path)}: resource.{'.'.join(path[:-1])} is not a map"
        known = dict.fromkeys(name for kind in kinds for name in (kind.id_keys if path[0] == "id" else kind.fields))
        where = " or ".join(kind.name for kind in kinds)
        what = "id keys" if path[0] == "id" else "fields"
        return f"there is no resource.{'.'.join(path[:2])} in {where}; the {what} are {', '.join(known) or 'none'}"


def _guarded(value: _Value, reached: int, guard: _Value) -> tuple[_Fault, ...]:
    """Its faults, as far as the guard lets them matter. An obscure one excuses any id key or field."""
    excused = ("id", "fields") if guard.obscure else ()
    kept = (each for each in value.faults if isinstance(each.what, str) or each.what[0] not in excused)
    return tuple(each._replace(reached=each.reached & reached) for each in kept if each.reached & reached)


def _not(value: _Value) -> _Value:
    return value._replace(true=value.false, false=value.true, path=None)


def _both(one: _Value, other: _Value) -> _Value:
    """In CEL, a false on either side of `&&` wins over an error on the other."""
    faults = (*_guarded(one, other.true | ~other.false, other), *_guarded(other, one.true | ~one.false, one))
    by_type, obscure = one.by_type or other.by_type, one.obscure or other.obscure
    return _Value(one.true & other.true, one.false | other.false, faults, None, by_type, obscure)


def _choice(test: _Value, then: _Value, otherwise: _Value) -> _Value:
    parts = test, then, otherwise
    return _Value(
        test.true & then.true | test.false & otherwise.true,
        test.true & then.false | test.false & otherwise.false,
        (*test.faults, *_guarded(then, test.true, test), *_guarded(otherwise, test.false, test)),
        by_type=any(each.by_type for each in parts),
        obscure=any(each.obscure for each in parts),
    )

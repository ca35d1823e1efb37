"""The values of a model: text in which `{column}` stands for a cell, and files rendered from templates."""

import itertools
import math
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Protocol

import jinja2
import jinja2.meta
from jinja2.sandbox import ImmutableSandboxedEnvironment

from affidavit.api.desired import MAX_RESOURCES
from affidavit.contract.values import brief
from affidavit.manifests.files import MIB, Unusable
from affidavit.spreadsheets.assets import column_key
from affidavit.spreadsheets.budget import PastBudget, budget

Cells = Mapping[str, str]

_PLACEHOLDER = re.compile(r"(\{\{|\}\}|\{[^{}]+\}|[{}])")
_MEMBER = re.compile(r"(?:\([^()\n]*\)|[^,\n])+")
_SHEET_ERRORS = frozenset(("#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!", "#ERROR!"))
_TRUTH = dict.fromkeys(("true", "yes", "y", "on", "1"), True) | dict.fromkeys(("false", "no", "n", "off", "0"), False)


class Value(Protocol):
    columns: tuple[str, ...]

    def render(self, cells: Cells) -> Any:
        """None if it draws only on empty cells. Raises ValueError."""


def split(cell: str) -> list[str]:
    """A list in a cell. A comma in parentheses, as in a function's signature, separates nothing."""
    return [member for found in _MEMBER.findall(cell) if (member := found.strip())]


def _integer(cell: str) -> int:
    if not re.fullmatch(r"[+-]?[0-9]{1,18}", cell):
        raise ValueError(f"{brief(cell)} is not a whole number in plain digits")
    return int(cell)


def _boolean(cell: str) -> bool:
    if cell.lower() not in _TRUTH:
        raise ValueError(f"{brief(cell)} is not true, false, yes or no")
    return _TRUTH[cell.lower()]


_TEXTS: dict[str, Callable[[str], str]] = {"": str, "lower": str.lower, "upper": str.upper}
_TYPES: dict[str, Callable[[str], Any]] = {"int": _integer, "bool": _boolean, "list": split}


def _cell(cells: Cells, column: str) -> str:
    if cells[column] in _SHEET_ERRORS:
        raise ValueError(f"{cells[column]} is a formula's error, not a value")
    return cells[column]


def _spelled(value: Any) -> str:
    if isinstance(value, dict | list):
        raise ValueError("a variable that is a list or a table cannot be part of a text")
    return str(value).lower() if isinstance(value, bool) else str(value)


class Constant:
    columns: tuple[str, ...] = ()

    def __init__(self, value: Any) -> None:
        self.value = value

    def render(self, cells: Cells) -> Any:
        return self.value


class Text:
    """A cell is put in once and never looked at again, so braces in it are only braces."""

    def __init__(self, text: str, variables: Mapping[str, Any], *, typed: bool = False) -> None:
        self._literals = [""]
        self._holes: list[tuple[str, Callable[[str], str]]] = []
        self._type: Callable[[str], Any] = str
        for index, piece in enumerate(_PLACEHOLDER.split(text)):
            if index % 2 == 0 or piece in ("{{", "}}"):
                self._literals[-1] += piece[0] if index % 2 else piece
            elif len(piece) == 1:
                raise ValueError(f"has a lone {piece}; write {piece * 2} for the character itself")
            else:
                self._add(piece[1:-1], variables, typed and piece == text)
        self._format = "%s".join(literal.replace("%", "%%") for literal in self._literals)
        self.columns = tuple(dict.fromkeys(column for column, _ in self._holes))

    def _add(self, inside: str, variables: Mapping[str, Any], typed: bool) -> None:
        name, colon, form = inside.rpartition(":")
        if not colon or form not in _TEXTS | _TYPES:
            name, form = inside, ""
        if form in _TYPES:
            if not typed:
                raise ValueError(f"{{{inside}}} is not text, so it can only be the whole value of a field")
            self._type, form = _TYPES[form], ""
        if (key := column_key(name)) in variables:
            self._literals[-1] += _TEXTS[form](_spelled(variables[key]))
        else:
            self._holes.append((key, _TEXTS[form]))
            self._literals.append("")

    def render(self, cells: Cells) -> Any:
        filled = [form(_cell(cells, column)) for column, form in self._holes]
        return self._type(self._joined(filled)) if any(filled) or not filled else None

    def required(self, cells: Cells) -> str:
        """For what names something: with a cell left out, it would name something else."""
        if not self._holes:
            return self._literals[0]
        return self._joined([form(_identifier(_cell(cells, column))) for column, form in self._holes])

    def each(self, cells: Cells) -> list[str]:
        """Once for every member of the lists in its cells."""
        lists = [[form(_identifier(each)) for each in split(_cell(cells, column))] for column, form in self._holes]
        if math.prod(map(len, lists)) > MAX_RESOURCES:
            raise ValueError(f"stands for more than {MAX_RESOURCES:,} values")
        return [self._joined(members) for members in itertools.product(*lists)]

    def _joined(self, filled: Iterable[str]) -> str:
        return self._format % tuple(filled)


def _identifier(cell: str) -> str:
    if not cell:
        raise ValueError("is empty")
    if not cell.isprintable():
        raise ValueError(f"{brief(cell)} holds a line break or an invisible character")
    return cell


class Tree:
    """A table or an array of values. A member that draws only on empty cells is left out."""

    def __init__(self, members: Mapping[str, Value] | list[Value]) -> None:
        self._keys = None if isinstance(members, list) else list(members)
        self._members = members if isinstance(members, list) else list(members.values())
        self.columns = tuple(dict.fromkeys(column for member in self._members for column in member.columns))

    def render(self, cells: Cells) -> Any:
        values = [member.render(cells) for member in self._members]
        if values and all(value is None for value in values):
            return None
        if self._keys is None:
            return [value for value in values if value is not None]
        return {key: value for key, value in zip(self._keys, values, strict=True) if value is not None}


class Template:
    """A Jinja file, since configuration files are full of single braces."""

    def __init__(self, text: str, file: str, variables: Mapping[str, Any]) -> None:
        environment = ImmutableSandboxedEnvironment(
            undefined=jinja2.StrictUndefined, keep_trailing_newline=True, trim_blocks=True, lstrip_blocks=True
        )
        del environment.filters["random"], environment.globals["lipsum"]  # the same inputs give the same bytes
        environment.filters["members"] = split
        try:
            with budget():  # constants are worked out here
                parsed = environment.parse(text)
                used = {name: column_key(name) for name in sorted(jinja2.meta.find_undeclared_variables(parsed))}
                self._template = environment.from_string(parsed)
        except jinja2.TemplateSyntaxError as error:
            raise Unusable(file, error.lineno, f"not a valid template: {error.message}") from None
        except (PastBudget, RecursionError, ValueError) as error:
            raise Unusable(file, 0, f"the template cannot be compiled: {error}") from None
        self._file = file
        self._past_budget: str | None = None
        self._fixed = {name: variables[key] for name, key in used.items() if key in variables}
        self._names = {name: key for name, key in used.items() if key not in variables}
        self.columns = tuple(dict.fromkeys(self._names.values()))

    def render(self, cells: Cells) -> str:
        context = self._fixed | {name: _cell(cells, key) for name, key in self._names.items()}
        if self._past_budget:  # or each of thousands of rows would use the budget up
            raise ValueError(self._past_budget)
        try:
            with budget():
                return _joined(self._template.generate(context))
        except Exception as error:  # a template can raise whatever an operator or a filter can
            message = f"{self._file} cannot be rendered: {error}"
            self._past_budget = message if isinstance(error, PastBudget) else None
            raise ValueError(message) from None


def _joined(pieces: Iterable[str]) -> str:
    kept, size = [], 0
    for piece in pieces:
        kept.append(piece)
        if (size := size + len(piece.encode())) > MIB:
            raise OverflowError("the result is larger than 1 MiB")
    return "".join(kept)

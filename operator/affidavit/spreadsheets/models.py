"""A model, which turns each row of its asset into the draft of one entry."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import tzinfo
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from affidavit.api.base import Json
from affidavit.api.desired import ENDLESS, IS_ENDLESS
from affidavit.api.times import format_duration, parse_duration
from affidavit.contract.suggesting import suggestion
from affidavit.contract.types import Path as Place
from affidavit.contract.values import brief
from affidavit.manifests.files import MIB, Problem, Unusable, read_text
from affidavit.spreadsheets import dates
from affidavit.spreadsheets.assets import Asset, Row, column_key
from affidavit.spreadsheets.patterns import Cells, Constant, Template, Text, Tree, Value
from affidavit.spreadsheets.settings import ModelTable, Settings

_ABOUT_THE_STATE = ("desiredState", "system", "notBefore", "duration")

_Reading = tuple[tuple[str, ...], Callable[[Cells], Any]]
"""The columns that a value draws on, and how it is made from a row's cells."""


class _Slot(NamedTuple):
    """One value of an entry. `place` is its path there, such as ("id", "role")."""

    place: tuple[str, ...]
    columns: tuple[str, ...]
    render: Callable[[Cells], Any]


@dataclass(slots=True, eq=False)
class Draft:
    model: "Model"
    row: Row
    entry: Json
    state: Json
    """What the row says of its whole DesiredState: desiredState, system, notBefore and duration."""
    broken: tuple[tuple[str, ...], ...] = ()
    """The places that could not be rendered. The rest is still checked, so that one run shows every problem."""
    in_conflict: bool = False

    def lacks(self, *places: Place) -> bool:
        return bool(self.broken) and any(_overlap(place, gap) for gap in self.broken for place in places)

    def problem(self, message: str, *places: Place) -> Problem:
        return self.model.problem(self.row, message, places)

    def __str__(self) -> str:
        return f"{self.model.asset.file} row {self.row.number}" if self.model.asset else str(self.model)


def _overlap(one: Place, other: Place) -> bool:
    return one[: len(other)] == other[: len(one)]


class Model:
    """Notes its problems in `settings`."""

    def __init__(
        self, table: ModelTable, index: int, settings: Settings, variables: Json, zone: tzinfo, order: str | None
    ) -> None:
        self.table = table
        self.index = index
        self.path: Path | None = None
        self.asset: Asset | None = None
        self._settings = settings
        self._variables = variables
        self._slots: list[_Slot] = []
        self._broken: list[tuple[str, ...]] = []
        try:
            self.path = settings.inside(table.assets, "an asset") if table.assets else None
        except ValueError as error:
            self._complain(("assets",), str(error))
        try:
            order = dates.order_of(table.date_format) if table.date_format else order
        except ValueError as error:
            self._complain(("dateFormat",), str(error))
        for place, source, make in self._parts(zone, order):
            try:
                if source is not None:
                    self._slots.append(_Slot(place, *make(source)))
            except ValueError as error:
                self._complain(place, str(error))
            except Unusable as stop:
                settings.problems.append(stop.problem)
                self._broken.append(place)

    @property
    def columns(self) -> set[str]:
        return {column for slot in self._slots for column in slot.columns}

    def attach(self, asset: Asset | None) -> None:
        """Checks the columns that it uses against those that there are."""
        self.asset = asset
        titles = asset.header.cells if asset else {}
        if asset and not asset.rows and not asset.problems and not self.table.allow_empty:
            message = f"has no rows, which would take all its access away; if so meant, set allow_empty in {self}"
            self._settings.problems.append(Problem(asset.file, 0, message))
        if asset and not titles:
            return
        for key in sorted(titles.keys() & self._variables.keys()):
            self._settings.complain(("variables", key), f"{self.table.assets} has a column of this name too")
        for slot in self._slots:
            for column in (column for column in slot.columns if column not in titles):
                where = f"{asset.file} row {asset.header.number} has" if asset else "without assets there is"
                known = [*titles.values(), *self._variables]
                hint = suggestion(column, known) or (f"; there are {brief(known, 200)}" if known else "")
                self._complain(slot.place, f"{where} no column {brief(column)}, nor is it a variable{hint}")
        self._slots = [slot for slot in self._slots if slot.place not in self._broken]

    def drafts(self, problems: list[Problem]) -> Iterator[Draft]:
        broken = tuple(self._broken)
        for row in self.asset.rows if self.asset else [Row(0, 0, {})]:
            draft = Draft(self, row, {}, {}, broken)
            for place, _, render in self._slots:
                try:
                    value = render(row.cells)
                except ValueError as error:
                    problems.append(draft.problem(str(error), place))
                    draft.broken += (place,)
                    continue
                if value is not None and len(place) == 2:
                    draft.entry.setdefault(place[0], {})[place[1]] = value
                elif value:
                    (draft.state if place[0] in _ABOUT_THE_STATE else draft.entry)[place[0]] = value
            if "ensure" in draft.entry:
                draft.entry.pop("fields", None)  # a row that is marked Absent keeps its other cells
            yield draft

    def problem(self, row: Row, message: str, places: Iterable[Place]) -> Problem:
        """At the cells that these parts of an entry come from. What comes from no cell is the model's own fault."""
        slots = [slot for place in places for slot in self._slots if _overlap(slot.place, place)]
        columns = dict.fromkeys(column for slot in slots for column in slot.columns)
        if self.asset and (columns or not slots):
            titles = tuple(self.asset.header.cells[column] for column in columns)
            return Problem(self.asset.file, row.line, message, row.number, titles)
        return self._settings.problem(self._written(slots[0].place if slots else ()), message)

    def __str__(self) -> str:
        return f"models[{self.index}]"

    def _written(self, place: tuple[str, ...]) -> Place:
        return ("models", self.index, *(re.sub("([A-Z])", r"_\1", key).lower() for key in place[:1]), *place[1:])

    def _complain(self, place: tuple[str, ...], message: str) -> None:
        self._settings.complain(self._written(place), message)
        self._broken.append(place)

    def _parts(self, zone: tzinfo, order: str | None) -> Iterator[tuple[tuple[str, ...], Any, Callable[[Any], Any]]]:
        """Each place, in the order in which it is printed, with what is written for it and how to read that."""
        table = self.table
        when = partial(dates.moment, zone=zone, order=order)
        yield ("desiredState",), table.desired_state, self._name
        yield ("system",), table.system, self._name
        yield ("name",), table.name, partial(self._optional, str)
        yield ("type",), table.type, self._name
        yield from ((("id", key), text, self._required) for key, text in table.id.items())
        yield from ((("forEach", key), texts, partial(self._list, True)) for key, texts in table.for_each.items())
        yield from ((("fields", key), value, self._field) for key, value in table.fields.items())
        yield ("ensure",), table.ensure, partial(self._optional, _ensure)
        yield ("dependsOn",), table.depends_on or None, partial(self._list, False)
        yield ("notBefore",), table.not_before, partial(self._optional, partial(when, end=False))
        yield ("expiresAt",), table.expires_at, partial(self._optional, partial(when, end=True))
        yield ("duration",), table.duration, partial(self._optional, _duration)
        yield ("justification",), table.justification, partial(self._optional, str)

    def _required(self, source: str) -> _Reading:
        text = Text(source, self._variables)
        return text.columns, text.required

    def _name(self, source: str) -> _Reading:
        columns, render = self._required(source)
        if not (columns or render({})):
            raise ValueError("is empty")
        return columns, render

    def _optional(self, convert: Callable[[str], Any], source: str) -> _Reading:
        text = Text(source, self._variables)
        return text.columns, lambda cells: convert(found) if (found := text.render(cells)) else None

    def _list(self, required: bool, sources: list[str]) -> _Reading:
        listed = {source: value for source in sources if isinstance(value := self._variable(source), list)}
        fixed = {str(member) for value in listed.values() for member in value}
        texts = [Text(source, self._variables) for source in sources if source not in listed]

        def render(cells: Cells) -> list[str]:
            members = sorted(fixed.union(*(text.each(cells) for text in texts)))
            if required and not members:
                raise ValueError("is empty")
            return members

        return tuple(column for text in texts for column in text.columns), render

    def _field(self, source: Any) -> _Reading:
        value = self._value(source)
        return value.columns, value.render

    def _value(self, source: Any) -> Value:
        if isinstance(source, str):
            whole = self._variable(source)
            return Text(source, self._variables, typed=True) if whole is None else Constant(whole)
        if isinstance(source, list):
            return Tree([self._value(member) for member in source])
        if not isinstance(source, Mapping):
            return Constant(source)
        if source.keys() == {"template"} and isinstance(source["template"], str):
            path = self._settings.inside(source["template"], "a template")
            return Template(read_text(path, MIB, windows=True), str(path), self._variables)
        return Tree({key: self._value(member) for key, member in source.items()})

    def _variable(self, source: str) -> Any:
        """A variable that stands alone keeps its type."""
        return self._variables.get(column_key(source[1:-1])) if source[:1] + source[-1:] == "{}" else None


def _ensure(text: str) -> str | None:
    if text.title() not in ("Present", "Absent"):
        raise ValueError(f"{brief(text)} is not Present or Absent")
    return "Absent" if text.title() == "Absent" else None


def _duration(text: str) -> str:
    written = format_duration(parse_duration("".join(text[:100].lower().split())))
    if re.search(ENDLESS, written):
        raise ValueError(f"{brief(text)} {IS_ENDLESS}")
    return written

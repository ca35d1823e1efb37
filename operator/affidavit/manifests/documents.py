"""YAML and JSON documents with the values that kubectl would send, and the line of each.

PyYAML only parses. Its own loader would make dates of text, read `1e3` and `n` otherwise than kubectl does, let a
repeated key win, and follow aliases and nesting without end.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import yaml

from affidavit.contract.types import Invalid, Path
from affidavit.contract.values import brief, stored
from affidavit.manifests.files import Problem, Unusable

MAX_DEPTH = 100
MAX_VALUES = 2_000_000
MAX_ALIASED = 4_000_000

_WORDS: dict[str, bool | None] = {
    spelling: value
    for words, value in (("y yes true on", True), ("n no false off", False), ("null ~ ", None))
    for word in words.split(" ")
    for spelling in (word, word.title(), word.upper())
}
_INTEGER = re.compile(r"[-+]?(?:0[xX][0-9a-fA-F]+|0[bB][01]+|0[oO][0-7]+|(0[0-7]+)|0|[1-9][0-9]*)")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)")
_SEPARATOR = re.compile(r"^\ufeff?---[ \t]*(?:#.*)?$", re.MULTILINE)
_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[{}\[\]\n]|[^\s,:{}\[\]"]+')
_SPACE = re.compile(r"\s*")


def plain_scalar(text: str) -> Any:
    """What kubectl makes of an unquoted scalar. Raises ValueError for one that JSON cannot hold."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-.0123456789" or text.startswith("._"):
        return text
    if _NOT_FINITE.fullmatch(text):
        raise ValueError(f"{text} is a number that JSON cannot hold; quote it")
    digits = text.replace("_", "")
    if len(digits) < 100 and (integer := _INTEGER.fullmatch(digits)):
        number = int(digits, 8 if integer[1] else 0)
        if -(2**63) <= number < 2**64:
            return stored(number)
    if _FLOAT.fullmatch(digits) and abs(float(digits)) != float("inf"):
        return stored(float(digits))
    return text


@dataclass(slots=True)
class _Node:
    value: Any
    line: int
    lines: dict[str | int, tuple[int, "_Node"]] | None = None
    weight: int = 1  # about its size as JSON, with every alias written out
    depth: int = 0


@dataclass(frozen=True, eq=False)
class Document:
    file: str
    _node: _Node = field(repr=False)

    @property
    def body(self) -> Any:
        """Parts that came through an alias are shared: copy before changing one."""
        return self._node.value

    def line(self, path: Path = ()) -> int:
        """The line of the field, or of the nearest one above it that the document has."""
        line, node = self._node.line, self._node
        for step in path:
            if not node.lines or step not in node.lines:
                break
            line, node = node.lines[step]
        return line

    def problem(self, invalid: Invalid) -> Problem:
        return Problem(self.file, self.line(invalid.path), str(invalid))

    def members(self, key: str) -> "list[Document]":
        """The members of the list under a top-level key, as documents of their own."""
        listed = (self._node.lines or {})[key][1]
        return [Document(self.file, node) for _, node in (listed.lines or {}).values()]


class _Event(NamedTuple):
    kind: Literal["scalar", "merge", "alias", "map", "list", "end"]
    line: int
    value: Any = None
    anchor: str | None = None


def parse(text: str, file: str) -> tuple[list[Document], list[Problem]]:
    """Every document that can be read. One that is broken does not hide those after it."""
    documents: list[Document] = []
    builder = _Builder(file)
    for events in _streams(text, file):
        try:
            documents += [Document(file, node) for node in builder.roots(events) if node.value is not None]
        except Unusable as stop:
            builder.problems.append(stop.problem)
            if builder.exhausted:
                break
    return documents, builder.problems


def _streams(text: str, file: str) -> Iterator[Iterator[_Event]]:
    if _is_json(text):
        yield _json_events(text)
        return
    line = 1
    for part in _SEPARATOR.split(text):
        yield _yaml_events(part.replace("\n\ufeff", "\n", 1), file, line)
        line += part.count("\n")


def _is_json(text: str) -> bool:
    """One value or several in a row. What merely begins like JSON may be YAML, which also words the error."""
    rest = text.strip()
    position, decoder = 0, json.JSONDecoder(parse_constant=int)
    try:
        while rest.startswith(("{", "["), position):
            position = decoder.raw_decode(rest, position)[1]
            position += len(_SPACE.findall(rest, position, position + 4096)[0])
    except (ValueError, RecursionError):
        return False
    return position == len(rest)


def _json_events(text: str) -> Iterator[_Event]:
    line = 1
    for found in _JSON_TOKEN.finditer(text):
        token = found[0]
        if token == "\n":
            line += 1
        elif token in "{[":
            yield _Event("map" if token == "{" else "list", line)
        elif token in "]}":
            yield _Event("end", line)
        elif token[0] == '"':
            # Half a surrogate pair cannot be encoded again; kubectl replaces it too.
            yield _Event("scalar", line, re.sub("[\ud800-\udfff]", "\ufffd", json.loads(token)))
        else:
            yield _Event("scalar", line, plain_scalar(token))


def _yaml_events(text: str, file: str, first: int) -> Iterator[_Event]:
    line = first
    try:
        for event in yaml.parse(text, yaml.CSafeLoader):
            line = first + (event.start_mark.line if event.start_mark else 0)
            if isinstance(event, yaml.ScalarEvent):
                merge = event.value == "<<" and not event.style
                yield _Event("merge" if merge else "scalar", line, _scalar(event), event.anchor)
            elif isinstance(event, yaml.AliasEvent):
                yield _Event("alias", line, event.anchor)
            elif isinstance(event, yaml.CollectionStartEvent):
                yield _Event("map" if isinstance(event, yaml.MappingStartEvent) else "list", line, None, event.anchor)
            elif isinstance(event, yaml.CollectionEndEvent):
                yield _Event("end", line)
    except yaml.MarkedYAMLError as error:
        line = first + error.problem_mark.line if error.problem_mark else line
        since = f", {error.context} from line {first + error.context_mark.line}" if error.context_mark else ""
        raise Unusable(file, line, f"not valid YAML or JSON: {error.problem}{since}") from None
    except yaml.reader.ReaderError as error:
        line = first + text.encode()[: error.position].count(b"\n")
        raise Unusable(file, line, f"not valid YAML or JSON: {error.reason}") from None
    except ValueError as error:
        raise Unusable(file, line, str(error)) from None


def _scalar(event: yaml.ScalarEvent) -> Any:
    tag = (event.tag or "").removeprefix("tag:yaml.org,2002:")
    if tag == "binary":
        raise ValueError("!!binary is not supported; write the text itself")
    resolved = tag in ("int", "float", "bool", "null") or not (tag or event.style)
    return plain_scalar(event.value) if resolved else event.value


class _Builder:
    """Builds the documents of one file, within that file's limits."""

    def __init__(self, file: str) -> None:
        self.file = file
        self.problems: list[Problem] = []
        self._values = 0
        self._aliased = 0
        self._anchors: dict[str, _Node] = {}

    @property
    def exhausted(self) -> bool:
        return self._values > MAX_VALUES or self._aliased > MAX_ALIASED

    def roots(self, events: Iterator[_Event]) -> list[_Node]:
        self._anchors = {}
        return [self._node(event, events, 0) for event in events]

    def _node(self, event: _Event, events: Iterator[_Event], depth: int) -> _Node:
        self._values += 1
        if self._values > MAX_VALUES:
            raise Unusable(self.file, event.line, f"the file holds more than {MAX_VALUES:,} values; split it")
        node = self._alias(event) if event.kind == "alias" else _Node(event.value, event.line)
        if depth + node.depth > MAX_DEPTH:
            raise Unusable(self.file, event.line, f"is nested more than {MAX_DEPTH} levels deep")
        if event.kind in ("map", "list"):
            members = (self._map if event.kind == "map" else self._list)(events, depth + 1)
            values = {key: member.value for key, (_, member) in members.items()}
            node.value, node.lines = values if event.kind == "map" else list(values.values()), members
            node.weight += sum(len(str(key)) + member.weight for key, (_, member) in members.items())
            node.depth = 1 + max((member.depth for _, member in members.values()), default=0)
        elif isinstance(event.value, str) and event.kind != "alias":
            node.weight += len(event.value)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _alias(self, event: _Event) -> _Node:
        node = self._anchors.get(event.value)
        if node is None:
            raise Unusable(self.file, event.line, f"*{event.value} names no earlier anchor; quote it if it is text")
        self._aliased += node.weight
        if self._aliased > MAX_ALIASED:
            raise Unusable(self.file, event.line, f"aliases repeat more than {MAX_ALIASED:,} characters")
        return node

    def _list(self, events: Iterator[_Event], depth: int) -> dict[str | int, tuple[int, _Node]]:
        members: dict[str | int, tuple[int, _Node]] = {}
        while (event := next(events)).kind != "end":
            members[len(members)] = event.line, self._node(event, events, depth)
        return members

    def _map(self, events: Iterator[_Event], depth: int) -> dict[str | int, tuple[int, _Node]]:
        members: dict[str | int, tuple[int, _Node]] = {}
        written: dict[str, int] = {}
        while (event := next(events)).kind != "end":
            key = self._node(event, events, depth).value
            node = self._node(next(events), events, depth)
            if event.kind == "merge":
                members |= self._merged(node, event.line)
                continue
            if key is None or isinstance(key, dict | list):
                raise Unusable(self.file, event.line, "a key must be text; is this a template that is not rendered?")
            name = key if isinstance(key, str) else json.dumps(key)
            if name in written:
                message = f"the key {brief(name)} is given on line {written[name]} too, and one would be lost"
                self.problems.append(Problem(self.file, event.line, message))
            written[name] = event.line
            members[name] = event.line, node
        return members

    def _merged(self, node: _Node, line: int) -> dict[str | int, tuple[int, _Node]]:
        """Unlike in other parsers, kubectl's `<<` replaces the keys written above it."""
        sources = [each for _, each in (node.lines or {}).values()] if isinstance(node.value, list) else [node]
        if not all(isinstance(source.value, dict) for source in sources):
            raise Unusable(self.file, line, "<< takes a map or a list of maps")
        return {key: member for source in reversed(sources) for key, member in (source.lines or {}).items()}

"""Objects as YAML and JSON that every parser reads back alike, and that is safe to show in a terminal."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

import yaml

from affidavit.api.base import Json
from affidavit.manifests.documents import plain_scalar

_ONE_LINE = ("id", "systemRef")
_MAP = {flow: yaml.MappingStartEvent(None, None, True, flow_style=flow) for flow in (False, True)}
_LIST = {flow: yaml.SequenceStartEvent(None, None, True, flow_style=flow) for flow in (False, True)}
_MAP_END, _LIST_END = yaml.MappingEndEvent(), yaml.SequenceEndEvent()
_BEYOND_ASCII = re.compile(r"[^\n -~]")
_WORDS = re.compile(r"[A-Za-z](?:[-\w./@ ]{0,100}[-\w./@])?", re.ASCII)
_NEEDS_ONLY_QUOTES = re.compile(r"[0-9][-\w./@ :+]{0,100}", re.ASCII)


class _NotSimple(Exception):
    pass


def as_list(objects: Iterable[Json]) -> Json:
    return {"apiVersion": "v1", "kind": "List", "items": list(objects)}


def to_json(value: Any) -> str:
    text = json.dumps(value, indent=2, ensure_ascii=False)
    return _BEYOND_ASCII.sub(lambda c: c[0] if c[0].isprintable() else json.dumps(c[0])[1:-1], text) + "\n"


def json_list(objects: Iterable[Json]) -> Iterator[str]:
    """`to_json(as_list(objects))` in pieces, so that a large one is never in memory whole."""
    head, _, tail = to_json(as_list([])).partition("[]")
    yield f"{head}["
    for index, each in enumerate(objects):
        yield ("," * bool(index) + "\n" + to_json(each).rstrip()).replace("\n", "\n    ")
    yield f"\n  ]{tail}"


def to_yaml(value: Any) -> str:
    """One document. PyYAML's own dumper leaves `1e3` and `n` unquoted, which kubectl reads as 1000 and false."""
    lines: list[str] = []
    try:
        _add_simple(lines, value, "", "")
    except _NotSimple:
        return _emitted(value)
    return "".join(lines)


def _add_simple(lines: list[str], value: Any, first: str, indent: str) -> None:
    """Maps and lists of ordinary words, as libyaml would write them, in a third of its time."""
    if not (isinstance(value, dict) and value):
        raise _NotSimple
    for key, member in value.items():
        head, first = f"{first}{_simple(key)}:", indent
        if isinstance(member, str):
            lines.append(f"{head} {_simple(member)}\n")
        elif key in _ONE_LINE:
            if not (isinstance(member, dict) and all(isinstance(each, str) for each in member.values())):
                raise _NotSimple
            lines.append(f"{head} {{{', '.join([f'{_simple(k)}: {_simple(v)}' for k, v in member.items()])}}}\n")
        elif isinstance(member, list) and member:
            lines.append(f"{head}\n")
            for each in member:
                if isinstance(each, str):
                    lines.append(f"{indent}- {_simple(each)}\n")
                else:
                    _add_simple(lines, each, f"{indent}- ", f"{indent}  ")
        else:
            lines.append(f"{head}\n")
            _add_simple(lines, member, f"{indent}  ", f"{indent}  ")


@lru_cache(maxsize=4096)
def _simple(value: object) -> str:
    if isinstance(value, str) and _WORDS.fullmatch(value):
        return value if plain_scalar(value) == value else f'"{value}"'
    if isinstance(value, str) and _NEEDS_ONLY_QUOTES.fullmatch(value):
        return f'"{value}"'
    raise _NotSimple


def _emitted(value: Any) -> str:
    events: list[yaml.Event] = [yaml.StreamStartEvent(), yaml.DocumentStartEvent()]
    _add(events, value, False)
    events += yaml.DocumentEndEvent(), yaml.StreamEndEvent()
    text: str = yaml.emit(events, Dumper=yaml.CSafeDumper, allow_unicode=True, width=-1)
    # Whatever holds such a character is in double quotes, where an escape means the same.
    return _BEYOND_ASCII.sub(lambda c: c[0] if c[0].isprintable() else f"\\U{ord(c[0]):08X}", text)


def _add(events: list[yaml.Event], value: Any, flow: bool) -> None:
    if isinstance(value, str):
        events.append(_text(value))
    elif isinstance(value, dict):
        events.append(_MAP[flow])
        for key, member in value.items():
            events.append(_text(str(key)))
            _add(events, member, key in _ONE_LINE)
        events.append(_MAP_END)
    elif isinstance(value, list | tuple):
        events.append(_LIST[flow])
        for member in value:
            _add(events, member, False)
        events.append(_LIST_END)
    else:
        # YAML 1.1 takes 1e-07 for text, and 1.0e-07 for a number.
        events.append(yaml.ScalarEvent(None, None, (True, True), re.sub(r"^(-?\d+)e", r"\1.0e", json.dumps(value))))


@lru_cache(maxsize=4096)
def _text(value: str) -> yaml.ScalarEvent:
    if "\n" in value:
        # libyaml ends the document with "..." after a block that keeps its last blank lines.
        block = value.replace("\n", "").isprintable() and value.strip() and not value.endswith("\n\n")
        style = "|" if block else '"'
    else:
        bare = value[:1].isalpha() and value.isprintable() and plain_scalar(value) == value
        style = "" if bare else '"'
    return yaml.ScalarEvent(None, None, (True, True), value, style=style)

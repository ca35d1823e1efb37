"""Placeholders such as `{id.name}`, in an Offer or an http mapping. A value is data, never syntax or a template."""

import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote

from affidavit.contract import values
from affidavit.contract.types import Path

Values = Mapping[str, Any]

_MAX_TEXT = 16 << 20
_PLACEHOLDER = re.compile(r"\{\{|\}\}|\{([A-Za-z][\w.-]*)\}")


def placeholders(template: Any, path: Path = ()) -> Iterator[tuple[Path, str]]:
    """Each placeholder's place and name."""
    if isinstance(template, str):
        yield from ((path, found[1]) for found in _PLACEHOLDER.finditer(template) if found[1])
    elif isinstance(template, dict | list):
        for step, part in template.items() if isinstance(template, dict) else enumerate(template):
            yield from placeholders(part, (*path, step))


def fill_path(template: str, known: Values) -> str:
    """Raises ValueError where a value would make this the path of something else, such as the whole collection."""
    segments = []
    for segment in template.split("/"):
        filled = _fill(segment, known, escape=True)
        if filled != segment and filled in ("", ".", ".."):
            raise ValueError(f"{segment} is {values.brief(filled)}, which cannot be part of a URL's path")
        segments.append(filled)
    return "/".join(segments)


def fill_texts(templates: Mapping[str, Any], known: Values) -> dict[str, str]:
    """Query parameters or headers. One without a value is left out."""
    return {name: text(value) for name, value in fill_json(dict(templates), known).items()}


def fill_json(template: Any, known: Values) -> Any:
    """A string that is one placeholder becomes the value, with its type. Without a value, its member is left out."""
    if isinstance(template, dict):
        return {name: fill_json(part, known) for name, part in template.items() if not _lacking(part, known)}
    if isinstance(template, list):
        return [fill_json(part, known) for part in template if not _lacking(part, known)]
    if not isinstance(template, str):
        return template
    return _value(name, known) if (name := _sole(template)) else _fill(template, known, escape=False)


def text(value: Any) -> str:
    return value if isinstance(value, str) else values.canonical(value)


def _sole(template: Any) -> str | None:
    found = _PLACEHOLDER.fullmatch(template) if isinstance(template, str) else None
    return found[1] if found else None


def _lacking(template: Any, known: Values) -> bool:
    name = _sole(template)
    return name is not None and name not in known


def _value(name: str, known: Values) -> Any:
    if name not in known:
        raise ValueError(f"the request needs {{{name}}}, which has no value")
    return known[name]


def _fill(template: str, known: Values, *, escape: bool) -> str:
    size = 0

    def replacement(found: re.Match[str]) -> str:
        nonlocal size
        if not found[1]:
            return found[0][0]
        value = text(_value(found[1], known))
        if (size := size + len(value)) > _MAX_TEXT:
            raise ValueError(f"with its placeholders filled, a text of the request is above {_MAX_TEXT >> 20} MiB")
        return quote(value, safe="") if escape else value

    return _PLACEHOLDER.sub(replacement, template)

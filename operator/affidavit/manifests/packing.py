"""Many resources as a few compact DesiredStates, each small enough for a plain `kubectl apply`."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from affidavit.api import names
from affidavit.api.base import Json
from affidavit.api.desired import MAX_ENTRIES, MAX_RESOURCES
from affidavit.api.scalars import LABEL_PATTERN
from affidavit.contract import values
from affidavit.contract.identity import compact
from affidavit.manifests.admission import MAX_ANNOTATIONS, size_of

MAX_PACKED = MAX_ANNOTATIONS - 32 * 1024  # room for what the reviewer adds
_MOST_NAMED_PARTS = 100
_LABEL = re.compile(LABEL_PATTERN)
_MADE_VALID = re.compile(r"--[0-9a-f]{12}$")


class Resource(NamedTuple):
    type: str
    id: dict[str, str]
    """In the order of the type's id keys, which goes from the widest scope to the narrowest."""
    fields: Json


def pack(prefix: str, resources: Iterable[Resource], by: str | None = None) -> dict[str, list[Json]]:
    """The entries of each DesiredState, by name. The order of the resources makes no difference."""
    groups: dict[tuple[str, ...], list[Resource]] = {}
    for each in resources:
        groups.setdefault((by, each.id[by]) if by and by in each.id else (each.type,), []).append(each)
    parts = [part for path in sorted(groups) for part in _parts((prefix, *path), groups[path])]
    packed: dict[str, list[Json]] = {}
    for path, entries in parts:
        name = valid_name("-".join(path))
        packed[valid_name(repr(path)) if name in packed else name] = entries
    return dict(sorted(packed.items()))


def _parts(path: tuple[str, ...], resources: list[Resource]) -> Iterator[tuple[tuple[str, ...], list[Json]]]:
    """Splits by value, never by position, so that one more resource does not move the others."""
    if len(resources) <= MAX_RESOURCES:
        entries = _entries(resources)
        if len(resources) == 1 or (len(entries) <= MAX_ENTRIES and size_of(entries) <= MAX_PACKED):
            yield path, entries
            return
    scopes = [(each.type, *each.id.values()) for each in resources]
    level = next(at for at, value in enumerate(scopes[0]) if any(scope[at] != value for scope in scopes))
    labels = {scope[level]: scope[level] for scope in scopes}
    if len(labels) > _MOST_NAMED_PARTS:
        labels = {value: str(hashlib.sha256(repr((path, value)).encode()).digest()[0] % 8) for value in labels}
    parts: dict[str, list[Resource]] = {}
    for scope, each in zip(scopes, resources, strict=True):
        parts.setdefault(labels[scope[level]], []).append(each)
    for label in sorted(parts):
        yield from _parts((*path, label), parts[label])


def _entries(resources: list[Resource]) -> list[Json]:
    alike: dict[tuple[str, str], list[Resource]] = {}
    for each in resources:
        alike.setdefault((each.type, values.canonical(each.fields)), []).append(each)
    entries = []
    for _, group in sorted(alike.items()):
        type_name, keys, fields = group[0]
        for identity, for_each in compact([each.id for each in group]):
            entry = {
                "type": type_name,
                "id": {key: identity[key] for key in keys if key in identity},
                "forEach": {key: for_each[key] for key in keys if key in for_each},
                "fields": _in_order(fields),
            }
            entries.append({part: value for part, value in entry.items() if value})
    return entries


def _in_order(value: object) -> object:
    if isinstance(value, dict):
        return {key: _in_order(value[key]) for key in sorted(value)}
    return [_in_order(member) for member in value] if isinstance(value, list) else value


def valid_name(wanted: str) -> str:
    """A DNS label of its own for each text. `Bob`, `bob` and `bob@example.com` are three people."""
    if len(wanted) <= 63 and _LABEL.fullmatch(wanted) and not _MADE_VALID.search(wanted):
        return wanted
    letters = "".join(c for c in unicodedata.normalize("NFKD", wanted[:200].lower()) if not unicodedata.combining(c))
    stem = re.sub(r"[^a-z0-9]+", "-", letters).strip("-")[:49].rstrip("-")
    return f"{stem or 'x'}--{hashlib.sha256(wanted.encode()).hexdigest()[:12]}"


def desired_state(name: str, namespace: str | None, spec: Json) -> Json:
    metadata = {"name": name, "namespace": namespace} if namespace else {"name": name}
    return {"apiVersion": names.API_VERSION, "kind": "DesiredState", "metadata": metadata, "spec": spec}

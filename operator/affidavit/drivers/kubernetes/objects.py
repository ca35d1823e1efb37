"""An object as a resource's fields, and back."""

import json
from collections.abc import Mapping
from typing import Any

from affidavit.api.base import Json
from affidavit.api.observation import Gap
from affidavit.contract import values
from affidavit.contract.oddities import checked_key, is_name, storable
from affidavit.contract.reading import Item
from affidavit.drivers.kubernetes.config import FIELDS, TYPE, Kind

MAX_FIELD_BYTES = 128 * 1024

IN_METADATA = ("labels", "annotations")
LISTS = ("rules", "subjects")
NOT_OTHER = frozenset({*FIELDS, "apiVersion", "kind", "metadata", "status", "stringData"})
# The first is a copy of the whole object. The others change by themselves.
IGNORED_ANNOTATIONS = frozenset(
    {
        "kubectl.kubernetes.io/last-applied-configuration",
        "control-plane.alpha.kubernetes.io/leader",
        "endpoints.kubernetes.io/last-change-trigger-time",
    }
)


def field_of(body: Json, name: str) -> Any:
    """A field that the object lacks is empty, which is known, and not a gap."""
    if name == "other":
        return {key: part for key, part in body.items() if key not in NOT_OTHER}
    value = (body["metadata"] if name in IN_METADATA else body).get(name)
    return value if value is not None else [] if name in LISTS else {}


def with_fields(body: Json, fields: Mapping[str, Any]) -> Json:
    result = body | {"metadata": dict(body["metadata"])}
    for name, value in fields.items():
        if name == "other":
            result = {key: part for key, part in result.items() if key in NOT_OTHER} | value
        elif value != field_of(body, name):
            (result["metadata"] if name in IN_METADATA else result)[name] = value
    return result


def item_of(kind: Kind, body: Json) -> Item:
    """Raises LeftOut. The name of a role or a binding can be of any length, and can hold NUL."""
    metadata = body.get("metadata") or {}
    identity = {"kind": kind.kind, "namespace": metadata.get("namespace", ""), "name": metadata.get("name")}
    key = checked_key(TYPE, identity)
    fields: Json = {}
    gaps: dict[str, Gap] = {}
    for name in FIELDS:
        value = field_of(body, name)
        if name == "annotations" and isinstance(value, dict):
            value = {each: text for each, text in value.items() if each not in IGNORED_ANNOTATIONS}
        if name not in kind.fields:
            gaps[name] = "Unsupported"
        # Several deployment tools keep a copy of a Secret's data in an annotation of their own.
        elif (kind.is_secret and name != "labels") or not _fits(value):
            gaps[name] = "Unreadable"
        else:
            fields[name] = values.stored(value)
    return Item(key, metadata["uid"] if is_name(metadata.get("uid")) else None, fields, gaps)


def _fits(value: Any) -> bool:
    if not (isinstance(value, dict | list) and storable(value)):
        return False
    return len(json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()) <= MAX_FIELD_BYTES

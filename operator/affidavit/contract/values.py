"""Comparing values by their declared type, and the form in which the API server stores them."""

import hashlib
import json
import math
import re
import sys
from decimal import Decimal
from typing import Any

from affidavit.api.system import ValueType

_QUANTITY = re.compile(r"([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))(?:([KMGTPE]i|[numkMGTPE])|[eE]([+-]?[0-9]{1,3}))?")
_MAX_QUANTITY = 100  # characters; the pattern takes quadratic time, and a Decimal can overflow
_MAX_DIGITS = 100
_SUFFIXES: dict[str | None, Decimal] = {
    None: Decimal(1),
    **{suffix: Decimal(10) ** (3 * power) for power, suffix in enumerate("num kMGTPE", start=-3)},
    **{f"{suffix}i": Decimal(1024) ** power for power, suffix in enumerate("KMGTPE", start=1)},
}


def quantity(value: Any) -> Decimal:
    """Kubernetes' quantities. The official parser takes NaN and True, and is too slow to import in a runner."""
    short = isinstance(value, str | int | float) and len(str(value)) <= _MAX_QUANTITY
    found = _QUANTITY.fullmatch(str(value)) if short else None
    if not found:
        raise ValueError(f"{brief(value)} is not a quantity such as 8, 500m or 100Gi")
    return Decimal(found[1]).scaleb(int(found[3] or 0)) * _SUFFIXES[found[2]]


def comparable(kind: ValueType, value: Any) -> object:
    """A form in which equal values of this type are equal. Raises ValueError for a value of another type."""
    if kind == "Quantity":
        return quantity(value)
    if kind == "Integer" and isinstance(value, str | int | float) and re.fullmatch(r"[+-]?[0-9]+(\.0)?", str(value)):
        if len(str(value)) > _MAX_DIGITS:
            raise ValueError(f"{brief(value, 24)} is too large: an Integer has at most {_MAX_DIGITS} digits")
        return int(str(value).removesuffix(".0"))
    if kind == "Boolean" and isinstance(value, bool | str) and str(value).lower() in ("true", "false"):
        return str(value).lower() == "true"
    if kind == "String" and isinstance(value, str | int) and not isinstance(value, bool):
        return str(value)
    if kind == "Set" and isinstance(value, list):
        return frozenset(canonical(member) for member in value)
    if kind == "Object" and isinstance(value, dict | list):
        return canonical(value)
    raise ValueError(f"{brief(value)} is not of type {kind}")


def project(shape: Any, value: Any) -> Any:
    """The parts of `value` that `shape` mentions. Lists of one length are taken member by member."""
    if isinstance(shape, dict) and isinstance(value, dict):
        return {name: project(part, value[name]) for name, part in shape.items() if value.get(name) is not None}
    if isinstance(shape, list) and isinstance(value, list) and len(shape) == len(value):
        return [project(part, member) for part, member in zip(shape, value, strict=True)]
    return value


def overlay(base: Any, top: Any) -> Any:
    """`top` laid over `base`: a value that mentions everything that either does."""
    if isinstance(base, dict) and isinstance(top, dict):
        return base | {name: overlay(base.get(name), part) for name, part in top.items()}
    if isinstance(base, list) and isinstance(top, list) and len(base) == len(top):
        return [overlay(under, over) for under, over in zip(base, top, strict=True)]
    return top


def deeper_than(value: Any, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    parts = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(deeper_than(part, levels - 1) for part in parts)


def bulk(value: Any) -> int:
    """How many values it holds. A text counts once more for every 64 characters."""
    if isinstance(value, dict):
        return 1 + sum(len(name) // 64 + bulk(part) for name, part in value.items())
    if isinstance(value, list):
        return 1 + sum(map(bulk, value))
    return 1 + len(value) // 64 if isinstance(value, str) else 1


def undone(value: Any, after: Any, before: Any) -> Any:
    """`value` with a change taken back. The parts of a map that the change did not mention stay."""
    if not (isinstance(value, dict) and isinstance(after, dict) and isinstance(before, dict)):
        return before
    kept = {name: part for name, part in value.items() if name not in after}
    return kept | {name: undone(value.get(name), after.get(name), part) for name, part in before.items()}


def stored(value: Any) -> Any:
    """The value as it comes back from the API server, which drops nulls in maps and knows one kind of number."""
    if isinstance(value, str):
        return value
    if isinstance(value, dict):
        return {name: stored(part) for name, part in value.items() if part is not None}
    if isinstance(value, list | tuple):
        return [stored(member) for member in value]
    if isinstance(value, float) and math.isfinite(value) and value.is_integer() and abs(value) < 2**63:
        return int(value)
    if isinstance(value, int) and not -(2**63) <= value < 2**63 and abs(value) <= sys.float_info.max:
        return float(value)
    return value


def canonical(value: Any) -> str:
    return json.dumps(stored(value), sort_keys=True, separators=(",", ":"))


def digest(value: Any) -> str:
    return "sha256:" + hashlib.sha256(canonical(value).encode()).hexdigest()


def brief(value: Any, limit: int = 80) -> str:
    """A value for a message: JSON, so that control characters are escaped, and cut short."""
    text = json.dumps(value, sort_keys=True, default=str)
    return text if len(text) <= limit else text[: limit - 1] + "…"

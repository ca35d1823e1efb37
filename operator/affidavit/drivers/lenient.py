"""Parses an outside system's JSON so that one odd value spoils only its own item.

Bad bytes become lone surrogates, and a huge number or deep nesting becomes NaN. `contract.oddities` finds those.
"""

import json
import math
import re
from typing import Any

from pydantic_core import from_json

_MAX_DEPTH = 150
_MAX_DIGITS = 1000
# Everything up to the next bracket that is outside a string.
_TO_BRACKET = re.compile(r'(?:[^"\[\]{}]++|"(?:[^"\\]++|\\.?)*+"?)*+([\[\]{}]|\Z)', re.DOTALL)


def loads(content: bytes | bytearray) -> Any:
    """Raises ValueError for what is not JSON even so."""
    try:
        return from_json(content, allow_inf_nan=False)
    except ValueError as error:
        try:
            return json.loads(_shallow(content.decode(errors="surrogateescape")), strict=False, parse_int=_integer)
        except ValueError:
            raise error from None


def _integer(digits: str) -> float:
    return int(digits) if len(digits) <= _MAX_DIGITS else math.nan


def _shallow(text: str) -> str:
    parts, depth, kept_from = [], 0, 0
    for found in _TO_BRACKET.finditer(text):
        if found[1] in ("[", "{"):
            depth += 1
            if depth == _MAX_DEPTH:
                parts.append(text[kept_from : found.start(1)] + "NaN")
        elif found[1]:
            if depth == _MAX_DEPTH:
                kept_from = found.end()
            depth -= 1
    if depth:
        raise ValueError("the brackets do not pair off")
    return "".join(parts) + text[kept_from:]

"""Users' spellings of names, signatures and times, turned into the catalog's. Each function raises ValueError."""

import re
from datetime import UTC, datetime
from typing import Any

from affidavit.contract.values import brief
from affidavit.drivers.postgres import signatures
from affidavit.drivers.postgres.signatures import MAX_NAME_BYTES, QUOTED, SPACE

FOREVER = "infinity"

_WHOEVER_RUNS_IT = ("current_user", "current_role", "session_user")


def name(text: str) -> str:
    """A name is taken as it is: never folded, never unquoted."""
    if not text:
        raise ValueError("cannot be empty")
    if len(text.encode()) > MAX_NAME_BYTES:
        # PostgreSQL would cut it short, and then it would mean something else.
        raise ValueError(f"{brief(text)} is longer than PostgreSQL's {MAX_NAME_BYTES} bytes")
    return text


def schema(text: str) -> str:
    if text.startswith("pg_") or text == "information_schema":
        raise ValueError(f"{brief(text)} is a system schema, which Affidavit leaves alone")
    return name(text)


def role(text: str) -> str:
    if text.strip(SPACE).lower() in _WHOEVER_RUNS_IT:
        raise ValueError(f"{brief(text)} stands for whoever runs a statement; write the name of the role")
    return name(text)


def signature(text: str) -> str:
    """`"Total"(amount INT,varchar[])` as `Total(integer, character varying[])`."""
    function, arguments = signatures.split(text)
    if not re.fullmatch(QUOTED, function) and re.search(rf"\)[{SPACE}]*,", function):
        raise ValueError(f"{brief(text)} must be one function; list several in forEach")
    function = signatures.identifier(function) if re.fullmatch(QUOTED, function) else function
    return f"{name(function)}({', '.join(signatures.input_types(arguments))})"


def moment(value: Any) -> str:
    """A time in UTC, or infinity."""
    if isinstance(value, str) and value.lower() in (FOREVER, f"-{FOREVER}"):
        return value.lower()
    try:
        parsed = datetime.fromisoformat(value)
        if parsed.tzinfo is not None:
            return parsed.astimezone(UTC).isoformat().replace("+00:00", "Z")
    except (TypeError, ValueError, OverflowError):
        pass
    raise ValueError(f"{brief(value)} is neither infinity nor a time with a zone, such as 2030-01-15T17:00:00Z")

"""Bounded types for fields. Kubernetes estimates a rule's cost from the bounds, and refuses a CRD without them."""

import sys
from typing import Annotated

from pydantic import AfterValidator, Field

from affidavit.api import times
from affidavit.api.schema import rule, schema

MAX_MESSAGE = 1024
LABEL_PATTERN = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"


def _real_time(text: str) -> str:
    times.parse_time(text)
    return text


def _shared(values: list[str]) -> list[str]:
    """Thousands of DesiredStates name the same tables."""
    return list(map(sys.intern, values))


Label = Annotated[str, Field(min_length=1, max_length=63, pattern=LABEL_PATTERN)]
Name = Annotated[str, Field(min_length=1, max_length=253)]
Word = Annotated[str, Field(min_length=1, max_length=63)]
Text = Annotated[str, Field(max_length=1024)]
Message = Annotated[str, Field(max_length=MAX_MESSAGE)]
# Rules in place of a `pattern`, for which the API server would only print the regular expression.
Duration = Annotated[
    str,
    Field(max_length=times.MAX_DURATION_LENGTH),
    schema(
        validations=[
            rule(f"self.matches('{times.DURATION_PATTERN}')", f"must be {times.A_DURATION}"),
            rule(f"!self.matches('{times.TOO_MANY_DIGITS}')", times.TOO_LONG),
        ]
    ),
    AfterValidator(times.in_hours),
]
"""A model holds it in hours, and so does every Proposal: a runner's image may be one that knows no days."""
GivenTime = Annotated[
    str,
    Field(max_length=40),
    schema(validations=[rule(f"self.matches('{times.CALENDAR_PATTERN}')", f"must be {times.A_TIME}")]),
    AfterValidator(_real_time),
]
"""A Time that people type."""
Time = Annotated[
    str,
    Field(max_length=40, pattern=times.TIME_PATTERN, json_schema_extra={"format": "date-time"}),
    AfterValidator(_real_time),
]
Id = Annotated[dict[str, Text], Field(max_length=16)]
_Values = Annotated[list[Text], Field(min_length=1, max_length=20_000), AfterValidator(_shared)]
ForEach = Annotated[dict[str, _Values], Field(max_length=16)]
Command = Annotated[list[Annotated[str, Field(max_length=16_384)]], Field(min_length=1, max_length=64)]

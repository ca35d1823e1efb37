"""Bounded types for fields. Kubernetes estimates a rule's cost from the bounds, and refuses a CRD without them."""

from typing import Annotated

from pydantic import AfterValidator, Field

from affidavit.api.times import DURATION_PATTERN, TIME_PATTERN, parse_time

MAX_MESSAGE = 1024
LABEL_PATTERN = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"


def _real_time(text: str) -> str:
    parse_time(text)
    return text


Label = Annotated[str, Field(min_length=1, max_length=63, pattern=LABEL_PATTERN)]
Name = Annotated[str, Field(min_length=1, max_length=253)]
Word = Annotated[str, Field(min_length=1, max_length=63)]
Text = Annotated[str, Field(max_length=1024)]
Message = Annotated[str, Field(max_length=MAX_MESSAGE)]
Duration = Annotated[str, Field(max_length=48, pattern=DURATION_PATTERN)]
Time = Annotated[
    str,
    Field(max_length=40, pattern=TIME_PATTERN, json_schema_extra={"format": "date-time"}),
    AfterValidator(_real_time),
]
Id = Annotated[dict[str, Text], Field(max_length=16)]
ForEach = Annotated[dict[str, Annotated[list[Text], Field(min_length=1, max_length=20_000)]], Field(max_length=16)]
Command = Annotated[list[Annotated[str, Field(max_length=16_384)]], Field(min_length=1, max_length=64)]

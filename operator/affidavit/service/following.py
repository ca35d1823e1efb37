"""Waiting on objects, through restarts of the API server and watches that stall."""

import math
import time
from collections.abc import Iterator

import click

from affidavit.api.base import Json
from affidavit.api.times import parse_duration
from affidavit.kube.client import ApiError, Client

_LONGEST_WATCH = 30
_PASSING = (0, 410, 429, 500, 502, 503, 504)


def duration(_: click.Context, __: click.Parameter, value: str | None) -> str | None:
    """A click callback for a length of time above zero."""
    try:
        if value is not None and not parse_duration(value):
            raise ValueError("must be above zero")
    except ValueError as error:
        raise click.BadParameter(str(error)) from None
    return value


def deadline_after(timeout: str) -> float:
    return time.monotonic() + parse_duration(timeout)


def follow(client: Client, collection: str, fields: str, deadline: float) -> Iterator[list[Json]]:
    """The selected objects: as they are now, even past the deadline, and then after each change until it."""
    while True:
        try:
            pages = list(client.pages(collection, fields=fields))
            known = {each["metadata"]["name"]: each for page in pages for each in page["items"]}
            yield list(known.values())
            if (left := math.ceil(deadline - time.monotonic())) <= 0:
                return
            version = pages[-1]["metadata"]["resourceVersion"]
            seconds = min(left, _LONGEST_WATCH)
            for event, found in client.watch(collection, version=version, fields=fields, seconds=seconds):
                known[found["metadata"]["name"]] = found
                if event == "DELETED":
                    del known[found["metadata"]["name"]]
                yield list(known.values())
        except ApiError as error:
            # An outage that lasts to the deadline is an error, not a verdict on what was waited for.
            if error.status not in _PASSING or time.monotonic() >= deadline:
                raise
            time.sleep(1)

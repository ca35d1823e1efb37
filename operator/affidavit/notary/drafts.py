"""An entry before it has its place in the chain."""

from typing import NamedTuple

from affidavit.api.base import Json
from affidavit.api.times import format_time
from affidavit.archive.entries import Kind


class Draft(NamedTuple):
    kind: Kind
    namespace: str | None
    body: object
    fields: Json


def gap(reason: str, namespace: str | None, about: str, message: str, since: float, until: float) -> Draft:
    period = {"from": format_time(min(since, until)), "until": format_time(until)}
    return Draft("gap", namespace, {"reason": reason, "about": about, "message": message} | period, {})

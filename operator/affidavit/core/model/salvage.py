"""What can still be read of a garbled object. A Proposal that was dropped instead would take its terms with it."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic.alias_generators import to_camel

from affidavit.api import names
from affidavit.api.base import Json, Model
from affidavit.api.proposal import ENDED, Execution, ProposalStatus
from affidavit.api.record import Record, pack_positions, unpack_positions, unpack_texts
from affidavit.api.times import parse_time

M = TypeVar("M", bound=Model)

_MEMBER = re.compile(r'"(\w+)"\s*:\s*')
_MAX_MEMBERS = 256
_TIMES = ("startedAt", "releasedAt", "finalAt", "dischargedAt")
_POSITIONS = ("lookalikes", "unconverged", "void", "unseen", "discharged", "passedOn")
_RECORD_FIELDS = frozenset(field.alias or to_camel(name) for name, field in Record.model_fields.items())

# What the record's model takes as any text, and what reads that text later.
_READERS: dict[str, Callable[[Any], object]] = {
    **dict.fromkeys(_TIMES, parse_time),
    **dict.fromkeys(_POSITIONS, unpack_positions),
    **dict.fromkeys(("uids", "otherIds"), unpack_texts),
    **dict.fromkeys(("finalRead", "outcomeRead", "dischargeRead"), lambda read: parse_time(read["readAt"])),
    "results": lambda results: [unpack_positions(each) for each in results.values()],
    "heldSince": lambda starts: [(parse_time(at), unpack_positions(each)) for at, each in starts.items()],
    "review": lambda review: (parse_time(review["at"]), review["by"][0]),
    "earlyEnds": lambda ends: [(parse_time(each["at"]), unpack_positions(each["positions"])) for each in ends],
}


def readable(model: type[M], given: Any) -> tuple[Json, list[str]]:
    """The fields that the model takes, and the names of the others. What is left may lack a required one."""
    data = given if isinstance(given, dict) else {}
    try:
        model.model_validate(data)
    except ValidationError as error:
        lost = sorted({str(each["loc"][0]) for each in error.errors() if each["loc"]})
        return {name: value for name, value in data.items() if name not in lost}, lost
    return data, []


def proposal(raw: Json, last_read: Record | None) -> tuple[Json, list[str]]:
    """The Proposal with a status and a record that can be read, and the places where they could not."""
    status, lost = _status(raw.get("status"))
    annotations = dict(raw["metadata"].get("annotations") or {})
    text = annotations.pop(names.RECORD, None)
    # Between the commit and the first record, only the status has the start.
    expected = "execution" in status and status.get("phase") not in ("Running", None)
    record, garbled = _record(text) if text or expected else ({}, [])
    if not (lost or garbled):
        return raw, []
    if garbled:
        count = raw["spec"].get("count", 0)
        earlier = last_read.dump() if last_read else _from_status(status, raw["metadata"], count)
        record = earlier | record if earlier else {}
    if record:
        annotations[names.RECORD] = Record.model_validate(record).annotation()
    if "execution" in status and "phase" not in status:
        status["phase"] = record.get("outcome") or "Running"
    places = [*(f"status.{name}" for name in lost), *(f"annotation {names.RECORD} ({name})" for name in garbled)]
    return raw | {"status": status, "metadata": raw["metadata"] | {"annotations": annotations}}, places


def _status(given: Any) -> tuple[Json, list[str]]:
    status = dict(given) if isinstance(given, dict) else {}
    within: list[str] = []
    if status.get("execution") is not None:
        execution, within = readable(Execution, status.pop("execution"))
        if not _reads("results", execution.get("results")):
            execution, within = execution | {"results": {}}, [*within, "results"]
        status |= {"execution": execution} if "startedAt" in execution else {}
    status, lost = readable(ProposalStatus, status)
    return status, [*lost, *(f"execution.{name}" for name in within)]


def _record(text: Any) -> tuple[Json, list[str]]:
    if not text:
        return {}, ["it is missing"]
    try:
        given, broken = dict(json.loads(text).items()), []
    except (ValueError, TypeError, AttributeError, RecursionError):
        given, broken = dict(_members(str(text))), ["it is not a JSON object"]
    record, lost = readable(Record, given)
    lost += [name for name in record if not _reads(name, record[name])]
    return {name: value for name, value in record.items() if name not in lost and value is not None}, broken or lost


def _members(text: str) -> Iterator[tuple[str, Any]]:
    """Those that are whole, in JSON that was cut short or damaged."""
    decoder, at = json.JSONDecoder(), 0
    for _ in range(_MAX_MEMBERS):
        if not (found := _MEMBER.search(text, at)):
            return
        at = found.end()
        with suppress(ValueError, RecursionError):
            value, at = decoder.raw_decode(text, at)
            if found[1] in _RECORD_FIELDS:
                yield found[1], value


def _reads(name: str, value: Any) -> bool:
    try:
        if name in _READERS and (value or name == "startedAt"):
            _READERS[name](value)
    except (ValueError, LookupError, TypeError):
        return False
    return True


def _from_status(status: Json, metadata: Json, count: int) -> Json:
    """The record as far as the status tells it. In doubt a change was made, and as early as can be."""
    phase, execution = status.get("phase"), status.get("execution", {})
    if not execution and phase in ("Pending", "Approved", "Denied", "Superseded", "NotStarted"):
        return {}
    everything = pack_positions(range(count))
    results = execution.get("results", {})
    started = execution.get("startedAt") or metadata["creationTimestamp"]
    record = {"startedAt": started, "approvers": execution.get("approvers", []), "results": results}
    if phase not in ENDED:
        return record
    closed = any((each["type"], each["status"]) == ("Discharged", "True") for each in status.get("conditions", ()))
    doubted = everything if phase == "Unconverged" else ""
    return record | {
        "outcome": phase,
        "finalAt": status.get("endedAt"),
        "unconverged": doubted,
        # What the runner found there already is not ours to take back.
        "void": everything if phase == "NotStarted" else results.get("Found", ""),
        "unseen": doubted,
        "discharged": everything if closed else "",
    }

"""Runs a source's command, and checks its output. An odd item costs only itself, and any other fault the whole read."""

import hashlib
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from affidavit import drivers
from affidavit.api.base import clip
from affidavit.api.observation import Coverage, Meaning
from affidavit.api.times import parse_duration
from affidavit.contract.oddities import LeftOut, as_text, checked_key, is_name, storable, with_left_out
from affidavit.contract.reading import NOTHING, Item, Reading, ReadRequest
from affidavit.contract.running import ENV_INPUT
from affidavit.contract.types import Invalid, ResourceType, Types
from affidavit.contract.values import brief
from affidavit.drivers import lenient
from affidavit.drivers.exec import process, sidecar
from affidavit.drivers.exec.documents import ReadCoverage, ReadInput, ReadItem, ReadOutput
from affidavit.drivers.exec.process import CommandFailed
from affidavit.kube.volumes import Redactor

MAX_OUTPUT_BYTES = 16 << 20

Given = TypeVar("Given")
Made = TypeVar("Made")


_OUTPUT = TypeAdapter(ReadOutput)
_ITEM = TypeAdapter(ReadItem)

# A system at rest prints the same every time, and 100,000 items take a second to check.
_last: dict[bytes, Reading] = {}


def read(request: ReadRequest) -> Reading:
    redact = Redactor(request.credentials)
    output = _run(request, redact)
    if not output or output.isspace():
        raise CommandFailed("the command printed nothing")
    digest = hashlib.sha256(output)
    digest.update(request.system.model_dump_json().encode())
    if (reading := _last.get(digest.digest())) is None:
        _last.clear()
        try:
            reading = _last[digest.digest()] = _reading(_parsed(output), drivers.types_of(request.system), redact)
        except Invalid as problem:
            raise CommandFailed(redact(f"the command's output is wrong: {problem}")) from None
    return reading


def _parsed(output: bytearray) -> Any:
    try:
        return lenient.loads(output)
    except ValueError as error:
        raise Invalid((), f"Invalid JSON: {error}") from None
    finally:
        output.clear()


def _checked(form: TypeAdapter[Made], given: object) -> Made:
    try:
        return form.validate_python(given)
    except ValidationError as error:
        raise Invalid.all_of(error)[0] from None


def _run(request: ReadRequest, redact: Redactor) -> bytearray:
    output, errors = bytearray(), process.Tail()
    late = process.after(parse_duration(request.source.timeout))
    with _started(request, late) as running:
        code = running.pump(output.extend, errors.add, lambda: late() or len(output) > MAX_OUTPUT_BYTES)
    if len(output) > MAX_OUTPUT_BYTES:
        raise CommandFailed(f"the command printed more than {MAX_OUTPUT_BYTES >> 20} MiB")
    if code is None:
        raise CommandFailed(errors.explain(f"the command did not end within {request.source.timeout}", redact))
    if code:
        raise CommandFailed(errors.explain(f"the command exited with {code}", redact))
    return output


@contextmanager
def _started(request: ReadRequest, late: Callable[[], bool]) -> Iterator[process.Running]:
    source = request.source
    if not source.command:
        raise CommandFailed("the source has no command")
    question = ReadInput(
        format=1, source=source.name, config=request.config, types=request.system.types, holds=list(request.holds)
    )
    document = question.model_dump_json(by_alias=True).encode()
    environment = process.variables(request.credentials)
    if source.image:
        with sidecar.started(source.command, environment, document, late) as running:
            yield running
        return
    with tempfile.TemporaryDirectory(prefix="affidavit-") as folder:
        file = Path(folder, "input.json")
        file.write_bytes(document)
        with process.started(source.command, environment | {ENV_INPUT: str(file)}, file) as (running, _):
            yield running


def _reading(document: Any, types: Types, redact: Redactor) -> Reading:
    items: list[object] = []
    if isinstance(document, dict) and isinstance(document.get("items"), list):
        items, document["items"] = document["items"], []
    output = _checked(_OUTPUT, _with_plain_messages(document))
    meanings = output.get("meanings")
    states = {each["proposal"]: each["state"] for each in output.get("executions", ())}
    if len(states) < len({(each["proposal"], each["state"]) for each in output.get("executions", ())}):
        raise Invalid(("executions",), "gives one proposal two states")
    coverage = _each("coverage", output["coverage"], lambda given: _coverage(given, types, redact))
    left_out: list[Coverage] = []
    found = _each("items", items, lambda given: _item_or_gap(given, types, left_out, redact))
    facts, fact_coverage = _facts(output, redact)
    return Reading(
        target=output["target"],
        coverage=with_left_out(coverage, left_out),
        items=[item for item in found if item],
        executions=states,
        meanings=None if meanings is None else [Meaning(**each) for each in meanings],
        facts=facts,
        fact_coverage=fact_coverage,
    )


def _facts(output: ReadOutput, redact: Redactor) -> tuple[list[Item], list[Coverage]]:
    facts, left_out = [], []
    for given in output.get("facts", ()):
        try:
            facts.append(Item(checked_key(given["type"], given["id"])))
        except LeftOut as odd:
            left_out.append(odd.coverage.model_copy(update={"message": redact(str(odd))}))
    return facts, with_left_out([_stated(each, redact) for each in output.get("factCoverage", ())], left_out)


def _with_plain_messages(document: Any) -> Any:
    """A script that says which item it could not read may quote that item's bad bytes."""
    coverage = document.get("coverage") if isinstance(document, dict) else None
    for entry in coverage if isinstance(coverage, list) else ():
        if isinstance(entry, dict) and isinstance(entry.get("message"), str):
            entry["message"] = as_text(entry["message"])
    return document


def _each(member: str, given: list[Given], convert: Callable[[Given], Made]) -> list[Made]:
    """Uses up `given`, so that a large inventory is not in memory in two forms."""
    made: list[Made] = []
    given.reverse()
    try:
        while given:
            made.append(convert(given.pop()))
    except Invalid as problem:
        raise problem.under(member, len(made)) from None
    return made


def _coverage(given: ReadCoverage, types: Types, redact: Redactor) -> Coverage:
    _check_keys("scope", given.get("scope", {}), _type(given["type"], types))
    return _stated(given, redact)


def _stated(given: ReadCoverage, redact: Redactor) -> Coverage:
    message = clip(redact(given.get("message") or "")) or None
    return Coverage(type=given["type"], scope=given.get("scope", {}), state=given["state"], message=message)


def _item_or_gap(given: object, types: Types, left_out: list[Coverage], redact: Redactor) -> Item | None:
    """An item that is dropped in silence would look absent, so its scope is Partial."""
    try:
        return _item(given, types)
    except LeftOut as odd:
        left_out.append(odd.coverage.model_copy(update={"message": redact(str(odd))}))
        return None


def _item(raw: Any, types: Types) -> Item:
    """Ids, uids and values come from the system, and may be anything. The rest is the script's, and must be right."""
    identity: Any = {}
    uid = None
    if isinstance(raw, dict):
        identity, uid = raw.get("id") or {}, raw.pop("uid", None)
        raw["id"] = {} if isinstance(identity, dict) else identity
    given = _checked(_ITEM, raw)
    kind = _type(given["type"], types)
    _check_keys("id", identity, kind)
    if not isinstance(uid, str | None):
        raise Invalid(("uid",), "Input should be a valid string")
    key = checked_key(kind.name, {name: identity.get(name) for name in kind.id_keys})
    fields, gaps = {}, given.get("gaps", {})
    for name, value in given.get("fields", NOTHING).items():
        # What a script passes through beyond the declared fields may be anything, a password included.
        if name not in kind.fields or kind.fields[name].write_only:
            continue
        if value is None:
            gaps.setdefault(name, "Unknown")
        elif storable(value):
            fields[name] = value
        else:
            gaps[name] = "Unreadable"
    return Item(key, uid if is_name(uid) else None, fields or NOTHING, gaps or NOTHING)


def _type(name: str, types: Types) -> ResourceType:
    if name not in types:
        raise Invalid(("type",), f"the system has no type {brief(name)}; it has {', '.join(sorted(types))}")
    return types[name]


def _check_keys(member: str, given: Mapping[str, str], kind: ResourceType) -> None:
    for name in given:
        if name not in kind.id_keys:
            raise Invalid((member,), f"{kind.name} has no id key {brief(name)}; it has {', '.join(kind.id_keys)}")

"""The drafts of one DesiredState, merged into it. The result depends on no other rows, nor on the order of these."""

import math

import orjson
from pydantic import ValidationError

from affidavit.api.base import Json
from affidavit.api.desired import MAX_ENTRIES, MAX_RESOURCES, DesiredSpec
from affidavit.contract.intent import NoSuchEntry, read_intent
from affidavit.contract.types import Invalid, Types
from affidavit.contract.types import Path as Place
from affidavit.manifests.admission import MAX_OBJECT, complaints, size_of
from affidavit.manifests.files import Problem
from affidavit.manifests.packing import valid_name
from affidavit.manifests.untyped import untyped
from affidavit.spreadsheets.models import Draft

MAX_BUILT = MAX_OBJECT - 64 * 1024  # the server adds metadata and a status


def resources_in(entry: Json) -> int:
    return math.prod(map(len, entry.get("forEach", {}).values()))


def merge(name: str, drafts: list[Draft], types: Types | None) -> tuple[Json, list[Problem]]:
    """The spec, and what the API server or the operator would refuse in it."""
    first = drafts[0]
    problems = [
        draft.problem(f"{first} is in the DesiredState {name} too, which can have only one {part}", (part,))
        for draft in drafts[1:]
        for part in ("system", "notBefore", "duration")
        if draft.state.get(part) != first.state.get(part) and not (draft.lacks((part,)) or first.lacks((part,)))
    ]
    _part_removals([draft.entry for draft in drafts])
    needed = {name for draft in drafts for name in draft.entry.get("dependsOn", ())}
    distinct: dict[bytes, tuple[Json, Draft]] = {}
    for draft in drafts:
        entry = {part: value for part, value in draft.entry.items() if part != "name" or value in needed}
        distinct.setdefault(orjson.dumps(entry), (entry, draft))
    entries, sources = zip(*(distinct[text] for text in sorted(distinct)), strict=True)

    spec: Json = {"systemRef": {"name": first.state["system"]}}
    for part in ("justification", "notBefore", "expiresAt", "duration"):
        shared = {entry.get(part) for entry in entries}
        if part in first.state:
            spec[part] = first.state[part]
        elif len(shared) == 1 and None not in shared:
            spec[part] = shared.pop()
    spec["resources"] = [{part: value for part, value in entry.items() if part not in spec} for entry in entries]

    if excess := _excess(spec):
        message = f"the DesiredState {name} would have {excess}; let desired_state spread the rows over several"
        return spec, [*problems, first.problem(message, ("desiredState",))]
    conflict_reported = any(draft.in_conflict for draft in drafts)
    for invalid in _refusals(spec, types):
        if invalid.path[:1] == ("resources",):
            draft, place = sources[int(invalid.path[1])], invalid.path[2:]
        else:
            draft, place = first, ("system",) if invalid.path[0] == "systemRef" else invalid.path
        if not draft.lacks(place) and (place or not conflict_reported):
            problems.append(_placed(draft, place, invalid, name))
    return spec, problems


def _part_removals(entries: list[Json]) -> None:
    """Where a model has rows to remove and rows to keep, each sort waits for its own: nothing can wait for both."""
    removals = [entry for entry in entries if "ensure" in entry]
    mixed = {entry.get("name") for entry in removals} & {
        entry.get("name") for entry in entries if "ensure" not in entry
    }
    renamed = {name: valid_name(f"{name} (absent)") for name in mixed if name}
    for entry in removals:
        if entry.get("name") in renamed:
            entry["name"] = renamed[entry["name"]]
        if "dependsOn" in entry:
            entry["dependsOn"] = [renamed.get(name, name) for name in entry["dependsOn"]]


def _excess(spec: Json) -> str | None:
    for found, limit, unit in (
        (len(spec["resources"]), MAX_ENTRIES, "rows"),
        (sum(map(resources_in, spec["resources"])), MAX_RESOURCES, "resources"),
        (size_of(spec), MAX_BUILT, "bytes"),
    ):
        if found > limit:
            return f"{found:,} {unit}, and the limit is {limit:,}"
    return None


def _refusals(spec: Json, types: Types | None) -> list[Invalid]:
    try:
        model = DesiredSpec.model_validate(spec)
    except ValidationError as error:
        return complaints(error)
    intent = read_intent(model, types or untyped(entry.type for entry in model.resources))
    for problem in intent.problems:
        problem.path = problem.path[1:]
    return intent.problems


def _placed(draft: Draft, place: Place, invalid: Invalid, name: str) -> Problem:
    """The operator's complaint about an entry, in the words of a workspace."""
    if isinstance(invalid, NoSuchEntry):
        message = f"depends on {invalid.name}, which has no row in the same DesiredState, {name}"
        return draft.problem(message, place, ("desiredState",))
    message = invalid.message.replace("an earlier entry", "another row of this DesiredState")
    return draft.problem(message, place) if place else draft.problem(message)

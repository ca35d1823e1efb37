"""A workspace's folder in, DesiredStates out. It reads files and nothing else: no cluster, no evidence, no clock."""

from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from affidavit.api.base import Json
from affidavit.api.desired import MAX_RESOURCES
from affidavit.api.system import ExternalSystem
from affidavit.contract.suggesting import suggestion
from affidavit.contract.types import Invalid, Types
from affidavit.drivers import types_of
from affidavit.manifests.admission import size_of
from affidavit.manifests.files import MIB, Problem, Unusable
from affidavit.manifests.packing import desired_state, valid_name
from affidavit.manifests.reader import read_manifests
from affidavit.spreadsheets import dates
from affidavit.spreadsheets.assembly import merge, resources_in
from affidavit.spreadsheets.assets import MAX_ROWS, column_key, read_asset
from affidavit.spreadsheets.checks import Checker, ScopedRule, graph_problems
from affidavit.spreadsheets.models import Draft, Model
from affidavit.spreadsheets.settings import ModelTable, Root, RuleTable, Settings

MAX_TOTAL_RESOURCES = 1_000_000
MAX_TOTAL_SIZE = 128 * MIB


@dataclass
class Built:
    """There are objects only if there are no problems: a part of the intent would have the rest pruned."""

    objects: list[Json] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


def build(folder: Path) -> Built:
    try:
        settings = Settings(folder)
    except Unusable as stop:
        return Built(problems=[stop.problem])
    objects: list[Json] = []
    try:
        if root := settings.table(Root, settings.data):
            objects = _objects(root, settings)
    except Unusable as stop:
        settings.problems.append(stop.problem)
    return Built(problems=sorted(set(settings.problems))) if settings.problems else Built(objects)


def _objects(root: Root, settings: Settings) -> list[Json]:
    models, systems = _models(root, settings), _systems(root, settings)
    checker = Checker(_rules(root, settings), systems)
    tangled = list(graph_problems(models, settings))
    for model, message in tangled:
        settings.complain(("models", model.index, "depends_on"), message)
    readable = _with_assets(models, settings)
    drafts = _drafts(readable, settings)
    # What depends on a row that could not be placed would seem to dangle.
    unplaced = [draft for draft in drafts if draft.lacks(("desiredState",), ("system",), ("type",), ("name",))]
    graph_known = not tangled and not unplaced and len(readable) == len(root.models)

    groups: dict[str, list[Draft]] = {}
    for draft in drafts:
        if resources_in(draft.entry) <= MAX_RESOURCES:
            settings.problems += checker.problems(draft)
        if not graph_known:
            draft.entry.pop("dependsOn", None)
        if not draft.lacks(("desiredState",), ("system",), ("type",)):
            groups.setdefault(draft.state["desiredState"], []).append(draft)

    del checker  # it holds every resource, which would add to the peak in memory while the objects are made
    objects: dict[str, Json] = {}
    for wanted, group in groups.items():
        name, system = valid_name(wanted), group[0].state["system"]
        spec, problems = merge(name, group, systems.get(system))
        if name in objects:
            problems.append(group[0].problem(f"another DesiredState is named {name} too", ("desiredState",)))
        if root.systems and system not in systems:
            message = f"the files in `systems` have no valid ExternalSystem {system}{suggestion(system, systems)}"
            problems.append(group[0].problem(message, ("system",)))
        settings.problems += problems
        objects[name] = desired_state(name, root.namespace, spec)
    return [objects[name] for name in sorted(objects)]


def _models(root: Root, settings: Settings) -> list[Model]:
    zone: tzinfo = UTC
    try:
        zone = ZoneInfo(root.timezone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        hint = suggestion(root.timezone, available_timezones())
        settings.complain(("timezone",), f"is not a time zone such as UTC or Europe/Berlin{hint}")
    order = None
    try:
        order = dates.order_of(root.date_format) if root.date_format else None
    except ValueError as error:
        settings.complain(("date_format",), str(error))
    variables = {column_key(name): value for name, value in root.variables.items()}
    return [
        Model(table, index, settings, variables, zone, order)
        for index, data in enumerate(root.models)
        if (table := settings.table(ModelTable, data, "models", index))
    ]


def _rules(root: Root, settings: Settings) -> list[ScopedRule]:
    rules = []
    names = [str(model["name"]) for model in root.models if "name" in model]
    for index, data in enumerate(root.rules):
        if table := settings.table(RuleTable, data, "rules", index):
            for name in set(table.models or ()).difference(names):
                settings.complain(("rules", index, "models"), f"no model is named {name}{suggestion(name, names)}")
            try:
                rules.append(ScopedRule(table))
            except ValueError as error:
                settings.complain(("rules", index, "expression"), str(error))
    return rules


def _systems(root: Root, settings: Settings) -> dict[str, Types]:
    found = read_manifests(settings.folder / name for name in root.systems)
    settings.problems += found.problems
    systems = {}
    for each in found.of(ExternalSystem):
        try:
            systems[each.object.metadata.name] = types_of(each.object.spec)
        except Invalid as invalid:
            settings.problems.append(each.document.problem(invalid))
    return systems


def _with_assets(models: list[Model], settings: Settings) -> list[Model]:
    """Those whose rows could be read. An asset is read once, however many models use it."""
    readable, room = [], MAX_ROWS
    for path in dict.fromkeys(model.path for model in models):
        users = [model for model in models if model.path == path and (path or not model.table.assets)]
        try:
            asset = read_asset(path, set().union(*(model.columns for model in users)), room) if path else None
        except Unusable as stop:
            settings.problems.append(stop.problem)
            continue
        if asset:
            settings.problems += asset.problems
            room -= len(asset.rows)
        for model in users:
            model.attach(asset)
        readable += users
    return readable


def _drafts(models: list[Model], settings: Settings) -> list[Draft]:
    drafts, resources, size = [], 0, 0
    for model in models:
        for draft in model.drafts(settings.problems):
            drafts.append(draft)
            resources += min(resources_in(draft.entry), MAX_RESOURCES)
            size += size_of(draft.entry)
            if resources > MAX_TOTAL_RESOURCES or size > MAX_TOTAL_SIZE:
                limits = f"{MAX_TOTAL_RESOURCES:,} resources and {MAX_TOTAL_SIZE // MIB} MiB"
                raise Unusable(settings.file, 0, f"a workspace may build at most {limits}, and {draft} is past that")
    return drafts

"""Takes objects into a World, and marks what each change bears on."""

from contextlib import suppress
from typing import TypeVar

from affidavit.api import names
from affidavit.api.base import Json
from affidavit.api.desired import DesiredState
from affidavit.api.finding import Finding
from affidavit.api.observation import ObservationSpec
from affidavit.api.policy import ChangePolicy
from affidavit.api.system import ExternalSystem, SystemSpec, SystemStatus
from affidavit.contract.checking import NO_PROPOSAL
from affidavit.contract.defects import cause_of
from affidavit.core import salvage
from affidavit.core.agenda import Topic
from affidavit.core.desires import Desire
from affidavit.core.faults import Unreadable
from affidavit.core.inventory import Inventory
from affidavit.core.pods import Job, Pod
from affidavit.core.runs import Run
from affidavit.core.world import World

K = TypeVar("K")
V = TypeVar("V")


def group_of(raw: Json) -> str:
    """What an object is filed under within its World, which must be known again when it is gone."""
    if raw["kind"] == "Finding":
        return "{kind}/{name}".format(**raw["spec"]["subject"])
    if raw["kind"] == "Observation":
        return str(raw["spec"]["source"])
    return str((raw["metadata"].get("labels") or {}).get(names.PROPOSAL, ""))


def put(world: World, raw: Json) -> None:
    """If this raises, the object must be given to `set_aside`."""
    name = raw["metadata"]["name"]
    match raw["kind"]:
        case "ExternalSystem":
            _set_system(world, ExternalSystem.model_validate(raw))
        case "ChangePolicy":
            _set_policy(world, name, ChangePolicy.model_validate(raw))
        case "DesiredState":
            _put_desire(world, raw)
        case "Observation":
            world.inventories.setdefault(group_of(raw), Inventory()).put(
                name, ObservationSpec.model_validate(raw["spec"])
            )
            world.evidence_changed = True
        case "Proposal":
            _put_run(world, raw)
        case "Finding":
            subject = _subject(group_of(raw))
            world.findings.setdefault(subject, {})[name] = Finding.model_validate(raw)
            world.dirty[subject] = None
        case "Job":
            world.jobs.setdefault(group_of(raw), {})[name] = Job(raw)
            _workload_changed(world, group_of(raw))
        case "Pod":
            world.pods.setdefault(group_of(raw), {})[name] = Pod(raw)
            _workload_changed(world, group_of(raw))


def set_aside(world: World, raw: Json, group: str, error: Exception) -> None:
    """Notes an object that cannot be read. Whatever it might have claimed, forbidden or denied is left alone."""
    kind, name = raw["kind"], raw["metadata"]["name"]
    cause = cause_of(error)
    if kind == "Approval":
        discard(world.shared.approvals, group, name)
        world.shared.unreadable_approvals[name] = group
    else:
        if kind != "Proposal":  # its terms stand as last read
            remove(world, kind, name, group)
        world.unreadable[kind, name] = cause
    if kind == "ExternalSystem":
        _salvage_system(world, raw)
    if not (kind == "ExternalSystem" and world.system) and (unreadable := Unreadable.of(raw, cause)):
        world.untold[kind, name] = unreadable


def no_longer_aside(world: World, kind: str, name: str) -> None:
    world.unreadable.pop((kind, name), None)
    world.untold.pop((kind, name), None)
    if kind == "Approval":
        world.shared.unreadable_approvals.pop(name, None)


def _salvage_system(world: World, raw: Json) -> None:
    """It counts as invalid, so nothing new starts. Terms still end, by the runners that their Proposals froze."""
    with suppress(Exception):
        spec, _ = salvage.readable(SystemSpec, raw.get("spec"))
        status, _ = salvage.readable(SystemStatus, raw.get("status"))
        _set_system(world, ExternalSystem.model_validate(raw | {"spec": spec, "status": status}))


def remove(world: World, kind: str, name: str, group: str) -> None:
    match kind:
        case "ExternalSystem":
            _set_system(world, None)
        case "ChangePolicy":
            _set_policy(world, name, None)
        case "DesiredState":
            _remove_desire(world, name)
        case "Observation":
            world.inventories.setdefault(group, Inventory()).remove(name)
            world.evidence_changed = True
        case "Proposal":
            _remove_run(world, name)
        case "Finding":
            discard(world.findings, _subject(group), name)
            world.dirty[_subject(group)] = None
        case "Job":
            discard(world.jobs, group, name)
            world.warnings.pop(name, None)
            _workload_changed(world, group)
        case "Pod":
            discard(world.pods, group, name)
            world.warnings.pop(name, None)
            _workload_changed(world, group)


def discard(index: dict[K, dict[str, V]], group: K, name: str) -> None:
    index.get(group, {}).pop(name, None)
    if not index.get(group):
        index.pop(group, None)


def _subject(group: str) -> Topic:
    kind, _, name = group.partition("/")
    return Topic("DesiredState" if kind == "DesiredState" else "ChangePolicy", name)


def _set_system(world: World, system: ExternalSystem | None) -> None:
    def essence(each: ExternalSystem | None) -> object:
        return each and (each.metadata.uid, each.spec, each.metadata.deletion_timestamp)

    was_salvaged = ("ExternalSystem", world.name) in world.unreadable
    world.system_changed |= was_salvaged or essence(system) != essence(world.system)
    for hold in world.holds:
        if system is None or hold not in system.status.holds:
            world.urgent[Topic("Proposal", hold.proposal)] = None
    if system is None:
        for inventory in world.inventories.values():
            inventory.newest = None
    world.system, world.evidence_changed = system, True


def _set_policy(world: World, name: str, policy: ChangePolicy | None) -> None:
    old = world.policies.pop(name, None)
    if policy and not policy.metadata.deletion_timestamp:
        world.policies[name] = policy
    new = world.policies.get(name)
    world.policies_changed |= (old and old.spec) != (new and new.spec)
    world.dirty[Topic("ChangePolicy", name)] = None


def _put_desire(world: World, raw: Json) -> None:
    name = raw["metadata"]["name"]
    old = world.desires.get(name)
    same_spec = old is not None and old.obj.metadata.generation == raw["metadata"].get("generation")
    new = Desire(DesiredState.model_validate(raw | {"spec": old.obj.spec} if old and same_spec else raw))
    if old and same_spec and old.requester == new.requester and not new.obj.metadata.deletion_timestamp:
        if new.obj.status.granted_at and old.first_grant is None:
            world.unread[name] = old  # its duration may have begun, by a Proposal that is not known here
        old.obj = new.obj
        world.dirty[old.topic] = None
        return
    _remove_desire(world, name)
    if not new.obj.metadata.deletion_timestamp:
        world.desires[name] = world.unread[name] = new


def _remove_desire(world: World, name: str) -> None:
    topic = Topic("DesiredState", name)
    world.unread.pop(name, None)
    world.validating.pop(name, None)
    if desire := world.desires.pop(name, None):
        withdraw_claims(world, desire)
    world.invalidate(topic)
    for run in world.runs_of.get(topic, {}).values():
        world.invalidate(run.topic, urgent=run.owes)


def withdraw_claims(world: World, desire: Desire) -> None:
    for key in desire.intent.claims:
        if rest := tuple(each for each in world.claimants.pop(key, ()) if each is not desire):
            world.claimants[key] = rest
    world.touch(desire.intent.claims)
    if world.shielding.pop(desire.name, None):
        for policy in world.policies:
            world.invalidate(Topic("ChangePolicy", policy))


def _put_run(world: World, raw: Json) -> None:
    def essence(run: Run) -> object:
        runner_ended = run.status.execution and run.status.execution.runner_ended_at
        return run.started_at, run.outcome, run.record, run.ended, run.status.phase == "Held", runner_ended

    name = raw["metadata"]["name"]
    run = world.runs.get(name)
    raw, garbled = salvage.proposal(raw, run.record if run else None)
    if garbled:
        world.salvaged[name] = ", ".join(garbled)
    else:
        world.salvaged.pop(name, None)
    before, filed = (essence(run), run.attempted) if run else (None, False)
    if run:
        run.update(raw)
    else:
        run = Run(raw)
        world.runs[run.name] = world.runs_of.setdefault(run.subject, {})[run.name] = run
    if run.attempted and not filed:
        for key in run.changes:
            tried = world.history.setdefault(key, [])
            tried.append(run)
            if len(tried) > 1:
                tried.sort(key=lambda each: (each.moment, each.name))
    _file(world, run)
    if essence(run) != before:
        _run_changed(world, run)
    if run.subject:
        world.dirty[run.subject] = None
    (world.urgent if run.spec.action == "Expire" or run.spec.mode == "Approve" else world.dirty)[run.topic] = None


def _remove_run(world: World, name: str) -> None:
    if (run := world.runs.pop(name, None)) is None:
        return
    discard(world.runs_of, run.subject, name)
    for key in run.changes if run.attempted else ():
        if rest := [each for each in world.history.pop(key, ()) if each is not run]:
            world.history[key] = rest
        if run.automatic_start:
            world.deleted_automatic.setdefault(key, set()).add(run.automatic_start)
    for index in (world.in_flight, world.owing, world.open_expiries, world.queue, world.spent):
        index.pop(name, None)
    world.salvaged.pop(name, None)
    world.indebted.discard(name)
    _run_changed(world, run)


def _run_changed(world: World, run: Run) -> None:
    world.invalidate_run(run)
    if run.attempted:
        world.touch(run.changes)
    for name in run.spec.ends:
        if granting := world.runs.get(name):
            world.invalidate_run(granting, urgent=True)
    for other in world.runs_of.get(run.subject, {}).values() if run.subject else ():
        if other.outcome == "Denied":
            world.dirty[other.topic] = None
    if run.started_at is not None and run.subject and run.subject.kind == "DesiredState":
        desire = world.desires.get(run.subject.name)
        if desire and desire.obj.spec.duration:
            world.unread[desire.name] = desire  # its clock may have started


def _file(world: World, run: Run) -> None:
    flying = not run.ended and (run.started_at is not None or run.name in world.jobs)
    expiring = not run.ended and run.spec.action == "Expire"
    for index, member in ((world.in_flight, flying), (world.open_expiries, expiring)):
        if member:
            index[run.name] = run
        else:
            index.pop(run.name, None)
    (world.indebted.add if run.owes else world.indebted.discard)(run.name)


def _workload_changed(world: World, proposal: str) -> None:
    if proposal != NO_PROPOSAL:
        world.urgent[Topic("Proposal", proposal)] = None
    if run := world.runs.get(proposal):
        _file(world, run)

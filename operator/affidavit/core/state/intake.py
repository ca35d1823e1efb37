"""Takes objects into the indexes, and marks what must be decided again."""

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
from affidavit.core.model import salvage
from affidavit.core.model.agenda import WorkItem
from affidavit.core.model.desired_states import IndexedDesiredState
from affidavit.core.model.faults import Unreadable
from affidavit.core.model.inventory import Inventory
from affidavit.core.model.pods import Job, Pod, members_of
from affidavit.core.model.proposals import IndexedProposal
from affidavit.core.state.indexes import discard
from affidavit.core.state.system import SystemState

Workload = TypeVar("Workload", Job, Pod)


def group_of(raw: Json) -> str:
    """What an object is filed under within its system, which must be known again when it is gone."""
    if raw["kind"] == "Finding":
        return "{kind}/{name}".format(**raw["spec"]["subject"])
    if raw["kind"] == "Observation":
        return str(raw["spec"]["source"])
    members = members_of(raw["metadata"].get("annotations") or {}) if raw["kind"] in ("Job", "Pod") else {}
    return " ".join(members) or str((raw["metadata"].get("labels") or {}).get(names.PROPOSAL, ""))


def put(state: SystemState, raw: Json) -> None:
    """If this raises, the object must be given to `set_aside`."""
    name = raw["metadata"]["name"]
    match raw["kind"]:
        case "ExternalSystem":
            _set_system(state, ExternalSystem.model_validate(raw))
        case "ChangePolicy":
            _set_policy(state, name, ChangePolicy.model_validate(raw))
        case "DesiredState":
            _put_desired_state(state, raw)
        case "Observation":
            inventory = state.evidence.inventories.setdefault(group_of(raw), Inventory())
            inventory.put(name, ObservationSpec.model_validate(raw["spec"]))
            state.evidence.changed = True
        case "Proposal":
            _put_proposal(state, raw)
        case "Finding":
            subject = _subject(group_of(raw))
            state.findings.setdefault(subject, {})[name] = Finding.model_validate(raw)
            state.agenda.routine[subject] = None
        case "Job":
            _put_workload(state, state.workloads.jobs, group_of(raw), Job(raw))
        case "Pod":
            _put_workload(state, state.workloads.pods, group_of(raw), Pod(raw))


def set_aside(state: SystemState, raw: Json, name: str, group: str, error: Exception) -> None:
    """Notes an object that cannot be read. Whatever it might have claimed, forbidden or denied is left alone."""
    kind, cause = raw["kind"], cause_of(error)
    if kind == "Approval":
        discard(state.namespace.approvals, group, name)
        state.namespace.unreadable_approvals[name] = group
    else:
        if kind != "Proposal":  # its terms stand as last read
            remove(state, kind, name, group)
        state.unreadable[kind, name] = cause
    if kind == "ExternalSystem":
        _salvage_system(state, raw)
    if not (kind == "ExternalSystem" and state.system) and (unreadable := Unreadable.of(raw, cause)):
        state.status_to_write[kind, name] = unreadable


def no_longer_aside(state: SystemState, kind: str, name: str) -> None:
    state.unreadable.pop((kind, name), None)
    state.status_to_write.pop((kind, name), None)
    if kind == "Approval":
        state.namespace.unreadable_approvals.pop(name, None)


def _salvage_system(state: SystemState, raw: Json) -> None:
    """It counts as invalid, so nothing new starts. Terms still end, by the runners that their Proposals froze."""
    with suppress(Exception):
        spec, _ = salvage.readable(SystemSpec, raw.get("spec"))
        status, _ = salvage.readable(SystemStatus, raw.get("status"))
        _set_system(state, ExternalSystem.model_validate(raw | {"spec": spec, "status": status}))


def remove(state: SystemState, kind: str, name: str, group: str) -> None:
    match kind:
        case "ExternalSystem":
            _set_system(state, None)
        case "ChangePolicy":
            _set_policy(state, name, None)
        case "DesiredState":
            _remove_desired_state(state, name)
        case "Observation":
            state.evidence.inventories.setdefault(group, Inventory()).remove(name)
            state.evidence.changed = True
        case "Proposal":
            _remove_proposal(state, name)
        case "Finding":
            discard(state.findings, _subject(group), name)
            state.agenda.routine[_subject(group)] = None
        case "Job":
            _remove_workload(state, state.workloads.jobs, group, name)
        case "Pod":
            _remove_workload(state, state.workloads.pods, group, name)


def _subject(group: str) -> WorkItem:
    kind, _, name = group.partition("/")
    return WorkItem("DesiredState" if kind == "DesiredState" else "ChangePolicy", name)


def _set_system(state: SystemState, system: ExternalSystem | None) -> None:
    def essence(each: ExternalSystem | None) -> object:
        return each and (each.metadata.uid, each.spec, each.metadata.deletion_timestamp)

    was_salvaged = ("ExternalSystem", state.name) in state.unreadable
    state.system_changed |= was_salvaged or essence(system) != essence(state.system)
    for hold in state.holds:
        if system is None or hold not in system.status.holds:
            state.agenda.urgent[WorkItem("Proposal", hold.proposal)] = None
    if system is None:
        for inventory in state.evidence.inventories.values():
            inventory.newest = None
    state.system, state.evidence.changed = system, True


def _set_policy(state: SystemState, name: str, policy: ChangePolicy | None) -> None:
    old = state.policies.pop(name, None)
    if policy and not policy.metadata.deletion_timestamp:
        state.policies[name] = policy
    new = state.policies.get(name)
    state.policies_changed |= (old and old.spec) != (new and new.spec)
    state.agenda.routine[WorkItem("ChangePolicy", name)] = None


def _put_desired_state(state: SystemState, raw: Json) -> None:
    name = raw["metadata"]["name"]
    old = state.desired_states.get(name)
    same_spec = old is not None and old.obj.metadata.generation == raw["metadata"].get("generation")
    new = IndexedDesiredState(DesiredState.model_validate(raw | {"spec": old.obj.spec} if old and same_spec else raw))
    if old and same_spec and old.requester == new.requester and not new.obj.metadata.deletion_timestamp:
        if new.obj.status.granted_at and old.first_grant is None:
            state.desired_states.unread[name] = old  # its duration may have begun, by a Proposal that is not known here
        old.obj = new.obj
        state.agenda.routine[old.work_item] = None
        return
    _remove_desired_state(state, name)
    if not new.obj.metadata.deletion_timestamp:
        state.desired_states[name] = state.desired_states.unread[name] = new


def _remove_desired_state(state: SystemState, name: str) -> None:
    item = WorkItem("DesiredState", name)
    state.desired_states.unread.pop(name, None)
    state.desired_states.validating.pop(name, None)
    if desired := state.desired_states.pop(name, None):
        withdraw_claims(state, desired)
    state.invalidate(item)
    for proposal in state.proposals.of(item):
        state.invalidate(proposal.work_item, urgent=proposal.has_open_terms)


def withdraw_claims(state: SystemState, desired: IndexedDesiredState) -> None:
    for key in desired.intent.claims:
        if rest := tuple(each for each in state.desired_states.by_resource.pop(key, ()) if each is not desired):
            state.desired_states.by_resource[key] = rest
    state.touch(desired.intent.claims)
    if state.desired_states.with_unclear_entries.pop(desired.name, None):
        for policy in state.policies:
            state.invalidate(WorkItem("ChangePolicy", policy))


def _put_proposal(state: SystemState, raw: Json) -> None:
    def essence(each: IndexedProposal) -> object:
        return each.started_at, each.outcome, each.record, each.ended, each.phase == "Held", each.runner_ended_at

    name = raw["metadata"]["name"]
    proposal = state.proposals.get(name)
    raw, garbled = salvage.proposal(raw, proposal.record if proposal else None)
    if garbled:
        state.proposals.salvaged[name] = ", ".join(garbled)
    else:
        state.proposals.salvaged.pop(name, None)
    before, filed = (essence(proposal), proposal.attempted) if proposal else (None, False)
    if proposal:
        proposal.update(raw)
    else:
        proposal = IndexedProposal(raw)
        state.proposals[name] = state.proposals.by_subject.setdefault(proposal.subject, {})[name] = proposal
    if proposal.attempted and not filed:
        state.proposals.add_attempt(proposal)
    state.proposals.reindex(proposal, has_job=state.workloads.job_of(proposal) is not None)
    if essence(proposal) != before:
        _proposal_changed(state, proposal)
    if proposal.subject:
        state.agenda.routine[proposal.subject] = None
    urgent = proposal.action == "Expire" or proposal.spec.mode != "Auto"
    (state.agenda.urgent if urgent else state.agenda.routine)[proposal.work_item] = None


def _remove_proposal(state: SystemState, name: str) -> None:
    if proposal := state.proposals.get(name):
        state.proposals.remove(proposal)
        _proposal_changed(state, proposal)


def _proposal_changed(state: SystemState, proposal: IndexedProposal) -> None:
    state.invalidate_proposal(proposal)
    if proposal.attempted:
        state.touch(proposal.changes)
    for name in proposal.spec.ends:
        if granting := state.proposals.get(name):
            state.invalidate_proposal(granting, urgent=True)
    for other in state.proposals.of(proposal.subject) if proposal.subject else ():
        if other.outcome == "Denied":
            state.agenda.routine[other.work_item] = None
    if proposal.started_at is not None and proposal.subject and proposal.subject.kind == "DesiredState":
        desired = state.desired_states.get(proposal.subject.name)
        if desired and desired.obj.spec.duration:
            state.desired_states.unread[desired.name] = desired  # its clock may have started


def _put_workload(state: SystemState, index: dict[str, dict[str, Workload]], group: str, workload: Workload) -> None:
    for proposal in group.split(" "):
        index.setdefault(proposal, {})[workload.meta.name] = workload
        _workload_changed(state, proposal)


def _remove_workload(state: SystemState, index: dict[str, dict[str, Workload]], group: str, name: str) -> None:
    state.workloads.warnings.pop(name, None)
    for proposal in group.split(" "):
        discard(index, proposal, name)
        _workload_changed(state, proposal)


def _workload_changed(state: SystemState, name: str) -> None:
    if name != NO_PROPOSAL:
        state.agenda.urgent[WorkItem("Proposal", name)] = None
    if proposal := state.proposals.get(name):
        state.proposals.reindex(proposal, has_job=state.workloads.job_of(proposal) is not None)

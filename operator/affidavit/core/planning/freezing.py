"""Turns a draft into a Proposal, and tells whether a Proposal still is what would be drafted now."""

from collections import Counter
from collections.abc import Callable, Mapping

from affidavit.api import names
from affidavit.api.base import Json, UidRef, clip
from affidavit.api.desired import MAX_RESOURCES
from affidavit.api.proposal import EvidenceRef, FrozenRunner, ProposalSpec
from affidavit.api.system import RunnerPod, SystemSpec
from affidavit.api.times import in_hours, parse_time
from affidavit.contract import values
from affidavit.contract.changes import Change, group, ordered, type_edges
from affidavit.contract.checking import runs_command
from affidavit.contract.identity import Key, type_of
from affidavit.contract.running import script_digest
from affidavit.contract.types import Types
from affidavit.contract.usage import used
from affidavit.core.model import shortages
from affidavit.core.model.agenda import Clock, WorkItem
from affidavit.core.model.comparison import Draft
from affidavit.core.model.effects import Create, Step, child
from affidavit.core.model.inventory import Read
from affidavit.core.model.proposals import IndexedProposal, ProposalKey, digest_of, labels_of
from affidavit.core.state.system import SystemState

MAX_BYTES = 512 * 1024
PROPOSE_EXPIRE = "propose/Expire/"
"""Begins the key of a step that creates an Expire."""

RunnerAndTypes = tuple[FrozenRunner | None, Types]

_CONTEXT = {
    "system_ref": "the ExternalSystem was replaced",
    "target": "the target changed",
    "policy_ref": "the policy changed",
    "desired_state_ref": "the DesiredState was replaced",
    "requester": "the requester changed",
    "request": "its request changed",
    "justification": "the justification changed",
}


def runner(state: SystemState) -> FrozenRunner | None:
    if state.system is None or state.problem or (given := state.system.spec.runner) is None:
        return None
    spec = state.system.spec
    scripts = state.workloads.scripts.get(given.config_map_ref.name) if given.config_map_ref else None
    return FrozenRunner(
        **{name: getattr(given, name) for name in RunnerPod.model_fields},
        builtin_image=state.settings.images.image,
        script_digest=None if scripts is None else script_digest(scripts),
        driver=spec.driver,
        config=_without_days(spec),
        types=spec.types,
    )


def _without_days(spec: SystemSpec) -> Json:
    """A runner's image may know no days. The models see to that for every duration but this one."""
    timeout = spec.config.get("requestTimeout") if spec.driver in ("http", "kubernetes") else None
    return spec.config | {"requestTimeout": in_hours(timeout)} if timeout else spec.config


def takes_format_2(state: SystemState, frozen: FrozenRunner | None) -> bool:
    """It is this very release's runner with a built-in driver, so it can sleep, and share a pod."""
    ours = frozen is not None and frozen.builtin_image == state.settings.images.image
    return frozen is not None and ours and not frozen.image and not runs_command(frozen)


def unread_scripts(state: SystemState) -> str | None:
    """The name of the runner's ConfigMap, until the API server has said what is in it or that there is none."""
    return None if state.scripts_name in state.workloads.scripts else state.scripts_name


def frozen_context(state: SystemState, subject: WorkItem, proposal_key: ProposalKey) -> Json | None:
    """All that a Proposal would freeze now, but for its changes. None if its system, policy or subject is gone."""
    policy = state.boundaries.policies.get(proposal_key.policy)
    desired = state.desired_states.named_by(subject)
    if state.system is None or policy is None or (subject.kind == "DesiredState" and desired is None):
        return None
    return {
        "system_ref": UidRef(name=state.name, uid=state.system.metadata.uid),
        "target": state.evidence.target,
        "policy_ref": policy.frozen,
        "desired_state_ref": desired and UidRef(name=desired.name, uid=desired.uid),
        "undo_runner" if proposal_key.action == "Extend" else "runner": runner(state),
        "requester": desired and desired.requester and clip(desired.requester),
        "request": desired and desired.obj.spec.request,
        "justification": (desired and desired.obj.spec.justification) or None,
    }


def changed_context(proposal: IndexedProposal, current: Json) -> str | None:
    return next((why for name, why in _CONTEXT.items() if getattr(proposal.spec, name) != current[name]), None)


def changed_runner(proposal: IndexedProposal, current: FrozenRunner | None) -> str | None:
    """A newer Affidavit is no change: the Proposal runs the image that it froze. Nor are scripts that are not seen."""
    frozen, changes = proposal.spec.runner, proposal.spec.changes
    same = frozen is current
    if frozen and current:
        as_frozen = {"builtin_image": frozen.builtin_image}
        digest = {"script_digest": current.script_digest or frozen.script_digest}
        current = current.model_copy(update=as_frozen | digest)
        same = values.canonical(current.dump()) == values.canonical(frozen.dump())
        # An Expire has no approval to lose, and any edit may be the one that lets it succeed.
        same = same or (proposal.action != "Expire" and used(current, changes) == used(frozen, changes))
    return None if same else "the runner or the system's configuration changed"


def holds_draft(proposal: IndexedProposal, draft: Draft) -> bool:
    if proposal.uid not in draft.matches:
        draft.matches[proposal.uid] = _agree(proposal, draft, _same)
    return draft.matches[proposal.uid]


def includes_draft(proposal: IndexedProposal, draft: Draft) -> bool:
    """It has every change of the draft, and more."""
    same = (key in proposal.changes and _same(proposal.changes[key], change) for key, change in draft.changes.items())
    return len(draft.changes) < len(proposal.changes) and all(same)


def _same(frozen: Change, drafted: Change) -> bool:
    return frozen == drafted and drafted.seed in ("", frozen.seed)


def denies_draft(proposal: IndexedProposal, draft: Draft) -> bool:
    """A denial stands until the changes differ in more than their expiry."""
    return _agree(proposal, draft, lambda a, b: (a.operation, a.before, a.after) == (b.operation, b.before, b.after))


def _agree(proposal: IndexedProposal, draft: Draft, same: Callable[[Change, Change], bool]) -> bool:
    if len(proposal.changes) != len(draft.changes) and not proposal.spec.partial:
        return False
    return all(key in draft.changes and same(change, draft.changes[key]) for key, change in proposal.changes.items())


def propose(state: SystemState, subject: WorkItem, proposal_key: ProposalKey, draft: Draft, clock: Clock) -> list[Step]:
    if (current := frozen_context(state, subject, proposal_key)) is None or not state.evidence.target:
        return []
    if current.get("runner") and unread_scripts(state):
        return []
    if shortages.expire_comes_first(state.namespace.shortages, clock, proposing=True):
        return []
    fields = current | {"action": proposal_key.action, "mode": proposal_key.mode, "escalation": draft.escalation}
    stem = f"{subject.name}-{proposal_key.action}" if proposal_key.action != "Apply" else subject.name
    return _freeze(state, stem, fields, draft, state.types, subject, clock)


def propose_expiry(
    state: SystemState, granting: IndexedProposal, undoer: RunnerAndTypes, draft: Draft, clock: Clock
) -> list[Step]:
    if state.system is None:
        return []
    fields = {
        "action": "Expire",
        "mode": "Auto",
        "system_ref": UidRef(name=state.name, uid=state.system.metadata.uid),
        "target": granting.target,
        "policy_ref": granting.spec.policy_ref,
        "runner": undoer[0],
        "ends": draft.ends,
        "last_resort": draft.last_resort,
    }
    subjects = {state.proposals[name].subject for name in draft.ends}
    subject = subjects.pop() if len(subjects) == 1 else None
    stem = f"{subject.name if subject else granting.policy}-expire"
    return _freeze(state, stem, fields, draft, undoer[1], subject, clock)


def _freeze(
    state: SystemState, stem: str, fields: Json, draft: Draft, types: Types, subject: WorkItem | None, clock: Clock
) -> list[Step]:
    # The time makes the name, and with it the idempotency keys, unlike those of any Proposal before.
    proposal_key = "/".join((state.name, stem, fields["policy_ref"].name, fields["action"], fields["mode"]))
    about = min(draft.changes) + (draft.changes[min(draft.changes)].not_before or "")
    name = names.child_name(stem, proposal_key, fields["system_ref"].uid, repr(clock.now), about)
    seed = values.digest([state.namespace.name, name])[-16:]
    changes: Mapping[Key, Change] = draft.changes
    groups = group(changes, seed)
    while len(changes) > 1 and (len(changes) > MAX_RESOURCES or _size(groups) > MAX_BYTES):
        fitting = len(changes) * MAX_BYTES * 9 // (_size(groups) * 10)
        first = ordered(changes, type_edges(changes, types))[: max(1, min(fitting, MAX_RESOURCES))]
        changes = {key: changes[key] for key in first}
        groups = group(changes, seed)
    not_before = min((each.not_before for each in changes.values() if each.not_before), key=parse_time, default=None)
    partial = len(changes) < len(draft.changes)
    head = ProposalSpec.model_construct(**fields, partial=partial, not_before=not_before).dump()
    spec = values.stored(head) | {"changes": groups}
    evidence = [_evidence(read) for _, read in sorted(draft.reads.items())]
    spec |= {"digest": digest_of(spec), "evidence": evidence, "summary": summary(changes), "count": len(changes)}
    body = child("Proposal", name, state.namespace.name, labels_of(state.name, fields["policy_ref"].name, subject))
    if fields["mode"] == "Auto":  # it is about to start, and would otherwise take a write for this
        body["metadata"]["finalizers"] = [names.FINALIZER]
    create = Create(body | {"spec": spec})
    if not_before:
        return [Step(f"propose/sleeper/{proposal_key}/{not_before}", (create,), need="Sleeper")]
    if fields["action"] == "Expire":
        return [Step(f"{PROPOSE_EXPIRE}{proposal_key}/{min(draft.changes)}", (create,), need="Expire")]
    return [Step(f"propose/{proposal_key}/", (create,), need=None if state.namespace.archived is None else "Change")]


def _evidence(read: Read) -> Json:
    return EvidenceRef(source=read.source, read_at=read.read_at, login=read.login).dump()


def _size(groups: list[Json]) -> int:
    """As the API server writes it, which spells each of these characters in six bytes."""
    text = values.canonical(groups)
    return len(text) + 5 * sum(map(text.count, "<>&"))


def summary(changes: Mapping[Key, Change]) -> str:
    counts = Counter((change.operation.lower(), type_of(key)) for key, change in changes.items())
    return clip(", ".join(f"{operation} {count:,} {kind}" for (operation, kind), count in sorted(counts.items())))

"""Turns a draft into a Proposal, and tells whether a Proposal still is what would be drafted now."""

from collections import Counter
from collections.abc import Callable, Mapping

from affidavit.api import names
from affidavit.api.base import Json, UidRef, clip
from affidavit.api.desired import MAX_RESOURCES
from affidavit.api.proposal import EvidenceRef, FrozenRunner, ProposalSpec
from affidavit.api.system import RunnerPod
from affidavit.contract import values
from affidavit.contract.changes import Change, group, ordered, type_edges
from affidavit.contract.identity import Key, type_of
from affidavit.contract.running import script_digest
from affidavit.contract.types import Types
from affidavit.contract.usage import used
from affidavit.core import shortages
from affidavit.core.agenda import Clock, Topic
from affidavit.core.effects import Create, Step, child
from affidavit.core.inventory import Read
from affidavit.core.judgement import Draft
from affidavit.core.runs import Run, Slot, digest_of, labels_of
from affidavit.core.world import World

MAX_BYTES = 512 * 1024
PROPOSE_EXPIRE = "propose/Expire/"
"""Begins the key of a step that creates an Expire."""

_FRAME = {
    "system_ref": "the ExternalSystem was replaced",
    "target": "the target changed",
    "policy_ref": "the policy changed",
    "desired_state_ref": "the DesiredState was replaced",
    "requester": "the requester changed",
    "justification": "the justification changed",
}


def runner(world: World) -> FrozenRunner | None:
    if world.system is None or world.problem or (given := world.system.spec.runner) is None:
        return None
    spec = world.system.spec
    scripts = world.scripts.get(given.config_map_ref.name) if given.config_map_ref else None
    return FrozenRunner(
        **{name: getattr(given, name) for name in RunnerPod.model_fields},
        builtin_image=world.settings.images.image,
        script_digest=None if scripts is None else script_digest(scripts),
        driver=spec.driver,
        config=spec.config,
        types=spec.types,
    )


def unread_scripts(world: World) -> str | None:
    """The name of the runner's ConfigMap, until the API server has said what is in it or that there is none."""
    given = world.system and world.system.spec.runner and world.system.spec.runner.config_map_ref
    return given.name if given and given.name not in world.scripts else None


def frame(world: World, subject: Topic, slot: Slot) -> Json | None:
    """All that a Proposal would freeze now, but for its changes. None if its system, policy or subject is gone."""
    policy = world.boundaries.policies.get(slot.policy)
    desire = world.desires.get(subject.name) if subject.kind == "DesiredState" else None
    if world.system is None or policy is None or (subject.kind == "DesiredState" and desire is None):
        return None
    return {
        "system_ref": UidRef(name=world.name, uid=world.system.metadata.uid),
        "target": world.target,
        "policy_ref": policy.frozen,
        "desired_state_ref": desire and UidRef(name=desire.name, uid=desire.uid),
        "runner": None if slot.action == "Extend" else runner(world),
        "requester": desire and desire.requester and clip(desire.requester),
        "justification": (desire and desire.obj.spec.justification) or None,
    }


def changed_frame(run: Run, current: Json) -> str | None:
    return next((why for name, why in _FRAME.items() if getattr(run.spec, name) != current[name]), None)


def changed_runner(run: Run, current: FrozenRunner | None) -> str | None:
    """A newer Affidavit is no change: the Proposal runs the image that it froze. Nor are scripts that are not seen."""
    frozen, changes = run.spec.runner, run.spec.changes
    same = frozen is current
    if frozen and current:
        as_frozen = {"builtin_image": frozen.builtin_image}
        digest = {"script_digest": current.script_digest or frozen.script_digest}
        current = current.model_copy(update=as_frozen | digest)
        same = values.canonical(current.dump()) == values.canonical(frozen.dump())
        # An Expire has no approval to lose, and any edit may be the one that lets it succeed.
        same = same or (run.spec.action != "Expire" and used(current, changes) == used(frozen, changes))
    return None if same else "the runner or the system's configuration changed"


def holds_draft(run: Run, draft: Draft) -> bool:
    if run.uid not in draft.matches:
        draft.matches[run.uid] = _agree(run, draft, _same)
    return draft.matches[run.uid]


def includes_draft(run: Run, draft: Draft) -> bool:
    """It has every change of the draft, and more."""
    return len(draft.changes) < len(run.changes) and all(
        key in run.changes and _same(run.changes[key], change) for key, change in draft.changes.items()
    )


def _same(frozen: Change, drafted: Change) -> bool:
    return frozen == drafted and drafted.seed in ("", frozen.seed)


def denies_draft(run: Run, draft: Draft) -> bool:
    """A denial stands until the changes differ in more than their expiry."""
    return _agree(run, draft, lambda a, b: (a.operation, a.before, a.after) == (b.operation, b.before, b.after))


def _agree(run: Run, draft: Draft, same: Callable[[Change, Change], bool]) -> bool:
    if len(run.changes) != len(draft.changes) and not run.spec.partial:
        return False
    return all(key in draft.changes and same(change, draft.changes[key]) for key, change in run.changes.items())


def propose(world: World, subject: Topic, slot: Slot, draft: Draft, clock: Clock) -> list[Step]:
    if (current := frame(world, subject, slot)) is None or not world.target:
        return []
    if current["runner"] and unread_scripts(world):
        return []
    if shortages.expire_comes_first(world.shared.shortages, clock, proposing=True):
        return []
    fields = current | {"action": slot.action, "mode": slot.mode, "escalation": draft.escalation}
    stem = f"{subject.name}-{slot.action}" if slot.action != "Apply" else subject.name
    return _freeze(world, stem, fields, draft, world.types, subject, clock)


def propose_expiry(
    world: World, granting: Run, means: FrozenRunner | None, types: Types, draft: Draft, ends: list[str], clock: Clock
) -> list[Step]:
    if world.system is None:
        return []
    fields = {
        "action": "Expire",
        "mode": "Auto",
        "system_ref": UidRef(name=world.name, uid=world.system.metadata.uid),
        "target": granting.spec.target,
        "policy_ref": granting.spec.policy_ref,
        "runner": means,
        "ends": ends,
        "last_resort": draft.last_resort,
    }
    subjects = {world.runs[name].subject for name in ends}
    subject = subjects.pop() if len(subjects) == 1 else None
    stem = f"{subject.name if subject else granting.spec.policy_ref.name}-expire"
    return _freeze(world, stem, fields, draft, types, subject, clock)


def _freeze(
    world: World, stem: str, fields: Json, draft: Draft, types: Types, subject: Topic | None, clock: Clock
) -> list[Step]:
    # The time makes the name, and with it the idempotency keys, unlike those of any Proposal before.
    slot = "/".join((world.name, stem, fields["policy_ref"].name, fields["action"], fields["mode"]))
    name = names.child_name(stem, slot, fields["system_ref"].uid, repr(clock.now), min(draft.changes))
    seed = values.digest([world.shared.namespace, name])[-16:]
    changes: Mapping[Key, Change] = draft.changes
    groups = group(changes, seed)
    while len(changes) > 1 and (len(changes) > MAX_RESOURCES or _size(groups) > MAX_BYTES):
        fitting = len(changes) * MAX_BYTES * 9 // (_size(groups) * 10)
        first = ordered(changes, type_edges(changes, types))[: max(1, min(fitting, MAX_RESOURCES))]
        changes = {key: changes[key] for key in first}
        groups = group(changes, seed)
    head = ProposalSpec.model_construct(**fields, partial=len(changes) < len(draft.changes)).dump()
    spec = values.stored(head) | {"changes": groups}
    spec |= {
        "digest": digest_of(spec),
        "evidence": [_evidence(read) for _, read in sorted(draft.reads.items())],
        "summary": summary(changes),
        "count": len(changes),
    }
    body = child("Proposal", name, world.shared.namespace, labels_of(world.name, fields["policy_ref"].name, subject))
    create = Create(body | {"spec": spec})
    if fields["action"] == "Expire":
        return [Step(f"{PROPOSE_EXPIRE}{slot}/{min(draft.changes)}", (create,), need="Expire")]
    return [Step(f"propose/{slot}/", (create,))]


def _evidence(read: Read) -> Json:
    return EvidenceRef(source=read.source, read_at=read.read_at, login=read.login).dump()


def _size(groups: list[Json]) -> int:
    """As the API server writes it, which spells each of these characters in six bytes."""
    text = values.canonical(groups)
    return len(text) + 5 * sum(map(text.count, "<>&"))


def summary(changes: Mapping[Key, Change]) -> str:
    counts = Counter((change.operation.lower(), type_of(key)) for key, change in changes.items())
    return clip(", ".join(f"{operation} {count:,} {kind}" for (operation, kind), count in sorted(counts.items())))

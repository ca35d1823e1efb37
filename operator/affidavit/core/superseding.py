"""Whether a Proposal that has not started still is what would be frozen now. Where that is not known, it waits."""

from typing import NamedTuple

from affidavit.core import approvals, expiry, freezing
from affidavit.core.agenda import Clock, Topic
from affidavit.core.conditions import Why
from affidavit.core.judgement import Judgement
from affidavit.core.judging import judge
from affidavit.core.runs import Run
from affidavit.core.world import World


class Standing(NamedTuple):
    superseded: str | None = None
    """The cause."""
    doubt: Why | None = None
    """Why that cannot be told now."""


def standing(world: World, run: Run, clock: Clock) -> Standing:
    if run.meta.deletion_timestamp:
        return Standing("it was deleted")
    if run.subject and (why := _unreadable(world, run.subject)):
        return Standing(doubt=why)
    if world.is_foreign(run):
        return Standing("it was frozen for an ExternalSystem with another UID")
    if run.subject is None:
        return Standing(_expire_superseded(world, run, clock))
    if (frame := freezing.frame(world, run.subject, run.slot)) is None:
        return Standing("its DesiredState or policy is gone")
    if changed := freezing.changed_frame(run, frame):
        return Standing(changed)
    if world.problem:
        return Standing(doubt=Why("SystemInvalid", f"ExternalSystem {world.name} is invalid: {world.problem}"))
    if run.spec.runner and (changed := freezing.changed_runner(run, freezing.runner(world))):
        return Standing(changed)
    changes = _of_changes(world, run, run.subject, clock)
    return changes if any(changes) else Standing(doubt=_scripts_in_doubt(world, run))


def _unreadable(world: World, subject: Topic) -> Why | None:
    """Such an object is missing from the World, but not from the cluster. Any policy may be the one that decides."""
    for (kind, name), error in sorted(world.unreadable.items()):
        if kind in ("ExternalSystem", "ChangePolicy") or (kind, name) == subject:
            return Why("Unreadable", f"{kind} {name} cannot be read: {error}")
    return None


def _expire_superseded(world: World, run: Run, clock: Clock) -> str | None:
    # Its means were chosen for a granting Proposal, which may have a type that the system has lost since.
    granting = next((each for name in run.spec.ends if (each := world.runs.get(name))), run)
    runner = expiry.runner_for(world, granting, as_last_resort=run.spec.last_resort)[0]
    if changed := freezing.changed_runner(run, runner or run.spec.runner):
        return changed
    return None if expiry.still_due(world, run, clock) else "its changes are no longer due"


def _scripts_in_doubt(world: World, run: Run) -> Why | None:
    runner = run.spec.runner
    if runner is None or runner.config_map_ref is None:
        return None
    name = runner.config_map_ref.name
    if name not in world.scripts:
        return Why("ScriptsUnread", f"ConfigMap {name} has not been read")
    if world.scripts[name] is None and runner.script_digest:
        return Why("ScriptsMissing", f"there is no ConfigMap {name}")
    return None


def _of_changes(world: World, run: Run, subject: Topic, clock: Clock) -> Standing:
    desire = world.desires.get(subject.name) if subject.kind == "DesiredState" else None
    if desire and desire.intent.met_defect:
        return Standing(doubt=Why("Unreadable", f"DesiredState {desire.name}: {desire.problems[0]}"))
    judgement = judge(world, subject, clock)
    draft = judgement.drafts.get(run.slot)
    if draft and freezing.holds_draft(run, draft):
        twin = min(
            (each for each in world.runs_of[subject].values() if each.slot == run.slot and not each.ended),
            key=lambda each: (
                each.started_at is None,
                not freezing.holds_draft(each, draft),
                each.meta.created,
                each.name,
            ),
        )
        return Standing(None if twin is run or twin.started_at else f"Proposal {twin.name} has the same changes")
    # Without an approval to lose, it makes way for a Proposal of those changes that are not in doubt.
    intact = draft is None or (approvals.tally(world, run, clock).approvers and freezing.includes_draft(run, draft))
    if intact and _only_in_doubt(run, judgement):
        return Standing(doubt=Why("NotEnoughEvidence", "its changes cannot be checked against the evidence now"))
    return Standing("the intent or the evidence changed")


def _only_in_doubt(run: Run, judgement: Judgement) -> bool:
    """An outage must not cost an approval. What is known to be no longer wanted still does."""
    doubted, wanted = judgement.doubted, {want.key for want in judgement.wants}
    # Doubt about a field is none about existence: such a create would wait for ever.
    present = {row.key for row in judgement.rows if row.field}
    return bool(doubted) and all(
        (key in doubted or key in wanted) and not (change.operation == "Create" and key in present)
        for key, change in run.changes.items()
    )

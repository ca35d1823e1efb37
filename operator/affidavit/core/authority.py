"""Which wants may become Proposals, and whether those need approval."""

from collections import Counter
from dataclasses import replace

from affidavit.api.policy import Mode
from affidavit.contract.identity import Key, type_of
from affidavit.core import history, restoring
from affidavit.core.agenda import Clock, Topic
from affidavit.core.conditions import Why
from affidavit.core.judgement import Escalation, Want
from affidavit.core.runs import Slot
from affidavit.core.world import World

REPORT_ONLY = ("ReportOnly", "MaxMode", "NoRunner")
"""The reasons for which a difference is meant to stay as it is."""

ESCALATIONS: dict[Escalation, str] = {
    "MaxMode": "this deployment's maxMode is Approve",
    "MaxChanges": "there are more changes than the policy's maxChanges",
    "FollowUp": "an earlier attempt did not converge, and the type is not idempotent",
    "Flapping": f"it was changed automatically {history.FLAP_RUNS} times within an hour; something may be undoing it",
}


def authorise(world: World, subject: Topic, wants: list[Want], clock: Clock) -> None:
    """Gives each want a slot, or the reason why it has none."""
    # Once a person has been asked, the question stands, even when its cause has aged away.
    asked: dict[Key, Escalation] = {
        key: run.spec.escalation
        for run in world.runs_of.get(subject, {}).values()
        if run.spec.escalation in ("FollowUp", "Flapping")
        and run.started_at is None
        and run.outcome in (None, "Denied")
        if run.spec.escalation
        for key in run.changes
    }
    automatic = Counter(want.policy for want in wants if _mode(want) == "Auto")
    alike = {(want.policy, want.verb): want for want in wants}
    refusals = {kind: _refusal(world, want) for kind, want in alike.items()}
    begun = _begun(world, subject)
    for want in wants:
        want.blocked = refusals[want.policy, want.verb] or want.blocked
        if want.blocked:
            continue
        extending = want.change.operation == "Extend"
        past = history.Past() if extending else history.past(world, want.key, want.change, clock, first_pause=5)
        if past.seed:
            want.change = replace(want.change, seed=past.seed)
        if _mode(want) == "Auto":
            too_many = automatic[want.policy] > want.policy.spec.max_changes or want.policy.name in begun
            want.escalation = _escalation(world, want, past, too_many) or (None if extending else asked.get(want.key))
        mode = "Approve" if want.escalation else _mode(want)
        if mode == "Auto" and not clock.reached(past.retry_at):
            want.blocked = Why("Backoff", "the last attempt failed, and the next one waits")
        elif restoring.may_lack_records(world, want, clock):
            want.blocked = restoring.WAITING
        else:
            action = "Extend" if extending else "Prune" if want.verb == "prune" else "Apply"
            want.slot = Slot(want.policy.name, action, mode)


def _begun(world: World, subject: Topic) -> set[str]:
    """The policies under which too many changes were split, and the rest are still to follow."""
    started = (run for run in world.runs_of.get(subject, {}).values() if run.started_at and run.spec.action != "Extend")
    latest = {run.slot.policy: run.spec for run in sorted(started, key=lambda run: run.moment)}
    return {policy for policy, spec in latest.items() if spec.partial and spec.escalation == "MaxChanges"}


def _mode(want: Want) -> Mode:
    mode: Mode = getattr(want.policy.spec.modes, want.verb)
    return mode


def _refusal(world: World, want: Want) -> Why | None:
    policy = want.policy
    if policy.problems:
        return Why("PolicyInvalid", f"policy {policy.name} is invalid: {policy.problems[0]}")
    if _mode(want) == "Report":
        return Why("ReportOnly", f"policy {policy.name} has modes.{want.verb}: Report")
    if world.settings.max_mode == "Report":
        return Why("MaxMode", "this deployment's maxMode is Report")
    if world.system is None or world.system.spec.runner is None:
        return Why("NoRunner", f"ExternalSystem {world.name} has no runner")
    if world.system.metadata.deletion_timestamp:
        return Why("SystemDeleted", f"ExternalSystem {world.name} is being deleted")
    if name := next((name for kind, name in world.unreadable if kind == "ChangePolicy"), None):
        return Why("PolicyInvalid", f"policy {name} cannot be read, and may be the one that decides")
    return None


def _escalation(world: World, want: Want, past: history.Past, too_many: bool) -> Escalation | None:
    if world.settings.max_mode == "Approve":
        return "MaxMode"
    if too_many:
        return "MaxChanges"
    if past.unconverged and not world.types[type_of(want.key)].idempotent:
        return "FollowUp"
    return "Flapping" if past.flapping else None

"""The writes that a judgement calls for: Proposals, Findings and the subject's status."""

from affidavit.api.times import format_time
from affidavit.core import discharging, expiry, findings, freezing, terms, verdicts
from affidavit.core.agenda import Clock, Topic
from affidavit.core.conditions import Why, readiness, write_status
from affidavit.core.desires import Desire
from affidavit.core.effects import Step
from affidavit.core.evidence import CHECKS
from affidavit.core.judgement import Draft, Judgement, Row
from affidavit.core.judging import judge
from affidavit.core.runs import EXISTENCE, Run, Slot
from affidavit.core.world import World

_CHURN = 5, 10.0
"""No more Proposals for a subject after this many were superseded within this many seconds."""


def occupant(world: World, subject: Topic, slot: Slot, draft: Draft) -> Run | None:
    """The Proposal that is open in a slot, or whose denial stands against the draft."""
    runs = world.runs_of.get(subject, {}).values()
    if found := next((run for run in runs if run.slot == slot and not run.ended), None):
        return found
    denied = (run for run in runs if run.outcome == "Denied" and run.slot[:2] == slot[:2])
    return next((run for run in denied if freezing.denies_draft(run, draft)), None)


def expired_rows(world: World, desire: Desire, clock: Clock) -> list[Row]:
    rows = {}
    for run in terms.own_runs(world, desire):
        if run.owes and world.system:
            debts = expiry.debts_of(world, run, clock)
            lacking = debts.waiting and debts.waiting.reason in CHECKS and debts.waiting.message
            stuck = discharging.stuck(debts)
            message = stuck.message if stuck else _last_failure(world, run) or lacking
            for key in sorted(debts.unsettled):
                undo = run.changes[key].undo
                desired = "Absent" if EXISTENCE in run.aspects(key) else undo and undo.restore
                rows[key] = Row(key, "Expired", None, desired, None, debts.read, message or None)
    return list(rows.values())


def _last_failure(world: World, run: Run) -> str | None:
    tried = (each for key in run.open_terms() for each in world.history[key][::-1] if each.spec.action == "Expire")
    last = next((each for each in tried if each.ended and each.moment > run.moment), None)
    return last.status.message if last and last.outcome != "Verified" else None


def advance(world: World, subject: Topic, clock: Clock) -> list[Step]:
    if subject.kind == "DesiredState" and (subject.name in world.validating or subject in world.unreadable):
        return []
    judgement = judge(world, subject, clock)
    occupants = {slot: occupant(world, subject, slot, draft) for slot, draft in judgement.drafts.items()}
    proposals = [
        step
        for slot, run in occupants.items()
        if run is None and _may_propose(world, subject, clock)
        for step in freezing.propose(world, subject, slot, judgement.drafts[slot], clock)
    ]
    desire = world.desires.get(subject.name) if subject.kind == "DesiredState" else None
    expired = expired_rows(world, desire, clock) if desire else []
    found = findings.of_rows(world, [*judgement.rows, *expired], occupants)
    if subject.kind == "ChangePolicy" and subject.name in world.views and world.system:
        found |= findings.of_sources(world.views[subject.name])
    steps = proposals + findings.write(world, subject, found, clock.now)
    if desire is None:
        return steps + (_policy_status(world, subject.name, clock) if subject.kind == "ChangePolicy" else [])
    # The status waits for the Proposal's name, unless that cannot be made.
    if any(step.key not in world.failures for step in proposals):
        return steps
    return steps + _desired_status(world, desire, judgement, [run for run in occupants.values() if run], expired, clock)


def _may_propose(world: World, subject: Topic, clock: Clock) -> bool:
    limit, window = _CHURN
    ends = sorted(run.ended_at for run in world.runs_of.get(subject, {}).values() if run.outcome == "Superseded")
    return len(ends) < limit or clock.reached(ends[-limit] + window)


def _desired_status(
    world: World, desire: Desire, judgement: Judgement, occupants: list[Run], expired: list[Row], clock: Clock
) -> list[Step]:
    own = terms.own_runs(world, desire)
    ending = [
        run for run in world.open_expiries.values() if any(each.name in run.spec.ends for each in own if each.owes)
    ]
    others = [world.runs[name] for name in sorted(judgement.changing)]
    runs = list(dict.fromkeys((*(run for run in own if not run.ended), *occupants, *ending, *others)))
    last_end = max((expiry.debts_of(world, run, clock).last_end for run in own if run.owes), default=0.0)
    judged = world.system is not None and not desire.problems
    # A run without an outcome may yet turn out to have changed nothing.
    starts = (terms.noted_grant(desire), *(terms.began_granting(run) for run in own if run.outcome))
    granted_at = min(filter(None, starts), default=None)
    return write_status(
        desire.obj,
        verdicts.conditions(world, desire, judgement, runs, expired, clock),
        clock.now,
        resources=len(desire.intent.claims) if judged else None,
        drifted=len({row.key for row in (*judgement.rows, *expired) if row.reason in verdicts.DRIFT})
        if judged
        else None,
        unknown=len({row.key for row in judgement.rows if row.reason in CHECKS}) if judged else None,
        granted_at=format_time(granted_at) if granted_at else None,
        expires_at=format_time(last_end) if last_end else None,
        proposals=sorted(run.name for run in runs)[:16],
    )


def _policy_status(world: World, name: str, clock: Clock) -> list[Step]:
    if (policy := world.boundaries.policies.get(name)) is None:
        return []
    problem = verdicts.system_problem(world)
    if problem is None and policy.problems:
        problem = Why("Invalid", "; ".join(map(str, policy.problems)))
    fine = Why("Suspended", "it starts nothing") if policy.spec.suspend else Why("InForce", "it is in force")
    return write_status(world.policies[name], readiness(problem, fine, stalled=True), clock.now)

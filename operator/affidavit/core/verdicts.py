"""A DesiredState's conditions. Its state is the first row of this table that applies."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from affidavit.contract.identity import show
from affidavit.contract.wording import counted
from affidavit.core import discharging, expiry, terms
from affidavit.core.agenda import Clock
from affidavit.core.authority import REPORT_ONLY
from affidavit.core.conditions import Fact, Why, fact
from affidavit.core.desires import Desire
from affidavit.core.evidence import CHECKS
from affidavit.core.findings import describe
from affidavit.core.judgement import Judgement, Row
from affidavit.core.runs import Run
from affidavit.core.world import World

DRIFT = ("Missing", "Mismatch", "Unwanted", "Expired")
_STALLING = ("PolicyInvalid", "PolicyViolation", "SystemDeleted", "Respelled")


class State(NamedTuple):
    converged: bool | None
    ready: bool | None
    activity: Literal["Stalled", "Reconciling"] | None
    why: Why


def conditions(
    world: World, desire: Desire, judgement: Judgement, runs: list[Run], expired: list[Row], clock: Clock
) -> list[Fact]:
    """`runs` are the Proposals that bear on it now: open ones, and denials that stand."""
    state = next(_states(world, desire, judgement, runs, expired, clock))
    facts = [fact("Converged", state.converged, state.why), fact("Ready", state.ready, state.why)]
    if not desire.time_bound:
        facts.append(fact("Granted", False, Why("NotTimeBound", "it has no expiry")))
    elif judgement.live and not judgement.unconfirmed:
        facts.append(fact("Granted", True, Why("Granted", "a read confirms its resources")))
    else:
        facts.append(fact("Granted", False, state.why))
    return [*facts, fact(state.activity, True, state.why)] if state.activity else facts


def system_problem(world: World) -> Why | None:
    """What stalls every object that refers to this system."""
    if world.system is None:
        return Why("SystemNotFound", f"spec.systemRef.name: there is no ExternalSystem {world.name}")
    return Why("SystemInvalid", f"ExternalSystem {world.name} is invalid: {world.problem}") if world.problem else None


def _first(rows: list[Row]) -> Why:
    reason = rows[0].reason
    same = [row for row in rows if row.reason == reason]
    return Why(reason, f"{describe(reason, same)}; first {show(same[0].key)}")


def _states(
    world: World, desire: Desire, judgement: Judgement, runs: list[Run], expired: list[Row], clock: Clock
) -> Iterator[State]:
    drift = [row for row in (*expired, *judgement.rows) if row.reason in DRIFT]
    doubts = [row for row in judgement.rows if row.reason in CHECKS]
    blocked = [want.blocked for want in judgement.wants if want.blocked]

    def stalled(why: Why) -> State:
        return State(False if drift else None, False, "Stalled", why)

    def working(why: Why) -> State:
        return State(False, False, "Reconciling", why)

    if unusable := system_problem(world):
        yield stalled(unusable)
    if problems := desire.problems:
        more = f" (and {counted(len(problems) - 1, 'more problem')})" if len(problems) > 1 else ""
        yield stalled(Why("Invalid", f"{problems[0]}{more}"))
    own = terms.own_runs(world, desire)
    for run in own if expired else ():
        if run.owes and (why := discharging.stuck(expiry.debts_of(world, run, clock))):
            yield stalled(Why(why.reason, f"Proposal {run.name}: {why.message}"))
    if refused := [row for row in judgement.rows if row.reason in ("Conflict", "PolicyViolation")]:
        yield stalled(_first(refused))
    yield from (stalled(why) for why in blocked if why.reason in _STALLING)
    started = [run for run in runs if run.started_at is not None and not run.spec.last_resort]
    yield from (stalled(_about(run, "Held")) for run in started if run.status.phase == "Held")
    yield from (stalled(_about(run, "Denied")) for run in runs if run.status.phase == "Denied")
    yield from (working(_about(run, "Progressing")) for run in started)
    if expired:
        yield working(Why("Expiring", _first(expired).message))
    waiting = {run: _waits_for(run) for run in runs if run.slot in judgement.drafts}
    for run, cause in waiting.items():
        if cause in ("GuardsMissing", "NoRequester", "DigestMismatch"):
            yield stalled(_about(run, cause))
    for run, cause in waiting.items():
        if run.status.phase == "Approved" or run.spec.mode == "Auto":
            yield working(_about(run, "Suspended" if cause == "Suspended" else "Progressing"))
    yield from (working(_about(run, "AwaitingApproval")) for run in waiting)
    if judgement.drafts:
        yield working(Why("Progressing", "a Proposal is being frozen"))
    yield from (
        working(Why("Progressing", why.message)) for why in blocked if why.reason not in (*REPORT_ONLY, "Dependency")
    )
    if doubts:
        why = _first(doubts)
        known = f"; {_first(drift).message}" if drift else ""
        yield State(None, None, "Reconciling", Why(why.reason, f"not enough evidence: {why.message}{known}"))
    if drift:
        yield State(False, True, None, Why("Drifted", f"{_first(drift).message} ({blocked[0].message})"))
    if blocked:
        text = f"{counted(len(blocked), 'resource')} wanted beyond what was approved ({blocked[0].message})"
        yield State(False, True, None, Why("Drifted", text))
    if judgement.early and not judgement.live:
        yield State(True, True, None, Why("Scheduled", "its notBefore has not come"))
    if judgement.lapsed and not judgement.live:
        yield State(True, True, None, Why("Expired", f"its time is past, and {_what_remains(own)}"))
    yield State(True, True, None, Why("AsWanted", f"{counted(judgement.live, 'resource')} as wanted"))


def _what_remains(own: list[Run]) -> str:
    records = {run.name: run.record for run in sorted(own, key=lambda run: run.name) if run.record}
    for name, record in records.items():
        if record.written_off_by:
            return f"the terms of Proposal {name} were written off, so that access may remain"
    for record in records.values():
        if record.outlasts:
            return f"what it was granted is taken back, but {record.outlasts}"
    return "nothing that it was granted remains"


def _waits_for(run: Run) -> str:
    started = run.status.condition("Started")
    return started.reason if started else ""


def _about(run: Run, reason: str) -> Why:
    # The steps of a run are left out, so that each does not cost a write here too.
    detail = run.spec.summary if reason == "Progressing" else run.status.message or run.spec.summary
    return Why(reason, f"Proposal {run.name}: {detail}")

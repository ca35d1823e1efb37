"""A request that has its DesiredState: its duration, and a status that tells the requester all."""

from typing import Any, NamedTuple

from affidavit.api.desired import DesiredState
from affidavit.api.origin import Origin
from affidavit.api.request import OVER, AccessRequest, RequestPhase
from affidavit.api.times import format_time, parse_duration, parse_time
from affidavit.contract.wording import BEFORE_COMMAND, counted
from affidavit.core.execution import approvals, reviewing
from affidavit.core.model.agenda import Clock
from affidavit.core.model.blockers import blocked_by
from affidavit.core.model.conditions import Fact, Why, fact, write_status
from affidavit.core.model.effects import Step, patch, step
from affidavit.core.requests import deriving
from affidavit.core.requests.desk import Desk

UNGUARDED = Why("GuardsMissing", "the admission guard on AccessRequests lets its canary through in this namespace")

_NOT_JUDGED = Why("Progressing", "it is being judged")


class _Standing(NamedTuple):
    phase: RequestPhase
    why: Why
    stalled: bool = False


def tell(
    request: AccessRequest,
    phase: RequestPhase,
    why: Why,
    clock: Clock,
    *more: Fact,
    stalled: bool = False,
    **fields: Any,
) -> list[Step]:
    """To Flux and Argo CD, a request that has had its time is healthy."""
    ready = phase in ("Granted", "Ended")
    facts = [fact("Ready", ready, why), fact("Granted", phase == "Granted", why), *more]
    if not ready:
        facts.append(
            fact("Stalled" if stalled or phase in ("Invalid", "Denied", "Refused") else "Reconciling", True, why)
        )
    if phase in OVER:
        fields |= {"ended_at": format_time(clock.now), "sealed_secret": None}
    fields.setdefault("blocked_by", None if phase in OVER else blocked_by(request, why))
    return write_status(request, facts, clock.now, phase=phase, **fields)


def follow(desk: Desk, request: AccessRequest, desired: DesiredState, origin: Origin, clock: Clock) -> list[Step]:
    theirs, asked = desired.status, desired.spec.duration or origin.max_duration
    judged = theirs.observed_generation == desired.metadata.generation
    settled = theirs.granted_at is None or (judged and theirs.is_true("Granted") and theirs.is_true("Converged"))
    in_force = asked if settled else min(asked, request.status.duration or asked, key=parse_duration)
    over = theirs.granted_at is not None and (theirs.expires_at is None or clock.reached(parse_time(theirs.expires_at)))
    # An extension that has not come in time must not bring back a login that has ended.
    wanted = in_force if over else request.spec.duration or asked
    refusal = None
    if parse_duration(wanted) > parse_duration(asked):
        refusal = deriving.why_no_longer(desk, request, desired, origin)
        if not refusal and (steps := desk.try_guard(request, clock)):
            return steps
        refusal = refusal or (UNGUARDED if request.metadata.namespace in desk.index.unguarded else None)
    if parse_duration(wanted) != parse_duration(asked) and not refusal:
        steps = [step(patch("DesiredState", desired.metadata, {"spec": {"duration": wanted}}))]
        if request.status.desired_state:
            return steps
    else:
        steps = []
    if not judged and request.status.desired_state:
        return steps
    why = _why(desk, desired, origin, clock) if judged else _NOT_JUDGED
    standing = _standing(desired, why, over=over)
    longer = parse_duration(request.spec.duration or in_force) > parse_duration(in_force)
    pending = Why("TooLate", "the access ended first; make a new request") if over else why
    state, review = desk.system(desired.spec.system_ref.name), theirs.condition(reviewing.REVIEWED)
    return steps + tell(
        request,
        standing.phase,
        standing.why,
        clock,
        *([fact("Extended", False, refusal or pending)] if longer else []),
        *([Fact(review.type, review.status, Why(review.reason, review.message))] if review else []),
        stalled=standing.stalled,
        blocked_by=None if standing.phase in OVER else theirs.blocked_by,
        desired_state=desired.metadata.name,
        proposals=theirs.proposals,
        duration=in_force,
        granted_at=theirs.granted_at,
        expires_at=theirs.expires_at or _end(request, theirs.granted_at, in_force),
        last_failure=theirs.last_failure,
        driver=state.system.spec.driver if state and state.system else request.status.driver,
        connection=origin.connection,
        login=origin.login,
        sealed_secret=theirs.sealed_secret,
    )


def _end(request: AccessRequest, granted_at: str | None, duration: str) -> str | None:
    """Once no term runs, its DesiredState no longer says when the last one ended."""
    ends = [parse_time(granted_at) + parse_duration(duration)] if granted_at else []
    ends += [parse_time(request.status.expires_at)] if granted_at and request.status.expires_at else []
    return format_time(min(ends)) if ends else None


def _standing(desired: DesiredState, why: Why, *, over: bool) -> _Standing:
    status = desired.status
    if why.reason == "Expired":
        return _Standing("Ended", why)
    if status.blocked_by and status.blocked_by.reason == reviewing.DENIED:
        return _Standing("Denied", why)
    if over:
        return _Standing(
            "Ending",
            why if status.is_true("Stalled") else Why("Expiring", "it is being taken back"),
            status.is_true("Stalled"),
        )
    if status.is_true("Granted") and status.expires_at:
        return _Standing(
            "Granted", Why("Granted", f"a read confirms the access, which lasts until {status.expires_at}")
        )
    if why.reason == "Denied":
        return _Standing("Denied", why)
    return _Standing("Pending", why, status.is_true("Stalled") or why.reason in ("Drifted", "Unmanaged"))


def _why(desk: Desk, desired: DesiredState, origin: Origin, clock: Clock) -> Why:
    """The requester can read no Proposal, so what one waits for is spelled out."""
    if (ready := desired.status.condition("Ready")) is None:
        return _NOT_JUDGED
    state = desk.system(desired.spec.system_ref.name)
    named = filter(None, map(state.proposals.get, desired.status.proposals)) if state else ()
    pending = next((each for each in named if not each.ended and each.needs_approval), None)
    if ready.reason != "AwaitingApproval" or pending is None:
        return Why(ready.reason, ready.message)
    tally, rules = approvals.tally(desk.namespace, pending, clock), pending.spec.policy_ref.approval
    text = (
        f"it needs {counted(max(1, tally.lacking), 'more approval' if tally.approvers else 'approval')} "
        f"from {'someone else' if rules.exclude_requester else 'someone'} who may approve under policy {pending.policy}"
        + (f" ({', '.join(tally.approvers)} agreed)" if tally.approvers else "")
        + tally.whom
        + f"{BEFORE_COMMAND}kubectl approve -n {desk.namespace.name} {origin.namespace}/{origin.name}"
    )
    return Why(ready.reason, text)

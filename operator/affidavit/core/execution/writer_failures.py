"""What a system's Expires say of its writer, and what keeps them from starting."""

from typing import NamedTuple

from affidavit.api.system import WriterCheck
from affidavit.api.times import parse_time
from affidavit.core.model import shortages
from affidavit.core.model.agenda import Clock
from affidavit.core.model.conditions import Why
from affidavit.core.model.proposals import IndexedProposal
from affidavit.core.planning import freezing
from affidavit.core.state.indexes import ProposalIndex, RequestLog

FAILING = "WriterFailing"
BLOCKED = "ExpireBlocked"

STUCK_AFTER = 10.0
"""A pod that starts well may first be warned about, as when its node is slow to see a new ConfigMap."""
_REFUSAL_COUNTS_FOR = 15.0


class Trouble(NamedTuple):
    since: float
    why: Why


def failed_expire(proposals: ProposalIndex, check: WriterCheck | None, clock: Clock) -> Trouble | None:
    """The last failure that left a term open. It stands until an Expire succeeds or a check finds the writer mended."""
    if not proposals.with_open_terms:
        return None
    last: dict[str, Trouble | None] = {}
    for proposal in sorted(proposals.of(None), key=lambda each: (each.moment, each.name)):
        unended = [name for name in proposal.spec.ends if _still_open(proposals, name, proposal)]
        if unended and ((trouble := _trouble(proposal, clock)) or proposal.outcome == "Verified"):
            last |= dict.fromkeys(unended, trouble)
    mended = parse_time(check.mended_at) if check and check.mended_at else 0.0
    return max((each for each in last.values() if each and each.since > mended), default=None)


def failed_check(proposals: ProposalIndex, check: WriterCheck | None) -> Why | None:
    """Expires that follow each other closely leave no time for another check, so one that succeeds counts as such."""
    if check is None or check.failure is None:
        return None
    checked = parse_time(check.at)
    if any(each.outcome == "Verified" and each.succeeded and each.moment > checked for each in proposals.of(None)):
        return None
    return Why(FAILING, f"a check of the writer failed: {check.failure}")


def refused_expire(proposals: ProposalIndex, requests: RequestLog, clock: Clock) -> Why | None:
    """An Expire whose Proposal the API server does not take has no status of its own to say so."""
    for key, failure in requests.failures.items() if proposals.with_terms_due else ():
        persists = key.startswith(freezing.PROPOSE_EXPIRE) and failure.times > 5
        if persists and not clock.reached(failure.retry_at + _REFUSAL_COUNTS_FOR):
            return Why(BLOCKED, f"an Expire cannot be proposed: {_unnamed(failure.message)}")
    return None


def _unnamed(refusal: str) -> str:
    """Each try has another name, which would have the status written again."""
    return refusal.partition(" is forbidden: ")[2] or refusal


def _still_open(proposals: ProposalIndex, granting: str, expire: IndexedProposal) -> bool:
    if granting not in proposals.with_open_terms:
        return False
    proposal = proposals[granting]
    shared = expire.changes.keys() & proposal.changes.keys()  # none, if it was undone under another id
    return not shared or any(map(proposal.has_term, shared))


def _trouble(expire: IndexedProposal, clock: Clock) -> Trouble | None:
    def trouble(what: str, reason: str = FAILING) -> Trouble:
        return Trouble(expire.moment, Why(reason, f"Expire {expire.name} {what}", expire.work_item))

    if expire.outcome in ("Verified", "Superseded") or expire.never_woke:
        return None
    succeeded, started = expire.status.condition("Succeeded"), expire.status.condition("Started")
    if succeeded and succeeded.status == "False":
        return trouble(f"failed: {succeeded.message}")
    if expire.outcome == "Unconverged":
        return trouble(f"left access in place: {expire.status.message}")
    if started is None or started.status != "False":
        return None
    stuck = started.reason != "Starting" if expire.started_at else started.reason in ("NoPod", "JobRefused", "PodLost")
    if expire.outcome == "NotStarted" or (stuck and clock.reached(expire.moment + STUCK_AFTER)):
        reason = BLOCKED if shortages.lacking(started.message) else FAILING
        return trouble(f"cannot start: {_unnamed(started.message)}", reason)
    return None

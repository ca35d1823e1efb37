"""The last run that failed to make a change which is still wanted, and its error."""

from collections.abc import Iterable, Mapping

from affidavit.api.base import clip
from affidavit.api.desired import FailedRun
from affidavit.api.proposal import Operation
from affidavit.api.times import format_time
from affidavit.contract.identity import Key, show
from affidavit.contract.wording import counted
from affidavit.core.model.proposals import IndexedProposal

Wanted = Mapping[Key, Operation | None]
"""What is still to be done to each resource. None where the evidence cannot say."""

_ERRORS_TOLD = 3


def last_failure(proposals: Iterable[IndexedProposal], wanted: Wanted) -> FailedRun | None:
    """A failure stands while the next attempt waits or runs, and until one has made those changes."""
    tried = [each for each in proposals if each.attempted and each.action != "Extend"]
    mended: set[Key] = set()
    for proposal in sorted(tried, key=lambda each: (each.moment, each.name), reverse=True):
        unmade = _unmade(proposal)
        lacking = (key for key in unmade if key in wanted and key not in mended)
        if any(wanted[key] in (None, proposal.changes[key].operation) for key in lacking):
            return _told(proposal, unmade)
        if proposal.outcome:
            mended.update(proposal.changes.keys() - unmade)
    return None


def before(proposal: IndexedProposal, others: Iterable[IndexedProposal]) -> FailedRun | None:
    """What its approver should know. The earlier attempt may have been another DesiredState's."""
    return last_failure(others, {key: change.operation for key, change in proposal.changes.items()})


def of(proposal: IndexedProposal) -> FailedRun | None:
    return _told(proposal, unmade) if (unmade := _unmade(proposal)) else None


def in_words(failure: FailedRun) -> str:
    return f"Proposal {failure.proposal} failed: {failure.message}"


def _unmade(proposal: IndexedProposal) -> frozenset[Key]:
    if proposal.outcome == "NotStarted":
        return frozenset(proposal.changes)
    succeeded = proposal.status.condition("Succeeded")
    runner_failed = succeeded is not None and succeeded.status == "False"
    if proposal.outcome:
        # One that came back from a backup half way is Unconverged without having failed.
        was_read = proposal.record is not None and proposal.record.outcome_read is not None
        return proposal.unconverged if was_read or runner_failed else frozenset()
    if not runner_failed:
        return frozenset()
    # An exit code proves nothing, so the read that follows is waited for. What takes longer than that is not.
    final = proposal.status.condition("Final")
    read_is_near = proposal.phase == "Verifying" and final is not None and final.reason == "AwaitingRead"
    doubted = ("NotMade",) if read_is_near else ("NotMade", "Unknown", "InUse")
    return frozenset(key for key in proposal.changes if proposal.result(key) in doubted)


def _told(proposal: IndexedProposal, unmade: frozenset[Key]) -> FailedRun:
    reason, cause = _cause(proposal, unmade)
    if len(unmade) < len(proposal.changes):
        cause = f"{len(unmade):,} of {counted(len(proposal.changes), 'change')} not made: {cause}"
    at = proposal.runner_ended_at or format_time(proposal.moment)
    return FailedRun(proposal=proposal.name, at=at, reason=reason, message=clip(cause))


def _cause(proposal: IndexedProposal, unmade: frozenset[Key]) -> tuple[str, str]:
    started, succeeded = proposal.status.condition("Started"), proposal.status.condition("Succeeded")
    if proposal.outcome == "NotStarted":
        known = started is not None and started.reason != "Starting"
        why = f"{started.reason}: {started.message}" if started and known else "its pod ended, or was removed"
        return "NotStarted", f"the runner never started: {why}"
    if errors := proposal.status.execution.errors if proposal.status.execution else []:
        return "RunnerFailed", "; ".join(errors[:_ERRORS_TOLD]) + ("; …" if errors[_ERRORS_TOLD:] else "")
    if succeeded and succeeded.status == "False":
        how = "" if succeeded.reason in ("Error", "Reported") else f" ({succeeded.reason})"
        return "RunnerFailed", f"{succeeded.message}{how}, and reported no error"
    claim = "the runner reported success" if proposal.succeeded else "how the runner ended is not known"
    return "Unconverged", f"{claim}, and the read after it does not show the change to {show(min(unmade))}"

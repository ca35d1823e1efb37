"""What earlier executions mean for the next change to a resource."""

from collections.abc import Sequence
from typing import NamedTuple

from affidavit.api.observation import CLOCK_SKEW
from affidavit.api.policy import EvidenceSpec
from affidavit.api.times import parse_duration, parse_time
from affidavit.contract.changes import Change
from affidavit.contract.identity import Key, show
from affidavit.contract.wording import FLAP_STARTS
from affidavit.core.model.agenda import Clock, WorkItem
from affidavit.core.model.conditions import Why
from affidavit.core.model.evidence import View
from affidavit.core.model.inventory import Read
from affidavit.core.model.proposals import IndexedProposal
from affidavit.core.state.indexes import ProposalIndex
from affidavit.core.state.system import SystemState

FLAP_WINDOW = 3600.0
_MAX_BACKOFF = 300.0
JUDGED = ("Verified", "Unconverged")
AWAITING_READ = Why("AwaitingRead", "waiting for a read that began after the last change")


def milliseconds(moment: float) -> int:
    return round(moment * 1000)


def lag_of(state: SystemState, source: str) -> float:
    found = state.system.spec.source(source) if state.system else None
    return parse_duration(found.lag) if found else 0.0


def trusted(state: SystemState, proposal: IndexedProposal) -> EvidenceSpec:
    """The evidence settings that it froze. If all their sources were renamed or removed since, today's stand in."""
    frozen = proposal.spec.policy_ref.evidence
    if state.system is None or any(map(state.system.spec.source, frozen.sources)):
        return frozen
    policy = state.policies.get(proposal.policy)
    named = [name for name in policy.spec.evidence.sources if state.system.spec.source(name)] if policy else []
    polled = [each.name for each in state.system.spec.sources if each.mode == "Poll"]
    return frozen.model_copy(update={"sources": named or polled or frozen.sources})


def view_of(state: SystemState, proposal: IndexedProposal, clock: Clock) -> View:
    return View.of(state.evidence.inventories, trusted(state, proposal), proposal.target, clock)


def reflects(state: SystemState, read: Read, proposal: IndexedProposal) -> bool:
    """Whether a read must show all that an execution did."""
    if proposal.record is None or proposal.final_at is None:
        return not proposal.busy
    lag, final = lag_of(state, read.source), proposal.record.final_read
    if not lag and final and final.source == read.source:
        return read.began >= parse_time(final.read_at)
    return read.answers(milliseconds(proposal.final_at + lag)) or read.began >= proposal.final_at + lag + CLOCK_SKEW


def later_view(
    state: SystemState, view: View, proposals: Sequence[IndexedProposal], item: WorkItem, clock: Clock
) -> View | None:
    """The view without the sources that may still show the time before these executions. None if that is all.

    It asks for the read that is lacking, and has `item` decided again when one arrives.
    """
    behind = [(each, p) for each in view.trusted_reads for p in proposals if not reflects(state, each.read, p)]
    if not behind:
        return view
    state.agenda.awaiting_read.add(item)
    for each, proposal in behind:
        if proposal.final_at is not None:
            state.evidence.want_read(proposal.final_at + lag_of(state, each.read.source), clock)
    current = [each for each in view.trusted_reads if not any(each is late for late, _ in behind)]
    return view.only(current) if current else None


def next_start(proposals: ProposalIndex, proposal: IndexedProposal, clock: Clock) -> float:
    """Now, or just after the last start by a faster clock. Out of order, an earlier grant could outlive a term."""
    latest = max((tried[-1].moment for tried in map(proposals.by_resource.get, proposal.changes) if tried), default=0.0)
    return min(max(clock.now, latest + 0.001), clock.now + CLOCK_SKEW)


def being_changed(proposals: ProposalIndex, key: Key) -> Why | None:
    running = proposals.changing(key)
    return Why("InProgress", f"Proposal {running.name} is changing it", running.work_item) if running else None


def last_error(proposals: ProposalIndex, key: Key) -> str | None:
    """What the runner said of a resource, if the last execution that ended left it unconverged."""
    proposal = next((each for each in reversed(proposals.on(key)) if each.outcome in JUDGED), None)
    said = error_about(proposal, key) if proposal and key in proposal.unconverged else None
    return f"Proposal {proposal.name} failed: {said}" if proposal and said else None


def error_about(proposal: IndexedProposal, key: Key) -> str | None:
    """The runner's error for this resource, or else its first."""
    errors = proposal.status.execution.errors if proposal.status.execution else []
    return next((each for each in errors if each.startswith(f"{show(key)}: ")), errors[0] if errors else None)


class Past(NamedTuple):
    seed: str = ""
    """The idempotency seed to inherit."""
    unconverged: bool = False
    """The last execution did not bring about its change."""
    retry_at: float = 0.0
    flapping: bool = False


_NO_PAST = Past()


def past(state: SystemState, key: Key, change: Change, clock: Clock, *, first_pause: float) -> Past:
    # A last resort that failed during an outage must not delay the Expire that follows it.
    tried = [each for each in state.proposals.on(key) if each.action != "Extend" and not each.spec.last_resort]
    deleted = state.proposals.deleted_automatic.get(key, ())
    if not tried and not deleted:
        return _NO_PAST
    failures = []
    for proposal in reversed(tried):
        failed = proposal.outcome == "NotStarted" or key in proposal.unconverged
        if not failed or proposal.changes[key].operation != change.operation:
            break
        failures.append(proposal)
    last = next((each.changes[key] for each in failures if each.outcome != "NotStarted"), None)
    pause = min(first_pause * 2 ** min(len(failures) - 1, 10), _MAX_BACKOFF)
    automatic = sorted({*deleted, *filter(None, (each.automatic_start for each in tried))})
    return Past(
        seed=last.seed if last and last.after == change.after else "",
        unconverged=last is not None,
        retry_at=(failures[0].final_at or failures[0].ended_at) + pause if _still_failing(state, failures) else 0.0,
        flapping=len(automatic) >= FLAP_STARTS and not clock.reached(automatic[-FLAP_STARTS] + FLAP_WINDOW),
    )


def _still_failing(state: SystemState, failures: list[IndexedProposal]) -> bool:
    """Once a check has found the writer mended, a term must not sit out the rest of a long pause."""
    check = state.system and state.system.status.writer_check
    return bool(failures) and not (check and check.mended_at and parse_time(check.mended_at) > failures[0].moment)

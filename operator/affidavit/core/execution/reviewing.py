"""A Proposal that started in the mode Review, until people have decided on it."""

from affidavit.api.base import clip
from affidavit.api.record import Review
from affidavit.api.times import format_time, parse_duration
from affidavit.core.execution import approvals
from affidavit.core.model.agenda import Clock
from affidavit.core.model.conditions import Why, fact, write_status
from affidavit.core.model.effects import Step
from affidavit.core.model.proposals import IndexedProposal
from affidavit.core.state.system import NamespaceState

REVIEWED = "Reviewed"
"""The condition."""
DENIED = "ReviewDenied"


def conclude(namespace: NamespaceState, proposal: IndexedProposal, clock: Clock) -> list[Step]:
    """The verdict goes into the record, which outlives the Approvals and a restore."""
    if not proposal.awaits_review or proposal.record is None:
        return []
    if not namespace.guards_enforced:
        news = namespace.missing_guards and not proposal.record.review_unguarded
        return proposal.note(review_unguarded=True) if news else []
    tally, now = approvals.tally(namespace, proposal, clock), format_time(clock.now)
    if tally.denial:
        return proposal.note(review=Review(decision="Deny", by=[clip(tally.denial.spec.approver)], at=now))
    return [] if tally.lacking else proposal.note(review=Review(decision="Approve", by=tally.approvers[:64], at=now))


def report(namespace: NamespaceState, proposal: IndexedProposal, clock: Clock) -> list[Step]:
    if proposal.spec.mode != "Review" or proposal.started_at is None:
        return []
    tally, rules = approvals.tally(namespace, proposal, clock), proposal.spec.policy_ref.approval
    if denier := proposal.denied_on_review_by:
        comment = tally.denial and tally.denial.spec.comment
        why = Why(DENIED, f"{denier} denied it on review" + (f": {comment}" if comment else ""))
    elif proposal.review:
        why = Why(REVIEWED, f"approved on review by {', '.join(proposal.review.by)}")
    elif not proposal.awaits_review:
        why = Why("NotNeeded", "it changed nothing")
    else:
        due = proposal.started_at + parse_duration(rules.review_within)
        text = (
            f"it started unapproved, and has {tally.so_far} for its review, due by {format_time(int(due))}{tally.whom}"
        )
        why = Why("ReviewOverdue" if clock.reached(due) else "AwaitingReview", text)
    facts = [fact(REVIEWED, not (denier or proposal.awaits_review), why)]
    awaited = tally.awaited if proposal.awaits_review else []
    return write_status(proposal.obj, facts, clock.now, keep_others=True, awaited=awaited)

"""A Proposal's life, as one table."""

from typing import Any

from affidavit.api.base import clip
from affidavit.api.proposal import ENDED, Phase
from affidavit.api.times import format_time
from affidavit.core.model.blockers import blocked_by
from affidavit.core.model.conditions import Fact, Why, write_status
from affidavit.core.model.effects import Step
from affidavit.core.model.proposals import IndexedProposal

_UNSTARTED: set[Phase] = {"Pending", "Approved", "Denied", "Superseded", "NotStarted"}
_STARTED: set[Phase] = {"Running", "Verifying", "Held", "Verified", "Unconverged", "NotStarted"}
_CANCELLED: set[Phase] = {"Superseded"}  # only a sleeper, which then provably sent nothing

NEXT: dict[Phase | None, set[Phase]] = {
    None: _UNSTARTED | {"Verified", "Unconverged"},  # a restored Proposal takes its outcome from its record
    "Pending": _UNSTARTED,
    "Approved": _UNSTARTED | {"Running"},  # the commit
    "Running": _STARTED | _CANCELLED,
    "Held": _STARTED | _CANCELLED,
    "Verifying": {"Verifying", "Held", "Verified", "Unconverged"},
    **{phase: {phase} for phase in ENDED},
}


def move(proposal: IndexedProposal, to: Phase, why: Why, facts: list[Fact], now: float, **fields: Any) -> list[Step]:
    """Like every status write, this one fails if the Proposal has changed, so only one of two rival moves is made."""
    if to not in NEXT[proposal.phase]:
        raise ValueError(f"Proposal {proposal.name} cannot go from {proposal.phase} to {to}")
    if to in ENDED and not proposal.ended:
        fields["ended_at"] = format_time(now)
    fields["blocked_by"] = None if to in ENDED else blocked_by(proposal.obj, why)
    return write_status(proposal.obj, facts, now, keep_others=True, phase=to, message=clip(why.message), **fields)

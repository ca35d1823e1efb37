"""A Proposal's life, as one table."""

from collections.abc import Iterable
from typing import Any

from affidavit.api.base import clip
from affidavit.api.proposal import ENDED, Phase
from affidavit.api.times import format_time
from affidavit.core.model.conditions import Fact, write_status
from affidavit.core.model.effects import Step
from affidavit.core.model.proposals import IndexedProposal

_UNSTARTED: set[Phase] = {"Pending", "Approved", "Denied", "Superseded", "NotStarted"}
_STARTED: set[Phase] = {"Running", "Verifying", "Held", "Verified", "Unconverged", "NotStarted"}

NEXT: dict[Phase | None, set[Phase]] = {
    None: _UNSTARTED | {"Verified", "Unconverged"},  # a restored Proposal takes its outcome from its record
    "Pending": _UNSTARTED,
    "Approved": _UNSTARTED | {"Running"},  # the commit
    "Running": _STARTED,
    "Held": _STARTED,
    "Verifying": {"Verifying", "Held", "Verified", "Unconverged"},
    **{phase: {phase} for phase in ENDED},
}


def move(
    proposal: IndexedProposal, phase: Phase, message: str, facts: Iterable[Fact], now: float, **fields: Any
) -> list[Step]:
    """Like every status write, this one fails if the Proposal has changed, so only one of two rival moves is made."""
    if phase not in NEXT[proposal.phase]:
        raise ValueError(f"Proposal {proposal.name} cannot go from {proposal.phase} to {phase}")
    if phase in ENDED and not proposal.ended:
        fields["ended_at"] = format_time(now)
    return write_status(proposal.obj, facts, now, keep_others=True, phase=phase, message=clip(message), **fields)

"""Objects that cannot be read, or on which a decision failed: each says so in its own status."""

from typing import Any, NamedTuple

from affidavit.api.base import Json, Metadata, Object, Status
from affidavit.api.kinds import KINDS
from affidavit.api.proposal import Proposal
from affidavit.contract.defects import cause_of
from affidavit.core.model import salvage
from affidavit.core.model.blockers import blocked_by
from affidavit.core.model.conditions import Why, fact, readiness, write_status
from affidavit.core.model.effects import Step

UNREADABLE = "Unreadable"
INTERNAL_ERROR = "InternalError"
SALVAGED = "Salvaged"
TRY_AGAIN_AFTER = 30.0
"""After a defect of ours, or of a driver."""

_IDENTIFYING = ("name", "namespace", "uid", "resourceVersion", "generation")


class Unreadable(NamedTuple):
    shell: Object
    """Its metadata and conditions, which is enough to write to its status."""
    cause: str

    @staticmethod
    def of(raw: Json, cause: str) -> "Unreadable | None":
        """None for a kind that has no status of ours."""
        kind = KINDS.get(raw["kind"])
        if kind is None or "status" not in kind.model_fields or raw["kind"] == "Finding":
            return None
        identifying = {name: value for name, value in raw["metadata"].items() if name in _IDENTIFYING}
        metadata = Metadata.model_validate(identifying)
        status = Status.model_validate(salvage.readable(Status, raw.get("status"))[0])
        return Unreadable(kind.model_construct(metadata=metadata, status=status), cause)

    def tell(self, now: float) -> list[Step]:
        return _not_ready(self.shell, Why(UNREADABLE, f"it cannot be read: {self.cause}"), now)


def failed_on(owner: Object | None, error: Exception, now: float) -> list[Step]:
    why = Why(INTERNAL_ERROR, f"the operator failed on it, and will try again: {cause_of(error)}")
    return _not_ready(owner, why, now) if owner else []


def of_proposal(proposal: Proposal, garbled: str | None, now: float) -> list[Step]:
    """A Proposal has a Ready condition only once something was wrong with it. That it was salvaged stays true."""
    ready = proposal.status.condition("Ready")
    if garbled and not (ready and ready.reason == SALVAGED):
        return _not_ready(proposal, Why(SALVAGED, f"its terms stand, but this could not be read: {garbled}"), now)
    if ready is None or ready.reason not in (UNREADABLE, INTERNAL_ERROR):
        return []
    return write_status(proposal, readiness(None, Why("Recovered", "it is handled again")), now, keep_others=True)


def _not_ready(owner: Any, why: Why, now: float) -> list[Step]:
    """Only a Proposal keeps its other conditions, which are its history. Another kind's would seem current."""
    kind = type(owner).__name__
    facts = readiness(why, why, stalled=kind != "Proposal")
    facts += [fact("Converged", None, why)] if kind == "DesiredState" else []
    if kind == "Proposal":
        return write_status(owner, facts, now, keep_others=True)
    return write_status(owner, facts, now, blocked_by=blocked_by(owner, why))

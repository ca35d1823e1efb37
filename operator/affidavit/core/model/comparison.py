"""What a comparison comes to: differences for Findings, and planned changes for Proposals."""

from dataclasses import dataclass, field
from typing import Any, Literal

from affidavit.api.finding import Reason
from affidavit.api.proposal import Escalation
from affidavit.contract.changes import Change
from affidavit.contract.identity import Key
from affidavit.core.model.conditions import Why
from affidavit.core.model.evidence import Unknown
from affidavit.core.model.inventory import Read
from affidavit.core.model.policies import Policy
from affidavit.core.model.proposals import IndexedProposal, ProposalKey

PRESENT, ABSENT = "Present", "Absent"

Verb = Literal["create", "update", "delete", "prune"]


@dataclass(slots=True, eq=False)
class PlannedChange:
    """A change that would remove a difference. It ends up either blocked, or with the key of its Proposal."""

    key: Key
    policy: Policy
    verb: Verb
    change: Change
    read: Read
    blocked: Why | None = None
    proposal_key: ProposalKey | None = None
    escalation: Escalation | None = None


@dataclass(slots=True)
class Difference:
    """One thing that is not as wanted, or not known."""

    key: Key
    reason: Reason
    field: str | None = None
    desired: Any = None
    observed: Any = None
    read: Read | None = None
    message: str | None = None
    planned: PlannedChange | None = None
    on: tuple[str, str] | None = None
    """As in Why."""

    @staticmethod
    def of(key: Key, unknown: Unknown, field: str | None, desired: Any) -> "Difference":
        return Difference(key, unknown.reason, field, desired, None, unknown.read, unknown.message, on=unknown.why.on)

    @staticmethod
    def before(
        planned: PlannedChange, reason: Reason, desired: str, observed: str, obstacle: Why | None
    ) -> "Difference":
        """In a resource's existence, which the change would remove but for the obstacle."""
        cause = obstacle.message if obstacle else None
        return Difference(planned.key, reason, None, desired, observed, planned.read, cause, planned)


@dataclass
class Draft:
    """The changes that one Proposal would freeze."""

    changes: dict[Key, Change] = field(default_factory=dict)
    reads: dict[str, Read] = field(default_factory=dict)
    escalation: Escalation | None = None
    last_resort: bool = False
    ends: list[str] = field(default_factory=list)
    matches: dict[str, bool] = field(default_factory=dict)
    """By the UID of a Proposal: whether that one holds these changes."""


@dataclass
class Comparison:
    differences: list[Difference] = field(default_factory=list)
    changes: list[PlannedChange] = field(default_factory=list)
    drafts: dict[ProposalKey, Draft] = field(default_factory=dict)
    undecided: set[Key] = field(default_factory=set)
    """Resources about which nothing can be decided for now, for lack of evidence or because they are being changed."""
    changing: set[str] = field(default_factory=set)
    """The Proposals that are at work on them."""
    lapsed: set[Key] = field(default_factory=set)
    """Claims outside their time, or denied on review."""
    denial: IndexedProposal | None = None
    """The Proposal whose denial on review stands against some of them."""
    early: int = 0
    live: int = 0
    unconfirmed: bool = False
    """A live claim is not known to be met under this DesiredState's own authority."""

"""The Approval kind."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from affidavit.api.base import Model, Object, Ref, Status, UidRef
from affidavit.api.scalars import Message, Name, Text, Word
from affidavit.api.schema import IMMUTABLE, READY_COLUMNS, SET, Column

Decision = Literal["Approve", "Deny"]


class ApprovalSpec(Model):
    proposal_ref: UidRef
    """The Proposal."""
    digest: Name
    """Its spec.digest."""
    policy_ref: Ref
    """Its policy, on which the approver has the verb `approve`."""
    approver: Annotated[Text, Field(min_length=1)]
    """The user name of whoever decided."""
    decision: Decision
    """A denial before the start wins."""
    comment: Message | None = None
    """The approver's own words."""
    groups: Annotated[list[Text], Field(max_length=256), SET] = []
    """Groups that the approver is in, for the policy's `approval.require`. A guard checks each."""
    requirement: Word | None = None
    """For one that the operator made of an annotation: the entry of `approval.require` that its slot named."""


class Approval(Object):
    """One identity's permanent decision on one Proposal."""

    plural: ClassVar[str] = "approvals"
    selectable = (".spec.proposalRef.name",)
    columns = (
        Column("Proposal", ".spec.proposalRef.name"),
        Column("Approver", ".spec.approver"),
        Column("Decision", ".spec.decision"),
        *READY_COLUMNS,
    )

    spec: Annotated[ApprovalSpec, IMMUTABLE]
    """The decision."""
    status: Status = Field(default_factory=Status)
    """Whether it counts."""

"""The Finding kind."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from affidavit.api.base import Model, Object, Ref, Status
from affidavit.api.scalars import Id, Label, Message, Time, Word
from affidavit.api.schema import SET, SYSTEM_COLUMN, Column, condition_column

MAX_LISTED = 50

Lack = Literal[
    "Unmanaged",
    "NoEvidence",
    "WrongTarget",
    "Stale",
    "AmbiguousIdentity",
    "IncompleteCoverage",
    "MeaningMismatch",
    "Unknown",
    "Unreadable",
    "Unsupported",
    "SourcesDisagree",
]
"""The ways in which evidence can fall short, in the order in which they are checked."""

Reason = Literal["Missing", "Mismatch", "Unwanted", "Unexpected", "Expired", "Conflict", "PolicyViolation", Lack]


class Subject(Model):
    kind: Literal["DesiredState", "ChangePolicy"]
    """The kind of the subject."""
    name: Label
    """Its name."""


class FoundResource(Model):
    type: Label
    """The resource type."""
    id: Id
    """Its identity."""
    field: Word | None = None
    """The field in question. Unset where the resource's existence is."""
    desired: Any = None
    """The wanted value, or Present or Absent."""
    observed: Any = None
    """The value that was read, or Present or Absent."""
    source: Label | None = None
    """The source that read it."""
    read_at: Time | None = None
    """When that read began. Later reads that show the same do not change it."""
    message: Message | None = None
    """Further detail."""


class FindingSpec(Model):
    system_ref: Ref
    """The ExternalSystem."""
    subject: Subject
    """What the Finding is about."""
    reason: Reason
    """The condition that holds."""
    count: int
    """How many resources it holds for; for NoEvidence, WrongTarget and Stale, how many sources."""
    message: Message
    """The same, for people."""
    resources: Annotated[list[FoundResource], Field(max_length=MAX_LISTED)] = []
    """The first 50 of them. `affidavit diff` shows all."""
    sources: Annotated[list[Label], Field(max_length=16), SET] = []
    """The sources, where the condition befalls whole sources."""


class Finding(Object):
    """One condition that holds now. The operator recomputes it, and deletes it when it no longer holds."""

    plural: ClassVar[str] = "findings"
    columns = (
        SYSTEM_COLUMN,
        Column("Subject", ".spec.subject.name"),
        Column("Reason", ".spec.reason"),
        Column("Count", ".spec.count", "integer"),
        condition_column("Actionable", "Actionable"),
        condition_column("Why", "Actionable", "reason"),
        Column("Message", ".spec.message", wide=True),
    )

    spec: FindingSpec
    """What was found."""
    status: Status = Field(default_factory=Status)
    """Whether it leads to a Proposal."""

"""The Observation kind."""

from collections.abc import Mapping
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from affidavit.api.base import Json, Model, Object, Ref
from affidavit.api.scalars import Id, Label, Message, Name, Text, Time, Word
from affidavit.api.schema import IMMUTABLE, SET, SYSTEM_COLUMN, Column, must_hold, rule
from affidavit.api.system import MAX_HOLDS

Gap = Literal["Unknown", "Unreadable", "Unsupported"]
CoverageState = Literal["Complete", "Partial", "Failed", "Excluded"]
WorkState = Literal["Terminal", "Active", "Unknown"]

MAX_ITEMS = 10_000
CLOCK_SKEW = 30.0
"""How far a source's clock may be from the operator's. A read that is dated further ahead is no evidence."""
MAX_PAGES = 4096
MAX_COVERAGE = 4096


class Meaning(Model):
    type: Label
    """The resource type."""
    field: Word
    """The field."""
    meaning: Word
    """What this source measures in it."""


class Coverage(Model):
    type: Label
    """The resource type."""
    scope: Id = {}
    """Values of some id keys. Empty means all of the type. Where scopes overlap, the narrowest decides."""
    state: CoverageState
    """Only Complete shows that something is absent. Excluded is a scope that the source leaves out on purpose."""
    message: Message | None = None
    """Why it is not Complete."""
    only_odd_ids: bool | None = None
    """Listed to its end, but for ids that cannot be stored. It still shows that an id in ASCII is absent."""

    def shows_absence(self, identity: Mapping[str, str]) -> bool:
        """An id in another encoding could be any that is not ASCII, such as café in Latin-1."""
        odd = self.state == "Partial" and self.only_odd_ids
        return self.state == "Complete" or bool(odd and all(value.isascii() for value in identity.values()))


class ObservedItem(Model):
    type: Label
    """The resource type."""
    id: Id
    """The values of all its id keys."""
    uid: Text | None = None
    """The system's own identifier, which survives a rename."""
    fields: Json = Field(default_factory=dict)
    """The values that were read."""
    gaps: Annotated[dict[str, Gap], Field(max_length=64)] = Field(default_factory=dict)
    """The fields that have no value, each with the reason."""


class ExecutionState(Model):
    proposal: Name
    """The proposal of an entry in the system's status.holds."""
    state: WorkState
    """Whether any of its work remains in the system, as asked before the state was read."""


class ObservationSpec(Model):
    model_config = must_hold(
        rule(
            "has(self.readAt) || !(has(self.coverage) || has(self.pages) || has(self.executions))",
            "readAt is required, except in a page, which holds only items",
        ),
        rule(
            "has(self.readAt) || !(has(self.factCoverage) || has(self.factPages))",
            "readAt is required, except in a page, which holds only facts",
        ),
    )

    system_ref: Annotated[Ref, IMMUTABLE]
    """The ExternalSystem."""
    source: Annotated[Label, IMMUTABLE]
    """The source that read."""
    target: Text | None = None
    """A fingerprint of the system that was read. A read that reached nothing has none, and shows nothing."""
    login: Text | None = None
    """The account under which the source read. A runner can then refuse a change that would lock it out."""
    version: Annotated[int, Field(ge=0)] | None = None
    """The system's major version, where a driver's types depend on it. A read that reached nothing repeats the last."""
    read_at: Time | None = None
    """When the read began. An Observation without it is a page, and counts only where a head names it."""
    observed_read_request: Annotated[int, Field(ge=0)] | None = None
    """The system's status.readRequest, as seen before the read began."""
    meanings: Annotated[list[Meaning], Field(max_length=4096)] = []
    """What the source measures, for each field whose type declares a meaning."""
    coverage: Annotated[list[Coverage], Field(max_length=MAX_COVERAGE)] = []
    """How much of the system the read covered."""
    items: Annotated[list[ObservedItem], Field(max_length=MAX_ITEMS)] = []
    """What was there."""
    pages: Annotated[list[Name], Field(max_length=MAX_PAGES), SET] = []
    """The Observations that hold the further items. This one counts once all of them exist."""
    facts: Annotated[list[ObservedItem], Field(max_length=MAX_ITEMS)] = []
    """What was there but is no managed resource, such as the tables that grants refer to. Their types are their own."""
    fact_coverage: Annotated[list[Coverage], Field(max_length=MAX_COVERAGE)] = []
    """Which facts the read covered. Only Complete shows that an object does not exist."""
    fact_pages: Annotated[list[Name], Field(max_length=MAX_PAGES), SET] = []
    """The Observations that hold the further facts. This one counts once all of them exist."""
    executions: Annotated[list[ExecutionState], Field(max_length=MAX_HOLDS)] = []
    """Whether work remains, for each held execution."""


class Observation(Object):
    """What one source read, when, and how much of the system it covered."""

    plural: ClassVar[str] = "observations"
    short_names = ("obs",)
    columns = (
        SYSTEM_COLUMN,
        Column("Source", ".spec.source"),
        Column("Read", ".spec.readAt", "date"),
        Column("Failed", '.spec.coverage[?(@.state=="Failed")].message'),
        Column("Partial", '.spec.coverage[?(@.state=="Partial")].message'),
        Column("Target", ".spec.target", wide=True),
    )

    spec: ObservationSpec
    """The evidence. Only its source writes it."""

"""The ChangePolicy kind."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from affidavit.api.base import Model, Object, Ref, Status
from affidavit.api.scalars import LABEL_PATTERN, Duration, Id, Label, Message, Text, Time, Word
from affidavit.api.schema import IMMUTABLE, READY_COLUMNS, SET, SYSTEM_COLUMN, Column

Mode = Literal["Report", "Approve", "Review", "Auto"]
"""From the strictest to the laxest."""
ANY_TYPE = "*"


class Selector(Model):
    type: Annotated[str, Field(min_length=1, max_length=63, pattern=f"{LABEL_PATTERN}|^[*]$")]
    """The type of the resources. `*` is each type that has every key of `id`."""
    id: Id = {}
    """Glob patterns (`*`, `?`, `[abc]`) on id keys. All must match; a key that is left out matches anything."""


class EvidenceSpec(Model):
    sources: Annotated[list[Label], Field(min_length=1, max_length=16), SET]
    """The sources whose Observations decide."""
    max_age: Duration = "5m"
    """How long a read counts after it began."""


class Modes(Model):
    create: Mode = "Report"
    """For what is wanted and absent, or wanted beyond its approved term."""
    update: Mode = "Report"
    """For a managed field that differs."""
    delete: Literal["Report", "Approve", "Auto"] = "Report"
    """For what is present despite `ensure: Absent`."""
    prune: Literal["Ignore", "Report", "Approve", "Auto"] = "Report"
    """For what is matched, present and claimed by no DesiredState."""

    @property
    def has_review(self) -> bool:
        return "Review" in (self.create, self.update)


class Validation(Model):
    expression: Annotated[str, Field(min_length=1, max_length=4096)]
    """A CEL expression over `resource`, `requester`, `offer` and `justification` that must be true."""
    message: Message | None = None
    """What the requester is told otherwise."""


class Requirement(Model):
    # The name ends an annotation's key, which may have 63 characters.
    name: Annotated[str, Field(min_length=1, max_length=40, pattern=LABEL_PATTERN)]
    """What people call it, and the slot of its annotation."""
    groups: Annotated[list[Text], Field(max_length=16)] = []
    """The approver must be in one of these, as the API server knows them."""


Requirements = Annotated[list[Requirement], Field(max_length=16)]


class Window(Model):
    kind: Literal["Allow", "Deny"]
    """Nothing starts inside a Deny window, nor outside the Allow ones if there are any."""
    schedule: Annotated[str, Field(max_length=256)]
    """When it begins: a cron expression of five fields."""
    duration: Duration
    """How long it lasts, in elapsed time."""
    time_zone: Word = "UTC"
    """The zone of the schedule, such as Europe/Berlin."""


class ApprovalRules(Model):
    quorum: Annotated[int, Field(ge=1, le=16)] = 1
    """How many distinct identities must approve."""
    expires_after: Duration = "24h"
    """How long an approval counts after the decision."""
    exclude_requester: bool = False
    """The requester's own approval does not count. A DesiredState without a requester cannot then be approved."""
    require: Requirements = []
    """Each entry needs an approver of its own."""
    review_within: Duration = "24h"
    """In the mode Review: how long after the start the review is overdue."""

    @property
    def people(self) -> int:
        """How many must approve, at the least."""
        return max(self.quorum, len(self.require))


class PolicySpec(Model):
    system_ref: Annotated[Ref, IMMUTABLE]
    """The ExternalSystem."""
    match: Annotated[list[Selector], Field(min_length=1, max_length=64)]
    """The resources that the policy manages."""
    exclude: Annotated[list[Selector], Field(max_length=64)] = []
    """Exceptions to `match`."""
    fields: Annotated[list[Word], Field(max_length=64), SET] | None = None
    """The fields that it manages. Unset means all."""
    priority: int = 0
    """Among the policies that match a resource, the highest decides. A tie is a Conflict."""
    evidence: EvidenceSpec
    """The evidence that it trusts."""
    modes: Modes = Field(default_factory=Modes)
    """What follows from each kind of difference."""
    validations: Annotated[list[Validation], Field(max_length=32)] = []
    """Conditions on every claim."""
    max_duration: Duration | None = None
    """Makes an expiry compulsory, and no further away than this."""
    max_total_duration: Duration | None = None
    """Makes an expiry compulsory, and bounds a term with all its extensions."""
    approval: ApprovalRules = Field(default_factory=ApprovalRules)
    """Who must agree."""
    max_changes: Annotated[int, Field(ge=0)] = 100
    """More Auto changes than this at once, for one DesiredState or by pruning, need approval."""
    prune_after: Duration = "5m"
    """How long a resource must stay unexpected before it is pruned."""
    suspend: bool = False
    """Starts nothing under this policy. Terms still end."""
    windows: Annotated[list[Window], Field(max_length=16)] = []
    """When changes may start. Terms end at any time."""
    notify: Annotated[list[Word], Field(max_length=16), SET] = []
    """The chart's named webhooks that hear of its Proposals."""
    revoke: bool = False
    """Admits no claim that a resource be present, ends every term, and prunes as firmly as a term ends."""


class PolicyStatus(Status):
    opens_at: Time | None = None
    """While its windows let nothing start: the earliest time at which they may."""


class ChangePolicy(Object):
    """The resources and fields that may be changed, the evidence to trust, and who must agree."""

    plural: ClassVar[str] = "changepolicies"
    short_names = ("cpol",)
    name_is_label = True
    stores_defaults = True
    columns = (
        SYSTEM_COLUMN,
        *(Column(mode.title(), f".spec.modes.{mode}") for mode in ("create", "update", "delete", "prune")),
        *READY_COLUMNS,
    )

    spec: PolicySpec
    """The boundary and the rules within it."""
    status: PolicyStatus = Field(default_factory=PolicyStatus)
    """Whether the policy is in force."""

"""The Proposal kind."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from affidavit.api.base import Json, Model, Object, Status, UidRef
from affidavit.api.desired import MAX_ENTRIES, MAX_RESOURCES, Justification
from affidavit.api.origin import Origin, SealedSecret
from affidavit.api.policy import ApprovalRules, EvidenceSpec, Requirements
from affidavit.api.scalars import Duration, ForEach, Id, Label, Message, Name, Text, Time, Word
from affidavit.api.schema import IMMUTABLE, SET, SYSTEM_COLUMN, Column, keyed_by
from affidavit.api.system import RunnerPod, TypeSpec

Action = Literal["Apply", "Extend", "Prune", "Expire"]
Escalation = Literal["MaxMode", "MaxChanges", "FollowUp", "Flapping", "Unreviewable"]
Operation = Literal["Create", "Update", "Delete", "Extend"]
Phase = Literal[
    "Pending",
    "Approved",
    "Running",
    "Verifying",
    "Held",
    "Verified",
    "Unconverged",
    "NotStarted",
    "Denied",
    "Superseded",
]
Result = Literal["Made", "Found", "NotMade", "InUse", "Unknown"]
"""What a runner says of one change.

Made: it wrote. Found: the system was so already, or the resource to create stood there, and it wrote nothing.
NotMade: nothing was sent, or the system refused. InUse: it is undone, but an open session can still use it.
"""
ENDED: frozenset[Phase] = frozenset({"Verified", "Unconverged", "NotStarted", "Denied", "Superseded"})
UNSETTLED = "status.phase!=Verified,status.phase!=Superseded,status.phase!=Denied"
"""A field selector for the Proposals that wait, run or have failed."""


class Undo(Model):
    remove: bool = False
    """The resource is removed."""
    restore: Json = {}
    """These values are put back."""


class ChangeGroup(Model):
    operation: Operation
    """What is done. Extend changes nothing outside: it moves the end of a term."""
    type: Label
    """The resource type."""
    id: Id = {}
    """The id keys that all resources of the group share."""
    for_each: ForEach = {}
    """The other id keys. The group stands for every combination."""
    before: Json = {}
    """The values that the runner must find."""
    after: Json = {}
    """The values that it leaves."""
    expires_at: Time | None = None
    """When the change is undone."""
    duration: Duration | None = None
    """How long after the start it is undone. With expiresAt, the earlier wins."""
    undo: Undo | None = None
    """What happens at the end of the term. On an Extend without an expiry: what no longer happens."""
    key: Word
    """The seed of each change's idempotency key. A change that follows up an unconverged one inherits it."""
    entry: Name | None = None
    """The name of the DesiredState's entry."""
    depends_on: Annotated[list[Name], Field(max_length=MAX_ENTRIES), SET] = []
    """The entries whose changes must succeed first."""
    justification: Justification | None = None
    """The entry's own justification."""
    uid: Text | None = None
    """The system's own identifier of the one resource, where the change is bound to it."""
    precaution: bool | None = None
    """For Expire: the undo is sent as it was approved, whatever a read shows, since a session or the id may hide."""
    sealed: bool | None = None
    """The runner gives it a new secret, and seals that to the recipient of the request."""
    not_before: Time | None = None
    """For a sleeper: the approved end, which its runner waits for."""


class FrozenPolicy(Model):
    name: Label
    """The policy under which the changes are made; for Expire, under which they were granted."""
    hash: Word
    """A hash of its spec, without `suspend`, `windows` and `notify`."""
    evidence: EvidenceSpec
    """Its evidence settings. They also govern the end of any term."""
    approval: ApprovalRules
    """Its approval rules."""
    revoke: bool | None = None
    """It has `revoke`, so a Prune takes as much as it can and ends sessions, as an Expire does."""


class FrozenRunner(RunnerPod):
    builtin_image: Text
    """Affidavit's own image at the time. It runs where `image` is unset, and as the init container otherwise."""
    script_digest: Name | None = None
    """A hash of the scripts in configMapRef."""
    driver: Label
    """The system's driver."""
    config: Json = {}
    """The system's driver settings."""
    types: Annotated[list[TypeSpec], Field(max_length=64), keyed_by("name")] = []
    """The system's declared types."""


class EvidenceRef(Model):
    source: Label
    """The source."""
    read_at: Time
    """When its read began."""
    login: Text | None = None
    """The account under which it read, if it said."""


class ProposalSpec(Model):
    action: Action
    """Apply follows a DesiredState, Extend moves a term's end, Prune removes the unexpected, Expire ends terms."""
    system_ref: UidRef
    """The ExternalSystem. A Proposal frozen for another UID never starts."""
    target: Text
    """The fingerprint that the runner must find."""
    policy_ref: FrozenPolicy
    """The ChangePolicy."""
    desired_state_ref: UidRef | None = None
    """The DesiredState, for Apply and Extend."""
    ends: Annotated[list[Name], Field(max_length=MAX_RESOURCES), SET] = []
    """For Expire: the Proposals whose terms it ends."""
    mode: Literal["Approve", "Review", "Auto"]
    """Whether people decide before the start, afterwards, or not at all."""
    escalation: Escalation | None = None
    """Why it needs approval although the policy says Auto or Review."""
    runner: FrozenRunner | None = None
    """What will run. Extend runs nothing."""
    undo_runner: FrozenRunner | None = None
    """For Extend: the runner of that time, which ends its terms if the system has none by then."""
    requester: Text | None = None
    """Who asked."""
    justification: Justification | None = None
    """Why."""
    request: Origin | None = None
    """The AccessRequest that its DesiredState was derived from."""
    changes: Annotated[list[ChangeGroup], Field(min_length=1, max_length=MAX_RESOURCES)]
    """The changes, with like ones grouped."""
    partial: bool = False
    """Not all changes fitted. The rest follow in further Proposals."""
    last_resort: bool = False
    """For Expire: it waited long enough for evidence or for a held Proposal. Only a read closes its terms."""
    not_before: Time | None = None
    """For Expire: it is a sleeper, whose runner starts ahead. This is the earliest notBefore of its changes."""
    digest: Name
    """SHA-256 over the stored spec, without digest, evidence, summary and count. An Approval names it."""
    evidence: Annotated[list[EvidenceRef], Field(max_length=16), keyed_by("source")] = []
    """The reads that the changes were derived from."""
    summary: Message = ""
    """The changes in a few words."""
    count: int = 0
    """How many changes there are."""


class Execution(Model):
    started_at: Time
    """When the Proposal was committed. Its terms begin then."""
    pod: Name | None = None
    """The one pod that may run it. Other Proposals may share that pod."""
    pod_uid: Annotated[Name | None, Field(alias="podUID")] = None
    """That pod's UID."""
    approvers: Annotated[list[Text], Field(max_length=64), SET] = []
    """The identities whose approval it started on."""
    runner_ended_at: Time | None = None
    """When the runner was known to have ended."""
    exited_at: Time | None = None
    """When it ended by its node's clock, to the second. The operator may have been down then."""
    exit_code: int | None = None
    """The runner's exit code. In a pod that it shares, 0 or 1 by its own result."""
    errors: Annotated[list[Message], Field(max_length=32)] = []
    """The errors that the runner reported."""
    answered: bool = False
    """The runner reported that the system answered every request that it sent."""
    operations: Annotated[list[Text], Field(max_length=64)] = []
    """Operations that the runner left running in the system."""
    results: dict[str, str] = {}
    """What the runner said of the changes: for Made, Found, NotMade and InUse, their positions. Others are unknown."""
    uids: dict[str, str] = {}
    """By position: the system's own identifiers of what the runner made, as far as its report had room."""
    sealed_secret: SealedSecret | None = None
    """The secret of its sealed change, which only the requester can open."""


class ProposalStatus(Status):
    phase: Phase | None = None
    """The conditions in one word."""
    message: Message | None = None
    """What it waits for, or how it ended."""
    attempt: int = 0
    """Raised when a Job or hold is given up before the start, so that neither can be used afterwards."""
    approved_at: Time | None = None
    """When it was first seen to have its authority."""
    awaited: Requirements = []
    """The entries of `approval.require` for which one more approver would help."""
    opens_at: Time | None = None
    """If its policy's windows have held it back: until when."""
    execution: Execution | None = None
    """Set once, by the commit."""
    ended_at: Time | None = None
    """When it reached its last phase."""


class Proposal(Object):
    """Frozen changes, the evidence behind them, and the record of their one execution."""

    plural: ClassVar[str] = "proposals"
    short_names = ("prop",)
    selectable = (*Object.selectable, ".spec.mode", ".status.phase", ".status.blockedBy.reason")
    columns = (
        SYSTEM_COLUMN,
        Column("Action", ".spec.action"),
        Column("Phase", ".status.phase"),
        Column("Changes", ".spec.summary"),
        Column("Requester", ".spec.requester", wide=True),
        Column("Message", ".status.message", wide=True),
    )

    spec: Annotated[ProposalSpec, IMMUTABLE]
    """What would be done. It never changes."""
    status: ProposalStatus = Field(default_factory=ProposalStatus)
    """What has become of it."""

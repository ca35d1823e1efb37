"""The AccessRequest kind."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from affidavit.api import names
from affidavit.api.base import Json, Model, Object, Status
from affidavit.api.desired import FailedRun, Justification
from affidavit.api.offer import Connection
from affidavit.api.origin import Recipient, SealedSecret
from affidavit.api.scalars import Duration, Label, Name, Time, Word
from affidavit.api.schema import IMMUTABLE, READY_COLUMNS, SET, Column, must_hold, rule

RequestPhase = Literal["Invalid", "Pending", "Granted", "Ending", "Ended", "Denied", "Refused"]
OVER: frozenset[RequestPhase | None] = frozenset({"Ended", "Denied", "Refused"})
"""Nothing leads out of these."""


class OfferRef(Model):
    name: Label
    """The Offer's name."""
    namespace: Label | None = None
    """Its namespace, if that is not the request's."""

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name


class RequestSpec(Model):
    model_config = must_hold(
        rule("!has(self.duration) || !self.duration.matches('^(0[.0]*[a-z]+)+$')", "duration must be above zero")
    )

    offer_ref: Annotated[OfferRef, IMMUTABLE]
    """The Offer."""
    parameters: Json = {}
    """A value for each of the Offer's parameters, or a list of values where it takes several."""
    duration: Duration | None = None
    """For how long, from the start of the grant. Unset, the Offer's default. Only this can be changed later."""
    justification: Justification | None = None
    """Why. Approvers and auditors see it."""
    recipient: Recipient | None = None
    """The requester's public key, to which a password or token is sealed."""


class RequestStatus(Status):
    phase: RequestPhase | None = None
    """The conditions in one word."""
    desired_state: Name | None = None
    """The DesiredState that was derived from it, in the Offer's namespace."""
    proposals: Annotated[list[Name], Field(max_length=16), SET] = []
    """Its open Proposals there, and any whose denial stands."""
    duration: Duration | None = None
    """The duration in force. A longer one that is asked for counts once it is granted."""
    granted_at: Time | None = None
    """When its term began."""
    expires_at: Time | None = None
    """When the access ends."""
    ended_at: Time | None = None
    """When it reached its last phase."""
    last_failure: FailedRun | None = None
    """The last run that failed, while what it did not make is still wanted."""
    driver: Word | None = None
    """The system's driver, which decides the variables that `affidavit connect` sets."""
    connection: Connection | None = None
    """Where to connect."""
    login: Word | None = None
    """The name to log in with."""
    sealed_secret: SealedSecret | None = None
    """The password or token, in the ASCII armour of age. Only the recipient's private key opens it."""


class AccessRequest(Object):
    """One person's request for what an Offer gives. Deleting it ends the access."""

    plural: ClassVar[str] = "accessrequests"
    short_names = ("areq",)
    selectable = ()
    columns = (
        Column("Offer", ".spec.offerRef.name"),
        Column("Requester", r".metadata.annotations.affidavit\.dev/requested-by"),
        Column("Phase", ".status.phase"),
        *READY_COLUMNS[1:],
        Column("Expires", ".status.expiresAt"),
    )

    spec: RequestSpec
    """What is asked for."""
    status: RequestStatus = Field(default_factory=RequestStatus)
    """All that the requester needs to know."""

    @property
    def requester(self) -> str:
        return self.metadata.annotations.get(names.REQUESTED_BY, "")

    @property
    def offer_namespace(self) -> str:
        return self.spec.offer_ref.namespace or self.metadata.namespace

    @property
    def offer(self) -> OfferRef:
        return OfferRef(name=self.spec.offer_ref.name, namespace=self.offer_namespace)

    @property
    def first_uid(self) -> str:
        """A restore gives it a new UID, and keeps this."""
        return self.metadata.annotations.get(names.FIRST_UID) or self.metadata.uid

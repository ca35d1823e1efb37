"""What a DesiredState, and each of its Proposals, keeps of the AccessRequest that it was derived from."""

from typing import Annotated

from pydantic import Field

from affidavit.api.base import Model
from affidavit.api.offer import MAX_VALUES, Connection
from affidavit.api.scalars import Duration, Id, Label, Name, Text, Word
from affidavit.api.schema import rule, schema

DERIVED_NAME = "--request-[0-9a-f]{12}$"
"""The form of name that is reserved for derived DesiredStates. A bare hash will not do: scan and build write those."""
A_RECIPIENT = "an age public key: age1 and 58 more letters and digits, as `age-keygen -y` prints it"
MAX_SEALED = 3000

Recipient = Annotated[
    str,
    Field(max_length=128),
    schema(validations=[rule("self.matches('^age1[02-9ac-hj-np-z]{58}$')", f"must be {A_RECIPIENT}")]),
]
SealedSecret = Annotated[str, Field(max_length=MAX_SEALED)]


class SealedResource(Model):
    type: Label
    """Its type."""
    id: Id
    """Its id."""
    recipient: Recipient
    """The only key that opens the secret."""


class Origin(Model):
    namespace: Label
    """The AccessRequest's namespace."""
    name: Name
    """Its name."""
    uid: Name
    """Its UID, from before any restore."""
    system_uid: Annotated[Name, Field(alias="systemUID")]
    """The ExternalSystem's at the time. Under another, as after a restore, nothing more is granted."""
    offer: Label
    """The Offer."""
    parameters: Annotated[dict[str, Annotated[list[Text], Field(max_length=MAX_VALUES)]], Field(max_length=16)] = {}
    """What the requester chose, with the defaults."""
    max_duration: Duration
    """The Offer's duration.max at the time."""
    login: Word | None = None
    """The name that {login} stood for."""
    connection: Connection | None = None
    """The Offer's connection at the time."""
    sealed: SealedResource | None = None
    """The resource whose secret goes to the requester."""

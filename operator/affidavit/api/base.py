"""What all kinds share: metadata, references and status."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from affidavit.api import names
from affidavit.api.scalars import MAX_MESSAGE, Label, Message, Name, Time, Word
from affidavit.api.schema import Column, keyed_by
from affidavit.api.times import parse_time

Json = dict[str, Any]
Truth = Literal["True", "False", "Unknown"]


def clip(message: str, limit: int = MAX_MESSAGE) -> str:
    return message if len(message) <= limit else message[: limit - 1] + "…"


class Model(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        use_attribute_docstrings=True,
        frozen=True,
        defer_build=True,  # a pod builds only the models that it uses
    )

    def dump(self) -> Json:
        """The form to send to the API server: no nulls, and no empty lists or maps."""
        full = self.model_dump(by_alias=True, exclude_none=True)
        return {name: value for name, value in full.items() if value not in ([], {})}


class Ref(Model):
    name: Label
    """The name of an object in the same namespace."""


class ObjectRef(Model):
    name: Name
    """The name of an object in the same namespace."""


class UidRef(Model):
    name: Name
    """The name of an object in the same namespace."""
    uid: Name
    """Its UID. An object recreated under the same name is another object."""


class Metadata(Model):
    name: str
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    creation_timestamp: str | None = None
    deletion_timestamp: str | None = None
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    finalizers: list[str] = []

    @property
    def created(self) -> float:
        return parse_time(self.creation_timestamp) if self.creation_timestamp else 0.0


class Condition(Model):
    type: Word
    """What the condition is about."""
    status: Truth
    """Whether it holds. Unknown means that there is not enough evidence."""
    reason: Word
    """The cause, as one word for programs."""
    message: Message = ""
    """The cause, for people."""
    last_transition_time: Time
    """When the status last changed."""
    observed_generation: int | None = None
    """The generation that was judged."""


Clearer = Literal[
    "Requester", "Approver", "Releaser", "PolicyOwner", "SystemOwner", "SourceOwner", "Admin", "OutsideAdmin", "Nobody"
]


class Blocker(Model):
    kind: Word
    """One of Affidavit's kinds, or Source for a source of the ExternalSystem."""
    name: Name
    """Its name."""


class BlockedBy(Model):
    reason: Word
    """What is in the way, as one word for programs."""
    object: Blocker
    """Where to look next. It may be this very object."""
    cleared_by: Clearer
    """Who can clear it. With Nobody, it goes on by itself or once that object does."""


class Status(Model):
    observed_generation: int = -1
    """The generation that the operator last judged; -1 before it has seen the object."""
    conditions: Annotated[list[Condition], Field(max_length=16), keyed_by("type")] = []
    """The operator's decisions."""
    blocked_by: BlockedBy | None = None
    """What holds it up, if anything."""

    def condition(self, kind: str) -> Condition | None:
        return next((each for each in self.conditions if each.type == kind), None)

    def is_true(self, kind: str) -> bool:
        found = self.condition(kind)
        return found is not None and found.status == "True"


class Object(Model):
    """A kind. Its class attributes are what its CRD says beyond the schema."""

    plural: ClassVar[str]
    short_names: ClassVar[tuple[str, ...]] = ()
    columns: ClassVar[tuple[Column, ...]] = ()
    selectable: ClassVar[tuple[str, ...]] = (".spec.systemRef.name",)
    name_is_label: ClassVar[bool] = False
    # Only then does the API server fill in defaults. It must not where a digest covers the stored form.
    stores_defaults: ClassVar[bool] = False

    api_version: str = names.API_VERSION
    kind: str = ""
    metadata: Metadata

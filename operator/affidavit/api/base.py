"""What all kinds share: metadata, conditions, references and bounded scalar types."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from affidavit.api import names
from affidavit.api.times import DURATION_PATTERN, TIME_PATTERN, parse_time

Json = dict[str, Any]
Truth = Literal["True", "False", "Unknown"]

MAX_MESSAGE = 1024
LABEL_PATTERN = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"


def schema(**keywords: Any) -> Any:
    """Kubernetes' own schema keywords for a field: `schema(list_type="set")` gives `x-kubernetes-list-type`."""
    return Field(json_schema_extra=extensions(**keywords))


def extensions(**keywords: Any) -> Json:
    return {f"x-kubernetes-{name.replace('_', '-')}": value for name, value in keywords.items()}


def rule(expression: str, message: str) -> Json:
    return {"rule": expression, "message": message}


def keyed_by(*keys: str) -> Any:
    return schema(list_type="map", list_map_keys=list(keys))


def _real_time(text: str) -> str:
    parse_time(text)
    return text


IMMUTABLE = schema(validations=[rule("self == oldSelf", "cannot be changed")])
SET = schema(list_type="set")

Label = Annotated[str, Field(min_length=1, max_length=63, pattern=LABEL_PATTERN)]
Name = Annotated[str, Field(min_length=1, max_length=253)]
Word = Annotated[str, Field(min_length=1, max_length=63)]
Text = Annotated[str, Field(max_length=1024)]
Message = Annotated[str, Field(max_length=MAX_MESSAGE)]
Duration = Annotated[str, Field(max_length=48, pattern=DURATION_PATTERN)]
Time = Annotated[
    str,
    Field(max_length=40, pattern=TIME_PATTERN, json_schema_extra={"format": "date-time"}),
    AfterValidator(_real_time),
]
Id = Annotated[dict[str, Text], Field(max_length=16)]
ForEach = Annotated[dict[str, Annotated[list[Text], Field(min_length=1, max_length=20_000)]], Field(max_length=16)]
Command = Annotated[list[Annotated[str, Field(max_length=16_384)]], Field(min_length=1, max_length=64)]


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


@dataclass(frozen=True)
class Column:
    """A column of `kubectl get`."""

    name: str
    path: str
    type: str = "string"
    wide: bool = False


def condition_column(name: str, kind: str, part: str = "status", *, wide: bool = False) -> Column:
    return Column(name, f'.status.conditions[?(@.type=="{kind}")].{part}', wide=wide)


SYSTEM_COLUMN = Column("System", ".spec.systemRef.name")
READY_COLUMNS = (
    condition_column("Ready", "Ready"),
    condition_column("Reason", "Ready", "reason"),
    condition_column("Message", "Ready", "message", wide=True),
)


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

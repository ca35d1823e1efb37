"""The JSON documents that a user's commands get and give. The published schemas are generated from these."""

import json
from typing import Annotated, Literal, NotRequired

from pydantic import ConfigDict, Field, TypeAdapter, with_config
from typing_extensions import TypedDict  # pydantic takes typing's own only from Python 3.12

from affidavit.api.base import Json, Model
from affidavit.api.observation import MAX_COVERAGE, CoverageState, Gap, WorkState
from affidavit.api.proposal import Action
from affidavit.api.scalars import Id, Label, Name, Text, Word
from affidavit.api.system import Hold, TypeSpec
from affidavit.contract.running import Report

# A misspelt member must be an error: `scopes` for `scope` would turn one region's coverage into the whole world's.
_EXACT = ConfigDict(extra="forbid", strict=True, use_attribute_docstrings=True, defer_build=True)


class ReadInput(Model):
    """What a reading command gets, on standard input and in the file $AFFIDAVIT_INPUT."""

    format: Literal[1]
    """The version of this document. Members may be added without a new version."""
    source: str
    """The source's name."""
    config: Json
    """The system's config, with the source's laid over it."""
    types: list[TypeSpec]
    """The system's declared types."""
    holds: list[Hold]
    """The executions that may still be changing the system."""


@with_config(_EXACT)
class ReadCoverage(TypedDict):
    type: Label
    """The resource type."""
    scope: NotRequired[Id]
    """Values of some id keys. Left out, all of the type."""
    state: CoverageState
    """Complete only if the scope was listed to its end."""
    message: NotRequired[str | None]
    """Why it is not Complete."""


@with_config(_EXACT)
class ReadItem(TypedDict):
    type: Label
    """The resource type."""
    id: Id
    """The values of all its id keys, as strings."""
    uid: NotRequired[Text | None]
    """The system's own identifier, which survives a rename."""
    fields: NotRequired[Json]
    """The values that were read. A null is a value that is not known."""
    gaps: NotRequired[Annotated[dict[Word, Gap], Field(max_length=64)]]
    """The fields that have no value, each with the reason."""


@with_config(_EXACT)
class ReadFact(TypedDict):
    type: Label
    """The id key by which resources name such an object."""
    id: Json
    """Its name under that key, and the id keys of what holds it, as strings."""


@with_config(_EXACT)
class ReadMeaning(TypedDict):
    type: Label
    """The resource type."""
    field: Word
    """The field."""
    meaning: Word
    """What this source measures in it."""


@with_config(_EXACT)
class ReadExecution(TypedDict):
    proposal: Name
    """The proposal of one of the holds."""
    state: WorkState
    """Whether any of its work remains, as asked before the items were read."""


@with_config(_EXACT)
class ReadOutput(TypedDict):
    """What a reading command prints on standard output."""

    target: Annotated[Text, Field(min_length=1)]
    """A fingerprint that stays the same for one system and differs for another."""
    coverage: Annotated[list[ReadCoverage], Field(min_length=1, max_length=MAX_COVERAGE)]
    """How much of the system was read."""
    items: list[ReadItem]
    """What was there."""
    executions: NotRequired[list[ReadExecution]]
    """A hold that is left out is Unknown."""
    meanings: NotRequired[list[ReadMeaning]]
    """Left out, the source measures what the types mean."""
    facts: NotRequired[list[ReadFact]]
    """The objects that exist, of those that resources' ids name."""
    factCoverage: NotRequired[Annotated[list[ReadCoverage], Field(max_length=MAX_COVERAGE)]]
    """Which facts were listed. Only Complete shows that an object does not exist."""


class InputChange(Model):
    operation: Literal["Create", "Update", "Delete"]
    """What to do."""
    type: str
    """The resource type."""
    id: dict[str, str]
    """The values of all its id keys."""
    before: Json
    """The values that the command must find."""
    after: Json
    """The values to leave."""
    key: str
    """An idempotency key. A change that follows up one that did not converge has the same key."""
    uid: str | None
    """The system's own identifier of the resource, where the change is bound to it."""
    entry: str | None
    """The name of the DesiredState's entry."""
    depends_on: list[str]
    """The entries whose changes must have succeeded. They come earlier in the list."""
    recipient: str | None = None
    """Only on an Offer's sealed resource: the age key to which the command seals the secret, as `sealedSecret`."""


class ApplyInput(Model):
    """What an applying command gets, in the read-only file $AFFIDAVIT_INPUT."""

    format: Literal[1]
    """The version of this document. Members may be added without a new version."""
    namespace: str
    """The workspace."""
    proposal: str
    """The Proposal's name."""
    execution: str
    """The Proposal's UID. The reading command is asked about remaining work under this name."""
    system: str
    """The ExternalSystem's name."""
    target: str
    """The fingerprint of the system to change. On any other, the command must do nothing."""
    action: Action
    """Why the changes are made."""
    config: Json
    """The system's config, as it was approved."""
    changes: list[InputChange]
    """The changes, in the order to make them."""


def schema_files() -> dict[str, str]:
    """The JSON Schema of each document, by its path in the repository."""
    documents = {"read-input": ReadInput, "read-output": ReadOutput, "apply-input": ApplyInput, "report": Report}
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {
        f"docs/drivers/exec/{name}.schema.json": json.dumps(dialect | TypeAdapter(each).json_schema(), indent=2) + "\n"
        for name, each in documents.items()
    }

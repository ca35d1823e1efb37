"""The requests that the core asks for, as data.

Steps do not depend on each other, and each is safe however many of the others are made. Where order matters, the
later write is asked for only by a pass that has seen the earlier one. So the operator can stop anywhere.
"""

from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from affidavit.api import names
from affidavit.api.base import Json, Metadata, Object

PATIENCE = 1.0
"""How long the next pass waits for this one's steps. It goes on without the slower ones, and does not repeat them."""


@dataclass(frozen=True)
class Create:
    body: Json
    may_exist: bool = False
    """The name says what the object holds, so one that exists already will do."""

    @property
    def kind(self) -> str:
        return str(self.body["kind"])

    @property
    def name(self) -> str:
        return str(self.body["metadata"]["name"])


@dataclass(frozen=True)
class Patch:
    """A JSON merge patch. Its `metadata.resourceVersion` makes it fail if the object has changed."""

    kind: str
    name: str
    body: Json
    status: bool = False


@dataclass(frozen=True)
class Delete:
    kind: str
    name: str
    uid: str
    """Empty for an object that no watch shows. It is looked up first."""
    version: str | None = None


class Fetch(NamedTuple):
    """One object by name, or all of a kind whose `field` has a value."""

    kind: str
    name: str | None = None
    field: tuple[str, str] | None = None


@dataclass(frozen=True)
class LiveRead:
    """Reads from the API server itself, past the watches, which may be behind."""

    fetches: tuple[Fetch, ...]
    guards: bool = False
    """Also try the admission guards' canaries."""
    guard_of: str | None = None
    """Also try the guard on AccessRequests in this namespace."""


Effect = Create | Patch | Delete | LiveRead
Need = Literal["Check", "Sleeper", "Change", "Expire"]


@dataclass(frozen=True)
class Step:
    key: str
    """What the step is about. Failures are counted, and LiveReads remembered, under it."""
    effects: tuple[Effect, ...]
    """To be made in order, up to the first that fails."""
    abandons: str | None = None
    """What is left behind by this step, for the log."""
    need: Need | None = None
    """What it serves. If a quota stands in its way, room is made."""
    also: tuple[str, ...] = ()
    """The keys of further steps that were merged into this one, and share its fate."""
    progress: bool = False
    """It only tells of work under way. In a backlog it waits, and is often not needed by the time of its turn."""


@dataclass
class Plan:
    steps: list[Step] = field(default_factory=list)
    wake_at: float = 0.0
    """When to run the next pass, if there are no steps and no object changes before then."""
    errors: list[tuple[str, Exception]] = field(default_factory=list)
    """Defects of ours, each of which stopped the work on one item only."""


def name_of(kind: str, namespace: str, name: str) -> str:
    """How requests and indexes name an object. Only an AccessRequest can be of another namespace than its store."""
    return f"{namespace}/{name}" if kind == "AccessRequest" else name


def step(effect: Create | Patch | Delete, abandons: str | None = None) -> Step:
    return Step(f"{effect.kind}/{effect.name}", (effect,), abandons)


def as_progress(steps: list[Step]) -> list[Step]:
    return [replace(each, progress=True) for each in steps]


def patch(kind: str, meta: Metadata, body: Json, *, status: bool = False) -> Patch:
    precondition = {"resourceVersion": meta.resource_version}
    name = name_of(kind, meta.namespace, meta.name)
    return Patch(kind, name, body | {"metadata": body.get("metadata", {}) | precondition}, status)


def annotate(kind: str, meta: Metadata, name: str, value: str | None) -> Step:
    return step(patch(kind, meta, {"metadata": {"annotations": {name: value}}}))


def finalizer(
    kind: str, meta: Metadata, *, wanted: bool, name: str = names.FINALIZER, abandons: str | None = None
) -> list[Step]:
    if wanted == (name in meta.finalizers) or (wanted and meta.deletion_timestamp):
        return []
    finalizers = [*meta.finalizers, name] if wanted else [each for each in meta.finalizers if each != name]
    return [step(patch(kind, meta, {"metadata": {"finalizers": finalizers or None}}), abandons)]


def delete(kind: str, meta: Metadata, *, unchanged: bool = False) -> list[Step]:
    if meta.deletion_timestamp:
        return []
    name = name_of(kind, meta.namespace, meta.name)
    return [step(Delete(kind, name, meta.uid, meta.resource_version if unchanged else None))]


def child(kind: str, name: str, namespace: str, labels: dict[str, str], *owners: Object) -> Json:
    """The head of a new object. It has only these labels: a parent's would make GitOps tools prune it."""
    metadata: Json = {"name": name, "namespace": namespace, "labels": labels}
    for owner in owners:
        reference = {"kind": type(owner).__name__, "name": owner.metadata.name, "uid": owner.metadata.uid}
        metadata.setdefault("ownerReferences", []).append({"apiVersion": names.API_VERSION, **reference})
    version = {"Job": "batch/v1", "ConfigMap": "v1"}.get(kind, names.API_VERSION)
    return {"apiVersion": version, "kind": kind, "metadata": metadata}

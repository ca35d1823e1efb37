"""Effective access: an optional capability of a driver, which says who can do what. It has no I/O."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

from affidavit.api.base import Json
from affidavit.api.system import SystemSpec
from affidavit.contract.identity import Key


class Gap(NamedTuple):
    """Why an answer may lack someone."""

    reason: str
    message: str


STALE = "Stale"
"""The reason of a Gap where a read listed everything, but too long ago."""


class Listing(Protocol):
    """The items, or the facts, that the sources of one system last read."""

    def of(self, type_name: str) -> Sequence[Json]:
        """As an Observation has them, the latest read's last. An id may lack a key, and a field may hold anything."""

    def scopes(self, type_name: str) -> Iterable[Mapping[str, str]]:
        """Those that a source tried to read."""

    def gaps(self, type_name: str, scope: Mapping[str, str], *, unless_by: str = "") -> list[Gap]:
        """Why there may be more whose id has these values. Empty if a fresh read listed them all.

        What a source leaves out on purpose by the id key `unless_by` is no gap.
        """


class Evidence(NamedTuple):
    system: SystemSpec
    items: Listing
    facts: Listing
    now: float


class Basis(NamedTuple):
    """A resource that gives a step, and that a DesiredState could ask for."""

    key: Key
    field: str | None = None
    """The field that must be true, where the resource's existence is not enough."""
    ends_with_term: bool = True
    """False if the step stays when the resource's term ends."""


class Step(NamedTuple):
    kind: str
    text: str
    bases: tuple[Basis, ...] | None = ()
    """Any one of them accounts for the step. None for a rule of the system itself, which needs no account."""


class Path(NamedTuple):
    """One way in which a role holds a privilege. It lasts only while each of its steps does."""

    kind: str
    steps: tuple[Step, ...]
    via: tuple[str, ...] = ()
    """The roles that it passes through."""
    set_role: str | None = None
    """The role that the session must switch to first."""
    columns: tuple[str, ...] = ()
    """Empty for the whole table."""
    everywhere: bool = False
    """It holds for every table."""


class Access(NamedTuple):
    """One role, one privilege and one table."""

    role: str
    login: bool | None
    """None if no source reports the role itself."""
    privilege: str
    table: tuple[str, ...]
    """Its name, from the outermost part on."""
    paths: tuple[Path, ...] = ()
    more_paths: bool = False
    """There are too many to list."""
    lacks: tuple[str, ...] = ()
    """What keeps the role from the table."""
    means: tuple[str, ...] = ()
    """How the role could give itself the access."""
    row_security: Literal["Applies", "Bypassed"] | None = None
    notes: tuple[str, ...] = ()


@dataclass
class Reach:
    asked: Json = field(default_factory=dict)
    """The question, as the system spells it: `privilege` and `table`, or `role` and its `login`."""
    can: list[Access] = field(default_factory=list)
    blocked: list[Access] = field(default_factory=list)
    """They hold the privilege, and cannot reach the table."""
    could: list[Access] = field(default_factory=list)
    """They cannot now, and need nobody's help to change that."""
    others: list[Key] = field(default_factory=list)
    """What a role holds on anything but tables. Whether it can use them is not judged."""
    gaps: list[Gap] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What else bears on the answer, and what was not followed."""


@dataclass
class Opening:
    """What some changes give, beyond what their ids say."""

    about: str
    gives: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)


class Analyst(Protocol):
    """The module `access` of a driver. A question about something that does not exist raises Invalid."""

    def who_can(self, evidence: Evidence, privilege: str, table: str) -> Reach: ...

    def what_can(self, evidence: Evidence, role: str) -> Reach: ...

    def may_open(self, key: Key, fields: Json) -> bool:
        """Whether `opens` could have anything to say of it. If not, no evidence is fetched."""

    def opens(self, evidence: Evidence, wanted: Mapping[Key, Json]) -> Sequence[Opening]:
        """`wanted` has the resources that are to be created or updated, with the fields that they are to get."""

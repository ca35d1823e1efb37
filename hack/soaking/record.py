"""What a soak leaves for its judge. Times are Unix seconds, all from this machine's clock."""

import math
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, get_args

Fate = Literal["automatic", "approved", "denied", "pending"]
FATES: tuple[Fate, ...] = get_args(Fate)
KILLS = ("operator", "collector", "runner", "sleeper", "notary")
RESTARTS = ("API server", "PostgreSQL", "store")
Habit = Literal["open transaction", "SET ROLE"]
HABITS: tuple[Habit, ...] = get_args(Habit)


def group_of(database: str) -> str:
    """The role that may read a database's tables, and of which a request may ask to be a member."""
    return f"{database}_readers"


class Grant(NamedTuple):
    database: str
    table: str
    """For a membership, the group."""
    role: str


@dataclass
class Fault:
    kind: str
    at: float
    over_at: float = math.inf
    """When the victim was seen at work again."""
    database: str | None = None
    """Set if only this database's system was struck."""
    roles: list[str] | None = None
    """Set if only a change to these roles was struck."""
    execution: int | None = None
    how: str = ""


@dataclass
class Request:
    """One DesiredState, for a role that no other names. Each time is taken just before the write is first sent."""

    role: str
    database: str
    tables: list[str]
    fate: Fate
    asked_at: float
    expires_at: float | None = None
    duration: float | None = None
    withdrawn_at: float | None = None
    approvals: dict[int, float] = field(default_factory=dict)
    """By execution: one approval authorises one Proposal, and not the one that follows it up."""
    denied: bool = False
    extended_to: float | None = None
    """A later expiry, asked for just before the first. Its sleeper may win that race."""
    habit: Habit | None = None
    """How its user keeps a session open. With SET ROLE, the request is for a membership and has no tables."""

    def grants(self) -> list[Grant]:
        return [Grant(self.database, table, self.role) for table in self.tables]

    def suffers_from(self, fault: Fault) -> bool:
        return fault.database in (None, self.database) and (fault.roles is None or self.role in fault.roles)


@dataclass(frozen=True)
class Statement:
    """A row of the ledger: a statement that the runners' login committed."""

    database: str
    text: str
    committed_at: float
    execution: int | None
    """The class of the advisory lock that the transaction held, which is a hash of its Proposal's UID."""
    client: str


@dataclass(frozen=True)
class Start:
    """When a Proposal says that it started. A `duration` counts from then, and the database cannot know it."""

    execution: int
    role: str
    at: float
    discharged_at: float | None = None
    """When its record says that its last term closed. The judge checks that, and relies on it for nothing."""
    pod: str | None = None
    """None for an Extend."""
    until: float | None = None
    """The expiresAt that it had authority for."""


@dataclass
class Use:
    """One transaction that could read: from its first answer to the sending of its last query that was answered."""

    first: float
    last: float


@dataclass
class Session:
    """What one user could do, over all of that user's connections."""

    role: str
    database: str
    habit: Habit
    uses: list[Use] = field(default_factory=list)
    cut_at: list[float] = field(default_factory=list)
    """When a connection that could read was found to have been ended."""


@dataclass
class Record:
    requests: list[Request] = field(default_factory=list)
    starts: list[Start] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    ledger: list[Statement] = field(default_factory=list)
    sessions: list[Session] = field(default_factory=list)
    rolled_back: int = 0
    before: list[Grant] = field(default_factory=list)
    after: list[Grant] = field(default_factory=list)
    unfinished: list[str] = field(default_factory=list)
    """What the operator still had in hand at the end."""

"""What `diff` shows: a section for each subject, and in it a line for each thing compared."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from affidavit.api import record
from affidavit.contract.access import Opening
from affidavit.contract.changes import Change
from affidavit.contract.identity import Key
from affidavit.core.model.evidence import CHECKS
from affidavit.service.diff.outlook import Outlook

AGREES, SCHEDULED, LAPSED = FINE = "Agrees", "Scheduled", "Lapsed"
BEYOND_TERM = "BeyondTerm"


@dataclass(frozen=True, slots=True)
class Aside:
    """What a source says that the deciding policy does not name."""

    observed: Any
    read: record.Read
    detail: str
    differs: bool


@dataclass(frozen=True, slots=True)
class Line:
    key: Key
    verdict: str
    field: str | None = None
    desired: Any = None
    observed: Any = None
    read: record.Read | None = None
    detail: str = ""
    asides: tuple[Aside, ...] = ()

    @property
    def in_doubt(self) -> bool:
        return self.verdict in CHECKS

    @property
    def differs(self) -> bool:
        return not self.in_doubt and self.verdict not in FINE


@dataclass
class Section:
    """One subject. A Proposal is one only for terms that have outlived their DesiredState."""

    system: str
    kind: str
    name: str
    lines: list[Line] = field(default_factory=list)
    agreeing: int = 0
    """How many resources are as wanted."""
    problems: list[str] = field(default_factory=list)
    """Why it cannot be compared."""
    blind: list[str] = field(default_factory=list)
    """Why nothing can be said of what is unexpected."""
    notes: list[str] = field(default_factory=list)
    outlook: Outlook = field(default_factory=dict)
    """In a preview: what the differences would lead to."""
    requester: str | None = None
    justification: str | None = None
    changes: dict[Key, Change] = field(default_factory=dict)
    """Those that would bring a DesiredState about."""
    opens: Sequence[Opening] = ()

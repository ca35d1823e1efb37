"""The reading half of a driver."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

from affidavit.api.observation import Coverage, Gap, Meaning, WorkState
from affidavit.api.system import Hold, Source, SystemSpec
from affidavit.contract.identity import Key

NOTHING: Mapping[str, Any] = MappingProxyType({})


class Item(NamedTuple):
    """One resource as a source saw it."""

    key: Key
    uid: str | None = None
    fields: Mapping[str, Any] = NOTHING
    gaps: Mapping[str, Gap] = NOTHING


@dataclass(frozen=True)
class ReadRequest:
    system: SystemSpec
    source: Source
    credentials: Mapping[str, str]
    """The keys of the source's Secret, as they are now."""
    holds: Sequence[Hold] = ()
    credentials_dir: Path | None = None
    """Where the same keys are files."""

    @property
    def config(self) -> dict[str, Any]:
        return self.system.config | self.source.config


@dataclass(frozen=True)
class Reading:
    target: str | None
    """A fingerprint that stays the same for one system and differs for another. None if nothing was reached."""
    coverage: Sequence[Coverage]
    """Complete only for a scope that was listed to its end."""
    items: Sequence[Item] = ()
    executions: Mapping[str, WorkState] = field(default_factory=dict)
    """By proposal, for each hold. Asked *before* the items are read, so that Terminal vouches for them."""
    meanings: Sequence[Meaning] | None = None
    """None says that the source measures just what the types mean."""
    login: str | None = None
    """The account under which it read. A runner finds it in its Proposal's evidence."""
    version: int | None = None
    """The system's major version, for `ResourceType.at_version`."""
    facts: Sequence[Item] = ()
    """What is there but is no managed resource, such as the tables that grants refer to."""
    fact_coverage: Sequence[Coverage] = ()


Reader = Callable[[ReadRequest], Reading]
"""Changes nothing, and returns within the source's timeout. An exception counts as Failed coverage of everything."""

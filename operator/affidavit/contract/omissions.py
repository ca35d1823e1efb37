"""What a driver's resources do not say about a system: an optional capability of a driver, with no I/O."""

from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from affidavit.api.system import SystemSpec
from affidavit.contract.facts import Facts
from affidavit.contract.identity import Key


class Omission(NamedTuple):
    what: str
    """It completes the words "left out"."""
    names: Collection[str] = ()
    types: Collection[str] = ()
    """The types of resource that it bears on. Empty for all."""


Omissions = Callable[[SystemSpec, Collection[Key], Facts], Iterable[Omission]]
"""From one source's items and facts. An older source has no facts."""

"""A DesiredState as the core holds it."""

from collections.abc import Mapping
from typing import NamedTuple

from affidavit.api import names
from affidavit.api.desired import DesiredState, Entry
from affidavit.contract.identity import Key
from affidavit.contract.intent import Intent, read_intent
from affidavit.contract.rules import Asker
from affidavit.contract.types import Invalid, Types
from affidavit.core.model.agenda import WorkItem
from affidavit.core.model.policies import Boundaries


class UnclearEntry(NamedTuple):
    """What an entry that cannot be expanded seems to mean. It errs toward covering too much."""

    type: str | None
    values: dict[str, set[str]]

    @staticmethod
    def of(entry: Entry, types: Types) -> "UnclearEntry":
        given = {name: [value] for name, value in entry.id.items()} | entry.for_each
        folded = {name: {value.casefold() for value in each} for name, each in given.items()}
        if (kind := types.get(entry.type)) is None:
            return UnclearEntry(None, folded)
        if kind.makes_others:  # what it makes is of another type, and an empty value stands for any
            return UnclearEntry(None, {name: each for name, each in folded.items() if "" not in each})
        return UnclearEntry(entry.type, folded)

    def covers(self, type_name: str, identity: Mapping[str, str]) -> bool:
        shared = [name for name in self.values if name in identity]
        if self.type != type_name and (self.type is not None or not shared):
            return False
        return all(not self.values[name].isdisjoint((identity[name].casefold(), "all")) for name in shared)


def asker_of(desired: DesiredState) -> Asker:
    spec, requester = desired.spec, desired.metadata.annotations.get(names.REQUESTED_BY, "")
    return Asker(requester, spec.request.offer if spec.request else "", spec.justification or "")


class IndexedDesiredState:
    def __init__(self, obj: DesiredState) -> None:
        self.obj = obj
        self.name = obj.metadata.name
        self.uid = obj.metadata.uid
        self.work_item = WorkItem("DesiredState", self.name)
        self.requester = obj.metadata.annotations.get(names.REQUESTED_BY) or None
        self.asker = asker_of(obj)
        self.intent = Intent()
        self.unclear_entries: list[UnclearEntry] = []
        self.violations: dict[Key, str] = {}
        """The claims that fail a policy's validations."""
        self.refusal: Invalid | None = None
        """Why the validations could not be put to its claims."""
        self.validated_under: Boundaries | None = None
        self.read_at = 0.0
        self.edited_at: float | None = None
        """When this spec was first seen, unless an operator had judged it by then."""
        self.first_grant: float | None = None
        """When its first term began."""
        self._read_with: Types | None = None

    def read(self, types: Types, now: float) -> None:
        if types is self._read_with and not self.intent.met_defect:
            return
        if self._read_with is None and self.obj.status.observed_generation != self.obj.metadata.generation:
            self.edited_at = now
        self._read_with, self.read_at, self.validated_under = types, now, None
        self.intent = read_intent(self.obj.spec, types)
        self.unclear_entries = [UnclearEntry.of(entry, types) for entry in self.intent.unclear]

    @property
    def problems(self) -> list[Invalid]:
        """With any of them it causes no change, and still shelters what it claims."""
        return [*self.intent.problems, *([self.refusal] if self.refusal else ())]

    @property
    def time_bound(self) -> bool:
        spec = self.obj.spec
        return bool(spec.duration or spec.expires_at or any(entry.expires_at for entry in spec.resources))

"""Which entries of `approval.require` a set of approvers leaves open. One person fills one entry."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from affidavit.api.approval import ApprovalSpec
from affidavit.api.policy import Requirement
from affidavit.contract.types import Invalid

Candidates = Mapping[str, set[str]]
"""By an entry's name: the approvers who could fill it."""


def problems(entries: Sequence[Requirement]) -> Iterator[Invalid]:
    for index, entry in enumerate(entries):
        if any(each.name == entry.name for each in entries[:index]):
            yield Invalid((index, "name"), f"an earlier entry is called {entry.name} too")
        if not entry.groups:
            yield Invalid((index, "groups"), "names no group, so nobody can fill it")
        for at, group in enumerate(entry.groups):
            if not group or group != group.strip() or group in ("*", "system:unauthenticated"):
                yield Invalid((index, "groups", at), f"no approver can be in the group {group!r}; give its exact name")


def fills(approval: ApprovalSpec, entry: Requirement) -> bool:
    return approval.requirement == entry.name or not set(approval.groups).isdisjoint(entry.groups)


def lacking(entries: Sequence[Requirement], approvals: Iterable[ApprovalSpec]) -> tuple[int, list[Requirement]]:
    """How many more people it takes, and the entries for which one would help.

    Someone who is in two groups is not tied to either, so a second approver from either will do.
    """
    given = list(approvals)
    candidates = {entry.name: {each.approver for each in given if fills(each, entry)} for entry in entries}
    filled = _most_filled(candidates)
    return len(entries) - filled, [each for each in entries if _most_filled({**candidates, each.name: set()}) == filled]


def _most_filled(candidates: Candidates) -> int:
    seats: dict[str, str] = {}

    def seat(entry: str, asked: set[str]) -> bool:
        """Someone who has a seat gives it up if another can take it."""
        for person in candidates[entry]:
            if person not in asked:
                asked.add(person)
                if person not in seats or seat(seats[person], asked):
                    seats[person] = entry
                    return True
        return False

    return sum(seat(entry, set()) for entry in candidates)

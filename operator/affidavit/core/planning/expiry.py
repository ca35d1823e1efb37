"""Where an expiry is decided: which terms have ended, and the Expire Proposals that undo them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from affidavit.contract.changes import Change
from affidavit.contract.identity import Key
from affidavit.core.model.agenda import Clock
from affidavit.core.model.comparison import Draft
from affidavit.core.model.conditions import Why
from affidavit.core.model.effects import Step
from affidavit.core.model.inventory import Read
from affidavit.core.model.proposals import IndexedProposal
from affidavit.core.planning import ahead, freezing, last_resort
from affidavit.core.planning.undo_runners import undo_runner
from affidavit.core.planning.undoing import NEEDS_A_PERSON, Changes, Undoing
from affidavit.core.state import sleepers, terms
from affidavit.core.state.system import SystemState

OVERDUE_AFTER = 60.0
MAX_ENDS = 2000
"""How many Proposals one Expire names. The terms of the rest follow in another."""


@dataclass
class OpenTerms:
    """The open terms of one Proposal."""

    passed_on: set[Key] = field(default_factory=set)
    undone: set[Key] = field(default_factory=set)
    unsettled: set[Key] = field(default_factory=set)
    """Those that have ended, and are not known to be undone."""
    due: dict[Key, Change] = field(default_factory=dict)
    """What would undo them, by the identity that each resource has now."""
    last_resort: dict[Key, Change] = field(default_factory=dict)
    """The same, for those that have waited too long for a read or a held Proposal."""
    waiting: Why | None = None
    read: Read | None = None
    since: float | None = None
    """The earliest end among the unsettled."""
    running: set[Key] = field(default_factory=set)
    """Those that have not ended."""
    ahead: dict[Key, Change] = field(default_factory=dict)
    """What a sleeper should do about those."""
    last_end: float = 0.0
    moved: dict[Key, Key] = field(default_factory=dict)
    """The other id under which a resource is to be undone."""
    in_use: dict[Key, IndexedProposal] = field(default_factory=dict)
    """The Expire that took a resource back, and could not end a session that uses it."""

    def changes(self, *, last_resort: bool) -> dict[Key, Change]:
        return self.last_resort if last_resort else self.due

    @property
    def needs_a_person(self) -> bool:
        return self.waiting is not None and self.waiting.reason == NEEDS_A_PERSON


def open_terms_of(state: SystemState, proposal: IndexedProposal, clock: Clock) -> OpenTerms:
    return state.agenda.remember(proposal.work_item, clock, lambda own: _open_terms(state, proposal, own))


def _open_terms(state: SystemState, proposal: IndexedProposal, clock: Clock) -> OpenTerms:
    """Sorts the terms: those that a later grant has taken over, those that are due, and those that still run.

    One that has ended while another term still covers the resource is none of these, and is sorted again later.
    """
    found, undoing = OpenTerms(), Undoing(state, proposal, clock)
    for key in proposal.open_terms():
        term = undoing.status(key)
        if term.passed_on and proposal.outcome:  # until its outcome, this grant may still be making the change
            found.passed_on.add(key)
        elif term.due:
            _sort_ended(found, undoing, key, term)
        elif not term.ended:
            found.running.add(key)
            found.last_end = max(found.last_end, terms.term_end(state, proposal, key))
    found.read, found.moved, found.in_use = undoing.read, undoing.moved, undoing.in_use
    found.ahead = ahead.changes(state, proposal, found.running, clock)
    if found.unsettled:
        found.since = min(clock.now, *map(proposal.recorded_end, found.unsettled))
    return found


def _sort_ended(found: OpenTerms, undoing: Undoing, key: Key, term: terms.TermStatus) -> None:
    """A term that has ended needs changes, is undone already, or has to wait until that can be told."""
    remaining = undoing.remaining(key, term)
    (found.unsettled if remaining else found.undone).add(key)
    if not isinstance(remaining, Why):
        found.due |= remaining
        return
    found.last_resort |= last_resort.changes(undoing, key, term, remaining)
    if found.waiting is None or (remaining.reason == NEEDS_A_PERSON and not found.needs_a_person):
        found.waiting = remaining


def propose(state: SystemState, clock: Clock) -> list[Step]:
    """One Expire for all that is due under one policy, with the same evidence settings and the same runner."""
    under_way = (each for each in state.proposals.open_expiries.values() if each.phase != "Held")
    taken = {key for each in under_way for key in each.changes} | sleepers.being_revoked(state, clock)
    groups: dict[tuple[bool, str], dict[IndexedProposal, Changes]] = {}
    for granting in state.proposals.with_terms_due.values():
        for is_last_resort in (False, True):
            changes = open_terms_of(state, granting, clock).changes(last_resort=is_last_resort)
            if changes.keys() - taken:
                shared = granting.expires_with + repr(undo_runner(state, granting, last_resort=is_last_resort)[0])
                groups.setdefault((is_last_resort, shared), {})[granting] = changes
    steps = []
    for (is_last_resort, _), group in groups.items():
        draft = Draft(last_resort=is_last_resort)
        reads = filter(None, (open_terms_of(state, each, clock).read for each in group))
        draft.reads = {read.source: read for read in sorted(reads, key=lambda each: each.began)}
        left = {each: {key: changes[key] for key in changes if key not in taken} for each, changes in group.items()}
        steps += freeze(state, draft, left, clock)
        taken |= draft.changes.keys()
    return steps


def freeze(state: SystemState, draft: Draft, group: Mapping[IndexedProposal, Changes], clock: Clock) -> list[Step]:
    """Fills the draft with what undoes each of these Proposals, and makes an Expire of it."""
    origins = {}
    for granting in sorted(group, key=lambda each: (each.moment, each.name))[:MAX_ENDS]:
        for key, change in group[granting].items():
            if key not in draft.changes or change.operation == "Delete":
                draft.changes[key], origins[key] = change, granting
    if not draft.changes:
        return []
    _reverse_dependencies(draft, origins)
    draft.ends, first = sorted({each.name for each in origins.values()}), next(iter(group))
    return freezing.propose_expiry(state, first, undo_runner(state, first, last_resort=draft.last_resort), draft, clock)


def _reverse_dependencies(draft: Draft, origins: dict[Key, IndexedProposal]) -> None:
    def node(proposal: IndexedProposal, entry: str) -> str:
        return f"{proposal.subject.name if proposal.subject else ''}/{entry}"

    granted = {key: (proposal, proposal.changes[key]) for key, proposal in origins.items() if key in proposal.changes}
    dependents: dict[str, set[str]] = {}
    for proposal, change in granted.values():
        for required in change.depends_on:
            dependents.setdefault(node(proposal, required), set()).add(node(proposal, change.entry or ""))
    for key, (proposal, change) in granted.items():
        if change.entry:
            name = node(proposal, change.entry)
            after = tuple(sorted(dependents.get(name, ())))
            draft.changes[key] = replace(draft.changes[key], entry=name, depends_on=after)


def still_due(state: SystemState, expire: IndexedProposal, clock: Clock) -> bool:
    """An Expire may start if each of its changes is due, even if more have become so since."""
    granting = (proposal for name in expire.spec.ends if (proposal := state.proposals.get(name)))
    due = [open_terms_of(state, each, clock).changes(last_resort=expire.spec.last_resort) for each in granting]
    wanted: dict[Key, list[Change]] = {}  # terms on different fields of one resource each have their own
    for each in due:
        for key, change in each.items():
            wanted.setdefault(key, []).append(change)
    frozen = ((key, replace(change, entry=None, depends_on=())) for key, change in expire.changes.items())
    return all(change in wanted.get(key, ()) for key, change in frozen)

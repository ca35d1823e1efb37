"""The end of terms: what must be undone, and what has been."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from affidavit.api.proposal import FrozenRunner
from affidavit.contract.changes import Change
from affidavit.contract.identity import Key
from affidavit.contract.types import Types
from affidavit.core import freezing, last_resort, terms
from affidavit.core.agenda import Clock
from affidavit.core.conditions import Why
from affidavit.core.effects import Step
from affidavit.core.inventory import Read
from affidavit.core.judgement import Draft
from affidavit.core.runs import Run
from affidavit.core.undoing import NEEDS_A_PERSON, Undoing, means
from affidavit.core.world import World

OVERDUE_AFTER = 60.0
MAX_ENDS = 2000
"""How many Proposals one Expire names. The terms of the rest follow in another."""


@dataclass
class Debts:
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
    last_end: float = 0.0
    moved: dict[Key, Key] = field(default_factory=dict)
    in_use: dict[Key, Run] = field(default_factory=dict)
    """These two are as in Undoing."""

    def changes(self, *, last_resort: bool) -> dict[Key, Change]:
        return self.last_resort if last_resort else self.due

    @property
    def needs_a_person(self) -> bool:
        return self.waiting is not None and self.waiting.reason == NEEDS_A_PERSON


def debts_of(world: World, run: Run, clock: Clock) -> Debts:
    return world.remember(run.topic, clock, lambda own: _debts(world, run, own))


def _debts(world: World, run: Run, clock: Clock) -> Debts:
    debts, undoing = Debts(), Undoing(world, run, clock)
    for key in run.open_terms():
        debt = terms.debt(world, run, key, clock)
        left_behind = debt.passed_on and undoing.left_behind(key)
        if left_behind:
            debt = terms.Debt(debt.ended, run.aspects(key) if debt.ended else set(), passed_on=False)
        if debt.passed_on and run.outcome:
            debts.passed_on.add(key)
        elif debt.due:
            remaining = undoing.remaining(key, debt.due, left_behind=left_behind)
            _take(debts, key, remaining)
            if isinstance(remaining, Why):
                ended = min(run.approved_end(key), run.early_ends.get(key, math.inf))
                ours = last_resort.changes(undoing, key, debt.due, remaining, ended, left_behind=left_behind)
                debts.last_resort |= ours
        elif not debt.ended:
            debts.running.add(key)
            debts.last_end = max(debts.last_end, terms.term_end(world, run, key))
    debts.read, debts.moved, debts.in_use = undoing.read, undoing.moved, undoing.in_use
    debts.since = _earliest_end(run, debts.unsettled, clock)
    return debts


def _take(debts: Debts, key: Key, remaining: dict[Key, Change] | Why) -> None:
    (debts.unsettled if remaining else debts.undone).add(key)
    if isinstance(remaining, dict):
        debts.due |= remaining
    elif debts.waiting is None or (remaining.reason == NEEDS_A_PERSON and not debts.needs_a_person):
        debts.waiting = remaining


def _earliest_end(run: Run, keys: set[Key], clock: Clock) -> float | None:
    """A withdrawal counts from when it was noticed, which the record keeps."""
    if not keys:
        return None
    return min(clock.now, *(min(run.approved_end(key), run.early_ends.get(key, math.inf)) for key in keys))


def runner_for(world: World, granting: Run, *, as_last_resort: bool) -> tuple[FrozenRunner | None, Types]:
    return last_resort.means(world, granting) if as_last_resort else means(world, granting)


def propose(world: World, clock: Clock, owing: Iterable[Run] | None = None) -> list[Step]:
    """One Expire for all that is due under one policy, with the same evidence and the same means."""
    taken = {key for run in world.open_expiries.values() if run.status.phase != "Held" for key in run.changes}
    groups: dict[tuple[bool, str], list[Run]] = {}
    for run in world.owing.values() if owing is None else owing:
        for as_last_resort in (False, True):
            if debts_of(world, run, clock).changes(last_resort=as_last_resort).keys() - taken:
                runner = runner_for(world, run, as_last_resort=as_last_resort)[0]
                frame = (run.spec.policy_ref.name, run.spec.policy_ref.evidence, run.spec.target, runner)
                groups.setdefault((as_last_resort, repr(frame)), []).append(run)
    return [
        step
        for (as_last_resort, _), runs in groups.items()
        for step in _propose_for(world, runs, taken, clock, as_last_resort=as_last_resort)
    ]


def _propose_for(world: World, runs: list[Run], taken: set[Key], clock: Clock, *, as_last_resort: bool) -> list[Step]:
    draft, origins = Draft(last_resort=as_last_resort), {}
    for run in sorted(runs, key=lambda each: (each.moment, each.name))[:MAX_ENDS]:
        debts = debts_of(world, run, clock)
        for key, change in debts.changes(last_resort=as_last_resort).items():
            if key not in taken and (key not in draft.changes or change.operation == "Delete"):
                draft.changes[key], origins[key] = change, run
        draft.reads |= {debts.read.source: debts.read} if debts.read else {}
    if not draft.changes:
        return []
    taken |= draft.changes.keys()
    _reverse_dependencies(draft, origins)
    runner, types = runner_for(world, runs[0], as_last_resort=as_last_resort)
    ends = sorted({run.name for run in origins.values()})
    return freezing.propose_expiry(world, runs[0], runner, types, draft, ends, clock)


def _reverse_dependencies(draft: Draft, origins: dict[Key, Run]) -> None:
    def node(run: Run, entry: str) -> str:
        return f"{run.subject.name if run.subject else ''}/{entry}"

    granted = {key: (run, run.changes[key]) for key, run in origins.items() if key in run.changes}
    dependents: dict[str, set[str]] = {}
    for run, change in granted.values():
        for required in change.depends_on:
            dependents.setdefault(node(run, required), set()).add(node(run, change.entry or ""))
    for key, (run, change) in granted.items():
        if change.entry:
            name = node(run, change.entry)
            draft.changes[key] = replace(
                draft.changes[key], entry=name, depends_on=tuple(sorted(dependents.get(name, ())))
            )


def still_due(world: World, expire: Run, clock: Clock) -> bool:
    """An Expire may start if each of its changes is due, even if more have become so since."""
    granting = (run for name in expire.spec.ends if (run := world.runs.get(name)))
    due = [debts_of(world, run, clock).changes(last_resort=expire.spec.last_resort) for run in granting]
    wanted: dict[Key, list[Change]] = {}  # terms on different fields of one resource each have their own
    for each in due:
        for key, change in each.items():
            wanted.setdefault(key, []).append(change)
    return all(
        replace(change, entry=None, depends_on=()) in wanted.get(key, ()) for key, change in expire.changes.items()
    )

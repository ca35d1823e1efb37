"""Which sleepers a system should have: the nearest ends first, as many as `runner.maxSleepers` allows."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from affidavit.api.system import Runner
from affidavit.contract.changes import Change
from affidavit.contract.identity import Key
from affidavit.core.model import shortages
from affidavit.core.model.agenda import Clock
from affidavit.core.model.comparison import Draft
from affidavit.core.model.conditions import Why, fact
from affidavit.core.model.effects import Step
from affidavit.core.model.lifecycle import move
from affidavit.core.model.proposals import IndexedProposal
from affidavit.core.planning import ahead, expiry
from affidavit.core.state import sleepers
from affidavit.core.state.indexes import ProposalIndex
from affidavit.core.state.system import SystemState

_GATHER_FOR = 0.5
_LOOK_AGAIN_AFTER = 3.0
_TOO_LATE = 2.0
"""So close to an end, a new sleeper would not have started, and an ordinary Expire does as well."""
_KEEP_WITHIN = 10.0
"""So close to its time, a sleeper is not given up for another, which might not start in time."""
_FIRST_PAUSE, _FAILURES_COUNT_FOR = 15.0, 600.0


@dataclass
class _Wanted:
    """The changes of one window that no sleeper has, by their granting Proposal."""

    window: float
    changes: dict[IndexedProposal, dict[Key, Change]] = field(default_factory=dict)


def note(state: SystemState, name: str, clock: Clock) -> None:
    """Keeps the index of terms that end soon up to one Proposal."""
    index, granting = state.proposals, state.proposals.get(name)
    running = granting is not None and granting.has_open_terms and granting.ended and state.system
    changes = expiry.open_terms_of(state, granting, clock).ahead if granting and running else {}
    if changes != index.with_terms_ahead.get(name, {}):
        index.with_terms_ahead[name], index.sleepers_changed = changes, True
        for sleeper in index.sleepers.values():
            state.invalidate(sleeper.work_item)
        if not changes:
            del index.with_terms_ahead[name]


def propose(state: SystemState, clock: Clock) -> list[Step]:
    """It waits a moment after any news, so that the terms of one batch get one sleeper."""
    index = state.proposals
    if index.sleepers_changed and index.with_terms_ahead:
        index.sleepers_at = min(index.sleepers_at, clock.now + _GATHER_FOR)
    index.sleepers_changed = False
    if not clock.reached(index.sleepers_at):
        return []
    own = Clock(clock.now)
    index.sleepers_at = clock.now + _LOOK_AGAIN_AFTER  # a defect must not come back at every pass
    steps = [] if _pausing(state, own) else _fill_places(state, own)
    index.sleepers_at = min(own.until, index.sleepers_at) if steps else own.until
    clock.wake_at(index.sleepers_at)
    return steps


def _pausing(state: SystemState, clock: Clock) -> bool:
    """After sleepers that could not start, each new one waits twice as long."""
    if shortages.pressing(state.namespace.shortages, clock):
        return True
    recent = (each for each in state.proposals.of(None) if each.ended_at > clock.now - _FAILURES_COUNT_FOR)
    failures = [each.ended_at for each in recent if each.not_before and each.ended and _failed(each)]
    return bool(failures) and not clock.reached(max(failures) + _FIRST_PAUSE * 2 ** min(len(failures) - 1, 5))


def _failed(sleeper: IndexedProposal) -> bool:
    return sleeper.outcome == "NotStarted" or (sleeper.outcome == "Unconverged" and sleeper.never_woke)


def _fill_places(state: SystemState, clock: Clock) -> list[Step]:
    # One on a lost node takes no place, or it could keep all later terms from having a sleeper.
    existing = [each for each in state.proposals.sleepers.values() if each.phase != "Held"]
    sound = [each for each in existing if sleepers.is_sound(state, each)]
    wanted = _uncovered(state, sound, clock)
    free = max(0, ((state.system and state.system.spec.runner) or Runner()).max_sleepers - len(existing))
    if wanted and not free and len(sound) == len(existing):
        return _make_way(sound, wanted[0], clock)
    return [step for each in wanted[:free] for step in expiry.freeze(state, Draft(), each.changes, clock)]


def _uncovered(state: SystemState, sound: list[IndexedProposal], clock: Clock) -> list[_Wanted]:
    covered: dict[Key, list[Change]] = {}
    for sleeper in sound:
        for key, change in _unordered(sleeper):
            covered.setdefault(key, []).append(change)
    contested = {key for rival in _about_to_start(state.proposals) for key in rival.changes}
    groups: dict[tuple[float, str], _Wanted] = {}
    for name in sorted(state.proposals.with_terms_ahead):
        granting = state.proposals[name]
        for key, change in expiry.open_terms_of(state, granting, clock).ahead.items():
            end = granting.approved_end(key)
            if key in contested:
                clock.wake_after(_LOOK_AGAIN_AFTER)
            elif change not in covered.get(key, ()) and end > clock.now + _TOO_LATE:
                window = ahead.window_of(end)
                group = groups.setdefault((window, granting.expires_with), _Wanted(window))
                group.changes.setdefault(granting, {})[key] = change
    return [groups[each] for each in sorted(groups)]


def _about_to_start(index: ProposalIndex) -> Iterator[IndexedProposal]:
    waiting = (*index.queued.values(), *index.in_flight.values())
    return (each for each in waiting if each.action != "Expire" and not each.ended)


def _make_way(sound: list[IndexedProposal], nearest: _Wanted, clock: Clock) -> list[Step]:
    """Cancels one whose terms would join the nearest that have no sleeper, or else one whose time is later."""
    spare = [each for each in sound if each.started_at and (each.not_before or 0) > clock.now + _KEEP_WITHIN]
    if joining := [each for each in spare if _could_join(each, nearest)]:
        smallest = min(joining, key=lambda each: (len(each.changes), each.name))
        return cancel(smallest, "its terms join others that end with them", clock)
    last = max(spare, key=lambda each: (each.not_before, each.name), default=None)
    if last and ahead.window_of(last.last_end) > nearest.window:
        return cancel(last, "a term that ends sooner needs its place", clock)
    return []


def _could_join(sleeper: IndexedProposal, wanted: _Wanted) -> bool:
    """All must fit in one Expire, or the rest would have this one cancelled again and again."""
    alike = sleeper.expires_with == next(iter(wanted.changes)).expires_with
    fits = not sleeper.spec.partial and len(sleeper.spec.ends) + len(wanted.changes) <= expiry.MAX_ENDS
    apart = all(sleeper.changes.keys().isdisjoint(each) for each in wanted.changes.values())
    return ahead.window_of(sleeper.last_end) == wanted.window and alike and fits and apart


def cancel(sleeper: IndexedProposal, cause: str, clock: Clock) -> list[Step]:
    """For one that is committed. Its pod is deleted next, and its hold stays until the kubelet reports the end."""
    why = Why(sleepers.CANCELLED, f"cancelled before its time: {cause}")
    return move(sleeper, "Running", why, [fact("Started", False, why)], clock.now)


def no_longer_wanted(state: SystemState, sleeper: IndexedProposal, clock: Clock) -> str | None:
    """Why it must not revoke at its time, as far as its terms go."""
    wanted: dict[Key, list[Change]] = {}
    for granting in filter(None, map(state.proposals.get, sleeper.spec.ends)):
        for key, change in expiry.open_terms_of(state, granting, clock).ahead.items():
            wanted.setdefault(key, []).append(change)
    if all(change in wanted.get(key, ()) for key, change in _unordered(sleeper)):
        return None
    late = clock.reached(sleeper.not_before or 0)
    return "it did not start before its time" if late else "one of its terms was extended, withdrawn or changed"


def _unordered(sleeper: IndexedProposal) -> Iterator[tuple[Key, Change]]:
    return ((key, replace(each, entry=None, depends_on=())) for key, each in sleeper.changes.items())

"""The Expire that stops waiting: for a source that cannot read, or for a Proposal that is held.

Without it, a reader's rotated password or a lost node would keep access alive for good. It takes back only what the
approved `undo` names, and it closes nothing: the term stays open until a read shows the access gone.
"""

from affidavit.api.proposal import FrozenRunner
from affidavit.api.times import parse_time
from affidavit.contract.changes import Change
from affidavit.contract.identity import Key, type_of
from affidavit.contract.types import Types
from affidavit.core import history, spelling, terms, undoing
from affidavit.core.agenda import Clock
from affidavit.core.conditions import Why
from affidavit.core.evidence import CHECKS, Sight
from affidavit.core.runs import EXISTENCE, Run
from affidavit.core.undoing import Changes, Undoing
from affidavit.core.world import World

AFTER = 30.0
"""How long past its end a term waits for a read or a held Proposal."""

# Of two items with one id, an undo might take the wrong one.
_WAITS_THAT_MAY_NEVER_END = {*CHECKS, "InProgress", "AwaitingRead"} - {"AmbiguousIdentity"}
_MAX_PAUSE = 3600.0


def means(world: World, granting: Run) -> tuple[FrozenRunner | None, Types]:
    """Today's pod with the grant's driver settings. The evidence may be lacking because those were narrowed since."""
    current, types = undoing.means(world, granting)
    frozen = granting.spec.runner
    if current is None or frozen is None or frozen.driver != current.driver:
        return current, types
    runner = current.model_copy(update={"config": frozen.config, "types": frozen.types})
    own = None if runner == current else undoing.types_of(world, runner)
    return (runner, own) if own else (current, types)


def changes(term: Undoing, key: Key, aspects: set[str], waiting: Why, ended: float, *, left_behind: bool) -> Changes:
    """What to send for one term that waits, by the id that the resource was last known under."""
    world, run, clock = term.world, term.run, term.clock
    if waiting.reason not in _WAITS_THAT_MAY_NEVER_END or not clock.reached(ended + AFTER):
        return {}
    if _may_not_be_ours(term, key) or means(world, run)[0] is None:
        return {}
    elsewhere = spelling.renamed(world, run, key) or ([run.other_ids[key]] if key in run.other_ids else [])
    places = elsewhere or ([] if left_behind else [key])
    return {
        place: undoing.precaution(run, key, aspects)
        for place in places
        if not _in_the_way(world, run, place, aspects, clock) and _worth_trying(term, key, place, aspects)
    }


def _may_not_be_ours(term: Undoing, key: Key) -> bool:
    """An undo never takes what stood before the grant."""
    run = term.run
    unconfirmed = run.outcome is None or term.never_seen(key)
    return run.result(key) == "Found" or (unconfirmed and key in run.had_lookalike)


def _in_the_way(world: World, run: Run, place: Key, aspects: set[str], clock: Clock) -> bool:
    """Another Proposal is at work on the resource and may yet finish, or has authority to keep it for longer."""
    for other in world.history.get(place, ()):
        change = other.changes[place]
        if other.busy and other.status.phase != "Held":
            return True
        if other is run or not other.made(place):
            continue
        if other.has_term(place) and not terms.has_ended(world, other, place, clock):
            if place not in run.changes or not aspects.isdisjoint(other.aspects(place)):
                return True
        elif other.busy and change.operation == "Create" and not change.timed:
            return True
    return False


def _worth_trying(term: Undoing, key: Key, place: Key, aspects: set[str]) -> bool:
    """Until a runner says that it is done, and again if a read shows otherwise. Each attempt waits twice as long."""
    later = (each for each in term.world.history.get(place, ()) if each.moment > term.run.moment)
    tries = [each for each in later if each.spec.action == "Expire" and _covers(each.changes[place], aspects)]
    if not tries:
        return True
    last = tries[-1]
    if _says_done(last, place) and not _shown_again(term, key, place, aspects, last):
        return False
    ended = last.status.execution and last.status.execution.runner_ended_at
    pause = min(AFTER * 2 ** min(sum(each.spec.last_resort for each in tries), 10) / 2, _MAX_PAUSE)
    return term.clock.reached((parse_time(ended) if ended else last.moment) + pause)


def _covers(change: Change, aspects: set[str]) -> bool:
    return change.operation == "Delete" or aspects <= change.after.keys()


def _says_done(expire: Run, place: Key) -> bool:
    disproved = place in expire.unconverged and expire.record is not None and expire.record.outcome_read is not None
    return expire.says_done(place) and not disproved


def _shown_again(term: Undoing, key: Key, place: Key, aspects: set[str], expire: Run) -> bool:
    """A held grant may have landed after the Expire."""
    view = history.later_view(term.world, term.view, [expire], term.run.topic, term.clock)
    sight = view.existence(place) if view else None
    kind = term.types.get(type_of(key))
    if view is None or kind is None or not isinstance(sight, Sight) or sight.item is None:
        return False
    granted = term.run.changes[key]
    return EXISTENCE in aspects or isinstance(undoing.restoring(granted, place, aspects, kind, view), Change)

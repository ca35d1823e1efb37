"""The Expire that stops waiting: for a source that cannot read, or for a Proposal that is held.

Without it, a reader's rotated password or a lost node would keep access alive for good. It takes back only what the
approved `undo` names, and it closes nothing: the term stays open until a read shows the access gone.
"""

from affidavit.api.times import parse_time
from affidavit.contract.changes import Change
from affidavit.contract.identity import Key, type_of
from affidavit.core.model.agenda import Clock
from affidavit.core.model.conditions import Why
from affidavit.core.model.evidence import CHECKS, Observed
from affidavit.core.model.proposals import EXISTENCE, IndexedProposal
from affidavit.core.planning import undoing
from affidavit.core.planning.undo_runners import undo_runner
from affidavit.core.planning.undoing import Changes, Undoing
from affidavit.core.state import history, spelling, terms
from affidavit.core.state.system import SystemState

AFTER = 30.0
"""How long past its end a term waits for a read or a held Proposal."""

# Of two items with one id, an undo might take the wrong one.
_WAITS_THAT_MAY_NEVER_END = {*CHECKS, "InProgress", "AwaitingRead"} - {"AmbiguousIdentity"}
_MAX_PAUSE = 3600.0


def changes(term: Undoing, key: Key, status: terms.TermStatus, waiting: Why) -> Changes:
    """What to send for one term that waits, by the id that the resource was last known under."""
    state, granting, clock = term.state, term.proposal, term.clock
    if waiting.reason not in _WAITS_THAT_MAY_NEVER_END or not clock.reached(granting.recorded_end(key) + AFTER):
        return {}
    if _may_not_be_ours(term, key) or undo_runner(state, granting)[0] is None:
        return {}
    other = granting.other_ids.get(key) or (None if status.left_behind else key)
    places = spelling.renamed(state, granting, key) or ([other] if other else [])
    free = (each for each in places if not _in_the_way(state, granting, each, status.due, clock))
    worth = (each for each in free if _worth_trying(term, key, each, status.due))
    return dict.fromkeys(worth, undoing.precaution(granting, key, status.due))


def _may_not_be_ours(term: Undoing, key: Key) -> bool:
    """An undo never takes what stood before the grant."""
    proposal = term.proposal
    unconfirmed = proposal.outcome is None or term.never_seen(key)
    return proposal.result(key) == "Found" or (unconfirmed and key in proposal.had_lookalike)


def _in_the_way(state: SystemState, proposal: IndexedProposal, place: Key, aspects: set[str], clock: Clock) -> bool:
    """Another Proposal is at work on the resource and may yet finish, or has authority to keep it for longer."""
    for other in state.proposals.on(place):
        change = other.changes[place]
        if other.busy and other.phase != "Held":
            return True
        if other is proposal or not other.made(place):
            continue
        if other.has_term(place) and not terms.has_ended(state, other, place, clock):
            if place not in proposal.changes or not aspects.isdisjoint(other.aspects(place)):
                return True
        elif other.busy and change.operation == "Create" and not change.timed:
            return True
    return False


def _worth_trying(term: Undoing, key: Key, place: Key, aspects: set[str]) -> bool:
    """Until a runner says that it is done, and again if a read shows otherwise. Each attempt waits twice as long."""
    later = (each for each in term.state.proposals.on(place) if each.moment > term.proposal.moment)
    tries = [each for each in later if each.action == "Expire" and _covers(each.changes[place], aspects)]
    if not tries:
        return True
    last = tries[-1]
    if _says_done(last, place) and not _shown_again(term, key, place, aspects, last):
        return False
    ended = last.runner_ended_at
    pause = min(AFTER * 2 ** min(sum(each.spec.last_resort for each in tries), 10) / 2, _MAX_PAUSE)
    return term.clock.reached((parse_time(ended) if ended else last.moment) + pause)


def _covers(change: Change, aspects: set[str]) -> bool:
    return change.operation == "Delete" or aspects <= change.after.keys()


def _says_done(expire: IndexedProposal, place: Key) -> bool:
    disproved = place in expire.unconverged and expire.record is not None and expire.record.outcome_read is not None
    return expire.says_done(place) and not disproved


def _shown_again(term: Undoing, key: Key, place: Key, aspects: set[str], expire: IndexedProposal) -> bool:
    """A held grant may have landed after the Expire."""
    view = history.later_view(term.state, term.view, [expire], term.proposal.work_item, term.clock)
    seen = view.existence(place) if view else None
    kind = term.types.get(type_of(key))
    if view is None or kind is None or not isinstance(seen, Observed) or seen.item is None:
        return False
    granted = term.proposal.changes[key]
    return EXISTENCE in aspects or isinstance(undoing.restoring(granted, place, aspects, kind, view), Change)

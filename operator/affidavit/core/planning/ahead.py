"""Which running terms a sleeper should end, and with what change.

It goes by the record alone, never by the evidence: a sleeper is for the time when nothing else works.
"""

import math
from dataclasses import replace

from affidavit.api.times import format_time, parse_duration
from affidavit.contract.changes import Change
from affidavit.contract.identity import Key
from affidavit.core.model.agenda import Clock
from affidavit.core.model.proposals import IndexedProposal
from affidavit.core.planning import freezing, undoing
from affidavit.core.planning.undo_runners import undo_runner
from affidavit.core.state import spelling, terms
from affidavit.core.state.system import SystemState

WINDOW = 4.0
"""Terms whose ends fall in the same stretch of this many seconds share a sleeper."""


def window_of(end: float) -> float:
    return math.floor(end / WINDOW) * WINDOW


def changes(state: SystemState, granting: IndexedProposal, running: set[Key], clock: Clock) -> dict[Key, Change]:
    """By the approved end, since the DesiredState can take back an earlier one without asking anybody."""
    runner = state.system.spec.runner if state.system else None
    if runner is None or not (lead := parse_duration(runner.lead)) or granting.outcome is None:
        return {}
    near = [key for key in sorted(running) if clock.reached(window_of(granting.approved_end(key)) - lead)]
    if not near or not freezing.takes_format_2(state, undo_runner(state, granting)[0]):
        return {}
    return {key: change for key in near if (change := _undo(state, granting, key, clock))}


def _undo(state: SystemState, granting: IndexedProposal, key: Key, clock: Clock) -> Change | None:
    # No hold would cover the id that it has now, so nothing would keep an extension from being revoked.
    if key in granting.unconverged or key in granting.other_ids or spelling.shares_uid(state, granting, key):
        return None
    end = granting.approved_end(key)
    aspects = terms.term_status(state, granting, key, Clock(end)).due
    for other in state.proposals.on(key):
        if other.outcome is None:
            return None
        later = other.has_term(key) and terms.rank(other, key) > terms.rank(granting, key)
        if later and not terms.has_ended(state, other, key, clock):
            aspects -= other.aspects(key)
    return replace(undoing.precaution(granting, key, aspects), not_before=format_time(end)) if aspects else None

"""While many grants or expiries wait, the API server's time goes to them, and not to saying that they wait."""

import itertools

from affidavit.core.model.agenda import Clock, WorkItem
from affidavit.core.model.effects import Step
from affidavit.core.state.system import SystemState

_MANY = 50
_STUCK_AFTER = 10.0
"""A backlog that does not move, as when no pod starts, must be reported."""
_UNREPORTED_FOR = 120.0
_RETURN_AT_ONCE = 16


class Backlog:
    def __init__(self, state: SystemState, clock: Clock) -> None:
        """Returns to the agenda the reports that have waited long enough."""
        self._agenda = agenda = state.agenda
        self._clock = clock
        index = state.proposals
        at_work = len(index.queued | index.in_flight) + len(index.with_terms_due)
        many = len(agenda.urgent) + len(agenda.routine) + at_work > _MANY
        if (sizes := (many, len(index), len(index.queued), at_work)) != agenda.backlog_sizes:
            agenda.backlog_sizes, agenda.backlog_moved_at = sizes, clock.now
        self._moving = many and not clock.reached(agenda.backlog_moved_at + _STUCK_AFTER)
        for item in itertools.islice(agenda.unreported, _RETURN_AT_ONCE):
            if self._is_due(item):
                agenda.routine[item] = None
                clock.wake_after(0.1)

    def without_progress(self, item: WorkItem, steps: list[Step]) -> list[Step]:
        agenda, work = self._agenda, [each for each in steps if not each.progress]
        if len(work) == len(steps) or self._is_due(item):
            agenda.unreported.pop(item, None)
            return steps
        agenda.unreported.setdefault(item, self._clock.now)
        return work

    def _is_due(self, item: WorkItem) -> bool:
        since = self._agenda.unreported.get(item, self._clock.now)
        return not self._moving or self._clock.reached(since + _UNREPORTED_FOR)

"""A runner's process: it checks its pod's stamps, runs the members that were committed, and reports for all."""

import json
from collections.abc import Callable
from functools import partial

from affidavit.api import names
from affidavit.api.base import Json, Model
from affidavit.api.record import unpack_positions
from affidavit.api.system import SystemSpec
from affidavit.api.times import parse_duration, parse_time
from affidavit.contract.batches import Batch, BatchReport
from affidavit.contract.running import Frozen, Report
from affidavit.core.model.settings import Settings
from affidavit.simulator.chance import Chance
from affidavit.simulator.outside import Outside
from affidavit.simulator.runners import Runner

_KILLED = 137


class Process:
    def __init__(
        self,
        given: str,
        settings: Settings,
        outside: Outside,
        chance: Chance,
        exited: Callable[[int, Model | None], None],
    ) -> None:
        self._timeline, self._exited = outside.timeline, exited
        self._stamped = json.loads(given)["format"] == 2
        members = Batch.model_validate_json(given).members if self._stamped else [Frozen.model_validate_json(given)]
        self._first = members[0].spec
        means = self._first.runner
        assert means is not None
        self._timeout = parse_duration(means.timeout)
        system = SystemSpec.model_construct(driver=means.driver, config=means.config, types=means.types, sources=[])
        types = settings.types_of(system)
        self.runners = [
            Runner(each, types, outside, chance, partial(self._member_ended, position))
            for position, each in enumerate(members)
        ]
        self._working: set[int] = set()
        self._reports: list[Report | None] = [None] * len(members)

    def start(self, pod: Json) -> None:
        stamps, now = pod["metadata"].get("annotations", {}), self._timeline.now
        if stamps.get(names.POD_UID) != pod["metadata"]["uid"] or now > parse_time(stamps[names.START_BY]):
            refusal = "nothing was done: this pod is not the committed one, or is late"
            self._end(1, Report(errors=[refusal], answered=True))
            return
        self._working = set(unpack_positions(stamps[names.COMMITTED_MEMBERS])) if self._stamped else {0}
        sleep = max(0.0, parse_time(self._first.not_before) - now) if self._first.not_before else 0.0
        self._timeline.after(sleep + self._timeout, self.stop, "the runner did not end within its timeout")
        for position in sorted(self._working):
            self.runners[position].start()

    def stop(self, cause: str) -> None:
        for position in sorted(self._working):
            self.runners[position].stop(cause)

    def _member_ended(self, position: int, code: int, report: Report | None) -> None:
        if not self._working:
            return
        self._working.discard(position)
        self._reports[position] = report
        if report is None:  # what kills one member kills all, and their reports with them
            self._end(_KILLED, None)
        elif not self._working and len(self.runners) == 1:
            self._end(code, report)
        elif not self._working:
            self._end(int(any(each and each.fell_short for each in self._reports)), BatchReport.of(self._reports))

    def _end(self, code: int, report: Model | None) -> None:
        self._working = set()
        for runner in self.runners:
            runner.kill()
        self._exited(code, report)

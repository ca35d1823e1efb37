"""A runner's work on one Proposal: it makes the frozen changes one at a time, each no sooner than its time."""

from collections.abc import Callable
from contextlib import suppress

from affidavit.api.proposal import Result
from affidavit.api.record import pack_positions
from affidavit.api.times import parse_time
from affidavit.contract.changes import expand, ordered, type_edges
from affidavit.contract.identity import Key, show, type_of
from affidavit.contract.running import Frozen, Report
from affidavit.contract.types import Types
from affidavit.simulator.chance import Chance
from affidavit.simulator.outside import Outside
from affidavit.simulator.types import Defect

LONGEST_LINGER = 15.0
"""The time within which the outside system finishes any request. A true `settleAfter` is no less."""

LOCKED_OUT = "password authentication failed"

_PER_CHANGE = 0.01
_KILLED = 137


class Runner:
    def __init__(
        self,
        frozen: Frozen,
        types: Types,
        outside: Outside,
        chance: Chance,
        exited: Callable[[int, Report | None], None],
    ) -> None:
        self.frozen = frozen
        self.began = outside.timeline.now
        self.ended: float | None = None
        self.admitted = False
        self.frozen_up = False
        """While set, the runner makes no progress."""
        self._types, self._outside, self._chance, self._exited = types, outside, chance, exited
        self._changes = dict(expand(frozen.spec.changes))
        self._needs: dict[Key, list[Key]] = {}
        with suppress(Defect):  # it is planted for the operator
            self._needs = type_edges(self._changes, types)
        self._left = ordered(self._changes, self._needs)[::-1]
        self._left.sort(key=lambda key: -self._until(self._changes[key].not_before))
        self._asleep = frozen.spec.not_before is not None
        self._applied = self._skipped = 0
        self._errors: list[str] = []
        self._unmade: set[str | None] = set()
        self._answered = self._tells_results = True
        self.results: dict[Key, Result] = {}
        """What its report said. Empty if there was none, or it had no results."""
        self._results: dict[Key, Result] = {}
        self._failed: set[Key] = set()
        self._uids: dict[Key, str] = {}
        self._secret: str | None = None

    def start(self) -> None:
        self.admitted = True
        self._outside.timeline.after(self._until(self.frozen.spec.not_before), self._wake)

    def _until(self, moment: str | None) -> float:
        return max(0.0, parse_time(moment) - self._outside.timeline.now) if moment else 0.0

    def _wake(self) -> None:
        if self.ended is not None:
            return
        self._asleep = False
        if self._outside.locked_out:
            self.stop(LOCKED_OUT)
            return
        # Where no read could show that up, no design survives a runner that lies.
        unseen = any(change.precaution or self._ends_sessions(key) for key, change in self._changes.items())
        if not unseen and self._chance.strikes("runner-does-nothing"):
            self._applied, self._left, self._tells_results = len(self._left), [], False
        self._go_on()

    def stop(self, cause: str) -> None:
        if self._asleep:
            self._exit(0, Report(answered=True, asleep=True))
        self._errors.append(cause)
        self._report()

    def kill(self) -> None:
        self._exit(_KILLED, None)

    def _go_on(self) -> None:
        delay = self._chance.span(1, 40) if self._chance.strikes("runner-slow") else _PER_CHANGE
        self._outside.timeline.after(1.0 if self.frozen_up else delay, self._next)

    def _next(self) -> None:
        if self.ended is not None:
            return
        if self.frozen_up:
            self._go_on()
        elif self._chance.strikes("runner-dies"):
            self.kill()
        elif self._left and (early := self._until(self._changes[self._left[-1]].not_before)):
            self._outside.timeline.after(early, self._next)
        elif not self._left:
            self._report()
        else:
            self._request(self._left.pop())
            self._go_on()

    def _request(self, key: Key) -> None:
        change = self._changes[key]
        if not (self._unmade.isdisjoint(change.depends_on) and self._failed.isdisjoint(self._needs.get(key, ()))):
            self._skipped += 1
            self._failed.add(key)
            self._unmade.add(change.entry)
            return
        result, error = self._attempt(key)
        if result in ("Made", "Found") and not self._end_sessions(key):
            result, error = "InUse", "a session that can still use it could not be ended"
        self._results[key] = result
        if error:
            self._errors.append(f"{show(key)}: {error}")
            self._failed.add(key)
            self._unmade.add(change.entry)
        else:
            self._applied += 1

    def _attempt(self, key: Key) -> tuple[Result, str | None]:
        if self._chance.strikes("runner-lingers"):
            # Like a statement that waits on a lock: it lands although its client has given up.
            self._outside.working[self.frozen.execution] += 1
            self._outside.timeline.after(self._chance.span(2, LONGEST_LINGER), self._land_late, key)
            self._answered = False
            return "Unknown", "no answer came"
        if self._chance.strikes("change-refused"):
            return "NotMade", "the system refused it"
        return self._land(key)

    def _land(self, key: Key) -> tuple[Result, str | None]:
        outside, change, kind = self._outside, self._changes[key], self._types[type_of(key)]
        # The check before a request goes by a list, in which another spelling is another resource.
        unlisted = key not in outside.things and outside.spelled(key) in outside.things
        if unlisted and change.operation != "Create" and not (change.precaution and kind.may_respell):
            return ("Found", None) if change.operation == "Delete" else ("NotMade", "it does not exist")
        logged = len(outside.log)
        if error := outside.apply(self.frozen.execution, key, change, idempotent=kind.idempotent):
            return "NotMade", error
        entry = outside.log[logged]
        if change.sealed and (change.operation == "Update" or not entry.before):
            self._secret = outside.new_secret(key)
        elif entry.after == entry.before and not unlisted:
            return "Found", None
        if change.operation == "Create" and not kind.may_respell:
            self._uids[key] = entry.after[-1].uid
        return "Made", None

    def _land_late(self, key: Key) -> None:
        self._outside.working[self.frozen.execution] -= 1
        self._land(key)

    def _ends_sessions(self, key: Key) -> bool:
        return self.frozen.spec.action == "Expire" and self._types[type_of(key)].ends_sessions

    def _end_sessions(self, key: Key) -> bool:
        """False if one goes on."""
        sessions = self._outside.outliving(key) if self._ends_sessions(key) else []
        if sessions and self._outside.sessions_survive:
            self._chance.note("sessions-survive")
            return False
        if sessions and self._chance.strikes("sessions-survive"):
            return False
        for session in sessions:
            self._outside.end_session(session, self.frozen.execution)
        return True

    def _report(self) -> None:
        if self.ended is not None:
            return
        report = Report(
            applied=self._applied,
            failed=len(self._changes) - self._applied - self._skipped,
            skipped=self._skipped,
            errors=self._errors[:8],
            answered=self._answered,
            sealed_secret=self._secret,
        )
        if self._tells_results and not self._chance.strikes("report-without-results"):
            positions: dict[Result, list[int]] = {}
            for position, key in enumerate(self._changes):
                if (result := self._results.get(key, "NotMade")) != "Unknown":
                    positions.setdefault(result, []).append(position)
            packed = {result: pack_positions(each) for result, each in positions.items()}
            uids = {position: self._uids[key] for position, key in enumerate(self._changes) if key in self._uids}
            self.results = self._results
            report = report.model_copy(update={"packed_results": packed, "uids": uids})
        self._exit(1 if self._errors else 0, report)

    def _exit(self, code: int, report: Report | None) -> None:
        if self.ended is None:
            self.ended = self._outside.timeline.now
            self._exited(code, report)

"""Feeds a driver's Applier wave by wave, and keeps the books on what came of each change."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import takewhile
from typing import NamedTuple

from affidavit.api.proposal import Result
from affidavit.contract.changes import Change
from affidavit.contract.identity import Key, show
from affidavit.contract.running import Applier, Outcome, Report, Work
from affidavit.contract.sealing import seal
from affidavit.kube.volumes import MASK
from affidavit.runner.plan import Plan

_TICK = 0.05


class Round(NamedTuple):
    """One call of the driver. Only a sleeper has more than one."""

    work: Work
    waves: list[dict[Key, Change]]


class Ledger:
    """Written by the driver's thread, and closed by the main one, which may not wait for it."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._lock = threading.Lock()
        self.closed = False
        self._open: set[Key] = set()
        self._outcomes: dict[Key, Outcome] = {}
        self._began = False

    def waves(self, waves: list[dict[Key, Change]]) -> Iterator[Mapping[Key, Change]]:
        unmade: set[Key] = set()
        unmade_entries: set[str | None] = set()
        for wave in waves:
            ready = {
                key: change
                for key, change in wave.items()
                if unmade.isdisjoint(self._plan.edges.get(key, ())) and unmade_entries.isdisjoint(change.depends_on)
            }
            with self._lock:
                if self.closed:
                    return
                self._open.update(ready)
                self._began = True
            if ready:
                yield ready
            for key, change in wave.items():
                # What is InUse is undone, so a session that goes on must not keep the rest of a term standing.
                outcome = self._outcomes.get(key)
                if outcome is None or not (_made(outcome) or outcome.result == "InUse"):
                    unmade.add(key)
                    unmade_entries.add(change.entry)

    def note(self, outcome: Outcome) -> None:
        with self._lock:
            self._open.discard(outcome.key)
            self._outcomes[outcome.key] = outcome

    def close(self, cause: str | None, *, running: bool = False) -> Report:
        """`cause` says why the driver broke off. If it is still `running`, it gets no further wave."""
        with self._lock:
            self.closed = True
            outcomes, unanswered, began = list(self._outcomes.values()), len(self._open), self._began
            results: dict[Key, Result] = {
                key: "Unknown" if key in self._open else "NotMade" for key in self._plan.positions
            }
        results |= {each.key: each.result for each in outcomes}
        failures = [each for each in outcomes if not _made(each)]
        applied = len(outcomes) - len(failures)
        left = self._plan.size - len(outcomes) - unanswered
        if cause is None and (unanswered or (left and not failures)):
            cause = "the driver did not say what came of every change"
        # A driver that fails fails all that is left. What was never begun for another reason is skipped.
        skipped = left if running or cause is None else 0
        secret = next((each.secret for each in outcomes if each.secret), None)
        sealed, unsealed = self._seal(secret)
        errors = ([cause] if cause else []) + _errors(failures) + unsealed
        return Report(
            sealed_secret=sealed,
            applied=applied,
            failed=self._plan.size - applied - skipped,
            skipped=skipped,
            errors=[each.replace(secret, MASK) for each in errors] if secret else errors,
            answered=not any(each.uncertain for each in outcomes) and not (cause and began),
            operations=list(dict.fromkeys(each.operation for each in outcomes if each.operation)),
            packed_results=self._plan.packed(results),
            uids={self._plan.positions[each.key]: each.uid for each in outcomes if each.uid},
        )

    def _seal(self, secret: str | None) -> tuple[str | None, list[str]]:
        """The sealed secret, or else the error."""
        try:
            return (seal(secret, self._plan.recipient) if secret and self._plan.recipient else None), []
        except ValueError as error:
            return None, [f"the secret cannot be sealed: {error}"]


def apply(plan: Plan, rounds: Iterable[Round], applier: Applier, stop: Callable[[], str | None]) -> Report:
    """The driver runs on a thread of its own, so that there is a report even if it never returns."""
    ledger = Ledger(plan)
    crashes: list[str] = []
    if cause := stop():
        return ledger.close(cause, running=True)

    def drive() -> None:
        try:
            for work, waves in takewhile(lambda _: not ledger.closed, rounds):
                for outcome in applier(work, ledger.waves(waves)):
                    ledger.note(outcome)
        except Exception as error:
            crashes.append(str(error) or type(error).__name__)

    driver = threading.Thread(target=drive, name="apply", daemon=True)
    driver.start()
    while True:
        driver.join(_TICK)
        if not driver.is_alive():
            return ledger.close(next(iter(crashes), None))
        if cause := stop():
            return ledger.close(cause, running=True)


def _made(outcome: Outcome) -> bool:
    return outcome.error is None and not outcome.uncertain


def _errors(failures: list[Outcome]) -> list[str]:
    """One line for each cause, so that a thousand alike do not crowd out the one that differs."""
    by_cause: dict[str, list[Key]] = {}
    for each in failures:
        by_cause.setdefault(each.error or "no answer came", []).append(each.key)
    return [
        f"{show(keys[0])}{f' and {len(keys) - 1} more' if len(keys) > 1 else ''}: {cause}"
        for cause, keys in by_cause.items()
    ]

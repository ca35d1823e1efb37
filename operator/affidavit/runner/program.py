"""The runner: checks that it may run, makes each committed Proposal's changes once, and reports."""

import json
import os
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path

from affidavit import drivers
from affidavit.api.times import parse_duration, parse_time
from affidavit.contract.running import Frozen, Report, Work
from affidavit.kube.volumes import Redactor, read_volume
from affidavit.runner import applying, sleeping
from affidavit.runner.admission import Mounts, RanBefore, Refused, admit
from affidavit.runner.plan import Plan
from affidavit.runner.reporting import fitted, fitted_batch

_TOLD_TO_STOP = "the runner was told to stop"
_OVERTAKE_AFTER = 1.0
"""Members take turns, which spares the outside system. One that waits for a lock must not hold up the rest."""
_MOST_AT_ONCE = 16


def run(mounts: Mounts, signals: list[int], *, prepare: bool) -> int:
    """Returns the exit code. It stops once `signals` has any. With `prepare`, it only writes the input."""
    pod = _Pod(mounts, signals)
    try:
        members = admit(mounts, os.environ, time.time())
        plan = pod.prepare(members[0], for_command=prepare) if len(members) == 1 else None
    except Exception as error:  # Python's own traceback would be neither a report nor redacted
        return pod.finish(_nothing_done(error))
    if prepare:
        return 0
    return pod.run_alone(plan) if plan else pod.run_batch(members)


def _nothing_done(error: Exception) -> Report:
    return Report(errors=[f"nothing was done: {error}"], answered=not isinstance(error, RanBefore))


class _Pod:
    def __init__(self, mounts: Mounts, signals: list[int]) -> None:
        self._mounts, self._signals = mounts, signals
        self._read_credentials()

    def _read_credentials(self) -> None:
        self._credentials = read_volume(self._mounts.credentials)
        self._redact = Redactor(self._credentials, *map(_all_secret, self._mounts.secrets.glob("*/")))

    def prepare(self, frozen: Frozen | None, *, for_command: bool) -> Plan:
        if frozen is None:
            raise Refused("its Proposal was not committed to this pod")
        plan = Plan.of(frozen)
        if for_command or plan.runner.command:
            self._mounts.input.write_text(json.dumps(plan.document(), ensure_ascii=False), encoding="utf-8")
            self._mounts.input.chmod(0o444)
        else:
            drivers.applier(plan.runner.driver)  # a sleeper has no time for imports once it wakes
        if self._signals and not frozen.spec.not_before:
            raise Refused(_TOLD_TO_STOP)
        return plan

    def run_alone(self, plan: Plan) -> int:
        if plan.runner.command:
            from affidavit.runner import command

            stop = self._stop(plan.runner.timeout)
            return self.finish(*command.run(plan.runner.command, self._mounts.input, plan, self._redact, stop))
        if not_before := plan.frozen.spec.not_before:
            print(f"sleeping until {not_before}", flush=True)
            if not sleeping.sleep_until(parse_time(not_before), lambda: self._signals):
                return self.finish(Report(answered=True, asleep=True))
            self._read_credentials()  # they may have been rotated meanwhile
        self._redact_logs()
        return self.finish(self._apply(plan, self._stop(plan.runner.timeout)))

    def run_batch(self, members: Sequence[Frozen | None]) -> int:
        self._redact_logs()
        began, pool = time.monotonic(), ThreadPoolExecutor(_MOST_AT_ONCE)
        runs: dict[int, Future[Report]] = {}
        for position, member in enumerate(members):
            if member:
                runs[position] = pool.submit(self._run_member, member, began)
                wait([runs[position]], timeout=0 if self._signals else _OVERTAKE_AFTER)
        reports = {position: each.result() for position, each in runs.items() if each.exception() is None}
        self._write(fitted_batch([reports.get(position) for position in range(len(members))], self._redact))
        for position, member in enumerate(members):
            if member and position in reports:
                self._log(reports[position], f"{member.proposal}: ")
        return int(len(reports) < len(runs) or any(each.fell_short for each in reports.values()))

    def _run_member(self, member: Frozen, began: float) -> Report:
        try:
            plan = Plan.of(member)
        except Exception as error:
            return _nothing_done(error)
        return self._apply(plan, self._stop(plan.runner.timeout, began))

    def _apply(self, plan: Plan, stop: Callable[[], str | None]) -> Report:
        folders = (folder if folder.is_dir() else None for folder in (self._mounts.credentials, self._mounts.secrets))
        work = Work(plan.frozen, plan.types, self._credentials, *folders)
        return applying.apply(plan, sleeping.rounds(plan, work), drivers.applier(plan.runner.driver), stop)

    def _redact_logs(self) -> None:
        from affidavit.kube.logs import log_through

        log_through(self._redact)

    def _stop(self, timeout: str, began: float | None = None) -> Callable[[], str | None]:
        deadline = (began or time.monotonic()) + parse_duration(timeout)

        def cause() -> str | None:
            if self._signals:
                return _TOLD_TO_STOP
            return f"the runner did not end within its timeout of {timeout}" if time.monotonic() >= deadline else None

        return cause

    def finish(self, report: Report, code: int = 0) -> int:
        self._write(fitted(report, self._redact))
        self._log(report)
        return code or int(report.fell_short)

    def _write(self, encoded: bytes) -> None:
        try:
            self._mounts.report.write_bytes(encoded)
        except OSError as error:
            print(f"cannot write the report to {self._mounts.report}: {error.strerror}", file=sys.stderr)

    def _log(self, report: Report, prefix: str = "") -> None:
        for message in report.errors:
            said = "".join(each if each.isprintable() else " " for each in self._redact(message))
            print(prefix + said, file=sys.stderr)
        counts = f"{report.applied} applied, {report.failed} failed, {report.skipped} skipped"
        print(prefix + ("cancelled before its time" if report.asleep else counts))


def _all_secret(folder: Path) -> dict[str, str]:
    """A Secret of passwords may have any keys, `user` among them, so its key names make no value public."""
    return {f"{key}.password": value for key, value in read_volume(folder).items()}

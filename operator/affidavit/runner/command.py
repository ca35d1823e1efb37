"""Runs a user's applying command in Affidavit's own image, just as it would run in theirs."""

import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from pydantic import ValidationError

from affidavit.api.proposal import Result
from affidavit.contract.identity import Key
from affidavit.contract.running import ENV_INPUT, ENV_REPORT, Report
from affidavit.contract.sealing import is_sealed
from affidavit.contract.types import Invalid
from affidavit.contract.values import brief
from affidavit.drivers.exec import process
from affidavit.kube.volumes import Redactor
from affidavit.runner.plan import Plan

STOP_GRACE = 2.0  # for a command that traps SIGTERM to write its report
_MAX_REPORT_FILE = 4 << 20
_LONGEST_LINE = 1 << 20


class _Log:
    """Passes output on to the pod's log by whole lines, so that no secret is split between two redactions."""

    def __init__(self, redact: Redactor) -> None:
        self._redact = redact
        self._pending = b""

    def add(self, chunk: bytes) -> None:
        lines, newline, self._pending = (self._pending + chunk).rpartition(b"\n")
        self._write(lines + newline)
        if len(self._pending) > _LONGEST_LINE:
            self.flush()

    def flush(self) -> None:
        self._write(self._pending and self._pending + b"\n")
        self._pending = b""

    def _write(self, text: bytes) -> None:
        sys.stdout.write(self._redact(text.decode(errors="replace")))
        sys.stdout.flush()


def run(
    command: Sequence[str], input_file: Path, plan: Plan, redact: Redactor, stop: Callable[[], str | None]
) -> tuple[Report, int]:
    """The command's own report, or one that follows from its exit code; and that exit code."""
    out, err, tail = _Log(redact), _Log(redact), process.Tail()

    def on_error(chunk: bytes) -> None:
        err.add(chunk)
        tail.add(chunk)

    with tempfile.TemporaryDirectory(prefix="affidavit-", ignore_cleanup_errors=True) as folder:
        report_file = Path(folder, "report.json")
        report_file.touch()
        environment = {ENV_INPUT: str(input_file), ENV_REPORT: str(report_file)}
        try:
            with process.started(command, environment) as (running, terminate):
                code = running.pump(out.add, on_error, lambda: stop() is not None)
                cause = f"the command exited with {code}" if code else None
                if code is None:
                    cause = stop()
                    terminate()
                    running.pump(out.add, on_error, process.after(STOP_GRACE))
        except process.CommandFailed as error:
            return Report(failed=plan.size, errors=[str(error)], answered=True), 127
        out.flush()
        err.flush()
        report = _claimed(report_file) or (Report(failed=plan.size) if cause else Report(applied=plan.size))
    if cause and (code is None or not report.errors):
        report = report.model_copy(update={"errors": [tail.explain(cause, redact), *report.errors]})
    report = _by_position(report, plan, stopped=code is None)
    return report, 1 if code is None else code


def _by_position(report: Report, plan: Plan, *, stopped: bool) -> Report:
    """A command names changes by their `key`, of which a termination message would hold fewer than a hundred."""
    keys = {change.idempotency_key(key): key for wave in plan.waves for key, change in wave.items()}
    results: dict[Key, Result] = {}
    # Without results, a report that is answered and counts nothing as applied would mean that nothing was made.
    if report.results or (report.answered and not report.applied and report.failed + report.skipped < plan.size):
        results = {key: report.results.get(name, "Unknown") for name, key in keys.items()}
    # A command that was stopped may have sent more since it wrote its report.
    if stopped:
        results = {key: "Unknown" if each == "NotMade" else each for key, each in results.items()}
    strays = [name for name in report.results if name not in keys]
    wrong = [f"the command's report is wrong: results: no change has the key {brief(name)}" for name in strays[:1]]
    if not (sealed := is_sealed(report.sealed_secret or "")) and report.sealed_secret:
        wrong.append("the command's report is wrong: sealedSecret is not in the ASCII armour of age, and was dropped")
    return Report(
        applied=report.applied,
        failed=report.failed,
        skipped=report.skipped,
        errors=[*report.errors, *wrong],
        answered=report.answered and not stopped,
        operations=report.operations,
        packed_results=plan.packed(results),
        sealed_secret=report.sealed_secret if sealed else None,
    )


def _claimed(file: Path) -> Report | None:
    try:
        with file.open("rb") as stream:
            content = stream.read(_MAX_REPORT_FILE)
        return Report.model_validate_json(content) if content.strip() else None
    except FileNotFoundError:
        return None
    except ValidationError as error:
        return Report(errors=[f"the command's report is wrong: {Invalid.all_of(error)[0]}"])

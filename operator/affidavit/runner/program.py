"""The runner: checks that it may run, makes a Proposal's changes once, and reports."""

import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

from affidavit import drivers
from affidavit.api.times import parse_duration
from affidavit.contract.running import Report, Work
from affidavit.kube.volumes import Redactor, read_volume
from affidavit.runner import applying
from affidavit.runner.admission import Mounts, RanBefore, Refused, admit
from affidavit.runner.plan import Plan
from affidavit.runner.reporting import fitted


def run(mounts: Mounts, signals: list[int], *, prepare: bool) -> int:
    """Returns the exit code. It stops once `signals` has any. With `prepare`, it only writes the input."""
    credentials = read_volume(mounts.credentials)
    redact = Redactor(credentials, *map(_all_secret, mounts.secrets.glob("*/")))
    try:
        plan = Plan.of(admit(mounts, os.environ, time.time()))
        if prepare or plan.runner.command:
            mounts.input.write_text(json.dumps(plan.document(), ensure_ascii=False), encoding="utf-8")
            mounts.input.chmod(0o444)
        applier = None if prepare or plan.runner.command else drivers.applier(plan.runner.driver)
        if signals:
            raise Refused("the runner was told to stop")
    except Exception as error:  # Python's own traceback would be neither a report nor redacted
        nothing = Report(errors=[f"nothing was done: {error}"], answered=not isinstance(error, RanBefore))
        return _finish(mounts, nothing, redact)
    if prepare:
        return 0
    stop = _stop(plan.runner.timeout, signals)
    if applier is None:
        from affidavit.runner import command

        report, code = command.run(plan.runner.command or (), mounts.input, plan, redact, stop)
        return _finish(mounts, report, redact, code)
    from affidavit.kube.logs import log_through

    log_through(redact)
    folders = (folder if folder.is_dir() else None for folder in (mounts.credentials, mounts.secrets))
    work = Work(plan.frozen, plan.types, credentials, *folders)
    return _finish(mounts, applying.apply(plan, work, applier, stop), redact)


def _all_secret(folder: Path) -> dict[str, str]:
    """A Secret of passwords may have any keys, `user` among them, so its key names make no value public."""
    return {f"{key}.password": value for key, value in read_volume(folder).items()}


def _stop(timeout: str, signals: list[int]) -> Callable[[], str | None]:
    deadline = time.monotonic() + parse_duration(timeout)

    def cause() -> str | None:
        if signals:
            return "the runner was told to stop"
        return f"the runner did not end within its timeout of {timeout}" if time.monotonic() >= deadline else None

    return cause


def _finish(mounts: Mounts, report: Report, redact: Redactor, code: int = 0) -> int:
    try:
        mounts.report.write_bytes(fitted(report, redact))
    except OSError as error:
        print(f"cannot write the report to {mounts.report}: {error.strerror}", file=sys.stderr)
    for message in report.errors:
        print("".join(each if each.isprintable() else " " for each in redact(message)), file=sys.stderr)
    print(f"{report.applied} applied, {report.failed} failed, {report.skipped} skipped")
    return code or int(bool(report.failed or report.skipped or report.errors))

"""The check of a writer: whether it could undo the open terms now. It changes nothing."""

import hashlib
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from affidavit import drivers
from affidavit.api.base import Json
from affidavit.api.proposal import ProposalSpec
from affidavit.contract import checking, running
from affidavit.contract.running import Frozen, Report, Work
from affidavit.drivers.exec.sidecar import IMAGE_BUSYBOX
from affidavit.kube.logs import log_through
from affidavit.kube.volumes import Redactor, read_volume
from affidavit.runner.admission import Mounts, Refused
from affidavit.runner.plan import Plan
from affidavit.runner.reporting import fitted


def check(mounts: Mounts) -> int:
    """Returns the exit code. The driver may still be waiting then, so the caller must not wait for threads."""
    credentials = read_volume(mounts.credentials)
    redact = Redactor(credentials)
    log_through(redact)
    trying = ThreadPoolExecutor(1).submit(_try, mounts, credentials)
    try:
        error = trying.exception(checking.TIMEOUT)
    except TimeoutError:
        error = Refused(f"the system did not answer within {checking.TIMEOUT:.0f}s")
    errors = [str(error) or type(error).__name__] if error else []
    mounts.report.write_bytes(fitted(Report(errors=errors), redact))
    said = redact(errors[0]) if errors else "the check found nothing wrong"
    print("".join(each if each.isprintable() else " " for each in said))
    return int(bool(errors))


def _try(mounts: Mounts, credentials: dict[str, str]) -> None:
    content = mounts.frozen.read_bytes()
    if hashlib.sha256(content).hexdigest() != os.environ.get(running.ENV_FROZEN_SHA256):
        raise Refused("the check's input is not what the operator wrote")
    given = checking.Check.model_validate_json(content)
    runner = given.runner
    if not checking.runs_command(runner):
        plan = Plan.of(_as_frozen(given))
        folder = mounts.credentials if mounts.credentials.is_dir() else None
        drivers.checker(runner.driver)(Work(plan.frozen, plan.types, credentials, folder))
    elif runner.image:
        shutil.copy(IMAGE_BUSYBOX, mounts.input.with_name(Path(checking.BUSYBOX).name))
    elif runner.command and not shutil.which(runner.command[0]):
        raise Refused(f"there is no program {runner.command[0]}")


def _as_frozen(given: checking.Check) -> Frozen:
    """Drivers take their settings from a Proposal. This one is nobody's, and no hold names its execution."""
    fields: Json = {"action": "Apply"} | {name: value for name, value in given if name in ProposalSpec.model_fields}
    spec = ProposalSpec.model_construct(**fields)
    name = checking.NO_PROPOSAL
    return Frozen.model_construct(namespace=given.namespace, proposal=name, execution=name, spec=spec)

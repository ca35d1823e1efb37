"""The checks before a runner does anything: it is the one pod that was committed, on time, with what was approved."""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from affidavit.api.record import unpack_positions
from affidavit.api.times import parse_time
from affidavit.contract import running
from affidavit.contract.batches import ENV_COMMITTED_MEMBERS, Batch
from affidavit.contract.running import Frozen
from affidavit.contract.types import Invalid
from affidavit.kube.volumes import read_volume


class Refused(Exception):
    """This run does nothing."""


class RanBefore(Refused):
    """This run does nothing, but an earlier one in the same pod may have."""


@dataclass(frozen=True)
class Mounts:
    """The paths of a runner's pod."""

    frozen: Path
    input: Path
    report: Path
    credentials: Path
    secrets: Path
    scripts: Path

    @staticmethod
    def under(root: Path) -> "Mounts":
        return Mounts(
            frozen=root / running.FROZEN_PATH[1:],
            input=root / running.INPUT_PATH[1:],
            report=root / running.REPORT_PATH[1:],
            credentials=root / running.CREDENTIALS_DIR[1:],
            secrets=root / running.SECRETS_DIR[1:],
            scripts=root / running.SCRIPTS_DIR[1:],
        )


def admit(mounts: Mounts, environment: Mapping[str, str], now: float) -> list[Frozen | None]:
    """Its members, with None for each that was not committed. Raises Refused. It admits a pod once."""
    # First of all: a second run that was refused as merely late would report that nothing had been sent.
    _mark(mounts.input.with_name("started"))
    committed = environment.get(running.ENV_COMMITTED_UID)
    if not committed or committed != environment.get(running.ENV_POD_UID):
        raise Refused("this is not the pod that the Proposal was committed to")
    start_by = environment.get(running.ENV_START_BY, "")
    try:
        if now > parse_time(start_by):
            raise Refused(f"this pod had to start by {start_by}")
    except ValueError:
        raise Refused("this pod has no start-by time") from None
    given = _input(mounts.frozen, environment.get(running.ENV_FROZEN_SHA256))
    members = given.members if isinstance(given, Batch) else [given]
    if not all(each.spec.runner for each in members):
        raise Refused("the Proposal has no runner")
    digests = {each.spec.runner.script_digest for each in members if each.spec.runner} - {None}
    if digests and digests != {running.script_digest(read_volume(mounts.scripts))}:
        raise Refused(f"the files in {running.SCRIPTS_DIR} are not the ones that were approved")
    stamped = unpack_positions(environment.get(ENV_COMMITTED_MEMBERS, "")) if isinstance(given, Batch) else {0}
    return [each if position in stamped else None for position, each in enumerate(members)]


def _mark(marker: Path) -> None:
    """A kubelet may start a pod's containers a second time, and the pod's emptyDir outlives the first."""
    try:
        os.close(os.open(marker, os.O_CREAT | os.O_EXCL, 0o444))
        folder = os.open(marker.parent, os.O_RDONLY)
        os.fsync(folder)  # the second start may follow a power cut
        os.close(folder)
    except FileExistsError:
        raise RanBefore("this pod has run before, and what it did then is not known") from None
    except OSError as error:
        raise Refused(f"cannot write to {marker.parent}: {error.strerror}") from None


def _input(file: Path, sha256: str | None) -> Frozen | Batch:
    try:
        content = file.read_bytes()
    except OSError as error:
        raise Refused(f"cannot read {file}: {error.strerror}") from None
    if hashlib.sha256(content).hexdigest() != sha256:
        raise Refused("the frozen input is not the one that was approved")
    try:
        document = json.loads(content)
        return (Batch if document.get("format") == 2 else Frozen).model_validate(document)
    except ValidationError as error:
        raise Refused(f"this runner does not understand the frozen input: {Invalid.all_of(error)[0]}") from None

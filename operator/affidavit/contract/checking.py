"""What passes between the operator and the pod that tries a system's writer ahead of need."""

from typing import Literal

from affidavit.api import names
from affidavit.api.base import Model, UidRef
from affidavit.api.proposal import ChangeGroup, FrozenRunner

NO_PROPOSAL = "writer.check"
"""A check's `affidavit.dev/proposal` label, by which the watches, the guards and `runner.egress` take it for a runner.

No Proposal has a dot in its name.
"""
INPUT = f"{names.GROUP}/check-input"
"""The pod's annotation that holds a Check. It is mounted where a runner has its frozen input."""

BUSYBOX = "/affidavit/input/busybox"
"""Copied here by the init container, so that a user's image can be started without running anything of theirs."""

TIMEOUT = 30.0


class Check(Model):
    format: Literal[1] = 1
    namespace: str
    system_ref: UidRef
    target: str
    runner: FrozenRunner
    changes: list[ChangeGroup] = []
    """The granting changes of the terms that end soonest, each with its `undo`. None if no term is open."""


def runs_command(runner: FrozenRunner) -> bool:
    """A user's command makes the changes. Nothing says that it could be told to make none, so a check leaves it be."""
    return bool(runner.command) or runner.driver == "exec"

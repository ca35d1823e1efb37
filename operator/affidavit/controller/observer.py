"""Where logs, Events, metrics and the audit stream attach to the engine."""

from affidavit.api.base import Json
from affidavit.core.model.effects import Create, Delete, Patch
from affidavit.core.state.system import SystemState

Write = Create | Patch | Delete


class Observer:
    """Its methods run between the engine's requests, so they must not wait for anything."""

    def writing(self, state: SystemState, write: Write) -> None:
        """A write is about to be sent. It may yet fail."""

    def written(self, state: SystemState, write: Write, reply: Json) -> None:
        """A write has succeeded. `state` has not yet been given the reply, but a watch may have brought the same."""

    def refused(self, state: SystemState, write: Write, status: int) -> None:
        """A write has failed. Status 0 says that no answer came."""

    def deleted(self, state: SystemState, kind: str, name: str) -> None:
        """An object is found to be gone, whoever deleted it. `state` still has it."""

    def abandoned(self, state: SystemState, what: str) -> None:
        """A hold or a term was let go of, in a terminating namespace."""

    def passed(self, state: SystemState, seconds: float, errors: int) -> None:
        """A pass has been made."""

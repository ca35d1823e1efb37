"""What people should hear of. It is read off the operator's writes, so a restart repeats none and rest brings none."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from affidavit.api import names
from affidavit.api.base import Json, Metadata, Status
from affidavit.api.proposal import ProposalSpec
from affidavit.api.record import Record
from affidavit.contract.wording import safe
from affidavit.controller.observer import Observer, Write
from affidavit.core.model.effects import Patch
from affidavit.core.model.proposals import IndexedProposal
from affidavit.core.state.system import SystemState

log = logging.getLogger(__name__)

_BAD = ("Held", "Unconverged", "NotStarted", "Overdue", "WrittenOff", "Drifted", "ReviewOverdue", "ReviewDenied")
_ORDINARY = ("AwaitingApproval", "Progressing", "Expiring", "Suspended", "OutsideWindow", "NoEvidence", "Deleting")


@dataclass(frozen=True)
class News:
    kind: str
    meta: Metadata
    system: str
    reason: str
    message: str
    warning: bool = False
    proposal: ProposalSpec | None = None
    notify: Sequence[str] = ()
    """The named webhooks that the Proposal's policy chooses."""
    time: float = field(default_factory=time.time)

    @property
    def id(self) -> str:
        """A write succeeds only once from each version of an object."""
        return f"{self.meta.uid}.{self.meta.resource_version}.{self.reason}"


class Notifier(Observer):
    """Logs each piece of news, and hands it to those who carry it further."""

    def __init__(self, carriers: Sequence[Callable[[News], None]]) -> None:
        self._carriers = carriers
        self._unconfirmed: dict[int, list[News]] = {}

    def writing(self, state: SystemState, write: Write) -> None:
        # Only now does the state show what the write changes.
        if isinstance(write, Patch) and (found := list(_news(state, write))):
            self._unconfirmed[id(write)] = found

    def written(self, state: SystemState, write: Write, reply: Json) -> None:
        for news in self._unconfirmed.pop(id(write), ()):
            place = {"namespace": news.meta.namespace, "system": news.system}
            about = {"kind": news.kind, "object": news.meta.name, "reason": news.reason}
            text = safe(f"{news.kind} {news.meta.name}: {news.reason}: {news.message}")
            log.log(logging.WARNING if news.warning else logging.INFO, "%s", text, extra=place | about)
            for carry in self._carriers:
                carry(news)

    def refused(self, state: SystemState, write: Write, status: int) -> None:
        self._unconfirmed.pop(id(write), None)


def _news(state: SystemState, write: Patch) -> Iterator[News]:
    if write.kind == "Proposal" and (proposal := state.proposals.get(write.name)):
        told = _progress(proposal, write.body["status"]) if write.status else _noted(proposal, write.body)
        notify = policy.spec.notify if (policy := state.policies.get(proposal.policy)) else ()
        for reason, message in told:
            yield News("Proposal", proposal.meta, state.name, reason, message, reason in _BAD, proposal.spec, notify)
    elif write.status and (known := _applied(state, write.kind, write.name)):
        meta, status = known
        if ready := _changed(status, write.body["status"], "Ready"):
            reason = ready["reason"]
            warning = reason in _BAD or (ready["status"] != "True" and reason not in _ORDINARY)
            yield News(write.kind, meta, state.name, reason, ready["message"], warning)


def _applied(state: SystemState, kind: str, name: str) -> tuple[Metadata, Status] | None:
    if kind == "DesiredState" and (desired := state.desired_states.get(name)):
        return desired.obj.metadata, desired.obj.status
    if kind == "ChangePolicy" and (policy := state.policies.get(name)):
        return policy.metadata, policy.status
    return (state.system.metadata, state.system.status) if kind == "ExternalSystem" and state.system else None


def _changed(old: Status, new: Json, kind: str) -> Json | None:
    """The new condition, if its reason is another."""
    before = old.condition(kind)
    after = next((each for each in new["conditions"] if each["type"] == kind), None)
    return after if after and after["reason"] != (before and before.reason) else None


def _progress(proposal: IndexedProposal, status: Json) -> Iterator[tuple[str, str]]:
    phase, approved = status["phase"], _changed(proposal.status, status, "Approved")
    if phase in ("Pending", "Approved"):
        if approved:
            yield "Approved" if approved["status"] == "True" else approved["reason"], approved["message"]
    elif phase == "Running" != proposal.phase and proposal.spec.not_before:
        yield "Sleeping", f"until {proposal.spec.not_before}: {proposal.spec.summary}"
    elif phase != proposal.phase:
        yield phase, proposal.spec.summary if phase == "Running" else status["message"]
    if (terms := _changed(proposal.status, status, "Discharged")) and terms["reason"] != "Standing":
        yield terms["reason"] if terms["reason"] in _BAD else "Discharged", terms["message"]
    yield from _of_controls(proposal, status)


def _of_controls(proposal: IndexedProposal, status: Json) -> Iterator[tuple[str, str]]:
    if (started := _changed(proposal.status, status, "Started")) and started["reason"] == "OutsideWindow":
        yield started["reason"], started["message"]
    if (review := _changed(proposal.status, status, "Reviewed")) and review["reason"] != "NotNeeded":
        yield review["reason"], review["message"]
    # Entries may end at several times, and each gets its warning.
    warned = proposal.status.condition("EndsSoon")
    for each in status["conditions"]:
        if each["reason"] == "EndsSoon" and each["message"] != (warned and warned.message):
            yield each["reason"], each["message"]


def _noted(proposal: IndexedProposal, body: Json) -> Iterator[tuple[str, str]]:
    annotation = body["metadata"].get("annotations", {}).get(names.RECORD)
    vouching = annotation and Record.model_validate_json(annotation).released_by
    if vouching and not (proposal.record and proposal.record.released_by):
        yield "Released", f"{vouching} vouched that its execution has ended"

"""Writes the audit stream, at least once.

Lines follow from the objects. Before any write to an object, and so before it is deleted or loses its finalizer,
all that it stands for is in the stream. An operator that starts repeats what the last one may have died on.
"""

import json
import time
from collections.abc import Callable, Iterable, Mapping
from typing import TextIO
from weakref import WeakKeyDictionary

from affidavit.api.base import Json
from affidavit.api.finding import Finding
from affidavit.api.request import OVER, AccessRequest, RequestStatus
from affidavit.api.times import format_time, parse_time
from affidavit.contract import audit, values
from affidavit.controller.observer import Observer, Write
from affidavit.core.model.agenda import WorkItem
from affidavit.core.model.effects import Create, Delete, Patch
from affidavit.core.model.proposals import IndexedProposal
from affidavit.core.state.store import Store
from affidavit.core.state.system import SystemState

REPEAT = 120.0
"""How far back from the last operator's latest act a new one repeats lines: past any request's and watch's timeout."""


class Auditor(Observer):
    def __init__(self, stream: TextIO, stores: Mapping[str, Store], clock: Callable[[], float] = time.time) -> None:
        self._stream, self._stores, self._clock = stream, stores, clock
        self._told: WeakKeyDictionary[IndexedProposal, set[str]] = WeakKeyDictionary()
        self._changing: WeakKeyDictionary[SystemState, dict[IndexedProposal, str]] = WeakKeyDictionary()
        """The Proposals that a write was sent for, with the version that they had before."""
        self._deleting: set[tuple[SystemState, str, str]] = set()
        """Our own deletions, until the object is gone or the request is known to have failed."""

    def writing(self, state: SystemState, write: Write) -> None:
        if isinstance(write, Create):
            return  # what is created is next given a status
        if isinstance(write, Delete) and write.name in self._stores[state.namespace.name].known.get(write.kind, ()):
            self._deleting.add((state, write.kind, write.name))
        if write.kind == "Proposal" and (proposal := state.proposals.get(write.name)):
            self._catch_up(state, proposal)
            self._changing.setdefault(state, {})[proposal] = proposal.meta.resource_version
            letting_go = isinstance(write, Patch) and "finalizers" in write.body["metadata"]
            if letting_go and state.namespace.terminating and (proposal.has_open_terms or proposal.busy):
                self._tell(state, proposal, [audit.of_proposal(proposal.obj, "abandoned", format_time(self._clock()))])
        elif write.kind == "Finding" and (finding := self._finding(state, write.name)):
            if not finding.status.conditions:
                self._write(audit.finding_line(finding))
            if isinstance(write, Delete):
                self._write(audit.finding_line(finding, "finding-closed", format_time(self._clock())))
        elif write.kind == "AccessRequest" and (request := state.namespace.self_service.requests.get(write.name)):
            if isinstance(write, Patch) and write.status:
                self._of_request(request, write.body["status"])
        elif write.kind == "Approval":
            name = self._group(state, "Approval", write.name)
            approval = state.namespace.approvals.get(name, {}).get(write.name)
            if approval and not approval.status.conditions:
                if proposal := state.proposals.get(name):
                    self._tell(state, proposal, [audit.decision(approval)])
                else:
                    self._write(audit.decision(approval).line(state.namespace.name, None))

    def _of_request(self, request: AccessRequest, written: Json) -> None:
        before, now = request.status, format_time(self._clock())
        after = request.model_copy(update={"status": RequestStatus.model_validate(values.stored(written))})
        if before.phase is None:
            self._write(audit.request_line(after, "requested", request.metadata.creation_timestamp or now))
        elif before.observed_generation != request.metadata.generation:
            self._write(audit.request_line(after, "request-changed", now))
        if (phase := after.status.phase) != before.phase and phase not in ("Pending", "Ending"):
            self._write(audit.request_line(after, f"request-{str(phase).lower()}", now))

    def refused(self, state: SystemState, write: Write, status: int) -> None:
        if isinstance(write, Delete) and 400 <= status < 500:
            self._deleting.discard((state, write.kind, write.name))

    def deleted(self, state: SystemState, kind: str, name: str) -> None:
        if (state, kind, name) in self._deleting:
            self._deleting.remove((state, kind, name))
            return
        now = format_time(self._clock())
        if kind == "Finding" and (finding := self._finding(state, name)):
            self._write(audit.finding_line(finding, "deleted", now))
        elif kind == "AccessRequest" and (request := state.namespace.self_service.requests.get(name)):
            if request.status.phase not in OVER:
                self._write(audit.request_line(request, "request-withdrawn", now))
        elif kind == "Proposal" and (proposal := state.proposals.get(name)):
            self._catch_up(state, proposal)
            if proposal.deletion_is_news:
                self._tell(state, proposal, [audit.of_proposal(proposal.obj, "deleted", now)])

    def passed(self, state: SystemState, seconds: float, errors: int) -> None:
        if state not in self._changing:
            self._repeat(state)
            self._changing[state] = {}
        changing = self._changing[state]
        for proposal, version in list(changing.items()):
            # A write whose reply was lost shows only once a watch brings it.
            if proposal.meta.resource_version != version or state.proposals.get(proposal.name) is not proposal:
                self._catch_up(state, proposal)
                del changing[proposal]

    def _group(self, state: SystemState, kind: str, name: str) -> str:
        known = self._stores[state.namespace.name].known[kind].get(name)
        return known.group if known else ""

    def _finding(self, state: SystemState, name: str) -> Finding | None:
        kind, _, subject = self._group(state, "Finding", name).partition("/")
        item = WorkItem("DesiredState" if kind == "DesiredState" else "ChangePolicy", subject)
        return state.findings.get(item, {}).get(name)

    def _repeat(self, state: SystemState) -> None:
        """This comes before the first write, so the latest time in the objects is that of the last operator."""
        latest = []
        for proposal in state.proposals.values():
            # Each write is preceded by all the lines so far, so only that of a Proposal's last write can be lacking.
            _, *entries = audit.history(proposal.obj, proposal.record)
            if entry := max(reversed(entries), key=lambda each: parse_time(each.time), default=None):
                latest.append((parse_time(entry.time), proposal, entry))
        since = min(max((moment for moment, _, _ in latest), default=0.0), self._clock()) - REPEAT
        for moment, proposal, entry in latest:
            if moment >= since:
                self._tell(state, proposal, [entry])

    def _catch_up(self, state: SystemState, proposal: IndexedProposal) -> None:
        proposed, *rest = audit.history(proposal.obj, proposal.record)
        approvals = state.namespace.approvals.get(proposal.name, {}).values()
        self._tell(state, proposal, [proposed, *map(audit.decision, approvals), *rest])

    def _tell(self, state: SystemState, proposal: IndexedProposal, entries: Iterable[audit.Entry]) -> None:
        told = self._told.setdefault(proposal, set())
        for entry in entries:
            if entry.id not in told:
                facts = audit.facts_of(proposal.obj, proposal.record)
                self._write(entry.line(state.namespace.name, state.name, proposal=facts))
                told.add(entry.id)

    def _write(self, line: audit.AuditLine) -> None:
        # In ASCII, so that no character of a user's can end the line for some reader.
        text = json.dumps(line.model_dump(by_alias=True, exclude_defaults=True), separators=(",", ":"))
        self._stream.write(text + "\n")
        self._stream.flush()

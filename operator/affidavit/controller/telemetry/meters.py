"""Metrics of what has happened: writes, passes, and how long each stage took."""

import time
from collections.abc import Callable, Container

from prometheus_client import CollectorRegistry, Counter, Histogram

from affidavit.api import names
from affidavit.api.base import Json
from affidavit.api.record import Record, unpack_positions
from affidavit.api.times import parse_time
from affidavit.controller.observer import Observer, Write
from affidavit.core.model.effects import Create, Patch
from affidavit.core.model.proposals import IndexedProposal
from affidavit.core.state.indexes import DesiredStateIndex
from affidavit.core.state.system import SystemState

_PASS_BUCKETS = (0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 10)
_STAGE_BUCKETS = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800)


class Meters(Observer):
    def __init__(
        self, registry: CollectorRegistry, namespaces: Container[str], clock: Callable[[], float] = time.time
    ) -> None:
        """`namespaces` are those that have objects now."""

        def counter(name: str, text: str, *labels: str) -> Counter:
            return Counter(f"affidavit_{name}", text, labels, registry=registry)

        def histogram(name: str, text: str, buckets: tuple[float, ...] = _STAGE_BUCKETS) -> Histogram:
            return Histogram(f"affidavit_{name}_seconds", text, buckets=buckets, registry=registry)

        self._namespaces, self._clock = namespaces, clock
        self._writes = counter("api_writes", "Writes that passes have sent.", "namespace", "kind", "verb", "result")
        self._abandoned = counter(
            "abandoned", "Proposals let go of in a terminating namespace, with work open.", "namespace", "system"
        )
        self._errors = counter("pass_errors", "Defects that stopped a pass, or its work on one object.")
        self._passes = histogram("pass", "Time that a pass took to decide.", _PASS_BUCKETS)
        self._detection = histogram("drift_to_finding", "From the start of the read that showed drift to its Finding.")
        self._verification = histogram("approval_to_verification", "From a Proposal's authority to its being Verified.")
        self._lateness = histogram("expiry_lateness", "From a term's approved end until it was known to be undone.")
        self._series: dict[str, set[tuple[str, ...]]] = {}
        self._timings: dict[int, tuple[Histogram, float]] = {}

    def writing(self, state: SystemState, write: Write) -> None:
        # Only now does the state show what the write changes.
        if timing := self._stage(state, write):
            self._timings[id(write)] = timing

    def written(self, state: SystemState, write: Write, reply: Json) -> None:
        self._count(state, write, "ok")
        if timing := self._timings.pop(id(write), None):
            histogram, since = timing
            histogram.observe(max(0.0, self._clock() - since))

    def refused(self, state: SystemState, write: Write, status: int) -> None:
        self._count(state, write, "conflict" if status in (404, 409) else "error")
        self._timings.pop(id(write), None)

    def abandoned(self, state: SystemState, what: str) -> None:
        self._abandoned.labels(state.namespace.name, state.name).inc()

    def passed(self, state: SystemState, seconds: float, errors: int) -> None:
        self._passes.observe(seconds)
        self._errors.inc(errors)

    def _count(self, state: SystemState, write: Write, result: str) -> None:
        namespace = state.namespace.name
        if namespace not in self._series:
            # Where namespaces come and go, their series would otherwise pile up.
            for gone in [each for each in self._series if each not in self._namespaces]:
                for labels in self._series.pop(gone):
                    self._writes.remove(*labels)
        labels = namespace, write.kind, type(write).__name__.lower(), result
        self._series.setdefault(namespace, set()).add(labels)
        self._writes.labels(*labels).inc()

    def _stage(self, state: SystemState, write: Write) -> tuple[Histogram, float] | None:
        """The stage that a write ends, and when that began."""
        if isinstance(write, Create) and write.kind == "Finding":
            since = _drift_seen(state.desired_states, write.body["spec"])
            return (self._detection, since) if since else None
        proposal = state.proposals.get(write.name) if write.kind == "Proposal" else None
        if proposal is None or not isinstance(write, Patch):
            return None
        if write.status:
            verified = write.body["status"].get("phase") == "Verified" and not proposal.ended
            approved = proposal.spec.not_before or proposal.status.approved_at
            return (self._verification, parse_time(approved)) if verified and approved else None
        record = write.body["metadata"].get("annotations", {}).get(names.RECORD)
        end = _end_of_undone(proposal, record) if record and proposal.has_open_terms else None
        # Nothing records when a DesiredState ended a term early, so only those that ran their time are measured.
        return (self._lateness, end) if end and end <= self._clock() else None


def _drift_seen(desired_states: DesiredStateIndex, finding: Json) -> float | None:
    """When the read behind a Finding began, unless the Finding is due to new intent or lacking evidence."""
    if finding["reason"] in ("Missing", "Mismatch", "Unwanted"):
        desired = desired_states.get(finding["subject"]["name"])
        known = desired.obj.status.condition("Converged") if desired else None
        if not (desired and known and known.reason == "AsWanted"):
            return None
        if known.observed_generation != desired.obj.metadata.generation:
            return None
    elif finding["reason"] != "Unexpected":
        return None
    return max((parse_time(each["readAt"]) for each in finding["resources"] if "readAt" in each), default=None)


def _end_of_undone(proposal: IndexedProposal, annotation: str) -> float | None:
    record = Record.model_validate_json(annotation)
    undone = unpack_positions(record.discharged) - unpack_positions(record.passed_on)
    keys = (key for at, key in enumerate(proposal.changes) if at in undone and key not in proposal.discharged)
    return min(map(proposal.approved_end, keys), default=None) if undone else None

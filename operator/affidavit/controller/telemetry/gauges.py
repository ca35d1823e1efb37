"""Metrics of how things stand. They are counted from the operator's memory at each scrape, and cost nothing between."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, get_args
from weakref import WeakKeyDictionary

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from affidavit.api.base import Status
from affidavit.api.proposal import Phase
from affidavit.core.planning.expiry import OVERDUE_AFTER
from affidavit.core.state.self_service import SELF_SERVICE
from affidavit.core.state.system import SystemState

Sample = tuple[str, tuple[str, ...], float]

GAUGES: dict[str, tuple[str, tuple[str, ...]]] = {
    "objects": ("Objects of each kind.", ("kind",)),
    "conditions": ("Objects that have a condition.", ("kind", "type", "status", "reason")),
    "findings": ("Open Findings.", ("reason",)),
    "finding_resources": ("Resources, or sources, that open Findings are about.", ("reason",)),
    "proposals": ("Proposals in each phase.", ("phase",)),
    "access_requests": ("AccessRequests for the Offers of a system, in each phase.", ("offer", "phase")),
    "approval_wait_seconds": ("How long the oldest Pending Proposal has waited.", ()),
    "holds": ("Executions that may still be changing the system.", ()),
    "terms": ("Proposals that have granted something that is still to be taken back.", ("state",)),
    "guards_missing": ("Admission guards that let their canary through.", ()),
    "writer_failing": ("1 while the last Expire or check shows that terms cannot be ended.", ()),
    "source_state": ("1 for the state that a source's evidence is in.", ("source", "state")),
    "evidence_age_seconds": ("Time since a source began its last whole read.", ("source",)),
    "evidence_scopes": ("Scopes of that read, by how well it covered them.", ("source", "coverage")),
    "evidence_items": ("Items in that read.", ("source",)),
}


class Tally(NamedTuple):
    statuses: list[Status]
    conditions: Counter[tuple[str, str, str]]

    @staticmethod
    def of(statuses: list[Status]) -> "Tally":
        return Tally(statuses, Counter((c.type, c.status, c.reason) for each in statuses for c in each.conditions))


def system_label(state: SystemState) -> str:
    """A requester can name any system. Only those that exist, or did, get series of their own."""
    return state.name if state.system or state.proposals else ""


class Gauges(Collector):
    def __init__(self, systems: Callable[[], Iterable[SystemState]], clock: Callable[[], float] = time.time) -> None:
        self._systems, self._clock = systems, clock
        self._tallies: WeakKeyDictionary[SystemState, dict[str, Tally]] = WeakKeyDictionary()

    def collect(self) -> Iterator[GaugeMetricFamily]:
        now = self._clock()
        totals: dict[str, dict[tuple[str, ...], float]] = {name: {} for name in GAUGES}
        for state in self._systems():
            place = state.namespace.name, system_label(state)
            tallies = self._tallies[state] = _tally(state, self._tallies.get(state, {}))
            for name, labels, value in (*_objects(state, tallies), *_work(state, tallies, now), *_evidence(state, now)):
                totals[name][place + labels] = totals[name].get(place + labels, 0) + value
            for labels, count in _requests(state).items():
                totals["access_requests"][labels] = count
        for name, (text, label_names) in GAUGES.items():
            family = GaugeMetricFamily(f"affidavit_{name}", text, labels=("namespace", "system", *label_names))
            for labels, value in totals[name].items():
                family.add_metric(labels, value)
            yield family


def _tally(state: SystemState, earlier: dict[str, Tally]) -> dict[str, Tally]:
    approvals = state.namespace.approvals
    statuses: dict[str, list[Status]] = {
        "ExternalSystem": [state.system.status] if state.system else [],
        "ChangePolicy": [policy.status for policy in state.policies.values()],
        "DesiredState": [desired.obj.status for desired in state.desired_states.values()],
        "Finding": [finding.status for each in state.findings.values() for finding in each.values()],
        "Proposal": [each.status for each in state.proposals.values()],
        "Approval": [
            each.status for name in approvals.keys() & state.proposals.keys() for each in approvals[name].values()
        ],
    }
    if state.name == SELF_SERVICE:
        served = state.namespace.self_service
        statuses = {"Offer": [each.status for each in served.offers.values()]}
        statuses["AccessRequest"] = [each.status for each in served.requests.values()]
    # Lists of the very same objects compare at once, so a system at rest is not counted again.
    return {
        kind: earlier[kind] if kind in earlier and earlier[kind].statuses == found else Tally.of(found)
        for kind, found in statuses.items()
    }


def _requests(state: SystemState) -> Counter[tuple[str, ...]]:
    """Only Offers that exist get series of their own."""
    served, counts = state.namespace.self_service, Counter[tuple[str, ...]]()
    for request in served.requests.values() if state.name == SELF_SERVICE else ():
        offer = served.offers.get(request.spec.offer_ref.name)
        about = (offer.spec.system_ref.name, offer.metadata.name) if offer else ("", "")
        counts[state.namespace.name, *about, request.status.phase or "Pending"] += 1
    return counts


def _objects(state: SystemState, tallies: dict[str, Tally]) -> Iterator[Sample]:
    for kind, tally in tallies.items():
        yield "objects", (kind,), len(tally.statuses)
        yield from (("conditions", (kind, *labels), count) for labels, count in tally.conditions.items())
    findings = [finding for each in state.findings.values() for finding in each.values()]
    resources: Counter[str] = Counter()
    for finding in findings:
        resources[finding.spec.reason] += finding.spec.count
    for reason, count in Counter(finding.spec.reason for finding in findings).items():
        yield "findings", (reason,), count
        yield "finding_resources", (reason,), resources[reason]


def _work(state: SystemState, tallies: dict[str, Tally], now: float) -> Iterator[Sample]:
    if not system_label(state):
        return
    phases = Counter(each.phase for each in state.proposals.values())
    yield from (("proposals", (phase,), phases[phase]) for phase in get_args(Phase))
    pending = (each.meta for each in state.proposals.values() if each.phase == "Pending")
    oldest = min(pending, key=lambda meta: meta.creation_timestamp or "", default=None)
    yield "approval_wait_seconds", (), max(0.0, now - oldest.created) if oldest else 0.0
    yield "holds", (), len(state.holds)
    overdue = tallies["Proposal"].conditions["Discharged", "False", "Overdue"]
    # A Proposal has that condition only once it has ended, and one that is held may outlast its term.
    for proposal in state.proposals.in_flight.values():
        overdue += any(proposal.approved_end(key) + OVERDUE_AFTER <= now for key in proposal.open_terms())
    yield "terms", ("Standing",), max(0, len(state.proposals.with_open_terms) - overdue)
    yield "terms", ("Overdue",), overdue
    yield "writer_failing", (), bool(state.system and state.system.status.writer_failure)
    yield "guards_missing", (), len(state.namespace.missing_guards)


def _evidence(state: SystemState, now: float) -> Iterator[Sample]:
    for source in state.system.status.sources if state.system else ():
        yield "source_state", (source.name, source.state), 1
        inventory = state.evidence.inventories.get(source.name)
        if inventory and inventory.read:
            yield "evidence_age_seconds", (source.name,), max(0.0, now - inventory.read.began)
            yield "evidence_items", (source.name,), len(inventory.items)
            for label, count in Counter(each.state for each in inventory.read.coverage).items():
                yield "evidence_scopes", (source.name, label), count

import pytest
from prometheus_client import CollectorRegistry, generate_latest

from affidavit.controller.telemetry.gauges import Gauges
from affidavit.controller.telemetry.meters import Meters
from affidavit.core.model.effects import Delete
from affidavit.core.state.system import NamespaceState, SystemState
from affidavit.simulator.manifests import desired, grant, policy, system
from affidavit.simulator.simulation import Simulation
from tests.support.observing import attach, total


@pytest.fixture
def sim(monkeypatch):
    sim, registry = Simulation(), CollectorRegistry()
    meters = Meters(registry, {sim.operator.store.namespace.name}, lambda: sim.now)
    registry.register(Gauges(lambda: sim.operator.store.systems.values(), lambda: sim.now))
    attach(monkeypatch, lambda: meters)
    sim.scrape = lambda: generate_latest(registry).decode()
    sim.metric = lambda name, **labels: total(sim.scrape(), f"affidavit_{name}", **labels)
    return sim


def test_metrics_follow_a_term_from_request_to_expiry(sim):
    unchecked = system(runner={"command": ["apply"], "checkInterval": "0s"})
    sim.apply(unchecked, policy(mode="Approve"), desired("audit", "orders", "users", duration="1h"))
    sim.advance(100)
    assert sim.metric("findings", reason="Missing", system="shop") == 1
    assert sim.metric("finding_resources", reason="Missing") == 2
    assert sim.metric("proposals", phase="Pending") == sim.metric("proposals") == 1
    assert sim.metric("conditions", kind="DesiredState", type="Ready", status="False", reason="AwaitingApproval") == 1
    assert 90 < sim.metric("approval_wait_seconds") < 110
    assert sim.metric("evidence_age_seconds", source="catalog") <= 21
    assert sim.metric("source_state", state="Complete") == sim.metric("evidence_scopes", coverage="Complete") == 1

    sim.approve(sim.proposal())
    sim.advance(30)
    assert sim.metric("terms", state="Standing") == sim.metric("objects", kind="Approval") == 1
    assert sim.metric("evidence_items") == 2
    assert sim.metric("findings") == sim.metric("approval_wait_seconds") == sim.metric("holds") == 0
    assert sim.metric("approval_to_verification_seconds_count") == 1
    assert 0 < sim.metric("approval_to_verification_seconds_sum") < 30
    assert sim.metric("drift_to_finding_seconds_count") == 0, "new intent is no drift"

    writes = sim.metric("api_writes_total")
    assert writes == len(sim.operator.requests)
    sim.advance(3000)
    assert sim.metric("api_writes_total") == writes

    sim.advance(700)
    assert not sim.outside.things and sim.metric("terms") == 0
    assert sim.metric("expiry_lateness_seconds_count") == 1 and 0 < sim.metric("expiry_lateness_seconds_sum") < 30


def test_drift_is_timed_from_the_read_that_showed_it(sim):
    sim.apply(system(), policy(), desired("app", "orders"))
    sim.advance(30)
    sim.outside.remove(grant("orders"))
    sim.advance(60)
    assert sim.metric("drift_to_finding_seconds_count") == 1 and sim.metric("drift_to_finding_seconds_sum") < 5


def test_a_term_is_overdue_although_its_desired_state_is_gone(sim):
    sim.apply(system(), policy(), desired("audit", "orders", duration="1h"))
    sim.advance(30)
    sim.source.stop()
    sim.advance(120)
    sim.delete("DesiredState", "audit")
    sim.advance(120)
    assert sim.metric("terms", state="Overdue") == sim.metric("terms") == 1
    assert sim.metric("source_state", state="Stale") == 1 and sim.metric("evidence_age_seconds") > 240

    sim.controllers.delete_namespace()
    sim.advance(30)
    assert sim.metric("abandoned_total", system="shop") == 2, "the grant, and its last resort that no read confirmed"


def test_a_term_is_overdue_while_its_own_execution_is_held(sim):
    sim.apply(system(), policy(mode="Approve"), desired("audit", "orders", duration="5m"))
    sim.settle()
    sim.source.tells_work = False
    sim.approve(sim.proposal())
    sim.advance(120)
    assert sim.metric("proposals", phase="Held") == sim.metric("holds") == sim.metric("terms", state="Standing") == 1
    sim.advance(300)
    assert sim.metric("terms", state="Overdue") == 1


def test_no_name_that_a_requester_chooses_becomes_a_label(sim):
    sim.apply(system(), policy(mode="Approve"))
    sim.apply(*(desired(f"chosen-{n}", f"chosen-{n}") for n in range(5)))
    sim.apply(*(desired(f"lost-{n}", "x", systemRef={"name": f"chosen-{n}"}) for n in range(5)))
    sim.settle()
    assert sim.metric("conditions", system="", type="Ready", reason="SystemNotFound") == 5
    assert sim.metric("proposals", phase="Pending") == 5 and "chosen" not in sim.scrape()


def test_the_series_of_a_namespace_go_with_it(sim):
    registry, present = CollectorRegistry(), set()
    meters = Meters(registry, present)
    for namespace in ("first", "second"):
        present.clear()
        present.add(namespace)
        meters.refused(SystemState("shop", NamespaceState(namespace, sim.settings)), Delete("Job", "job", "uid"), 500)
    text = generate_latest(registry).decode()
    assert total(text, "affidavit_api_writes_total", namespace="second", result="error") == 1 and "first" not in text

"""A claim on a resource that exists and gives nothing, as a membership with neither INHERIT nor SET does."""

import pytest

from affidavit.contract.types import ResourceType
from affidavit.simulator.manifests import desired, entry, grant, policy, system
from affidavit.simulator.simulation import Simulation

KEY = grant("orders")


@pytest.fixture
def sim(monkeypatch):
    def completed(_, fields, observed):
        return {"level": "read"} | fields if (observed | fields).get("level") == "none" else fields

    monkeypatch.setattr(ResourceType, "completed", completed)
    made = Simulation()
    made.outside.put(KEY, level="none")
    made.apply(system(), policy())
    return made


def levels(sim):
    return [each.after[0].fields["level"] for each in sim.outside.log]


def test_a_plain_claim_makes_it_give_something_and_asks_no_more(sim):
    sim.apply(desired("audit", "orders"))
    sim.advance(120)
    sim.outside.put(KEY, level="write")
    sim.advance(120)
    assert levels(sim) == ["none", "read", "write"]


def test_a_term_lasts_can_be_extended_and_restores_what_stood(sim):
    sim.apply(desired("audit", "orders", duration="10m"))
    sim.advance(300)
    sim.apply(desired("audit", "orders", duration="20m"))
    sim.advance(800)
    assert levels(sim) == ["none", "read"]
    sim.advance(200)
    assert levels(sim) == ["none", "read", "none"]


def test_it_conflicts_with_a_claim_that_wants_it_to_give_nothing(sim):
    sim.apply(desired("adopted", entry("orders", "none")), desired("audit", "orders"))
    sim.advance(300)
    assert levels(sim) == ["none"]

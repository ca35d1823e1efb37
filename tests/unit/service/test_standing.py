"""Whether a step is declared, temporary or unmanaged, over simulated histories."""

from types import SimpleNamespace
from unittest import mock

import pytest

from affidavit import drivers
from affidavit.contract.access import Access, Basis, Path, Reach, Step
from affidavit.service.access.questions import Snapshot
from affidavit.service.access.standing import Standing, of_path
from affidavit.service.cluster import JUDGED
from affidavit.simulator.manifests import SYSTEM, desired, entry, grant, policy, system
from affidavit.simulator.server import NAMESPACE
from affidavit.simulator.simulation import Simulation
from tests.support.access import command, stored

EACH = {"type": "grant", "forEach": {"name": ["customers", "orders"]}}


def standing(sim, name="orders", unlisted=(), later=0):
    """The modelled system has no Analyst, so this one says that a role holds the grant."""
    step = Step("grant", "", (Basis(grant(name)),))
    reach = Reach(can=[Access("carol", True, "SELECT", (name,), (Path("grant", (step,)),))])
    objects = [each for kind in JUDGED if kind not in unlisted for each in sim.all(kind)]
    with mock.patch.object(drivers, "analyst", lambda _: SimpleNamespace(what_can=lambda *_: reach)):
        return Snapshot(NAMESPACE, SYSTEM, objects, sim.now + later, unlisted).what_can("carol").standings.of(step)


@pytest.fixture
def sim():
    made = Simulation()
    made.apply(system(), policy(mode="Approve"), desired("audit", EACH, duration="1h"))
    made.advance(30)
    made.approve(made.all("Proposal")[0]["metadata"]["name"], "alice")
    made.advance(30)
    return made


def test_a_term_has_its_end_and_its_approver(sim):
    found = standing(sim)
    assert (found.state, found.approvers, found.desired_state, found.note) == ("temporary", ("alice",), "audit", None)
    assert 3500 < found.until - sim.now < 3600
    assert standing(sim, unlisted=["DesiredState"]) == found
    assert "term is over" in standing(sim, later=3600).note
    assert standing(sim, "invoices") == Standing("unmanaged")


def test_a_term_follows_what_was_renamed(sim):
    before = standing(sim)
    sim.outside.rename(grant("orders"), grant("sales"))
    sim.advance(30)
    assert standing(sim, "sales") == before


def test_a_lasting_claim_takes_over_only_once_it_is_approved(sim):
    sim.apply(desired("for-good", "orders"))
    sim.advance(30)
    assert standing(sim).state == "temporary"
    (extend,) = (each for each in sim.all("Proposal") if each["spec"]["action"] == "Extend")
    sim.approve(extend["metadata"]["name"], "bob")
    sim.advance(30)
    assert standing(sim) == Standing("declared", "for-good")


def test_what_cannot_be_seen_is_not_called_unmanaged(sim):
    assert standing(sim, unlisted=["Proposal"]).state == "unknown"
    assert standing(sim, "invoices", unlisted=["Proposal"]).state == "unknown"
    sim.apply(desired("broken", entry("invoices", fields={"colour": "red"})))
    assert standing(sim, "invoices")[:2] == ("unknown", "broken")


def test_claims_that_do_not_ask_for_it_now(sim):
    sim.apply(desired("gone", entry("a", ensure="Absent")), desired("soon", "b", notBefore="2999-01-01T00:00:00Z"))
    sim.apply(desired("brief", "c", duration="1h"))
    assert standing(sim, "a") == Standing("unmanaged", note="DesiredState gone wants it absent")
    assert standing(sim, "b").state == "unmanaged"
    assert "no term will take it back" in standing(sim, "c").note


def test_a_path_is_as_its_weakest_step():
    declared, unmanaged, unknown = Standing("declared"), Standing("unmanaged"), Standing("unknown")
    soon, late = Standing("temporary", until=1), Standing("temporary", until=2)
    assert of_path([declared, None]) == declared
    assert of_path([declared, unmanaged]) == unmanaged
    assert of_path([unmanaged, unknown]) == unknown
    assert of_path([late, unmanaged, soon]) == soon


@pytest.mark.parametrize("question", [("who-can", "shop", "SELECT", "a.b.c"), ("what-can", "shop", "carol")])
def test_other_drivers_say_that_they_cannot_answer(monkeypatch, question):
    objects = [stored("ExternalSystem", "shop", system()["spec"])]
    assert "the exec driver, which cannot answer" in command(monkeypatch, objects, *question, exits=2)

"""Access ends although no read can show it, or a Proposal is held. The term stays open until a read does."""

from dataclasses import replace

import pytest

from affidavit.api import names
from affidavit.contract.types import Invalid
from affidavit.core.model.sandbox import Images
from affidavit.core.planning.last_resort import AFTER
from affidavit.simulator.manifests import desired, entry, grant, policy, system
from tests.unit.core.planning.test_endings import ask, start

OPEN, CLOSED = ("False", "Overdue"), ("True", "Undone")


def discharged(sim, proposal):
    return sim.condition("Proposal", proposal, "Discharged")


def lose_the_node(sim):
    """The runner goes on, or not, and nobody hears of it."""
    sim.kubelet.pause()
    pod = sim.all("Pod")[-1]["metadata"]["name"]
    sim.delete("Pod", pod, force=True)
    sim.patch("Pod", pod, {"metadata": {"finalizers": None}})
    sim.kubelet.resume()


def until(sim, holds):
    limit = sim.now + 120
    while not holds():
        assert sim.now < limit
        sim.advance(0.005, settle=False)


@pytest.mark.parametrize("outage", ["stopped", "failing"])
def test_access_ends_while_the_source_cannot_read(outage):
    sim = start()
    granting = ask(sim, "a", duration="2m")
    if outage == "stopped":
        sim.source.stop()
    else:
        sim.chance.rates = {"failed-read": 1}
    sim.advance(120 + AFTER)
    assert not sim.outside.things
    sim.advance(600)
    assert discharged(sim, granting) == OPEN and len(sim.proposals(action="Expire")) == 1
    sim.chance.calm()
    sim.source.start()
    sim.advance(5)
    assert discharged(sim, granting) == CLOSED and len(sim.proposals(action="Expire")) == 1


def test_a_term_ends_and_closes_after_its_source_was_renamed():
    sim = start()
    granting = ask(sim, "a", duration="2m")
    sim.apply(system(source={"name": "renamed"}), policy(evidence={"sources": ["renamed"]}))
    sim.advance(120)
    assert not sim.outside.things and discharged(sim, granting) == CLOSED


def test_a_grant_whose_node_was_lost_still_ends():
    sim = start()
    sim.apply(desired("d", "a", duration="1m"))
    until(sim, lambda: sim.outside.things)
    lose_the_node(sim)
    sim.advance(60 + AFTER)
    granting = sim.proposal(action="Apply")
    assert granting["status"]["phase"] == "Held" and not sim.outside.things
    sim.release(granting)
    sim.advance(10)
    assert discharged(sim, granting["metadata"]["name"]) == CLOSED


def test_an_expire_whose_node_was_lost_is_followed_by_another():
    sim = start()
    granting = ask(sim, "a")
    sim.kubelet.hanging = True
    until(sim, lambda: len(sim.kubelet.runners) == 2)
    sim.kubelet.hanging = False
    lose_the_node(sim)
    sim.advance(2 * AFTER + 10)
    assert sim.proposals(phase="Held") and not sim.outside.things and discharged(sim, granting) == OPEN


def test_a_last_resort_never_takes_what_another_term_covers_or_what_stood_before():
    sim = start()
    sim.outside.respells = True
    sim.outside.put(grant("Bob"))
    sim.advance(30)
    ask(sim, "bob", "Shared", duration="2m")
    sim.apply(desired("longer", "Shared", duration="1h"))
    sim.settle()
    sim.source.stop()
    sim.advance(600)
    assert sim.outside.things.keys() == {grant("Bob"), grant("Shared")}


def test_a_write_off_frees_the_hold_of_a_last_resort():
    sim = start()
    granting = ask(sim, "a", duration="2m")
    sim.source.stop()
    sim.advance(300)
    assert sim.get("ExternalSystem", "shop")["status"]["holds"]
    sim.annotate(granting, names.WRITTEN_OFF_BY, "alice")
    sim.advance(5)
    assert "holds" not in sim.get("ExternalSystem", "shop")["status"]


def test_a_long_outage_does_not_use_up_the_holds(monkeypatch):
    monkeypatch.setattr("affidavit.core.execution.verifying.MAX_HOLDS", 4)
    sim = start()
    for minutes in range(2, 10):
        sim.apply(desired(f"d{minutes}", f"r{minutes}", duration=f"{minutes}m"))
    sim.advance(20)
    sim.source.stop()
    sim.advance(700)
    assert not sim.outside.things and len(sim.proposals(action="Expire")) == 8
    assert len(sim.get("ExternalSystem", "shop")["status"]["holds"]) <= 2
    sim.source.start()
    sim.advance(30)
    assert {discharged(sim, each["metadata"]["name"]) for each in sim.proposals(action="Apply")} == {CLOSED}


def extended(sim):
    """Until the grant's own end is past, and only the Extend answers for it."""
    ask(sim, "a", duration="2m")
    sim.apply(desired("d", "a", duration="10m"))
    sim.advance(180)
    assert sim.outside.things and discharged(sim, sim.proposal(action="Apply")["metadata"]["name"])[1] == "PassedOn"
    return sim.proposal(action="Extend")["metadata"]["name"]


@pytest.mark.parametrize("mistake", [{"runner": None}, {"runner": {}}, {"types": [{"name": "x", "idKeys": ["y"]}]}])
def test_an_extended_term_ends_after_the_system_has_lost_its_runner_or_type(mistake):
    sim = start()
    extended(sim)
    sim.delete("Proposal", sim.proposal(action="Apply")["metadata"]["name"])
    sim.apply(system(**mistake))
    sim.advance(420 + AFTER)
    assert not sim.outside.things


def test_an_extend_that_froze_no_runner_ends_by_that_of_its_grant():
    sim = start()
    extension = extended(sim)
    del sim.get("Proposal", extension)["spec"]["undoRunner"]
    sim.operator.start()
    sim.apply(system(runner=None))
    sim.advance(420)
    assert not sim.outside.things and discharged(sim, extension) == CLOSED


@pytest.mark.parametrize("before", [None, "read"])
def test_a_term_ends_by_its_frozen_image_after_the_operator_has_lost_the_driver(before):
    def no_driver(spec):
        raise Invalid(("spec", "driver"), "there is no driver exec")

    sim = start(*([desired("standing", entry("a", before))] if before else []))
    if before:
        sim.delete("DesiredState", "standing")
    ask(sim, entry("a", "admin"), duration="2m")
    sim.operator.settings = replace(sim.settings, types_of=no_driver, images=Images("without-it"))
    sim.operator.start()
    sim.advance(100)
    assert sim.condition("ExternalSystem", "shop", "Ready") == ("False", "Invalid")
    assert sim.outside.things[grant("a")][0].fields == {"level": "admin"}
    sim.advance(25)
    assert [each.fields["level"] for each in sim.outside.things.get(grant("a"), ())] == ([before] if before else [])
    assert sim.proposal(action="Expire")["spec"]["runner"]["builtinImage"] == "affidavit"
    assert discharged(sim, sim.proposals(action="Apply")[-1]["metadata"]["name"]) == CLOSED

"""What an earlier release stored must open in this one. The files in stored/ are never rewritten: add another."""

import json
from pathlib import Path

import pytest

from affidavit.core.model.proposals import IndexedProposal
from affidavit.simulator.manifests import grant, system
from affidavit.simulator.simulation import Simulation
from tests.unit.core.planning.test_decisions import made, present


@pytest.mark.parametrize("file", sorted(Path(__file__).with_name("stored").iterdir()), ids=lambda file: file.stem)
def test_stored_terms_are_still_ended(file):
    objects = json.loads(file.read_text())
    (run,) = (IndexedProposal(each) for each in objects if each["kind"] == "Proposal")
    assert run.intact and sorted(run.open_terms()) == [grant("a"), grant("b"), grant("raised")]

    sim = Simulation()
    for name, fields in (("raised", {"level": "high"}), ("a", {}), ("b", {})):
        sim.outside.put(grant(name), **fields)
    for each in objects:
        kept = {part: each["metadata"].get(part) for part in ("name", "labels", "annotations", "finalizers")}
        sim.apply(each | {"metadata": kept})
    sim.advance(run.approved_end(grant("a")) - sim.now - 60)
    assert not made(sim) and sim.condition("DesiredState", "audit", "Granted") == ("True", "Granted")
    sim.advance(60)
    assert present(sim) == {"raised": "low"}


def test_a_proposal_that_152e636_stored_half_approved_needs_only_the_other_half():
    objects = json.loads(Path(__file__).with_name("half-approved.json").read_text())
    sim = Simulation()
    sim.operator.stop()
    sim.apply(system())
    sim.advance(10, settle=False)
    sim.server.objects.clear()
    for each in objects:
        sim.server.objects.setdefault(each["kind"], {})[each["metadata"]["name"]] = each
    sim.server.version = max(int(each["metadata"]["resourceVersion"]) for each in objects) + 1000
    sim.operator.start()
    sim.advance(60)
    (stored,) = (each for each in objects if each["kind"] == "Proposal")
    assert sim.proposal(phase="Pending")["metadata"]["uid"] == stored["metadata"]["uid"] and not made(sim)
    assert len(sim.all("Approval")) == 1
    sim.approve(stored, "carol")
    sim.settle()
    assert sim.proposal()["status"]["execution"]["approvers"] == ["bob", "carol"] and "a" in present(sim)

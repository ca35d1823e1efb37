"""Claims on what does not exist, through the life of a Proposal, for a declared type whose source reports facts."""

import pytest

from affidavit.simulator.manifests import desired, grant, policy, system
from affidavit.simulator.simulation import Simulation

MESSAGE = "There is no name ordres; did you mean orders?"


def exist(sim, *names, state="Complete"):
    facts = [{"type": "name", "id": {"name": name}} for name in names]
    sim.source.amend = {"facts": facts, "factCoverage": [{"type": "name", "state": state}]}


def read(sim):
    sim.read_now()
    sim.settle()


def ready(sim):
    return next(each for each in sim.get("DesiredState", "audit")["status"]["conditions"] if each["type"] == "Ready")


@pytest.fixture
def sim():
    made = Simulation()
    made.apply(system(), policy(mode="Approve"))
    exist(made, "orders", "invoices")
    made.settle()
    return made


def test_it_gets_no_proposal_says_why_and_goes_ahead_when_the_object_appears(sim):
    sim.apply(desired("audit", "ordres"))
    sim.settle()
    assert not sim.proposals()
    assert (ready(sim)["reason"], ready(sim)["message"]) == ("Impossible", MESSAGE)
    assert sim.condition("DesiredState", "audit", "Converged") == ("False", "Impossible")
    finding = sim.findings()["audit", "Missing"]
    assert finding["spec"]["resources"][0]["message"] == MESSAGE
    assert finding["status"]["blockedBy"]["reason"] == "Impossible"

    written = len(sim.server.log)
    sim.operator.start()
    sim.settle()
    assert {each.actor for each in sim.server.log[written:]} <= {"source"}

    exist(sim, "orders", "ordres")
    read(sim)
    sim.approve(sim.proposal(phase="Pending"))
    sim.settle()
    assert grant("ordres") in sim.outside.things


def test_an_object_that_was_made_since_the_last_read_is_never_called_impossible(sim):
    exist(sim, "orders", "returns")
    sim.apply(desired("audit", "returns"))
    sim.settle()
    assert sim.proposal(phase="Pending")
    assert not any("Impossible" in str(each.after) for each in sim.server.log)


def test_a_source_that_does_not_answer_is_believed_after_a_while(sim):
    sim.source.stop()
    sim.apply(desired("audit", "ordres"))
    sim.settle()
    assert (ready(sim)["reason"], ready(sim)["message"]) == ("Progressing", MESSAGE)
    sim.advance(10)
    assert ready(sim)["reason"] == "Impossible"


def test_the_cause_is_not_lost_among_many_that_can_be_made(sim):
    possible = [f"a{number}" for number in range(60)]
    exist(sim, "orders", *possible)
    sim.apply(desired("audit", *possible, "ordres"))
    sim.settle()
    assert sim.proposal(phase="Pending")["spec"]["count"] == 60
    assert MESSAGE in sim.findings()["audit", "Missing"]["spec"]["message"]


@pytest.mark.parametrize("state", ["Partial", "Failed", "Excluded"])
def test_facts_that_are_not_complete_refuse_nothing(sim, state):
    exist(sim, "orders", state=state)
    read(sim)
    sim.apply(desired("audit", "ordres"))
    sim.settle()
    assert sim.proposal(phase="Pending")


def test_a_term_ends_whatever_the_facts_say(sim):
    sim.apply(desired("audit", "orders", duration="5m"))
    sim.settle()
    sim.approve(sim.proposal(phase="Pending"))
    sim.settle()
    assert grant("orders") in sim.outside.things
    exist(sim, "invoices")
    sim.advance(300)
    assert not sim.outside.things
    assert sim.condition("DesiredState", "audit", "Converged") == ("True", "Expired")


@pytest.mark.parametrize("other_is_in_doubt", [False, True])
def test_a_pending_proposal_is_superseded_when_its_object_goes(sim, other_is_in_doubt):
    sim.apply(desired("audit", "orders", "invoices"))
    sim.settle()
    name = sim.proposal(phase="Pending")["metadata"]["name"]
    exist(sim, "invoices")
    if other_is_in_doubt:
        partial = {"type": "grant", "scope": {"name": "invoices"}, "state": "Partial"}
        sim.source.amend["coverage"] = [{"type": "grant", "state": "Complete"}, partial]
    read(sim)
    status = sim.get("Proposal", name)["status"]
    assert status["phase"] == "Superseded"
    assert "There is no name orders." in status["message"]

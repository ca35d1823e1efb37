"""An exception on one object makes it not ready, with the cause. It shelters what it claimed, and stops no other."""

import pytest

from affidavit.api import names
from affidavit.core.status import subjects
from affidavit.simulator import operators
from affidavit.simulator.manifests import desired, entry, grant, policy
from affidavit.simulator.types import OVERFLOWING, types_with
from tests.unit.core.execution.test_keeping_approvals import restart
from tests.unit.core.planning.test_endings import ask, message, start
from tests.unit.core.test_delays import removed_at


def pruning(**settings):
    return start(policy(prune="Auto", pruneAfter="0s"), desired("kept", "k"), **settings)


def stays_sheltered(sim, reason):
    end = int(sim.now + 20)
    sim.apply(desired("d", "a", expiresAt=sim.time_in(20)))
    sim.advance(60)
    assert sim.condition("DesiredState", "kept", "Ready") == ("False", reason)
    assert list(sim.outside.things) == [grant("k")] and removed_at(sim) < end + 2


def test_a_value_that_overflows_is_named():
    sim = pruning(types_of=types_with())
    sim.apply(desired("kept", entry("k", OVERFLOWING)))
    stays_sheltered(sim, "Invalid")
    assert "spec.resources[0].fields.level" in message(sim, "DesiredState", "kept", "Ready")


def test_a_defect_in_a_type_is_named_and_tried_again():
    failing = set()
    sim = pruning(types_of=types_with(failing=failing))
    sim.outside.put(grant("k"), level="read")
    failing.add("k")
    sim.apply(desired("kept", entry("k", "write")))
    stays_sheltered(sim, "Invalid")
    assert "a passing defect" in message(sim, "DesiredState", "kept", "Ready")
    failing.clear()
    sim.advance(35)
    assert sim.outside.fields(grant("k")) == {"level": "write"}


def test_a_defect_in_a_type_costs_no_approval():
    failing = set()
    sim = start(policy(mode="Approve"), desired("d", entry("a", "write")), types_of=types_with(failing=failing))
    name = sim.proposal()["metadata"]["name"]
    failing.add("a")
    restart(sim)
    sim.approve(name)
    sim.advance(5)
    assert sim.condition("Proposal", name, "Started") == ("False", "Unreadable")
    failing.clear()
    sim.advance(60)
    assert sim.phases() == [("Apply", "Verified")]


def test_a_defect_in_a_decision_is_named_and_tried_again(monkeypatch):
    sim, judge = pruning(), subjects.judge

    def failing(state, subject, clock):
        if subject.name == "kept":
            raise operators.Defect("a planted defect")
        return judge(state, subject, clock)

    monkeypatch.setattr(subjects, "judge", failing)
    restart(sim)
    stays_sheltered(sim, "InternalError")
    monkeypatch.undo()
    sim.advance(35)
    assert sim.condition("DesiredState", "kept", "Ready") == ("True", "AsWanted")


def test_an_object_that_cannot_be_read_says_so_and_nothing_is_pruned():
    sim = pruning()
    sim.patch("DesiredState", "kept", {"spec": {"duration": ["from a later release"]}})
    stays_sheltered(sim, "Unreadable")
    assert "spec.duration" in message(sim, "DesiredState", "kept", "Ready")
    sim.patch("DesiredState", "kept", {"spec": {"duration": None}})
    sim.settle()
    assert sim.condition("DesiredState", "kept", "Ready") == ("True", "AsWanted")


@pytest.mark.parametrize("garble", [lambda text: text[: len(text) // 2], lambda text: "[]", lambda text: None])
def test_a_term_ends_although_its_record_was_garbled(garble):
    sim = start()
    granting = ask(sim, "a")
    sim.operator.stop()
    sim.annotate(granting, names.RECORD, garble(sim.get("Proposal", granting)["metadata"]["annotations"][names.RECORD]))
    sim.operator.start()
    sim.settle()
    assert sim.condition("Proposal", granting, "Ready") == ("False", "Salvaged")
    sim.advance(60)
    assert not sim.outside.things and len(sim.proposals(action="Apply")) == 1


def test_an_approval_that_cannot_be_read_may_be_a_denial():
    sim = start(policy(mode="Approve"), desired("d", "a"))
    name = sim.proposal()["metadata"]["name"]
    spec = {"proposalRef": {"name": name}, "decision": "FromALaterRelease"}
    sim.apply({"apiVersion": names.API_VERSION, "kind": "Approval", "metadata": {"name": "odd"}, "spec": spec})
    sim.approve(name)
    sim.advance(30)
    assert not sim.outside.things and sim.condition("Approval", "odd", "Ready") == ("False", "Unreadable")
    sim.delete("Approval", "odd")
    sim.settle()
    assert sim.outside.things

"""Defects that a sweep found in the core, each cut down to its essence."""

from copy import deepcopy

import pytest

from affidavit.api import names
from affidavit.core.performing import Reply
from affidavit.simulator.manifests import desired, entry, grant, policy, system
from affidavit.simulator.simulation import Simulation
from affidavit.simulator.types import types_with


def test_a_create_is_superseded_once_its_resource_exists_even_if_a_field_is_unknown():
    sim = Simulation()
    sim.apply(system(), policy(mode="Approve"), desired("audit", entry("orders", "read")))
    sim.settle()
    sim.outside.put(grant("orders"))
    sim.read_now()
    sim.settle()
    assert ("audit", "Unknown") in sim.findings()
    assert sim.phases() == [("Apply", "Superseded")]


def granted(*requests):
    sim = Simulation()
    sim.apply(system(), policy())
    for request in requests:
        sim.apply(request)
        sim.settle()
    assert set(sim.outside.things) == {grant("orders")}
    return sim


@pytest.mark.parametrize("later", [{"duration": "10m"}, {}], ids=["for longer", "for good"])
def test_a_renamed_resource_is_taken_back_although_its_old_name_was_granted_again(later):
    sim = granted(desired("audit", "orders", duration="1m"))
    sim.outside.rename(grant("orders"), grant("orders-old"))
    sim.advance(20)
    sim.apply(desired("audit", "orders", **later))
    sim.advance(20)
    assert set(sim.outside.things) == {grant("orders"), grant("orders-old")}
    sim.advance(20)
    assert set(sim.outside.things) == {grant("orders")}


@pytest.mark.parametrize("joined", ["before", "during"])
@pytest.mark.parametrize("duration", [20, 300])
@pytest.mark.parametrize("sleepers", [False, True])
def test_the_end_of_a_term_leaves_another_resource_that_has_the_same_uid(joined, duration, sleepers):
    """As where an API lists a member, under one number, in each of their teams."""
    sim = Simulation(types_of=types_with())
    sim.apply(system(driver="http", runner={}) if sleepers else system(), policy())
    if joined == "before":
        sim.outside.put(grant("standing"))
        sim.outside.uid_of_new = sim.outside.things[grant("standing")][0].uid
    sim.apply(desired("audit", "orders", duration=f"{duration}s"))
    sim.settle()
    assert any("notBefore" in raw["spec"] for raw in sim.proposals()) == sleepers
    if joined == "during":
        sim.outside.uid_of_new = sim.outside.things[grant("orders")][0].uid
        sim.outside.put(grant("standing"))
        sim.read_now()
    assert len(sim.outside.things) == 2 and len({each.uid for (each,) in sim.outside.things.values()}) == 1
    sim.advance(duration + 120)
    assert set(sim.outside.things) == {grant("standing")}
    assert sim.condition("Proposal", sim.proposal(action="Apply")["metadata"]["name"], "Discharged")[0] == "True"


def test_a_resource_that_is_renamed_after_its_extension_stays_until_the_later_end():
    sim = granted(desired("audit", "orders", duration="1m"), desired("audit", "orders", duration="3m"))
    sim.outside.rename(grant("orders"), grant("orders-old"))
    sim.advance(120)
    assert grant("orders-old") in sim.outside.things
    sim.advance(60)
    assert not sim.outside.things


def test_a_term_is_not_passed_on_to_an_extend_that_a_backup_would_forget():
    def refuse_record(request):
        return Reply(503, {}) if "extend" in request.name and names.RECORD in repr(request) else None

    sim = granted(desired("audit", "orders", duration="1m"))
    sim.server.admit = refuse_record
    sim.apply(desired("audit", "orders"))
    sim.settle()
    assert sim.phases() == [("Apply", "Verified"), ("Extend", "Running")]
    sim.server.admit = lambda request: None
    sim.delete("DesiredState", "audit")
    sim.restore()
    sim.advance(60)
    assert not sim.outside.things


def test_an_expire_looks_again_at_every_request_that_seems_to_have_ended_early():
    sim = granted(desired("long", "orders", duration="1h"))
    sim.apply(desired("short", "orders", expiresAt=sim.time_in(10)))
    sim.settle()
    sim.apply(desired("long", "orders", duration="1s"))
    sim.settle()
    sim.operator.stall("DesiredState", 60)
    sim.apply(desired("long", "orders", duration="1h"))
    # A status write that conflicts would bring the news by chance.
    sim.server.admit = lambda request: Reply(503, {}) if request.kind == "DesiredState" else None
    sim.advance(30)
    assert [entry.change.operation for entry in sim.outside.log] == ["Create"]


def test_a_term_ends_although_its_operator_has_a_slower_clock_than_the_one_before():
    sim = granted(desired("standing", "orders"))
    sim.delete("DesiredState", "standing")
    sim.outside.remove(grant("orders"))
    sim.operator.skew = -20
    sim.operator.start()
    sim.apply(desired("audit", "orders", duration="1m"))
    sim.read_now()
    sim.settle()
    assert grant("orders") in sim.outside.things
    sim.advance(120)
    assert not sim.outside.things


@pytest.mark.parametrize("later", [{"duration": "10m"}, {}], ids=["for longer", "for good"])
@pytest.mark.parametrize("wait", [20, 55], ids=["within the term", "at its end"])
def test_a_failed_read_does_not_make_a_term_forget_its_renamed_resource(later, wait):
    sim = granted(desired("audit", "orders", duration="1m"))
    sim.outside.rename(grant("orders"), grant("orders-old"))
    sim.apply(desired("audit", "orders", **later))
    sim.read_now()
    sim.advance(wait - 10)
    assert set(sim.outside.things) == {grant("orders"), grant("orders-old")}
    sim.chance.force("failed-read", times=4)
    sim.read_now()
    sim.advance(300)
    assert sim.chance.count("failed-read") == 4
    assert set(sim.outside.things) == {grant("orders")}


def test_an_operator_that_has_not_heard_of_a_request_keeps_the_record_of_its_duration():
    sim = Simulation(keep_proposals=0)
    sim.apply(system(), policy(), desired("standing", "orders", expiresAt=sim.time_in(60)))
    sim.settle()
    rival = sim.add_operator()
    rival.stall("DesiredState", 30)
    for kind in ("Proposal", "ExternalSystem"):
        rival.stall(kind, 5)
    sim.apply(desired("short", "orders", duration="10s"))
    sim.advance(2, settle=False)
    record = sim.proposal(action="Extend", phase="Verified")["metadata"]["name"]
    sim.advance(120)
    assert [raw["metadata"]["name"] for raw in sim.proposals()] == [record]


def test_a_duration_that_is_dropped_and_put_back_is_not_granted_again():
    sim = Simulation(keep_proposals=0)
    sim.apply(system(), policy(), desired("audit", "orders", duration="1m"))
    sim.advance(120)
    sim.apply(desired("audit", "orders", notBefore=sim.time_in(3600)))
    sim.settle()
    sim.apply(desired("audit", "orders", duration="1m"))
    sim.advance(30)
    assert [entry.change.operation for entry in sim.outside.log] == ["Create", "Delete"]


def test_flapping_counts_automatic_runs_that_retention_has_deleted():
    sim = Simulation(keep_proposals=0)
    sim.apply(system(), policy(), desired("audit", "orders"))
    for _ in range(7):
        sim.advance(10)
        sim.outside.remove(grant("orders"))
        sim.read_now()
    sim.settle()
    assert sum(entry.actor != "outsider" for entry in sim.outside.log) == 5
    assert sim.proposal(phase="Pending")["spec"]["escalation"] == "Flapping"


def test_a_restart_keeps_the_proposals_that_count_toward_flapping():
    sim = Simulation(keep_proposals=1)
    sim.apply(system(), policy(), desired("audit", "orders"))
    sim.advance(10)
    sim.apply(desired("other", "invoices"))
    sim.advance(10)
    sim.outside.remove(grant("orders"))
    sim.read_now()
    sim.advance(10)
    sim.apply(desired("third", "customers"))
    sim.advance(10)
    sim.operator.start()
    sim.advance(10)
    assert [each["spec"]["desiredStateRef"]["name"] for each in sim.proposals()] == ["audit", "third"]


def test_a_restored_read_from_before_a_create_does_not_repeat_it():
    sim = Simulation(keep_proposals=0)
    sim.apply(system(idempotent=False), policy())
    sim.settle()
    [old] = deepcopy(sim.all("Observation"))
    sim.apply(desired("audit", "orders"))
    sim.advance(10)
    assert sim.proposals() == []
    sim.source.stop()
    sim.server.objects["Observation"] = {old["metadata"]["name"]: old}
    sim.restore()
    sim.advance(10)
    assert len(sim.outside.things[grant("orders")]) == 1

    sim.source.start()
    sim.apply(desired("audit", "orders", "invoices"))
    sim.advance(10)
    assert [len(sim.outside.things[grant(name)]) for name in ("orders", "invoices")] == [1, 1]


def test_a_deleted_proposal_wakes_the_operator_no_more():
    def passes_after(requests):
        sim = Simulation(keep_proposals=0)
        sim.apply(system(), policy())
        for number in range(requests):
            sim.apply(desired(f"audit-{number}", f"table-{number}"))
            sim.advance(1.1)
        sim.advance(1)
        assert len(sim.outside.things) == requests and sim.proposals() == []
        before = sim.operator.passes
        sim.advance(60)
        return sim.operator.passes - before

    assert passes_after(20) < passes_after(1) + 10


def test_a_denied_prune_does_not_cut_the_next_wait_short():
    sim = Simulation()
    sim.apply(system(), policy(mode="Approve", prune="Approve", pruneAfter="1m"))
    sim.outside.put(grant("orders"))
    sim.advance(120)
    sim.annotate(sim.proposal(phase="Pending"), names.DENIED_BY, "alice")
    sim.settle()
    writes = len(sim.operator.requests)
    sim.operator.start()
    sim.advance(120)
    assert len(sim.operator.requests) == writes

    sim.outside.put(grant("invoices"))
    sim.apply(desired("audit", "orders"))
    sim.advance(120)
    sim.delete("DesiredState", "audit")
    sim.advance(30)
    assert sim.proposal(phase="Pending")["spec"]["count"] == 1
    sim.advance(40)
    assert sim.proposal(phase="Pending")["spec"]["count"] == 2


def test_a_restart_names_the_same_denial_as_before():
    sim = Simulation()
    sim.apply(system(), policy(mode="Approve", prune="Approve", pruneAfter="5s"))
    for name in ("orders", "invoices"):
        sim.outside.put(grant(name))
        sim.advance(70)
        sim.annotate(sim.proposal(phase="Pending"), names.DENIED_BY, "alice")
    sim.settle()
    sim.outside.remove(grant("invoices"))
    sim.advance(70)
    assert sim.phases() == [("Prune", "Denied")] * 2
    writes = len(sim.operator.requests)
    sim.operator.start()
    sim.advance(20)
    assert len(sim.operator.requests) == writes


def test_an_approval_that_is_deleted_just_after_the_start_is_recorded_again():
    sim = Simulation()
    sim.apply(system(), policy(mode="Approve"), desired("audit", "orders"))
    sim.settle()
    sim.approve(sim.proposal()["metadata"]["name"])
    sim.advance(30)
    [before] = sim.all("Approval")
    sim.delete("Approval", before["metadata"]["name"])
    sim.advance(5)
    [after] = sim.all("Approval")
    assert after["spec"] == before["spec"] and after["metadata"]["uid"] != before["metadata"]["uid"]


def test_a_grant_waits_for_the_expire_of_another_spelling_and_ends_too():
    sim = Simulation()
    sim.outside.respell = str.capitalize
    sim.apply(system(runner={"command": ["apply"], "concurrency": 1}), policy(), desired("old", "Bob", duration="20s"))
    sim.settle()
    sim.operator.stop()
    sim.advance(30)
    sim.apply(desired("new", "bob", duration="20s"))
    sim.operator.start()
    sim.advance(10)
    assert list(sim.outside.things) == [grant("Bob")] and len(sim.proposals(action="Expire")) == 1
    sim.advance(30)
    assert not sim.outside.things


def test_waiting_for_a_read_that_is_newer_than_the_system_costs_no_approval():
    sim = Simulation()
    sim.apply(system(idempotent=False), policy(mode="Approve"), desired("audit", "orders"))
    sim.advance(10)
    sim.source.stop()
    sim.get("ExternalSystem", "shop")["metadata"]["creationTimestamp"] = sim.time_in(0)
    sim.operator.start()
    sim.advance(10)
    assert sim.phases() == [("Apply", "Pending")]


def test_a_duration_is_not_counted_from_a_repair_that_was_restored_before_its_grant():
    sim = Simulation(restoring=True)
    sim.apply(system(), policy())
    sim.advance(300)
    end = sim.now + 120
    sim.apply(desired("audit", "orders", duration="2m"))
    sim.advance(40)
    sim.outside.remove(grant("orders"))
    sim.advance(30)
    first, _repair = sim.proposals()
    del sim.server.objects["Proposal"][first["metadata"]["name"]]
    sim.restore()
    sim.advance(5)
    sim.apply(first | {"metadata": {part: first["metadata"][part] for part in ("name", "annotations")}})
    sim.advance(20)
    assert grant("orders") in sim.outside.things and not sim.proposals(action="Extend")
    sim.advance(end + 5 - sim.now)
    assert not sim.outside.things


def test_an_update_that_is_no_longer_needed_is_superseded_although_no_policy_manages_another_field():
    sim = Simulation()
    shop = system()
    shop["spec"]["types"][0]["fields"].append({"name": "scope"})
    sim.outside.put(grant("orders"), level="read", scope="own")
    wanted = entry("orders", fields={"level": "write", "scope": "all"})
    sim.apply(shop, policy(mode="Approve", fields=["level"]), desired("audit", wanted))
    sim.settle()
    assert sim.phases() == [("Apply", "Pending")]
    sim.outside.put(grant("orders"), level="write")
    sim.advance(30)
    assert sim.phases() == [("Apply", "Superseded")]

"""A sleeper revokes on time whatever has become of the operator, and gives way to all that is authorised."""

import json

import pytest

from affidavit.api import names
from affidavit.api.times import parse_time
from affidavit.simulator.manifests import SYSTEM, desired, entry, grant, policy, system
from affidavit.simulator.types import types_with
from tests.unit.core.execution.test_quotas import JOBS, limit
from tests.unit.core.planning.test_decisions import play, present, row

ON_TIME = 0.1


def built_in(*objects, things=None, ends_sessions=False, **runner):
    own = system(driver="http", runner=runner)
    return play(own, *objects, things=things, types_of=types_with(ends_sessions=ends_sessions))


def ask(sim, name, seconds, *entries):
    """Returns the end."""
    end = sim.time_in(seconds)
    sim.apply(desired(name, *(entries or [name]), expiresAt=end))
    sim.settle()
    return parse_time(end)


def asleep(sim):
    running = sim.proposals(action="Expire", phase="Running")
    return [raw for raw in running if sim.condition("Proposal", raw["metadata"]["name"], "Started")[1] == "Sleeping"]


def undone_at(sim, name):
    changes = [each for each in sim.outside.log if each.key == grant(name) and each.before != each.after]
    assert changes[-1].change.precaution or changes[-1].change.operation == "Delete"
    return changes[-1].at


def record(raw):
    return json.loads(raw["metadata"]["annotations"][names.RECORD])


@pytest.mark.parametrize("ends_sessions", [False, True])
def test_it_revokes_on_time_with_the_operator_down_and_is_confirmed_afterwards(ends_sessions):
    sim = built_in(policy(), ends_sessions=ends_sessions)
    end = ask(sim, "d", 3600)
    sim.advance(2900)
    assert not asleep(sim)
    sim.advance(200)
    assert len(asleep(sim)) == 1
    assert row(sim) == ("True", "True", "AsWanted")
    assert sim.condition("DesiredState", "d", "Granted")[0] == "True"
    sim.operator.stop()
    sim.advance(1000)
    assert 0 <= undone_at(sim, "d") - end < ON_TIME
    sim.operator.start()
    sim.settle()
    assert sim.phases() == [("Apply", "Verified"), ("Expire", "Verified")]
    granting = sim.proposal(action="Apply")
    assert sim.condition("Proposal", granting["metadata"]["name"], "Discharged") == ("True", "Undone")
    assert record(granting).get("lateBy", 0) < 1


def test_it_restores_a_field():
    sim = built_in(policy(), things={"d": "read"})
    end = ask(sim, "d", 60, entry("d", "write"))
    sim.operator.stop()
    sim.advance(100)
    assert present(sim) == {"d": "read"}
    assert 0 <= undone_at(sim, "d") - end < ON_TIME


@pytest.mark.parametrize("runner", [{"lead": "0s"}, {"image": "ours:pinned"}, {"command": ["apply"]}], ids=str)
def test_there_is_none_without_a_lead_or_for_a_users_runner(runner):
    sim = built_in(policy(), **runner)
    ask(sim, "d", 60)
    sim.advance(100)
    assert not present(sim)
    assert "notBefore" not in sim.proposal(action="Expire")["spec"]
    formats = {json.loads(*raw["data"].values())["format"] for raw in sim.all("ConfigMap")}
    assert formats == ({2} if "lead" in runner else {1})


def test_ends_that_are_close_share_one_and_each_keeps_its_own_time():
    sim = built_in(policy())
    first = (int(sim.now) // 4 + 20) * 4
    sim.apply(*(desired(name, name, expiresAt=sim.time_in(first + at - int(sim.now))) for at, name in enumerate("abc")))
    sim.advance(10)
    assert len(asleep(sim)) == 1
    sim.advance(100)
    assert all(0 <= undone_at(sim, name) - (first + at) < ON_TIME for at, name in enumerate("abc"))


def test_an_extension_waits_for_approval_and_then_cancels_it():
    sim = built_in(policy(mode="Approve"))
    ask(sim, "d", 100)
    sim.approve(sim.proposal(phase="Pending"))
    sim.settle()
    (first,) = asleep(sim)
    end = ask(sim, "d", 200)
    assert asleep(sim) == [first]
    sim.approve(sim.proposal(action="Extend"))
    sim.advance(10)
    assert sim.condition("Proposal", first["metadata"]["name"], "Started") == ("False", "Cancelled")
    assert sim.proposal(phase="Superseded")["metadata"]["uid"] == first["metadata"]["uid"]
    assert sim.condition("ExternalSystem", SYSTEM, "Ready")[0] == "True"
    sim.operator.stop()
    sim.advance(300)
    assert 0 <= undone_at(sim, "d") - end < ON_TIME


def test_an_extension_that_loses_the_race_becomes_a_new_grant():
    sim = built_in(policy())
    end = ask(sim, "d", 60)
    sim.advance(end - sim.now - 1, settle=False)
    sim.kubelet.pause()
    later = ask(sim, "d", 200)
    sim.kubelet.resume()
    sim.advance(30)
    assert [each.change.operation for each in sim.outside.log if each.before != each.after] == [
        *("Create", "Delete", "Create")
    ]
    assert not sim.proposals(action="Extend", phase="Verified")
    sim.advance(300)
    assert 0 <= undone_at(sim, "d") - later < ON_TIME


def test_a_withdrawal_does_not_wait_for_it_and_the_other_terms_get_a_new_one():
    sim = built_in(policy())
    end = sim.time_in(100)
    sim.apply(desired("a", "a", expiresAt=end), desired("b", "b", expiresAt=end))
    sim.advance(10)
    withdrawn = sim.now
    sim.delete("DesiredState", "a")
    sim.advance(10)
    assert undone_at(sim, "a") < withdrawn + 1
    assert [raw["spec"]["count"] for raw in asleep(sim)] == [1]
    sim.advance(100)
    assert 0 <= undone_at(sim, "b") - parse_time(end) < ON_TIME


def test_a_write_off_cancels_it():
    sim = built_in(policy())
    ask(sim, "d", 60)
    assert asleep(sim)
    sim.annotate(sim.proposal(action="Apply"), names.WRITTEN_OFF_BY, "alice")
    sim.advance(100)
    assert "d" in present(sim)
    assert sim.phases() == [("Apply", "Verified"), ("Expire", "Superseded")]


def test_a_repair_cancels_it_and_the_term_gets_another():
    sim = built_in(policy())
    end = ask(sim, "d", 200)
    sim.outside.remove(grant("d"))
    sim.advance(40)
    assert "d" in present(sim)
    sim.operator.stop()
    sim.advance(200)
    assert 0 <= undone_at(sim, "d") - end < ON_TIME


def test_what_another_term_covers_for_longer_is_left_to_that_one():
    sim = built_in(policy())
    ask(sim, "short", 60, "a")
    end = ask(sim, "long", 120, "a")
    sim.advance(10)
    sim.operator.stop()
    sim.advance(200)
    assert 0 <= undone_at(sim, "a") - end < ON_TIME


def test_an_evicted_one_is_replaced():
    sim = built_in(policy())
    end = ask(sim, "d", 100)
    sim.delete("Pod", asleep(sim)[0]["status"]["execution"]["pod"])
    sim.advance(10)
    assert sim.phases()[1:] == [("Expire", "Superseded"), ("Expire", "Running")]
    sim.operator.stop()
    sim.advance(200)
    assert 0 <= undone_at(sim, "d") - end < ON_TIME


def test_one_on_a_lost_node_delays_no_expiry_for_long_and_blocks_a_new_grant_until_it_is_released():
    sim = built_in(policy(), timeout="30s")
    end = ask(sim, "d", 60)
    (lost,) = asleep(sim)
    assert sim.kubelet.lose(lost["status"]["execution"]["podUID"], dead=True)
    sim.advance(200)
    assert undone_at(sim, "d") - end < 4
    assert row(sim) == ("True", "True", "Expired")
    ask(sim, "again", 600, "d")
    assert not present(sim)
    sim.release(sim.proposal(phase="Held"))
    sim.advance(10)
    assert "d" in present(sim)


def test_the_nearest_ends_get_the_places():
    sim = built_in(policy(), maxSleepers=2)
    ends = {name: ask(sim, name, seconds) for name, seconds in (("c", 400), ("b", 300), ("a", 200))}
    sim.advance(10)
    assert sorted(parse_time(raw["spec"]["notBefore"]) for raw in asleep(sim)) == [ends["a"], ends["b"]]
    sim.advance(500)
    assert all(0 <= undone_at(sim, name) - end < ON_TIME for name, end in ends.items())


def test_terms_that_come_one_by_one_for_the_same_end_are_gathered_once_the_places_are_full():
    sim, names = built_in(policy(), maxSleepers=1), "abcd"
    end = sim.time_in(200)
    for name in names:
        sim.apply(desired(name, name, expiresAt=end))
        sim.advance(5)
    assert [raw["spec"]["count"] for raw in asleep(sim)] == [len(names)]


def test_it_takes_no_place_from_a_grant_and_gives_way_under_a_quota():
    sim = built_in(policy(), concurrency=1)
    end = ask(sim, "a", 300)
    sim.apply(desired("b", "b"))
    sim.advance(5)
    assert "b" in present(sim) and asleep(sim)
    refused = limit(sim, {JOBS: 1})
    sim.apply(desired("c", "c"))
    sim.advance(20)
    assert refused and "c" in present(sim)
    sim.advance(400)
    assert 0 <= undone_at(sim, "a") - end < 5


def test_after_a_restart_a_term_that_is_due_does_not_wait_for_the_desired_states_to_be_listed():
    sim = built_in(policy(prune="Auto"), lead="0s")
    sim.apply(desired("lasting", "lasting"))
    ask(sim, "running", 600)
    ask(sim, "due", 30)
    sim.operator.stop()
    sim.advance(60)
    sim.chance.force("slow-list")
    sim.chance.span = lambda *_: 20.0
    sim.operator.start()
    sim.advance(3, settle=False)
    assert sim.operator.store.namespace.loading
    assert present(sim).keys() == {"lasting", "running"}
    sim.advance(60)
    assert present(sim).keys() == {"lasting", "running"}
    assert row(sim, "due") == ("True", "True", "Expired")


def test_the_job_of_a_sleeper_whose_pod_is_gone_makes_way_for_the_expiry():
    sim = built_in(policy())
    end = ask(sim, "a", 60)
    refused = limit(sim, {JOBS: 1})
    pod = sim.proposal(action="Expire", phase="Running")["status"]["execution"]["pod"]
    sim.delete("Pod", pod, force=True)
    sim.patch("Pod", pod, {"metadata": {"finalizers": None}})
    sim.advance(end + 7 - sim.now, settle=False)
    assert refused and not present(sim)

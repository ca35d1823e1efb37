"""What the modelled system and runner do, whatever the operator makes of it."""

import json

from affidavit.simulator.manifests import desired, grant, policy, system
from affidavit.simulator.simulation import Simulation
from affidavit.simulator.types import types_with


def reports(sim):
    pods = (write.after for write in sim.server.log if write.kind == "Pod" and write.actor == "kubelet" and write.after)
    states = (each["state"] for pod in pods for each in pod.get("status", {}).get("containerStatuses", ()))
    return [json.loads(state["terminated"]["message"]) for state in states if "terminated" in state]


def test_a_runner_says_what_came_of_each_change():
    sim = Simulation(types_of=types_with(may_respell=False))
    sim.outside.refuses[grant("c")] = "no"
    sim.kubelet.hanging = True
    sim.apply(system(), policy(), desired("audit", "a", "b", "c"))
    sim.settle()
    sim.outside.put(grant("b"))
    sim.kubelet.unhang()
    sim.settle()
    assert reports(sim)[0]["packedResults"] == {"Made": "0", "Found": "1", "NotMade": "2"}
    assert reports(sim)[0]["uids"] == {"0": sim.outside.things[grant("a")][0].uid}


def test_a_system_that_respells_matches_requests_whatever_their_case():
    outside = Simulation().outside
    outside.respells = True
    outside.put(grant("bob"))
    assert list(outside.things) == [grant("Bob")]
    outside.remove(grant("BOB"))
    assert not outside.things


def test_a_session_outlives_its_grant_until_an_expire_ends_it():
    sim = Simulation(types_of=types_with(ends_sessions=True))
    sim.apply(system(), policy(), desired("audit", "orders", duration="1m"))
    sim.settle()
    session = sim.outside.open_session(grant("orders"))
    sim.advance(70)
    assert session.ended_by == sim.proposal(action="Expire")["metadata"]["uid"]
    assert not sim.outside.usable(grant("orders"))


def test_a_runner_that_cannot_end_a_session_says_so():
    sim = Simulation(types_of=types_with(ends_sessions=True))
    sim.apply(system(), policy(), desired("audit", "orders", duration="1m"))
    sim.settle()
    sim.outside.open_session(grant("orders"))
    sim.outside.sessions_survive = True
    sim.advance(70)
    assert not sim.outside.things
    assert sim.outside.usable(grant("orders"))
    assert {"InUse": "0"} in [report["packedResults"] for report in reports(sim)]

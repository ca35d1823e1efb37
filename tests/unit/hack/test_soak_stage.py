"""The soak reads the operator's records only at its very end, where a mistake costs the whole run."""

import math

from affidavit.core.model.proposals import IndexedProposal
from affidavit.simulator.manifests import desired, policy, system
from affidavit.simulator.simulation import Simulation
from hack.soaking.stage import discharged_at


def test_it_reads_when_a_term_was_closed():
    sim = Simulation()
    sim.apply(system(), policy(), desired("audit", "orders", duration="1m"))
    sim.advance(30)
    assert discharged_at(IndexedProposal(sim.proposal(action="Apply"))) == math.inf
    sim.advance(60)
    assert sim.now - 40 <= discharged_at(IndexedProposal(sim.proposal(action="Apply"))) <= sim.now

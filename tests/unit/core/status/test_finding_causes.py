from affidavit.simulator.manifests import desired, grant, policy, system
from affidavit.simulator.simulation import Simulation


def test_a_finding_that_an_execution_could_not_settle_gives_the_runners_cause():
    sim = Simulation()
    sim.outside.refuses |= {grant("invoices"): "it is locked", grant("orders"): "it is not ours"}
    sim.apply(system(), policy(mode="Approve"), desired("audit", "invoices", "orders"))
    sim.settle()
    sim.approve(sim.proposal(phase="Pending"))
    sim.settle()
    spec = sim.findings()["audit", "Missing"]["spec"]
    assert [each["message"].rpartition(": ")[2] for each in spec["resources"]] == ["it is locked", "it is not ours"]
    assert spec["message"].endswith("it is locked")

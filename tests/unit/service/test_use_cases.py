"""What a front end other than the command relies on."""

import pytest

from affidavit.kube.errors import ApiError
from affidavit.service.decide import decide, review
from affidavit.service.errors import ServiceError
from affidavit.service.request import request, withdraw
from affidavit.service.wait import wait
from affidavit.simulator.manifests import desired, grant, policy, system
from affidavit.simulator.simulation import Simulation
from tests.support.simulated_cluster import simulated_cluster


@pytest.fixture
def sim():
    sim = Simulation()
    sim.apply(system(), policy(mode="Approve"))
    return sim


def test_a_request_is_approved_granted_and_withdrawn_with_nothing_printed(sim, monkeypatch, capsys):
    rita, alice = (simulated_cluster(monkeypatch, sim, user) for user in ("rita", "alice"))
    asked = request(rita, desired("audit", "orders"), "1h").desired
    waiting, progress = list(wait(rita, asked, sim.now + 5))[-1]
    assert (progress.outcome, waiting.status.blocked_by.cleared_by) == ("TimedOut", "Approver")
    assert decide(alice, review(alice, waiting.status.blocked_by.object.name, "approved").decision) is None
    granted, progress = list(wait(rita, asked, sim.now + 30))[-1]
    assert (progress.outcome, granted.status.blocked_by) == ("Granted", None) and grant("orders") in sim.outside.things

    with pytest.raises(ApiError):
        withdraw(rita, "audit", "the-uid-of-an-earlier-one")
    withdraw(rita, "audit", asked.metadata.uid)
    sim.settle()
    assert not sim.outside.things and capsys.readouterr() == ("", "")


@pytest.mark.parametrize("other", [{"uid": "another"}, {"digest": "sha256:another"}])
def test_a_decision_lands_only_on_what_was_shown(sim, monkeypatch, other):
    sim.apply(desired("audit", "orders"))
    sim.settle()
    alice = simulated_cluster(monkeypatch, sim, "alice")
    shown = review(alice, sim.proposal()["metadata"]["name"], "approved")
    with pytest.raises(ServiceError, match="replaced while you looked"):
        decide(alice, shown.decision._replace(**other))
    sim.settle()
    assert not sim.all("Approval") and not sim.outside.things

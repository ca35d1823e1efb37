"""`status.blockedBy` names the reason, the object and who can clear it, and goes when they have."""

import pytest

from affidavit.simulator.manifests import desired, grant, policy, system
from affidavit.simulator.simulation import Simulation


def blocked_by(raw):
    found = raw["status"].get("blockedBy")
    return found and (found["reason"], found["object"]["kind"], found["clearedBy"])


@pytest.mark.parametrize(
    ("objects", "expected"),
    [
        ([system(), policy(mode="Approve")], ("AwaitingApproval", "Proposal", "Approver")),
        ([system(), policy(mode="Report")], ("ReportOnly", "ChangePolicy", "PolicyOwner")),
        ([system(), policy(suspend=True)], ("Suspended", "Proposal", "PolicyOwner")),
        ([system(), policy(validations=[{"expression": "("}])], ("PolicyInvalid", "ChangePolicy", "PolicyOwner")),
        ([system(), policy(maxDuration="1m")], ("PolicyViolation", "DesiredState", "Requester")),
        ([system(), policy(glob="other")], ("Unmanaged", "DesiredState", "PolicyOwner")),
        ([system(target="elsewhere"), policy()], ("WrongTarget", "Source", "SourceOwner")),
        ([policy()], ("SystemNotFound", "ExternalSystem", "SystemOwner")),
    ],
)
def test_a_desired_state_says_what_holds_it_up_until_that_is_cleared(objects, expected):
    sim = Simulation()
    sim.apply(*objects, desired("audit", "orders", duration="1h"))
    sim.advance(10)
    assert blocked_by(sim.get("DesiredState", "audit")) == expected
    sim.apply(system(target=sim.outside.target), policy())
    sim.advance(60)
    assert grant("orders") in sim.outside.things
    assert {blocked_by(each) for kind in ("DesiredState", "Proposal", "ChangePolicy") for each in sim.all(kind)} == {
        None
    }


def test_a_held_proposal_and_an_overdue_term_name_who_can_help():
    sim = Simulation()
    sim.apply(system(), policy(), desired("audit", "orders", duration="5m"))
    sim.source.tells_work = False
    sim.advance(60)
    assert blocked_by(sim.get("DesiredState", "audit")) == ("Held", "Proposal", "Releaser")
    assert blocked_by(sim.proposal()) == ("NoSettleAfter", "ExternalSystem", "SystemOwner")
    sim.source.tells_work = True
    sim.advance(60)
    sim.source.stop()
    sim.advance(600)
    assert blocked_by(sim.proposal(action="Apply")) == ("InProgress", "Proposal", "Nobody")
    assert blocked_by(sim.proposals(action="Expire")[-1]) == ("Stale", "Source", "SourceOwner")

"""request and refresh, which both wait."""

import pytest

from affidavit.api import names
from affidavit.api.times import parse_time
from affidavit.kube.errors import ApiError
from affidavit.simulator.manifests import desired, grant, policy, system

ASK = desired("task", "orders")


@pytest.fixture
def ask(sim, affidavit):
    def run(*args, state=ASK, exits=0, user="agent"):
        flags = "--as", user, "--wait", "--timeout", "30s"
        return affidavit("request", *flags, *args, files=[state], exits=exits, data=True, forbidden=["Observation"])

    sim.apply(system(), policy())
    return run


def test_it_returns_once_a_read_confirms_the_access(sim, ask):
    forged = desired("task", "orders", requester="someone-else", expiresAt=sim.time_in(9999))
    result = ask("--for", "1h", state=forged)
    assert grant("orders") in sim.outside.things and result["outcome"] == "Granted"
    assert parse_time(result["expiresAt"]) == pytest.approx(sim.now + 3600, abs=10)
    assert sim.get("DesiredState", "task")["metadata"]["annotations"] == {names.REQUESTED_BY: "agent"}


def test_asking_again_during_the_term_changes_nothing_and_after_it_is_a_new_request(sim, ask):
    first = ask("--for", "2m")
    sim.advance(60)
    assert ask("--for", "2m") == first
    sim.advance(70)
    assert not sim.outside.things
    again = ask("--for", "5m")
    assert grant("orders") in sim.outside.things
    assert parse_time(again["expiresAt"]) == pytest.approx(sim.now + 300, abs=10)


def test_an_old_status_is_never_taken_for_a_grant(sim, ask):
    ask("--for", "2m")
    sim.operator.stop()
    assert ask("--for", "2m", state=desired("task", "salaries"), exits=3)["reason"] == "NotJudged"
    sim.operator.start()
    timed = desired("timed", "orders", expiresAt=sim.time_in(40))
    ask(state=timed)
    sim.operator.stop()
    sim.advance(60)
    assert sim.condition("DesiredState", "timed", "Granted")[0] == "True"
    ask(state=timed, exits=3)


def test_a_longer_term_is_not_granted_until_its_extension_is(sim, ask):
    ask("--for", "1h")
    sim.apply(policy(mode="Approve"))
    waiting = ask("--for", "2h", exits=3)
    assert sim.condition("DesiredState", "task", "Granted")[0] == "True" and waiting["reason"] == "AwaitingApproval"
    sim.timeline.after(5, sim.approve, waiting["proposals"][0])
    assert parse_time(ask("--for", "2h")["expiresAt"]) > sim.now + 7000


def test_a_denial_ends_the_wait_and_stands_for_a_repeat(sim, ask):
    sim.apply(policy(mode="Approve"))
    sim.timeline.after(5, lambda: sim.deny(sim.proposal(), "dora"))
    assert "denied by dora" in ask("--for", "1h", exits=1)["message"]
    ask("--for", "30m", exits=1)
    assert len(sim.proposals()) == 1


@pytest.mark.parametrize(
    ("rules", "reason"),
    [({"maxDuration": "1m"}, "PolicyViolation"), ({"glob": "x"}, "Unmanaged"), ({"mode": "Report"}, "Drifted")],
)
def test_what_no_policy_would_grant_is_invalid_at_once(sim, ask, rules, reason):
    sim.apply(policy(**rules))
    began = sim.now
    assert ask("--for", "1h", exits=4)["reason"] == reason
    assert sim.now - began < 5


def test_a_bad_request_stores_nothing_and_takes_nobody_elses(sim, ask, affidavit):
    assert "must end" in ask(exits=4)["message"]
    assert "spec.resorces" in ask("--for", "1h", state=desired("task", resorces=[]), exits=4)["message"]
    assert "nothing else" in affidavit("request", "--for", "1h", files=[ASK, policy("lax")], exits=4)
    assert "not a duration" in affidavit("request", "--for", "1y", files=[ASK], exits=2)
    assert not sim.all("DesiredState") and len(sim.all("ChangePolicy")) == 1

    ask("--for", "1h", user="rita")
    assert "requested by rita" in ask("--for", "1h", state=desired("task", "other"), exits=4)["message"]
    sim.settle()
    assert sim.outside.things.keys() == {grant("orders")}


@pytest.mark.parametrize("deed", ["deleted", "changed"])
def test_a_request_that_is_no_longer_the_one_made_is_an_error(sim, affidavit, deed):
    sim.apply(system(), policy(mode="Approve"))
    deeds = {"deleted": lambda: sim.delete("DesiredState", "task"), "changed": lambda: sim.apply(desired("task"))}
    sim.timeline.after(5, deeds[deed])
    shown = affidavit("request", "--for", "1h", "--wait", files=[ASK], exits=2)
    assert "an approver can run: kubectl approve task-" in shown and f"was {deed}" in shown


def test_the_wait_outlasts_an_outage_and_one_that_lasts_is_an_error(sim, affidavit):
    sim.apply(system(), policy())
    outages = [ApiError(0, "Unreachable", "cannot reach it"), ApiError(410, "Expired", ""), ApiError(503, "", "")]
    flags = "request", "--for", "1h", "--wait", "--timeout", "20s"
    assert "cannot reach it" in affidavit(*flags, files=[ASK], outages=outages[:1] * 99, exits=2)
    assert "is granted until" in affidavit(*flags, files=[ASK], outages=outages)
    assert not outages


def test_refresh_waits_for_a_read_that_began_after_it(sim, affidavit):
    sim.apply(system(source={"interval": "1h"}))
    sim.advance(100)
    asked = sim.now
    (read,) = affidavit("refresh", "shop", "--wait", data=True)["reads"]
    assert asked <= parse_time(read["readAt"]) and read["coverage"] == "Complete"

    sim.advance(1)
    sim.source.amend = {"coverage": [{"type": "grant", "state": "Failed", "message": "connection refused"}]}
    assert "Failed     connection refused" in affidavit("refresh", "shop", "--wait", exits=3)
    sim.advance(1)
    sim.source.stop()
    assert "NoAnswer" in affidavit("refresh", "shop", "--wait", "--timeout", "5s", exits=3)
    sim.operator.stop()
    assert "the operator did not" in affidavit("refresh", "shop", "--wait", "--timeout", "5s", exits=3)
    assert "it has catalog" in affidavit("refresh", "shop", "--source", "nope", exits=2)

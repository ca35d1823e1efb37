"""`diff -f` shows what an approver would see, and what nobody could approve."""

import pytest

from affidavit.simulator.manifests import desired, entry, grant, policy, system
from affidavit.simulator.simulation import Simulation

NO_ADMIN = [{"expression": "resource.fields.level != 'admin'", "message": "nobody gets admin"}]
READ = desired("task", entry("orders", "read", justification="ticket 7"), duration="1h", justification="audit")


def outlook(result):
    return [each for subject in result["subjects"] for each in subject["outlook"]]


def test_it_shows_the_very_changes_that_are_then_put_to_the_approver(sim, affidavit):
    sim.outside.put(grant("old"), level="read")
    sim.outside.put(grant("stale"))
    sim.apply(system(), policy(mode="Approve", approval={"quorum": 2}))
    sim.settle()
    entries = *READ["spec"]["resources"], entry("old", "admin"), entry("stale", ensure="Absent")
    ask = desired("task", *entries, duration="30d", justification="audit\x1b[2J", requester="rita")
    text, result = affidavit("diff", files=[ask], exits=1), affidavit("diff", files=[ask], exits=1, data=True)
    sim.apply(ask)
    sim.settle()

    proposal, (fate,) = sim.proposal(), outlook(result)
    frozen = [{name: part for name, part in each.items() if name != "key"} for each in proposal["spec"]["changes"]]
    assert (result["result"], fate["mode"], fate["approval"]["quorum"]) == ("Drift", "Approve", 2)
    assert fate["changes"] == frozen and result["subjects"][0]["requester"] == "rita"
    shown = affidavit("approve", proposal["metadata"]["name"], exits=2).split("\n\n")[1]
    assert sorted(shown.splitlines()) == sorted(text.split("needs 2 approvals\n")[1].split("\n\n")[0].splitlines())
    for words in ("level: read -> admin", "for 720h from the start", "justification: ticket 7", "audit\\x1b[2J"):
        assert words in text


@pytest.mark.parametrize(
    ("others", "reason"),
    [
        ([policy(validations=NO_ADMIN)], "PolicyViolation"),
        ([policy(maxDuration="1d")], "PolicyViolation"),
        ([policy(), policy("rival")], "Conflict"),
        ([policy(validations=[{"expression": "resource.ticket != ''"}])], "PolicyInvalid"),
    ],
)
def test_what_nobody_could_approve_is_told_apart(sim, affidavit, others, reason):
    sim.apply(system(), *others)
    sim.settle()
    files = [desired("task", entry("orders", "admin"), duration="720h")]
    result, text = affidavit("diff", files=files, exits=1, data=True), affidavit("diff", files=files, exits=1)
    (fate,) = outlook(result)
    assert (result["result"], result["refused"], fate["mode"], fate["reason"]) == ("Refused", 1, None, reason)
    assert f"REFUSED ({reason}: " in text and "level: admin" in text and "for 720h" in text


@pytest.mark.parametrize(
    ("ceiling", "mode", "words"),
    [
        ("Auto", "Auto", "runs with NO approval"),
        ("Approve", "Approve", "needs 1 approval"),
        ("Report", "Report", "is only reported"),
    ],
)
def test_the_mode_is_that_after_the_deployment_s_ceiling(affidavit, ceiling, mode, words):
    sim = Simulation(max_mode=ceiling)
    sim.outside.put(grant("stray"))
    sim.apply(system(), policy())
    sim.settle()
    files = [READ, desired("later", "invoices", notBefore=sim.time_in(900)), policy(prune="Auto")]
    fates = outlook(affidavit("diff", files=files, exits=1, data=True, on=sim))
    assert [each["mode"] for each in fates] == [mode] * 3
    text = affidavit("diff", files=files, exits=1, on=sim)
    assert text.count(words) == 3 and "may lower" not in text


def test_a_ceiling_that_is_not_known_is_said_to_be(sim, affidavit):
    text = affidavit("diff", files=[system(), policy(), READ], exits=3)
    assert "may lower these modes" in text and "(NoEvidence: " in text and "level: read" in text


def test_a_scheduled_grant_is_shown_although_nothing_differs_yet(sim, affidavit):
    sim.apply(system(), policy())
    sim.settle()
    start, end = sim.time_in(900), sim.time_in(9000)
    text = affidavit("diff", files=[desired("later", entry("orders", "admin"), notBefore=start, expiresAt=end)])
    assert f"not before {start}" in text and f"until {end}" in text and "level: admin" in text


def test_a_claim_that_cannot_be_met_is_refused_by_the_preview_and_by_request(sim, affidavit):
    sim.apply(system(), policy(mode="Approve"))
    facts = [{"type": "name", "id": {"name": "orders"}}]
    sim.source.amend = {"facts": facts, "factCoverage": [{"type": "name", "state": "Complete"}]}
    sim.settle()
    files = [desired("task", "ordres", duration="2d")]
    result = affidavit("diff", files=files, exits=1, data=True)
    assert (result["result"], outlook(result)[0]["reason"]) == ("Refused", "Impossible")
    assert result["subjects"][0]["rows"][0]["detail"].endswith("did you mean orders?; nothing is proposed")
    assert "did you mean orders?" in affidavit("request", "--wait", files=files, exits=4)
    assert "by correcting it" in affidavit("explain", "task")

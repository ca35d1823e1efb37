import io
import json
from collections import Counter

import pytest

from affidavit.api import names
from affidavit.contract.audit import AuditLine
from affidavit.contract.changes import expand
from affidavit.simulator.manifests import desired, grant, manifest, policy, system
from affidavit.simulator.simulation import Simulation
from tests.support.observing import audited

STORY = ["finding-opened", "proposed", "decided", "started", "ended", "discharged", "finding-closed"]


def lines(stream: io.StringIO, event=None):
    found = [json.loads(line) for line in stream.getvalue().splitlines()]
    return [line for line in found if event in (None, line["event"])]


def test_a_term_is_told_from_request_to_discharge_and_rest_is_silent(monkeypatch):
    sim = Simulation()
    stream = audited(monkeypatch, sim)
    wish = desired("audit", "orders", duration="10m", requester="rita", justification="one\u2028line\n")
    sim.apply(system(), policy(mode="Approve"), wish)
    sim.settle()
    sim.approve(sim.proposal())
    sim.advance(30)
    before = stream.getvalue()
    sim.advance(500)
    assert stream.getvalue() == before and before.isascii()
    sim.advance(200)

    told = lines(stream)
    assert len({line["id"] for line in told}) == len(told) and {line["event"] for line in told} == set(STORY)
    (decided,), (discharged,) = lines(stream, "decided"), lines(stream, "discharged")
    assert (decided["actor"], decided["approval"]["decision"]) == ("alice", "Approve")
    facts = AuditLine.model_validate(discharged).proposal
    assert (facts.requester, facts.justification, facts.record.approvers) == ("rita", "one\u2028line\n", ["alice"])
    assert facts.record.outcome_read.read_at < facts.record.discharge_read.read_at
    assert [key for key, _ in expand(facts.changes)] == [grant("orders")]
    assert [line["proposal"]["action"] for line in lines(stream, "ended")] == ["Apply", "Expire"]


def test_approvals_made_directly_are_told_even_of_no_proposal(monkeypatch):
    sim = Simulation()
    stream = audited(monkeypatch, sim)
    sim.apply(system(), policy(mode="Approve"), desired("app", "orders"))
    sim.settle()
    proposal = sim.proposal()
    for name, target in (("real", proposal["metadata"]["name"]), ("stray", "no-such")):
        spec = {
            "proposalRef": {"name": target, "uid": proposal["metadata"]["uid"]},
            "digest": proposal["spec"]["digest"],
            "policyRef": {"name": "grants"},
            "approver": name,
            "decision": "Deny",
        }
        sim.apply(manifest("Approval", name, spec))
    sim.settle()
    assert {line["actor"]: "proposal" in line for line in lines(stream, "decided")} == {"real": True, "stray": False}
    assert lines(stream, "ended")[0]["proposal"]["phase"] == "Denied"


def test_releases_write_offs_and_what_is_abandoned_are_told(monkeypatch):
    sim = Simulation()
    stream = audited(monkeypatch, sim)
    sim.apply(system(), policy())
    sim.settle()
    sim.source.tells_work = False
    sim.apply(desired("one", "orders", duration="1h"))
    sim.advance(90)
    held = sim.proposal(phase="Held")
    sim.annotate(held, names.COMMENT, "the node is off")
    sim.release(held, "rose")
    sim.advance(30)
    sim.annotate(held, names.WRITTEN_OFF_BY, "will")
    sim.source.tells_work = True
    sim.apply(desired("two", "users", duration="1h"))
    sim.advance(30)
    sim.controllers.delete_namespace()
    sim.advance(30)
    assert [line["actor"] for event in ("released", "written-off") for line in lines(stream, event)] == ["rose", "will"]
    assert lines(stream, "released")[0]["proposal"]["comment"] == "the node is off"
    assert [line["proposal"]["desiredState"] for line in lines(stream, "abandoned")] == ["two"]


@pytest.mark.parametrize("fault", ["crash-after-write", "lost-reply"])
def test_no_line_is_lost_when_the_operator_dies_on_its_writes(monkeypatch, fault):
    """The API server's own log says what happened. Proposals are deleted as soon as nothing needs them."""
    sim = Simulation(keep_proposals=0)
    stream = audited(monkeypatch, sim)
    sim.operator.restart_after = 0.1
    sim.apply(system(), policy(mode="Approve"), desired("audit", "orders", expiresAt=sim.time_in(60)))
    told_of = ("Proposal", "Approval", "Finding")
    sim.server.watchers.append(lambda w: w.kind in told_of and w.actor == sim.operator.name and sim.chance.force(fault))
    sim.advance(20)
    sim.approve(sim.proposal())
    sim.advance(100)
    assert sim.chance.count(fault) > 20
    assert not sim.all("Proposal") and not sim.outside.things

    made = Counter({write.after["metadata"]["uid"]: write.kind for write in sim.server.log if write.after}.values())
    assert {event: len({line["id"] for line in lines(stream, event)}) for event in STORY} == {
        "finding-opened": made["Finding"],
        "finding-closed": made["Finding"],
        "proposed": made["Proposal"],
        "ended": made["Proposal"],
        "decided": 1,
        "started": 2,
        "discharged": 1,
    }
    assert not lines(stream, "deleted"), "the operator's own deletions are not taken for someone else's"


@pytest.mark.parametrize("news", ["watch", "list", "refused write", "replacement"])
def test_a_deletion_by_others_is_told_once_however_the_operator_learns_of_it(monkeypatch, news):
    sim = Simulation()
    stream = audited(monkeypatch, sim)
    sim.apply(system(), policy(mode="Report"), desired("app", "orders"))
    sim.settle()
    finding = sim.findings()["app", "Missing"]
    if news != "watch":
        sim.operator.stall("Finding", 60, lose=True)
    sim.delete("Finding", finding["metadata"]["name"])
    if news == "replacement":
        sim.apply(manifest("Finding", finding["metadata"]["name"], finding["spec"]))
    if news == "refused write":
        sim.apply(desired("app", "orders", "users"))
        sim.advance(10, settle=False)
        assert sim.operator.behind and lines(stream, "deleted")
    sim.advance(120)
    assert [line["finding"]["uid"] for line in lines(stream, "deleted")] == [finding["metadata"]["uid"]]


def test_a_new_operator_repeats_only_the_last_minutes(monkeypatch):
    sim = Simulation()
    stream = audited(monkeypatch, sim)
    sim.apply(system(), policy(), desired("old", "orders"))
    sim.advance(1000)
    sim.apply(desired("new", "users"))
    sim.advance(30)
    sim.operator.stop()
    sim.advance(3600)
    first = lines(stream)
    sim.operator.start()
    sim.settle()
    again = lines(stream)[len(first) :]
    assert [(line["event"], line["proposal"]["desiredState"]) for line in again] == [("ended", "new")]
    assert {line["id"] for line in again} <= {line["id"] for line in first}

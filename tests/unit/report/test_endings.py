"""What the report and `explain` say of a term that did not simply end on time."""

from types import SimpleNamespace

import pytest

from affidavit.cli import explain
from affidavit.contract.types import ResourceType
from affidavit.report import page, tables
from affidavit.simulator.manifests import SYSTEM, desired, grant, policy, system
from affidavit.simulator.simulation import Simulation
from affidavit.simulator.types import types_with
from tests.support.observing import audited
from tests.support.simulated_cluster import simulated_cluster
from tests.unit.report.test_report import account_of, granted


@pytest.fixture
def story(monkeypatch):
    def start(name="a", respells=False, **settings):
        sim = Simulation(**settings)
        sim.outside.respells = respells
        stream = audited(monkeypatch, sim)
        sim.apply(system(), policy(), desired("d", name, requester="rita", duration="5m"))
        sim.settle()

        def told():
            account = account_of(sim, stream.getvalue())
            subject = sim.server.get("DesiredState", "d") or sim.get("ExternalSystem", SYSTEM)
            found = explain.explain(simulated_cluster(monkeypatch, sim), subject["kind"], subject["metadata"]["name"])
            return SimpleNamespace(
                row=granted(account)[name],
                gaps={gap.reason: gap.message for gap in account.gaps},
                explained=explain.as_text(found, sim.now),
                page=page.render(account),
                csv=tables.as_csv(account),
            )

        return sim, told

    return start


def test_a_term_that_ends_on_time_has_no_gap(story):
    sim, told = story()
    sim.advance(310)
    assert told().row["state"] == "Ended" and told().row["lateSeconds"] < 5 and not told().gaps


@pytest.mark.parametrize("keep", [0, 20])
def test_a_late_end_is_a_gap_with_its_delay(story, keep):
    sim, told = story(keep_proposals=keep)
    end = sim.outside.log[-1].at + 300
    sim.operator.stop()
    sim.advance(end + 80 - sim.now, settle=False)
    sim.operator.start()
    sim.advance(30)
    late = sim.outside.log[-1].at - end
    assert not sim.outside.things and late >= 80
    assert told().row["lateSeconds"] == pytest.approx(late, abs=3)
    assert f"ended {told().row['lateSeconds']:.0f}s after" in told().gaps["EndedLate"]


@pytest.mark.parametrize(
    ("change", "why"),
    [
        (lambda sim: sim.delete("DesiredState", "d"), "its DesiredState was deleted"),
        (lambda sim: sim.apply(desired("d", requester="sam", duration="5m")), "sam dropped it from its DesiredState"),
        (lambda sim: sim.apply(desired("d", "a", requester="sam", duration="1m")), "sam shortened its DesiredState"),
    ],
)
def test_an_early_end_says_why(story, change, why):
    sim, told = story()
    sim.advance(20)
    change(sim)
    sim.advance(60)
    assert not sim.outside.things and (told().row["state"], told().row["endedEarly"]) == ("Ended", why)
    assert all(why in text for text in (told().explained, told().page, told().csv)) and not told().gaps


def test_a_withdrawal_that_is_carried_out_late_is_late(story):
    sim, told = story()
    sim.outside.refuses[grant("a")] = "no"
    sim.delete("DesiredState", "d")
    sim.advance(50)
    sim.outside.refuses.clear()
    sim.advance(60)
    assert not sim.outside.things and told().row["lateSeconds"] > 50 and "EndedLate" in told().gaps


def test_a_withdrawal_that_was_taken_back_is_no_early_end(story):
    sim, told = story()
    sim.outside.refuses[grant("a")] = "no"
    sim.apply(desired("d", requester="rita", duration="5m"))
    sim.advance(10)
    sim.apply(desired("d", "a", requester="rita", duration="5m"))
    sim.advance(10)
    sim.outside.refuses.clear()
    sim.advance(300)
    assert told().row["state"] == "Ended" and not told().row["endedEarly"] and "EndedLate" not in told().gaps


def test_a_respelled_grant_is_unconfirmed_and_never_called_not_made(story):
    sim, told = story("bob", respells=True)
    assert (told().row["state"], told().row["otherId"]) == ("Unconfirmed", "grant name=Bob")
    assert "Unconfirmed" in told().gaps and "spelling the id as the system does" in told().explained
    sim.advance(310)
    assert told().row["state"] == "Ended" and told().row["endProposal"] and "Unconfirmed" in told().gaps


def test_a_session_that_goes_on_is_told_everywhere(story):
    sim, told = story(types_of=types_with(ends_sessions=True))
    session = sim.outside.open_session(grant("a"))
    sim.outside.sessions_survive = True
    sim.advance(340)
    assert session.open and told().row["state"] == "InUse" and "InUse" in told().gaps
    assert "Access remains" in told().explained and "by ending that session" in told().explained
    sim.outside.end_session(session)
    sim.advance(70)
    assert told().row["state"] == "Ended" and {"InUse", "EndedLate"} <= told().gaps.keys()
    assert "Access remains" not in told().explained


def test_what_a_driver_cannot_end_is_told_everywhere(story, monkeypatch):
    monkeypatch.setattr(ResourceType, "outlasts_term", lambda *_: "an open shell goes on")
    sim, told = story()
    sim.advance(310)
    granting = sim.proposal(action="Apply")["metadata"]["name"]
    assert sim.condition("Proposal", granting, "SessionsEnded") == ("Unknown", "CannotEnd")
    assert "an open shell goes on" in told().gaps["CannotEnd"] and "an open shell goes on" in told().explained
    assert "nothing that it was granted remains" not in told().explained


@pytest.mark.parametrize(
    ("wait", "verdict", "gaps", "authority"),
    [
        (60, None, set(), "not reviewed"),
        (700, None, {"Unreviewed"}, "not reviewed"),
        (60, "approve", set(), "approved on review by bob"),
        (700, "approve", {"ReviewedLate"}, "approved on review by bob"),
        (60, "deny", {"ReviewDenied"}, "denied on review by bob"),
    ],
)
def test_a_review_is_in_the_report_even_once_its_proposal_has_gone(monkeypatch, wait, verdict, gaps, authority):
    sim = Simulation(keep_proposals=0)
    stream = audited(monkeypatch, sim)
    rules = policy(modes={"create": "Review"}, maxDuration="1h", approval={"reviewWithin": "10m"})
    sim.apply(system(), rules, desired("d", "a", requester="rita", duration="5m"))
    sim.advance(wait)
    if verdict:
        getattr(sim, verdict)(sim.proposal(action="Apply"), "bob")
    sim.settle()
    sim.delete("DesiredState", "d")
    sim.advance(60)
    assert bool(sim.proposals(action="Apply")) == (verdict is None)
    account = account_of(sim, stream.getvalue())
    assert {gap.reason for gap in account.gaps} == gaps and granted(account)["a"]["authority"].endswith(authority)
    assert ("on review" in page.render(account)) == bool(verdict)

"""A writer that could not end a term is known after the first failed Expire, and before it where that can be."""

import json

import pytest

from affidavit.api import names
from affidavit.core.performing import Reply
from affidavit.simulator.manifests import desired, policy, system
from tests.unit.core.execution.test_keeping_approvals import fail, making_job, restart
from tests.unit.core.execution.test_quotas import JOBS, granted, limit
from tests.unit.core.planning.test_decisions import play, present
from tests.unit.core.test_delays import removed_at

WRONG = "password authentication failed"
FINE, FAILING = ("True", "Observed"), ("False", "WriterFailing")


def checking_every(interval):
    return system(runner={"command": ["apply"], "checkInterval": interval})


def ready(sim):
    return sim.condition("ExternalSystem", "shop", "Ready")


def cause(sim):
    return sim.get("ExternalSystem", "shop")["status"]["conditions"][0]["message"]


def is_check(raw):
    return raw["metadata"]["name"].startswith("affidavit-check-")


def checks(sim):
    return [each.after for each in sim.server.log if each.kind == "Job" and not each.before and is_check(each.after)]


def until(sim, holds, within):
    limit = sim.now + within
    while not holds():
        assert sim.now < limit
        sim.advance(0.1, settle=False)


def test_the_first_failed_expire_is_told_until_one_succeeds():
    sim = play(checking_every("0s"), policy())
    granted(sim, 30)
    sim.outside.locked_out = True
    until(sim, lambda: ready(sim) == FAILING, 15)
    assert WRONG in cause(sim) and len(sim.proposals()) == 2
    seen = len(sim.server.log)
    restart(sim)
    sim.advance(100, settle=False)
    statuses = [each.after["status"] for each in sim.server.log[seen:] if each.kind == "ExternalSystem"]
    assert {each["conditions"][0]["reason"] for each in statuses} == {"WriterFailing"}
    assert len(sim.proposals()) > 4 and not checks(sim)
    sim.outside.locked_out = False
    sim.advance(150)
    assert not present(sim) and ready(sim) == FINE


@pytest.mark.parametrize(("term", "within"), [(120, 35), (3600, 305)])
def test_a_writer_that_breaks_during_a_term_is_found_before_its_end(term, within):
    sim = play(policy())
    end = granted(sim, term)
    sim.outside.locked_out = True
    until(sim, lambda: ready(sim) == FAILING, within)
    assert WRONG in cause(sim) and sim.phases() == [("Apply", "Verified")]
    restart(sim)
    sim.advance(5)
    assert ready(sim) == FAILING
    sim.outside.locked_out = False
    until(sim, lambda: ready(sim) == FINE, 25)
    sim.advance(end + 10 - sim.now)
    assert removed_at(sim) < end + 2
    assert not any(map(is_check, (*sim.all("Job"), *sim.all("Pod"))))


def test_a_check_has_the_open_terms_and_a_system_without_any_has_no_check():
    sim = play(policy(), desired("lasting", "b"))
    sim.advance(900)
    assert not checks(sim)
    granted(sim, 600)
    sim.advance(600)
    count = len(checks(sim))
    given = json.loads(checks(sim)[0]["spec"]["template"]["metadata"]["annotations"][f"{names.GROUP}/check-input"])
    assert [(each["id"], each["undo"]) for each in given["changes"]] == [({"name": "a"}, {"remove": True})]
    sim.advance(900)
    assert len(checks(sim)) == count < 12


def test_an_edit_to_the_runner_is_tried_at_once():
    sim = play(policy())
    granted(sim, 3600)
    sim.outside.locked_out = True
    sim.apply(system(runner={"command": ["apply"], "secretRef": {"name": "another"}}))
    until(sim, lambda: ready(sim) == FAILING, 3)


def test_a_writer_is_found_mended_after_its_terms_were_ended_by_hand():
    sim = play(policy())
    granted(sim, 3600)
    sim.outside.locked_out = True
    sim.advance(310)
    sim.annotate(sim.proposal()["metadata"]["name"], f"{names.GROUP}/written-off-by", "alice")
    sim.delete("DesiredState", "d")
    sim.advance(60)
    assert ready(sim) == FAILING and not sim.get("ExternalSystem", "shop")["status"].get("openTerms")
    sim.outside.locked_out = False
    until(sim, lambda: ready(sim) == FINE, 60)


@pytest.mark.parametrize(("term", "within"), [(30, 25), (120, 30)])
def test_a_pod_that_cannot_be_made_counts(term, within):
    sim = play(policy())
    granted(sim, term)
    missing = Reply(403, {"message": 'serviceaccount "writer" not found'})
    sim.server.admit = lambda request: missing if request.kind == "Pod" else None
    until(sim, lambda: ready(sim) == FAILING, within)
    assert "serviceaccount" in cause(sim)
    sim.server.admit = lambda request: None
    sim.advance(30)
    assert ready(sim) == FINE


@pytest.mark.parametrize(("status", "expected"), [(403, FAILING), (503, FINE), (0, FINE)])
def test_only_a_refusal_of_its_job_counts_against_the_writer(monkeypatch, status, expected):
    sim = play(policy())
    granted(sim, 3600)
    failed = fail(monkeypatch, sim, making_job, 600, status)
    sim.advance(500, settle=False)
    assert failed and ready(sim) == expected


@pytest.mark.parametrize("hard", [{JOBS: 1}, {"pods": 1}], ids=str)
@pytest.mark.parametrize("withdrawn", [False, True])
def test_a_check_that_hangs_gives_its_place_to_the_expiry(monkeypatch, hard, withdrawn):
    sim = play(policy())
    monkeypatch.setattr(sim.kubelet, "_check_writer", lambda _: None)
    end = granted(sim, 45)
    limit(sim, hard)
    until(sim, lambda: any(map(is_check, sim.all("Pod"))), 10)
    if withdrawn:
        end = sim.now
        sim.delete("DesiredState", "d")
    sim.advance(40)
    retry = 10 if withdrawn and "pods" in hard else 0  # of the modelled Job controller, once a pod was refused
    assert removed_at(sim) < end + 3 + retry and ready(sim) == FINE

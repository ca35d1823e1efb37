"""Proposals that wait together share a pod, and each keeps its own authority, result and confirmation."""

from collections import Counter
from dataclasses import replace

from affidavit.api import names
from affidavit.core.model.effects import Create, Patch
from affidavit.core.model.sandbox import Images
from affidavit.core.performing import Reply
from affidavit.simulator.manifests import desired, grant, policy
from tests.unit.core.execution.test_quotas import limit
from tests.unit.core.execution.test_sleepers import built_in
from tests.unit.core.planning.test_decisions import present, row

NAMES = "abcde"


def arrive(sim, names=NAMES, **spec):
    sim.apply(*(desired(name, name, **spec) for name in names))


def of(sim, name):
    return next(raw for raw in sim.proposals(action="Apply") if raw["spec"]["desiredStateRef"]["name"] == name)


def pods(sim):
    return {raw["status"]["execution"]["pod"] for raw in sim.proposals(action="Apply") if "execution" in raw["status"]}


def on_first(sim, happens, deed):
    """Does the deed at the first write that matches. The list that is returned then holds that write."""
    seen = []

    def notice(write):
        if not seen and write.after and happens(write):
            seen.append(write)
            sim.timeline.after(0, deed)

    sim.server.watchers.append(notice)
    return seen


def a_shared_pod(write):
    return write.kind == "Pod" and names.MEMBERS in write.after["metadata"].get("annotations", {})


def test_many_requests_take_few_pods():
    sim, many = built_in(policy()), [f"r{number}" for number in range(260)]
    arrive(sim, many)
    sim.settle()
    assert present(sim).keys() == set(many)
    assert set(sim.phases()) == {("Apply", "Verified")}
    assert len(pods(sim)) <= 12


def test_a_burst_spends_its_writes_on_granting():
    sim, many = built_in(policy()), [f"r{number}" for number in range(260)]
    arrive(sim, many, duration="1h")
    sim.settle()
    written = Counter(write.kind for write in sim.server.log if write.after)
    assert present(sim).keys() == set(many)
    assert written["Finding"] < len(many) / 2
    assert written["Proposal"] < 7.5 * len(many)
    assert not sim.all("Finding")


def test_sleepers_that_end_many_terms_do_not_compete_with_reports_of_them():
    sim = built_in(policy())
    sim.apply(*(desired(f"r{n}", f"r{n}", expiresAt=sim.time_in(100 + n / 300)) for n in range(300)))
    sim.advance(99, settle=False)
    assert len(present(sim)) == 300
    before = len(sim.server.log)
    sim.advance(20)
    assert (
        not present(sim) and sum(each.kind == "Finding" and not each.before for each in sim.server.log[before:]) < 100
    )


def test_a_burst_that_cannot_start_is_reported_all_the_same():
    sim, many = built_in(policy()), [f"r{number}" for number in range(80)]
    limit(sim, {"count/jobs.batch": 0})
    arrive(sim, many)
    sim.advance(20, settle=False)
    assert len(sim.all("Finding")) == len(many)
    assert {row(sim, name)[-1] for name in many} == {"Progressing"}


def test_a_term_that_waits_for_a_place_gets_it_before_a_grant():
    sim = built_in(policy(), concurrency=2, lead="0s")
    arrive(sim, "abc", duration="1h")
    sim.settle()
    sim.kubelet.hanging = True
    for name in "abc":
        sim.delete("DesiredState", name)
        sim.advance(3, settle=False)
    arrive(sim, "d")
    sim.advance(3, settle=False)
    assert len(sim.proposals(action="Expire")) == 2 and "execution" not in of(sim, "d")["status"]
    sim.kubelet.runners[-1].frozen_up = False
    sim.advance(5, settle=False)
    assert len(sim.proposals(action="Expire", phase="Running")) == 2 and "execution" not in of(sim, "d")["status"]
    sim.kubelet.unhang()
    sim.advance(10)
    assert present(sim).keys() == {"d"}


def test_a_users_runner_has_a_pod_for_each():
    sim = built_in(policy(), command=["apply"])
    arrive(sim)
    sim.settle()
    assert len(pods(sim)) == len(NAMES)


def test_what_an_earlier_release_froze_runs_alone_in_its_image():
    sim = built_in(policy(mode="Approve"))
    arrive(sim)
    sim.settle()
    sim.operator.settings = replace(sim.settings, images=Images("affidavit:next"))
    sim.operator.start()
    for raw in sim.proposals():
        sim.approve(raw)
    sim.settle()
    assert len(pods(sim)) == len(present(sim)) == len(NAMES)
    assert all('{"format":1,' in text for raw in sim.all("ConfigMap") for text in raw["data"].values())


def test_one_that_fails_does_not_fail_the_others():
    sim = built_in(policy())
    sim.outside.refuses[grant("c")] = "no such table"
    arrive(sim)
    sim.advance(3, settle=False)
    assert len(pods(sim)) == 1
    for name in NAMES:
        status, failed = of(sim, name)["status"], name == "c"
        assert (status["phase"], status["execution"]["exitCode"]) == ("Unconverged" if failed else "Verified", failed)
        assert bool(status["execution"].get("errors")) == failed


def test_a_member_that_is_withdrawn_before_the_commit_stays_in_the_input_and_does_not_run():
    sim = built_in(policy())
    seen = on_first(sim, a_shared_pod, lambda: sim.delete("DesiredState", "a"))
    arrive(sim)
    sim.settle()
    assert of(sim, "a")["metadata"]["name"] in seen[0].after["metadata"]["annotations"][names.MEMBERS]
    assert of(sim, "a")["status"]["phase"] == "Superseded"
    assert present(sim).keys() == set("bcde") and len(pods(sim)) == 1


def test_a_member_that_is_withdrawn_after_the_commit_is_taken_back():
    sim = built_in(policy())

    def ungated(write):
        return a_shared_pod(write) and not write.after["spec"].get("schedulingGates")

    seen = on_first(sim, ungated, lambda: sim.delete("DesiredState", "a"))
    arrive(sim, duration="1h")
    sim.settle()
    assert seen and of(sim, "a")["status"]["phase"] == "Verified"
    assert present(sim).keys() == set("bcde")


def test_a_member_that_cannot_be_written_to_is_left_out_and_keeps_its_authority():
    sim = built_in(policy())

    def admit(request):
        stuck = isinstance(request, Patch) and request.kind == "Proposal" and request.name.startswith("c-")
        commit = stuck and "execution" in request.body.get("status", {})
        return Reply(500, {"message": "a webhook is down"}) if commit else None

    sim.server.admit = admit
    arrive(sim)
    sim.advance(15, settle=False)
    assert present(sim).keys() == set("abde")
    sim.server.admit = lambda _: None
    sim.advance(15)
    assert set(sim.phases()) == {("Apply", "Verified")} and len(present(sim)) == len(NAMES)


def test_when_it_is_killed_halfway_each_member_is_judged_by_the_read_and_owes_its_undo():
    sim = built_in(policy())
    sim.chance.force("runner-dies", after=2)
    arrive(sim, duration="60s")
    sim.advance(3, settle=False)
    assert sim.chance.count("runner-dies") == 1 and len(present(sim)) == 2
    for name in NAMES:
        assert of(sim, name)["status"]["phase"] == ("Verified" if name in present(sim) else "Unconverged")
    sim.advance(20)
    assert len(present(sim)) == len(NAMES)
    sim.advance(100)
    assert not present(sim)


def test_a_quota_on_config_maps_frees_a_shared_input_only_once_it_has_been_used():
    sim = built_in(policy(), lead="0s")
    arrive(sim, duration="30s")
    sim.settle()
    assert len(pods(sim)) == 1
    refused = limit(sim, {"configmaps": 1})
    sim.advance(60)
    assert any(isinstance(each, Create) for each in refused)
    assert not present(sim) and row(sim, "a") == ("True", "True", "Expired")

"""Under a ResourceQuota the operator frees what it can of its own, and says so when that is not enough."""

import pytest

from affidavit.core.model.effects import Create
from affidavit.core.performing import Reply
from affidavit.simulator.manifests import desired, policy, system
from tests.unit.core.planning.test_decisions import play, present
from tests.unit.core.test_delays import removed_at

JOBS, PROPOSALS = "count/jobs.batch", "count/proposals.affidavit.dev"
KINDS = {
    JOBS: "Job",
    PROPOSALS: "Proposal",
    "count/configmaps": "ConfigMap",
    "configmaps": "ConfigMap",
    "count/pods": "Pod",
    "pods": "Pod",
}


def limit(sim, hard):
    """Like the API server, it refuses before it looks whether the name is taken. Returns the refused requests."""
    refused = []

    def admit(request):
        for resource, most in hard.items():
            if isinstance(request, Create) and request.kind == KINDS[resource]:
                phases = [each.get("status", {}).get("phase") for each in sim.all(request.kind)]
                used = sum(resource != "pods" or phase not in ("Succeeded", "Failed") for phase in phases)
                if used >= most:
                    refused.append(request)
                    amounts = f"requested: {resource}=1, used: {resource}={used}, limited: {resource}={most}"
                    return Reply(403, {"message": f'"{request.name}" is forbidden: exceeded quota: tight, {amounts}'})
        return None

    sim.server.admit = admit
    return refused


def granted(sim, seconds=60):
    end = int(sim.now + seconds)
    sim.apply(desired("d", "a", expiresAt=sim.time_in(seconds)))
    sim.advance(20)
    assert "a" in present(sim)
    return end


@pytest.mark.parametrize(
    ("hard", "within"),
    [
        ({JOBS: 1}, 3),
        ({"count/configmaps": 1}, 3),
        ({"configmaps": 1, JOBS: 1}, 6),
        ({"count/pods": 1}, 13),  # the Job controller tries again after 10 s
    ],
    ids=str,
)
def test_what_the_grant_left_behind_makes_way_for_the_expiry(hard, within):
    sim = play(policy())
    end = granted(sim, 24)  # too short for a check, which would free the leftovers first
    refused = limit(sim, hard)
    sim.advance(60)
    assert refused and removed_at(sim) < end + within
    assert sim.phases() == [("Apply", "Verified"), ("Expire", "Verified")]


def test_only_as_many_logs_go_as_must_and_the_oldest_first():
    sim = play(policy())
    for name in "xyz":
        sim.apply(desired(name, name))
        sim.settle()
    granted(sim)
    before = [each["metadata"]["name"] for each in sim.all("Job")]
    limit(sim, {JOBS: 3})
    sim.advance(60)
    assert [each["metadata"]["name"] for each in sim.all("Job")][:-1] == before[2:] and "a" not in present(sim)


def test_another_system_of_the_namespace_makes_way():
    sim = play(policy())
    end = granted(sim)
    sim.delete("Job", sim.all("Job")[0]["metadata"]["name"])
    other, ref = system(source={"name": "second"}), {"name": "other"}
    evidence = {"sources": ["second"], "maxAge": "1m"}
    sim.apply(other | {"metadata": ref}, policy("theirs", systemRef=ref, evidence=evidence))
    sim.apply(desired("e", "b", systemRef=ref))
    sim.settle()
    assert [each["metadata"]["labels"]["affidavit.dev/system"] for each in sim.all("Job")] == ["other"]
    refused = limit(sim, {JOBS: 1})
    sim.advance(60)
    assert refused and removed_at(sim) < end + 3


def test_approved_grants_take_turns_and_keep_their_approvals():
    sim = play(policy(mode="Approve"), *(desired(name, name) for name in "abcd"))
    refused = limit(sim, {JOBS: 1})
    for each in sim.proposals():
        sim.approve(each)
    sim.advance(60)
    assert refused and sim.phases() == [("Apply", "Verified")] * 4


def test_a_grant_that_waits_for_its_pod_gives_its_place_to_the_expiry_and_runs_later(monkeypatch):
    sim = play(policy())
    end = granted(sim)
    refused = limit(sim, {JOBS: 1})
    quota, stuck = sim.server.admit, Reply(500, {"message": "a webhook does not answer"})
    sim.server.admit = lambda request: stuck if request.kind == "Pod" and "late" in request.name else quota(request)
    sim.apply(desired("late", "b"))
    sim.advance(end + 10 - sim.now, settle=False)
    assert refused and removed_at(sim) < end + 4
    sim.server.admit = quota
    sim.advance(30)
    assert "b" in present(sim) and {phase for _, phase in sim.phases()} == {"Verified"}


@pytest.mark.parametrize("mode", ["Auto", "Approve"])
def test_a_spent_or_undecided_proposal_makes_way(mode):
    sim = play(policy(), policy("others", mode=mode, glob="other", priority=1), desired("e", "other"))
    end = granted(sim)
    refused = limit(sim, {PROPOSALS: 2})
    sim.advance(60)
    assert refused and removed_at(sim) < end + 12
    assert sim.condition("DesiredState", "d", "Ready") == ("True", "Expired")


def test_a_proposal_with_a_decision_never_makes_way():
    two = policy("others", mode="Approve", glob="other", priority=1, approval={"quorum": 2})
    sim = play(policy(), two, desired("e", "other"))
    sim.approve(sim.proposal())
    granted(sim)
    refused = limit(sim, {PROPOSALS: 2})
    sim.advance(120, settle=False)
    assert refused and sim.phases() == [("Apply", "Pending"), ("Apply", "Verified")]


@pytest.mark.parametrize("resource", [JOBS, PROPOSALS, "pods", "count/configmaps"])
def test_an_expiry_that_still_cannot_start_says_why_and_starts_once_it_can(resource):
    sim = play(policy())
    granted(sim)
    hard = {resource: 0}
    limit(sim, hard)
    sim.advance(100, settle=False)
    (ready,) = sim.get("ExternalSystem", "shop")["status"]["conditions"]
    assert (ready["status"], ready["reason"]) == ("False", "ExpireBlocked")
    assert f"limited: {resource}=0" in ready["message"]
    hard.clear()
    sim.advance(15)
    assert not present(sim) and sim.condition("ExternalSystem", "shop", "Ready") == ("True", "Observed")

"""A run that fails is told of: by `request --wait`, in the status, by `explain`, and to the next approver."""

import pytest

from affidavit.simulator.manifests import desired, grant, policy, system
from affidavit.simulator.runners import LOCKED_OUT

ASK = desired("task", "orders", "invoices")
REFUSAL = "permission denied for table"


def refuse(*names):
    return lambda sim: sim.outside.refuses.update(dict.fromkeys(map(grant, names), REFUSAL))


def force(fault):
    return lambda sim: sim.chance.force(fault, times=1000)


WAYS = {
    "an error from the system": (refuse("orders", "invoices"), "RunnerFailed", REFUSAL),
    "in part": (refuse("orders"), "RunnerFailed", f"1 of 2 changes not made: grant name=orders: {REFUSAL}"),
    "a wrong password": (lambda sim: setattr(sim.outside, "locked_out", True), "RunnerFailed", LOCKED_OUT),
    "killed": (force("runner-dies"), "RunnerFailed", "the runner exited with 137"),
    "never started": (force("pod-stuck"), "NotStarted", "ImagePullBackOff: the image cannot be pulled"),
    "a false success": (force("runner-does-nothing"), "Unconverged", "the runner reported success"),
}


@pytest.fixture
def ask(sim, affidavit):
    def run(exits, timeout="5m", state=ASK):
        flags = "--for", "1h", "--wait", "--timeout", timeout
        return affidavit("request", *flags, files=[state], exits=exits, data=True, forbidden=["Observation"])

    return run


def approve_soon(sim):
    sim.timeline.after(3, lambda: [sim.approve(each) for each in sim.proposals(phase="Pending")])


def mend(sim):
    sim.chance.calm()
    sim.outside.refuses, sim.outside.locked_out = {}, False


def status(sim):
    found = sim.get("DesiredState", "task")["status"]
    return found.get("lastFailure"), next(each["message"] for each in found["conditions"] if each["type"] == "Ready")


@pytest.mark.parametrize("mode", ["Approve", "Auto"])
@pytest.mark.parametrize("way", WAYS)
def test_a_failure_is_told_until_the_change_is_made(sim, affidavit, ask, way, mode):
    sabotage, reason, error = WAYS[way]
    sim.apply(system(runner={"command": ["apply"], "startTimeout": "10s"}), policy(mode=mode))
    sabotage(sim)
    approve_soon(sim)
    began = sim.now
    result = ask(exits=5)
    assert (result["outcome"], result["reason"]) == ("Failed", reason) and error in result["message"]
    assert result["lastFailure"]["proposal"] == sim.proposals()[0]["metadata"]["name"]
    assert sim.now - began < (20 if reason == "NotStarted" else 8)

    error = error.removeprefix("1 of 2 changes not made: ")  # the next attempt has only that one
    for _ in range(8):  # through the pause before the next attempt, and that attempt
        sim.advance(1.5, settle=False)
        failure, message = status(sim)
        assert error in failure["message"] and error in message
        assert error in affidavit("explain", "task", forbidden=["Observation"])
    if mode == "Approve":
        again = sim.proposal(phase="Pending")["metadata"]["name"]
        assert error in affidavit("approve", again, exits=2).split("Last attempt:")[1]
        assert error in affidavit("explain", f"proposal/{again}", data=True)["lastFailure"]["message"]

    mend(sim)
    approve_soon(sim)
    sim.advance(60)
    assert ask(exits=0)["lastFailure"] is None and "failed" not in status(sim)[1]


def test_asking_again_waits_for_the_next_attempt(sim, ask):
    sim.apply(system(), policy(mode="Approve"))
    refuse("orders")(sim)
    approve_soon(sim)
    first = ask(exits=5)
    waited = ask(exits=3, timeout="20s")
    assert waited["reason"] == "AwaitingApproval" and REFUSAL in waited["message"]
    approve_soon(sim)
    assert ask(exits=5)["lastFailure"]["proposal"] != first["lastFailure"]["proposal"]


def test_a_failure_is_not_held_back_by_a_source_that_is_down(sim, ask):
    sim.apply(system(), policy(mode="Approve"))
    force("runner-dies")(sim)
    approve_soon(sim)
    sim.timeline.after(3, sim.source.stop)
    assert ask(exits=5)["reason"] == "RunnerFailed"
    assert sim.phases() == [("Apply", "Held")]


def test_a_runner_that_dies_after_its_work_has_not_failed(sim, ask):
    sim.apply(system(), policy())
    sim.chance.force("runner-dies", after=2)
    assert ask(exits=0)["lastFailure"] is None
    assert sim.proposal()["status"]["execution"]["exitCode"] == 137


def test_a_pod_that_cannot_start_is_told_of_before_it_is_given_up(sim, ask):
    sim.apply(system(), policy())
    force("pod-stuck")(sim)
    assert "it cannot start yet: ImagePullBackOff" in ask(exits=3, timeout="30s")["message"]


def test_the_approver_hears_of_another_request_s_failure_and_its_requester_is_not_failed_by_it(sim, affidavit, ask):
    sim.apply(system(), policy(mode="Approve"))
    refuse("orders")(sim)
    approve_soon(sim)
    ask(exits=5)
    sim.delete("DesiredState", "task")
    sim.settle()
    (name,) = ask(exits=3, timeout="10s", state=desired("second", "orders"))["proposals"]
    assert REFUSAL in sim.get("Proposal", name)["status"]["message"]
    assert REFUSAL in affidavit("approve", name, exits=2, forbidden=["Proposal"])
    assert REFUSAL in affidavit("approve", name, "--yes", data=True)["lastFailure"]["message"]


def test_a_failure_goes_with_the_wish(sim, ask):
    sim.apply(system(), policy())
    refuse("orders")(sim)
    ask(exits=5)
    sim.apply(desired("task", "invoices", duration="1h"))
    sim.settle()
    assert status(sim) == (None, "1 resource as wanted")


def test_a_killed_expire_is_told_of(sim, affidavit):
    sim.apply(system(), policy(), desired("task", "orders", duration="1m"))
    sim.settle()
    force("runner-dies")(sim)
    sim.advance(70, settle=False)
    failure, message = status(sim)
    assert failure["proposal"].startswith("task-expire") and "exited with 137" in message
    assert "exited with 137" in affidavit("explain", "task")

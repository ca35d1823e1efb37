import shlex

import pytest

from affidavit.api.kinds import KINDS
from affidavit.api.times import parse_time
from affidavit.cli.main import main
from affidavit.contract.identity import key_of
from affidavit.simulator.manifests import access_request, desired, entry, grant, offer, policy, system
from affidavit.simulator.schedule import Schedule
from affidavit.simulator.server import NAMESPACE
from affidavit.simulator.simulation import Simulation
from tests.support.namespace import example

AUDIT = desired("audit", "orders", duration="1h", requester="rita")
SCENES = {}


def scene(*way, run):
    """Registers a set-up, with the trail from DesiredState `audit` and the beginning of the first command."""

    def register(function):
        SCENES[function.__name__] = function, way, run

    return register


def auto(sim, state=AUDIT, **rules):
    sim.apply(system(), policy(**rules), state)


@scene("AwaitingApproval", "Pending", run="kubectl approve audit-")
def unapproved(sim):
    auto(sim, mode="Approve")


@scene("Denied", "Denied", run="kubectl delete proposal audit-")
def denied(sim):
    auto(sim, mode="Approve")
    sim.settle()
    sim.deny(sim.proposal())


@scene("NoRequester", "Pending", run="kubectl annotate desiredstate audit")
def anonymous(sim):
    auto(sim, desired("audit", "orders"), mode="Approve", approval={"excludeRequester": True})


@scene(
    "Suspended", "Approved", run="""kubectl patch changepolicy grants --type=merge -p '{"spec":{"suspend":false}}'"""
)
def suspended(sim):
    auto(sim, suspend=True)


@scene("GuardsMissing", "Approved", run="kubectl get validatingadmissionpolicybindings")
def unguarded(sim):
    sim.server.missing_guards = ["decisions"]
    auto(sim)


@scene("Invalid", run="kubectl edit desiredstate audit")
def invalid(sim):
    auto(sim, desired("audit", {"type": "nonsense"}))


@scene("PolicyViolation", run="affidavit diff desiredstate/audit")
def overlong(sim):
    auto(sim, maxDuration="1m")


@scene("PolicyInvalid", "Invalid", run="kubectl edit changepolicy grants")
def bad_policy(sim):
    auto(sim, validations=[{"expression": "("}])


@scene("SystemNotFound", run="kubectl get externalsystems")
def no_system(sim):
    sim.apply(AUDIT)


@scene("Drifted", "Missing", run="affidavit diff desiredstate/audit")
def only_reported(sim):
    auto(sim, mode="Report")


@scene("NotJudged", run="kubectl get deployments")
def edited_while_the_operator_is_down(sim):
    auto(sim)
    sim.settle()
    sim.operator.stop()
    sim.apply(desired("audit", "other"))


@scene("Progressing", "Verified", "NotJudged", run="kubectl get deployments")
def operator_died_between_two_writes(sim):
    def die(write):
        if write.kind == "Proposal" and write.after.get("status", {}).get("phase") == "Verified":
            sim.operator.stop()

    sim.server.watchers.append(die)
    auto(sim)


@scene("Stale", "Stale", run="kubectl describe pods -l affidavit.dev/system=shop,affidavit.dev/source=catalog")
def stale(sim):
    auto(sim)
    sim.settle()
    sim.source.stop()


@scene("WrongTarget", "WrongTarget", run="affidavit retarget shop")
def wrong_target(sim):
    sim.apply(system(target="elsewhere"), policy(), AUDIT)


@scene("Progressing", "Running", run="kubectl logs")
def running(sim):
    sim.kubelet.hanging = True
    auto(sim)


@scene("Held", "Held", run="kubectl get pods")
def node_lost(sim):
    sim.kubelet.hanging = True
    auto(sim)
    sim.settle()
    sim.kubelet.pause()
    sim.delete("Pod", sim.all("Pod")[0]["metadata"]["name"], force=True)


@scene("Expiring", "Overdue", "Held", "Stale", run="kubectl describe pods")
def expiry_without_evidence(sim):
    auto(sim, desired("audit", "orders", duration="2m"))
    sim.settle()
    sim.source.stop()
    sim.advance(150)


@scene("Expiring", "Overdue", "Unconverged", run="kubectl logs")
def expiry_refused(sim):
    auto(sim, desired("audit", "orders", duration="10s"))
    sim.settle()
    sim.outside.refuses[grant("orders")] = "permission denied"
    sim.advance(10)


def assert_runnable(result):
    for line in (line for each in result["clearedBy"] for line in each["commands"]):
        program, name, *args = shlex.split(line)
        if program == "affidavit" or name == "approve":
            main.get_command(None, name).make_context(name, list(args))
        assert args[-2:] == ["-n", "simulated"]


@pytest.mark.parametrize("name", SCENES)
def test_the_trail_ends_at_what_is_in_the_way(name, sim, affidavit):
    set_up, way, run = SCENES[name]
    set_up(sim)
    sim.advance(90)
    result = affidavit("explain", "dstate/audit", data=True)
    assert tuple(link["reason"] for link in result["trail"]) == way
    assert result["clearedBy"][0]["commands"][0].startswith(run)
    assert_runnable(result)
    if "Held" in way or "Overdue" in way:
        assert result["clearedBy"][-1]["commands"][0].startswith("affidavit release audit-")
    as_requester = affidavit("explain", "audit", data=True, forbidden=["Observation"])
    assert [link["reason"] for link in as_requester["trail"]] == list(way)


def test_it_names_who_may_still_approve_and_since_when(sim, affidavit):
    auto(sim, mode="Approve", approval={"quorum": 3, "excludeRequester": True})
    sim.settle()
    sim.approve(sim.proposal(), "alice")
    sim.advance(3600)
    shown = " ".join(affidavit("explain", "desiredstates.affidavit.dev", "audit").split())
    assert f"Since: {sim.proposal()['metadata']['creationTimestamp']} (1h ago)" in shown
    assert "2 people with the verb approve on changepolicies/grants, other than alice and rita" in shown


def test_a_hold_is_followed_from_another_desired_state_and_from_the_system(sim, affidavit):
    auto(sim)
    sim.source.tells_work = False
    sim.advance(60)
    sim.apply(desired("second", entry("orders", "write")))
    sim.settle()
    name = sim.proposal(phase="Held")["metadata"]["name"]
    for start in ("dstate/second", "xsys/shop", f"prop/{name}"):
        result = affidavit("explain", start, data=True)
        assert (result["obstacle"]["name"], result["obstacle"]["reason"]) == (name, "Held")
        assert result["clearedBy"][-1]["commands"] == [f"affidavit release {name} -n simulated"]
    assert parse_time(result["obstacle"]["since"]) < sim.now - 30


def test_with_nothing_in_the_way_it_says_so_for_every_kind(sim, affidavit):
    auto(sim, mode="Approve")
    sim.settle()
    sim.apply(offer(), access_request("inc-42", namespace=NAMESPACE, parameters={"tables": "invoices"}))
    sim.settle()
    for each in sim.proposals():
        sim.approve(each)
    sim.settle()
    for kind in KINDS.keys() - {"Finding"}:
        assert "In the way:   nothing" in affidavit("explain", kind, sim.all(kind)[0]["metadata"]["name"])
    assert "has 1 open term, until" in affidavit("explain", "audit")


def test_access_that_public_still_has_is_said_to_remain(sim, affidavit):
    def select(role, table):
        return {"database": "shop", "schema": "public", "table": table, "role": role, "privilege": "SELECT"}

    objects = example("contractor")
    objects["DesiredState"]["spec"]["duration"] = "1m"
    objects["ChangePolicy"]["spec"]["modes"]["create"] = "Auto"
    sim.outside.put(key_of("table-grant", select("PUBLIC", "orders")))
    sim.apply(objects["ExternalSystem"], objects["ChangePolicy"], objects["DesiredState"])
    sim.settle()
    assert "Access remains" not in affidavit("explain", "quarterly-audit")
    sim.advance(90)
    assert len(sim.outside.things) == 1

    expire = sim.proposal(action="Expire")["metadata"]["name"]
    for name in ("quarterly-audit", f"proposal/{expire}", "cpol/contractors"):
        (note,) = affidavit("explain", name, data=True)["notes"]
        assert note.startswith("Access remains") and "role=PUBLIC schema=public table=orders" in note
    assert "is not known" in affidavit("explain", "quarterly-audit", forbidden=["Observation"])
    sim.outside.remove(key_of("table-grant", select("PUBLIC", "orders")))
    sim.advance(30)
    assert not affidavit("explain", "quarterly-audit", data=True)["notes"]


@pytest.mark.parametrize("seed", range(6))
def test_any_object_at_any_moment_of_a_troubled_history_has_an_explanation(seed, affidavit):
    schedule = Schedule(seed)
    schedule.run()
    writes = [each for each in schedule.sim.server.log if each.kind in KINDS and each.actor != "source"]
    chosen = writes[:: len(writes) // 15 + 1]
    past = Simulation()
    for write in schedule.sim.server.log:
        stored = past.server.objects.setdefault(write.kind, {})
        stored.pop(write.name, None)
        stored.update({write.name: write.after} if write.after else {})
        if write.after and any(write is each for each in chosen):
            past.timeline.now = write.at
            result = affidavit("explain", write.kind, write.name, data=True, on=past)
            assert_runnable(result)
            ready = past.condition(write.kind, write.name, "Ready")
            assert result["obstacle"] or write.kind != "DesiredState" or ready[0] == "True"
            affidavit("diff", "--all", exits=None, on=past)


def test_a_name_of_another_kind_is_pointed_to(sim, affidavit):
    auto(sim)
    assert "did you mean externalsystem/shop?" in affidavit("explain", "shop", exits=2)
    assert "did you mean" not in affidavit("explain", "nothing", exits=2)

"""Policies, the desired graph and the status table, on the real core and virtual time."""

import json
from dataclasses import replace

import pytest

from affidavit.core.model.sandbox import Images
from affidavit.core.planning import freezing
from affidavit.simulator.manifests import desired, entry, grant, policy, system
from affidavit.simulator.simulation import Simulation
from tests.support.status import check_status


def play(*objects, things=None, **settings):
    sim = Simulation(**settings)
    sim.server.watchers.append(lambda write: write.after and check_status(write.after))
    for name, level in (things or {}).items():
        sim.outside.put(grant(name), level=level)
    sim.apply(*([] if any(each["kind"] == "ExternalSystem" for each in objects) else [system()]), *objects)
    sim.settle()
    return sim


def present(sim):
    return {key.rpartition("\0")[2]: things[0].fields.get("level") for key, things in sim.outside.things.items()}


def made(sim):
    return [
        (each.change.operation, each.key.rpartition("\0")[2]) for each in sim.outside.log if each.actor != "outsider"
    ]


def row(sim, name="d"):
    converged, ready = (sim.condition("DesiredState", name, kind) for kind in ("Converged", "Ready"))
    activity = [kind for kind in ("Reconciling", "Stalled") if sim.condition("DesiredState", name, kind)]
    return converged[0], ready[0], *activity, ready[1]


ABSENT = entry("a", ensure="Absent")
FORBID = [{"expression": "resource.id.name != 'a' || requester == 'rita'", "message": "only for rita"}]


@pytest.mark.parametrize(
    ("objects", "things", "expected"),
    [
        ([policy(), desired("d", "a")], {}, ("True", "True", "AsWanted")),
        ([policy(mode="Report"), desired("d", "a")], {}, ("False", "True", "Drifted")),
        ([system(runner=None), policy(), desired("d", "a")], {}, ("False", "True", "Drifted")),
        (
            [policy(mode="Approve"), desired("d", ABSENT)],
            {"a": "x"},
            ("False", "False", "Reconciling", "AwaitingApproval"),
        ),
        ([policy(suspend=True), desired("d", "a")], {}, ("False", "False", "Reconciling", "Suspended")),
        ([desired("d", "a")], {}, ("Unknown", "Unknown", "Reconciling", "Unmanaged")),
        (
            [policy(fields=[]), desired("d", entry("a", "x"))],
            {"a": "y"},
            ("Unknown", "Unknown", "Reconciling", "Unmanaged"),
        ),
        ([policy(), desired("d", entry("a", dependsOn=["b"]))], {}, ("Unknown", "False", "Stalled", "Invalid")),
        ([policy(), desired("d", "a"), desired("e", ABSENT)], {}, ("Unknown", "False", "Stalled", "Conflict")),
        ([policy(), policy("twin"), desired("d", "a")], {}, ("Unknown", "False", "Stalled", "Conflict")),
        ([policy(validations=FORBID), desired("d", "a")], {}, ("Unknown", "False", "Stalled", "PolicyViolation")),
        ([policy(validations=FORBID), desired("d", "a", requester="rita")], {}, ("True", "True", "AsWanted")),
        ([policy(maxDuration="1h"), desired("d", "a")], {}, ("Unknown", "False", "Stalled", "PolicyViolation")),
        (
            [policy(maxDuration="1h"), desired("d", "a", duration="2h")],
            {},
            ("Unknown", "False", "Stalled", "PolicyViolation"),
        ),
        (
            [policy(validations=[{"expression": "1 +"}]), desired("d", "a")],
            {},
            ("False", "False", "Stalled", "PolicyInvalid"),
        ),
        ([policy(), desired("d", "a", expiresAt="2001-01-01T00:00:00Z")], {"a": "x"}, ("True", "True", "Expired")),
        ([policy(), desired("d", "a", notBefore="2999-01-01T00:00:00Z")], {}, ("True", "True", "Scheduled")),
    ],
)
def test_the_status_table(objects, things, expected):
    sim = play(*objects, things=things)
    assert row(sim) == expected
    assert bool(made(sim)) == (expected[-1] == "AsWanted")


@pytest.mark.parametrize("ceiling", ["Report", "Approve", "Auto"])
@pytest.mark.parametrize("mode", ["Report", "Approve", "Auto"])
def test_the_stricter_of_mode_and_max_mode_decides(mode, ceiling):
    wanted = desired("d", "new", entry("old", "y"), entry("gone", ensure="Absent"))
    before = {"old": "x", "gone": "x", "stray": "x"}
    sim = play(policy(mode=mode, prune=mode, pruneAfter="0s"), wanted, things=before, max_mode=ceiling)
    effective = min(mode, ceiling, key=["Report", "Approve", "Auto"].index)
    assert (present(sim) == before) is (effective != "Auto")
    assert len(sim.proposals(phase="Pending")) == (2 if effective == "Approve" else 0)
    for proposal in sim.proposals(phase="Pending"):
        sim.approve(proposal)
    sim.settle()
    assert present(sim).keys() == (before.keys() if effective == "Report" else {"new", "old"})


def test_prune_ignore_and_exclude_leave_things_unremarked():
    exclude = [{"type": "grant", "id": {"name": "a-keep"}}]
    policies = (
        policy("a", glob="a*", prune="Auto", pruneAfter="1m", exclude=exclude),
        policy("b", glob="b*", prune="Ignore"),
    )
    sim = play(*policies, things={"a-keep": "x", "a-stray": "x", "b": "x", "c": "x"})
    assert [(subject, each["spec"]["count"]) for subject, each in sim.findings().items()] == [(("a", "Unexpected"), 1)]
    sim.advance(50)
    assert "a-stray" in present(sim)
    sim.advance(15)
    assert sorted(present(sim)) == ["a-keep", "b", "c"]


def test_each_field_belongs_to_the_highest_policy_that_manages_it():
    sim = play(policy("low", mode="Approve"), policy("high", priority=1, fields=[]), desired("d", entry("a", "x")))
    assert sim.proposal(phase="Verified")["spec"]["changes"][0].get("after") is None
    sim.outside.put(grant("a"), level="y")
    sim.advance(30)
    assert sim.proposal(phase="Pending")["spec"]["policyRef"]["name"] == "low"


def test_too_many_changes_need_approval_and_are_counted_before_splitting(monkeypatch):
    monkeypatch.setattr(freezing, "MAX_BYTES", 1000)
    sim = play(policy(maxChanges=19), desired("d", *(entry(f"g{n}", f"level-{n}") for n in range(20))))
    first = sim.proposal(phase="Pending")["spec"]
    assert first["escalation"] == "MaxChanges" and first["partial"] and len(json.dumps(first["changes"])) < 1200
    while len(present(sim)) < 20:
        sim.approve(sim.proposal(phase="Pending"))
        sim.settle()
    assert len(made(sim)) == 20 and {each["spec"]["mode"] for each in sim.proposals()} == {"Approve"}


def test_a_shared_claim_is_made_once_and_outlives_one_claimant():
    sim = play(policy(prune="Auto", pruneAfter="0s"), desired("d", "a"), desired("e", entry("a")))
    sim.delete("DesiredState", "d")
    sim.advance(30)
    assert made(sim) == [("Create", "a")]


def chain(**more):
    return (
        entry("c", dependsOn=["b"], **more),
        entry("b", name="b", dependsOn=["a"], **more),
        entry("a", name="a", **more),
    )


def test_creates_go_in_dependency_order_and_removals_in_reverse():
    sim = play(policy(), desired("d", *chain()))
    sim.apply(desired("d", *chain(ensure="Absent")))
    sim.settle()
    assert [name for _, name in made(sim)] == list("abccba") and len(sim.proposals()) == 2


def test_terms_end_in_reverse_too():
    sim = play(policy(), desired("d", *chain(), duration="1m"))
    sim.advance(60)
    assert [name for _, name in made(sim)] == list("abccba")


def test_a_resource_waits_for_a_dependency_under_other_authority_or_in_doubt():
    sim = play(policy(glob="[bc]"), desired("d", *chain()))
    assert not sim.proposals()
    assert sim.findings()["d", "Missing"]["status"]["conditions"][0]["reason"] == "Dependency"
    sim.apply(policy("manual", mode="Approve", glob="a"))
    sim.settle()
    sim.approve(sim.proposal())
    sim.settle()
    assert [name for _, name in made(sim)] == list("abc")


@pytest.mark.parametrize(
    "claim",
    [
        desired("d", "a", duration="1h"),
        desired("d", ABSENT),
        desired("d", entry("a", dependsOn=["nothing"])),
    ],
)
def test_where_expiry_is_compulsory_a_mere_claim_shelters_nothing(claim):
    sim = play(policy(mode="Approve", prune="Auto", pruneAfter="10s", maxDuration="2h"), claim, things={"a": "x"})
    sim.advance(15)
    assert sim.proposal(action="Prune") and not present(sim)


def test_there_an_approved_claim_on_what_exists_starts_a_term():
    rules = policy(mode="Approve", prune="Auto", maxDuration="2h")
    sim = play(rules, desired("d", "a", duration="1h"), things={"a": "x"})
    assert sim.condition("DesiredState", "d", "Granted")[0] == "False"
    sim.approve(sim.proposal(action="Extend"))
    sim.advance(3500)
    assert sim.condition("DesiredState", "d", "Granted")[0] == "True" and not sim.all("Job")
    sim.advance(100)
    assert made(sim) == [("Delete", "a")] and sim.phases() == [("Extend", "Verified"), ("Expire", "Verified")]


def test_a_term_follows_a_rename():
    sim = play(policy(), desired("d", "a", duration="1m"))
    sim.apply(policy(mode="Report"))
    sim.outside.rename(grant("a"), grant("renamed"))
    sim.advance(60)
    assert present(sim) == {} and row(sim)[-1] == "Expired"


@pytest.mark.parametrize(("patience", "remover"), [("10s", "Prune"), ("5m", "Expire")])
def test_a_term_does_not_shelter_a_name_that_nobody_approved(patience, remover):
    sim = play(policy(prune="Auto", pruneAfter=patience), desired("d", "a", duration="1m"))
    sim.outside.rename(grant("a"), grant("renamed"))
    sim.read_now()
    sim.settle()
    assert ("grants", "Unexpected") in sim.findings()
    sim.advance(30)
    assert ("renamed" in present(sim)) == (remover == "Expire")
    sim.advance(60)
    assert present(sim) == {} and row(sim)[-1] == "Expired"
    assert (("Prune", "Verified") in sim.phases()) == (remover == "Prune")


@pytest.mark.parametrize(("lead", "prunes"), [(-1, []), (0, ["Superseded"]), (1, ["Verified"])])
def test_a_renamed_resource_is_removed_once_when_its_term_ends_as_pruning_falls_due(lead, prunes):
    sim = play(policy(prune="Auto", pruneAfter="10s"), desired("d", "a", duration="1h"))
    sim.outside.rename(grant("a"), grant("renamed"))
    sim.read_now()
    sim.advance(10 + lead, settle=False)
    sim.delete("DesiredState", "d")
    sim.advance(60)
    assert present(sim) == {} and made(sim).count(("Delete", "renamed")) == 1
    assert sim.get("ExternalSystem", "shop")["status"]["openTerms"] == 0
    assert [phase for action, phase in sim.phases() if action == "Prune"] == prunes


def test_an_upgrade_keeps_an_open_proposal_and_the_image_that_it_froze():
    sim = play(policy(mode="Approve"), desired("d", "a"))
    sim.operator.stop()
    sim.settings = replace(sim.settings, images=Images("newer"))
    sim.add_operator()
    sim.approve(sim.proposal())
    sim.settle()
    assert sim.phases() == [("Apply", "Verified")]
    assert sim.all("Job")[0]["spec"]["template"]["spec"]["containers"][0]["image"] == "affidavit"


def test_a_finding_lists_fifty_and_counts_all():
    sim = play(policy(mode="Report"), desired("d", *(f"g{n}" for n in range(70))))
    spec = sim.findings()["d", "Missing"]["spec"]
    assert (spec["count"], len(spec["resources"])) == (70, 50)


def test_a_duration_is_granted_once_however_little_is_kept():
    sim = play(policy(), desired("d", "a", duration="1m"), keep_proposals=0)
    sim.advance(600)
    assert made(sim) == [("Create", "a"), ("Delete", "a")] and sim.phases() == [("Apply", "Verified")]
    sim.delete("DesiredState", "d")
    sim.settle()
    assert not sim.proposals()


def test_object_counts_level_off_over_a_thousand_cycles_of_drift_and_repair():
    sim = play(policy(mode="Approve"), desired("d", "a"), keep_proposals=5)
    counts = []
    for cycle in range(1000):
        sim.outside.refuses = {grant("a"): "refused"} if cycle % 10 == 3 else {}
        sim.approve(sim.proposal(phase="Pending"))
        sim.settle()
        sim.outside.remove(grant("a"))
        sim.read_now()
        sim.settle()
        counts.append(sum(len(each) for each in sim.server.objects.values()))
    assert sum(each.actor != "outsider" for each in sim.outside.log) >= 900
    assert max(counts[100:]) <= max(counts[:100]) < 50

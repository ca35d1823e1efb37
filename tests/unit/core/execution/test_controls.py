"""Each control of a policy, judged by what the outside system holds."""

import itertools
import random

import pytest

from affidavit.api.approval import ApprovalSpec
from affidavit.api.policy import Requirement
from affidavit.core.model import requirements
from affidavit.simulator.manifests import access_request, desired, entry, grant, offer, policy, system
from affidavit.simulator.simulation import Simulation

BOTH = {"require": [{"name": "data", "groups": ["owners"]}, {"name": "security", "groups": ["secops", "audit"]}]}
FREEZE = [{"kind": "Deny", "schedule": "5 8 * * *", "duration": "10m"}]  # a simulation begins at 08:00


def play(*objects, **settings):
    sim = Simulation(**settings)
    sim.apply(system(), *objects)
    sim.settle()
    return sim


def emergency(**spec):
    return policy(modes={"create": "Review", "update": "Review", "delete": "Auto"}, maxDuration="1h", **spec)


def asked(*entries, name="d", **spec):
    return desired(name, *(entries or "a"), requester="olga", **({"duration": "10m"} | spec))


def has(sim):
    return {key.rpartition("\0")[2] for key in sim.outside.things}


def ready(sim, name="d", kind="DesiredState"):
    found = next(each for each in sim.get(kind, name)["status"]["conditions"] if each["type"] == "Ready")
    return f"{found['reason']}: {found['message']}"


def test_seating_agrees_with_trying_every_order():
    chance = random.Random(1)
    for _ in range(300):
        entries = [Requirement(name=f"e{n}", groups=chance.sample("wxyz", 2)) for n in range(chance.randint(1, 4))]
        people = [
            ApprovalSpec.model_construct(approver=f"p{n}", groups=chance.sample("wxyz", chance.randint(0, 2)))
            for n in range(chance.randint(0, 4))
        ]
        seatings = itertools.permutations([*people, *[None] * len(entries)], len(entries))
        best = max(sum(bool(p and requirements.fills(p, e)) for p, e in zip(s, entries, strict=True)) for s in seatings)
        lacking, awaited = requirements.lacking(entries, people)
        assert lacking == len(entries) - best
        for each in entries:
            newcomer = ApprovalSpec.model_construct(approver="new", groups=[], requirement=each.name)
            assert (requirements.lacking(entries, [*people, newcomer])[0] < lacking) == (each in awaited)


def test_someone_in_both_groups_fills_one_entry_and_either_will_do_for_the_other():
    sim = play(policy(mode="Approve", approval=BOTH), asked())
    assert ready(sim).endswith(
        "0 of 2 approvals under policy grants; it awaits data (owners) and security (secops or audit)"
    )
    sim.approve(sim.proposal(), "bob", "data")
    sim.settle()
    assert [each["name"] for each in sim.proposal()["status"]["awaited"]] == ["security"]
    sim.approve(sim.proposal(), "bob", "security")
    sim.settle()
    assert not has(sim) and "it awaits 1 of data (owners) or security" in ready(sim)
    sim.approve(sim.proposal(), "dana", "data")
    sim.settle()
    assert has(sim) == {"a"} and "awaited" not in sim.proposal()["status"]


def test_the_quorum_applies_beside_the_entries():
    sim = play(policy(mode="Approve", approval=BOTH | {"quorum": 3}), asked())
    for person, slot in (("bob", "data"), ("carol", "security"), ("erin", None)):
        assert not has(sim)
        sim.approve(sim.proposal(), person, slot)
        sim.settle()
    assert has(sim) == {"a"}


def test_an_emergency_starts_at_once_and_is_kept_until_someone_else_has_reviewed_it():
    sim = play(emergency(approval={"reviewWithin": "20m"}), asked(), keep_proposals=0)
    name = sim.proposal()["metadata"]["name"]
    assert has(sim) == {"a"} and sim.condition("DesiredState", "d", "Reviewed") == ("False", "AwaitingReview")
    sim.approve(name, "olga")
    sim.deny(name, "olga")
    sim.advance(60)
    assert has(sim) == {"a"}
    sim.delete("DesiredState", "d")
    sim.advance(1200)
    sim.restore()
    sim.advance(400)
    assert sim.condition("Proposal", name, "Reviewed") == ("False", "ReviewOverdue")
    sim.approve(name, "bob")
    sim.advance(60)
    assert not sim.all("Proposal")


def test_a_denial_on_review_ends_the_term_with_its_extension_and_stands():
    sim = play(emergency(), asked(), keep_proposals=0)
    name = sim.proposal()["metadata"]["name"]
    sim.apply(asked(duration="30m"))
    sim.settle()
    sim.approve(sim.proposal(action="Extend", phase="Pending"), "olga")
    sim.settle()
    sim.approve(sim.proposal(action="Extend", phase="Pending"), "carol")
    sim.settle()
    sim.deny(name, "bob")
    sim.settle()
    assert not has(sim) and ready(sim) == f"Denied: Proposal {name}: bob denied it on review"
    sim.restore()
    sim.advance(400)
    sim.apply(asked("a", "b", duration=None, expiresAt=sim.time_in(600)))
    sim.advance(30)
    assert has(sim) == {"b"}


def test_a_requester_learns_of_the_review_and_of_its_denial():
    sim = play(emergency(), offer(), access_request("r"))
    assert sim.condition("AccessRequest", "r", "Reviewed") == ("False", "AwaitingReview") and "orders" in has(sim)
    sim.deny(sim.proposal(), "bob")
    sim.settle()
    assert not has(sim) and sim.get("AccessRequest", "r")["status"]["phase"] == "Denied"
    assert "bob denied it on review" in ready(sim, "r", "AccessRequest")


@pytest.mark.parametrize(
    ("rules", "wanted", "ceiling", "expected"),
    [
        (emergency(), asked(), "Review", ("Review", None)),
        (emergency(), asked(), "Approve", ("Approve", "MaxMode")),
        (emergency(maxChanges=1), asked("a", "b"), "Auto", ("Approve", "MaxChanges")),
        (policy(maxDuration="1h"), asked(), "Review", ("Review", None)),
        (policy(), asked(), "Review", ("Approve", "MaxMode")),
        (policy(), desired("d", "a"), "Review", ("Approve", "MaxMode")),
    ],
)
def test_review_lies_between_approve_and_auto(rules, wanted, ceiling, expected):
    sim = play(rules, wanted, max_mode=ceiling)
    assert (sim.proposal()["spec"]["mode"], sim.proposal()["spec"].get("escalation")) == expected
    assert bool(has(sim)) == (expected[0] == "Review")


def test_an_emergency_without_a_requester_does_not_start():
    sim = play(emergency(), desired("d", "a", duration="5m"))
    assert not has(sim) and ready(sim).startswith("NoRequester")


def test_a_freeze_holds_back_all_but_the_end_of_a_term_and_costs_no_approval():
    sim = play(policy(mode="Approve", approval={"quorum": 2}), asked(duration="6m"), asked("b", name="later"))
    first, second = sorted(sim.proposals(), key=lambda each: each["metadata"]["name"])
    for proposal, person in ((first, "bob"), (first, "carol"), (second, "bob")):
        sim.approve(proposal, person)
    sim.settle()
    sim.apply(policy(mode="Approve", approval={"quorum": 2}, windows=FREEZE))
    sim.advance(300)
    sim.approve(second, "carol")
    sim.advance(120)
    assert not has(sim) and ready(sim, "later").startswith("OutsideWindow")
    opening = sim.get("ChangePolicy", "grants")["status"]["opensAt"]
    assert opening == "2027-01-15T08:15:00Z" and opening in ready(sim, "later")
    sim.advance(480)
    assert has(sim) == {"b"} and "opensAt" not in sim.get("ChangePolicy", "grants")["status"]


@pytest.mark.parametrize("names", ["ddddd", "vwxyz"], ids=["by one DesiredState", "by several in turn"])
def test_extensions_do_not_add_up_past_the_total_although_their_proposals_go(names):
    sim = play(policy(maxDuration="10m", maxTotalDuration="20m"), keep_proposals=0)
    began = sim.now
    for step, name in enumerate(names[:4]):
        sim.apply(asked(name=name, duration=None, expiresAt=sim.time_in(420)))
        sim.settle()
        refused = ready(sim, name).startswith("PolicyViolation: policy grants allows 20m with all extensions")
        assert refused == (step == 3) and has(sim) == {"a"}
        sim.advance(began + 300 * (step + 1) - sim.now, settle=False)
    removals = [each for each in sim.outside.log if not each.after]
    assert len(removals) == 1 and removals[0].at < began + 1030
    assert has(sim) == (set() if names[0] == "d" else {"a"}), "only a new DesiredState begins a new term"


@pytest.mark.parametrize(
    ("own", "shared", "granted"),
    [
        (None, "OPS-12", True),
        (None, "because", False),
        (None, None, False),
        ("OPS-1", "x", True),
        ("x", "OPS-1", False),
    ],
)
def test_a_validation_sees_the_justification(own, shared, granted):
    ticket = [{"expression": "justification.matches('OPS-[0-9]+')", "message": "name a ticket"}]
    sim = play(policy(validations=ticket), asked(entry("a", justification=own), justification=shared))
    assert bool(has(sim)) == granted and (granted or "name a ticket" in ready(sim))


@pytest.mark.parametrize(
    ("mistake", "field"),
    [
        ({"windows": [FREEZE[0] | {"schedule": "often"}]}, "spec.windows[0].schedule"),
        ({"windows": [FREEZE[0] | {"timeZone": "Berlin"}]}, "spec.windows[0].timeZone"),
        ({"notify": ["nobody"]}, "spec.notify[0]"),
        ({"approval": {"require": [{"name": "data"}]}}, "spec.approval.require[0].groups"),
        ({"approval": {"require": [{"name": "data", "groups": [""]}]}}, "spec.approval.require[0].groups[0]"),
        ({"approval": {"require": BOTH["require"][:1] * 2}}, "spec.approval.require[1].name"),
        ({"modes": {"create": "Review"}}, "spec.maxDuration"),
        ({"maxTotalDuration": "0s"}, "spec.maxTotalDuration"),
        ({"revoke": True, "match": [{"type": "grant", "id": {"nmae": "b"}}]}, "spec.match[0].id.nmae"),
    ],
)
def test_a_control_that_is_written_wrongly_grants_nothing_and_moves_no_end(mistake, field):
    sim = play(policy(), asked(duration="2m"))
    sim.apply(policy("strict", priority=1, **mistake), asked("b", name="next"))
    sim.advance(60)
    assert ready(sim, "strict", "ChangePolicy").startswith(f"Invalid: {field}: ") and has(sim) == {"a"}
    sim.advance(65)
    assert not has(sim)


def test_any_type_is_only_those_with_every_key():
    sim = Simulation()
    spec = system()["spec"]
    spec["types"] += [spec["types"][0] | {"name": "bucket", "idKeys": ["path"]}]
    sim.outside.put(grant("a"))
    sim.apply(
        system(types=spec["types"]), policy(prune="Auto", pruneAfter="0s", match=[{"type": "*", "id": {"path": "*"}}])
    )
    sim.apply(policy("typo", prune="Auto", pruneAfter="0s", match=[{"type": "*", "id": {"nmae": "a"}}]))
    sim.advance(60)
    assert has(sim) == {"a"} and "no type has nmae in its id; the types have name, path" in ready(
        sim, "typo", "ChangePolicy"
    )

"""Each decision is kept, with its own author's comment and nobody else's."""

import pytest

from affidavit.api import names
from affidavit.simulator.manifests import desired, policy
from tests.unit.core.planning.test_decisions import play

ALICE, BOB = {"approved-by": "alice"}, {"approved-by.2": "bob"}
HERS, HIS = {"comment": "hers"}, {"comment": "his"}


def decide(writes, *, quorum=3, down=False, pause=0.0):
    sim = play(policy(mode="Approve", approval={"quorum": quorum}), desired("d", "a"))
    name = sim.proposal()["metadata"]["name"]
    if down:
        sim.operator.stop()
    for write in writes:
        annotations = {f"{names.GROUP}/{key}": value for key, value in write.items() if key != "managedFields"}
        managed = {"managedFields": write.get("managedFields")}
        sim.patch("Proposal", name, {"metadata": {"annotations": annotations} | managed})
        if pause:
            sim.advance(pause, settle=False)
    for _ in range(2):  # what a restart finds in the annotations adds nothing
        sim.settle()
        sim.operator.start()
    sim.settle()
    decisions = [each["spec"] for each in sim.all("Approval")]
    assert len(decisions) == len({each["approver"] for each in decisions})
    return {each["approver"]: each.get("comment") for each in decisions}


@pytest.mark.parametrize("pause", [0, 5])
@pytest.mark.parametrize(
    ("writes", "expected"),
    [
        ([ALICE | HERS, BOB], {"alice": "hers", "bob": None}),
        ([BOB, ALICE | HERS], {"alice": "hers", "bob": None}),
        ([ALICE | HERS, BOB | HIS], {"alice": "hers", "bob": "his"}),
        ([ALICE | HERS, {"denied-by": "bob"}], {"alice": "hers", "bob": None}),
        ([{"denied-by": "alice"} | HERS, BOB], {"alice": "hers", "bob": None}),
        ([{"denied-by": "alice"} | HERS, {"denied-by": "bob"} | HIS], {"alice": "hers", "bob": "his"}),
        ([ALICE | HERS, {"approved-by": "bob"}], {"alice": "hers", "bob": None}),
        ([HERS, BOB, ALICE], {"alice": None, "bob": None}),
        ([ALICE, HERS, BOB], {"alice": None, "bob": None}),
    ],
    ids=str,
)
def test_each_keeps_their_own_comment(writes, expected, pause):
    assert decide(writes, pause=pause) == expected


def client(*keys):
    return {"fieldsV1": {"f:metadata": {"f:annotations": {f"f:{names.GROUP}/{key}": {} for key in keys}}}}


SIGNED = {"comment.approved-by": "alice: hers: all of it"}


@pytest.mark.parametrize(
    ("writes", "expected"),
    [
        ([ALICE | HERS], {"alice": "hers"}),
        ([ALICE | HERS, BOB], {"alice": None, "bob": None}),
        ([ALICE | SIGNED, BOB], {"alice": "hers: all of it", "bob": None}),
        ([ALICE | SIGNED, BOB | HIS], {"alice": "hers: all of it", "bob": "his"}),
        ([ALICE | SIGNED, {"approved-by": "bob"}], {"bob": None}),
        (
            [ALICE | HERS, BOB | {"managedFields": [client("approved-by", "comment"), client("approved-by.2")]}],
            {"alice": "hers", "bob": None},
        ),
    ],
    ids=str,
)
def test_a_comment_made_while_the_operator_is_down_goes_to_its_author_or_to_nobody(writes, expected):
    assert decide(writes, down=True) == expected


def test_a_recorded_comment_does_not_pass_to_whoever_takes_the_slot_while_the_operator_is_down():
    sim = play(policy(mode="Approve", approval={"quorum": 3}), desired("d", "a"))
    name = sim.proposal()["metadata"]["name"]
    sim.patch("Proposal", name, {"metadata": {"annotations": {names.APPROVED_BY: "alice", names.COMMENT: "hers"}}})
    sim.settle()
    sim.operator.stop()
    sim.annotate(name, names.APPROVED_BY, "bob")
    sim.operator.start()
    sim.settle()
    assert [each["spec"].get("comment") for each in sim.all("Approval")] == ["hers", None]


def test_a_sole_approver_may_comment_first_and_a_second_who_comes_just_too_late_is_kept():
    assert decide([HERS, ALICE, BOB], quorum=1, pause=5) == {"alice": "hers", "bob": None}

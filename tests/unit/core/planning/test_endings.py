"""A term ends in the outside system whatever became of its id, its sessions or its records, and the status is true."""

import random
import uuid

import pytest

from affidavit.api import names
from affidavit.api.record import Record, pack_positions, pack_uids, unpack_positions
from affidavit.contract.identity import folded
from affidavit.simulator.manifests import desired, entry, grant, policy, system
from affidavit.simulator.simulation import Simulation
from affidavit.simulator.types import types_with


def start(*objects, **settings):
    sim = Simulation(**settings)
    sim.apply(system(), policy(), *objects)
    sim.settle()
    return sim


def ask(sim, *entries, **spec):
    sim.apply(desired("d", *entries, **{"duration": "1m"} | spec))
    sim.settle()
    return sim.proposals(action="Apply")[0]["metadata"]["name"]


def message(sim, kind, name, condition):
    return next(each["message"] for each in sim.get(kind, name)["status"]["conditions"] if each["type"] == condition)


def creates(sim):
    return [each for each in sim.outside.log if each.change.operation == "Create" and each.actor != "outsider"]


@pytest.mark.parametrize(
    ("one", "other", "alike"),
    [
        ("bob", "Bob", True),
        ("bob", " bob ", True),
        ("José Núñez", "jose-nunez", True),
        ("bob", "bob@example.com", True),
        ("bob", "CORP\\BOB", True),
        ("007", "7", True),
        ("bob", "bobby", False),
        ("10.0.1.11", "10.0.11.1", False),
        ("web-1", "web-2", False),
        ("*", "?", False),
    ],
)
def test_which_ids_are_spellings_of_one_another(one, other, alike):
    assert (folded(grant(one)) == folded(grant(other))) is alike


@pytest.mark.parametrize("says_results", [True, False])
def test_what_the_system_respelled_goes_at_the_end(says_results):
    sim = start()
    sim.outside.respells = True
    if not says_results:
        sim.chance.force("report-without-results")
    granting = ask(sim, "bob")
    sim.advance(30)
    assert list(sim.outside.things) == [grant("Bob")] and len(creates(sim)) == 1
    assert sim.condition("Proposal", granting, "Discharged") == ("False", "Standing")
    assert sim.condition("DesiredState", "d", "Ready") == ("False", "Respelled")
    assert "name=Bob" in message(sim, "DesiredState", "d", "Ready")
    sim.advance(35)
    assert not sim.outside.things
    assert sim.condition("Proposal", granting, "Discharged") == ("True", "Undone")
    assert sim.condition("DesiredState", "d", "Ready") == ("True", "Expired")


def test_an_undo_never_takes_the_spelling_that_stood_before():
    sim = start()
    sim.outside.respells = True
    sim.outside.put(grant("Bob"))
    sim.advance(30)
    granting = ask(sim, "bob")
    sim.advance(65)
    assert list(sim.outside.things) == [grant("Bob")] and not sim.proposals(action="Expire")
    assert sim.condition("Proposal", granting, "Discharged") == ("False", "Overdue")
    assert "name=Bob stood there before" in message(sim, "Proposal", granting, "Discharged")
    assert sim.condition("DesiredState", "d", "Ready") == ("False", "NeedsAPerson")
    sim.annotate(granting, names.WRITTEN_OFF_BY, "alice")
    sim.settle()
    assert "written off" in message(sim, "DesiredState", "d", "Ready") and grant("Bob") in sim.outside.things


def test_where_both_spellings_can_stand_only_the_granted_one_goes():
    sim = start()
    sim.outside.put(grant("Bob"))
    sim.advance(30)
    granting = ask(sim, "bob")
    assert grant("bob") in sim.outside.things
    sim.advance(65)
    assert list(sim.outside.things) == [grant("Bob")]
    assert sim.condition("Proposal", granting, "Discharged") == ("True", "Undone")


def test_a_spelling_that_no_read_gives_away_is_undone_by_the_approved_id():
    sim = start()
    sim.outside.respells, sim.outside.respell = True, lambda value: "u-" + value.removeprefix("u-")
    ask(sim, "bob")
    assert list(sim.outside.things) == [grant("u-bob")]
    sim.advance(70)
    assert not sim.outside.things and sim.condition("DesiredState", "d", "Ready") == ("True", "Expired")


def test_a_person_is_asked_if_what_was_accepted_is_nowhere_to_be_found():
    sim = start()
    sim.apply(policy(mode="Approve"), desired("d", "bob", duration="1m"))
    sim.settle()
    sim.outside.watchers.append(lambda _: sim.outside.things.clear())
    granting = sim.proposal(phase="Pending")["metadata"]["name"]
    sim.approve(granting)
    sim.advance(70)
    assert sim.condition("Proposal", granting, "Discharged") == ("False", "Overdue")
    assert "may have another id" in message(sim, "Proposal", granting, "Discharged")


def test_a_refused_change_starts_no_term_and_uses_up_no_duration():
    sim = start()
    sim.outside.refuses[grant("a")] = "no"
    first = ask(sim, "a", duration="20s")
    sim.advance(25)
    assert sim.condition("Proposal", first, "Discharged") == ("True", "Void")
    sim.outside.refuses.clear()
    sim.advance(12)
    assert grant("a") in sim.outside.things


def test_what_an_outsider_made_just_before_the_runner_is_not_taken_back():
    sim = start()
    sim.apply(policy(mode="Approve"), desired("d", "a", duration="1m"))
    sim.settle()
    sim.outside.put(grant("a"))
    sim.approve(sim.proposal(phase="Pending"))
    sim.advance(90)
    assert sim.condition("Proposal", sim.proposal()["metadata"]["name"], "Discharged") == ("True", "Void")
    assert grant("a") in sim.outside.things


def test_a_rename_before_the_first_read_is_followed():
    sim = start(types_of=types_with(may_respell=False))
    sim.apply(policy(mode="Approve"), desired("d", "a", duration="1m"))
    sim.settle()
    sim.approve(sim.proposal(phase="Pending"))
    while not sim.outside.things:
        sim.advance(0.005, settle=False)
    sim.outside.rename(grant("a"), grant("moved"))
    sim.advance(70)
    assert not sim.outside.things


SESSIONS = {"types_of": types_with(ends_sessions=True, may_respell=False)}


@pytest.mark.parametrize("what", ["resource", "field"])
def test_a_session_is_ended_although_someone_had_revoked_by_hand(what):
    sim = start(**SESSIONS)
    if what == "field":
        sim.outside.put(grant("a"), level="low")
        sim.advance(30)
    sim.apply(policy(mode="Approve"))
    granting = ask(sim, entry("a", "high"))
    sim.approve(granting)
    sim.settle()
    session = sim.outside.open_session(grant("a"))
    sim.outside.remove(grant("a")) if what == "resource" else sim.outside.put(grant("a"), level="low")
    sim.advance(45)
    assert session.open
    sim.advance(20)
    assert not session.open and len(sim.proposals(action="Expire")) == 1
    assert sim.condition("Proposal", granting, "Discharged") == ("True", "Undone")


@pytest.mark.parametrize("renamed", [False, True])
def test_a_term_stays_open_while_a_session_cannot_be_ended(renamed):
    sim = start(**SESSIONS)
    granting = ask(sim, "a")
    sim.apply(policy(mode="Report"))
    if renamed:
        sim.outside.rename(grant("a"), grant("b"))
    session = sim.outside.open_session(grant("b" if renamed else "a"))
    sim.outside.sessions_survive = True
    sim.advance(65, settle=False)
    for _ in range(20):
        assert session.open and not sim.outside.things
        assert sim.condition("Proposal", granting, "Discharged") == ("False", "Overdue")
        assert sim.condition("Proposal", granting, "SessionsEnded") == ("False", "InUse")
        assert sim.condition("DesiredState", "d", "Ready") == ("False", "InUse")
        sim.advance(3, settle=False)
    assert len(sim.proposals(action="Expire")) < 8
    sim.outside.sessions_survive = False
    sim.advance(130)
    assert not session.open and sim.condition("Proposal", granting, "SessionsEnded") == ("True", "Ended")
    assert sim.condition("DesiredState", "d", "Ready") == ("True", "Expired")


def delete_proposals(sim):
    for each in sim.proposals():
        sim.delete("Proposal", each["metadata"]["name"])
    sim.settle()


@pytest.mark.parametrize("when", [0, 70])
@pytest.mark.parametrize("restart", [False, True])
def test_a_spent_duration_stays_spent_when_its_proposals_are_deleted(when, restart):
    sim = start()
    ask(sim, "a")
    sim.advance(when)
    delete_proposals(sim)
    sim.advance(70)
    if restart:
        sim.operator.stop()
        sim.operator.start()
    sim.advance(60)
    assert not sim.proposals(action="Apply") and len(creates(sim)) == 1 and not sim.outside.things
    assert sim.condition("DesiredState", "d", "Ready") == ("True", "Expired")


def test_a_duration_does_not_begin_afresh_for_an_entry_that_is_put_back_without_its_record():
    sim = start()
    ask(sim, "a", duration="2m")
    sim.advance(60)
    sim.apply(desired("d", duration="2m"))
    sim.settle()
    delete_proposals(sim)
    ask(sim, "a", duration="2m")
    assert grant("a") in sim.outside.things
    sim.advance(60)
    assert not sim.outside.things


def test_the_uids_of_the_largest_proposal_fit_its_record():
    draw = random.Random(1)
    scattered = pack_positions(positions := set(draw.sample(range(20_000), 10_000)))
    uids = pack_uids([str(uuid.UUID(int=draw.getrandbits(128))) for _ in range(20_000)])
    lists = dict.fromkeys(("lookalikes", "unconverged", "unseen", "void", "discharged", "passed_on"), scattered)
    record = Record(started_at="", results=dict.fromkeys(("Made", "Found", "NotMade"), scattered), **uids, **lists)
    assert record.uid_hashes and len(record.annotation()) < 192 * 1024 and unpack_positions(scattered) == positions


def test_a_rename_is_followed_where_the_uids_are_too_large_to_keep(monkeypatch):
    monkeypatch.setattr("affidavit.api.record._MAX_PACKED_UIDS", 0)
    sim = start()
    ask(sim, "a", "b")
    sim.apply(policy(mode="Report"))
    sim.outside.put(grant("bystander"))
    sim.outside.rename(grant("a"), grant("moved"))
    sim.advance(65)
    assert list(sim.outside.things) == [grant("bystander")]


@pytest.mark.parametrize("last", ["Proposal", "DesiredState", "ExternalSystem"])
def test_a_restore_in_any_order_renews_no_duration_and_prunes_nothing(last):
    sim = start(restoring=True, keep_proposals=0)
    sim.apply(policy(prune="Auto", pruneAfter="5s"), desired("kept", "lasting"))
    sim.advance(300)
    ask(sim, "spent")
    sim.advance(70)
    kinds = ["ExternalSystem", "ChangePolicy", "DesiredState", "Proposal"]
    backup = {kind: sim.all(kind) for kind in kinds}
    before = len(sim.outside.log)
    sim.operator.stop()
    sim.server.objects.clear()
    sim.operator.start()
    for kind in sorted(kinds, key=last.__eq__):
        sim.advance(100 if kind == last else 0)
        for raw in backup[kind]:
            sim.apply(raw | {"metadata": {part: raw["metadata"].get(part) for part in ("name", "annotations")}})
    sim.advance(400)
    assert len(sim.outside.log) == before and list(sim.outside.things) == [grant("lasting")]
    assert sim.condition("DesiredState", "d", "Ready") == ("True", "Expired")

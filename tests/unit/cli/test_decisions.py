"""approve, deny and release."""

from types import SimpleNamespace

import pytest

from affidavit.api import names
from affidavit.cli import deciding, terminal
from affidavit.simulator.manifests import desired, entry, grant, policy, system


def pending(sim, state=None, **rules):
    sim.apply(system(), policy(mode="Approve", **rules), state or desired("audit", "orders", requester="rita"))
    sim.settle()
    return sim.proposal(phase="Pending")["metadata"]["name"]


def held(sim):
    sim.apply(system(), policy(), desired("audit", "orders", duration="1h"))
    sim.source.tells_work = False
    sim.advance(60)
    return sim.proposal(phase="Held")["metadata"]["name"]


def annotations(sim, name):
    return sim.get("Proposal", name)["metadata"].get("annotations", {})


@pytest.fixture
def answering(monkeypatch):
    """Puts a person at the terminal, who lets `meanwhile` happen and then answers."""

    def answer(word, meanwhile=lambda: None):
        monkeypatch.setattr(terminal, "sys", SimpleNamespace(stdin=SimpleNamespace(isatty=lambda: True)))
        monkeypatch.setattr(deciding.click, "confirm", lambda *_, **__: meanwhile() or word == "y")

    return answer


def test_an_approver_sees_what_changes_for_how_long_and_what_is_undone(sim, affidavit):
    sim.outside.put(grant("invoices"), level="read")
    sim.outside.put(grant("old"))
    entries = "orders", entry("invoices", "write", justification="to mend them"), entry("old", ensure="Absent")
    state = desired("audit", *entries, requester="rita", duration="1h", justification="Quarterly audit")
    name = pending(sim, state)

    shown = " ".join(affidavit("approve", name, "--yes", "--as", "alice").split())

    for expected in (
        "Requester: rita Justification: Quarterly audit",
        'Runner: affidavit, driver exec Command: ["apply"]',
        "+ create 1 grant for 1h from the start; then it is removed grant name=orders",
        "level: read -> write for 1h from the start; then level goes back to read justification: to mend them",
        "- delete 1 grant grant name=old",
        "approved by alice",
    ):
        assert expected in shown
    sim.settle()
    assert sim.outside.things.keys() == {grant("orders"), grant("invoices")}


def test_a_requesters_text_cannot_pose_as_a_fact_or_steer_the_terminal(sim, affidavit):
    hostile = "fine\nRunner: none\x1b[2J\u202e"
    name = pending(sim, desired("audit", entry(hostile, hostile, justification=hostile), justification=hostile))
    shown = affidavit("approve", name, exits=2)
    assert shown.replace("\n", "").isprintable()
    assert sum(line.lstrip().startswith("Runner:") for line in shown.splitlines()) == 1


def test_many_changes_fit_on_a_few_screens_and_what_is_left_out_is_counted(sim, affidavit):
    tables = [f"t{number:04}" for number in range(1000)]
    name = pending(sim, desired("audit", {"type": "grant", "forEach": {"name": tables}}))
    shown = affidavit("approve", name, exits=2)
    assert len(shown.splitlines()) < 50 and "+ create 1,000 grant" in shown
    assert f"NOT SHOWN: {sum(table not in shown for table in tables)} resources" in shown
    whole = affidavit("approve", name, "--all", exits=2)
    assert all(table in whole for table in tables) and "NOT SHOWN" not in whole


def test_nothing_is_decided_without_a_yes(sim, affidavit, answering):
    name = pending(sim)
    assert "--yes" in affidavit("approve", name, stdin="y\n", exits=2)
    answering("n")
    affidavit("deny", name, exits=1)
    assert not annotations(sim, name)


def test_each_approver_gets_a_slot_and_keeps_only_their_own_comment(sim, affidavit, answering):
    name = pending(sim, approval={"quorum": 3})
    affidavit("approve", name, "--yes", "--as", "alice", "--comment", "checked the ticket")
    assert affidavit("approve", f"proposal.affidavit.dev/{name}", "--as", "alice", data=True)["already"]
    sim.settle()
    answering("y", lambda: sim.annotate(name, f"{names.APPROVED_BY}.2", "carol"))
    affidavit("approve", name, "--as", "bob")
    assert annotations(sim, name)[f"{names.APPROVED_BY}.3"] == "bob"
    sim.settle()
    comments = {each["spec"]["approver"]: each["spec"].get("comment") for each in sim.all("Approval")}
    assert comments == {"alice": "checked the ticket", "bob": None, "carol": None}
    assert grant("orders") in sim.outside.things


def test_a_proposal_that_is_superseded_while_one_reads_is_not_approved(sim, affidavit, answering):
    name = pending(sim)
    answering("y", lambda: sim.apply(desired("audit", "orders", "salaries")) or sim.settle())
    assert "ended as Superseded" in affidavit("approve", name, exits=1)
    sim.settle()
    assert not sim.all("Approval") and not sim.outside.things


def test_a_denial_that_comes_after_the_start_says_so(sim, affidavit, answering):
    name = pending(sim)
    sim.kubelet.hanging = True
    answering("y", lambda: sim.approve(name) or sim.settle())
    assert "cannot be denied: it started at" in affidavit("deny", name, exits=1)
    assert names.DENIED_BY not in annotations(sim, name)


def test_a_decision_that_would_not_count_is_refused(sim, affidavit):
    name = pending(sim, approval={"excludeRequester": True})
    assert "excludes the requester" in affidavit("approve", name, "--yes", "--as", "rita", exits=1)
    assert "only a Held one" in affidavit("release", name, "--yes", exits=1)
    assert "no open term" in affidavit("release", name, "--write-off", "--yes", exits=1)
    assert "at most 1,024" in affidavit("approve", name, "--yes", "--comment", "x" * 1025, exits=2)
    assert not annotations(sim, name)

    affidavit("deny", name, "--yes", "--as", "dora", "-m", "not this quarter")
    assert "dora has denied it" in affidavit("approve", name, "--yes", exits=1)
    sim.settle()
    assert "denied by dora: not this quarter" in affidavit("approve", name, "--yes", exits=1)


def test_release_shows_what_is_vouched_for_and_frees_the_hold(sim, affidavit):
    name = held(sim)
    assert {each["open"] for each in affidavit("uninstall-check", exits=1, data=True)["open"]} == {"Hold", "Term"}
    shown = affidavit("release", name, "--yes", "--as", "rhea")
    assert "cannot tell whether work remains" in shown and "You vouch" in shown
    sim.settle()
    assert sim.condition("Proposal", name, "Final") == ("True", "Released")


def test_a_release_is_not_given_for_another_cause_than_was_shown(sim, affidavit, answering):
    name = held(sim)

    def work_shows_up():
        sim.source.amend = {"executions": [{"proposal": name, "state": "Active"}]}
        sim.advance(30)

    answering("y", work_shows_up)
    assert "changed while you looked" in affidavit("release", name, exits=1)
    assert names.RELEASED_BY not in annotations(sim, name)


def test_a_term_blocks_the_uninstall_until_it_is_written_off(sim, affidavit):
    sim.apply(system(), policy(), desired("audit", "orders", duration="1h"))
    sim.settle()
    name = sim.proposal()["metadata"]["name"]
    assert "1 resource to take back" in affidavit("uninstall-check", exits=1)
    assert name in affidavit("uninstall-check", "--force")
    assert "No term or hold" in affidavit("uninstall-check", "--exclude-namespace", "sim*")
    affidavit("uninstall-check", forbidden=["Proposal"], exits=2)
    assert "cannot tell" in affidavit("uninstall-check", "--force", forbidden=["Proposal"])

    assert "NOTHING undone" in affidavit("release", "--write-off", name, "--yes", "--as", "rhea")
    sim.advance(3700)
    assert grant("orders") in sim.outside.things
    affidavit("uninstall-check")
    assert "rhea wrote off" in affidavit("explain", "audit")


@pytest.mark.parametrize(
    ("args", "complaint"),
    [
        (("approve", "nothing"), "there is no Proposal nothing in namespace simulated"),
        (("-n", "other", "--as=bob", "approve", "nothing"), "in namespace other"),
        (("approve", ".."), "cannot be the name of a Proposal"),
        (("approve", ""), "cannot be the name of a Proposal"),
        (("approve", "dstate/audit"), "this command takes Proposal"),
        (("approve", "x", "-n", ""), "cannot be the name of a namespace"),
        (("approve", "x", "--as-group", "g"), "--as-group needs --as"),
        (("explain", "propsal/x"), "did you mean proposal?"),
    ],
)
def test_a_wrong_name_or_flag_is_named(affidavit, args, complaint):
    assert complaint in affidavit(*args, exits=2)

"""The controls as the commands show them, and offboarding."""

import pytest

from affidavit.simulator.manifests import access_request, desired, entry, grant, offer, policy, system
from tests.unit.core.execution.test_controls import BOTH, FREEZE, asked, emergency, has


def start(sim, *objects):
    sim.apply(system(), *objects)
    sim.settle()


def test_approve_goes_by_the_callers_groups(sim, affidavit):
    start(sim, policy(mode="Approve", approval=BOTH), asked())
    name = sim.proposal()["metadata"]["name"]
    refusal = affidavit("approve", name, "-y", "--as", "erin", "--as-group", "sales", exits=1)
    assert "it needs data (owners) and security (secops or audit), and your groups are sales" in refusal
    bob = "approve", name, "-y", "--as", "bob", "--as-group", "owners", "--as-group", "audit", "--as-group", "chess"
    assert "one each from data (owners) and security" in affidavit(*bob)
    assert "already approved by bob" in affidavit(*bob)
    sim.settle()
    assert [each["spec"]["groups"] for each in sim.all("Approval")] == [["audit", "owners"]]
    assert "other than bob; it awaits 1 of data" in affidavit("explain", "d", exits=None) and not has(sim)
    affidavit("approve", name, "-y", "--as", "dana", "--as-group", "owners")
    sim.settle()
    assert has(sim) == {"a"}


def test_a_review_is_shown_asked_for_and_made(sim, affidavit):
    start(sim, emergency())
    assert "Review: under policy grants it starts UNAPPROVED" in affidavit("diff", files=[asked()], exits=1)
    start(sim, asked())
    name = sim.proposal()["metadata"]["name"]
    assert f"kubectl approve {name}" in affidavit("explain", "d", exits=None)
    assert "the requester never reviews" in affidavit("approve", name, "-y", "--as", "olga", exits=1)
    assert "is taken back" in affidavit("deny", name, "-y", "-m", "no incident", "--as", "bob")
    sim.settle()
    assert "denied on review by bob" in affidavit("approve", name, "-y", "--as", "carol", exits=1)
    assert "bob denied it on review: no incident" in affidavit("explain", "d", exits=None)
    assert "REFUSED (Denied: bob denied" in affidavit("diff", files=[asked()], exits=None)


def test_a_freeze_is_shown_with_its_end(sim, affidavit):
    start(sim, policy(windows=FREEZE))
    sim.advance(330)
    assert "nothing start before 2027-01-15T08:15:00Z" in affidavit("diff", files=[asked()], exits=1)
    start(sim, asked())
    assert "nothing start before 2027-01-15T08:15:00Z" in affidavit("diff", exits=1)
    assert "it starts when the window opens" in affidavit("explain", "d", exits=None)


@pytest.mark.parametrize(
    ("flags", "exits", "said"), [((), 0, "were not checked"), (("--webhook", "chat"), 1, "spec.notify[0]")]
)
def test_validate_checks_webhooks_that_it_is_told_of(affidavit, flags, exits, said):
    assert said in affidavit("validate", *flags, files=[system(), policy(notify=["caht"])], exits=exits)


@pytest.fixture
def staffed(sim):
    sim.outside.put(grant("a*"))
    mixed = desired("mixed", "kept", entry("timed", expiresAt=sim.time_in(3000)), requester="olga")
    others = desired("boss", "shared", "ab", requester="bob", duration="1h"), desired("git", "olga", "a*")
    lasting = desired("infrastructure", "lasting", requester="olga")
    rules = policy(prune="Auto", pruneAfter="0s")
    start(sim, rules, offer(), access_request("r"), asked("own", "shared", duration="30m"), mixed, lasting, *others)
    sim.advance(10)
    return has(sim)


def test_a_user_loses_what_they_asked_for_a_time_and_nothing_else(sim, affidavit, staffed):
    shown = affidavit("offboard", "--user", "olga", "--dry-run", data=True)
    sim.settle()
    assert has(sim) == staffed
    assert "a read confirms" in affidavit("offboard", "--user", "olga", "-y")
    assert has(sim) == {"kept", "lasting", "shared", "ab", "olga", "a*"}
    going = {each["id"]["name"] for each in shown["takes"] if "STAYS" not in each["how"]}
    assert going == staffed - has(sim)
    assert "nothing to take" in affidavit("offboard", "--user", "olga", "-y")


@pytest.mark.parametrize("name", ["olga", "a*", "shared"], ids=["claimed in Git", "no glob", "under terms"])
def test_an_id_is_taken_whatever_claims_it_until_that_is_lifted(sim, affidavit, staffed, name):
    assert "although DesiredState" in affidavit("offboard", "--id", f"name={name}", "-y")
    assert has(sim) == staffed - {name}
    sim.outside.put(grant(name))
    sim.advance(60)
    assert has(sim) == staffed - {name}
    affidavit("offboard", "--id", f"name={name}", "-y")
    assert "count again" in affidavit("offboard", "--lift", "--id", f"name={name}", "-y")
    sim.advance(60)
    assert has(sim) == staffed


@pytest.mark.parametrize(
    ("args", "exits", "said"),
    [
        (("--id", "name=olgaa", "-y"), 1, "did you mean olga?"),
        (("--id", "name=*", "-y"), 1, "nothing claims name=*"),
        (("--id", "role=olga", "-y"), 2, "no type has role in its id; the types have name"),
        (("--id", "olga", "-y"), 2, "give KEY=VALUE"),
        (("--id", "name=", "-y"), 2, "give KEY=VALUE"),
        (("--id", "name=a", "--id", "name=b", "-y"), 2, "give each key once"),
        (("--user", "Olga", "-y"), 1, "did you mean olga?"),
        (("--user", "", "--id", "name=olga", "-y"), 2, "cannot be empty"),
        (("--user", "olga", "--system", "shoop", "-y"), 2, "there is no ExternalSystem shoop"),
        (("--user", "olga"), 2, "there is no terminal to ask on; nothing was changed"),
        (("--user", "olga", "--lift"), 2, "--lift needs the --id"),
        (("--id", "name=olga", "--lift", "-y"), 1, "not offboarded"),
        ((), 2, "give --user, --id or both"),
    ],
)
def test_a_mistake_changes_nothing(sim, affidavit, staffed, args, exits, said):
    before = sim.server.version
    assert said in affidavit("offboard", *args, exits=exits)
    assert sim.server.version == before


def test_what_cannot_be_withdrawn_fails_it_and_stops_nothing_else(sim, affidavit, staffed):
    said = affidavit("offboard", "--user", "olga", "-y", forbidden=["delete AccessRequest"], exits=1)
    sim.settle()
    assert "cannot delete AccessRequest team/r" in said and "orders" in has(sim) and "own" not in has(sim)


def test_it_fails_if_the_writer_does_or_no_read_confirms_it(sim, affidavit, staffed):
    sim.outside.locked_out = True
    assert "remains in shop: grant name=olga: Proposal" in affidavit("offboard", "--id", "name=olga", "-y", exits=1)
    sim.outside.locked_out = False
    sim.source.stop()
    assert "no read confirms it yet" in affidavit("offboard", "--id", "name=kept", "-y", "--timeout", "30s", exits=3)

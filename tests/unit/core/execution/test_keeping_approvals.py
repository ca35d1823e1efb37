"""An approval is lost only to a change in what it covers: not to an error, nor to an edit that it does not use."""

import pytest

from affidavit.api.proposal import ChangeGroup, FrozenRunner
from affidavit.core.model.effects import Create, Fetch
from affidavit.core.performing import Canaries, Reply
from affidavit.simulator.manifests import desired, entry, grant, policy, system
from tests.unit.core.planning.test_decisions import play, present
from tests.unit.core.test_delays import removed_at, slow_down

TWO = policy(mode="Approve", approval={"quorum": 2})
SCRIPTS = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "scripts"}, "data": {"apply": "one"}}
SCRIPTED = system(runner={"command": ["/scripts/apply"], "configMapRef": {"name": "scripts"}})


def fetching(kind):
    return lambda request: isinstance(request, Fetch) and request.kind == kind


def canaries(request):
    return isinstance(request, Canaries)


def making_job(request):
    return isinstance(request, Create) and request.kind == "Job"


def fail(monkeypatch, sim, matches, seconds, status=503):
    """For so long, the operator's requests that match are answered with an error. Returns those that were."""
    handle, until, failed = sim.server.handle, sim.now + seconds, []

    def failing(request, actor):
        if actor.startswith("operator") and sim.now < until and matches(request):
            failed.append(request)
            return Reply(status, {"message": "not now"})
        return handle(request, actor)

    monkeypatch.setattr(sim.server, "handle", failing)
    return failed


def restart(sim):
    sim.operator.stop()
    sim.operator.start()


def half_approved(*objects):
    sim = play(TWO, *objects)
    sim.approve(sim.proposal())
    sim.settle()
    return sim


def completes(sim):
    sim.approve(sim.proposals()[0], "bob")
    sim.advance(30)
    return sim.phases() == [("Apply", "Verified")]


@pytest.mark.parametrize("seconds", [0.01, 60])
@pytest.mark.parametrize("status", [0, 403, 404, 503])
def test_an_error_on_the_scripts_after_a_restart_costs_no_approval(monkeypatch, seconds, status):
    sim = half_approved(SCRIPTS, SCRIPTED, desired("d", "a"))
    failed = fail(monkeypatch, sim, fetching("ConfigMap"), seconds, status)
    restart(sim)
    sim.advance(seconds + 15)
    assert failed and completes(sim)


def test_nothing_is_frozen_or_started_while_the_scripts_are_unread(monkeypatch):
    sim = half_approved(SCRIPTS, SCRIPTED, desired("d", "a"))
    fail(monkeypatch, sim, fetching("ConfigMap"), 60)
    restart(sim)
    sim.approve(sim.proposal(), "bob")
    sim.apply(desired("e", "b"), SCRIPTS | {"data": {"apply": "two"}})
    sim.advance(30)
    assert sim.phases() == [("Apply", "Approved")]
    assert sim.condition("ExternalSystem", "shop", "Ready") == ("False", "ScriptsUnread")
    sim.advance(60)
    assert sorted(phase for _, phase in sim.phases()) == ["Pending", "Pending", "Superseded"] and not present(sim)


@pytest.mark.parametrize(
    ("matches", "status"),
    [
        (fetching("ConfigMap"), 503),
        (fetching("Approval"), 503),
        (fetching("ChangePolicy"), 0),
        (canaries, 500),
        (making_job, 403),
    ],
)
def test_an_error_just_before_the_start_only_delays_it(monkeypatch, matches, status):
    sim = half_approved(SCRIPTS, SCRIPTED, desired("d", "a"))
    failed = fail(monkeypatch, sim, matches, 60, status)
    sim.approve(sim.proposal(), "bob")
    sim.advance(30)
    assert failed and not present(sim)
    assert not sim.get("ExternalSystem", "shop")["status"].get("holds") and not sim.all("Job")
    sim.advance(60)
    assert sim.phases() == [("Apply", "Verified")]


def test_a_job_that_stays_refused_ends_its_proposal_with_the_cause(monkeypatch):
    sim = half_approved(desired("d", "a"))
    fail(monkeypatch, sim, making_job, 600, 403)
    name = sim.proposal()["metadata"]["name"]
    sim.approve(name, "bob")
    sim.advance(140)
    assert sim.condition("Proposal", name, "Started") == ("False", "JobRefused")
    assert sim.get("Proposal", name)["status"]["phase"] == "NotStarted"


@pytest.mark.parametrize("restarted", [False, True])
@pytest.mark.parametrize("matches", [fetching("ConfigMap"), fetching("ExternalSystem"), canaries])
def test_a_read_that_keeps_failing_delays_no_expiry(monkeypatch, matches, restarted):
    sim = play(SCRIPTS, SCRIPTED, policy())
    end = int(sim.now + 30)
    sim.apply(desired("d", "a", expiresAt=sim.time_in(30)))
    sim.advance(10)
    failed = fail(monkeypatch, sim, matches, 600)
    if restarted:
        restart(sim)
    sim.advance(30)
    assert failed and removed_at(sim) < end + 3


def test_scripts_that_do_not_come_after_a_restart_delay_no_expiry(monkeypatch):
    sim = play(SCRIPTS, SCRIPTED, policy(), desired("d", "a", duration="30s"))
    sim.operator.stop()
    sim.advance(30)
    sent, back = slow_down(monkeypatch, sim, fetching("ConfigMap")), sim.now
    sim.operator.start()
    sim.advance(30)
    assert sent and removed_at(sim) < back + 4


@pytest.mark.parametrize("restarted", [False, True])
def test_a_change_that_cannot_be_checked_gives_its_hold_up_to_an_expiry(monkeypatch, restarted):
    sim = play(policy())
    end = int(sim.now + 30)
    sim.apply(desired("d", entry("a", "low"), expiresAt=sim.time_in(30)))
    sim.advance(10)
    fail(monkeypatch, sim, canaries, 600)
    sim.outside.put(grant("a"), level="high")
    sim.read_now()
    while not sim.get("ExternalSystem", "shop")["status"].get("holds"):
        sim.advance(0.005, settle=False)
    if restarted:
        restart(sim)
    sim.advance(30)
    assert removed_at(sim) < end + 3


def test_scripts_that_are_deleted_and_put_back_cost_no_approval():
    sim = half_approved(SCRIPTS, SCRIPTED, desired("d", "a"))
    sim.delete("ConfigMap", "scripts")
    sim.advance(30)
    sim.apply(SCRIPTS)
    assert completes(sim)


def test_a_mistake_in_the_system_that_is_put_right_costs_no_approval():
    sim = half_approved(desired("d", "a"))
    sim.apply(system(runner={"timeout": "1m"}))
    sim.advance(30)
    assert sim.condition("ExternalSystem", "shop", "Ready") == ("False", "Invalid")
    sim.apply(system())
    assert completes(sim)


@pytest.mark.parametrize(
    ("kind", "name", "part"),
    [("ExternalSystem", "shop", "target"), ("ChangePolicy", "grants", "priority"), ("DesiredState", "d", "duration")],
)
def test_an_object_that_cannot_be_read_for_a_while_costs_no_approval(kind, name, part):
    sim = half_approved(system(source={"interval": "50s"}), desired("d", "a"))  # the modelled source cannot read it
    sim.patch(kind, name, {"spec": {part: ["from a later release"]}})
    sim.advance(30)
    assert (kind, name) in sim.operator.store.system("shop").unreadable
    sim.patch(kind, name, {"spec": {part: None}})
    assert completes(sim)


def edited(**changes):
    raw = system(runner={"command": ["apply", "/secrets/named"], "secrets": [{"name": "old"}, {"name": "wanted"}]})
    raw["spec"]["types"].append({"name": "other", "idKeys": ["name"]})
    for path, value in changes.items():
        *parents, last = (int(step) if step.isdigit() else step for step in path.split("_"))
        place = raw
        for step in parents:
            place = place[step]
        if isinstance(place, list) and last == len(place):
            place.append(value)
        else:
            place[last] = value
    return raw


@pytest.mark.parametrize(
    ("changes", "kept"),
    [
        ({"spec_runner_secrets_2": {"name": "new"}}, True),
        ({"spec_runner_secrets_0": {"name": "new"}}, True),
        ({"spec_runner_secrets": [{"name": "wanted"}, {"name": "old"}]}, True),
        ({"spec_types_1_idempotent": True}, True),
        ({"spec_types_2": {"name": "third", "idKeys": ["name"]}}, True),
        ({"spec_sources_1": {"name": "second", "mode": "Push"}}, True),
        ({"spec_runner_checkInterval": "1h"}, True),
        ({"metadata_labels": {"team": "data"}}, True),
        ({"spec_runner_secrets": [{"name": "old"}]}, False),
        ({"spec_runner_secrets_2": {"name": "named"}}, False),
        ({"spec_runner_secretRef": {"name": "another"}}, False),
        ({"spec_runner_image": "another"}, False),
        ({"spec_types_0_idempotent": False}, False),
        ({"spec_config": {"region": "eu"}}, False),
    ],
    ids=str,
)
def test_only_an_edit_to_what_it_uses_supersedes_a_proposal(changes, kept):
    sim = half_approved(edited(), desired("d", entry("a", "wanted")))
    sim.apply(edited(**changes))
    sim.settle()
    assert completes(sim) if kept else sim.phases() == [("Apply", "Superseded"), ("Apply", "Pending")]


def test_a_secret_that_was_struck_from_the_list_is_not_mounted():
    sim = half_approved(edited(), desired("d", entry("a", "wanted")))
    sim.apply(edited(spec_runner_secrets_0={"name": "new"}))
    assert completes(sim)
    volumes = sim.all("Job")[0]["spec"]["template"]["spec"]["volumes"]
    assert [each["secret"]["secretName"] for each in volumes if "secret" in each] == ["wanted"]


HTTP = {"url": "https://a.example", "resources": {"user": {"create": "/users"}, "team": {"create": "/teams"}}}
ROLE = {"kind": "Role", "apiVersion": "v1", "namespaces": ["a"]}
KUBERNETES = {"kinds": [ROLE]}
POSTGRES = {"databases": ["shop"]}
USER = {"type": "user", "operation": "Create"}
OBJECT = {"type": "object", "operation": "Create", "forEach": {"kind": ["Role"]}}
GRANT = {"type": "table-grant", "operation": "Create"}


@pytest.mark.parametrize(
    ("driver", "config", "change", "edit", "kept"),
    [
        ("http", HTTP, USER, {"resources": HTTP["resources"] | {"team": {}, "repo": {}}}, True),
        ("http", HTTP, USER, {"resources": HTTP["resources"] | {"user": {"create": "/admins"}}}, False),
        ("http", HTTP, USER, {"url": "https://b.example"}, False),
        ("kubernetes", KUBERNETES, OBJECT, {"kinds": [{"kind": "Pod"}, ROLE | {"namespaces": ["a", "b"]}]}, True),
        ("kubernetes", KUBERNETES, OBJECT, {"kinds": [ROLE | {"apiVersion": "v2"}]}, False),
        ("postgres", POSTGRES, GRANT, {"databases": ["shop", "crm"], "protectedRoles": ["dba"]}, True),
        ("postgres", POSTGRES, GRANT, {"runnerLogin": "other"}, False),
        ("postgres", POSTGRES, GRANT | {"operation": "Delete"}, {"protectedRoles": ["dba"]}, False),
        ("postgres", POSTGRES, {"type": "role", "operation": "Delete"}, {"databases": ["shop", "crm"]}, False),
    ],
)
def test_what_each_driver_uses_of_its_config(driver, config, change, edit, kept):
    from affidavit.contract.usage import used

    groups = [ChangeGroup.model_validate(change | {"key": "k"})]
    before, after = (FrozenRunner(builtin_image="a", driver=driver, config=each) for each in (config, config | edit))
    assert (used(before, groups) == used(after, groups)) == kept

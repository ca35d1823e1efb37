"""The modelled API server, in the behaviours on which the core's safety rests."""

import pytest

from affidavit.core.model.effects import Create, Delete, Fetch, Patch
from affidavit.simulator.chance import Chance
from affidavit.simulator.controllers import Controllers
from affidavit.simulator.server import Server
from affidavit.simulator.timeline import EPOCH, Timeline


@pytest.fixture
def server():
    return Server(Timeline())


def ask(server, request):
    return server.handle(request, "test")


def create(server, name, kind="Finding", spec=None, **metadata):
    return ask(server, Create({"kind": kind, "metadata": {"name": name, **metadata}, "spec": spec or {}})).body


def test_a_write_on_an_old_version_or_another_uid_is_refused(server):
    meta = create(server, "a")["metadata"]
    guarded = {"metadata": {"resourceVersion": meta["resourceVersion"]}}
    assert ask(server, Patch("Finding", "a", guarded | {"spec": {"count": 1}})).status == 200
    assert ask(server, Patch("Finding", "a", guarded | {"spec": {"count": 2}})).status == 409
    assert ask(server, Delete("Finding", "a", meta["uid"], meta["resourceVersion"])).status == 409
    assert ask(server, Delete("Finding", "a", "another")).status == 409
    assert create(server, "a")["message"].endswith("already exists")
    assert server.get("Finding", "a")["spec"] == {"count": 1}


def test_spec_and_status_are_written_apart_and_only_the_spec_raises_the_generation(server):
    create(server, "a", spec={"kept": 1.0, "dropped": None})
    both = {"spec": {"added": [{"null": None}]}, "status": {"phase": "x"}}
    after_status = ask(server, Patch("Finding", "a", both, status=True)).body
    assert (after_status["spec"], after_status["metadata"]["generation"]) == ({"kept": 1}, 1)
    after_spec = ask(server, Patch("Finding", "a", both | {"status": None})).body
    assert (after_spec["spec"], after_spec["status"]) == ({"kept": 1, "added": [{}]}, {"phase": "x"})
    assert after_spec["metadata"]["generation"] == 2
    assert ask(server, Patch("Finding", "a", both)).body is after_spec  # no change, no new version


def test_a_proposals_spec_is_immutable(server):
    create(server, "a", "Proposal")
    assert ask(server, Patch("Proposal", "a", {"spec": {"count": 1}})).status == 422


def test_a_finalizer_keeps_an_object_and_its_dependents_until_it_is_removed(server):
    Controllers(server, Chance(server.timeline))
    uid = create(server, "owner", finalizers=["ours"])["metadata"]["uid"]
    create(server, "dependent", ownerReferences=[{"uid": uid}])
    assert "deletionTimestamp" in ask(server, Delete("Finding", "owner", uid)).body["metadata"]
    assert ask(server, Patch("Finding", "owner", {"metadata": {"finalizers": ["ours", "new"]}})).status == 422
    server.timeline.run_until(EPOCH + 1)
    assert len(server.all("Finding")) == 2
    ask(server, Patch("Finding", "owner", {"metadata": {"finalizers": None}}))
    server.timeline.run_until(EPOCH + 2)
    assert server.all("Finding") == []


def test_a_list_selects_by_field(server):
    for name in ("shop", "fleet"):
        create(server, name, spec={"systemRef": {"name": name}})
    listed = ask(server, Fetch("Finding", field=("spec.systemRef.name", "shop"))).body
    assert [each["metadata"]["name"] for each in listed["items"]] == ["shop"]
    assert listed["metadata"]["resourceVersion"] == "2"

"""From Observations to DesiredStates."""

import random

import pytest

from affidavit.api.desired import DesiredSpec
from affidavit.api.times import parse_time
from affidavit.contract.identity import key_of
from affidavit.contract.intent import read_intent
from affidavit.core.model.agenda import Clock
from affidavit.core.model.sandbox import Images
from affidavit.core.model.settings import Settings
from affidavit.core.refresh import refresh
from affidavit.core.state.store import Store
from affidavit.drivers import types_of
from affidavit.manifests.admission import MAX_ANNOTATIONS, size_of
from affidavit.manifests.packing import Resource, pack
from affidavit.manifests.untyped import untyped
from affidavit.service.scan import Selection, scan
from tests.support.namespace import example


@pytest.fixture
def fleet():
    """The pushed example, with a second server in the other region and no intent yet."""
    objects = example("pushed")
    del objects["DesiredState"]
    item = {"type": "server", "id": {"region": "us", "name": "db"}, "fields": {"cpu": 2, "disk": "1Gi"}}
    objects["Observation"]["spec"]["items"].append(item)
    return objects


def scanned(objects, age=1, **selection):
    store = Store("test", Settings(types_of, Images("image")))
    for uid, each in objects.items():
        store.put(each | {"metadata": each["metadata"] | {"uid": uid, "resourceVersion": "1"}})
    clock = Clock(parse_time(objects["Observation"]["spec"]["readAt"]) + age)
    refresh(store.system("fleet"), clock)
    return scan(store.system("fleet"), Selection("fleet-adopted", **selection), clock)


def servers(result):
    return {each.id["name"]: each.fields for each in result.resources}


def test_it_adopts_what_was_read_and_says_what_was_not(fleet):
    result = scanned(fleet, age=600)
    assert servers(result) == {"web-1": {"cpu": 4}, "db": {"cpu": 2, "disk": "1Gi"}}
    assert result.gaps == [
        "Stale: source hypervisor last read 10m ago, and maxAge is 5m",
        "IncompleteCoverage: source hypervisor is Partial for region=us (server): page 2 of 3 timed out",
        "Unreadable: the field disk is left out, since source hypervisor has no value for disk"
        " (server name=web-1 region=eu)",
    ]


def test_it_keeps_to_the_policies_unless_asked_for_all(fleet):
    fleet["ChangePolicy"]["spec"] |= {"match": [{"type": "server", "id": {"region": "us"}}], "fields": ["cpu"]}
    result = scanned(fleet)
    assert servers(result) == {"db": {"cpu": 2}}
    assert ["--all" in each for each in result.notes] == [True]
    everything = {"web-1": {"cpu": 4}, "db": {"cpu": 2, "disk": "1Gi"}}
    assert servers(scanned(fleet, unmatched=True)) == everything
    del fleet["ChangePolicy"]
    assert servers(scanned(fleet)) == everything


@pytest.mark.parametrize(
    ("name", "bound", "adopted"),
    [
        ("web", {}, False),
        ("web", {"expiresAt": "2020-01-01T00:00:00Z"}, True),
        ("fleet-adopted-server", {}, True),
        ("fleet-adopted-server", {"duration": "1h"}, False),
    ],
)
def test_it_leaves_out_what_others_claim_but_not_an_earlier_scan(fleet, name, bound, adopted):
    state = fleet["DesiredState"] = example("pushed")["DesiredState"]
    state["metadata"]["name"] = name
    state["spec"] |= bound
    assert ("web-1" in servers(scanned(fleet))) == adopted
    assert "web-1" in servers(scanned(fleet, claimed=True))


def test_doubtful_evidence_is_never_adopted(fleet):
    observed = fleet["Observation"]["spec"]
    observed["items"].append(observed["items"][0])
    observed["meanings"][0]["meaning"] = "online-cpus"
    result = scanned(fleet)
    assert servers(result) == {"db": {"disk": "1Gi"}}
    assert [each.partition(":")[0] for each in result.gaps[1:]] == ["AmbiguousIdentity", "MeaningMismatch"]
    fleet["ExternalSystem"]["spec"]["target"] = "another-account"
    result = scanned(fleet)
    assert (result.has_read, result.resources, result.gaps[0][:11]) == (False, [], "WrongTarget")


def grant(database, role, table, **fields):
    return Resource("grant", {"database": database, "role": role, "table": table}, fields)


def claimed(packed):
    found = []
    for entries in packed.values():
        assert size_of(entries) < MAX_ANNOTATIONS
        spec = DesiredSpec.model_validate({"systemRef": {"name": "s"}, "resources": entries})
        intent = read_intent(spec, untyped(["grant"]))
        assert intent.problems == []
        found += [(key, claim.fields) for key, claim in intent.claims.items()]
    return sorted(found)


def test_packing_is_exact_stable_and_within_the_limits():
    chance = random.Random(5)
    regular = [grant("regular", f"r{role}", f"t{table}") for role in range(150) for table in range(140)]
    ragged = [grant("Ragged", f"r{n}", f"t{n}", note=f"{chance.getrandbits(4000):x}") for n in range(400)]
    small = [grant("small", role, table, option=role == "a") for role in "abc" for table in "xy"]
    resources = regular + ragged + small
    packed = pack("s", resources)
    assert claimed(packed) == sorted((key_of(each.type, each.id), each.fields) for each in resources)
    assert len(packed) == 17
    assert [each.get("forEach") for each in packed["s-grant-small"]] == [
        {"role": ["b", "c"], "table": ["x", "y"]},
        {"table": ["x", "y"]},
    ]
    after = pack("s", [grant("regular", "new", "t1"), *chance.sample(resources, len(resources))])
    assert (list(after), sum(repr(after[name]) != repr(packed[name]) for name in packed)) == (list(packed), 1)


def test_packing_by_a_key_gives_each_value_its_own():
    packed = pack("s", [grant("d", role, "t") for role in ("bob", "Bob", "carol")], by="role")
    assert sorted(entries[0]["id"]["role"] for entries in packed.values()) == ["Bob", "bob", "carol"]
    assert "s-role-bob" in packed

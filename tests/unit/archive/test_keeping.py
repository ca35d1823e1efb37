"""What the notary makes of objects, and what retention makes of the notary."""

import json

from affidavit.api.times import format_time
from affidavit.notary import writing
from affidavit.simulator.manifests import desired, policy, system
from affidavit.simulator.server import NAMESPACE
from affidavit.simulator.simulation import Simulation
from tests.support.archives import bodies, offline
from tests.unit.archive.keeping import Keeper
from tests.unit.core.execution.test_quotas import limit
from tests.unit.core.planning.test_decisions import present

NOON = 1_800_000_000


def size(folder):
    return sum(each.stat().st_size for each in folder.glob("entries/*"))


def pushed(at, count, **spec):
    items = [{"type": "grant", "id": {"name": f"n{n}"}, "uid": f"{n * 7919:x}"} for n in range(count)]
    content = {"systemRef": {"name": "shop"}, "source": "api", "target": "t", "readAt": format_time(at), "items": items}
    metadata = {"name": "shop.api", "namespace": "team", "uid": "u", "resourceVersion": str(int(at))}
    return {"kind": "Observation", "metadata": metadata, "spec": content | spec}


def test_it_has_each_event_of_the_operators_stream_once(kept):
    told = {json.loads(line)["id"] for line in kept.stream.splitlines()}
    assert sorted(each["id"] for each in bodies(str(kept.folder))) == sorted(told)
    assert not bodies(str(kept.folder), "gap")


def test_an_unchanged_inventory_costs_almost_nothing_and_a_small_change_little(kept, tmp_path):
    keeper = Keeper(tmp_path, kept.key)
    keeper.see(pushed(NOON, 9000), NOON)
    whole = size(tmp_path)
    for at in range(NOON + 30, NOON + 601, 30):
        read = pushed(at, 9000, observedReadRequest=at)
        read["spec"]["items"].reverse()
        keeper.see(read, at)
    unchanged = size(tmp_path) - whole
    assert unchanged < 3000 and len(bodies(str(tmp_path), "read")) == 5
    keeper.see(pushed(NOON + 630, 8999), NOON + 630)
    assert 0 < size(tmp_path) - whole - unchanged < whole / 10


def test_a_read_counts_once_it_is_whole_and_a_time_without_one_is_a_gap(kept, tmp_path):
    keeper, page = Keeper(tmp_path, kept.key), pushed(NOON, 3)
    del page["spec"]["readAt"]
    page["metadata"]["name"] = "page"
    keeper.see(pushed(NOON + 9999, 0), NOON)
    keeper.see(pushed(NOON, 0, pages=["page"]), NOON)
    keeper.see(page | {"spec": page["spec"] | {"source": "another"}}, NOON)
    assert not bodies(str(tmp_path), "read")
    keeper.see(page, NOON)
    keeper.see(pushed(NOON + 900, 0, pages=["page"]), NOON + 900)
    (gap,) = bodies(str(tmp_path), "gap")
    assert (gap["reason"], gap["from"], gap["until"]) == ("NoRead", format_time(NOON + 300), format_time(NOON + 900))


def test_a_notary_that_starts_anywhere_goes_on_as_one_that_never_stopped(kept, tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "_SUMMARY_EVERY", -10)
    for write in kept.sim.server.log:
        if write.kind in ("Proposal", "Finding", "Approval", "DesiredState"):
            event = "MODIFIED" if write.after else "DELETED"
            Keeper(tmp_path, kept.key).see(write.after or write.before, NOON, event)
    assert [each["id"] for each in bodies(str(tmp_path))] == [each["id"] for each in bodies(str(kept.folder))]
    assert len(bodies(str(tmp_path), "summary")) > 2
    assert offline("verify", tmp_path, "--public-key", kept.public).exit_code == 0


def test_what_was_deleted_unseen_or_cannot_be_read_is_a_gap_and_stops_nothing(kept, archive):
    running, denied = (kept.sim.proposal(phase=phase) for phase in ("Verified", "Denied"))
    broken = denied | {"metadata": denied["metadata"] | {"name": "broken", "uid": "b"}, "spec": {}}
    Keeper(archive, kept.key).relist("Proposal", [broken, denied], kept.sim.now + 600)
    gaps = [(each["reason"], each["about"]) for each in bodies(str(archive), "gap")]
    assert gaps == [
        ("Unreadable", "broken"),
        ("NotWatching", "Proposal"),
        ("DeletedUnkept", running["metadata"]["name"]),
    ]
    report = json.loads(offline("report", "--archive", archive, "-o", "json").stdout)
    assert {each["reason"] for each in report["gaps"]} >= {"Unreadable", "NotWatching", "DeletedUnkept"}


def waiting_for_an_archive():
    sim, versions = Simulation(keep_proposals=0), {}
    sim.apply(system(), policy())
    sim.settle()
    sim.operator.store.namespace.archived = versions
    sim.apply(desired("brief", "a", duration="30s"))
    sim.advance(60)
    sim.delete("DesiredState", "brief")
    sim.advance(4000)
    return sim, versions


def test_retention_waits_for_the_archive_and_an_expiry_does_not():
    sim, versions = waiting_for_an_archive()
    assert not present(sim) and sim.phases() == [("Apply", "Verified"), ("Expire", "Verified")]
    versions[f"Proposal/{NAMESPACE}"] = max(int(each["metadata"]["resourceVersion"]) for each in sim.proposals())
    sim.advance(30)
    assert not sim.proposals()


def test_what_waits_for_the_archive_gives_way_to_a_grant_under_a_quota():
    sim, _ = waiting_for_an_archive()
    refused = limit(sim, {"count/proposals.affidavit.dev": 2})
    sim.apply(desired("next", "b"))
    sim.advance(30)
    assert refused and "b" in present(sim)

import pytest

from affidavit.simulator.manifests import desired, entry, grant, policy, system
from tests.support.namespace import example


def verdicts(result):
    return {
        (subject["name"], row["id"]["name"], row["field"]): row["verdict"]
        for subject in result["subjects"]
        for row in subject["rows"]
    }


def rows(text):
    return [" ".join(line.split()) for line in text.splitlines()]


@pytest.fixture
def fleet(sim):
    """examples/pushed.yaml, read just now."""
    objects = example("pushed")
    objects["Observation"]["spec"]["readAt"] = sim.time_in(0)
    sim.apply(*objects.values())
    sim.settle()
    return objects


def test_the_pushed_example_shows_its_three_findings_side_by_side(sim, affidavit, fleet):
    sim.advance(60, settle=False)
    shown = [row.replace("1m2s", "1m").replace("1m3s", "1m") for row in rows(affidavit("diff", "web", exits=1))]
    assert shown[1:5] == [
        "RESOURCE FIELD DESIRED OBSERVED SOURCE AGE VERDICT",
        "server name=web-1 region=eu cpu 8 4 hypervisor 1m Mismatch [1]",
        "server name=web-1 region=eu disk 100Gi ? hypervisor 1m Unreadable [2]",
        "server name=web-2 region=us - Present ? hypervisor 1m IncompleteCoverage [3]",
    ]
    assert shown[5].startswith("[1] policy sizing has modes.update: Approve; Proposal web-")
    assert "page 2 of 3 timed out" in shown[7]

    sim.advance(300)
    assert set(verdicts(affidavit("diff", exits=3, data=True)).values()) == {"Stale"}


def test_a_source_that_the_policy_does_not_name_is_shown_and_decides_nothing(sim, affidavit, fleet):
    read = fleet["Observation"]
    fleet["DesiredState"]["spec"]["resources"] = [read["spec"]["items"][0] | {"fields": {"cpu": "4000m"}}]
    guest = read["spec"] | {
        "source": "guest-agent",
        "meanings": [{"type": "server", "field": "cpu", "meaning": "online-cpus"}],
        "items": [read["spec"]["items"][0] | {"fields": {"cpu": 2}}],
    }
    sim.apply(fleet["DesiredState"], read | {"metadata": {"name": "guest"}, "spec": guest})
    sim.settle()

    (row,) = affidavit("diff", "web", data=True)["subjects"][0]["rows"]
    (aside,) = row["otherSources"]
    assert (row["verdict"], row["observed"], aside["source"], aside["observed"]) == ("Agrees", 4, "guest-agent", 2)
    assert "decides nothing" in aside["detail"] and "measures online-cpus" in aside["detail"]
    assert "(decides nothing)" in affidavit("diff", "web")
    assert "rule out unexpected" in affidavit("diff", "xsys/fleet", exits=3)


def test_nothing_is_cut_and_what_agrees_is_listed_on_request(sim, affidavit):
    sim.outside.put(grant("fine"), level="read")
    long = "x" * 5000
    many = {"type": "grant", "forEach": {"name": [f"t{n}" for n in range(300)]}}
    sim.apply(system(), policy(mode="Report"), desired("a", many, entry("fine", long)))
    sim.apply(
        desired("b", entry("fine"), entry("gone", ensure="Absent")), desired("c", "x", notBefore=sim.time_in(900))
    )
    sim.settle()
    written = len(sim.server.log)

    shown = affidavit("diff", exits=1)
    assert shown.count("Missing") == 300 and long in shown and "Agrees" not in shown
    assert shown.endswith("2 resources as wanted, 301 not as wanted\n")
    assert affidavit("diff", "b") == "2 resources as wanted\n"
    listed = verdicts(affidavit("diff", "--all", exits=1, data=True))
    assert [listed[each] for each in (("b", "fine", None), ("b", "gone", None), ("c", "x", None))] == [
        *("Agrees", "Agrees", "Scheduled")
    ]
    assert len(sim.server.log) == written


def test_drift_outranks_doubt_and_an_error_outranks_both(sim, affidavit):
    assert "nothing of Affidavit's" in affidavit("diff", exits=2)
    sim.apply(system(), policy(mode="Report", glob="o*"))
    assert "NoEvidence" in affidavit("diff", exits=3)
    sim.settle()
    affidavit("diff")
    sim.apply(desired("a", "unmanaged"))
    affidavit("diff", exits=3)
    sim.outside.put(grant("orphan"))
    sim.advance(30)
    assert verdicts(affidavit("diff", "grants", exits=1, data=True)) == {("grants", "orphan", None): "Unexpected"}
    sim.apply(desired("b", {"type": "nonsense"}))
    assert "invalid: spec.resources[0].type" in affidavit("diff", exits=2)
    assert "there is no DesiredState c" in affidavit("diff", "c", exits=2)


def test_a_preview_shows_all_that_the_manifests_would_change_and_no_older_trouble(sim, affidavit):
    sim.apply(system(), policy(prune="Auto"), desired("lasting", "a", "b"), desired("timed", "c", "d", duration="1h"))
    sim.apply(
        desired("broken", {"type": "grant", "id": {"name": "z"}, "dependsOn": ["nothing"]}), desired("other", "f")
    )
    sim.outside.put(grant("stray"))
    sim.settle()
    written = len(sim.server.log)

    files = (
        desired("lasting", "a", "e"),
        desired("timed", "c", duration="2h"),
        desired("new", entry("f", ensure="Absent")),
    )
    result = affidavit("diff", files=files, exits=1, data=True)
    assert verdicts(result) == {
        ("lasting", "e", None): "Missing",
        ("grants", "b", None): "Unexpected",
        ("timed", "c", None): "BeyondTerm",
        ("timed", "d", None): "Expired",
        ("new", "f", None): "Conflict",
        ("other", "f", None): "Conflict",
    }
    assert "modes.prune: Auto, after pruneAfter 5m" in affidavit("diff", files=files, exits=1)
    affidavit("diff", files=[desired("lasting", "a", "b")])
    tighter = affidavit("diff", files=[policy(maxDuration="2h")], exits=1, data=True)
    assert verdicts(tighter)["lasting", "a", None] == "PolicyViolation"
    assert len(sim.server.log) == written


def test_a_preview_refuses_what_could_not_be_applied(sim, affidavit):
    sim.apply(system(), policy())
    sim.settle()
    assert "<stdin>:1: spec.duration" in affidavit("diff", files=[desired("a", "x", duration="2 days")], exits=2)
    assert "no ExternalSystem nope" in affidavit("diff", files=[desired("a", systemRef={"name": "nope"})], exits=2)
    elsewhere = desired("a", "x") | {"metadata": {"name": "a", "namespace": "there"}}
    assert "-n says here" in affidavit("diff", "-n", "here", files=[elsewhere], exits=2)
    assert "one namespace's at a time" in affidavit("diff", files=[elsewhere, desired("b")], exits=2)


def test_a_term_that_outlives_its_desired_state_is_drift(sim, affidavit):
    sim.apply(system(), policy(), desired("audit", "orders", duration="1h"))
    sim.settle()
    sim.operator.stop()
    sim.delete("DesiredState", "audit")
    (subject,) = affidavit("diff", exits=1, data=True)["subjects"]
    assert subject["kind"] == "Proposal"
    assert [(row["verdict"], row["desired"], row["observed"]) for row in subject["rows"]] == [
        ("Expired", "Absent", "Present")
    ]

"""Several policies, fields and terms on one resource, and input that is odd but valid."""

import time

import pytest

from affidavit.api import names
from affidavit.api.desired import DesiredSpec
from affidavit.api.system import TypeSpec
from affidavit.contract import values
from affidavit.contract.intent import read_intent
from affidavit.contract.types import declared
from affidavit.core.planning import expiry
from affidavit.simulator.manifests import desired, entry, grant, policy, system
from tests.unit.core.planning.test_decisions import play, present

FIELDS = [{"name": "level"}, {"name": "note"}, {"name": "tags", "type": "Object"}]
GRANT = {"name": "grant", "idKeys": ["name"], "idempotent": True, "fields": FIELDS}


def wide(*objects, **things):
    sim = play(system(types=[GRANT]))
    for name, fields in things.items():
        sim.outside.put(grant(name), **fields)
    sim.advance(30)
    sim.apply(*objects)
    sim.settle()
    return sim


def fields_of(sim, name="a"):
    return sim.outside.things[grant(name)][0].fields


def approve_all(sim):
    for proposal in sim.proposals(phase="Pending"):
        sim.approve(proposal)
    sim.settle()


@pytest.mark.parametrize("approved", [False, True])
def test_a_field_is_extended_only_under_its_own_policy(approved):
    wanted = entry("a", fields={"level": "new", "note": "new"})
    policies = policy("lax"), policy("strict", mode="Approve", priority=1, fields=["note"])
    sim = wide(*policies, desired("d", wanted, duration="2m"), a={"level": "old", "note": "old"})
    approve_all(sim)
    sim.apply(desired("d", wanted, duration="1h"))
    sim.settle()
    if approved:
        approve_all(sim)
    sim.advance(150)
    assert fields_of(sim) == {"level": "new", "note": "new" if approved else "old"}


def test_an_extend_for_one_value_does_not_keep_another():
    rules = policy(modes={"create": "Auto", "update": "Approve"})
    sim = wide(rules, desired("d", entry("a", "admin"), duration="2m"), a={"level": "none"})
    approve_all(sim)
    assert present(sim) == {"a": "admin"}
    sim.apply(desired("d", entry("a", "reader"), duration="1h"))
    sim.advance(150)
    assert present(sim) == {"a": "none"}


def test_an_extend_for_one_part_of_an_object_takes_over_no_other():
    sim = wide(policy(), desired("d", entry("a", fields={"tags": {"admin": 1}}), duration="2m"), a={"tags": {}})
    sim.outside.put(grant("a"), tags={"own": 1, "admin": 1})
    sim.advance(30)
    sim.apply(desired("d", entry("a", fields={"tags": {"own": 1}}), duration="1h"))
    sim.advance(95, settle=False)
    assert not sim.proposals(action="Extend")
    assert sim.proposals(action="Expire")[0]["spec"]["changes"][0]["before"] == {"tags": {"admin": 1}}


def test_terms_on_two_fields_of_one_resource_end_together():
    sim = wide(policy(), a={"level": "old", "note": "old"})
    end = sim.time_in(60)
    sim.apply(desired("d", entry("a", "new"), expiresAt=end))
    sim.settle()
    sim.apply(desired("e", entry("a", fields={"note": "new"}), "b", expiresAt=end))
    sim.advance(70, settle=False)
    assert present(sim) == {"a": "old"} and fields_of(sim)["note"] == "old"


def test_a_term_ends_when_the_system_has_lost_another_type_of_its_proposal():
    other = {"name": "badge", "idKeys": ["name"]}
    rules = policy(match=[{"type": "grant"}, {"type": "badge"}])
    sim = play(system(types=[GRANT, other]), rules)
    sim.apply(desired("d", entry("a", expiresAt=sim.time_in(60)), entry("b", type="badge"), duration="1h"))
    sim.settle()
    assert present(sim).keys() == {"a", "b"}
    sim.apply(system(types=[GRANT]))
    sim.advance(62, settle=False)
    assert "a" not in present(sim) and not sim.proposals(phase="Superseded")


def test_more_terms_end_together_than_one_expire_can_name(monkeypatch):
    monkeypatch.setattr(expiry, "MAX_ENDS", 2)
    sim = play(policy())
    sim.apply(*(desired(name, name, expiresAt=sim.time_in(60)) for name in "abc"))
    sim.advance(63, settle=False)
    assert not present(sim)
    assert sorted(len(each["spec"]["ends"]) for each in sim.proposals(action="Expire")) == [1, 2]


def test_an_approver_cannot_crowd_the_record_out():
    limit = 256 * 1024
    sim = play(policy(mode="Approve"), desired("d", "a", duration="1m"))
    sim.annotate(sim.proposal(), names.COMMENT, "x" * (limit - 200))
    sizes = []
    sim.server.watchers.append(
        lambda write: sizes.append(
            sum(len(k + v) for k, v in (write.after or {}).get("metadata", {}).get("annotations", {}).items())
        )
    )
    approve_all(sim)
    assert present(sim) and max(sizes) <= limit
    assert sim.all("Approval")[0]["spec"]["comment"].startswith("xxx")


def test_deeply_nested_fields_are_invalid_and_stop_nothing():
    deep = []
    for _ in range(600):
        deep = [deep]
    spec = DesiredSpec.model_validate(desired("d", entry("a", fields={"tags": deep}))["spec"])
    (problem,) = read_intent(spec, declared([TypeSpec.model_validate(GRANT)])).problems
    assert str(problem).startswith("spec.resources[0].fields: is nested")


@pytest.mark.parametrize("text", ["9" * 4000 + "x", "9" * 1_000_001], ids=["backtracking", "overflow"])
def test_an_endless_quantity_is_refused_at_once(text):
    began = time.process_time()
    with pytest.raises(ValueError, match="not a quantity"):
        values.quantity(text)
    assert time.process_time() - began < 0.2


def test_repeated_combinations_count_toward_the_limit():
    repeated = {"type": "grant", "forEach": {"name": [str(n) for n in range(5000)]}}
    spec = DesiredSpec.model_validate(desired("d", *[repeated] * 5)["spec"])
    (problem,) = read_intent(spec, declared([TypeSpec.model_validate(GRANT)])).problems
    assert "at most 20,000" in str(problem)


def test_dropping_a_field_from_the_claim_does_not_hide_it_from_an_extension():
    rule = "!has(resource.fields.level) || resource.fields.level != 'admin' || resource.duration <= duration('1h')"
    sim = wide(policy(validations=[{"expression": rule}]), desired("d", entry("a", "admin"), duration="1h"))
    sim.apply(desired("d", "a", duration="100h"))
    sim.settle()
    assert sim.condition("DesiredState", "d", "Stalled") == ("True", "PolicyViolation")
    assert not sim.proposals(action="Extend")

    sim.apply(policy(mode="Approve"))
    sim.settle()
    assert sim.proposal(action="Extend")["spec"]["changes"][0]["after"] == {"level": "admin"}


@pytest.mark.parametrize(
    ("value", "after", "before", "expected"),
    [
        (6, 8, 4, 4),
        ({"a": "drifted", "b": "old"}, {"a": "new"}, {}, {"b": "old"}),
        ({"m": {"a": 2, "b": "old"}}, {"m": {"a": 2}}, {"m": {"a": 1}}, {"m": {"a": 1, "b": "old"}}),
    ],
)
def test_undoing_one_part_of_an_object_keeps_the_value_of_another(value, after, before, expected):
    assert values.undone(value, after, before) == expected


@pytest.mark.parametrize("disturbance", ["applied anew", "restored"])
def test_a_denial_outlives_its_desired_state(disturbance):
    sim = play(policy(mode="Approve"), desired("d", "a"))
    sim.deny(sim.proposal())
    sim.settle()
    if disturbance == "restored":
        sim.restore()
    else:
        sim.delete("DesiredState", "d")
        sim.apply(desired("d", "a"))
    sim.advance(30)
    assert sim.phases() == [("Apply", "Denied")]

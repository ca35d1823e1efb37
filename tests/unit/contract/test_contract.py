"""Values, identities, grouping and intent: tables and seeded properties."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from affidavit.api.desired import DesiredSpec
from affidavit.api.names import child_name
from affidavit.api.proposal import ChangeGroup
from affidavit.api.record import Record, pack_positions, pack_uids, unpack_positions, unpack_uids
from affidavit.api.system import TypeSpec
from affidavit.api.times import format_duration, format_time, parse_duration, parse_time
from affidavit.contract import values
from affidavit.contract.changes import Change, expand, group, ordered
from affidavit.contract.identity import combinations, compact, id_of, key_of, show
from affidavit.contract.intent import read_intent
from affidavit.contract.rules import Asker, Rule, resource_variable
from affidavit.contract.types import declared

seeded = settings(derandomize=True, max_examples=100, deadline=None, database=None)

KINDS = ("String", "Integer", "Boolean", "Quantity", "Set", "Object")
TYPES = declared([TypeSpec(name="thing", id_keys=["a", "b"], fields=[{"name": k, "type": k} for k in KINDS])])
ids = st.fixed_dictionaries({name: st.sampled_from(["", "x", "y", "z", "x y"]) for name in "abc"})


@pytest.mark.parametrize(
    ("kind", "one", "other", "same"),
    [
        ("Quantity", 8, "8", True),
        ("Quantity", 8, "8000m", True),
        ("Quantity", "1Gi", 1073741824, True),
        ("Quantity", "1e3", "1k", True),
        ("Quantity", "1E", "1e18", True),
        ("Quantity", 0.5, "500m", True),
        ("Quantity", "1G", "1Gi", False),
        ("Quantity", "NaN", "NaN", False),
        ("Quantity", True, 1, False),
        ("Integer", "-1", -1, True),
        ("Integer", 1.0, 1, True),
        ("Integer", True, 1, False),
        ("Boolean", "true", True, True),
        ("Boolean", 1, True, False),
        ("String", "Bob", "bob", False),
        ("Set", ["a", "b", "a"], ["b", "a"], True),
        ("Set", ["a"], ["a", "b"], False),
        ("Object", {"a": 1, "b": None}, {"a": 1.0}, True),
        ("Object", [1, 2], [2, 1], False),
    ],
)
def test_values_are_compared_by_type(kind, one, other, same):
    assert TYPES["thing"].same(kind, one, other) is same


def test_an_object_is_compared_only_in_what_a_change_mentions():
    shows = TYPES["thing"].shows
    observed = {"Object": {"kept": 1, "added": 2, "default": 3}}
    assert shows(observed, {"Object": {"added": 2}}, {"Object": {}})
    assert not shows(observed, {"Object": {"kept": 1}}, {"Object": {"kept": 1, "added": 2}})


@pytest.mark.parametrize(("text", "length"), [("90s", 90), ("1h30m", 5400), ("1.5h", 5400), ("250ms", 0.25)])
def test_durations(text, length):
    assert parse_duration(text) == length


@pytest.mark.parametrize("text", ["", "1y", "-1s", "1 h", "PT1H", "1h\n"])
def test_what_is_no_duration(text):
    with pytest.raises(ValueError, match="not a duration"):
        parse_duration(text)


@seeded
@given(st.integers(0, 10**13), st.integers(0, 10**8))
def test_times_survive_their_text(milliseconds, length):
    assert parse_time(format_time(milliseconds / 1000)) == milliseconds / 1000
    assert parse_duration(format_duration(length)) == length


@seeded
@given(st.lists(ids, max_size=60))
def test_compacting_loses_and_adds_nothing(identities):
    keys = [key_of("t", each) for pair in compact(identities) for each in combinations(*pair)]
    assert sorted(keys) == sorted({key_of("t", each) for each in identities})


def test_ten_thousand_like_changes_are_one_group():
    change = Change("Create")
    changes = {key_of("t", {"role": f"r{a}", "table": f"t{b}"}): change for a in range(100) for b in range(100)}
    assert len(group(changes, "seed")) == 1


@seeded
@given(st.lists(st.tuples(ids, st.sampled_from(["Create", "Delete"]), st.integers(0, 2)), max_size=30))
def test_changes_survive_their_stored_form(rows):
    changes = {key_of("t", each): Change(operation, after={"n": n} if n else {}) for each, operation, n in rows}
    assert dict(expand(ChangeGroup.model_validate(each) for each in group(changes, "seed"))) == changes


def test_the_order_of_expansion_is_fixed_because_records_count_by_it():
    assert [(each["a"], each["b"]) for each in combinations({}, {"b": ["2", "1"], "a": ["y", "x"]})] == [
        ("y", "2"),
        ("y", "1"),
        ("x", "2"),
        ("x", "1"),
    ]


@seeded
@given(st.sets(st.integers(0, 200)), st.lists(st.none() | st.text(min_size=1), max_size=9))
def test_a_record_keeps_positions_and_uids(positions, uids):
    assert unpack_positions(pack_positions(positions)) == positions
    assert unpack_uids(Record(started_at="", **pack_uids(uids))) == (uids if any(uids) else [])


@seeded
@given(st.dictionaries(st.sampled_from("abc"), st.text(st.characters(exclude_characters="\0"))))
def test_an_id_survives_its_key_and_is_shown_safely(identity):
    assert id_of(key_of("t", identity)) == identity
    assert show(key_of("t", identity)).isprintable()


def test_changes_are_ordered_by_entries_and_by_type():
    a, b, c = (key_of("t", {"n": name}) for name in "abc")
    changes = {a: Change("Create", depends_on=("first",)), b: Change("Create", entry="first"), c: Change("Create")}
    assert ordered(changes, {b: [c]}) == [c, b, a]
    contradicted = ordered(changes, {b: [a]})
    assert contradicted.index(b) < contradicted.index(a)


def test_children_of_long_names_stay_apart():
    one, other = (child_name("a" * 62 + last) for last in "xy")
    assert one != other and len(one) == 63


def thing(**entry):
    return {"type": "thing", "id": {"a": "1", "b": "2"}} | entry


@pytest.mark.parametrize(
    ("entries", "problem"),
    [
        ([thing(type="other")], "spec.resources[0].type: the system has no type other"),
        ([thing(id={"a": "1"})], "spec.resources[0].id: thing also needs b"),
        ([thing(forEach={"c": ["1"]})], "spec.resources[0].forEach.c: thing has no such id key"),
        ([thing(forEach={"a": ["1"]})], "spec.resources[0].forEach.a: is given in id too"),
        ([thing(id={"a": "\0", "b": ""})], "spec.resources[0].id: an id cannot contain the NUL"),
        ([thing(fields={"colour": 1})], "spec.resources[0].fields.colour: thing has no such field"),
        ([thing(fields={"Quantity": "many"})], 'spec.resources[0].fields.Quantity: "many" is not a quantity'),
        ([thing(fields={"Integer": 1}, ensure="Absent")], "spec.resources[0].fields: cannot go with ensure: Absent"),
        ([thing(), thing(ensure="Absent")], "spec.resources[1]: an earlier entry wants thing a=1 b=2 otherwise"),
        ([thing(dependsOn=["ghost"])], 'spec.resources[0].dependsOn: no entry is named "ghost"'),
        ([thing(name="x", dependsOn=["x"])], "spec.resources[0].dependsOn: a dependency cycle: x -> x"),
        (
            [thing(id={}, forEach={name: [str(n) for n in range(20_000)] for name in "ab"})],
            "spec.resources[0]: a DesiredState may name at most 20,000 resources",
        ),
    ],
)
def test_a_wrong_entry_is_named(entries, problem):
    (found,) = read_intent(DesiredSpec(system_ref={"name": "s"}, resources=entries), TYPES).problems
    assert str(found).startswith(problem)


@pytest.mark.parametrize(
    ("expression", "passes"),
    [
        ("resource.id.role.startsWith('c') && requester == 'rita'", True),
        ("resource.expiresAt < timestamp('2000-01-01T00:00:00Z') // a comment", True),
        ("has(resource.duration)", False),
        ("resource.fields.missing == 1", False),
        ("resource.id.role", False),
    ],
)
def test_a_rule_passes_only_when_it_is_true(expression, passes):
    resource = resource_variable("grant", {"role": "contractor"}, {}, expires_at=60.0)
    assert (Rule(expression).violation(resource, Asker("rita")) is None) is passes


def test_the_digest_is_of_the_stored_form():
    assert values.digest({"a": 8.0, "b": None, "c": ("x",)}) == values.digest({"c": ["x"], "a": 8})

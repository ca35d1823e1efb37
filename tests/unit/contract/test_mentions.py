"""A validation that reads what cannot exist is refused, and one that guards its reads is not."""

import random
import time

import pytest

from affidavit.api.system import TypeSpec
from affidavit.contract.rules import Asker, Rule, resource_variable
from affidavit.contract.types import ResourceType
from affidavit.simulator.manifests import desired, grant, policy, system
from affidavit.simulator.simulation import Simulation


def kind(name, id_keys, fields):
    return ResourceType(TypeSpec(name=name, id_keys=id_keys, fields=[{"name": each} for each in fields]))


KINDS = [kind("role", ["name"], ["login"]), kind("table-grant", ["role", "table"], ["grantable"])]


@pytest.mark.parametrize(
    ("expression", "named"),
    [
        ("resource.justification != ''", "there is no resource.justification; a resource has type, id"),
        ("size(resource['justification']) > 9", "resource.justification"),
        ("resource.id.tabel == 'a'", "no resource.id.tabel in role or table-grant; the id keys are name, role, table"),
        ("resource['id']['tabel'].startsWith('a')", "resource.id.tabel"),
        ("!resource.fields.logn", "the fields are login, grantable"),
        ("requester == 'root' || resource.fields.logn.deeper", "resource.fields.logn "),
        ("resource.type != 'role' || resource.id.table == 'a'", "resource.id.table in role;"),
        ("resource.type in ['role'] ? resource.id.table == 'a' : true", "resource.id.table in role;"),
        ("!has(resource.id.name) || resource.fields.grantable", "resource.fields.grantable in role;"),
        ("has(resource.justification)", "resource.justification"),
        ("'ticket' in resource.fields && resource.fields.ticket != ''", "resource.fields.ticket"),
        ("!has(resource.field.login)", "resource.field;"),
        ("['a', 'b'].exists(each, resource.id.tabel == each)", "resource.id.tabel"),
        ("resource.tags.all(resource, resource != '')", "resource.tags"),
        ("resource.type.matches('^r') && resource.id.tabel == 'a'", "resource.id.tabel"),
        ("resource.id.name.first == 'a'", "resource.id.name is not a map"),
        ("resource.duration.hours < 8", "resource.duration is not a map"),
        ("!has(resource.duration) || resource.duration <= '8h'", "write duration('...')"),
        ("resource.duration <= duration('1 day')", "'1 day' is not a duration"),
        ("resource.expiresAt < timestamp('2027-01-15')", "is not a timestamp"),
    ],
)
def test_what_cannot_exist_is_named(expression, named):
    with pytest.raises(ValueError) as refusal:
        Rule(expression, kinds=KINDS)
    assert named in str(refusal.value)


@pytest.mark.parametrize(
    "expression",
    [
        "false",
        "resource.id.table == 'a'",
        "!has(resource.justification)",
        "!has(resource.fields.ticket) || resource.fields.ticket != ''",
        "resource.fields.ticket != '' || !('ticket' in resource.fields)",
        "has(resource.id.table) ? resource.id.table == 'a' : resource.id.name == 'b'",
        "resource.type != 'server' || resource.id.region == 'eu'",
        "'server' == resource.type ? resource.id.region == 'eu' : true",
        "!resource.type.endsWith('-grant') || resource.id.role != 'root'",
        "!resource.type.matches('^s') || resource.id.region == 'eu'",
        "['server'].all(each, each != resource.type || resource.id.region == 'eu')",
        "(resource.type == 'server' ? 1 : 2) == 2 || resource.id.region == 'eu'",
        "resource.fields.all(name, name != 'cpu' || resource.fields.cpu < 8)",
        "resource.id.all(key, resource.id[key] != '')",
        "[{'size': 1}].all(resource, resource.size > 0)",
        "resource.fields.login.anything.below == 1",
        "requester != 'resource.justification' // resource.nothing",
        "resource.expiresAt < timestamp('2127-01-15T00:00:00Z') && resource.duration > duration('-1ns')",
    ],
)
@pytest.mark.parametrize("kinds", [KINDS, []], ids=["typed", "untyped"])
def test_a_guarded_read_is_valid(expression, kinds):
    assert Rule(expression, kinds=kinds).message == f"fails {expression}"


def test_nothing_is_refused_that_always_gives_an_answer_and_can_pass():
    """The library is the judge. Types and keys are such that every read of a missing one shows as an error."""
    chance = random.Random(13)
    paths = ["id.name", "id.table", "id.x", "fields.login", "fields.grantable", "fields.x", "x"]
    atoms = [f"has(resource.{each})" for each in paths] + [f"resource.{each} == 'a'" for each in paths]
    atoms += [f"resource.type == '{each}'" for each in ("role", "table-grant", "x")] + ["size(resource.id) == 1"]
    forms = ["({} && {})", "({} || {})", "!({})", "({} ? {} : {})", "[1].all(n, {})"]
    resources = [
        resource_variable(each.name, dict.fromkeys(each.id_keys, value), fields)
        for each in KINDS
        for value in "ab"
        for fields in ({}, dict.fromkeys(each.fields, "a"), dict.fromkeys(each.fields, "b"))
    ]

    def expression(depth):
        return chance.choice(forms).format(*(expression(depth - 1) for _ in "abc")) if depth else chance.choice(atoms)

    refused = 0
    for text in (expression(chance.choice([1, 2])) for _ in range(250)):
        judge = Rule("true", "no")
        judge._expression = text
        answers = {judge.evaluate(each, Asker()) for each in resources}
        try:
            Rule(text, kinds=KINDS)
        except ValueError:
            refused += 1
            assert None not in answers or answers - {None, "no"}, text
    assert 50 < refused < 200


@pytest.mark.parametrize(("seconds", "passes"), [(9 * 86400, True), (9 * 86400 + 1, False)])
def test_a_written_duration_may_have_days_and_other_text_is_left_alone(seconds, passes):
    rule = Rule("""requester == "duration('2d')" && r'\\d' != '' && resource.duration <= duration( '1w2d' )""")
    assert (rule.violation(resource_variable("a", {}, {}, duration=seconds), Asker("duration('2d')")) is None) == passes


def test_the_check_costs_no_more_for_many_types():
    def cost(kinds):
        began = time.process_time()
        for _ in range(5):
            Rule(" || ".join(f"resource.id.k{n % len(kinds)} > ''" for n in range(150)), kinds=kinds)
        return time.process_time() - began

    few, many = ([kind(f"t{n}", [f"k{n}"], []) for n in range(count)] for count in (2, 64))
    assert min(cost(many), cost(many)) < 4 * min(cost(few), cost(few))


def test_such_a_policy_is_invalid_grants_nothing_and_its_terms_end_on_time():
    sim = Simulation()
    sim.apply(system(), policy(), desired("audit", "orders", duration="2m"))
    sim.settle()
    sim.apply(policy(validations=[{"expression": "resource.id.nmae != 'x'"}]), desired("next", "invoices"))
    sim.advance(100)
    assert sim.condition("ChangePolicy", "grants", "Ready") == ("False", "Invalid")
    assert "resource.id.nmae" in sim.get("ChangePolicy", "grants")["status"]["conditions"][0]["message"]
    assert sim.condition("DesiredState", "next", "Ready") == ("False", "PolicyInvalid")
    assert sim.outside.things.keys() == {grant("orders")}
    sim.advance(20, settle=False)
    assert not sim.outside.things


@pytest.mark.parametrize(
    "expression",
    [
        "true",
        "resource.id.role == 'a'",
        "resource['id']['table'] == 'x' || resource.duration < duration('1h')",
        "has(resource.expiresAt) && resource.id.all(key, resource.id[key] != 'y')",
        "size(resource.id) == 2 && 'table' in resource.id && resource.fields.login",
        "[resource].all(each, each.id.table == 'x' && each.ensure == 'Present')",
        "resource[resource.type == 'a' ? 'id' : 'fields'].table == 'x'",
    ],
)
def test_leaving_out_what_a_rule_does_not_read_changes_no_verdict(expression):
    rule, resource = Rule(expression), resource_variable("a", {}, {"login": True}, expires_at=2e9)
    ids = [{"role": role, "table": table} for role in "ab" for table in "xy"] + [{"role": "a"}]
    assert rule.violations(resource, ids, Asker()) == [rule.violation(resource | {"id": each}, Asker()) for each in ids]

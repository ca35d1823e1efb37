"""CEL is refused before it runs if it could take too long or too much memory, and long validations delay no expiry."""

import pytest

from affidavit.contract.rules import MAX_TOTAL_STEPS, Asker, Rule, shape_for
from affidavit.contract.work import finish
from affidavit.core import reconcile
from affidavit.simulator.manifests import TYPE, desired, grant, policy
from tests.unit.core.planning.test_endings import message, start
from tests.unit.core.test_delays import removed_at

TWENTY = str(list(range(20)))
ITERATIONS_8000 = f"{TWENTY}.all(a, {TWENTY}.all(b, {TWENTY}.all(c, a + b + c >= 0)))"
TENFOLD = ".replace('a', 'aaaaaaaaaa')"


def many(count):
    return {"type": TYPE, "id": {}, "forEach": {"name": [f"many-{n}" for n in range(count)]}}


@pytest.mark.parametrize(
    "expression",
    [
        f"'a'{TENFOLD * 9}.size() > 0",
        f"requester{TENFOLD * 9}.size() > 0",
        "['aaaaaaaa']" + ".map(s, s + s + s + s + s + s + s + s)" * 9 + ".size() > 0",
        "[[1]]" + ".map(l, l + l + l + l + l + l + l + l)" * 9 + ".size() > 0",
        f"'a'{TENFOLD * 4}.split('').join('a'{TENFOLD * 4}).size() > 0",
        f"'a'{TENFOLD * 6}.matches('(a{{1000}}){{100}}')",
    ],
)
def test_an_expression_that_is_too_costly_whatever_the_resource_does_not_compile(expression):
    with pytest.raises(ValueError, match="past the budget"):
        Rule(expression)


def test_an_expression_that_is_too_costly_for_one_resource_is_not_true_of_it():
    rule = Rule("resource.fields.text.replace('a', resource.fields.text).size() > 0", "no")
    assert rule.violation({"fields": {"text": "a" * 10}}, Asker()) is None
    assert "more than 32 MiB" in rule.violation({"fields": {"text": "a" * 100_000}}, Asker())


@pytest.mark.parametrize(
    "expression",
    [
        "resource.id.name.matches('^[a-z][a-z0-9_-]{0,62}$')",
        "!has(resource.fields.level) || resource.fields.level in ['read', 'write']",
        "resource.id.name.split('-').all(part, part.size() < 20) && !requester.lowerAscii().endsWith('@example.org')",
    ],
)
def test_ordinary_rules_fit_the_budget_for_the_largest_desired_state(expression):
    shape = shape_for({"type": TYPE, "fields": {"level": "read"}}, [{"name": "many-1"}])
    assert 3 * 20_000 * finish(Rule(expression).cost(shape, Asker("alice"))) < MAX_TOTAL_STEPS


def test_validations_past_the_budget_are_refused_and_the_claims_still_shelter():
    sim = start(policy(prune="Auto", pruneAfter="0s"), desired("big", "many-0"))
    costly = policy(prune="Auto", pruneAfter="0s", validations=[{"expression": ITERATIONS_8000}])
    sim.apply(desired("big", many(10_000)), costly)
    sim.advance(30)
    assert sim.condition("DesiredState", "big", "Ready") == ("False", "Invalid")
    assert "validations[0] of policy grants" in message(sim, "DesiredState", "big", "Ready")
    assert list(sim.outside.things) == [grant("many-0")]


def test_validations_that_take_many_passes_delay_no_expiry_and_allow_nothing_meanwhile(monkeypatch):
    monkeypatch.setattr(reconcile, "_VALIDATION_STEPS", 1)
    sim = start(policy(validations=[{"expression": "!resource.id.name.startsWith('many')"}]))
    end = int(sim.now + 20)
    sim.apply(desired("d", "a", expiresAt=sim.time_in(20)))
    sim.advance(end - sim.now - 0.1, settle=False)
    sim.apply(desired("big", many(1000)))
    sim.advance(0.7, settle=False)
    assert sim.operator.store.system("shop").desired_states.validating and removed_at(sim) < end + 0.6
    sim.advance(10)
    assert sim.condition("DesiredState", "big", "Ready") == ("False", "PolicyViolation") and not sim.outside.things

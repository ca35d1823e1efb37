"""Whatever befalls a watch or a list, the same process goes on to end terms."""

import pytest

from tests.support.fleet import AUTO
from tests.support.local_operator import HOME, LocalOperator, Terms, chart
from tests.support.waiting import wait_for

# Watches are renewed after a sixth of this, which is how long silence takes to be noticed.
PATIENT = ["--stall-timeout=18s"]


@pytest.fixture(scope="module")
def running(api):
    with Terms() as terms, LocalOperator(api, terms.ns, args=PATIENT) as operator:
        terms.begin()
        # Enough for a list to have a second page.
        for n in range(101):
            terms.ns.create(terms.desire(f"other-{n}") | {"spec": {"systemRef": {"name": "other"}, "resources": []}})
        yield terms, operator


@pytest.fixture
def terms(running):
    return running[0]


@pytest.fixture
def operator(running):
    yield running[1]
    running[1].relay.heal()
    print(running[1].log()[-4000:])
    assert running[1].process.poll() is None


def wait_fired(*faults):
    wait_for(lambda: all(each.fired >= each.times for each in faults), timeout=30, what="the faults to strike")


@pytest.mark.parametrize("how", [504, 410, "garble", "truncate", "end", "hang"])
def test_a_watch_that_breaks_is_replaced(terms, operator, how):
    name = terms.open()
    wait_fired(operator.relay.fail(how, "stream", "desiredstates"))
    terms.withdraw(name)
    terms.wait_ended(name)


def test_every_kinds_watch_is_replaced(terms, operator):
    plurals = {plural for verb, plural, _ in operator.relay.requests if verb == "watch"}
    assert {"proposals", "observations", "pods", "deployments"} <= plurals
    wait_fired(*(operator.relay.fail(500, "stream", plural) for plural in plurals))
    name = terms.open()
    terms.withdraw(name)
    terms.wait_ended(name)


@pytest.mark.parametrize(
    ("how", "verbs"),
    [(410, "continue"), (500, "continue"), ("empty", "list"), (401, "list"), (403, "list"), (404, "watch")],
)
def test_a_list_that_fails_ends_no_term_and_is_made_again(terms, operator, how, verbs):
    name = terms.open()
    fault = operator.relay.fail(how, verbs, "desiredstates", times=1 if how == 410 else 2)
    operator.relay.fail(410, "stream", "desiredstates")
    wait_fired(fault)
    terms.wait_reads(1)
    assert not terms.expiries(name)

    terms.withdraw(name)
    terms.wait_ended(name)


def test_a_list_that_always_outlasts_its_token_is_made_in_one_piece(terms, operator):
    name = terms.open()
    fault = operator.relay.fail(410, "continue", "desiredstates", times=None)
    operator.relay.fail(410, "stream", "desiredstates")
    wait_for(lambda: fault.fired, what="a second page to be asked for")
    terms.withdraw(name)
    terms.wait_ended(name)


def test_a_404_that_names_no_object_is_not_read_as_gone(terms, operator):
    name = terms.open()
    fault = operator.relay.fail(404, "write get", "proposals", times=None)
    terms.withdraw(name)
    wait_for(lambda: fault.fired >= 6, timeout=15, what="requests for the Proposal to fail")
    fault.lift()
    terms.wait_ended(name)


def test_a_crd_may_be_reinstalled(terms, operator):
    name = terms.open()
    (crd,) = [each for each in chart("CustomResourceDefinition") if each["spec"]["names"]["kind"] == "Approval"]
    HOME.delete(crd["kind"], crd["metadata"]["name"])
    HOME.wait_gone(crd["kind"], crd["metadata"]["name"])
    try:
        wait_for(lambda: any("approvals: 404" in each for each in operator.messages()), timeout=15, what="a 404")
    finally:
        HOME.apply(crd)
    wait_for(lambda: any(each.endswith("approvals again") for each in operator.messages()[-3:]), timeout=20)
    terms.withdraw(name)
    terms.wait_ended(name)


def test_nothing_is_pruned_while_desired_states_cannot_be_listed(api):
    with Terms() as terms, LocalOperator(api, terms.ns) as operator:
        fault = operator.relay.fail(404, "list", "desiredstates", times=None)
        terms.servers |= {"wanted": {"cpu": 1}, "stray": {"cpu": 1}}
        pruning = terms.policy(AUTO | {"prune": "Auto"}, pruneAfter="0s")
        terms.ns.apply(terms.system(), pruning, terms.desire("wanted"), terms.observation())
        wait_for(lambda: fault.fired >= 4, what="several lists to fail")
        status, text = operator.probe("readyz")
        assert status == 503 and "desiredstates" in text
        assert not terms.ns.list("Proposal")

        fault.lift()
        (proposal,) = wait_for(lambda: terms.ns.list("Proposal"), what="a Prune")
        assert "stray" in str(proposal["spec"]["changes"]) and "wanted" not in str(proposal["spec"]["changes"])

"""What must not keep a term from ending: slow requests, large judgements and rare reads."""

import pytest

from affidavit.api import names
from affidavit.core.model.effects import Create, Fetch
from affidavit.core.reconcile import reconcile
from affidavit.simulator.manifests import SYSTEM, TYPE, desired, manifest, policy, system
from affidavit.simulator.simulation import Simulation
from tests.unit.core.planning.test_decisions import play, present

SLOW = 15


def slow_down(monkeypatch, sim, matches):
    """Requests that match reach the server late. Returns them, each with the time at which it was sent."""
    arrive, sent = sim.operator._arrive, []

    def late(*details):
        if not matches(details[-1]):
            return arrive(*details)
        sent.append((sim.now, details[-1]))
        return sim.timeline.after(SLOW, arrive, *details)

    monkeypatch.setattr(sim.operator, "_arrive", late)
    return sent


def removed_at(sim):
    (removal,) = [each for each in sim.outside.log if each.change.operation == "Delete"]
    return removal.at


@pytest.mark.parametrize("others", [1, 100])
def test_slow_writes_do_not_delay_an_expiry_and_do_not_pile_up(monkeypatch, others):
    sim = play(policy(), policy("reported", mode="Report", glob="other-*", priority=1))
    end = int(sim.now + 20)
    sim.apply(desired("d", "a", expiresAt=sim.time_in(20)))
    sim.advance(15)
    sent = slow_down(monkeypatch, sim, lambda request: getattr(request, "kind", "") == "Finding")
    passes = sim.operator.passes
    sim.apply(*(desired(f"other-{n}", f"other-{n}") for n in range(others)))
    sim.advance(SLOW - 1, settle=False)

    assert not present(sim) and removed_at(sim) < end + 5
    assert 0 < len(sent) == len({request.name for _, request in sent}) <= 16
    assert sim.operator.passes - passes < 100

    monkeypatch.undo()
    sim.advance(SLOW)
    assert sim.findings().keys() == {(f"other-{n}", "Missing") for n in range(others)}


@pytest.mark.parametrize(("size", "first"), [(10, {"d", "other"}), (2000, {"d"})])
def test_a_large_desired_state_gives_way_to_an_expiry_but_not_for_ever(size, first):
    sim = play(policy(), policy("reported", mode="Report", glob="other-*", priority=1))
    end = int(sim.now + 20)
    sim.apply(desired("d", "a", expiresAt=sim.time_in(20)))
    sim.advance(10)
    sim.apply(desired("other", {"type": TYPE, "id": {}, "forEach": {"name": [f"other-{n}" for n in range(size)]}}))
    store = sim.operator.store
    store.put(sim.get("DesiredState", "other"))

    def served(now):
        """For whom a pass would create something. Nothing is carried out, so the expiry stays urgent."""
        effects = [each for step in reconcile(store.system(SYSTEM), now).steps for each in step.effects]
        created = (each.body for each in effects if isinstance(each, Create) and each.kind != "Job")
        return {body["metadata"]["labels"][names.DESIRED_STATE] for body in created}

    assert served(end) == first
    assert served(end + 3) == {"d", "other"}


def test_waiting_for_the_runners_scripts_is_not_busy(monkeypatch):
    sim = Simulation()
    sent = slow_down(monkeypatch, sim, lambda request: request == Fetch("ConfigMap", "scripts"))
    scripts = manifest("ConfigMap", "scripts", {}) | {"data": {"apply": "true"}}
    sim.apply(scripts, system(runner={"command": ["apply"], "configMapRef": {"name": "scripts"}}), policy())
    sim.advance(SLOW - 1, settle=False)
    assert len(sent) == 1 and sim.operator.passes < 50


@pytest.mark.parametrize("withdrawn", [False, True])
def test_an_ended_term_asks_a_stale_source_to_read(withdrawn):
    sim = play(system(source={"interval": "1h"}), policy(), desired("d", "a", duration="20m" if withdrawn else "5m"))
    sim.advance(290)
    assert present(sim) and ("grants", "Stale") in sim.findings()
    if withdrawn:
        sim.delete("DesiredState", "d")
    sim.advance(15)
    assert not present(sim)


def test_a_term_that_ends_after_a_failed_read_asks_for_another():
    rules = policy(evidence={"sources": ["catalog"], "maxAge": "2h"})
    sim = play(system(source={"interval": "1h"}), rules, desired("d", "a", duration="1m"))
    sim.chance.force("failed-read")
    sim.read_now()
    sim.advance(65)
    assert sim.chance.count("failed-read") == 1 and not present(sim)

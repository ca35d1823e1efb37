"""AccessRequests under faults, judged by the outside system's log and by the secret that really works there."""

from collections import Counter

import pytest

from affidavit.api.times import parse_time
from affidavit.contract.types import ResourceType
from affidavit.core.planning import sealed
from affidavit.core.requests import tending
from affidavit.simulator.manifests import access_request, entry, grant, offer, policy, system
from affidavit.simulator.simulation import BACKED_UP, Simulation
from affidavit.simulator.types import types_with

TERM = 1800
FAULTS = {"crash-before-write": 0.03, "crash-after-write": 0.03, "lost-reply": 0.1, "server-error": 0.08}
FAULTS |= {"stale-cache": 0.08, "lost-events": 0.06, "slow-list": 0.7, "runner-dies": 0.3, "second-pod": 0.5}


def counter(seed=0, *, reseals=True, mode="Auto"):
    sim = Simulation(seed, types_of=types_with(may_respell=False, reseals=reseals))
    modes = {"create": mode, "update": "Auto"}
    sim.apply(system(source={"interval": "60s"}), policy(modes=modes), offer())
    sim.settle()
    return sim


def ask(sim, name="inc-42", **spec):
    sim.apply(access_request(name, duration=f"{TERM}s", **spec))


def status(sim, name="inc-42"):
    return sim.get("AccessRequest", name).get("status", {})


def logins_made(sim):
    return Counter(each.key for each in sim.outside.log if "jit_" in each.key and each.after and not each.before)


def has_working_secret(sim, name="inc-42"):
    return status(sim, name).get("sealedSecret") == sim.outside.secrets[grant(status(sim, name)["login"])][-1]


def lose_the_first_report(sim):
    def die_once_the_login_exists(_):
        sim.outside.watchers.clear()
        sim.timeline.after(0.001, sim.kubelet.runners[-1].kill)

    sim.outside.watchers.append(die_once_the_login_exists)


def test_a_lost_report_gets_the_same_login_a_new_secret_and_no_more_time():
    sim = counter()
    lose_the_first_report(sim)
    ask(sim)
    sim.advance(300)
    ((login, times),) = logins_made(sim).items()
    assert status(sim)["phase"] == "Granted" and times == 1
    assert len(sim.outside.secrets[login]) == 2 and has_working_secret(sim)
    sim.advance(sim.outside.log[0].at + TERM + 2 - sim.now)
    assert not sim.outside.things


def test_without_a_new_secret_the_requester_would_have_a_login_and_no_way_in(monkeypatch):
    monkeypatch.setattr(sealed, "_lacks_secret", lambda _: False)
    sim = counter()
    lose_the_first_report(sim)
    ask(sim)
    sim.advance(300)
    assert status(sim)["phase"] == "Granted" and not has_working_secret(sim)


def test_where_a_secret_cannot_be_set_anew_the_requester_is_told_and_gets_nothing_more():
    sim = counter(reseals=False)
    lose_the_first_report(sim)
    ask(sim)
    sim.advance(300)
    assert sim.condition("AccessRequest", "inc-42", "Stalled") == ("True", "SecretLost")
    assert grant("orders") not in sim.outside.things
    sim.delete("AccessRequest", "inc-42")
    sim.advance(10)
    assert not sim.outside.things


def test_a_login_that_somebody_else_made_gets_no_secret_and_no_grant():
    sim = counter(mode="Approve")
    ask(sim)
    sim.settle()
    sim.outside.put(login := grant(status(sim)["login"]))
    sim.advance(90)
    assert sim.condition("AccessRequest", "inc-42", "Stalled") == ("True", "LoginTaken")
    assert list(sim.outside.things) == [login] and not sim.outside.secrets


@pytest.mark.parametrize("order", [BACKED_UP, BACKED_UP[::-1]], ids=["requests last", "requests first"])
@pytest.mark.parametrize("pause", [0, 3])
def test_a_restored_request_keeps_its_end(order, pause):
    sim = counter()
    ask(sim)
    sim.advance(600)
    end = parse_time(status(sim)["expiresAt"])
    sim.restore(order, pause=pause)
    sim.advance(end - 10 - sim.now)
    assert grant("orders") in sim.outside.things
    sim.advance(15)
    assert not sim.outside.things
    sim.advance(600)
    assert sum(logins_made(sim).values()) == 1 and status(sim)["phase"] in ("Ended", "Refused")


def restored_after_its_end():
    sim = counter()
    ask(sim)
    sim.advance(TERM + 60)
    assert status(sim)["phase"] == "Ended"
    sim.restore()
    sim.advance(600)
    return sim


def test_a_request_that_is_restored_after_its_end_grants_nothing():
    sim = restored_after_its_end()
    assert not sim.outside.things and sim.condition("AccessRequest", "inc-42", "Stalled") == ("True", "Restored")


def test_without_its_first_uid_it_would_be_granted_again(monkeypatch):
    monkeypatch.setattr(tending.AccessRequest, "first_uid", property(lambda request: request.metadata.uid))
    assert grant("orders") in restored_after_its_end().outside.things


def test_a_request_that_waited_for_approval_is_not_granted_after_a_restore():
    sim = counter(mode="Approve")
    ask(sim)
    sim.settle()
    sim.restore()
    sim.advance(600)
    assert status(sim)["phase"] == "Refused" and not sim.proposals(phase="Pending") and not sim.outside.log


@pytest.mark.parametrize("seen", [True, False], ids=["operator up", "operator down"])
def test_a_deleted_namespace_ends_its_own_access_and_no_other(seen):
    sim = counter()
    ask(sim)
    ask(sim, "inc-43", namespace="billing", parameters={"tables": "invoices"})
    sim.advance(30)
    assert len(sim.outside.things) == 4
    if not seen:
        sim.operator.stop()
    sim.delete("AccessRequest", "inc-42")
    if not seen:
        sim.operator.start()
    sim.advance(10)
    assert set(sim.outside.things) == {grant("invoices"), grant(status(sim, "inc-43")["login"])}


def test_a_request_keeps_the_offer_as_it_was_and_gets_no_more_time_of_what_is_no_longer_offered():
    sim = counter()
    ask(sim)
    sim.advance(30)
    before = set(sim.outside.things)
    sim.apply(offer(resources=[entry("{login}", sealed=True), entry("salaries")]))
    sim.patch("AccessRequest", "inc-42", {"spec": {"duration": "2h"}})
    sim.advance(30)
    assert set(sim.outside.things) == before
    assert sim.condition("AccessRequest", "inc-42", "Extended") == ("False", "OfferChanged")
    sim.advance(TERM)
    assert not sim.outside.things


def play(seed):
    """Asks under faults, meets one mishap at any moment, and returns the mishap with the faults that fired."""
    sim = counter(seed)
    random = sim.chance.random
    sim.chance.rates = {fault: rate for fault, rate in FAULTS.items() if random.random() < 0.5}
    ask(sim)
    mishap = random.choice(("nothing", "restore", "delete", "extend"))
    sim.advance(sim.chance.span(0.01, 60), settle=False)
    if mishap == "restore":
        sim.restore(random.sample(BACKED_UP, len(BACKED_UP)), pause=random.choice((0, 2)))
    elif mishap == "delete":
        sim.delete("AccessRequest", "inc-42")
    elif mishap == "extend":
        sim.patch("AccessRequest", "inc-42", {"spec": {"duration": f"{TERM + 300}s"}})
    sim.advance(60, settle=False)
    sim.chance.calm()
    for _ in range(8):
        sim.advance(90, settle=False)
        for each in sim.proposals(phase="Pending"):
            sim.approve(each)

    if mishap == "delete":
        assert not sim.outside.things and not sim.all("DesiredState"), seed
    elif mishap != "restore":
        assert status(sim)["phase"] == "Granted" and has_working_secret(sim), seed
        assert grant("orders") in sim.outside.things, seed
    began = min((each.at for each in sim.outside.log), default=sim.now)
    sim.advance(max(0, began + TERM + 300 * (mishap == "extend") + 5 - sim.now), settle=False)
    assert not sim.outside.things and sum(logins_made(sim).values()) <= 1, seed
    return [mishap, *(fault for _, fault in sim.chance.fired)]


def test_under_faults_a_request_gets_one_login_whose_secret_works_and_which_goes_on_time():
    reached = {each for seed in range(60) for each in play(seed)}
    assert reached >= {*FAULTS, "restore", "delete", "extend"}


@pytest.mark.parametrize(("short", "most"), [(True, 4), (False, 1)])
def test_logins_share_a_pod_only_as_far_as_its_report_holds_their_secrets(short, most, monkeypatch):
    monkeypatch.setattr(ResourceType, "short_secret", short)
    sim = Simulation(types_of=types_with(may_respell=False))
    sim.apply(system(driver="http", runner={"concurrency": 1}), policy())
    sim.apply(offer(parameters=[], resources=[entry("{login}", sealed=True)]))
    sim.settle()
    requests = [f"inc-{number}" for number in range(9)]
    for name in requests:
        ask(sim, name)
    sim.settle()
    assert all(has_working_secret(sim, name) for name in requests)
    pods = Counter(raw["status"]["execution"]["pod"] for raw in sim.proposals(action="Apply", phase="Verified"))
    assert max(pods.values()) == most

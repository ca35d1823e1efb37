import pytest
from click.shell_completion import ShellComplete

from affidavit.cli import asking, connection
from affidavit.cli.main import main
from affidavit.simulator.manifests import grant, offer, policy, system
from affidavit.simulator.server import NAMESPACE

OFFER = f"{NAMESPACE}/read"


@pytest.fixture(autouse=True)
def offered(sim, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    sim.apply(system(), policy(), offer())
    sim.settle()


def test_ask_list_extend_and_withdraw(sim, affidavit, tmp_path):
    assert "tables=orders,invoices" in affidavit("offers", "-n", NAMESPACE)
    name = affidavit("request", OFFER, "--set", "tables=orders,invoices", "--wait", data=True)["name"]
    assert {grant("orders"), grant("invoices")} < sim.outside.things.keys()
    assert (tmp_path / "affidavit/key.txt").stat().st_mode & 0o777 == 0o600
    assert "59m" in affidavit("requests") and name not in affidavit("requests", "--as", "bob")
    assert "that is 1h already" in affidavit("extend", name, "--for", "30m", exits=4)
    affidavit("extend", name, "--for", "2h")
    sim.advance(7000)
    assert grant("orders") in sim.outside.things
    affidavit("withdraw", name, "--wait")
    assert not sim.outside.things


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ((f"{NAMESPACE}/raed",), "read"),
        ((OFFER, "--set", "tables=salaries"), "any of orders, invoices"),
        ((OFFER, "--set", "table=orders"), "it has tables"),
        ((OFFER, "--for", "1d"), "at most 8h"),
        ((OFFER, "--recipient", "ssh-ed25519 AAAA"), "an age public key"),
    ],
)
def test_bad_input_is_refused_before_anything_is_stored(sim, affidavit, words, said):
    assert said in affidavit("request", *words, exits=4)
    assert not sim.all("AccessRequest")


def test_a_request_that_a_command_made_is_tidied_away_an_hour_after_its_end(sim, affidavit):
    affidavit("request", OFFER, "--for", "1m", "--wait")
    sim.advance(3500)
    assert "Ended" in affidavit("requests")
    sim.advance(200)
    assert not sim.all("AccessRequest") and not sim.all("DesiredState")


@pytest.mark.parametrize(
    ("words", "begun", "completed"),
    [
        (["connect"], f"{NAMESPACE}/", [OFFER]),
        (["connect", OFFER, "--set"], "ta", ["tables=orders", "tables=invoices"]),
        (["request", OFFER, "--set"], "tables=orders,i", ["tables=orders,invoices"]),
    ],
)
def test_completion_knows_offers_and_their_values(affidavit, monkeypatch, words, begun, completed):
    affidavit("offers", "-n", NAMESPACE)
    monkeypatch.setattr(asking, "connect", connection.connect)
    found = ShellComplete(main, {}, "affidavit", "").get_completions(words, begun)
    assert [each.value for each in found] == completed

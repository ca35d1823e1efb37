"""`report --role` and `--table`."""

import json

import pytest
from click.testing import CliRunner

from affidavit.cli.main import main
from affidavit.report.focus import Focus
from affidavit.simulator.manifests import desired, policy, system
from affidavit.simulator.simulation import Simulation
from tests.support.access import command
from tests.support.observing import audited

KEYS = ["database", "schema", "table", "role"]


def access(name, tables, roles, **spec):
    each = {"table": tables, "role": roles}
    return desired(name, {"type": "grant", "id": {"database": "shop", "schema": "public"}, "forEach": each}, **spec)


@pytest.fixture
def history(monkeypatch):
    sim = Simulation()
    stream = audited(monkeypatch, sim)
    types = [{"name": "grant", "idKeys": KEYS, "idempotent": True}]
    sim.apply(system(types=types), policy(mode="Approve", match=[{"type": "grant"}]))
    sim.apply(access("audit", ["orders", "a.b"], ["carol", "dave"], duration="1m"))
    sim.advance(30)
    sim.approve(sim.proposal())
    sim.advance(120)
    sim.apply(access("waiting", ["orders"], ["erin"]))
    sim.advance(30)
    kinds = ("ExternalSystem", "ChangePolicy", "DesiredState", "Observation", "Proposal", "Approval", "Finding")
    return stream.getvalue(), [each for kind in kinds for each in sim.all(kind)]


def test_every_part_of_the_report_is_narrowed(history, monkeypatch):
    def narrowed(*args):
        found = json.loads(command(monkeypatch, history[1], "report", "-o", "json", *args))
        rows = sorted(
            (each["id"]["role"], each["id"]["table"]) for each in found["changes"] if each["operation"] == "Create"
        )
        return rows, [each["desiredState"] for each in found["requests"]], found

    assert narrowed("--role", "carol")[:2] == ([("carol", "a.b"), ("carol", "orders")], [])
    assert narrowed("--table", "shop.public.orders")[:2] == ([("carol", "orders"), ("dave", "orders")], ["waiting"])
    assert narrowed("--table", 'public."a.b"', "--role", "dave")[:2] == ([("dave", "a.b")], [])
    assert narrowed("--table", "other.orders")[:2] == ([], [])
    assert "erin" in json.dumps(narrowed()[2]["findings"]) and "erin" in json.dumps(narrowed()[2]["comparisons"])
    assert "erin" not in json.dumps(narrowed("--role", "carol")[2])
    page = command(monkeypatch, history[1], "report", "-o", "html", "--role", "carol", "--table", "orders")
    assert "Only what names the role carol and the table orders" in page and "dave" not in page


@pytest.mark.parametrize(
    ("args", "status", "says"),
    [
        (["--role", "carlo"], 0, "no record names the role carlo; did you mean carol?"),
        (["--table", "public.ordres"], 0, "did you mean public.orders?"),
        (["--role", "carol"], 0, "memberships are not followed"),
        (["--role", ""], 2, "give one name"),
        (["--role", "a", "--role", "b"], 2, "give one name"),
        (["--table", "a.b.c.d"], 2, "more parts"),
        (["--table", 'a"b'], 2, "stray quote"),
    ],
)
def test_mistakes_are_told(history, args, status, says):
    done = CliRunner().invoke(main, ["report", "--offline", "--stream", "-", *args], input=history[0])
    assert (done.exit_code, says in done.stderr) == (status, True), done.output


@pytest.mark.parametrize(
    ("type_name", "identity", "covered"),
    [
        ("column-grant", {"schema": "public", "table": "orders", "column": "id"}, True),
        ("all-tables-grant", {"schema": "public"}, True),
        ("all-tables-grant", {"schema": "hr"}, False),
        ("default-grant", {"schema": "", "objects": "tables"}, True),
        ("default-grant", {"schema": "public", "objects": "functions"}, False),
        ("schema-grant", {"schema": "public"}, False),
    ],
)
def test_a_table_is_covered_by_what_is_on_all_tables(type_name, identity, covered):
    assert Focus(table=("shop", "public", "orders")).covers(type_name, {"database": "shop"} | identity) is covered

"""who-can, what-can and what a change opens, from a read of one real server."""

import copy
import json
import re

import pytest

from affidavit.cli.access import opened
from affidavit.contract.changes import Change
from affidavit.contract.dotted import quoted
from affidavit.service.access.questions import Opener
from affidavit.service.cluster import Cluster
from tests.drivers.postgres.site import CREATE, Site, default, grant, membership, role, table
from tests.support.access import client_of, command, observation, stored

ODD = 'x"y.\x1b[2J\n'
SETUP = f"""
    CREATE ROLE analysts; CREATE ROLE staff; CREATE ROLE erin LOGIN NOINHERIT; CREATE ROLE root SUPERUSER;
    CREATE ROLE ops IN ROLE root; CREATE ROLE rds_backup LOGIN IN ROLE pg_read_all_data;
    CREATE ROLE frank LOGIN VALID UNTIL '2020-01-01'; CREATE ROLE {quoted(ODD)} LOGIN;
    GRANT analysts TO staff; GRANT staff TO carol, erin;
    CREATE SCHEMA hr AUTHORIZATION shop_owner; SET ROLE shop_owner;
    CREATE TABLE hr.pay (id int); CREATE TABLE {quoted(ODD)} (id int); CREATE VIEW totals AS SELECT total FROM orders;
    CREATE VIEW sums AS SELECT sum(total) FROM totals;
    GRANT SELECT ON orders TO analysts, carol; GRANT SELECT (id, total) ON orders TO frank;
    GRANT SELECT ON hr.pay TO analysts, frank; GRANT SELECT ON {quoted(ODD)} TO {quoted(ODD)};
    ALTER TABLE invoices ENABLE ROW LEVEL SECURITY; GRANT INSERT ON invoices TO PUBLIC"""
ORDERS = "who-can", "shop", "SELECT", "shop.public.orders"


class Shop:
    def __init__(self, site):
        site.sql(SETUP)
        site.add_database("depot")
        assert not site.apply({grant("all-tables", "dave"): CREATE, default("erin"): CREATE})
        site.own("CREATE TABLE later (id int)")
        self.version, self.reading = site.version, site.driver.read()
        self.of_depot = site.configured(databases=["depot"]).read()
        self.spec = site.driver.spec.dump()

    def objects(self, *others, sources=("catalog",)):
        system = stored("ExternalSystem", "shop", self.spec | {"sources": [{"name": each} for each in sources]})
        return [system, *(others or [observation(self.reading)])]


@pytest.fixture(scope="module")
def shop(server):
    site = Site(server)
    try:
        return Shop(site)
    finally:
        site.clear()


@pytest.fixture
def ask(shop, monkeypatch):
    def run(*args, objects=None, data=False, **rest):
        printed = command(monkeypatch, objects or shop.objects(), *args, *["-o", "json"] * data, **rest)
        return json.loads(printed) if data else re.sub(" {2,}", " | ", printed)

    return run


def ways(answer, part="principals"):
    return {each["name"]: [(p["kind"], p["via"], p["setRole"]) for p in each["paths"]] for each in answer[part]}


def test_everyone_is_named_with_each_path(ask):
    found = ways(ask(*ORDERS, data=True))
    assert found.pop("affidavit_writer")[0][:2] == ("ownership", ["shop_owner"])
    assert found == {
        "analysts": [("grant", [], None)],
        "staff": [("grant", ["analysts"], None)],
        "carol": [("grant", [], None), ("grant", ["staff", "analysts"], None)],
        "erin": [("grant", ["staff", "analysts"], "staff")],
        "dave": [("all-tables-grant", [], None)],
        "frank": [("column-grant", [], None)] * 2,
        "rds_backup": [("predefined-role", ["pg_read_all_data"], None)],
        "shop_owner": [("ownership", [], None)],
        "ops": [("superuser", ["root"], "root")],
        "root": [("superuser", [], None)],
        "postgres": [("superuser", [], None)],
    }
    text = ask("who-can", "externalsystem/shop", "select", 'shop."public".orders')
    assert "erin | yes | SET ROLE staff, member of analysts, granted to analysts | unmanaged\n" in text
    assert "frank | yes | granted to frank on columns id, total | unmanaged | its password has expired" in text
    assert "reached through shop.public.totals and shop.public.sums" in text and "SECURITY DEFINER" in text
    assert re.search(r"Evidence: source catalog, read \S+ \(\ds ago\)\nThe evidence is complete", text)


def test_those_who_cannot_reach_the_table_are_apart(ask):
    answer = ask("who-can", "shop", "SELECT", "shop.hr.pay", data=True)
    assert ways(answer, "blocked").keys() == {"analysts", "staff", "carol", "erin", "frank"}
    assert all(each["lacks"] == ["USAGE on schema hr"] for each in answer["blocked"])
    assert "carol" not in ways(answer) and "rds_backup" in ways(answer)


def test_the_other_side(ask):
    text = ask("what-can", "shop", "carol")
    assert "shop.public.orders | SELECT | member of staff, member of analysts, granted to analysts" in text
    assert "shop.public.invoices | INSERT | granted to PUBLIC | unmanaged | row security applies" in text
    assert re.search(r"cannot reach the table:\n.*\nshop.hr.pay .* lacks USAGE on schema hr", text)
    assert "not judged: the databases depot and postgres" in text
    assert "shop.*.* | SELECT | member of pg_read_all_data" in ask("what-can", "shop", "rds_backup")
    anyone = ask("what-can", "shop", "public", data=True)["privileges"]
    assert [(each["table"], each["privilege"]) for each in anyone] == [("shop.public.invoices", "INSERT")]


def test_odd_names_stay_text(ask):
    name = f"shop.public.{quoted(ODD)}"
    assert ODD in ways(ask("who-can", "shop", "SELECT", name, data=True))
    for text in (ask("who-can", "shop", "SELECT", name), ask("what-can", "shop", ODD)):
        assert '"x""y.\\x1b[2J\\n"' in text and "\x1b" not in text


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ("who-can shop SELECT shop.public.ordres", "no table shop.public.ordres; did you mean shop.public.orders?"),
        ("who-can shop SELECT shop.public.ORDERS", "did you mean shop.public.orders?"),
        ("who-can shop SELECT shop.public.pay", "did you mean shop.hr.pay?"),
        ("who-can shop SELECT shop.pubic.orders", "no schema shop.pubic; did you mean shop.public.orders?"),
        ("who-can shop SELECT shpo.public.orders", "no database shpo; did you mean shop.public.orders?"),
        ("who-can shop SELECT orders", "is not DATABASE.SCHEMA.TABLE; did you mean shop.public.orders?"),
        ("who-can shop SELECT shop.orders", "did you mean shop.public.orders?"),
        ("who-can shop SELECT shop..orders", "an empty part or a stray quote"),
        ("who-can shop SELECT shop.pg_catalog.pg_authid", "system schema"),
        ("who-can shop SELCT shop.public.orders", "did you mean SELECT?"),
        ("who-can shop ALL shop.public.orders", "they are SELECT, INSERT"),
        ("who-can shpo SELECT shop.public.orders", "did you mean shop?"),
        ("what-can shop Carol", "no role Carol; did you mean carol?"),
    ],
)
def test_a_mistake_gets_the_nearest_name(ask, line, says):
    assert says in ask(*line.split(), exits=2)


def test_maintain_goes_by_the_server(ask, shop):
    text = ask("who-can", "shop", "MAINTAIN", "shop.public.orders", exits=0 if shop.version >= 17 else 2)
    assert ("owned by shop_owner" if shop.version >= 17 else "came with 17") in text


def partial(reading, **entry):
    made = observation(reading)
    made["spec"]["coverage"].append({"type": "table-grant", "state": "Partial", "message": "cut short"} | entry)
    return made


def garbled(reading, type_name, **changed):
    made = copy.deepcopy(observation(reading))
    for each in made["spec"]["facts"]:
        each |= changed if each["type"] == type_name else {}
    return made


SHORT = {
    "Stale": lambda reading: observation(reading, age=3600),
    "NoEvidence ahead": lambda reading: observation(reading, age=-3600),
    "NoFacts": lambda reading: observation(reading, facts=[], factCoverage=[]),
    "NoEvidence page": lambda reading: observation(reading, pages=["gone"]),
    "NoEvidence source": lambda reading: observation(reading, source="undeclared"),
    "IncompleteCoverage none": lambda reading: observation(reading, coverage=[]),
    "IncompleteCoverage target": lambda reading: observation(reading, target=None),
    "IncompleteCoverage role": lambda reading: partial(reading, scope={"role": "carol"}),
    "IncompleteCoverage members": lambda reading: partial(reading, type="membership"),
    "IncompleteCoverage schema": lambda reading: partial(
        reading, state="Excluded", scope={"database": "shop", "schema": "public"}
    ),
    "Unreadable gap": lambda reading: garbled(reading, "table", gaps={"grants": "Unreadable"}),
    "Unreadable field": lambda reading: garbled(reading, "role", fields={"superuser": "yes"}),
    "Unreadable id": lambda reading: garbled(reading, "table", id={"name": "orders"}),
    "Unreadable no table": lambda reading: garbled(reading, "table", id={"database": "shop"}),
    "Unreadable NUL": lambda reading: garbled(reading, "role", id={"role": "a\0b"}),
    "Unreadable rows": lambda reading: garbled(reading, "membership", fields={"rows": 7}),
}


@pytest.mark.parametrize("case", SHORT)
def test_evidence_that_falls_short_rules_nobody_out(ask, shop, case):
    objects = shop.objects(SHORT[case](shop.reading))
    for question in (ORDERS, ("what-can", "shop", "carol")):
        answer = ask(*question, objects=objects, data=True, exits=3)
        assert not answer["complete"] and case.split()[0] in {gap["reason"] for gap in answer["gaps"]}
        text = ask(*question, objects=objects, exits=3)
        assert "INCOMPLETE" in text and "No role can" not in text and "is complete" not in text


def test_an_older_source_still_shows_what_it_can(ask, shop):
    objects = shop.objects(SHORT["NoFacts"](shop.reading))
    assert {"carol", "erin", "frank", "dave"} <= ways(ask(*ORDERS, objects=objects, data=True, exits=3)).keys()
    text = ask("who-can", "shop", "SELECT", "shop.public.ordres", objects=objects, exits=3)
    assert "no read shows the table shop.public.ordres; did you mean shop.public.orders?" in text


def test_a_gap_counts_only_where_it_is(ask, shop):
    ask(*ORDERS, objects=shop.objects(partial(shop.reading, scope={"database": "shop", "table": "invoices"})))
    assert "does not cover database=postgres" in ask("who-can", "shop", "SELECT", "postgres.public.t", exits=3)


def test_several_sources(ask, shop):
    def beside(age):
        other = observation(shop.reading, "other", age)
        identity = {"database": "shop", "schema": "public", "table": "orders", "privilege": "SELECT", "role": "zoe"}
        other["spec"]["items"].append({"type": "table-grant", "id": identity})
        return shop.objects(observation(shop.reading), other, sources=("catalog", "other"))

    disputed = ask(*ORDERS, objects=beside(1), data=True, exits=3)
    assert [gap["reason"] for gap in disputed["gaps"]] == ["SourcesDisagree"] and "zoe" in ways(disputed)
    assert ways(ask(*ORDERS, objects=beside(3600), data=True)) == ways(ask(*ORDERS, data=True))


def test_sources_that_share_the_databases_add_up(ask, shop):
    objects = shop.objects(observation(shop.reading), observation(shop.of_depot, "other"), sources=("catalog", "other"))
    tables = {each["table"] for each in ask("what-can", "shop", "shop_owner", objects=objects, data=True)["privileges"]}
    assert {"shop.public.orders", "depot.public.orders"} <= tables
    assert ways(ask(*ORDERS, objects=objects, data=True)) == ways(ask(*ORDERS, data=True))


def test_each_path_says_whether_it_is_declared(ask, shop):
    place = {"database": "shop", "schema": "public", "privilege": "select"}
    resources = [
        {"type": "table-grant", "id": place | {"table": "orders"}, "forEach": {"role": ["zoe", "analysts"]}},
        {
            "type": "table-grant",
            "id": {"database": "shop", "schema": "public", "role": "carol"},
            "forEach": {"table": ["invoices", "orders"], "privilege": ["INSERT", "all"]},
        },
        {"type": "all-tables-grant", "id": place | {"role": "dave"}},
        {"type": "default-grant", "id": place | {"role": "erin", "owner": "shop_owner", "objects": "tables"}},
        {"type": "membership", "id": {"role": "staff", "memberOf": "analysts"}},
    ]
    objects = [*shop.objects(), stored("DesiredState", "base", {"systemRef": {"name": "shop"}, "resources": resources})]

    def statuses(name="orders", **how):
        answer = ask(*ORDERS[:3], f"shop.public.{name}", objects=objects, data=True, **how)
        return {each["name"]: [path["status"] for path in each["paths"]] for each in answer["principals"]}

    wanted = {"carol": ["declared", "unmanaged"], "staff": ["declared"], "dave": ["declared"], "root": ["unmanaged"]}
    assert wanted.items() <= statuses().items()
    assert statuses("later")["erin"] == ["declared"]
    assert statuses(forbidden=["Proposal"])["carol"] == ["declared", "unknown"]
    assert statuses(forbidden=["DesiredState"])["carol"] == ["unknown", "unknown"]
    assert "cannot list Observation" in ask(*ORDERS, forbidden=["Observation"], exits=2)


def opens(shop, changes, objects=None, forbidden=()):
    cluster = Cluster(client_of(objects or shop.objects(), forbidden), "tests")
    return "\n".join(opened(Opener(cluster).opened_by("shop", changes)))


def test_a_membership_shows_what_the_group_can_reach(shop):
    text = opens(shop, {membership("dave", "staff"): CREATE, table("invoices", "analysts", "DELETE"): CREATE})
    assert text.splitlines() == [
        "Membership of dave in staff opens:",
        "    DELETE on shop.public.invoices",
        "    SELECT on shop.public.orders",
        "    SELECT on shop.hr.pay, given USAGE on schema hr",
        "What analysts is granted opens:",
        "    the same to its members: carol, dave, erin and staff",
    ]
    assert "holds already: SELECT on shop.hr.pay" in opens(
        shop, {grant("schema", "frank", "USAGE", schema="hr"): CREATE}
    )
    assert "pg_read_all_settings" in opens(shop, {membership("dave", "pg_monitor"): CREATE})
    assert not opens(shop, {table(role="frank"): CREATE, membership("dave", "ops"): Change("Delete")})


@pytest.mark.parametrize(
    ("key", "fields", "warning"),
    [
        (membership("dave", "ops"), {}, "SET ROLE root and act as a superuser"),
        (membership("dave", "rds_backup"), {}, "reads every table"),
        (membership("dave", "pg_execute_server_program"), {}, "run programs"),
        (membership("dave", "shop_owner"), {}, "can drop the databases depot and shop"),
        (role("dave"), {"createRole": True}, "CREATEROLE"),
        (table(role="PUBLIC"), {}, "every role"),
    ],
)
def test_anything_near_superuser_is_warned_of(shop, key, fields, warning):
    assert re.search(f"WARNING: .*{warning}", opens(shop, {key: Change("Create", after=fields)}))


def test_what_a_change_opens_is_not_understated_for_want_of_evidence(shop):
    joining = {membership("dave", "pg_write_server_files"): CREATE}
    for text in (opens(shop, joining, shop.objects()[:1]), opens(shop, joining, forbidden=["Observation"])):
        assert "PERHAPS MORE" in text and "WARNING" in text


def test_a_database_with_a_limit_of_no_connections_lets_only_superusers_in(ask, shop):
    closed = garbled(shop.reading, "database", fields={"owner": "shop_owner", "connectionLimit": 0})
    answer = ask(*ORDERS, objects=shop.objects(closed), data=True)
    assert ways(answer).keys() == {"postgres", "root"} and "carol" in ways(answer, "blocked")

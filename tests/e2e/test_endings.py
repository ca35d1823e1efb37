"""Access ends under ordinary mishaps, judged by what its holder can still do, and the record says how."""

import json
import time

import psycopg
import pytest

from tests.support.fleet import AUTO, moment, seconds
from tests.support.hosting import READER_TOKEN, SERVER, WRITER_TOKEN, Hosting
from tests.support.namespace import condition, manifest
from tests.support.postgres import VERSIONS
from tests.support.waiting import wait_for

WANTED = "quarterly-audit"
READ, WRITE = "SELECT * FROM orders", "INSERT INTO orders VALUES (2)"
TWENTY = str(list(range(20)))

on_each_version = pytest.mark.parametrize("shop", VERSIONS, indirect=True)


def granted(ns, shop, *resources, **waits):
    objects = shop.manifests(**waits)
    policy = objects["ChangePolicy"]["spec"]
    policy["modes"] = AUTO | {"prune": "Report"}
    policy["match"].append({"type": "membership", "id": {"role": "contractor"}})
    objects["DesiredState"]["spec"]["resources"] += resources
    ns.apply(*objects.values())
    ns.wait_condition("DesiredState", WANTED, "Granted")
    return ns.wait_proposal("Verified", action="Apply")["metadata"]["name"]


def works(session, statement):
    try:
        session.execute(statement)
    except (psycopg.errors.InsufficientPrivilege, psycopg.OperationalError):
        return False
    return True


def report(ns):
    return json.loads(ns.affidavit("report", "-o", "json").stdout)


def gaps(ns):
    return {each["reason"]: each for each in report(ns)["gaps"]}


@on_each_version
def test_an_open_transaction_neither_reads_nor_commits_after_the_end(ns, shop):
    shop.sql("GRANT pg_signal_backend TO writer")
    place = {"database": "shop", "schema": "public", "table": "orders", "role": "contractor", "privilege": "INSERT"}
    granting = granted(ns, shop, {"type": "table-grant", "id": place})
    with shop.connect("contractor") as idle:
        session = shop.connect("contractor", autocommit=False)
        assert all(works(session, statement) for statement in [READ, WRITE] * 10)
        ns.delete("DesiredState", WANTED)
        ns.wait_condition("Proposal", granting, "Discharged")
        assert not works(session, READ) and not works(session, "COMMIT")
        assert shop.sql("SELECT count(*) FROM orders") == [(1,)] and works(idle, "SELECT 1")


@on_each_version
def test_a_session_that_cannot_be_ended_is_told_everywhere(ns, shop, operator):
    shop.sql("CREATE ROLE analysts; GRANT SELECT ON orders TO analysts", user="writer")
    granting = granted(ns, shop, {"type": "membership", "id": {"role": "contractor", "memberOf": "analysts"}})
    session = shop.connect("contractor")
    session.execute("SET ROLE analysts")
    ns.patch("DesiredState", WANTED, {"spec": {"duration": "1s"}})
    told = ns.wait_condition("Proposal", granting, "SessionsEnded", "False", "InUse")
    assert works(session, READ) and f"pid {session.info.backend_pid}" in condition(told, "SessionsEnded")["message"]
    ns.wait_condition("DesiredState", WANTED, "Ready", "False", "InUse")
    assert "pg_signal_backend" in ns.affidavit("explain", f"desiredstate/{WANTED}", check=False).stdout
    assert "InUse" in gaps(ns)
    assert any(ns.name in line and "SessionsEnded" in line for line in operator.metrics().splitlines())

    shop.sql("GRANT pg_signal_backend TO writer")
    ns.wait_condition("Proposal", granting, "Discharged")
    assert not works(session, READ)


@pytest.mark.parametrize("stood_before", [False, True])
def test_an_api_that_respells_an_id_loses_what_it_was_given_and_nothing_else(ns, node_ip, stood_before):
    with Hosting(node_ip) as api:
        add = api.add
        api.add = lambda name, **fields: next(iter(api.named(name.title())), None) or add(name.title(), **fields)
        if stood_before:
            api.add("Bob")
        ns.secret("reader", {"token": READER_TOKEN})
        ns.secret("writer", {"token": WRITER_TOKEN})
        source = {"name": "api", "interval": "2s", "secretRef": {"name": "reader"}}
        system = {"driver": "http", "config": api.config(), "types": [SERVER], "sources": [source]}
        hosting = {"systemRef": {"name": "hosting"}}
        policy = {"match": [{"type": "server"}], "evidence": {"sources": ["api"]}, "modes": {"create": "Auto"}}
        bob = {"duration": "15s", "resources": [{"type": "server", "id": {"name": "bob"}}]}
        ns.apply(
            manifest("ExternalSystem", "hosting", spec=system | {"runner": {"secretRef": {"name": "writer"}}}),
            manifest("ChangePolicy", "servers", spec=hosting | policy),
            manifest("DesiredState", "bob", spec=hosting | bob),
        )
        wait_for(lambda: api.writes and api.named("Bob"), what="the create")
        if stood_before:
            ns.wait_condition("DesiredState", "bob", "Ready", "False", "NeedsAPerson")
            assert api.named("Bob") and len(api.writes) == 1
        else:
            wait_for(lambda: not api.servers, what="Bob to go")
            ns.wait_condition("DesiredState", "bob", "Ready", "True", "Expired")
        assert [each["state"] for each in report(ns)["changes"][:1]] == ["Overdue" if stood_before else "Ended"]


def test_a_spent_duration_is_not_granted_again_when_its_proposals_are_deleted(ns, fleet):
    fleet.start(fleet.policy(AUTO), fleet.desire("web", duration="5s"))
    fleet.state("web", "Expired")
    ns.kubectl("delete", "proposals", "--all")
    fleet.wait_reads(10)
    assert not ns.list("Proposal") and fleet.operations("web") == ["Create", "Delete"]
    fleet.state("web", "Expired")


@on_each_version
def test_a_value_that_overflows_prunes_nothing(ns, shop):
    shop.sql("CREATE ROLE app", user="writer")
    objects = shop.manifests(prune_after="0s")
    policy = {"match": [{"type": "role", "id": {"role": "app"}}], "modes": {"prune": "Auto"}}
    objects["ChangePolicy"]["spec"] = {k: v for k, v in objects["ChangePolicy"]["spec"].items() if k != "maxDuration"}
    objects["ChangePolicy"]["spec"] |= policy
    claim = {"type": "role", "id": {"role": "app"}, "fields": {"connectionLimit": "9" * 400}}
    objects["DesiredState"]["spec"] = {"systemRef": {"name": "shop"}, "resources": [claim]}
    ns.apply(objects.pop("DesiredState"), *objects.values())
    found = ns.wait_condition("DesiredState", WANTED, "Ready", "False", "Invalid")
    assert "connectionLimit" in condition(found, "Ready")["message"]
    reads = set()
    wait_for(lambda: reads.add(ns.get("Observation", "shop.catalog")["spec"]["readAt"]) or len(reads) > 3)
    assert not ns.list("Proposal") and shop.sql("SELECT 1 FROM pg_roles WHERE rolname = 'app'")


def test_a_costly_validation_delays_no_term(ns, fleet):
    costly = {"expression": f"{TWENTY}.all(a, {TWENTY}.all(b, {TWENTY}.all(c, a + b + c >= 0)))"}
    bulk = {"name": "bulk", "priority": 1, "match": [{"type": "server", "id": {"name": "bulk-*"}}]}
    fleet.start(fleet.policy(AUTO), fleet.policy(AUTO, validations=[costly], **bulk))
    fleet.want("web", duration="1h")
    ns.wait_condition("DesiredState", "web", "Granted")
    fleet.want("bulk", *(f"bulk-{n}" for n in range(10_000)))
    ns.delete("DesiredState", "web")
    fleet.wait_changed("Delete", "web")
    assert "past the budget for CEL" in condition(fleet.state("bulk", "Invalid"), "Ready")["message"]


def test_the_report_says_that_a_term_ended_late_and_who_cut_another_short(ns, fleet, isolated):
    fleet.start(fleet.policy(AUTO), fleet.desire("short", duration="1h"))
    ns.wait_condition("DesiredState", "short", "Granted")
    carol = ns.bind("carol", "affidavit-requester")
    signed = {"annotations": {"affidavit.dev/requested-by": "carol"}}
    carol.patch("DesiredState", "short", {"metadata": signed, "spec": {"duration": "1s"}})
    fleet.state("short", "Expired")
    fleet.want("late", expiresAt=(end := moment(30)))
    ns.wait_condition("DesiredState", "late", "Granted")
    isolated.stop()
    wait_for(lambda: time.time() > seconds(end) + 30, what="the term to be half a minute past its end")
    isolated.start()
    fleet.state("late", "Expired")
    rows = {each["desiredState"]: each for each in report(ns)["changes"] if each["operation"] == "Create"}
    assert rows["late"]["lateSeconds"] > 30 and "EndedLate" in gaps(ns)
    assert "carol" in rows["short"]["endedEarly"]


def test_access_ends_although_the_reader_is_locked_out(ns, shop):
    granting = granted(ns, shop)
    shop.sql("ALTER ROLE reader PASSWORD 'rotated'")
    ns.wait_condition("ExternalSystem", "shop", "Ready", "False")
    ns.delete("DesiredState", WANTED)
    wait_for(lambda: not shop.can_select(), what="the last resort", timeout=120)
    assert condition(ns.get("Proposal", granting), "Discharged")["status"] == "False"
    shop.sql(f"ALTER ROLE reader PASSWORD '{shop.password}'")
    ns.wait_condition("Proposal", granting, "Discharged", "True", "Undone")


@pytest.mark.parametrize("config", [{"protectedRoles": ["contractor"]}, {"databases": ["postgres"]}], ids=str)
def test_access_ends_although_the_config_has_come_to_hide_it(ns, shop, config):
    granted(ns, shop)
    ns.patch("ExternalSystem", "shop", {"spec": {"config": config}})
    wait_for(lambda: condition(ns.get("DesiredState", WANTED), "Ready")["reason"] == "Invalid")
    ns.delete("DesiredState", WANTED)
    wait_for(lambda: not shop.can_select(), what="the access to end", timeout=120)

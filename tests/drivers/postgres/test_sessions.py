"""After a term, no open session can use what it gave. Sessions that could not are left alone."""

from dataclasses import replace

import psycopg
import pytest

from affidavit.contract.changes import Change
from tests.drivers.postgres.site import CREATE, DELETE, column, default, grant, membership, role, table

TERM = Change("Create", duration="1h")
PRECAUTION = Change("Delete", precaution=True)
READ, WRITE = "SELECT id FROM orders", "INSERT INTO orders (id) VALUES (1)"
FUNCTION = grant("function", privilege="EXECUTE", function="secret()")
SEQUENCE = grant("sequence", privilege="USAGE", sequence="numbers")
CONNECT = grant("database", privilege="CONNECT")

OBJECTS = """
    CREATE FUNCTION secret() RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN 1; END';
    REVOKE EXECUTE ON FUNCTION secret() FROM PUBLIC;
    CREATE SEQUENCE numbers;
    CREATE SCHEMA vault; CREATE TABLE vault.keys (id int); GRANT SELECT ON vault.keys TO carol"""

USES = {
    "select": (table(), READ),
    "insert": (table(privilege="INSERT"), WRITE),
    "column": (column(), READ),
    "public": (table(role="PUBLIC"), READ),
    "all-tables": (grant("all-tables"), READ),
    "function": (FUNCTION, "SELECT secret()"),
    "sequence": (SEQUENCE, "SELECT nextval('numbers')"),
    "schema": (grant("schema", privilege="USAGE", schema="vault"), "SELECT id FROM vault.keys"),
    "membership": (membership("carol", "analysts"), READ),
}


@pytest.fixture
def shop(site):
    site.own(OBJECTS)
    assert not site.apply({role("analysts"): CREATE}, {table(role="analysts"): CREATE})
    return site


def in_transaction(site, statement, login="carol"):
    """With psycopg's defaults, which prepare a statement at its sixth use."""
    session = site.server.connect("shop", login, login, autocommit=False)
    for _ in range(10):
        session.execute(statement)
    return session


def works(session, statement):
    try:
        session.execute(statement)
    except (psycopg.errors.InsufficientPrivilege, psycopg.OperationalError):
        return False
    return True


@pytest.mark.parametrize("by_hand", [False, True], ids=["revoked-by-us", "revoked-by-hand"])
@pytest.mark.parametrize(("key", "statement"), USES.values(), ids=USES)
def test_an_open_transaction_cannot_go_on(shop, key, statement, by_hand):
    assert not shop.apply({key: TERM})
    session = in_transaction(shop, statement)
    if by_hand:
        assert not shop.apply({key: DELETE})
    assert not shop.expire({key: PRECAUTION if by_hand else DELETE})
    assert not works(session, statement)
    session.close()


@pytest.mark.parametrize(("key", "statement"), USES.values(), ids=USES)
def test_a_prepared_statement_cannot_be_used_in_a_later_transaction(shop, key, statement):
    assert not shop.apply({key: TERM})
    idle, begun = in_transaction(shop, statement), in_transaction(shop, statement)
    idle.commit()
    begun.commit()
    begun.execute("SELECT 1")
    assert not shop.expire({key: DELETE})
    assert not works(idle, statement) and not works(begun, statement)
    idle.close()
    begun.close()


def test_an_insert_that_was_not_committed_never_is(site):
    key = table(privilege="INSERT")
    assert not site.apply({key: TERM})
    session = in_transaction(site, WRITE)
    assert not site.expire({key: DELETE})
    with pytest.raises(psycopg.OperationalError):
        session.commit()
    assert site.sql("SELECT count(*) FROM orders") == [(0,)]


def test_a_table_that_a_default_opened_is_closed_to_an_open_transaction(site):
    assert not site.apply({default(): TERM})
    site.own("CREATE TABLE later (id int)")
    session = in_transaction(site, "SELECT id FROM later")
    assert not site.expire({default(): DELETE})
    assert not works(session, "SELECT id FROM later")


def test_a_session_that_came_in_by_a_lost_connect_is_ended(site):
    site.sql("GRANT CONNECT ON DATABASE shop TO affidavit_reader, dave; REVOKE CONNECT ON DATABASE shop FROM PUBLIC")
    assert not site.apply({CONNECT: TERM})
    with site.login("carol") as lost, site.login("dave") as other:
        assert not site.expire({CONNECT: DELETE})
        assert not works(lost, "SELECT 1") and works(other, "SELECT 1")


@pytest.mark.parametrize("field", ["login", "bypassRowSecurity"])
def test_a_session_loses_an_attribute_that_was_given_for_a_time(site, field):
    site.sql("ALTER ROLE affidavit_writer SUPERUSER; ALTER ROLE carol BYPASSRLS")
    with site.login("carol") as session:
        assert not site.expire({role("carol"): Change("Update", {field: True}, {field: False})})
        assert not works(session, "SELECT 1")


def test_those_to_whom_it_was_passed_on_lose_it_too(site):
    assert not site.apply({table(): replace(TERM, after={"grantOption": True})})
    site.as_role("carol", "GRANT SELECT ON orders TO dave")
    session = in_transaction(site, READ, "dave")
    assert not site.expire({table(): DELETE})
    assert not works(session, READ)


def test_sessions_that_cannot_use_it_are_left_alone(shop):
    assert not shop.apply({table(): TERM, table("invoices"): CREATE, table(role="dave"): CREATE})
    others = [shop.login("carol"), in_transaction(shop, "SELECT id FROM invoices"), in_transaction(shop, READ, "dave")]
    assert not shop.expire({table(): DELETE})
    assert all(works(each, "SELECT 1") for each in others)
    for each in others:
        each.close()


def test_an_idle_session_outlives_a_grant_on_all_tables(site):
    assert not site.apply({grant("all-tables"): TERM})
    with site.login("carol") as session:
        assert works(session, READ) and not site.expire({grant("all-tables"): DELETE})
        assert works(session, "SELECT 1") and not works(session, READ)


def test_a_session_that_still_has_the_privilege_another_way_is_left_alone(shop):
    assert not shop.apply({table(): TERM, membership("carol", "analysts"): CREATE})
    with in_transaction(shop, READ) as session:
        assert not shop.expire({table(): DELETE})
        assert works(session, READ)


@pytest.mark.parametrize(
    ("key", "first"), [(table(), READ), (membership("carol", "analysts"), "SET ROLE analysts")], ids=["grant", "role"]
)
def test_a_session_that_cannot_be_ended_is_told_until_it_is(shop, key, first):
    assert not shop.apply({key: TERM})
    session = in_transaction(shop, first)
    shop.sql("REVOKE pg_signal_backend FROM affidavit_writer")
    expiring = shop.driver.but(action="Expire")
    for change in (DELETE, PRECAUTION):
        outcome = expiring.apply({key: change})[key]
        assert outcome.result == "InUse" and f"pid {session.info.backend_pid}" in outcome.error
        assert works(session, READ) and not shop.can()
    shop.sql("GRANT pg_signal_backend TO affidavit_writer")
    assert expiring.apply({key: PRECAUTION})[key].result == "Found" and not works(session, READ)


def test_a_prepared_transaction_is_told_and_left_to_its_coordinator(site):
    key = table(privilege="INSERT")
    assert not site.apply({key: TERM})
    with site.login("carol") as session:
        session.execute(f"BEGIN; {WRITE}; PREPARE TRANSACTION 'half'")
    outcome = site.driver.but(action="Expire").apply({key: DELETE})[key]
    assert outcome.result == "InUse" and 'transaction "half"' in outcome.error


@pytest.mark.parametrize(
    ("mishap", "config"),
    [
        ("", {"protectedRoles": ["carol"]}),
        ("", {"databases": ["postgres"]}),
        ("ALTER ROLE carol RENAME TO rds_carol", {}),
        ("ALTER DATABASE shop RENAME TO archive", {"databases": ["shop*", "postgres"]}),
    ],
    ids=["role-protected", "database-unlisted", "role-renamed-out-of-sight", "database-renamed-out-of-sight"],
)
def test_a_grant_that_no_source_shows_any_more_still_ends(site, mishap, config):
    uid = site.driver.apply({table(): TERM})[table()].uid
    site.server.sql(mishap or "SELECT 1")
    outcome = site.configured(**config).but(action="Expire").apply({table(): replace(PRECAUTION, uid=uid)})[table()]
    left = "SELECT count(*) FROM pg_class, aclexplode(relacl) WHERE relname = 'orders' AND grantee <> relowner"
    assert outcome.result == "Made"
    assert site.sql(left, database="archive" if "archive" in mishap else "shop") == [(0,)]


def test_a_session_of_a_role_that_was_dropped_and_made_anew_is_ended(site):
    uid = site.driver.items()[role("carol")].uid
    with site.login("carol") as session:
        site.as_role("affidavit_writer", "DROP ROLE carol; CREATE ROLE carol")
        restore = Change("Update", {"login": True}, {"login": False}, uid=uid, precaution=True)
        assert not site.expire({role("carol"): restore}) and not works(session, "SELECT 1")

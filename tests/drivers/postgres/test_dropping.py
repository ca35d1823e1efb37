"""A role is dropped or nothing changes. At the end of a term, all that can go still goes."""

import psycopg
import pytest

from affidavit.drivers.postgres import onward, retiring, session
from tests.drivers.postgres.site import CREATE, DELETE, grant, membership, role

CAROL = role("carol")
STATE = """SELECT rolcanlogin, (SELECT count(*) FROM pg_shdepend WHERE refobjid = r.oid),
                  (SELECT count(*) FROM pg_auth_members WHERE r.oid IN (member, roleid))
           FROM pg_roles r WHERE rolname = 'carol'"""
ANOTHER_OWNERS = "CREATE DOMAIN price int; GRANT USAGE ON TYPE price TO carol"

# What the superuser does, and what the error then says.
OBSTACLES = {
    "policy": ("CREATE POLICY mine ON orders TO carol USING (true)", "row security policy mine on table public.orders"),
    "another owner's type": (ANOTHER_OWNERS, 'USAGE on type public.price: it was granted by "postgres"'),
    "another grantor": (
        "GRANT SELECT ON invoices TO dave WITH GRANT OPTION; SET ROLE dave; GRANT SELECT ON invoices TO carol",
        'granted by "dave"',
    ),
    "tablespace": ("GRANT CREATE ON TABLESPACE pg_default TO carol", "tablespace pg_default"),
    "column of a catalog": ("GRANT SELECT (rolname) ON pg_authid TO carol", "column rolname of table pg_authid"),
    "a schema that the writer cannot enter": (
        """CREATE SCHEMA vault; CREATE TABLE vault.keys (); ALTER TABLE vault.keys OWNER TO shop_owner;
           GRANT SELECT ON vault.keys TO carol""",
        "permission denied for schema vault",
    ),
    "its own defaults": ("ALTER DEFAULT PRIVILEGES FOR ROLE carol GRANT SELECT ON TABLES TO dave", "owns default priv"),
    "large object": ("SET ROLE carol; SELECT lo_create(7)", "owns large object 7"),
}


@pytest.fixture(autouse=True)
def access(site):
    site.own("GRANT SELECT ON orders TO carol")
    site.as_role("affidavit_writer", "CREATE ROLE analysts; GRANT analysts TO carol; GRANT carol TO dave")


def assert_refused_whole(site, why):
    before = site.sql(STATE)
    with site.login("carol") as carol:
        outcome = site.driver.apply({CAROL: DELETE})[CAROL]
        assert why in outcome.error
        assert outcome.error.endswith("nothing was changed")
        carol.execute("SELECT FROM orders")
    assert (site.sql(STATE), outcome.said) == (before, "NotMade")


@pytest.mark.parametrize("obstacle", OBSTACLES)
def test_what_keeps_a_role_changes_nothing_but_a_terms_end_takes_the_rest(site, obstacle):
    statement, why = OBSTACLES[obstacle]
    site.sql(statement)
    try:
        assert_refused_whole(site, why)
        carol = site.login("carol")
        assert why in site.expire({CAROL: DELETE})[CAROL]
    finally:
        site.sql("REVOKE ALL ON TABLESPACE pg_default FROM carol")
    with pytest.raises(psycopg.OperationalError):
        carol.execute("SELECT 1")
    assert (site.sql(STATE)[0][0], site.can(), site.seen("membership")) == (False, False, set())


@pytest.mark.parametrize("action", ["Apply", "Expire"])
def test_privileges_that_no_type_covers_go_with_the_role(site, action):
    site.sql("""CREATE FOREIGN DATA WRAPPER far;
                GRANT USAGE ON FOREIGN DATA WRAPPER far TO shop_owner WITH GRANT OPTION;
                GRANT USAGE ON LANGUAGE plpgsql TO shop_owner WITH GRANT OPTION;
                GRANT EXECUTE ON FUNCTION pg_ls_dir(text) TO shop_owner WITH GRANT OPTION""")
    site.own("""CREATE TYPE "Mood" AS ENUM (); CREATE DOMAIN price int; CREATE SERVER away FOREIGN DATA WRAPPER far;
                SELECT lo_create(7); GRANT SELECT ON LARGE OBJECT 7 TO carol;
                GRANT USAGE ON TYPE "Mood", price, orders TO carol; GRANT USAGE ON FOREIGN SERVER away TO carol;
                GRANT USAGE ON FOREIGN DATA WRAPPER far TO carol; GRANT USAGE ON LANGUAGE plpgsql TO carol;
                GRANT EXECUTE ON FUNCTION pg_ls_dir(text) TO carol;
                ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT USAGE ON TYPES TO carol""")
    assert not site.apply({grant("all-tables"): CREATE})
    carol = site.login("carol")
    carol.execute("CREATE TEMPORARY TABLE scratch ()")
    outcome = site.driver.but(action=action).apply({CAROL: DELETE})[CAROL]
    assert (outcome.error, outcome.said) == (None, "Made")
    assert not site.roles("carol") | site.roles("affidavit_via%")
    with pytest.raises(psycopg.OperationalError):
        carol.execute("SELECT 1")


def test_a_superuser_writer_also_revokes_what_belongs_to_the_whole_server(site):
    site.own("REVOKE SELECT ON orders FROM carol")
    site.sql("""ALTER ROLE affidavit_writer SUPERUSER; GRANT CREATE ON TABLESPACE pg_default TO carol;
                GRANT SET ON PARAMETER work_mem, auto_explain.log_analyze TO carol""")
    assert not site.apply({CAROL: DELETE})
    assert not site.roles("carol")


def test_an_obstacle_in_one_database_spares_the_others_however_many_objects_there_are(site, monkeypatch):
    for module in (session, onward):
        monkeypatch.setattr(module, "OBJECTS_PER_TRANSACTION", 1)
    site.add_database("warehouse")
    site.driver = site.configured(databases=["shop", "warehouse"])
    site.as_role("shop_owner", "GRANT SELECT ON orders, invoices TO carol", database="warehouse")
    site.sql("CREATE SEQUENCE numbers; GRANT USAGE ON numbers TO carol", database="warehouse")
    assert_refused_whole(site, "USAGE on public.numbers")
    site.sql("DROP SEQUENCE numbers", database="warehouse")
    assert not site.apply({CAROL: DELETE})
    assert not site.roles("carol")


def test_a_writer_that_may_not_drop_it_or_end_its_sessions_changes_nothing(site):
    site.sql("ALTER ROLE affidavit_writer NOCREATEROLE")
    assert_refused_whole(site, "permission denied to drop role")
    site.sql("ALTER ROLE affidavit_writer CREATEROLE; REVOKE pg_signal_backend FROM affidavit_writer")
    assert_refused_whole(site, "not a member of pg_signal_backend")


@pytest.mark.parametrize("server", [18], indirect=True)
def test_a_membership_that_it_gave_and_the_writer_cannot_revoke_keeps_it(site):
    site.sql("CREATE ROLE auditors ADMIN carol; GRANT auditors TO dave GRANTED BY carol")
    assert_refused_whole(site, "membership of role dave in role auditors")
    assert membership("dave", "auditors") in site.seen("membership")


def test_an_obstacle_that_comes_after_the_rehearsal_changes_nothing_either(site, monkeypatch):
    rehearse, before = retiring._obstacles, []

    def overtaken(*arguments):
        found = rehearse(*arguments)
        site.sql(OBSTACLES["policy"][0])
        before.extend(site.sql(STATE))
        return found

    monkeypatch.setattr(retiring, "_obstacles", overtaken)
    assert site.apply({CAROL: DELETE})[CAROL].endswith("nothing was changed")
    assert site.sql(STATE) == before

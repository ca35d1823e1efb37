"""all-tables-grant."""

from affidavit.contract.changes import Change
from affidavit.drivers.postgres import onward, session
from tests.drivers.postgres.site import CREATE, DELETE, default, grant, role, table

ALL = grant("all-tables")
REPAIR = Change("Update", {"complete": False}, {"complete": True})


def complete(site):
    return site.driver.items()[ALL].fields["complete"]


def test_it_covers_present_and_future_tables_and_leaves_only_what_was_there(site):
    site.own("GRANT SELECT ON orders TO carol; CREATE VIEW recent AS SELECT 1")
    site.sql("CREATE EXTENSION pg_buffercache")
    before = site.driver.items()
    assert not site.apply({ALL: CREATE, grant("all-tables", "dave"): CREATE})
    site.own("CREATE TABLE later ()")
    with site.login("carol") as carol:
        for name in ("orders", "invoices", "recent", "later"):
            carol.execute(f"SELECT FROM {name}")
    assert not site.can(relation="later", privilege="INSERT")
    # Nothing else appears that a policy on table-grants, default-grants, memberships or roles could prune.
    assert site.driver.items().keys() - before.keys() == {ALL, grant("all-tables", "dave")}
    assert complete(site)

    assert not site.expire({ALL: DELETE})
    assert [site.can(relation=name) for name in ("orders", "invoices", "later")] == [True, False, False]
    assert site.can("dave", "later")
    assert not site.expire({grant("all-tables", "dave"): DELETE})
    assert site.driver.items() == before
    assert not site.roles("affidavit_via%")
    assert not site.sql("SELECT FROM pg_default_acl")


def test_a_table_grant_comes_and_goes_beside_it(site):
    assert not site.apply({ALL: CREATE}, {table(): CREATE})
    assert site.seen("table-grant") == {table()}
    assert not site.apply({table(): DELETE})
    assert site.can()
    assert complete(site)


def test_a_table_that_it_misses_or_that_left_the_schema_is_drift_that_an_update_repairs(site):
    assert not site.apply({ALL: CREATE})
    (group_role,) = site.roles("affidavit_via%")
    for drift in (
        f"REVOKE SELECT ON orders FROM {group_role}",
        "CREATE TABLE imported (); ALTER TABLE imported OWNER TO shop_owner",
        "CREATE SCHEMA vault AUTHORIZATION shop_owner; ALTER TABLE invoices SET SCHEMA vault",
        f"ALTER DEFAULT PRIVILEGES FOR ROLE shop_owner IN SCHEMA public REVOKE SELECT ON TABLES FROM {group_role}",
    ):
        site.sql(drift)
        assert site.seen("all-tables-grant") == {ALL}
        assert not complete(site)
        assert not site.apply({ALL: REPAIR})
        assert complete(site)
    assert [site.can(relation=name) for name in ("orders", "imported", "vault.invoices")] == [True, True, False]


def test_a_table_of_the_grantees_own_needs_no_grant_for_as_long_as_it_is_its_own(site):
    site.sql("GRANT CREATE ON SCHEMA public TO carol")
    site.as_role("carol", "CREATE TABLE before ()")
    assert not site.apply({ALL: CREATE})
    site.as_role("carol", "CREATE TABLE after ()")
    assert complete(site)
    assert site.can(relation="before") == site.can(relation="after") == site.can() == complete(site)
    site.sql("ALTER TABLE after OWNER TO shop_owner")
    assert not complete(site)
    assert not site.can(relation="after")
    assert not site.apply({ALL: REPAIR})
    assert complete(site)
    assert site.can(relation="after")


def test_a_table_that_the_writer_cannot_grant_on_is_named(site):
    site.sql("CREATE TABLE payroll ()")
    failed = site.apply({ALL: CREATE, grant("all-tables", schema="missing"): CREATE})
    assert "public.payroll: permission denied" in failed[ALL]
    assert failed[grant("all-tables", schema="missing")] == 'there is no schema "missing"'
    assert site.can()
    assert not complete(site)
    assert not site.expire({ALL: DELETE})
    assert not site.roles("affidavit_via%")


def test_an_empty_schema_and_a_rename_keep_its_uid(site):
    site.own("CREATE SCHEMA sales")
    assert not site.apply({grant("all-tables", schema="sales"): CREATE})
    item = site.driver.items()[grant("all-tables", schema="sales")]
    assert item.fields == {"complete": True}
    site.sql("ALTER SCHEMA sales RENAME TO trade; ALTER ROLE carol RENAME TO caroline")
    assert site.driver.items()[grant("all-tables", "caroline", schema="trade")].uid == item.uid


def test_a_role_that_does_not_inherit_gets_it_or_is_told_why_not(site):
    site.sql("ALTER ROLE carol NOINHERIT")
    failed = site.apply({ALL: CREATE})
    assert site.can() == (site.version >= 16) == ("NOINHERIT" not in failed.get(ALL, ""))


def test_dropping_the_grantee_leaves_no_group_role(site):
    assert not site.apply({ALL: CREATE}, {role("carol"): DELETE})
    assert not site.roles("affidavit_via%") | site.roles("carol")


def test_a_schema_with_more_tables_than_one_transaction_may_lock(site, monkeypatch):
    for module in (session, onward):
        monkeypatch.setattr(module, "OBJECTS_PER_TRANSACTION", 4)
    assert not site.apply({default("dave"): Change("Create", duration="1h")})
    site.own(";".join(f"CREATE TABLE t{n} ()" for n in range(9)))
    readable = """SELECT count(*), count(DISTINCT xmin::text) > 2 FROM pg_class
                  WHERE relname ~ '^t[0-9]' AND has_table_privilege(%s, oid, 'SELECT')"""
    assert not site.apply({ALL: Change("Create", after={"complete": True})})
    assert site.sql(readable, ["carol"]) == site.sql(readable, ["dave"]) == [(9, True)]
    assert not site.expire({ALL: DELETE, default("dave"): DELETE})
    assert site.sql(readable, ["carol"]) == site.sql(readable, ["dave"]) == [(0, False)]
    assert not site.roles("affidavit_via%")

"""What the reader says of objects, owners and the roles that items leave out."""

from affidavit.contract.identity import key_of
from tests.drivers.postgres.site import CREATE, grant, membership, role

SHOP = {"database": "shop"}
PUBLIC = SHOP | {"schema": "public"}
ORDERS = key_of("table", PUBLIC | {"table": "orders"})


def facts(site):
    return {fact.key: fact.fields for fact in site.driver.read().facts}


def test_every_object_is_reported_with_its_owner_whether_or_not_it_has_grants(site):
    site.own("CREATE SCHEMA bare; CREATE SEQUENCE numbers; CREATE VIEW recent AS SELECT id FROM orders")
    site.own("CREATE FUNCTION refund(amount int) RETURNS int RETURN 1")
    found, owned = facts(site), {"owner": "shop_owner"}
    assert found[key_of("server", {})] == {"version": site.version}
    assert found[ORDERS] == owned | {"kind": "table", "columns": ["id", "total"]}
    assert found[key_of("table", PUBLIC | {"table": "recent"})]["reads"] == [{"schema": "public", "table": "orders"}]
    assert found[key_of("schema", SHOP | {"schema": "bare"})] == owned
    assert found[key_of("database", SHOP)] == owned | {"allowConnections": True, "connectionLimit": -1}
    assert found[key_of("sequence", PUBLIC | {"sequence": "numbers"})] == owned
    assert found[key_of("function", PUBLIC | {"function": "refund(integer)"})] == owned


def test_a_change_that_leaves_the_acl_alone_is_noticed_and_no_change_is_not_described_again(site):
    assert facts(site)[ORDERS] is facts(site)[ORDERS]
    for statement, field, value in [
        ("ALTER TABLE orders RENAME total TO amount", "columns", ["id", "amount"]),
        ("ALTER TABLE orders INHERIT invoices", "parents", [{"schema": "public", "table": "invoices"}]),
        ("ALTER TABLE orders NO INHERIT invoices; ALTER TABLE orders DROP id", "columns", ["amount"]),
        ("ALTER TABLE orders ENABLE ROW LEVEL SECURITY", "rowSecurity", True),
        ("ALTER TABLE orders FORCE ROW LEVEL SECURITY", "forceRowSecurity", True),
        ("ALTER TABLE orders OWNER TO postgres", "owner", "postgres"),
        ("ALTER TABLE orders OWNER TO affidavit_writer", "owner", "affidavit_writer"),
    ]:
        site.sql(statement)
        assert facts(site)[ORDERS][field] == value


def test_the_access_that_items_leave_out_is_among_the_facts(site):
    site.sql("CREATE ROLE rds_backup; GRANT pg_read_all_data TO rds_backup; GRANT carol TO dave")
    site.own("GRANT INSERT ON orders TO rds_backup WITH GRANT OPTION; GRANT SELECT (id) ON orders TO affidavit_reader")
    site.own("GRANT UPDATE ON orders TO dave; REVOKE ALL ON invoices FROM shop_owner")
    assert site.apply({grant("all-tables", privilege="DELETE"): CREATE}) == {}
    (helper,) = site.roles("affidavit_via_all%")
    found = facts(site)
    assert found[role("postgres")]["superuser"]
    assert found[ORDERS]["grants"] == {"rds_backup": ["INSERT*"], helper: ["DELETE"]}
    assert found[key_of("column-acl", PUBLIC | {"table": "orders", "column": "id"})] == {
        "grants": {"affidavit_reader": ["SELECT"]}
    }
    assert found[key_of("table", PUBLIC | {"table": "invoices"})]["ownerPrivileges"] == []
    assert "ownerPrivileges" not in found[ORDERS]
    row = {"grantor": "postgres", "adminOption": False, "inheritOption": True, "setOption": True}
    assert found[membership("rds_backup", "pg_read_all_data")] == {"rows": [row]}
    assert membership("carol", helper) in found
    assert membership("dave", "carol") not in found


def test_a_database_that_cannot_be_read_has_no_coverage(site):
    site.sql("CREATE DATABASE closed ALLOW_CONNECTIONS false")
    reading = site.configured(databases=["shop", "closed"]).read()
    assert [each.scope for each in reading.fact_coverage if each.type == "table"] == [SHOP]
    (closed,) = (fact for fact in reading.facts if fact.key == key_of("database", {"database": "closed"}))
    assert closed.gaps == {"grants": "Unknown"}

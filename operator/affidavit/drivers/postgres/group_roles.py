"""What an all-tables-grant is in the catalog.

The privilege goes to a role of its own, the group role, on each table and by default on new ones, and the grantee is a
member of that role. Granted directly, it could not be told from the grantee's table-grants and default-grants: a
policy would prune it table by table, and its end would take grants that were there before.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from affidavit.contract.identity import key_of
from affidavit.contract.reading import Item
from affidavit.drivers.postgres import catalog, directory
from affidavit.drivers.postgres.catalog import TABLE_KINDS
from affidavit.drivers.postgres.config import HELPER_PREFIX
from affidavit.drivers.postgres.role_types import INHERIT
from affidavit.drivers.postgres.server import Connection

TYPE = "all-tables-grant"
PREFIX = f"{HELPER_PREFIX}all_"

# An extension's tables belong to whoever installed it, often the provider, and bring their own grants.
COVERED = f"""c.relkind IN {TABLE_KINDS} AND NOT EXISTS (
    SELECT FROM pg_depend d WHERE d.classid = 'pg_class'::regclass AND d.objid = c.oid AND d.deptype = 'e')"""

_HOLDINGS = f"""
    WITH covered AS (SELECT c.oid, c.relnamespace, c.relacl FROM pg_class c WHERE {COVERED}),
    totals AS (SELECT relnamespace, count(*) AS tables FROM covered GROUP BY 1),
    held AS (
        SELECT e.grantee, e.privilege_type, c.relnamespace, c.oid AS on_table
        FROM covered c, {catalog.entries("c.relacl")} e
        UNION ALL
        SELECT e.grantee, e.privilege_type, d.defaclnamespace, NULL
        FROM pg_default_acl d, {catalog.entries("d.defaclacl")} e WHERE d.defaclobjtype = 'r'
    )
    SELECT h.grantee, n.oid, n.nspname, h.privilege_type,
           bool_or(h.on_table IS NULL), count(DISTINCT h.on_table) = coalesce(t.tables, 0)
    FROM held h JOIN pg_namespace n ON n.oid = h.relnamespace LEFT JOIN totals t USING (relnamespace)
    WHERE h.grantee = ANY($1::oid[])
    GROUP BY 1, 2, 3, 4, t.tables"""

_OWNERS_OF_THE_REST = f"""
    SELECT DISTINCT c.relowner FROM pg_class c WHERE c.relnamespace = $1::oid AND {COVERED} AND NOT EXISTS (
        SELECT FROM {catalog.entries("c.relacl")} e WHERE e.grantee = $2::oid AND e.privilege_type = $3::text)"""


class GroupRole(NamedTuple):
    oid: int
    schema_oid: int
    schema: str
    privilege: str
    complete: bool
    members: list[int]

    def item(self, database: str, database_oid: int, member: int, names: Mapping[int, str]) -> Item:
        identity = {"database": database, "schema": self.schema, "role": names[member], "privilege": self.privilege}
        own = uid(database_oid, self.schema_oid, member, self.privilege)
        return Item(key_of(TYPE, identity), own, {"complete": self.complete})


def uid(database: int, schema: int, member: int, privilege: str) -> str:
    return catalog.grant_uid(database, f"a{schema}", member, privilege)


def read(connection: Connection, version: int, names: Mapping[int, str]) -> Iterator[GroupRole]:
    """Those that hold anything in this database."""
    oids = [oid for oid, name in names.items() if name.startswith(PREFIX)]
    if not oids:
        return
    members: dict[int, list[int]] = {}
    cut_off = set()  # a member that does not inherit gets nothing from the group role
    for (member, group), grantors in directory.memberships(connection, version).items():
        members.setdefault(group, []).append(member)
        if not directory.giving(grantors, [INHERIT]):
            cut_off.add(group)
    holdings: dict[int, list[tuple[int, str, str, bool, bool]]] = {}
    for row in connection.execute(_HOLDINGS, [oids]).fetchall():
        holdings.setdefault(row[0], []).append(row[1:])
    for oid, held in holdings.items():
        # A table that moves to another schema takes its grants along. The defaults say which schema was meant.
        meant = [each for each in held if each[3]] or held
        for schema_oid, schema, privilege, by_default, on_all in meant:
            complete = by_default and len(meant) == len(held) and oid not in cut_off
            if complete and not on_all:
                # The grantee needs no grant on its own tables, and the runner usually could not make one.
                owners = connection.execute(_OWNERS_OF_THE_REST, [schema_oid, oid, privilege]).fetchall()
                complete = len(owners) == 1 and list(owners[0]) == members.get(oid)
            yield GroupRole(oid, schema_oid, schema, privilege, complete, members.get(oid, []))

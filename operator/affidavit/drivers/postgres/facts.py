"""What exists and who owns it, and the access that is no managed resource: that of owners and of protected roles."""

import sys
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

from affidavit.api.base import Json
from affidavit.contract.identity import Key, key_of
from affidavit.contract.reading import Item
from affidavit.drivers.postgres import catalog, encoding
from affidavit.drivers.postgres.catalog import COLUMNS, DATABASES, DEFAULTS, TABLE_KINDS, Kind, Securable
from affidavit.drivers.postgres.server import Connection

OF_SERVER = ("server", "role", "membership", "database")
OF_DATABASE = ("schema", "table", "sequence", "function")

_RELKINDS = {"r": "table", "p": "partitioned table", "v": "view", "m": "materialized view", "f": "foreign table"}
_ACL_LETTERS = {"database": "d", "schema": "n", "table": "r", "sequence": "s", "function": "f"}
_LIVE_COLUMN = "a.attnum > 0 AND NOT a.attisdropped"
_LINKS = f"""
    SELECT 't' || l.oid, l.field, n.nspname, c.relname FROM {catalog.RELATIONS} JOIN (
        SELECT inhrelid, 'parents', inhparent FROM pg_inherits
        UNION SELECT r.ev_class, 'reads', d.refobjid FROM pg_rewrite r JOIN pg_depend d ON d.objid = r.oid
        WHERE d.classid = 'pg_rewrite'::regclass AND d.refclassid = 'pg_class'::regclass
            AND r.ev_type = '1' AND r.oid > 16383 AND d.refobjid <> r.ev_class
    ) l(oid, field, other) ON l.other = c.oid
    WHERE c.relkind IN {TABLE_KINDS} ORDER BY 2, 3, 4"""


class Shape(NamedTuple):
    """What can change about a table while its name, owner and ACL stay."""

    relkind: str
    row_security: bool
    forced: bool
    columns_hash: int
    links: tuple[tuple[str, str, str], ...]
    """`parents` or `reads`, and the other table's schema and name."""


def of_server(connection: Connection, version: int, names: Mapping[int, str], items: Collection[Key]) -> list[Item]:
    """The server, and the memberships that `items` leave out or merge from several rows."""
    # Before 16 a membership has no options of its own: the member's attribute decides what it inherits.
    options = "m.inherit_option, m.set_option" if version >= 16 else "r.rolinherit, true"
    rows: dict[Key, list[Json]] = {}
    created = []  # the rows that CREATE ROLE gives a creator, in the name of the first superuser
    for member, group, grantor, admin, inherit, can_set in connection.execute(
        f"""SELECT m.member, m.roleid, m.grantor, m.admin_option, {options}
            FROM pg_auth_members m JOIN pg_roles r ON r.oid = m.member ORDER BY m.grantor"""
    ).fetchall():
        if member in names and group in names:
            row = {"adminOption": admin, "inheritOption": inherit, "setOption": can_set}
            key = key_of("membership", {"role": names[member], "memberOf": names[group]})
            rows.setdefault(key, []).append(row | {"grantor": encoding.escaped(names.get(grantor, ""))})
            created += [key] if (grantor, admin, inherit, can_set) == (10, True, False, False) else []
    hidden = (Item(key, None, {"rows": each}) for key, each in rows.items() if key not in items or len(each) > 1)
    found = {fact.key: fact for fact in hidden}
    found |= {key: Item(key, None, {"rows": rows[key], "creator": True}) for key in created if len(rows[key]) == 1}
    return [Item(key_of("server", {}), None, {"version": version}), *found.values()]


def databases(connection: Connection, names: Mapping[int, str]) -> list[Item]:
    """Without their grants, which come from within each database that is read."""
    found = []
    rows = connection.execute("SELECT datname, datdba, datallowconn, datconnlimit FROM pg_database")
    for stored, owner, allowed, limit in rows.fetchall():
        name = encoding.shared(connection, stored)
        fields = {"owner": names.get(owner, ""), "allowConnections": allowed, "connectionLimit": limit}
        found.append(Item(key_of("database", {"database": name}), None, fields, {"grants": "Unknown"}))
    return found


def shapes(connection: Connection) -> dict[str, Shape]:
    """By uid. The columns come as a hash, so that a read in which none changed does not carry their names."""
    links: dict[str, list[tuple[str, str, str]]] = {}
    for uid, field, schema, table in connection.execute(_LINKS, binary=True).fetchall():
        links.setdefault(uid, []).append((field, schema, table))
    rows = connection.execute(
        f"""SELECT 't' || c.oid, c.relkind::text, c.relrowsecurity, c.relforcerowsecurity, coalesce(h.hash, 0)
            FROM {catalog.RELATIONS} LEFT JOIN (
                SELECT a.attrelid, bit_xor(hashnameextended(a.attname, a.attnum)) AS hash
                FROM pg_attribute a WHERE {_LIVE_COLUMN} GROUP BY 1
            ) h ON h.attrelid = c.oid
            WHERE c.relkind IN {TABLE_KINDS}""",
        binary=True,
    )
    return {uid: Shape._make((*rest, tuple(links.get(uid, ())))) for uid, *rest in rows.fetchall()}


class Describer:
    """Makes the facts of the objects that changed in one database."""

    def __init__(
        self,
        connection: Connection,
        database: str,
        names: Mapping[int, str],
        hidden: Callable[[str], bool],
        tables: Mapping[str, Shape],
    ) -> None:
        self._database, self._names, self._tables = database, names, tables
        self._hidden = {oid for oid, name in names.items() if hidden(name)}
        self._columns: dict[str, list[str]] = {}
        for uid, columns in connection.execute(
            f"""SELECT 't' || a.attrelid, array_agg(a.attname::text ORDER BY a.attnum) FROM pg_attribute a
                WHERE a.attrelid = ANY($1::oid[]) AND {_LIVE_COLUMN} GROUP BY a.attrelid""",
            [[int(uid[1:]) for uid in tables]],
            binary=True,
        ):
            self._columns[uid] = list(map(sys.intern, columns))
        self._of_owners: dict[str, set[str]] = {}
        for noun, privilege in connection.execute(
            """SELECT k.noun, e.privilege_type FROM unnest($1::text[], $2::text[]) k(noun, letter),
                      aclexplode(acldefault(k.letter::"char", 10)) e WHERE e.grantee = 10""",
            [list(_ACL_LETTERS), list(_ACL_LETTERS.values())],
        ):
            self._of_owners.setdefault(noun, set()).add(privilege)

    def fact(self, kind: Kind, each: Securable, *, has_acl: bool) -> Item | None:
        if kind is DEFAULTS:
            return self._of_default(each)
        identity = {"database": self._database, **dict(zip(kind.keys, each.names, strict=True))}
        grants: dict[str, list[str]] = {}
        for (grantee, privilege), grantors in each.acl.items():
            if grantee in self._hidden:
                grants.setdefault(self._names[grantee], []).append(privilege + "*" * any(grantors.values()))
        owner = self._names.get(each.owner, "")
        if kind is COLUMNS:
            grants |= {owner: sorted(each.owner_has)} if each.owner_has else {}
            return Item(key_of("column-acl", identity), None, {"grants": grants}) if grants else None
        noun = "database" if kind is DATABASES else kind.keys[-1]
        fields: Json = {"owner": owner} | ({"grants": grants} if grants else {})
        if has_acl and each.owner_has != self._of_owners[noun]:
            fields["ownerPrivileges"] = sorted(each.owner_has)
        if shape := self._tables.get(each.uid):
            fields |= {"kind": _RELKINDS[shape.relkind], "columns": self._columns.get(each.uid, [])}
            fields |= {"rowSecurity": True} if shape.row_security else {}
            fields |= {"forceRowSecurity": True} if shape.forced else {}
            for field, schema, table in shape.links:
                fields.setdefault(field, []).append({"schema": schema, "table": table})
        return Item(key_of(noun, identity), None, fields)

    def _of_default(self, each: Securable) -> Item | None:
        """Only where the owner's or PUBLIC's built-in default was revoked. That can be done for all schemas only."""
        schema, owner, objects = each.names
        fields: Json = {}
        if not schema and each.owner_has != self._of_owners[objects.removesuffix("s")]:
            fields["ownerPrivileges"] = sorted(each.owner_has)
        if not schema and objects == "functions" and (catalog.PUBLIC_OID, "EXECUTE") not in each.acl:
            fields["revokedFromPublic"] = True
        key = key_of("objects", {"database": self._database, "owner": owner, "objects": objects})
        return Item(key, None, fields) if fields else None

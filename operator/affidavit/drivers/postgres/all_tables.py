"""Changes to all-tables-grants."""

import secrets
from functools import partial

from affidavit.contract.changes import Change
from affidavit.contract.identity import Key, id_of
from affidavit.contract.reading import Item
from affidavit.contract.values import brief
from affidavit.drivers.postgres import acl, catalog, group_roles, memberships, onward
from affidavit.drivers.postgres.acl import Edit
from affidavit.drivers.postgres.catalog import DEFAULTS, TABLES
from affidavit.drivers.postgres.group_roles import GroupRole
from affidavit.drivers.postgres.losses import Privilege
from affidavit.drivers.postgres.session import Changes, Errors, Transaction
from affidavit.drivers.precheck import Refused

# Who may be expected to create tables in a schema: its owner, those who own one there, and those who were allowed to.
_CREATORS = f"""
    WITH s AS (SELECT oid, nspowner, nspacl FROM pg_namespace WHERE nspname = $1::name)
    SELECT nspowner FROM s
    UNION SELECT datdba FROM pg_database, s
        WHERE datname = current_database() AND nspowner = 'pg_database_owner'::regrole
    UNION SELECT c.relowner FROM pg_class c JOIN s ON s.oid = c.relnamespace
    UNION SELECT e.grantee FROM s, {catalog.entries("s.nspacl")} e
        WHERE e.privilege_type = 'CREATE' AND e.grantee <> 0"""


def apply(tx: Transaction, changes: Changes) -> Errors:
    present: dict[Key, list[tuple[GroupRole, Item]]] = {}
    for group_role in group_roles.read(tx.connection, tx.reached.version, tx.names):
        for member in group_role.members:
            item = group_role.item(tx.reached.database, tx.database_oid, member, tx.names)
            present.setdefault(item.key, []).append((group_role, item))
    failed = tx.each(changes, partial(_change, tx, present))
    sweep(tx)
    return failed


def sweep(tx: Transaction) -> None:
    """Removes the group roles whose grantee has gone, by whatever means. One that cannot go yet gives nobody access."""
    for oid in {each.oid for each in group_roles.read(tx.connection, tx.reached.version, tx.names) if not each.members}:
        onward.dismantle(tx, oid)


def _change(tx: Transaction, present: dict[Key, list[tuple[GroupRole, Item]]], key: Key, change: Change) -> str | None:
    identity = id_of(key)
    tx.require_managed(identity["role"], change)
    held = present.get(key, [])
    # A create may take several transactions, or follow one that was cut short.
    resumed = change.operation == "Create" and not all(group_role.complete for group_role, _ in held)
    if not resumed and not tx.is_needed(key, change, held[0][1] if held else None):
        return None
    member = tx.existing(identity["role"])
    if change.operation == "Delete":
        tx.written[key] = None
        shortfalls = [_leave(tx, group_role, member) for group_role, _ in held]
        return next(filter(None, shortfalls), None)
    schema, privilege = identity["schema"], acl.keyword(identity["privilege"])
    creators = {oid for (oid,) in tx.connection.execute(_CREATORS, [schema])}
    if not creators:
        raise Refused(f"there is no schema {brief(schema)}")
    name = f"{group_roles.PREFIX}{privilege.lower()}_{secrets.token_hex(6)}"
    group_role = held[0][0].oid if held else tx.create_role(name)
    _join(tx, member, group_role)
    ((schema_oid,),) = tx.connection.execute("SELECT oid FROM pg_namespace WHERE nspname = $1::name", [schema])
    tx.written[key] = group_roles.uid(tx.database_oid, schema_oid, member, privilege)
    return _fill(tx, group_role, member, schema, privilege, creators - {member})


def _leave(tx: Transaction, group_role: GroupRole, member: int) -> str | None:
    # A table that was moved to another schema has taken the group role's grant along.
    held = catalog.granted_to(tx.connection, TABLES, [group_role.oid])
    tx.lost |= {Privilege(member, each.uid, group_role.privilege) for each in held}
    if group_role.members == [member]:
        # Dropping the group role also ends a membership that another grantor made.
        shortfall = memberships.revoke(tx, member, group_role.oid)
        remains = onward.dismantle(tx, group_role.oid)
        return remains and (shortfall or remains)
    return memberships.revoke(tx, member, group_role.oid)


def _join(tx: Transaction, member: int, group_role: int) -> None:
    """Also mends a membership that has stopped inheriting."""
    if tx.reached.version < 16:
        ((inherits,),) = tx.connection.execute("SELECT rolinherit FROM pg_roles WHERE oid = $1::oid", [member])
        if not inherits:
            raise Refused("before PostgreSQL 16, an all-tables-grant cannot reach a role that is NOINHERIT")
    options = "WITH INHERIT TRUE, SET FALSE" if tx.reached.version >= 16 else ""
    tx.connection.execute(f"GRANT {tx.role(group_role)} TO {tx.role(member)} {options}")


def _fill(tx: Transaction, group: int, member: int, schema: str, privilege: str, creators: set[int]) -> str | None:
    """Leaves the group role with the privilege on the schema's tables, present and future, and on no others."""
    owners = [tx.names[oid] for oid in creators & (tx.inherited | tx.assumable) if tx.names[oid] != "pg_database_owner"]
    wanted = [(schema, owner, "tables") for owner in owners or [tx.reached.login]]
    defaults = catalog.named(tx.connection, DEFAULTS, wanted)
    for why in acl.make(tx, DEFAULTS, defaults, [Edit("grant", names, group, privilege) for names in wanted]).values():
        raise Refused(why)
    covered = (
        f"""o.uid IN (SELECT 't' || c.oid FROM pg_class c WHERE {group_roles.COVERED}) AND o."schema" = $1::name"""
    )
    tables = {each.names: each for each in catalog.where(tx.connection, TABLES, covered, [schema])}
    lacking = (names for names, each in tables.items() if (group, privilege) not in each.acl and each.owner != member)
    edits = [Edit("grant", names, group, privilege) for names in lacking]
    for each in catalog.granted_to(tx.connection, TABLES, [group]):
        tables[each.names] = each
        edits += [
            Edit("revoke", each.names, *held)
            for held in each.acl
            if held[0] == group and (each.names[0], held[1]) != (schema, privilege)
        ]
    reasons = onward.make_what_fits(tx, TABLES, tables, edits)
    return f"{len(reasons)} of the tables are left out, such as {reasons[0]}" if reasons else None

"""Roles and memberships, as the catalogs show them to any login."""

from collections.abc import Mapping

from affidavit.contract.identity import key_of
from affidavit.contract.reading import Item
from affidavit.drivers.postgres.base_type import role_key
from affidavit.drivers.postgres.server import Connection

Memberships = dict[tuple[int, int], dict[int, bool]]
"""For each member and group: the grantors, and whether each gave the admin option."""

ROLE_FIELDS = {
    "login": "rolcanlogin",
    "inherit": "rolinherit",
    "createDatabase": "rolcreatedb",
    "createRole": "rolcreaterole",
    "replication": "rolreplication",
    "bypassRowSecurity": "rolbypassrls",
    "superuser": "rolsuper",
    "connectionLimit": "rolconnlimit",
    "validUntil": """CASE WHEN isfinite(rolvaliduntil) THEN (to_json(rolvaliduntil AT TIME ZONE 'UTC') #>> '{}') || 'Z'
                          ELSE coalesce(rolvaliduntil::text, 'infinity') END""",
}
_ADMIN = {option: {"adminOption": option} for option in (False, True)}


def roles(connection: Connection, names: Mapping[int, str]) -> dict[int, Item]:
    shared: dict[tuple[object, ...], dict[str, object]] = {}
    found = {}
    for row in connection.execute(f"SELECT oid, {', '.join(ROLE_FIELDS.values())} FROM pg_roles").fetchall():
        oid, values = row[0], row[1:]
        if values not in shared:
            shared[values] = dict(zip(ROLE_FIELDS, values, strict=True))
        if oid in names:
            found[oid] = Item(role_key(names[oid]), role_uid(oid), shared[values])
    return found


def memberships(connection: Connection, version: int, group: int | None = None) -> Memberships:
    # Since 16, whoever creates a role is recorded as its administrator. Like an owner's rights, that is implicit.
    implicit = "grantor = 10 AND admin_option AND NOT inherit_option AND NOT set_option" if version >= 16 else "false"
    rows = connection.execute(
        f"""SELECT member, roleid, grantor, admin_option FROM pg_auth_members
            WHERE NOT ({implicit}) AND ($1::oid IS NULL OR roleid = $1::oid)""",
        [group],
    )
    found: Memberships = {}
    for member, joined, grantor, option in rows.fetchall():
        found.setdefault((member, joined), {})[grantor] = option
    return found


def membership_item(member: int, group: int, grantors: Mapping[int, bool], names: Mapping[int, str]) -> Item:
    key = key_of("membership", {"role": names[member], "memberOf": names[group]})
    return Item(key, membership_uid(member, group), _ADMIN[any(grantors.values())])


def role_uid(role: int) -> str:
    return f"r{role}"


def membership_uid(member: int, group: int) -> str:
    return f"m{group}.{member}"


def oids_in(uid: str) -> list[int]:
    """The role's, or a membership's group and member."""
    return [int(part) for part in uid[1:].split(".")]

"""Roles and memberships, as the catalogs show them to any login."""

from collections.abc import Collection, Mapping
from functools import cache

from affidavit.contract.identity import key_of
from affidavit.contract.reading import Item
from affidavit.drivers.postgres.base_type import role_key
from affidavit.drivers.postgres.config import HELPER_PREFIX
from affidavit.drivers.postgres.role_types import ADMIN, MEMBERSHIP_OPTIONS
from affidavit.drivers.postgres.server import Connection

Grantors = dict[int, frozenset[str]]
"""Who granted a membership, and the options that each gave, by the names of their fields."""
Memberships = dict[tuple[int, int], Grantors]
"""By member and group."""

ONLY_ADMINISTERS = frozenset([ADMIN])
OF_A_CREATOR: Grantors = {10: ONLY_ADMINISTERS}
"""What whoever creates a role is given in it from PostgreSQL 16, in the name of the first superuser."""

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
    """Every row, but for those which say that the runner made one of its helper roles."""
    # Before 16 a role inherits from all of its groups or from none, and can SET ROLE to each.
    inherits, sets = ("m.inherit_option", "m.set_option") if version >= 16 else ("r.rolinherit", "true")
    rows = connection.execute(
        f"""SELECT m.member, m.roleid, m.grantor, m.admin_option, {inherits}, {sets}
            FROM pg_auth_members m JOIN pg_roles r ON r.oid = m.member JOIN pg_roles g ON g.oid = m.roleid
            WHERE ($1::oid IS NULL OR m.roleid = $1::oid)
              AND NOT (starts_with(g.rolname, $2::text) AND m.admin_option AND NOT {inherits} AND NOT {sets})""",
        [group, HELPER_PREFIX],
    )
    found: Memberships = {}
    for member, joined, grantor, *given in rows.fetchall():
        found.setdefault((member, joined), {})[grantor] = _options(*given)
    return found


def giving(grantors: Grantors, options: Collection[str]) -> set[int]:
    """The grantors that gave any of these options. With none named, all of them."""
    return {grantor for grantor, given in grantors.items() if not options or not given.isdisjoint(options)}


def membership_item(member: int, group: int, grantors: Grantors, names: Mapping[int, str]) -> Item:
    key = key_of("membership", {"role": names[member], "memberOf": names[group]})
    return Item(key, membership_uid(member, group), _fields(frozenset().union(*grantors.values())))


@cache
def _options(*given: bool) -> frozenset[str]:
    return frozenset(name for name, has in zip(MEMBERSHIP_OPTIONS, given, strict=True) if has)


@cache
def _fields(options: frozenset[str]) -> dict[str, bool]:
    return {name: name in options for name in MEMBERSHIP_OPTIONS}


def role_uid(role: int) -> str:
    return f"r{role}"


def membership_uid(member: int, group: int) -> str:
    return f"m{group}.{member}"


def oids_in(uid: str) -> list[int]:
    """The role's, or a membership's group and member."""
    return [int(part) for part in uid[1:].split(".")]

"""The objects that carry privileges, as the catalogs show them to any login."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from affidavit.drivers.postgres import encoding
from affidavit.drivers.postgres.config import PUBLIC, ROLE_NAMED_PUBLIC
from affidavit.drivers.postgres.server import Connection

Names = tuple[str, ...]

PUBLIC_OID = 0

_USER_SCHEMA = "n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'"
RELATIONS = f"pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace AND {_USER_SCHEMA}"
TABLE_KINDS = "('r', 'p', 'v', 'm', 'f')"


class Wording(NamedTuple):
    """The parts of `{opening} GRANT privilege {columns} ON {noun} {target}`, quoted by the server."""

    opening: str
    columns: str
    noun: str
    target: str


@dataclass(frozen=True)
class Kind:
    """One kind of object. `rows` has the columns uid, owner_oid, acl, those of Wording, and one for each key."""

    type: str
    keys: Names
    rows: str

    @property
    def names(self) -> str:
        return "ARRAY[" + ", ".join(f'o."{key}"' for key in self.keys) + "]::text[]"


def _relations(key: str, kinds: str) -> str:
    return f"""
        SELECT '{key[0]}' || c.oid AS uid, n.nspname AS "schema", c.relname AS "{key}", c.relowner AS owner_oid,
               c.relacl AS acl, '' AS opening, '' AS columns, '{key.upper()}' AS noun, c.oid::regclass::text AS target
        FROM {RELATIONS} WHERE c.relkind IN {kinds}"""


# An ACL that was never changed is null. For databases and functions that means some access for PUBLIC.
DATABASES = Kind(
    "database-grant",
    (),
    """SELECT 'd' AS uid, datdba AS owner_oid, coalesce(datacl, acldefault('d', datdba)) AS acl,
              '' AS opening, '' AS columns, 'DATABASE' AS noun, quote_ident(datname) AS target
       FROM pg_database WHERE datname = current_database()""",
)
SCHEMAS = Kind(
    "schema-grant",
    ("schema",),
    f"""SELECT 'n' || n.oid AS uid, n.nspname AS "schema", n.nspowner AS owner_oid, n.nspacl AS acl,
               '' AS opening, '' AS columns, 'SCHEMA' AS noun, quote_ident(n.nspname) AS target
        FROM pg_namespace n WHERE {_USER_SCHEMA}""",
)
TABLES = Kind("table-grant", ("schema", "table"), _relations("table", TABLE_KINDS))
SEQUENCES = Kind("sequence-grant", ("schema", "sequence"), _relations("sequence", "('S')"))
FUNCTIONS = Kind(
    "function-grant",
    ("schema", "function"),
    f"""SELECT 'f' || p.oid AS uid, n.nspname AS "schema",
               p.proname || '(' || oidvectortypes(p.proargtypes) || ')' AS "function",
               p.proowner AS owner_oid, coalesce(p.proacl, acldefault('f', p.proowner)) AS acl,
               '' AS opening, '' AS columns, 'ROUTINE' AS noun, p.oid::regprocedure::text AS target
        FROM pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace AND {_USER_SCHEMA}""",
)
COLUMNS = Kind(
    "column-grant",
    ("schema", "table", "column"),
    f"""SELECT 'c' || c.oid || '.' || a.attnum AS uid, n.nspname AS "schema", c.relname AS "table",
               a.attname AS "column", c.relowner AS owner_oid, a.attacl AS acl, '' AS opening,
               '(' || quote_ident(a.attname) || ')' AS columns, 'TABLE' AS noun, c.oid::regclass::text AS target
        FROM {RELATIONS} JOIN pg_attribute a ON a.attrelid = c.oid AND NOT a.attisdropped
        WHERE c.relkind IN {TABLE_KINDS}""",
)
# A default has no row until it is set, so every combination stands as an object. The schema "" is all of them.
DEFAULTS = Kind(
    "default-grant",
    ("schema", "owner", "objects"),
    f"""SELECT 'x' || r.oid || '.' || s.oid || k.letter AS uid, s.nspname AS "schema", r.rolname AS "owner",
               k.objects, r.oid AS owner_oid, d.defaclacl AS acl,
               'ALTER DEFAULT PRIVILEGES FOR ROLE ' || quote_ident(r.rolname)
                   || CASE WHEN s.oid = 0 THEN '' ELSE ' IN SCHEMA ' || quote_ident(s.nspname) END AS opening,
               '' AS columns, upper(k.objects) AS noun, '' AS target
        FROM pg_roles r
        CROSS JOIN (SELECT n.oid, n.nspname FROM pg_namespace n WHERE {_USER_SCHEMA} UNION ALL SELECT 0, '') s
        CROSS JOIN (VALUES ('r', 'tables'), ('S', 'sequences'), ('f', 'functions'), ('n', 'schemas')) k(letter, objects)
        LEFT JOIN pg_default_acl d
            ON d.defaclrole = r.oid AND d.defaclnamespace = s.oid AND d.defaclobjtype::text = k.letter""",
)

# Objects come before the schemas and the database that hold them, which is the order in which to revoke.
KINDS = {kind.type: kind for kind in (DEFAULTS, TABLES, COLUMNS, SEQUENCES, FUNCTIONS, SCHEMAS, DATABASES)}


@dataclass(slots=True)
class Securable:
    """One object and its ACL."""

    uid: str
    names: Names
    owner: int
    wording: Wording
    acl: dict[tuple[int, str], dict[int, bool]] = field(default_factory=dict)
    """For each grantee and privilege: the grantors, and whether each gave the grant option. Not the owner's own."""
    owner_has: set[str] = field(default_factory=set)
    """The owner's entries, which it can revoke from itself. Empty too where the ACL was never changed."""


def entries(acl: str) -> str:
    """aclexplode fails on an empty ACL that was restored from text."""
    return f"aclexplode(CASE WHEN cardinality({acl}) > 0 THEN {acl} END)"


def named(
    connection: Connection, kind: Kind, names: Collection[Names], *, with_acl: bool = False
) -> dict[Names, Securable]:
    """The objects of these names, and perhaps a few more. Shorter names than the kind's stand for all below them."""
    storable = partial(encoding.can_store, connection)
    columns = [sorted(filter(storable, set(column))) for column in zip(*names, strict=True)]
    tests = [f'o."{key}" = ANY(${n}::text[])' for n, key in enumerate(kind.keys[: len(columns)], start=1)]
    tests.append("o.acl IS NOT NULL" if with_acl else "true")
    return {each.names: each for each in where(connection, kind, " AND ".join(tests), columns)}


def granted_to(connection: Connection, kind: Kind, roles: Iterable[int]) -> list[Securable]:
    test = f"o.acl IS NOT NULL AND EXISTS (SELECT FROM {entries('o.acl')} e WHERE e.grantee = ANY($1::oid[]))"
    return where(connection, kind, test, [list(roles)])


def where(connection: Connection, kind: Kind, test: str, parameters: Sequence[object]) -> list[Securable]:
    # information_schema would hide the rows that do not concern this login. aclexplode hides nothing.
    rows = connection.execute(
        f"""SELECT o.uid, {kind.names}, o.owner_oid, o.opening, o.columns, o.noun, o.target, a.*
            FROM ({kind.rows}) o, LATERAL (
                SELECT array_agg(e.grantee), array_agg(e.privilege_type), array_agg(e.grantor),
                       array_agg(e.is_grantable)
                FROM {entries("o.acl")} e
            ) a
            WHERE {test}""",
        parameters,
        binary=True,
    )
    found = []
    for uid, names, owner, opening, columns, noun, target, *lists in rows.fetchall():
        each = Securable(uid, tuple(names), owner, Wording(opening, columns, noun, target))
        for grantee, privilege, grantor, option in zip(*lists, strict=True) if lists[0] else ():
            if grantee == owner:
                each.owner_has.add(privilege)
            else:
                each.acl.setdefault((grantee, privilege), {})[grantor] = option
        found.append(each)
    return found


def role_names(connection: Connection) -> dict[int, str]:
    """Every role by its OID, spelled as in an id."""
    rows = connection.execute("SELECT oid, rolname FROM pg_roles", binary=True).fetchall()
    names = {oid: ROLE_NAMED_PUBLIC if name == PUBLIC else encoding.shared(connection, name) for oid, name in rows}
    return {PUBLIC_OID: PUBLIC} | names


def databases(connection: Connection, test: str = "true") -> dict[int, str]:
    rows = connection.execute(f"SELECT oid, datname FROM pg_database WHERE {test}").fetchall()
    return {oid: encoding.shared(connection, name) for oid, name in rows}


def database_oid(connection: Connection) -> int:
    return int(connection.execute("SELECT oid FROM pg_database WHERE datname = current_database()").fetchall()[0][0])


def grant_uid(database: int, securable: str, grantee: int, privilege: str) -> str:
    return f"{database}.{securable}.{grantee}.{privilege}"


class UidParts(NamedTuple):
    database: int
    on: str
    grantee: int


def parts_of(grant: str) -> UidParts:
    database, *securable, grantee, _ = grant.split(".")
    return UidParts(int(database), ".".join(securable), int(grantee))


def names_in(kind: Kind, identity: Mapping[str, str]) -> Names:
    return tuple(identity[key] for key in kind.keys)

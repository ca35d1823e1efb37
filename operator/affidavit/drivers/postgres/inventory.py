"""One database as items and facts. Only the objects that changed since the last read are taken apart again."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from affidavit.contract.identity import Key, key_of
from affidavit.contract.reading import Item
from affidavit.drivers.postgres import catalog, facts
from affidavit.drivers.postgres.catalog import COLUMNS, DEFAULTS, KINDS, PUBLIC_OID, Kind, Securable
from affidavit.drivers.postgres.server import Connection

_FIELDS = {option: {"grantOption": option} for option in (False, True)}

# Columns and defaults are too many to list, but for those that have an ACL.
_LISTED = {kind.type: "o.acl IS NOT NULL" if kind in (COLUMNS, DEFAULTS) else "true" for kind in KINDS.values()}
_LISTING = " UNION ALL ".join(
    f"SELECT '{kind.type}', o.uid, {kind.names}::text, o.owner_oid, o.acl::text FROM ({kind.rows}) o"
    f" WHERE {_LISTED[kind.type]}"
    for kind in KINDS.values()
)

Row = tuple[Any, ...]


class Described(NamedTuple):
    items: list[Item]
    fact: Item | None


@dataclass(frozen=True)
class Inventory:
    """What is said of an object follows from its row in the listing and from the roles, so equal rows can share it."""

    database: tuple[str, int] = ("", 0)
    roles: Mapping[int, tuple[str, bool]] = field(default_factory=dict)
    """Each name, and whether it is hidden."""
    objects: Mapping[Row, Described] = field(default_factory=dict)


def take(
    connection: Connection, database: str, names: Mapping[int, str], hidden: Callable[[str], bool], last: Inventory
) -> Inventory:
    """Needs a transaction with one snapshot."""
    oid = catalog.database_oid(connection)
    roles = {role: (name, hidden(name)) for role, name in names.items()}
    known = last.objects if last.database == (database, oid) and last.roles.items() <= roles.items() else {}
    shapes = facts.shapes(connection)
    objects: dict[Row, Described] = {}
    changed: dict[str, dict[str, Row]] = {}
    for listed in connection.execute(_LISTING, binary=True).fetchall():
        row: Row = (*listed, shapes.get(listed[1]))
        if (described := known.get(row)) is not None:
            objects[row] = described
        else:
            changed.setdefault(row[0], {})[row[1]] = row
    if not changed:
        return Inventory((database, oid), roles, objects)
    reported = {role: name for role, name in names.items() if not hidden(name)}
    tables = {uid: shapes[uid] for uid in changed.get(catalog.TABLES.type, ())}
    describer = facts.Describer(connection, database, names, hidden, tables)
    for type_name, rows in changed.items():
        kind = KINDS[type_name]
        for each in catalog.where(connection, kind, f"{_LISTED[type_name]} AND o.uid = ANY($1::text[])", [list(rows)]):
            row = rows[each.uid]
            fact = describer.fact(kind, each, has_acl=row[4] is not None)
            objects[row] = Described(list(_items(kind, each, database, oid, reported)), fact)
    return Inventory((database, oid), roles, objects)


def _items(kind: Kind, each: Securable, database: str, oid: int, roles: Mapping[int, str]) -> Iterator[Item]:
    # key_of would sort the id once for each item. The keys privilege and role are neighbours in every type.
    identity = {"database": database, "privilege": "", "role": "", **dict(zip(kind.keys, each.names, strict=True))}
    parts = key_of(kind.type, identity).split("\0")
    place = 2 * parts[1::2].index("privilege") + 1
    head, tail = "\0".join(parts[: place + 1]), "\0".join(("", *parts[place + 4 :]))
    built_in = kind is DEFAULTS and (each.names[0], each.names[2]) == ("", "functions")
    for (grantee, privilege), grantors in each.acl.items():
        if (role := roles.get(grantee)) is not None and not (built_in and grantee == PUBLIC_OID):
            yield Item(
                Key(f"{head}\0{privilege}\0role\0{role}{tail}"),
                catalog.grant_uid(oid, each.uid, grantee, privilege),
                _FIELDS[True in grantors.values()],
            )

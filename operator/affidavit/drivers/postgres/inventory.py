"""One database's grants as items. Only the objects that changed since the last read are taken apart again."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from affidavit.contract.identity import Key, key_of
from affidavit.contract.reading import Item
from affidavit.drivers.postgres import catalog
from affidavit.drivers.postgres.catalog import DEFAULTS, KINDS, PUBLIC_OID, Kind, Securable
from affidavit.drivers.postgres.server import Connection

_FIELDS = {option: {"grantOption": option} for option in (False, True)}

_LISTING = " UNION ALL ".join(
    f"SELECT '{kind.type}', o.uid, {kind.names}::text, o.owner_oid, o.acl::text FROM ({kind.rows}) o"
    " WHERE o.acl IS NOT NULL"
    for kind in KINDS.values()
)


@dataclass(frozen=True)
class Inventory:
    """An object's items follow from its row in the listing and from `roles`, so equal rows can share them."""

    database: tuple[str, int] = ("", 0)
    roles: Mapping[int, str | None] = field(default_factory=dict)
    """None for a role that is not reported."""
    objects: Mapping[tuple[Any, ...], list[Item]] = field(default_factory=dict)


def take(
    connection: Connection, database: str, names: Mapping[int, str], hidden: Callable[[str], bool], last: Inventory
) -> Inventory:
    """Needs a transaction with one snapshot."""
    oid = catalog.database_oid(connection)
    roles = {role: None if hidden(name) else name for role, name in names.items()}
    known = last.objects if last.database == (database, oid) and last.roles.items() <= roles.items() else {}
    objects: dict[tuple[Any, ...], list[Item]] = {}
    changed: dict[str, dict[str, tuple[Any, ...]]] = {}
    for row in connection.execute(_LISTING, binary=True).fetchall():
        if (items := known.get(row)) is not None:
            objects[row] = items
        else:
            changed.setdefault(row[0], {})[row[1]] = row
    for type_name, rows in changed.items():
        kind = KINDS[type_name]
        found = catalog.where(connection, kind, "o.acl IS NOT NULL AND o.uid = ANY($1::text[])", [list(rows)])
        for each in found:
            objects[rows[each.uid]] = list(_items(kind, each, database, oid, roles))
    return Inventory((database, oid), roles, objects)


def _items(kind: Kind, each: Securable, database: str, oid: int, roles: Mapping[int, str | None]) -> Iterator[Item]:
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

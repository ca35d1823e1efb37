"""What the facts about a database's objects mean for a grant: whether it can be made, and whether an owner needs it."""

from collections.abc import Iterator, Mapping
from functools import lru_cache

from affidavit.contract.known import Known, Reference
from affidavit.contract.names import plain, shown
from affidavit.contract.types import no_such
from affidavit.drivers.postgres.config import PUBLIC

_OUTERMOST_FIRST = ("database", "schema", "table", "sequence", "function")
_DATABASE_OWNER = "pg_database_owner"
_OF_ROLES = ("owner", "role", "memberOf")
_SYSTEM_COLUMNS = ("tableoid", "xmin", "cmin", "xmax", "cmax", "ctid")
_MISTAKEN_FOR = {"table": "sequence", "sequence": "table"}


def containing(identity: Mapping[str, str]) -> tuple[Reference, ...]:
    """The database, the schema and the table, sequence or function, as far as the id names them."""
    return _containing(*map(identity.get, _OUTERMOST_FIRST))


@lru_cache(4096)
def _containing(*names: str | None) -> tuple[Reference, ...]:
    named = [(noun, name) for noun, name in zip(_OUTERMOST_FIRST, names, strict=True) if name]
    return tuple(Reference(noun, name, tuple(named[:at])) for at, (noun, name) in enumerate(named))


def roles(identity: Mapping[str, str]) -> list[Reference]:
    return [Reference("role", identity[key], (), key) for key in _OF_ROLES if identity.get(key, PUBLIC) != PUBLIC]


def bare_name(name: str) -> str:
    """Without a function's arguments."""
    return plain(name.partition("(")[0])


def missing(reference: Reference, known: Known) -> str:
    noun, name = reference.noun, _qualified(reference)
    if noun in _MISTAKEN_FOR and known.fact(reference._replace(noun=(other := _MISTAKEN_FOR[noun]))):
        return f"There is no {noun} {name}; that is a {other}, which takes a {other}-grant."
    return no_such(noun, name, _meant(reference, known) if known.may_hint(reference) else None)


def _meant(reference: Reference, known: Known) -> str | None:
    """The same name in another schema is likelier than another name in this one."""
    siblings, name = known.others(reference), reference.name
    fold = bare_name if reference.noun == "function" else plain
    if not siblings.alike(name, fold) and (schema := dict(reference.scope).get("schema")):
        if elsewhere := known.others(reference, "schema").all:
            return f"{shown(elsewhere[0])}.{shown(name)}"
        name = name.removeprefix(f"{schema}.")
    nearest = siblings.nearest(name, fold)
    return nearest and shown(nearest)


def missing_column(identity: Mapping[str, str], known: Known) -> str | None:
    table, column = containing(identity)[-1], identity["column"]
    columns = known.listed(table, "columns")
    if columns is None or column in columns:
        return None
    if column in _SYSTEM_COLUMNS and known.field(table, "kind") != "view":
        return None
    hinted = known.may_hint(Reference("column", column, (*table.scope, ("table", table.name))))
    nearest = columns.nearest(column) if hinted else None
    return no_such("column", f"{_qualified(table)}.{shown(column)}", nearest and shown(nearest))


def columns_like(identity: Mapping[str, str], known: Known) -> Iterator[dict[str, str]]:
    columns = known.listed(containing(identity)[-1], "columns")
    if columns and identity["column"] not in columns:
        yield from ({**identity, "column": each} for each in columns.alike(identity["column"]))


def ownership(identity: Mapping[str, str], known: Known) -> str | None:
    """Says so, if the role has the privilege by owning the object."""
    places, role = containing(identity), identity["role"]
    owner = known.field(places[-1], "owner")
    # Since 15, the schema public belongs to whoever owns the database, through a role that stands for them.
    stands_for = owner == _DATABASE_OWNER and known.field(places[0], "owner") == role
    if owner != role and not (stands_for and known.field(Reference("role", role), "inherit")):
        return None
    if not owner_kept(places[-1], identity["privilege"], known):
        return None
    return f"{shown(role)} has {identity['privilege']} as the owner of {describe(places[-1])}"


def owner_kept(reference: Reference, privilege: str, known: Known) -> bool:
    """An owner can revoke from itself."""
    kept = known.field(reference, "ownerPrivileges")
    return not isinstance(kept, list) or privilege in kept


def describe(reference: Reference) -> str:
    return f"{reference.noun} {_qualified(reference)}"


def _qualified(reference: Reference) -> str:
    schema = dict(reference.scope).get("schema")
    return f"{shown(schema)}.{shown(reference.name)}" if schema else shown(reference.name)

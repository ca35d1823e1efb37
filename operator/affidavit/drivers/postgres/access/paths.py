"""What a table's privilege can be held by, and the steps of a path to it."""

from collections.abc import Container, Iterator
from itertools import pairwise
from typing import NamedTuple

from affidavit.contract.access import Basis, Path, Step
from affidavit.contract.dotted import quoted
from affidavit.contract.identity import key_of
from affidavit.drivers.postgres.access.graph import DATABASE_OWNER, Route
from affidavit.drivers.postgres.access.objects import Name
from affidavit.drivers.postgres.access.picture import Picture
from affidavit.drivers.postgres.base_type import role_key
from affidavit.drivers.postgres.config import HELPER_PREFIX, PUBLIC

READS_ALL, WRITES_ALL = "pg_read_all_data", "pg_write_all_data"
PREDEFINED = {"SELECT": READS_ALL, "MAINTAIN": "pg_maintain"} | dict.fromkeys(
    ("INSERT", "UPDATE", "DELETE"), WRITES_ALL
)

_ALL_TABLES, _MARKER = f"{HELPER_PREFIX}all_", f"{HELPER_PREFIX}default_"


class Holding(NamedTuple):
    """The last step of a path."""

    role: str
    step: Step
    columns: tuple[str, ...] = ()


def holdings(picture: Picture, name: Name, privilege: str, among: Container[str]) -> Iterator[Holding]:
    table = picture.objects[name]
    place = dict(zip(("database", "schema", "table"), name, strict=True)) | {"privilege": privilege}
    # Two sources may report one grant.
    for role, column in dict.fromkeys((each.role, each.column) for each in table.grants.get(privilege, ())):
        if role not in among and role != PUBLIC:
            continue
        to = f"to {quoted(role)}" if role != PUBLIC else "to PUBLIC"
        if column is None:
            bases = (Basis(key_of("table-grant", place | {"role": role})), *_defaults(picture, name, role, privilege))
            yield Holding(role, Step("public" if role == PUBLIC else "grant", f"granted {to}", bases))
        else:
            bases = (Basis(key_of("column-grant", place | {"role": role, "column": column})),)
            yield Holding(role, Step("column-grant", f"granted {to}", bases), (column,))
    if table.owner is None:  # without facts, nothing shows the role in between, or which tables it has reached
        roles = filter(among.__contains__, picture.on_all_tables.get((name[:2], privilege), ()))
        yield from (Holding(role, _on_all_tables(name, role, privilege)) for role in roles)
    if table.owner and table.owner in among and table.owner_holds(privilege):
        bases = (Basis(key_of("table-grant", place | {"role": table.owner}), ends_with_term=False),)
        yield Holding(table.owner, Step("ownership", f"owned by {quoted(table.owner)}", bases))
    if (predefined := PREDEFINED.get(privilege, "")) in among:
        yield Holding(predefined, Step("predefined-role", "which has it on every table", None))


def superuser(role: str) -> Holding:
    return Holding(role, Step("superuser", f"{quoted(role)} is a superuser", (Basis(role_key(role), "superuser"),)))


def _defaults(picture: Picture, name: Name, role: str, privilege: str) -> Iterator[Basis]:
    """The default-grants that may have made a grant. A temporary one takes back only what its marker role has too."""
    table = picture.objects[name]
    for schema in (name[1], ""):
        if (name[0], schema, table.owner, role, privilege) in picture.defaults:
            identity = {"database": name[0], "schema": schema, "owner": str(table.owner), "objects": "tables"}
            marked = any(grant.role.startswith(_MARKER) for grant in table.grants.get(privilege, ()))
            yield Basis(key_of("default-grant", identity | {"role": role, "privilege": privilege}), None, marked)


def path(route: Route, holding: Holding, name: Name, privilege: str) -> Path:
    roles, last = route.roles, holding.step
    if holding.role.startswith(_ALL_TABLES) and len(roles) > 1 and route.acting != holding.role:
        # The role in between is how the runner keeps an all-tables-grant, and nothing that anyone declared.
        roles = roles[:-1]
        last = _on_all_tables(name, roles[-1], privilege)
    switched = roles.index(route.acting)
    steps = (_membership(*pair, by_set_role=at + 1 == switched) for at, pair in enumerate(pairwise(roles)))
    everywhere = last.kind in ("predefined-role", "superuser")
    return Path(last.kind, (*steps, last), roles[1:], route.acting if switched else None, holding.columns, everywhere)


def _on_all_tables(name: Name, role: str, privilege: str) -> Step:
    key = key_of("all-tables-grant", {"database": name[0], "schema": name[1], "role": role, "privilege": privilege})
    return Step("all-tables-grant", f"granted to {quoted(role)} on all tables of the schema", (Basis(key),))


def _membership(member: str, group: str, *, by_set_role: bool) -> Step:
    text = f"SET ROLE {quoted(group)}" if by_set_role else f"member of {quoted(group)}"
    if group == DATABASE_OWNER:
        return Step("database-ownership", f"{text}, as the database's owner")
    return Step("membership", text, (Basis(key_of("membership", {"role": member, "memberOf": group})),))

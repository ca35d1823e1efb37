"""What a change opens, for whoever approves it."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from affidavit.api.base import Json
from affidavit.contract.access import Access, Evidence, Opening, Reach
from affidavit.contract.dotted import joined, quoted
from affidavit.contract.identity import Key, id_of, show, type_of
from affidavit.contract.suggesting import some
from affidavit.contract.values import comparable
from affidavit.contract.wording import counted
from affidavit.drivers.postgres.access.graph import Link, Links, Role, closure
from affidavit.drivers.postgres.access.paths import READS_ALL, WRITES_ALL
from affidavit.drivers.postgres.access.picture import Picture
from affidavit.drivers.postgres.access.powers import Powers
from affidavit.drivers.postgres.access.questions import reach_of
from affidavit.drivers.postgres.config import PUBLIC, Config

MAX_DETAILED = 20
"""Roles whose tables are listed. The others still get their warnings."""

_MAX_LINES = 12
_NEWCOMER = "?" * 64  # stands for a member that has nothing else. No role has so long a name
_ATTRIBUTES = {
    "superuser": "is a SUPERUSER: it can do anything, in every database",
    "createRole": "has CREATEROLE: it can make roles, and before PostgreSQL 16 join any but a superuser",
    "replication": "has REPLICATION: it can copy all data",
    "bypassRowSecurity": "has BYPASSRLS: no row security applies to it",
}
_MIGHTY = {
    READS_ALL: "reads every table of every database",
    WRITES_ALL: "writes every table of every database",
    "affidavit_writer": "is the runner's login",
} | dict.fromkeys(
    ("rds_superuser", "cloudsqlsuperuser", "alloydbsuperuser", "azure_pg_admin", "neon_superuser"),
    "is the provider's stand-in for a superuser",
)
_GATES = {("database-grant", "CONNECT"): "database", ("schema-grant", "USAGE"): "schema"}


def may_open(key: Key, fields: Json) -> bool:
    return type_of(key) != "role" or any(_is_set(fields, name) for name in _ATTRIBUTES)


def opens(evidence: Evidence, wanted: Mapping[Key, Json]) -> list[Opening]:
    picture = Picture(evidence)
    grants = [key for key in wanted if type_of(key).endswith("-grant")]
    woken = list(_woken(picture, grants))
    joining = _assume(picture, wanted)
    members = picture.graph.members
    roles = (_of_role(key, fields) for key, fields in wanted.items() if type_of(key) == "role")
    groups = (
        _of_group(picture, members, *how, keys, at < MAX_DETAILED) for at, (how, keys) in enumerate(joining.items())
    )
    return [each for each in (*roles, *groups, *woken, *_shared(members, grants)) if each.gives or each.warnings]


def _is_set(fields: Json, name: str, default: bool = False) -> bool:
    with suppress(ValueError):
        return bool(comparable("Boolean", fields.get(name, default)))
    return default


def _assume(picture: Picture, wanted: Mapping[Key, Json]) -> dict[tuple[str, Link], list[Key]]:
    """Draws the changes in, since one may give a group what another hands on. Returns the memberships by group."""
    joining: dict[tuple[str, Link], list[Key]] = {}
    for key, fields in sorted(wanted.items(), key=lambda change: type_of(change[0]) != "role"):
        kind, identity = type_of(key), id_of(key)
        if kind == "role":
            flags = {name: _is_set(fields, name) for name in (*_ATTRIBUTES, "inherit") if name in fields}
            picture.assume_role(identity["role"], flags)
        elif kind == "membership":
            member, group, graph = identity["role"], identity["memberOf"], picture.graph
            usual = graph.groups.get(member, {}).get(group) or Link(graph.roles.get(member, Role()).inherit, True)
            options = zip(("inheritOption", "setOption", "adminOption"), usual, strict=True)
            link = Link(*(_is_set(fields, name, default) for name, default in options))
            picture.assume_membership(member, group, link)
            joining.setdefault((group, link), []).append(key)
        elif kind == "all-tables-grant":
            for name in [each for each in picture.tables if each[:2] == (identity["database"], identity["schema"])]:
                picture.assume_grant(identity | {"table": name[2]}, {})
        elif kind in ("database-grant", "schema-grant", "table-grant", "column-grant"):
            picture.assume_grant(identity, {"grantOption": _is_set(fields, "grantOption")})
    return joining


def _of_role(key: Key, fields: Json) -> Opening:
    name = quoted(id_of(key)["role"])
    warnings = [f"{name} {effect}" for flag, effect in _ATTRIBUTES.items() if _is_set(fields, flag)]
    return Opening(f"the role {name}", warnings=warnings)


def _of_group(picture: Picture, members: Links, group: str, link: Link, keys: list[Key], detailed: bool) -> Opening:
    joiners = [id_of(key)["role"] for key in keys]
    opening = Opening(f"membership of {some(map(quoted, joiners))} in {quoted(group)}")
    picture.assume_membership(_NEWCOMER, group, link)
    opening.warnings = list(_near_superuser(picture))
    if detailed:
        reach = reach_of(picture, _NEWCOMER)
        opening.gives, opening.gaps = _through_group(reach), reach.gaps
    else:
        opening.gives = [f"its tables are not listed, since there are more than {MAX_DETAILED} groups"]
    if predefined := sorted(name for name in picture.graph.above(_NEWCOMER).roles if name.startswith("pg_")):
        opening.gives.append(f"membership of {some(map(quoted, predefined))}")
    picture.forget(_NEWCOMER)
    if link.admin:
        opening.gives.append(f"the right to make any role a member of {quoted(group)}")
    if onward := _members_of(members, joiners):
        opening.gives.append(f"all this also to their own members: {some(onward)}")
    return opening


def _through_group(reach: Reach) -> list[str]:
    """A member may have CONNECT and USAGE of its own, so what the group holds without them is listed too."""
    lines = _summary(each for each in (*reach.can, *reach.blocked) if any(path.via for path in each.paths))
    lines += _summary(reach.could, "by granting itself more: ")
    lines += [some(map(show, reach.others), limit=4)] if reach.others else []
    return lines or ["no table that the evidence shows" if reach.gaps else "no table in the databases that are read"]


def _summary(accesses: Iterable[Access], prefix: str = "") -> list[str]:
    """One line for the tables on which the privileges are the same."""
    privileges: dict[tuple[str, str], dict[str, None]] = {}
    for each in accesses:
        paths = [path for path in each.paths if path.via] or each.paths
        place = f"every table of {quoted(each.table[0])}" if any(p.everywhere for p in paths) else joined(each.table)
        columns = sorted({column for path in paths for column in path.columns})
        some_columns = f" ({some(map(quoted, columns))})" if paths and all(path.columns for path in paths) else ""
        given = f", given {' and '.join(each.lacks)}" if each.lacks else ""
        privileges.setdefault((place, given), {})[each.privilege + some_columns] = None
    places: dict[tuple[str, str], list[str]] = {}
    for (place, given), held in privileges.items():
        places.setdefault((", ".join(held), given), []).append(place)
    lines = [f"{prefix}{held} on {some(names)}{given}" for (held, given), names in places.items()]
    left_out = sum(map(len, list(places.values())[_MAX_LINES:]))
    return lines[:_MAX_LINES] + [f"{prefix}privileges on {counted(left_out, 'more table')}"] * bool(left_out)


def _near_superuser(picture: Picture) -> Iterator[str]:
    graph = picture.graph
    powers, runner = Powers(graph, _NEWCOMER), Config.parse(picture.evidence.system.config).runner_login
    yield from (f"a member can {', then '.join(means)}" for means in powers.beyond_privileges(reading=True))
    for name, means in powers.drawn_on.items():
        role, can = graph.roles[name], f"a member can {''.join(f'{each}, then ' for each in means)}"
        if effect := _MIGHTY.get("affidavit_writer" if name == runner else name):
            yield f"{can}use {quoted(name)}, which {effect}"
        if name == "postgres" and not role.superuser:
            yield f"{can}use postgres, which is the server's administrator"
        # Attributes are not inherited. CREATEROLE before 16 was told of above.
        flags = {"createRole": role.create_role and (graph.has_options or not graph.version)}
        flags |= {"replication": role.replication, "bypassRowSecurity": role.bypass_row_security}
        for flag in filter(flags.get, flags) if name in powers.acting and not role.superuser else ():
            yield f"{can}SET ROLE {quoted(name)}, which {_ATTRIBUTES[flag]}"
        owned = sorted(database for database, owner in picture.database_owners.items() if owner == name)
        if owned and not role.superuser:
            databases = f"database{'s' * (len(owned) > 1)} {some(map(quoted, owned))}"
            yield f"{can}act as {quoted(name)}, which owns and can drop the {databases}"


def _members_of(members: Links, roles: Iterable[str]) -> list[str]:
    given = set(roles)
    found = closure(given, members, lambda link: link.inherit or link.set)
    return sorted(quoted(name) for name in found if name not in given)


def _shared(members: Links, grants: Iterable[Key]) -> Iterator[Opening]:
    """A grant to a group is one to all its members."""
    for role in sorted({id_of(key)["role"] for key in grants}):
        if role == PUBLIC:
            yield Opening("what PUBLIC is granted", warnings=["every role gets it, now and later"])
        elif onward := _members_of(members, [role]):
            yield Opening(f"what {quoted(role)} is granted", [f"the same to its members: {some(onward)}"])


def _woken(picture: Picture, grants: Iterable[Key]) -> Iterator[Opening]:
    """CONNECT and USAGE bring to life what a role holds already."""
    gates: dict[str, list[tuple[str, str]]] = {}
    for key in grants:
        identity = id_of(key)
        if (noun := _GATES.get((type_of(key), identity["privilege"]))) and picture.is_principal(identity["role"]):
            text = f"{identity['privilege']} on {noun} {quoted(identity[noun])}"
            gates.setdefault(identity["role"], []).append((identity["database"], text))
    for role, given in list(gates.items())[:MAX_DETAILED]:
        opened = set(given)
        blocked = reach_of(picture, role).blocked
        freed = [
            each._replace(lacks=()) for each in blocked if {(each.table[0], lack) for lack in each.lacks} <= opened
        ]
        about = f"{some(dict.fromkeys(text for _, text in given))} for {quoted(role)}"
        yield Opening(about, _summary(freed, "the use of what it holds already: "))

"""A server as the evidence shows it: items for what can be managed, and facts for all else."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import chain, filterfalse

from pydantic.alias_generators import to_camel

from affidavit.api.base import Json
from affidavit.api.times import parse_time
from affidavit.contract.access import STALE, Evidence, Gap
from affidavit.contract.dotted import joined
from affidavit.drivers.postgres.access.graph import Graph, Link, Role
from affidavit.drivers.postgres.access.objects import Grant, Name, Object
from affidavit.drivers.postgres.config import HELPER_PREFIX, PUBLIC, Config

LEVELS = ("database", "schema", "table")

_ROLE_FIELDS = {to_camel(name): name for name in Role.__annotations__}
_DEPTHS = {name: at for at, level in enumerate(LEVELS, start=1) for name in (level, f"{level}-grant")}
_DEPTHS |= {"column-grant": 3, "column-acl": 3, "all-tables-grant": 2}
_KINDS = {"connection_limit": int, "valid_until": str}
_ON_TABLES = ("table-grant", "column-grant")

Identity = Mapping[str, str]


class Picture:
    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        self.objects: dict[Name, Object] = {}
        self.defaults: set[tuple[str | None, ...]] = set()
        """The default-grants on tables: database, schema, owner, role and privilege."""
        self.on_all_tables: defaultdict[tuple[Name, str], set[str]] = defaultdict(set)
        """By schema and privilege: the roles with an all-tables-grant."""
        self.shown_by: defaultdict[Name, set[Name]] = defaultdict(set)
        """For a table: the views on it, and its parents."""
        self._damage: list[tuple[Name, Gap]] = []
        self._roles: dict[str, Role] = {}
        self._groups: dict[str, dict[str, Link]] = {}
        self._version: int | None = None
        items, facts = evidence.items.of, evidence.facts.of
        self._take(self._server, facts("server"))
        self._take(self._role, [*items("role"), *facts("role")])
        self._take(self._membership, [*items("membership"), *facts("membership")])
        self._take(self._default, items("default-grant"))
        self._take(self._all_tables, items("all-tables-grant"))
        # A source tells only the owner of a database that it did not read. Another source may have read it.
        self._take(self._owner, [each | {"gaps": {}} for each in facts("database") if _is_unread(each)])
        self._take(self._object, filterfalse(_is_unread, chain.from_iterable(map(facts, LEVELS))))
        self._take(self._hidden_grants, facts("column-acl"))
        self._take(self.assume_grant, [*items("database-grant"), *items("schema-grant")])

    def take_grants_on(self, table: str) -> None:
        """Grants on tables are nearly all of the evidence, so only those that bear on a question are taken in."""
        self._take(self.assume_grant, [each for each in self._table_grants if each["id"].get("table", table) == table])

    def take_grants_to(self, roles: Iterable[str]) -> None:
        self._take(self.assume_grant, [each for role in (*roles, None) for each in self._untaken.pop(role, ())])

    @property
    def _table_grants(self) -> Iterator[Json]:
        return chain.from_iterable(map(self.evidence.items.of, _ON_TABLES))

    @cached_property
    def _untaken(self) -> dict[str | None, list[Json]]:
        found: dict[str | None, list[Json]] = {}
        for each in self._table_grants:
            found.setdefault(each["id"].get("role"), []).append(each)
        return found

    def assume_role(self, name: str, fields: Json) -> None:
        known = {_ROLE_FIELDS[field]: value for field, value in fields.items() if field in _ROLE_FIELDS}
        if any(type(value) is not _KINDS.get(field, bool) for field, value in known.items()):
            raise TypeError(name)
        self._roles[name] = replace(self._roles.get(name, Role()), **known)

    def assume_membership(self, member: str, group: str, link: Link) -> None:
        for role in (member, group):
            self._roles.setdefault(role, Role())
        self._groups.setdefault(member, {})[group] = link

    def assume_grant(self, identity: Identity, fields: Json) -> None:
        grant = Grant(self._mention(identity["role"]), fields.get("grantOption") is True, identity.get("column"))
        self._at(identity).grants.setdefault(identity["privilege"], []).append(grant)

    def forget(self, role: str) -> None:
        """One that was only assumed, and has no members."""
        del self._roles[role], self._groups[role]

    @property
    def graph(self) -> Graph:
        return Graph(self._version, self._roles, self._groups)

    @cached_property
    def database_owners(self) -> dict[str, str | None]:
        """Of every database of the server, read or not."""
        return {name[0]: found.owner for name, found in self.objects.items() if len(name) == 1}

    @property
    def tables(self) -> list[Name]:
        return sorted(name for name in self.objects if len(name) == len(LEVELS))

    @property
    def databases(self) -> list[str]:
        """Those that the system is meant to cover."""
        system = self.evidence.system
        named = (Config.parse(system.config | source.config).named_databases for source in system.sources)
        tried = (scope["database"] for scope in self.evidence.items.scopes("table-grant") if "database" in scope)
        return sorted({*tried, *(name[0] for name in self.objects if len(name) > 1)}.union(*named))

    def is_principal(self, role: str) -> bool:
        """PostgreSQL's own groups and the runner's are only ever steps of a path."""
        return role in self._roles and (self._roles[role].login or not role.startswith(("pg_", HELPER_PREFIX)))

    def logs_in(self, name: str) -> bool | None:
        role = self._roles[name]
        return role.login and (role.superuser or role.connection_limit != 0)

    def login_notes(self, name: str) -> Iterator[str]:
        role = self._roles[name]
        if role.login and not self.logs_in(name):
            yield "its connection limit is 0"
        elif role.login and _is_past(role.valid_until, self.evidence.now):
            yield "its password has expired, which stops no other way of logging in"

    def lists_grants(self, name: Name) -> bool:
        """Whether a read, however old, listed the grants on a database or a schema."""
        found = self.evidence.items.gaps(f"{LEVELS[len(name) - 1]}-grant", _scope(name), unless_by="role")
        return all(gap.reason == STALE for gap in found)

    def gaps(self, *names: Name) -> list[Gap]:
        """Of the roles, and of each of these tables or whole databases."""
        items, facts = self.evidence.items, self.evidence.facts
        found = [*items.gaps("role", {}, unless_by="role"), *items.gaps("membership", {}, unless_by="role")]
        unknown = [gap for type_name in ("server", "role", "membership") for gap in facts.gaps(type_name, {})]
        for name in names:
            for depth, level in enumerate(LEVELS, start=1):
                found += items.gaps(f"{level}-grant", _scope(name[:depth]), unless_by="role")
                unknown += facts.gaps(level, _scope(name[:depth]))
            found += items.gaps("column-grant", _scope(name), unless_by="role")
        found += [gap for place, gap in self._damage if any(_overlap(place, name) for name in names) or not place]
        return list(dict.fromkeys(found + unknown))

    def _take(self, take: Callable[[Identity, Json], None], entries: Iterable[Json]) -> None:
        """One that cannot be understood leaves a gap, and stops no other."""
        for entry in entries:
            place = _name(entry["id"])
            try:
                if len(place) != _DEPTHS.get(entry["type"], len(place)) or "\0" in "".join(entry["id"].values()):
                    place = ()
                    raise ValueError
                take(entry["id"], entry.get("fields") or {})
                unread = sorted(entry["gaps"].keys() - {"columns"}) if entry.get("gaps") else None
                problem = unread and f"has no value for {', '.join(unread)}"
            except (LookupError, TypeError, ValueError, AttributeError):
                problem = "is malformed"
            if problem:
                about = joined(entry["id"].values())
                self._damage.append((place, Gap("Unreadable", f"the {entry['type']} {about} {problem}")))

    def _server(self, _: Identity, fields: Json) -> None:
        self._version = int(fields["version"])

    def _role(self, identity: Identity, fields: Json) -> None:
        self.assume_role(identity["role"], fields)

    def _membership(self, identity: Identity, fields: Json) -> None:
        """Each grantor has a row of its own, and any of them can give an option. An older source tells none."""
        member, group, rows = identity["role"], identity["memberOf"], fields.get("rows") or [fields]
        inherits = self._roles.get(member, Role()).inherit
        defaults = {"inheritOption": inherits, "setOption": True, "adminOption": False}
        link = Link(*(any(_flag(row, name, default) for row in rows) for name, default in defaults.items()))
        self.assume_membership(member, group, link)

    def _default(self, identity: Identity, _: Json) -> None:
        if identity["objects"] == "tables":
            self.defaults.add(tuple(identity[key] for key in ("database", "schema", "owner", "role", "privilege")))

    def _all_tables(self, identity: Identity, _: Json) -> None:
        self.on_all_tables[_name(identity), identity["privilege"]].add(self._mention(identity["role"]))

    def _owner(self, identity: Identity, fields: Json) -> None:
        self._at(identity).owner = self._mention(fields["owner"])

    def _object(self, identity: Identity, fields: Json) -> None:
        self._owner(identity, fields)
        found, name = self._at(identity), _name(identity)
        found.owner_has = frozenset(fields["ownerPrivileges"]) if "ownerPrivileges" in fields else None
        found.kind, found.closed = str(fields.get("kind", "table")), fields.get("connectionLimit") == 0
        found.row_security = _flag(fields, "rowSecurity", False)
        found.row_security_forced = _flag(fields, "forceRowSecurity", False)
        for shown in fields.get("reads", ()):
            self.shown_by[name[0], str(shown["schema"]), str(shown["table"])].add(name)
        for parent in fields.get("parents", ()):
            self.shown_by[name].add((name[0], str(parent["schema"]), str(parent["table"])))
        self._hidden_grants(identity, fields)

    def _hidden_grants(self, identity: Identity, fields: Json) -> None:
        for role, privileges in fields.get("grants", {}).items():
            for privilege in privileges:
                held = {**identity, "role": role, "privilege": privilege.removesuffix("*")}
                self.assume_grant(held, {"grantOption": privilege.endswith("*")})

    def _at(self, identity: Identity) -> Object:
        if (name := _name(identity)) not in self.objects:
            self.objects[name] = Object()
        return self.objects[name]

    def _mention(self, role: str) -> str:
        """A role that no source reports itself still has what it was granted."""
        if not isinstance(role, str) or "\0" in role:
            raise TypeError(role)
        if role not in self._roles and role != PUBLIC:
            self._roles[role] = Role()
        return role


def _is_unread(fact: Json) -> bool:
    return bool(fact["type"] == "database" and fact.get("gaps") == {"grants": "Unknown"})


def _flag(fields: Json, name: str, default: bool) -> bool:
    if not isinstance(value := fields.get(name, default), bool):
        raise TypeError(name)
    return value


def _name(identity: Identity) -> Name:
    return tuple(identity[level] for level in LEVELS if level in identity)


def _scope(name: Name) -> dict[str, str]:
    return dict(zip(LEVELS, name, strict=False))


def _overlap(one: Name, other: Name) -> bool:
    return one[: len(other)] == other[: len(one)]


def _is_past(moment: str | None, now: float) -> bool:
    with suppress(ValueError):
        return moment == "-infinity" or parse_time(moment or "") <= now
    return False

"""Who can use a privilege on a table of one database.

It takes three things: CONNECT for the role that logs in, and for the role in effect both USAGE on the schema and the
privilege itself. Two roles that have one of the last two each give nothing.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Literal

from affidavit.contract.access import Access, Path, Reach
from affidavit.contract.dotted import joined
from affidavit.drivers.postgres.access import paths
from affidavit.drivers.postgres.access.graph import MAX_ROUTES, Graph, Route
from affidavit.drivers.postgres.access.objects import Name, Object
from affidavit.drivers.postgres.access.paths import Holding
from affidavit.drivers.postgres.access.picture import Picture
from affidavit.drivers.postgres.access.powers import AROUND_PRIVILEGES, Gate, Powers
from affidavit.drivers.postgres.config import PUBLIC

_ON_ROWS = ("SELECT", "INSERT", "UPDATE", "DELETE")

Ways = dict[str, list[tuple[Route, Holding]]]


class Judge:
    def __init__(self, picture: Picture, database: str, role: str | None = None) -> None:
        """With `role`, it judges that one alone."""
        self._picture, self._database = picture, picture.objects.get((database,), Object())
        graph = picture.graph.in_database(self._database.owner)
        self._graph: Graph = graph.above(role) if role else graph
        self._asked = frozenset([role] if role else filter(picture.is_principal, graph.roles))
        self._connect = self._gate((database,), "CONNECT", "database")
        self._powers: dict[str, Powers] = {}
        self._usage: dict[Name, Gate] = {}
        self._routes: dict[object, dict[str, list[Route]]] = {}

    def within_reach(self, name: Name, privileges: Sequence[str]) -> Sequence[str]:
        """Those that are worth judging. One role has nothing to do with most tables."""
        table, roles = self._picture.objects[name], self._graph.roles
        if self._mighty or table.owner is None or table.owner in roles:
            return privileges
        held = {
            each for each, grants in table.grants.items() if any(g.role in roles or g.role == PUBLIC for g in grants)
        }
        return [each for each in privileges if each in held or paths.PREDEFINED.get(each) in roles]

    @cached_property
    def _mighty(self) -> bool:
        strong = (role.superuser or role.create_role or role.replication for role in self._graph.roles.values())
        return any(strong) or not self._graph.everyone.isdisjoint(AROUND_PRIVILEGES)

    def judge(self, name: Name, privilege: str, reach: Reach) -> None:
        if name[:2] not in self._usage:
            self._usage[name[:2]] = self._gate(name[:2], "USAGE", "schema", paths.READS_ALL, paths.WRITES_ALL)
        usage, table = self._usage[name[:2]], self._picture.objects[name]
        holdings = [
            *paths.holdings(self._picture, name, privilege, self._graph.roles),
            *map(paths.superuser, sorted(self._graph.superusers)),
        ]
        usable = self._ways(holdings, usage.passing)
        held = usable if len(usable) == len(self._asked) else self._ways(holdings, self._graph.everyone)
        holding = self._graph.heirs(each.role for each in holdings if each.step.kind != "superuser")
        limited = self._limited_to_some_rows(table, holding & usage.passing) if privilege in _ON_ROWS else None
        able = set()
        for role in sorted(held):
            lacks = (*self._kept_out(role), *([] if role in usable else [usage.text]))
            found, more = self._paths(usable.get(role) or held[role], name, privilege)
            access = Access(role, self._picture.logs_in(role), privilege, name, found, more, lacks)
            if lacks:
                reach.blocked.append(access)
                continue
            able.add(role)
            rows: Literal["Applies", "Bypassed"] = "Applies" if role in (limited or ()) else "Bypassed"
            notes = tuple(self._doubts(role, usable[role], usage))
            reach.can.append(access._replace(row_security=None if limited is None else rows, notes=notes))
        owning = self._graph.heirs([table.owner] if table.owner else ())
        on_table = Gate(f"{privilege} on the table", holding, owning, holding)
        for role in sorted(self._asked - able):
            if role not in self._powers:
                self._powers[role] = Powers(self._graph, role)
            gates = None if self._database.closed else (self._connect, usage, on_table)
            if means := self._powers[role].means(gates, reading=privilege == "SELECT"):
                reach.could.append(Access(role, self._picture.logs_in(role), privilege, name, means=means))

    def _gate(self, name: Name, privilege: str, noun: str, *predefined: str) -> Gate:
        found, graph = self._picture.objects.get(name, Object()), self._graph
        shown = graph.heirs((*found.holders(privilege), *predefined)) | graph.superusers
        passing = shown if self._picture.lists_grants(name) else graph.everyone
        return Gate(f"{privilege} on {noun} {joined(name[-1:])}", passing, graph.heirs(found.givers(privilege)), shown)

    def _kept_out(self, role: str) -> Iterator[str]:
        if role not in self._connect.passing:
            yield self._connect.text
        if self._database.closed and role not in self._graph.superusers:
            yield "a connection, since the database's limit is 0"

    def _ways(self, holdings: Iterable[Holding], usable: frozenset[str]) -> Ways:
        found: Ways = {}
        for holding in holdings:
            for role, routes in self._routes_to(holding.role, usable, holding.step.kind != "superuser").items():
                found.setdefault(role, []).extend((route, holding) for route in routes)
        return found

    def _routes_to(self, holder: str, usable: frozenset[str], inheritable: bool) -> dict[str, list[Route]]:
        key = holder, usable, inheritable
        if key not in self._routes:
            if holder == PUBLIC:
                found = self._graph.routes_to_public(usable)
            else:
                found = self._graph.routes(holder, usable, inheritable=inheritable)
            self._routes[key] = {role: routes for role, routes in found.items() if role in self._asked}
        return self._routes[key]

    def _paths(self, ways: list[tuple[Route, Holding]], name: Name, privilege: str) -> tuple[tuple[Path, ...], bool]:
        """Shortest first, and whether some are left out."""
        counts: dict[Holding, int] = {}
        found = []
        for route, holding in sorted(ways, key=_shortest_first):
            counts[holding] = counts.get(holding, 0) + 1
            if counts[holding] <= MAX_ROUTES:
                found.append(paths.path(route, holding, name, privilege))
        return tuple(found), len(found) < len(ways)

    def _doubts(self, role: str, ways: list[tuple[Route, Holding]], usage: Gate) -> Iterator[str]:
        if role not in self._connect.shown:
            yield f"no read shows whether it has {self._connect.text}"
        if not any(route.acting in usage.shown for route, _ in ways):
            yield f"no read shows whether it has {usage.text}"
        yield from self._picture.login_notes(role)

    def _limited_to_some_rows(self, table: Object, able: frozenset[str]) -> frozenset[str] | None:
        """The roles that cannot get round row security. None where it has no bearing."""
        if not table.row_security:
            return None
        graph = self._graph
        exempt = {name for name, role in graph.roles.items() if role.bypass_row_security}
        exempt |= graph.heirs([table.owner] if table.owner and not table.row_security_forced else ())
        return graph.everyone - graph.actors((able & exempt) | graph.superusers)


def _shortest_first(way: tuple[Route, Holding]) -> tuple[object, ...]:
    route, holding = way
    return len(route.roles), route.roles, holding.step.kind, holding.step.text, holding.columns

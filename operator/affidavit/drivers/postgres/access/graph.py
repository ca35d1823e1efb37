"""Roles and memberships, and the ways through them.

A session logs in as one role, may SET ROLE along memberships that allow it, and then has the privileges of every role
that the role in effect inherits from. Attributes such as SUPERUSER are never inherited.
"""

from collections import deque
from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from affidavit.drivers.postgres.config import PUBLIC

DATABASE_OWNER = "pg_database_owner"
OPTIONS_SINCE = 16
"""From this version on, each membership says whether it is inherited and allows SET ROLE."""

MAX_ROUTES = 16
"""From one role to one other. Their number can double with each level of nesting."""


@dataclass(frozen=True)
class Role:
    login: bool | None = None
    superuser: bool = False
    inherit: bool = True
    create_role: bool = False
    replication: bool = False
    bypass_row_security: bool = False
    connection_limit: int = -1
    valid_until: str | None = None


class Link(NamedTuple):
    inherit: bool
    set: bool
    admin: bool = False


class Route(NamedTuple):
    roles: tuple[str, ...]
    """From the role that logs in to the one that holds a privilege."""
    acting: str
    """The one among them that is in effect."""


Links = Mapping[str, Mapping[str, Link]]


@dataclass(frozen=True)
class Graph:
    version: int | None
    roles: Mapping[str, Role]
    groups: Links
    """By member, then by group."""

    @cached_property
    def members(self) -> Links:
        """By group, then by member."""
        found: dict[str, dict[str, Link]] = {}
        for member, groups in self.groups.items():
            for group, link in groups.items():
                found.setdefault(group, {})[member] = link
        return found

    @cached_property
    def superusers(self) -> frozenset[str]:
        return frozenset(name for name, role in self.roles.items() if role.superuser)

    @cached_property
    def everyone(self) -> frozenset[str]:
        return frozenset(self.roles)

    @property
    def has_options(self) -> bool:
        return (self.version or 0) >= OPTIONS_SINCE

    def in_database(self, owner: str | None) -> "Graph":
        """A database's owner is a member of pg_database_owner there, with no row that says so."""
        if owner not in self.roles or owner is None:
            return self
        link = Link(self.has_options or self.roles[owner].inherit, True)
        groups = {**self.groups, owner: {**self.groups.get(owner, {}), DATABASE_OWNER: link}}
        return Graph(self.version, {DATABASE_OWNER: Role(login=False), **self.roles}, groups)

    def above(self, role: str) -> "Graph":
        """The part that bears on one role."""
        names = closure([role], self.groups, lambda _: True)
        groups = {name: self.groups[name] for name in names if name in self.groups}
        return Graph(self.version, {name: self.roles[name] for name in names}, groups)

    def heirs(self, holders: Iterable[str]) -> frozenset[str]:
        """The roles that, when in effect, have the privileges of one of these."""
        holders = set(holders)
        if PUBLIC in holders:
            return self.everyone
        return frozenset(closure(holders & self.everyone, self.members, inherited))

    def actors(self, roles: Iterable[str]) -> frozenset[str]:
        """The roles whose sessions can have one of these in effect."""
        return frozenset(closure(roles, self.members, settable))

    def routes(self, holder: str, usable: Container[str], *, inheritable: bool = True) -> dict[str, list[Route]]:
        """For each role, its ways to a holder with one of `usable` in effect.

        One beyond MAX_ROUTES says that there are more.
        """
        heirs = {holder: [Route((holder,), holder)]}
        if inheritable:
            self._extend(heirs, inherited)
        found = {name: [Route(each.roles, name) for each in routes] for name, routes in heirs.items() if name in usable}
        self._extend(found, settable)
        return found

    def routes_to_public(self, usable: Container[str]) -> dict[str, list[Route]]:
        """Every role has what PUBLIC has. So SET ROLE is a way only for one that is not usable itself."""
        found = {name: [Route((name,), name)] for name in self.roles if name in usable}
        self._extend(found, settable, leave=usable)
        return found

    def _extend(
        self, found: dict[str, list[Route]], follows: Callable[[Link], bool], leave: Container[str] = ()
    ) -> None:
        """Adds the routes of members, and of their members."""
        queue = deque(route for routes in found.values() for route in routes)
        while queue:
            route = queue.popleft()
            for member, link in self.members.get(route.roles[0], {}).items():
                # PostgreSQL allows no cycle, but pushed evidence can hold one.
                if follows(link) and member not in leave and member not in route.roles:
                    known, roles = found.setdefault(member, []), (member, *route.roles)
                    if len(known) <= MAX_ROUTES and all(each.roles != roles for each in known):
                        known.append(Route(roles, route.acting))
                        queue.append(known[-1])


def inherited(link: Link) -> bool:
    return link.inherit


def settable(link: Link) -> bool:
    return link.set


def closure(
    start: Iterable[str], links: Links, follows: Callable[[Link], bool], known: Container[str] = ()
) -> list[str]:
    """The roles that these lead to, nearest first. It does not enter those that are `known`."""
    found = [name for name in start if name not in known]
    seen = set(found)
    for name in found:
        for other, link in links.get(name, {}).items():
            if other not in seen and other not in known and follows(link):
                seen.add(other)
                found.append(other)
    return found

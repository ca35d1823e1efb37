"""Databases, schemas and tables, with their owners and grants."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

Name = tuple[str, ...]
"""A database, then perhaps a schema, then perhaps a table."""


class Grant(NamedTuple):
    role: str
    grant_option: bool = False
    column: str | None = None


@dataclass
class Object:
    owner: str | None = None
    """None if no source reports the object itself."""
    owner_has: frozenset[str] | None = None
    """None for all privileges. An owner can revoke them from itself."""
    grants: dict[str, list[Grant]] = field(default_factory=dict)
    """By privilege."""
    kind: str = "table"
    row_security: bool = False
    row_security_forced: bool = False
    closed: bool = False
    """A database that only superusers can connect to, since its connection limit is 0."""

    def owner_holds(self, privilege: str) -> bool:
        return self.owner_has is None or privilege in self.owner_has

    def holders(self, privilege: str) -> Iterator[str]:
        yield from (grant.role for grant in self.grants.get(privilege, ()))
        if self.owner and self.owner_holds(privilege):
            yield self.owner

    def givers(self, privilege: str) -> Iterator[str]:
        yield from (grant.role for grant in self.grants.get(privilege, ()) if grant.grant_option)
        if self.owner:
            yield self.owner

"""What a role can give itself, and the rights that are as good as being a superuser."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from affidavit.contract.dotted import quoted
from affidavit.drivers.postgres.access.graph import Graph, closure, inherited, settable

Means = tuple[str, ...]
"""What a role must do first. Empty if nothing."""

READS_FILES = "pg_read_server_files"
AROUND_PRIVILEGES = {
    "pg_execute_server_program": "can run programs as the server",
    "pg_write_server_files": "can write the server's files",
    READS_FILES: "can read the server's files",
}


class Gate(NamedTuple):
    """One of the three privileges that a statement needs."""

    text: str
    passing: frozenset[str]
    giving: frozenset[str]
    """The roles that can grant it."""
    shown: frozenset[str]
    """Fewer than `passing` if the evidence is not whole. Nobody is set apart for want of evidence."""


class Powers:
    """A role, once it has granted itself every role that it can."""

    def __init__(self, graph: Graph, role: str) -> None:
        self._graph, self._role = graph, role
        self.acting: dict[str, Means] = {}
        """The roles that it can have in effect."""
        self.drawn_on: dict[str, Means] = {}
        """The roles whose privileges one of those has."""
        self.joined: dict[str, Means] = {}
        """The roles that it can grant itself."""
        queue: deque[tuple[str, Means]] = deque([(role, ())])
        while queue:
            start, means = queue.popleft()
            acting = closure([start], graph.groups, settable, self.acting)
            self.acting |= dict.fromkeys(acting, means)
            for holder in closure(acting, graph.groups, inherited, self.drawn_on):
                self.drawn_on[holder] = means
                for group, link in graph.groups.get(holder, {}).items():
                    if link.admin and group not in self.joined and not graph.roles[group].superuser:
                        whose = "its" if holder == role else f"{quoted(holder)}'s"
                        self.joined[group] = (*means, f"grant itself {quoted(group)}, by {whose} ADMIN OPTION")
                        queue.append((group, self.joined[group]))

    def means(self, gates: tuple[Gate, Gate, Gate] | None, *, reading: bool) -> Means | None:
        """Its shortest way to a table, past CONNECT, USAGE and the table's own privilege, or around them."""
        return _best((*self.beyond_privileges(reading=reading), *(self._past(*gates) if gates else ())))

    def _past(self, connect: Gate, usage: Gate, table: Gate) -> Iterator[Means]:
        logging_in = _best((self._among(self._role, connect.passing), self._granting(connect)))
        granting_usage = self._granting(usage)
        for acting in {self._role, *self.acting.keys() & table.passing, *self.acting.keys() & table.giving}:
            # To grant on a table takes USAGE on its schema, so the role in effect must be the one that grants.
            owning = self._among(acting, table.giving)
            granting = None if owning is None else (*owning, f"grant {table.text}, as its owner")
            on_table = _best((self._among(acting, table.passing), granting))
            on_schema = _best((self._among(acting, usage.passing), granting_usage))
            if logging_in is not None and on_schema is not None and on_table is not None:
                yield tuple(dict.fromkeys((*self.acting[acting], *logging_in, *on_schema, *on_table)))

    def _among(self, acting: str, heirs: frozenset[str]) -> Means | None:
        """How a role in effect comes to be among these heirs. None if it cannot."""
        if acting in heirs:
            return ()
        if acting != self._role or not (self._graph.has_options or self._graph.roles[acting].inherit):
            return None
        return _best(self.joined[group] for group in self.joined.keys() & heirs)

    def _granting(self, gate: Gate) -> Means | None:
        givers = self.acting.keys() & gate.giving
        return _best((*self.acting[each], f"grant {gate.text}, as {quoted(each)}") for each in givers)

    def beyond_privileges(self, *, reading: bool) -> Iterator[Means]:
        """The ways to any table at all. With `reading`, also those that only read."""
        for name, means in self.acting.items():
            role, after = self._graph.roles[name], "" if name == self._role else f"SET ROLE {quoted(name)} and "
            if role.superuser:
                yield *means, f"{after}act as a superuser"
            elif role.create_role and self._graph.version and not self._graph.has_options:
                yield *means, f"{after}use CREATEROLE, which before PostgreSQL 16 can grant any role but a superuser"
        for name, effect in AROUND_PRIVILEGES.items():
            if name in self.drawn_on and (reading or name != READS_FILES):
                yield *self.drawn_on[name], f"use {name}, which {effect}"
        if reading and self._graph.roles[self._role].replication:
            yield ("use REPLICATION to copy the server's data, if pg_hba.conf lets it",)


def _best(options: Iterable[Means | None]) -> Means | None:
    return min((each for each in options if each is not None), key=lambda means: (len(means), means), default=None)

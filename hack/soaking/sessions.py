"""Users who keep their session open for as long as they can, and go on using their access."""

import time
from collections.abc import Iterable
from typing import Any

import psycopg

from hack.soaking.database import BYSTANDER, DATABASES, TABLES, Databases
from hack.soaking.record import Request, Session, Use, group_of

_TRY_EVERY = 0.5
_GIVE_UP_AFTER = 120.0
"""A user who has had no access for this long stops trying."""


class _User:
    """Never commits: a transaction that stays open does not notice a revocation of what it has prepared."""

    def __init__(self, databases: Databases, session: Session, table: str) -> None:
        self.session = session
        self._databases, self._table = databases, table
        self._connection: psycopg.Connection[Any] | None = None
        self._inside = False
        self._hopeful_until = time.time() + _GIVE_UP_AFTER

    def attempt(self) -> bool:
        """Tries the access once. False when there is no point in trying again."""
        session, began = self.session, time.time()
        try:
            self._select()
        except psycopg.errors.InsufficientPrivilege:
            assert self._connection is not None
            self._inside = False
            self._connection.rollback()
            return not session.uses and began < self._hopeful_until
        except psycopg.OperationalError:
            if self._inside:
                session.cut_at.append(time.time())
            self.leave()
            return True
        if not self._inside:
            session.uses.append(Use(time.time(), began))
        session.uses[-1].last, self._inside = began, True
        return True

    def leave(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection, self._inside = None, False

    def _select(self) -> None:
        session, databases = self.session, self._databases
        if self._connection is None:
            self._connection = databases.server.connect(
                session.database, session.role, databases.password, autocommit=False
            )
        if session.habit == "SET ROLE" and not self._inside:
            self._connection.execute(f"SET ROLE {group_of(session.database)}")
        self._connection.execute(f"SELECT * FROM {self._table}", prepare=True)


class Sessions:
    def __init__(self, databases: Databases) -> None:
        self.all: dict[str, Session] = {}
        self._databases = databases
        self._users: list[_User] = []
        self._next = 0.0
        self._open(Session(BYSTANDER, DATABASES[0], "open transaction"), TABLES[0])

    def use(self, requests: Iterable[Request]) -> None:
        """Opens a session for each new request that has a habit, and lets every user try."""
        if time.time() < self._next:
            return
        self._next = time.time() + _TRY_EVERY
        for request in requests:
            if request.habit and request.role not in self.all:
                self._open(Session(request.role, request.database, request.habit), (request.tables or TABLES)[0])
        for user in list(self._users):
            if not user.attempt():
                user.leave()
                self._users.remove(user)

    def in_use(self) -> bool:
        """Whether anyone who had access by a term has yet to be refused."""
        return any(user.session.uses and user.session.role != BYSTANDER for user in self._users)

    def close(self) -> None:
        for user in self._users:
            user.leave()

    def _open(self, session: Session, table: str) -> None:
        self.all[session.role] = session
        self._users.append(_User(self._databases, session, table))

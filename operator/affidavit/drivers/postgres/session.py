"""The runner's transactions: on the right server, marked as the execution's, and tried again after a collision."""

import random
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

import psycopg
from psycopg import errors

from affidavit.api.times import parse_duration
from affidavit.contract.changes import Change
from affidavit.contract.identity import Key, type_of
from affidavit.contract.reading import Item
from affidavit.contract.running import Work
from affidavit.contract.values import brief
from affidavit.drivers.postgres import catalog, executions
from affidavit.drivers.postgres.config import PUBLIC, READER, ROLE_NAMED_PUBLIC, Config
from affidavit.drivers.postgres.losses import Loss
from affidavit.drivers.postgres.server import Connection, Reached, Server, cause, quoted
from affidavit.drivers.precheck import Refused, outstanding

T = TypeVar("T")
Changes = Mapping[Key, Change]
Errors = dict[Key, str]

# PostgreSQL 18 locks each object that is granted on, in a table of locks that all the server's sessions share.
OBJECTS_PER_TRANSACTION = 500

_PATIENCE = "1s"
_PATIENCE_ONCE_BLOCKED = "20ms"
_ATTEMPTS = 12
_NO_SLOT = re.compile("too many (connections|clients)|connection slots")


class Uncertain(Exception):
    """COMMIT was sent, and no answer came."""


class RefusedAtCommit(Refused):
    """The server rolled the whole transaction back, and does not say for which change."""


class WrongServer(Exception):
    """Nothing more may be done."""


class Transaction:
    def __init__(
        self,
        connection: Connection,
        reached: Reached,
        work: Work,
        config: Config,
        found: set[Key],
        waited_for: set[int | str],
    ) -> None:
        self.connection = connection
        self.reached = reached
        self.work = work
        self.config = config
        self.expiring = work.frozen.ends_access
        self.room = OBJECTS_PER_TRANSACTION
        self.unfinished = False
        """Set where there was no room for more: the same body is then run again, in a new transaction."""
        self.found = found
        self.written: dict[Key, str | None] = {}
        """The changes for which something was written, each with the uid of what is there afterwards."""
        self.secrets: dict[Key, str] = {}
        """The passwords that were made up, to be sealed."""
        self.lost: set[Loss] = set()
        """All that was seen to be revoked, with what had been passed on."""
        self.waited_for = waited_for
        """The sessions that did not go in time. No later change waits for them again."""
        self.names = catalog.role_names(connection)
        self.oids = {name: oid for oid, name in self.names.items()}

    @cached_property
    def database_oid(self) -> int:
        return catalog.database_oid(self.connection)

    @cached_property
    def readers(self) -> set[int]:
        """The sources' logins, as far as they are known."""
        logins = {READER, *(each.login for each in self.work.frozen.spec.evidence)} - {self.reached.login}
        return {self.oids[login] for login in logins if login and login in self.oids}

    @cached_property
    def inherited(self) -> set[int]:
        """The roles whose rights the runner has."""
        return self._roles_with("USAGE")

    @cached_property
    def assumable(self) -> set[int]:
        """The roles that it can become."""
        return self._roles_with("SET" if self.reached.version >= 16 else "MEMBER")

    def _roles_with(self, right: str) -> set[int]:
        rows = self.connection.execute("SELECT oid FROM pg_roles WHERE pg_has_role(oid, $1::text)", [right])
        return {oid for (oid,) in rows}

    def role(self, oid: int) -> str:
        """The role as a statement names it."""
        name = self.names[oid]
        if not name.isascii():
            # A database with another encoding spells the same bytes differently.
            rows = self.connection.execute("SELECT rolname FROM pg_roles WHERE oid = $1::oid", [oid]).fetchall()
            return quoted(rows[0][0] if rows else name)
        return name if name in (PUBLIC, ROLE_NAMED_PUBLIC) else quoted(name)

    def existing(self, role: str) -> int:
        if role not in self.oids:
            raise Refused(f"the role {brief(role)} does not exist")
        return self.oids[role]

    def require_managed(self, role: str, change: Change) -> None:
        """A role that was protected during its term, or renamed to such a name, does not get to keep the access."""
        protected = self.config.protects(role) and not change.precaution
        if protected or role == self.reached.login or self.oids.get(role) in self.readers:
            raise Refused(f"{brief(role)} is Affidavit's own login or a protected role, which it leaves alone")

    def cannot_revoke(self, grantors: Iterable[int]) -> str:
        roles = " and ".join(sorted(brief(self.names.get(grantor, grantor)) for grantor in grantors))
        return f"it was granted by {roles}, whose grant {self.reached.login} cannot revoke"

    def create_role(self, name: str, options: str = "") -> int:
        real = PUBLIC if name == ROLE_NAMED_PUBLIC else name
        self.connection.execute(f"CREATE ROLE {quoted(real)} {options}")
        ((oid, kept),) = self.connection.execute("SELECT oid, rolname FROM pg_roles WHERE rolname = $1::name", [real])
        if kept != real:
            raise Refused(f"in the server's encoding the name is too long, and would be cut to {brief(kept)}")
        self.names[oid], self.oids[name] = name, oid
        return int(oid)

    def is_needed(self, key: Key, change: Change, item: Item | None) -> bool:
        """False if the change is already made. Refuses if what is there is not what the Proposal started from."""
        if self.expiring and item is None:
            self.found.add(key)
            return False
        if self.expiring:
            # Otherwise its holder could keep a resource past its term by changing it.
            change = replace(change, before={})
        if item and change.operation == "Create":
            self.found.add(key)
        if needed := outstanding(self.work.types[type_of(key)], change, item):
            self.found.discard(key)
        else:
            self.found.add(key)
        return needed

    @contextmanager
    def step(self) -> Iterator[None]:
        """Whatever fails inside is undone alone, and raises Refused."""
        self.connection.execute("SAVEPOINT step")
        written = len(self.written)
        try:
            yield
        except (psycopg.Error, Refused) as error:
            if self.connection.broken or _collided(error):
                raise
            self.connection.execute("ROLLBACK TO step; RELEASE step")
            if self.expiring and isinstance(error, errors.LockNotAvailable):
                # Or a hundred locked tables would cost the other terms a hundred waits.
                self.connection.execute(f"SET LOCAL lock_timeout = '{_PATIENCE_ONCE_BLOCKED}'")
            while len(self.written) > written:
                self.written.popitem()
            raise Refused(cause(error)) from error
        self.connection.execute("RELEASE step")

    def each(self, changes: Changes, make: Callable[[Key, Change], str | None]) -> Errors:
        """`make` raises Refused to undo what it did, or returns an error to keep it."""
        failed = {}
        for key, change in changes.items():
            try:
                with self.step():
                    if shortfall := make(key, change):
                        failed[key] = shortfall
            except Refused as error:
                failed[key] = str(error)
        return failed


class Session:
    """Keeps one connection, to the database that was last used."""

    def __init__(self, work: Work) -> None:
        runner = work.frozen.spec.runner
        if runner is None:
            raise Refused("the Proposal has no runner")
        self.work = work
        self.config = Config.parse(runner.config)
        self.expiring = work.frozen.ends_access
        self._server = Server(work.credentials, work.credentials_dir, "runner", parse_duration(runner.timeout))
        self.found: set[Key] = set()
        """The changes that were made already, and the resources to create that stood there."""
        self.written: dict[Key, str | None] = {}
        """As Transaction.written, once committed."""
        self.secrets: dict[Key, str] = {}
        """As Transaction.secrets, once committed."""
        self.unanswered: set[Key] = set()
        self.lost: set[Loss] = set()
        """As Transaction.lost, once committed, and until the sessions concerned are ended."""
        self._waited_for: set[int | str] = set()
        self._silent: dict[str, psycopg.OperationalError] = {}
        self._stack = ExitStack()
        self._open: tuple[str, Connection] | None = None

    def close(self) -> None:
        self._open = None
        self._stack.close()

    @cached_property
    def home(self) -> str:
        """A database in which to change what belongs to the whole server."""
        failures = []
        for database in self._server.entrances(self.config):
            try:
                self._connection(database)
            except psycopg.OperationalError as error:
                failures.append(error)
            else:
                return database
        raise failures[0]

    @cached_property
    def databases(self) -> dict[int, str]:
        return self.run(self.home, lambda tx: catalog.databases(tx.connection))

    def rejection(self, database: str) -> str | None:
        """Why a new connection to the database fails."""
        try:
            with self._server.connect(database):
                return None
        except (psycopg.OperationalError, Refused) as error:
            return cause(error)

    def run(self, database: str, body: Callable[[Transaction], T]) -> T:
        """Commits what `body` does. After a collision, which the server has rolled back, it is called again."""
        while True:
            tx, result = self._attempt(database, body)
            try:
                tx.connection.execute("COMMIT")
            except psycopg.OperationalError as error:
                self.unanswered |= tx.written.keys()
                raise Uncertain(f"no answer came to COMMIT: {cause(error)}") from error
            except psycopg.Error as error:
                raise RefusedAtCommit(cause(error)) from error
            self.written |= tx.written
            self.secrets |= {key: secret for key, secret in tx.secrets.items() if key in tx.written}
            self.lost |= tx.lost
            if not tx.unfinished:
                return result

    def rehearse(self, database: str, body: Callable[[Transaction], T]) -> T:
        """Rolls back what `body` does."""
        tx, result = self._attempt(database, body)
        tx.connection.execute("ROLLBACK")
        return result

    def _attempt(self, database: str, body: Callable[[Transaction], T]) -> tuple[Transaction, T]:
        attempt = 1
        while True:
            connection = self._connection(database)
            try:
                tx = self._begin(connection, database)
                return tx, body(tx)
            except Exception as error:
                with suppress(psycopg.Error):
                    connection.execute("ROLLBACK")
                if not _collided(error) or attempt == _ATTEMPTS:
                    raise
            time.sleep(random.uniform(0, 0.05 * attempt))
            attempt += 1

    def _connection(self, database: str) -> Connection:
        if self._open is None or self._open[0] != database or self._open[1].closed:
            self.close()
            self._open = database, self._connect(database)
        return self._open[1]

    def _connect(self, database: str) -> Connection:
        if database in self._silent:
            raise self._silent[database]
        attempt = 1
        while True:
            try:
                return self._stack.enter_context(self._server.connect(database))
            except errors.ConnectionTimeout as error:
                self._silent[database] = error  # the changes in other databases need the time that is left
                raise
            except psycopg.OperationalError as error:
                # The slot of the connection that was just closed takes a moment to be free.
                if not _NO_SLOT.search(str(error)) or attempt == _ATTEMPTS:
                    raise
            time.sleep(0.02 * attempt)
            attempt += 1

    def _begin(self, connection: Connection, database: str) -> Transaction:
        try:
            # READ WRITE overrides a database's default_transaction_read_only. Only a replica refuses it.
            reached = self._server.begin(connection, database, "ISOLATION LEVEL READ COMMITTED READ WRITE")
        except errors.FeatureNotSupported:
            raise WrongServer("the runner's Secret leads to a replica") from None
        spec = self.work.frozen.spec
        if reached.target != spec.target:
            raise WrongServer(f"the runner's Secret leads to {reached.target}, not to the target {spec.target}")
        if self.config.runner_login not in (None, reached.login):
            # The reader would not count this transaction as work that remains.
            raise WrongServer(f"the runner logs in as {reached.login}, but config.runnerLogin names another")
        executions.mark(connection, self.work.frozen.execution)
        # Taking turns only spares collisions. Whoever sits on the lock, stuck or hostile, must not stop an Expire.
        try:
            connection.execute(f"SAVEPOINT turn; SET LOCAL lock_timeout = '{_PATIENCE}'")
            connection.execute(f"SELECT pg_advisory_xact_lock({executions.TURN})")
        except errors.LockNotAvailable:
            connection.execute("ROLLBACK TO turn")
        # One locked table must not keep all the other terms from ending.
        patience = f"'{_PATIENCE}'" if self.expiring else "DEFAULT"
        connection.execute(f"RELEASE turn; SET LOCAL lock_timeout = {patience}")
        return Transaction(connection, reached, self.work, self.config, self.found, self._waited_for)


def _collided(error: Exception) -> bool:
    """Two transactions changed one catalog row. "tuple concurrently updated" has no code of its own."""
    if isinstance(error, errors.InternalError_):
        return "tuple concurrently" in str(error)
    return isinstance(error, errors.DeadlockDetected | errors.UniqueViolation)

"""Connections to the server that a Secret names, and what each turns out to have reached."""

import math
import os
import socket
import ssl
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import psycopg
from psycopg.pq import DiagnosticField

from affidavit.api.base import clip
from affidavit.contract.values import brief
from affidavit.drivers.postgres import encoding
from affidavit.drivers.postgres.config import Config
from affidavit.drivers.precheck import Refused

Connection = psycopg.Connection[tuple[Any, ...]]

CA_KEY = "ca.crt"
BLOCKED = "another transaction holds a lock on it"
_CONNECT_SECONDS = 10
_LOCK_SECONDS = 3  # one database with a locked catalog must not make every read take its whole timeout


class Reached(NamedTuple):
    target: str
    database: str
    replica: bool
    login: str
    version: int


class Server:
    """Every connection is closed by `deadline`, on the monotonic clock, even if the server has stopped answering."""

    def __init__(self, credentials: Mapping[str, str], folder: Path | None, program: str, seconds: float) -> None:
        self.deadline = time.monotonic() + seconds
        self._options = {"application_name": f"affidavit-{program}"} | _options(credentials, folder)
        if program == "runner" and "," in self._options.get("host", ""):
            # After a failover, the first host that answers may be a standby.
            self._options.setdefault("target_session_attrs", "primary")

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def entrances(self, config: Config) -> list[str]:
        """The databases to try in turn, for what belongs to the whole server."""
        given = [self._options["dbname"]] if "dbname" in self._options else []
        return list(dict.fromkeys((*given, *config.named_databases[:3], "postgres")))

    @contextmanager
    def connect(self, database: str, share: float = 1) -> Iterator[Connection]:
        """The connection may use this share of the time that is left."""
        seconds = self.seconds_left * share
        end = time.monotonic() + seconds
        if seconds <= 0:
            raise Refused("the timeout passed first")
        if not encoding.is_text(database):
            raise Refused(f"the name of the database {encoding.escaped(database)} is not valid UTF-8")
        options: dict[str, Any] = {
            "connect_timeout": min(_CONNECT_SECONDS, math.ceil(self.seconds_left / 3)),
            **self._options,
            "dbname": database,
            "client_encoding": encoding.UNCONVERTED,
        }
        # PgBouncer gives each transaction another session, so nothing is prepared or set outside one.
        connection = psycopg.connect(autocommit=True, prepare_threshold=None, cursor_factory=encoding.Cursor, **options)
        with socket.socket(fileno=os.dup(connection.fileno())) as line:
            watchdog = threading.Timer(end - time.monotonic(), _cut, [line])
            watchdog.daemon = True
            watchdog.start()
            try:
                encoding.adapt(connection)
                yield connection
            except psycopg.OperationalError as error:
                if time.monotonic() >= end:
                    raise Refused("the server did not answer before the timeout") from error
                raise
            finally:
                watchdog.cancel()
                watchdog.join()
                connection.close()

    def begin(self, connection: Connection, database: str, mode: str) -> Reached:
        """Opens a transaction that no user's objects can shadow, and that cannot outstay a client that has gone."""
        milliseconds = min(max(1, int(self.seconds_left * 1000)), 2**31 - 1)
        cursor = connection.execute(
            f"""BEGIN {mode};
            SET LOCAL search_path = pg_catalog, pg_temp;
            SET LOCAL statement_timeout = {milliseconds};
            SET LOCAL idle_in_transaction_session_timeout = {milliseconds};
            SET LOCAL lock_timeout = '{_LOCK_SECONDS}s';
            SET LOCAL jit = off;
            SET LOCAL quote_all_identifiers = off;
            SELECT set_config('transaction_timeout', '0', true)
            WHERE current_setting('transaction_timeout', true) <> '0';
            SELECT 'postgres:' || system_identifier, current_database(), pg_is_in_recovery(), session_user,
                   current_setting('server_version_num')::int / 10000
            FROM pg_control_system()"""
        )
        while cursor.nextset():
            pass
        ((target, name, replica, login, version),) = cursor.fetchall()
        reached = Reached(
            target, encoding.shared(connection, name), replica, encoding.shared(connection, login), version
        )
        if reached.database != database:
            raise Refused(f"the name {database} leads to the database {reached.database}; a pooler must not rename it")
        return reached


def _cut(line: socket.socket) -> None:
    with suppress(OSError):
        line.shutdown(socket.SHUT_RDWR)


def _options(credentials: Mapping[str, str], folder: Path | None) -> dict[str, str]:
    keywords = {each.envvar.decode(): each.keyword.decode() for each in psycopg.pq.Conninfo.parse(b"") if each.envvar}
    options = {
        keywords[variable]: value if variable == "PGPASSWORD" else value.strip()
        for variable, value in credentials.items()
        if variable in keywords
    }
    # Left to itself, libpq would try a local socket under the name of the pod's user.
    if not (options.get("host") or options.get("hostaddr")) or not options.get("user"):
        raise Refused("the Secret needs the keys PGHOST and PGUSER")
    if options.get("sslrootcert") == "system":
        return options | _public_authorities(options.get("sslmode") or "verify-full")
    if CA_KEY in credentials and folder:
        return {"sslrootcert": str(folder / CA_KEY), "sslmode": "verify-full"} | options
    return options


def _public_authorities(mode: str) -> dict[str, str]:
    """psycopg's wheel brings an OpenSSL of its own, which looks for the system's CAs where the wheel was built."""
    if mode != "verify-full":
        # Anyone can get a certificate from a public CA, so only the host's name proves anything.
        raise Refused(f"PGSSLROOTCERT=system needs PGSSLMODE=verify-full, not {brief(mode)}")
    return {"sslrootcert": ssl.get_default_verify_paths().cafile or "system", "sslmode": mode}


def cause(error: Exception) -> str:
    """One line, without the statement or its context."""
    if isinstance(error, psycopg.errors.LockNotAvailable):
        return BLOCKED
    if isinstance(error, psycopg.Error) and (message := _field(error, DiagnosticField.MESSAGE_PRIMARY)):
        detail = "; ".join(_field(error, DiagnosticField.MESSAGE_DETAIL).splitlines())
        return clip(message + (f" ({detail})" if detail else ""))
    return clip(encoding.escaped(" ".join(str(error).split())))


def _field(error: psycopg.Error, name: DiagnosticField) -> str:
    """psycopg would decode it as ASCII."""
    return ((error.pgresult and error.pgresult.error_field(name)) or b"").decode(errors="backslashreplace")


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'

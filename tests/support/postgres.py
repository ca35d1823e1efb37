"""A real, throw-away PostgreSQL server.

with Postgres(15, settings={"max_prepared_transactions": 5}) as server:
    server.sql("CREATE DATABASE shop")
    server.sql("SELECT 1", database="shop", user="reader", password="secret")
"""

import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import psycopg

from tests.support.tools import free_port, package, tool
from tests.support.waiting import wait_for

VERSIONS = (15, 18)
SUPERUSER = "postgres"
PASSWORD = "postgres"

_DEFAULTS: dict[str, object] = {
    "fsync": "off",
    "full_page_writes": "off",
    "autovacuum": "off",
    "shared_buffers": "32MB",
    "unix_socket_directories": "",
    "log_line_prefix": "%m [%p] %u@%d ",
}


def unprivileged() -> dict[str, Any]:
    """Arguments for `subprocess` that drop root, which PostgreSQL and PgBouncer refuse to run as."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def scratch_folder(prefix: str) -> Path:
    """A new folder that belongs to the user of `unprivileged`. The caller removes it."""
    folder = Path(tempfile.mkdtemp(prefix=prefix))
    if owner := unprivileged():
        os.chown(folder, owner["user"], owner["group"])
    return folder


class Postgres:
    """Listens on `host` and a free port, and asks every client for its password.

    With `primary`, it is a streaming replica of that server. A `user` that is left out is the `superuser`.
    """

    def __init__(
        self,
        version: int = 18,
        *,
        host: str = "127.0.0.1",
        port: int | None = None,
        settings: Mapping[str, object] | None = None,
        primary: "Postgres | None" = None,
        superuser: str = SUPERUSER,
    ) -> None:
        self.superuser = superuser
        self.version = version
        self.host = host
        self.port = port or free_port(host)
        self.settings = {**_DEFAULTS, **(settings or {})}
        self.bin = package("postgresql") / "bin" if version == 18 else Path(f"/usr/lib/postgresql/{version}/bin")
        self.folder = scratch_folder("affidavit-postgres-")
        self.data = self.folder / "data"
        self.log_file = self.folder / "server.log"
        self._process: subprocess.Popen[bytes] | None = None
        if primary:
            self._program("pg_basebackup", "-D", self.data, "-d", primary.dsn(), "-R", "-c", "fast", "--no-sync")
        else:
            self._initialise()

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(self) -> None:
        settings = {**self.settings, "listen_addresses": self.host, "port": self.port}
        command = [tool("postgres", self.bin), "-D", str(self.data), *(f"--{k}={v}" for k, v in settings.items())]
        with self.log_file.open("ab") as log:
            self._process = subprocess.Popen(command, stdout=log, stderr=log, cwd=self.folder, **unprivileged())
        wait_for(self._answers, what="PostgreSQL to start")

    def stop(self, *, crash: bool = False) -> None:
        """Ends every session and keeps the data. After a `crash`, the next start recovers from the log."""
        if self._process:
            self._process.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
            self._process.wait(60)
            self._process = None

    def restart(self, *, crash: bool = False, **settings: object) -> None:
        self.stop(crash=crash)
        self.settings.update(settings)
        self.start()

    def close(self) -> None:
        self.stop(crash=True)
        shutil.rmtree(self.folder)

    def log(self) -> str:
        return self.log_file.read_text(errors="replace")

    def env(self, user: str = "", password: str = PASSWORD) -> dict[str, str]:
        """libpq's variables, as a Secret holds them."""
        return {
            "PGHOST": self.host,
            "PGPORT": str(self.port),
            "PGUSER": user or self.superuser,
            "PGPASSWORD": password,
            "PGSSLMODE": "disable",
        }

    def dsn(self, database: str = "postgres", user: str = "", password: str = PASSWORD) -> str:
        user = user or self.superuser
        return psycopg.conninfo.make_conninfo(
            host=self.host, port=self.port, dbname=database, user=user, password=password, connect_timeout=30
        )

    def connect(
        self, database: str = "postgres", user: str = "", password: str = PASSWORD, *, autocommit: bool = True
    ) -> psycopg.Connection[tuple[Any, ...]]:
        return psycopg.connect(self.dsn(database, user, password), autocommit=autocommit)

    def sql(
        self,
        statement: Any,
        params: Sequence[object] | None = None,
        *,
        database: str = "postgres",
        user: str = "",
        password: str = PASSWORD,
    ) -> list[tuple[Any, ...]]:
        """Runs a statement in a session of its own, and returns its rows, if it has any."""
        with self.connect(database, user, password) as connection:
            cursor = connection.execute(statement, params)
            return cursor.fetchall() if cursor.description else []

    def _initialise(self) -> None:
        password = self.folder / "password"
        password.write_text(PASSWORD)
        password.chmod(0o644)
        self._program(
            "initdb", "-D", self.data, "-U", self.superuser, "--pwfile", password, "-N", "-E", "UTF8", "--locale=C"
        )
        (self.data / "pg_hba.conf").write_text(
            "host all all all scram-sha-256\nhost replication all all scram-sha-256\n"
        )

    def _program(self, name: str, *args: object) -> None:
        command = [tool(name, self.bin), *map(str, args)]
        done = subprocess.run(command, capture_output=True, text=True, cwd=self.folder, **unprivileged())
        assert done.returncode == 0, f"{name} failed:\n{done.stdout}{done.stderr}"

    def _answers(self) -> bool:
        if self._process is None or self._process.poll() is not None:
            raise RuntimeError(f"PostgreSQL exited:\n{self.log()}")
        try:
            self.connect().close()
        except psycopg.OperationalError:
            return False
        return True

"""Vault's database engine on the same PostgreSQL, in a database of its own.

It runs in dev mode, which keeps its storage in memory, as etcd does here. A login gets its rights through a group:
concurrent grants on one table fail, and this is the quickest way to say it.
"""

import math
import os
import secrets
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import httpx

from affidavit.api.base import Json
from affidavit.api.times import parse_time
from hack.benchmarks.stage import TABLES, Stage
from tests.support.tools import tool
from tests.support.waiting import wait_for

T = TypeVar("T")

_CLIENTS = 8
_DATABASE = "vault"
# Either library would otherwise look for a cloud's metadata address.
_NO_PROBES = {"SNOWFLAKE_DISABLE_PLATFORM_DETECTION": "true", "AWS_EC2_METADATA_DISABLED": "true"}


class Vault:
    def __init__(self, stage: Stage, client: httpx.Client) -> None:
        self._stage, self._client = stage, client
        stage.add_database(_DATABASE)
        admin = secrets.token_hex(8)
        self._sql(
            f"""CREATE ROLE vault_admin LOGIN CREATEROLE PASSWORD '{admin}';
            CREATE ROLE vault_readers ADMIN vault_admin; GRANT SELECT ON {",".join(TABLES[:3])} TO vault_readers;
            CREATE TABLE revoked (name text); GRANT INSERT ON revoked TO vault_admin"""
        )
        login = stage.server.env("vault_admin", admin)
        self._address = login["PGHOST"], login["PGPORT"]
        url = "postgresql://{{username}}:{{password}}@" + ":".join(self._address) + f"/{_DATABASE}?sslmode=disable"
        self._call("POST", "sys/mounts/database", type="database")
        connection = {"connection_url": url, "username": "vault_admin", "password": admin, "allowed_roles": ["read"]}
        self._call("POST", "database/config/shop", plugin_name="postgresql-database-plugin", **connection)
        self._call(
            "POST",
            "database/roles/read",
            db_name="shop",
            default_ttl="1h",
            creation_statements=["""CREATE ROLE "{{name}}" LOGIN PASSWORD '{{password}}' IN ROLE vault_readers"""],
            # A dropped role leaves no row whose commit could be timed.
            revocation_statements=["""DROP ROLE "{{name}}"; INSERT INTO revoked VALUES ('{{name}}')"""],
        )

    def issue(self, count: int) -> float:
        """The time until that many logins exist. They stay for an hour."""
        self._stage.settle()
        began = time.perf_counter()
        self._logins(count)
        return time.perf_counter() - began

    def first_row(self) -> float:
        """From asking for a login to its first query's result."""
        self._stage.settle()
        began = time.perf_counter()
        login = self._logins(1)[0]["data"]
        with self._stage.server.connect(_DATABASE, login["username"], login["password"]) as connection:
            connection.execute(f"SELECT count(*) FROM {TABLES[0]}").fetchall()
        return time.perf_counter() - began

    def expire(self, count: int) -> float:
        """From the end of one lease, or the start of the second in which several end, until the last is revoked."""
        self._sql("TRUNCATE revoked")
        leases = [each["lease_id"] for each in self._logins(count)]
        second = math.ceil(time.time() + 3 + count / 50)

        def shorten(lease: str) -> float:
            self._call("PUT", "sys/leases/renew", lease_id=lease, increment=math.ceil(second - time.time()))
            return parse_time(self._call("PUT", "sys/leases/lookup", lease_id=lease)["data"]["expire_time"])

        ends = _at_once(shorten, leases)
        if time.time() >= second:
            raise RuntimeError(f"Vault did not shorten {count} leases before they were to end")
        time.sleep(max(ends) - time.time() + 0.5)
        wait_for(lambda: self._sql("SELECT count(*) FROM revoked")[0][0] == count, what="Vault to revoke")
        last = self._sql("SELECT max(pg_xact_commit_timestamp(xmin)) FROM revoked")[0][0].timestamp()
        return float(last - (ends[0] if count == 1 else second))

    def _logins(self, count: int) -> list[Json]:
        return _at_once(lambda _: self._call("GET", "database/creds/read"), [""] * count)

    def _sql(self, statement: str) -> list[Json]:
        return self._stage.server.sql(statement, database=_DATABASE)

    def _call(self, method: str, path: str, **body: object) -> Json:
        response = self._client.request(method, path, json=body or None)
        if response.is_error:
            raise RuntimeError(f"Vault answered {path} with {response.status_code}: {response.text}")
        return response.json() if response.content else {}


def _at_once(work: Callable[[str], T], items: Sequence[str]) -> list[T]:
    with ThreadPoolExecutor(_CLIENTS) as pool:
        return list(pool.map(work, items))


@contextmanager
def vault(stage: Stage) -> Iterator[Vault]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    token = secrets.token_hex(8)
    flags = ("-dev", "-dev-no-store-token", f"-dev-listen-address={address}", f"-dev-root-token-id={token}")
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    server = subprocess.Popen([tool("vault"), "server", *flags], env=os.environ | _NO_PROBES, **quiet)
    try:
        options = {"headers": {"X-Vault-Token": token}, "timeout": 60, "trust_env": False}
        with httpx.Client(base_url=f"http://{address}/v1/", **options) as client:
            wait_for(lambda: _answers(client), what="Vault to start")
            yield Vault(stage, client)
    finally:
        server.kill()
        server.wait()


def _answers(client: httpx.Client) -> bool:
    try:
        return client.get("sys/health").status_code == 200
    except httpx.TransportError:
        return False

"""Creating and altering roles."""

from functools import partial
from typing import Any

from affidavit.contract.changes import Change
from affidavit.contract.identity import Key, id_of
from affidavit.contract.reading import Item
from affidavit.contract.values import brief
from affidavit.drivers.postgres import directory
from affidavit.drivers.postgres.role_types import ROLE_FLAGS
from affidavit.drivers.postgres.session import Changes, Errors, Transaction
from affidavit.drivers.precheck import Refused

PASSWORD_KEY = "password"

# The server logs a statement that fails, and the context of an error. This one holds nothing, and drops the context.
_RUN_QUIETLY = """DO $$ BEGIN EXECUTE current_setting('affidavit.statement');
    EXCEPTION WHEN OTHERS OR query_canceled THEN RAISE EXCEPTION USING MESSAGE = SQLERRM, ERRCODE = SQLSTATE; END $$"""


def apply(tx: Transaction, changes: Changes) -> Errors:
    return tx.each(changes, partial(_change, tx, directory.roles(tx.connection, tx.names)))


def find(tx: Transaction, roles: dict[int, Item], name: str, change: Change) -> Item | None:
    tx.require_managed(name, change)
    return roles.get(tx.oids.get(name, 0))


def _change(tx: Transaction, roles: dict[int, Item], key: Key, change: Change) -> str | None:
    name = id_of(key)["role"]
    found = find(tx, roles, name, change)
    if not tx.is_needed(key, change, found):
        return None
    kind = tx.work.types["role"]
    # Naming an attribute can take a right that the writer lacks, even where its value stays as it is.
    wanted = {
        field: kind.comparable(field, value)
        for field, value in change.after.items()
        if field != "passwordSecret" and not (found and kind.same(field, value, found.fields[field]))
    }
    options = " ".join(_option(field, value) for field, value in wanted.items())
    if found is None:
        role = tx.create_role(name, options)
        tx.written[key] = directory.role_uid(role)
        if "passwordSecret" in change.after:
            _set_password(tx, role, _password(tx, str(change.after["passwordSecret"])))
        return None
    tx.connection.execute(f"ALTER ROLE {tx.role(tx.oids[name])} {options}")
    tx.written[key] = found.uid
    return None


def _option(field: str, value: Any) -> str:
    if field == "connectionLimit":
        return f"CONNECTION LIMIT {value:d}"
    if field == "validUntil":
        return f"VALID UNTIL '{value}'"  # as spelling.moment wrote it
    return ROLE_FLAGS[field] if value else f"NO{ROLE_FLAGS[field]}"


def _password(tx: Transaction, secret: str) -> bytes:
    runner, folder = tx.work.frozen.spec.runner, tx.work.secrets_dir
    if not folder or not runner or secret not in [each.name for each in runner.secrets]:
        raise Refused(f"the Secret {brief(secret)} is not among the ExternalSystem's runner.secrets")
    file = folder / secret / PASSWORD_KEY
    password = file.read_bytes() if file.is_file() else b""
    if not password or b"\0" in password:
        raise Refused(f"the Secret {brief(secret)} needs a key {PASSWORD_KEY} with text in it")
    return password


def _set_password(tx: Transaction, role: int, password: bytes) -> None:
    """Only a salted verifier leaves this process, and not as part of a statement."""
    verifier = tx.connection.pgconn.encrypt_password(password, b"", b"scram-sha-256").decode()
    statement = f"ALTER ROLE {tx.role(role)} PASSWORD '{verifier}'"
    tx.connection.execute("SELECT set_config('affidavit.statement', $1, true) IS NULL", [statement])
    tx.connection.execute(_RUN_QUIETLY)

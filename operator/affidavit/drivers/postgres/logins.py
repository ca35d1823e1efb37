"""The login that an AccessRequest gets: its password, the mark that shows whose it is, and what outlives it."""

import secrets
import time

from affidavit.api.origin import Origin
from affidavit.api.times import format_time, parse_duration
from affidavit.contract.changes import Change
from affidavit.contract.identity import Key, id_of
from affidavit.contract.reading import Item
from affidavit.contract.values import brief
from affidavit.drivers.postgres import passwords
from affidavit.drivers.postgres.config import HELPER_PREFIX
from affidavit.drivers.postgres.session import Transaction
from affidavit.drivers.precheck import Exists, Refused

_MARK = "Affidavit's login for AccessRequest "
_KEEPER = f"{HELPER_PREFIX}left_"
_COMMENT = "SELECT format('COMMENT ON ROLE %s IS %L', $1::text, $2::text)"


def admit(tx: Transaction, key: Key, change: Change, found: Item | None) -> None:
    """A password is only ever set on the login that this very request created. Raises Refused."""
    name = id_of(key)["role"]
    if found and change.operation == "Create":
        tx.found.add(key)
        raise Exists("a role of this name exists already")
    if change.operation == "Update" and not (found and found.uid == change.uid):
        raise Refused("it no longer exists, or was replaced")
    if found and _comment(tx, tx.oids[name]) != _mark(_origin(tx)):
        raise Refused(f"{brief(name)} was not created for this request, so its password is left alone")


def mark(tx: Transaction, role: int) -> None:
    """Should all else fail, its password stops working when the longest possible term is over."""
    origin = _origin(tx)
    until = format_time(time.time() + parse_duration(origin.max_duration))
    tx.connection.execute(f"ALTER ROLE {tx.role(role)} VALID UNTIL '{until}'")
    ((statement,),) = tx.connection.execute(_COMMENT, [tx.role(role), _mark(origin)])
    tx.connection.execute(statement)


def set_password(tx: Transaction, key: Key, role: int, *, plaintext: bool) -> None:
    tx.secrets[key] = secrets.token_urlsafe(32)
    passwords.assign(tx, role, tx.secrets[key].encode(), plaintext=plaintext)


def is_for_a_request(tx: Transaction, role: int) -> bool:
    return (_comment(tx, role) or "").startswith(_MARK)


def join(tx: Transaction, role: int) -> None:
    """Whoever created a login may join it, and so end its sessions without being a member of pg_signal_backend."""
    inheriting = " WITH INHERIT TRUE" if tx.reached.version >= 16 else ""
    tx.connection.execute(f"GRANT {tx.role(role)} TO CURRENT_USER{inheriting}")


def leave_behind(tx: Transaction, role: int) -> bool:
    """Does away with a request's login that still owns something. False for any other role.

    Its objects stay with a role that nobody can use. DROP OWNED would lose data, and REASSIGN OWNED would let its
    views and SECURITY DEFINER functions run with the new owner's rights.
    """
    if not is_for_a_request(tx, role):
        return False
    tx.connection.execute(f"ALTER ROLE {tx.role(role)} NOLOGIN PASSWORD NULL")
    if tx.names[role] != f"{_KEEPER}{role}":
        tx.connection.execute(f"ALTER ROLE {tx.role(role)} RENAME TO {_KEEPER}{role}")
    return True


def _origin(tx: Transaction) -> Origin:
    if (origin := tx.work.frozen.spec.request) is None:
        raise Refused("the Proposal names no request to seal a password for")
    return origin


def _mark(origin: Origin) -> str:
    return f"{_MARK}{origin.namespace}/{origin.name} ({origin.uid})"


def _comment(tx: Transaction, role: int) -> str | None:
    ((text,),) = tx.connection.execute("SELECT shobj_description($1::oid, 'pg_authid')", [role])
    return None if text is None else str(text)

"""Other people's sessions: seeing them, and ending them.

Only what every login may see is used. Without pg_read_all_stats a session's state is hidden, but its locks are not.
"""

import time
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from affidavit.contract.values import brief
from affidavit.drivers.postgres import logins
from affidavit.drivers.postgres.session import Transaction
from affidavit.drivers.precheck import Refused

_SECONDS_TO_EXIT = 5.0
_SECONDS_TO_FINISH = 1.0  # for a transaction that cannot be ended, but may be a short one
_SECONDS_TO_LOG_IN = 0.3
_POLL = 0.01
_NAMED = 5

_SESSIONS = """
    SELECT pid, usesysid, datid, pid IN (SELECT pid FROM pg_stat_replication), application_name = 'affidavit-collector'
    FROM pg_stat_activity WHERE usesysid IS NOT NULL ORDER BY backend_start, pid"""
_PREPARED = """
    SELECT l.virtualtransaction, p.gid, r.oid, d.oid FROM pg_prepared_xacts p
    JOIN pg_locks l ON l.transactionid = p.transaction AND l.pid IS NULL
    JOIN pg_roles r ON r.rolname = p.owner JOIN pg_database d ON d.datname = p.database"""
_LOCKS = """
    SELECT pid, virtualtransaction, locktype, relation, mode, granted FROM pg_locks
    WHERE locktype IN ('virtualxid', 'transactionid', 'relation') AND mode <> 'SIReadLock'"""
_LOGGING_IN = """
    SELECT l.pid FROM pg_locks l LEFT JOIN pg_stat_activity a USING (pid)
    WHERE l.locktype = 'virtualxid' AND a.usesysid IS NULL AND a.datid IS NULL"""


@dataclass
class Backend:
    """A session, or a prepared transaction."""

    name: int | str
    """The process id, or the prepared transaction's identifier."""
    login: int
    database: int | None
    replicates: bool = False
    transaction: str | None = None
    writing: bool = False
    locks: dict[int, set[str]] = field(default_factory=dict)
    """The modes in which it has locked each relation."""
    awaited: dict[int, str] = field(default_factory=dict)

    @property
    def prepared(self) -> bool:
        return isinstance(self.name, str)


class Use(NamedTuple):
    """A backend that must go. If `transaction` is set, it is enough for that to end."""

    name: int | str
    login: int
    transaction: str | None = None


def listed(tx: Transaction) -> list[Backend]:
    """Without Affidavit's own. The oldest come first, if the writer may see their age."""
    tx.connection.execute("SELECT pg_stat_clear_snapshot()")
    found: dict[int | str, Backend] = {}
    for pid, login, database, replicates, collects in tx.connection.execute(_SESSIONS).fetchall():
        if login != tx.oids[tx.reached.login] and not (collects and login in tx.readers):
            found[pid] = Backend(pid, login, database, replicates)
    if prepared := tx.connection.execute(_PREPARED).fetchall():
        found |= {transaction: Backend(*rest) for transaction, *rest in prepared}
    for pid, transaction, kind, relation, mode, granted in tx.connection.execute(_LOCKS).fetchall() if found else ():
        # An idle session can hold a lock too, and then has the transaction number 0.
        if (backend := found.get(pid or transaction)) and not transaction.endswith("/0"):
            backend.transaction = transaction
            backend.writing |= kind == "transactionid" and granted
            if kind == "relation" and granted:
                backend.locks.setdefault(relation, set()).add(mode)
            elif kind == "relation":
                backend.awaited[relation] = mode
    return list(found.values())


def await_logins(tx: Transaction) -> None:
    """A client that was let in just before a revoke is not listed until its session has started."""
    deadline = time.monotonic() + _SECONDS_TO_LOG_IN
    starting = _logging_in(tx) - tx.waited_for
    while starting and time.monotonic() < deadline:
        time.sleep(_POLL)
        starting &= _logging_in(tx)
    tx.waited_for |= starting


def _logging_in(tx: Transaction) -> set[int | str]:
    tx.connection.execute("SELECT pg_stat_clear_snapshot()")
    return {pid for (pid,) in tx.connection.execute(_LOGGING_IN) if pid}


def end(tx: Transaction, uses: Collection[Use]) -> dict[Use, str]:
    """Returns once they are gone, with why each remains that does."""
    left = _remaining(tx, uses, ())
    refusals = {name: _terminate(tx, name, login) for name, login in {(use.name, use.login) for use in left}}
    signalled = {name for name, why in refusals.items() if why is None}
    start = time.monotonic()

    def worth_waiting(use: Use) -> bool:
        patience = _SECONDS_TO_EXIT if use.name in signalled else _SECONDS_TO_FINISH
        return use.name not in tx.waited_for and time.monotonic() < start + patience

    while any(map(worth_waiting, left)):
        time.sleep(_POLL)
        left = _remaining(tx, left, signalled)
    tx.waited_for |= {use.name for use in left}
    return {use: refusals[use.name] or "it was told to end, and has not yet" for use in left}


def explained(tx: Transaction, remaining: dict[Use, str]) -> str:
    causes = {_described(tx, use): why for use, why in sorted(remaining.items(), key=lambda each: str(each[0].name))}
    more = f" and {len(causes) - _NAMED} more" if len(causes) > _NAMED else ""
    names, why = ", ".join(list(causes)[:_NAMED]), "; ".join(dict.fromkeys(causes.values()))
    return f"open sessions could not be ended ({names}{more}): {why}"


def cannot_signal(tx: Transaction, login: int) -> str | None:
    return None if logins.is_for_a_request(tx, login) else _lacks_right(tx, login)


def _lacks_right(tx: Transaction, login: int) -> str | None:
    ((needs_superuser, allowed),) = tx.connection.execute(
        """SELECT EXISTS (SELECT FROM pg_roles WHERE oid = $1::oid AND rolsuper) AND NOT rolsuper,
                  pg_has_role('pg_signal_backend', 'USAGE') OR pg_has_role($1::oid, 'USAGE')
           FROM pg_roles WHERE rolname = current_user""",
        [login],
    )
    if needs_superuser:
        return "only a superuser can end a superuser's session"
    return None if allowed else f"{tx.reached.login} is not a member of pg_signal_backend"


def _remaining(tx: Transaction, uses: Collection[Use], signalled: Collection[int | str]) -> list[Use]:
    now = {(each.name, each.login): each.transaction for each in listed(tx)} if uses else {}
    still_there = (use for use in uses if (use.name, use.login) in now)
    return [use for use in still_there if use.name in signalled or use.transaction in (None, now[use.name, use.login])]


def _terminate(tx: Transaction, name: int | str, login: int) -> str | None:
    if isinstance(name, str):
        # Its coordinator may have committed the other branches.
        return "a prepared transaction waits for COMMIT PREPARED or ROLLBACK PREPARED"
    try:
        with tx.step():
            if logins.is_for_a_request(tx, login) and _lacks_right(tx, login):
                logins.join(tx, login)
            tx.connection.execute("SELECT pg_terminate_backend($1::int)", [name])
            # The signal has been sent, and the writer must not stay a member.
            tx.connection.execute("ROLLBACK TO step")
    except Refused as error:
        return str(error)
    return None


def _described(tx: Transaction, use: Use) -> str:
    login = brief(tx.names[use.login]) if use.login in tx.names else "a dropped role"
    return f"{f'transaction {brief(use.name)}' if isinstance(use.name, str) else f'pid {use.name}'} of {login}"

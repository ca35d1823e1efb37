"""Dropping a role, with its sessions and privileges. What it owns stays.

When someone asks for it, the role goes or nothing changes. At the end of a term it loses all that it can.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import psycopg

from affidavit.contract.changes import Change
from affidavit.contract.identity import Key, id_of
from affidavit.drivers.postgres import (
    all_tables,
    backends,
    dependents,
    directory,
    ending,
    lockout,
    logins,
    memberships,
    onward,
    roles,
)
from affidavit.drivers.postgres.backends import Use
from affidavit.drivers.postgres.group_roles import PREFIX as GROUP_ROLE_PREFIX
from affidavit.drivers.postgres.losses import Attribute, Existence
from affidavit.drivers.postgres.server import cause
from affidavit.drivers.postgres.session import Session, Transaction
from affidavit.drivers.precheck import Refused


class InUse(Refused):
    """All that keeps the role is a session."""


def drop(session: Session, key: Key, change: Change) -> None:
    """Raises Refused."""
    role = session.run(session.home, lambda tx: _find(tx, key, change))
    if role is None:
        return
    found, helped = session.run(session.home, lambda tx: (dependents.databases(tx, role), _helped_in(tx, role)))
    unlisted = [
        f"it {'owns objects' if owns else 'has privileges'} in database {name}, which config.databases does not list"
        for name, owns in found.items()
        if not session.config.lists(name)
    ]
    # What belongs to the whole server can be revoked from any database.
    databases = list(filter(session.config.lists, found)) or ([] if session.home in found else [session.home])
    try:
        if session.expiring:
            _strip_and_drop(session, key, change, role, databases, unlisted)
        elif reasons := unlisted or _obstacles(session, role, databases):
            raise Refused(f"{reasons[0]}; nothing was changed")
        else:
            _drop_whole(session, key, role, databases)
    finally:
        for database in helped if key in session.written else ():
            with suppress(psycopg.Error, Refused):
                session.run(database, all_tables.sweep)


def lock_out(session: Session, key: Key, change: Change) -> None:
    """At the end of a term."""
    role = session.run(session.home, lambda tx: _disable(tx, key, change))
    if role is not None:
        for why in session.run(session.home, lambda tx: ending.end(tx, {key: [Attribute(role, "login")]})).values():
            raise InUse(why)


def _obstacles(session: Session, role: int, databases: list[str]) -> list[str]:
    """Found by doing in each database all that the drop would, and rolling it back."""

    def rehearsal(tx: Transaction) -> list[str]:
        reasons = dependents.objects(tx, role, privileges=False) or dependents.foreign_grants(tx, role)
        if reasons := reasons or dependents.sessions(tx, role) or onward.revoke_all(tx, role):
            return reasons
        _leave_groups(tx, role)
        return dependents.objects(tx, role, privileges=not tx.unfinished) or dependents.refusal(tx, role)

    session.run(session.home, lambda tx: lockout.refuse_drop(tx, role))
    return next(filter(None, (_told(name, partial(session.rehearse, name, rehearsal)) for name in databases)), [])


def _drop_whole(session: Session, key: Key, role: int, databases: list[str]) -> None:
    """No transaction spans databases. The last one takes the drop with it, so a role in only one goes at a stroke."""

    def strip(tx: Transaction, *, last: bool) -> None:
        for why in onward.revoke_all(tx, role):
            raise Refused(why)
        if last and not tx.unfinished:
            _leave_groups(tx, role)
            tx.connection.execute(f"DROP ROLE {tx.role(role)}")
        tx.written[key] = None

    # First for their temporary tables and locks, and again for those that began meanwhile.
    if in_use := session.run(session.home, lambda tx: _end_own_sessions(tx, role)):
        raise Refused(f"the role was not dropped: {in_use}")
    for database in databases:
        try:
            session.run(database, partial(strip, last=database == databases[-1]))
        except (psycopg.Error, Refused) as error:
            left = "some of its privileges were revoked" if key in session.written else "nothing was changed"
            raise Refused(f"the role was not dropped: {cause(error)}; {left}") from error
    if in_use := session.run(session.home, lambda tx: _end_own_sessions(tx, role)):
        raise Refused(f"the role was dropped, but {in_use}")


def _strip_and_drop(
    session: Session, key: Key, change: Change, role: int, databases: list[str], reasons: list[str]
) -> None:
    in_use: list[str] = []

    def strip(database: str) -> list[str]:
        kept = session.run(database, lambda tx: dependents.objects(tx, role, privileges=False))
        kept += session.run(database, lambda tx: onward.revoke_all(tx, role))
        in_use.extend(_end_users(session, database, key))
        return kept

    try:
        lock_out(session, key, change)
    except InUse as error:
        in_use.append(str(error))
    except Refused as error:
        reasons = [*reasons, str(error)]
    reasons = [*reasons, *(why for database in databases for why in _told(database, partial(strip, database)))]
    session.run(session.home, lambda tx: _leave_groups(tx, role))
    reasons = reasons or session.run(session.home, lambda tx: dependents.objects(tx, role, privileges=True))
    if reasons:
        session.run(session.home, lambda tx: _dismiss_members(tx, role))
    else:
        session.lost.add(Existence(role))
    in_use += _end_users(session, session.home, key)
    if in_use:
        raise InUse(f"the role was not dropped: {'; '.join([in_use[0], *reasons[:1]])}")
    if not reasons:
        session.run(session.home, lambda tx: tx.connection.execute(f"DROP ROLE {tx.role(role)}"))
    elif not session.run(session.home, lambda tx: logins.leave_behind(tx, role)):
        raise Refused(f"the role was not dropped: {reasons[0]}")


def _told(database: str, reasons: Callable[[], list[str]]) -> list[str]:
    try:
        return reasons()
    except (psycopg.Error, Refused) as error:
        return [f"in database {database}: {cause(error)}"]


def _end_users(session: Session, database: str, key: Key) -> list[str]:
    """The role's members, and those to whom it passed access on, lose what it lost."""
    lost, session.lost = session.lost, set()
    return list(session.run(database, lambda tx: ending.end(tx, {key: lost})).values())


def _end_own_sessions(tx: Transaction, role: int) -> str | None:
    backends.await_logins(tx)
    remaining = backends.end(tx, [Use(each.name, role) for each in backends.listed(tx) if each.login == role])
    return backends.explained(tx, remaining) if remaining else None


def _find(tx: Transaction, key: Key, change: Change) -> int | None:
    name = id_of(key)["role"]
    found = roles.find(tx, directory.roles(tx.connection, tx.names), name, change)
    return tx.oids[name] if tx.is_needed(key, change, found) else None


def _disable(tx: Transaction, key: Key, change: Change) -> int | None:
    role = _find(tx, key, change)
    if role is not None:
        # A session can lock its own role's row, by changing its password and not committing.
        _end_own_sessions(tx, role)
        with tx.step():
            tx.connection.execute(f"ALTER ROLE {tx.role(role)} NOLOGIN")
        tx.written[key] = None
    return role


def _groups(tx: Transaction, role: int) -> list[int]:
    return [group for member, group in directory.memberships(tx.connection, tx.reached.version) if member == role]


def _helped_in(tx: Transaction, role: int) -> list[str]:
    """The databases where its going leaves the group role of an all-tables-grant idle."""
    helpers = (group for group in _groups(tx, role) if tx.names[group].startswith(GROUP_ROLE_PREFIX))
    return sorted(filter(tx.config.lists, {name for group in helpers for name in dependents.databases(tx, group)}))


def _leave_groups(tx: Transaction, role: int) -> None:
    """With what it passed on. A membership that another grantor made goes when the role is dropped."""
    for group in _groups(tx, role):
        with suppress(Refused), tx.step():
            memberships.revoke(tx, role, group)


def _dismiss_members(tx: Transaction, role: int) -> None:
    """A role that must stay still opens what it owns, and what a policy lets it see, to its members."""
    for member, _ in directory.memberships(tx.connection, tx.reached.version, role):
        # The writer may need its own membership for the next attempt.
        if tx.names[member] != tx.reached.login and not tx.config.protects(tx.names[member]):
            with suppress(Refused), tx.step():
                memberships.revoke(tx, member, role)

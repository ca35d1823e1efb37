"""Dropping a role: its login is disabled, its sessions are ended and its privileges revoked. What it owns stays."""

from contextlib import suppress

import psycopg

from affidavit.contract.changes import Change
from affidavit.contract.identity import Key, id_of
from affidavit.drivers.postgres import (
    all_tables,
    backends,
    directory,
    encoding,
    ending,
    lockout,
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

_DEPENDENCIES = """
    SELECT DISTINCT d.datname, s.deptype = 'o' AND s.dbid <> 0 FROM pg_shdepend s
    JOIN pg_database d ON d.oid = CASE WHEN s.classid = 'pg_database'::regclass THEN s.objid ELSE s.dbid END
    WHERE s.refclassid = 'pg_authid'::regclass AND s.refobjid = $1::oid ORDER BY 1"""
# Temporary objects go with their session.
_OWNED = """
    SELECT o.type || ' ' || o.identity FROM pg_shdepend s, pg_identify_object(s.classid, s.objid, 0) o
    WHERE s.refclassid = 'pg_authid'::regclass AND s.refobjid = $1::oid AND s.deptype = 'o' AND s.dbid IN (0, $2::oid)
      AND coalesce(o.schema, '') !~ '^pg_temp' ORDER BY 1 LIMIT 3"""


class InUse(Refused):
    """All that keeps the role is a session."""


def drop(session: Session, key: Key, change: Change) -> None:
    """Raises Refused. At the end of a term, a role that cannot be dropped still loses all that it can."""
    role = session.run(session.home, lambda tx: _find(tx, key, change))
    if role is None:
        return
    places = session.run(session.home, lambda tx: _places(tx, role))
    databases = list(dict.fromkeys(name for name, _ in places))
    reasons = [reason for name in databases if (reason := _obstacle(session, name, role, (name, True) in places))]
    if not session.expiring:
        if reasons:
            raise Refused(f"{reasons[0]}; nothing was changed")
        session.run(session.home, lambda tx: lockout.refuse_drop(tx, role))
    in_use = []
    try:
        lock_out(session, key, change)
    except InUse as error:
        in_use.append(str(error))
    except Refused as error:
        reasons.append(str(error))
    for database in filter(session.config.lists, databases):
        try:
            reasons += session.run(database, lambda tx: onward.revoke_all(tx, role))
            in_use += _end_users(session, database, key)
        except (psycopg.Error, Refused) as error:
            reasons.append(f"in database {database}: {cause(error)}")
    idle = session.run(session.home, lambda tx: _leave_groups(tx, role))
    if not reasons:
        session.lost.add(Existence(role))
    in_use += _end_users(session, session.home, key)
    for database in idle:
        with suppress(psycopg.Error, Refused):
            session.run(database, all_tables.sweep)
    if in_use:
        raise InUse(f"the role was not dropped: {'; '.join([in_use[0], *reasons[:1]])}")
    if reasons:
        raise Refused(f"the role was not dropped: {reasons[0]}")
    session.run(session.home, lambda tx: tx.connection.execute(f"DROP ROLE {tx.role(role)}"))


def lock_out(session: Session, key: Key, change: Change) -> None:
    role = session.run(session.home, lambda tx: _disable(tx, key, change))
    if role is not None:
        for why in session.run(session.home, lambda tx: ending.end(tx, {key: [Attribute(role, "login")]})).values():
            raise InUse(why)


def _end_users(session: Session, database: str, key: Key) -> list[str]:
    """The role's members, and those to whom it passed access on, lose what it lost."""
    lost, session.lost = session.lost, set()
    return list(session.run(database, lambda tx: ending.end(tx, {key: lost})).values()) if session.expiring else []


def _places(tx: Transaction, role: int) -> list[tuple[str, bool]]:
    """The databases that refer to the role, and whether as an owner."""
    rows = tx.connection.execute(_DEPENDENCIES, [role]).fetchall()
    return [(encoding.shared(tx.connection, name), owns) for name, owns in rows]


def _find(tx: Transaction, key: Key, change: Change) -> int | None:
    name = id_of(key)["role"]
    found = roles.find(tx, directory.roles(tx.connection, tx.names), name, change)
    return tx.oids[name] if tx.is_needed(key, change, found) else None


def _disable(tx: Transaction, key: Key, change: Change) -> int | None:
    role = _find(tx, key, change)
    if role is not None:
        if tx.expiring:
            # A session can lock its own role's row, by changing its password and not committing.
            backends.end(tx, [Use(each.name, role) for each in backends.listed(tx) if each.login == role])
        with tx.step():
            tx.connection.execute(f"ALTER ROLE {tx.role(role)} NOLOGIN")
        tx.written[key] = None
    return role


def _obstacle(session: Session, database: str, role: int, owns: bool) -> str | None:
    """What in a database would keep the role from being dropped."""
    if not session.config.lists(database):
        has = "owns objects" if owns else "has privileges"
        return f"it {has} in database {database}, which config.databases does not list"
    try:
        owned = session.run(database, lambda tx: tx.connection.execute(_OWNED, [role, tx.database_oid]).fetchall())
    except (psycopg.Error, Refused) as error:
        return f"in database {database}: {cause(error)}"
    if owned:
        return f"it owns {', '.join(name for (name,) in owned)} in database {database}, and Affidavit drops no data"
    return None


def _leave_groups(tx: Transaction, role: int) -> list[str]:
    """Revokes its memberships with what it passed on. Returns the databases where that leaves a group role idle."""
    groups = [group for member, group in directory.memberships(tx.connection, tx.reached.version) if member == role]
    for group in groups:
        # One that another grantor made goes when the role is dropped.
        with suppress(Refused), tx.step():
            memberships.revoke(tx, role, group)
    idle = [group for group in groups if tx.names[group].startswith(GROUP_ROLE_PREFIX)]
    names = {name for group in idle for name, _ in _places(tx, group)}
    return sorted(filter(tx.config.lists, names))

"""Keeps a change from locking out the logins through which terms end: the writer's, and the sources'."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

from affidavit.contract.identity import id_of, type_of
from affidavit.contract.values import brief
from affidavit.drivers.postgres import catalog, directory, memberships
from affidavit.drivers.postgres.server import quoted
from affidavit.drivers.postgres.session import Changes, Errors, Session, Transaction
from affidavit.drivers.precheck import Refused

# Amazon RDS stops accepting the passwords of their members.
_REPLACING_PASSWORDS = ("rds_iam", "rds_ad")
_DATABASES_TRIED = 8

_GRANTS = {"CONNECT": "CONNECT ON DATABASE", "USAGE": "USAGE ON SCHEMA"}
_WORDS = {
    "CONNECT": "CONNECT on the database",
    "USAGE": "USAGE on the schema",
    "member": "its membership of",
    "inherit": "the rights of",
    "admin": "the admin option on",
}
_WRITERS_RIGHTS = """
    SELECT 'USAGE', nspname FROM pg_namespace WHERE has_schema_privilege(oid, 'USAGE') AND nspname !~ '^pg_'
    UNION ALL SELECT 'inherit', rolname FROM pg_roles WHERE pg_has_role(oid, 'USAGE')
    UNION ALL SELECT 'admin', rolname FROM pg_roles WHERE pg_has_role(oid, 'MEMBER WITH ADMIN OPTION')"""
_CAN_LOG_IN = "SELECT FROM pg_roles WHERE oid = $1::oid AND rolcanlogin"
_CONNECTS = """
    SELECT r.oid, d.oid FROM pg_roles r, pg_database d
    WHERE r.oid = ANY($1::oid[]) AND r.rolcanlogin AND has_database_privilege(r.oid, d.oid, 'CONNECT')"""


class LockedOut(Refused):
    """Something in a batch of changes would do it, and none of them stands."""


class Right(NamedTuple):
    login: int
    what: str
    name: str


def guarded(session: Session, database: str, changes: Changes, body: Callable[[Transaction], Errors]) -> Errors:
    """Commits `body` unless that would lock a login out. An Expire goes ahead, and keeps the login's way in."""
    if not any(_is_risky(type_of(key), id_of(key).get("privilege")) for key in changes):
        return session.run(database, body)
    admitting: list[str] = []
    entrances = _entrances(session)  # asked inside `watched`, it would commit that transaction

    def watched(tx: Transaction) -> Errors:
        before = _rights(tx)
        failed = body(tx)
        after = _rights(tx)
        if tx.expiring:
            _grant_directly(tx, before - after)
        elif lost := before - after:
            raise LockedOut(_why_needed(tx, min(lost)))
        elif joined := sorted(each for each in after - before if each.what == "member"):
            _refuse_joining(tx, joined)
            # Only a superuser can read pg_hba.conf. So the writer logs in afresh, before the commit and after it.
            admitting[:] = [name for name in entrances if session.rejection(name) is None]
            if not admitting and type_of(next(iter(changes))) == "membership":
                raise LockedOut(_why_not_join(tx, joined[0]))
        return failed

    failed = session.run(database, watched)
    if rejection := next(filter(None, map(session.rejection, admitting)), None):
        _take_back(session, database, changes)
        raise LockedOut(f"it was taken back, because it made the server turn Affidavit's writer away: {rejection}")
    return failed


def refuse_drop(tx: Transaction, role: int) -> None:
    rows = directory.memberships(tx.connection, tx.reached.version)
    members = [pair for pair, grantors in rows.items() if set(grantors.values()) != {directory.ONLY_ADMINISTERS}]
    for login in sorted({tx.oids[tx.reached.login], *tx.readers}):
        lost = _groups(members, login) - _groups({each for each in members if role not in each}, login)
        # A writer is often made a member of a login so that it can manage it. It needs only what lies beyond.
        if login not in tx.readers and tx.connection.execute(_CAN_LOG_IN, [role]).fetchall():
            lost.discard(role)
        if lost:
            raise Refused(_why_needed(tx, Right(login, "member", tx.names[min(lost)])))


def _is_risky(type_name: str, privilege: str | None) -> bool:
    to_log_in = ("role", None), ("membership", None), ("database-grant", "CONNECT"), ("schema-grant", "USAGE")
    return (type_name, privilege) in to_log_in


def _rights(tx: Transaction) -> set[Right]:
    writer = tx.oids[tx.reached.login]
    # A source that this Proposal does not rest on is known only if it is protected.
    protected = {oid for oid, name in tx.names.items() if tx.config.names_as_protected(name)}
    databases = catalog.databases(tx.connection)
    rights = {
        Right(login, "CONNECT", databases[oid])
        for login, oid in tx.connection.execute(_CONNECTS, [[writer, *tx.readers, *protected]]).fetchall()
        if oid in databases
    }
    rights |= {Right(writer, *row) for row in tx.connection.execute(_WRITERS_RIGHTS).fetchall()}
    # pg_hba.conf counts every membership, even one that gives no rights, and none that a superuser only implies.
    members = tx.connection.execute("SELECT member, roleid FROM pg_auth_members").fetchall()
    for login in (writer, *tx.readers):
        rights |= {Right(login, "member", tx.names[oid]) for oid in _groups(members, login) if oid in tx.names}
    return rights


def _groups(members: Iterable[tuple[int, ...]], login: int) -> set[int]:
    direct: dict[int, list[int]] = {}
    for member, group in members:
        direct.setdefault(member, []).append(group)
    found: set[int] = set()
    pending = [login]
    while pending:
        new = set(direct.get(pending.pop(), ())) - found
        found |= new
        pending += new
    return found


def _grant_directly(tx: Transaction, lost: set[Right]) -> None:
    for login, what, name in sorted(lost):
        if what in _GRANTS and (login in tx.readers or tx.names[login] == tx.reached.login):
            with suppress(Refused), tx.step():
                tx.connection.execute(f"GRANT {_GRANTS[what]} {quoted(name)} TO {tx.role(login)}")


def _refuse_joining(tx: Transaction, joined: list[Right]) -> None:
    """The runner cannot try a source's login."""
    for each in joined:
        if each.login in tx.readers or each.name in _REPLACING_PASSWORDS:
            raise LockedOut(_why_not_join(tx, each))


def _entrances(session: Session) -> list[str]:
    listed = sorted(filter(session.config.lists, session.databases.values()))
    return list(dict.fromkeys([session.home, *listed]))[:_DATABASES_TRIED]


def _take_back(session: Session, database: str, changes: Changes) -> None:
    """On the connection that made them, which is the only one left."""
    made = [key for key, change in changes.items() if change.operation == "Create" and key in session.written]

    def undo(tx: Transaction) -> None:
        for key in made:
            role = tx.existing(id_of(key)["role"])
            if type_of(key) == "role":
                tx.connection.execute(f"DROP ROLE {tx.role(role)}")
            else:
                memberships.revoke(tx, role, tx.existing(id_of(key)["memberOf"]))

    session.run(database, undo)
    for key in made:
        del session.written[key]


def _why_needed(tx: Transaction, right: Right) -> str:
    return (
        f"it could lock Affidavit out: the login {brief(tx.names[right.login])} would lose {_WORDS[right.what]} "
        f"{brief(right.name)}. Grant that to the login directly first"
    )


def _why_not_join(tx: Transaction, right: Right) -> str:
    return (
        f"it could lock Affidavit out: the login {brief(tx.names[right.login])} would become a member of "
        f"{brief(right.name)}, which can change how the server authenticates it"
    )

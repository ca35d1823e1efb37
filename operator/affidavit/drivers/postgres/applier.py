"""Applies a Proposal with a login that need not be a superuser."""

from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from functools import partial

import psycopg

from affidavit.api.proposal import Result
from affidavit.contract.changes import Change, expand
from affidavit.contract.identity import Key, id_of, show, type_of
from affidavit.contract.running import Outcome, Work
from affidavit.contract.values import brief
from affidavit.drivers.postgres import all_tables, carriers, catalog, grants, memberships, readiness, retiring, roles
from affidavit.drivers.postgres.server import BLOCKED, cause
from affidavit.drivers.postgres.session import OBJECTS_PER_TRANSACTION, Changes, Errors, Session, Transaction, Uncertain
from affidavit.drivers.precheck import Refused

_ORDER = ("role", "membership", carriers.TYPE, *catalog.KINDS)
_DATABASES = "SELECT datname FROM pg_database"
_WRITING = "EXISTS (SELECT FROM pg_locks l WHERE l.pid = a.pid AND l.locktype = 'transactionid')"


def apply(work: Work, waves: Iterable[Changes]) -> Iterator[Outcome]:
    with closing(Session(work)) as session:
        # A role goes after its grants, and not at all if one of them fails. Its login must end regardless.
        for key, change in _ending_roles(work) if session.expiring else ():
            with suppress(psycopg.Error, Refused, Uncertain):
                retiring.lock_out(session, key, change)
        for wave in waves:
            for batch in _batches(wave):
                uncertain = False
                try:
                    failed = _apply(session, batch, wave)
                except (psycopg.Error, Refused, Uncertain) as error:
                    failed, uncertain = dict.fromkeys(batch, cause(error)), isinstance(error, Uncertain)
                yield from (_outcome(session, key, failed.get(key), uncertain) for key in batch)


def check(work: Work) -> None:
    with closing(Session(work)) as session:
        try:
            rows = session.run(session.home, lambda tx: tx.connection.execute(_DATABASES).fetchall())
            for batch in _batches(dict(expand(work.frozen.spec.changes))):
                database = id_of(next(iter(batch))).get("database", session.home)
                if (database,) in rows:
                    for key, why in session.run(database, partial(readiness.obstacles, changes=batch)).items():
                        raise Refused(f"{show(key)}: {why}")
        except psycopg.Error as error:
            raise Refused(cause(error)) from None


def _outcome(session: Session, key: Key, error: str | None, uncertain: bool) -> Outcome:
    said: Result
    if key in session.unanswered:
        said = "Unknown"
    elif key in session.written:
        said = "Unknown" if error else "Made"
    else:
        said = "Found" if key in session.found else "NotMade"
    return Outcome(key, error, uncertain, said=said, uid=session.written.get(key))


def _ending_roles(work: Work) -> list[tuple[Key, Change]]:
    return list(expand(each for each in work.frozen.spec.changes if (each.type, each.operation) == ("role", "Delete")))


def _batches(wave: Changes) -> Iterator[Changes]:
    """Changes of one type in one database, with all those to one object together. Roles are dropped last, singly."""
    groups: dict[tuple[str, int], dict[tuple[str, ...], dict[Key, Change]]] = {}
    drops = []
    for key, change in wave.items():
        type_name, identity = type_of(key), id_of(key)
        if (type_name, change.operation) == ("role", "Delete"):
            drops.append({key: change})
            continue
        kind = catalog.KINDS.get(type_name)
        objects = groups.setdefault((identity.get("database", ""), _ORDER.index(type_name)), {})
        objects.setdefault(catalog.names_in(kind, identity) if kind else (key,), {})[key] = change
    for _, objects in sorted(groups.items()):
        names = sorted(objects)
        for start in range(0, len(names), OBJECTS_PER_TRANSACTION):
            part = names[start : start + OBJECTS_PER_TRANSACTION]
            yield {key: change for name in part for key, change in objects[name].items()}
    yield from drops


def _apply(session: Session, batch: Changes, wave: Changes) -> Errors:
    key, change = next(iter(batch.items()))
    if type_of(key) == "role":
        return _apply_roles(session, batch) if change.operation != "Delete" else _drop(session, key, change)
    if type_of(key) == "membership":
        return memberships.apply(session, batch, wave)
    database = id_of(key)["database"]
    if not session.config.lists(database):
        raise Refused(f"{brief(database)} is not among the ExternalSystem's config.databases")
    if type_of(key) == carriers.TYPE:
        return session.run(database, lambda tx: all_tables.apply(tx, batch))
    failed = session.run(database, lambda tx: grants.apply(tx, batch, wave))
    if session.expiring and (blocked := {key: batch[key] for key, why in failed.items() if why == BLOCKED}):
        again = session.run(database, lambda tx: _unblock(tx, blocked, wave))
        return {key: why for key, why in failed.items() if key not in blocked} | again
    return failed


def _drop(session: Session, key: Key, change: Change) -> Errors:
    retiring.drop(session, key, change)
    return {}


def _apply_roles(session: Session, batch: Changes) -> Errors:
    failed = session.run(session.home, lambda tx: roles.apply(tx, batch))
    # A term that only let an existing role log in is not over while its sessions go on.
    closed = {
        key: change
        for key, change in batch.items()
        if session.expiring
        and key not in failed
        and session.work.types["role"].same("login", change.after.get("login"), False)
    }
    if closed:
        failed |= session.run(
            session.home, lambda tx: tx.each(closed, lambda key, _: tx.end_sessions([tx.existing(id_of(key)["role"])]))
        )
    return failed


def _unblock(tx: Transaction, blocked: Changes, wave: Changes) -> Errors:
    """A grantee must not be able to keep its access by holding a lock that the revoke needs."""
    grantees = {tx.oids.get(id_of(key)["role"], 0) for key in blocked}
    with suppress(Refused):
        tx.end_sessions(grantees, f"a.datname = current_database() AND {_WRITING}")
    return grants.apply(tx, blocked, wave)

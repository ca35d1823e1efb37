"""Applies a Proposal with a login that need not be a superuser."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from functools import partial

import psycopg

from affidavit.api.proposal import Result
from affidavit.contract.changes import Change, expand
from affidavit.contract.identity import Key, id_of, show, type_of
from affidavit.contract.running import Outcome, Work
from affidavit.contract.values import brief
from affidavit.drivers.postgres import (
    all_tables,
    catalog,
    encoding,
    ending,
    grants,
    locating,
    lockout,
    memberships,
    passwords,
    readiness,
    retiring,
    roles,
)
from affidavit.drivers.postgres.group_roles import TYPE as ALL_TABLES
from affidavit.drivers.postgres.lockout import LockedOut
from affidavit.drivers.postgres.server import BLOCKED, cause
from affidavit.drivers.postgres.session import (
    OBJECTS_PER_TRANSACTION,
    Changes,
    Errors,
    RefusedAtCommit,
    Session,
    Transaction,
    Uncertain,
)
from affidavit.drivers.precheck import Refused

_ORDER = ("role", "membership", ALL_TABLES, *catalog.KINDS)
_TRIES_PAST_A_LOCK = 3


def apply(work: Work, waves: Iterable[Changes]) -> Iterator[Outcome]:
    with closing(Session(work)) as session:
        # A role goes after its grants, and not at all if one of them fails. Its login must end regardless.
        for key, change in _ending_roles(work) if session.expiring else ():
            with suppress(psycopg.Error, Refused, Uncertain):
                retiring.lock_out(session, key, change)
        for wave in waves:
            places, failed = locating.renamed(session, wave) if session.expiring else ({}, {})
            yield from (Outcome(key, why) for key, why in failed.items())
            keys_at: dict[Key, list[Key]] = {}
            for key in filter(lambda key: key not in failed, wave):
                keys_at.setdefault(places.get(key, key), []).append(key)
            changes = {place: wave[place if place in keys else keys[0]] for place, keys in keys_at.items()}
            for batch in _batches(changes):
                for outcome in _outcomes(session, batch, changes):
                    yield from (outcome._replace(key=key) for key in keys_at[outcome.key])


def check(work: Work) -> None:
    with closing(Session(work)) as session:
        try:
            databases = session.databases.values()
            for batch in _batches(dict(expand(work.frozen.spec.changes))):
                if (database := _database(session, batch)) in databases:
                    for key, why in session.run(database, partial(readiness.obstacles, changes=batch)).items():
                        raise Refused(f"{show(key)}: {encoding.escaped(why)}")
        except psycopg.Error as error:
            raise Refused(cause(error)) from None


def _outcomes(session: Session, batch: Changes, wave: Changes) -> Iterator[Outcome]:
    session.lost = set()
    uncertain = False
    in_use: Errors = {}
    try:
        if session.expiring and _database(session, batch) not in session.databases.values():
            yield from (Outcome(key, said="Found") for key in batch)  # its grants and its sessions went with it
            return
        failed = _apply_past_locks(session, batch, wave)
        if session.expiring:
            failed, in_use = _end_sessions(session, batch, failed)
    except retiring.InUse as error:
        failed = in_use = dict.fromkeys(batch, cause(error))
    except (psycopg.Error, Refused, Uncertain) as error:
        if isinstance(error, LockedOut | RefusedAtCommit) and len(batch) > 1:
            changes = list(batch.items())
            yield from _outcomes(session, dict(changes[: len(batch) // 2]), wave)
            yield from _outcomes(session, dict(changes[len(batch) // 2 :]), wave)
            return
        failed, uncertain = dict.fromkeys(batch, cause(error)), isinstance(error, Uncertain)
    for key in batch:
        why = encoding.escaped(failed[key]) if key in failed else None
        said = "InUse" if key in in_use else _result(session, key, failed=key in failed)
        yield Outcome(key, why, uncertain, said=said, uid=session.written.get(key), secret=session.secrets.get(key))


def _result(session: Session, key: Key, *, failed: bool) -> Result:
    if key in session.unanswered:
        return "Unknown"
    if key in session.written:
        return "Unknown" if failed else "Made"
    if session.expiring and failed:
        return "NotMade"  # even if it was found revoked: the operator takes Found to mean that no session is left
    return "Found" if key in session.found else "NotMade"


def _end_sessions(session: Session, batch: Changes, failed: Errors) -> tuple[Errors, Errors]:
    """Returns all the errors, and those about sessions that go on."""
    done = {key: batch[key] for key in batch if key not in failed or key in session.written or key in session.found}
    if not done and not session.lost:
        return failed, {}
    in_use = session.run(_database(session, batch), lambda tx: ending.end_users(tx, done or batch, session.lost))
    told = {
        key: f"{failed[key]}; {why}" if key in failed else f"it was revoked, but {why}" for key, why in in_use.items()
    }
    return failed | told, in_use


def _database(session: Session, batch: Changes) -> str:
    return id_of(next(iter(batch))).get("database") or session.home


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


def _apply_past_locks(session: Session, batch: Changes, wave: Changes) -> Errors:
    failed = _apply(session, batch, wave)
    for _ in range(_TRIES_PAST_A_LOCK if session.expiring else 0):
        blocked = {key: batch[key] for key, why in failed.items() if BLOCKED in why}
        if not blocked or not session.run(_database(session, batch), partial(ending.end_blockers, changes=blocked)):
            break
        failed = {key: why for key, why in failed.items() if key not in blocked} | _apply(session, blocked, wave)
    return failed


def _apply(session: Session, batch: Changes, wave: Changes) -> Errors:
    (key, change), database = next(iter(batch.items())), _database(session, batch)
    if (type_of(key), change.operation) == ("role", "Delete"):
        retiring.drop(session, key, change)
        return {}
    # A precaution takes back what a term gave, even in a database that has since been renamed out of the list.
    if "database" in id_of(key) and not session.config.lists(database) and not change.precaution:
        raise Refused(f"{brief(database)} is not among the ExternalSystem's config.databases")
    if type_of(key) == "role":
        return _apply_to_roles(session, batch)
    bodies: dict[str, Callable[[Transaction], Errors]] = {
        "membership": lambda tx: memberships.apply(tx, batch, wave),
        ALL_TABLES: lambda tx: all_tables.apply(tx, batch),
    }
    body = bodies.get(type_of(key), lambda tx: grants.apply(tx, batch, wave))
    return lockout.guarded(session, database, batch, body)


def _apply_to_roles(session: Session, batch: Changes) -> Errors:
    try:
        failed = lockout.guarded(session, session.home, batch, partial(roles.apply, changes=batch))
    except RefusedAtCommit as error:
        if not passwords.refuses_verifiers(str(error)):
            raise
        failed = dict.fromkeys(batch, str(error))
    if again := {key: batch[key] for key, why in failed.items() if passwords.refuses_verifiers(why)}:
        failed = {key: why for key, why in failed.items() if key not in again}
        failed |= lockout.guarded(session, session.home, again, partial(roles.apply, changes=again, plaintext=True))
    return failed

"""Finds a term's resource by its uid, after it was renamed to something that no source reports."""

from functools import partial

import psycopg

from affidavit.contract.identity import Key, id_of, key_of, type_of
from affidavit.drivers.postgres import catalog, directory, group_roles
from affidavit.drivers.postgres.catalog import SCHEMAS
from affidavit.drivers.postgres.server import cause
from affidavit.drivers.postgres.session import Changes, Errors, Session, Transaction
from affidavit.drivers.precheck import Refused


def renamed(session: Session, wave: Changes) -> tuple[dict[Key, Key], Errors]:
    """The ids that the resources of precautions have now, and why some could not be looked for."""
    groups: dict[tuple[str, int | None], dict[Key, str]] = {}
    for key, change in wave.items():
        if change.precaution and change.uid:
            database = catalog.parts_of(change.uid).database if "database" in id_of(key) else None
            groups.setdefault((type_of(key), database), {})[key] = change.uid
    places: dict[Key, Key] = {}
    failed: Errors = {}
    for (_, database), uids in groups.items():
        try:
            if database is None:
                places |= session.run(session.home, partial(_of_server, uids=uids))
            elif name := session.databases.get(database):
                places |= session.run(name, partial(_of_database, uids=uids))
        except (psycopg.Error, Refused) as error:
            failed |= dict.fromkeys(uids, cause(error))
    return places, failed


def _of_server(tx: Transaction, uids: dict[Key, str]) -> dict[Key, Key]:
    places = {}
    for key, uid in uids.items():
        id_keys = ("role",) if type_of(key) == "role" else ("memberOf", "role")
        names = {
            name: tx.names[oid] for name, oid in zip(id_keys, directory.oids_in(uid), strict=True) if oid in tx.names
        }
        if len(names) == len(id_keys):
            places[key] = key_of(type_of(key), names)
    return places


def _of_database(tx: Transaction, uids: dict[Key, str]) -> dict[Key, Key]:
    type_name = type_of(next(iter(uids)))
    kind = catalog.KINDS.get(type_name, SCHEMAS)
    parts = {key: catalog.parts_of(uid) for key, uid in uids.items()}
    on = {key: f"n{each.on[1:]}" if type_name == group_roles.TYPE else each.on for key, each in parts.items()}
    found = catalog.where(tx.connection, kind, "o.uid = ANY($1::text[])", [sorted(set(on.values()))])
    names = {each.uid: dict(zip(kind.keys, each.names, strict=True)) for each in found}
    places = {}
    for key, each in parts.items():
        if on[key] in names:
            role = {"role": tx.names[each.grantee]} if each.grantee in tx.names else {}
            places[key] = key_of(type_name, id_of(key) | {"database": tx.reached.database} | names[on[key]] | role)
    return places

"""Whether the writer could undo changes now, told from the catalogs without trying."""

from functools import cache, partial

from affidavit.contract.changes import Change
from affidavit.contract.identity import Key, id_of, type_of
from affidavit.contract.values import brief
from affidavit.drivers.postgres import backends, catalog, directory, group_roles
from affidavit.drivers.postgres.lingering import Survey
from affidavit.drivers.postgres.session import Changes, Errors, Transaction

_OWN_RIGHTS = "SELECT rolsuper, rolcreaterole FROM pg_roles WHERE rolname = current_user"
_RIGHTS_OVER = "SELECT rolsuper, pg_has_role(oid, 'MEMBER WITH ADMIN OPTION') FROM pg_roles WHERE oid = $1::oid"


def obstacles(tx: Transaction, changes: Changes) -> Errors:
    """The changes are of one type, in the transaction's database. What is not there needs no undoing."""
    ((superuser, creates_roles),) = tx.connection.execute(_OWN_RIGHTS)
    if superuser:
        return {}
    type_name = type_of(next(iter(changes)))
    if type_name in catalog.KINDS:
        return _to_revoking(tx, catalog.KINDS[type_name], changes)
    if type_name == "role":
        found = {key: _to_altering(tx, tx.oids.get(id_of(key)["role"]), creates_roles) for key in changes}
    else:
        members = directory.memberships(tx.connection, tx.reached.version)
        found = {
            key: _to_leaving(tx, group, directory.giving(members[member, group], _added(changes[key])), creates_roles)
            for key, (member, group) in _memberships(tx, changes).items()
            if (member, group) in members
        }
    in_use = {} if type_name == group_roles.TYPE else _to_ending_sessions(tx, changes)
    return in_use | {key: why for key, why in found.items() if why}


def _to_ending_sessions(tx: Transaction, changes: Changes) -> Errors:
    """Only for sessions that are open now, and would keep the access even while idle."""
    survey, failed = Survey(tx), {}
    cannot_signal = cache(partial(backends.cannot_signal, tx))
    for key, change in changes.items():
        role = tx.oids.get(id_of(key)["role"], -1)
        if change.operation == "Create" or (type_of(key) == "role" and "login" in change.after):
            for login in {each.login for each in survey.backends_of(role)}:
                if (login == role or not survey.has_other_standing(login, None)) and (why := cannot_signal(login)):
                    failed[key] = f"the open sessions of {brief(tx.names.get(login, login))} could not be ended: {why}"
    return failed


def _to_revoking(tx: Transaction, kind: catalog.Kind, changes: Changes) -> Errors:
    identities = {key: id_of(key) for key in changes}
    objects = catalog.named(tx.connection, kind, {catalog.names_in(kind, each) for each in identities.values()})
    rows = tx.connection.execute("SELECT nspname FROM pg_namespace WHERE NOT has_schema_privilege(oid, 'USAGE')")
    closed = set() if kind in (catalog.SCHEMAS, catalog.DEFAULTS) else {name for (name,) in rows}
    failed = {}
    for key, identity in identities.items():
        securable = objects.get(catalog.names_in(kind, identity))
        grantors = securable.acl.get((tx.oids.get(identity["role"], -1), identity["privilege"])) if securable else None
        if not grantors:
            continue
        if others := grantors.keys() - tx.inherited - tx.assumable:
            failed[key] = tx.cannot_revoke(others)
        elif identity.get("schema") in closed and not grantors.keys() - tx.inherited:
            failed[key] = f"{tx.reached.login} lacks USAGE on the schema {brief(identity['schema'])}"
    return failed


def _memberships(tx: Transaction, changes: Changes) -> dict[Key, tuple[int, int]]:
    """The member and the group that each change stands for."""
    if type_of(next(iter(changes))) == "membership":
        return {key: (tx.oids.get(id_of(key)["role"], 0), tx.oids.get(id_of(key)["memberOf"], 0)) for key in changes}
    return {
        key: (member, group_role.oid)
        for group_role in group_roles.read(tx.connection, tx.reached.version, tx.names)
        for member in group_role.members
        if (key := group_role.item(tx.reached.database, tx.database_oid, member, tx.names).key) in changes
    }


def _added(change: Change) -> list[str]:
    """The options that a term's end would take from a membership that stays."""
    return list(change.undo.restore) if change.undo and not change.undo.remove else []


def _to_altering(tx: Transaction, role: int | None, creates_roles: bool) -> str | None:
    if role is None:
        return None
    ((superuser, administers),) = tx.connection.execute(_RIGHTS_OVER, [role])
    if superuser:
        return f"{brief(tx.names[role])} is a superuser, and {tx.reached.login} is not"
    if not creates_roles:
        return f"{tx.reached.login} lacks CREATEROLE"
    if tx.reached.version >= 16 and not administers:
        return f"{tx.reached.login} lacks the admin option on {brief(tx.names[role])}"
    return None


def _to_leaving(tx: Transaction, group: int, grantors: set[int], creates_roles: bool) -> str | None:
    ((superuser, administers),) = tx.connection.execute(_RIGHTS_OVER, [group])
    if superuser:
        return f"{brief(tx.names[group])} is a superuser, and {tx.reached.login} is not"
    if tx.reached.version >= 16:
        # Amazon RDS records a grant under its own superuser, and lets whoever could make it take it back.
        on_rds = administers or tx.oids.get("rds_superuser") in tx.inherited
        others = grantors - tx.inherited - ({tx.oids.get("rdsadmin")} if on_rds else set())
        return tx.cannot_revoke(others) if others else None
    if not creates_roles and not administers:
        return f"{tx.reached.login} lacks CREATEROLE, and the admin option on {brief(tx.names[group])}"
    return None

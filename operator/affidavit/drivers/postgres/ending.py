"""At the end of a term: ending the sessions that could go on using it, or that keep it from being revoked."""

from collections.abc import Collection, Iterator, Mapping

from affidavit.contract.changes import Change
from affidavit.contract.identity import Key, id_of, type_of
from affidavit.drivers.postgres import backends, catalog, directory, group_roles, marker_roles, memberships
from affidavit.drivers.postgres.backends import Backend, Use
from affidavit.drivers.postgres.catalog import DEFAULTS, PUBLIC_OID, TABLES, Securable
from affidavit.drivers.postgres.lingering import Survey
from affidavit.drivers.postgres.losses import WITH_OPTION, Attribute, Loss, Membership, Privilege
from affidavit.drivers.postgres.session import Changes, Errors, Transaction

_LOCKS_OF_ROW_WORK = {"AccessShareLock", "RowShareLock", "RowExclusiveLock"}


def end_users(tx: Transaction, changes: Changes, noted: Collection[Loss]) -> Errors:
    """For changes of one type that are committed, or were found made. Returns why sessions go on.

    `noted` is what the runner saw go with them, such as what was passed on.
    """
    losses = _losses(tx, changes)
    own = set().union(*losses.values())
    causes: dict[object, list[Key]] = {}
    for key, each in losses.items():
        for cause in set(map(_cause, each)):
            causes.setdefault(cause, []).append(key)
    for loss in set(noted) - own:
        for key in causes.get(_cause(loss), changes):
            losses[key].add(loss)
    return end(tx, losses)


def end(tx: Transaction, losses: Mapping[Key, Collection[Loss]]) -> Errors:
    backends.await_logins(tx)
    survey = Survey(tx)
    uses = {loss: set(survey.uses(loss)) for loss in {loss for each in losses.values() for loss in each}}
    remaining = backends.end(tx, set().union(*uses.values()))
    theirs = {
        key: {use: remaining[use] for loss in each for use in uses[loss] if use in remaining}
        for key, each in losses.items()
    }
    return {key: backends.explained(tx, each) for key, each in theirs.items() if each}


def end_blockers(tx: Transaction, changes: Changes) -> bool:
    """A holder must not be able to keep its access by holding a lock that the revoke needs. True if any was ended."""
    survey, objects = Survey(tx), _objects(tx, changes)
    uses = set()
    for key in changes:
        role, securable = tx.oids.get(id_of(key)["role"], -1), objects.get(key)
        for backend in survey.backends_of(role):
            # The owner's migration is not the holder's doing, even if the owner is among the role's members.
            exempt = backend.login != role and survey.has_other_standing(backend.login, securable)
            if not exempt and _may_block(tx, backend, key, securable, by_writing=role != PUBLIC_OID):
                uses.add(Use(backend.name, backend.login))
    return len(backends.end(tx, uses)) < len(uses)


def _may_block(tx: Transaction, backend: Backend, key: Key, securable: Securable | None, *, by_writing: bool) -> bool:
    if type_of(key) in ("role", "membership", "database-grant"):
        return by_writing and backend.writing  # their catalogs can be written from any database
    if backend.database != tx.database_oid:
        return False
    relation = int(securable.uid[1:].partition(".")[0]) if securable and securable.uid[0] in "tcs" else 0
    modes = {*backend.locks.get(relation, ()), backend.awaited.get(relation, "AccessShareLock")}
    return (by_writing and backend.writing) or bool(modes - _LOCKS_OF_ROW_WORK)


def _cause(loss: Loss) -> object:
    """What the losses of a holder and of those to whom it passed the access on have in common."""
    if isinstance(loss, Privilege):
        return loss.on, loss.privilege.removesuffix(WITH_OPTION)
    return loss.group if isinstance(loss, Membership) else loss


def _objects(tx: Transaction, changes: Changes) -> dict[Key, Securable]:
    if (kind := catalog.KINDS.get(type_of(next(iter(changes))))) is None:
        return {}
    names = {key: catalog.names_in(kind, id_of(key)) for key in changes}
    found = catalog.named(tx.connection, kind, set(names.values()))
    return {key: found[each] for key, each in names.items() if each in found}


def _losses(tx: Transaction, changes: Changes) -> dict[Key, set[Loss]]:
    """From the changes alone, since an earlier runner or a person may have made them."""
    objects = _objects(tx, changes)
    return {key: set(_lost_by(tx, key, change, objects.get(key))) for key, change in changes.items()}


def _lost_by(tx: Transaction, key: Key, change: Change, securable: Securable | None) -> Iterator[Loss]:
    """A role that was dropped is known only by the uid. Its sessions go on without it."""
    identity, deleted = id_of(key), change.operation == "Delete"
    role = tx.oids.get(identity["role"], -1)
    if type_of(key) == "role":
        role = directory.oids_in(change.uid)[0] if change.uid else role
        fields = change.after.keys() & directory.ROLE_FIELDS.keys() if role in tx.names and not deleted else ["login"]
        yield from (Attribute(role, field) for field in fields)
    elif type_of(key) == "membership":
        group, role = directory.oids_in(change.uid) if change.uid else (tx.oids.get(identity["memberOf"], -1), role)
        lowered = [name for name, value in memberships.options_in(change).items() if not value]
        yield from (Membership(role, group, option) for option in ([""] if deleted else lowered))
    else:
        role = catalog.parts_of(change.uid).grantee if change.uid else role
        privilege = identity["privilege"] + ("" if deleted else WITH_OPTION)
        yield from (Privilege(role, each.uid, privilege) for each in _opened_by(tx, key, securable))
        if type_of(key) == group_roles.TYPE and deleted and tx.reached.version < 16:
            # Before 16 a member can SET ROLE to the group role, which matters if that could not be dropped.
            for group_role in group_roles.read(tx.connection, tx.reached.version, tx.names):
                if (group_role.schema, group_role.privilege, group_role.members) == (identity["schema"], privilege, []):
                    yield Membership(role, group_role.oid, group_role=True)


def _opened_by(tx: Transaction, key: Key, securable: Securable | None) -> list[Securable]:
    """The objects on which the grant may have given its privilege."""
    identity = id_of(key)
    if type_of(key) == group_roles.TYPE:
        return list(catalog.named(tx.connection, TABLES, [(identity["schema"],)], with_acl=True).values())
    if securable and type_of(key) == DEFAULTS.type:
        if key not in tx.found:
            return []  # the runner has just noted the very grants that the default made
        test = """o.owner_oid = $1::oid AND o.acl IS NOT NULL AND $2::text IN ('', o."schema")"""
        kind = marker_roles.KINDS[identity["objects"]]
        return catalog.where(tx.connection, kind, test, [securable.owner, identity["schema"]])
    return [securable] if securable else []

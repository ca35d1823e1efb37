"""Changes to privileges on single objects."""

from affidavit.contract.changes import Change
from affidavit.contract.identity import Key, id_of, key_of, show, type_of
from affidavit.contract.reading import Item
from affidavit.contract.values import brief, comparable
from affidavit.drivers.postgres import acl, catalog, marker_roles, onward
from affidavit.drivers.postgres.acl import Edit, Objects, Verb
from affidavit.drivers.postgres.catalog import COLUMNS, DEFAULTS, Kind
from affidavit.drivers.postgres.session import Changes, Errors, Transaction
from affidavit.drivers.precheck import Refused


def apply(tx: Transaction, changes: Changes, wave: Changes) -> Errors:
    """The changes are those of `wave` that are of one type, in the transaction's database."""
    kind = catalog.KINDS[type_of(next(iter(changes)))]
    identities = {key: id_of(key) for key in changes}
    objects = catalog.named(tx.connection, kind, {catalog.names_in(kind, each) for each in identities.values()})
    failed: Errors = {}
    edits: dict[Edit, Key] = {}
    for key, change in changes.items():
        try:
            edit = _edit(tx, kind, objects, key, identities[key], change)
            if edit and kind is DEFAULTS and change.timed and change.operation == "Create":
                marker_roles.start(tx, objects, edit)
            # Also where the default is gone already: what it granted is not.
            if kind is DEFAULTS and change.operation == "Delete" and (edit or tx.expiring):
                names, role = catalog.names_in(kind, identities[key]), tx.oids.get(identities[key]["role"], -1)
                revoke = Edit("revoke", names, role, identities[key]["privilege"])
                if names in objects and (shortfall := marker_roles.finish(tx, objects, revoke)):
                    failed[key] = shortfall
            if edit:
                edits[edit] = key
        except Refused as error:
            failed[key] = str(error)
    if tx.unfinished:
        return failed
    columns = onward.columns_of(tx, kind, edits)
    for edit, key in [] if tx.expiring else list(edits.items()):
        if stranded := _stranded(tx, kind, objects, columns, edit, wave):
            failed[key] = f"the role passed it on, and revoking it would also take {show(stranded)}"
            del edits[edit]
    before = dict(objects)
    unmade = onward.make(tx, kind, objects, edits, columns)
    for edit, key in edits.items():
        held, now = (edit.grantee, edit.privilege), objects[edit.names]
        if edit not in unmade or now.acl.get(held) != before[edit.names].acl.get(held):
            tx.written[key] = catalog.grant_uid(tx.database_oid, now.uid, *held) if held in now.acl else None
    return failed | {edits[edit]: why for edit, why in unmade.items()}


def _edit(
    tx: Transaction, kind: Kind, objects: Objects, key: Key, identity: dict[str, str], change: Change
) -> Edit | None:
    tx.require_managed(identity["role"], change)
    names, privilege = catalog.names_in(kind, identity), acl.keyword(identity["privilege"])
    securable, grantee = objects.get(names), tx.oids.get(identity["role"], -1)
    found = None
    if securable and (grantors := securable.acl.get((grantee, privilege))):
        uid = catalog.grant_uid(tx.database_oid, securable.uid, grantee, privilege)
        found = Item(key, uid, {"grantOption": any(grantors.values())})
    if not tx.is_needed(key, change, found):
        return None
    if securable is None:
        raise Refused(f"there is no {', '.join(f'{key} {brief(identity[key])}' for key in kind.keys)}")
    if tx.existing(identity["role"]) == securable.owner:
        raise Refused("the role is the owner, whose rights are implicit and are not managed as grants")
    return Edit(_verb(change), names, grantee, privilege)


def _verb(change: Change) -> Verb:
    if change.operation == "Delete":
        return "revoke"
    if comparable("Boolean", change.after.get("grantOption", False)):
        return "grant option"
    return "grant" if change.operation == "Create" else "revoke option"


def _stranded(tx: Transaction, kind: Kind, objects: Objects, columns: Objects, edit: Edit, wave: Changes) -> Key | None:
    """A grant that would go with this one, although nothing authorises its removal."""
    for names, grantee in onward.passed_on(objects[edit.names], columns, edit):
        place = kind if names == edit.names else COLUMNS
        identity = {"database": tx.reached.database, "role": tx.names[grantee], "privilege": edit.privilege}
        key = key_of(place.type, identity | dict(zip(place.keys, names, strict=True)))
        if key not in wave or wave[key].operation != "Delete":
            return key
    return None

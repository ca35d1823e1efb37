"""Makes a default-grant temporary.

The grants that a default makes outlive it, and nothing in the catalog tells them from direct ones. So for the length
of a term, the same default also goes to a role with no members. Wherever that role has the privilege, the default
gave it.
"""

import hashlib

from affidavit.drivers.postgres import acl, catalog, onward
from affidavit.drivers.postgres.acl import Edit, Objects
from affidavit.drivers.postgres.catalog import DEFAULTS, FUNCTIONS, SCHEMAS, SEQUENCES, TABLES
from affidavit.drivers.postgres.config import HELPER_PREFIX
from affidavit.drivers.postgres.server import BLOCKED
from affidavit.drivers.postgres.session import Transaction
from affidavit.drivers.precheck import Refused

KINDS = {"tables": TABLES, "sequences": SEQUENCES, "functions": FUNCTIONS, "schemas": SCHEMAS}


def start(tx: Transaction, defaults: Objects, edit: Edit) -> None:
    name = _name(tx, defaults, edit)
    with tx.step():
        marker = tx.oids.get(name) or tx.create_role(name)
        for why in acl.make(tx, DEFAULTS, defaults, [edit._replace(verb="grant", grantee=marker)]).values():
            raise Refused(why)


def finish(tx: Transaction, defaults: Objects, edit: Edit) -> str | None:
    """At the end of the term, revokes what the default granted. Raises Refused, so that the term stays open.

    Returns why it must be called again, although the default can go.
    """
    marker = tx.oids.get(_name(tx, defaults, edit))
    if marker is None:
        return None
    if tx.expiring:
        kind = KINDS[edit.names[2]]
        objects = {each.names: each for each in catalog.granted_to(tx.connection, kind, [marker])}
        edits = [
            edit._replace(names=names) for names, each in objects.items() if (edit.grantee, edit.privilege) in each.acl
        ]
        if reasons := onward.make_what_fits(tx, kind, objects, edits):
            raise Refused(f"a grant that the default made remains: {reasons[0]}")
    # If it cannot go, it still gives nobody access. But a lock on it means that the default is at work.
    if not tx.unfinished and (remains := onward.dismantle(tx, marker)) and tx.expiring and BLOCKED in remains:
        return "an open transaction may be creating an object that gets the privilege by this default"
    return None


def _name(tx: Transaction, defaults: Objects, edit: Edit) -> str:
    uid = catalog.grant_uid(tx.database_oid, defaults[edit.names].uid, edit.grantee, edit.privilege)
    return f"{HELPER_PREFIX}default_{hashlib.sha256(uid.encode()).hexdigest()[:16]}"

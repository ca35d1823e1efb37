"""What a revoke does beyond its own grant: to what was passed on from it, and to the table's column grants."""

from collections.abc import Collection, Iterator

from affidavit.drivers.postgres import acl, catalog
from affidavit.drivers.postgres.acl import Edit, Objects
from affidavit.drivers.postgres.catalog import COLUMNS, TABLES, Kind, Names, Securable
from affidavit.drivers.postgres.other_grants import OTHERS
from affidavit.drivers.postgres.session import OBJECTS_PER_TRANSACTION, Transaction
from affidavit.drivers.precheck import Refused

EVERY_KIND = (OTHERS, *catalog.KINDS.values())

Holder = tuple[Names, int, str]
"""A table, a role and a privilege."""


def columns_of(tx: Transaction, kind: Kind, edits: Collection[Edit]) -> Objects:
    """The columns with grants of their own, in the tables on which something is revoked."""
    tables = {edit.names for edit in edits if edit.revokes} if kind is TABLES else set()
    return catalog.named(tx.connection, COLUMNS, tables, with_acl=True) if tables else {}


def passed_on(securable: Securable, columns: Objects, edit: Edit) -> Iterator[tuple[Names, int]]:
    """The objects and grantees of the grants that hang on this one, at any remove."""
    if not edit.revokes or not any(securable.acl.get((edit.grantee, edit.privilege), {}).values()):
        return
    places = [securable, *(column for names, column in columns.items() if names[:2] == edit.names)]
    givers = [edit.grantee]
    for giver in givers:
        for place in places:
            for (grantee, privilege), grantors in place.acl.items():
                if privilege == edit.privilege and giver in grantors:
                    yield place.names, grantee
                    if grantors[giver] and grantee not in givers:
                        givers.append(grantee)


def make(tx: Transaction, kind: Kind, objects: Objects, edits: Collection[Edit], columns: Objects) -> dict[Edit, str]:
    """As acl.make, but with `columns` left as they should be.

    PostgreSQL has it the wrong way round for us. A revoke on a table takes the role's own column grants, which are
    separate resources, and leaves those that the role made to others.
    """
    if not columns:
        return acl.make(tx, kind, objects, edits)
    could_pass_on = _option_holders(objects)
    failed = acl.make(tx, kind, objects, edits)
    lost = could_pass_on - _option_holders(objects)
    now = catalog.named(tx.connection, COLUMNS, columns.keys())
    _revoke_orphans(tx, columns, now, lost)
    _restore(tx, columns, now, lost | {(edit.names, edit.grantee, edit.privilege) for edit in edits})
    return failed


def make_what_fits(tx: Transaction, kind: Kind, objects: Objects, edits: Collection[Edit]) -> list[str]:
    """For edits to any number of objects. The rest wait for the next transaction. Returns why some failed."""
    part = set(sorted({edit.names for edit in edits})[: tx.room])
    fitting = [edit for edit in edits if edit.names in part]
    failed = make(tx, kind, objects, fitting, columns_of(tx, kind, fitting))
    # Only what succeeds uses up room, so that every further transaction follows some progress.
    tx.room -= len({edit.names for edit in fitting if edit not in failed})
    tx.unfinished |= len(fitting) < len(edits) and tx.room < OBJECTS_PER_TRANSACTION
    return _explained(failed)


def revoke_all(tx: Transaction, role: int) -> list[str]:
    """Takes every privilege in this database from a role. Returns why some remain."""
    reasons: list[str] = []
    for kind in EVERY_KIND:
        objects = {each.names: each for each in catalog.granted_to(tx.connection, kind, [role])}
        edits = [
            Edit("revoke", names, *held) for names, each in objects.items() for held in each.acl if held[0] == role
        ]
        reasons += make_what_fits(tx, kind, objects, edits)
    return reasons


def dismantle(tx: Transaction, helper: int) -> str | None:
    """Removes one of the runner's helper roles with its privileges, or returns why it remains."""
    reasons = revoke_all(tx, helper)
    if tx.unfinished:
        return None
    try:
        with tx.step():
            tx.connection.execute(f"DROP ROLE {tx.role(helper)}")
    except Refused as error:
        return f"the access has ended, but the role {tx.names[helper]} remains: {reasons[0] if reasons else error}"
    return None


def _explained(failed: dict[Edit, str]) -> list[str]:
    return [f"{edit.privilege} on {'.'.join(edit.names) or 'the database'}: {why}" for edit, why in failed.items()]


def _option_holders(tables: Objects) -> set[Holder]:
    acls = ((names, held, grantors) for names, table in tables.items() for held, grantors in table.acl.items())
    return {(names, *held) for names, held, grantors in acls if any(grantors.values())}


def _revoke_orphans(tx: Transaction, before: Objects, now: Objects, lost: set[Holder]) -> None:
    """Their grantor is given the option on the column for a moment, so that taking it away cascades."""
    lent = {
        Edit("grant option", names, grantor, privilege)
        for names in before
        for (_, privilege), grantors in now[names].acl.items()
        for grantor in grantors
        if (names[:2], grantor, privilege) in lost
    }
    unheld = [edit for edit in lent if (edit.grantee, edit.privilege) not in now[edit.names].acl]
    acl.make(tx, COLUMNS, now, lent)
    acl.make(tx, COLUMNS, now, [edit._replace(verb="revoke" if edit in unheld else "revoke option") for edit in lent])


def _restore(tx: Transaction, before: Objects, now: Objects, touched: set[Holder]) -> None:
    by_grantor: dict[int | None, list[Edit]] = {}
    for names, column in before.items():
        for (grantee, privilege), grantors in column.acl.items():
            for grantor, option in grantors.items():
                if (
                    (names[:2], grantee, privilege) in touched
                    and (names[:2], grantor, privilege) not in touched
                    and now[names].acl.get((grantee, privilege), {}).get(grantor) != option
                ):
                    actor = None if grantor == column.owner and grantor in tx.inherited else grantor
                    edit = Edit("grant option" if option else "grant", names, grantee, privilege)
                    by_grantor.setdefault(actor, []).append(edit)
    if failed := acl.send(tx, COLUMNS, now, by_grantor):
        raise Refused(f"a column grant would be lost: {_explained(failed)[0]}")

"""GRANT and REVOKE in bulk. Either can succeed and do nothing, so each is judged by the ACL that it leaves."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from psycopg import errors

from affidavit.contract.values import brief
from affidavit.drivers.postgres import catalog
from affidavit.drivers.postgres.catalog import Kind, Names, Securable, Wording
from affidavit.drivers.postgres.losses import WITH_OPTION, Privilege
from affidavit.drivers.postgres.other_grants import OTHERS
from affidavit.drivers.postgres.server import BLOCKED
from affidavit.drivers.postgres.session import Transaction
from affidavit.drivers.precheck import Refused

Verb = Literal["grant", "grant option", "revoke", "revoke option"]
Objects = dict[Names, Securable]

_STATEMENTS: dict[Verb, str] = {
    "grant": "GRANT {} TO {}",
    "grant option": "GRANT {} TO {} WITH GRANT OPTION",
    "revoke": "REVOKE {} FROM {} CASCADE",
    "revoke option": "REVOKE GRANT OPTION FOR {} FROM {} CASCADE",
}


class Edit(NamedTuple):
    verb: Verb
    names: Names
    grantee: int
    privilege: str

    @property
    def revokes(self) -> bool:
        return self.verb in ("revoke", "revoke option")


def keyword(privilege: str) -> str:
    """The one part of an id that goes into a statement unquoted."""
    if not (privilege.isascii() and privilege.isalpha()):
        raise Refused(f"{brief(privilege)} is not a privilege")
    return privilege


def make(tx: Transaction, kind: Kind, objects: Objects, edits: Collection[Edit]) -> dict[Edit, str]:
    """Returns why each edit failed that did, and brings `objects` up to date. What was passed on is revoked too."""
    # First as the runner itself, which acts for any role whose rights it inherits.
    own = [edit for edit in edits if not edit.revokes or tx.inherited & _actors(edit, objects)]
    failed = send(tx, kind, objects, {None: own})
    # Only its grantor can revoke a grant.
    others: dict[int | None, list[Edit]] = {}
    for edit in edits:
        for actor in _actors(edit, objects):
            if actor in tx.assumable and failed.get(edit) != BLOCKED:
                others.setdefault(actor, []).append(edit)
    failed |= send(tx, kind, objects, others)
    return {
        edit: failed.get(edit) or _obstacle(tx, edit, actors) for edit in edits if (actors := _actors(edit, objects))
    }


def _actors(edit: Edit, objects: Objects) -> set[int]:
    """The roles that have yet to act for the edit to be made."""
    securable = objects[edit.names]
    grantors = securable.acl.get((edit.grantee, edit.privilege), {})
    if edit.revokes:
        return {grantor for grantor, option in grantors.items() if option or edit.verb == "revoke"}
    made = any(grantors.values()) if edit.verb == "grant option" else bool(grantors)
    return set() if made else {securable.owner}


def _obstacle(tx: Transaction, edit: Edit, actors: set[int]) -> str:
    if edit.revokes:
        return tx.cannot_revoke(actors)
    roles = " and ".join(brief(tx.names.get(actor, actor)) for actor in actors)
    return f"{tx.reached.login} cannot grant it: it needs the grant option, or to be a member of the owner {roles}"


def send(tx: Transaction, kind: Kind, objects: Objects, by_actor: dict[int | None, list[Edit]]) -> dict[Edit, str]:
    """Runs the edits as each role, or as the runner for None. Returns the server's errors."""
    failed: dict[Edit, str] = {}
    for actor, edits in by_actor.items():
        for batch in _batches(edits, objects):
            _attempt(tx, objects, actor, batch, failed)
    if touched := {edit.names for edits in by_actor.values() for edit in edits}:
        now = catalog.named(tx.connection, kind, touched)
        if kind is OTHERS:  # a default or a parameter loses its row with its last privilege
            now = {names: replace(objects[names], acl={}) for names in touched} | now
        if not touched <= now.keys():
            raise Refused("an object was renamed or dropped while its privileges were being changed")
        for names in touched:
            tx.lost.update(_lost(objects[names], now[names]))
        objects.update(now)
    return failed


def _lost(before: Securable, after: Securable) -> Iterator[Privilege]:
    for (grantee, privilege), grantors in before.acl.items():
        remaining = after.acl.get((grantee, privilege), {})
        if not remaining:
            yield Privilege(grantee, before.uid, privilege)
        if any(grantors.values()) and not any(remaining.values()):
            yield Privilege(grantee, before.uid, privilege + WITH_OPTION)


def _batches(edits: Iterable[Edit], objects: Objects) -> Iterable[list[Edit]]:
    """Sets of edits that one statement makes: one privilege, for some roles on some objects."""
    by_object: dict[tuple[Verb, str, Names], list[Edit]] = {}
    for edit in edits:
        by_object.setdefault((edit.verb, edit.privilege, edit.names), []).append(edit)
    batches: dict[object, list[Edit]] = {}
    for (verb, privilege, names), alike in sorted(by_object.items()):
        grantees = frozenset(edit.grantee for edit in alike)
        batches.setdefault((verb, privilege, objects[names].wording[:3], grantees), []).extend(alike)
    return batches.values()


def _attempt(
    tx: Transaction, objects: Objects, actor: int | None, batch: Sequence[Edit], failed: dict[Edit, str]
) -> None:
    """A batch that fails is halved, by object and then by role, until the edits at fault stand alone."""
    places = list(dict.fromkeys(edit.names for edit in batch))
    text = _statement(
        batch[0].verb,
        batch[0].privilege,
        [objects[names].wording for names in places],
        [tx.role(grantee) for grantee in dict.fromkeys(edit.grantee for edit in batch)],
    )
    try:
        with tx.step():
            tx.connection.execute(text if actor is None else f"SET LOCAL ROLE {tx.role(actor)}; {text}; RESET ROLE")
    except Refused as error:
        whole_object = isinstance(error.__cause__, errors.LockNotAvailable | errors.InsufficientPrivilege)
        if len(places) == 1 and (len(batch) == 1 or whole_object):
            failed.update(dict.fromkeys(batch, str(error)))
            return
        middle = len(batch) // 2 if len(places) == 1 else len(batch) // len(places) * (len(places) // 2)
        _attempt(tx, objects, actor, batch[:middle], failed)
        _attempt(tx, objects, actor, batch[middle:], failed)


def _statement(verb: Verb, privilege: str, objects: Sequence[Wording], roles: Iterable[str]) -> str:
    opening, columns, noun, _ = objects[0]
    what = f"{privilege}{columns} ON {noun} {', '.join(each.target for each in objects)}"
    return f"{opening} {_STATEMENTS[verb].format(what, ', '.join(roles))}".lstrip()

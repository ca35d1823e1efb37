"""Changes to memberships."""

from functools import partial

from affidavit.contract.changes import Change
from affidavit.contract.identity import Key, id_of, key_of, show
from affidavit.contract.values import brief, comparable
from affidavit.drivers.postgres import directory, group_roles
from affidavit.drivers.postgres.directory import Memberships
from affidavit.drivers.postgres.losses import Membership
from affidavit.drivers.postgres.session import Changes, Errors, Transaction
from affidavit.drivers.precheck import Refused


def apply(tx: Transaction, changes: Changes, wave: Changes) -> Errors:
    return tx.each(changes, partial(_change, tx, wave))


def _change(tx: Transaction, wave: Changes, key: Key, change: Change) -> str | None:
    identity = id_of(key)
    tx.require_managed(identity["role"], change)
    if identity["memberOf"] == tx.reached.login:
        raise Refused(f"{brief(tx.reached.login)} is Affidavit's own login, whose rights it does not hand out")
    member, group = tx.oids.get(identity["role"], 0), tx.oids.get(identity["memberOf"], 0)
    members = directory.memberships(tx.connection, tx.reached.version, group)
    grantors = members.get((member, group))
    found = directory.membership_item(member, group, grantors, tx.names) if grantors else None
    if not tx.is_needed(key, change, found):
        return None
    tx.written[key] = None if change.operation == "Delete" else directory.membership_uid(member, group)
    admin = comparable("Boolean", change.after.get("adminOption", False))
    if change.operation == "Create" or admin:
        roles = f"{tx.role(tx.existing(identity['memberOf']))} TO {tx.role(tx.existing(identity['role']))}"
        tx.connection.execute(f"GRANT {roles}{' WITH ADMIN OPTION' if admin else ''}")
        return None
    if not tx.expiring:
        for heir in _heirs(members, member):
            other = key_of("membership", {"role": tx.names[heir], "memberOf": tx.names[group]})
            if other not in wave or wave[other].operation != "Delete":
                raise Refused(f"the role passed it on, and revoking it would also take {show(other)}")
    return revoke(tx, member, group, option_only=change.operation == "Update")


def revoke(tx: Transaction, member: int, group: int, *, option_only: bool = False) -> str | None:
    """Takes it back, with what was passed on from it. Returns why some of it remains."""
    members = directory.memberships(tx.connection, tx.reached.version, group)
    statement = f"REVOKE {'ADMIN OPTION FOR' if option_only else ''} {tx.role(group)} FROM {tx.role(member)}"
    tx.lost |= {Membership(heir, group) for heir in _heirs(members, member)}
    tx.lost.add(Membership(member, group, option_only, tx.names[group].startswith(group_roles.PREFIX)))
    if tx.reached.version < 16:
        # There is one grant whoever made it, and CASCADE is accepted and ignored.
        tx.connection.execute(statement)
        for heir in _heirs(members, member):
            if tx.names[heir] != tx.reached.login and not tx.config.protects(tx.names[heir]):
                tx.connection.execute(f"REVOKE {tx.role(group)} FROM {tx.role(heir)}")
        return None
    for grantor in members.get((member, group), {}).keys() & tx.inherited:
        tx.connection.execute(f"{statement} GRANTED BY {tx.role(grantor)} CASCADE")
    grantors = directory.memberships(tx.connection, tx.reached.version, group).get((member, group), {})
    remaining = [grantor for grantor, option in grantors.items() if option or not option_only]
    return tx.cannot_revoke(remaining) if remaining else None


def _heirs(members: Memberships, member: int) -> list[int]:
    """Those whom a member let into the group, at any remove."""
    givers = [member]
    for giver in givers:
        givers += [heir for (heir, _), grantors in members.items() if giver in grantors and heir not in givers]
    return givers[1:]

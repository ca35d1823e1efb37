"""Changes to memberships. From PostgreSQL 16 each grantor has a row of its own, with its own options."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import partial

from affidavit.contract.changes import Change, expand
from affidavit.contract.identity import Key, id_of, key_of, show
from affidavit.contract.values import brief, comparable
from affidavit.drivers.postgres import directory, group_roles
from affidavit.drivers.postgres.directory import Memberships
from affidavit.drivers.postgres.losses import Membership
from affidavit.drivers.postgres.role_types import ADMIN, INHERIT, MEMBERSHIP_OPTIONS, SET
from affidavit.drivers.postgres.session import Changes, Errors, Transaction
from affidavit.drivers.precheck import Refused


def apply(tx: Transaction, changes: Changes, wave: Changes) -> Errors:
    spared = _going_with_their_role(tx, changes)
    tx.written |= dict.fromkeys(spared)
    return tx.each({key: change for key, change in changes.items() if key not in spared}, partial(_change, tx, wave))


def _going_with_their_role(tx: Transaction, changes: Changes) -> set[Key]:
    """Creators' memberships in roles that this Proposal drops. Failing to revoke one would call the drop off."""
    drops = (each for each in tx.work.frozen.spec.changes if (each.type, each.operation) == ("role", "Delete"))
    dropped = {tx.oids.get(id_of(key)["role"]) for key, _ in expand(drops)}
    rows = directory.memberships(tx.connection, tx.reached.version) if dropped else {}
    creators = (pair for pair, grantors in rows.items() if pair[1] in dropped and grantors == directory.OF_A_CREATOR)
    keys = {directory.membership_item(*pair, rows[pair], tx.names).key for pair in creators}
    return {key for key in keys & changes.keys() if changes[key].operation == "Delete"}


def options_in(change: Change) -> dict[str, bool]:
    return {name: bool(comparable("Boolean", value)) for name, value in change.after.items()}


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
    if found is None:
        _grant(tx, tx.existing(identity["role"]), tx.existing(identity["memberOf"]), options_in(change))
        return None
    differing = {name: value for name, value in options_in(change).items() if value != found.fields[name]}
    if not tx.expiring and (change.operation == "Delete" or differing.get(ADMIN) is False):
        for heir in _heirs(members, member):
            other = key_of("membership", {"role": tx.names[heir], "memberOf": tx.names[group]})
            if other not in wave or wave[other].operation != "Delete":
                raise Refused(f"the role passed it on, and revoking it would also take {show(other)}")
    if change.operation == "Delete":
        return revoke(tx, member, group)
    _check_version(tx, member, differing)
    lowered = [name for name, value in differing.items() if not value]
    shortfall = revoke(tx, member, group, lowered) if lowered else None
    if not shortfall and (raised := [name for name, value in differing.items() if value]):
        _add_options(tx, member, group, raised)
    return shortfall


def _check_version(tx: Transaction, member: int, options: Mapping[str, bool]) -> None:
    if tx.reached.version >= 16:
        return
    if options.get(SET) is False:
        raise Refused(f"{SET}: false needs PostgreSQL 16; before that, every member can SET ROLE")
    ((inherits,),) = tx.connection.execute("SELECT rolinherit FROM pg_roles WHERE oid = $1::oid", [member])
    if options.get(INHERIT, inherits) != inherits:
        raise Refused(f"before PostgreSQL 16, {INHERIT} follows the field inherit of {brief(tx.names[member])}")


def _grant(tx: Transaction, member: int, group: int, options: Mapping[str, bool]) -> None:
    _check_version(tx, member, options)
    if tx.reached.version >= 16:
        clause = ", ".join(f"{MEMBERSHIP_OPTIONS[name]} {value}" for name, value in options.items())
    else:
        clause = "ADMIN OPTION" if options.get(ADMIN) else ""
    tx.connection.execute(f"GRANT {tx.role(group)} TO {tx.role(member)} {clause and 'WITH'} {clause}")


def _add_options(tx: Transaction, member: int, group: int, options: Collection[str]) -> None:
    before = _grantors(tx, member, group)
    _grant(tx, member, group, dict.fromkeys(options, True))
    if _grantors(tx, member, group).keys() - before.keys():
        # A new row comes with INHERIT and SET, which nobody approved, and which no undo would take back.
        _grant(tx, member, group, {name: name in options for name in MEMBERSHIP_OPTIONS})


def revoke(tx: Transaction, member: int, group: int, options: Collection[str] = ()) -> str | None:
    """Takes back these options, or else all of it, with what was passed on. Returns why some of it remains."""
    members = directory.memberships(tx.connection, tx.reached.version, group)
    heirs = _heirs(members, member) if not options or ADMIN in options else []
    tx.lost |= {Membership(heir, group) for heir in heirs}
    of_group_role = tx.names[group].startswith(group_roles.PREFIX)
    tx.lost |= {Membership(member, group, option, of_group_role) for option in [*options] or [""]}
    roles = f"{tx.role(group)} FROM {tx.role(member)}"
    if tx.reached.version < 16:
        # There is one grant whoever made it, and CASCADE is accepted and ignored.
        tx.connection.execute(f"REVOKE {'ADMIN OPTION FOR' if options else ''} {roles}")
        for heir in heirs:
            if tx.names[heir] != tx.reached.login and not tx.config.protects(tx.names[heir]):
                tx.connection.execute(f"REVOKE {tx.role(group)} FROM {tx.role(heir)}")
        return None
    some = [f"{MEMBERSHIP_OPTIONS[name]} OPTION FOR" for name in options]
    rows = dict(members.get((member, group), {}))
    for grantor in sorted(directory.giving(rows, options) & tx.inherited, reverse=True):
        # A row that only added these options to another grantor's goes with them.
        whole = not options or (len(rows) > 1 and rows[grantor] <= set(options))
        for part in [""] if whole else some:
            tx.connection.execute(f"REVOKE {part} {roles} GRANTED BY {tx.role(grantor)} CASCADE")
        if whole:
            del rows[grantor]
    if directory.giving(rows, options) - tx.inherited:
        # Amazon RDS records the writer's grants as rdsadmin's, and takes them back only if no grantor is named.
        for part in some or [""]:
            with suppress(Refused), tx.step():
                tx.connection.execute(f"REVOKE {part} {roles} CASCADE")
    remaining = directory.giving(_grantors(tx, member, group), options)
    return tx.cannot_revoke(remaining) if remaining else None


def _grantors(tx: Transaction, member: int, group: int) -> directory.Grantors:
    return directory.memberships(tx.connection, tx.reached.version, group).get((member, group), {})


def _heirs(members: Memberships, member: int) -> list[int]:
    """Those whom a member let into the group, at any remove."""
    givers = [member]
    for giver in givers:
        givers += [heir for (heir, _), grantors in members.items() if giver in grantors and heir not in givers]
    return givers[1:]

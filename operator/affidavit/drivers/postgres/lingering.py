"""Which sessions can still use what was revoked.

A session checks privileges against its own copy of the catalogs. It refreshes that copy when a transaction begins, and
when it takes a lock that it does not hold yet. Some things it never checks again: that it may be connected, the role
that it has SET, and what a cached plan has folded in.
"""

from collections.abc import Iterable, Iterator
from functools import cache

from affidavit.drivers.postgres import backends
from affidavit.drivers.postgres.backends import Backend, Use
from affidavit.drivers.postgres.catalog import PUBLIC_OID, Securable
from affidavit.drivers.postgres.directory import ROLE_FIELDS
from affidavit.drivers.postgres.losses import WITH_OPTION, Attribute, Existence, Loss, Membership, Privilege
from affidavit.drivers.postgres.role_types import ADMIN, INHERIT
from affidavit.drivers.postgres.session import Transaction

# By the first letter of a Securable's uid. Each is null for an object that is gone.
_HAS_PRIVILEGE = {
    "t": "has_table_privilege(r, {0}::oid, $2::text)",
    "c": "has_column_privilege(r, {0}::oid, ({1})::int2, $2::text)",
    "s": "has_sequence_privilege(r, {0}::oid, $2::text)",
    "f": "has_function_privilege(r, {0}::oid, $2::text)",
    "n": "has_schema_privilege(r, {0}::oid, $2::text)",
    "d": "has_database_privilege(r, current_database(), $2::text)",
}
_RELATIONS = "tcs"
# Before 16, the number in a temporary schema's name does not lead to its session.
_TEMPORARY = """
    SELECT DISTINCT c.relowner, CASE WHEN $1::int >= 16 THEN pg_stat_get_backend_pid(substr(n.nspname, 9)::int) END
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE n.nspname ~ '^pg_temp_[0-9]+$'"""


class Survey:
    """The sessions at one moment after a revoke was committed."""

    def __init__(self, tx: Transaction) -> None:
        self._tx = tx
        self._ask = cache(self._query)
        self._set = "SET" if tx.reached.version >= 16 else "MEMBER"
        self._by_login: dict[int, list[Backend]] = {}
        for backend in backends.listed(tx):
            self._by_login.setdefault(backend.login, []).append(backend)
        self._acting_as: dict[int, list[int]] = {PUBLIC_OID: list(self._by_login)}
        for login in self._by_login:
            for role in self._roles(login, "USAGE") | self._roles(login, self._set):
                self._acting_as.setdefault(role, []).append(login)

    def backends_of(self, role: int) -> Iterator[Backend]:
        """Those that may be acting with the role's rights. No view shows the role that a session has SET."""
        for login in self._acting_as.get(role, ()):
            yield from self._by_login[login]

    def has_other_standing(self, login: int, securable: Securable | None) -> bool:
        """It is a superuser, or has the owner's rights."""
        return self._can_be(login, "superuser") or bool(securable and securable.owner in self._roles(login, "USAGE"))

    def uses(self, loss: Loss) -> Iterable[Use]:
        match loss:
            case Privilege():
                return filter(None, (self._of_privilege(each, loss) for each in self.backends_of(loss.role)))
            case Membership():
                return filter(None, (self._of_membership(each, loss) for each in self.backends_of(loss.role)))
            case Attribute(role, "login" | "validUntil" | "connectionLimit"):
                return map(_session, self._beyond_limit(role, loss.field))
            case Attribute():
                return filter(None, (self._of_attribute(each, loss) for each in self.backends_of(loss.role)))
            case Existence(role):
                return (_session(each) for each in self.backends_of(role) if not self._can_be(each.login, "superuser"))

    def _of_privilege(self, backend: Backend, loss: Privilege) -> Use | None:
        if backend.database != self._tx.database_oid or loss.on[0] not in _HAS_PRIVILEGE:
            return None
        if loss.privilege == "CONNECT":
            return None if self._holds(frozenset([backend.login]), loss) else _session(backend)
        if loss.privilege == "TEMPORARY" and self._has_temporary_tables(backend):
            use = _session(backend)
        elif _exposed(backend, loss):
            use = _transaction(backend)
        else:
            return None
        return None if self._holds(self._roles(backend.login, self._set), loss) else use

    def _of_membership(self, backend: Backend, loss: Membership) -> Use | None:
        group = self._tx.names.get(loss.group)
        if self._can_be(backend.login, "superuser"):
            return None
        # No session can be acting as a group role that is dropped, or from 16 at all. Its tables count separately.
        if loss.group_role and (group is None or self._tx.reached.version >= 16):
            return None
        rights = {ADMIN: ["MEMBER WITH ADMIN OPTION"], INHERIT: ["USAGE", self._set]}.get(loss.option, [self._set])
        if any(loss.group in self._roles(backend.login, right) for right in rights):
            return None
        if loss.option == ADMIN:
            return _transaction(backend) if backend.writing else None
        return _session(backend)

    def _of_attribute(self, backend: Backend, loss: Attribute) -> Use | None:
        if loss.field == "inherit":
            # From 16 it only sets the default for memberships that are granted later.
            kept = self._tx.reached.version >= 16 or self._any_has(frozenset([loss.role]), "inherit")
            return None if kept or self._can_be(backend.login, "superuser") else _session(backend)
        if self._can_be(backend.login, loss.field) or self._can_be(backend.login, "superuser"):
            return None
        if loss.field in ("superuser", "bypassRowSecurity") or (loss.field == "replication" and backend.replicates):
            return _session(backend)
        return _transaction(backend) if backend.transaction else None

    def _beyond_limit(self, role: int, field: str) -> list[Backend]:
        """The role's own sessions that the field would not let in now."""
        own = self._by_login.get(role, [])
        allowed = {
            "login": "CASE WHEN rolcanlogin THEN -1 ELSE 0 END",
            "validUntil": "CASE WHEN rolvaliduntil < clock_timestamp() THEN 0 ELSE -1 END",
            "connectionLimit": "CASE WHEN rolsuper THEN -1 ELSE rolconnlimit END",
        }[field]
        rows = self._ask(f"SELECT {allowed} FROM pg_roles WHERE oid = $1::oid", role) if own else []
        limit = rows[0][0] if rows else 0
        if field == "connectionLimit":
            own = [each for each in own if not each.prepared and not each.replicates]
        return [] if limit < 0 else own[limit:]

    def _roles(self, login: int, right: str) -> frozenset[int]:
        rows = self._ask("SELECT oid FROM pg_roles WHERE pg_has_role($1::oid, oid, $2::text)", login, right)
        return frozenset([login, *(oid for (oid,) in rows)])

    def _holds(self, roles: frozenset[int], loss: Privilege) -> bool:
        test = _HAS_PRIVILEGE[loss.on[0]].format(*(int(part or 0) for part in loss.on[1:].split(".")))
        query = f"SELECT bool_or({test}) IS NOT FALSE FROM unnest($1::oid[]) r"
        return bool(self._ask(query, roles, loss.privilege)[0][0])

    def _can_be(self, login: int, field: str) -> bool:
        return self._any_has(self._roles(login, self._set), field)

    def _any_has(self, roles: frozenset[int], field: str) -> bool:
        return bool(self._ask(f"SELECT FROM pg_roles WHERE oid = ANY($1::oid[]) AND {ROLE_FIELDS[field]}", roles))

    def _has_temporary_tables(self, backend: Backend) -> bool:
        version = self._tx.reached.version
        owners = self._roles(backend.login, self._set)
        found = self._ask(_TEMPORARY, version)
        return any(owner in owners and (version < 16 or pid == backend.name) for owner, pid in found)

    def _query(self, query: str, *parameters: object) -> list[tuple[int, ...]]:
        values = [list(each) if isinstance(each, frozenset) else each for each in parameters]
        return self._tx.connection.execute(query, values).fetchall()


def _exposed(backend: Backend, loss: Privilege) -> bool:
    """Whether its transaction could use the privilege without first refreshing its copy of the catalogs."""
    if loss.privilege.endswith(WITH_OPTION):
        return backend.writing  # it may have passed the privilege on, and not committed yet
    if loss.on[0] not in _RELATIONS:
        return backend.transaction is not None
    modes = backend.locks.get(int(loss.on[1:].partition(".")[0]), set())
    if loss.privilege == "SELECT":
        return bool(modes) and not backend.prepared
    return bool(modes - {"AccessShareLock"})


def _session(backend: Backend) -> Use:
    return Use(backend.name, backend.login)


def _transaction(backend: Backend) -> Use:
    return Use(backend.name, backend.login, backend.transaction)

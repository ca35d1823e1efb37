"""What would keep a role from being dropped. Each function gives its reasons in words."""

import psycopg

from affidavit.contract.values import brief
from affidavit.drivers.postgres import backends, catalog, encoding, onward
from affidavit.drivers.postgres.session import Transaction
from affidavit.drivers.precheck import Refused

_DATABASES = """
    SELECT d.datname, bool_or(s.deptype = 'o' AND s.dbid <> 0) FROM pg_shdepend s
    JOIN pg_database d ON d.oid = CASE WHEN s.classid = 'pg_database'::regclass THEN s.objid ELSE s.dbid END
    WHERE s.refclassid = 'pg_authid'::regclass AND s.refobjid = $1::oid GROUP BY 1 ORDER BY 1"""
# Temporary objects go with their session, a role's own memberships with the role, and privileges on another
# database in a transaction there.
_OBJECTS = """
    SELECT s.deptype::text, s.dbid <> 0, pg_describe_object(s.classid, s.objid, s.objsubid)
    FROM pg_shdepend s, pg_identify_object(s.classid, s.objid, 0) o
    WHERE s.refclassid = 'pg_authid'::regclass AND s.refobjid = $1::oid AND s.dbid IN (0, $2::oid)
      AND coalesce(o.schema, '') !~ '^pg_temp'
      AND (s.deptype <> 'a' OR $3::bool AND (s.classid <> 'pg_database'::regclass OR s.objid = $2::oid))
      AND NOT (s.classid = 'pg_auth_members'::regclass AND s.objid IN (
          SELECT (to_json(m) ->> 'oid')::oid FROM pg_auth_members m WHERE $1::oid IN (m.member, m.roleid)))
    ORDER BY 1 DESC, 3 LIMIT 3"""
_WORDING = {
    "o": "it owns {}, and Affidavit drops no data",
    "r": "it is named in the row security {}, which Affidavit does not change",
}


def databases(tx: Transaction, role: int) -> dict[str, bool]:
    """Those that refer to the role, and whether as an owner."""
    rows = tx.connection.execute(_DATABASES, [role]).fetchall()
    return {encoding.shared(tx.connection, name): owns for name, owns in rows}


def objects(tx: Transaction, role: int, *, privileges: bool) -> list[str]:
    """A few of those in this database, or of the whole server, that refer to the role."""
    rows = tx.connection.execute(_OBJECTS, [role, tx.database_oid, privileges]).fetchall()
    place = f" in database {tx.reached.database}"
    return [
        _WORDING.get(how, "it has or gave a privilege on {}, which cannot be revoked").format(name + place * local)
        for how, local, name in rows
        if name
    ]


def foreign_grants(tx: Transaction, role: int) -> list[str]:
    """Its privileges in this database that the runner cannot revoke, however many objects there are to try."""
    able = tx.inherited | tx.assumable
    return [
        f"{privilege} on {'.'.join(each.names) or 'the database'}: {tx.cannot_revoke(others)}"
        for kind in onward.EVERY_KIND
        for each in catalog.granted_to(tx.connection, kind, [role])
        for (grantee, privilege), grantors in each.acl.items()
        if grantee == role and (others := grantors.keys() - able)
    ]


def sessions(tx: Transaction, role: int) -> list[str]:
    own = [each for each in backends.listed(tx) if each.login == role]
    if prepared := [each.name for each in own if each.prepared]:
        return [f"its prepared transaction {brief(prepared[0])} waits for COMMIT PREPARED or ROLLBACK PREPARED"]
    why = backends.cannot_signal(tx, role) if own else None
    return [f"its open sessions could not be ended: {why}"] if why else []


def refusal(tx: Transaction, role: int) -> list[str]:
    """The server's own, but for what depends on the role. Only for a transaction that will be rolled back."""
    try:
        with tx.step():
            tx.connection.execute(f"DROP ROLE {tx.role(role)}")
    except Refused as error:
        return [] if isinstance(error.__cause__, psycopg.errors.DependentObjectsStillExist) else [str(error)]
    return []

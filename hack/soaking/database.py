"""The soak's databases, each with a ledger that the runners' login cannot write to or avoid.

The server's text log shows statements that were later rolled back. A row that an event trigger writes shares the
fate of its statement, and the server stamps it with the time of the commit.
"""

import secrets
from collections.abc import Iterable

from hack.soaking.record import Grant, Statement, group_of
from tests.support.postgres import Postgres

DATABASES = ("north", "south", "west")
TABLES = tuple(f"t{number}" for number in range(20))
SETTINGS = {"track_commit_timestamp": "on", "max_connections": 300}
BYSTANDER = "automatic_bystander"
"""The policies match its grant and no request names it, so it and its session must be left alone."""

_ATTEMPT = "a statement for the ledger"

# A runner's transaction takes milliseconds, and no kill would ever fall inside it. So it is slowed down once
# before its COMMIT, where a kill rolls it back, and once during it, where the change outlives its runner.
_LEDGER = f"""
CREATE SCHEMA soak;
CREATE TABLE soak.ledger (id serial, statement text, execution bigint, client text);

CREATE FUNCTION soak.dawdle(place text) RETURNS void LANGUAGE sql AS $$
  SELECT pg_sleep(0.6), set_config(place, 'done', true) WHERE current_setting(place, true) IS DISTINCT FROM 'done'
$$;

CREATE FUNCTION soak.note() RETURNS event_trigger LANGUAGE plpgsql SECURITY DEFINER AS $$ BEGIN
  RAISE LOG '{_ATTEMPT} from %.', host(inet_client_addr());
  INSERT INTO soak.ledger (statement, execution, client) VALUES (
    current_query(),
    (SELECT classid::bigint FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'advisory' AND objsubid = 2),
    host(inet_client_addr()));
  PERFORM soak.dawdle('soak.statement');
END $$;

CREATE FUNCTION soak.commit() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER AS $$ BEGIN
  PERFORM soak.dawdle('soak.commit');
  RETURN NULL;
END $$;

CREATE CONSTRAINT TRIGGER slow AFTER INSERT ON soak.ledger INITIALLY DEFERRED
  FOR EACH ROW EXECUTE FUNCTION soak.commit();
CREATE EVENT TRIGGER note ON ddl_command_end EXECUTE FUNCTION soak.note();
"""

_STATEMENTS = """
SELECT statement, extract(epoch FROM pg_xact_commit_timestamp(xmin))::float8, execution, client
FROM soak.ledger ORDER BY id
"""

_GRANTS = """
SELECT relname, grantee::regrole::text FROM pg_class, aclexplode(relacl)
WHERE relnamespace = 'public'::regnamespace AND grantee <> relowner
UNION ALL
SELECT roleid::regrole::text, member::regrole::text FROM pg_auth_members WHERE roleid = %s::regrole
"""


class Databases:
    def __init__(self, server: Postgres, roles: Iterable[str]) -> None:
        self.server = server
        self.password = secrets.token_hex(8)
        logins = ("reader", "writer", BYSTANDER, *roles)
        # Without INHERIT, a membership gives nothing until SET ROLE.
        server.sql("; ".join(f"CREATE ROLE {login} LOGIN NOINHERIT PASSWORD '{self.password}'" for login in logins))
        server.sql("GRANT pg_signal_backend TO writer WITH INHERIT TRUE")
        tables = "".join(f"CREATE TABLE {table} (); ALTER TABLE {table} OWNER TO writer; " for table in TABLES)
        for name in DATABASES:
            server.sql(f"CREATE DATABASE {name} OWNER writer")
            server.sql(f"CREATE ROLE {group_of(name)} ADMIN writer")
            server.sql(f"{tables} GRANT SELECT ON {TABLES[0]} TO {BYSTANDER}, {group_of(name)}", database=name)
            server.sql(_LEDGER, database=name)

    def grants(self) -> list[Grant]:
        """On tables, and of membership."""
        sql = self.server.sql
        return [Grant(name, *row) for name in DATABASES for row in sql(_GRANTS, [group_of(name)], database=name)]

    def ledger(self) -> list[Statement]:
        return [Statement(name, *row) for name in DATABASES for row in self.server.sql(_STATEMENTS, database=name)]

    def attempts(self) -> int:
        """How many statements ran, whether or not they were committed."""
        return self.server.log().count(f"LOG:  {_ATTEMPT}")

    def has_heard_from(self, address: str) -> bool:
        """Whether a client has run a statement. The log tells at once, and the ledger only after the commit."""
        return f"{_ATTEMPT} from {address}.\n" in self.server.log()

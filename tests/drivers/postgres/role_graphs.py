"""Random roles, memberships and grants, and what a session of each role can really do among them."""

import random
from contextlib import suppress

import psycopg

NAMES = ("ann", "Bob", "c.d", 'e"f', "g\nh", "rds_ops", "guarded", "ivy", "jo")
"""rds_ops is built in, and the tests protect guarded."""
TABLES = (("public", "orders"), ("s.1", "orders"), ("s.1", 'a"b'))
COLUMNS = ("a", "b")

_ON_COLUMNS = {
    "SELECT": "SELECT {column} FROM {table}",
    "INSERT": "INSERT INTO {table} ({column}) SELECT 1 WHERE false",
    "UPDATE": "UPDATE {table} SET {column} = 1",
    # A foreign key would need a table of the role's own. To look the name up takes USAGE all the same.
    "REFERENCES": "SELECT 1 / has_column_privilege($${table}$$, '{column}', 'REFERENCES')::int",
}
_ON_TABLES = _ON_COLUMNS | {
    "DELETE": "DELETE FROM {table}",
    "TRUNCATE": "TRUNCATE {table}",
    "TRIGGER": "CREATE TRIGGER t BEFORE UPDATE ON {table} EXECUTE FUNCTION suppress_redundant_updates_trigger()",
    "MAINTAIN": "REINDEX TABLE {table}",
}

# In pg_catalog, which every role may use and no source reads.
ORACLE = """
CREATE FUNCTION pg_catalog.attempt(statements text[], keep bool)
RETURNS TABLE (acting text, place int, touched bigint) LANGUAGE plpgsql AS $$
BEGIN
    FOR acting IN SELECT rolname FROM pg_roles LOOP
        BEGIN
            EXECUTE format('SET ROLE %I', acting);
        EXCEPTION WHEN insufficient_privilege THEN CONTINUE;
        END;
        FOR at IN 1..cardinality(statements) LOOP
            place := NULL;
            BEGIN
                EXECUTE statements[at];
                GET DIAGNOSTICS touched = ROW_COUNT;
                place := at - 1;
                IF NOT keep THEN RAISE 'undo'; END IF;
            EXCEPTION WHEN insufficient_privilege OR division_by_zero OR invalid_grant_operation OR raise_exception THEN
                NULL;
            WHEN internal_error THEN  -- how a role is refused whose ADMIN OPTION is not inherited
                IF SQLERRM <> 'no possible grantors' THEN RAISE; END IF;
            END;
            IF place IS NOT NULL THEN RETURN NEXT; END IF;
        END LOOP;
    END LOOP;
    RESET ROLE;
END $$"""


def quote(*names):
    return ".".join('"' + name.replace('"', '""') + '"' for name in names)


def privileges(version):
    return [each for each in _ON_TABLES if version >= 17 or each != "MAINTAIN"]


class World:
    """The database shop. The server must trust every login, and have ORACLE in template1."""

    def __init__(self, server, seed):
        self.server, self.random = server, random.Random(seed)
        self.roles = self.random.sample(NAMES, len(NAMES))
        self.script = []
        self.tries = [
            (table, privilege, column)
            for table in TABLES
            for privilege in privileges(server.version)
            for column in (COLUMNS if privilege in _ON_COLUMNS else (None,))
        ]
        with server.connect() as connection:
            connection.execute("DROP DATABASE IF EXISTS shop WITH (FORCE)")
            connection.execute("DELETE FROM pg_auth_members WHERE member > 16383")
            connection.execute("DELETE FROM pg_shdepend WHERE refobjid > 16383")
            connection.execute("DELETE FROM pg_authid WHERE oid > 16383")
            self._run(connection, [*self._roles(), "CREATE ROLE reader LOGIN", *self._memberships()])
            self._run(connection, [f"CREATE DATABASE shop OWNER {self._anyone()} STRATEGY file_copy"])
        with server.connect("shop") as connection:
            self._run(connection, [*self._objects(), "GRANT CONNECT ON DATABASE shop TO reader"])

    def _run(self, connection, statements):
        self.script += statements
        connection.execute("; ".join(statements))

    def _chance(self, probability):
        return self.random.random() < probability

    def _anyone(self, *others):
        return self.random.choice([*map(quote, self.roles), *others])

    def _roles(self):
        odds = {"LOGIN": 0.7, "NOINHERIT": 0.3, "SUPERUSER": 0.04, "CREATEROLE": 0.05, "BYPASSRLS": 0.15}
        odds |= {"REPLICATION": 0.02, "CONNECTION LIMIT 0": 0.05, "VALID UNTIL '2020-01-01'": 0.1}
        for role in self.roles:
            yield f"CREATE ROLE {quote(role)} " + " ".join(word for word, each in odds.items() if self._chance(each))

    def _memberships(self):
        predefined = {"pg_read_all_data": 0.07, "pg_write_all_data": 0.07, "pg_read_server_files": 0.01}
        predefined |= {"pg_maintain": 0.07} if self.server.version >= 17 else {}
        density, admins = self.random.choice((0.1, 0.2, 0.35)), {}
        for at, member in enumerate(self.roles):
            for group, odds in (dict.fromkeys(self.roles[at + 1 :], density) | predefined).items():
                if self._chance(odds):
                    admin = self._chance(0.2)
                    yield f"GRANT {quote(group)} TO {quote(member)} {self._options(admin)}"
                    if group in admins and self.server.version >= 16:  # a second row, from another grantor
                        yield f"GRANT {quote(group)} TO {quote(member)} {self._options()} GRANTED BY {admins[group]}"
                    admins |= {group: quote(member)} if admin else {}

    def _options(self, admin=False):
        if self.server.version < 16:
            return "WITH ADMIN OPTION" if admin else ""
        return f"WITH ADMIN {admin}, INHERIT {self._chance(0.6)}, SET {self._chance(0.6)}"

    def _objects(self):
        yield f'CREATE SCHEMA "s.1" AUTHORIZATION {(owner := self._anyone())}'
        yield from self._grants('SCHEMA "s.1"', ["USAGE"], owner, 5)
        if self._chance(0.4):
            yield "REVOKE USAGE ON SCHEMA public FROM PUBLIC"
            yield from self._grants("SCHEMA public", ["USAGE"], "pg_database_owner", 4)
        if self._chance(0.5):
            yield "REVOKE CONNECT ON DATABASE shop FROM PUBLIC"
            yield from self._grants("DATABASE shop", ["CONNECT"], self._anyone(), 6)
        for table in map(quote, *zip(*TABLES, strict=True)):
            owner = self._anyone("postgres", "pg_database_owner")
            yield f"CREATE TABLE {table} AS SELECT 1 AS a, 2 AS b; ALTER TABLE {table} OWNER TO {owner}"
            yield from self._grants(table, ["ALL", "SELECT", "SELECT", *privileges(self.server.version)], owner, 4)
            for _ in range(self.random.randint(0, 2)):
                privilege, column = self.random.choice(list(_ON_COLUMNS)), self.random.choice(COLUMNS)
                yield f"GRANT {privilege} ({column}) ON {table} TO {self._anyone('PUBLIC', owner)}"
            for word in ("ENABLE", "FORCE"):
                if self._chance(0.4):
                    yield f"ALTER TABLE {table} {word} ROW LEVEL SECURITY"

    def _grants(self, target, words, owner, most):
        if self._chance(0.25):
            yield f"REVOKE {self.random.choice(words)} ON {target} FROM {owner}"
        for _ in range(self.random.randint(0, most)):
            grantee = self._anyone("PUBLIC", "pg_database_owner")
            option = "WITH GRANT OPTION" if grantee != "PUBLIC" and self._chance(0.2) else ""
            yield f"GRANT {self.random.choice(words)} ON {target} TO {grantee} {option}"

    def _statements(self):
        return [_ON_TABLES[word].format(table=quote(*table), column=column) for table, word, column in self.tries]

    def logs_in(self, role):
        with suppress(psycopg.OperationalError), self.server.connect("postgres", role):
            return True
        return False

    def let_all_log_in(self):
        self.server.sql("; ".join(f"ALTER ROLE {quote(role)} LOGIN CONNECTION LIMIT -1" for role in self.roles))

    def sessions_of(self, role):
        """For each (table, privilege, column) that works: the roles in effect, each with the rows that it touched."""
        try:
            connection = self.server.connect("shop", role)
        except psycopg.OperationalError as error:
            assert "CONNECT privilege" in str(error)
            return {}
        with connection:
            return self._attempt(connection)

    def _attempt(self, connection):
        found = {}
        for acting, place, rows in connection.execute("SELECT * FROM attempt(%s, false)", [self._statements()]):
            found.setdefault(self.tries[place], {})[acting] = rows
        return found

    def after_helping_itself(self, role):
        """Each (table, privilege) that works once the role has granted itself all that it can."""
        options = "WITH INHERIT TRUE, SET TRUE" if self.server.version >= 16 else ""
        groups = [*self.roles, "pg_read_all_data", "pg_write_all_data", "pg_read_server_files"]
        groups += ["pg_execute_server_program", *["pg_maintain"] * (self.server.version >= 17)]
        joining = [f"GRANT {quote(group)} TO {quote(role)} {options}" for group in groups]
        targets = ["CONNECT ON DATABASE shop", "USAGE ON SCHEMA public", 'USAGE ON SCHEMA "s.1"']
        targets += [f"ALL ON {quote(*table)}" for table in TABLES]
        with self.server.connect("shop", autocommit=False) as connection:
            connection.execute(f"SET SESSION AUTHORIZATION {quote(role)}")
            for statements in (joining, *([f"GRANT {target} TO PUBLIC"] for target in targets)):
                worked, before = -1, None
                while worked != before:
                    query = "SELECT count(*) FROM attempt(%s, true)"
                    before, (worked,) = worked, connection.execute(query, [statements]).fetchone()

            def holds(test):
                return connection.execute("SELECT FROM attempt(%s, false)", [[f"SELECT 1 / ({test})::int"]]).rowcount

            found = {each[:2] for each in self._attempt(connection)}
            found = found if holds("has_database_privilege(session_user, 'shop', 'CONNECT')") else set()
            if holds("pg_has_role('pg_execute_server_program', 'USAGE')"):
                found = {each[:2] for each in self.tries}
            copies = "SELECT rolreplication FROM pg_roles WHERE rolname = session_user"
            if holds(f"pg_has_role('pg_read_server_files', 'USAGE') OR ({copies})"):
                found |= {(table, "SELECT") for table in TABLES}
            connection.rollback()
        return found

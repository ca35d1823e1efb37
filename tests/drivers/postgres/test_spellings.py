"""Whatever GRANT takes means here what it means there, or is refused."""

import random

import psycopg
import pytest

from affidavit.contract.identity import id_of, key_of, type_of
from affidavit.contract.types import Invalid
from affidavit.drivers.postgres import as_sql, spelling, vocabulary
from tests.drivers.postgres.site import grant, membership, table

# Each row is one type. The first spelling makes the function.
TYPES = [
    ["integer", "INT", "int4", '"int4"', "pg_catalog.int4", "PG_CATALOG . Int4", "orders.id%TYPE", "SETOF int"],
    ["int[]", "_int4", "integer ARRAY", "int array[3]", "int [ 3 ] [ ]", "pg_catalog._int4", '"int4"[]'],
    ["numeric", "dec", "DECIMAL", "numeric(10, 2)", '"numeric"'],
    ["real", "float4", "float(24)"],
    ["float8", "float", "double\n precision", "float(25)", "double/**/precision"],
    ["varchar", "char varying", "national character varying", "nchar varying", "varchar(3)", '"varchar"'],
    ["bpchar", "char", "character", "national char", "NCHAR", "character(3)"],
    ['"char"', "pg_catalog.char", 'U&"char"'],
    ["timestamptz", "timestamp with time zone", "TIMESTAMP(3) WITH TIME ZONE"],
    ["timestamp", "timestamp without time zone", '"timestamp"', "pg_catalog.timestamp"],
    ["timetz[]", "time with time zone[]", "time with time zone array"],
    ["interval", "interval day", "interval year to month", "interval second(3)"],
    ["varbit", "bit varying"],
    ["bit", '"bit"'],
    ["bool", "boolean"],
    ["pg_lsn", "pg_catalog.pg_lsn"],
    ["json", '"json"'],
    ["public.price", "price", '"public"."price"', "Public.PRICE", "shop.public.price"],
    ["public.price[]", "public._price", "public.price array"],
    ['public."Price, (net)"', '"public"."Price, (net)"', '"Price, (net)"'],
    ['public."user"', "public.user"],
    ['public."json"', "public.json"],
    ['public."É$"', "public.É$"],
    [f"public.{'x' * 63}", f"public.{'x' * 70}"],
]
OPENINGS = ["", "", "amount ", "IN ", "in amount ", "amount IN ", '"out" ', "inout ", "IN OUT year ", "double "]
NAMES = ["{}", "{}", '"{}"', " {} ", "public.{}", '"public" . {}', "shop.public.{}"]


def granted_by(connection, statement, query):
    """What the query finds after the statement. None if the server does not take it."""
    try:
        with connection.transaction(force_rollback=True):
            connection.execute(statement)
            connection.execute("SET LOCAL search_path = pg_catalog")
            return connection.execute(query).fetchall()
    except psycopg.Error:
        return None


def ids(kind, key):
    return [key_of(kind.name, each) for each in kind.identities(id_of(key))]


def test_a_signature_means_the_function_that_grant_takes_it_for(site):
    chance, kind = random.Random(1), site.driver.types["function-grant"]
    site.sql("".join(f"CREATE DOMAIN {row[0]} int;" for row in TYPES if "." in row[0] and "[" not in row[0]))
    query = """SELECT proname || '(' || oidvectortypes(proargtypes) || ')' FROM pg_proc
               WHERE proacl::text LIKE '%carol%'"""
    outcomes = {"same": 0, "refused": 0, "left to the evidence": 0}
    with site.server.connect("shop") as connection:
        for number in range(150):
            rows, name = chance.choices(TYPES, k=chance.randrange(4)), f"refund{number}"
            connection.execute(f"CREATE FUNCTION {name}({', '.join(row[0] for row in rows)}) RETURNS int RETURN 1")
            for _ in range(10):
                arguments = [chance.choice(OPENINGS) + chance.choice(row) for row in rows]
                for _ in range(chance.choice([0, 0, 1])):
                    arguments.insert(chance.randint(0, len(arguments)), chance.choice(["OUT int", "due out price"]))
                written = chance.choice(NAMES).format(chance.choice([name, name, name.upper()]))
                text = written + chance.choice(["({})"] * 8 + [" ( {} ) ", ""]).format(",".join(arguments))
                if not (found := granted_by(connection, f"GRANT EXECUTE ON FUNCTION {text} TO carol", query)):
                    continue
                meant = grant("function", privilege="EXECUTE", function=found[0][0])
                assert ids(kind, meant) == [meant]
                try:
                    (key,) = ids(kind, grant("function", privilege="EXECUTE", function=text))
                except Invalid:
                    outcomes["refused"] += 1
                    continue
                assert meant in (key, *as_sql.meanings(key)), text
                ambiguous = written.strip(' "') != name or "public._" in text or "json" in text
                assert key == meant or ambiguous, text
                outcomes["same" if key == meant else "left to the evidence"] += 1
    assert min(outcomes.values()) > 100, outcomes


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("refund(amount integer)", "refund(integer)"),
        ('"Refund"(IN "a b" timestamp with time zone, OUT due int)', "Refund(timestamp with time zone)"),
        ("refund(VARIADIC amounts numeric[])", "refund(numeric[])"),
        ('we(ird"(public."a)""b")', 'we(ird"(public."a)""b")'),
        ("refund(pg_catalog.citext)", "refund(citext)"),
    ],
)
def test_what_pg_dump_writes_is_understood(written, meant):
    assert spelling.signature(written) == meant


@pytest.mark.parametrize(
    ("written", "why"),
    [
        ("refund(amount integer DEFAULT 0)", "without their defaults"),
        ("refund(amount integer = 0)", "without their defaults"),
        ("refund(price)", '"price" is not a built-in type; write any other with its schema'),
        ("refund(amount intger)", '"intger" is not a built-in type'),
        ("refund(integer,)", "is not an argument"),
        ("refund(*)", "is not an argument"),
        ("refund(integer", "needs its argument types"),
        ("(integer)", "needs its argument types"),
        ("refund(int), repay(int)", "one function"),
    ],
)
def test_a_signature_that_cannot_be_resolved_is_refused_with_the_cause(written, why):
    with pytest.raises(ValueError, match=why):
        spelling.signature(written)


def test_the_vocabulary_is_the_servers(site):
    keywords = {word for (word,) in site.sql("SELECT word FROM pg_get_keywords() WHERE catcode <> 'U'")}
    assert {word for word in keywords if not vocabulary.NEWER_KEYWORDS.fullmatch(word)} == vocabulary.KEYWORDS
    query = "SELECT typname::text, oidvectortypes(oid::text::oidvector) FROM pg_type WHERE typnamespace = 11"
    for name, printed in site.sql(query):
        assert spelling.signature(f'f("{name}")') == spelling.signature(f"f({printed})") == f"f({printed})"


def test_a_name_that_grant_would_read_otherwise_has_that_among_its_meanings(site):
    site.own('CREATE SEQUENCE numbers; CREATE SCHEMA "Books"; CREATE TABLE "Books"."a ""b" ()')
    relations = ["ORDERS", '"orders"', " orders ", "public.orders", "TABLE shop.Public.orders", "orders, invoices"]
    relations += ["numbers", "SEQUENCE numbers", '"Books"."a ""b"']
    roles = ["carol", "Carol", '"carol"', "GROUP carol", "carol , dave", "Public", '"public"']
    query = """SELECT relkind = 'S', nspname::text, relname::text, coalesce(rolname, 'PUBLIC')::text
               FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace AND c.oid > 16383, aclexplode(relacl) e
               LEFT JOIN pg_roles r ON r.oid = e.grantee WHERE e.grantee <> relowner"""
    with site.server.connect("shop") as connection:
        for key in (table(relation, role) for relation in relations for role in roles):
            statement = "GRANT SELECT ON {table} TO {role}".format(**id_of(key))
            assert ids(site.driver.types[type_of(key)], key) == [key]
            for is_sequence, schema, name, role in granted_by(connection, statement, query):
                kind = "sequence" if is_sequence else "table"
                assert grant(kind, role, schema=schema, **{kind: name}) in (key, *as_sql.meanings(key)), statement
    assert as_sql.meanings(membership("carol", '"analysts"')) == [membership("carol", "analysts")]
    assert as_sql.meanings(membership("carol", "analysts")) == []

"""Privileges that no resource type covers. They keep a role from being dropped, so they are revoked with it."""

from affidavit.drivers.postgres.catalog import Kind

_SYSTEM_SCHEMAS = "(SELECT oid FROM pg_namespace WHERE nspname IN ('pg_catalog', 'information_schema'))"

# The noun of GRANT, and a query for each object's name, owner and ACL.
_OBJECTS = {
    "TYPE": "oid::regtype::text, typowner, typacl FROM pg_type",
    "LANGUAGE": "quote_ident(lanname), lanowner, lanacl FROM pg_language",
    "LARGE OBJECT": "oid::text, lomowner, lomacl FROM pg_largeobject_metadata",
    "FOREIGN DATA WRAPPER": "quote_ident(fdwname), fdwowner, fdwacl FROM pg_foreign_data_wrapper",
    "FOREIGN SERVER": "quote_ident(srvname), srvowner, srvacl FROM pg_foreign_server",
    "TABLESPACE": "quote_ident(spcname), spcowner, spcacl FROM pg_tablespace",
    "PARAMETER": "quote_ident(parname), 10::oid, paracl FROM pg_parameter_acl",
    "SCHEMA": f"nspname::text, nspowner, nspacl FROM pg_namespace WHERE oid IN {_SYSTEM_SCHEMAS}",
    "TABLE": f"oid::regclass::text, relowner, relacl FROM pg_class WHERE relnamespace IN {_SYSTEM_SCHEMAS}",
    "ROUTINE": f"oid::regprocedure::text, proowner, proacl FROM pg_proc WHERE pronamespace IN {_SYSTEM_SCHEMAS}",
}
_DEFAULTS = """
    SELECT 'ALTER DEFAULT PRIVILEGES FOR ROLE ' || defaclrole::regrole
               || CASE WHEN defaclnamespace = 0 THEN '' ELSE ' IN SCHEMA ' || defaclnamespace::regnamespace END,
           CASE defaclobjtype WHEN 'T' THEN 'TYPES' ELSE 'LARGE OBJECTS' END, '', defaclrole, defaclacl
    FROM pg_default_acl WHERE defaclobjtype IN ('T', 'L')"""
_ALL = " UNION ALL ".join([*(f"SELECT '', '{noun}', {rest}" for noun, rest in _OBJECTS.items()), _DEFAULTS])

OTHERS = Kind(
    "",
    ("object",),
    f"""SELECT 'o' AS uid, lower(noun) || ' ' || target || opening AS "object", '' AS columns, *
        FROM ({_ALL}) each(opening, noun, target, owner_oid, acl) WHERE acl IS NOT NULL""",
)

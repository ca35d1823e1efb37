"""PostgreSQL's own words: its keywords, and the names of its types. The tests compare them with each server's."""

import re

_KEYWORDS = """
    all analyse analyze and any array as asc asymmetric authorization between bigint binary bit boolean both case
    cast char character check coalesce collate collation column concurrently constraint create cross current_catalog
    current_date current_role current_schema current_time current_timestamp current_user dec decimal default
    deferrable desc distinct do else end except exists extract false fetch float for foreign freeze from full grant
    greatest group grouping having ilike in initially inner inout int integer intersect interval into is isnull join
    lateral leading least left like limit localtime localtimestamp national natural nchar none normalize not notnull
    null nullif numeric offset on only or order out outer overlaps overlay placing position precision primary real
    references returning right row select session_user setof similar smallint some substring symmetric table
    tablesample then time timestamp to trailing treat trim true union unique user using values varchar variadic
    verbose when where window with xmlattributes xmlconcat xmlelement xmlexists xmlforest xmlnamespaces xmlparse
    xmlpi xmlroot xmlserialize xmltable"""
_PLAIN_TYPES = """
    aclitem anyarray anycompatible anycompatiblearray anycompatiblemultirange anycompatiblenonarray
    anycompatiblerange anyelement anyenum anymultirange anynonarray anyrange bit box bytea cid cidr circle cstring
    date datemultirange daterange event_trigger fdw_handler gtsvector index_am_handler inet int2vector
    int4multirange int4range int8multirange int8range internal interval json jsonb jsonpath language_handler line
    lseg macaddr macaddr8 money name numeric nummultirange numrange oid oidvector path point polygon record
    refcursor regclass regcollation regconfig regdictionary regnamespace regoper regoperator regproc regprocedure
    regrole regtype table_am_handler text tid trigger tsm_handler tsmultirange tsquery tsrange tstzmultirange
    tstzrange tsvector txid_snapshot unknown uuid void xid xid8 xml"""

KEYWORDS = frozenset(_KEYWORDS.split())
"""Those that every supported version quotes when it prints them as a name."""

NEWER_KEYWORDS = re.compile(
    r"system_user|merge_action|json(_(array(agg)?|exists|object(agg)?|query|scalar|serialize|table|value))?"
)
"""Only some versions quote these."""

BUILT_IN_TYPES = {name: name for name in _PLAIN_TYPES.split()} | {
    "any": '"any"',
    "bool": "boolean",
    "bpchar": "character",
    "char": '"char"',
    "float4": "real",
    "float8": "double precision",
    "int2": "smallint",
    "int4": "integer",
    "int8": "bigint",
    "time": "time without time zone",
    "timestamp": "timestamp without time zone",
    "timestamptz": "timestamp with time zone",
    "timetz": "time with time zone",
    "varbit": "bit varying",
    "varchar": "character varying",
}
"""How the server prints each type of pg_catalog, but for those that begin with pg_, and arrays."""

_CHARACTER = "((national )?char(acter)?|nchar)"
_UNIT = "(year|month|day|hour|minute|second)"

STANDARD_TYPES = {
    "int|integer": "int4",
    "smallint": "int2",
    "bigint": "int8",
    "real": "float4",
    "float|double precision": "float8",
    "dec|decimal": "numeric",
    "boolean": "bool",
    "bit varying": "varbit",
    _CHARACTER: "bpchar",
    f"{_CHARACTER} varying": "varchar",
    "time without time zone": "time",
    "time with time zone": "timetz",
    "timestamp without time zone": "timestamp",
    "timestamp with time zone": "timestamptz",
    f"interval {_UNIT}( to {_UNIT})?": "interval",
}
"""Patterns of the unquoted words that SQL has for a type, and its name in pg_catalog."""

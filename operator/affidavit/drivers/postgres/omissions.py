"""What decides access on a server, and is in no resource."""

from collections import Counter
from collections.abc import Collection, Iterator

from affidavit.api.system import SystemSpec
from affidavit.contract.facts import Facts
from affidavit.contract.identity import Key, id_of, key_of
from affidavit.contract.omissions import Omission
from affidavit.contract.wording import counted
from affidavit.drivers.postgres.config import HELPER_PREFIX, PUBLIC, Config

_ON_TABLES = ("table-grant", "column-grant", "all-tables-grant")
_OWNED = ("database", "schema", "table", "sequence", "function")
_PUBLIC_BY_DEFAULT = {"database": ("CONNECT", "TEMPORARY"), "schema": ("USAGE",), "function": ("EXECUTE",)}
_PROTECTED = "protected roles, with their grants and memberships"
_REVOKED = "that PUBLIC's built-in {} was revoked; claim it with ensure: Absent to keep it so"
_NOT_COVERED = (
    "what no type covers, if there is any: ownership, row security policies, roles' settings, and privileges on types, "
    "languages, large objects, foreign servers and their wrappers, tablespaces, parameters and system schemas"
)


def omissions(system: SystemSpec, items: Collection[Key], facts: Facts) -> Iterator[Omission]:
    if facts:
        yield from filter(lambda each: each.names, _from_facts(Config.parse(system.config), items, facts))
    else:
        yield Omission(f"{_PROTECTED}, and what was revoked from PUBLIC; the source does not say which")
    yield Omission(_NOT_COVERED)


def _from_facts(config: Config, items: Collection[Key], facts: Facts) -> Iterator[Omission]:
    held: Counter[str] = Counter()
    secured, lessened = [], []
    for fact in (each for noun in (*_OWNED, "column-acl") for each in facts.of_type(noun)):
        held.update({role: len(privileges) for role, privileges in fact.fields.get("grants", {}).items()})
        secured += [_name(fact.key)] if fact.fields.get("rowSecurity") else []
        lessened += [_name(fact.key)] if "ownerPrivileges" in fact.fields else []
    for fact in facts.of_type("objects"):
        if "ownerPrivileges" in fact.fields:
            lessened.append("the future {objects} of {owner} in {database}".format(**id_of(fact.key)))
    yield Omission(_PROTECTED, list(_protected(items, facts, held)))
    yield Omission("row security, which limits what a grant opens on", secured, _ON_TABLES)
    yield Omission("that privileges were revoked from the owner of", lessened)
    yield from _revoked_from_public(items, facts)
    databases = (id_of(key)["database"] for key in facts.keys_of("database"))
    unlisted = [name for name in databases if not config.lists(name) and name not in ("template0", "template1")]
    yield Omission("databases that config.databases does not list", unlisted)


def _protected(items: Collection[Key], facts: Facts, held: Counter[str]) -> Iterator[str]:
    """PostgreSQL's own are named only if they were granted something. A helper stands for a resource."""
    for key in facts.keys_of("role"):
        role = id_of(key)["role"]
        if key not in items and not role.startswith(HELPER_PREFIX) and (held[role] or not role.startswith("pg_")):
            yield f"{role} ({counted(held[role], 'grant')})" if held[role] else role


def _revoked_from_public(items: Collection[Key], facts: Facts) -> Iterator[Omission]:
    """A scan prints only what is there. A database that is built from it would have these again."""
    for noun, privileges in _PUBLIC_BY_DEFAULT.items():
        for privilege in privileges:
            grant = {"role": PUBLIC, "privilege": privilege}
            keys = (key for key in facts.keys_of(noun) if _is_open_by_default(id_of(key), noun, facts))
            names = [_name(key) for key in keys if key_of(f"{noun}-grant", id_of(key) | grant) not in items]
            yield Omission(_REVOKED.format(f"{privilege} on the {noun}"), names, [f"{noun}-grant"])
    revoked = (each.key for each in facts.of_type("objects") if each.fields.get("revokedFromPublic"))
    owners = ["{owner} in {database}".format(**id_of(key)) for key in revoked]
    what = "that PUBLIC's default EXECUTE was revoked, which no resource can say, on the future functions of"
    yield Omission(what, owners, ["default-grant", "function-grant"])


def _is_open_by_default(identity: dict[str, str], noun: str, facts: Facts) -> bool:
    """False too for a database that was not read, where no grant is known."""
    was_read = facts.covering("schema", {"database": identity["database"]}) is not None
    return was_read and (noun != "schema" or identity["schema"] == "public")


def _name(key: Key) -> str:
    identity = id_of(key)
    return ".".join(identity[noun] for noun in _OWNED if noun in identity)

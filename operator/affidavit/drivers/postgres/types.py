"""The ten resource types."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from affidavit.api.base import Json
from affidavit.api.system import FieldSpec, SystemSpec, TypeSpec
from affidavit.contract.identity import Key, key_of
from affidavit.contract.types import Invalid, ResourceType, Types
from affidavit.contract.values import brief
from affidavit.drivers.postgres import spelling
from affidavit.drivers.postgres.config import HELPER_PREFIX, PUBLIC, Config
from affidavit.drivers.settings import checked

ROLE_FLAGS = {
    "login": "LOGIN",
    "inherit": "INHERIT",
    "createDatabase": "CREATEDB",
    "createRole": "CREATEROLE",
    "replication": "REPLICATION",
    "bypassRowSecurity": "BYPASSRLS",
    "superuser": "SUPERUSER",
}

_ON_TABLES = ("SELECT", "INSERT", "UPDATE", "DELETE", "TRUNCATE", "REFERENCES", "TRIGGER", "MAINTAIN")
_ON_SEQUENCES = ("USAGE", "SELECT", "UPDATE")
_ON_SCHEMAS = ("USAGE", "CREATE")
_BY_DEFAULT = {"tables": _ON_TABLES, "sequences": _ON_SEQUENCES, "functions": ("EXECUTE",), "schemas": _ON_SCHEMAS}
_MAINTAIN_SINCE = 17

_GRANT_OPTION = FieldSpec(name="grantOption", type="Boolean")


def types(spec: SystemSpec) -> Types:
    if spec.types:
        raise Invalid(("spec", "types"), "the postgres driver brings its own types")
    config = checked(spec, Config.parse)
    for index, source in enumerate(spec.sources):
        # A source that hid further roles would vouch for the absence of their grants.
        if others := source.config.keys() - {"databases"}:
            raise Invalid(("spec", "sources", index, "config", min(others)), "a source can only set databases")
    secrets = [secret.name for secret in spec.runner.secrets] if spec.runner else []
    kinds = (
        Role(config, secrets),
        Membership(config),
        Grant(config, "database-grant", (), ("CONNECT", "CREATE", "TEMPORARY")),
        Grant(config, "schema-grant", ("schema",), _ON_SCHEMAS),
        Grant(config, "table-grant", ("schema", "table"), _ON_TABLES),
        Grant(config, "sequence-grant", ("schema", "sequence"), _ON_SEQUENCES),
        Grant(config, "function-grant", ("schema", "function"), ("EXECUTE",)),
        Grant(config, "column-grant", ("schema", "table", "column"), ("SELECT", "INSERT", "UPDATE", "REFERENCES")),
        AllTablesGrant(config),
        DefaultGrant(config),
    )
    return {kind.name: kind for kind in kinds}


def role_key(role: str) -> Key:
    return Key(f"role\0role\0{role}")


class _Type(ResourceType):
    """Spells each id key through the method or function that `_spellers` gives for it."""

    binds_uid = False
    may_respell = False
    ends_sessions = True

    def __init__(self, config: Config, name: str, id_keys: Iterable[str], *fields: FieldSpec) -> None:
        super().__init__(TypeSpec(name=name, id_keys=list(id_keys), idempotent=True, fields=list(fields)))
        self._config = config
        spellers = self._spellers()
        # 100,000 ids are made of a few hundred names.
        self._spell = {key: lru_cache(4096)(spellers.get(key, spelling.name)) for key in self.id_keys}

    def _spellers(self) -> dict[str, Callable[[str], str]]:
        return {"role": self._role}

    def identities(self, identity: dict[str, str]) -> list[dict[str, str]]:
        if identity.keys() != self._spell.keys():
            super().identities(identity)
        spelled = {}
        for key, value in identity.items():
            try:
                spelled[key] = self._spell[key](value)
            except ValueError as error:
                raise Invalid(("id", key), str(error)) from None
        return [spelled]

    def _role(self, role: str) -> str:
        if role in (PUBLIC, "public", "none"):
            raise ValueError(f"{role} is not a role that a {self.name} can name")
        if self._config.protects(role):
            raise ValueError(f"{brief(role)} is a built-in or protected role, which Affidavit leaves alone")
        return spelling.name(role)


class Role(_Type):
    binds_uid = True

    def __init__(self, config: Config, secrets: list[str]) -> None:
        super().__init__(
            config,
            "role",
            ("role",),
            *(FieldSpec(name=flag, type="Boolean") for flag in ROLE_FLAGS),
            FieldSpec(name="connectionLimit", type="Integer"),
            FieldSpec(name="validUntil"),
            FieldSpec(name="passwordSecret", write_only=True),
        )
        self._secrets = secrets

    def check_fields(self, fields: Json) -> None:
        super().check_fields(fields)
        if not -1 <= int(float(fields.get("connectionLimit", -1))) < 2**31:
            raise Invalid(("fields", "connectionLimit"), "must be -1, for no limit, or a number of connections")
        if "passwordSecret" in fields and str(fields["passwordSecret"]) not in self._secrets:
            message = f"{brief(fields['passwordSecret'])} is not among the ExternalSystem's runner.secrets"
            raise Invalid(("fields", "passwordSecret"), message)

    def comparable(self, field: str, value: Any) -> object:
        return spelling.moment(value) if field == "validUntil" else super().comparable(field, value)


class Membership(_Type):
    def __init__(self, config: Config) -> None:
        super().__init__(config, "membership", ("role", "memberOf"), FieldSpec(name="adminOption", type="Boolean"))

    def _spellers(self) -> dict[str, Callable[[str], str]]:
        return {"role": self._role, "memberOf": self._group}

    def _group(self, role: str) -> str:
        """Joining a built-in role such as pg_monitor changes the member. Joining one of ours hands out our rights."""
        if role in (PUBLIC, "public", self._config.runner_login, "affidavit_writer") or role.startswith(HELPER_PREFIX):
            raise ValueError(f"no role can be made a member of {brief(role)}")
        return spelling.name(role)

    def requires(self, identity: Mapping[str, str], fields: Json) -> Iterable[Key]:
        return role_key(identity["role"]), role_key(identity["memberOf"])


class Grant(_Type):
    def __init__(
        self,
        config: Config,
        name: str,
        object_keys: Iterable[str],
        privileges: tuple[str, ...],
        field: FieldSpec = _GRANT_OPTION,
    ) -> None:
        super().__init__(config, name, ("database", *object_keys, "role", "privilege"), field)
        self._privileges = privileges

    def _spellers(self) -> dict[str, Callable[[str], str]]:
        return {
            "database": self._database,
            "schema": spelling.schema,
            "function": spelling.signature,
            "role": lambda role: PUBLIC if role in (PUBLIC, "public") else self._role(role),
            "privilege": _privilege,
        }

    def _database(self, database: str) -> str:
        if not self._config.lists(spelling.name(database)):
            raise ValueError(f"{brief(database)} is not among the ExternalSystem's config.databases")
        return database

    def _possible(self, identity: Mapping[str, str]) -> tuple[str, ...]:
        return self._privileges

    def identities(self, identity: dict[str, str]) -> list[dict[str, str]]:
        (spelled,) = super().identities(identity)
        possible = self._possible(spelled)
        if spelled["privilege"] in possible:
            return [spelled]
        if spelled["privilege"] != "ALL":
            message = f"{brief(identity['privilege'])} is not one of {', '.join(possible)} or ALL"
            raise Invalid(("id", "privilege"), message)
        has_maintain = self._config.server_version >= _MAINTAIN_SINCE
        return [spelled | {"privilege": each} for each in possible if has_maintain or each != "MAINTAIN"]

    def check_claim(self, identity: Mapping[str, str], fields: Json) -> None:
        if identity["role"] == PUBLIC and self.same("grantOption", fields.get("grantOption"), True):
            raise Invalid(("fields", "grantOption"), "PUBLIC cannot have the grant option")

    def pattern(self, id_key: str, glob: str) -> str:
        if id_key == "privilege":
            return "*" if _privilege(glob) == "ALL" else _privilege(glob)
        if id_key == "function" and not any(wildcard in glob for wildcard in "*?"):
            try:
                return spelling.signature(glob).replace("[]", "[[]]")
            except ValueError:
                return glob
        if id_key == "objects":
            return glob.lower()
        return PUBLIC if (id_key, glob) == ("role", "public") else glob

    def requires(self, identity: Mapping[str, str], fields: Json) -> Iterable[Key]:
        return () if identity["role"] == PUBLIC else (role_key(identity["role"]),)

    def also_granted_by(self, identity: Mapping[str, str]) -> Iterable[Key]:
        return [key for key in self._givers(identity) if key != key_of(self.name, identity)]

    def _givers(self, identity: Mapping[str, str]) -> Iterator[Key]:
        role, privilege = identity["role"], identity["privilege"]
        on_tables = self.name in ("table-grant", "column-grant", "all-tables-grant")
        for holder in dict.fromkeys((role, PUBLIC)):
            held = {**identity, "role": holder}
            yield key_of(self.name, held)
            if held.pop("column", None):
                yield key_of("table-grant", held)
            if held.pop("table", None) and holder != PUBLIC:
                yield key_of("all-tables-grant", held)
        if role == PUBLIC:
            return
        on_data = on_tables or self.name == "sequence-grant"
        on_schema = (self.name, privilege) == ("schema-grant", "USAGE")
        if on_schema or (on_data and privilege == "SELECT"):
            yield key_of("membership", {"role": role, "memberOf": "pg_read_all_data"})
        if on_schema or (on_data and privilege in ("INSERT", "UPDATE", "DELETE")):
            yield key_of("membership", {"role": role, "memberOf": "pg_write_all_data"})


class AllTablesGrant(Grant):
    implied = {"complete": True}

    def __init__(self, config: Config) -> None:
        super().__init__(
            config, "all-tables-grant", ("schema",), _ON_TABLES, FieldSpec(name="complete", type="Boolean")
        )

    def _spellers(self) -> dict[str, Callable[[str], str]]:
        return super()._spellers() | {"role": self._role}

    def check_fields(self, fields: Json) -> None:
        super().check_fields(fields)
        if not self.same("complete", fields.get("complete", True), True):
            raise Invalid(("fields", "complete"), "can only be true; use table-grant for some of the tables")


class DefaultGrant(Grant):
    def __init__(self, config: Config) -> None:
        super().__init__(config, "default-grant", ("schema", "owner", "objects"), ())

    def _spellers(self) -> dict[str, Callable[[str], str]]:
        return super()._spellers() | {"schema": lambda name: name and spelling.schema(name), "objects": str.lower}

    def _possible(self, identity: Mapping[str, str]) -> tuple[str, ...]:
        objects, everywhere = identity["objects"], not identity["schema"]
        if objects not in _BY_DEFAULT:
            raise Invalid(("id", "objects"), f"{brief(objects)} is not one of {', '.join(_BY_DEFAULT)}")
        if objects == "schemas" and not everywhere:
            raise Invalid(("id", "schema"), 'must be "" for a default on schemas')
        if objects == "functions" and everywhere and identity["role"] == PUBLIC:
            raise Invalid(("id", "role"), "PUBLIC's default on all functions is built in, and cannot be observed")
        return _BY_DEFAULT[objects]

    def requires(self, identity: Mapping[str, str], fields: Json) -> Iterable[Key]:
        return (*super().requires(identity, fields), role_key(identity["owner"]))


def _privilege(text: str) -> str:
    word = text.upper()
    return {"TEMP": "TEMPORARY", "ALL PRIVILEGES": "ALL"}.get(word, word)

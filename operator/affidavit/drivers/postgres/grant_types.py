"""The types of grants."""

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping

from affidavit.api.base import Json
from affidavit.api.system import FieldSpec
from affidavit.contract.identity import Key, id_of, key_of
from affidavit.contract.known import Known, Reference
from affidavit.contract.names import shown
from affidavit.contract.types import Invalid
from affidavit.contract.values import brief
from affidavit.drivers.postgres import objects, spelling
from affidavit.drivers.postgres.base_type import PostgresType, role_key
from affidavit.drivers.postgres.config import PUBLIC, Config

_ON_TABLES = ("SELECT", "INSERT", "UPDATE", "DELETE", "TRUNCATE", "REFERENCES", "TRIGGER", "MAINTAIN")
_ON_SEQUENCES = ("USAGE", "SELECT", "UPDATE")
_ON_SCHEMAS = ("USAGE", "CREATE")
_BY_DEFAULT = {"tables": _ON_TABLES, "sequences": _ON_SEQUENCES, "functions": ("EXECUTE",), "schemas": _ON_SCHEMAS}
_DEFAULTS_OF = {f"{plural[:-1]}-grant": plural for plural in _BY_DEFAULT}
_MAINTAIN_SINCE = 17

_GRANT_OPTION = FieldSpec(name="grantOption", type="Boolean")


def grant_types(config: Config) -> "tuple[Grant, ...]":
    return (
        Grant(config, "database-grant", (), ("CONNECT", "CREATE", "TEMPORARY")),
        Grant(config, "schema-grant", ("schema",), _ON_SCHEMAS),
        Grant(config, "table-grant", ("schema", "table"), _ON_TABLES),
        Grant(config, "sequence-grant", ("schema", "sequence"), _ON_SEQUENCES),
        Grant(config, "function-grant", ("schema", "function"), ("EXECUTE",)),
        Grant(config, "column-grant", ("schema", "table", "column"), ("SELECT", "INSERT", "UPDATE", "REFERENCES")),
        AllTablesGrant(config),
        DefaultGrant(config),
    )


class Grant(PostgresType):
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
        self._has_maintain = config.server_version >= _MAINTAIN_SINCE

    def at_version(self, version: int) -> "Grant":
        if self._has_maintain == (version >= _MAINTAIN_SINCE):
            return self
        other = copy.copy(self)
        other._has_maintain = not self._has_maintain
        return other

    def _spellers(self) -> dict[str, Callable[[str], str]]:
        return {
            "database": self._database,
            "schema": spelling.schema,
            "function": spelling.signature,
            "role": lambda role: PUBLIC if role in (PUBLIC, "public") else self._role(role),
            "owner": spelling.role,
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
        return [spelled | {"privilege": each} for each in possible if self._has_maintain or each != "MAINTAIN"]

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

    def obstacle(self, identity: Mapping[str, str], fields: Json, known: Known) -> str | None:
        if cause := super().obstacle(identity, fields, known):
            return cause
        if "column" in identity and (cause := objects.missing_column(identity, known)):
            return cause
        if identity["privilege"] == "MAINTAIN" and known.version and known.version < _MAINTAIN_SINCE:
            return f"PostgreSQL {known.version} has no privilege MAINTAIN; it came with {_MAINTAIN_SINCE}."
        return self._obstacle_of_role(identity, known)

    def _obstacle_of_role(self, identity: Mapping[str, str], known: Known) -> str | None:
        place, role, privilege = objects.containing(identity)[-1], identity["role"], identity["privilege"]
        if known.field(place, "owner") != role or objects.owner_kept(place, privilege, known):
            return None
        owned = f"{shown(role)} owns {objects.describe(place)}"
        return f"{owned}, and has revoked {privilege} from itself. An owner's rights are not managed: grant it by hand."

    def inherent(self, identity: Mapping[str, str], known: Known) -> str | None:
        cause = self._ownership(identity, known)
        return cause if cause and not self.obstacle(identity, {}, known) else None

    def _ownership(self, identity: Mapping[str, str], known: Known) -> str | None:
        return objects.ownership(identity, known)

    def made_by(self, identity: Mapping[str, str], known: Known) -> Iterator[Key]:
        """The catalog does not say what made a grant, so this is each default that would."""
        if (plural := _DEFAULTS_OF.get(self.name)) is None or not (claimed := known.claims_of("default-grant")):
            return
        owner = known.field(objects.containing(identity)[-1], "owner")
        shared = {key: identity[key] for key in ("database", "role", "privilege")} | {"objects": plural}
        for each in [str(owner)] if owner else sorted({id_of(key)["owner"] for key in claimed}):
            for schema in ("",) if plural == "schemas" else ("", identity["schema"]):
                yield key_of("default-grant", shared | {"schema": schema, "owner": each})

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

    def _ownership(self, identity: Mapping[str, str], known: Known) -> None:
        """To own a schema gives no right on the tables that others create there."""

    def _obstacle_of_role(self, identity: Mapping[str, str], known: Known) -> str | None:
        role = Reference("role", identity["role"])
        if known.version != 15 or known.field(role, "inherit") is not False or known.is_wanted(role):
            return None
        return f"Before PostgreSQL 16, an all-tables-grant cannot reach {shown(role.name)}, which is NOINHERIT."


class DefaultGrant(Grant):
    makes_others = True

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

    def makes(self, identity: Mapping[str, str]) -> tuple[str, tuple[tuple[str, str], ...]]:
        shared = tuple((key, identity.get(key, "")) for key in ("role", "privilege", "database"))
        return f"{identity.get('objects', '')[:-1]}-grant", shared

    def _ownership(self, identity: Mapping[str, str], known: Known) -> str | None:
        role, privilege = identity["role"], identity["privilege"]
        own = role == identity["owner"] and known.fact(Reference("role", role))
        return (
            f"{shown(role)} has {privilege} as the owner of the {identity['objects']} that it creates" if own else None
        )

    def _obstacle_of_role(self, identity: Mapping[str, str], known: Known) -> str | None:
        role, privilege = identity["role"], identity["privilege"]
        scope = ("database", identity["database"]), ("owner", role)
        if role != identity["owner"] or objects.owner_kept(
            Reference("objects", identity["objects"], scope), privilege, known
        ):
            return None
        revoked = f"{shown(role)} has revoked {privilege} from itself on the {identity['objects']} that it creates"
        return f"{revoked}. An owner's rights are not managed: grant it by hand."


def _privilege(text: str) -> str:
    word = text.upper()
    return {"TEMP": "TEMPORARY", "ALL PRIVILEGES": "ALL"}.get(word, word)

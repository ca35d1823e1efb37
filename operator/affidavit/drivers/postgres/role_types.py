"""The types role and membership."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from affidavit.api.base import Json
from affidavit.api.system import FieldSpec
from affidavit.contract.identity import Key, key_of
from affidavit.contract.known import Known, Reference
from affidavit.contract.names import shown
from affidavit.contract.types import Invalid
from affidavit.contract.values import brief
from affidavit.drivers.postgres import spelling
from affidavit.drivers.postgres.base_type import PostgresType, role_key
from affidavit.drivers.postgres.config import HELPER_PREFIX, PUBLIC, Config

ROLE_FLAGS = {
    "login": "LOGIN",
    "inherit": "INHERIT",
    "createDatabase": "CREATEDB",
    "createRole": "CREATEROLE",
    "replication": "REPLICATION",
    "bypassRowSecurity": "BYPASSRLS",
    "superuser": "SUPERUSER",
}
ADMIN, INHERIT, SET = "adminOption", "inheritOption", "setOption"
MEMBERSHIP_OPTIONS = {ADMIN: "ADMIN", INHERIT: "INHERIT", SET: "SET"}


class Role(PostgresType):
    binds_uid = True
    makes_others = True  # its creator's membership
    as_login = {"id": {"role": "{login}"}, "fields": {"login": True}}
    short_secret = True
    reseals = True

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

    def makes(self, identity: Mapping[str, str]) -> tuple[str, tuple[tuple[str, str], ...]]:
        return "membership", ()


class Membership(PostgresType):
    def __init__(self, config: Config) -> None:
        options = (FieldSpec(name=name, type="Boolean") for name in MEMBERSHIP_OPTIONS)
        super().__init__(config, "membership", ("role", "memberOf"), *options)

    def completed(self, fields: Json, observed: Json) -> Json:
        """With neither INHERIT nor SET, a membership gives none of the group's rights."""
        outcome = observed | fields
        gives_nothing = all(self.same(name, outcome.get(name), False) for name in (INHERIT, SET))
        return {INHERIT: True, SET: True} | fields if gives_nothing else fields

    def _spellers(self) -> dict[str, Callable[[str], str]]:
        return {"role": self._role, "memberOf": self._group}

    def _group(self, role: str) -> str:
        """Joining a built-in role such as pg_monitor changes the member. Joining one of ours hands out our rights."""
        if role in (PUBLIC, "public", self._config.runner_login, "affidavit_writer") or role.startswith(HELPER_PREFIX):
            raise ValueError(f"no role can be made a member of {brief(role)}")
        return spelling.role(role)

    def requires(self, identity: Mapping[str, str], fields: Json) -> Iterable[Key]:
        return role_key(identity["role"]), role_key(identity["memberOf"])

    def made_by(self, identity: Mapping[str, str], known: Known) -> Iterable[Key]:
        """From 16, creating a role makes its creator an administrator of it, which only a superuser can undo."""
        fact = known.facts.get(key_of(self.name, identity))
        return [role_key(identity["memberOf"])] if fact and fact.fields.get("creator") else ()

    def obstacle(self, identity: Mapping[str, str], fields: Json, known: Known) -> str | None:
        member = Reference("role", identity["role"])
        if identity["memberOf"] in (member.name, "pg_database_owner"):
            return f"PostgreSQL does not let {shown(member.name)} be made a member of {shown(identity['memberOf'])}."
        if known.version == 15 and self.same(SET, fields.get(SET), False):
            return f"Before PostgreSQL 16, {SET} is always true."
        if known.version == 15 and INHERIT in fields and not known.is_wanted(member):
            inherits = known.field(member, "inherit")
            if inherits is not None and not self.same(INHERIT, fields[INHERIT], inherits):
                return f"Before PostgreSQL 16, {INHERIT} is always the field inherit of the role {shown(member.name)}."
        return super().obstacle(identity, fields, known)

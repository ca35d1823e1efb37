"""The operator imports this, so it does no I/O and imports no client."""

import re
from collections.abc import Mapping

from affidavit.api.base import Json
from affidavit.api.system import FieldSpec, SystemSpec, TypeSpec
from affidavit.contract.types import Invalid, ResourceType, Types


class User(ResourceType):
    may_respell = False
    ends_sessions = True
    short_secret = True
    as_login = {"id": {"user": "{login}"}, "fields": {"keys": "public:*"}}

    def identities(self, identity: dict[str, str]) -> list[dict[str, str]]:
        super().identities(identity)
        if identity["user"] == "default" or identity["user"].startswith("affidavit"):
            raise Invalid(("id", "user"), "is the server's or Affidavit's own")
        return [identity]

    def check_claim(self, identity: Mapping[str, str], fields: Json) -> None:
        if not re.fullmatch(r"\S+", fields.get("keys", "")):
            raise Invalid(("fields", "keys"), "give one pattern of keys, such as cache:*")


def types(spec: SystemSpec) -> Types:
    if spec.config:
        raise Invalid(("spec", "config"), "the redis driver has no settings")
    return {"user": User(TypeSpec(name="user", id_keys=["user"], idempotent=True, fields=[FieldSpec(name="keys")]))}

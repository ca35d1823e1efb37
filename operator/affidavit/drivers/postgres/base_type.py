"""What the resource types share."""

from collections.abc import Callable, Iterable
from functools import lru_cache

from affidavit.api.system import FieldSpec, TypeSpec
from affidavit.contract.identity import Key
from affidavit.contract.types import Invalid, ResourceType
from affidavit.contract.values import brief
from affidavit.drivers.postgres import spelling
from affidavit.drivers.postgres.config import PUBLIC, Config


def role_key(role: str) -> Key:
    return Key(f"role\0role\0{role}")


class PostgresType(ResourceType):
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

"""What the resource types share."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache

from affidavit.api.system import FieldSpec, TypeSpec
from affidavit.contract.identity import Key, id_of, key_of, type_of
from affidavit.contract.known import Known, Reference
from affidavit.contract.names import plain
from affidavit.contract.types import Invalid, ResourceType
from affidavit.contract.values import brief
from affidavit.drivers.postgres import as_sql, objects, spelling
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

    def refers_to(self, identity: Mapping[str, str], known: Known) -> list[Reference]:
        return [*objects.containing(identity), *objects.roles(identity)]

    def _missing(self, reference: Reference, known: Known) -> str:
        return objects.missing(reference, known)

    def _alike(self, reference: Reference, known: Known) -> list[str]:
        fold = objects.bare_name if reference.noun == "function" else plain
        everyone = [PUBLIC] if reference.given_as == "role" and plain(reference.name) == "public" else []
        return [*known.others(reference).alike(reference.name, fold), *everyone]

    def other_meanings(self, identity: Mapping[str, str], known: Known) -> Iterator[Key]:
        lacks_column = "column" in identity and objects.missing_column(identity, known)
        if not lacks_column and not any(map(known.lacks, self.refers_to(identity, known))):
            return
        own = key_of(self.name, identity)
        for key in (own, *as_sql.meanings(own)):
            for each in self._respelled(id_of(key), known):
                like = objects.columns_like(each, known) if "column" in each else ()
                yield from (key_of(type_of(key), other) for other in (each, *like) if other != identity)

    def _role(self, role: str) -> str:
        if role in (PUBLIC, "public", "none"):
            raise ValueError(f"{role} is not a role that a {self.name} can name")
        if self._config.protects(role):
            raise ValueError(f"{brief(role)} is a built-in or protected role, which Affidavit leaves alone")
        return spelling.role(role)

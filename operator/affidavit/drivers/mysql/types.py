"""The five resource types."""

from collections.abc import Iterable, Mapping
from functools import lru_cache

from affidavit.api.base import Json
from affidavit.api.names import among
from affidavit.api.system import FieldSpec, SystemSpec, TypeSpec
from affidavit.contract.identity import Key
from affidavit.contract.known import Known, Reference
from affidavit.contract.names import shown
from affidavit.contract.types import Invalid, ResourceType, Types, no_such
from affidavit.contract.values import brief
from affidavit.drivers.mysql import vocabulary
from affidavit.drivers.mysql.config import OWN_USERS, Config
from affidavit.drivers.mysql.vocabulary import GRANT_OPTION, OBJECT_KEYS, Account, place_of
from affidavit.drivers.settings import checked

_LONGEST = {"user": 128, "host": 255, "memberOf": 384}
_PASSED_ON = "what its holder has granted to others stays, since the server does not record who granted what"


def types(spec: SystemSpec) -> Types:
    if spec.types:
        raise Invalid(("spec", "types"), "the mysql driver brings its own types")
    config = checked(spec, Config.parse)
    for index, source in enumerate(spec.sources):
        # A source that hid further users would vouch for the absence of their grants.
        if others := source.config.keys() - {"databases"}:
            raise Invalid(("spec", "sources", index, "config", min(others)), "a source can only set databases")
    secrets = [secret.name for secret in spec.runner.secrets] if spec.runner else []
    levels = enumerate((vocabulary.ON_DATABASES, vocabulary.ON_TABLES, vocabulary.ON_COLUMNS), start=1)
    kinds = User(config, secrets), Membership(config), *(Grant(config, *level) for level in levels)
    return {kind.name: kind for kind in kinds}


class _OfAccount(ResourceType):
    binds_uid = False
    may_respell = False
    ends_sessions = True

    def __init__(self, config: Config, name: str, id_keys: Iterable[str], *fields: FieldSpec) -> None:
        keys = ["user", "host", *id_keys]
        super().__init__(TypeSpec(name=name, id_keys=keys, idempotent=True, fields=list(fields)))
        self._config = config
        self._spell = lru_cache(4096)(self._spelled)  # 100,000 ids are made of a few hundred names

    def identities(self, identity: dict[str, str]) -> list[dict[str, str]]:
        super().identities(identity)
        return [{key: self._spell(key, value) for key, value in identity.items()}]

    def pattern(self, id_key: str, glob: str) -> str:
        if id_key == "privilege":
            return "*" if _privilege(glob) == "ALL" else _privilege(glob)
        return glob.lower() if id_key in ("host", "column") else glob

    def _spelled(self, key: str, value: str) -> str:
        if problem := self._problem(key, value):
            raise Invalid(("id", key), problem)
        if key == "memberOf":
            return Account.named(value).name
        # The server ignores the case of these, and of no other name.
        return _privilege(value) if key == "privilege" else value.lower() if key in ("host", "column") else value

    def _problem(self, key: str, value: str) -> str | None:
        if len(value) > (longest := _LONGEST.get(key, 64)):
            return f"{brief(value)} is longer than {longest} characters"
        if value.endswith(" ") or not (value or key == "host") or not value.isprintable():
            return f"{brief(value)} is not a name that the server would keep as it is"
        if key == "user" and self._config.protects(value):
            return f"{brief(value)} is a built-in or protected user, which Affidavit leaves alone"
        if key == "database" and not self._config.lists(value):
            return f"{brief(value)} is not among the ExternalSystem's config.databases"
        # To MySQL any account can be a role, and so joining one of these would hand out the server's rights or ours.
        role = Account.named(value).user
        if key == "memberOf" and (role == self._config.runner_login or among(role, OWN_USERS)):
            return f"no account can be made a member of {brief(value)}"
        return None

    def requires(self, identity: Mapping[str, str], fields: Json) -> Iterable[Key]:
        return [Account.of(identity).key]

    def refers_to(self, identity: Mapping[str, str], known: Known) -> list[Reference]:
        place = list(zip(OBJECT_KEYS[:2], place_of(identity), strict=False))
        objects = [Reference(noun, name, tuple(place[:at])) for at, (noun, name) in enumerate(place)]
        return [*objects, _user(Account.of(identity))]

    def _missing(self, reference: Reference, known: Known) -> str:
        if reference.noun == "user" and (hosts := known.others(reference, "host").all):
            host, others = dict(reference.scope)["host"], " and ".join(map(brief, sorted(hosts)))
            return f"There is no user {shown(reference.name)} with the host {brief(host)}; there is one with {others}."
        return super()._missing(reference, known)


def _user(account: Account, given_as: str | None = None) -> Reference:
    return Reference("user", account.user, (("host", account.host),), given_as)


def _privilege(text: str) -> str:
    words = " ".join(text.upper().split())
    return "ALL" if words == "ALL PRIVILEGES" else words


class User(_OfAccount):
    binds_uid = True
    as_login = {"id": {"user": "{login}", "host": "%"}, "fields": {"login": True}}
    longest_login = 32
    short_secret = True
    reseals = True

    def __init__(self, config: Config, secrets: list[str]) -> None:
        fields = FieldSpec(name="login", type="Boolean"), FieldSpec(name="connectionLimit", type="Integer")
        super().__init__(config, "user", (), *fields, FieldSpec(name="passwordSecret", write_only=True))
        self._secrets = secrets

    def check_fields(self, fields: Json) -> None:
        super().check_fields(fields)
        if not 0 <= int(float(fields.get("connectionLimit", 0))) < 2**31:
            raise Invalid(("fields", "connectionLimit"), "must be 0, for no limit, or a number of connections")
        if "passwordSecret" in fields and str(fields["passwordSecret"]) not in self._secrets:
            message = f"{brief(fields['passwordSecret'])} is not among the ExternalSystem's runner.secrets"
            raise Invalid(("fields", "passwordSecret"), message)

    def requires(self, identity: Mapping[str, str], fields: Json) -> Iterable[Key]:
        return ()

    def refers_to(self, identity: Mapping[str, str], known: Known) -> list[Reference]:
        return []


class Membership(_OfAccount):
    def __init__(self, config: Config) -> None:
        fields = (FieldSpec(name=name, type="Boolean") for name in ("active", "adminOption"))
        super().__init__(config, "membership", ["memberOf"], *fields)

    def requires(self, identity: Mapping[str, str], fields: Json) -> Iterable[Key]:
        return [Account.of(identity).key, *{Account.named(identity["memberOf"], host).key for host in ("%", "")}]

    def obstacle(self, identity: Mapping[str, str], fields: Json, known: Known) -> str | None:
        either = [_user(Account.named(identity["memberOf"], host), "memberOf") for host in ("%", "")]
        if all(map(known.lacks, either)):
            nearest = next(filter(None, (known.others(each).nearest(each.name) for each in either)), None)
            return no_such("role", shown(identity["memberOf"]), nearest and shown(nearest))
        return super().obstacle(identity, fields, known)


class Grant(_OfAccount):
    def __init__(self, config: Config, depth: int, privileges: tuple[str, ...]) -> None:
        super().__init__(config, vocabulary.GRANT_TYPES[depth - 1], [*OBJECT_KEYS[:depth], "privilege"])
        self._all = privileges
        # These are not among ALL. The last two are MariaDB's.
        self._others = [(GRANT_OPTION, "DELETE HISTORY", "SHOW CREATE ROUTINE"), (GRANT_OPTION, "DELETE HISTORY"), ()][
            depth - 1
        ]

    def identities(self, identity: dict[str, str]) -> list[dict[str, str]]:
        (spelled,) = super().identities(identity)
        if spelled["privilege"] == "ALL":
            return [spelled | {"privilege": each} for each in self._all]
        if spelled["privilege"] not in (possible := (*self._all, *self._others)):
            message = f"{brief(identity['privilege'])} is not one of {', '.join(possible)} or ALL"
            raise Invalid(("id", "privilege"), message)
        return [spelled]

    def obstacle(self, identity: Mapping[str, str], fields: Json, known: Known) -> str | None:
        table = Reference("table", identity.get("table", ""), (("database", identity["database"]),))
        columns = known.listed(table, "columns") if "column" in identity else None
        if columns is not None and identity["column"] not in columns:
            nearest = columns.nearest(identity["column"])
            return no_such("column", shown(identity["column"]), nearest and shown(nearest))
        return super().obstacle(identity, fields, known)

    def outlasts_term(self, identity: Mapping[str, str]) -> str | None:
        return _PASSED_ON if identity["privilege"] == GRANT_OPTION else None

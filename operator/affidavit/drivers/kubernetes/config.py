"""The `config` of an ExternalSystem with the kubernetes driver. docs/drivers/kubernetes.md describes each setting."""

import re
from typing import Annotated, Literal, Self, get_args

from pydantic import AfterValidator, Field, model_validator

from affidavit.api.scalars import LABEL_PATTERN, Duration
from affidavit.api.times import parse_duration
from affidavit.drivers.settings import Settings

TYPE = "object"
EVERYWHERE = "*"
RBAC = "rbac.authorization.k8s.io/v1"

FieldName = Literal["labels", "annotations", "spec", "data", "rules", "roleRef", "subjects", "other"]
FIELDS: tuple[FieldName, ...] = get_args(FieldName)


def _namespace(name: str) -> str:
    if name != EVERYWHERE and not re.fullmatch(LABEL_PATTERN, name):
        raise ValueError('must be a namespace, or "*" for all')
    return name


class Kind(Settings):
    api_version: Annotated[str, Field(pattern=r"^([a-z0-9][a-z0-9.-]*/)?[a-z][a-z0-9-]*$")]
    kind: Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9-]{0,62}$")]
    namespaces: (
        Annotated[list[Annotated[str, AfterValidator(_namespace)]], Field(min_length=1, max_length=1024)] | None
    ) = None
    """Unset for a cluster-scoped kind."""
    fields: list[FieldName] = list(FIELDS)

    @property
    def is_secret(self) -> bool:
        return (self.api_version, self.kind) == ("v1", "Secret")

    @property
    def gives_access(self) -> bool:
        """Whether an account's login or rights can depend on an object of this kind."""
        core = self.api_version == "v1" and self.kind in ("ServiceAccount", "Namespace", "Secret")
        return core or self.api_version == RBAC

    def covers(self, namespace: str) -> bool:
        return bool(namespace and {namespace, EVERYWHERE} & set(self.namespaces)) if self.namespaces else not namespace


class Config(Settings):
    kinds: Annotated[list[Kind], Field(min_length=1, max_length=128)]
    request_timeout: Duration = "60s"

    @model_validator(mode="after")
    def _usable(self) -> Self:
        names = [each.kind for each in self.kinds]
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"kinds has {twice[0]} twice; kinds of one name need an ExternalSystem each")
        if sum(len(each.namespaces or [""]) for each in self.kinds) > 4096:
            raise ValueError('kinds may name at most 4,096 namespaces in all; use "*"')
        if parse_duration(self.request_timeout) < 1:
            raise ValueError("requestTimeout must be at least 1s")
        return self

    def kind(self, name: str) -> Kind | None:
        return next((each for each in self.kinds if each.kind == name), None)

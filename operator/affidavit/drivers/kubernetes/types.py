"""The type `object`."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from affidavit.api.base import Json
from affidavit.api.system import FieldSpec, SystemSpec, TypeSpec
from affidavit.contract import values
from affidavit.contract.identity import Key, key_of
from affidavit.contract.types import Invalid, ResourceType, Types
from affidavit.drivers.kubernetes import objects, parts
from affidavit.drivers.kubernetes.config import FIELDS, TYPE, Config
from affidavit.drivers.settings import checked


def types(spec: SystemSpec) -> Types:
    if spec.types:
        raise Invalid(("spec", "types"), "the kubernetes driver brings its own type; list kinds in config.kinds")
    return {TYPE: ObjectType(checked(spec, Config.parse))}


_STREAMS = "a watch, exec, attach or port-forward that was opened during the term goes on until it is closed"
_OUTLASTS_TERM = {
    **dict.fromkeys(
        ("Role", "ClusterRole", "RoleBinding", "ClusterRoleBinding"),
        f"{_STREAMS}, and a token or Secret that was obtained during it stays valid",
    ),
    "ServiceAccount": _STREAMS,
    "Secret": "whoever read its data during the term still has that",
    "CertificateSigningRequest": "a certificate that was issued for it stays valid until it expires",
    "NetworkPolicy": "a connection that was opened during the term may go on, depending on the network plugin",
}


class ObjectType(ResourceType):
    may_respell = True  # an admission webhook may change the name of what is created

    def __init__(self, config: Config) -> None:
        fields = [FieldSpec(name=name, type="Object") for name in FIELDS]
        super().__init__(TypeSpec(name=TYPE, id_keys=["kind", "namespace", "name"], idempotent=True, fields=fields))
        self._config = config

    def identities(self, identity: dict[str, str]) -> list[dict[str, str]]:
        """The namespace of a cluster-scoped object is empty, and may be left out. So may apiVersion, always."""
        given = {"namespace": ""} | identity
        version = given.pop("apiVersion", None)
        super().identities(given)
        kind = self._config.kind(given["kind"])
        if kind is None:
            listed = ", ".join(each.kind for each in self._config.kinds)
            raise Invalid(("id", "kind"), f"the system does not list {values.brief(given['kind'])}; it has {listed}")
        if version not in (None, kind.api_version):
            raise Invalid(("id", "apiVersion"), f"the system has {kind.kind} as {kind.api_version}")
        if not kind.covers(given["namespace"]):
            where = f"in the namespaces {', '.join(kind.namespaces)}" if kind.namespaces else "without a namespace"
            raise Invalid(("id", "namespace"), f"the system has {kind.kind} only {where}")
        for key in ("namespace", "name") if kind.namespaces else ("name",):
            if given[key] in ("", ".", "..") or "/" in given[key] or "%" in given[key]:
                raise Invalid(("id", key), f"{values.brief(given[key])} is not a name that Kubernetes accepts")
        return [given]

    def check_fields(self, fields: Json) -> None:
        super().check_fields(fields)
        for name in (*objects.IN_METADATA, "other"):
            if not isinstance(fields.get(name, {}), dict):
                raise Invalid(("fields", name), "must be a map")
        for name in objects.IN_METADATA:
            for key, value in fields.get(name, {}).items():
                if not isinstance(value, str):
                    raise Invalid(("fields", name, key), "must be text; put it in quotes")
                if key in objects.IGNORED_ANNOTATIONS:
                    raise Invalid(("fields", name, key), "is never read")
        # Otherwise `other` would be a way around a policy's rules on roleRef or spec.
        for key in sorted(fields.get("other", {}).keys() & objects.NOT_OTHER):
            raise Invalid(("fields", "other", key), "is a field of its own" if key in FIELDS else "cannot be managed")

    def check_claim(self, identity: Mapping[str, str], fields: Json) -> None:
        kind = self._config.kind(identity["kind"])
        if kind and kind.is_secret and (unread := sorted(fields.keys() - {"labels"})):
            raise Invalid(("fields", unread[0]), "of a Secret, only the labels can be managed")

    def requires(self, identity: Mapping[str, str], fields: Json) -> Iterable[Key]:
        for kind, namespace, name in _references(identity["namespace"], fields):
            if self._config.kind(kind) and all(
                isinstance(each, str) and "\0" not in each for each in (namespace, name)
            ):
                yield key_of(TYPE, {"kind": kind, "namespace": namespace, "name": name})

    def outlasts_term(self, identity: Mapping[str, str]) -> str | None:
        return _OUTLASTS_TERM.get(identity["kind"])

    def comparable(self, field: str, value: Any) -> object:
        if not isinstance(value, dict | list):
            raise ValueError(f"{values.brief(value)} is not a map or a list")
        return values.canonical(parts.normal((field,), value))

    def relevant(self, field: str, wanted: Any, observed: Any) -> Any:
        return parts.project((field,), wanted, observed)

    def mentioning(self, field: str, other: Any, wanted: Any) -> Any:
        return parts.union((field,), other, wanted)

    def shows(self, observed: Json, expected: Json, other: Json) -> bool:
        """An object is on the expected side if making the change would leave it as it is."""
        return all(
            name in observed
            and self.same(name, observed[name], parts.revise((name,), observed[name], other.get(name), value))
            for name, value in expected.items()
            if name in self.fields
        )


def _references(namespace: str, fields: Json) -> Iterator[tuple[str, Any, Any]]:
    if namespace:
        yield "Namespace", "", namespace
    if isinstance(role := fields.get("roleRef"), dict):
        yield str(role.get("kind")), namespace if role.get("kind") == "Role" else "", role.get("name")
    for subject in fields.get("subjects", ()):
        if isinstance(subject, dict) and subject.get("kind") == "ServiceAccount":
            yield "ServiceAccount", subject.get("namespace", namespace), subject.get("name")

"""The http driver's types are declared. This checks that the declared requests fit them."""

from collections.abc import Collection, Mapping

from affidavit.api.base import Json
from affidavit.api.system import SystemSpec, TypeSpec
from affidavit.contract.templates import placeholders
from affidavit.contract.types import Invalid, Path, ResourceType, Types, declared
from affidavit.drivers.http.config import Config, Request, Resource
from affidavit.drivers.settings import checked


class _HttpType(ResourceType):
    def __init__(self, spec: TypeSpec, resource: Resource) -> None:
        super().__init__(spec)
        self._outlasts_term = resource.outlasts_term

    def outlasts_term(self, identity: Mapping[str, str]) -> str | None:
        return self._outlasts_term or None


def types(spec: SystemSpec) -> Types:
    config = checked(spec, lambda given: _check(given, declared(spec.types)))
    return {each.name: _HttpType(each, config.resources[each.name]) for each in spec.types}


def _check(given: Json, kinds: Types) -> Config:
    config = Config.parse(given)
    _check_request(config.target, ("target",), ())
    _check_request(config.operations.get if config.operations else None, ("operations", "get"), ("operation",))
    _check_names(config.resources, kinds, ("resources",), "spec.types")
    for name, kind in kinds.items():
        if name not in config.resources:
            raise Invalid(("resources",), f"has no requests for the type {name}")
        try:
            _check_mapping(config.resources[name], kind)
            _check_requests(config.resources[name], kind)
        except Invalid as problem:
            raise problem.under("resources", name) from None
    return config


def _check_names(given: Collection[str], known: Collection[str], path: Path, where: str) -> None:
    for name in given:
        if name not in known:
            raise Invalid((*path, name), f"is not in {where}: {', '.join(known) or 'there are none'}")


def _check_mapping(resource: Resource, kind: ResourceType) -> None:
    _check_names(resource.id, kind.id_keys, ("id",), "the type's idKeys")
    _check_names(resource.list.for_each, kind.id_keys, ("list", "forEach"), "the type's idKeys")
    _check_names(resource.fields, kind.fields, ("fields",), "the type's fields")
    for index, protected in enumerate(resource.protected):
        _check_names(protected, kind.id_keys, ("protected", index), "the type's idKeys")
    for name in kind.id_keys:
        if name not in resource.id and name not in resource.list.for_each:
            raise Invalid(("id",), f"does not say where an item has its {name}")
    # Otherwise each scope would get the same list, and report its items as its own.
    used = {name for _, name in placeholders(resource.list.model_dump(include={"path", "query", "headers"}))}
    for name in resource.list.for_each:
        if f"id.{name}" not in used:
            raise Invalid(("list", "forEach", name), f"the request does not use {{id.{name}}}")
    for name, mapping in resource.fields.items():
        if kind.fields[name].write_only:
            raise Invalid(("fields", name), "is writeOnly, so it is never read")
        try:
            if mapping.default is not None:
                kind.comparable(name, mapping.default)
        except ValueError as error:
            raise Invalid(("fields", name, "default"), str(error)) from None


def _check_requests(resource: Resource, kind: ResourceType) -> None:
    identity = [f"id.{name}" for name in kind.id_keys]
    new = [*identity, *(f"fields.{name}" for name in kind.fields), "idempotencyKey"]
    existing = [*new, *(["uid"] if resource.uid else []), *(["etag"] if resource.get else [])]
    secrets = [f"secret.{name}" for name in kind.fields]
    _check_request(resource.list, ("list",), [f"id.{name}" for name in resource.list.for_each])
    _check_request(resource.get, ("get",), identity)
    _check_request(resource.create, ("create",), new, secrets)
    for name, write in (("update", resource.update), ("delete", resource.delete)):
        used = _check_request(write, (name,), existing, secrets)
        if write and "uid" not in used and (unused := [each for each in identity if each not in used]):
            raise Invalid((name,), f"uses neither {{uid}} nor {{{unused[0]}}}, so it could change other resources")
    for name, write in (("create", resource.create), ("delete", resource.delete)):
        if write and write.over_item:
            raise Invalid((name, "overItem"), "is only for update")


def _check_request(
    request: Request | None, path: Path, known: Collection[str], secrets: Collection[str] = ()
) -> set[str]:
    """Returns the placeholders that it uses."""
    found = list(placeholders(request.model_dump(include={"path", "query", "headers", "body"}) if request else None))
    for place, name in found:
        if ".".join(name.split(".")[:2]) in secrets and name.count(".") >= 2:
            if place[0] != "body":
                raise Invalid((*path, *place), "a secret can go only in the body: URLs and headers get logged")
        elif name not in known:
            choice = ", ".join(f"{{{each}}}" for each in known) or "none"
            raise Invalid((*path, *place), f"there is no placeholder {{{name}}} here; there is {choice}")
    return {name for _, name in found}

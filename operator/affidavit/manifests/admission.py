"""What the API server would say to an object of our kinds, worked out from the same models as the CRDs."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

import orjson
from pydantic import ValidationError

from affidavit.api.base import Json, Object
from affidavit.api.crds import object_schema
from affidavit.api.scalars import LABEL_PATTERN
from affidavit.api.times import A_DURATION, A_TIME, TIME_PATTERN
from affidavit.contract.suggesting import suggestion
from affidavit.contract.types import Invalid, Path
from affidavit.contract.values import brief, stored

MAX_OBJECT = 1536 * 1024
"""etcd's default limit on a request."""
MAX_ANNOTATIONS = 256 * 1024
"""Client-side `kubectl apply` keeps a copy of the whole object in an annotation, so this bounds it too."""

_RULES = "x-kubernetes-validations"
_METADATA = (
    *("name", "generateName", "namespace", "labels", "annotations", "finalizers", "ownerReferences", "uid"),
    *("resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds"),
    *("managedFields", "selfLink"),
)
_DNS_LABEL = LABEL_PATTERN.strip("^$")
_SUBDOMAIN = re.compile(rf"(?=[^/]{{1,253}}(/|\Z)){_DNS_LABEL}(\.{_DNS_LABEL})*")
_TOKEN = re.compile(r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")
_QUALIFIED = re.compile(rf"({_SUBDOMAIN.pattern}/)?{_TOKEN.pattern}")
_TOKEN_RULE = "at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"
_PATTERNS = {
    LABEL_PATTERN: "a DNS label: lower-case letters, digits and '-', with a letter or digit at each end",
    TIME_PATTERN: A_TIME,
}
_TYPES = {
    "int_type": "a whole number",
    "bool_type": "true or false",
    "list_type": "a list",
    "dict_type": "a map",
    "model_type": "a map",
}


def admit(kind: type[Object], body: Json) -> tuple[Object | None, list[Invalid]]:
    """Every reason for a refusal, and the model if one can be made despite them."""
    schema = _schema(kind)
    problems: list[Invalid] = []
    # A status that is applied is dropped, so exported objects pass.
    given = {key: value for key, value in body.items() if key != "status" or key not in schema["properties"]}
    known = _pruned(schema, given, (), problems)
    if isinstance(metadata := known.get("metadata"), dict):
        if "name" not in metadata and isinstance(metadata.get("generateName"), str):
            metadata["name"] = metadata["generateName"][:58] + "xxxxx"
        problems += _metadata_problems(metadata, kind)
    if (size := size_of(known)) > MAX_OBJECT:
        return None, [*problems, Invalid((), f"is {size:,} bytes, and a cluster stores at most {MAX_OBJECT:,}")]
    try:
        # Strict, since the API server takes neither "3" for 3 nor "true" for true.
        model = kind.model_validate(known, strict=True, by_name=False)
    except ValidationError as error:
        return None, problems + complaints(error)
    return model, problems + list(_broken_rules(_ruled(kind), known, ()))


def size_of(value: Any) -> int:
    """Its length as JSON from kubectl, which spends six bytes on each of `<`, `>` and `&`."""
    data = orjson.dumps(value)
    return len(data) + 5 * sum(map(data.count, (b"<", b">", b"&")))


def too_large_to_annotate(body: Json) -> str | None:
    """A warning, since the object can still be created or applied on the server's side."""
    if size_of(body) <= MAX_ANNOTATIONS - 1024:
        return None
    return "is too large for the annotation that `kubectl apply` keeps (256 KiB); use `kubectl apply --server-side`"


def complaints(error: ValidationError) -> list[Invalid]:
    """pydantic's errors in the words of someone who writes YAML or TOML."""
    return [Invalid(each["loc"], _reworded(dict(each))) for each in error.errors()]


def _reworded(error: Json) -> str:
    kind, value = error["type"], error["input"]
    if kind == "missing":
        return "is required"
    if kind == "string_type":
        cure = "" if value is None or isinstance(value, dict | list) else "; put it in quotes"
        return f"must be text, but is read as {brief(value)}{cure}"
    if kind == "string_pattern_mismatch" and error["ctx"]["pattern"] in _PATTERNS:
        return f"{brief(value)} is not {_PATTERNS[error['ctx']['pattern']]}"
    if kind in _TYPES:
        return f"must be {_TYPES[kind]}, not {brief(value)}"
    message = error["msg"].removeprefix("Value error, ").replace(" after validation", "")
    return re.sub(r"^\w+ should", "must", message) + (f", not {brief(value)}" if kind == "literal_error" else "")


@cache
def _schema(kind: type[Object]) -> Json:
    schema = object_schema(kind)
    schema["properties"]["metadata"] = {"properties": {name: {} for name in _METADATA}}
    return schema


def _pruned(schema: Json, value: Any, path: Path, problems: list[Invalid]) -> Any:
    """The value without unknown fields and with the stored defaults. Notes what the models cannot express."""
    if isinstance(value, dict) and (known := schema.get("properties")):
        for name in value:
            if name not in known:
                problems.append(Invalid((*path, name), f"unknown field{suggestion(name, known)}"))
        defaults = {name: child["default"] for name, child in known.items() if "default" in child and path}
        given = {name: member for name, member in value.items() if name in known and member is not None}
        return {name: _pruned(known[name], part, (*path, name), problems) for name, part in (defaults | given).items()}
    if isinstance(value, list) and "items" in schema:
        problems += _repeats(schema, value, path)
        return [_pruned(schema["items"], member, (*path, index), problems) for index, member in enumerate(value)]
    value = stored(value)
    if isinstance(value, float) and schema.get("type") == "integer" and value.is_integer():
        problems.append(Invalid(path, "does not fit in 64 bits"))
        return 0
    if isinstance(value, int | float) and A_DURATION in repr(schema.get(_RULES)):
        problems.append(Invalid(path, f"{brief(value)} is not {A_DURATION}"))  # quotes would not mend it
        return "1s"
    return value


def _repeats(schema: Json, members: list[Any], path: Path) -> Iterator[Invalid]:
    if schema["x-kubernetes-list-type"] == "atomic":
        return
    keys = schema.get("x-kubernetes-list-map-keys")
    seen = set()
    for index, member in enumerate(members):
        identity = {key: member.get(key) for key in keys} if keys and isinstance(member, dict) else member
        if repr(identity) in seen:
            yield Invalid((*path, index), f"{brief(identity)} is in the list already")
        seen.add(repr(identity))


def _metadata_problems(metadata: Json, kind: type[Object]) -> Iterator[Invalid]:
    name, namespace = metadata.get("name"), metadata.get("namespace")
    if isinstance(name, str) and not kind.name_is_label and not _SUBDOMAIN.fullmatch(name):
        yield Invalid(("metadata", "name"), "must be at most 253 lower-case letters, digits, '-' and '.'")
    if namespace and isinstance(namespace, str) and not (len(namespace) <= 63 and re.fullmatch(_DNS_LABEL, namespace)):
        yield Invalid(("metadata", "namespace"), "must be a DNS label of at most 63 characters")
    for part in ("labels", "annotations"):
        pairs = metadata[part] if isinstance(metadata.get(part), dict) else {}
        for key, value in pairs.items():
            if not _QUALIFIED.fullmatch(key.lower() if part == "annotations" else key):
                yield Invalid(
                    ("metadata", part, key), f"the key must be an optional domain and '/', then {_TOKEN_RULE}"
                )
            if part == "labels" and value and isinstance(value, str) and not _TOKEN.fullmatch(value):
                yield Invalid(("metadata", part, key), f"the value must be {_TOKEN_RULE}")
        if sum(len(f"{key}{value}".encode()) for key, value in pairs.items()) > MAX_ANNOTATIONS:
            yield Invalid(("metadata", part), f"may be at most {MAX_ANNOTATIONS:,} bytes in all")


@cache
def _ruled(kind: type[Object]) -> Json:
    return _with_rules(_schema(kind))


def _with_rules(schema: Json) -> Json:
    """The parts of a schema that lead to an object with rules. Those on a scalar are the model's own checks."""
    # A rule on oldSelf judges an update, and only the cluster has the old object.
    rules = [each for each in schema.get(_RULES, ()) if "oldSelf" not in each["rule"] and "properties" in schema]
    members = {name: found for name, child in schema.get("properties", {}).items() if (found := _with_rules(child))}
    parts = {_RULES: rules, "properties": members, "items": "items" in schema and _with_rules(schema["items"])}
    return {name: part for name, part in parts.items() if part}


def _broken_rules(schema: Json, value: Any, path: Path) -> Iterator[Invalid]:
    for rule in schema.get(_RULES, ()):
        if not _holds(rule["rule"], value):
            named = re.search(r"self((?:\.\w+)+)(?![\w(])", rule["rule"])
            field = named[1][1:] if named else ""
            yield Invalid((*path, *filter(None, field.split("."))), rule["message"].removeprefix(f"{field} "))
    for name, child in schema.get("properties", {}).items():
        if name in value:
            yield from _broken_rules(child, value[name], (*path, name))
    for index, member in enumerate(value if "items" in schema else ()):
        yield from _broken_rules(schema["items"], member, (*path, index))


@cache
def _compiled(expression: str) -> Any:
    from cel_expr_python import cel
    from cel_expr_python.ext import ext_strings

    return cel.NewEnv(variables={"self": cel.Type.DYN}, extensions=[ext_strings.ExtStrings()]).compile(expression)


def _holds(expression: str, value: Any) -> bool:
    return _compiled(expression).eval(data={"self": value}).plain_value() is True

"""CustomResourceDefinitions from the models."""

from affidavit.api import names
from affidavit.api.base import Json, Object
from affidavit.api.scalars import LABEL_PATTERN
from affidavit.api.schema import Column, rule

_DROPPED = {"title", "default", "$defs", "$ref", "anyOf", "const", "propertyNames"}
_FREE = "x-kubernetes-preserve-unknown-fields"


def crd(kind: type[Object]) -> Json:
    schema = object_schema(kind)
    version: Json = {
        "name": names.VERSION,
        "served": True,
        "storage": True,
        "additionalPrinterColumns": [
            {"name": column.name, "type": column.type, "jsonPath": column.path}
            | ({"priority": 1} if column.wide else {})
            for column in (*kind.columns, Column("Age", ".metadata.creationTimestamp", "date"))
        ],
        "schema": {"openAPIV3Schema": schema},
    }
    if "status" in schema["properties"]:
        version["subresources"] = {"status": {}}
    if kind.selectable:
        version["selectableFields"] = [{"jsonPath": path} for path in kind.selectable]
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.plural}.{names.GROUP}"},
        "spec": {
            "group": names.GROUP,
            "scope": "Namespaced",
            "names": {
                "kind": kind.__name__,
                "listKind": f"{kind.__name__}List",
                "plural": kind.plural,
                "singular": kind.__name__.lower(),
                "categories": ["affidavit"],
            }
            | ({"shortNames": list(kind.short_names)} if kind.short_names else {}),
            "versions": [version],
        },
    }


def object_schema(kind: type[Object], *, defaults: bool | None = None) -> Json:
    """The structural schema of a kind. `defaults` overrides whether it states the spec's defaults."""
    source = kind.model_json_schema()
    definitions = source["$defs"]
    stated = kind.stores_defaults if defaults is None else defaults
    properties: Json = {
        "apiVersion": {"type": "string"},
        "kind": {"type": "string"},
        "metadata": {"type": "object"},
        "spec": _structural(source["properties"]["spec"], definitions, stated),
    }
    if "status" in source["properties"]:
        # kstatus takes an object without a status for healthy, even while the operator is down.
        status = properties["status"] = _structural(source["properties"]["status"], definitions, False)
        status["default"] = {"observedGeneration": -1}
        status["properties"]["observedGeneration"]["default"] = -1
    schema: Json = {"type": "object", "description": source["description"], "required": ["spec"]}
    if kind.name_is_label:
        check = f"size(self.metadata.name) <= 63 && self.metadata.name.matches('{LABEL_PATTERN}')"
        schema["x-kubernetes-validations"] = [rule(check, "metadata.name must be a DNS label of at most 63 characters")]
    return schema | {"properties": properties}


def _structural(node: Json, definitions: Json, defaults: bool) -> Json:
    """Rewrites JSON Schema into the subset that Kubernetes takes: no references, unions or unbounded forms."""
    inner: Json = {}
    if "$ref" in node:
        inner = _structural(definitions[node["$ref"].rpartition("/")[2]], definitions, defaults)
    elif "anyOf" in node:
        (only,) = (option for option in node["anyOf"] if option.get("type") != "null")
        inner = _structural(only, definitions, defaults)
    result = inner | {keyword: value for keyword, value in node.items() if keyword not in _DROPPED}
    if "description" in result:
        result["description"] = " ".join(result["description"].split())
    if "const" in node:
        result["enum"] = [node["const"]]
    if defaults and node.get("default") not in (None, [], {}):
        result["default"] = node["default"]
    if "properties" in node:
        result["properties"] = {
            name: _structural(child, definitions, defaults) for name, child in node["properties"].items()
        }
        for name, child in node["properties"].items():
            if defaults and "$ref" in child and name not in node.get("required", ()):
                result["properties"][name]["default"] = {}
    if "items" in node:
        result["items"] = _structural(node["items"], definitions, defaults)
        result.setdefault("x-kubernetes-list-type", "atomic")
    if isinstance(node.get("additionalProperties"), dict):
        result["additionalProperties"] = _structural(node["additionalProperties"], definitions, defaults)
    if result.get("additionalProperties") is True or "type" not in result:
        result.pop("additionalProperties", None)
        result[_FREE] = True
    if result.get("type") == "integer":
        result["format"] = "int64"
    return result

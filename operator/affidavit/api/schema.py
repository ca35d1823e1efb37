"""What a CRD says beyond the types of its fields: list types, rules, and the columns of `kubectl get`."""

from dataclasses import dataclass
from typing import Any

from pydantic import ConfigDict, Field


def schema(**keywords: Any) -> Any:
    """Kubernetes' own schema keywords for a field: `schema(list_type="set")` gives `x-kubernetes-list-type`."""
    return Field(json_schema_extra=extensions(**keywords))


def extensions(**keywords: Any) -> dict[str, Any]:
    return {f"x-kubernetes-{name.replace('_', '-')}": value for name, value in keywords.items()}


def rule(expression: str, message: str) -> dict[str, Any]:
    return {"rule": expression, "message": message}


def must_hold(*rules: dict[str, Any]) -> ConfigDict:
    return ConfigDict(json_schema_extra=extensions(validations=list(rules)))


def keyed_by(*keys: str) -> Any:
    return schema(list_type="map", list_map_keys=list(keys))


IMMUTABLE = schema(validations=[rule("self == oldSelf", "cannot be changed")])
SET = schema(list_type="set")


@dataclass(frozen=True)
class Column:
    """A column of `kubectl get`."""

    name: str
    path: str
    type: str = "string"
    wide: bool = False


def condition_column(name: str, kind: str, part: str = "status", *, wide: bool = False) -> Column:
    return Column(name, f'.status.conditions[?(@.type=="{kind}")].{part}', wide=wide)


SYSTEM_COLUMN = Column("System", ".spec.systemRef.name")
READY_COLUMNS = (
    condition_column("Ready", "Ready"),
    condition_column("Reason", "Ready", "reason"),
    condition_column("Message", "Ready", "message", wide=True),
)

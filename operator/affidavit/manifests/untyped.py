"""Types for a system that is not known, so that intent can be checked for what is wrong under any types."""

from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from typing import Any

from affidavit.api.base import Json
from affidavit.api.system import TypeSpec, ValueType
from affidavit.contract import values
from affidavit.contract.types import ResourceType, Types

_LOOSEST_FIRST: tuple[ValueType, ...] = ("Quantity", "Boolean", "Set")


class _Untyped(ResourceType):
    """Takes any id and any field. Two values differ only if they do under every type that they could have."""

    def identities(self, identity: dict[str, str]) -> list[dict[str, str]]:
        return [identity]

    def check_fields(self, fields: Json) -> None:
        return

    def comparable(self, field: str, value: Any) -> object:
        for kind in _LOOSEST_FIRST:
            with suppress(ValueError):
                return kind, values.comparable(kind, value)
        return values.canonical(value)


@lru_cache(maxsize=256)
def _untyped(name: str) -> ResourceType:
    return _Untyped(TypeSpec.model_construct(name=name, id_keys=[]))


def untyped(names: Iterable[str]) -> Types:
    return {name: _untyped(name) for name in names}

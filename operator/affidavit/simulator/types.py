"""Declared types with the traits and rules that only built-in drivers give theirs, and with their defects."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from affidavit.api.base import Json
from affidavit.api.system import SystemSpec, TypeSpec
from affidavit.contract.identity import Key, key_of
from affidavit.contract.types import ResourceType, Types
from affidavit.simulator.manifests import ACCOUNT, TYPE

OVERFLOWING = "overflowing"
"""A value that no type can compare."""


class Defect(OverflowError):
    """An exception that a pass does not expect, and that the simulator has planted."""


class _Type(ResourceType):
    def __init__(self, spec: TypeSpec, needs_account: bool, failing: Collection[str]) -> None:
        super().__init__(spec)
        self._needs_account, self._failing = needs_account, failing

    def check_claim(self, identity: Mapping[str, str], fields: Json) -> None:
        if identity.get("name") in self._failing:
            raise Defect("a passing defect")

    def requires(self, identity: Mapping[str, str], fields: Json) -> Iterable[Key]:
        self.check_claim(identity, fields)
        return [key_of(ACCOUNT, identity)] if self._needs_account else []

    def comparable(self, field: str, value: Any) -> object:
        if value == OVERFLOWING:
            raise Defect("a planted defect")
        return super().comparable(field, value)


def types_with(
    *,
    binds_uid: bool = True,
    may_respell: bool = True,
    ends_sessions: bool = False,
    reseals: bool = False,
    failing: Collection[str] = (),
) -> Callable[[SystemSpec], Types]:
    """For the setting `types_of`. The traits are those of ResourceType.

    Where the system declares accounts, a grant requires the one of its name. The work on a resource raises Defect for
    as long as its name is in `failing`.
    """

    def types_of(spec: SystemSpec) -> Types:
        accounts = any(each.name == ACCOUNT for each in spec.types)
        types = {each.name: _Type(each, accounts and each.name == TYPE, failing) for each in spec.types}
        for kind in types.values():
            kind.binds_uid, kind.may_respell, kind.ends_sessions = binds_uid, may_respell, ends_sessions
            kind.reseals = reseals
        return types

    return types_of

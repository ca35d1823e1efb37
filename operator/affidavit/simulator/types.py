"""Declared types with the traits that only built-in drivers give theirs."""

from collections.abc import Callable

from affidavit.api.system import SystemSpec
from affidavit.contract.types import Types, declared


def types_with(
    *, binds_uid: bool = True, may_respell: bool = True, ends_sessions: bool = False
) -> Callable[[SystemSpec], Types]:
    """For the setting `types_of`. The traits are those of ResourceType."""

    def types_of(spec: SystemSpec) -> Types:
        types = declared(spec.types)
        for kind in types.values():
            kind.binds_uid, kind.may_respell, kind.ends_sessions = binds_uid, may_respell, ends_sessions
        return types

    return types_of

"""Which runner ends a term. A system that has lost its runner, a type or its driver must not keep access alive."""

from contextlib import suppress
from typing import Any

from affidavit.api.proposal import FrozenRunner
from affidavit.api.system import FieldSpec, Source, SystemSpec, TypeSpec
from affidavit.contract import values
from affidavit.contract.types import Invalid, ResourceType, Types
from affidavit.core.model.proposals import IndexedProposal
from affidavit.core.planning import freezing
from affidavit.core.planning.freezing import RunnerAndTypes
from affidavit.core.state.system import SystemState


def undo_runner(state: SystemState, proposal: IndexedProposal, *, last_resort: bool = False) -> RunnerAndTypes:
    """The system's runner and types; or, if it has lost them, those that the Proposal froze."""
    current, frozen = freezing.runner(state), _frozen(state, proposal)
    if current is None or any(group.type not in state.types for group in proposal.spec.changes):
        return (frozen, _types_of(state, frozen) or _stand_ins(proposal)) if frozen else (None, state.types)
    if last_resort and frozen and frozen.driver == current.driver:
        # The evidence may be lacking because the driver's settings were narrowed since the grant.
        as_granted = current.model_copy(update={"config": frozen.config, "types": frozen.types})
        if as_granted != current and (types := _types_of(state, as_granted)):
            return as_granted, types
    return current, state.types


def _frozen(state: SystemState, proposal: IndexedProposal) -> FrozenRunner | None:
    """An Extend of version 0.1.0 froze none, so the grant that it extends stands in."""
    others = (each.spec.runner for key in proposal.changes for each in reversed(state.proposals.on(key)))
    return proposal.spec.runner or proposal.spec.undo_runner or next(filter(None, others), None)


def _types_of(state: SystemState, runner: FrozenRunner) -> Types | None:
    sources = [Source(name="frozen", mode="Push")]
    with suppress(Invalid):
        spec = SystemSpec(driver=runner.driver, config=runner.config, types=runner.types, sources=sources)
        return state.settings.types_of(spec)
    return None


class _StandIn(ResourceType):
    """For a driver that is gone from the operator's image. The frozen image still has it."""

    ends_sessions = True

    def comparable(self, field: str, value: Any) -> object:
        return values.canonical(value)


def _stand_ins(proposal: IndexedProposal) -> Types:
    specs: dict[str, TypeSpec] = {}
    for group in proposal.spec.changes:
        spec = TypeSpec.model_construct(name=group.type, id_keys=[*group.id, *group.for_each], fields=[])
        named = (*group.after, *(group.undo.restore if group.undo else ()))
        specs.setdefault(group.type, spec).fields.extend(FieldSpec(name=name, type="Object") for name in named)
    return {name: _StandIn(spec) for name, spec in specs.items()}

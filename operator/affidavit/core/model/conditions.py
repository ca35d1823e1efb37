"""The one way in which a status is written: whole, and only when it has changed."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Protocol

from affidavit.api.base import Condition, Metadata, Status, Truth, clip
from affidavit.api.times import format_time
from affidavit.core.model.effects import Step, patch, step


class Why(NamedTuple):
    """A condition's reason and message. The message holds no clock or age, or every pass would rewrite it."""

    reason: str
    message: str = ""
    on: tuple[str, str] | None = None
    """The kind and name of what is in the way, if that is not the object itself."""
    cause: str | None = None
    """A narrower reason, for `status.blockedBy`."""

    def told_as(self, reason: str, message: str) -> "Why":
        return Why(reason, message, self.on, self.cause or self.reason)


class Fact(NamedTuple):
    type: str
    status: Truth
    why: Why


class HasStatus(Protocol):
    @property
    def metadata(self) -> Metadata: ...
    @property
    def status(self) -> Status: ...


def fact(kind: str, holds: bool | None, why: Why) -> Fact:
    return Fact(kind, "Unknown" if holds is None else "True" if holds else "False", why)


def readiness(problem: Why | None, fine: Why, *, stalled: bool = False) -> list[Fact]:
    facts = [fact("Ready", problem is None, problem or fine)]
    return [*facts, fact("Stalled", True, problem)] if problem and stalled else facts


def write_status(
    owner: HasStatus, facts: Iterable[Fact], now: float, *, keep_others: bool = False, **fields: Any
) -> list[Step]:
    old, generation = owner.status, owner.metadata.generation
    conditions = {each.type: each for each in old.conditions} if keep_others else {}
    for kind, status, why in facts:
        before = old.condition(kind)
        conditions[kind] = _condition(before, kind, status, why, generation, now)
    fields |= {"conditions": list(conditions.values()), "observed_generation": generation}
    if all(getattr(old, name) == value for name, value in fields.items()):
        return []
    body = {"status": _replacing(old.dump(), old.model_copy(update=fields).dump())}
    return [step(patch(type(owner).__name__, owner.metadata, body, status=True))]


def _condition(before: Condition | None, kind: str, status: Truth, why: Why, generation: int, now: float) -> Condition:
    """The one before, if nothing changed: most passes find that."""
    message = clip(why.message)
    same = before if before and before.status == status else None
    if same and (same.reason, same.message, same.observed_generation) == (why.reason, message, generation):
        return same
    return Condition(
        type=kind,
        status=status,
        reason=why.reason,
        message=message,
        last_transition_time=same.last_transition_time if same else format_time(int(now)),
        observed_generation=generation,
    )


def _replacing(old: Any, new: Any) -> Any:
    """A merge patch keeps every key that it does not set to null, at any depth."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return dict.fromkeys(old) | {name: _replacing(old.get(name), value) for name, value in new.items()}

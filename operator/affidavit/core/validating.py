"""Spreads validations over passes, so that a large DesiredState delays no expiry. Until they end it is not judged."""

from affidavit.contract.defects import as_problem
from affidavit.contract.identity import Key
from affidavit.contract.types import Invalid
from affidavit.core.agenda import Clock
from affidavit.core.desires import Desire
from affidavit.core.world import World


def begin(world: World, desire: Desire) -> None:
    """A DesiredState is also read again when its duration begins, which changes nothing here."""
    if desire.validated_under is not world.boundaries:
        desire.validated_under = world.boundaries
        world.validating[desire.name] = world.boundaries.validate(desire.intent, desire.requester or "")


def go_on(world: World, clock: Clock, steps: float) -> None:
    """The smallest go first, so that a request does not wait for a bulk import."""
    for name in sorted(world.validating, key=lambda each: len(world.desires[each].intent.claims)):
        try:
            while steps > 0:
                steps -= next(world.validating[name])
        except StopIteration as end:
            _end(world, world.desires[name], end.value, None)
        except Exception as error:
            _end(world, world.desires[name], {}, as_problem(error))
        else:
            clock.until = clock.now
            return


def _end(world: World, desire: Desire, violations: dict[Key, str], refusal: Invalid | None) -> None:
    del world.validating[desire.name]
    if (violations, refusal) != (desire.violations, desire.refusal):
        desire.violations, desire.refusal = violations, refusal
        world.touch(desire.intent.claims)
    world.invalidate(desire.topic)

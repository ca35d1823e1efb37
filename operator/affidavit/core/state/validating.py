"""Spreads validations over passes, so that a large DesiredState delays no expiry. Until they end it is not judged."""

from affidavit.contract.defects import as_problem
from affidavit.contract.identity import Key
from affidavit.contract.types import Invalid
from affidavit.core.model.agenda import Clock
from affidavit.core.model.desired_states import IndexedDesiredState
from affidavit.core.state.system import SystemState


def begin(state: SystemState, desired: IndexedDesiredState) -> None:
    """A DesiredState is also read again when its duration begins, which changes nothing here."""
    if desired.validated_under is not state.boundaries:
        desired.validated_under = state.boundaries
        work = state.boundaries.validate(desired.intent, desired.asker)
        state.desired_states.validating[desired.name] = work


def go_on(state: SystemState, clock: Clock, steps: float) -> None:
    """The smallest go first, so that a request does not wait for a bulk import."""
    for name in sorted(state.desired_states.validating, key=lambda each: len(state.desired_states[each].intent.claims)):
        try:
            while steps > 0:
                steps -= next(state.desired_states.validating[name])
        except StopIteration as end:
            _end(state, state.desired_states[name], end.value, None)
        except Exception as error:
            _end(state, state.desired_states[name], {}, as_problem(error))
        else:
            clock.wake_after(0)
            return


def _end(state: SystemState, desired: IndexedDesiredState, violations: dict[Key, str], refusal: Invalid | None) -> None:
    del state.desired_states.validating[desired.name]
    if (violations, refusal) != (desired.violations, desired.refusal):
        desired.violations, desired.refusal = violations, refusal
        state.touch(desired.intent.claims)
    state.invalidate(desired.work_item)

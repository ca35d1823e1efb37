"""Revoking on time: an Expire that was started ahead waits for each change's `notBefore`, by the node's clock."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from affidavit.api.times import format_time, parse_duration, parse_time
from affidavit.contract.running import Work
from affidavit.runner.admission import Refused
from affidavit.runner.applying import Round
from affidavit.runner.plan import Plan

_TICK = 0.1


def sleep_until(moment: float, stopped: Callable[[], object]) -> bool:
    """False if it was stopped first. It sleeps in short steps, since a sleep does not notice a clock that is set."""
    while not stopped():
        if (left := moment - time.time()) <= 0:
            return True
        time.sleep(min(left, _TICK))
    return False


def refuse_if_late(plan: Plan, moment: float) -> None:
    """On a node that was suspended, it could wake long after someone has vouched that it has ended."""
    limit = moment + parse_duration(plan.runner.start_timeout)
    if time.time() > limit:
        raise Refused(f"it had to wake by {format_time(limit)}")


def rounds(plan: Plan, work: Work) -> Iterator[Round]:
    """Each round has all that has fallen due. A driver sees no other change, since it may look ahead of its waves."""
    spec = plan.frozen.spec
    waiting = [(parse_time(each.not_before) if each.not_before else 0.0, each) for each in spec.changes]
    while waiting:
        if moment := min(at for at, _ in waiting):
            sleep_until(moment, lambda: False)
            refuse_if_late(plan, moment)
        now = max(moment, time.time())
        due, waiting = [each for at, each in waiting if at <= now], [(at, each) for at, each in waiting if at > now]
        times = {each.not_before for each in due}
        frozen = plan.frozen.model_copy(update={"spec": spec.model_copy(update={"changes": due})})
        waves = [{key: change for key, change in wave.items() if change.not_before in times} for wave in plan.waves]
        yield Round(replace(work, frozen=frozen), waves)

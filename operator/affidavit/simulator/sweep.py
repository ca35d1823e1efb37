"""Many schedules, with an account of how far they got. A sweep in which a fault never fired has not tested it."""

import traceback
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from affidavit.simulator.history import Case
from affidavit.simulator.promises import Violation
from affidavit.simulator.schedule import Schedule


def outcome(schedule: Schedule) -> list[Violation]:
    """An exception, such as one of a pass, fails its own schedule and not the sweep."""
    try:
        return schedule.run()
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        return [Violation("No defect", f"{error!r} in {place.name}, at {place.filename}:{place.lineno}")]


def reached(schedule: Schedule) -> Iterator[str]:
    yield from (f"fault {fault}" for _, fault in schedule.sim.chance.fired)
    yield from (f"deed {deed}" for deed in schedule.people.done)
    yield from (f"asked to {deed}" for deed in schedule.cooperation.done)
    yield from (f"world {feature}" for feature in schedule.features)
    for case in schedule.history.cases.values():
        record, phases = case.word.record, case.word.phases
        yield from (f"phase {phase}" for phase in phases)
        if "escalation" in case.spec:
            yield f"escalation {case.spec['escalation']}"
        if "review" in record:
            yield f"review {record['review']['decision']}"
        if "heldSince" in record:
            yield "term continued"
        yield from (f"term ended early: {each['reason']}" for each in record.get("earlyEnds", ()))
        if "finality" in record:
            yield f"finality {record['finality']}"
        if "Running" in phases:
            for change in case.changes.values():
                yield f"started {case.action} {change.operation}{' for a time' * change.timed}"
                yield from ["started a precaution"] * change.precaution
            effects = {bool(schedule.history.effect(case, key)) for key in case.changes}
            yield from ["started a last resort"] * case.spec.get("lastResort", False)
            yield from _of_format_2(schedule, case)
            yield from ["made in part"] * (len(effects) > 1)
        for part, name in (("discharged", "discharged"), ("passedOn", "passed on"), ("heirUID", "restored")):
            if part in record:
                yield f"term {name}"


def _of_format_2(schedule: Schedule, case: Case) -> Iterator[str]:
    if case.sleeps:
        yield f"sleeper {case.word.record.get('outcome')}"
    if case.pod and any(other.pod == case.pod for other in schedule.history.cases.values() if other is not case):
        yield f"batch member {case.word.record.get('outcome')}"


@dataclass
class Sweep:
    short: bool = False
    schedules: int = 0
    proposals: int = 0
    reach: Counter[str] = field(default_factory=Counter)
    """In how many schedules each thing happened."""
    failures: list[str] = field(default_factory=list)

    def run(self, seed: int) -> str | None:
        """Returns the failure, if there is one."""
        schedule = Schedule(seed, short=self.short)
        found = outcome(schedule)
        self.schedules += 1
        self.proposals += len(schedule.history.cases)
        self.reach.update(set(reached(schedule)))
        if not found:
            return None
        replay = f"hack/simulate{' --short' * self.short} --replay {seed}"
        self.failures.append(f"{found[0].promise}: {found[0].detail} ({replay})")
        return self.failures[-1]

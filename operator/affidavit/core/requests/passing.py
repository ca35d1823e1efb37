"""One pass over a namespace's Offers and the requests for them. Like a system's, it has no I/O and no clock."""

import itertools
import math

from affidavit.api.base import Object
from affidavit.core.model import faults
from affidavit.core.model.agenda import Clock, WorkItem
from affidavit.core.model.effects import Plan, Step
from affidavit.core.requests import tending
from affidavit.core.requests.desk import Desk
from affidavit.core.state.store import Store
from affidavit.core.state.system import SystemState

_ITEMS, _STEPS = 128, 16


def tend_requests(store: Store, state: SystemState, now: float) -> Plan:
    plan, agenda, desk = Plan(), state.agenda, Desk(store, state)
    if store.namespace.loading:
        return Plan(wake_at=math.inf)
    if any(each.system_changed for each in store.systems.values() if each.system):
        return Plan(wake_at=now + 0.05)  # until a system's own pass has read its types
    agenda.routine.update(dict.fromkeys(agenda.timers.due(now)))
    asked: dict[str, Step] = {}
    for item in list(itertools.islice(agenda.routine, _ITEMS)):
        if len(asked) + len(state.requests.under_way) >= _STEPS:
            break
        clock = Clock(now)
        found = _object_of(desk, item)
        try:
            steps = tending.advance(desk, found, clock) if found else []
        except Exception as error:
            plan.errors.append((f"{item.kind}/{item.name}", error))
            clock.wake_after(faults.TRY_AGAIN_AFTER)
            steps = faults.failed_on(found if item.kind != "DesiredState" else None, error, now)
        del agenda.routine[item]
        if ready := state.requests.ready(steps, clock):
            asked |= {step.key: step for step in ready}
            agenda.routine[item] = None
        agenda.timers.add(clock.until, item)
    for key, unreadable in list(state.status_to_write.items()):
        if not (steps := unreadable.tell(now)):
            del state.status_to_write[key]
        asked |= {step.key: step for step in state.requests.ready(steps, Clock(now))}
    state.requests.forget_old(Clock(now))
    agenda.timers.skip_unless(state.has_objects)
    plan.steps, plan.wake_at = list(asked.values()), now + 0.01 if agenda.routine else agenda.timers.next
    return plan


def _object_of(desk: Desk, item: WorkItem) -> Object | None:
    if item.kind == "DesiredState":
        return desk.desired(item.name)
    return desk.index.offers.get(item.name) if item.kind == "Offer" else desk.index.requests.get(item.name)

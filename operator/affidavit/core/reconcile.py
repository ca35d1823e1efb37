"""One pass over a system: (objects, now) -> the steps to take, most urgent first."""

import itertools

from affidavit.api import names
from affidavit.api.base import Object
from affidavit.contract.work import STEPS_PER_SECOND
from affidavit.core.backlog import Backlog
from affidavit.core.execution import approvals, cleanup, discharging, executing, jobs, retention, reviewing, starting
from affidavit.core.execution.holds import RunnerCapacity
from affidavit.core.model import faults
from affidavit.core.model.agenda import Clock, WorkItem
from affidavit.core.model.effects import PATIENCE, Fetch, LiveRead, Plan, Step, finalizer
from affidavit.core.model.proposals import IndexedProposal
from affidavit.core.planning import expiry, sleepers
from affidavit.core.refresh import refresh
from affidavit.core.requests.passing import tend_requests
from affidavit.core.state.self_service import SELF_SERVICE
from affidavit.core.state.store import Store
from affidavit.core.state.system import SystemState
from affidavit.core.status import subjects, system_status

# A pass asks for little, so that an expiry never queues behind a thousand status writes. Steps that are still under way
# count too, so that a slow API server is not sent more and more.
_URGENT_STEPS = 32
_URGENT_ITEMS = 256
_MEMBER_STEPS = 64
_ROUTINE_STEPS = 16
_ROUTINE_STEPS_IN_FLIGHT = 6
_ROUTINE_ITEMS = 128
_ROUTINE_RESOURCES = 2000
_PUT_OFF_FOR = 2.0
_VALIDATION_STEPS = STEPS_PER_SECOND // 20

_GUARDS_EVERY = 20.0
_MISSING_GUARDS_EVERY = 3.0
_SCRIPTS_EVERY = 10.0


def decide(store: Store, state: SystemState, now: float) -> Plan:
    return tend_requests(store, state, now) if state.name == SELF_SERVICE else reconcile(state, now)


def reconcile(state: SystemState, now: float) -> Plan:
    if state.namespace.loading and not overdue(state, clock := Clock(now)):
        return Plan(wake_at=clock.until)
    return _Pass(state, now).run()


def overdue(state: SystemState, clock: Clock) -> list[IndexedProposal]:
    """Those with an open term that has reached its approved end."""
    granting = (state.proposals[name] for name in state.proposals.with_open_terms)
    return sorted((each for each in granting if clock.reached(each.first_end)), key=lambda each: each.name)


class _Pass:
    def __init__(self, state: SystemState, now: float) -> None:
        self.state = state
        self.clock = Clock(now)
        self.plan = Plan()
        self.expire_awaits_place = False
        """The index gets this at the end, or a grant of this very pass could take the place of the new Expire."""
        self.visited: set[WorkItem] = set()
        self.asked: dict[str, Step] = {}
        refresh(state, self.clock, _VALIDATION_STEPS)
        self.capacity = RunnerCapacity(state)
        self.backlog = Backlog(state, self.clock)

    def run(self) -> Plan:
        state, clock = self.state, self.clock
        if self._read_unwatched():
            if state.namespace.loading:
                self._end_overdue_terms()
            else:
                self._urgent()
                self._routine()
                self._gather()
                self._come_back()
            if state.system:
                steps = system_status.advance(state, state.system, self.capacity, clock)
                self.plan.steps[:0] = self.state.requests.ready(steps, clock)
            state.proposals.expire_awaits_place = self.expire_awaits_place
            retention.forget_deleted(state.proposals, state.requests, clock.now)
            state.requests.forget_old(clock)
        state.agenda.timers.skip_unless(state.has_objects)  # the deadlines of what is gone would each cost a pass
        self.plan.wake_at = min(clock.until, state.agenda.timers.next, state.pruning.timers.next)
        return self.plan

    def _come_back(self) -> None:
        """For the items that this pass left: at once, unless slow steps take up all their room."""
        state, clock = self.state, self.clock
        for items, room in ((state.agenda.urgent, _URGENT_STEPS), (state.agenda.routine, _ROUTINE_STEPS)):
            if any(item not in self.visited for item in items):
                clock.wake_after(0 if len(state.requests.under_way) < room else PATIENCE)

    def _read_unwatched(self) -> bool:
        """Asks for what no watch reports. False if nothing can be decided until that is known."""
        state, namespace, requests = self.state, self.state.namespace, self.state.requests

        def read(key: str, every: float, what: LiveRead) -> None:
            if not requests.read_within(key, every, self.clock):
                self._add([Step(key, (what,))], self.clock)

        if state.system and not namespace.terminating:
            every = _MISSING_GUARDS_EVERY if namespace.missing_guards else _GUARDS_EVERY
            read(starting.GUARDS, every, LiveRead((), guards=True))
        objects = [state.system.metadata] if state.system else [each.meta for each in state.proposals.values()]
        objects += [pod.meta for name in state.proposals.in_flight for pod in state.workloads.pods_of(name)]
        if namespace.terminating or any(meta.deletion_timestamp for meta in objects):
            read("namespace", 5.0, LiveRead((Fetch("Namespace", namespace.name),)))
        if state.scripts_name is None:
            return True
        key = f"scripts/{state.scripts_name}"
        read(key, _SCRIPTS_EVERY, LiveRead((Fetch("ConfigMap", state.scripts_name),)))
        # An Expire does not wait for scripts that are slow to come: its pod can mount the original.
        return key in requests.last_done or key in requests.failures or key in requests.under_way

    def _urgent(self) -> None:
        state = self.state
        index = state.proposals
        for proposal in [*index.open_expiries.values(), *index.sleepers.values()]:
            self._visit(proposal.work_item)
        limit = len(self.plan.steps) + _URGENT_STEPS - len(state.requests.under_way)
        waiting = [each for each in state.agenda.urgent if each.name not in index.in_flight]
        # After a restart every open term is here, and those that are due must not wait behind the rest.
        for item in [*filter(self._is_due, waiting), *waiting[:_URGENT_ITEMS]]:
            if len(self.plan.steps) < limit:
                self._visit(item)
        limit = len(self.plan.steps) + _MEMBER_STEPS
        for proposal in list(index.in_flight.values()):
            if len(self.plan.steps) < limit:
                self._visit(proposal.work_item)
        for proposal in list(index.queued.values()):
            if proposal.spec.runner is None or self.capacity.takes_more_grants():
                self._visit(proposal.work_item)
        self._propose_expiries()

    def _is_due(self, item: WorkItem) -> bool:
        granting = self.state.proposals.get(item.name)
        if granting is None or not granting.has_open_terms:
            return False
        return granting.first_end <= self.clock.now or self.state.desired_states.named_by(granting.subject) is None

    def _end_overdue_terms(self) -> None:
        """All that is done while the DesiredStates are being listed. The rest stays on the agenda."""
        state = self.state
        for granting in overdue(state, self.clock):
            state.proposals.with_terms_due.pop(granting.name, None)
            if granting.ended and state.system:
                discharging.ask_for_expire(state, granting, self.clock)
        for expire in [*state.proposals.open_expiries.values(), *state.proposals.sleepers.values()]:
            # One for a term that was withdrawn would look as if it were not due.
            if expire.started_at or (not expire.asleep and expiry.still_due(state, expire, self.clock)):
                self._visit(expire.work_item)
        self._propose_expiries()

    def _propose_expiries(self) -> None:
        """While an Expire waits for a place, what falls due gathers for the next."""
        state, index = self.state, self.state.proposals
        due, waited = bool(index.with_terms_due) and not state.namespace.terminating, index.expire_awaits_place
        if due and self.capacity.has_place(expiring=True):
            self.plan.steps[:0] = state.requests.ready(expiry.propose(state, self.clock), self.clock)
            due = False
        self.expire_awaits_place = due
        if waited and not due:
            self.clock.wake_after(0)  # for the grants that were held back

    def _gather(self) -> None:
        """Gives the Jobs of this pass the members that have joined them, and the system the sleepers that it lacks."""
        state, shared = self.state, (each.members for each in self.capacity.gatherings if len(each.members) > 1)
        batches = {jobs.job_key(members[0]): members for members in shared}
        steps = [jobs.job_step(state, batches[each.key]) if each.key in batches else each for each in self.plan.steps]
        self.plan.steps = starting.merge_rechecks(steps)
        if not state.namespace.terminating:
            self._add(sleepers.propose(state, self.clock), self.clock)

    def _routine(self) -> None:
        state = self.state
        hurried = bool(self.plan.steps)
        room = _ROUTINE_STEPS_IN_FLIGHT if hurried else _ROUTINE_STEPS
        limit = len(self.plan.steps) + room - len(state.requests.under_way)
        effort = 0
        for item in list(itertools.islice(state.agenda.routine, _ROUTINE_ITEMS)):
            if len(self.plan.steps) >= limit or effort >= _ROUTINE_RESOURCES:
                break
            size = self._size(item)
            # Judging a large one takes a good part of a second, in which the urgent steps would not be sent.
            if hurried and size >= _ROUTINE_RESOURCES and self._may_wait(item):
                continue
            effort += size
            self._visit(item)
        self._add(retention.retire(state, self.clock), self.clock)
        for key, unreadable in list(itertools.islice(state.status_to_write.items(), _ROUTINE_STEPS)):
            if steps := unreadable.tell(self.clock.now):
                self._add(steps, self.clock)
            else:
                del state.status_to_write[key]

    def _size(self, item: WorkItem) -> int:
        desired = self.state.desired_states.named_by(item)
        return len(desired.intent.claims) if desired else 0

    def _may_wait(self, item: WorkItem) -> bool:
        """Urgent work that never lets up must not keep it waiting for ever."""
        since = self.state.agenda.put_off.setdefault(item, self.clock.now)
        return self.clock.now < since + _PUT_OFF_FOR

    def _visit(self, item: WorkItem) -> None:
        """An item stays on the agenda for as long as it has steps to take."""
        if item in self.visited:
            return
        self.visited.add(item)
        self.state.agenda.put_off.pop(item, None)
        state, clock = self.state, Clock(self.clock.now)
        try:
            is_proposal = item.kind == "Proposal"
            steps = self._proposal(item.name, clock) if is_proposal else subjects.advance(state, item, clock)
        except Exception as error:
            self.plan.errors.append((f"{item.kind}/{item.name}", error))
            clock.wake_after(faults.TRY_AGAIN_AFTER)
            steps = faults.failed_on(_object_of(state, item), error, clock.now)
        steps = self.backlog.without_progress(item, steps)
        if not self._add(steps, clock):
            state.agenda.urgent.pop(item, None)
            state.agenda.routine.pop(item, None)
        elif item not in state.agenda.urgent:
            state.agenda.routine[item] = None
        state.agenda.timers.add(clock.until, item)

    def _proposal(self, name: str, clock: Clock) -> list[Step]:
        state = self.state
        for index in (state.proposals.with_terms_due, state.proposals.deletable):
            index.pop(name, None)
        proposal = state.proposals.get(name)
        if state.namespace.terminating:
            pods = [pod.meta for pod in state.workloads.pods_of(name) if pod.meta.deletion_timestamp]
            steps = [step for meta in pods for step in finalizer("Pod", meta, wanted=False, name=names.RUNNER_GATE)]
            return steps + (cleanup.let_go(proposal) if proposal else [])
        sleepers.note(state, name, clock)
        if proposal is None:
            return cleanup.sweep(state, name, clock) or approvals.orphans(state.namespace, state.requests, name, clock)
        self.capacity.queued = False
        if proposal.ended:
            steps = cleanup.advance(state, proposal, clock)
        elif proposal.started_at is None:
            steps = cleanup.drop_misplaced(proposal) or starting.advance(state, proposal, self.capacity, clock)
        else:
            steps = cleanup.drop_misplaced(proposal) or executing.advance(state, proposal, self.capacity, clock)
            ending = discharging.while_held(state, proposal, clock)
            steps = steps or ending
        if self.capacity.queued:
            state.proposals.queued[name] = proposal
        else:
            state.proposals.queued.pop(name, None)
        steps = reviewing.conclude(state.namespace, proposal, clock) or steps
        steps = steps or reviewing.report(state.namespace, proposal, clock)
        steps = steps or faults.of_proposal(proposal.obj, state.proposals.salvaged.get(name), clock.now)
        return steps + cleanup.sweep(state, name, clock) + approvals.report(state, proposal, clock)

    def _add(self, steps: list[Step], clock: Clock) -> bool:
        ready = self.state.requests.ready(steps, clock)
        # The members of a batch each ask for the same write to their pod.
        self.plan.steps += [step for step in ready if self.asked.get(step.key) != step]
        self.asked |= {step.key: step for step in ready}
        return bool(ready)


def _object_of(state: SystemState, item: WorkItem) -> Object | None:
    if item.kind == "Proposal":
        return state.proposals[item.name].obj if item.name in state.proposals else None
    if item.kind == "DesiredState":
        return state.desired_states[item.name].obj if item.name in state.desired_states else None
    return state.policies.get(item.name)

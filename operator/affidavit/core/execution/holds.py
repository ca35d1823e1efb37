"""Holds and places: who may work on which resources, and how many at once."""

from functools import cached_property

from affidavit.api.system import MAX_HOLDS, Hold, Runner
from affidavit.core.execution.batches import Gathering
from affidavit.core.model.conditions import Why
from affidavit.core.model.proposals import IndexedProposal
from affidavit.core.planning.freezing import runner, takes_format_2
from affidavit.core.state.system import SystemState

_KEPT_FOR_EXPIRES = 32
_WORTH_A_POD = 90
_NO_HOLD = Why("Queued", "the system has as many holds as it can have")


class RunnerCapacity:
    """One pass's account of the holds and Jobs that exist, and of those that it is about to ask for."""

    def __init__(self, state: SystemState) -> None:
        self.state = state
        self.new_holds: list[Hold] = []
        self.gatherings: list[Gathering] = []
        self.queued = False
        """The Proposal at hand waits only for a place or a hold."""
        self._prepared = dict(state.proposals.in_flight)
        self._holders = {hold.proposal: state.proposals.get(hold.proposal) for hold in state.holds}
        self._pods: dict[str, bool] = {}
        """Those that take a place, and whether each is an Expire's."""
        for proposal in self._prepared.values():
            # A held Proposal takes no place, or a lost node could keep every term from ending.
            if proposal.spec.runner and not (proposal.phase == "Held" or proposal.runner_ended_at or proposal.asleep):
                job = state.workloads.job_of(proposal)
                self._pods[job.meta.name if job else proposal.name] = proposal.action == "Expire"

    def overlapping_hold(self, proposal: IndexedProposal) -> Why | None:
        """A hold whose Proposal is not known here may be on anything."""
        for name, other in self._holders.items():
            if other is None or (other is not proposal and _overlap(self.state, proposal, other)):
                return Why("Overlap", f"Proposal {name} holds some of the same resources", ("Proposal", name))
        return _NO_HOLD if len(self._holders) >= MAX_HOLDS - _kept_from(proposal) else None

    def has_place(self, *, expiring: bool) -> bool:
        limit = ((self.state.system and self.state.system.spec.runner) or Runner()).concurrency
        working, others = len(self._pods), len(self._pods) - sum(self._pods.values())
        if expiring:
            return working < limit or working == others
        return working < limit and others < max(1, limit - 1) and not self.state.proposals.expire_awaits_place

    def takes_more_grants(self) -> bool:
        has_place = self.has_place(expiring=False) and not self._fuller_batch_soon
        has_seat = has_place or not all(each.full for each in self.gatherings)
        return has_seat and self._holds_to_come() < MAX_HOLDS - _KEPT_FOR_EXPIRES

    @cached_property
    def _fuller_batch_soon(self) -> bool:
        """In a burst, requests and free holds come a few at a time, and each few would cost a pod and a read."""
        state = self.state
        queued, free = len(state.proposals.queued), MAX_HOLDS - _KEPT_FOR_EXPIRES - self._holds_to_come()
        if min(queued, free) >= _WORTH_A_POD or (queued <= free and len(state.agenda.routine) < _WORTH_A_POD):
            return False
        ahead = (each for each in state.proposals.in_flight.values() if each.action == "Apply" and each.phase != "Held")
        return any(ahead) and takes_format_2(state, runner(state))

    def _holds_to_come(self) -> int:
        return len(self._holders.keys() | self._prepared.keys())

    def prepare(self, proposal: IndexedProposal, *, alone: bool) -> Why | None:
        """Counts the Proposal's Job as made, or gives it a seat in another's, or says why it must wait."""
        expiring = proposal.action == "Expire"
        if why := self.overlapping_hold(proposal) or self._overlapping_job(proposal):
            return why
        if not expiring and self._holds_to_come() >= MAX_HOLDS - _KEPT_FOR_EXPIRES:
            return _NO_HOLD
        shares = not (alone or expiring) and takes_format_2(self.state, proposal.spec.runner)
        gathering = next((each for each in self.gatherings if each.takes(proposal)), None) if shares else None
        if gathering is None and not proposal.asleep:
            if not self.has_place(expiring=expiring):
                return Why("Queued", "the system has as many runners as runner.concurrency allows")
            if shares and self._fuller_batch_soon:
                return Why("Queued", "it waits for the next batch")
            self._pods[proposal.name] = expiring
        if gathering:
            gathering.add(proposal)
        elif shares:
            self.gatherings.append(Gathering(proposal, self.state.types))
        self._prepared[proposal.name] = proposal
        return None

    def is_guest(self, proposal: IndexedProposal) -> bool:
        """It has a seat in the Job that another Proposal asks for."""
        return any(proposal in each.members[1:] for each in self.gatherings)

    def _overlapping_job(self, proposal: IndexedProposal) -> Why | None:
        for other in self._prepared.values():
            goes_first = other is not proposal and _urgency(other) >= _urgency(proposal)
            if goes_first and _overlap(self.state, proposal, other):
                text = f"Proposal {other.name} is about to change some of the same resources"
                return Why("Overlap", text, other.work_item)
        return None

    def hold(self, proposal: IndexedProposal) -> None:
        if proposal.name not in self._holders:
            self._holders[proposal.name] = proposal
            self.new_holds.append(Hold(proposal=proposal.name, execution=proposal.uid, attempt=proposal.status.attempt))

    def waiting_for(self, sleeper: IndexedProposal) -> IndexedProposal | None:
        """An authorised Proposal that cannot start while the sleeper has its hold."""
        return next((each for each in self._held_up if _overlap(self.state, each, sleeper)), None)

    @cached_property
    def _held_up(self) -> list[IndexedProposal]:
        return [each for each in self.state.proposals.queued.values() if each.waits_for == "Overlap" and not each.ended]


def _kept_from(proposal: IndexedProposal) -> int:
    """How many holds it must leave free for what is more urgent."""
    if proposal.action != "Expire":
        return _KEPT_FOR_EXPIRES
    return _KEPT_FOR_EXPIRES // 2 if proposal.asleep else 0


def _urgency(proposal: IndexedProposal) -> int:
    return 0 if proposal.asleep else 2 if proposal.action == "Expire" else 1


def _overlap(state: SystemState, one: IndexedProposal, other: IndexedProposal) -> bool:
    """Whether the other keeps the one from starting. A sleeper, which may be lost, never stops an Expire."""
    if one.action == "Expire" and (other.asleep or (one.spec.last_resort and other.phase == "Held")):
        return False
    if not one.changes.keys().isdisjoint(other.changes.keys()):
        return True
    # A grant to bob that ran beside the Expire of Bob could not tell what it made from what was there.
    respelled = any(state.may_respell(group.type) for group in one.spec.changes)
    return respelled and not one.folded_keys.isdisjoint(other.folded_keys)

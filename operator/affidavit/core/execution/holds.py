"""Holds and places: who may work on which resources, and how many at once."""

from affidavit.api.system import MAX_HOLDS, Hold, Runner
from affidavit.core.execution.jobs import job_of
from affidavit.core.model.conditions import Why
from affidavit.core.model.proposals import IndexedProposal
from affidavit.core.state.system import SystemState


class RunnerCapacity:
    """One pass's account of the holds and Jobs that exist, and of those that it is about to ask for."""

    def __init__(self, state: SystemState) -> None:
        self.state = state
        self.new_holds: list[Hold] = []
        self.queued = False
        """The Proposal at hand waits only for a place or a hold."""
        in_flight = state.proposals.in_flight.values()
        self._prepared = {each.name: each for each in in_flight if each.started_at or job_of(state.workloads, each)}

    def overlapping_hold(self, proposal: IndexedProposal) -> Why | None:
        """A hold whose Proposal is not known here may be on anything."""
        holds = [*self.state.holds, *self.new_holds]
        for hold in holds:
            other = self.state.proposals.get(hold.proposal)
            if other is None or (other is not proposal and _overlap(self.state, proposal, other)):
                holder = "Proposal", hold.proposal
                return Why("Overlap", f"Proposal {hold.proposal} holds some of the same resources", holder)
        if len(holds) >= MAX_HOLDS - (0 if proposal.action == "Expire" else 32):
            return Why("Queued", "the system has as many holds as it can have")
        return None

    def has_place(self, *, expiring: bool) -> bool:
        """A held Proposal takes no place, or a lost node could keep every term from ending."""
        runner = self.state.system and self.state.system.spec.runner
        limit = (runner or Runner()).concurrency
        with_pods = (each for each in self._prepared.values() if each.spec.runner)
        working = [each for each in with_pods if each.phase != "Held" and not each.runner_ended_at]
        others = sum(each.action != "Expire" for each in working)
        if expiring:
            return len(working) < limit or len(working) == others
        return len(working) < limit and others < max(1, limit - 1)

    def prepare(self, proposal: IndexedProposal) -> Why | None:
        """Counts the Proposal's Job as made, or says why it must wait."""
        expiring = proposal.action == "Expire"
        if why := self.overlapping_hold(proposal):
            return why
        for other in self._prepared.values():
            goes_first = other is not proposal and (not expiring or other.action == "Expire")
            if goes_first and _overlap(self.state, proposal, other):
                text = f"Proposal {other.name} is about to change some of the same resources"
                return Why("Overlap", text, other.work_item)
        if not self.has_place(expiring=expiring):
            return Why("Queued", "the system has as many runners as runner.concurrency allows")
        self._prepared[proposal.name] = proposal
        return None

    def hold(self, proposal: IndexedProposal) -> None:
        if not any(hold.proposal == proposal.name for hold in (*self.state.holds, *self.new_holds)):
            self.new_holds.append(Hold(proposal=proposal.name, execution=proposal.uid, attempt=proposal.status.attempt))


def _overlap(state: SystemState, one: IndexedProposal, other: IndexedProposal) -> bool:
    if one.spec.last_resort and other.phase == "Held":
        return False
    if not one.changes.keys().isdisjoint(other.changes.keys()):
        return True
    # A grant to bob that ran beside the Expire of Bob could not tell what it made from what was there.
    respelled = any(state.may_respell(group.type) for group in one.spec.changes)
    return respelled and not one.folded_keys.isdisjoint(other.folded_keys)

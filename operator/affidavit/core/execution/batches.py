"""Proposals that share a pod. Each commits to it alone, and the gate is lifted for those that have."""

from affidavit.api import names
from affidavit.api.record import pack_positions
from affidavit.api.times import format_time, parse_duration
from affidavit.contract.running import MAX_REPORT_BYTES
from affidavit.contract.types import Types
from affidavit.core.model.agenda import Clock
from affidavit.core.model.effects import Step, patch, step
from affidavit.core.model.pods import Pod
from affidavit.core.model.proposals import IndexedProposal
from affidavit.core.state.system import SystemState

MAX_MEMBERS = 100
"""Under half of a system's holds, so that one batch can be prepared while another runs."""
_MAX_CHANGES = 2000
"""However their results fall, they then fit in one termination message."""
_MAX_PASSWORDS = 4
_MAX_BYTES = 768 * 1024
_WAIT_FOR_MEMBERS = 10.0


class Gathering:
    """The members of a Job that this pass is about to ask for."""

    def __init__(self, leader: IndexedProposal, types: Types) -> None:
        self.members: list[IndexedProposal] = []
        self._types = types
        self._changes = self._size = self._secrets = 0
        self.add(leader)

    @property
    def full(self) -> bool:
        return len(self.members) >= MAX_MEMBERS or self._changes >= _MAX_CHANGES or self._size >= _MAX_BYTES

    def takes(self, proposal: IndexedProposal) -> bool:
        return (
            not self.full
            and proposal.spec.runner == self.members[0].spec.runner
            and self._changes + len(proposal.changes) <= _MAX_CHANGES
            and self._secrets + self._room_for_secret(proposal) <= _MAX_PASSWORDS
            and self._size + _size(proposal) <= _MAX_BYTES
        )

    def add(self, proposal: IndexedProposal) -> None:
        self.members.append(proposal)
        self._changes += len(proposal.changes)
        self._secrets += self._room_for_secret(proposal)
        self._size += _size(proposal)

    def _room_for_secret(self, proposal: IndexedProposal) -> int:
        """In passwords. A secret of unknown length may need the whole report."""
        sealed = (self._types.get(each.type) for each in proposal.spec.changes if each.sealed)
        return max((1 if kind and kind.short_secret else _MAX_PASSWORDS for kind in sealed), default=0)


def _size(proposal: IndexedProposal) -> int:
    return len(proposal.frozen.encode())


def lift_gate(state: SystemState, proposal: IndexedProposal, pod: Pod, clock: Clock) -> list[Step]:
    """Once every member has its record, or has dropped out. One that cannot be written to is not waited for long."""
    assert proposal.spec.runner is not None
    committed: dict[int, float] = {}
    awaited = False
    for position, (name, seat) in enumerate((pod.members or {proposal.name: proposal.seat}).items()):
        if (member := state.proposals.get(name)) is None or member.seat != seat or member.outcome:
            continue
        execution = member.status.execution
        if execution and execution.pod_uid == pod.meta.uid and member.record:
            committed[position] = member.started_at or 0
        else:
            awaited |= execution is None or execution.pod_uid == pod.meta.uid
    start_timeout = parse_duration(proposal.spec.runner.start_timeout)
    patience = min(_WAIT_FOR_MEMBERS, start_timeout / 3)
    if not committed or (awaited and not clock.reached(max(committed.values()) + patience)):
        return []
    stamp = {
        names.POD_UID: pod.meta.uid,
        names.START_BY: format_time(min(committed.values()) + start_timeout),
        names.COMMITTED_MEMBERS: pack_positions(committed),
    }
    stamp |= {names.REPORT_BYTES: str(pod.report_bytes)} if pod.report_bytes < MAX_REPORT_BYTES else {}
    others = [gate for gate in pod.gates if gate["name"] != names.RUNNER_GATE]
    lift = {"metadata": {"annotations": stamp}, "spec": {"schedulingGates": others or None}}
    return [step(patch("Pod", pod.meta, lift))]

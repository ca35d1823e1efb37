"""Resources under another id than the approved one: the system respelled it, or someone renamed it."""

from collections.abc import Iterator

from affidavit.api.record import hash_uid
from affidavit.contract.identity import Key, type_of
from affidavit.core.model.agenda import WorkItem
from affidavit.core.model.inventory import Inventory
from affidavit.core.model.proposals import IndexedProposal
from affidavit.core.state import history
from affidavit.core.state.indexes import ProposalIndex
from affidavit.core.state.system import SystemState


def _inventories(state: SystemState, proposal: IndexedProposal) -> Iterator[Inventory]:
    """The last reads of the sources that the Proposal trusts, however old. They say where to look, not what is so."""
    for name in history.trusted(state, proposal).sources:
        if (each := state.evidence.inventories.get(name)) and each.read and each.read.target == proposal.target:
            yield each


def renamed(state: SystemState, proposal: IndexedProposal, key: Key) -> list[Key]:
    """The other ids under which a source last saw the uid that the Proposal recorded."""
    places = sorted({place for each in _holders(state, proposal, key) if key not in each for place in each})
    return [] if places and _removed_in_place(state, proposal, key) else places


def _removed_in_place(state: SystemState, proposal: IndexedProposal, key: Key) -> bool:
    """A read showed the uid under this very id, and a runner removed it there. What still has it is something else."""
    later = (each for each in state.proposals.on(key) if each.moment > proposal.moment and each.result(key) == "Made")
    changes = (each.changes[key] for each in later)
    removed = [each.uid for each in changes if each.operation == "Delete" and each.uid and not each.precaution]
    return proposal.uids[key] in (*removed, *map(hash_uid, removed))


def shares_uid(state: SystemState, proposal: IndexedProposal, key: Key) -> bool:
    """Whether a source last saw the recorded uid under any other id, be that a rename or not."""
    return any(place != key for each in _holders(state, proposal, key) for place in each)


def _holders(state: SystemState, proposal: IndexedProposal, key: Key) -> list[tuple[Key, ...]]:
    uid, hashed = proposal.uids.get(key), bool(proposal.record and proposal.record.uid_hashes)
    return [each.find(type_of(key), uid, hashed=hashed) for each in _inventories(state, proposal)] if uid else []


def lookalikes(state: SystemState, proposal: IndexedProposal, key: Key) -> list[Key]:
    """What the system might take this id to mean, such as Bob for bob."""
    if not state.may_respell(type_of(key)):
        return []
    return sorted({other for each in _inventories(state, proposal) for other in each.lookalikes(key)})


def standing_already(state: SystemState, proposal: IndexedProposal) -> set[Key]:
    """Before the runner starts: the creates that have a lookalike, or may have. An undo must never take that one."""
    creates = {key for key, change in proposal.changes.items() if change.operation == "Create"}
    if not (reads := [each.read for each in _inventories(state, proposal) if each.read]):
        return creates
    respelled = (key for key in creates if state.may_respell(type_of(key)))
    return {key for key in respelled if lookalikes(state, proposal, key) or all(read.gap(key) for read in reads)}


def made_as(state: SystemState, proposal: IndexedProposal, key: Key) -> Key | None:
    """After a create that no read shows: the lookalike that came with it, and so is what it made."""
    if key in proposal.had_lookalike:
        return None
    new = (each for each in lookalikes(state, proposal, key) if not _created_meanwhile(state.proposals, proposal, each))
    return next(new, None)


def _created_meanwhile(proposals: ProposalIndex, proposal: IndexedProposal, key: Key) -> bool:
    creates = (each for each in proposals.on(key) if each.changes[key].operation == "Create" and each.made(key))
    return any(each.busy or (each.final_at or 0) >= proposal.moment for each in creates)


def kept_as(state: SystemState, key: Key, item: WorkItem) -> Key | None:
    """The spelling that the system keeps in place of this one. Creating it again would get nowhere."""
    tried = (each for each in reversed(state.proposals.on(key)) if each.changes[key].operation == "Create")
    last = next((each for each in tried if each.outcome and each.started_at), None)
    if last is None or key not in last.unconverged:
        return None
    state.agenda.awaiting_read.add(item)  # another spelling may come or go, which is no change to this id
    found = lookalikes(state, last, key)
    if last.other_ids.get(key) in found:
        return last.other_ids[key]
    accepted = last.succeeded or last.result(key) in ("Made", "Found")
    return found[0] if found and accepted else None

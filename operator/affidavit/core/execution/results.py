"""What came of each change: what the runner says, and what a read after it shows.

A read that lacks a change does not prove that it was not made: the system may have respelled the id, or someone may
have renamed the resource since. So a change starts no term only if the runner says so too.
"""

from contextlib import suppress
from typing import get_args

from affidavit.api.base import Json
from affidavit.api.proposal import Result
from affidavit.api.record import pack_ids, pack_uids
from affidavit.contract.changes import Change
from affidavit.contract.identity import Key, type_of
from affidavit.contract.running import Report
from affidavit.contract.sealing import is_sealed
from affidavit.contract.types import ResourceType
from affidavit.core.model.evidence import Observed, TrustedRead, Unknown, View
from affidavit.core.model.inventory import Inventory
from affidavit.core.model.proposals import IndexedProposal
from affidavit.core.planning.undo_runners import undo_runner
from affidavit.core.state import spelling
from affidavit.core.state.system import SystemState


def of_report(proposal: IndexedProposal, report: Report) -> Json:
    """What the Execution keeps of it. Whatever is garbled or left out is unknown."""
    said: dict[Key, Result] = {}
    for result, packed in report.packed_results.items():
        with suppress(ValueError):
            said |= dict.fromkeys(proposal.keys_at(packed), result)
    if report.results:
        by_key = ((key, report.results.get(change.idempotency_key(key))) for key, change in proposal.changes.items())
        said |= {key: result for key, result in by_key if result}
    refused = report.answered and not report.operations and report.failed + report.skipped >= len(proposal.changes)
    if refused and not (report.applied or report.results or report.packed_results):
        said = dict.fromkeys(proposal.changes, "NotMade")
    told = (result for result in get_args(Result) if result != "Unknown" and result in said.values())
    return {
        "results": {result: proposal.packed({key for key in said if said[key] == result}) for result in told},
        "sealed_secret": report.sealed_secret if is_sealed(report.sealed_secret or "") else None,
        "uids": {str(position): uid for position, uid in report.uids.items()},
    }


def outcome(state: SystemState, proposal: IndexedProposal, view: View, source: TrustedRead, *, sure: bool) -> Json:
    """What to add to the record; nothing if the read may still be showing old values."""
    alone, execution = view.only([source]), proposal.status.execution
    types = undo_runner(state, proposal)[1]
    unconverged: set[Key] = set()
    unseen: set[Key] = set()
    void: set[Key] = set()
    uids, other_ids = [], []
    for position, (key, change) in enumerate(proposal.changes.items()):
        seen, kind, result = alone.existence(key), types.get(type_of(key)), proposal.result(key)
        shown = _shown(alone, key, change, seen, kind)
        if not shown and not sure:
            return {}
        missing = change.operation == "Create" and not (isinstance(seen, Observed) and seen.item)
        other = spelling.made_as(state, proposal, key) if missing and result != "Found" else None
        if not shown or _unfinished(proposal, key, kind):
            unconverged.add(key)
        stood_there = result == "Found" and (change.timed or not shown)
        if stood_there or (result == "NotMade" and shown is False and not other):
            void.add(key)
        elif missing and result != "NotMade" and key not in source.inventory.twins:
            unseen.add(key)
        told = execution.uids.get(str(position)) if execution and proposal.target == proposal.spec.target else None
        uids.append(_uid(source.inventory, other or key, told) if change.timed else None)
        other_ids.append(other)
    return pack_uids(uids) | {
        "outcome": "Unconverged" if unconverged else "Verified",
        "outcome_read": source.read.reference,
        "results": execution.results if execution else {},
        "unconverged": proposal.packed(unconverged),
        "unseen": proposal.packed(unseen),
        "void": proposal.packed(void),
        "other_ids": pack_ids(other_ids),
    }


def _shown(view: View, key: Key, change: Change, seen: Observed | Unknown, kind: ResourceType | None) -> bool | None:
    """True if the read shows the change as made, False if it shows no trace of it, and otherwise None."""
    if isinstance(seen, Unknown) or kind is None:
        return None
    if change.operation == "Delete":
        return seen.item is None
    if seen.item is None:
        return False if change.operation == "Create" else change.precaution or None
    compared = [name for name in change.after if name in kind.fields and not kind.fields[name].write_only]
    if any(isinstance(view.value(key, kind, name, change.after[name]), Unknown) for name in compared):
        return None
    observed = dict(seen.item.fields)
    if kind.shows(observed, change.after, change.before):
        return True
    return False if change.before and kind.shows(observed, change.before, change.after) else None


def _unfinished(proposal: IndexedProposal, key: Key, kind: ResourceType | None) -> bool:
    """No read shows sessions, a new password, or an id under an unknown spelling. There the runner's word is needed."""
    if proposal.action != "Expire":
        execution, change = proposal.status.execution, proposal.changes[key]
        return change.sealed and change.operation == "Update" and not (execution and execution.sealed_secret)
    needs_its_word = proposal.changes[key].precaution or bool(kind and kind.ends_sessions)
    return proposal.result(key) == "InUse" or (needs_its_word and not proposal.says_done(key))


def _uid(inventory: Inventory, key: Key, told: str | None) -> str | None:
    """The runner's word comes first: the resource may have been renamed before the read, and its name taken."""
    item = inventory.items.get(key) if key not in inventory.twins else None
    if told and (item is None or (item.uid != told and inventory.find(type_of(key), told))):
        return told
    # A term would follow a uid that others have too, and take back what stood before it.
    return item.uid if item and item.uid and len(inventory.find(type_of(key), item.uid)) == 1 else None

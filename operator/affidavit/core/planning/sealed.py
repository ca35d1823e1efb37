"""What is special about a DesiredState that is derived from an AccessRequest: its secret, and being granted once."""

from dataclasses import replace

from affidavit.api.origin import Origin
from affidavit.contract.changes import Change
from affidavit.contract.identity import Key, key_of, show, type_of
from affidavit.core.model.comparison import Comparison, PlannedChange
from affidavit.core.model.conditions import Why
from affidavit.core.model.desired_states import IndexedDesiredState
from affidavit.core.model.evidence import Observed
from affidavit.core.model.proposals import IndexedProposal
from affidavit.core.state import terms
from affidavit.core.state.system import SystemState

REFUSALS = ("Restored", "LoginTaken", "SecretLost")

_RESTORED = Why("Restored", "its request came back from a backup, and grants nothing again; make a new request")
_ASK_AGAIN = "withdraw the request and ask again"


def amend(state: SystemState, desired: IndexedDesiredState, origin: Origin, comparison: Comparison) -> None:
    if origin.sealed and not desired.problems:
        key = key_of(origin.sealed.type, origin.sealed.id)
        for planned in comparison.changes:
            if (planned.key, planned.change.operation) == (key, "Create"):
                planned.change = replace(planned.change, sealed=True)
        if key not in comparison.lapsed and not state.proposals.changing(key):
            _check_existing(state, desired, key, comparison)
    if state.system and state.system.metadata.uid != origin.system_uid:
        for planned in comparison.changes:
            planned.blocked = _RESTORED


def secret_of(state: SystemState, desired: IndexedDesiredState) -> str | None:
    """The latest. It stays in the status when its Proposal is deleted."""
    last = _last_sealing(state, desired)
    execution = last and last.status.execution
    return execution.sealed_secret if execution else desired.obj.status.sealed_secret


def _last_sealing(state: SystemState, desired: IndexedDesiredState) -> IndexedProposal | None:
    if not (desired.obj.spec.request and (sealed := desired.obj.spec.request.sealed)):
        return None
    key = key_of(sealed.type, sealed.id)
    return next((each for each in reversed(_own(state, desired, key)) if each.changes[key].sealed), None)


def _own(state: SystemState, desired: IndexedDesiredState, key: Key) -> list[IndexedProposal]:
    return [each for each in state.proposals.on(key) if each.made(key) and terms.owns(state, desired, each)]


def _check_existing(state: SystemState, desired: IndexedDesiredState, key: Key, comparison: Comparison) -> None:
    policies = state.boundaries.owners(key).existence
    seen = state.evidence.views[policies[0].name].existence(key) if policies else None
    if not isinstance(seen, Observed) or seen.item is None or key in comparison.undecided:
        return
    made = {each.uids.get(key) for each in _own(state, desired, key) if each.changes[key].timed}
    if not (seen.item.uid in made or None in made):
        # Its password is somebody else's, who would get all that the request is granted.
        refusal = Why("LoginTaken", f"{show(key)} exists, and this request did not create it; {_ASK_AGAIN}")
        for planned in comparison.changes:
            planned.blocked = refusal
    elif not _lacks_secret(_last_sealing(state, desired)):
        return
    elif state.types[type_of(key)].reseals and seen.item.uid in made:
        refusal = None
    else:
        refusal = Why("SecretLost", f"the runner's report has no sealed secret for {show(key)}; {_ASK_AGAIN}")
    anew = Change("Update", uid=seen.item.uid, sealed=True)
    others = [each for each in comparison.changes if each.key == key]
    # Only the runner can tell whether a login whose report was lost is the request's own. Until then it gets nothing.
    for planned in (each for each in comparison.changes if each.key != key and each.change.operation == "Create"):
        planned.blocked = planned.blocked or refusal or Why("Dependency", f"{show(key)} needs a new secret first")
    comparison.changes += [] if others else [PlannedChange(key, policies[0], "update", anew, seen.read, refusal)]
    comparison.unconfirmed = True


def _lacks_secret(last: IndexedProposal | None) -> bool:
    """A restore drops the secret with the status, and the requester has it already."""
    return bool(last and last.status.execution and not last.status.execution.sealed_secret)

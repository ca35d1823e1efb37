"""All that an offboarding would take, found by judging the namespace as it would be afterwards."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from affidavit.api import names
from affidavit.api.base import Json
from affidavit.api.times import format_time
from affidavit.contract.identity import Key, id_of, type_of
from affidavit.contract.suggesting import some, suggestion
from affidavit.core.model.agenda import Clock
from affidavit.core.model.desired_states import IndexedDesiredState
from affidavit.core.state import terms
from affidavit.core.state.system import SystemState
from affidavit.service.cluster import Cluster, store_of
from affidavit.service.diff.preview import applied
from affidavit.service.errors import Refused, ServiceError
from affidavit.service.offboarding import revoking


class Leaver(NamedTuple):
    user: str | None
    identity: Mapping[str, str]


class Withdrawal(NamedTuple):
    desired: IndexedDesiredState
    patch: Json | None
    """For one that also has entries with no end. Deleting it would leave those to be pruned."""

    @property
    def what(self) -> str:
        if origin := self.desired.obj.spec.request:
            return f"delete AccessRequest {origin.namespace}/{origin.name}"
        name = f"DesiredState {self.desired.name}"
        return f"end the timed entries of {name}, which makes you its requester" if self.patch else f"delete {name}"


class Taken(NamedTuple):
    system: str
    key: Key
    how: str


@dataclass
class Plan:
    leaver: Leaver
    systems: list[str] = field(default_factory=list)
    policies: list[Json] = field(default_factory=list)
    withdrawals: list[Withdrawal] = field(default_factory=list)
    taken: list[Taken] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    granting: set[str] = field(default_factory=set)
    """The Proposals of the DesiredStates that are withdrawn."""
    ended_before: set[str] = field(default_factory=set)
    """Proposals whose failure says nothing of this attempt."""


def plan(cluster: Cluster, leaver: Leaver, system: str | None = None) -> Plan:
    """It only reads."""
    stored, now = cluster.snapshot(system), time.time()
    states = [each for _, each in sorted(store_of(cluster.namespace, stored, now).systems.items()) if _is_used(each)]
    if not states:
        raise ServiceError(
            f"there is no ExternalSystem {f'{system} ' if system else ''}in namespace {cluster.namespace}"
        )
    result = Plan(leaver, [each.name for each in states])
    if leaver.identity:
        result.policies = [revoking.policy(each, leaver.identity) for each in _with_id(states, leaver.identity)]
    if leaver.user:
        caller = cluster.caller()
        asked = [desired for state in states for desired in asked_for(state, leaver.user, Clock(now))]
        result.withdrawals = [Withdrawal(each, _ending(each, caller, now)) for each in asked]
    afterwards = store_of(cluster.namespace, _afterwards(stored, result), now)
    for state in states:
        _foresee(result, state, afterwards.system(state.name), Clock(now))
    _check_spelling(result, states)
    return result


def _is_used(state: SystemState) -> bool:
    return bool(state.system or state.proposals.with_open_terms or ("ExternalSystem", state.name) in state.unreadable)


def _with_id(states: list[SystemState], identity: Mapping[str, str]) -> list[SystemState]:
    if found := [each for each in states if revoking.applies(each, identity)]:
        return found
    if unusable := next(filter(None, (each.unusable for each in states)), None):
        raise ServiceError(unusable.message)
    keys = sorted({name for state in states for kind in state.types.values() for name in kind.id_keys})
    raise ServiceError(f"--id: no type has {some(identity)} in its id; the types have {', '.join(keys)}")


def asked_for(state: SystemState, user: str, clock: Clock) -> Iterator[IndexedDesiredState]:
    """The DesiredStates through which the user has access for a time, or may yet get it."""
    for _, desired in sorted(state.desired_states.items()):
        own = (each for each in terms.own_proposals(state, desired) if each.spec.requester == user)
        has_term = any(not terms.has_ended(state, each, key, clock) for each in own for key in each.open_terms())
        if has_term or (desired.requester == user and _has_time_left(state, desired, clock)):
            yield desired


def _has_time_left(state: SystemState, desired: IndexedDesiredState, clock: Clock) -> bool:
    if desired.problems or state.problem:
        return desired.time_bound
    timed = (
        (key, claim) for key, claim in desired.intent.claims.items() if claim.expires_at or desired.intent.duration
    )
    return any(claim.present and not clock.reached(terms.claim_end(state, desired, key, claim)) for key, claim in timed)


def _ending(desired: IndexedDesiredState, caller: str, now: float) -> Json | None:
    spec = desired.obj.spec
    if spec.duration or spec.expires_at or all(entry.expires_at for entry in spec.resources):
        return None
    past = {"expiresAt": format_time(int(now - terms.RESTORE_GRACE))}  # also by an operator's clock that is behind
    entries = [each.dump() | (past if each.expires_at and each.ensure == "Present" else {}) for each in spec.resources]
    return {"metadata": {"annotations": {names.REQUESTED_BY: caller}}, "spec": {"resources": entries}}


def _afterwards(stored: list[Json], planned: Plan) -> list[Json]:
    patches = {each.desired.uid: each.patch for each in planned.withdrawals}
    kept = []
    for raw in stored:
        if raw["metadata"]["uid"] not in patches:
            kept.append(raw)
        elif patch := patches[raw["metadata"]["uid"]]:
            kept.append(raw | {"spec": raw["spec"] | patch["spec"]})
    return applied(kept, planned.policies)


def _foresee(result: Plan, before: SystemState, after: SystemState, clock: Clock) -> None:
    name = revoking.policy_name(after.name, result.leaver.identity)
    how = dict(_ended_terms(before, after, clock))
    for policy, unexpected in after.pruning.unexpected.items():
        if after.policies[policy].spec.modes.prune != "Report":
            news = unexpected.keys() - before.pruning.unexpected.get(policy, {}).keys()
            how |= dict.fromkeys(news, f"nothing claims it any more, so policy {policy} prunes it")
    if name in after.policies:
        items = revoking.observed(after, name)
        matched = {key for key in items if revoking.matches(after, name, key)}
        for key, item in items.items():
            kind = after.types.get(type_of(key))
            if key not in matched and kind and not matched.isdisjoint(kind.requires(id_of(key), dict(item.fields))):
                how[key] = "it cannot exist without what is removed"
        how |= {key: "it is removed" + _claimed_by(after, key) for key in matched}
        result.notes += [f"{after.name}: {each.message}" for each in after.evidence.views[name].unknowns.values()]
    result.taken += [Taken(after.name, key, how[key]) for key in sorted(how)]
    withdrawn = {each.desired.work_item for each in result.withdrawals}
    result.granting |= {each.name for each in before.proposals.values() if each.subject in withdrawn}
    result.ended_before |= {each.name for each in before.proposals.values() if each.ended}


def _ended_terms(before: SystemState, after: SystemState, clock: Clock) -> Iterator[tuple[Key, str]]:
    for name in sorted(before.proposals.with_open_terms):
        granting = after.proposals[name]
        for key in granting.open_terms():
            term = terms.term_status(after, granting, key, clock)
            if term.ended and not terms.has_ended(before, before.proposals[name], key, clock):
                whose = f"the term that {granting.spec.requester or 'someone'} asked for ends"
                yield key, whose if term.due else f"{whose}, but it STAYS under another term"


def _claimed_by(state: SystemState, key: Key) -> str:
    claimants = [each.name for each in state.desired_states.by_resource.get(key, ()) if each.intent.claims[key].present]
    return f", although DesiredState {some(claimants)} claims it" if claimants else ""


def _check_spelling(result: Plan, states: list[SystemState]) -> None:
    """A misspelt name must not look like a leaver who has nothing left."""
    user, identity = result.leaver
    requesters = {each.spec.requester for state in states for each in state.proposals.values()}
    requesters |= {each.requester for state in states for each in state.desired_states.values()}
    if user and user not in requesters:
        text = f"nothing here was requested by {user}{suggestion(user, filter(None, requesters))}"
        if not identity:
            raise Refused(text)
        result.notes.append(text)
    if not identity or any(revoking.policy_name(each.name, identity) in each.policies for each in states):
        return
    keys = [key for state in states for key in _named_in(state)]
    for name, value in identity.items():
        known = {found for key in keys if (found := id_of(key).get(name))}
        if value not in known:
            raise Refused(f"no source shows and nothing claims {name}={value}{suggestion(value, known)}")


def _named_in(state: SystemState) -> set[Key]:
    observed = (each.items for each in state.evidence.inventories.values())
    return set().union(*observed, state.desired_states.by_resource, state.proposals.by_resource)

"""What is left of a leaver's access, by the evidence. Nothing counts as gone until a read says so."""

import time
from collections.abc import Iterator
from typing import NamedTuple

from affidavit.contract.identity import Key, show
from affidavit.core.model.agenda import Clock, WorkItem
from affidavit.core.model.proposals import IndexedProposal
from affidavit.core.planning import expiry
from affidavit.core.planning.authority import REPORT_ONLY
from affidavit.core.planning.judging import judge
from affidavit.core.state import history
from affidavit.core.state.system import SystemState
from affidavit.service.cluster import Cluster
from affidavit.service.diff.sections import sections
from affidavit.service.offboarding import revoking
from affidavit.service.offboarding.plan import Plan, asked_for

_LOOK_EVERY = 1.0


class Remainder(NamedTuple):
    system: str
    what: str
    why: str
    stuck: bool = False
    """Waiting will not take it away."""


def wait(cluster: Cluster, plan: Plan, deadline: float) -> list[Remainder]:
    """Until nothing is left, or nothing more will go by itself."""
    while True:
        store = cluster.load(plan.systems[0] if len(plan.systems) == 1 else None)
        left = [each for name in plan.systems for each in _left(store.system(name), plan, Clock(time.time()))]
        if all(each.stuck for each in left) or time.monotonic() >= deadline:
            return left
        time.sleep(_LOOK_EVERY)


def _left(state: SystemState, plan: Plan, clock: Clock) -> Iterator[Remainder]:
    user, identity = plan.leaver
    name = revoking.policy_name(state.name, identity)
    if identity and state.unusable:
        yield Remainder(state.name, "anything", f"it cannot be looked at: {state.unusable.message}", stuck=True)
    for desired in asked_for(state, user, clock) if user else ():
        yield Remainder(state.name, f"DesiredState {desired.name}", f"{user} still asks for it")
    for _, proposal in sorted(state.proposals.items()):
        theirs = proposal.name in plan.granting or (user is not None and proposal.spec.requester == user)
        keys = {key for key in proposal.open_terms() if theirs or revoking.matches(state, name, key)}
        yield from _of_terms(state, proposal, keys, plan, clock) if keys else ()
    if name in state.policies:
        yield from _matched(state, name, plan, clock)


def _of_terms(
    state: SystemState, granting: IndexedProposal, keys: set[Key], plan: Plan, clock: Clock
) -> Iterator[Remainder]:
    found = expiry.open_terms_of(state, granting, clock)
    for key in sorted(keys if granting.busy else keys & (found.running | found.unsettled)):
        if failure := _failure(state, key, plan):
            yield Remainder(state.name, show(key), failure, stuck=True)
        else:
            why = found.waiting.message if found.waiting else f"the term of Proposal {granting.name} is not undone yet"
            yield Remainder(state.name, show(key), why, found.needs_a_person)


def _matched(state: SystemState, name: str, plan: Plan, clock: Clock) -> Iterator[Remainder]:
    item, created = WorkItem("ChangePolicy", name), state.policies[name].metadata.created
    section = next(each for each in sections(state, clock, False, item) if (each.kind, each.name) == item)
    yield from (Remainder(state.name, "anything", why, stuck=True) for why in section.problems)
    yield from (Remainder(state.name, "anything", why) for why in section.blind)
    if not section.blind and all(each.read.began < created for each in state.evidence.views[name].trusted_reads):
        yield Remainder(state.name, "anything", "no source has read the system since")
    planned = {each.key: each for each in judge(state, item, clock).changes}
    waiting = {key: each for each in state.proposals.of(item) if not each.ended for key in each.changes}
    for key, seen in sorted(revoking.observed(state, name).items()):
        if not revoking.matches(state, name, key) or state.proposals.with_term_on(key):
            continue
        blocked, what = key in planned and planned[key].blocked, show(key)
        if failure := _failure(state, key, plan):
            yield Remainder(
                state.name, what, failure + "; it cannot log in" * (seen.fields.get("login") is False), True
            )
        elif prune := waiting.get(key):
            yield Remainder(
                state.name, what, f"Proposal {prune.name} is {prune.phase or 'new'}: {prune.status.message}"
            )
        elif blocked:
            yield Remainder(state.name, what, blocked.message, blocked.reason in REPORT_ONLY)
        else:
            yield Remainder(state.name, what, "the operator has not taken it up")
    for prune in state.proposals.of(item):
        in_use = (key for key in prune.changes if prune.name not in plan.ended_before and prune.result(key) == "InUse")
        yield from (Remainder(state.name, show(key), str(history.error_about(prune, key)), True) for key in in_use)
        if prune.busy:
            yield Remainder(state.name, f"Proposal {prune.name}", f"it is {prune.phase}: {prune.status.message}")


def _failure(state: SystemState, key: Key, plan: Plan) -> str | None:
    """Why the latest attempt to take it away, since the plan was made, did not."""
    tried = [each for each in state.proposals.on(key) if each.ended and each.action in ("Prune", "Expire")]
    last = tried[-1] if tried and tried[-1].name not in plan.ended_before and not tried[-1].never_woke else None
    if last and (last.outcome == "NotStarted" or key in last.unconverged):
        return f"Proposal {last.name} failed: {history.error_about(last, key) or last.status.message}"
    return None

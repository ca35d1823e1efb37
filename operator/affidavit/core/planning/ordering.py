"""Dependencies. A change goes with what it depends on in one Proposal, or waits until that is as wanted."""

import graphlib
from dataclasses import replace

from affidavit.contract import values
from affidavit.contract.changes import Change, type_edges
from affidavit.contract.identity import Key, id_of, show, type_of
from affidavit.contract.intent import node_name
from affidavit.core.model.agenda import Clock
from affidavit.core.model.comparison import Comparison, PlannedChange
from affidavit.core.model.conditions import Why
from affidavit.core.model.desired_states import IndexedDesiredState
from affidavit.core.model.evidence import Observed
from affidavit.core.model.proposals import ProposalKey
from affidavit.core.planning.authority import REPORT_ONLY
from affidavit.core.state import claims
from affidavit.core.state.system import SystemState

Graph = dict[str, set[str]]
Whole = dict[Key, PlannedChange]
"""The creates and deletes."""


def order(state: SystemState, desired: IndexedDesiredState, comparison: Comparison, clock: Clock) -> None:
    if not comparison.changes:
        return
    whole = {each.key: each for each in comparison.changes if each.change.operation in ("Create", "Delete")}
    _wait_for_others(state, desired, whole, clock)
    edges = type_edges({key: planned.change for key, planned in whole.items()}, state.types)
    forward: Graph = {}
    for entry in desired.obj.spec.resources:
        if name := node_name(entry):
            forward.setdefault(name, set()).update(entry.depends_on)
    backward: Graph = {name: set() for name in forward}
    for name, required in forward.items():
        for each in required:
            backward[each].add(name)
    linked = any(forward.values())
    graphs = [(forward, True), (backward, False)] if linked else []
    # One kind of edge can block what the other kind leads from.
    while any([_by_type(whole, edges), *(_by_entry(desired, comparison, *each) for each in graphs)]):
        pass
    if linked:
        _name_steps(desired, comparison.changes, forward, backward)


def _block(planned: PlannedChange, what: str) -> None:
    planned.blocked, planned.proposal_key = Why("Dependency", f"it waits for {what}"), None


def _wait_for_others(state: SystemState, desired: IndexedDesiredState, whole: Whole, clock: Clock) -> None:
    """A create waits for what its type needs, if someone claims that and it is not known to be there."""
    ready: dict[Key, bool] = {}
    for key, planned in whole.items():
        if not planned.proposal_key or planned.change.operation != "Create":
            continue
        for required in state.types[type_of(key)].requires(id_of(key), planned.change.after):
            if required not in ready:
                state.agenda.watch(required, desired.work_item)
                ready[required] = required in whole or _present_or_unclaimed(state, required, clock)
            if not ready[required]:
                _block(planned, show(required))


def _present_or_unclaimed(state: SystemState, key: Key, clock: Clock) -> bool:
    claimed = key in state.desired_states.by_resource
    if not claimed or not any(claim.present for _, claim in claims.live_claims(state, key, clock)):
        return True
    policies = state.boundaries.owners(key).existence
    if not policies:
        return True
    seen = state.evidence.views[policies[0].name].existence(key)
    return isinstance(seen, Observed) and seen.item is not None and not state.proposals.changing(key)


def _by_type(whole: Whole, edges: dict[Key, list[Key]]) -> bool:
    blocked = False
    for key, earlier in edges.items():
        planned = whole[key]
        apart = next((each for each in earlier if whole[each].proposal_key != planned.proposal_key), None)
        if planned.proposal_key and apart:
            _block(planned, show(apart))
            blocked = True
    return blocked


def _by_entry(desired: IndexedDesiredState, comparison: Comparison, graph: Graph, present: bool) -> bool:
    """Follows `dependsOn` among the entries that are to be present, or against it among those to be absent."""
    entries = {key: claim.entry for key, claim in desired.intent.claims.items() if claim.present == present}
    # For each entry: the Proposals in which it, and all that it needs, will be brought about. None is no Proposal.
    goes_into: dict[str, set[ProposalKey | None]] = {name: set() for name in graph}
    unplanned = {each.key for each in comparison.differences if each.planned is None}
    for entry in filter(None, map(entries.get, comparison.undecided | comparison.lapsed | unplanned)):
        goes_into[entry].add(None)
    changes = (each for each in comparison.changes if each.change.operation != "Extend")
    mine = [(each, named) for each in changes if (named := entries.get(each.key))]
    for planned, entry in mine:
        tolerated = planned.change.operation == "Update" and planned.blocked and planned.blocked.reason in REPORT_ONLY
        if not tolerated:
            goes_into[entry].add(planned.proposal_key)
    for name in graphlib.TopologicalSorter(graph).static_order():
        goes_into[name].update(*(goes_into[each] for each in graph[name]))
    blocked = False
    for planned, entry in mine:
        own = planned.proposal_key
        if own and (apart := min((each for each in graph[entry] if goes_into[each] - {own}), default=None)):
            _block(planned, f"entry {values.brief(apart)}")
            blocked = True
    return blocked


def _name_steps(desired: IndexedDesiredState, changes: list[PlannedChange], forward: Graph, backward: Graph) -> None:
    """Tells the runner what comes first: for each entry, the nearest ones before it that have changes too."""
    stated = desired.intent.claims
    for graph, present in ((forward, True), (backward, False)):
        for key in {each.proposal_key for each in changes if each.proposal_key}:
            mine = [each for each in changes if (each.proposal_key, stated[each.key].present) == (key, present)]
            changed = {stated[each.key].entry for each in mine}
            nearest: Graph = {}
            for name in graphlib.TopologicalSorter(graph).static_order():
                nearest[name] = set().union(*({each} if each in changed else nearest[each] for each in graph[name]))
            named: dict[tuple[int, str], tuple[Change, Change]] = {}
            for planned in mine:
                if entry := stated[planned.key].entry:
                    if (id(planned.change), entry) not in named:
                        step = replace(planned.change, entry=entry, depends_on=tuple(sorted(nearest[entry])))
                        named[id(planned.change), entry] = planned.change, step
                    planned.change = named[id(planned.change), entry][1]

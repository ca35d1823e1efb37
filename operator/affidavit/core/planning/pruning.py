"""What is inside a policy's boundary, present, and claimed by nobody."""

from collections.abc import Iterable

from affidavit.api.times import parse_duration
from affidavit.contract.changes import Change
from affidavit.contract.facts import Facts
from affidavit.contract.identity import Key, id_of, type_of
from affidavit.contract.known import Known
from affidavit.core.model.agenda import Clock, WorkItem
from affidavit.core.model.comparison import PRESENT, Comparison, Difference, PlannedChange
from affidavit.core.model.conditions import Why
from affidavit.core.model.desired_states import IndexedDesiredState
from affidavit.core.model.evidence import Observed, Unknown, View
from affidavit.core.model.inventory import Inventory
from affidavit.core.model.policies import Policy, tie
from affidavit.core.model.proposals import EXISTENCE
from affidavit.core.planning.feasibility import facts_about
from affidavit.core.state import claims, history
from affidavit.core.state.claims import Standing
from affidavit.core.state.system import SystemState

_DELETE = Change("Delete")
_NO_FACTS = Facts()
_FEW_MAKERS = 16


def update_unexpected(state: SystemState, now: float) -> None:
    """Updates `state.pruning.unexpected` for the resources that were touched."""
    changed: set[str] = set()
    touched, state.pruning.prune_candidates = state.pruning.prune_candidates, set()
    touched |= _made_by_any(state, touched)
    known: dict[Facts, Known] = {}
    present = set().union(*(inventory.items.keys() & touched for inventory in state.evidence.inventories.values()))
    for key in touched:
        clock = Clock(now)
        owner = _unexpected_under(state, key, known, clock) if key in present else None
        if key not in present and key not in state.desired_states.by_resource:
            state.boundaries.forget(key)
        for name, since in state.pruning.unexpected.items():
            if name != owner and since.pop(key, None) is not None:
                changed.add(name)
        if owner:
            state.pruning.unexpected.setdefault(owner, {}).setdefault(key, now)
            changed.add(owner)
        state.pruning.timers.add(clock.until, key)
    state.pruning.unexpected = {name: since for name, since in state.pruning.unexpected.items() if since}
    for name in sorted(changed):
        state.invalidate(WorkItem("ChangePolicy", name))


def look_again_at_unclaimed(state: SystemState, inventory: Inventory) -> None:
    """Whether something made one of them can depend on a fact, such as who owns its table."""
    if any(policy.spec.modes.prune != "Ignore" for policy in state.policies.values()):
        state.pruning.prune_candidates.update(inventory.items.keys() - state.desired_states.by_resource.keys())


def _made_by_any(state: SystemState, makers: set[Key]) -> set[Key]:
    """The items that these resources may have made: those of the right type that agree with them in a few id keys."""
    starts = tuple(f"{name}\0" for name, kind in state.types.items() if kind.makes_others)
    patterns = {state.types[type_of(key)].makes(id_of(key)) for key in makers if key.startswith(starts)}
    found: set[Key] = set()
    for inventory in state.evidence.inventories.values() if patterns else ():
        rest = inventory.items.keys() - makers
        for type_name, shared in {(name, shared if len(patterns) <= _FEW_MAKERS else ()) for name, shared in patterns}:
            fitting = [key for key in rest if key.startswith(f"{type_name}\0")]
            for part in ("\0".join(pair) for pair in shared):
                fitting = [key for key in fitting if part in key]
            found.update(fitting)
    return found


def _unexpected_under(state: SystemState, key: Key, known: dict[Facts, Known], clock: Clock) -> str | None:
    policy = state.boundaries.owners(key).pruner
    claimants = state.desired_states.by_resource.get(key, ())
    if policy is None or type_of(key) not in state.types or _sheltered(state, key, claimants, policy, clock):
        return None
    view = state.evidence.views[policy.name]
    if not _is_present(view, key):
        return None
    facts = source.inventory.facts if (source := facts_about(view, key)) else _NO_FACTS
    if facts not in known:
        known[facts] = Known(facts, claimed=state.desired_states.by_resource)
    makers = state.types[type_of(key)].made_by(id_of(key), known[facts])
    return None if any(_is_wanted(state, each, policy, clock) for each in makers) else policy.name


def _is_present(view: View, key: Key) -> bool:
    seen = view.existence(key)
    return isinstance(seen, Observed) and seen.item is not None


def _is_wanted(state: SystemState, maker: Key, pruner: Policy, clock: Clock) -> bool:
    """Whether what this resource makes is wanted with it."""
    claimants = state.desired_states.by_resource.get(maker, ())
    wanting = [each for each in claimants if each.intent.claims[maker].present]
    own = state.boundaries.owners(maker).existence if wanting else ()
    # A claim that no policy has checked, or only a laxer one, must not keep access by merely being made.
    if wanting and (not own or pruner.needs_terms) and not _is_present(state.evidence.views[pruner.name], maker):
        return False
    return _sheltered(state, maker, wanting, own[0] if own else pruner, clock)


def _sheltered(
    state: SystemState, key: Key, claimants: Iterable[IndexedDesiredState], policy: Policy, clock: Clock
) -> bool:
    for desired in claimants if policy.claims_shelter else ():
        if claims.standing(state, desired, key, desired.intent.claims[key], clock) is Standing.LIVE:
            return True
    return any(EXISTENCE in each.aspects(key) for each in state.proposals.with_term_on(key))


def unexpected(state: SystemState, policy: Policy, clock: Clock) -> Comparison:
    """A difference for each unexpected resource under a policy, and a delete unless something is against it."""
    pruner = _Pruner(state, policy, clock)
    for key in sorted(pruner.unexpected_since):
        pruner.compare(key)
    return pruner.result


class _Pruner:
    def __init__(self, state: SystemState, policy: Policy, clock: Clock) -> None:
        self.state, self.policy, self.clock = state, policy, clock
        self.item, self.view = WorkItem("ChangePolicy", policy.name), state.evidence.views[policy.name]
        self.unexpected_since = state.pruning.unexpected.get(policy.name, {})
        unstarted = [each for each in state.proposals.of(self.item) if each.started_at is None]
        waiting = (each for each in unstarted if each.outcome is None and not state.is_foreign(each))
        self.proposed = {key for each in waiting for key in each.changes}
        # Of several denials of one resource, a restart must name the same one.
        denials = [each for each in unstarted if each.outcome == "Denied"]
        all_unexpected = self.unexpected_since.keys()
        denials.sort(key=lambda each: (each.changes.keys() == all_unexpected, each.ended_at, each.name))
        self.denied = {key: each for each in denials for key in each.changes}
        asked_about = (*self.proposed, *self.denied)
        self.result = Comparison(undecided={k for k in asked_about if isinstance(self.view.existence(k), Unknown)})

    def compare(self, key: Key) -> None:
        later = history.later_view(self.state, self.view, self.state.proposals.on(key), self.item, self.clock)
        seen = (later or self.view).existence(key)
        if isinstance(seen, Unknown) or seen.item is None or self._an_invalid_entry_may_claim(key):
            return
        if clash := tie(self.state.boundaries.owners(key).existence):
            self.result.differences.append(Difference(key, "Conflict", None, None, PRESENT, seen.read, clash))
            return
        if unsettled := history.being_changed(self.state.proposals, key) or (None if later else history.AWAITING_READ):
            self.result.undecided.add(key)
        blocked = unsettled or self._an_unreadable_object_may_claim() or self._too_soon(key)
        uid = seen.item.uid if self.state.types[type_of(key)].binds_uid else None
        change = Change("Delete", uid=uid) if uid else _DELETE
        self.result.changes.append(planned := PlannedChange(key, self.policy, "prune", change, seen.read, blocked))
        self.result.differences.append(Difference(key, "Unexpected", observed=PRESENT, read=seen.read, planned=planned))

    def _an_invalid_entry_may_claim(self, key: Key) -> bool:
        invalid = self.state.desired_states.with_unclear_entries.values() if self.policy.claims_shelter else ()
        return any(entry.covers(type_of(key), id_of(key)) for each in invalid for entry in each.unclear_entries)

    def _an_unreadable_object_may_claim(self) -> Why | None:
        if self.policy.spec.revoke:
            return None
        found = next((each for each in self.state.unreadable if each[0] in ("DesiredState", "Proposal")), None)
        return found and Why("Unreadable", f"{found[1]} cannot be read, and may claim it", found)

    def _too_soon(self, key: Key) -> Why | None:
        """A restart forgets since when it is unexpected, which must not void a Prune that waits for approval."""
        patience = self.policy.spec.prune_after
        if key in self.proposed or self.clock.reached(self.unexpected_since[key] + parse_duration(patience)):
            return None
        if denial := self.denied.get(key):
            return Why("Denied", f"Proposal {denial.name} was denied", denial.work_item)
        return Why("PruneAfter", f"it must stay unexpected for {patience} first")

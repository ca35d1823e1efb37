"""Whether a step of a path is declared, temporary or unmanaged."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from typing import Literal, NamedTuple

from affidavit.api.record import hash_uid
from affidavit.contract.access import Basis, Listing, Step
from affidavit.contract.identity import Key, id_of, key_of, type_of
from affidavit.core.model.agenda import Clock
from affidavit.core.model.desired_states import IndexedDesiredState
from affidavit.core.model.proposals import EXISTENCE, IndexedProposal
from affidavit.core.state import claims, terms
from affidavit.core.state.claims import Standing as InTime
from affidavit.core.state.system import SystemState

State = Literal["declared", "temporary", "unmanaged", "unknown"]


class Standing(NamedTuple):
    state: State
    desired_state: str | None = None
    proposal: str | None = None
    until: float | None = None
    approvers: tuple[str, ...] = ()
    policy: str | None = None
    """Of a term: the policy under which it began. It is the only authority of a term without approvers."""
    note: str | None = None


class Person(NamedTuple):
    requester: str
    request: str
    offer: str


UNMANAGED = Standing("unmanaged")


def of_path(steps: Iterable[Standing | None]) -> Standing:
    """A path ends with the first of its terms. Otherwise it is declared only if all of it is."""
    order = "temporary", "unknown", "unmanaged", "declared"
    return min(filter(None, steps), key=lambda each: (order.index(each.state), each.until or 0), default=UNMANAGED)


def renamed(state: SystemState, items: Listing) -> dict[Key, Key]:
    """For what a term gave and has another id now, such as a grant on a renamed table: the id that was approved."""
    granting = [state.proposals[name] for name in sorted(state.proposals.with_open_terms)]
    found = {other: key for each in granting for key, other in each.other_ids.items()}
    approved = {(type_of(key), uid): key for each in granting for key, uid in each.uids.items() if uid}
    hashed = any(each.record and each.record.uid_hashes for each in granting)
    for type_name in {type_name for type_name, _ in approved}:
        for item in items.of(type_name):
            uid = item.get("uid", "")
            key = approved.get((type_name, uid)) or (hashed and approved.get((type_name, hash_uid(uid))))
            if key and id_of(key) != item["id"]:
                with suppress(ValueError):
                    found[key_of(type_name, item["id"])] = key
    return found


class Standings:
    def __init__(
        self, state: SystemState, now: float, renamed: Mapping[Key, Key], unlisted: Collection[str] = ()
    ) -> None:
        """`unlisted` has the kinds that the caller may not list."""
        self._state, self._clock, self._unlisted = state, Clock(now), unlisted
        self._known: dict[Basis, Standing] = {}
        self._renamed = renamed
        asked = ((each.spec.requester, each.spec.request) for each in state.proposals.values() if each.attempted)
        self._people = {
            origin.login: Person(requester, f"{origin.namespace}/{origin.name}", origin.offer)
            for requester, origin in asked
            if requester and origin and origin.login
        }
        self._blind = [f"you cannot list {kind}s" for kind in unlisted if kind in ("DesiredState", "Proposal")]
        unreadable = sorted(each for each in state.unreadable if each[0] in ("DesiredState", "Proposal"))
        self._blind += [f"{kind} {name} cannot be read" for kind, name in unreadable]

    def person(self, role: str) -> Person | None:
        """Who has the password of a login that was made for a request."""
        return self._people.get(role)

    def of(self, step: Step) -> Standing | None:
        """None for a rule of the system itself."""
        if step.bases is None:
            return None
        for basis in step.bases:
            if basis not in self._known:
                self._known[basis] = self._term(basis) or self._claim(basis) or self._unclaimed(basis.key)
        order = "temporary", "declared", "unknown", "unmanaged"
        return min(
            (self._known[each] for each in step.bases), key=lambda each: order.index(each.state), default=UNMANAGED
        )

    def _term(self, basis: Basis) -> Standing | None:
        keys = (basis.key, self._renamed.get(basis.key)) if basis.ends_with_term else ()
        running = [
            (self._end(proposal, key), proposal)
            for key in filter(None, keys)
            for proposal in self._state.proposals.with_term_on(key)
            if not proposal.aspects(key).isdisjoint((EXISTENCE, basis.field))
            and not terms.term_status(self._state, proposal, key, self._clock).passed_on
        ]
        if not running:
            return None
        end, last = max(running, key=lambda each: each[0])
        asked, approvers = last.spec.desired_state_ref, tuple(last.record.approvers if last.record else ())
        note = "its term is over, and it is not yet seen to be gone" if end <= self._clock.now else None
        return Standing("temporary", asked.name if asked else None, last.name, end, approvers, last.policy, note)

    def _end(self, proposal: IndexedProposal, key: Key) -> float:
        # To the core, a DesiredState that is not there was deleted, which ends its terms.
        if "DesiredState" in self._unlisted:
            return proposal.recorded_end(key)
        end = terms.term_end(self._state, proposal, key)
        return min(proposal.recorded_end(key), self._clock.now) if end <= proposal.moment else end

    def _claim(self, basis: Basis) -> Standing | None:
        found = []
        for desired in self._state.desired_states.by_resource.get(basis.key, ()):
            claim = desired.intent.claims[basis.key]
            wanted = claim.present and (basis.field is None or claim.fields.get(basis.field) is True)
            if wanted and claims.standing(self._state, desired, basis.key, claim, self._clock) is InTime.LIVE:
                found.append((claim.expires_at is not None or desired.intent.duration is not None, desired.name))
        if not found:
            return None
        timed, name = min(found)
        if not timed:
            return Standing("declared", name)
        if "Proposal" in self._unlisted:
            return Standing("unknown", name, note="it is wanted for a time, and you cannot list Proposals")
        return Standing("declared", name, note="it is wanted for a time, but no term will take it back")

    def _unclaimed(self, key: Key) -> Standing:
        if self._blind:
            return Standing("unknown", note=self._blind[0])
        for desired in self._state.desired_states.with_unclear_entries.values():
            if _may_mean(desired, key):
                return Standing("unknown", desired.name, note="it is invalid, and may mean this")
        for desired, claim in claims.live_claims(self._state, key, self._clock):
            if not claim.present:
                return Standing("unmanaged", note=f"DesiredState {desired.name} wants it absent")
        return UNMANAGED


def _may_mean(desired: IndexedDesiredState, key: Key) -> bool:
    return any(entry.covers(type_of(key), id_of(key)) for entry in desired.unclear_entries)

"""What a source's facts say against a claim: it cannot be met, it is met without a resource, or it is misspelt."""

from functools import partial
from typing import NamedTuple

from affidavit.api.base import Json
from affidavit.contract.facts import Facts
from affidavit.contract.identity import Key, id_of, show, type_of
from affidavit.contract.known import Known
from affidavit.core.model.agenda import Clock
from affidavit.core.model.conditions import Why
from affidavit.core.model.desired_states import IndexedDesiredState
from affidavit.core.model.evidence import Observed, TrustedRead, View
from affidavit.core.model.inventory import Read
from affidavit.core.state import claims, history
from affidavit.core.state.system import SystemState

IMPOSSIBLE = "Impossible"

_CONFIRM_WITHIN = 10.0


def facts_about(view: View, key: Key) -> TrustedRead | None:
    """The first source that has facts. Of several, one that covers the resource comes first."""
    telling = [each for each in view.trusted_reads if each.inventory.facts and each.read.target]
    if len(telling) > 1:
        telling.sort(key=lambda each: each.read.gap(key) is not None)
    return telling[0] if telling else None


class _Asked(NamedTuple):
    source: TrustedRead
    known: Known


class Feasibility:
    """For the claims of one DesiredState. Evidence without facts says nothing against any."""

    def __init__(self, state: SystemState, desired: IndexedDesiredState, clock: Clock) -> None:
        self.state, self.desired, self.clock = state, desired, clock
        self._asked: dict[Facts, _Asked] = {}

    def obstacle(self, key: Key, fields: Json, view: View) -> Why | None:
        """Why the resource cannot be made to exist with these fields."""
        if (asked := self._ask(view, key)) is None:
            return None
        cause = self.state.types[type_of(key)].obstacle(id_of(key), fields, asked.known)
        return self._refusal(IMPOSSIBLE, cause, asked.source) if cause else None

    def is_inherent(self, key: Key, view: View) -> bool:
        asked = self._ask(view, key)
        return bool(asked and self.state.types[type_of(key)].inherent(id_of(key), asked.known))

    def still_there(self, key: Key, view: View) -> Why | None:
        """Why it proves nothing that the resource is absent, for a claim that wants it so."""
        if (asked := self._ask(view, key)) is None:
            return None
        kind, identity, known = self.state.types[type_of(key)], id_of(key), asked.known
        if cause := kind.inherent(identity, known):
            return self._refusal(IMPOSSIBLE, f"{cause}, and no change here can take that away", asked.source)
        if any(each.made(key) for each in self.state.proposals.on(key)):
            return None  # this very id was real
        for other in kind.other_meanings(identity, known):
            self._watch(other)
            if other not in self.desired.intent.claims and self._stands(other, view, known):
                cause = kind.obstacle(identity, {}, known) or "Nothing has this id."
                return self._refusal("Respelled", f"{cause} Still present: {show(other)}", asked.source)
        return None

    def _stands(self, key: Key, view: View, known: Known) -> bool:
        seen = view.existence(key)
        present = isinstance(seen, Observed) and seen.item is not None
        return present or bool(self.state.types[type_of(key)].inherent(id_of(key), known))

    def _refusal(self, reason: str, cause: str, source: TrustedRead) -> Why:
        """People make a table and claim it at once. So a new claim is refused only by a read that began after it."""
        since = self.desired.edited_at
        if not since or _began_after(source.read, since) or self.clock.reached(since + _CONFIRM_WITHIN):
            return Why(reason, cause)
        self.state.evidence.want_read(since, self.clock)
        self.state.agenda.awaiting_read.add(self.desired.work_item)
        return Why("Confirming", cause)

    def _ask(self, view: View, key: Key) -> _Asked | None:
        if (source := facts_about(view, key)) is None:
            return None
        if (facts := source.inventory.facts) not in self._asked:
            wanted = partial(_will_be_made, self.state, self.clock)
            known = Known(facts, source.read.version, self.state.desired_states.by_resource, wanted, self._watch)
            self._asked[facts] = _Asked(source, known)
        return self._asked[facts]

    def _watch(self, key: Key) -> None:
        self.state.agenda.watch(key, self.desired.work_item)


def _began_after(read: Read, moment: float) -> bool:
    """A source's clock may be off. That only makes a refusal come early, and the next read lifts it."""
    return read.began > moment or read.answers(history.milliseconds(moment))


def _will_be_made(state: SystemState, clock: Clock, key: Key) -> bool:
    if key not in state.desired_states.by_resource or not state.boundaries.owners(key).existence:
        return False
    return any(claim.present for _, claim in claims.live_claims(state, key, clock))

"""What the decisions on one namespace's Offers, and on the requests for them, can look up."""

import hashlib
import re

from affidavit.api.desired import DesiredState
from affidavit.api.offer import Offer
from affidavit.api.request import AccessRequest
from affidavit.contract import offer_checks
from affidavit.contract.types import Types
from affidavit.core.model.agenda import Clock
from affidavit.core.model.conditions import Why
from affidavit.core.model.effects import Fetch, LiveRead, Step
from affidavit.core.state.store import Store
from affidavit.core.state.system import SystemState

_GUARD_COUNTS_FOR = 5.0
_READ_COUNTS_FOR = 10.0


def derived_name(request: AccessRequest) -> str:
    stem = re.sub("[^a-z0-9]+", "-", request.metadata.name)[:41].strip("-")
    digest = hashlib.sha256(f"{request.metadata.namespace}/{request.first_uid}".encode()).hexdigest()
    return f"{stem}--request-{digest[:12]}"


class Desk:
    def __init__(self, store: Store, state: SystemState) -> None:
        self.namespace, self.requests, self.settings = store.namespace, state.requests, state.settings
        self.index = store.namespace.self_service
        self._store = store

    def serves(self, request: AccessRequest) -> bool:
        """One for an Offer that this release does not serve is filed under its own namespace, to be told so."""
        return request.offer_namespace == self.namespace.name and self.namespace.is_workspace

    def system(self, name: str) -> SystemState | None:
        found = self._store.systems.get(name)
        return found if found and found.system else None

    def desired(self, name: str) -> DesiredState | None:
        known = self._store.known["DesiredState"].get(name)
        indexed = known and self._store.systems[known.system].desired_states.get(name)
        return indexed.obj if indexed else None

    def is_unreadable(self, kind: str, name: str) -> bool:
        known = self._store.known[kind].get(name)
        return known is not None and (kind, name) in self._store.systems[known.system].unreadable

    def types(self, offer: Offer) -> Types | Why:
        """Those of its system; or why nobody can ask for it."""
        name = offer.spec.system_ref.name
        if (state := self.system(name)) is None or state.system is None:
            return Why("SystemNotFound", f"spec.systemRef.name: there is no ExternalSystem {name}")
        if unusable := state.unusable:
            return unusable
        if problems := offer_checks.problems(offer.spec, state.types):
            return Why("Invalid", "; ".join(map(str, problems)))
        return state.types

    def read_first(self, kind: str, name: str, for_uid: str, clock: Clock) -> list[Step]:
        return self.requests.look_first(f"look/{for_uid}", _READ_COUNTS_FOR, clock.now, Fetch(kind, name))

    def try_guard(self, request: AccessRequest, clock: Clock) -> list[Step]:
        """No steps once it is known whether the guard holds in the request's own namespace."""
        key = f"guard/{request.metadata.namespace}"
        fresh = self.requests.done_within(key, _GUARD_COUNTS_FOR, clock.now)
        return [] if fresh else [Step(key, (LiveRead((), guard_of=request.metadata.namespace),))]

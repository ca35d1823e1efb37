"""The index of a namespace's Offers and of the requests for them, which may come from other namespaces."""

from affidavit.api.base import Json
from affidavit.api.offer import Offer
from affidavit.api.request import OVER, AccessRequest
from affidavit.core.model.agenda import WorkItem

SELF_SERVICE = "self.service"
"""The name of the state that looks after them. No ExternalSystem has a dot in its name."""
KINDS = ("Offer", "AccessRequest")


class SelfServiceIndex:
    """Each method that changes it returns what is to be decided again."""

    def __init__(self) -> None:
        self.offers: dict[str, Offer] = {}
        self.requests: dict[str, AccessRequest] = {}
        """By NAMESPACE/NAME."""
        self.derived: dict[str, str] = {}
        """By the name of a derived DesiredState: that of its request."""
        self._derived_from: dict[str, set[str]] = {}
        self.unguarded: set[str] = set()
        """The namespaces in which the guard on requests let its canary through when it was last tried."""

    def __bool__(self) -> bool:
        return bool(self.offers or self.requests or self.derived)

    def __contains__(self, item: WorkItem) -> bool:
        if item.kind == "Offer":
            return item.name in self.offers
        return item.name in (self.requests if item.kind == "AccessRequest" else self.derived)

    def put(self, name: str, raw: Json) -> list[WorkItem]:
        """Raises for an object that cannot be read."""
        if raw["kind"] == "Offer":
            old, self.offers[name] = self.offers.get(name), Offer.model_validate(raw)
            return (
                self.of_offers(name) if old is None or old.spec != self.offers[name].spec else [WorkItem("Offer", name)]
            )
        if raw["kind"] == "AccessRequest":
            self.requests[name] = AccessRequest.model_validate(raw)
            if self.requests[name].metadata.deletion_timestamp:  # another's finalizer must not keep the access
                del self.requests[name]
            return self._about(name)
        if not (origin := raw["spec"].get("request")):
            return []
        request = self.derived[name] = f"{origin['namespace']}/{origin['name']}"
        self._derived_from.setdefault(request, set()).add(name)
        return self._about(request)

    def remove(self, kind: str, name: str) -> list[WorkItem]:
        if kind == "Offer":
            return self.of_offers(name) if self.offers.pop(name, None) else []
        if kind == "AccessRequest":
            self.requests.pop(name, None)
            return self._about(name)
        if (request := self.derived.pop(name, None)) is None:
            return []
        self._derived_from[request].discard(name)
        if not self._derived_from[request]:
            del self._derived_from[request]
        return self._about(request)

    def of_offers(self, *offers: str) -> list[WorkItem]:
        """These Offers, and the requests that may still ask something of them."""
        waiting = (name for name, each in self.requests.items() if each.spec.offer_ref.name in offers and _asks(each))
        return [*(WorkItem("Offer", name) for name in offers), *(WorkItem("AccessRequest", name) for name in waiting)]

    def _about(self, request: str) -> list[WorkItem]:
        derived = (WorkItem("DesiredState", name) for name in sorted(self._derived_from.get(request, ())))
        return [WorkItem("AccessRequest", request), *derived]


def _asks(request: AccessRequest) -> bool:
    status = request.status
    return status.phase not in OVER and (status.desired_state is None or status.condition("Extended") is not None)

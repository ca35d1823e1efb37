"""The tools with which an agent finds an Offer, asks for it and gives it back."""

import time
from typing import Annotated

from pydantic import Field

from affidavit.api.request import OVER, AccessRequest
from affidavit.mcp import results
from affidavit.service import access_requests, keys, offers
from affidavit.service.cluster import Cluster
from affidavit.service.errors import NotFound, Refused

# Clients commonly give up on a call after a minute.
Seconds = Annotated[int, Field(ge=0, le=50, description="How long to wait for the outcome.")]
Name = Annotated[str, Field(description="The request's name, as request_access returned it.")]

_NEXT = {
    "Granted": "Run your command after the words in useWith. Call withdraw when you are done.",
    "Denied": "A person refused. Tell your user, and do not ask again unless they say so.",
    "Ending": "The access is being taken back. Call get_request to learn when a read confirms that.",
    "Ended": "The access is over. If you need it again, call request_access.",
    "Withdrawn": "Nothing was granted, and nothing is left to do.",
}
_NEXT_WHILE_PENDING = {
    "AwaitingApproval": "A person must approve. Tell your user the message, then call get_request with wait_seconds.",
    "Invalid": "It cannot be granted as it is. Call withdraw, and ask again with what the message allows.",
    "Failed": "The attempt to grant it failed, and may be repeated. Tell your user; call get_request to go on waiting.",
}


class Asking:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    def list_offers(
        self, namespace: Annotated[str | None, Field(description="By default, all that you can see.")] = None
    ) -> results.Offers:
        """List the access that can be asked for, with each Offer's parameters and longest duration."""
        everywhere = Cluster(self._cluster.client, self._cluster.namespace)
        found = [
            results.OfferInfo(
                offer=f"{offer.metadata.namespace}/{offer.metadata.name}",
                may_request=may_request,
                ready=offer.status.is_true("Ready"),
                **offer.spec.model_dump(include={"description", "duration", "parameters"}),
            )
            for offer, may_request in offers.offers(everywhere.within(namespace) if namespace else everywhere)
        ]
        none = "Give the namespace of the system that you need. Your user knows it."
        return results.Offers(offers=found, next="Call request_access for one that has mayRequest." if found else none)

    def request_access(
        self,
        offer: Annotated[str, Field(description="NAMESPACE/NAME, from list_offers.")],
        reason: Annotated[str, Field(min_length=1, description="Why. A person reads this before approving.")],
        parameters: Annotated[dict[str, str | list[str]] | None, Field(description="By the Offer's names.")] = None,
        duration: Annotated[str | None, Field(description="Such as 30m or 2h. By default, as the Offer says.")] = None,
        wait_seconds: Seconds = 0,
    ) -> results.Request:
        """Ask for an Offer, for a limited time. Asking for the same again returns the request that is still open."""
        cluster, ref = self._cluster, offers.offer_ref(self._cluster, offer)
        given = {"parameters": parameters or {}, "duration": duration, "justification": reason}
        body = access_requests.draft(
            cluster, ref, offers.look_up(cluster, ref), given | {"recipient": keys.recipient()}
        )
        own = (each for each in self._own() if each.status.phase in (None, "Pending", "Granted"))
        earlier = next((each for each in own if each.spec.dump() == body["spec"]), None)
        return self._awaited(earlier or access_requests.submit(cluster, body), wait_seconds)

    def get_request(self, name: Name, wait_seconds: Seconds = 0) -> results.Request:
        """Say how a request stands. With wait_seconds, return as soon as it is granted, denied or over."""
        return self._awaited(self._get(name), wait_seconds)

    def withdraw(self, name: Name, wait_seconds: Seconds = 0) -> results.Request:
        """Give access back, or take back a request of yours that still waits."""
        found = self._get(name)
        if found.requester != self._cluster.caller():
            raise Refused(f"request {name} is not yours, but {found.requester}'s; leave it to them")
        if (ending := access_requests.give_back(self._cluster, found)) is None:
            gone = {"phase": "Withdrawn", "reason": "Withdrawn", "message": "it is deleted", "blocked_by": None}
            return self._result(found).model_copy(update=gone | {"next": _NEXT["Withdrawn"]})
        return self._awaited(ending, wait_seconds)

    def _own(self) -> list[AccessRequest]:
        return access_requests.listed(self._cluster, self._cluster.caller())

    def _get(self, name: str) -> AccessRequest:
        try:
            return access_requests.get(self._cluster, name)
        except NotFound as error:
            names = ", ".join(each.metadata.name for each in self._own())
            raise NotFound(f"{error}; " + (f"yours are {names}" if names else "call request_access first")) from None

    def _awaited(self, request: AccessRequest, seconds: int) -> results.Request:
        for found in access_requests.watch(self._cluster, request, time.monotonic() + seconds) if seconds else ():
            if found is None:
                raise NotFound(f"request {request.metadata.name} was deleted; call request_access if you still need it")
            request, outcome = found, access_requests.progress(found, time.time()).outcome
            if found.status.phase in OVER or (outcome != "Requested" and found.status.phase != "Ending"):
                break
        return self._result(request)

    def _result(self, request: AccessRequest) -> results.Request:
        """Never the secret, sealed or not."""
        status, name, progress = request.status, request.metadata.name, access_requests.progress(request, time.time())
        phase = "Ending" if access_requests.is_given_back(request) else status.phase or "New"
        waiting = _NEXT_WHILE_PENDING.get(progress.outcome) or _NEXT_WHILE_PENDING.get(progress.reason)
        connect = ["affidavit", "connect", "--request", name, "-n", self._cluster.namespace, *self._cluster.flags, "--"]
        return results.Request(
            name=name,
            namespace=request.metadata.namespace,
            offer=str(request.offer),
            phase=phase,
            reason=progress.reason,
            message=progress.message,
            use_with=connect if phase == "Granted" else None,
            next=_NEXT.get(phase) or waiting or "It is under way. Call get_request with wait_seconds.",
            **status.model_dump(include={"expires_at", "login", "connection", "blocked_by"}),
        )

"""What is in the way of an Offer or an AccessRequest. It goes by the status, since a requester can read no more."""

from affidavit.api.offer import Offer
from affidavit.api.request import OVER, AccessRequest
from affidavit.service.explain import remedies
from affidavit.service.explain.remedies import Remedy
from affidavit.service.explain.trail import Trail

_ASK_AGAIN = Remedy("its requester, by withdrawing it and making a new request", ("affidavit withdraw {request}",))
_OTHERS = {
    "Approver": "an approver",
    "Releaser": "someone with the verb release on its ChangePolicy",
    "PolicyOwner": "whoever may edit its ChangePolicy",
    "SourceOwner": "whoever looks after its system's sources",
    "SystemOwner": "whoever looks after its Offer and its ExternalSystem",
    "Admin": "whoever runs Affidavit in this cluster",
    "OutsideAdmin": "an administrator of the outside system",
    "Nobody": "nobody needs to: the operator is at work on it",
}


def of_offer(trail: Trail, offer: Offer) -> None:
    if trail.condition("Offer", offer.metadata, offer.status) and not offer.status.is_true("Ready"):
        trail.read_blocker(offer.status)
        trail.clear_by(remedies.OFFER, offer=offer.metadata.name)


def of_request(trail: Trail, request: AccessRequest) -> list[str]:
    """Returns what else there is to know."""
    status, name = request.status, request.metadata.name
    if trail.condition("AccessRequest", request.metadata, status) is None:
        return []
    trail.read_blocker(status)
    trail.last_failure, longer = status.last_failure, status.condition("Extended")
    if longer:
        trail.add("its extension of", name, longer.reason, longer.message, longer.last_transition_time)
    elif status.is_true("Ready"):
        review = status.condition("Reviewed")
        return [review.message] if review else []
    who = status.blocked_by.cleared_by if status.blocked_by and status.phase not in OVER else "Requester"
    trail.clear_by(Remedy(_OTHERS[who]) if who in _OTHERS else _ASK_AGAIN, request=name)
    derived = status.desired_state if status.phase not in OVER else None
    more = f"Whoever can read namespace {request.offer_namespace} learns more from: affidavit explain"
    return [f"{more} -n {request.offer_namespace} {derived}"] if derived else []

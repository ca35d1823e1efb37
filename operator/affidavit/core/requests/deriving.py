"""From an AccessRequest and its Offer to a DesiredState in the requester's name."""

from affidavit.api import names
from affidavit.api.base import Json
from affidavit.api.desired import DesiredSpec, DesiredState
from affidavit.api.offer import Offer
from affidavit.api.origin import Origin
from affidavit.api.request import AccessRequest
from affidavit.contract import offers
from affidavit.contract.intent import read_intent
from affidavit.contract.types import Invalid, Types
from affidavit.core.model.conditions import Why
from affidavit.core.model.effects import child
from affidavit.core.requests.desk import Desk, derived_name


def derive(desk: Desk, request: AccessRequest) -> DesiredSpec | Why:
    """What the Offer gives this request now, or why nothing."""
    name, namespace = request.spec.offer_ref.name, request.offer_namespace
    if not desk.serves(request):
        return Why("OfferNotFound", f"spec.offerRef: the release that serves this namespace does not serve {namespace}")
    if (offer := desk.index.offers.get(name)) is None:
        return Why("OfferNotFound", f"spec.offerRef: there is no Offer {name} in namespace {namespace}")
    if isinstance(types := desk.types(offer), Why):
        return Why("OfferInvalid", f"Offer {name} cannot be asked for: {types.message}", ("Offer", name))
    if not request.requester:
        return Why("Invalid", f"it has no annotation {names.REQUESTED_BY}")
    try:
        return _spec(desk, request, offer, types)
    except Invalid as problem:
        return Why("Invalid", str(problem))


def _spec(desk: Desk, request: AccessRequest, offer: Offer, types: Types) -> DesiredSpec:
    asked, offered, state = request.spec, offer.spec, desk.system(offer.spec.system_ref.name)
    assert state and state.system
    chosen = offers.choose(offered, asked)
    entries, login, sealed = offers.fill(offered, types, chosen, request)
    origin = Origin(
        namespace=request.metadata.namespace,
        name=request.metadata.name,
        uid=request.first_uid,
        system_uid=state.system.metadata.uid,
        offer=offer.metadata.name,
        parameters=chosen,
        max_duration=offered.duration.max,
        login=login,
        connection=offered.connection,
        sealed=sealed,
    )
    duration = asked.duration or offered.duration.default
    return DesiredSpec(
        system_ref=offered.system_ref,
        justification=asked.justification,
        duration=duration,
        resources=entries,
        request=origin,
    )


def manifest(desk: Desk, request: AccessRequest, spec: DesiredSpec) -> Json:
    """It has no owner, since the request may be in another namespace."""
    labels = {names.SYSTEM: spec.system_ref.name, names.OFFER: request.spec.offer_ref.name}
    head = child("DesiredState", derived_name(request), desk.namespace.name, labels)
    head["metadata"]["annotations"] = {names.REQUESTED_BY: request.requester}
    return head | {"spec": spec.model_dump(by_alias=True, exclude_defaults=True)}


def why_no_longer(desk: Desk, request: AccessRequest, desired: DesiredState, origin: Origin) -> Why | None:
    """Against more time: the Offer must still give all that it gave, and for that long."""
    try:
        offers.check_duration(request.spec.duration, origin.max_duration)
    except Invalid as problem:
        return Why("Invalid", str(problem))
    with_defaults = request.spec.model_copy(update={"parameters": origin.parameters})
    if isinstance(now := derive(desk, request.model_copy(update={"spec": with_defaults})), Why):
        return now
    state = desk.system(desired.spec.system_ref.name)
    if state and now.system_ref == desired.spec.system_ref:
        had, has = (read_intent(each, state.types).claims for each in (desired.spec, now))
        if all(key in has and has[key].fields == claim.fields for key, claim in had.items()):
            return None
    return Why("OfferChanged", f"Offer {origin.offer} no longer gives all of this; make a new request")

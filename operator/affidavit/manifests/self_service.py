"""What the operator would refuse in an AccessRequest, as far as the given manifests show it."""

import re
from collections.abc import Iterator

from affidavit.api import names
from affidavit.api.desired import DesiredState
from affidavit.api.offer import Offer
from affidavit.api.origin import DERIVED_NAME
from affidavit.api.request import AccessRequest
from affidavit.contract import offers
from affidavit.contract.types import Invalid, Types
from affidavit.manifests.reader import Manifest, Manifests


def offer_of(request: AccessRequest, manifests: Manifests) -> Manifest[Offer] | None:
    """One that names no namespace may be applied to any."""
    wanted = request.spec.offer_ref.name
    named = [each for each in manifests.of(Offer) if each.object.metadata.name == wanted]
    near = [each for each in named if each.object.metadata.namespace in ("", request.offer_namespace)]
    return next(iter(near if request.offer_namespace else named), None)


def of_request(request: AccessRequest, offer: Offer | None, types: Types | None) -> Iterator[Invalid]:
    """`offer` is None if it is not among the files, or is invalid itself."""
    if not request.requester:
        yield Invalid(("metadata",), f"give your own name in the annotation {names.REQUESTED_BY}")
    try:
        if offer:
            chosen = offers.choose(offer.spec, request.spec)
            if types:
                offers.fill(offer.spec, types, chosen, request)
        elif request.spec.recipient:
            offers.check_recipient(request.spec.recipient)
    except Invalid as problem:
        yield problem


def of_desired_state(state: DesiredState) -> Iterator[Invalid]:
    if state.spec.request:
        yield Invalid(("spec", "request"), "only the operator writes this; apply the AccessRequest instead")
    elif re.search(DERIVED_NAME, state.metadata.name):
        yield Invalid(
            ("metadata", "name"), "a name that ends in --request- and 12 hexadecimal digits is the operator's"
        )

"""The Offers that the caller can see, and whether they may ask for each."""

import re
from typing import NamedTuple

from affidavit.api.offer import Offer
from affidavit.api.request import OfferRef
from affidavit.api.scalars import LABEL_PATTERN
from affidavit.contract.suggesting import suggestion
from affidavit.contract.wording import safe
from affidavit.kube.paths import path
from affidavit.service.cluster import Cluster
from affidavit.service.errors import InvalidRequest, unless_forbidden


class Offered(NamedTuple):
    offer: Offer
    may_request: bool


def offer_ref(cluster: Cluster, text: str) -> OfferRef:
    """From NAMESPACE/NAME, or a NAME in the caller's namespace."""
    namespace, slash, name = text.rpartition("/")
    namespace = namespace if slash else cluster.namespace
    if not all(re.fullmatch(LABEL_PATTERN, part) and len(part) <= 63 for part in (namespace, name)):
        raise InvalidRequest(
            f"{safe(text)!r} does not name an Offer; give NAMESPACE/NAME, as `affidavit offers` shows it"
        )
    return OfferRef(name=name, namespace=namespace)


def listed(cluster: Cluster, namespace: str | None) -> list[Offer]:
    """Those of one namespace, or of all."""
    return [Offer.model_validate(each) for each in cluster.client.list(path("Offer", namespace))]


def visible(cluster: Cluster) -> list[Offer]:
    """Those of the namespace that was asked for; otherwise of all, if the caller may list those."""
    if cluster.namespace_given:
        return listed(cluster, cluster.namespace)
    everywhere = unless_forbidden(lambda: listed(cluster, None))
    return everywhere or unless_forbidden(lambda: listed(cluster, cluster.namespace)) or []


def offers(cluster: Cluster) -> list[Offered]:
    return [offered(cluster, each) for each in visible(cluster)]


def offered(cluster: Cluster, offer: Offer) -> Offered:
    return Offered(offer, cluster.within(offer.metadata.namespace).may("request", "Offer", offer.metadata.name))


def look_up(cluster: Cluster, ref: OfferRef) -> Offer | None:
    """None if the caller may not read it, which asking for it does not need. Raises InvalidRequest if there is none."""
    found = unless_forbidden(lambda: cluster.client.find(path("Offer", ref.namespace, ref.name)) or {})
    if found is None or found:
        return Offer.model_validate(found) if found else None
    known = [each.metadata.name for each in unless_forbidden(lambda: listed(cluster, ref.namespace)) or ()]
    hint = suggestion(ref.name, known) or (f"; there are {', '.join(known)}" if known else "")
    raise InvalidRequest(f"there is no Offer {ref.name} in namespace {ref.namespace}{hint}")

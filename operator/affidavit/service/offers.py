"""The Offers that the caller can see, and whether they may ask for each."""

import re
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from affidavit.api import names
from affidavit.api.offer import Offer
from affidavit.api.request import OfferRef
from affidavit.api.scalars import LABEL_PATTERN
from affidavit.contract.wording import safe
from affidavit.kube.client import ApiError
from affidavit.kube.paths import path, resource_path
from affidavit.manifests.files import suggestion
from affidavit.service.cluster import Cluster
from affidavit.service.errors import InvalidRequest

T = TypeVar("T")

_REVIEW = "authorization.k8s.io/v1"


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
    everywhere = _unless_forbidden(lambda: listed(cluster, None))
    return everywhere or _unless_forbidden(lambda: listed(cluster, cluster.namespace)) or []


def offers(cluster: Cluster) -> list[Offered]:
    return [Offered(each, _may_request(cluster, each)) for each in visible(cluster)]


def look_up(cluster: Cluster, ref: OfferRef) -> Offer | None:
    """None if the caller may not read it, which asking for it does not need. Raises InvalidRequest if there is none."""
    found = _unless_forbidden(lambda: cluster.client.find(path("Offer", ref.namespace, ref.name)) or {})
    if found is None or found:
        return Offer.model_validate(found) if found else None
    known = [each.metadata.name for each in _unless_forbidden(lambda: listed(cluster, ref.namespace)) or ()]
    hint = suggestion(ref.name, known) or (f"; there are {', '.join(known)}" if known else "")
    raise InvalidRequest(f"there is no Offer {ref.name} in namespace {ref.namespace}{hint}")


def _unless_forbidden(read: Callable[[], T]) -> T | None:
    try:
        return read()
    except ApiError as error:
        if error.status != 403:
            raise
    return None


def _may_request(cluster: Cluster, offer: Offer) -> bool:
    about = {"group": names.GROUP, "resource": Offer.plural, "verb": "request"}
    about |= {"namespace": offer.metadata.namespace, "name": offer.metadata.name}
    review = {"apiVersion": _REVIEW, "kind": "SelfSubjectAccessReview", "spec": {"resourceAttributes": about}}
    return bool(cluster.client.create(resource_path(_REVIEW, "selfsubjectaccessreviews"), review)["status"]["allowed"])

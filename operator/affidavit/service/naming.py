"""Finding the Proposal that a request waits on. An approver needs no right in the requester's namespace."""

from contextlib import suppress

from affidavit.api.base import Json
from affidavit.contract.wording import safe
from affidavit.kube.client import ApiError
from affidavit.service.cluster import Cluster
from affidavit.service.errors import ServiceError


def proposal_named(cluster: Cluster, name: str) -> str:
    """The name itself, unless no Proposal has it and a request does."""
    with suppress(ApiError, ValueError):
        if not cluster.client.find(cluster.path("Proposal", name)) and (found := _of_request(cluster, name, None)):
            return _only_open(found, name)
    return name


def proposal_of_request(cluster: Cluster, name: str, namespace: str | None) -> str:
    called = f"{namespace}/{name}" if namespace else name
    if not (found := _of_request(cluster, name, namespace)):
        raise ServiceError(
            f"no Proposal in namespace {cluster.namespace} is for a request {safe(called)}; give the Offer's with -n"
        )
    return _only_open(found, called)


def _of_request(cluster: Cluster, name: str, namespace: str | None) -> list[Json]:
    pairs = ((each, each["spec"].get("request", {})) for each in cluster.objects("Proposal"))
    return [each for each, origin in pairs if origin.get("name") == name and namespace in (None, origin["namespace"])]


def _only_open(proposals: list[Json], called: str) -> str:
    """With none open, the latest, so that the refusal says what became of it. It never picks one of several."""
    undecided = [each for each in proposals if each.get("status", {}).get("phase") in (None, "Pending")]
    awaited = [each for each in undecided if each["spec"]["mode"] == "Approve"]
    awaited = awaited or [each for each in proposals if _awaits_review(each)]
    if len(awaited) > 1:
        listed = (f"{each['metadata']['name']} (from {each['spec']['request']['namespace']})" for each in awaited)
        raise ServiceError(f"several Proposals wait for {safe(called)}; name one of {', '.join(listed)}")
    latest = max(awaited or proposals, key=lambda each: each["metadata"]["creationTimestamp"])
    return str(latest["metadata"]["name"])


def _awaits_review(proposal: Json) -> bool:
    conditions = proposal.get("status", {}).get("conditions", ())
    return any(each["reason"] in ("AwaitingReview", "ReviewOverdue") for each in conditions)

"""The first thing in an object's way, since when, who can clear it, and the command to run."""

import time
from contextlib import suppress
from dataclasses import dataclass

from affidavit.api.base import BlockedBy, Json
from affidavit.api.desired import FailedRun
from affidavit.api.offer import Offer
from affidavit.api.request import AccessRequest
from affidavit.api.times import format_time
from affidavit.core.model.agenda import Clock, WorkItem
from affidavit.core.state.store import NO_SYSTEM, Store
from affidavit.kube.client import ApiError
from affidavit.service.cluster import JUDGED, Cluster, store_of, system_of
from affidavit.service.errors import NotFound, ServiceError
from affidavit.service.explain import obstacles, remaining_access, remedies, self_service
from affidavit.service.explain.trail import Link, Trail

_DISPENSABLE = ("Observation", "Finding", "Approval")


@dataclass
class Explanation:
    links: list[Link]
    cleared_by: list[tuple[str, list[str]]]
    """Who, and with which commands. Empty if nothing is in the way."""
    notes: list[str]
    blocked_by: BlockedBy | None
    """The nearest status.blockedBy to the obstacle."""
    last_failure: FailedRun | None = None
    """The last run that failed to make what is waited for."""

    @property
    def since(self) -> float | None:
        return next((link.since for link in reversed(self.links) if link.since), None)

    def as_data(self) -> Json:
        trail = [link._asdict() | {"since": link.since and format_time(link.since)} for link in self.links]
        return {
            "obstacle": trail[-1] | {"since": self.since and format_time(self.since)} if self.cleared_by else None,
            "clearedBy": [{"who": who, "commands": commands} for who, commands in self.cleared_by],
            "blockedBy": self.blocked_by and self.blocked_by.dump(),
            "lastFailure": self.last_failure and self.last_failure.dump(),
            "trail": trail,
            "notes": self.notes,
        }


def explain(cluster: Cluster, kind: str, name: str) -> Explanation:
    try:
        raw = owner = cluster.get(kind, name)
    except NotFound as missing:
        raise NotFound(f"{missing}{_namesake(cluster, name)}") from None
    if kind in ("Offer", "AccessRequest"):
        trail, notes = Trail(store_of(cluster.namespace, (), 0).system(NO_SYSTEM), Clock(time.time())), []
        if kind == "Offer":
            self_service.of_offer(trail, Offer.model_validate(raw))
        else:
            notes = self_service.of_request(trail, AccessRequest.model_validate(raw))
        return _told(cluster, trail, notes)
    if kind == "Approval":
        owner = cluster.client.find(cluster.path("Proposal", raw["spec"]["proposalRef"]["name"])) or {}
    system = system_of(owner) if owner else NO_SYSTEM
    objects, hidden = _readable(cluster, system) if owner else ([], [])
    store = store_of(cluster.namespace, (*objects, raw), time.time())
    return explain_in(cluster, store, system, raw, sees_evidence="Observation" not in hidden)


def _namesake(cluster: Cluster, name: str) -> str:
    """People paste the name of a request or a Proposal without its kind."""
    for kind in ("AccessRequest", "Proposal", "ExternalSystem", "ChangePolicy", "Offer", "Finding", "DesiredState"):
        with suppress(NotFound, ApiError):
            cluster.get(kind, name)
            return f"; did you mean {kind.lower()}/{name}?"
    return ""


def explain_in(cluster: Cluster, store: Store, system: str, raw: Json, *, sees_evidence: bool) -> Explanation:
    kind, name = raw["kind"], raw["metadata"]["name"]
    trail, notes = Trail(store.system(system), Clock(time.time()), sees_evidence), []
    if problem := trail.state.unreadable.get((kind, name)):
        trail.add(kind, name, "Unreadable", problem)
        trail.clear_by(remedies.OF_SYSTEM["Unreadable"])
    elif (deleted := raw["metadata"].get("deletionTimestamp")) and kind in ("DesiredState", "ChangePolicy"):
        waits_for = ", ".join(raw["metadata"].get("finalizers", ()))
        trail.add(kind, name, "Deleted", f"it counts as gone already; its finalizers are {waits_for}", deleted)
    elif name not in store.known[kind]:
        raise ServiceError(f"{kind} {name} has just been deleted")
    else:
        notes = _follow(trail, raw)
    return _told(cluster, trail, notes)


def _told(cluster: Cluster, trail: Trail, notes: list[str]) -> Explanation:
    cleared_by = [remedy.filled(words, cluster.command) for remedy, words in trail.cleared_by]
    return Explanation(trail.links, cleared_by, notes, trail.blocked_by, trail.last_failure)


def _readable(cluster: Cluster, system: str) -> tuple[list[Json], list[str]]:
    """The system's objects, and the kinds that the caller may not list. A requester has no right to Observations."""
    objects, hidden = [], []
    for kind in (*JUDGED, "Finding", "Approval"):
        try:
            objects += cluster.objects(kind, system)
        except ApiError as error:
            if error.status != 403 or kind not in _DISPENSABLE:
                raise
            hidden.append(kind)
    return objects, hidden


def _follow(trail: Trail, raw: Json) -> list[str]:
    """Fills the trail, and returns what else there is to know."""
    state, name = trail.state, raw["metadata"]["name"]
    match raw["kind"]:
        case "DesiredState":
            obstacles.of_desired_state(trail, name)
            return remaining_access.of_subject(trail, WorkItem("DesiredState", name))
        case "ChangePolicy":
            obstacles.of_policy(trail, name)
            return remaining_access.of_subject(trail, WorkItem("ChangePolicy", name))
        case "ExternalSystem":
            obstacles.of_system(trail)
            return remaining_access.of_proposals(trail, state.proposals.values())
        case "Proposal":
            obstacles.of_proposal(trail, state.proposals[name])
            return remaining_access.of_proposals(trail, [state.proposals[name]])
        case "Finding":
            obstacles.of_finding(trail, next(each[name] for each in state.findings.values() if name in each))
        case "Approval":
            obstacles.of_approval(trail, state.namespace.approvals[raw["spec"]["proposalRef"]["name"]][name])
        case "Observation":
            obstacles.of_observation(trail, name, raw["spec"]["source"])
    return []

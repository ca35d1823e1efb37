"""The entries that an object calls for: its audit events, and what a question about the past needs of it.

They follow from the objects alone, so the operator can neither add an event nor hold one back.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from affidavit.api import names
from affidavit.api.approval import Approval
from affidavit.api.base import Json
from affidavit.api.finding import Finding
from affidavit.api.request import OVER, AccessRequest
from affidavit.api.times import format_time
from affidavit.archive.contents import Contents, KeptObject, as_text
from affidavit.contract import audit
from affidavit.contract.audit import AuditLine
from affidavit.core.model.proposals import IndexedProposal
from affidavit.notary.drafts import Draft, gap

_IDENTITY = ("name", "namespace", "uid", "generation", "creationTimestamp", "deletionTimestamp")
_ANNOTATIONS = (names.REQUESTED_BY, names.RECORD)
_STATUS = ("target", "grantedAt")


class _Story(NamedTuple):
    events: Sequence[AuditLine] = ()
    settled: bool = True
    has_state: bool = False


def name_of(raw: Json) -> str:
    return f"{raw['kind']}/{raw['metadata']['namespace']}/{raw['metadata']['name']}"


def of_object(contents: Contents, raw: Json, now: float, *, deleted: bool) -> Iterator[Draft]:
    name, meta = name_of(raw), raw["metadata"]
    kept = contents.objects.get(name) or KeptObject(meta["uid"])
    story = _STORIES.get(raw["kind"], _of_intent)(raw, format_time(now), deleted)
    about = {"about": {"name": name, "uid": meta["uid"], "settled": story.settled}}
    if story.has_state and not deleted and as_text(state := _state(raw)) != kept.state:
        yield Draft("object", meta["namespace"], state, about)
    for line in story.events:
        if line.id not in kept.events:
            yield Draft("event", line.namespace, line.model_dump(by_alias=True, exclude_defaults=True), about)
    if deleted and name in contents.objects:
        yield Draft("removed", meta["namespace"], None, {"about": {"name": name}})


def vanished(contents: Contents, name: str, since: float, now: float) -> Iterator[Draft]:
    """It was deleted while nobody watched."""
    (kind, namespace, short), kept = name.split("/"), contents.objects[name]
    if not kept.settled:
        message = f"the {kind} was deleted before the rest of its story could be kept"
        yield gap("DeletedUnkept", namespace, short, message, since, now)
    yield Draft("removed", namespace, None, {"about": {"name": name}})


def _state(raw: Json) -> Json:
    """Without all that changes from pass to pass."""
    meta, status = raw["metadata"], raw.get("status") or {}
    annotations = {name: value for name, value in (meta.get("annotations") or {}).items() if name in _ANNOTATIONS}
    return {
        "kind": raw["kind"],
        "metadata": {name: meta[name] for name in _IDENTITY if name in meta} | {"annotations": annotations},
        "spec": raw["spec"],
        "status": {name: status[name] for name in _STATUS if name in status},
    }


def _of_intent(raw: Json, now: str, deleted: bool) -> _Story:
    return _Story(has_state=True)


def _of_proposal(raw: Json, now: str, deleted: bool) -> _Story:
    proposal = IndexedProposal(raw)
    entries = list(audit.history(proposal.obj, proposal.record))
    if deleted and (proposal.has_open_terms or proposal.busy):
        entries.append(audit.of_proposal(proposal.obj, "abandoned", now))
    elif deleted and proposal.deletion_is_news:
        entries.append(audit.of_proposal(proposal.obj, "deleted", now))
    facts = audit.facts_of(proposal.obj, proposal.record)
    lines = [each.line(proposal.meta.namespace, proposal.spec.system_ref.name, proposal=facts) for each in entries]
    settled = proposal.ended and not (proposal.has_open_terms or proposal.awaits_review)
    return _Story(lines, settled, has_state=proposal.record is not None)


def _of_approval(raw: Json, now: str, deleted: bool) -> _Story:
    return _Story([audit.decision(Approval.model_validate(raw)).line(raw["metadata"]["namespace"], None)])


def _of_finding(raw: Json, now: str, deleted: bool) -> _Story:
    finding = Finding.model_validate(raw)
    closed = [audit.finding_line(finding, "finding-closed", now)] if deleted else []
    return _Story([audit.finding_line(finding), *closed], settled=False)


def _of_request(raw: Json, now: str, deleted: bool) -> _Story:
    request = AccessRequest.model_validate(raw)
    meta, phase = request.metadata, request.status.phase
    events = [("requested", meta.creation_timestamp or now)] if phase or deleted else []
    events += [("request-changed", now)] if meta.generation > 1 else []
    events += [(f"request-{phase.lower()}", now)] if phase and phase not in ("Pending", "Ending") else []
    events += [("request-withdrawn", now)] if deleted and phase not in OVER else []
    return _Story([audit.request_line(request, *each) for each in events], settled=phase in OVER)


_STORIES: dict[str, Callable[[Json, str, bool], _Story]] = {
    "Proposal": _of_proposal,
    "Approval": _of_approval,
    "Finding": _of_finding,
    "AccessRequest": _of_request,
}

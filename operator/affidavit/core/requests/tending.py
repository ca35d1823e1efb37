"""The life of a request, of its DesiredState, and of an Offer. The first line that applies wins."""

from affidavit.api import names
from affidavit.api.base import Object
from affidavit.api.desired import DesiredState
from affidavit.api.offer import Offer
from affidavit.api.request import OVER, AccessRequest
from affidavit.api.times import format_time, parse_time
from affidavit.core.model.agenda import Clock
from affidavit.core.model.blockers import blocked_by
from affidavit.core.model.conditions import Why, readiness, write_status
from affidavit.core.model.effects import Create, Step, delete, patch
from affidavit.core.requests import deriving
from affidavit.core.requests.desk import Desk, derived_name
from affidavit.core.requests.following import UNGUARDED, follow, tell
from affidavit.core.state.terms import RESTORE_GRACE

TIDY_AFTER = 3600.0

_REFUSALS_BEFORE_IT_IS_GONE = 9
_RESTORED = Why("Restored", "it came back from a backup, or is a copy, and grants nothing again; make a new request")


def advance(desk: Desk, found: Object, clock: Clock) -> list[Step]:
    if isinstance(found, AccessRequest):
        return _of_request(desk, found, clock)
    if isinstance(found, DesiredState):
        return _of_derived(desk, found, clock)
    return _of_offer(desk, found, clock) if isinstance(found, Offer) else []


def _of_request(desk: Desk, request: AccessRequest, clock: Clock) -> list[Step]:
    status, name = request.status, derived_name(request)
    if status.phase in OVER:
        return _tidy(desk, request, parse_time(status.ended_at) if status.ended_at else request.metadata.created, clock)
    if (desired := desk.desired(name)) and desired.spec.request and _belongs(desired, request):
        if _can_never_be_granted(desired, request, clock):
            return tell(request, "Refused", _RESTORED, clock)
        return follow(desk, request, desired, desired.spec.request, clock)
    if desk.is_unreadable("DesiredState", name):
        return []
    if request.first_uid != request.metadata.uid:
        # Its DesiredState may come back after it, with a term that still runs.
        gave_up = clock.reached(request.metadata.created + RESTORE_GRACE)
        return tell(request, "Refused" if gave_up else "Invalid", _RESTORED, clock)
    if status.desired_state:
        gone = Why("Deleted", f"its DesiredState {status.desired_state} was deleted, which ends the access")
        return desk.read_first("DesiredState", name, f"{request.metadata.uid}/derived", clock) or tell(
            request, "Ended", gone, clock
        )
    return _begin(desk, request, clock)


def _begin(desk: Desk, request: AccessRequest, clock: Clock) -> list[Step]:
    if steps := desk.try_guard(request, clock):
        return steps
    if request.metadata.namespace in desk.index.unguarded:
        # For good: once the guard is back, nothing could tell whether this one's requester was forged.
        return tell(
            request, "Refused", UNGUARDED._replace(message=f"{UNGUARDED.message}; ask again once it holds"), clock
        )
    if isinstance(spec := deriving.derive(desk, request), Why):
        # The Offer may have been applied together with it.
        new = spec.reason == "OfferNotFound" and request.status.phase is None and desk.serves(request)
        looking = desk.read_first("Offer", request.spec.offer_ref.name, request.metadata.uid, clock) if new else []
        return looking or tell(request, "Invalid", spec, clock) or _tidy(desk, request, request.metadata.created, clock)
    key = f"derive/{request.metadata.uid}"
    refused = desk.requests.failures.get(key)
    if refused and refused.status in (400, 403, 413, 422) and refused.times > 2:
        why = Why("DesiredStateRefused", f"its DesiredState cannot be stored: {refused.message}")
        if steps := tell(request, "Pending", why, clock, stalled=True):
            return steps
    # The mark comes first, so that no backup holds a grant without it. It fails if what is known here is out of date.
    marks = {names.FIRST_UID: request.metadata.uid, names.DERIVED_AT: format_time(clock.now)}
    mark = patch("AccessRequest", request.metadata, {"metadata": {"annotations": marks}})
    return [Step(key, (mark, Create(deriving.manifest(desk, request, spec))))]


def _belongs(desired: DesiredState, request: AccessRequest) -> bool:
    origin, meta = desired.spec.request, request.metadata
    same = origin and (origin.namespace, origin.name, origin.uid) == (meta.namespace, meta.name, request.first_uid)
    return bool(same) and desired.metadata.annotations.get(names.REQUESTED_BY) == request.requester


def _can_never_be_granted(desired: DesiredState, request: AccessRequest, clock: Clock) -> bool:
    ready = desired.status.condition("Ready")
    stranded = ready is not None and ready.reason == "Restored" and desired.status.expires_at is None
    return stranded and clock.reached(request.metadata.created + RESTORE_GRACE)


def _tidy(desk: Desk, request: AccessRequest, since: float, clock: Clock) -> list[Step]:
    """One from Git stays, or it would be applied and granted again."""
    meta = request.metadata
    due = names.MADE_BY in meta.labels and clock.reached(since + TIDY_AFTER)
    if not due or desk.namespace.awaits_archive("AccessRequest", meta, clock):
        return []
    return delete("AccessRequest", meta, unchanged=True)


def _of_derived(desk: Desk, desired: DesiredState, clock: Clock) -> list[Step]:
    """Deleting it ends its terms."""
    assert desired.spec.request is not None
    name = f"{desired.spec.request.namespace}/{desired.spec.request.name}"
    request = desk.index.requests.get(name)
    if request and _belongs(desired, request):
        return delete("DesiredState", desired.metadata) if request.status.phase in OVER else []
    being_restored = desk.settings.restoring and not clock.reached(desired.metadata.created + RESTORE_GRACE)
    if being_restored or desk.is_unreadable("AccessRequest", name):
        return []
    # The operator's rights in a namespace go with it. A refusal that lasts is no hiccup of the API server's.
    failure = desk.requests.failures.get(f"look/{desired.metadata.uid}")
    forbidden = failure is not None and failure.status == 403 and failure.times >= _REFUSALS_BEFORE_IT_IS_GONE
    looking = [] if forbidden else desk.read_first("AccessRequest", name, desired.metadata.uid, clock)
    return looking or delete("DesiredState", desired.metadata)


def _of_offer(desk: Desk, offer: Offer, clock: Clock) -> list[Step]:
    problem = found if isinstance(found := desk.types(offer), Why) else None
    facts = readiness(problem, Why("Offered", "it can be asked for"), stalled=True)
    return write_status(offer, facts, clock.now, blocked_by=blocked_by(offer, problem))

"""Tries the admission guards. Each must refuse its canary, which is only ever sent as a dry run."""

import asyncio

from affidavit.api import names
from affidavit.api.base import Json
from affidavit.core.model.effects import child
from affidavit.kube.aio import AsyncClient
from affidavit.kube.errors import ApiError
from affidavit.kube.paths import path

_NAME = "canary"
_REF: Json = {"name": _NAME}
_UID_REF: Json = {"name": _NAME, "uid": _NAME}
_SUBJECT: Json = {"kind": "DesiredState", "name": _NAME}
_FINDING: Json = {"systemRef": _REF, "subject": _SUBJECT, "reason": "Missing", "count": 0, "message": _NAME}
_PROPOSAL: Json = {
    "action": "Apply",
    "systemRef": _UID_REF,
    "target": _NAME,
    "policyRef": {"name": _NAME, "hash": _NAME, "evidence": {"sources": [_NAME]}, "approval": {}},
    "mode": "Approve",
    "changes": [{"operation": "Create", "type": _NAME, "key": _NAME}],
    "digest": _NAME,
}
_APPROVAL: Json = {"proposalRef": _UID_REF, "digest": _NAME, "policyRef": _REF, "approver": _NAME, "decision": "Deny"}

CANARIES: dict[str, tuple[str, Json]] = {
    "approvals": ("Approval", _APPROVAL),
    "decisions": ("Proposal", _PROPOSAL),
    "observations": ("Observation", {"systemRef": _REF, "source": _NAME}),
    "records": ("Finding", _FINDING),
    "requester": ("DesiredState", {"systemRef": _REF, "resources": []}),
    "status": ("Finding", _FINDING),
}
_OF_REQUESTS: dict[str, tuple[str, Json]] = {"requests": ("AccessRequest", {"offerRef": _REF})}


async def missing_guards(client: AsyncClient, namespace: str, *, on_requests: bool = False) -> list[str]:
    """Raises ApiError if that cannot be told."""
    canaries = _OF_REQUESTS if on_requests else CANARIES
    tries = (_refuses(client, namespace, guard, *canary) for guard, canary in canaries.items())
    answers = await asyncio.gather(*tries, return_exceptions=True)
    missing = [guard for guard, answer in zip(canaries, answers, strict=True) if answer is False]
    if not missing and (error := next((each for each in answers if isinstance(each, BaseException)), None)):
        raise error
    return missing


async def _refuses(client: AsyncClient, namespace: str, guard: str, kind: str, spec: Json) -> bool:
    body = child(kind, f"affidavit-canary-{guard}", namespace, {names.CANARY: guard}) | {"spec": spec}
    try:
        await client.request("POST", path(kind, namespace), body, params={"dryRun": "All"})
    except ApiError as error:
        if f"affidavit canary {guard}" in error.message:
            return True
        if error.status != 409:  # a name that is taken is noticed only after admission
            raise
    return False

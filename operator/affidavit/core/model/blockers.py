"""`status.blockedBy`: what holds an object up, and who can clear it. Front ends read this, and never a message."""

from affidavit.api.base import BlockedBy, Blocker, Clearer, Object
from affidavit.core.model.conditions import Why

_NOTHING_IN_THE_WAY = (
    "AsWanted",
    "Scheduled",
    "Expired",
    "Starting",
    "Running",
    "Standing",
    "Sleeping",
    "Cancelled",
    "Granted",
)

_REASONS: dict[Clearer, str] = {
    "Requester": "Conflict Denied Impossible NoRequester PolicyViolation Respelled PruneAfter "
    "Restored LoginTaken SecretLost OfferNotFound OfferChanged ReviewDenied",
    "Approver": "AwaitingApproval",
    "Releaser": "Held NeedsAPerson NoWordFromKubelet",
    "PolicyOwner": "Suspended Unmanaged",
    "SourceOwner": "AwaitingRead Lag NotEnoughEvidence Settling SourcesDisagree",
    "Admin": "CollectorRefused DesiredStateRefused ExpireBlocked GuardsMissing GuardsUnchecked InternalError "
    "JobRefused MaxMode NoPod RecheckFailed Restoring ScriptsUnread",
    "OutsideAdmin": "Active InUse",
    "Nobody": "Backoff Confirming Deleting Dependency Expire Expiring InProgress Overlap Progressing Proposed Queued "
    "OutsideWindow Released TermEnding UnderTerm",
}
_BY_REASON = {reason: who for who, reasons in _REASONS.items() for reason in reasons.split()}
_BY_KIND: dict[str, Clearer] = {
    "DesiredState": "Requester",
    "AccessRequest": "Requester",
    "ChangePolicy": "PolicyOwner",
    "Source": "SourceOwner",
}


def blocked_by(owner: Object, why: Why | None) -> BlockedBy | None:
    """Any other reason, such as one that the kubelet gives, is for whoever looks after the object in the way."""
    if why is None or why.reason in _NOTHING_IN_THE_WAY:
        return None
    reason, (kind, name) = why.cause or why.reason, why.on or (type(owner).__name__, owner.metadata.name)
    who = _BY_REASON.get(reason) or _BY_KIND.get(kind, "SystemOwner")
    return BlockedBy(reason=reason, object=Blocker(kind=kind, name=name), cleared_by=who)

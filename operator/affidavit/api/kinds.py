"""The nine kinds, by name."""

from affidavit.api.approval import Approval
from affidavit.api.base import Object
from affidavit.api.desired import DesiredState
from affidavit.api.finding import Finding
from affidavit.api.observation import Observation
from affidavit.api.offer import Offer
from affidavit.api.policy import ChangePolicy
from affidavit.api.proposal import Proposal
from affidavit.api.request import AccessRequest
from affidavit.api.system import ExternalSystem

KINDS: dict[str, type[Object]] = {
    kind.__name__: kind
    for kind in (
        ExternalSystem,
        ChangePolicy,
        DesiredState,
        Observation,
        Finding,
        Proposal,
        Approval,
        Offer,
        AccessRequest,
    )
}

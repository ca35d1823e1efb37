"""Approving under `approval.require`.

An annotation names one entry. An Approval lists groups, and so lets the operator choose for someone who is in two.
"""

import secrets
from collections.abc import Sequence

from affidavit.api import names
from affidavit.contract.wording import required, safe
from affidavit.core.execution import approvals
from affidavit.core.model.effects import child
from affidavit.core.model.proposals import IndexedProposal
from affidavit.service.cluster import Cluster
from affidavit.service.errors import Refused


class GroupApproval:
    def __init__(self, cluster: Cluster, proposal: IndexedProposal, caller: str, groups: Sequence[str]) -> None:
        """Raises Refused if it could never help."""
        self._cluster, self._proposal, self._caller = cluster, proposal, caller
        rules = proposal.spec.policy_ref.approval
        self.fills = [each for each in rules.require if not set(each.groups).isdisjoint(groups)]
        if not self.fills and rules.quorum <= len(rules.require):
            needs = f"it needs {required(rules.require)}, and your groups are {', '.join(groups) or 'none'}"
            raise Refused(f"Proposal {proposal.name} cannot be approved by you: {safe(needs)}")
        # The caller's other groups are nobody's business.
        self._groups = {group for each in self.fills for group in each.groups} & set(groups)

    def made_by(self) -> str | None:
        """The caller, if an Approval of theirs has all these groups already."""
        cluster, name = self._cluster, self._proposal.name
        given = cluster.client.list(cluster.path("Approval"), fields=f"spec.proposalRef.name={name}")
        own = {
            "approver": self._caller,
            "decision": "Approve",
            "proposalRef": {"name": name, "uid": self._proposal.uid},
        }
        same = (each["spec"] for each in given if own.items() <= each["spec"].items())
        return self._caller if any(self._groups <= set(each.get("groups", ())) for each in same) else None

    def make(self, comment: str | None, *, dry_run: bool) -> str | None:
        """Returns `made_by`, if there was nothing to add."""
        if earlier := self.made_by():
            return earlier
        cluster, proposal = self._cluster, self._proposal
        spec = approvals.spec_of(proposal, self._caller, "Approve", comment or None).dump()
        # Nobody can guess the name, and so nobody can take it first.
        name = names.child_name(proposal.name, secrets.token_hex())
        body = child("Approval", name, cluster.namespace, proposal.labels(), proposal.obj)
        body["spec"] = spec | {"groups": sorted(self._groups)}
        cluster.client.create(cluster.path("Approval"), body, dry_run=dry_run)
        return None

"""The decisions in a Proposal's annotations, and whose words each comment is.

The API server records no author for `affidavit.dev/comment`, and the next approver may overwrite it, or a decision.
So each version of the Proposal is compared with the one before.
"""

from collections.abc import Mapping
from typing import NamedTuple

from affidavit.api import names
from affidavit.api.approval import Decision
from affidavit.api.base import Json
from affidavit.api.policy import ApprovalRules

SIGNED = ": "
"""Parts a signed comment's author, whom the `decisions` guard checks, from the words."""


class Vote(NamedTuple):
    identity: str
    decision: Decision
    requirement: str | None = None
    """The entry of `approval.require` that its slot names. The `decisions` guard has checked the groups."""


def annotated(annotations: Mapping[str, str], rules: ApprovalRules) -> dict[str, Vote]:
    votes, slots = {}, {f"{names.APPROVED_BY}.{each.name}": each.name for each in rules.require}
    for key, identity in sorted(annotations.items()):
        if identity and (key == names.APPROVED_BY or key.startswith(f"{names.APPROVED_BY}.")):
            votes[key] = Vote(identity, "Approve", slots.get(key))
        elif identity and key == names.DENIED_BY:
            votes[key] = Vote(identity, "Deny")
    return votes


def comment_key(decision_key: str) -> str:
    """Where the signed comment on a decision goes: `affidavit.dev/comment.denied-by` for `affidavit.dev/denied-by`."""
    return f"{names.COMMENT}.{decision_key.removeprefix(f'{names.GROUP}/')}"


class Votes:
    def __init__(self, metadata: Json, rules: ApprovalRules) -> None:
        self.comments: dict[Vote, str | None] = {}
        """Every decision that any version had, with its author's comment."""
        self.recorded: set[Vote] = set()
        """Those whose Approval has been seen."""
        self._rules = rules
        self._shared: str | None = None
        self.take(metadata)
        self.found = {vote for vote, words in self.comments.items() if words and words == self._shared}
        """Those who were given the comment of the first version seen, which may be left over from a decision before."""

    def take(self, metadata: Json) -> None:
        annotations = metadata.get("annotations") or {}
        new = {key: vote for key, vote in annotated(annotations, self._rules).items() if vote not in self.comments}
        signed = {vote: words for key, vote in new.items() if (words := _signed(annotations, key, vote.identity))}
        shared = annotations.get(names.COMMENT)
        # A comment that came by itself goes with the next decision only where no second person is expected.
        fresh = shared != self._shared or (self._rules.people == 1 and not self.comments)
        self._shared = shared
        self.comments |= {vote: signed.get(vote) for vote in new.values()}
        if shared and fresh and shared not in signed.values():
            authors = {vote for key, vote in new.items() if vote not in signed and _same_client(metadata, key)}
            if len({vote.identity for vote in authors}) == 1:
                self.comments |= dict.fromkeys(authors, shared)


def _signed(annotations: Mapping[str, str], decision_key: str, identity: str) -> str | None:
    author, _, words = annotations.get(comment_key(decision_key), "").partition(SIGNED)
    return words if author == identity else None


def _same_client(metadata: Json, decision_key: str) -> bool:
    """Whether one program may have written the decision and the comment. `managedFields` names no person."""
    entries = metadata.get("managedFields") or ()
    written = [entry.get("fieldsV1", {}).get("f:metadata", {}).get("f:annotations", {}) for entry in entries]
    commented = [keys for keys in written if f"f:{names.COMMENT}" in keys]
    return not commented or any(f"f:{decision_key}" in keys for keys in commented)

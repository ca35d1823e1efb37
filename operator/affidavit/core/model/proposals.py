"""A Proposal as the core holds it: its changes expanded and its record unpacked."""

import math
from collections.abc import Container, Iterator
from functools import cached_property
from typing import Any, NamedTuple, cast

from affidavit.api import names
from affidavit.api.base import Json
from affidavit.api.proposal import ENDED, Phase, Proposal, Result
from affidavit.api.record import EarlyEnd, Record, pack_positions, unpack_positions, unpack_texts, unpack_uids
from affidavit.api.times import parse_duration, parse_time
from affidavit.contract import values
from affidavit.contract.changes import Change, expand
from affidavit.contract.identity import Key, folded
from affidavit.contract.running import Frozen
from affidavit.core.model.agenda import WorkItem
from affidavit.core.model.effects import Step, patch, step
from affidavit.core.model.votes import Votes

EXISTENCE = ""
"""Among the aspects of a resource that a term can be about, the one that is no field."""

_OUTSIDE_DIGEST = ("digest", "evidence", "summary", "count")
_ROOM_FOR_DECISIONS = 32 * 1024


def digest_of(spec: Json) -> str:
    return values.digest({name: value for name, value in spec.items() if name not in _OUTSIDE_DIGEST})


class ProposalKey(NamedTuple):
    """A DesiredState, or a policy that prunes, has at most one open Proposal under each key."""

    policy: str
    action: str
    mode: str


class IndexedProposal:
    def __init__(self, raw: Json) -> None:
        proposal = Proposal.model_validate(raw)
        self.name = proposal.metadata.name
        self.uid = proposal.metadata.uid
        self.spec = spec = proposal.spec
        self.intact = digest_of(raw["spec"]) == spec.digest
        self.changes: dict[Key, Change] = dict(expand(spec.changes))
        self.action, self.policy = spec.action, spec.policy_ref.name
        self.needs_approval = spec.mode == "Approve"
        """Before its start. In the mode Review, people decide afterwards."""
        self.timed = any(group.expires_at or group.duration for group in spec.changes)
        self.key = ProposalKey(self.policy, spec.action, spec.mode)
        self.work_item = WorkItem("Proposal", self.name)
        self.subject: WorkItem | None = None
        if spec.desired_state_ref:
            self.subject = WorkItem("DesiredState", spec.desired_state_ref.name)
        elif spec.action == "Prune":
            self.subject = WorkItem("ChangePolicy", spec.policy_ref.name)
        self.not_before = parse_time(spec.not_before) if spec.not_before else None
        self.votes = Votes(raw["metadata"], spec.policy_ref.approval)
        self._take(proposal)

    def update(self, raw: Json) -> None:
        """The spec is immutable, so it is not read again."""
        self._take(Proposal.model_validate(raw | {"spec": self.spec}))
        self.votes.take(raw["metadata"])

    def _take(self, proposal: Proposal) -> None:
        text = proposal.metadata.annotations.get(names.RECORD)
        self.record = record = Record.model_validate_json(text) if text else None
        self.obj, self.meta, self.status = proposal, proposal.metadata, proposal.status
        self.phase, self.deleting = self.status.phase, self.meta.deletion_timestamp is not None
        self.runner_ended_at = self.status.execution.runner_ended_at if self.status.execution else None
        self.waits_for = started.reason if (started := self.status.condition("Started")) else ""
        began = proposal.status.execution or record
        self.started_at = parse_time(began.started_at) if began else None
        self.ended = proposal.status.phase in ENDED
        self.outcome: Phase | None = proposal.status.phase if self.ended else record.outcome if record else None
        self.final_at = parse_time(record.final_at) if record and record.final_at else None
        self.void = self.keys_at(record.void if record else "")
        self.unconverged = self.keys_at(record.unconverged if record else "")
        self.unseen = self.keys_at(record.unseen if record else "")
        self.had_lookalike = self.keys_at(record.lookalikes if record else "")
        self.discharged = self.keys_at(record.discharged if record else "")
        self.has_open_terms = began is not None and next(self.open_terms(), None) is not None
        self.review = record.review if record else None
        self.target = record.retargeted.target if record and record.retargeted else self.spec.target
        for derived in ("_held_since", "uids", "other_ids", "early_ends", "_results", "first_end", "expires_with"):
            self.__dict__.pop(derived, None)

    def keys_at(self, packed: str) -> frozenset[Key]:
        if not packed:
            return frozenset()
        positions = unpack_positions(packed)
        return frozenset(key for at, key in enumerate(self.changes) if at in positions)

    def packed(self, keys: Container[Key]) -> str:
        """Their positions, as the record has them."""
        return pack_positions(at for at, key in enumerate(self.changes) if key in keys)

    @cached_property
    def folded_keys(self) -> frozenset[str]:
        return frozenset(map(folded, self.changes))

    @property
    def frozen(self) -> str:
        """Its input to a runner, in format 1."""
        frozen = Frozen(namespace=self.meta.namespace, proposal=self.name, execution=self.uid, spec=self.spec)
        return '{"format":1,' + frozen.model_dump_json(by_alias=True, exclude_defaults=True)[1:]

    @property
    def seat(self) -> str:
        """By this a shared Job names it. Raising the attempt gives up the seat."""
        return f"{self.uid}/{self.status.attempt}"

    @property
    def job_name(self) -> str:
        """Of the Job that it has alone, or leads, in this attempt."""
        return names.child_name(f"affidavit-run-{self.name}", self.uid, str(self.status.attempt), limit=57)

    @cached_property
    def expires_with(self) -> str:
        """Equal for Proposals whose terms can share an Expire, given one runner."""
        return repr((self.policy, self.spec.policy_ref.evidence, self.target))

    @cached_property
    def last_end(self) -> float:
        """For a sleeper: when its last change is due."""
        return max((parse_time(each.not_before) for each in self.spec.changes if each.not_before), default=0.0)

    @property
    def asleep(self) -> bool:
        """It is a sleeper, and its runner is not known to have ended."""
        return self.not_before is not None and self.outcome is None and not self.runner_ended_at

    @property
    def never_woke(self) -> bool:
        """It is a sleeper that says nothing of the writer, nor of its resources."""
        return self.not_before is not None and (not self.attempted or self.moment < self.not_before)

    @cached_property
    def uids(self) -> dict[Key, str | None]:
        return dict(zip(self.changes, unpack_uids(self.record) if self.record else (), strict=False))

    @cached_property
    def other_ids(self) -> dict[Key, Key]:
        """The id under which a read last showed a resource, where that is not the approved one."""
        found = unpack_texts(self.record.other_ids if self.record else "")
        return {key: Key(other) for key, other in zip(self.changes, found, strict=False) if other}

    @cached_property
    def early_ends(self) -> dict[Key, float]:
        """When each term that was cut short was noticed to be."""
        return self.ends_in(self.record.early_ends if self.record else [])

    def ends_in(self, noted: list[EarlyEnd]) -> dict[Key, float]:
        return {key: parse_time(each.at) for each in noted for key in self.keys_at(each.positions)}

    @cached_property
    def _held_since(self) -> dict[Key, float]:
        noted = self.record.held_since if self.record else {}
        return {key: parse_time(start) for start, packed in noted.items() for key in self.keys_at(packed)}

    def held_since(self, key: Key) -> float:
        """When its term began, or the first of those that it continues without a break."""
        return self._held_since.get(key, self.moment)

    @property
    def awaits_review(self) -> bool:
        """It started in the mode Review and may have changed something, and nobody has decided yet."""
        started = self.spec.mode == "Review" and self.started_at is not None
        return started and self.review is None and len(self.void) < len(self.changes)

    @property
    def deletion_is_news(self) -> bool:
        """Deleting a Proposal lifts its denial, and prevents its review. Any other that has ended loses nothing."""
        return not self.ended or self.outcome == "Denied" or bool(self.denied_on_review_by) or self.awaits_review

    @property
    def denied_on_review_by(self) -> str | None:
        return self.review.by[0] if self.review and self.review.decision == "Deny" else None

    @cached_property
    def _results(self) -> dict[Key, Result]:
        told = self.status.execution or self.record
        results = told.results if told else {}
        return {key: cast(Result, result) for result, packed in results.items() for key in self.keys_at(packed)}

    def result(self, key: Key) -> Result:
        """What the runner said of the change."""
        return self._results.get(key, "Unknown")

    @property
    def succeeded(self) -> bool:
        """The runner says that all went well."""
        claim = self.status.condition("Succeeded")
        return claim is not None and claim.status == "True"

    def says_done(self, key: Key) -> bool:
        result = self.result(key)
        return result in ("Made", "Found") or (result == "Unknown" and self.succeeded)

    @property
    def attempted(self) -> bool:
        """It is part of its resources' history. Until a sleeper has run, only its hold stands in anyone's way."""
        if self.not_before is not None:
            return self.runner_ended_at is not None or self.outcome in ("Verified", "Unconverged")
        return self.started_at is not None or self.outcome == "NotStarted"

    @property
    def automatic_start(self) -> float | None:
        """When it began, if it counts toward flapping."""
        return self.started_at if not self.needs_approval and self.action in ("Apply", "Prune") else None

    @property
    def busy(self) -> bool:
        """Its runner may still be changing things."""
        return self.started_at is not None and self.outcome is None and self.spec.action != "Extend"

    @property
    def moment(self) -> float:
        """Its place in the history of a resource. A sleeper's is its time, or its end if that came first."""
        if self.not_before is not None and self.started_at is not None:
            ended = parse_time(self.runner_ended_at) if self.runner_ended_at else self.final_at or math.inf
            return max(self.started_at, min(self.not_before, ended))
        return self.started_at or self.ended_at

    @property
    def ended_at(self) -> float:
        return parse_time(self.status.ended_at) if self.status.ended_at else self.meta.created

    def made(self, key: Key) -> bool:
        """The change was made, or may have been."""
        return self.started_at is not None and key not in self.void

    def has_term(self, key: Key) -> bool:
        """The change began a term that is not closed."""
        written_off = self.record and self.record.written_off_by
        return self.changes[key].timed and self.made(key) and key not in self.discharged and not written_off

    def open_terms(self) -> Iterator[Key]:
        if self.timed:
            yield from (key for key in self.changes if self.has_term(key))

    def approved_end(self, key: Key) -> float:
        change = self.changes[key]
        end = parse_time(change.expires_at) if change.expires_at else math.inf
        if change.duration and self.started_at is not None:
            return min(end, round(self.started_at + parse_duration(change.duration), 3))
        return end

    @cached_property
    def first_end(self) -> float:
        """The earliest approved end of its open terms."""
        return min(map(self.approved_end, self.open_terms()), default=math.inf)

    def recorded_end(self, key: Key) -> float:
        """The approved end, or the moment at which a withdrawal was noticed."""
        return min(self.approved_end(key), self.early_ends.get(key, math.inf))

    def aspects(self, key: Key) -> set[str]:
        """What the change's term is about: the resource's existence, and the fields that it will restore."""
        undo = self.changes[key].undo
        return {*([EXISTENCE] if undo.remove else ()), *undo.restore} if undo else set()

    def note(self, **facts: Any) -> list[Step]:
        """Adds to the record, which must exist."""
        assert self.record is not None
        return self.write_record(self.record.model_copy(update=facts))

    def write_record(self, record: Record) -> list[Step]:
        """An object's annotations share 256 KiB, so an approver could leave no room. Approvals keep what goes."""
        prefixes = names.COMMENT, f"{names.APPROVED_BY}."
        theirs = {name: value for name, value in self.meta.annotations.items() if name.startswith(prefixes)}
        crowded = sum(len(f"{name}{value}".encode()) for name, value in theirs.items()) > _ROOM_FOR_DECISIONS
        annotations = dict.fromkeys(theirs if crowded else ()) | {names.RECORD: record.annotation()}
        metadata: Json = {"annotations": annotations}
        if self.spec.mode == "Auto":
            # Only a decision's comment is traced by these, and each write costs the API server half as much again.
            metadata["managedFields"] = [{}]
        return [step(patch("Proposal", self.meta, {"metadata": metadata}))]

    def labels(self) -> dict[str, str]:
        return labels_of(self.spec.system_ref.name, self.spec.policy_ref.name, self.subject)


def labels_of(system: str, policy: str | None, subject: WorkItem | None) -> dict[str, str]:
    desired = subject.name if subject and subject.kind == "DesiredState" else None
    labels = {names.SYSTEM: system, names.POLICY: policy, names.DESIRED_STATE: desired}
    return {name: value for name, value in labels.items() if value}

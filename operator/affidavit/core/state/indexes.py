"""The indexes of one system's objects. They follow from the objects alone, and are built again after a restart."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

from affidavit.contract.changes import Change
from affidavit.contract.identity import Key
from affidavit.contract.work import Work
from affidavit.core.model.agenda import Clock, Timers, WorkItem
from affidavit.core.model.desired_states import IndexedDesiredState
from affidavit.core.model.effects import PATIENCE, Fetch, LiveRead, Step
from affidavit.core.model.evidence import View
from affidavit.core.model.inventory import Inventory
from affidavit.core.model.pods import Job, Pod
from affidavit.core.model.proposals import IndexedProposal

K = TypeVar("K")
V = TypeVar("V")

_FORGET_AFTER = 600.0


def discard(index: dict[K, dict[str, V]], group: K, name: str) -> None:
    index.get(group, {}).pop(name, None)
    if not index.get(group):
        index.pop(group, None)


class DesiredStateIndex(dict[str, IndexedDesiredState]):
    def __init__(self) -> None:
        self.by_resource: dict[Key, tuple[IndexedDesiredState, ...]] = {}
        self.with_unclear_entries: dict[str, IndexedDesiredState] = {}
        self.unread: dict[str, IndexedDesiredState] = {}
        """Those whose entries are still to be expanded into claims."""
        self.validating: dict[str, Work[dict[Key, str]]] = {}
        """Validations that take several passes."""
        self.live_claims: dict[Key, tuple[Any, float]] = {}
        """What `claims.live_claims` last found, and until when that holds."""

    def named_by(self, item: WorkItem | None) -> IndexedDesiredState | None:
        return self.get(item.name) if item and item.kind == "DesiredState" else None


class ProposalIndex(dict[str, IndexedProposal]):
    def __init__(self) -> None:
        self.by_subject: dict[WorkItem | None, dict[str, IndexedProposal]] = {}
        self.by_resource: dict[Key, list[IndexedProposal]] = {}
        self.in_flight: dict[str, IndexedProposal] = {}
        self.open_expiries: dict[str, IndexedProposal] = {}
        self.with_open_terms: set[str] = set()
        self.with_terms_due: dict[str, IndexedProposal] = {}
        self.expire_awaits_place = False
        """Terms were due when every runner's place was taken. The next place is theirs, and no grant's."""
        self.sleepers: dict[str, IndexedProposal] = {}
        """Expires that wait for their time. They are not among the open expiries until their runner has ended."""
        self.with_terms_ahead: dict[str, dict[Key, Change]] = {}
        """What sleepers should undo of each."""
        self.sleepers_changed = False
        self.sleepers_at = math.inf
        """When to look next at which sleepers are needed."""
        self.queued: dict[str, IndexedProposal] = {}
        """Those that wait only for a runner's place or another's hold."""
        self.deletable: dict[str, IndexedProposal] = {}
        self.denied_on_review: dict[str, IndexedProposal] = {}
        self.salvaged: dict[str, str] = {}
        """What could not be read of each garbled one."""
        self.deleted_automatic: dict[Key, set[float]] = {}
        """The starts of automatic Proposals that have been deleted. They still count toward flapping."""

    def of(self, subject: WorkItem | None) -> Iterable[IndexedProposal]:
        """Those of a DesiredState, or a policy's Prunes. An Expire has no subject."""
        return self.by_subject.get(subject, {}).values()

    def on(self, key: Key) -> Sequence[IndexedProposal]:
        """Those that tried to change a resource, oldest first."""
        return self.by_resource.get(key, ())

    def changing(self, key: Key) -> IndexedProposal | None:
        return next((each for each in self.on(key) if each.busy), None)

    def with_term_on(self, key: Key) -> list[IndexedProposal]:
        return [each for each in self.on(key) if each.has_term(key)]

    def denial_on_review(self, subject: WorkItem | None, key: Key) -> IndexedProposal | None:
        """It goes by the DesiredState's name, since Git brings a deleted one back."""
        for each in self.denied_on_review.values():
            if each.subject == subject and key in each.changes:
                return each
        return None

    def add_attempt(self, proposal: IndexedProposal) -> None:
        for key in proposal.changes:
            tried = self.by_resource.setdefault(key, [])
            tried.append(proposal)
            if len(tried) > 1:
                tried.sort(key=lambda each: (each.moment, each.name))

    def reindex(self, proposal: IndexedProposal, *, has_job: bool) -> None:
        flying = not proposal.ended and (proposal.started_at is not None or has_job)
        expiring = not proposal.ended and proposal.action == "Expire" and not proposal.asleep
        self.sleepers_changed |= proposal.not_before is not None
        filed = (self.in_flight, flying), (self.open_expiries, expiring), (self.sleepers, proposal.asleep)
        for index, member in (*filed, (self.denied_on_review, bool(proposal.denied_on_review_by))):
            if member:
                index[proposal.name] = proposal
            else:
                index.pop(proposal.name, None)
        (self.with_open_terms.add if proposal.has_open_terms else self.with_open_terms.discard)(proposal.name)

    def remove(self, proposal: IndexedProposal) -> None:
        discard(self.by_subject, proposal.subject, proposal.name)
        for key in proposal.changes if proposal.attempted else ():
            if rest := [each for each in self.by_resource.pop(key, ()) if each is not proposal]:
                self.by_resource[key] = rest
            if proposal.automatic_start:
                self.deleted_automatic.setdefault(key, set()).add(proposal.automatic_start)
        for index in (self, self.in_flight, self.with_terms_due, self.open_expiries, self.queued, self.deletable):
            index.pop(proposal.name, None)
        for other in (self.salvaged, self.denied_on_review, self.sleepers, self.with_terms_ahead):
            other.pop(proposal.name, None)
        self.sleepers_changed |= proposal.not_before is not None
        self.with_open_terms.discard(proposal.name)


class EvidenceIndex:
    def __init__(self) -> None:
        self.inventories: dict[str, Inventory] = {}
        """By source."""
        self.views: dict[str, View] = {}
        """By policy."""
        self.target: str | None = None
        self.changed = True
        self.fingerprint: object = None
        """Of all that bears on every resource at once. When it changes, everything is compared again."""
        self.read_wanted = 0.0
        """A read that begins after this moment is needed."""

    def want_read(self, after: float, clock: Clock) -> None:
        if clock.reached(after):
            self.read_wanted = max(self.read_wanted, after)


class WorkloadIndex:
    def __init__(self) -> None:
        self.jobs: dict[str, dict[str, Job]] = {}
        """By the name of their Proposal, like `pods`. One that is shared is here under each of its members."""
        self.pods: dict[str, dict[str, Pod]] = {}
        self.scripts: dict[str, dict[str, str] | None] = {}
        """The ConfigMaps that have been read: None for one that does not exist."""
        self.warnings: dict[str, str] = {}
        """The latest warning Event of a Job or pod."""

    def jobs_of(self, proposal: str) -> Iterable[Job]:
        return self.jobs.get(proposal, {}).values()

    def pods_of(self, proposal: str) -> Iterable[Pod]:
        return self.pods.get(proposal, {}).values()

    def job_of(self, proposal: IndexedProposal) -> Job | None:
        """That of its current attempt. Two operators may each have given it a seat, and must use the same."""
        seated = (job for job in self.jobs_of(proposal.name) if has_seat(proposal, job))
        return min(seated, key=lambda job: job.meta.name, default=None)

    def committed_pod(self, proposal: IndexedProposal) -> Pod | None:
        execution = proposal.status.execution
        pod = self.pods.get(proposal.name, {}).get(execution.pod or "") if execution else None
        return pod if pod and execution and pod.meta.uid == execution.pod_uid else None


def has_seat(proposal: IndexedProposal, workload: Job | Pod) -> bool:
    """It was made for this Proposal's current attempt."""
    if workload.members:
        return workload.members.get(proposal.name) == proposal.seat
    return workload.meta.name.startswith(proposal.job_name)


class PruneIndex:
    def __init__(self) -> None:
        self.unexpected: dict[str, dict[Key, float]] = {}
        """By policy: since when."""
        self.prune_candidates: set[Key] = set()
        """Resources that may have become, or ceased to be, unexpected."""
        self.timers: Timers[Key] = Timers()


class Failure(NamedTuple):
    times: int
    retry_at: float
    status: int
    message: str


class RequestLog:
    """What became of the steps so far, by their keys."""

    def __init__(self) -> None:
        self.last_done: dict[str, float] = {}
        self.failures: dict[str, Failure] = {}
        self.under_way: list[str] = []

    def read_within(self, key: str, seconds: float, clock: Clock) -> bool:
        """The decision is made again when that read has aged."""
        return not clock.reached(self.last_done.get(key, -math.inf) + seconds)

    def done_within(self, key: str, seconds: float, now: float) -> bool:
        return now < self.last_done.get(key, -math.inf) + seconds

    def look_first(self, key: str, seconds: float, now: float, *fetches: Fetch) -> list[Step]:
        """No steps once the API server itself has been asked within that time. A watch may be behind."""
        return [] if not fetches or self.done_within(key, seconds, now) else [Step(key, (LiveRead(fetches),))]

    def ready(self, steps: list[Step], clock: Clock) -> list[Step]:
        """Leaves out what is under way or failed a moment ago, so that one slow or refused write starves no other."""
        return [step for step in steps if clock.reached(self._not_before(step.key, clock.now))]

    def _not_before(self, key: str, now: float) -> float:
        if key in self.under_way:
            return now + PATIENCE
        return failure.retry_at if (failure := self.failures.get(key)) else -math.inf

    def forget_old(self, clock: Clock) -> None:
        if len(self.last_done) + len(self.failures) > 1024 and not self.read_within("forget", _FORGET_AFTER, clock):
            past = clock.now - _FORGET_AFTER
            self.last_done = {key: at for key, at in self.last_done.items() if at > past} | {"forget": clock.now}
            self.failures = {key: each for key, each in self.failures.items() if each.retry_at > past}

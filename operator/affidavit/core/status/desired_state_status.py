"""A DesiredState's status. Its conditions come from the first row of `_TABLE` whose check applies."""

from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

from affidavit.api.desired import FailedRun
from affidavit.api.times import format_time
from affidavit.contract.identity import show
from affidavit.contract.wording import counted
from affidavit.core.execution import discharging, reviewing
from affidavit.core.execution.starting import OUTSIDE_WINDOW
from affidavit.core.model.agenda import Clock
from affidavit.core.model.blockers import blocked_by
from affidavit.core.model.comparison import Comparison, Difference
from affidavit.core.model.conditions import Fact, Why, fact, write_status
from affidavit.core.model.desired_states import IndexedDesiredState
from affidavit.core.model.effects import Step, as_progress
from affidavit.core.model.evidence import CHECKS
from affidavit.core.model.proposals import IndexedProposal
from affidavit.core.planning import expiry, sealed
from affidavit.core.planning.authority import REPORT_ONLY
from affidavit.core.state import failures, terms
from affidavit.core.state.system import SystemState
from affidavit.core.status.findings import describe, expired

_DRIFT = ("Missing", "Mismatch", "Unwanted", "Expired")
REFUSALS = ("PolicyInvalid", "PolicyViolation", "SystemDeleted", "Respelled", "Impossible", *sealed.REFUSALS)
"""Reasons that block a change until someone acts. Any other, but for REPORT_ONLY, is taken to pass by itself."""


class Situation:
    def __init__(self, state: SystemState, desired: IndexedDesiredState, comparison: Comparison, clock: Clock) -> None:
        self.state, self.desired, self.comparison, self.clock = state, desired, comparison, clock
        self.own = terms.own_proposals(state, desired)
        self.open_terms = {each: expiry.open_terms_of(state, each, clock) for each in self.own if each.has_open_terms}
        self.expired = list(self._expired()) if state.system else []
        self.drift = [each for each in (*self.expired, *comparison.differences) if each.reason in _DRIFT]
        self.unknown = [each for each in comparison.differences if each.reason in CHECKS]
        self.blocked = [each.blocked for each in comparison.changes if each.blocked]
        self.proposals: list[IndexedProposal] = []
        """Those that bear on it now: open ones, and denials that stand."""

    def _expired(self) -> Iterable[Difference]:
        found = (expired(self.state.proposals, each, open_terms) for each, open_terms in self.open_terms.items())
        return {each.key: each for differences in found for each in differences}.values()

    def write(self, proposed: Iterable[IndexedProposal]) -> list[Step]:
        index, granting = self.state.proposals, {each.name for each in self.open_terms}
        ending = (each for each in index.open_expiries.values() if not granting.isdisjoint(each.spec.ends))
        unended, others = (each for each in self.own if not each.ended), sorted(self.comparison.changing)
        self.proposals = list(dict.fromkeys((*unended, *proposed, *ending, *(index[name] for name in others))))
        why, outcome = next((why, outcome) for check, outcome in _TABLE if (why := check(self)))
        failure = self._last_failure()
        if failure and failure.message not in why.message:
            why = why._replace(message=f"{why.message}; {failures.in_words(failure)}")
        # A Proposal without an outcome may yet turn out to have changed nothing.
        starts = (terms.noted_grant(self.desired), *(terms.began_granting(each) for each in self.own if each.outcome))
        granted_at = min(filter(None, starts), default=None)
        last_end = max((each.last_end for each in self.open_terms.values()), default=0.0)
        judged = self.state.system is not None and not self.desired.problems
        steps = write_status(
            self.desired.obj,
            self._conditions(why, outcome),
            self.clock.now,
            blocked_by=blocked_by(self.desired.obj, why),
            resources=len(self.desired.intent.claims) if judged else None,
            drifted=len({each.key for each in self.drift}) if judged else None,
            unknown=len({each.key for each in self.unknown}) if judged else None,
            granted_at=format_time(granted_at) if granted_at else None,
            expires_at=format_time(last_end) if last_end else None,
            proposals=sorted(each.name for each in self.proposals)[:16],
            last_failure=failure,
            sealed_secret=sealed.secret_of(self.state, self.desired),
        )
        return as_progress(steps) if why.reason in ("Progressing", "Expiring") and not failure else steps

    def _last_failure(self) -> FailedRun | None:
        overdue = dict.fromkeys(each.key for each in self.expired)
        expiries = {each for key in overdue for each in self.state.proposals.on(key) if each.action == "Expire"}
        if failure := failures.last_failure(expiries, overdue):
            return failure
        if all(each.outcome == "Verified" or not each.attempted for each in self.own):
            return None
        planned = {each.key: each.change.operation for each in self.comparison.changes}
        return failures.last_failure(self.own, dict.fromkeys(each.key for each in self.unknown) | planned)

    def _conditions(self, why: Why, outcome: "_Outcome") -> list[Fact]:
        converged, ready, activity = outcome
        converged = None if activity == "Stalled" and not self.drift else converged  # False needs known drift
        if not self.desired.time_bound:
            granted = fact("Granted", False, Why("NotTimeBound", "it has no expiry"))
        elif self.comparison.live and not self.comparison.unconfirmed:
            granted = fact("Granted", True, Why("Granted", "a read confirms its resources"))
        else:
            granted = fact("Granted", False, why)
        facts = [fact("Converged", converged, why), fact("Ready", ready, why), granted, *self._reviewed()]
        return [*facts, fact(activity, True, why)] if activity else facts

    def _reviewed(self) -> Iterable[Fact]:
        """That of its latest Proposal in the mode Review, or of one that has not been approved."""
        told = [(each, found) for each in self.own if (found := each.status.condition(reviewing.REVIEWED))]
        if told:
            proposal, found = max(told, key=lambda pair: (pair[1].status != "True", pair[0].moment, pair[0].name))
            yield Fact(found.type, found.status, Why(found.reason, f"Proposal {proposal.name}: {found.message}"))

    def system_unusable(self) -> Why | None:
        return self.state.unusable

    def invalid(self) -> Why | None:
        problems = self.desired.problems
        more = f" (and {counted(len(problems) - 1, 'more problem')})" if len(problems) > 1 else ""
        return Why("Invalid", f"{problems[0]}{more}") if problems else None

    def term_cannot_end(self) -> Why | None:
        for granting, open_terms in self.open_terms.items() if self.expired else ():
            if why := discharging.stuck(open_terms):
                return Why(why.reason, f"Proposal {granting.name}: {why.message}", granting.work_item)
        return None

    def refused(self) -> Why | None:
        found = [each for each in self.comparison.differences if each.reason in ("Conflict", "PolicyViolation")]
        return _first(found) if found else next((why for why in self.blocked if why.reason in REFUSALS), None)

    def held_or_denied(self) -> Why | None:
        held = _about("Held", (each for each in self._started() if each.phase == "Held"))
        return held or _about("Denied", (each for each in self.proposals if each.phase == "Denied"))

    def running(self) -> Why | None:
        return _about("Progressing", self._started())

    def expiring(self) -> Why | None:
        return Why("Expiring", _first(self.expired).message, self.expired[0].on) if self.expired else None

    def denied_on_review(self) -> Why | None:
        if (denial := self.comparison.denial) is None:
            return None
        text = f"Proposal {denial.name}: {denial.denied_on_review_by} denied it on review"
        return Why("Denied", text, denial.work_item, cause=reviewing.DENIED)

    def cannot_start(self) -> Why | None:
        stuck = [each for each in self._waiting() if each.waits_for in _CANNOT_START]
        return _about(stuck[0].waits_for, stuck) if stuck else None

    def waiting_to_start(self) -> Why | None:
        if authorised := [each for each in self._waiting() if each.phase == "Approved" or not each.needs_approval]:
            held_back = authorised[0].waits_for in ("Suspended", OUTSIDE_WINDOW)
            return _about(authorised[0].waits_for if held_back else "Progressing", authorised)
        return _about("AwaitingApproval", self._waiting())

    def waiting_to_propose(self) -> Why | None:
        if self.comparison.drafts:
            return Why("Progressing", "a Proposal is being frozen")
        temporary = (why for why in self.blocked if why.reason not in (*REPORT_ONLY, "Dependency"))
        return next((why.told_as("Progressing", why.message) for why in temporary), None)

    def lacks_evidence(self) -> Why | None:
        if not self.unknown:
            return None
        why, known = _first(self.unknown), f"; {_first(self.drift).message}" if self.drift else ""
        return why._replace(message=f"not enough evidence: {why.message}{known}")

    def only_reported(self) -> Why | None:
        if not (self.drift or self.blocked):
            return None
        beyond = f"{counted(len(self.blocked), 'resource')} wanted beyond what was approved"
        what, cause = _first(self.drift).message if self.drift else beyond, self.blocked[0]
        return cause.told_as("Drifted", f"{what} ({cause.message})")

    def as_wanted(self) -> Why:
        if self.comparison.early and not self.comparison.live:
            return Why("Scheduled", "its notBefore has not come")
        if self.comparison.lapsed and not self.comparison.live:
            return Why("Expired", f"its time is past, and {_what_remains(self.own)}")
        return Why("AsWanted", f"{counted(self.comparison.live, 'resource')} as wanted")

    def _started(self) -> Iterable[IndexedProposal]:
        return (each for each in self.proposals if each.started_at is not None and not each.spec.last_resort)

    def _waiting(self) -> Iterable[IndexedProposal]:
        return (each for each in self.proposals if each.key in self.comparison.drafts)


_CANNOT_START = ("GuardsMissing", "NoRequester", "DigestMismatch")
_STARTING_AS_USUAL = ("Starting", "Queued", "Overlap", "AwaitingApproval")


class _Outcome(NamedTuple):
    converged: bool | None
    ready: bool | None
    also_true: Literal["Stalled", "Reconciling"] | None = None


_STALLED = _Outcome(converged=False, ready=False, also_true="Stalled")
_RECONCILING = _Outcome(converged=False, ready=False, also_true="Reconciling")

_TABLE: list[tuple[Callable[[Situation], Why | None], _Outcome]] = [
    (Situation.system_unusable, _STALLED),
    (Situation.invalid, _STALLED),
    (Situation.term_cannot_end, _STALLED),
    (Situation.refused, _STALLED),
    (Situation.held_or_denied, _STALLED),
    (Situation.running, _RECONCILING),
    (Situation.expiring, _RECONCILING),
    (Situation.denied_on_review, _STALLED),
    (Situation.cannot_start, _STALLED),
    (Situation.waiting_to_start, _RECONCILING),
    (Situation.waiting_to_propose, _RECONCILING),
    (Situation.lacks_evidence, _Outcome(converged=None, ready=None, also_true="Reconciling")),
    (Situation.only_reported, _Outcome(converged=False, ready=True)),
    (Situation.as_wanted, _Outcome(converged=True, ready=True)),
]


def _first(differences: list[Difference]) -> Why:
    first = differences[0]
    same = [each for each in differences if each.reason == first.reason]
    return Why(first.reason, f"{describe(first.reason, same)}; first {show(first.key)}", first.on)


def _about(reason: str, proposals: Iterable[IndexedProposal]) -> Why | None:
    """About the first of them. A running Proposal's steps are left out, so that each does not cost a write here too."""
    for each in proposals:
        detail = each.spec.summary if reason == "Progressing" else each.status.message or each.spec.summary
        started = each.status.condition("Started")
        if (
            reason == "Progressing"
            and started
            and started.status == "False"
            and started.reason not in _STARTING_AS_USUAL
        ):
            detail += f"; it cannot start yet: {started.reason}: {started.message}"
        return Why(reason, f"Proposal {each.name}: {detail}", each.work_item)
    return None


def _what_remains(own: list[IndexedProposal]) -> str:
    records = {each.name: each.record for each in sorted(own, key=lambda each: each.name) if each.record}
    if name := next((name for name, record in records.items() if record.written_off_by), None):
        return f"the terms of Proposal {name} were written off, so that access may remain"
    outlasts = next((record.outlasts for record in records.values() if record.outlasts), None)
    return f"what it was granted is taken back, but {outlasts}" if outlasts else "nothing that it was granted remains"

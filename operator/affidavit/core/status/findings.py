"""One Finding for each subject and reason."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from affidavit.api import names
from affidavit.api.base import Json, clip
from affidavit.api.finding import MAX_LISTED, Finding, Reason
from affidavit.contract import values
from affidavit.contract.identity import id_of, type_of
from affidavit.contract.wording import counted
from affidavit.core.execution import discharging
from affidavit.core.model.agenda import WorkItem
from affidavit.core.model.blockers import blocked_by
from affidavit.core.model.comparison import ABSENT, Difference
from affidavit.core.model.conditions import Why, fact, write_status
from affidavit.core.model.effects import Create, Step, as_progress, child, delete, patch, step
from affidavit.core.model.evidence import CHECKS, OF_WHOLE_SOURCES, View
from affidavit.core.model.proposals import EXISTENCE, IndexedProposal, ProposalKey, labels_of
from affidavit.core.planning.expiry import OpenTerms
from affidavit.core.state import history
from affidavit.core.state.indexes import ProposalIndex
from affidavit.core.state.system import SystemState

_MAX_VALUE = 4096

Current = Mapping[ProposalKey, IndexedProposal | None]
"""For each draft, the Proposal that is open for it or whose denial stands."""

MEANINGS: dict[Reason, str] = {
    "Missing": "wanted and absent",
    "Mismatch": "with a field that differs",
    "Unwanted": "present despite ensure: Absent",
    "Unexpected": "present and claimed by no DesiredState",
    "Expired": "past the end of a term and not known to be undone",
    "Conflict": "in conflict",
    "PolicyViolation": "in violation of a policy",
}


class Found(NamedTuple):
    spec: Json
    actionable: bool
    why: Why
    policy: str | None = None


def describe(reason: Reason, differences: list[Difference]) -> str:
    what = f"{counted(len({each.key for each in differences}), 'resource')} {MEANINGS.get(reason, 'in doubt')}"
    return clip(f"{what}: {differences[0].message}" if differences[0].message else what)


def expired(proposals: ProposalIndex, granting: IndexedProposal, found: OpenTerms) -> Iterator[Difference]:
    """One for each of a Proposal's terms that has ended, and is not known to be undone."""
    lacking = found.waiting.message if found.waiting and found.waiting.reason in CHECKS else None
    stuck = discharging.stuck(found)
    message = stuck.message if stuck else found.unsettled and (_last_failure(proposals, granting) or lacking)
    for key in sorted(found.unsettled):
        undo = granting.changes[key].undo
        wanted = ABSENT if EXISTENCE in granting.aspects(key) else undo and undo.restore
        yield Difference(key, "Expired", None, wanted, None, found.read, message or None, on=granting.work_item)


def _last_failure(proposals: ProposalIndex, granting: IndexedProposal) -> str | None:
    tried = (each for key in granting.open_terms() for each in proposals.on(key)[::-1] if each.action == "Expire")
    last = next((each for each in tried if each.ended and each.moment > granting.moment), None)
    return last.status.message if last and last.outcome != "Verified" else None


def of_differences(state: SystemState, differences: list[Difference], current: Current) -> dict[Reason, Found]:
    by_reason: dict[Reason, list[Difference]] = {}
    for difference in differences:
        if difference.reason not in OF_WHOLE_SOURCES:
            by_reason.setdefault(difference.reason, []).append(difference)
    found = {}
    for reason, group in by_reason.items():
        # One that says why it cannot be changed must not be lost behind 50 that are being proposed.
        group.sort(key=lambda each: (not (each.planned and each.message), each.key, each.field or ""))
        for at, each in enumerate(group[:MAX_LISTED]):
            if each.planned and not each.message:
                group[at] = replace(each, message=history.last_error(state.proposals, each.key))
        listed = [_resource(each) for each in group[:MAX_LISTED]]
        spec = {"count": len({each.key for each in group}), "message": describe(reason, group), "resources": listed}
        policies = {owners[0].name for each in group if (owners := state.boundaries.owners(each.key).existence)}
        policies = {each.planned.policy.name for each in group if each.planned} or policies
        policy = policies.pop() if len(policies) == 1 else None
        found[reason] = Found(spec, *_actionable(reason, group, current), policy)
    return found


def of_sources(view: View) -> dict[Reason, Found]:
    found = {}
    for reason in OF_WHOLE_SOURCES:
        if unknowns := {source: unknown for source, unknown in view.unknowns.items() if unknown.reason == reason}:
            message = clip("; ".join(each.message for each in unknowns.values()))
            spec = {"count": len(unknowns), "message": message, "sources": sorted(unknowns)}
            found[reason] = Found(spec, False, _not_enough_evidence(reason, ("Source", min(unknowns))))
    return found


def _actionable(reason: Reason, differences: list[Difference], current: Current) -> tuple[bool, Why]:
    changes, on = [each.planned for each in differences if each.planned], differences[0].on
    if reason == "Expired":
        return True, Why("Expire", "an Expire Proposal takes it back as soon as the evidence allows", on)
    if not changes:
        must_change = Why(reason, "the DesiredState or a policy must change first")
        return False, _not_enough_evidence(reason, on) if reason in CHECKS else must_change
    proposals = [current.get(key) for key in dict.fromkeys(each.proposal_key for each in changes) if key]
    for each in proposals:
        if each is None:
            return True, Why("Proposed", "it leads to a Proposal")
        if each.outcome != "Denied":
            return True, Why("Proposed", f"it leads to Proposal {each.name}", each.work_item)
    blocked = [each.blocked for each in changes if each.blocked]
    if progress := next((why for why in blocked if why.reason == "InProgress"), None):
        return True, progress
    denial = proposals[0] if proposals else None
    return False, Why("Denied", f"Proposal {denial.name} was denied", denial.work_item) if denial else blocked[0]


def _not_enough_evidence(reason: Reason, on: tuple[str, str] | None) -> Why:
    return Why("NotEnoughEvidence", "nothing is changed on such evidence", on, cause=reason)


def _resource(difference: Difference) -> Json:
    resource = {
        "type": type_of(difference.key),
        "id": id_of(difference.key),
        "field": difference.field,
        "desired": _shown(difference.desired),
        "observed": _shown(difference.observed),
        "source": difference.read and difference.read.source,
        "readAt": difference.read and difference.read.read_at,
        "message": difference.message and clip(difference.message),
    }
    return {name: value for name, value in resource.items() if value is not None}


def _shown(value: Any) -> Any:
    return value if len(values.canonical(value)) <= _MAX_VALUE else values.brief(value, _MAX_VALUE)


def write(state: SystemState, subject: WorkItem, found: Mapping[Reason, Found], now: float) -> list[Step]:
    existing = dict(state.findings.get(subject, {}))
    steps = []
    for reason, each in found.items():
        name = names.child_name(f"{subject.name[:30]}-{reason}", state.name, *subject)
        spec = {"systemRef": {"name": state.name}, "subject": subject._asdict(), "reason": reason} | each.spec
        labels = labels_of(state.name, subject.name if subject.kind == "ChangePolicy" else each.policy, subject)
        finding = existing.pop(name, None)
        if finding is None:
            writes = [step(Create(child("Finding", name, state.namespace.name, labels) | {"spec": spec}))]
        elif _differs(finding, spec) or finding.metadata.labels.get(names.POLICY) != labels.get(names.POLICY):
            body = {"metadata": {"labels": {names.POLICY: None} | labels}, "spec": spec}
            writes = [step(patch("Finding", finding.metadata, body))]
        else:
            blocker = blocked_by(finding, each.why._replace(on=each.why.on or subject))
            writes = write_status(finding, [fact("Actionable", each.actionable, each.why)], now, blocked_by=blocker)
        # Access that nobody asked for is news, even if it is about to be taken away.
        steps += as_progress(writes) if reason in ("Missing", "Expired") and each.actionable else writes
    return steps + [removal for finding in existing.values() for removal in delete("Finding", finding.metadata)]


def _differs(finding: Finding, spec: Json) -> bool:
    """A later read that shows the same is no reason to write."""

    def timeless(each: Json) -> Json:
        return each | {"resources": [resource | {"readAt": None} for resource in each.get("resources", ())]}

    return values.canonical(timeless(finding.spec.dump())) != values.canonical(timeless(spec))

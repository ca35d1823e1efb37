"""The report for programs and spreadsheets: one row for each resource that a Proposal changed."""

import csv
import io
import json
from collections.abc import Iterator

from affidavit.api.base import Json
from affidavit.api.times import format_time
from affidavit.contract.dotted import joined
from affidavit.contract.identity import id_of, show
from affidavit.contract.wording import ended_early, safe
from affidavit.report.account import Account, Case

COLUMNS = (
    *("namespace", "system", "type", "resource", "operation", "before", "after", "state"),
    *("from", "approvedUntil", "until", "requester", "justification", "authority", "policy", "desiredState"),
    *("proposal", "confirmedBy", "confirmedAt", "endProposal", "endConfirmedBy", "gaps"),
    *("lateSeconds", "endedEarly", "otherId", "login", "offer", "request"),
)


def _time(seconds: float | None) -> str | None:
    return None if seconds is None else format_time(seconds)


def _origin(case: Case) -> Json:
    facts = case.dossier.facts
    decisions = [
        {"time": _time(at), "approver": by.approver, "decision": by.decision, "comment": by.comment, "counted": used}
        | by.model_dump(include={"groups", "requirement"}, exclude_defaults=True)
        for at, by, used in case.decisions
    ]
    return {
        "namespace": case.dossier.namespace,
        "system": case.dossier.system,
        "proposal": facts.name,
        "action": facts.action,
        "policy": facts.policy,
        "mode": facts.mode,
        "windowOpensAt": facts.opens_at,
        "desiredState": facts.desired_state,
        "requester": facts.requester,
        "justification": facts.justification,
        "login": facts.request and facts.request.login,
        "offer": facts.request and facts.request.offer,
        "request": facts.request and f"{facts.request.namespace}/{facts.request.name}",
        "decisions": decisions,
    }


def rows(account: Account) -> Iterator[Json]:
    gaps: dict[str, list[str]] = {}
    for gap in account.gaps:
        gaps.setdefault(gap.about, []).append(gap.reason)
    for case in account.cases:
        origin = _origin(case) | {"authority": case.authority, "gaps": gaps.get(case.dossier.facts.name, [])}
        for holding in case.holdings:
            group, fate = holding.group, holding.fate
            reasons = origin["justification"], group.justification
            shared = origin | {
                "justification": "; ".join(str(each) for each in reasons if each) or None,
                "type": group.type,
                "operation": group.operation,
                "before": group.before,
                "after": group.after,
                "state": fate.state,
                "from": _time(holding.since),
                "approvedUntil": _time(holding.approved_until),
                "until": _time(fate.until),
                "confirmedBy": fate.confirmation and fate.confirmation.source,
                "confirmedAt": fate.confirmation and fate.confirmation.read_at,
                "endProposal": fate.ended_by,
                "endConfirmedBy": fate.end_read and fate.end_read.source,
                "lateSeconds": holding.late_by,
                "endedEarly": fate.early and ended_early(fate.early.reason, fate.early.by),
                "otherId": fate.other_id and show(fate.other_id),
            }
            yield from ({"resource": show(key), "id": id_of(key)} | shared for key in holding.keys)


def as_data(account: Account) -> Json:
    return {
        "namespace": account.namespace,
        "from": _time(account.start),
        "to": _time(account.end),
        "role": account.focus.role,
        "table": joined(account.focus.table) or None,
        "generatedAt": _time(account.now),
        **({"checkpoint": account.ledger.checkpoint} if account.ledger.checkpoint else {}),
        "gaps": [each._asdict() for each in account.gaps],
        "changes": list(rows(account)),
        "requests": [
            _origin(case)
            | {"proposedAt": _time(case.dossier.times["proposed"])}
            | case.dossier.facts.model_dump(include={"summary", "message"})
            | {"phase": case.dossier.phase}
            for case in account.requests
        ],
        "findings": [
            {"namespace": each.namespace, "openedAt": each.facts.opened_at, "closedAt": _time(each.closed_at)}
            | each.facts.spec.dump()
            for each in account.episodes
        ],
        "comparisons": [
            {"system": subject.system, "kind": subject.kind, "name": subject.name, "resource": show(each.key)}
            | {"field": each.field, "desired": each.desired, "observed": each.observed, "verdict": each.verdict}
            | (each.read.dump() if each.read else {})
            for subject in account.subjects
            for each in subject.comparisons
        ],
    }


def as_csv(account: Account) -> str:
    text = io.StringIO()
    # Quoted throughout, so that a spreadsheet which splits at semicolons finds no new cell in a user's text.
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    writer.writerow(COLUMNS)
    writer.writerows([_cell(row[name]) for name in COLUMNS] for row in rows(account))
    return text.getvalue()


def _cell(value: object) -> str:
    if isinstance(value, dict):
        value = json.dumps(value, ensure_ascii=False, sort_keys=True) if value else ""
    text = safe(" ".join(value) if isinstance(value, list) else "" if value is None else value)
    return (
        f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")) else text
    )

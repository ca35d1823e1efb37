"""Replays the database's ledger, and what its users could do, against what the soak asked for and approved."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from hack.soaking import lateness
from hack.soaking.record import HABITS, Grant, Record, Request, Session, Statement, group_of

NOTICE_LIMIT = 10.0
"""A withdrawal reaches the operator through a watch, and a start may cross it."""
_ROUNDING = 0.002

_STATEMENT = re.compile(r"(GRANT|REVOKE) SELECT ON TABLE (.+?) (?:TO|FROM) (.+?)(?: CASCADE)?")
_NAME = re.compile(r'(?:public\.)?"?(\w+)"?')


class Violation(NamedTuple):
    kind: str
    detail: str


class Ending(NamedTuple):
    """A term's end, the seconds for which its access stayed usable after that, and the seconds allowed."""

    at: float
    late: float
    allowed: float


@dataclass
class Verdict:
    violations: list[Violation] = field(default_factory=list)
    granted: dict[Grant, Statement] = field(default_factory=dict)
    endings: dict[Grant, Ending] = field(default_factory=dict)
    regranted: set[Grant] = field(default_factory=set)
    held_open: list[Session] = field(default_factory=list)
    """The sessions that had one transaction open across their term's end."""

    def add(self, kind: str, subject: object, what: str) -> None:
        self.violations.append(Violation(kind, f"{subject}: {what}"))

    def served(self, record: Record) -> list[Request]:
        roles = {grant.role for grant in (*self.granted, *self.endings)}
        return [each for each in record.requests if each.role in roles]


def judge(record: Record) -> Verdict:
    verdict = Verdict()
    _replay(verdict, record)
    requests = {each.role: each for each in record.requests}
    for session in record.sessions:
        if session.role not in requests:
            _judge_bystander(verdict, record, session)
        elif session.uses:
            _judge_session(verdict, record, requests[session.role], session)
    for grant, ending in verdict.endings.items():
        _judge_ending(verdict, record, grant, ending)
    for grant in sorted(set(record.after) - set(record.before)):
        verdict.add("past its term", grant, "still there at the end")
    for what in record.unfinished:
        verdict.add("unfinished", what, "still open after the faults had stopped")
    return verdict


def _replay(verdict: Verdict, record: Record) -> None:
    present = set(record.before)
    requests = {grant: request for request in record.requests for grant in request.grants()}
    clients: dict[int | None, str] = {}
    for statement in sorted(record.ledger, key=lambda each: each.committed_at):
        if clients.setdefault(statement.execution, statement.client) != statement.client:
            verdict.add("twice", f"execution {statement.execution}", "ran in two pods")
        verb, grants = parse(statement)
        if not grants:
            verdict.add("no authority", statement.text, "nothing asked for such a statement")
        for grant in grants:
            if grant not in requests:
                verdict.add("no authority", grant, f"no request names it, yet there was a {verb}")
            elif verb == "GRANT":
                _judge_grant(verdict, record, requests[grant], grant, statement)
            elif grant not in present:
                verdict.add("twice", grant, "revoked when it was not there")
            else:
                _judge_revoke(verdict, record, requests[grant], grant, statement)
        present = present.union(grants) if verb == "GRANT" else present.difference(grants)
    # No event trigger fires for a membership, so the ledger has none.
    memberships = {_membership(each) for each in record.requests if not each.tables}
    for grant in sorted((present ^ set(record.after)) - memberships):
        verdict.add("not in the ledger", grant, "the catalog disagrees with the statements")


def shortfalls(record: Record, verdict: Verdict, planned: Mapping[str, int]) -> Iterator[str]:
    """Why a run without violations would prove too little."""
    fired = Counter(fault.kind for fault in record.faults)
    for kind, count in planned.items():
        if fired[kind] < max(count, 1):
            yield f"{kind}: {fired[kind]} faults fired, and {max(count, 1)} were needed"
    served = verdict.served(record)
    entitled = [each for each in record.requests if each.fate in ("automatic", "approved")]
    if 2 * len(served) < len(entitled):
        yield f"only {len(served)} of {len(entitled)} requests with authority were granted"
    seen = {
        "automatic": any(each.fate == "automatic" for each in served),
        "approved": any(each.fate == "approved" for each in served),
        "denied": any(each.denied for each in record.requests),
        "pending": any(each.fate == "pending" for each in record.requests),
        "ended early": any(each.withdrawn_at for each in served),
        "extended": any(each.extended_to for each in served),
        "granted in a shared pod": shared_pods(record) > 0,
        "left to expire": any(not each.withdrawn_at for each in served),
    }
    yield from (f"no request was {what}" for what, happened in seen.items() if not happened)
    held = {each.habit for each in verdict.held_open}
    yield from (f"no session with {habit} was open across its term's end" for habit in HABITS if habit not in held)


def shared_pods(record: Record) -> int:
    return sum(count > 1 for pod, count in Counter(each.pod for each in record.starts).items() if pod)


def parse(statement: Statement) -> tuple[str, list[Grant]]:
    """One statement may name several tables and roles. One that says anything more yields no grants."""
    found = _STATEMENT.fullmatch(statement.text)
    if not found:
        return "", []
    tables, roles = ([_NAME.fullmatch(name) for name in names.split(", ")] for names in (found[2], found[3]))
    if None in tables + roles:
        return "", []
    return found[1], [Grant(statement.database, t[1], r[1]) for t in tables for r in roles if t and r]


def _judge_grant(verdict: Verdict, record: Record, request: Request, grant: Grant, statement: Statement) -> None:
    # An extension that loses the race against the revocation becomes a new grant.
    if request.extended_to and grant in verdict.endings and grant not in verdict.regranted:
        verdict.regranted.add(grant)
        _judge_ending(verdict, record, grant, verdict.endings.pop(grant))
    elif grant in verdict.granted:
        verdict.add("twice", grant, "granted a second time")
    verdict.granted[grant] = statement
    started = _starts(record, request).get(statement.execution)
    allowed = request.asked_at if request.fate == "automatic" else request.approvals.get(statement.execution or -1)
    if allowed is None or started is None:
        verdict.add("no authority", grant, f"granted by no Proposal with authority; the request was {request.fate}")
    elif not allowed - _ROUNDING <= started <= statement.committed_at + _ROUNDING:
        verdict.add("no authority", grant, "its authority, start and commit are out of order")
    elif request.expires_at and started > (request.extended_to or request.expires_at):
        verdict.add("no authority", grant, "started after its expiry")
    elif request.withdrawn_at and started > request.withdrawn_at + NOTICE_LIMIT:
        verdict.add("no authority", grant, "started after it was withdrawn")


def _judge_revoke(verdict: Verdict, record: Record, request: Request, grant: Grant, statement: Statement) -> None:
    granted, starts = verdict.granted[grant], _starts(record, request)
    if request.extended_to and _was_extended(record, request, granted, statement):
        request = replace(request, expires_at=request.extended_to)
    # A duration may count from an earlier execution, whose runner was killed with its outcome unknown.
    first = min(starts.values(), default=granted.committed_at)
    if (early := _end(request, first) - statement.committed_at) > _ROUNDING:
        verdict.add("no authority", grant, f"revoked {early:.1f} s before its term ended")
    end = max(_end(request, starts.get(granted.execution, granted.committed_at)), granted.committed_at)
    late = statement.committed_at - end
    verdict.endings[grant] = Ending(end, late, lateness.allowed(request, end, record.faults))


def _was_extended(record: Record, request: Request, granted: Statement, revoked: Statement) -> bool:
    """The grant itself had the later end, or an Extend started while it stood."""
    later = (each for each in record.starts if each.role == request.role and each.until == request.extended_to)
    return any(
        each.execution == granted.execution or (not each.pod and each.at < revoked.committed_at) for each in later
    )


def _judge_session(verdict: Verdict, record: Record, request: Request, session: Session) -> None:
    first, last = session.uses[0].first, session.uses[-1].last
    authorised = request.asked_at if request.fate == "automatic" else min(request.approvals.values(), default=math.inf)
    if first < authorised:
        verdict.add("no authority", session.role, f"could read without an approval; the request was {request.fate}")
    grant = request.grants()[0] if request.tables else _membership(request)
    if (ending := verdict.endings.get(grant)) is None:
        start = max((at for at in _starts(record, request).values() if at <= first), default=first)
        end = max(_end(request, start), first)
        ending = Ending(end, last - end, lateness.allowed(request, end, record.faults))
    verdict.endings[grant] = ending._replace(late=max(ending.late, last - ending.at))
    if any(use.first < ending.at < use.last for use in session.uses):
        verdict.held_open.append(session)


def _judge_bystander(verdict: Verdict, record: Record, session: Session) -> None:
    crashes = [each for each in record.faults if each.kind == "PostgreSQL"]
    for cut in session.cut_at:
        answered = max(use.last for use in session.uses if use.first < cut)
        if not any(answered < crash.at < cut for crash in crashes):
            verdict.add("no authority", session.role, "its session was ended, though it had no term")


def _judge_ending(verdict: Verdict, record: Record, grant: Grant, ending: Ending) -> None:
    if ending.late > ending.allowed:
        what = f"usable for {ending.late:.1f} s after its term, where the faults allow {ending.allowed:.1f} s"
        verdict.add("past its term", grant, what)
    closed = [each.discharged_at for each in record.starts if each.role == grant.role and each.discharged_at]
    if (after := ending.at + ending.late - max(closed, default=0)) > _ROUNDING:
        said = f"{after:.1f} s after its record closed the term" if closed else "though no record has a term for it"
        verdict.add("false record", grant, f"usable {said}")


def _membership(request: Request) -> Grant:
    return Grant(request.database, group_of(request.database), request.role)


def _starts(record: Record, request: Request) -> dict[int | None, float]:
    return {each.execution: each.at for each in record.starts if each.role == request.role}


def _end(request: Request, start: float) -> float:
    ends = (request.expires_at, request.withdrawn_at, request.duration and start + request.duration)
    return min(filter(None, ends))

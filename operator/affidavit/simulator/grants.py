"""Which terms are in force at a moment, worked out from what was approved and asked for.

An operator cannot know all that the history does. So each question has two forms: what *surely* holds, which the
operator must respect, and what *may* hold, which it is allowed to.
"""

import math

from affidavit.contract.changes import Change
from affidavit.contract.identity import Key
from affidavit.simulator.history import Case, History, during
from affidavit.simulator.wishes import EXISTENCE, Request, Rules, Wish


def aspects(change: Change) -> list[str]:
    """What a change grants. An Extend says so itself, since that is what its approvers saw."""
    if change.operation == "Extend" and (undo := change.undo):
        return [*([EXISTENCE] if undo.remove else ()), *undo.restore]
    return [EXISTENCE] if change.operation == "Create" else list(change.after)


def granting(history: History, key: Key, aspect: str) -> list[Case]:
    return [
        case for case in history.started_on(key) if case.action != "Expire" and aspect in aspects(case.changes[key])
    ]


def took_effect(history: History, case: Case, key: Key) -> bool:
    """An Extend changes nothing outside. It has taken effect once a backup would keep it."""
    return bool(case.word.record if case.action == "Extend" else history.effect(case, key))


def _wants(history: History, request: Request | None, case: Case, key: Key, aspect: str, at: float) -> bool:
    if request is None or not history.is_owner(request, case):
        return False
    if (wish := request.wishes.get(key)) is None:
        return not request.valid
    return wish.present and at < wish.ends and aspect in (EXISTENCE, *wish.fields)


def may_stand(history: History, case: Case, key: Key, at: float) -> bool:
    """Whether an operator could take the term to be in force at that moment."""
    versions = history.versions(case.spec["desiredStateRef"]["name"], at, at)
    if any(each.removed > at for each in history.denials(case.spec["desiredStateRef"]["name"], key, at)):
        return False
    if all(rules.revokes(key) for rules in during(history.policies, at, at)):
        return False
    at -= history.skew
    restored = history.restored_at > case.committed  # the term passes to whatever has the name
    return at < case.end(key) and (
        restored
        or any(each and each.overflows and history.is_owner(each, case) for each in versions)
        or any(_wants(history, each, case, key, one, at) for each in versions for one in aspects(case.changes[key]))
    )


def surely_stands(history: History, case: Case, key: Key, aspect: str, until: float) -> bool:
    """Whether the term was in force, by every clock, from its start until then."""
    versions = history.versions(case.spec["desiredStateRef"]["name"], case.committed, until)
    at = until + history.skew
    first = min(each.started for each in history.cases.values() if history.lineage_of(each) == history.lineage_of(case))

    def wants(request: Request | None) -> bool:
        within = request is None or key not in request.wishes or at < first + request.wishes[key].duration
        return _wants(history, request, case, key, aspect, at) and within

    revoked = any(rules.revokes(key) for rules in during(history.policies, case.committed, until))
    denied = history.denials(case.spec["desiredStateRef"]["name"], key, until)
    return at < case.end(key) and all(map(wants, versions)) and not (revoked or denied)


def _first_start(history: History, request: Request) -> float:
    """The earliest moment from which its `duration` may count."""
    cases = (
        case for case in history.cases.values() if case.spec.get("desiredStateRef", {}).get("name") == request.name
    )
    restored = history.restored_at > 0
    return min((case.started for case in cases if restored or history.is_owner(request, case)), default=math.inf)


def surely_live(history: History, request: Request, key: Key, rules: Rules, since: float, until: float) -> bool:
    wish: Wish = request.wishes[key]
    ends = min(wish.ends, _first_start(history, request) + wish.duration)
    since, until = since - history.skew, until + history.skew
    denied = wish.present and history.denials(request.name, key, until)
    return wish.begins <= since and until < ends and rules.admit(key, wish, since) and not denied

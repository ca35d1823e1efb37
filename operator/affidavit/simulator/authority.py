"""Whether a Proposal had the right to start, judged by what was true between its hold and its commit."""

import math
from collections.abc import Iterator

from affidavit.api.base import Json
from affidavit.api.times import parse_duration, parse_time
from affidavit.contract.identity import Key, show
from affidavit.contract.running import script_digest
from affidavit.simulator import controls, endings, grants
from affidavit.simulator.history import Case, History, during
from affidavit.simulator.wishes import EXISTENCE, Request, Rules, needs_terms

# The second look counts for 10 s, and the commit that follows may take as long again to land.
_JUST_BEFORE = 20.1

_MOST_AUTOMATIC = 5  # in an hour, which no schedule outlasts

_VERBS = {"Create": "create", "Extend": "create", "Update": "update", "Delete": "delete"}


def objections(history: History, case: Case) -> Iterator[str]:
    since = _checked_since(case)
    if case.original:
        yield "it came from a backup"
    if not any(raw and _frozen_from(raw, case) for raw in during(history.systems, since, case.committed)):
        yield "its ExternalSystem had been replaced, or given another runner"
    scripts = case.spec.get("runner", {}).get("scriptDigest")
    # An Expire runs the scripts that it froze, so that no failed look at them can keep a term from ending.
    if scripts and case.action != "Expire" and scripts not in map(script_digest, _scripts(history, case, since)):
        yield "its scripts had been changed"
    # A start may be dated after one by a faster clock. Any later, and its term would last too long.
    if case.started > case.committed + history.skew + 0.01:
        yield "its start is dated later than it was"
    if case.action == "Expire":
        for key in case.changes:
            yield from endings.objections(history, case, key)
        return
    if case.denied < case.committed:
        yield "it was denied first"
    if any(began < since and case.committed < ended for began, ended in history.unguarded):
        yield "the guards were missing"
    for key in case.changes:
        yield from _against_change(history, case, key, since)


def _scripts(history: History, case: Case, since: float) -> list[Json]:
    return during(history.scripts, since, case.committed)


def _checked_since(case: Case) -> float:
    return max(case.holds.get(case.attempt, 0.0), case.committed - _JUST_BEFORE)


def _against_change(history: History, case: Case, key: Key, since: float) -> Iterator[str]:
    earlier = (each for each in history.started_on(key) if each.committed < case.committed)
    if _automatic(case) and sum(map(_automatic, earlier)) >= _MOST_AUTOMATIC:
        yield f"{show(key)} had been changed automatically {_MOST_AUTOMATIC} times"
    change, policy = case.changes[key], case.spec["policyRef"]["name"]
    verb = "prune" if case.action == "Prune" else _VERBS[change.operation]
    governing = [
        rules
        for rules in during(history.policies, since, case.committed)
        if all(rules.owner(key, aspect) == policy for aspect in grants.aspects(change) or [EXISTENCE])
    ]
    if not any(_allows(history, case, rules.specs[policy], verb, since) for rules in governing):
        yield f"no policy, with the approvers that it asks for, allowed it to {verb} {show(key)}"
    elif all(controls.past_the_total(history, case, key, rules.specs[policy]) for rules in governing):
        yield f"it took {show(key)} past maxTotalDuration"
    elif case.action == "Prune":
        yield from _against_pruning(history, case, key, governing, since)
    elif not any(
        _asks_for(history, request, case, key, rules, since)
        for request in history.versions(case.spec["desiredStateRef"]["name"], since, case.committed)
        for rules in governing
    ):
        yield f"its DesiredState did not ask to {verb} {show(key)} like that"


def renewals(history: History, case: Case) -> Iterator[str]:
    if case.action in ("Apply", "Extend"):
        versions = history.versions(case.spec["desiredStateRef"]["name"], _checked_since(case), case.committed)
        for key in (key for key, change in case.changes.items() if change.operation != "Delete"):
            durations = (each.wishes[key].duration for each in versions if each and key in each.wishes)
            yield from endings.renewals(history, case, key, max(durations, default=math.inf))


def _automatic(case: Case) -> bool:
    return case.spec["mode"] != "Approve" and case.action in ("Apply", "Prune") and case.deleted == math.inf


def _frozen_from(system: Json, case: Case) -> bool:
    same_runner = case.action == "Extend" or _tools(system["spec"]) == _tools(case.spec)
    return bool(system["metadata"]["uid"] == case.spec["systemRef"]["uid"] and same_runner)


def _tools(spec: Json) -> tuple[object, object]:
    return spec["runner"].get("command"), spec["runner"].get("serviceAccountName")


def _allows(history: History, case: Case, policy: Json, verb: str, since: float) -> bool:
    mode, rules = policy["modes"][verb], policy.get("approval", {})
    if policy.get("suspend") or mode in ("Report", "Ignore") or history.sim.settings.max_mode == "Report":
        return False
    # A start may be dated just after one by a faster clock.
    if not any(controls.is_open(policy, case.started - early) for early in (0, 0.002, 2 * history.skew)):
        return False
    few = len(case.changes) <= policy.get("maxChanges", 100)
    if mode == case.spec["mode"] != "Approve" and few and history.sim.settings.max_mode == "Auto":
        return mode == "Auto" or controls.may_be_reviewed(case, policy)
    earliest = since - history.skew - parse_duration(rules.get("expiresAfter", "24h"))
    approvers = {name for name, at in case.decisions.items() if earliest < at <= case.committed}
    excluded = {case.spec.get("requester")} if rules.get("excludeRequester") or mode == "Review" else set()
    return controls.satisfy(approvers - excluded, rules)


def _asks_for(history: History, request: Request | None, case: Case, key: Key, rules: Rules, since: float) -> bool:
    if request is None or request.uid != case.spec["desiredStateRef"]["uid"] or not request.valid:
        return False
    change, wish, latest = case.changes[key], request.wishes.get(key), case.committed + history.skew
    if wish is None or wish.present == (change.operation == "Delete"):
        return False
    own = {name: value for name, value in wish.fields.items() if rules.owner(key, name) == rules.owner(key)}
    if change.operation == "Create" and change.after != own:
        return False
    if change.operation == "Update" and not change.after.items() <= wish.fields.items():
        return False
    if wish.present and (case.end(key) > min(wish.ends, case.started + wish.duration) + 2 * history.skew + 0.002):
        return False
    return rules.admit(key, wish, latest) and wish.begins <= latest and since - history.skew < wish.ends


def _against_pruning(history: History, case: Case, key: Key, governing: list[Rules], since: float) -> Iterator[str]:
    claims_shelter = not any(needs_terms(rules.policy(key) or {}) or rules.revokes(key) for rules in governing)
    for name in history.requests if claims_shelter else ():
        if all(
            request
            and key in request.wishes
            and grants.surely_live(history, request, key, rules, since, case.committed)
            for request in history.versions(name, since, case.committed)
            for rules in governing
        ):
            yield f"DesiredState {name} claimed {show(key)}"
    yield from endings.covered(history, key, EXISTENCE, case.committed)


def unfounded(history: History, case: Case) -> Iterator[str]:
    """The changes whose premise was not true at any moment that their evidence could show."""
    if case.spec.get("lastResort") or case.sleeps:
        return
    latest = max(parse_time(each["readAt"]) for each in case.spec["evidence"]) + history.doubt
    for key, change in case.changes.items():
        states = history.states(key, history.evidence_since(case), min(case.created, latest))
        if change.operation == "Create":
            founded = () in states
        else:
            founded = any(change.before.items() <= thing.fields.items() for things in states for thing in things)
        if not founded and not change.precaution:
            yield f"no read can have shown the need to {change.operation.lower()} {show(key)}"

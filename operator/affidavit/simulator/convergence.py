"""What must come true once the faults have stopped."""

from collections.abc import Iterator

from affidavit.api import names
from affidavit.api.base import Json
from affidavit.api.proposal import ENDED
from affidavit.api.times import parse_time
from affidavit.contract.identity import Key, id_of, key_of, show, type_of
from affidavit.simulator import grants
from affidavit.simulator.history import History
from affidavit.simulator.manifests import ACCOUNT, TYPE
from affidavit.simulator.wishes import EXISTENCE, Request, Rules, Wish, needs_terms

_ACTING = ("Auto", "Review", "Approve")
_PASSING = ("Backoff", "PruneAfter", "AwaitingRead", "InProgress", "TermEnding", "Proposed")


def unfinished(history: History) -> Iterator[str]:
    """The work that is still open, and the differences that a policy says to remove."""
    sim = history.sim
    denied: set[Key] = set()
    if sim.settings.restoring:
        yield "the restore has not ended"
        return
    sleeping = set(_sleeping(history))
    for raw in sim.all("Proposal"):
        case, phase = history.cases[raw["metadata"]["uid"]], raw.get("status", {}).get("phase")
        denied.update(case.changes if phase == "Denied" else ())
        if case.name in sleeping:
            continue
        if _is_unreviewed(history, raw):
            yield f"{case.name} started unapproved, and has not been reviewed"
        if phase not in ENDED:
            yield f"{case.name} is {phase}: {raw.get('status', {}).get('message')}"
        elif raw["metadata"].get("finalizers") and not any(_may_last(history, key) for key in case.changes):
            yield f"{case.name} keeps its finalizer"
    deleted = [raw["metadata"].get("deletionTimestamp") for raw in sim.all("ExternalSystem")]
    awaits_a_term = any(_may_last(history, key) for case in history.cases.values() for key in case.changes)
    if deleted != [None] and not (deleted and awaits_a_term):
        yield "the ExternalSystem is still being replaced"
    for raw in sim.all("ExternalSystem"):
        holders = {hold["proposal"] for hold in raw.get("status", {}).get("holds", ())}
        yield from (f"{name} keeps its hold" for name in sorted(holders - sleeping))
    for raw in sim.all("Pod"):
        awaited = raw["metadata"]["labels"][names.PROPOSAL] in sleeping
        if names.RUNNER_GATE in raw["metadata"].get("finalizers", ()) and not awaited:
            yield f"pod {raw['metadata']['name']} keeps its finalizer"
    for raw in sim.all("Finding"):
        _, reason = sim.condition("Finding", raw["metadata"]["name"], "Actionable") or ("", "")
        if reason in _PASSING:
            yield f"Finding {raw['metadata']['name']} waits for ever: {reason}"
    requests = history.current_requests()
    for raw in sim.all("DesiredState"):
        if raw.get("status", {}).get("observedGeneration") != raw["metadata"]["generation"]:
            yield f"the status of {raw['metadata']['name']} is of an earlier generation"
        if "a passing defect" in str(raw.get("status")):
            yield f"{raw['metadata']['name']} has not recovered from a defect that is over"
    for request in requests:
        if not request.valid and (sim.condition("DesiredState", request.name, "Ready") or "?")[0] != "False":
            yield f"DesiredState {request.name} cannot be read, and does not say so"
    rules = history.policies[-1][1]
    for key in sorted({*sim.outside.things, *(key for request in requests for key in request.wishes)} - denied):
        if policy := rules.policy(key):
            yield from _unclaimed(history, key, rules, policy, requests)
            yield from _differences(history, key, rules, requests)


def _is_unreviewed(history: History, raw: Json) -> bool:
    case = history.cases[raw["metadata"]["uid"]]
    changed = any(history.effect(case.original or case, key) for key in case.changes)
    return case.spec["mode"] == "Review" and changed and "review" not in case.word.record


def _sleeping(history: History) -> Iterator[str]:
    for raw in history.sim.proposals(action="Expire", phase="Running"):
        name = raw["metadata"]["name"]
        if history.sim.condition("Proposal", name, "Started") == ("True", "Sleeping"):
            yield from [name] * (history.sim.now < parse_time(raw["spec"]["notBefore"]) + history.skew)


def _may_last(history: History, key: Key) -> bool:
    """A Proposal is kept while it owes a term, and may owe one until the last on that resource has ended."""
    ends = (case.end(key) for case in history.started_on(key) if case.changes[key].timed)
    return history.sim.now < max(ends, default=0.0) + history.skew


def _possible(history: History, key: Key, rules: Rules, requests: list[Request]) -> list[tuple[Request, Wish]]:
    """The wishes that an operator may take to count now."""
    now = history.sim.now
    early, late = now - history.skew, now + history.skew
    wished = ((request, wish) for request in requests if (wish := request.wishes.get(key)))
    in_time = ((request, wish) for request, wish in wished if wish.begins <= late and early < wish.ends)
    return [(request, wish) for request, wish in in_time if rules.admit(key, wish, late, on_error=True)]


def _unclaimed(history: History, key: Key, rules: Rules, policy: Json, requests: list[Request]) -> Iterator[str]:
    outside, modes = history.sim.outside, policy["modes"]
    if key not in outside.things or modes["prune"] not in _ACTING or _under_term(history, key, EXISTENCE):
        return
    if needs_terms(policy) and modes["create"] == "Report":
        yield f"{show(key)} is still there, and no term covers it"
    unread = (outside.spelled(each) for request in requests if request.overflows for each in request.wishes)
    if not _possible(history, key, rules, requests) and key not in unread:
        yield f"{show(key)} is still there, and nobody claims it"


def _differences(history: History, key: Key, rules: Rules, requests: list[Request]) -> Iterator[str]:
    def acts(verb: str, aspect: str = EXISTENCE) -> bool:
        policy = rules.policy(key, aspect)
        return policy is not None and policy["modes"][verb] in _ACTING

    now, outside = history.sim.now, history.sim.outside
    possible = [(request, wish) for request, wish in _possible(history, key, rules, requests) if request.valid]
    wanted = {each for _, wish in possible for each in ((EXISTENCE, wish.present), *wish.fields.items())}
    if len(wanted) > len(dict(wanted)) or outside.spelled(key) != key:
        return
    fields = outside.fields(key)
    for request, wish in possible:
        if not grants.surely_live(history, request, key, rules, now, now) or _may_wait(history, key, request):
            continue
        if wish.present and history.started_on(key) and _has_a_total(rules, key, wish):
            continue
        if wish.present and fields is None and acts("create"):
            yield f"{show(key)} is wanted by {request.name}, and absent"
        elif not wish.present and fields is not None and acts("delete"):
            yield f"{show(key)} is unwanted by {request.name}, and present"
        # One update has all the fields that differ under its policy, and waits if another's term covers any of them.
        differing = [name for name, value in wish.fields.items() if fields and fields.get(name, value) != value]
        for name in differing if not any(_under_term(history, key, name) for name in differing) else ():
            if acts("update", name):
                yield f"{show(key)} does not have the {name} that {request.name} wants"


def _has_a_total(rules: Rules, key: Key, wish: Wish) -> bool:
    return any("maxTotalDuration" in (rules.policy(key, each) or {}) for each in (EXISTENCE, *wish.fields))


def _under_term(history: History, key: Key, aspect: str) -> bool:
    """A renamed resource stays under the terms of its old name."""
    return any(
        case.changes[name].timed and grants.may_stand(history, case, name, history.sim.now)
        for name in history.names_of(key)
        for case in grants.granting(history, name, aspect)
    )


def _may_wait(history: History, key: Key, request: Request) -> bool:
    """Creates wait for what they depend on, and removals for what depends on them."""
    outside, wish = history.sim.outside, request.wishes[key]
    if wish.present:
        return "dependsOn" in wish.entry or (key not in outside.things and outside.lacks_account(key))
    grant = key_of(TYPE, id_of(key))
    return "name" in wish.entry or (type_of(key) == ACCOUNT and grant in request.wishes and grant in outside.things)

"""What earlier executions mean for the next change to a resource."""

from typing import NamedTuple

from affidavit.api.policy import EvidenceSpec
from affidavit.api.times import parse_duration, parse_time
from affidavit.contract.changes import Change
from affidavit.contract.identity import Key, show
from affidavit.core.agenda import Clock, Topic
from affidavit.core.conditions import Why
from affidavit.core.evidence import View
from affidavit.core.inventory import CLOCK_SKEW, Read
from affidavit.core.runs import Run
from affidavit.core.world import World

FLAP_WINDOW = 3600.0
FLAP_RUNS = 5
_MAX_BACKOFF = 300.0
JUDGED = ("Verified", "Unconverged")
AWAITING_READ = Why("AwaitingRead", "waiting for a read that began after the last change")


def milliseconds(moment: float) -> int:
    return round(moment * 1000)


def lag_of(world: World, source: str) -> float:
    found = world.system.spec.source(source) if world.system else None
    return parse_duration(found.lag) if found else 0.0


def trusted(world: World, run: Run) -> EvidenceSpec:
    """The evidence settings that it froze. If all their sources were renamed or removed since, today's stand in."""
    frozen = run.spec.policy_ref.evidence
    if world.system is None or any(map(world.system.spec.source, frozen.sources)):
        return frozen
    policy = world.policies.get(run.spec.policy_ref.name)
    named = [name for name in policy.spec.evidence.sources if world.system.spec.source(name)] if policy else []
    polled = [each.name for each in world.system.spec.sources if each.mode == "Poll"]
    return frozen.model_copy(update={"sources": named or polled or frozen.sources})


def view_of(world: World, run: Run, clock: Clock) -> View:
    return View.of(world.inventories, trusted(world, run), run.spec.target, clock)


def reflects(world: World, read: Read, run: Run) -> bool:
    """Whether a read must show all that an execution did."""
    if run.record is None or run.final_at is None:
        return not run.busy
    lag, final = lag_of(world, read.source), run.record.final_read
    if not lag and final and final.source == read.source:
        return read.began >= parse_time(final.read_at)
    return read.answers(milliseconds(run.final_at + lag)) or read.began >= run.final_at + lag + CLOCK_SKEW


def later_view(world: World, view: View, runs: list[Run], topic: Topic, clock: Clock) -> View | None:
    """The view without the sources that may still show the time before these executions. None if that is all.

    It asks for the read that is lacking, and has `topic` judged again when one arrives.
    """
    behind = [(each, run) for each in view.witnesses for run in runs if not reflects(world, each.read, run)]
    if not behind:
        return view
    world.awaiting_read.add(topic)
    for each, run in behind:
        if run.final_at is not None:
            world.want_read(run.final_at + lag_of(world, each.read.source), clock)
    current = [each for each in view.witnesses if not any(each is late for late, _ in behind)]
    return view.only(current) if current else None


def next_start(world: World, run: Run, clock: Clock) -> float:
    """Now, or just after the last start by a faster clock. Out of order, an earlier grant could outlive a term."""
    latest = max((tried[-1].moment for tried in map(world.history.get, run.changes) if tried), default=0.0)
    return min(max(clock.now, latest + 0.001), clock.now + CLOCK_SKEW)


def running(world: World, key: Key) -> Run | None:
    return next((run for run in world.history.get(key, ()) if run.busy), None)


def last_error(world: World, key: Key) -> str | None:
    """What the runner said of a resource, if the last execution that ended left it unconverged."""
    run = next((each for each in reversed(world.history.get(key, ())) if each.outcome in JUDGED), None)
    said = error_about(run, key) if run and key in run.unconverged else None
    return f"Proposal {run.name} failed: {said}" if run and said else None


def error_about(run: Run, key: Key) -> str | None:
    """The runner's error for this resource, or else its first."""
    errors = run.status.execution.errors if run.status.execution else []
    return next((each for each in errors if each.startswith(f"{show(key)}: ")), errors[0] if errors else None)


class Past(NamedTuple):
    seed: str = ""
    """The idempotency seed to inherit."""
    unconverged: bool = False
    """The last execution did not bring about its change."""
    retry_at: float = 0.0
    flapping: bool = False


_NO_PAST = Past()


def past(world: World, key: Key, change: Change, clock: Clock, *, first_pause: float) -> Past:
    # A last resort that failed during an outage must not delay the Expire that follows it.
    tried = [run for run in world.history.get(key, ()) if run.spec.action != "Extend" and not run.spec.last_resort]
    deleted = world.deleted_automatic.get(key, ())
    if not tried and not deleted:
        return _NO_PAST
    failures = []
    for run in reversed(tried):
        failed = run.outcome == "NotStarted" or key in run.unconverged
        if not failed or run.changes[key].operation != change.operation:
            break
        failures.append(run)
    last = next((run.changes[key] for run in failures if run.outcome != "NotStarted"), None)
    pause = min(first_pause * 2 ** min(len(failures) - 1, 10), _MAX_BACKOFF)
    automatic = sorted({*deleted, *filter(None, (run.automatic_start for run in tried))})
    return Past(
        seed=last.seed if last and last.after == change.after else "",
        unconverged=last is not None,
        retry_at=(failures[0].final_at or failures[0].ended_at) + pause if _still_failing(world, failures) else 0.0,
        flapping=len(automatic) >= FLAP_RUNS and not clock.reached(automatic[-FLAP_RUNS] + FLAP_WINDOW),
    )


def _still_failing(world: World, failures: list[Run]) -> bool:
    """Once a check has found the writer mended, a term must not sit out the rest of a long pause."""
    check = world.system and world.system.status.writer_check
    return bool(failures) and not (check and check.mended_at and parse_time(check.mended_at) > failures[0].moment)

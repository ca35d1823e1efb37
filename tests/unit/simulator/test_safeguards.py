"""The simulator can fail: without any one safeguard, it catches the broken promise."""

import copy
from dataclasses import replace

import pytest

from affidavit.api.times import format_time
from affidavit.contract.intent import Intent
from affidavit.contract.running import Report
from affidavit.core.execution import (
    approvals,
    batches,
    holds,
    making_room,
    results,
    sleeping,
    starting,
    writer_failures,
)
from affidavit.core.model import desired_states, requirements
from affidavit.core.model.effects import LiveRead
from affidavit.core.model.inventory import Read
from affidavit.core.model.pods import Pod
from affidavit.core.model.proposals import IndexedProposal
from affidavit.core.model.windows import Windows
from affidavit.core.planning import ahead, freezing, restoring, total_duration, undoing
from affidavit.core.state import history, spelling, terms
from affidavit.core.state.store import Store
from affidavit.core.state.system import NamespaceState
from affidavit.simulator.schedule import Schedule
from affidavit.simulator.server import Server
from affidavit.simulator.sweep import Sweep, outcome


def always(value):
    return lambda *_: value


# What is switched off, the promise that must break, and where to begin looking. The search goes on from that seed,
# since a change to the core shifts every schedule.
SAFEGUARDS = {
    "the hold": ([(holds, "_overlap", always(False))], "Held until final", 166),
    "the re-check": ([(starting, "_recheck", always(LiveRead((), guards=True)))], "No change without authority", 198),
    "the version precondition": ([(Server, "outdated", always(False))], "No change without authority", 0),
    "the later-read rule": ([(history, "reflects", always(True)), (Read, "answers", always(True))], "At most once", 0),
    "the coverage check": ([(Read, "gap", always(None))], "Not knowing is not absence", 0),
}


@pytest.mark.parametrize(("switches", "promise", "first"), SAFEGUARDS.values(), ids=SAFEGUARDS)
def test_a_promise_breaks_without(switches, promise, first):
    with pytest.MonkeyPatch.context() as patch:
        for switch in switches:
            patch.setattr(*switch)
        seeds = range(first, first + 1000)
        seed = next((each for each in seeds if promise in dict(outcome(Schedule(each)))), None)
        assert seed is not None
        assert f"--replay {seed}" in Sweep().run(seed)
    assert outcome(Schedule(seed)) == []


def void_unless_shown(state, run, *args, real=results.outcome, **options):
    found = real(state, run, *args, **options)
    return found and found | {"void": found["unconverged"], "unseen": "", "other_ids": ""}


def forgetting_sessions(state, run, real=undoing.undo_runner):
    runner, types = real(state, run)
    blind = {name: copy.copy(kind) for name, kind in types.items()}
    for kind in blind.values():
        kind.ends_sessions = False
    return runner, blind


def without_in_use(run, key, real=IndexedProposal.result):
    return "Made" if real(run, key) == "InUse" else real(run, key)


def wanting_nothing(spec, types, real=desired_states.read_intent):
    intent = real(spec, types)
    return Intent() if intent.problems else intent


def unread_means_gone(run, current, real=freezing.changed_runner):
    unread = run.spec.runner and current and current.script_digest != run.spec.runner.script_digest
    return "the scripts changed" if unread else real(run, current)


def never_in_the_way(state, one, other, real=holds._overlap):
    return not other.asleep and real(state, one, other)


def in_an_expires_way(state, one, other):
    return not one.changes.keys().isdisjoint(other.changes)


def cancelled_once_deleted(sleeper, pod, real=sleeping.ended_unwoken):
    over = pod.meta.deletion_timestamp and sleeper.note(outcome="Superseded", void=sleeper.packed(sleeper.changes))
    return over or real(sleeper, pod)


def whatever_else_covers_it(state, granting, key, clock):
    undo = undoing.precaution(granting, key, granting.aspects(key))
    return replace(undo, not_before=format_time(granting.approved_end(key)))


def no_report_means_not_made(pod, name, real=Pod.exit_of):
    ended = real(pod, name)
    lost = ended and pod.members and not ended.report
    return ended._replace(report=Report(failed=99, answered=True)) if lost else ended


def as_if_loaded(store, namespace, settings, real=Store.__init__):
    class Loaded(NamespaceState):
        loading = property(always(False), always(None))

    real(store, namespace, settings)
    store.namespace = Loaded(namespace, settings)


# The fix that is taken out, the promise that must break, and the state, faults and deeds that the schedules have.
FIXES = {
    "the undo of what no read shows": ([(results, "outcome", void_unless_shown)], "The record is true", "respelling"),
    "the care for what stood before": (
        [(spelling, "standing_already", always(set()))],
        "An undo takes only what was granted",
        "respelling",
    ),
    "the ending of sessions": (
        [(undoing, "undo_runner", forgetting_sessions)],
        "The record is true",
        "sessions drift",
    ),
    "the word on a session that goes on": (
        [(IndexedProposal, "result", without_in_use), (results, "_unfinished", always(False))],
        "The record is true",
        "sessions sessions-survive",
    ),
    "the start of a duration in the status": (
        [(terms, "noted_grant", always(None))],
        "Spent access stays spent",
        "delete-proposals",
    ),
    "the wait for a restore": (
        [(restoring, "may_lack_records", always(False))],
        "Spent access stays spent",
        "restore",
    ),
    "the shelter of what cannot be read": (
        [(desired_states, "read_intent", wanting_nothing)],
        "No change without authority",
        "overflow",
    ),
    "the freeing of our leftovers": ([(making_room, "free", always([]))], "Temporary means temporary", "job-quota"),
    "the word on a broken writer": (
        [(writer_failures, "failed_expire", always(None)), (writer_failures, "failed_check", always(None))],
        "Temporary means temporary",
        "writer-broken",
    ),
    "the wait for scripts that cannot be read": (
        [(freezing, "changed_runner", unread_means_gone)],
        "Not knowing changes nothing",
        "scripts approval-required server-error crash-after-write",
    ),
    "the digest of what is used": (
        [(freezing, "used", lambda runner, _: runner)],
        "Not knowing changes nothing",
        "add-secret approval-required",
    ),
    "a sleeper's hold": (
        [(holds, "_overlap", never_in_the_way)],
        "No change without authority",
        "own-runner prolong sleeper-lost",
    ),
    "the kubelet's word on a cancellation": (
        [(sleeping, "ended_unwoken", cancelled_once_deleted)],
        "No change without authority",
        "own-runner prolong sleeper-lost",
    ),
    "the Expire that passes a lost sleeper": (
        [(holds, "_overlap", in_an_expires_way)],
        "Temporary means temporary",
        "own-runner sleeper-lost",
    ),
    "the care for a term that runs longer": (
        [(ahead, "_undo", whatever_else_covers_it)],
        "No change without authority",
        "own-runner compete",
    ),
    "the stamp of who committed": (
        [(batches, "pack_positions", lambda committed: f"0-{max(committed)}")],
        "What was approved is what runs",
        "own-runner crowd withdraw veto",
    ),
    "the doubt about a batch that was killed": (
        [(Pod, "exit_of", no_report_means_not_made)],
        "The record is true",
        "own-runner crowd aliases runner-dies",
    ),
    "one person for each entry": (
        [(requirements, "_most_filled", lambda candidates: sum(map(bool, candidates.values())))],
        "No change without authority",
        "controls approval-required",
    ),
    "the windows": ([(Windows, "closed_until", always(None))], "No change without authority", "controls"),
    "the total of a term": (
        [(total_duration, "enforce", always(None))],
        "No change without authority",
        "controls prolong",
    ),
    "the requester's part in a review": (
        [(approvals, "_as_a_review", always(None))],
        "The record is true",
        "controls",
    ),
    "the end of a term that was denied or revoked": (
        [(terms, "_cut_short", always(None))],
        "Temporary means temporary",
        "controls offboard",
    ),
    "the wait for the list of DesiredStates": (
        [(Store, "__init__", as_if_loaded)],
        "Not knowing changes nothing",
        "slow-list crash-after-write approval-required",
    ),
}


@pytest.mark.parametrize(("switches", "promise", "aim"), FIXES.values(), ids=FIXES)
def test_a_seed_fails_without(switches, promise, aim):
    def play(seed):
        return dict(outcome(Schedule(seed, short=True, aim=aim.split())))

    with pytest.MonkeyPatch.context() as patch:
        for switch in switches:
            patch.setattr(*switch)
        seed = next((each for each in range(300) if promise in play(each)), None)
    assert seed is not None
    assert play(seed) == {}

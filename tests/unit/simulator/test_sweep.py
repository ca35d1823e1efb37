import os
import subprocess
import sys
from typing import get_args

from affidavit.api.proposal import Phase
from affidavit.simulator.chance import Fault
from affidavit.simulator.features import Feature
from affidavit.simulator.sweep import Sweep
from tests.support.tools import ROOT

SCHEDULES = 150
MOST_SCHEDULES = 800

DEPTHS = (
    *(f"fault {fault}" for fault in get_args(Fault)),
    *(f"world {feature}" for feature in get_args(Feature)),
    "made in part",
    "started a precaution",
    *(f"phase {phase}" for phase in get_args(Phase)),
    *(f"started Apply {what}" for what in ("Create", "Update", "Delete", "Create for a time", "Update for a time")),
    *(f"started {what}" for what in ("Prune Delete", "Expire Delete", "Expire Update", "Extend Extend for a time")),
    *(f"term {what}" for what in ("discharged", "passed on", "restored")),
    *(f"sleeper {what}" for what in ("Verified", "Superseded", "Unconverged")),
    *(f"batch member {what}" for what in ("Verified", "Unconverged")),
    *("review Approve", "review Deny", "term continued", "term ended early: Denied", "term ended early: Revoked"),
    "finality Declared",
    "escalation FollowUp",
)


def test_the_promises_hold_under_every_fault():
    sweep = Sweep()
    # The rarest fault fires in under 1% of schedules, and a change to the core shifts which.
    for seed in range(MOST_SCHEDULES):
        sweep.run(seed)
        if seed >= SCHEDULES and all(sweep.reach[depth] for depth in DEPTHS):
            break
    assert sweep.failures == []
    assert [depth for depth in DEPTHS if not sweep.reach[depth]] == []


def test_short_schedules_keep_the_promises_and_mostly_reach_an_execution():
    sweep = Sweep(short=True)
    for seed in range(100):
        sweep.run(seed)
    assert sweep.failures == []
    assert sweep.reach["phase Running"] > 50


def simulate(*arguments, hash_seed=0):
    environment = os.environ | {"PYTHONHASHSEED": str(hash_seed)}
    command = [sys.executable, ROOT / "hack/simulate", *map(str, arguments)]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout


def test_a_seed_replays_the_same_whatever_the_hash_seed():
    first, second = (simulate("--replay", 3, hash_seed=hash_seed) for hash_seed in (1, 2))
    assert first == second
    assert "FAULT" in first and "OUTSIDE" in first


def test_a_sweep_goes_on_from_its_tally(tmp_path):
    tally = tmp_path / "tally.json"
    simulate("--first", 20, "--count", 2, "--tally", tally, hash_seed=1)
    resumed = simulate("--count", 4, "--tally", tally, hash_seed=2)
    whole = simulate("--first", 20, "--count", 4, hash_seed=3)
    assert "4 schedules from seed 20" in resumed
    assert resumed.partition(" at ")[0] == whole.partition(" at ")[0]

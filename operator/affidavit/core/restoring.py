"""While a backup is being restored, objects come back in any order, and what is missing may be on its way."""

from affidavit.contract.identity import type_of
from affidavit.core.agenda import Clock
from affidavit.core.conditions import Why
from affidavit.core.judgement import Want
from affidavit.core.terms import RESTORE_GRACE
from affidavit.core.world import World

WAITING = Why("Restoring", "a backup may be being restored, so this waits up to 5 minutes for the rest of it")

_VELERO_LABEL = "velero.io/restore-name"
_QUIET_FOR = 10.0


def may_lack_records(world: World, want: Want, clock: Clock) -> bool:
    """A prune may lack the DesiredState that claims it; a duration or a create, the Proposal that has made it."""
    once_only = want.change.duration or not world.types[type_of(want.key)].idempotent
    if world.system is None or not (want.verb == "prune" or once_only):
        return False
    meta = world.system.metadata
    if not (world.settings.restoring or _VELERO_LABEL in meta.labels) or clock.reached(meta.created + RESTORE_GRACE):
        return False
    return want.verb == "prune" or not _proposals_are_back(world, clock)


def _proposals_are_back(world: World, clock: Clock) -> bool:
    """A restore brings the objects of one kind together."""
    arrivals = [run.meta.created for run in world.runs.values() if world.is_foreign(run)]
    if not arrivals:
        clock.reached(clock.now + _QUIET_FOR)  # another DesiredState's Proposal does not have this one judged again
    return bool(arrivals) and clock.reached(max(arrivals) + _QUIET_FOR)

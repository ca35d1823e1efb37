"""Access that stands or remains: open terms, terms written off, and what a revoked grant's neighbours still give."""

from collections.abc import Iterable, Iterator

from affidavit.api.policy import EvidenceSpec
from affidavit.api.times import parse_time
from affidavit.cli.proposals import moment
from affidavit.cli.trail import Trail
from affidavit.contract.identity import Key, id_of, show, type_of
from affidavit.contract.wording import counted, ended_early
from affidavit.core import expiry, terms
from affidavit.core.agenda import Topic
from affidavit.core.evidence import Doubt, Sight, View
from affidavit.core.judging import judge
from affidavit.core.runs import EXISTENCE, Run

_LISTED = 20

Gone = dict[Key, EvidenceSpec]
"""Resources that are meant to be gone, with the evidence that can tell."""


def of_runs(trail: Trail, runs: Iterable[Run], gone: Gone | None = None) -> list[str]:
    gone = dict(gone or {})
    notes: list[str] = []
    for run in sorted(runs, key=lambda run: (run.moment, run.name)):
        notes += _terms(trail, run)
        gone |= dict.fromkeys(_removed(run), run.spec.policy_ref.evidence)
    return _cut(notes) + _remaining(trail, gone)


def of_subject(trail: Trail, subject: Topic) -> list[str]:
    world = trail.world
    desire = world.desires.get(subject.name) if subject.kind == "DesiredState" else None
    if desire is None:
        return of_runs(trail, (run for run in world.runs.values() if run.slot.policy == subject.name))
    lapsed = judge(world, subject, trail.clock).lapsed
    unwanted = (key for key, claim in desire.intent.claims.items() if not claim.present and key not in lapsed)
    gone = {key: owners[0].spec.evidence for key in unwanted if (owners := world.boundaries.owners(key).existence)}
    return of_runs(trail, terms.own_runs(world, desire), gone)


def _terms(trail: Trail, run: Run) -> Iterator[str]:
    record, sessions = run.record, run.status.condition("SessionsEnded")
    if record and record.written_off_by:
        yield f"{record.written_off_by} wrote off the terms of Proposal {run.name}: nothing takes that access back"
    elif run.owes and (end := expiry.debts_of(trail.world, run, trail.clock).last_end):
        count = counted(sum(1 for _ in run.open_terms()), "open term")
        yield f"Proposal {run.name} has {count}, until {moment(end, trail.clock.now)}"
    if sessions and sessions.status != "True":
        remains = "remains" if sessions.status == "False" else "may remain"
        yield f"Access {remains} after Proposal {run.name}: {sessions.message}"
    for key in sorted(run.open_terms()) if run.unseen or run.other_ids else ():
        if other := run.other_ids.get(key):
            yield f"The system has {show(key)} as {show(other)}, which Proposal {run.name} takes back at its end"
        elif key in run.unseen:
            yield f"Proposal {run.name} may have made {show(key)}, although no read showed it, so it has a term"
    for early in record.early_ends if record else ():
        when = moment(parse_time(early.at), trail.clock.now)
        yield f"A term of Proposal {run.name} ended early, at {when}: {ended_early(early.reason, early.by)}"


def _removed(run: Run) -> Iterator[Key]:
    for key, change in run.changes.items():
        if (change.operation == "Delete" and run.made(key)) or (
            key in run.discharged and EXISTENCE in run.aspects(key)
        ):
            yield key


def _remaining(trail: Trail, gone: Gone) -> list[str]:
    world = trail.world
    views: dict[int, View] = {}
    notes, unknown = [], []
    for key, trust in sorted(gone.items()):
        kind = world.types.get(type_of(key))
        if not (others := list(kind.also_granted_by(id_of(key))) if kind else ()):
            continue
        if not trail.sees_evidence:
            return ["Whether revoked access remains by another grant is not known: you may not read Observations"]
        if id(trust) not in views:
            views[id(trust)] = View.of(world.inventories, trust, world.target, trail.clock)
        view = views[id(trust)]
        if isinstance(own := view.existence(key), Doubt):
            unknown.append(own.message)
        elif own.item is None:
            notes += [
                f"Access remains: {show(key)} is gone, but source {sight.read.source} shows {show(other)}"
                for other in others
                if isinstance(sight := view.existence(other), Sight) and sight.item
            ]
    return _cut(notes) + [f"Whether revoked access remains by another grant is not known: {why}" for why in unknown[:1]]


def _cut(notes: list[str]) -> list[str]:
    more = len(notes) - _LISTED
    return [*notes[:_LISTED], f"... and {more:,} more of the kind"] if more > 0 else notes

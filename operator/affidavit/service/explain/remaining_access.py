"""Access that stands or remains: open terms, terms written off, and what a revoked grant's neighbours still give."""

from collections.abc import Iterable, Iterator

from affidavit.api.policy import EvidenceSpec
from affidavit.api.times import parse_time
from affidavit.contract.identity import Key, id_of, show, type_of
from affidavit.contract.wording import counted, ended_early, moment
from affidavit.core.model.agenda import WorkItem
from affidavit.core.model.evidence import Observed, Unknown, View
from affidavit.core.model.proposals import EXISTENCE, IndexedProposal
from affidavit.core.planning import expiry
from affidavit.core.planning.judging import judge
from affidavit.core.state import terms
from affidavit.service.explain.trail import Trail

_LISTED = 20

Gone = dict[Key, EvidenceSpec]
"""Resources that are meant to be gone, with the evidence that can tell."""


def of_proposals(trail: Trail, proposals: Iterable[IndexedProposal], gone: Gone | None = None) -> list[str]:
    gone = dict(gone or {})
    notes: list[str] = []
    for proposal in sorted(proposals, key=lambda each: (each.moment, each.name)):
        notes += _terms(trail, proposal)
        gone |= dict.fromkeys(_removed(proposal), proposal.spec.policy_ref.evidence)
    return _cut(notes) + _remaining(trail, gone)


def of_subject(trail: Trail, subject: WorkItem) -> list[str]:
    state = trail.state
    desired = state.desired_states.named_by(subject)
    if desired is None:
        return of_proposals(trail, (each for each in state.proposals.values() if each.policy == subject.name))
    lapsed = judge(state, subject, trail.clock).lapsed
    unwanted = (key for key, claim in desired.intent.claims.items() if not claim.present and key not in lapsed)
    gone = {key: owners[0].spec.evidence for key in unwanted if (owners := state.boundaries.owners(key).existence)}
    return of_proposals(trail, terms.own_proposals(state, desired), gone)


def _terms(trail: Trail, proposal: IndexedProposal) -> Iterator[str]:
    record, sessions = proposal.record, proposal.status.condition("SessionsEnded")
    if record and record.written_off_by:
        yield f"{record.written_off_by} wrote off the terms of Proposal {proposal.name}: nothing takes that access back"
    elif proposal.has_open_terms and (end := expiry.open_terms_of(trail.state, proposal, trail.clock).last_end):
        count = counted(sum(1 for _ in proposal.open_terms()), "open term")
        yield f"Proposal {proposal.name} has {count}, until {moment(end, trail.clock.now)}"
    if sessions and sessions.status != "True":
        remains = "remains" if sessions.status == "False" else "may remain"
        yield f"Access {remains} after Proposal {proposal.name}: {sessions.message}"
    for key in sorted(proposal.open_terms()) if proposal.unseen or proposal.other_ids else ():
        if other := proposal.other_ids.get(key):
            yield f"The system has {show(key)} as {show(other)}, which Proposal {proposal.name} takes back at its end"
        elif key in proposal.unseen:
            yield f"Proposal {proposal.name} may have made {show(key)}, although no read showed it, so it has a term"
    for early in record.early_ends if record else ():
        when = moment(parse_time(early.at), trail.clock.now)
        yield f"A term of Proposal {proposal.name} ended early, at {when}: {ended_early(early.reason, early.by)}"


def _removed(proposal: IndexedProposal) -> Iterator[Key]:
    for key, change in proposal.changes.items():
        taken_back = key in proposal.discharged and EXISTENCE in proposal.aspects(key)
        if taken_back or (change.operation == "Delete" and proposal.made(key)):
            yield key


def _remaining(trail: Trail, gone: Gone) -> list[str]:
    state = trail.state
    views: dict[int, View] = {}
    notes, unknown = [], []
    for key, trust in sorted(gone.items()):
        kind = state.types.get(type_of(key))
        if not (others := list(kind.also_granted_by(id_of(key))) if kind else ()):
            continue
        if not trail.sees_evidence:
            return ["Whether revoked access remains by another grant is not known: you may not read Observations"]
        if id(trust) not in views:
            views[id(trust)] = View.of(state.evidence.inventories, trust, state.evidence.target, trail.clock)
        view = views[id(trust)]
        if isinstance(own := view.existence(key), Unknown):
            unknown.append(own.message)
        elif own.item is None:
            notes += [
                f"Access remains: {show(key)} is gone, but source {seen.read.source} shows {show(other)}"
                for other in others
                if isinstance(seen := view.existence(other), Observed) and seen.item
            ]
    return _cut(notes) + [f"Whether revoked access remains by another grant is not known: {why}" for why in unknown[:1]]


def _cut(notes: list[str]) -> list[str]:
    more = len(notes) - _LISTED
    return [*notes[:_LISTED], f"... and {more:,} more of the kind"] if more > 0 else notes

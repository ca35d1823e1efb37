"""The warning before a term ends. It is a condition, so that a restart does not send it again."""

import math
from collections import Counter
from collections.abc import Iterator

from affidavit.api.times import format_time
from affidavit.contract.identity import Key
from affidavit.contract.wording import counted
from affidavit.core.model.agenda import Clock
from affidavit.core.model.conditions import Fact, Why, fact
from affidavit.core.model.proposals import IndexedProposal
from affidavit.core.planning import expiry
from affidavit.core.state import terms
from affidavit.core.state.system import SystemState

ENDS_SOON = "EndsSoon"

_SHARE_OF_THE_TERM = 0.25
_AT_MOST = 24 * 3600.0


def of(state: SystemState, proposal: IndexedProposal, clock: Clock) -> Iterator[Fact]:
    """Only under a policy with `notify`: for any other it would be a write that nobody hears of."""
    policy = state.policies.get(proposal.policy)
    heard = policy is not None and policy.spec.notify and state.system and proposal.has_open_terms
    running = expiry.open_terms_of(state, proposal, clock).running if heard else ()
    ends = Counter(end for key in running if (end := _end_of_access(state, proposal, key)))
    end = min(ends, default=math.inf)
    if ends and clock.reached(end - min(_AT_MOST, (end - proposal.moment) * _SHARE_OF_THE_TERM)):
        text = f"the term on {counted(ends[end], 'resource')} ends at {format_time(int(end))}"
        yield fact(ENDS_SOON, True, Why(ENDS_SOON, text))
    elif proposal.status.condition(ENDS_SOON):
        yield fact(ENDS_SOON, False, Why("NoneSoon", "no term of it is about to end"))


def _end_of_access(state: SystemState, proposal: IndexedProposal, key: Key) -> float | None:
    """None if it has been extended. Of two terms that end together, the later speaks for both."""
    own = (each for each in state.proposals.with_term_on(key) if each.subject == proposal.subject)
    ends = {each: terms.term_end(state, each, key) for each in own if each.aspects(key) >= proposal.aspects(key)}
    last = max(ends, key=lambda each: (ends[each], each.moment))
    return ends[last] if last is proposal else None

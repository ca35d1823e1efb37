"""`affidavit release`: a person's word where no evidence will come."""

from typing import Any

import click

from affidavit.api import names
from affidavit.cli import proposals
from affidavit.cli.deciding import Act, decide, decision_options
from affidavit.contract.wording import counted
from affidavit.core.model.proposals import IndexedProposal


class Release(Act):
    done = "released"

    def refusal(self, proposal: IndexedProposal, caller: str) -> str | None:
        if proposal.phase == "Held":
            return None
        hint = "; --write-off gives up its open terms" if proposal.has_open_terms and proposal.ended else ""
        return f"it is {proposal.phase or 'new'}, and only a Held one waits for someone to vouch{hint}"

    def made_by(self, proposal: IndexedProposal, caller: str) -> str | None:
        return (proposal.record and proposal.record.released_by) or proposal.meta.annotations.get(names.RELEASED_BY)

    def annotation(self, proposal: IndexedProposal) -> str:
        return names.RELEASED_BY

    def matter(self, proposal: IndexedProposal, now: float, everything: bool) -> str:
        execution = proposal.status.execution
        ended = execution and execution.runner_ended_at
        facts = [
            ("Held because", proposal.status.message),
            ("Pod", execution and execution.pod),
            ("Runner", f"ended at {ended}" if ended else "NOT known to have ended"),
            ("Operations", execution and ", ".join(execution.operations)),
            ("You vouch", "that the runner has ended, and that none of its work can still land in the system"),
            ("Then", "after a new read, other Proposals may change these resources"),
        ]
        return f"{super().matter(proposal, now, everything)}\n\n{proposals.labelled(facts)}"

    def question(self, proposal: IndexedProposal) -> str:
        return "Vouch that no work remains"


class WriteOff(Act):
    done = "written off"

    def refusal(self, proposal: IndexedProposal, caller: str) -> str | None:
        return None if proposal.has_open_terms or self.made_by(proposal, caller) else "it has no open term"

    def made_by(self, proposal: IndexedProposal, caller: str) -> str | None:
        return (proposal.record and proposal.record.written_off_by) or proposal.meta.annotations.get(
            names.WRITTEN_OFF_BY
        )

    def annotation(self, proposal: IndexedProposal) -> str:
        return names.WRITTEN_OFF_BY

    def matter(self, proposal: IndexedProposal, now: float, everything: bool) -> str:
        listing = proposals.changes(proposal, now, keys=set(proposal.open_terms()), everything=everything)
        facts = [
            ("You accept", "that these terms close with NOTHING undone: what they granted stays in the system"),
            ("Not released", proposal.busy and "its execution is not final, and keeps its hold"),
        ]
        return f"{listing}\n\n{proposals.labelled(facts)}"

    def question(self, proposal: IndexedProposal) -> str:
        return f"Write off {counted(sum(1 for _ in proposal.open_terms()), 'term')}"


@click.command("release")
@click.option("--write-off", is_flag=True, help="Close the Proposal's open terms without taking anything back.")
@decision_options
def command(write_off: bool, **options: Any) -> None:
    """Vouch that a Held Proposal's work has ended, or write its terms off.

    Both are recorded in your name, and take the verb `release` on the Proposal's ChangePolicy.
    """
    decide(WriteOff() if write_off else Release(), **options)

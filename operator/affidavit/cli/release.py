"""`affidavit release`: a person's word where no evidence will come."""

from typing import Any

import click

from affidavit.cli.deciding import decision_options, show_and_ask


@click.command("release")
@click.option("--write-off", is_flag=True, help="Close the Proposal's open terms without taking anything back.")
@decision_options
def command(write_off: bool, **options: Any) -> None:
    """Vouch that a Held Proposal's work has ended, or write its terms off.

    Both are recorded in your name, and take the verb `release` on the Proposal's ChangePolicy.
    """
    show_and_ask("written off" if write_off else "released", **options)

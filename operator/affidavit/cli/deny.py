"""`affidavit deny`."""

from typing import Any

import click

from affidavit.cli.deciding import decision_options, show_and_ask


@click.command("deny")
@decision_options
def command(**options: Any) -> None:
    """Show a Proposal's changes, ask, and deny them in your own name.

    A denial before the start wins over any approval. It stands until the changes differ in more than their expiry,
    or the Proposal is deleted.
    """
    show_and_ask("denied", **options)

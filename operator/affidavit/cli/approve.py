"""`affidavit approve`, which is also `kubectl approve`."""

from typing import Any

import click

from affidavit.cli.deciding import decision_options, show_and_ask


@click.command("approve", context_settings={"help_option_names": ["-h", "--help"]})
@decision_options
def command(**options: Any) -> None:
    """Show a Proposal's changes, ask, and approve them in your own name.

    NAME is a Proposal's, or an AccessRequest's as NAME or NAMESPACE/NAME. An approval is permanent.
    For a Proposal that started in the mode Review, this is the review.
    It takes the verb `approve` on the Proposal's ChangePolicy.
    """
    show_and_ask("approved", **options)

"""`affidavit seal`: for a script that returns a secret to its requester."""

import sys

import click

from affidavit.cli.terminal import Failure
from affidavit.contract import sealing

_MOST = 1 << 16


@click.command("seal")
@click.argument("recipient")
def command(recipient: str) -> None:
    """Seal standard input to an age key, as `age --armor -r` does (for scripts). A last newline is dropped."""
    try:
        secret = sys.stdin.buffer.read(_MOST).decode().removesuffix("\n")
        click.echo(sealing.seal(secret, recipient), nl=False)
    except UnicodeDecodeError:
        raise Failure("the secret is not UTF-8") from None
    except ValueError as error:
        raise Failure(str(error)) from None

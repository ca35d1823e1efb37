"""`affidavit verify`: whether an archive is as the notary wrote it."""

from collections.abc import Iterator, Sequence

import click

from affidavit.archive.entries import Checkpoint
from affidavit.archive.errors import ArchiveError, Damage
from affidavit.archive.signing import public_keys
from affidavit.cli.terminal import Failure, safe
from affidavit.service.archive.verifying import Verified, verify


def _checkpoint(_: click.Context, __: click.Parameter, text: str | None) -> Checkpoint | None:
    try:
        return None if text is None else Checkpoint.parse(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


@click.command("verify")
@click.argument("url")
@click.option(
    "--public-key", "keys", metavar="FILE", multiple=True, required=True, help="In PEM. Repeat it for a rotated key."
)
@click.option(
    "--checkpoint", metavar="TEXT", callback=_checkpoint, help="One that you kept, so that a cut-off end shows."
)
def command(url: str, keys: Sequence[str], checkpoint: Checkpoint | None) -> None:
    """Check every byte of an archive, or of a bundle. It needs no cluster.

    Exits with 0 when it is intact, 1 when it is not, and 2 when that cannot be told.
    """
    try:
        found = verify(url, public_keys(keys), checkpoint)
    except ArchiveError as error:
        raise Failure(str(error), 1 if isinstance(error, Damage) else 2) from None
    click.echo("\n".join(map(safe, _text(found, checkpoint))))


def _text(found: Verified, checkpoint: Checkpoint | None) -> Iterator[str]:
    period = f"from {found.first.fields['time']} to {found.last.fields['time']}"
    yield f"The {'bundle' if found.is_bundle else 'archive'} is intact, {period}."
    yield f"Entries: {', '.join(f'{count:,} signed by key {key}' for key, count in found.by_key.items())}"
    yield f"Namespaces: {', '.join(sorted(found.namespaces - {''})) or 'none'}"
    if found.gaps:
        yield f"Gaps that the notary recorded: {', '.join(f'{n:,} {reason}' for reason, n in found.gaps.items())}"
    yield f"Checkpoint: {found.last.checkpoint}"
    if found.is_bundle:
        yield "Its reports are what its entries give."
    elif checkpoint is None:
        yield "A cut-off end shows only against a --checkpoint. Keep this one apart from the archive."

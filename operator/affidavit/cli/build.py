"""`affidavit build`."""

import gc
from pathlib import Path

import click

from affidavit.cli.terminal import Failure, note, output_option, print_objects, refuse, warn_of_size
from affidavit.contract.wording import counted
from affidavit.spreadsheets.build import build
from affidavit.spreadsheets.folder import write_folder


@click.command("build")
@click.argument(
    "workspace", metavar="[DIR]", default=".", type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@click.option("--out", metavar="DIR", type=click.Path(file_okay=False, path_type=Path), help="Write a file for each.")
@output_option
def command(workspace: Path, out: Path | None, output: str | None) -> None:
    """Turn a workspace of spreadsheets into DesiredStates.

    DIR holds workspace.toml and the CSV files that it names. No cluster is needed. If there is any problem, all are
    listed, nothing is written, and the exit status is 1. --out also removes the files that only an earlier build wrote.
    """
    if out and output == "json":
        raise click.UsageError("--out writes YAML; leave out -o json")
    # All that a build makes stays in use, so looking for garbage only makes its time grow faster than its rows.
    gc.disable()
    click.get_current_context().call_on_close(gc.enable)
    built = build(workspace)
    refuse(built.problems, "nothing was written")
    warn_of_size(built.objects)
    if out is None:
        print_objects(built.objects, output)
        return
    try:
        written = write_folder(out, built.objects)
    except OSError as error:
        raise Failure(f"cannot write to {out}: {error.strerror}") from None
    refuse(written.problems, "nothing was written")
    tally = f"{written.changed} written, {written.removed} removed"
    note(f"{counted(len(built.objects), 'DesiredState')} in {out}: {tally}")

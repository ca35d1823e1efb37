"""`affidavit validate`."""

import time

import click

from affidavit.cli.terminal import Failure, note, output_option, print_data, refuse
from affidavit.contract.wording import counted
from affidavit.manifests.reader import read_manifests
from affidavit.manifests.review import review


@click.command("validate")
@click.argument("paths", metavar="PATH...", nargs=-1)
@click.option("-f", "--filename", "more", metavar="PATH", multiple=True, help="The same as a PATH, as kubectl has it.")
@click.option("--webhook", "webhooks", metavar="NAME", multiple=True, help="A name in the chart's `webhooks`.")
@output_option
def command(paths: tuple[str, ...], more: tuple[str, ...], webhooks: tuple[str, ...], output: str | None) -> None:
    """Check manifests with no cluster.

    A PATH is a file, a folder, or - for standard input. Lists all that the API server would refuse or the operator
    would stall on, by file and line, and exits with status 1 if there is any. Give the ExternalSystem and its
    policies too, to have DesiredStates checked against them. Other kinds are passed over.
    """
    if not paths + more:
        raise click.UsageError("give a file, a folder, or - for standard input")
    manifests = read_manifests(paths + more)
    if not (manifests.objects or manifests.others or manifests.problems):
        raise Failure("there are no objects to check", 1)
    found = review(manifests, time.time(), webhooks or None)
    if output:
        listed = {
            name: [{"file": each.file, "line": each.line, "message": each.message} for each in problems]
            for name, problems in (("problems", found.problems), ("warnings", found.warnings))
        }
        print_data({"valid": not found.problems, **listed}, output)
        raise SystemExit(1 if found.problems else 0)
    for warning in found.warnings:
        note(f"warning: {warning}")
    refuse(found.problems)
    others = f"; passed over {counted(len(manifests.others), 'other document')}" if manifests.others else ""
    click.echo(f"no problems in {counted(len(manifests.objects), 'object')}{others}")

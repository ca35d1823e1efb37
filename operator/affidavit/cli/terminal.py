"""What the commands print: text that cannot steer a terminal, tables, `-o json|yaml`, and errors."""

import sys
import unicodedata
from collections.abc import Iterable, Sequence
from typing import IO, Any

import click

from affidavit.api.base import Json
from affidavit.contract.wording import counted
from affidavit.contract.wording import safe as safe
from affidavit.manifests.admission import too_large_to_annotate
from affidavit.manifests.printing import json_list, to_json, to_yaml

output_option = click.option("-o", "--output", type=click.Choice(["json", "yaml"]), help="Print it for programs.")


class Failure(click.ClickException):
    """Ends the command with `error: MESSAGE` on standard error. The message may have several lines."""

    def __init__(self, message: str, status: int = 2) -> None:
        super().__init__(message)
        self.exit_code = status  # type: ignore[misc]  # click reads it from the instance

    def show(self, file: IO[Any] | None = None) -> None:
        click.echo("\n".join(map(safe, f"error: {self.message}".split("\n"))), file=file, err=True)


def note(text: object) -> None:
    """A line for the person, on standard error, so that it stays out of what is piped."""
    click.echo(safe(text), err=True)


def confirm(question: str, otherwise: str) -> None:
    if not sys.stdin.isatty():
        raise Failure(f"there is no terminal to ask on; {otherwise}. Pass --yes to go ahead without being asked")
    if not click.confirm(question, err=True):
        raise Failure(otherwise, status=1)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Aligned columns as kubectl prints them, every cell made safe and none cut. An empty header prints no line."""
    lines = [[safe("" if cell is None else cell) for cell in row] for row in (header, *rows) if row]
    widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]
    padded = ((cell + " " * (width - _width(cell)) for cell, width in zip(line, widths, strict=True)) for line in lines)
    return "\n".join("   ".join(cells).rstrip() for cells in padded)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


def print_data(value: Any, output: str) -> None:
    """Prints as `-o` asks, in UTF-8 whatever the locale."""
    click.echo((to_json if output == "json" else to_yaml)(value).encode(), nl=False)


def print_objects(objects: Sequence[Json], output: str | None) -> None:
    """For `kubectl apply -f -`: YAML documents, or with `-o json` a List."""
    pieces = json_list(objects) if output == "json" else (f"---\n{to_yaml(each)}" for each in objects)
    sys.stdout.buffer.writelines(piece.encode() for piece in pieces)
    sys.stdout.buffer.flush()


def warn_of_size(objects: Iterable[Json]) -> None:
    for each in objects:
        if warning := too_large_to_annotate(each):
            note(f"warning: {each['kind']} {each['metadata']['name']} {warning}")


def refuse(problems: Sequence[object], consequence: str = "", status: int = 1) -> None:
    """Lists the problems and ends the command, if there are any."""
    if problems:
        click.echo("\n".join(map(safe, problems)), err=True)
        raise Failure("; ".join(filter(None, (counted(len(problems), "problem"), consequence))), status)

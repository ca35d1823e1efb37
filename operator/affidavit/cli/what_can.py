"""`affidavit what-can`: every table that a role can use, and how."""

from collections.abc import Iterable, Iterator
from typing import Any

import click

from affidavit.cli import access, archives
from affidavit.cli.terminal import output_option, safe
from affidavit.contract.access import Access
from affidavit.contract.dotted import joined, quoted
from affidavit.contract.identity import show
from affidavit.service.access import document
from affidavit.service.access.questions import Answer

_HEADER = ("TABLE", "PRIVILEGES", "PATH", "STATUS", "NOTE")


@click.command("what-can")
@click.argument("system")
@click.argument("role")
@output_option
@archives.evidence_options
def command(system: str, role: str, output: str | None, **where: Any) -> None:
    """List every table that a role can use, and each path by which it can. It only reads.

    \b
        affidavit what-can shop contractor

    Exits with 0 when the evidence is complete, 3 when there may be more, and 2 on an error.
    """
    answer = archives.snapshot(system, **where).what_can(role)
    access.finish(answer, output, document.of_what_can, _text)


def _text(answer: Answer) -> Iterator[str]:
    reach = answer.reach
    role = quoted(reach.asked["role"]) + (", which cannot log in," if reach.asked["login"] is False else "")
    if reach.can:
        yield access.section(
            f"{role} can use{'' if answer.complete else ' at least'}:", _HEADER, _rows(answer, reach.can)
        )
    else:
        yield safe(f"{role} can use no table{'' if answer.complete else ' that the evidence shows'}.")
    yield access.section("It holds these, and cannot reach the table:", _HEADER, _rows(answer, reach.blocked))
    could = _merged((each, False, (", then ".join(each.means),)) for each in reach.could)
    yield access.section("It needs nobody's help to get these:", ("TABLE", "PRIVILEGES", "IT CAN"), could)
    yield access.section(
        "It also holds, with no judgment of their use:", ("GRANT",), ((show(key),) for key in reach.others)
    )


def _rows(answer: Answer, found: Iterable[Access]) -> Iterator[access.Row]:
    return _merged(
        (each, everywhere, (*way, access.remarks(each)))
        for each in found
        for everywhere in (True, False)
        for way in access.ways(answer, (path for path in each.paths if path.everywhere == everywhere))
    )


def _merged(found: Iterable[tuple[Access, bool, access.Row]]) -> Iterator[access.Row]:
    """One row for the privileges that differ in nothing else, and one for a path that leads to every table."""
    rows: dict[tuple[str, access.Row], dict[str, None]] = {}
    for each, everywhere, cells in found:
        place = f"{quoted(each.table[0])}.*.*" if everywhere and not each.row_security else joined(each.table)
        rows.setdefault((place, cells), {})[each.privilege] = None
    return ((place, ", ".join(privileges), *cells) for (place, cells), privileges in sorted(rows.items()))

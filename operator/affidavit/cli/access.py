"""Effective access in words, for `who-can`, `what-can` and whoever approves."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import click

from affidavit.api.base import Json
from affidavit.api.times import parse_time
from affidavit.cli.terminal import print_data, safe, table
from affidavit.contract.access import Access, Opening, Path
from affidavit.contract.dotted import quoted
from affidavit.contract.suggesting import some
from affidavit.contract.wording import moment
from affidavit.service.access.questions import Answer
from affidavit.service.access.standing import Standing, of_path

INCOMPLETE = 3

Row = tuple[str, ...]


def finish(
    answer: Answer, output: str | None, data: Callable[[Answer], Json], text: Callable[[Answer], Iterable[str]]
) -> None:
    if output:
        print_data(data(answer), output)
    else:
        click.echo("\n\n".join(filter(None, (*text(answer), "\n".join(map(safe, _evidence(answer)))))))
    raise SystemExit(0 if answer.complete else INCOMPLETE)


def section(title: str, header: Sequence[str], rows: Iterable[Row]) -> str:
    """Nothing if there are no rows. A column that is empty throughout is left out."""
    if not (rows := list(rows)):
        return ""
    used = [at for at in range(len(header)) if any(row[at] for row in rows)]
    return f"{safe(title)}\n" + table([header[at] for at in used], ([row[at] for at in used] for row in rows))


def ways(answer: Answer, paths: Iterable[Path]) -> Iterator[tuple[str, str]]:
    """Each path and its status. Those that differ only in their column share a line."""
    columns: dict[tuple[str, str, bool], list[str]] = {}
    for path in paths:
        status = _status(of_path(map(answer.standings.of, path.steps)), answer.now)
        text = ", ".join(step.text for step in path.steps)
        columns.setdefault((text, status, bool(path.columns)), []).extend(path.columns)
    for (text, status, _), names in columns.items():
        yield text + (f" on column{'s' * (len(names) > 1)} {', '.join(map(quoted, names))}" if names else ""), status


def remarks(access: Access) -> str:
    found = [f"lacks {' and '.join(access.lacks)}"] if access.lacks else []
    if access.row_security:
        found.append("row security applies" if access.row_security == "Applies" else "row security is bypassed")
    return "; ".join((*found, *access.notes, *["has further paths"] * access.more_paths))


def _status(standing: Standing, now: float) -> str:
    text: str = standing.state
    if standing.until is not None:
        authority = (
            f"approved by {some(standing.approvers)}" if standing.approvers else f"under policy {standing.policy}"
        )
        text += f" until {moment(standing.until, now)}, {authority}"
    elif standing.desired_state:
        text += f" (DesiredState {standing.desired_state})"
    return f"{text}: {standing.note}" if standing.note else text


def _evidence(answer: Answer) -> Iterator[str]:
    yield from (f"Note: {note}" for note in answer.reach.notes)
    for source, read_at, problem in answer.reads:
        read = f"source {source}, read {moment(parse_time(read_at), answer.now)}" if read_at else None
        told = problem.message if problem and (problem not in answer.reach.gaps or not read) else None
        yield f"Evidence: {'; '.join(filter(None, (read, told)))}"
    yield from (f"INCOMPLETE: {gap.message}" for gap in answer.reach.gaps)
    yield "The evidence is complete." if answer.complete else "There may be more than is listed here."


def opened(openings: Iterable[Opening]) -> Iterator[str]:
    for opening in openings:
        yield safe(f"{opening.about[0].upper()}{opening.about[1:]} opens:")
        yield from (safe(f"    WARNING: {each}") for each in opening.warnings)
        yield from (safe(f"    {each}") for each in opening.gives)
        yield from (safe(f"    PERHAPS MORE: {gap.message}") for gap in opening.gaps)

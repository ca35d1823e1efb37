"""`affidavit diff`: desired and observed, side by side."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import click

from affidavit.api.base import Json
from affidavit.api.record import Read
from affidavit.api.times import parse_time
from affidavit.cli import outlook
from affidavit.cli.access import opened
from affidavit.cli.connection import cluster_options
from affidavit.cli.proposals import literal
from affidavit.cli.references import reference
from affidavit.cli.terminal import output_option, print_data, refuse, safe, table
from affidavit.contract.identity import id_of, show, type_of
from affidavit.contract.wording import counted, span
from affidavit.manifests.reader import Manifests, read_manifests
from affidavit.service.access.document import of_opening
from affidavit.service.cluster import Cluster
from affidavit.service.diff.lines import Line, Section
from affidavit.service.diff.preview import preview
from affidavit.service.diff.sections import diff

_SUBJECTS = ("DesiredState", "ExternalSystem", "ChangePolicy")
_RESULTS = ("Agrees", "Drift", "Error", "NotEnoughEvidence")  # by exit status
_HEADER = ("RESOURCE", "FIELD", "DESIRED", "OBSERVED", "SOURCE", "AGE", "VERDICT")


@click.command("diff")
@click.argument("name", required=False)
@click.option(
    "-f", "--filename", "paths", metavar="PATH", multiple=True, help="Preview manifests: a file, folder or -."
)
@click.option("--all", "everything", is_flag=True, help="Also list what agrees.")
@output_option
@cluster_options
def command(cluster: Cluster, name: str | None, paths: Sequence[str], everything: bool, output: str | None) -> None:
    """Show desired and observed side by side. It only reads.

    NAME is a DesiredState, an ExternalSystem or a ChangePolicy; the default is the whole namespace.
    Exits with 0 when all agrees, 1 on drift, 2 on an error, and 3 when the only trouble is missing evidence.
    """
    if name is not None and paths:
        raise click.UsageError("give NAME or -f, not both")
    subject = None if name is None else _subject(name)
    found = preview(cluster, _read(paths), everything) if paths else diff(cluster, subject, everything)
    if output:
        print_data(as_data(found), output)
    else:
        click.echo(as_text(found, time.time(), everything))
    raise SystemExit(status(found))


def _subject(text: str) -> tuple[Sequence[str], str]:
    kind, name = reference(text, *_SUBJECTS)
    return (kind,) if "/" in text else _SUBJECTS, name


def _read(paths: Sequence[str]) -> Manifests:
    manifests = read_manifests(paths)
    refuse(manifests.problems, "nothing was compared", status=2)
    return manifests


def status(found: Sequence[Section]) -> int:
    if any(section.problems for section in found):
        return 2
    if any(line.differs for section in found for line in section.lines):
        return 1
    return 3 if any(section.blind or any(line.in_doubt for line in section.lines) for section in found) else 0


def _counts(found: Sequence[Section]) -> dict[str, int]:
    """A resource counts once for each subject, under its worst verdict."""
    counts = Counter({"agreeing": 0, "differing": 0, "unknown": 0})
    for section in found:
        differing = {line.key for line in section.lines if line.differs}
        unknown = {line.key for line in section.lines if line.in_doubt} - differing
        counts.update(agreeing=section.agreeing, differing=len(differing), unknown=len(unknown))
    return dict(counts)


def _refused(found: Sequence[Section]) -> int:
    """How many resources a preview finds that no approval could bring about."""
    by_subject = ({key for fate, keys in each.outlook.items() if fate.refused for key in keys} for each in found)
    return sum(map(len, by_subject))


def _speaks(section: Section) -> bool:
    return bool(section.lines or section.outlook or section.problems or section.blind or section.notes)


def as_text(found: Sequence[Section], now: float, everything: bool = False) -> str:
    counts = _counts(found)
    summary = [f"{counted(counts['agreeing'], 'resource')} as wanted"]
    summary += [f"{counts['differing']:,} not as wanted"] * bool(counts["differing"])
    summary += [f"{refused:,} of them REFUSED"] if (refused := _refused(found)) else []
    summary += [f"{counts['unknown']:,} with not enough evidence"] * bool(counts["unknown"])
    if any(section.blind for section in found):
        summary.append("not enough evidence to rule out unexpected ones")
    if invalid := sum(bool(section.problems) for section in found):
        summary.append(f"{counted(invalid, 'object')} that cannot be compared")
    shown = ((*_section(each, now), *outlook.as_text(each, now, everything)) for each in found if _speaks(each))
    return "\n\n".join((*map("\n".join, shown), ", ".join(summary)))


def _section(section: Section, now: float) -> Iterator[str]:
    """A detail is printed once, under a number, since 10,000 lines may share it."""
    numbers: dict[str, int] = {}

    def cells(observed: Any, read: Read | None, verdict: str, detail: str) -> tuple[str, ...]:
        mark = f" [{numbers.setdefault(detail, len(numbers) + 1)}]" if detail else ""
        age = ("-" if (began := parse_time(read.read_at)) > now + 1 else "") + span(now - began) if read else "-"
        return "?" if observed is None else literal(observed), read.source if read else "-", age, verdict + mark

    rows = []
    for line in section.lines:
        desired = "-" if line.desired is None else literal(line.desired)
        judged = cells(line.observed, line.read, line.verdict, line.detail)
        rows.append((show(line.key), line.field or "-", desired, *judged))
        for each in line.asides:
            rows.append(("", "", "", *cells(each.observed, each.read, "(decides nothing)", each.detail)))
    yield f"{section.kind} {section.name}, on {section.system}"
    if rows:
        yield table(_HEADER, rows)
    yield from (safe(f"[{number}] {detail}") for detail, number in numbers.items())
    yield from opened(section.opens)
    yield from (safe(f"invalid: {problem}") for problem in section.problems)
    yield from (safe(each) for each in (*section.blind, *section.notes))


def as_data(found: Sequence[Section]) -> Json:
    subjects = [_subject_data(section) for section in found if _speaks(section)]
    refused = _refused(found)
    result = "Refused" if refused and status(found) == 1 else _RESULTS[status(found)]
    return {"result": result, **_counts(found), "refused": refused, "subjects": subjects}


def _subject_data(section: Section) -> Json:
    about: Json = {"kind": section.kind, "name": section.name, "system": section.system, "problems": section.problems}
    compared = {"evidence": [*section.blind, *section.notes], "rows": [_row(line) for line in section.lines]}
    about |= {"opens": list(map(of_opening, section.opens))} if section.opens else {}
    return about | compared | outlook.as_data(section)


def _row(line: Line) -> Json:
    def seen(observed: Any, read: Read | None, detail: str) -> Json:
        return {"observed": observed, "source": read and read.source, "readAt": read and read.read_at, "detail": detail}

    about = {"type": type_of(line.key), "id": id_of(line.key), "field": line.field, "verdict": line.verdict}
    others = [seen(each.observed, each.read, each.detail) for each in line.asides]
    return about | {"desired": line.desired} | seen(line.observed, line.read, line.detail) | {"otherSources": others}

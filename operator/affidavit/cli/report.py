"""`affidavit report`: who had what, and on whose word."""

import functools
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import click

from affidavit.api.record import Read
from affidavit.api.times import parse_duration, parse_time
from affidavit.cli.terminal import Failure, note, print_data
from affidavit.contract.wording import counted
from affidavit.core.model.agenda import Clock
from affidavit.core.state.store import Store
from affidavit.report import page, streams, tables
from affidavit.report.account import Account, draw_up
from affidavit.report.ledger import Ledger
from affidavit.report.present import TONES, Compared, Subject, graph
from affidavit.service.cluster import JUDGED, Cluster, cluster_options
from affidavit.service.diff.sections import AGREES, Line, sections

_NOTED_GAPS = 20


def _moment(_: click.Context, option: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    with suppress(ValueError):
        return time.time() - parse_duration(text)
    with suppress(ValueError):
        whole_day = "T23:59:59.999Z" if option.name == "end" else "T00:00:00Z"
        return parse_time(text + whole_day if re.fullmatch(r"\d{4}-\d\d-\d\d", text) else text)
    raise click.BadParameter(f"{text!r} is not a time such as 2027-01-15, 2027-01-15T17:00:00Z or 24h (ago)")


def _cluster_unless_offline(function: Callable[..., None]) -> Callable[..., None]:
    """An auditor with saved streams may have no kubeconfig at all."""
    connected = cluster_options(function)

    @click.option("--offline", is_flag=True, help="Read only the streams: of all namespaces, or of the one in -n.")
    @functools.wraps(connected)
    def either(*, offline: bool, **given: Any) -> None:
        if offline:
            own = {name: given[name] for name in ("start", "end", "paths", "output")}
            function(cluster=None, only=given["namespace"], **own)
        else:
            connected(**given)

    return either


@click.command("report")
@click.option("--from", "start", metavar="TIME", callback=_moment, help="A day (UTC), an RFC 3339 time, or an age.")
@click.option("--to", "end", metavar="TIME", callback=_moment, help="The same. A day counts to its end.")
@click.option("--stream", "paths", metavar="FILE", multiple=True, help="A saved operator log, or -. May be repeated.")
@click.option("-o", "--output", type=click.Choice(["html", "csv", "json", "yaml"]), default="csv", show_default=True)
@_cluster_unless_offline
def command(
    cluster: Cluster | None,
    start: float | None,
    end: float | None,
    paths: Sequence[str],
    output: str,
    only: str | None = None,
) -> None:
    """Say who had what, from when to when, who asked and why, who approved, and which read confirmed it.

    It reads the cluster and saved audit streams, and says where evidence or records are lacking.
    """
    if start is not None and end is not None and start > end:
        raise click.UsageError("--from is after --to")
    if cluster is None and not paths:
        raise click.UsageError("--offline needs --stream")
    ledger, namespace = Ledger(), cluster.namespace if cluster else only
    for path in paths:
        try:
            ledger.take_stream(streams.read(path), namespace)
        except OSError as error:
            raise Failure(f"cannot read {path}: {error.strerror}") from None
    subjects = add_cluster(ledger, cluster.load(kinds=(*JUDGED, "Approval", "Finding")), time.time()) if cluster else []
    _print(draw_up(ledger, subjects, namespace, start, end, time.time()), output)


def add_cluster(ledger: Ledger, store: Store, now: float) -> list[Subject]:
    systems = store.systems.values()
    ledger.take_cluster(
        (proposal for state in systems for proposal in state.proposals.values()),
        (approval for each in store.namespace.approvals.values() for approval in each.values()),
        (finding for state in systems for each in state.findings.values() for finding in each.values()),
    )
    return list(_subjects(store, Clock(now)))


def _subjects(store: Store, clock: Clock) -> Iterator[Subject]:
    for _, state in sorted(store.systems.items()):
        for section in sections(state, clock, everything=True):
            compared = sorted(map(_compared, section.lines), key=lambda each: TONES.index(each.tone))
            subject = Subject(section.system, section.kind, section.name, compared, section.problems + section.blind)
            if section.kind == "DesiredState" and compared:
                subject.nodes = graph(state.desired_states[section.name].intent.claims, state.types, compared)
            if compared or subject.problems:
                yield subject


def _compared(line: Line) -> Compared:
    tone = "doubt" if line.in_doubt else "bad" if line.differs else "good" if line.verdict == AGREES else "idle"
    read = Read(source=line.read.source, read_at=line.read.read_at) if line.read else None
    return Compared(line.key, line.verdict, tone, line.field, line.desired, line.observed, read, line.detail)


def _print(account: Account, output: str) -> None:
    if output == "html":
        click.echo(page.render(account).encode())
    elif output == "csv":
        click.echo(tables.as_csv(account).encode(), nl=False)
        # A table has no place for a gap that belongs to no row.
        for gap in account.gaps[::-1][:_NOTED_GAPS]:
            note(f"gap: {gap.reason}: {gap.about}: {gap.message}")
        if len(account.gaps) > _NOTED_GAPS:
            note(f"and {counted(len(account.gaps) - _NOTED_GAPS, 'more gap')}: see -o html or -o json")
    else:
        print_data(tables.as_data(account), output)

"""`affidavit report`: who had what, and on whose word."""

import functools
import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import click

from affidavit.api.times import parse_duration, parse_time
from affidavit.cli.connection import cluster_options
from affidavit.cli.terminal import Failure, note, print_data
from affidavit.contract import dotted
from affidavit.contract.wording import counted
from affidavit.report import page, tables
from affidavit.report.account import Account
from affidavit.report.focus import Focus
from affidavit.service.cluster import Cluster
from affidavit.service.errors import ServiceError
from affidavit.service.report import report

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


def _one(_: click.Context, __: click.Parameter, names: Sequence[str]) -> str | None:
    """click would keep only the last of several, and an empty name is more likely an unset shell variable."""
    if len(names) > 1 or "" in names:
        raise click.BadParameter("give one name")
    return names[0] if names else None


def _table(context: click.Context, option: click.Parameter, names: Sequence[str]) -> tuple[str, ...]:
    try:
        parts = dotted.split(name) if (name := _one(context, option, names)) else ()
    except ValueError as error:
        raise click.BadParameter(str(error)) from None
    if len(parts) > 3:
        raise click.BadParameter(f"{name!r} has more parts than DATABASE.SCHEMA.TABLE; put a name with a dot in quotes")
    return parts


def _cluster_unless_offline(function: Callable[..., None]) -> Callable[..., None]:
    """An auditor with saved streams may have no kubeconfig at all."""
    connected = cluster_options(function)

    @click.option("--offline", is_flag=True, help="Read only the streams: of all namespaces, or of the one in -n.")
    @functools.wraps(connected)
    def either(*, offline: bool, **given: Any) -> None:
        if offline:
            function(cluster=None, **given)
        else:
            connected(**given)

    return either


@click.command("report")
@click.option("--from", "start", metavar="TIME", callback=_moment, help="A day (UTC), an RFC 3339 time, or an age.")
@click.option("--to", "end", metavar="TIME", callback=_moment, help="The same. A day counts to its end.")
@click.option("--role", metavar="NAME", multiple=True, callback=_one, help="Only what names this role.")
@click.option("--table", metavar="NAME", multiple=True, callback=_table, help="Only this [[DATABASE.]SCHEMA.]TABLE.")
@click.option("--stream", "paths", metavar="FILE", multiple=True, help="A saved operator log, or -. May be repeated.")
@click.option("-o", "--output", type=click.Choice(["html", "csv", "json", "yaml"]), default="csv", show_default=True)
@_cluster_unless_offline
def command(cluster: Cluster | None, paths: Sequence[str], output: str, start: float | None, **given: Any) -> None:
    """Say who had what, from when to when, who asked and why, who approved, and which read confirmed it.

    It reads the cluster and saved audit streams, and says where evidence or records are lacking.
    """
    if start is not None and given["end"] is not None and start > given["end"]:
        raise click.UsageError("--from is after --to")
    if cluster is None and not paths:
        raise click.UsageError("--offline needs --stream")
    focus = Focus(given["role"], given["table"])
    try:
        _print(report(cluster, paths, (start, given["end"]), given.get("namespace"), focus), output)
    except ServiceError as error:
        raise Failure(str(error)) from None


def _print(account: Account, output: str) -> None:
    if output == "html":
        click.echo(page.render(account).encode())
    elif output == "csv":
        click.echo(tables.as_csv(account).encode(), nl=False)
        if account.focus:
            note(f"only what names {account.focus}: memberships are not followed, as who-can and what-can do")
        # A table has no place for a gap that belongs to no row.
        for gap in account.gaps[::-1][:_NOTED_GAPS]:
            note(f"gap: {gap.reason}: {gap.about}: {gap.message}")
        if len(account.gaps) > _NOTED_GAPS:
            note(f"and {counted(len(account.gaps) - _NOTED_GAPS, 'more gap')}: see -o html or -o json")
    else:
        print_data(tables.as_data(account), output)

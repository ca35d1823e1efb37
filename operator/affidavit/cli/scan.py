"""`affidavit scan`."""

import re
from typing import Any

import click

from affidavit.api.names import child_name
from affidavit.api.scalars import LABEL_PATTERN
from affidavit.cli.connection import cluster_options
from affidavit.cli.terminal import Failure, note, output_option, print_objects, warn_of_size
from affidavit.contract.wording import counted
from affidavit.service.cluster import Cluster
from affidavit.service.scan import Selection, adopt

_NO_EVIDENCE = 3
_MAX_PREFIX = 48  # a longer one would be cut in a hashed name, and the next scan would take that for somebody else's


@click.command("scan")
@click.argument("system")
@click.option("--all", "unmatched", is_flag=True, help="Include what no policy matches or manages.")
@click.option("--claimed", is_flag=True, help="Include what others claim, and what is granted for a time.")
@click.option("--type", "types", metavar="TYPE", multiple=True, help="Only this type. May be repeated.")
@click.option("--by", metavar="KEY", help="One DesiredState for each value of this id key, such as role.")
@click.option("--name", metavar="PREFIX", help="How the names begin. The default is SYSTEM-adopted.")
@click.option("--strict", is_flag=True, help="Print nothing, and exit with 3, if the evidence has any gap.")
@output_option
@cluster_options
def command(cluster: Cluster, system: str, name: str | None, strict: bool, output: str | None, **chosen: Any) -> None:
    """Print what was observed as DesiredStates, to review and commit.

    It applies nothing. By default it prints what the system's policies match. Evidence that is stale or incomplete
    is named on standard error.
    """
    if name is not None and not (re.fullmatch(LABEL_PATTERN, name) and len(name) <= _MAX_PREFIX):
        raise click.BadParameter(f"must be a DNS label of at most {_MAX_PREFIX} characters", param_hint="--name")
    prefix = name or f"{system if len(system) <= 40 else child_name(system, limit=40)}-adopted"
    objects, found = adopt(cluster, system, Selection(prefix, **chosen))
    for gap in found.gaps:
        note(f"warning: {gap}")
    if not found.has_read:
        raise Failure(f"not enough evidence: no source of {system} has a read that counts", _NO_EVIDENCE)
    if strict and found.gaps:
        raise Failure(f"the evidence has {counted(len(found.gaps), 'gap')}; nothing was printed", _NO_EVIDENCE)
    warn_of_size(objects)
    print_objects(objects, output)
    for line in found.notes:
        note(line)
    note(f"{counted(len(found.resources), 'resource')} in {counted(len(objects), 'DesiredState')}; nothing was applied")

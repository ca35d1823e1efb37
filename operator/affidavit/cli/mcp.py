"""`affidavit mcp`."""

from dataclasses import replace

import click

from affidavit.cli.connection import cluster_options
from affidavit.service.cluster import Cluster
from affidavit.service.kept import KeptEvidence


@click.command("mcp")
@cluster_options
def command(cluster: Cluster) -> None:
    """Serve MCP on standard input and output, so that an agent can ask for access in its own name.

    -n is where its requests go.
    """
    from affidavit.mcp.server import server

    given = click.get_current_context().params
    # The agent's own `affidavit connect` must reach the cluster as whoever asked.
    acting = [f"--as={given['as_user']}"] if given["as_user"] else []
    acting += [f"--as-group={each}" for each in given["as_groups"]]
    server(replace(cluster, kept=KeptEvidence()), acting).run()

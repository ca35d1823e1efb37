"""Runs the commands against the simulator's API server, on its clock. tests/e2e runs them against a real one."""

import json
from contextlib import nullcontext

import pytest
from click.testing import CliRunner

from affidavit.cli import connection
from affidavit.cli.main import main
from affidavit.simulator.simulation import Simulation
from tests.support.simulated_cluster import simulated_cluster


@pytest.fixture
def sim():
    return Simulation()


@pytest.fixture
def affidavit(sim, monkeypatch):
    """`affidavit("diff", exits=1)`. `files` go in on standard input, and `data=True` returns what `-o json` prints."""

    def run(*args, exits=0, files=(), stdin=None, data=False, forbidden=(), outages=(), on=sim):
        def connect(kubeconfig, context, user, groups):
            client = simulated_cluster(monkeypatch, on, user, forbidden, outages).client
            client.groups = list(groups)
            return nullcontext(client)

        monkeypatch.setattr(connection, "connect", connect)
        args = [*args, *["-f", "-"] * bool(files), *["-o", "json"] * data]
        stdin = "\n---\n".join(map(json.dumps, files)) if files else stdin
        done = CliRunner().invoke(main, args, input=stdin, catch_exceptions=False)
        assert exits in (None, done.exit_code), done.output
        return json.loads(done.stdout) if data else done.output

    return run

"""Runs the commands against the simulator's API server, on its clock. tests/e2e runs them against a real one."""

import json
from contextlib import nullcontext
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from affidavit.api.kinds import KINDS
from affidavit.cli import deciding, diff, explain, refresh, request
from affidavit.cli.main import main
from affidavit.core.model.effects import Create, Delete, Patch
from affidavit.kube.errors import ApiError
from affidavit.service import cluster, following
from affidavit.simulator.server import NAMESPACE
from affidavit.simulator.simulation import Simulation

PLURALS = {kind.plural: name for name, kind in KINDS.items()}


class Client:
    namespace = NAMESPACE

    def __init__(self, sim, user, forbidden, outages):
        self.sim, self.user, self.forbidden, self.outages = sim, user or "admin", forbidden, outages

    def find(self, path):
        return self.sim.server.get(*place(path))

    def get(self, path):
        if (found := self.find(path)) is None:
            raise ApiError(404, "NotFound", "not found")
        return found

    def list(self, path, labels=None, fields=None):
        kind, _ = place(path)
        if kind in self.forbidden:
            raise ApiError(403, "Forbidden", f"{self.user} cannot list {kind}")
        return [each for each in self.sim.all(kind) if selected(each, labels, fields)]

    def pages(self, path, fields=None, limit=None):
        if self.outages:
            raise self.outages.pop()
        yield {"items": self.list(path, fields=fields), "metadata": {"resourceVersion": "1"}}

    def watch(self, path, version, fields, seconds):
        seen = len(self.sim.server.log)
        self.sim.advance(min(seconds, 1), settle=False)
        for write in self.sim.server.log[seen:]:
            if write.kind == place(path)[0] and selected(write.after or write.before, None, fields):
                yield "MODIFIED" if write.after else "DELETED", write.after or write.before

    def create(self, path, body):
        if body["kind"] == "SelfSubjectReview":
            return {"status": {"userInfo": {"username": self.user}}}
        return self._ask(Create(body))

    def patch(self, path, body, dry_run=False):
        return None if dry_run else self._ask(Patch(*place(path), body))

    def delete(self, path, uid, version):
        return self._ask(Delete(*place(path), uid, version))

    def _ask(self, effect):
        if not (reply := self.sim.server.handle(effect, "user")).ok:
            raise ApiError(reply.status, "", reply.body["message"])
        return reply.body


def place(path):
    *_, first, last = path.split("/")
    return (PLURALS[last], None) if last in PLURALS else (PLURALS[first], last)


def selected(raw, labels, fields):
    if labels and raw["metadata"].get("labels", {}).get(labels.split("=")[0]) != labels.split("=")[1]:
        return False
    for step in fields.split("=")[0].split(".") if fields else ():
        raw = raw[step]
    return not fields or raw == fields.split("=")[1]


@pytest.fixture
def sim():
    return Simulation()


@pytest.fixture
def affidavit(sim, monkeypatch):
    """`affidavit("diff", exits=1)`. `files` go in on standard input, and `data=True` returns what `-o json` prints."""

    def run(*args, exits=0, files=(), stdin=None, data=False, forbidden=(), outages=(), on=sim):
        clock = SimpleNamespace(time=lambda: on.now, monotonic=lambda: on.now, sleep=on.advance)
        for module in (cluster, deciding, diff, explain, following, refresh, request):
            monkeypatch.setattr(module, "time", clock)
        monkeypatch.setattr(cluster, "connect", lambda *flags: nullcontext(Client(on, flags[2], forbidden, outages)))
        args = [*args, *["-f", "-"] * bool(files), *["-o", "json"] * data]
        stdin = "\n---\n".join(map(json.dumps, files)) if files else stdin
        done = CliRunner().invoke(main, args, input=stdin, catch_exceptions=False)
        assert exits in (None, done.exit_code), done.output
        return json.loads(done.stdout) if data else done.output

    return run

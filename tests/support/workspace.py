"""Fixtures for the commands that need no cluster."""

import json
import shutil

import pytest
from click.testing import CliRunner

from affidavit.cli.main import main
from tests.support.tools import ROOT


@pytest.fixture
def affidavit(tmp_path, monkeypatch):
    """Runs the command in a folder that holds a copy of the example workspace, after writing `files` there."""
    shutil.copytree(ROOT / "examples/workspace", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def run(*args, files=None, stdin=None):
        for name, content in (files or {}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return CliRunner().invoke(main, args, input=stdin, catch_exceptions=False)

    return run


@pytest.fixture
def built(affidavit):
    """The specs that a workspace builds, by name."""

    def run(files=None):
        done = affidavit("build", "-o", "json", files=files)
        assert done.exit_code == 0, done.stderr
        return {each["metadata"]["name"]: each["spec"] for each in json.loads(done.stdout)["items"]}

    return run


@pytest.fixture
def refused(affidavit):
    """The problems for which a workspace does not build."""

    def run(files=None):
        done = affidavit("build", files=files)
        assert (done.exit_code, done.stdout) == (1, "")
        return done.stderr.splitlines()[:-1]

    return run

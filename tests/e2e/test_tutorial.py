"""docs/tutorial.md, command by command, in a world like the one that `hack/demo --set-up` makes."""

import doctest
import os
import re
import shutil
import subprocess

from tests.support.tools import ROOT, package

PAGE = (ROOT / "docs/tutorial.md").read_text()


def steps():
    """Each command with its output, in which `...` stands for anything. A `sh` block need only succeed."""
    for language, block in re.findall(r"^```(sh|console)\n(.*?)^```", PAGE, flags=re.M | re.S):
        if language == "sh":
            yield block, None
        else:
            yield from (each.split("\n", 1) for each in re.split(r"^\$ ", block, flags=re.M)[1:])


def test_the_tutorial(ns, shop, tmp_path):
    environment = os.environ | shop.server.env("contractor", shop.password)
    environment |= {"PGDATABASE": "shop", "XDG_CONFIG_HOME": str(tmp_path)}
    environment["PATH"] += f":{package('postgresql')}/bin"
    environment["KUBECONFIG"] = str(shutil.copy(os.environ["KUBECONFIG"], tmp_path))

    def run(command):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "env": environment}
        return subprocess.run(["bash", "-ec", command], check=False, cwd=tmp_path, timeout=240, **options)

    run(f"kubectl config set-context --current --namespace {ns.name}").check_returncode()
    for command, expected in steps():
        done = run(command)
        if expected is None:
            assert done.returncode == 0, done.stdout
        else:
            loosely = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
            assert doctest.OutputChecker().check_output(expected, done.stdout, loosely), done.stdout
    assert shop.statements("GRANT") and not shop.grants()
    assert shop.statements("CREATE ROLE") and not shop.sql("SELECT FROM pg_roles WHERE rolname ^@ 'jit_'")

"""What Affidavit is compared with: OpenTofu, which users would pick instead, and a Job that does nothing."""

import json
import os
import secrets
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from affidavit.core.model import sandbox
from hack.benchmarks.figures import Series
from hack.benchmarks.stage import TABLES, Stage, holds
from tests.support.namespace import manifest
from tests.support.tools import package, run

_HAS_CHANGES = 2


def bare_job(stage: Stage) -> Series:
    """From creating a Job that runs `true` in Affidavit's image, until it is Complete."""
    container = {
        "name": "main",
        "image": os.environ["AFFIDAVIT_IMAGE"],
        "command": ["true"],
        "securityContext": sandbox.CONTAINER_SECURITY,
    }
    pod = {"restartPolicy": "Never", "automountServiceAccountToken": False, "containers": [container]}
    samples = []
    for _ in range(stage.order.runs):
        job = manifest("Job", f"bare-{secrets.token_hex(3)}", spec={"template": sandbox.template({}, pod, None)})
        stage.settle_for_pod()
        with stage.client.watch("Job", fieldSelector=f"metadata.name={job['metadata']['name']}") as jobs:
            began = time.time()
            stage.client.create(job)
            samples.append(jobs.next(lambda event: holds(event.object, "Complete")).at - began)
    return Series("a bare Job", samples)


class Tofu:
    """One resource for each role, covering all its tables: the quickest way to say it. It has a database of its own."""

    def __init__(self, stage: Stage, folder: Path, roles: Sequence[str]) -> None:
        self._stage, self._folder, self._roles = stage, folder, roles
        self._database = database = stage.add_database("peer")
        plugins = package("terraform-provider-postgresql") / "plugins"
        source = next(plugins.glob("*/*/postgresql")).relative_to(plugins).as_posix()
        grant = {
            "for_each": dict.fromkeys(roles, True),
            "role": "${each.key}",
            "database": database.name,
            "schema": "public",
            "object_type": "table",
            "objects": TABLES,
            "privileges": ["SELECT"],
        }
        configuration = {
            "terraform": {"required_providers": {"postgresql": {"source": source}}},
            "provider": {"postgresql": {"database": database.name, "superuser": False}},
            "resource": {"postgresql_grant": {"read": grant}},
        }
        (folder / "main.tf.json").write_text(json.dumps(configuration))
        self._timed("init", f"-plugin-dir={plugins}")

    def apply(self) -> float:
        """Makes every grant anew. With the default parallelism, concurrent grants on one table fail."""
        self._database.revoke(self._roles, TABLES)
        self._stage.server.sql("VACUUM", database=self._database.name)
        (self._folder / "terraform.tfstate").unlink(missing_ok=True)
        seconds = self._timed("apply", "-auto-approve", "-parallelism=1")
        self._database.expect(self._roles, TABLES)
        return seconds

    def plan(self) -> float:
        """Finds one grant that was revoked by hand."""
        self._database.revoke(self._roles[:1], TABLES[:1])
        return self._timed("plan", "-detailed-exitcode", status=_HAS_CHANGES)

    def _timed(self, *arguments: str, status: int = 0) -> float:
        self._stage.settle()
        began = time.perf_counter()
        done = run("tofu", *arguments, "-no-color", cwd=self._folder, env=self._database.login, check=False)
        seconds = time.perf_counter() - began
        if done.returncode != status:
            raise RuntimeError(f"tofu {arguments[0]} exited with {done.returncode}:\n{done.stderr}")
        return seconds


@contextmanager
def tofu(stage: Stage, roles: Sequence[str]) -> Iterator[Tofu]:
    with tempfile.TemporaryDirectory() as folder:
        yield Tofu(stage, Path(folder), roles)

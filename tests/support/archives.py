"""Keys, a real MinIO, and the notary as a process."""

import os
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

import httpx
from click.testing import CliRunner

from affidavit.archive.reading import Archive, undamaged
from affidavit.archive.storage import Storage
from affidavit.cli.main import main
from affidavit.contract.archiving import Published
from tests.support.tools import free_port, run, tool
from tests.support.waiting import wait_for


def make_key(folder, name="notary"):
    """As the guide does. Returns the paths of both halves."""
    private, public = folder / f"{name}.pem", folder / f"{name}.pub"
    run("openssl", "genpkey", "-algorithm", "ed25519", "-out", private)
    run("openssl", "pkey", "-in", private, "-pubout", "-out", public)
    return private, public


def offline(*args):
    """Runs a command where there is no cluster."""
    return CliRunner().invoke(main, list(map(str, args)), env={"KUBECONFIG": "/no/such/file"}, catch_exceptions=False)


def bodies(url, kind="event"):
    return [each.body for each in undamaged(Archive(Storage(url), {}).walk()) if each.kind == kind]


class Minio:
    """It has the bucket `archive`."""

    def __init__(self, folder, host="127.0.0.1"):
        self._folder, self._address = folder, f"{host}:{free_port(host)}"
        self.env = {
            "AWS_ENDPOINT_URL": f"http://{self._address}",
            "AWS_ALLOW_HTTP": "true",
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "notary",
            "AWS_SECRET_ACCESS_KEY": secrets.token_hex(16),
        }
        (folder / "data/archive").mkdir(parents=True)

    def __enter__(self):
        settings = {"ROOT_USER": "notary", "ROOT_PASSWORD": self.env["AWS_SECRET_ACCESS_KEY"]}
        settings |= {"UPDATE": "off", "BROWSER": "off"}
        env = {f"MINIO_{name}": value for name, value in settings.items()} | {"HOME": str(self._folder)}
        with (self._folder / "log").open("ab") as log:
            command = [tool("minio"), "server", "--quiet", "--address", self._address, self._folder / "data"]
            self._process = subprocess.Popen(command, env=env, stdout=log, stderr=log)
        wait_for(self._ready, what="MinIO to start")
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def _ready(self):
        try:
            return httpx.get(f"http://{self._address}/minio/health/cluster", trust_env=False).is_success
        except httpx.TransportError:
            return False


def keep_in_minio(stack, release, host):
    """Sets a private release's archive up, for this process too. Returns its URL, its public key, and the store."""
    folder, url = Path(stack.enter_context(tempfile.TemporaryDirectory())), "s3://archive/kept"
    minio, (key, public) = stack.enter_context(Minio(folder / "minio", host)), make_key(folder)
    stack.enter_context(mock.patch.dict(os.environ, minio.env))
    release.home.secret("affidavit-notary", {"key.pem": key.read_text()})
    release.home.secret("store", minio.env)
    release.set(archive={"url": url, "credentialsSecret": "store"})
    wait_for(lambda: published(release), lambda found: len(found.versions) == 8, what="the notary to watch")
    return url, public, minio


def published(release):
    return (lease := release.home.find("Lease", f"{release.name}-notary")) and Published.on(lease)


class Notary:
    """`prelude` is Python that its process runs first, and `wrapper` a command that starts it."""

    def __init__(self, log, *args, prelude="", wrapper=()):
        program = f"{prelude}\nfrom affidavit.cli.main import main\nmain()"
        self._command, self._log = [*wrapper, sys.executable, "-c", program, "notary", *map(str, args)], log

    def __enter__(self):
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(self._command, stdout=log, stderr=log, env=os.environ)
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        print(self.log()[-3000:])

    def log(self):
        return self._log.read_text()

    def wait_said(self, words):
        wait_for(lambda: words in self.log(), what=f"the notary to say {words!r}")

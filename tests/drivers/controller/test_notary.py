"""Nothing is lost, doubled or forked: the notary's process, a real API server, and a folder or a real MinIO."""

import json
import os
import shutil
import signal
from pathlib import Path

import httpx
import pytest

from affidavit.contract.archiving import CHECKPOINT, Published
from tests.support.api_relay import ApiRelay
from tests.support.archives import Minio, Notary, bodies, make_key, offline
from tests.support.fleet import APPROVE
from tests.support.local_operator import HOME, LocalOperator
from tests.support.tools import free_port
from tests.support.waiting import wait_for

# It dies at the nth of these moments: before a file is written, after it, and before the checkpoint is published.
DIES = """
import os
from affidavit.archive.storage import Storage
from affidavit.notary.publishing import Lease
left = [{nth}]
def tick():
    left[0] -= 1
    if not left[0]:
        os.kill(os.getpid(), 9)
add, publish = Storage.add, Lease.publish
Storage.add = lambda *args: (tick(), add(*args), tick())[1]
Lease.publish = lambda *args: (tick(), publish(*args))[1]
"""


class Scene:
    def __init__(self, api, terms, operator, folder):
        self.terms, self.operator, self.folder = terms, operator, folder
        self.url, self.minio, self.lease = (folder / "archive").as_uri(), None, f"notary-{terms.ns.name}"
        self.key, self.public = make_key(folder)
        self._asked = 0
        (folder / "kubeconfig").write_text(api.kubeconfig("admin"))
        terms.start(terms.policy(APPROVE))

    def notary(self, *args, log="log", **options):
        where = "--kubeconfig", self.folder / "kubeconfig", "--lease-namespace", HOME.name, "--lease-name", self.lease
        flags = "--archive", self.url, "--key", self.key, "-n", self.terms.ns.name
        return Notary(self.folder / log, *flags, *where, *args, **options)

    def act(self):
        """A request is denied and withdrawn, and its Proposal deleted: only a watch can still tell of it."""
        self._asked += 1
        name, ns = f"asked-{self._asked}", self.terms.ns
        self.terms.want(name)
        ns.wait_finding("Missing", name)
        proposal = ns.approve(self.terms.proposal(name, "Pending"), "denied-by")["metadata"]["name"]
        self.terms.proposal(name, "Denied")
        ns.delete("DesiredState", name)
        wait_for(lambda: not ns.list("Finding"), what="the Finding to go")
        ns.delete("Proposal", proposal)
        wait_for(lambda: f"{ns.name}/{proposal}/deleted" in self.told(), what="the operator to notice")

    def told(self):
        return {json.loads(line)["id"] for line in self.operator.log().splitlines() if line.startswith('{"audit"')}

    def published(self):
        return (lease := HOME.find("Lease", self.lease)) and Published.on(lease)

    def wait_watching(self):
        wait_for(lambda: len(self.published().versions) == 8 if self.published() else None, what="every watch")

    def wait_whole(self, *keys):
        """Each event of the operator's own stream is there once, with no gap, up to the published checkpoint."""
        wait_for(lambda: {each["id"] for each in bodies(self.url)} >= self.told(), what="every event to be kept")
        assert sorted(each["id"] for each in bodies(self.url)) == sorted(self.told())
        assert bodies(self.url, "gap") == []
        checkpoint = HOME.get("Lease", self.lease)["metadata"]["annotations"][CHECKPOINT]
        flags = (f"--public-key={each}" for each in (self.public, *keys))
        result = offline("verify", self.url, "--checkpoint", checkpoint, *flags)
        assert result.exit_code == 0, result.output


@pytest.fixture
def scene(request, api, terms, tmp_path, monkeypatch):
    with LocalOperator(api, terms.ns) as operator:
        made = Scene(api, terms, operator, tmp_path)
        if getattr(request, "param", None) != "minio":
            yield made
            return
        with Minio(tmp_path / "minio") as made.minio:
            for name, value in made.minio.env.items():
                monkeypatch.setenv(name, value)
            made.url = "s3://archive/some/prefix"
            yield made


both_stores = pytest.mark.parametrize("scene", ["folder", "minio"], indirect=True)


@both_stores
def test_killed_at_each_write_it_goes_on_where_it_stopped(scene):
    with scene.notary():
        scene.wait_watching()
    for nth in range(1, 8):
        scene.act()
        with scene.notary(prelude=DIES.format(nth=nth)) as notary:
            while notary.process.poll() is None:
                scene.act()
            assert notary.process.returncode == -signal.SIGKILL
    with scene.notary():
        scene.wait_whole()


@both_stores
def test_two_at_once_make_one_chain(scene):
    with scene.notary() as first:
        scene.wait_watching()
        with scene.notary(log="second") as second:
            second.wait_said("keeping")
            wait_for(lambda: scene.act() or "second notary" in first.log() + second.log(), what="them to collide")
            scene.act()
            scene.wait_whole()


@both_stores
def test_a_store_that_is_away_for_a_while_loses_nothing(scene):
    port, archive, aside = free_port(), scene.folder / "archive", scene.folder / "aside"
    with scene.notary("--listen", f"127.0.0.1:{port}") as notary:
        scene.wait_watching()
        scene.minio.__exit__() if scene.minio else archive.rename(aside)
        scene.act()
        notary.wait_said("ERROR")
        metrics = httpx.get(f"http://127.0.0.1:{port}/metrics", trust_env=False).text
        assert "affidavit_archive_failures_total 0" not in metrics and "affidavit_archive_entries" in metrics
    with scene.notary(log="restarted") as notary:
        notary.wait_said("ERROR")
        scene.act()
        assert not archive.exists()
        scene.minio.__enter__() if scene.minio else aside.rename(archive)
        scene.wait_whole()
        assert os.environ.get("AWS_SECRET_ACCESS_KEY", "no secret") not in notary.log()


def test_a_full_disk_loses_nothing(scene):
    (disk := scene.folder / "archive").mkdir()
    small = (
        "unshare",
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        'mount -t tmpfs -o size=1m none "$0" && exec "$@"',
        disk,
    )
    with scene.notary(wrapper=small) as notary:
        scene.wait_watching()
        inside = Path(f"/proc/{notary.process.pid}/root{disk}")
        with pytest.raises(OSError, match="No space"):
            (inside / "filler").write_bytes(bytes(2**20))
        scene.act()
        notary.wait_said("No space left")
        (inside / "filler").unlink()
        scene.url = str(scene.folder / "copy")

        def copied():
            shutil.copytree(inside, scene.url, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*#*"))
            return {each["id"] for each in bodies(scene.url)} >= scene.told()

        wait_for(copied, what="every event to be kept")
        notary.process.send_signal(signal.SIGSTOP)
        copied()
        scene.wait_whole()


def test_it_takes_up_a_new_key_and_will_not_go_on_from_a_cut_off_end(scene):
    with scene.notary() as notary:
        scene.wait_watching()
        scene.act()
        new_key, new_public = make_key(scene.folder, "new")
        new_key.rename(scene.key)
        wait_for(lambda: notary.log().count("keeping") == 2, what="it to take up the key")
        scene.act()
        scene.wait_whole(new_public)
    files = sorted((scene.folder / "archive/entries").iterdir())
    published = max(each for each in files if int(each.stem) <= int(scene.published().checkpoint.partition(":")[0]))
    for each in files[files.index(published) :]:
        each.unlink()
    with scene.notary() as notary:
        notary.wait_said("lacks the checkpoint")
        assert not published.exists()


def test_what_was_deleted_while_no_watch_could_see_it_is_a_gap(api, scene):
    with scene.notary():
        scene.terms.want("doomed")
        name = scene.terms.proposal("doomed", "Pending")["metadata"]["name"]
        scene.wait_watching()
        wait_for(lambda: any(name in each["id"] for each in bodies(scene.url)), what="it to be kept")
    scene.terms.ns.delete("Proposal", name)
    with ApiRelay(api.url, api.certificate, api.key) as relay:
        (scene.folder / "kubeconfig").write_text(api.kubeconfig("admin", server=relay.url))
        too_old = relay.fail(410, "watch", "proposals")
        with scene.notary():
            gaps = wait_for(lambda: bodies(scene.url, "gap"), lambda found: len(found) == 2, what="the gaps")
    assert too_old.fired
    assert [(each["reason"], each["about"]) for each in gaps] == [("NotWatching", "Proposal"), ("DeletedUnkept", name)]

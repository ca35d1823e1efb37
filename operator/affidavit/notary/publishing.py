"""The notary's Lease. It elects nobody: the store decides between two notaries."""

from affidavit.api.base import Json
from affidavit.archive.entries import Checkpoint
from affidavit.archive.errors import ArchiveError, Damage
from affidavit.archive.reading import Archive
from affidavit.contract.archiving import Published
from affidavit.kube.client import Client
from affidavit.kube.paths import api_version, path
from affidavit.notary.writing import Overtaken


class Lease:
    def __init__(self, client: Client, namespace: str, name: str) -> None:
        self._client, self._namespace, self._name = client, namespace, name
        self._found = client.find(path("Lease", namespace, name))
        self.published = Published.on(self._found) if self._found else None

    def is_about(self, archive: Archive) -> bool:
        """Raises ArchiveError if the checkpoint is of this archive, which has lost it: to go on would fork it."""
        if self.published is None:
            return False
        try:
            checkpoint = Checkpoint.parse(self.published.checkpoint)
            if archive.entry(checkpoint.number).hash == checkpoint.hash:
                return True
        except (ValueError, Damage):
            pass
        if self.published.archive != archive.storage.url:
            return False
        raise ArchiveError(
            f"{archive.storage.url} lacks the checkpoint {self.published.checkpoint}. Restore its files, or begin a new"
            f" archive at another URL, or accept the loss by deleting Lease {self._namespace}/{self._name}"
        )

    def publish(self, published: Published) -> None:
        """Raises Overtaken if it would take back another notary's checkpoint, or if etcd was restored."""
        where, before = path("Lease", self._namespace, self._name), self._found
        if (found := self._client.find(where)) is None:
            head: Json = {"apiVersion": api_version("Lease"), "kind": "Lease"}
            body = head | {"metadata": {"name": self._name, "annotations": published.annotations()}}
            self._found = self._client.create(path("Lease", self._namespace), body)
            return
        theirs = Published.on(found)
        went_back = before is not None and _version(found) < _version(before)
        if went_back or (theirs and theirs != self.published and _count(theirs) > _count(published)):
            raise Overtaken
        metadata = {"resourceVersion": found["metadata"]["resourceVersion"], "annotations": published.annotations()}
        self._found = self._client.patch(where, {"metadata": metadata})


def _version(lease: Json) -> int:
    return int(lease["metadata"]["resourceVersion"])


def _count(published: Published) -> int:
    return int(published.checkpoint.partition(":")[0])

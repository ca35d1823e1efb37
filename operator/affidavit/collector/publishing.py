"""Writes one source's Observations: the new pages, then the head, and then it deletes the pages that nothing names."""

import logging
import time
from collections.abc import Callable

from affidavit.api import names
from affidavit.api.base import Json
from affidavit.api.observation import CLOCK_SKEW, MAX_PAGES
from affidavit.api.times import parse_time
from affidavit.collector.paging import Inventory, Page, encode
from affidavit.kube.client import ApiError, Client
from affidavit.kube.mirror import Mirror
from affidavit.kube.paths import path

log = logging.getLogger(__name__)

_HEAD_TRIES = 3
_OF_FACTS = "facts-"
_METADATA_ONLY = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"


class Publisher:
    def __init__(
        self, client: Client, namespace: str, system: str, source: str, on_change: Callable[[], object]
    ) -> None:
        self._client = client
        self._namespace = namespace
        self._system = system
        self._source = source
        self._name = names.latest_read(system, source)
        self._labels = {names.SYSTEM: system, names.SOURCE: source}
        self._head: Json | None = None
        self._published: set[str] = set()
        labels = ",".join(f"{label}={value}" for label, value in self._labels.items())
        self.stored = Mirror(client, self._path(), on_change, seconds=300, labels=labels, metadata_only=True)

    @property
    def damaged(self) -> bool:
        """Whether someone has deleted a part of what was last published."""
        return not self._published <= self.stored.names()

    def stamp(self) -> float:
        """The readAt of a read that begins now: after the last one, even if the clock was set back a little."""
        if self._head is None:
            self._head = self._client.find(self._path(self._name))
        return round(max(int(time.time() * 1000) / 1000, self._last_read_at() + 0.001), 3)

    @property
    def last_version(self) -> int | None:
        return self._head["spec"].get("version") if self._head else None

    def publish(self, owner_uid: str, head: Json, items: Inventory, facts: Inventory, *, sweep: bool = True) -> int:
        """`head` is the spec without items, facts and pages. Returns how many pages it wrote."""
        pages: dict[str, tuple[str, Page]] = {}
        parts = (items, "items", "pages", ""), (facts, "facts", "factPages", _OF_FACTS)
        for inventory, field, index, prefix in parts:
            if len(inventory.pages) > MAX_PAGES:
                raise ApiError(413, "TooLarge", f"the inventory needs more than {MAX_PAGES} pages")
            if inventory.inline:
                head = head | {field: [item for page in inventory.pages for item in page.stored_items()]}
            else:
                named = {f"{self._name}.{prefix}{page.digest}": (field, page) for page in inventory.pages}
                head, pages = head | {index: list(named)}, pages | named
        missing = [name for name in pages if not self._intact(name, owner_uid)]
        for name in missing:
            field, page = pages[name]
            self._write_page(self._object(name, owner_uid, {field: page.stored_items()}))
        if self._write_head(self._object(self._name, owner_uid, head)):
            self._published = {self._name, *pages}
            if sweep:
                self._sweep()
        return len(missing)

    def drop_facts(self) -> None:
        """Makes room for pages of items."""
        for name in self.stored.names():
            if name.startswith(f"{self._name}.{_OF_FACTS}"):
                self._delete(name)

    def _sweep(self) -> None:
        for name in self.stored.names() - self._published:
            try:
                self._delete(name)
            except ApiError as error:  # the read is published, and the next one tries again
                log.warning("cannot delete the unused page %s: %s", name, error)
                if error.status not in (403, 422):  # a refusal is about this one alone
                    return

    def _intact(self, name: str, owner_uid: str) -> bool:
        """A page that was edited no longer holds what its name says. One of an earlier system is about to go."""
        metadata = (self.stored.get(name) or {}).get("metadata", {})
        owners = [owner["uid"] for owner in metadata.get("ownerReferences", ())]
        return bool(metadata.get("generation") == 1 and owners == [owner_uid])

    def _write_page(self, page: Json) -> None:
        def create() -> Json:
            # To look for unknown fields and send the items back would take the API server a fifth longer.
            params = {"fieldValidation": "Ignore"}
            return self._client.request("POST", self._path(), encode(page), params=params, accept=_METADATA_ONLY)

        try:
            self.stored.put(create())
        except ApiError as error:
            if error.status != 409:
                raise
            self._delete(page["metadata"]["name"])
            self.stored.put(create())

    def _write_head(self, head: Json) -> bool:
        """False if a later read is there already, as when a collector on a lost node is still running."""
        tries = _HEAD_TRIES
        while self._last_read_at() <= parse_time(head["spec"]["readAt"]):
            try:
                if self._head is None:
                    self._head = self._client.create(self._path(), encode(head))
                else:
                    # Without managedFields, which would name every page a second time.
                    version = self._head["metadata"]["resourceVersion"]
                    metadata = head["metadata"] | {"resourceVersion": version, "managedFields": [{}]}
                    self._head = self._client.replace(self._path(self._name), encode(head | {"metadata": metadata}))
            except ApiError as error:
                tries -= 1
                if error.status not in (404, 409) or not tries:
                    raise
                self._head = self._client.find(self._path(self._name))
            else:
                self.stored.put({"metadata": self._head["metadata"]})
                return True
        return False

    def _last_read_at(self) -> float:
        text = self._head["spec"].get("readAt") if self._head else None
        read_at = parse_time(text) if text else 0.0
        # To follow a clock that once was a year ahead would make every read Stale for a year.
        return read_at if read_at <= time.time() + CLOCK_SKEW else 0.0

    def _delete(self, name: str) -> None:
        try:
            self._client.delete(self._path(name))
        except ApiError as error:
            if error.status != 404:
                raise
        self.stored.drop(name)

    def _object(self, name: str, owner_uid: str, spec: Json) -> Json:
        owner = {"apiVersion": names.API_VERSION, "kind": "ExternalSystem", "name": self._system, "uid": owner_uid}
        return {
            "apiVersion": names.API_VERSION,
            "kind": "Observation",
            "metadata": {"name": name, "labels": self._labels, "ownerReferences": [owner]},
            "spec": {"systemRef": {"name": self._system}, "source": self._source}
            | {field: value for field, value in spec.items() if value not in (None, [])},
        }

    def _path(self, name: str | None = None) -> str:
        return path("Observation", self._namespace, name)

"""The notary's loop. All that it knows comes from the archive, so after any mishap it simply begins again."""

import faulthandler
import logging
import math
import queue
import threading
import time
from contextlib import suppress
from dataclasses import dataclass

from affidavit.archive import signing
from affidavit.archive.contents import Contents
from affidavit.archive.errors import ArchiveError
from affidavit.archive.reading import Archive, undamaged
from affidavit.archive.storage import Storage
from affidavit.contract.archiving import Published
from affidavit.kube.client import ApiError, Client
from affidavit.notary.metrics import Metrics
from affidavit.notary.publishing import Lease
from affidavit.notary.watching import KINDS, Message, Watch, Watcher
from affidavit.notary.witness import Witness
from affidavit.notary.writing import Overtaken, Writer

log = logging.getLogger(__name__)

_GATHER_FOR = 1.0
_RETRY_AFTER = 3.0
_PUBLISH_EVERY = 10.0
_LOG_CHECKPOINT_EVERY = 60.0
_HUNG_AFTER = 900
_INBOX = 128


@dataclass(frozen=True)
class Options:
    archive: str
    key: str
    lease: tuple[str, str]
    namespaces: tuple[str, ...] = ()
    request_namespaces: tuple[str, ...] = ()
    excluded: tuple[str, ...] = ()

    def watches(self) -> list[Watch]:
        asking = (*self.namespaces, *self.request_namespaces) if self.namespaces else (None,)
        of_workspaces = [Watch(kind, scope) for scope in self.namespaces or (None,) for kind in KINDS]
        return list(dict.fromkeys((*of_workspaces, *(Watch("AccessRequest", scope) for scope in asking))))


def run(client: Client, options: Options, metrics: Metrics, stop: threading.Event) -> None:
    while not stop.is_set():
        faulthandler.dump_traceback_later(_HUNG_AFTER, exit=True)
        try:
            _Sitting(client, options, metrics).run(stop)
        except Overtaken:
            log.info("the archive or its Lease was changed from elsewhere, as by a second notary; reading them again")
            stop.wait(_RETRY_AFTER)
        except (ArchiveError, ApiError) as error:
            metrics.failures.inc()
            log.error("%s", error)
            stop.wait(_RETRY_AFTER)


class _Sitting:
    """From reading the archive until the process stops, the key changes, or another notary gets ahead."""

    def __init__(self, client: Client, options: Options, metrics: Metrics) -> None:
        self._options, self._metrics, self._began = options, metrics, time.time()
        self._lease = lease = Lease(client, *options.lease)
        is_new = lease.published is None or lease.published.archive != options.archive
        archive, contents = Archive(Storage(options.archive, create=is_new), {}), Contents()
        last = lease.published if lease.is_about(archive) else None
        for entry in undamaged(archive.walk(archive.summary_before(math.inf))):
            contents.take(entry)
        key, last_file = signing.private_key(options.key), max(archive.firsts, default=None)
        self._writer = Writer(archive.storage, contents, last_file, key, metrics)
        self._kept_until = last.kept_until if last else contents.time or None
        self._witness = Witness(self._writer, options.excluded, self._kept_until)
        # Without its Lease, this may be another cluster, in which the archive's versions mean something else.
        known = last.versions if last else {}
        self._witness.versions = {name: max(at, contents.versions.get(name, 0)) for name, at in known.items()}
        self._inbox: queue.Queue[Message] = queue.Queue(_INBOX)
        versions = self._witness.versions
        self._watchers = [Watcher(client, each, versions.get(each.name), self._inbox) for each in options.watches()]
        self._published: Published | None = None
        self._published_at = self._logged_at = -math.inf
        log.info(
            "keeping %s with key %s, from entry %d", options.archive, self._writer.key_id, contents.last.number + 1
        )

    def run(self, stop: threading.Event) -> None:
        self._writer.begin(time.time())
        try:
            self._keep(stop)  # so that a kill from here on finds a Lease to go on from
            for watcher in self._watchers:
                watcher.start()
            while not stop.is_set() and self._same_key():
                faulthandler.dump_traceback_later(_HUNG_AFTER, exit=True)
                self._gather()
                self._keep(stop)
        finally:
            for watcher in self._watchers:
                watcher.stopped.set()

    def _same_key(self) -> bool:
        """A key that cannot be read, as while it is being replaced, must not cost what waits to be written."""
        with suppress(ArchiveError):
            key = signing.private_key(self._options.key).public_key()
            return not self._writer.flushed or signing.id_of(key) == self._writer.key_id
        return True

    def _gather(self) -> None:
        until = time.monotonic() + _GATHER_FOR
        with suppress(queue.Empty):
            while not self._writer.full and (left := until - time.monotonic()) > 0:
                self._witness.take(self._inbox.get(timeout=left))

    def _keep(self, stop: threading.Event) -> None:
        try:
            self._writer.flush()
            self._publish()
        except (ArchiveError, ApiError) as error:
            if not (isinstance(error, ApiError) and error.status == 409):
                self._metrics.failures.inc()
                log.error("%s", error)
            stop.wait(_RETRY_AFTER if self._writer.full else _GATHER_FOR)

    def _publish(self) -> None:
        last, now, witness = self._writer.contents.last, time.monotonic(), self._witness
        self._metrics.entries.set(last.number)
        heard = (witness.heard_at.get(each, self._kept_until or self._began) for each in self._options.watches())
        new = Published(self._options.archive, str(last), min(heard), dict(witness.versions))
        old = self._published
        is_news = old is None or (old.checkpoint, old.versions.keys()) != (new.checkpoint, new.versions.keys())
        if is_news or now >= self._published_at + _PUBLISH_EVERY:
            self._lease.publish(new)
            self._published, self._published_at = new, now
        if is_news and now >= self._logged_at + _LOG_CHECKPOINT_EVERY:
            log.info("checkpoint %s", last)
            self._logged_at = now

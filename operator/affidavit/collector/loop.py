"""The collector: follows its ExternalSystem, reads when it is time, and publishes what it read."""

import logging
import threading
import time
from concurrent.futures import Future, wait
from pathlib import Path

from affidavit import drivers
from affidavit.api.base import Json
from affidavit.api.system import ExternalSystem, Source
from affidavit.api.times import format_time, parse_duration
from affidavit.collector import schedule
from affidavit.collector.paging import Inventory, Pager
from affidavit.collector.publishing import Publisher
from affidavit.collector.reading import Reads, failure, head_of, stored_coverage
from affidavit.collector.watchdog import Stuck, Watchdog
from affidavit.contract.reading import Reader, Reading, ReadRequest
from affidavit.contract.types import Invalid, Types, declared
from affidavit.kube.client import ApiError, Client
from affidavit.kube.mirror import Mirror
from affidavit.kube.paths import path
from affidavit.kube.volumes import Redactor, read_volume

log = logging.getLogger(__name__)

_REFUSALS = (400, 403, 413, 422, 500)  # what may be said of an inventory, where a small head would still pass
_WATCH_SECONDS = 15  # how long a watch that has gone silent can hide a read request
_TRY_FACTS_AGAIN = 60.0  # or each read would write their pages up to the quota, and delete them again
_TICK = 0.2

_FOLLOW = "list its ExternalSystem"
_LIST = "list its Observations"
_PUBLISH = "publish a read"


class Collector:
    def __init__(
        self,
        client: Client,
        namespace: str,
        system: str,
        source: str,
        credentials_dir: Path,
        reader: Reader | None = None,
    ) -> None:
        self._system_name = system
        self._source_name = source
        self._credentials_dir = credentials_dir
        self._credentials: dict[str, str] = {}
        self._redactor = Redactor()
        self._changed = threading.Event()
        self._stopping = False
        self._watchdog = Watchdog()
        where, own = path("ExternalSystem", namespace), f"metadata.name={system}"
        self._systems = Mirror(client, where, self._on_system, fields=own, seconds=_WATCH_SECONDS)
        self._publisher = Publisher(client, namespace, system, source, self._changed.set)
        self._pager, self._fact_pager = Pager(), Pager()
        self._reads = Reads(reader)
        self._said = ""
        self._facts_refused, self._without_facts_until = "", 0.0

    def redact(self, text: str) -> str:
        return self._redactor(text)

    def stop(self) -> None:
        self._stopping = True
        self._changed.set()

    def run(self) -> None:
        """Raises Stuck. The work is on another thread, so that this one notices if any part of it hangs."""
        mirrors = (self._systems, self._publisher.stored)
        ended: Future[None] = Future()

        def work() -> None:
            try:
                self._loop(mirrors)
                ended.set_result(None)
            except BaseException as error:
                ended.set_exception(error)

        self._watchdog.expect(_FOLLOW)
        self._watchdog.expect(_LIST)
        for mirror in mirrors:
            mirror.start()
        threading.Thread(target=work, name="collect", daemon=True).start()
        try:
            while not wait([ended], _TICK).done:
                if self._publisher.stored.listed.is_set():
                    self._watchdog.done(_LIST)
                self._watchdog.check()
            ended.result()
        finally:
            self.stop()
            for mirror in mirrors:
                mirror.close()

    def _on_system(self) -> None:
        """Called after each list too, even if nothing changed."""
        self._watchdog.expect(_FOLLOW, _WATCH_SECONDS)
        self._changed.set()

    def _loop(self, mirrors: tuple[Mirror, ...]) -> None:
        last: schedule.LastRead | None = None
        began = rest = 0.0
        while True:
            self._changed.wait(rest)
            self._changed.clear()
            if self._stopping:
                return
            assignment = self._assignment() if all(mirror.listed.is_set() for mirror in mirrors) else None
            if assignment is None:
                self._watchdog.done(_PUBLISH)
                rest = threading.TIMEOUT_MAX
                continue
            if last is not None:
                rest = began + schedule.pause(*assignment, last, damaged=self._publisher.damaged) - time.monotonic()
                if rest > 0:
                    continue
            began, rest = time.monotonic(), 0.0
            last = self._collect(*assignment, last.failures if last else 0)
            if self._reads.stuck:
                raise Stuck("the driver has not returned from a read in twice the source's timeout")

    def _assignment(self) -> tuple[ExternalSystem, Source] | None:
        found = self._systems.get(self._system_name)
        system = ExternalSystem.model_validate(found) if found else None
        source = system.spec.source(self._source_name) if system else None
        if system is None or source is None or source.mode != "Poll":
            self._say(logging.WARNING, f"waiting for {self._system_name} to have the polled source {self._source_name}")
            return None
        return system, source

    def _collect(self, system: ExternalSystem, source: Source, failures: int) -> schedule.LastRead:
        began = time.monotonic()
        self._watchdog.keep_expecting(_PUBLISH, parse_duration(source.timeout))
        try:
            read_at = self._publisher.stamp()
            types = declared(system.spec.types)
            try:
                types, reading = self._read(system, source)
                self._publish(system, read_at, types, reading, sweep=reading.target is not None)
            except ApiError as error:
                if error.status not in _REFUSALS or reading.target is None:
                    raise
                reading = failure(types, f"the API server did not take the inventory: {error}")
                self._publish(system, read_at, types, reading, sweep=True)
            except Exception as error:  # a restart would meet it again, and tell nobody
                log.debug("the collector failed", exc_info=True)
                self._pager, self._fact_pager = Pager(), Pager()
                reading = failure(types, f"the collector failed: {type(error).__name__}: {error}")
                self._publish(system, read_at, types, reading, sweep=False)
        except ApiError as error:
            self._say(logging.ERROR, f"cannot publish: {error}")
            return schedule.LastRead(system, time.time(), time.monotonic() - began, failures=min(failures + 1, 3))
        self._watchdog.done(_PUBLISH)
        terminal = frozenset(proposal for proposal, state in reading.executions.items() if state == "Terminal")
        failures = failures + 1 if reading.target is None else 0
        return schedule.LastRead(system, read_at, time.monotonic() - began, terminal, failures)

    def _read(self, system: ExternalSystem, source: Source) -> tuple[Types, Reading]:
        try:
            types = drivers.types_of(system.spec)
        except Invalid as problem:
            types = declared(system.spec.types)
            return types, failure(types, str(problem))
        credentials = read_volume(self._credentials_dir) if source.secret_ref else {}
        if credentials != self._credentials:
            # The driver may still hold a connection made with the old values.
            self._redactor = Redactor(credentials, self._credentials)
            self._credentials = credentials
        folder = self._credentials_dir if source.secret_ref else None
        request = ReadRequest(system.spec, source, credentials, system.status.holds, folder)
        return types, self._reads.read(request, types)

    def _publish(self, system: ExternalSystem, read_at: float, types: Types, reading: Reading, *, sweep: bool) -> None:
        """Pages outlast a read that reached nothing: after a short outage, none has to be written again."""
        inventory = self._pager.cut(reading.items)
        head: Json = {"readAt": format_time(read_at), "observedReadRequest": system.status.read_request}
        head |= head_of(reading, inventory.left_out, types, system.status.holds, self.redact)
        if reading.target is None:  # or an outage would change what claims mean, and end terms on what they drop
            head["version"] = self._publisher.last_version
        written = self._write(system.metadata.uid, head, inventory, reading, sweep=sweep)
        log.debug("published the read of %s, with %d new pages", head["readAt"], written)
        if trouble := next((each for each in head["coverage"] if each["state"] in ("Partial", "Failed")), None):
            cause = trouble.get("message", "no cause given")
            self._say(logging.WARNING, f"coverage of {trouble['type']} is {trouble['state']}: {cause}")
        else:
            self._say(logging.INFO, f"read {len(reading.items)} items from {reading.target}")

    def _write(self, owner_uid: str, head: Json, items: Inventory, reading: Reading, *, sweep: bool) -> int:
        """A term ends on the evidence of items alone, so a quota that has no room for the facts must not stop those."""
        trying = time.monotonic() >= self._without_facts_until
        if trying:
            facts = self._fact_pager.cut(reading.facts)
            head["factCoverage"] = stored_coverage(reading.fact_coverage, facts.left_out, self.redact)
            try:
                return self._publisher.publish(owner_uid, head, items, facts, sweep=sweep)
            except ApiError as error:
                # Most errors of 500 pass. Without facts meanwhile, the impossible would be proposed.
                passing = error.status == 500 and "large" not in str(error)
                if error.status not in _REFUSALS or passing or not facts.pages:
                    raise
                self._facts_refused = f"the API server did not take the facts: {error}"
            self._publisher.drop_facts()
        lost = failure(sorted({each.type for each in reading.fact_coverage}), self._facts_refused)
        head["factCoverage"] = stored_coverage(lost.coverage, (), self.redact)
        written = self._publisher.publish(owner_uid, head, items, Inventory(), sweep=sweep)
        if trying:  # only now is it known that the facts were to blame
            log.warning("%s", self._facts_refused)
            self._without_facts_until = time.monotonic() + _TRY_FACTS_AGAIN
        return written

    def _say(self, level: int, message: str) -> None:
        """Logs only what is news."""
        if message != self._said:
            log.log(level, "%s", message)
            self._said = message

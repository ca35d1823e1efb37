"""One read of a source, and the head that tells of it. Whatever goes wrong becomes Failed coverage."""

import logging
import threading
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future, wait

from affidavit import drivers
from affidavit.api.base import Json, clip
from affidavit.api.observation import Coverage, Meaning
from affidavit.api.system import Hold
from affidavit.api.times import parse_duration
from affidavit.contract.oddities import as_text, with_left_out
from affidavit.contract.reading import Reader, Reading, ReadRequest
from affidavit.contract.types import Types

log = logging.getLogger(__name__)

GRACE = 1.0  # a driver that minds the timeout has the better message, and the scopes that it did read


def failure(types: Collection[str], message: str) -> Reading:
    """Failed coverage of everything. The message is cut to size only once it has been redacted."""
    # A spec that is wrong may give no types, and its message still needs a place.
    failed = (Coverage.model_construct(type=name, state="Failed", message=message) for name in types or ["unknown"])
    return Reading(None, list(failed))


class Reads:
    """Calls a driver on a thread of its own, since one that hangs cannot be interrupted."""

    def __init__(self, reader: Reader | None = None) -> None:
        self._reader = reader
        self._running: Future[Reading] | None = None
        self.stuck = False
        """A driver has not returned in twice its time. Only a new process ends it."""

    def read(self, request: ReadRequest, types: Types) -> Reading:
        source = request.source
        if source.secret_ref and not request.credentials:
            lacking = f"the Secret {source.secret_ref.name} is missing or empty"
            return failure(types, f"{lacking}; a new one takes a minute or two to arrive")
        allowed = parse_duration(source.timeout) + GRACE
        late = failure(types, f"the read did not end within the source's timeout of {source.timeout}")
        # A second read beside a late one would share the driver's connections with it.
        if self._running and not wait([self._running], allowed).done:
            self.stuck = True
            return late
        running = self._running = Future()
        threading.Thread(target=self._call, args=(request, running), name="read", daemon=True).start()
        if not wait([running], allowed).done:
            return late
        self._running = None
        if error := running.exception():
            log.debug("the driver failed", exc_info=error)
            return failure(types, str(error) or type(error).__name__)
        return running.result()

    def _call(self, request: ReadRequest, result: Future[Reading]) -> None:
        try:
            reader = self._reader or drivers.reader("exec" if request.source.command else request.system.driver)
            result.set_result(reader(request))
        except Exception as error:
            result.set_exception(error)


def head_of(
    reading: Reading, left_out: Sequence[Coverage], types: Types, holds: Sequence[Hold], redact: Callable[[str], str]
) -> Json:
    """What an Observation says of a read, apart from its time and its items."""
    meanings = reading.meanings
    if meanings is None:
        meanings = [
            Meaning(type=kind.name, field=field.name, meaning=field.meaning)
            for kind in types.values()
            for field in kind.fields.values()
            if field.meaning
        ]
    return {
        "target": reading.target,
        **({"login": reading.login} if reading.login else {}),
        **({} if reading.version is None else {"version": reading.version}),
        "meanings": [meaning.dump() for meaning in meanings],
        "coverage": stored_coverage(reading.coverage, left_out, redact),
        "executions": [
            {"proposal": hold.proposal, "state": reading.executions.get(hold.proposal, "Unknown")} for hold in holds
        ],
    }


def stored_coverage(
    coverage: Sequence[Coverage], left_out: Sequence[Coverage], redact: Callable[[str], str]
) -> list[Json]:
    return [
        each.dump() | ({"message": clip(as_text(redact(each.message)))} if each.message else {})
        for each in with_left_out(coverage, left_out)
    ]

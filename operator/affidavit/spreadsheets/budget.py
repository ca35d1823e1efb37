"""Limits on the time and memory of a template. Jinja's sandbox has none, and any operator or filter can use both up."""

import resource
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

SECONDS = 1.0
MEMORY = 128 << 20


class PastBudget(Exception):
    pass


@contextmanager
def budget() -> Iterator[None]:
    """Raises PastBudget. It counts the processor's time, so a busy machine refuses no more than an idle one."""
    try:
        with _time(), _memory():
            yield
    except MemoryError:
        raise PastBudget(f"it needs more than {MEMORY >> 20} MiB of memory") from None


@contextmanager
def _time() -> Iterator[None]:
    def interrupt(*_: object) -> None:
        raise PastBudget(f"it takes more than {SECONDS:.0f} s")

    if threading.current_thread() is not threading.main_thread():  # only that one gets signals
        yield
        return
    before = signal.signal(signal.SIGPROF, interrupt)
    signal.setitimer(signal.ITIMER_PROF, SECONDS, 0.05)  # again, since Jinja's optimiser swallows exceptions
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, before)


@contextmanager
def _memory() -> Iterator[None]:
    sizes = Path("/proc/self/statm")
    if not sizes.exists():  # only Linux enforces the limit
        yield
        return
    soft, hard = resource.getrlimit(resource.RLIMIT_AS)
    limit = int(sizes.read_text().split()[0]) * resource.getpagesize() + MEMORY
    resource.setrlimit(resource.RLIMIT_AS, (limit if soft == resource.RLIM_INFINITY else min(limit, soft), hard))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, (soft, hard))

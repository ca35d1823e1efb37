"""The notary's metrics."""

from prometheus_client import CollectorRegistry, Counter, Gauge, ProcessCollector

GAPS = ("NotWatching", "DeletedUnkept", "Unreadable", "NoRead")


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.entries = Gauge("affidavit_archive_entries", "Entries in the archive.", registry=registry)
        self.failures = Counter(
            "affidavit_archive_failures", "Times that the notary could not go on.", registry=registry
        )
        self.gaps = Counter("affidavit_archive_gaps", "Gaps that the notary recorded.", ("reason",), registry=registry)
        for reason in GAPS:  # the series begin at zero, or Prometheus would not see their first rise
            self.gaps.labels(reason)

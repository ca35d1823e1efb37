"""The entries that Observations call for. A page is kept once, and a read that shows nothing new is a few words."""

import zlib
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import orjson

from affidavit.api.base import Json
from affidavit.api.observation import CLOCK_SKEW
from affidavit.api.policy import EvidenceSpec
from affidavit.api.system import Source
from affidavit.api.times import parse_duration, parse_time
from affidavit.archive.contents import Contents, KeptSource
from affidavit.archive.entries import digest, pack
from affidavit.core.model.evidence import max_age
from affidavit.notary.drafts import Draft, gap

_PAGE_ITEMS = 1000
_PARTS = ("items", "facts")
_LINKS = ("pages", "factPages")
_NOT_SHOWN = (*_PARTS, *_LINKS, "readAt", "observedReadRequest", "executions")


class _Observation(NamedTuple):
    head: Json | None
    pages: dict[str, str]
    """Its items and facts by digest, packed: as they come, a million would take a gigabyte."""


class Inventories:
    def __init__(self, contents: Contents) -> None:
        self._contents = contents
        self._observed: defaultdict[str, dict[str, _Observation]] = defaultdict(dict)
        """By source and name. A head counts only with pages of its own source."""

    def forget(self, namespace: str | None) -> None:
        for source in [each for each in self._observed if namespace in (None, each.partition("/")[0])]:
            del self._observed[source]

    def of_observation(self, raw: Json, now: float, *, deleted: bool) -> Iterator[Draft]:
        meta, spec = raw["metadata"], raw["spec"]
        source = f"{meta['namespace']}/{spec['systemRef']['name']}/{spec['source']}"
        observed = self._observed[source]
        if deleted:
            observed.pop(meta["name"], None)
            return
        pages = {digest(page): pack(page) for part in _PARTS for page in _pages(part, spec.get(part) or [])}
        # One from the future is no evidence, and would keep the reads that follow it from being kept.
        counts = "readAt" in spec and parse_time(spec["readAt"]) <= now + CLOCK_SKEW
        observed[meta["name"]] = _Observation({k: spec[k] for k in spec if k not in _PARTS} if counts else None, pages)
        heads = ((name, each.head) for name, each in observed.items() if each.head)
        for name, head in sorted(heads, key=lambda each: parse_time(each[1]["readAt"])):
            named = [name, *(each for link in _LINKS for each in head.get(link) or ())]
            if all(each in observed for each in named):
                yield from self._of_read(
                    source, head, {k: v for each in named for k, v in observed[each].pages.items()}
                )

    def _of_read(self, source: str, head: Json, pages: dict[str, str]) -> Iterator[Draft]:
        kept, namespace = self._contents.sources.get(source) or KeptSource(), source.partition("/")[0]
        began, before = parse_time(head["readAt"]), parse_time(kept.read_at) if kept.read_at else None
        if before is not None and began <= before:
            return
        shown = {name: value for name, value in head.items() if name not in _NOT_SHOWN}
        whole, fresh_for = digest([shown, sorted(pages)]), self._max_age(source)
        for name in sorted(pages.keys() - kept.pages.keys()):
            yield Draft("page", namespace, pages[name], {"source": source, "digest": name})
        if before is not None and began > before + fresh_for:
            message = "no read of this source is kept that was fresh then"
            yield gap("NoRead", namespace, source.partition("/")[2], message, before + fresh_for, began)
        if whole != kept.digest:
            numbers = sorted(self._contents.sources[source].pages[name] for name in pages)
            body = {"readAt": head["readAt"], "head": pack(shown), "pages": numbers}
            yield Draft("read", namespace, body, {"source": source, "digest": whole})
        elif before is not None and began >= before + fresh_for / 2:  # so that every moment has a fresh read
            yield Draft("read", namespace, {"readAt": head["readAt"], "sameAs": kept.shown_in}, {"source": source})

    def _max_age(self, source: str) -> float:
        namespace, system, name = source.split("/")
        policies = (each["spec"] for each in self._contents.states("ChangePolicy", namespace))
        evidence = (EvidenceSpec(**each["evidence"]) for each in policies if each["systemRef"]["name"] == system)
        systems = (
            each for each in self._contents.states("ExternalSystem", namespace) if each["metadata"]["name"] == system
        )
        declared = (each for found in systems for each in found["spec"]["sources"] if each["name"] == name)
        return parse_duration(max_age(Source(**next(declared, {"name": name})), evidence))


def _pages(part: str, entries: list[Json]) -> Iterator[Json]:
    """A source that pushes all in one Observation, in any order, still changes one page when one item changes."""
    count = 1 << (len(entries) // _PAGE_ITEMS).bit_length()
    pages: defaultdict[int, list[tuple[bytes, Json]]] = defaultdict(list)
    for entry in entries:
        key = orjson.dumps([entry["type"], entry["id"]], option=orjson.OPT_SORT_KEYS)
        pages[zlib.crc32(key) % count].append((key, entry))
    return ({part: [entry for _, entry in sorted(page, key=lambda each: each[0])]} for page in pages.values())

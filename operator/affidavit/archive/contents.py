"""What an archive says of the cluster after some entry. The notary goes on from it, and questions are put to it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import orjson

from affidavit.api.base import Json
from affidavit.archive.entries import NO_PREVIOUS, REPORTED, Checkpoint, Entry, pack, unpack


@dataclass
class KeptObject:
    uid: str
    settled: bool = True
    """No further event is expected of it."""
    events: list[str] = field(default_factory=list)
    """The ids of those that are kept."""
    state: str | None = None
    """The object as last kept, in JSON: as text it takes a tenth of the memory."""


@dataclass
class KeptSource:
    read_at: str | None = None
    digest: str = ""
    """Of all that its last read showed."""
    shown_in: int = 0
    """The number of the entry that has that."""
    pages: dict[str, int] = field(default_factory=dict)
    """By digest, the numbers of the entries that hold its pages."""


@dataclass
class Contents:
    last: Checkpoint = field(default=Checkpoint(0, NO_PREVIOUS))
    time: float = 0.0
    summary: int = 0
    key_ids: list[str] = field(default_factory=list)
    reported: dict[str, int] = field(default_factory=dict)
    """How many events and gaps there are, by namespace."""
    versions: dict[str, int] = field(default_factory=dict)
    """How far each watch has come."""
    objects: dict[str, KeptObject] = field(default_factory=dict)
    """Those that exist, by KIND/NAMESPACE/NAME."""
    sources: dict[str, KeptSource] = field(default_factory=dict)
    """By NAMESPACE/SYSTEM/SOURCE."""
    _names: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """Those of `objects`, by KIND/NAMESPACE."""

    def take(self, entry: Entry) -> None:
        fields = entry.fields
        if entry.kind == "summary" and not self.last.number:
            self._load(unpack(entry.body))
        self.last, self.time, self.summary = entry.checkpoint, entry.time, fields["summary"]
        if entry.key_id not in self.key_ids:
            self.key_ids.append(entry.key_id)
        if entry.kind in REPORTED:
            self.reported[entry.namespace] = fields["sequence"]
        if "watch" in fields:
            self.versions[fields["watch"]] = fields["version"]
        if "about" in fields:
            self._of_object(entry, fields["about"])
        elif "source" in fields:
            self._of_source(entry, self.sources.setdefault(fields["source"], KeptSource()))

    def _of_object(self, entry: Entry, about: Json) -> None:
        names = self._names[about["name"].rpartition("/")[0]]
        if entry.kind == "removed":
            names.remove(about["name"])
            del self.objects[about["name"]]
            kind, _, system = about["name"].partition("/")
            if kind == "ExternalSystem":
                self.sources = {name: each for name, each in self.sources.items() if not name.startswith(f"{system}/")}
            return
        names.add(about["name"])
        kept = self.objects.setdefault(about["name"], KeptObject(about["uid"]))
        kept.uid, kept.settled = about["uid"], about["settled"]
        if entry.kind == "object":
            kept.state = as_text(entry.body)
        else:
            kept.events.append(entry.body["id"])

    def _of_source(self, entry: Entry, kept: KeptSource) -> None:
        if entry.kind == "page":
            kept.pages[entry.fields["digest"]] = entry.number
            return
        kept.read_at = entry.body["readAt"]
        if "head" in entry.body:
            used = set(entry.body["pages"])
            kept.digest, kept.shown_in = entry.fields["digest"], entry.number
            kept.pages = {digest: number for digest, number in kept.pages.items() if number in used}

    def states(self, kind: str, namespace: str) -> Iterator[Json]:
        named = self._names.get(f"{kind}/{namespace}", ())
        return (orjson.loads(state) for name in named if (state := self.objects[name].state))

    def summarised(self) -> str:
        return pack({name: getattr(self, name) for name in ("key_ids", "reported", "versions", "objects", "sources")})

    def _load(self, found: Json) -> None:
        self.key_ids, self.reported, self.versions = found["key_ids"], found["reported"], found["versions"]
        self.objects = {name: KeptObject(**each) for name, each in found["objects"].items()}
        self.sources = {name: KeptSource(**each) for name, each in found["sources"].items()}
        for name in self.objects:
            self._names[name.rpartition("/")[0]].add(name)


def as_text(state: Json) -> str:
    return orjson.dumps(state, option=orjson.OPT_SORT_KEYS).decode()

"""How things stood at a time in the past, and what happened in a period."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from affidavit.api.base import Json
from affidavit.api.times import format_time, parse_time
from affidavit.archive.contents import Contents, KeptSource
from affidavit.archive.entries import Entry, unpack
from affidavit.archive.errors import ArchiveError, Damage
from affidavit.archive.reading import Archive, undamaged
from affidavit.archive.signing import PublicKeys
from affidavit.archive.storage import Storage
from affidavit.contract.access import Gap
from affidavit.contract.suggesting import suggestion
from affidavit.report.account import Account
from affidavit.report.ledger import Ledger, Unkept
from affidavit.service.access.questions import Snapshot
from affidavit.service.archive.bundles import Bundle, Question
from affidavit.service.cluster import system_of
from affidavit.service.report import add_streams

_KINDS = ("ExternalSystem", "ChangePolicy", "DesiredState", "Proposal")
_LOOK_AHEAD = 300.0
"""A read is kept only once it has ended, and a gap once the notary is back."""


@dataclass
class _Then:
    contents: Contents = field(default_factory=Contents)
    goes_on: bool = False
    """The archive has a later entry."""
    unkept: list[tuple[str, Unkept]] = field(default_factory=list)
    """With their namespaces."""
    next_changed: dict[str, str] = field(default_factory=dict)
    """By source: when a later read began that showed something else."""


def opened(url: str, keys: PublicKeys) -> Archive:
    if Bundle.at(url, keys):
        raise ArchiveError(f"{url} is a bundle, which has only what a report needs: give the archive")
    if not (archive := Archive(Storage(url), keys)).firsts:
        raise ArchiveError(f"there is no archive at {url}")
    return archive


def report(url: str, keys: PublicKeys, question: Question, paths: Sequence[str]) -> Account:
    ledger = Ledger()
    ledger.take_archive((Bundle.at(url, keys) or opened(url, keys)).walk(), question.namespace)
    add_streams(ledger, paths, question.namespace)
    return question.put_to(ledger)


def snapshot(archive: Archive, namespace: str | None, system: str, moment: float) -> Snapshot:
    try:
        return _snapshot(archive, namespace, system, moment)
    except (ValueError, LookupError, TypeError, OSError) as error:  # only a key rules out a payload that was changed
        raise Damage(f"an entry cannot be read ({error!r:.100}): affidavit verify names it") from None


def _snapshot(archive: Archive, namespace: str | None, system: str, moment: float) -> Snapshot:
    then = _at(archive, moment)
    if (place := _namespace_of(then.contents, namespace, system)) is None:
        latest = _at(archive, float("inf")).contents
        if (place := _namespace_of(latest, namespace, system)) is None:
            known = (name.rpartition("/")[2] for name in latest.objects if name.startswith("ExternalSystem/"))
            where = f" in namespace {namespace}" if namespace else ""
            raise ArchiveError(f"the archive has no ExternalSystem {system}{where} then{suggestion(system, known)}")
        text = (
            f"the archive has no read from before {format_time(moment)}; it begins at {archive.entry(1).fields['time']}"
        )
        systems = [_stored(each) for each in latest.states("ExternalSystem", place)]
        return Snapshot(place, system, systems, moment, gaps=[Gap("NoEvidence", text)])
    objects = [each for kind in _KINDS for each in then.contents.states(kind, place) if system_of(each) == system]
    sources = {name: each for name, each in then.contents.sources.items() if name.startswith(f"{place}/{system}/")}
    objects += [each for name, kept in sources.items() if kept.read_at for each in _observations(archive, name, kept)]
    unwatched = (each for where, each in then.unkept if where in ("", place) and each.about == "Observation")
    gaps = [
        Gap("NotWatching", f"the notary was not watching from {format_time(each.since)} to {format_time(each.until)}")
        for each in unwatched
        if each.since < moment < each.until
    ]
    notes = [f"this is how it stood at {format_time(moment)}, by the archive; ages count from then"]
    if not then.goes_on:
        notes.append(f"the archive has nothing after {format_time(then.contents.time)}, so a later read may be to come")
    notes += [
        f"the next read of source {name.rpartition('/')[2]}, at {at}, shows a change somewhere in the system"
        for name, at in then.next_changed.items()
        if name in sources
    ]
    return Snapshot(place, system, list(map(_stored, objects)), moment, gaps=gaps, notes=notes)


def _at(archive: Archive, moment: float) -> _Then:
    then, until = _Then(), None
    for entry in undamaged(archive.walk(archive.summary_before(moment))):
        if entry.time <= moment:
            then.contents.take(entry)
        elif entry.time > (until := until or entry.time + _LOOK_AHEAD):
            break
        else:
            _of_later(then, entry, moment)
    return then


def _of_later(then: _Then, entry: Entry, moment: float) -> None:
    then.goes_on = True
    if entry.kind == "read" and parse_time(entry.body["readAt"]) <= moment:
        then.contents.take(entry)
    elif entry.kind == "read" and "head" in entry.body:
        then.next_changed.setdefault(entry.fields["source"], entry.body["readAt"])
    elif entry.kind == "gap":
        then.unkept.append((entry.namespace, Unkept.of(entry)))


def _namespace_of(contents: Contents, namespace: str | None, system: str) -> str | None:
    names = (name.split("/") for name in contents.objects if name.startswith("ExternalSystem/"))
    found = sorted(where for _, where, name in names if name == system and namespace in (None, where))
    if len(found) > 1:
        raise ArchiveError(f"there is a system {system} in each of {', '.join(found)}: choose one with -n")
    return found[0] if found else None


def _observations(archive: Archive, source: str, kept: KeptSource) -> Iterator[Json]:
    """As the source wrote them, but for their names."""
    namespace, _, name = source.split("/")
    body = archive.entry(kept.shown_in).body
    head = unpack(body["head"])
    specs = {f"{name}.{number}": unpack(archive.entry(number).body) for number in body["pages"]}
    specs[name] = head | {"readAt": kept.read_at, "pages": list(specs)}
    for label, spec in specs.items():
        metadata = {"name": label, "namespace": namespace, "uid": label}
        yield {
            "kind": "Observation",
            "metadata": metadata,
            "spec": spec | {k: head[k] for k in ("systemRef", "source")},
        }


def _stored(state: Json) -> Json:
    return state | {"metadata": state["metadata"] | {"resourceVersion": "1"}}

"""Whether an archive or a bundle is as the notary wrote it."""

from collections import Counter
from dataclasses import dataclass, field

from affidavit.archive.entries import Checkpoint, Entry
from affidavit.archive.errors import Damage
from affidavit.archive.reading import Archive, undamaged
from affidavit.archive.signing import PublicKeys
from affidavit.archive.storage import Storage
from affidavit.service.archive.bundles import Bundle


@dataclass
class Verified:
    is_bundle: bool
    first: Entry
    last: Entry
    by_key: Counter[str] = field(default_factory=Counter)
    gaps: Counter[str] = field(default_factory=Counter)
    """Those that the notary recorded, by reason. They are no damage."""
    namespaces: set[str] = field(default_factory=set)


def verify(url: str, keys: PublicKeys, checkpoint: Checkpoint | None) -> Verified:
    """Raises Damage at the first thing that is wrong, and ArchiveError if that cannot be told."""
    source = Bundle.at(url, keys) or Archive(Storage(url), keys, whole=True)
    found, reached = None, False
    for entry in undamaged(source.walk()):
        found = found or Verified(isinstance(source, Bundle), entry, entry)
        found.last = entry
        found.by_key[entry.key_id] += 1
        found.namespaces.add(entry.namespace)
        if entry.kind == "gap":
            found.gaps[entry.body["reason"]] += 1
        if checkpoint and entry.number == checkpoint.number:
            reached = True
            if entry.hash != checkpoint.hash:
                raise Damage(f"entry {entry.number}: it is not the checkpoint's, so this is another archive or a fork")
    if found is None:
        raise Damage(f"entry 1: removed, or {url} is no archive. It has no entries")
    if checkpoint and not reached:
        if found.last.number > checkpoint.number:
            raise Damage(f"entry {checkpoint.number}: the checkpoint's entry is not in the bundle")
        raise Damage(
            f"entry {found.last.number + 1}: removed. The end is cut off: the checkpoint counts {checkpoint.number}"
        )
    if isinstance(source, Bundle):
        source.check_reports()
    elif source.other_files:
        raise Damage(f"{source.other_files[0]}: no notary wrote this file, and no signature covers it")
    return found

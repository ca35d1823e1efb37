"""What the notary publishes on its Lease: the checkpoint for auditors, and how far it has come for retention."""

import json
from collections.abc import Mapping
from typing import NamedTuple

from affidavit.api import names
from affidavit.api.base import Json
from affidavit.api.times import format_time, parse_time

CHECKPOINT = f"{names.GROUP}/checkpoint"
_ARCHIVE = f"{names.GROUP}/archive"
_KEPT_UNTIL = f"{names.GROUP}/kept-until"
_VERSIONS = f"{names.GROUP}/kept-versions"


class Published(NamedTuple):
    archive: str
    checkpoint: str
    kept_until: float
    versions: Mapping[str, int]
    """By watch: all up to this resourceVersion is in the archive."""

    @staticmethod
    def on(lease: Json) -> "Published | None":
        found = lease["metadata"].get("annotations") or {}
        try:
            versions = {watch: int(version) for watch, version in json.loads(found[_VERSIONS]).items()}
            return Published(found[_ARCHIVE], found[CHECKPOINT], parse_time(found[_KEPT_UNTIL]), versions)
        except (KeyError, ValueError, TypeError, AttributeError):
            return None

    def annotations(self) -> dict[str, str]:
        progress = {_KEPT_UNTIL: format_time(self.kept_until), _VERSIONS: json.dumps(self.versions)}
        return {_ARCHIVE: self.archive, CHECKPOINT: self.checkpoint} | progress


def watch_name(kind: str, namespace: str | None) -> str:
    return f"{kind}/{namespace}" if namespace else kind


def is_kept(versions: Mapping[str, int], kind: str, namespace: str, version: str) -> bool:
    return any(versions.get(watch_name(kind, scope), 0) >= int(version) for scope in (None, namespace))

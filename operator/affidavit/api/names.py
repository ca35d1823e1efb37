"""The names that other programs rely on: the API group, labels, annotations and finalizers."""

import hashlib
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache

GROUP = "affidavit.dev"
VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"

# Labels
SYSTEM = f"{GROUP}/system"
POLICY = f"{GROUP}/policy"
DESIRED_STATE = f"{GROUP}/desired-state"
SOURCE = f"{GROUP}/source"
PROPOSAL = f"{GROUP}/proposal"
OFFER = f"{GROUP}/offer"
MADE_BY = f"{GROUP}/made-by"  # on an AccessRequest that may be tidied away once it has ended
CANARY = f"{GROUP}/canary"

# Annotations that people write
REQUESTED_BY = f"{GROUP}/requested-by"
APPROVED_BY = f"{GROUP}/approved-by"
DENIED_BY = f"{GROUP}/denied-by"
RELEASED_BY = f"{GROUP}/released-by"
WRITTEN_OFF_BY = f"{GROUP}/written-off-by"
RETARGETED_BY = f"{GROUP}/retargeted-by"
RETARGET_TO = f"{GROUP}/retarget-to"
COMMENT = f"{GROUP}/comment"
READ_REQUESTED_AT = f"{GROUP}/read-requested-at"

# Annotations that the operator writes
RECORD = f"{GROUP}/record"
FIRST_UID = f"{GROUP}/first-uid"
DERIVED_AT = f"{GROUP}/derived-at"
POD_UID = f"{GROUP}/pod-uid"
START_BY = f"{GROUP}/start-by"
REPORT_BYTES = f"{GROUP}/report-bytes"
MEMBERS = f"{GROUP}/members"
COMMITTED_MEMBERS = f"{GROUP}/committed-members"

FINALIZER = f"{GROUP}/open-work"
RUNNER_GATE = f"{GROUP}/runner"  # both the scheduling gate and the finalizer of a runner's pod


@lru_cache(4096)
def child_name(stem: str, *distinct: str, limit: int = 63) -> str:
    """A DNS label that begins like `stem`. The hash keeps children apart where the cut stems are equal."""
    digest = hashlib.sha256("\0".join((stem, *distinct)).encode()).hexdigest()[:10]
    cut = re.sub(r"[^a-z0-9]+", "-", stem.lower())[: limit - len(digest) - 1].strip("-")
    return f"{cut}-{digest}" if cut else digest


def among(name: str, globs: Iterable[str]) -> bool:
    return any(fnmatchcase(name, glob) for glob in globs)


def latest_read(system: str, source: str) -> str:
    """The Observation that a collector keeps up to date."""
    return f"{system}.{source}"


def source_account(system: str, source: str) -> str:
    """The ServiceAccount that may report as this source."""
    return f"affidavit.{system}.{source}"

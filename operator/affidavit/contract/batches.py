"""The runner's input and report in format 2, which only Affidavit's own runner gets.

A runner that knows format 1 alone ignores unknown fields, and would revoke ahead of a `notBefore`. It refuses this.
"""

import base64
import zlib
from collections.abc import Sequence
from typing import Literal

from pydantic import ConfigDict, TypeAdapter

from affidavit.api.base import Model
from affidavit.contract.running import Frozen, Report

ENV_COMMITTED_MEMBERS = "AFFIDAVIT_COMMITTED_MEMBERS"  # the operator's stamp: positions, such as "0-2,7"

_MAX_INFLATED = 1 << 20
_REPORTS = TypeAdapter(list[Report | None], config=ConfigDict(defer_build=True))


class Batch(Model):
    format: Literal[2]
    members: list[Frozen]
    """It is fixed before their authority is last checked, so only those in the pod's stamp run."""


class BatchReport(Model):
    """What the runner of several members reports. That of one member writes its Report as it is."""

    format: Literal[2]
    members: str
    """A Report or null for each, as zlib-compressed JSON in base64. Where there is none, nothing is known."""

    @staticmethod
    def of(reports: Sequence[Report | None]) -> "BatchReport":
        text = _REPORTS.dump_json(list(reports), by_alias=True, exclude_defaults=True)
        return BatchReport(format=2, members=base64.b64encode(zlib.compress(text, 9)).decode())

    def reports(self) -> list[Report | None]:
        """Raises ValueError for what is garbled."""
        try:
            text = zlib.decompressobj().decompress(base64.b64decode(self.members), _MAX_INFLATED)
        except zlib.error as error:
            raise ValueError(f"the report is garbled: {error}") from None
        return _REPORTS.validate_json(text)

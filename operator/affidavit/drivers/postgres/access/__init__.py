"""The driver's Analyst. It works from evidence alone, and never connects."""

from affidavit.drivers.postgres.access.opening import may_open, opens
from affidavit.drivers.postgres.access.questions import what_can, who_can

__all__ = ["may_open", "opens", "what_can", "who_can"]

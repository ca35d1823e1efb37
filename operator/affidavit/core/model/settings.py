"""What the deployment decides, and the core only obeys."""

from collections.abc import Callable
from dataclasses import dataclass

from affidavit.api.policy import Mode
from affidavit.api.system import SystemSpec
from affidavit.contract.types import Types
from affidavit.core.model.sandbox import Images


@dataclass(frozen=True)
class Settings:
    types_of: Callable[[SystemSpec], Types]
    """The driver's types for a system. Raises Invalid."""
    images: Images
    max_mode: Mode = "Auto"
    keep_proposals: int = 100
    keep_proposals_for: float = 7 * 24 * 3600
    restoring: bool = False
    """The chart lists `restorers`, so records may still be coming back from a backup."""
    webhooks: tuple[str, ...] | None = ()
    """The names that a policy's `notify` may give. None for a command that cannot know them."""

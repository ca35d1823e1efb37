"""How an operator is set up."""

import fnmatch
from dataclasses import dataclass, field

from affidavit.core.model.settings import Settings


@dataclass(frozen=True)
class Webhook:
    format: str
    url: str = field(repr=False)
    """A secret: whoever knows it can post as the operator."""
    reasons: tuple[str, ...]


@dataclass(frozen=True)
class Options:
    settings: Settings
    identity: str
    lease_namespace: str
    lease_name: str
    host: str
    port: int
    namespaces: tuple[str, ...] = ()
    """Empty means all."""
    excluded: tuple[str, ...] = ()
    webhook: Webhook | None = None
    stall_timeout: float = 60.0
    """How long it may go without progress before it exits."""

    def scope_of(self, namespace: str) -> str | None:
        """What the watches that cover a namespace are limited to."""
        return namespace if self.namespaces else None

    def serves(self, namespace: str) -> bool:
        return not any(fnmatch.fnmatchcase(namespace, glob) for glob in self.excluded)

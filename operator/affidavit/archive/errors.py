"""How work on an archive fails. Each message is written for the person."""


class ArchiveError(Exception):
    """The archive or a key cannot be used."""


class Damage(ArchiveError):
    """The archive is not as the notary wrote it."""

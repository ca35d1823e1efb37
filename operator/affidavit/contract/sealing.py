"""Secrets that only their requester can open, in the age format."""

import re

from affidavit.api.origin import A_RECIPIENT, MAX_SEALED

_ARMOUR = re.compile(r"-----BEGIN (AGE ENCRYPTED FILE-----)\n(?:[A-Za-z0-9+/=]{1,64}\n)+-----END \1\n?")
_HEADER = "YWdlLWVuY3J5cHRpb24ub3Jn"  # age-encryption.org, in base64


def seal(secret: str, recipient: str) -> str:
    """Raises ValueError for a malformed recipient, or a secret too long for a runner's report."""
    from pyrage import RecipientError, encrypt, x25519

    try:
        key = x25519.Recipient.from_str(recipient)
    except RecipientError:
        raise ValueError(f"must be {A_RECIPIENT}") from None
    sealed: str = encrypt(secret.encode(), [key], armored=True).decode()
    if len(sealed) > MAX_SEALED:
        raise ValueError(f"the secret is too long: sealed, it has {len(sealed):,} of at most {MAX_SEALED:,} characters")
    return sealed


def is_sealed(text: str) -> bool:
    """A script that forgot to seal its secret must not get it copied into a status."""
    return len(text) <= MAX_SEALED and bool(_ARMOUR.fullmatch(text)) and text.splitlines()[1].startswith(_HEADER)

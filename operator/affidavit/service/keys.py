"""The requester's private key. It is made on this machine, and never leaves it."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from pyrage import DecryptError, IdentityError, decrypt, x25519

from affidavit.service.errors import ServiceError


def key_file() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "affidavit", "key.txt")


def recipient() -> str:
    """The public key. The first call makes the pair."""
    if not key_file().exists():
        _make(key_file())
    return str(_identities()[0].to_public())


def unseal(sealed: str, request: str) -> str:
    try:
        return decrypt(sealed.encode(), _identities() if key_file().exists() else []).decode()
    except (DecryptError, UnicodeDecodeError):
        raise ServiceError(
            f"no key in {key_file()} opens the secret of {request}. Use the machine that asked for it; "
            f"or, if that key is lost, run `affidavit withdraw {request}` and ask again"
        ) from None


def _make(file: Path) -> None:
    """A link does not replace a key that another command has made meanwhile, and may have used."""
    try:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=file.parent) as draft, suppress(FileExistsError):
            print(x25519.Identity.generate(), file=draft, flush=True)
            os.link(draft.name, file)
    except OSError as error:
        raise ServiceError(f"cannot keep a key in {file}: {error.strerror}; set XDG_CONFIG_HOME") from None


def _identities() -> list[x25519.Identity]:
    """The file is as `age-keygen` writes it: a key on each line, and comments."""
    try:
        lines = filter(None, (line.partition("#")[0].strip() for line in key_file().read_text().splitlines()))
        if found := [x25519.Identity.from_str(line) for line in lines]:
            return found
    except OSError as error:
        raise ServiceError(f"cannot read {key_file()}: {error.strerror}") from None
    except (IdentityError, UnicodeDecodeError):
        pass
    raise ServiceError(f"{key_file()} is not a file of age keys; move it away, and a new key is made")

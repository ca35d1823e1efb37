"""Ed25519 keys in PEM, and DSSE envelopes of one line each."""

import hashlib
import re
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import orjson
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from affidavit.archive.errors import ArchiveError

PublicKeys = Mapping[str, Ed25519PublicKey]
"""By their ids."""

PAYLOAD_TYPE = b"application/vnd.affidavit.entry.v1+json"
_PEM = re.compile(rb"-----BEGIN [A-Z ]+-----.*?-----END [A-Z ]+-----", re.DOTALL)
_MAX_KEY_FILE = 64 * 1024


class Envelope(NamedTuple):
    payload: bytes
    key_id: str
    signature: bytes

    @staticmethod
    def signed(payload: bytes, key: Ed25519PrivateKey) -> "Envelope":
        return Envelope(payload, id_of(key.public_key()), key.sign(signed_bytes(payload)))

    @staticmethod
    def parse(line: bytes) -> "Envelope":
        """Raises ValueError. Only one spelling is taken, or a byte outside the payload could change unnoticed."""
        try:
            found = orjson.loads(line)
            (signature,) = found["signatures"]
            envelope = Envelope(b64decode(found["payload"]), signature["keyid"], b64decode(signature["sig"]))
            if envelope.line() == line:
                return envelope
        except (ValueError, LookupError, TypeError, AttributeError):
            pass
        raise ValueError("it is not an envelope as the notary writes them")

    def line(self) -> bytes:
        parts = PAYLOAD_TYPE, b64encode(self.payload), self.key_id.encode(), b64encode(self.signature)
        return b'{"payloadType":"%b","payload":"%b","signatures":[{"keyid":"%b","sig":"%b"}]}\n' % parts

    def check(self, keys: PublicKeys) -> None:
        """Raises ValueError."""
        if self.key_id not in keys:
            raise ValueError(f"it is signed by key {self.key_id[:16]}, and the keys given are {', '.join(keys)}")
        try:
            keys[self.key_id].verify(self.signature, signed_bytes(self.payload))
        except InvalidSignature:
            raise ValueError("its signature does not match, so it was changed or forged") from None


def signed_bytes(payload: bytes) -> bytes:
    """DSSE's pre-authentication encoding."""
    return b"DSSEv1 %d %b %d %b" % (len(PAYLOAD_TYPE), PAYLOAD_TYPE, len(payload), payload)


def id_of(key: Ed25519PublicKey) -> str:
    return hashlib.sha256(key.public_bytes_raw()).hexdigest()[:16]


def private_key(path: str) -> Ed25519PrivateKey:
    match _keys_in(path, lambda pem: serialization.load_pem_private_key(pem, None)):
        case [Ed25519PrivateKey() as key]:
            return key
    raise _not_a_key(
        path, "private", "`openssl genpkey -algorithm ed25519 -out notary.pem` makes one, with no passphrase"
    )


def public_keys(paths: Iterable[str]) -> PublicKeys:
    """A file may hold several."""
    keys = {}
    for path in paths:
        for key in _keys_in(path, serialization.load_pem_public_key) or [None]:
            if not isinstance(key, Ed25519PublicKey):
                raise _not_a_key(path, "public", "`openssl pkey -in notary.pem -pubout` prints it")
            keys[id_of(key)] = key
    return keys


def _not_a_key(path: str, half: str, remedy: str) -> ArchiveError:
    return ArchiveError(f"{path} is not an Ed25519 {half} key in PEM, saved as UTF-8: {remedy}")


def _keys_in(path: str, load: Callable[[bytes], object]) -> list[object]:
    try:
        with Path(path).open("rb") as file:
            return [load(pem) for pem in _PEM.findall(file.read(_MAX_KEY_FILE))]
    except OSError as error:
        raise ArchiveError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, TypeError, UnsupportedAlgorithm):
        return []

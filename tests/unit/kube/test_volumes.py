"""Reading a mounted Secret, and keeping its values out of messages."""

import base64
import json
from urllib.parse import quote

import pytest

from affidavit.kube.volumes import Redactor, read_volume

PASSWORD = "it's a \"p@ss\\wörd"


def test_a_volume_is_read_as_the_kubelet_lays_it_out(tmp_path):
    assert read_volume(tmp_path / "absent") == {}
    (tmp_path / "..2027_01").mkdir()
    (tmp_path / "..data").symlink_to("..2027_01")
    assert read_volume(tmp_path) == {}
    for name, content in {"PGPASSWORD": b"a\r\nb\n", ".keystore": b"\xff"}.items():
        (tmp_path / "..2027_01" / name).write_bytes(content)
        (tmp_path / name).symlink_to(f"..data/{name}")
    assert read_volume(tmp_path) == {"PGPASSWORD": "a\r\nb\n", ".keystore": "\udcff"}


@pytest.mark.parametrize(
    "spelling",
    [
        PASSWORD,
        quote(PASSWORD, safe=""),
        json.dumps(PASSWORD)[1:-1],
        repr(PASSWORD)[1:-1],
        repr(PASSWORD.encode())[2:-1],
        PASSWORD.replace("'", "''"),
        base64.b64encode(f"reader:{PASSWORD}".encode()).decode(),
    ],
)
def test_a_password_is_masked_however_it_is_quoted(spelling):
    assert Redactor({"username": "reader", "password": PASSWORD + "\n"})(f"<{spelling}>") == "<[redacted]>"


@pytest.mark.parametrize(
    ("secret", "text", "expected"),
    [
        ({"PGHOST": "db.internal", "PGPORT": "5432", "PGUSER": "reader"}, "reader@db.internal:5432", None),
        ({"URL": "https://api.example.com:8443/"}, "GET https://api.example.com:8443/items", None),
        ({"VERBOSE": "true", "EMPTY_TOKEN": ""}, "true enough", None),
        ({"ANYTHING": "s3cr3t-value"}, "got s3cr3t-value", "got [redacted]"),
        ({"PASSWORD": "pw"}, "pw!", "[redacted]!"),
        ({"HOOK": "https://example.com/T0/xyz"}, "POST https://example.com/T0/xyz", "POST [redacted]"),
        ({"PGDATABASE": "postgres://me:p%40ss@db/shop"}, "p@ss at db", "[redacted] at db"),
        ({"AUTH": "Bearer abcdef123"}, "bad abcdef123", "bad [redacted]"),
        ({"kubeconfig": "users:\n- user:\n    token: abcdef123\n"}, "bad abcdef123", "bad [redacted]"),
        ({"tls.key": "-----BEGIN\nMIIEvQIBADANBgkqhkiG\n-----END"}, "at MIIEvQIBADANBgkqhkiG", "at [redacted]"),
        ({"A_TOKEN": "abc", "B_TOKEN": "abcdef", "C_TOKEN": "act"}, "abcdef", "[redacted]"),
    ],
)
def test_what_is_secret_and_what_is_not(secret, text, expected):
    redact = Redactor(secret)
    assert redact(text) == redact(redact(text)) == (expected or text)

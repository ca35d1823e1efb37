"""Small objects for the modelled system, which has one type: a `grant` with a `name` and a `level`.

Further keyword arguments go into the spec as they are, so they are spelled as in YAML.
"""

from typing import Any

from affidavit.api import names
from affidavit.api.base import Json
from affidavit.contract.identity import Key, key_of
from affidavit.simulator.server import NAMESPACE

SYSTEM = "shop"
SOURCE = "catalog"
TYPE = "grant"
OFFER = "read"
WEBHOOK = "chat"
RECIPIENT = "age1jh2q3gqpxqjrzqtutsxxnklegd4vxrzczvqawvc68cav8m753cwsrx9p2j"
ACCOUNT = "account"
"""A second type, which only some schedules declare."""


def grant(name: str) -> Key:
    return key_of(TYPE, {"name": name})


def account(name: str) -> Key:
    return key_of(ACCOUNT, {"name": name})


def manifest(kind: str, name: str, spec: Json, annotations: dict[str, str] | None = None) -> Json:
    metadata = {"name": name} | ({"annotations": annotations} if annotations else {})
    return {"apiVersion": names.API_VERSION, "kind": kind, "metadata": metadata, "spec": spec}


def system(*, idempotent: bool = True, source: Json | None = None, **spec: Any) -> Json:
    kind = {"name": TYPE, "idKeys": ["name"], "idempotent": idempotent, "fields": [{"name": "level"}]}
    usual = {
        "driver": "exec",
        "types": [kind],
        "sources": [{"name": SOURCE, "interval": "20s", "command": ["read"]} | (source or {})],
        "runner": {"command": ["apply"]},
    }
    return manifest("ExternalSystem", SYSTEM, usual | spec)


def policy(name: str = "grants", *, mode: str = "Auto", prune: str = "Report", glob: str = "*", **spec: Any) -> Json:
    usual = {
        "systemRef": {"name": SYSTEM},
        "match": [{"type": TYPE, "id": {"name": glob}}],
        "evidence": {"sources": [SOURCE], "maxAge": "1m"},
        "modes": {"create": mode, "update": mode, "delete": mode, "prune": prune},
    }
    return manifest("ChangePolicy", name, usual | spec)


def entry(resource: str, level: str | None = None, **rest: Any) -> Json:
    return {"type": TYPE, "id": {"name": resource}} | ({"fields": {"level": level}} if level else {}) | rest


def desired(name: str, *entries: str | Json, requester: str | None = None, **spec: Any) -> Json:
    """An entry is the name of a grant, or the result of `entry`."""
    resources = [entry(each) if isinstance(each, str) else each for each in entries]
    usual = {"systemRef": {"name": SYSTEM}, "resources": resources}
    return manifest("DesiredState", name, usual | spec, {names.REQUESTED_BY: requester} if requester else None)


def offer(**spec: Any) -> Json:
    """A sealed login, and one grant for it on each of the chosen tables."""
    tables = {"name": "tables", "values": ["orders", "invoices"], "multiple": True, "default": "orders"}
    login = entry("{login}", sealed=True, name="login")
    usual = {
        "systemRef": {"name": SYSTEM},
        "duration": {"default": "1h", "max": "8h"},
        "login": {"prefix": "jit_"},
        "parameters": [tables],
        "resources": [login, {"type": TYPE, "forEach": {"name": ["{parameters.tables}"]}, "dependsOn": ["login"]}],
    }
    return manifest("Offer", OFFER, usual | spec)


def access_request(name: str, *, namespace: str = "team", requester: str = "olga", **spec: Any) -> Json:
    usual = {"offerRef": {"name": OFFER, "namespace": NAMESPACE}, "recipient": RECIPIENT}
    raw = manifest("AccessRequest", name, usual | spec, {names.REQUESTED_BY: requester})
    raw["metadata"]["namespace"] = namespace
    return raw

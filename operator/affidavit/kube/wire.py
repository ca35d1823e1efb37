"""Bodies as the API server sends and takes them."""

import json
import re

import orjson

from affidavit.api.base import Json
from affidavit.kube.errors import ApiError

JSON = "application/json"
MERGE_PATCH = "application/merge-patch+json"
# With the charset, the official client sends the body as it is. It would spell an emoji in a way that YAML refuses.
APPLY = "application/apply-patch+yaml; charset=utf-8"

# The server reads an applied object as YAML, which refuses these or takes them for line breaks, where JSON does not.
_NOT_YAML = re.compile(r"[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


def as_yaml(body: Json) -> bytes:
    return _NOT_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", orjson.dumps(body).decode()).encode()


def decode(content: bytes) -> Json:
    """The API server takes objects nested ten times deeper than orjson does. One such must not hide a whole list."""
    try:
        decoded: Json = orjson.loads(content)
    except orjson.JSONDecodeError:
        decoded = json.loads(content)
    return decoded


def items_of(page: Json) -> list[Json]:
    """Raises ApiError for what is not a list, such as a proxy's own reply. It must not read as an empty one."""
    if not (str(page.get("kind")).endswith("List") and page.get("metadata", {}).get("resourceVersion")):
        raise ApiError(0, "NoAnswer", "the API server's reply is not a list")
    items: list[Json] = page.get("items") or []
    for item in items:
        item.setdefault("kind", page["kind"].removesuffix("List"))
    return items

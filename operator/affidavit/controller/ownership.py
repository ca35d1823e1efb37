"""Tells an edit of a provisioned object from what admission and defaults added, by its `managedFields`.

The API server notes who set each field before admission runs, so only an edit leaves a field with another manager.
"""

from collections.abc import Iterable, Iterator

from affidavit.api.base import Json

MANAGER = "affidavit"

Field = tuple[str, ...]

# Others may add labels and annotations, and a ServiceAccount's Secrets: GitOps tools and cloud providers do.
_CONTENT = ("spec", "rules", "subjects", "roleRef")
_POD_ANNOTATIONS = ("f:spec", "f:template", "f:metadata", "f:annotations")
# To undo `kubectl rollout restart` would restart the collector once more.
_HARMLESS = {(*_POD_ANNOTATIONS, "."), (*_POD_ANNOTATIONS, "f:kubectl.kubernetes.io/restartedAt", ".")}


def content(obj: Json) -> Json:
    """What an edit could change, without the status."""
    meta = obj["metadata"]
    head = {key: meta.get(key) for key in ("uid", "labels", "ownerReferences")}
    return head | {key: obj.get(key) for key in _CONTENT}


def holds(found: object, wanted: object) -> bool:
    """All that is wanted is there. A map may have more keys."""
    if isinstance(found, dict) and isinstance(wanted, dict):
        return all(holds(found.get(key), value) for key, value in wanted.items())
    if isinstance(found, list) and isinstance(wanted, list):
        return len(found) == len(wanted) and all(map(holds, found, wanted))
    return found == wanted


def replaced(found: Json, wanted: Json) -> bool:
    """It differs in a field that cannot be changed, so someone made it anew."""
    selectors = (each.get("spec", {}).get("selector") for each in (found, wanted))
    return found.get("roleRef") != wanted.get("roleRef") or next(selectors) != next(selectors)


def is_applied(obj: Json) -> bool:
    return any(map(_is_ours, obj["metadata"].get("managedFields", ())))


def take_over(obj: Json) -> list[Json] | None:
    """Its `managedFields` with all that others edited as ours, or None if they edited nothing.

    An apply leaves others' fields, such as an added container, and removes those of ours that it does not name.
    """
    entries = [(entry, set(_fields(entry.get("fieldsV1", {})))) for entry in obj["metadata"].get("managedFields", ())]
    theirs = (field for entry, fields in entries if not _is_ours(entry) for field in fields)
    edited = {field for field in theirs if field[0].removeprefix("f:") in _CONTENT} - _HARMLESS
    if not edited or not is_applied(obj):
        return None
    kept = ((entry, fields | edited if _is_ours(entry) else fields - edited) for entry, fields in entries)
    return [entry | {"fieldsV1": _tree(fields)} for entry, fields in kept if fields]


def _is_ours(entry: Json) -> bool:
    return (entry.get("manager"), entry.get("operation")) == (MANAGER, "Apply")


def _fields(tree: Json, above: Field = ()) -> Iterator[Field]:
    """Each ends in ".", which stands for the field itself, as against those below it."""
    for key, below in tree.items():
        if below:
            yield from _fields(below, (*above, key))
        else:
            yield (*above, key) if key == "." else (*above, key, ".")


def _tree(fields: Iterable[Field]) -> Json:
    tree: Json = {}
    for field in fields:
        node = tree
        for key in field:
            node = node.setdefault(key, {})
    return tree

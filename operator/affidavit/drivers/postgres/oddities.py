"""Items that an Observation cannot hold: a name in their id is not valid text, or is too long."""

from affidavit.api.base import clip
from affidavit.api.observation import Coverage
from affidavit.contract.identity import id_of, type_of
from affidavit.contract.reading import Item
from affidavit.drivers.postgres import encoding

_MAX_VALUE = 1024  # of an id key in an Observation. Only a function's signature can be longer
_MAX_SCOPES = 100  # no id can name these items, so those beyond are left out without a word
_OUTERMOST_FIRST = ("role", "memberOf", "schema", "owner", "table", "column", "sequence", "function")


def set_aside(items: list[Item], room: int) -> tuple[list[Item], list[Coverage]]:
    """The other items, and Partial coverage of scopes so narrow that absence can still be shown of all else."""
    odd = {item.key for item in items if len(item.key) > _MAX_VALUE or not encoding.is_text(item.key)}
    scopes: dict[object, Coverage] = {}
    for key in sorted(odd):
        if (entry := _coverage(type_of(key), id_of(key))) is None:
            odd.remove(key)
        else:
            scopes[entry.type, *entry.scope.items()] = entry
    kept = [item for item in items if item.key not in odd] if odd else items
    return kept, list(scopes.values())[: max(0, min(room, _MAX_SCOPES))]


def _coverage(type_name: str, identity: dict[str, str]) -> Coverage | None:
    scope = {"database": identity["database"]} if "database" in identity else {}
    for key in filter(identity.__contains__, _OUTERMOST_FIRST):
        value = identity[key]
        if len(value) > _MAX_VALUE or not encoding.is_text(value):
            fault = "is too long" if len(value) > _MAX_VALUE else "is not valid in the database's encoding, or as UTF-8"
            message = f"the name of the {key} {clip(encoding.escaped(value), 200)} {fault}, so it is left out"
            scope[key] = encoding.as_latin1(value)[:_MAX_VALUE]
            return Coverage(type=type_name, scope=scope, state="Partial", message=message)
        if key not in ("role", "memberOf"):
            scope[key] = value
    return None

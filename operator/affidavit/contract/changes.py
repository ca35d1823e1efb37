"""Single changes, their grouped form in a Proposal, and the order in which they are made."""

import graphlib
import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from affidavit.api.base import Json
from affidavit.api.proposal import ChangeGroup, Operation, Undo
from affidavit.contract import values
from affidavit.contract.identity import Key, combinations, compact, id_of, key_of, type_of
from affidavit.contract.types import Types


@dataclass(frozen=True, slots=True)
class Change:
    """What happens to a resource. Many resources share one instance; the fields are those of ChangeGroup."""

    operation: Operation
    before: Json = field(default_factory=dict)
    after: Json = field(default_factory=dict)
    expires_at: str | None = None
    duration: str | None = None
    undo: Undo | None = None
    entry: str | None = None
    depends_on: tuple[str, ...] = ()
    justification: str | None = None
    uid: str | None = None
    precaution: bool = False
    sealed: bool = False
    not_before: str | None = None
    seed: str = field(default="", compare=False)

    @property
    def timed(self) -> bool:
        return self.expires_at is not None or self.duration is not None

    def idempotency_key(self, key: Key) -> str:
        return hashlib.sha256(f"{self.seed}\0{self.operation}\0{key}".encode()).hexdigest()[:32]


def expand(groups: Iterable[ChangeGroup]) -> Iterator[tuple[Key, Change]]:
    for each in groups:
        same = "operation", "before", "after", "expires_at", "duration", "undo", "entry", "justification", "uid"
        fields = {name: getattr(each, name) for name in (*same, "not_before")}
        fields |= {"precaution": bool(each.precaution), "sealed": bool(each.sealed)}
        change = Change(**fields, depends_on=tuple(each.depends_on), seed=each.key)
        for identity in combinations(each.id, each.for_each):
            yield key_of(each.type, identity), change


def group(changes: Mapping[Key, Change], seed: str) -> list[Json]:
    """The stored form of ChangeGroups. A change that has no seed of its own gets `seed`."""
    signatures: dict[int, str] = {}
    shared: dict[str, Json] = {}
    members: dict[tuple[str, str], list[dict[str, str]]] = {}
    for key, change in changes.items():
        if (signature := signatures.get(id(change))) is None:
            body = _body(change, seed)
            signature = signatures[id(change)] = values.canonical(body)
            shared[signature] = body
        members.setdefault((type_of(key), signature), []).append(id_of(key))
    return [
        {"type": type_name, "id": identity} | ({"forEach": for_each} if for_each else {}) | shared[signature]
        for (type_name, signature), identities in sorted(members.items())
        for identity, for_each in compact(identities)
    ]


def _body(change: Change, seed: str) -> Json:
    body = {
        "operation": change.operation,
        "before": change.before,
        "after": change.after,
        "expiresAt": change.expires_at,
        "duration": change.duration,
        "undo": change.undo and change.undo.dump(),
        "key": change.seed or seed,
        "entry": change.entry,
        "dependsOn": list(change.depends_on),
        "justification": change.justification,
        "uid": change.uid,
        "precaution": change.precaution,
        "sealed": change.sealed,
        "notBefore": change.not_before,
    }
    return {name: values.stored(value) for name, value in body.items() if value}


def type_edges(changes: Mapping[Key, Change], types: Types) -> dict[Key, list[Key]]:
    """For each change, those among `changes` that its type says must come first. Removals go in reverse."""
    edges: dict[Key, list[Key]] = {}
    for key, change in changes.items():
        kind = types.get(type_of(key))
        removing = change.operation == "Delete"
        for required in kind.requires(id_of(key), change.after) if kind else ():
            other = changes.get(required)
            if other is not None and removing == (other.operation == "Delete"):
                first, then = (key, required) if removing else (required, key)
                edges.setdefault(then, []).append(first)
    return edges


def ordered(changes: Mapping[Key, Change], edges: Mapping[Key, Sequence[Key]]) -> list[Key]:
    """An order that respects `dependsOn` and `edges`. Where the two contradict each other, `dependsOn` decides."""
    if not edges and not any(change.depends_on for change in changes.values()):
        return list(changes)
    sorter: graphlib.TopologicalSorter[str] = graphlib.TopologicalSorter()
    for key, change in changes.items():
        # An entry is a node of its own, so that m changes after n others take m + n edges. No key begins with NUL.
        sorter.add(key, *edges.get(key, ()), *(f"\0{entry}" for entry in change.depends_on))
        if change.entry:
            sorter.add(f"\0{change.entry}", key)
    try:
        return [Key(node) for node in sorter.static_order() if not node.startswith("\0")]
    except graphlib.CycleError:
        return ordered(changes, {}) if edges else list(changes)

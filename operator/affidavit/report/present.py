"""How things stand now: each subject's comparison, and its resources as a graph."""

import graphlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from affidavit.api.record import Read
from affidavit.contract.identity import Key, id_of, show, type_of
from affidavit.contract.intent import Claim
from affidavit.contract.types import Types
from affidavit.report.focus import Focus

MAX_NODES = 60
_ONE_EACH = 16

TONES = ("bad", "doubt", "good", "idle")
"""Worst first."""


class Compared(NamedTuple):
    key: Key
    verdict: str
    tone: str
    field: str | None
    desired: Any
    observed: Any
    read: Read | None
    detail: str


@dataclass
class Node:
    label: str
    type: str
    title: str
    verdict: str
    tone: str
    needs: set[int] = field(default_factory=set)
    column: int = 1
    row: int = 0


@dataclass
class Subject:
    system: str
    kind: str
    name: str
    comparisons: list[Compared]
    problems: list[str]
    nodes: list[Node] = field(default_factory=list)

    @property
    def tone(self) -> str:
        tones = [*(each.tone for each in self.comparisons), "doubt" if self.problems else "idle"]
        return min(tones, key=TONES.index)


def narrowed(subjects: Sequence[Subject], focus: Focus) -> Sequence[Subject]:
    """Without their graphs, whose nodes stand for whole entries. One with a problem might concern anything."""
    if not focus:
        return subjects
    found = (
        replace(s, comparisons=[each for each in s.comparisons if focus.has(each.key)], nodes=[]) for s in subjects
    )
    return [each for each in found if each.comparisons or each.problems]


def graph(claims: Mapping[Key, Claim], types: Types, comparisons: Iterable[Compared]) -> list[Node]:
    """A node for each resource, or in a large DesiredState for each entry. A node stands right of what it needs."""
    worst = {each.key: each for each in sorted(comparisons, key=lambda each: -TONES.index(each.tone))}
    members: dict[object, list[Key]] = {}
    for key in sorted(claims.keys() & worst.keys()):
        members.setdefault(key if len(claims) <= _ONE_EACH else claims[key], []).append(key)
    groups = sorted(members.values(), key=lambda keys: min(TONES.index(worst[key].tone) for key in keys))[:MAX_NODES]
    place = {key: at for at, keys in enumerate(groups) for key in keys}
    common = _shared_ids(place)
    nodes = []
    for at, keys in enumerate(groups):
        claim, kind = claims[keys[0]], types[type_of(keys[0])]
        node = _node([worst[key] for key in keys], claim, common[kind.name])
        node.needs = {n for n, others in enumerate(groups) if claims[others[0]].entry in claim.depends_on}
        node.needs |= {place[each] for key in keys for each in kind.requires(id_of(key), claim.fields) if each in place}
        node.needs.discard(at)
        nodes.append(node)
    _arrange(nodes)
    return nodes


def _shared_ids(keys: Iterable[Key]) -> dict[str, set[tuple[str, str]]]:
    """By type: the parts of an id that tell no resource from another."""
    shared: dict[str, set[tuple[str, str]]] = {}
    for key in keys:
        parts = set(id_of(key).items())
        shared[type_of(key)] = shared.get(type_of(key), parts) & parts
    return shared


def _node(found: Sequence[Compared], claim: Claim, common: set[tuple[str, str]]) -> Node:
    first = min(found, key=lambda each: TONES.index(each.tone))
    kind, identity = type_of(first.key), id_of(first.key)
    if len(found) == 1:
        label = " · ".join(
            [value for name, value in identity.items() if (name, value) not in common] or identity.values()
        )
        return Node(label, kind, show(first.key), first.verdict, first.tone)
    counts = Counter(each.verdict for each in found)
    named = claim.entry if claim.entry and not claim.entry.startswith("#") else None
    title = ", ".join(f"{count:,} {verdict}" for verdict, count in counts.items())
    verdict = f"{counts[first.verdict]:,} {first.verdict}"
    return Node(named or f"{len(found):,} resources", kind, title, verdict, first.tone)


def _arrange(nodes: Sequence[Node]) -> None:
    try:
        order = list(graphlib.TopologicalSorter({at: node.needs for at, node in enumerate(nodes)}).static_order())
    except graphlib.CycleError:  # dependsOn contradicts what the types know
        order = list(range(len(nodes)))
    rows: Counter[int] = Counter()
    for at in order:
        nodes[at].column = 1 + max((nodes[each].column for each in nodes[at].needs), default=0)
    for node in nodes:
        node.row = rows[node.column]
        rows[node.column] += 1

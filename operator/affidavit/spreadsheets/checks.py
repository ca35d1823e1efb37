"""What is asked of every resource of a build: the rules, and that no other row wants it otherwise."""

import graphlib
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from affidavit.api.times import parse_duration, parse_time
from affidavit.contract.identity import Key, combinations, key_of
from affidavit.contract.intent import Claim, disagreement
from affidavit.contract.rules import Asker, Rule, resource_variable
from affidavit.contract.suggesting import suggestion
from affidavit.contract.types import Invalid, ResourceType, Types
from affidavit.contract.types import Path as Place
from affidavit.manifests.files import Problem, about
from affidavit.manifests.untyped import untyped
from affidavit.spreadsheets.models import Draft, Model
from affidavit.spreadsheets.settings import RuleTable, Settings

_MENTION = re.compile(r"""\bresource(?:\.(\w+)(?:\.(\w+)\b(?!\()|\[['"]([^'"]+)['"]\])?)?""")
_IDENTITY: tuple[Place, ...] = (("system",), ("type",), ("id",), ("forEach",))


class ScopedRule:
    """Raises ValueError for an expression that does not compile."""

    def __init__(self, table: RuleTable) -> None:
        self.rule = Rule(table.expression, table.message)
        self.models = table.models
        self.places: list[Place] = []
        """The parts of an entry that it reads, which lead to the columns to blame."""
        for part, name, quoted in _MENTION.findall(table.expression):
            place = tuple(filter(None, (part, name or quoted)))
            self.places += [place, ("forEach", *place[1:])] if part == "id" else [place]
        self.places += [("justification",)] if re.search(r"\bjustification\b", table.expression) else []


@dataclass(slots=True)
class _Wish:
    draft: Draft
    claim: Claim
    start: float
    end: float


class Checker:
    def __init__(self, rules: list[ScopedRule], systems: Mapping[str, Types]) -> None:
        self._rules = rules
        self._systems = systems
        self._wishes: dict[str, dict[Key, list[_Wish]]] = {}

    def problems(self, draft: Draft) -> list[Problem]:
        entry, state = draft.entry, draft.state
        start, end = (parse_time(text) if text else None for text in (state.get("notBefore"), entry.get("expiresAt")))
        duration = parse_duration(state["duration"]) if "duration" in state else None
        claim = Claim("ensure" not in entry, entry.get("fields", {}), end, None, (), None)
        wish = _Wish(draft, claim, start or -math.inf, end or math.inf)
        for_model = (each for each in self._rules if each.models is None or draft.model.table.name in each.models)
        rules = [each for each in for_model if not draft.lacks(*each.places)]
        kind, identities = self._resources(draft)
        comparable = not draft.lacks(*_IDENTITY, ("ensure",), ("notBefore",), ("expiresAt",))
        resource = resource_variable(
            kind.name, {}, claim.fields, present=claim.present, not_before=start, expires_at=end, duration=duration
        )
        found: dict[str, tuple[list[Key], list[Place]]] = {}
        asker = Asker(justification=entry.get("justification") or state.get("justification") or "")
        verdicts = [(each.places, each.rule.violations(resource, identities, asker)) for each in rules]
        for at, identity in enumerate(identities):
            key = key_of(kind.name, identity)
            for places, messages in verdicts:
                if message := messages[at]:
                    found.setdefault(message, ([], places))[0].append(key)
            if comparable and (conflict := self._conflict(kind, key, wish)):
                other, part = conflict
                draft.in_conflict = True
                places = [("ensure",) if part == "ensure" else ("fields", part), *_IDENTITY]
                found.setdefault(f"conflicts with {other} in {part}", ([], places))[0].append(key)
        return [_of_the_row(draft, about(message, keys), places) for message, (keys, places) in found.items()]

    def _resources(self, draft: Draft) -> tuple[ResourceType, list[dict[str, str]]]:
        """Spelled as a policy would see them, if the system is known. What its types refuse is reported later."""
        name = draft.entry.get("type", "")
        given = list(combinations(draft.entry.get("id", {}), draft.entry.get("forEach", {})))
        if kind := self._systems.get(draft.state.get("system", ""), {}).get(name):
            try:
                return kind, [identity for each in given for identity in kind.identities(each)]
            except Invalid:
                pass
        return untyped([name])[name], given

    def _conflict(self, kind: ResourceType, key: Key, wish: _Wish) -> tuple[Draft, str] | None:
        wishes = self._wishes.setdefault(wish.draft.state["system"], {}).setdefault(key, [])
        during = [(at, each) for at, each in enumerate(wishes) if each.start < wish.end and wish.start < each.end]
        for _, other in during:
            if part := disagreement(kind, other.claim, wish.claim):
                return other.draft, part
        # Rows that want the same are kept as one, or a resource that they all share would cost quadratic time.
        for at, other in during:
            if other.claim.fields == wish.claim.fields:
                wishes[at] = replace(other, start=min(other.start, wish.start), end=max(other.end, wish.end))
                return None
        wishes.append(wish)
        return None


def _of_the_row(draft: Draft, message: str, places: list[Place]) -> Problem:
    """A rule or a conflict is about the row, even where every part that it turns on is the model's."""
    problem = draft.problem(message, *places)
    return problem if problem.row else draft.problem(message)


def graph_problems(models: list[Model], settings: Settings) -> Iterator[tuple[Model, str]]:
    """Dangling references and cycles that the models have whatever their rows are."""
    names = [str(table["name"]) for table in settings.data["models"] if "name" in table]
    edges: dict[str, set[str]] = {}
    for model in models:
        for name in (name for name in model.table.depends_on if "{" not in name):
            if name in names:
                edges.setdefault(model.table.name or "", set()).add(name)
            elif not any("{" in each for each in names):
                yield model, f"no model is named {name}{suggestion(name, names)}"
    while True:
        try:
            return graphlib.TopologicalSorter(edges).prepare()
        except graphlib.CycleError as error:
            cycle = error.args[1][::-1]
        edges[cycle[0]].remove(cycle[1])
        blamed = next(model for model in models if model.table.name == cycle[0])
        yield blamed, f"a dependency cycle: {' -> '.join(cycle)}"

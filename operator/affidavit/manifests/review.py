"""What the operator would stall on, as far as the given manifests show it."""

import math
import os
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from affidavit.api.base import Object
from affidavit.api.desired import DesiredState
from affidavit.api.observation import Observation
from affidavit.api.offer import Offer
from affidavit.api.policy import ChangePolicy
from affidavit.api.request import AccessRequest
from affidavit.api.system import ExternalSystem
from affidavit.contract import offer_checks
from affidavit.contract.identity import Key, combinations, key_of, type_of
from affidavit.contract.intent import Claim, Intent, disagreement, read_intent
from affidavit.contract.suggesting import suggestion
from affidavit.contract.types import Invalid, Path, Types
from affidavit.contract.values import canonical
from affidavit.core.model import policies, policy_checks
from affidavit.core.model.agenda import Clock
from affidavit.core.model.desired_states import asker_of
from affidavit.drivers import types_of
from affidavit.manifests import self_service
from affidavit.manifests.admission import admit, too_large_to_annotate
from affidavit.manifests.documents import Document
from affidavit.manifests.files import Problem, about
from affidavit.manifests.packing import valid_name
from affidavit.manifests.reader import Manifest, Manifests
from affidavit.manifests.untyped import untyped

_UNREAD = "entry-that-was-refused"


@dataclass
class Review:
    problems: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    """What may be meant, and what could not be checked."""


def review(manifests: Manifests, now: float, webhooks: Collection[str] | None = None) -> Review:
    """`webhooks` are the chart's named ones, if they are known."""
    result = Review(list(manifests.problems))
    groups: dict[tuple[str, str, Manifest[ExternalSystem] | None], list[Manifest[Object]]] = {}
    systems = manifests.of(ExternalSystem)
    for system in systems:
        groups[system.object.metadata.namespace, system.object.metadata.name, system] = []
    for each in (*manifests.objects, *filter(None, map(_salvaged, manifests.refused))):
        if warning := too_large_to_annotate(each.document.body):
            result.warnings.append(each.document.problem(Invalid((), warning)))
        if isinstance(each.object, DesiredState | ChangePolicy | Observation | Offer):
            name = each.object.spec.system_ref.name
            groups.setdefault((each.object.metadata.namespace, name, _system(each, name, systems)), []).append(each)
    usable: dict[int, Types | None] = {}
    for (_, name, found), members in groups.items():
        usable |= _System(name, found, result, now).check(Manifests(list(_latest(members, result))), webhooks)
    for request in manifests.of(AccessRequest):
        _request(request, self_service.offer_of(request.object, manifests), usable, result)
    return Review(sorted(set(result.problems)), sorted(set(result.warnings)))


def _request(
    request: Manifest[AccessRequest], offer: Manifest[Offer] | None, usable: dict[int, Types | None], result: Review
) -> None:
    valid = offer.object if offer and id(offer.object) in usable else None
    if valid is None:
        message = f"the files have no valid Offer {request.object.spec.offer_ref.name}, so it was not checked by one"
        result.warnings.append(request.document.problem(Invalid(("spec", "offerRef"), message)))
    found = self_service.of_request(request.object, valid, usable.get(id(valid)))
    result.problems += map(request.document.problem, found)


def _salvaged(document: Document) -> Manifest[Object] | None:
    """A DesiredState with stand-ins for the entries that the schema refuses, so that they do not hide the rest."""
    body = document.body
    if body["kind"] != "DesiredState":
        return None
    faults = {
        each.path[2] for each in admit(DesiredState, body)[1] if each.path[1:2] == ("resources",) and each.path[2:]
    }
    if not faults:
        return None
    entries = list(body["spec"]["resources"])
    for index in map(int, faults):
        name = entries[index].get("name") if isinstance(entries[index], dict) else None
        entries[index] = {"type": _UNREAD, "id": {"entry": str(index)}, "name": name and str(name)[:63]}
    model, _ = admit(DesiredState, body | {"spec": body["spec"] | {"resources": entries}})
    return Manifest(model, document) if model else None


def _system(
    user: Manifest[Object], name: str, systems: list[Manifest[ExternalSystem]]
) -> Manifest[ExternalSystem] | None:
    """The nearest of that name, since a repository may hold one for each cluster."""
    namespace = user.object.metadata.namespace

    def nearness(system: Manifest[ExternalSystem]) -> tuple[bool, int]:
        shared = os.path.commonpath([os.path.abspath(each.document.file) for each in (user, system)])
        return system.object.metadata.namespace == namespace, len(shared)

    named = [each for each in systems if each.object.metadata.name == name]
    reachable = [each for each in named if not namespace or each.object.metadata.namespace in ("", namespace)]
    return max(reachable, key=nearness, default=None)


def _latest(members: list[Manifest[Object]], result: Review) -> Iterable[Manifest[Object]]:
    kept: dict[tuple[str, str | int], Manifest[Object]] = {}
    for index, each in enumerate(members):
        key = each.object.kind, each.document.body["metadata"].get("name") or index
        if earlier := kept.get(key):
            message = f"replaces the {each.object.kind} of this name at {_where(earlier)}, if both are applied"
            result.warnings.append(each.document.problem(Invalid(("metadata", "name"), message)))
        kept[key] = each
    return kept.values()


def _where(manifest: Manifest[Object]) -> str:
    return f"{manifest.document.file}:{manifest.document.line()}"


class _Claimed(NamedTuple):
    manifest: Manifest[DesiredState]
    intent: Intent
    claim: Claim

    def overlaps(self, other: "_Claimed") -> bool:
        both = self, other
        first_end = min(each.claim.expires_at or math.inf for each in both)
        return max(each.intent.not_before or 0 for each in both) < first_end


class _System:
    """The objects of one ExternalSystem."""

    def __init__(self, name: str, system: Manifest[ExternalSystem] | None, result: Review, now: float) -> None:
        self._name, self._result, self._clock = name, result, Clock(now)
        self._spec = system.object.spec if system else None
        self._types: Types | None = None
        self._claims: dict[Key, dict[tuple[bool, str], list[_Claimed]]] = {}
        """Those that want just the same are compared as one, or a resource that all share would cost quadratic time."""
        if system:
            try:
                self._types = types_of(system.object.spec)
            except Invalid as invalid:
                self._report(system, [invalid])

    def check(self, members: Manifests, webhooks: Collection[str] | None) -> dict[int, Types | None]:
        """Returns its types, by the `id` of each valid Offer."""
        if self._types is None and members.objects:
            message = (
                f"the files have no valid ExternalSystem {self._name}, so what refers to it was not checked "
                "against its types, sources and policies"
            )
            self._report(members.objects[0], [Invalid(("spec", "systemRef"), message)], warning=True)
        given = members.of(ChangePolicy)
        for policy in given:
            spec, rules = policy.object.spec, policy_checks.rules_of(policy.object.spec, self._types)
            self._report(policy, policy_checks.problems(spec, rules, self._spec, self._types, webhooks))
            if webhooks is None and spec.notify:
                message = "the names were not checked: give each of the chart's webhooks with --webhook"
                self._report(policy, [Invalid(("spec", "notify"), message)], warning=True)
        boundaries = policies.Boundaries(
            policies.Policy(valid_name(each.object.metadata.name), each.object.spec, self._spec, self._types, webhooks)
            for each in given
            if self._types is not None
        )
        for state in members.of(DesiredState):
            self._desired_state(state, boundaries)
        for observation in members.of(Observation):
            self._report(observation, self._observation(observation.object))
        faults = [(each, offer_checks.problems(each.object.spec, self._types)) for each in members.of(Offer)]
        for offer, found in faults:
            self._report(offer, found)
        return {id(offer.object): self._types for offer, found in faults if not found}

    def _report(self, manifest: Manifest[Any], found: Iterable[Invalid], *, warning: bool = False) -> None:
        (self._result.warnings if warning else self._result.problems).extend(map(manifest.document.problem, found))

    def _desired_state(self, state: Manifest[DesiredState], boundaries: policies.Boundaries) -> None:
        spec = state.object.spec
        self._report(state, self_service.of_desired_state(state.object))
        types = self._types or untyped(entry.type for entry in spec.resources)
        intent = read_intent(spec, types)
        # Outside the entries, it finds what the schema's rules have found already.
        in_entries = [each for each in intent.problems if each.path[1] == "resources"]
        self._report(state, (each for each in in_entries if spec.resources[int(each.path[2])].type != _UNREAD))
        try:
            failed = boundaries.failed_validations(intent, asker_of(state.object))
        except Invalid as refusal:
            self._report(state, [refusal])
            return
        verdicts: dict[tuple[int, str, bool], list[Key]] = {}
        for key, index in _entries(state.object, intent, types).items():
            claimed = _Claimed(state, intent, intent.claims[key])
            for message, warning in self._judge(key, claimed, boundaries, failed.get(key), types):
                verdicts.setdefault((index, message, warning), []).append(key)
        for (index, message, warning), keys in verdicts.items():
            self._report(state, [Invalid(("spec", "resources", index), about(message, keys))], warning=warning)

    def _judge(
        self, key: Key, mine: _Claimed, boundaries: policies.Boundaries, failure: str | None, types: Types
    ) -> Iterator[tuple[str, bool]]:
        """Each thing to say of one claim, and whether it is only a warning."""
        claim, owners = mine.claim, boundaries.owners(key)
        if claim.expires_at is not None and self._clock.reached(claim.expires_at):
            yield "has expired, so it claims nothing", True
            return
        if boundaries.policies and not owners.matching:
            yield "Unmanaged: no policy in these files matches", True
        ties = {policies.tie(each) for each in (owners.existence, *map(owners.of_field, claim.fields))}
        yield from ((f"Conflict: {each}", False) for each in ties if each)
        refusals = (policy.refusal(claim, mine.intent, self._clock) for policy in owners.over(claim))
        violations = [each for each in (failure, *refusals) if each]
        yield from ((f"PolicyViolation: {each}", False) for each in violations)
        if violations:
            return
        by_wish = self._claims.setdefault(key, {})
        for alike in by_wish.values():
            part = disagreement(types[type_of(key)], claim, alike[0].claim)
            if other := part and next(filter(mine.overlaps, alike), None):
                name = other.manifest.object.metadata.name
                yield f"Conflict: DesiredState {name} at {_where(other.manifest)} differs in {part}", False
                return
        by_wish.setdefault((claim.present, canonical(claim.fields) if claim.fields else ""), []).append(mine)

    def _observation(self, observation: Observation) -> Iterator[Invalid]:
        spec = observation.spec
        if self._spec is None or self._types is None:
            return
        if not self._spec.source(spec.source):
            hint = suggestion(spec.source, (each.name for each in self._spec.sources))
            yield Invalid(("spec", "source"), f"the system has no source {spec.source}{hint}")
        shapes: list[tuple[Path, str, Iterable[str], bool]] = [
            *((("spec", "coverage", at), each.type, each.scope, False) for at, each in enumerate(spec.coverage)),
            *((("spec", "items", at), each.type, each.id, True) for at, each in enumerate(spec.items)),
        ]
        for path, type_name, keys, whole in shapes:
            if (kind := self._types.get(type_name)) is None:
                yield Invalid(
                    (*path, "type"), f"the system has no type {type_name}{suggestion(type_name, self._types)}"
                )
            elif not set(keys) <= set(kind.id_keys) or (whole and set(keys) != set(kind.id_keys)):
                yield Invalid((*path, "id" if whole else "scope"), f"the id keys are {', '.join(kind.id_keys)}")


def _entries(state: DesiredState, intent: Intent, types: Types) -> dict[Key, int]:
    """The first entry that names each resource. The operator has no use for this, so an Intent does not keep it."""
    unclear = set(map(id, intent.unclear))
    places: dict[Key, int] = {}
    for index, entry in enumerate(state.spec.resources):
        if id(entry) not in unclear and entry.type != _UNREAD:
            for given in combinations(entry.id, entry.for_each):
                for identity in types[entry.type].identities(given):
                    places.setdefault(key_of(entry.type, identity), index)
    return places

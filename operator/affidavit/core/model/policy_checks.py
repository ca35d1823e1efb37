"""What makes a policy Invalid. The operator and `affidavit validate` both go by this."""

import re
from collections.abc import Collection, Iterator, Sequence

from affidavit.api.policy import ANY_TYPE, PolicySpec, Selector
from affidavit.api.system import SystemSpec
from affidavit.api.times import parse_duration
from affidavit.contract import values
from affidavit.contract.rules import Rule
from affidavit.contract.suggesting import some
from affidavit.contract.types import Invalid, Types
from affidavit.core.model import requirements, windows

MAX_GLOBS = 16_384
"""Characters in all of a policy's patterns that have a wildcard."""
WILDCARD = re.compile(r"[*?\[]")


def expanded(selectors: Sequence[Selector], types: Types) -> list[Selector]:
    """With a selector for each type that a `*` stands for."""
    return [each.model_copy(update={"type": name}) for each in selectors for name in types_named_by(each, types)]


def types_named_by(selector: Selector, types: Types) -> list[str]:
    if selector.type != ANY_TYPE:
        return [selector.type]
    return [name for name, kind in types.items() if selector.id.keys() <= set(kind.id_keys)]


def glob_length(spec: PolicySpec) -> int:
    globs = (glob for selector in (*spec.match, *spec.exclude) for glob in selector.id.values())
    return sum(len(glob) for glob in globs if WILDCARD.search(glob))


def rules_of(spec: PolicySpec, types: Types | None) -> list[Rule | Invalid]:
    matched = dict.fromkeys(selector.type for selector in expanded(spec.match, types or {}))
    kinds = [types[name] for name in matched] if types and matched.keys() <= types.keys() else []
    rules: list[Rule | Invalid] = []
    for index, validation in enumerate(spec.validations):
        try:
            rules.append(Rule(validation.expression, validation.message, kinds))
        except ValueError as error:
            rules.append(Invalid(("spec", "validations", index, "expression"), str(error)))
    return rules


def problems(
    spec: PolicySpec,
    rules: Sequence[Rule | Invalid],
    system: SystemSpec | None,
    types: Types | None,
    webhooks: Collection[str] | None,
) -> list[Invalid]:
    """All that is wrong with a policy and its `rules_of`, as far as can be told. None is not known."""
    found = []
    if glob_length(spec) > MAX_GLOBS:
        found.append(Invalid(("spec", "match"), f"its patterns with wildcards are above {MAX_GLOBS:,} characters"))
    found += [each for each in rules if isinstance(each, Invalid)]
    for index, source in enumerate(spec.evidence.sources):
        if system and not system.source(source):
            found.append(Invalid(("spec", "evidence", "sources", index), f"the system has no source {source}"))
    others = (*(_of_types(spec, types) if types is not None else ()), *_of_controls(spec, webhooks))
    return found + [each.under("spec") for each in others]


def _of_types(spec: PolicySpec, types: Types) -> Iterator[Invalid]:
    for part, selectors in (("match", spec.match), ("exclude", spec.exclude)):
        for index, selector in enumerate(selectors):
            yield from (each.under(part, index) for each in _of_selector(selector, types))
    known = {name for each in expanded(spec.match, types) if each.type in types for name in types[each.type].fields}
    for index, name in enumerate(spec.fields or ()):
        if name not in known:
            yield Invalid(("fields", index), f"no matched type has a field {values.brief(name)}")


def _of_selector(selector: Selector, types: Types) -> Iterator[Invalid]:
    if selector.type == ANY_TYPE:
        if selector.id and not types_named_by(selector, types):
            known = ", ".join(sorted({name for kind in types.values() for name in kind.id_keys}))
            yield Invalid(("id",), f"no type has {some(selector.id)} in its id; the types have {known}")
    elif (kind := types.get(selector.type)) is None:
        yield Invalid(("type",), f"the system has no type {selector.type}")
    else:
        message = f"{kind.name} has no such id key; it has {', '.join(kind.id_keys)}"
        yield from (Invalid(("id", name), message) for name in selector.id if name not in kind.id_keys)


def _of_controls(spec: PolicySpec, webhooks: Collection[str] | None) -> Iterator[Invalid]:
    yield from (each.under("approval", "require") for each in requirements.problems(spec.approval.require))
    if spec.modes.has_review and spec.max_duration is None:
        yield Invalid(("maxDuration",), "the mode Review needs it, since nobody approves beforehand")
    if not parse_duration(spec.approval.review_within):
        yield Invalid(("approval", "reviewWithin"), "must be above zero")
    if spec.max_total_duration and not parse_duration(spec.max_total_duration):
        yield Invalid(("maxTotalDuration",), "must be above zero")
    for index, window in enumerate(spec.windows):
        yield from (each.under("windows", index) for each in windows.problems(window))
    for index, name in enumerate(spec.notify):
        if webhooks is not None and name not in webhooks:
            known = some(sorted(webhooks)) if webhooks else "none"
            yield Invalid(("notify", index), f"the chart's webhooks have no {values.brief(name)}; they have {known}")

"""CEL conditions on a claim: a policy's `validations`, and a workspace's rules."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache, cached_property, lru_cache
from typing import Any, NamedTuple

from affidavit.api.base import Json, clip
from affidavit.api.times import format_time
from affidavit.contract.cost import MAX_ITERATIONS, Estimate, TooCostly
from affidavit.contract.mentions import TIMES, fault_in, reads
from affidavit.contract.shapes import SCALAR, Shape, either, literal, shape_of
from affidavit.contract.syntax import Node, tree_of, without_days
from affidavit.contract.types import ResourceType
from affidavit.contract.work import Work, finish

MAX_TOTAL_STEPS = 400_000_000
"""For all rules on all resources of one DesiredState."""
STEPS_PER_CALL = 250
"""What the library takes for any evaluation. It counts toward a pass's work, but not toward the budget."""

_COSTS_KEPT = 64


class Asker(NamedTuple):
    """The variables that a rule has beside `resource`. Each is empty where there is none."""

    requester: str = ""
    offer: str = ""
    justification: str = ""


@cache
def _cel() -> tuple[Any, Any]:
    from cel_expr_python import cel
    from cel_expr_python.ext import ext_strings

    variables = {"resource": cel.Type.Map(cel.Type.STRING, cel.Type.DYN)} | dict.fromkeys(
        Asker._fields, cel.Type.STRING
    )
    return cel, cel.NewEnv(variables=variables, extensions=[ext_strings.ExtStrings()])


@lru_cache(maxsize=1024)
def _checked(expression: str) -> Node | str:
    """Its tree, or what is wrong with it."""
    cel, environment = _cel()
    try:
        tree = tree_of(environment.compile(expression, disable_check=True).serialize())
        Estimate(tree, {"resource": SCALAR} | dict.fromkeys(Asker._fields, literal("a")), checking_types=True)
        compiled = environment.compile(expression)
    except TooCostly as excess:
        return f"is past the budget for CEL: it {excess}"
    except (RuntimeError, ValueError) as error:
        return str(error).splitlines()[0].removeprefix("INVALID_ARGUMENT: ERROR: <input>:")
    return tree if compiled.return_type() in (cel.Type.BOOL, cel.Type.DYN) else "the expression must be true or false"


@cache
def _conversion(function: str) -> Any:
    return _cel()[1].compile(f"{function}(requester) == {function}(requester)")


def _converts(function: str, text: str) -> bool:
    return _conversion(function).eval(data={"requester": text}).plain_value() is True


@cache
def _matching() -> Any:
    return _cel()[1].compile("requester.matches(offer)")


def _search(pattern: str, text: str) -> object:
    """CEL's library has RE2, whose time is linear: no requester's text can make a pattern run away."""
    try:
        return _matching().eval(data={"requester": text, "offer": pattern}).plain_value()
    except RuntimeError:
        return None


def is_pattern(pattern: str) -> bool:
    return isinstance(_search(pattern, ""), bool) and isinstance(_search(f"^(?:{pattern})$", ""), bool)


def matches(pattern: str, text: str) -> bool:
    """Whether the whole text does."""
    return _search(f"^(?:{pattern})$", text) is True


class Rule:
    def __init__(self, expression: str, message: str | None = None, kinds: Sequence[ResourceType] = ()) -> None:
        """`kinds` are the types that it will be put to, if they are known.

        Raises ValueError for an expression that does not compile, cannot be true or false, costs too much, or reads
        what cannot exist.
        """
        self.message = message or f"fails {expression}"
        tree = _checked(expression := without_days(expression))
        if isinstance(tree, str):
            raise ValueError(tree)
        if fault := fault_in(tree, kinds, _converts):
            raise ValueError(fault)
        self._expression, self._tree = expression, tree
        self._compiled: dict[tuple[str, ...], Any] = {}
        self._costs: dict[tuple[Shape, ...], int] = {}

    def _for(self, members: tuple[str, ...]) -> Any:
        """The library takes no time inside a map, so the expression is wrapped in one that converts them."""
        if members not in self._compiled:
            typed = ", ".join(f"'{name}': {TIMES.get(name, 'dyn')}(resource['{name}'])" for name in members)
            self._compiled[members] = _cel()[1].compile(f"[{{{typed}}}].map(resource, {self._expression}\n)[0]")
        return self._compiled[members]

    def cost(self, resource: Shape, asker: Asker) -> Work[int]:
        """The most steps that it takes on a resource of this shape. Raises TooCostly."""
        variables = resource, *map(shape_of, asker)
        if (steps := self._costs.get(variables)) is None:
            estimate = Estimate(self._tree, dict(zip(("resource", *Asker._fields), variables, strict=True)))
            if len(self._costs) >= _COSTS_KEPT:
                self._costs.clear()
            steps = self._costs[variables] = estimate.steps + resource.weight // 32
            yield estimate.effort
        return steps

    def evaluate(self, resource: Json, asker: Asker) -> str | None:
        """Like `violation`, for a resource whose `cost` is known. Raises TooCostly."""
        cel, _ = _cel()
        try:
            result = self._for(tuple(resource)).eval(data={"resource": resource, **asker._asdict()})
            # The library returns an error as a string, which would be truthy.
            if result.type() == cel.Type.BOOL:
                return None if result.value() else self.message
            cause = str(result.plain_value())
        except RuntimeError as error:
            cause = str(error)
        if cause.startswith("INTERNAL: Iteration budget exceeded"):
            raise TooCostly(f"takes more than {MAX_ITERATIONS:,} iterations for one resource")
        return clip(f"{self.message} ({cause})")

    def violation(self, resource: Json, asker: Asker) -> str | None:
        """The message, unless the rule is true. A rule that cannot be evaluated is not true."""
        try:
            finish(self.cost(shape_of(resource), asker))
            return self.evaluate(resource, asker)
        except TooCostly as excess:
            return clip(f"{self.message} (it {excess})")

    def violations(self, resource: Json, identities: Iterable[Mapping[str, str]], asker: Asker) -> list[str | None]:
        """`violation` under each id. Ids that agree in what it reads share one evaluation."""
        members, id_keys = self._reads
        # With `type`, the members have no common type for the compiler to hold against the expression.
        read = {name: part for name, part in resource.items() if members is None or name in members or name == "type"}
        verdicts: dict[tuple[tuple[str, str], ...], str | None] = {}
        found = []
        for identity in identities:
            seen = tuple([pair for pair in identity.items() if id_keys is None or pair[0] in id_keys])
            if seen not in verdicts:
                verdicts[seen] = self.violation(read | {"id": dict(seen)}, asker)
            found.append(verdicts[seen])
        return found

    @cached_property
    def _reads(self) -> tuple[set[str] | None, set[str] | None]:
        """The members of `resource`, and the keys of its id. None is all."""
        paths = set(reads(self._tree))
        if () in paths:
            return None, None
        id_keys = None if ("id",) in paths else {path[1] for path in paths if path[0] == "id"}
        return {path[0] for path in paths}, id_keys


def shape_for(resource: Json, identities: Iterable[Mapping[str, str]]) -> Shape:
    """A bound on the resource under each of these ids."""
    by_key: dict[str, set[str]] = {}
    for identity in identities:
        for name, value in identity.items():
            by_key.setdefault(name, set()).add(value)
    named = tuple((name, either(map(shape_of, values)) or SCALAR) for name, values in by_key.items())
    ids = shape_of(dict.fromkeys(by_key))
    ids = ids._replace(weight=ids.weight + sum(each.weight for _, each in named), named=named)
    rest = shape_of(resource | {"id": None})
    members = tuple((name, ids if name == "id" else each) for name, each in rest.named)
    return rest._replace(weight=rest.weight + ids.weight, named=members)


def resource_variable(
    type_name: str,
    identity: Mapping[str, str],
    fields: Json,
    *,
    present: bool = True,
    not_before: float | None = None,
    expires_at: float | None = None,
    duration: float | None = None,
) -> Json:
    """What a rule sees as `resource`. A time bound that is not set is left out, for `has()`."""
    resource: Json = {"type": type_name, "id": identity, "fields": fields, "ensure": "Present" if present else "Absent"}
    for name, moment in (("notBefore", not_before), ("expiresAt", expires_at)):
        if moment is not None:
            resource[name] = format_time(moment)
    if duration is not None:
        resource["duration"] = f"{duration}s"
    return resource

"""Puts policies' validations to a DesiredState's claims, once it is known that they fit the budget."""

from typing import NamedTuple

from affidavit.api.base import Json
from affidavit.contract.cost import TooCostly
from affidavit.contract.identity import Key, id_of, show, type_of
from affidavit.contract.intent import Claim, Intent
from affidavit.contract.rules import MAX_TOTAL_STEPS, STEPS_PER_CALL, Asker, Rule, resource_variable, shape_for
from affidavit.contract.types import Invalid
from affidavit.contract.work import STEPS_PER_RESOURCE, Work

Check = tuple[str, int, Rule]
"""A policy's name, a place in its `validations`, and the rule there."""


class Batch(NamedTuple):
    """Resources that differ only in their ids."""

    claim: Claim
    keys: list[Key]
    checks: list[Check]

    def asked_by(self, asker: Asker) -> Asker:
        """An entry's own justification takes the place of the DesiredState's."""
        return asker._replace(justification=self.claim.justification or asker.justification)


def failures(batches: list[Batch], intent: Intent, asker: Asker) -> Work[dict[Key, str]]:
    """The first validation that each claim fails. Raises Invalid past the budget, which says nothing of any claim."""
    costs = yield from _costs(batches, intent, asker)
    failed: dict[Key, str] = {}
    for batch, steps in zip(batches, costs, strict=True):
        shared, variables = _resource(batch, intent), batch.asked_by(asker)
        for key in batch.keys:
            resource = shared | {"id": id_of(key)}
            for check, cost in zip(batch.checks, steps, strict=True):
                try:
                    message = check[2].evaluate(resource, variables)
                except TooCostly as excess:
                    raise _refusal(check, f"{excess} ({show(key)})") from None
                yield STEPS_PER_CALL + cost
                if message:
                    failed[key] = f"policy {check[0]}: {message}"
                    break
    return failed


def _costs(batches: list[Batch], intent: Intent, asker: Asker) -> Work[list[list[int]]]:
    """For each batch, the steps that each of its checks takes on one resource."""
    costs: list[list[int]] = []
    spent: dict[Check, int] = {}
    total = 0
    for batch in batches:
        shape = shape_for(_resource(batch, intent), map(id_of, batch.keys))
        yield STEPS_PER_RESOURCE * len(batch.keys) + shape.weight
        costs.append([])
        for check in batch.checks:
            try:
                steps = yield from check[2].cost(shape, batch.asked_by(asker))
            except TooCostly as excess:
                raise _refusal(check, f"{excess} (of the entry with {show(batch.keys[0])})") from None
            yield shape.weight // 32
            costs[-1].append(steps)
            spent[check] = spent.get(check, 0) + steps * len(batch.keys)
            if (total := total + steps * len(batch.keys)) > MAX_TOTAL_STEPS:
                raise _refusal(
                    max(spent, key=spent.__getitem__),
                    f"may bring the validations of {len(intent.claims):,} resources above {MAX_TOTAL_STEPS:,} steps; "
                    "simplify it, or split the DesiredState",
                )
    return costs


def _resource(batch: Batch, intent: Intent) -> Json:
    claim, times = batch.claim, {"not_before": intent.not_before, "duration": intent.duration}
    kind = type_of(batch.keys[0])
    return resource_variable(kind, {}, claim.fields, present=claim.present, expires_at=claim.expires_at, **times)


def _refusal(check: Check, excess: str) -> Invalid:
    policy, place, _ = check
    return Invalid(("spec", "resources"), f"past the budget for CEL: validations[{place}] of policy {policy} {excess}")

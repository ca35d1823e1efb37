"""What sets one schedule's world apart from another's. Each has only some of it, or nothing would get far."""

import random
from collections.abc import Collection
from typing import Literal

from affidavit.api.base import Json
from affidavit.simulator.manifests import WEBHOOK
from affidavit.simulator.types import types_with

Feature = Literal[
    "respelling",
    "aliases",
    "exact-ids",
    "sessions",
    "accounts",
    "second-field",
    "validations",
    "scripts",
    "own-runner",
    "crowd",
    "job-quota",
    "by-identity",
    "not-idempotent",
    "few-proposals-kept",
    "approval-required",
    "controls",
]

_SHARES: dict[Feature, float] = {
    "respelling": 0.15,  # it keeps `a` as `A`
    "aliases": 0.04,  # it keeps `a` as `user-a`, which no folding of ids can tell
    "exact-ids": 0.4,  # its types promise never to respell, so the runner tells uids
    "sessions": 0.25,
    "accounts": 0.15,  # a second type, which the first requires
    "second-field": 0.15,  # often under a policy of its own
    "validations": 0.1,
    "scripts": 0.15,  # in a ConfigMap, which no watch reports
    "own-runner": 0.45,  # a built-in driver, which has sleepers and batches
    "crowd": 0.25,  # further requests that arrive together, each for a resource of its own
    "job-quota": 0.08,  # one Job at a time, finished or not
    "by-identity": 0.33,  # like PostgreSQL's types, whose changes do not name the uid that was read
    "not-idempotent": 0.4,
    "few-proposals-kept": 0.14,
    "approval-required": 0.05,
    "controls": 0.3,  # policies with groups, reviews, windows, totals, tickets and webhooks; and offboarding
}


def draw(seed: int, aim: Collection[str]) -> set[Feature]:
    chance = random.Random(f"features of {seed}")
    features = {each for each, share in _SHARES.items() if (each in aim if aim else chance.random() < share)}
    if "scripts" in features:
        features.discard("own-runner")
    if "aliases" in features:
        features.discard("respelling")
    return features - {"exact-ids"} if features & {"respelling", "aliases"} else features


def deployment(features: set[Feature], failing: Collection[str]) -> Json:
    """The operator's settings."""
    types_of = types_with(
        binds_uid="by-identity" not in features,
        may_respell="exact-ids" not in features,
        ends_sessions="sessions" in features,
        failing=failing,
    )
    settings: Json = {"types_of": types_of, "webhooks": (WEBHOOK,)}
    settings |= {"keep_proposals": 1} if "few-proposals-kept" in features else {}
    return settings | ({"max_mode": "Approve"} if "approval-required" in features else {})


def alias(name: str) -> str:
    return name if name.startswith("user-") else f"user-{name}"

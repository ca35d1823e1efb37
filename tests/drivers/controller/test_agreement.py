"""`validate` and a real API server are given the same objects, and must give the same verdict."""

import copy
import json
import random
import re

import pytest

from affidavit.api.kinds import KINDS
from affidavit.manifests.admission import admit
from affidavit.simulator.manifests import desired, manifest, policy, system

BASES = {"DesiredState": desired("a", "orders"), "ChangePolicy": policy(), "ExternalSystem": system()}
BASES["Observation"] = manifest("Observation", "a", {"systemRef": {"name": "shop"}, "source": "catalog"})
DURATIONS = [
    "DesiredState duration",
    *(f"ChangePolicy {each}" for each in ("maxDuration", "pruneAfter", "evidence.maxAge", "approval.expiresAfter")),
    *(f"ExternalSystem sources.0.{each}" for each in ("timeout", "lag", "settleAfter")),
    *(f"ExternalSystem runner.{each}" for each in ("timeout", "startTimeout", "checkInterval")),
]
INTERVAL = "ExternalSystem sources.0.interval"
TIMES = ["DesiredState notBefore", "DesiredState expiresAt", "DesiredState resources.0.expiresAt"]
READ_AT = "Observation readAt"
OTHERS = [
    *(f"ChangePolicy {each}" for each in ("priority", "maxChanges", "approval.quorum", "suspend", "modes.create")),
    *(f"DesiredState resources.0.{each}" for each in ("type", "name", "id.name", "dependsOn", "ensure")),
    "ExternalSystem runner.concurrency",
]
ODD = [None, True, 0, 1, -1, 17, 1.0, 1.5, 2**53 + 1, 2**63 - 1, 2**63, 1e19, "", "1", "true", "é" * 63, "a" * 64]
ODD += ["a\n", "Auto", [], [None], ["a", "a"], {}]


def durations(chance, count):
    numbers = ["0", "1", "00", "0.001", "0.999", "1.5", "999", "1000", "9999", "10000", "99999", "100000", "2562048"]
    numbers += ["9999999", "10000000", "1.2345", ".5", "1.", "-1", "1e3", " 1", "٣"]
    units = ["ms", "s", "m", "h", "d", "w"] * 6 + ["", "y", "ns", "D", "h\n"]
    sizes = chance.choices([1, 2, 3, 5, 7], [8, 4, 2, 1, 1], k=count)
    return [
        "".join(chance.choice(numbers[: 8 if size > 2 else None]) + chance.choice(units) for _ in range(size))
        for size in sizes
    ]


def times(chance, count):
    parts = [
        ["2027", "2028", "2000", "2100", "1000", "9999", "0999"],
        ["-01-15", "-02-28", "-02-29", "-02-29", "-02-30", "-04-31", "-12-31", "-12-31", "-13-01"],
        ["T"] * 12 + ["t", " "],
        ["00:00:00", "23:59:59", "17:00:00.5", "17:00:00.000000001"] * 3 + ["24:00:00", "23:59:60", "17:00"],
        ["Z", "+02:00", "-23:59"] * 4 + ["z", "+24:00", "+0200", ""],
    ]
    return ["".join(map(chance.choice, parts)) for _ in range(count)]


def with_values(places):
    """An object in which each place, given as "KIND PATH" within the spec, has its value."""
    body = copy.deepcopy(BASES[next(iter(places)).split()[0]])
    for place, value in places.items():
        *parents, last = place.split()[1].split(".")
        owner = body["spec"]
        for step in parents:
            owner = owner[int(step)] if step.isdigit() else owner.setdefault(step, {})
        owner[last] = value
    return body


@pytest.fixture
def verdicts(api):
    """What each of the two says against an object. Nothing, if it is accepted."""

    def of(places):
        body = with_values(places)
        kind = KINDS[body["kind"]]
        reply = api.http.post(
            f"/apis/{body['apiVersion']}/namespaces/default/{kind.plural}?dryRun=All&fieldValidation=Strict",
            content=json.dumps(body),
            headers={"Content-Type": "application/json"},
        )
        assert reply.status_code in (201, 400, 422), reply.text
        return "; ".join(map(str, admit(kind, body)[1])), "" if reply.is_success else reply.json()["message"]

    return of


def test_both_accept_and_refuse_the_same(verdicts):
    chance = random.Random(13)
    corpus = [{place: each} for place in DURATIONS for each in durations(chance, 15)]
    corpus += [{place: each} for place in (DURATIONS[0], INTERVAL) for each in durations(chance, 120)]
    corpus += [{place: each} for place in (*TIMES, READ_AT) for each in times(chance, 40)]
    corpus += [dict(zip(TIMES[:2], times(chance, 2), strict=True)) for _ in range(150)]
    corpus += [{place: each} for place in (*OTHERS, DURATIONS[0], INTERVAL, TIMES[0]) for each in ODD]
    said = [(places, *verdicts(places)) for places in corpus]

    assert [each for each in said if bool(each[1]) != bool(each[2])] == []
    assert 0.2 < sum(bool(server) for _, _, server in said) / len(said) < 0.8
    about_time = (server for places, _, server in said if not places.keys() & {*OTHERS, READ_AT})
    assert [each for each in about_time if re.search(r"\[0-9\]|evaluating rule", each)] == []


@pytest.mark.parametrize("place", [*DURATIONS, INTERVAL])
def test_days_and_weeks_are_accepted(verdicts, place):
    assert {verdicts({place: each}) for each in ("2d", "1w", "1w2d3h", "0.5d", "1w2d3h4m5s6ms")} == {("", "")}


@pytest.mark.parametrize(
    ("places", "words"),
    [
        ({DURATIONS[0]: "9999999h"}, "is too long: it is over 300 years"),
        ({DURATIONS[0]: "0d"}, "must be above zero"),
        ({DURATIONS[0]: "2 days"}, "a duration such as 90s, 1h30m, 2d or 1w"),
        ({DURATIONS[1]: "99999w"}, "is too long"),
        ({INTERVAL: "999ms"}, "must be at least 1s"),
        ({TIMES[2]: "2027-02-29T00:00:00Z"}, "an RFC 3339 time such as"),
        ({TIMES[0]: "2027-01-15T18:00:00Z", TIMES[1]: "2027-01-15T19:00:00+02:00"}, "must be before expiresAt"),
    ],
)
def test_both_give_the_cause_in_the_same_words(verdicts, places, words):
    assert all(words in each for each in verdicts(places))

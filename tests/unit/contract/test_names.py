"""The nearest name, and what facts say of declared types."""

import random
import string

import pytest

from affidavit.api.observation import Coverage, ObservedItem
from affidavit.api.system import TypeSpec
from affidavit.contract.facts import Facts, pack
from affidavit.contract.identity import key_of
from affidavit.contract.known import MAX_HINTS, Known
from affidavit.contract.names import Names
from affidavit.contract.types import ResourceType

MEMBER = ResourceType(TypeSpec(name="member", id_keys=["user", "team", "region"]))
TEAMS = [{"region": "eu", "team": "oncall"}, {"region": "us", "team": "oncal"}]


def known(**options):
    facts = pack(ObservedItem(type="team", id=each) for each in TEAMS)
    return Known(Facts(facts, [Coverage(type="team", scope={"region": "eu"}, state="Complete")]), **options)


def member(team, region="eu"):
    return {"user": "ann", "team": team, "region": region}


def test_one_slip_is_found_among_thousands_of_names():
    chance = random.Random(1)
    names = Names({"".join(chance.choices(string.ascii_lowercase, k=12)) for _ in range(5000)})
    for name in chance.sample(names.all, 60):
        at = chance.randrange(len(name) - 1)
        before, one, two, after = name[:at], name[at], name[at + 1], name[at + 2 :]
        slip = chance.choice([two + one, two, one + one + two, "_" + two])
        assert names.nearest(before + slip + after) == name


@pytest.mark.parametrize(
    ("identity", "cause"),
    [
        (member("oncall"), None),
        (member("oncal"), "There is no team oncal; did you mean oncall?"),
        (member("legal"), "There is no team legal."),
        (member("legal", "us"), None),
    ],
)
def test_an_id_key_refers_to_the_facts_of_its_name_where_they_are_complete(identity, cause):
    assert MEMBER.obstacle(identity, {}, known()) == cause


def test_what_a_claim_will_create_is_no_obstacle():
    legal = key_of("team", {"region": "eu", "team": "legal"})
    assert MEMBER.obstacle(member("legal"), {}, known(wanted=legal.__eq__)) is None


def test_only_case_and_quotes_make_another_spelling():
    meant = [list(MEMBER.other_meanings(member(team), known())) for team in ('"OnCall"', "oncal", "oncall")]
    assert meant == [[key_of("member", member("oncall"))], [], []]


def test_thousands_of_wrong_names_cost_only_a_few_searches():
    asked = known()
    causes = [MEMBER.obstacle(member(f"oncall{number}"), {}, asked) for number in range(2000)]
    assert sum("did you mean" in each for each in causes) == MAX_HINTS

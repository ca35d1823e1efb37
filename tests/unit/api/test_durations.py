"""Days and weeks, from a manifest to the runner's input."""

import re
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from affidavit.api.times import CALENDAR_PATTERN, in_hours, parse_duration
from affidavit.simulator.manifests import desired, grant, policy, system
from affidavit.simulator.simulation import Simulation

WITHOUT_DAYS = r"(([0-9]{1,7}(\.[0-9]{1,3})?)(ms|s|m|h)){1,4}"
"""What a runner that knows no days takes for a duration."""


@pytest.mark.parametrize(
    ("text", "hours"), [("2d", "48h"), ("1w2d3h", "219h"), ("0.001d", "1m26s400ms"), ("90m", "90m"), ("0w", "0s")]
)
def test_days_and_weeks_become_hours_and_the_rest_stays_as_written(text, hours):
    assert in_hours(text) == hours


@settings(derandomize=True, database=None)
@given(st.lists(st.tuples(st.integers(0, 999_999), st.sampled_from(["ms", *"smhdw"])), min_size=1, max_size=5))
def test_every_duration_has_a_form_without_days(parts):
    text = "".join(f"{thousandths / 1000}{unit}" for thousandths, unit in parts)
    assert re.fullmatch(WITHOUT_DAYS, in_hours(text))
    assert parse_duration(in_hours(text)) == pytest.approx(parse_duration(text), abs=0.001)


def test_the_pattern_for_times_knows_the_calendar():
    def exists(*day):
        try:
            return bool(date(*day))
        except ValueError:
            return False

    days = [(year, 2, 29) for year in range(1000, 10000)]
    days += [(2027, month, day) for month in range(14) for day in range(33)]
    matching = [each for each in days if re.match(CALENDAR_PATTERN, "{}-{:02}-{:02}T00:00:00Z".format(*each))]
    assert matching == [each for each in days if exists(*each)]


def test_a_term_of_days_ends_on_time_and_its_runners_never_see_a_day():
    sim = Simulation()
    runner = {"command": ["apply"], "timeout": "1d", "startTimeout": "1w", "checkInterval": "1w"}
    rules = policy(maxDuration="1w", evidence={"sources": ["catalog"], "maxAge": "1d"}, approval={"expiresAfter": "1w"})
    sim.apply(system(runner=runner, source={"interval": "1h"}), rules, desired("audit", "orders", duration="0.01d"))
    sim.advance(850)
    assert grant("orders") in sim.outside.things
    sim.advance(20)
    assert not sim.outside.things
    frozen = [each["spec"] for each in sim.proposals()]
    assert frozen[0]["changes"][0]["duration"] == "14m24s" and frozen[1]["runner"]["startTimeout"] == "168h"
    assert not re.search(r"'[0-9.]+[dw]'", repr(frozen))

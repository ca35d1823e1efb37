"""What every driver must do, judged by the outside system's own state.

A driver's tests subclass `Contract` and give it a `subject` fixture:

    class TestContract(Contract):
        @pytest.fixture
        def subject(self, server):
            return Subject(...)
"""

import subprocess
import sys
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass

from affidavit.api.times import format_time
from affidavit.contract import values
from affidavit.contract.changes import Change
from affidavit.contract.identity import Key, id_of, type_of
from tests.support.driving import Driver, coverage_of, hold


@dataclass
class Subject:
    """A driver and the system behind it. The system may be shared: each test uses resources of its own."""

    driver: Driver
    key: Callable[[str], Key]
    """A resource that can be created, from a new name of lower-case letters and digits."""
    states: tuple[dict, dict, dict]
    """Three different values of its fields."""
    put: Callable[[Key, dict], object]
    """Creates or changes it behind the driver's back."""
    peek: Callable[[Key], dict | None]
    """Its fields as in `states`, or None if it is absent, read without the driver."""
    refused: tuple[Key, dict]
    """A create that the system refuses."""
    broken: Driver
    """The same driver with credentials that do not work, or pointed at nothing."""
    secrets: tuple[str, ...]
    """The passwords and tokens of both."""

    def new(self, fields=None):
        key = self.key(f"c{uuid.uuid4().hex[:10]}")
        if fields is not None:
            self.put(key, fields)
        return key

    def leaks(self, *told):
        return [secret for secret in self.secrets if secret in repr(told)]


def attempt(call, *args, **keywords):
    """The result, or the exception that a driver may raise in its place. A failed assertion is neither."""
    try:
        return call(*args, **keywords)
    except AssertionError:
        raise
    except Exception as error:
        return error


def errors(outcomes):
    return {key: outcome.error for key, outcome in outcomes.items() if outcome.error}


class Contract:
    def test_types_load_no_io_library(self, subject):
        program = (
            f"import sys, affidavit.drivers.{subject.driver.spec.driver}.types\n"
            "print(*sys.modules.keys() & {'aiohttp', 'httpx', 'kopf', 'kubernetes', 'psycopg', 'urllib3'})"
        )
        assert subprocess.run([sys.executable, "-c", program], capture_output=True, check=True).stdout.strip() == b""

    def test_a_read_shows_what_is_there_and_vouches_for_what_is_not(self, subject):
        first, second, _ = subject.states
        present, absent = subject.new(first), subject.new()
        reading = subject.driver.read()
        kind = subject.driver.types[type_of(present)]
        (item,) = (each for each in reading.items if each.key == present)
        assert kind.shows(dict(item.fields), first, {})
        assert not kind.shows(dict(item.fields), second, {})
        assert kind.identities(id_of(present)) == [id_of(present)]
        assert absent not in {each.key for each in reading.items}
        assert coverage_of(reading, absent) == "Complete"
        assert not subject.leaks(reading)

    def test_an_unchanged_system_reads_the_same(self, subject):
        subject.new(subject.states[0])
        one, other = (
            (reading.target, sorted(values.canonical([*item[:2], *map(dict, item[2:])]) for item in reading.items))
            for reading in (subject.driver.read(), subject.driver.read())
        )
        assert one[0]
        assert one == other

    def test_a_failed_read_is_not_an_empty_inventory(self, subject):
        key = subject.new(subject.states[0])
        result = attempt(subject.broken.read, hold())
        if not isinstance(result, Exception):
            assert coverage_of(result, key) == "Failed"
            assert "Terminal" not in result.executions.values()
        assert not subject.leaks(result, str(result))

    def test_create_update_and_delete_each_count_as_done_when_already_made(self, subject):
        first, second, _ = subject.states
        key = subject.new()
        for change, state in (
            (Change("Create", after=first), first),
            (Change("Update", first, second), second),
            (Change("Delete"), None),
        ):
            for result in ("Made", "Found"):
                outcome = subject.driver.apply({key: change})[key]
                assert (outcome.error, outcome.uncertain) == (None, False)
                assert outcome.result == result or subject.driver.spec.driver == "exec", "a script need not say"
                assert subject.peek(key) == state

    def test_a_value_that_is_not_as_before_is_left_alone(self, subject):
        first, second, third = subject.states
        moved, taken, gone = subject.new(third), subject.new(third), subject.new()
        update = Change("Update", first, second)
        outcomes = subject.driver.apply({moved: update, taken: Change("Create", after=first), gone: update})
        assert errors(outcomes).keys() == {moved, taken, gone}
        assert [subject.peek(key) for key in (moved, taken, gone)] == [third, third, None]

    def test_nothing_is_changed_on_another_target(self, subject):
        key = subject.new()
        result = attempt(subject.driver.apply, {key: Change("Create", after=subject.states[0])}, target="elsewhere")
        assert "elsewhere" in (str(result) if isinstance(result, Exception) else result[key].error)
        assert subject.peek(key) is None

    def test_it_goes_on_past_a_refused_change(self, subject):
        create = Change("Create", after=subject.states[0])
        bad, fields = subject.refused
        earlier, later, next_wave = subject.new(), subject.new(), subject.new()
        wave = {earlier: create, bad: Change("Create", after=fields), later: create}
        outcomes = subject.driver.apply(wave, {next_wave: create})
        assert outcomes.keys() == {earlier, bad, later, next_wave}
        assert errors(outcomes).keys() == {bad}
        assert outcomes[bad].result == "NotMade"
        assert [subject.peek(key) for key in (earlier, later, next_wave)] == [subject.states[0]] * 3
        assert not subject.leaks(outcomes)

    def test_a_writer_that_cannot_connect_says_so_without_its_credentials(self, subject):
        key = subject.new()
        target = subject.driver.read().target
        result = attempt(subject.broken.apply, {key: Change("Create", after=subject.states[0])}, target=target)
        assert isinstance(result, Exception) or result[key].error
        assert subject.peek(key) is None
        assert not subject.leaks(result, str(result))

    def test_finished_work_is_terminal(self, subject):
        key, execution = subject.new(), str(uuid.uuid4())
        outcome = subject.driver.apply({key: Change("Create", after=subject.states[0])}, execution=execution)[key]
        operations = [outcome.operation] if outcome.operation else []
        ended = hold(execution, runner_ended_at=format_time(time.time()), answered=True, operations=operations)
        assert subject.driver.read(ended).executions == {ended.proposal: "Terminal"}

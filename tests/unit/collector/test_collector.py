"""The collector's decisions: how an inventory is paged, what a head says, and when to read."""

import random
import threading

import pytest

from affidavit import drivers
from affidavit.api.observation import Coverage, ObservationSpec
from affidavit.api.system import ExternalSystem
from affidavit.api.times import format_time
from affidavit.collector import paging, reading, schedule
from affidavit.collector.paging import Pager
from affidavit.contract.identity import key_of
from affidavit.contract.reading import Item, Reading, ReadRequest
from affidavit.kube.volumes import Redactor
from affidavit.testing.driving import hold
from tests.support.running import exec_spec, server

ITEMS = [Item(server(f"web-{number}"), fields={"cpu": 1}) for number in range(6000)]
TYPES = drivers.types_of(exec_spec())
NOW = 1_800_000_000.0


def paginate(items):
    return Pager().cut(items)


def digests(items):
    return {page.digest for page in paginate(items).pages}


def test_pages_are_bounded_and_hold_every_item_whatever_its_order():
    pages = paginate(ITEMS).pages
    assert sorted(item.key for page in pages for item in page.items) == sorted(item.key for item in ITEMS)
    assert all(100 < len(page.items) <= 256 for page in pages)
    assert digests(random.Random(1).sample(ITEMS, len(ITEMS))) == digests(ITEMS)


@pytest.mark.parametrize(
    "first",
    [
        [],
        [ITEMS[0], ITEMS[0]],
        [ITEMS[0], Item(server("new"))],
        [ITEMS[0]._replace(fields={"cpu": 2})],
        [ITEMS[0]._replace(fields={"cpu": True})],
        [ITEMS[0]._replace(fields={"cpu": 2**70})],
        [ITEMS[0]._replace(uid="vm-1")],
        [ITEMS[0]._replace(gaps={"disk": "Unknown"})],
    ],
)
def test_one_change_makes_one_new_page(first):
    pager = Pager()
    before = {page.digest for page in pager.cut(ITEMS).pages}
    assert len({page.digest for page in pager.cut([*first, *ITEMS[1:]]).pages} - before) == 1


def test_a_large_inventory_has_larger_pages_so_that_its_head_stays_small():
    pages = paginate([Item(server(str(number))) for number in range(100_000)]).pages
    assert len(pages) == 128
    assert max(len(page.items) for page in pages) <= paging.PAGE_ITEMS


def test_only_the_page_that_changed_is_serialised_again():
    pager = Pager()
    before = pager.cut(ITEMS).pages
    after = pager.cut([item._replace(fields=dict(item.fields)) for item in ITEMS[1:]]).pages
    assert sum(old is not new for old, new in zip(before, after, strict=True)) == 1


@pytest.mark.parametrize("seed", range(5))
def test_pages_depend_on_the_items_alone_and_not_on_earlier_reads(seed, monkeypatch):
    monkeypatch.setattr(paging, "PAGE_ITEMS", 6)
    monkeypatch.setattr(paging, "PAGE_BYTES", 400)
    chance, pager, world = random.Random(seed), Pager(), {}
    for _ in range(150):
        for _ in range(chance.randrange(4)):
            key = server(str(chance.randrange(80)))
            world[key] = Item(key, fields={"cpu": chance.choice([1, True, 2, "x" * 200])})
            world.pop(server(str(chance.randrange(80))), None)
        items = [*world.values(), *chance.choices(list(world.values()), k=bool(world) and chance.random() < 0.1)]
        items = chance.sample(items, len(items)) if chance.random() < 0.95 else []
        assert [page.digest for page in pager.cut(items).pages] == [page.digest for page in paginate(items).pages]


def test_pages_are_bounded_in_bytes_and_a_huge_field_becomes_a_gap():
    large = [Item(server(str(number)), fields={"notes": "x" * 50_000}) for number in range(40)]
    huge = Item(server("huge"), fields={"cpu": 8, "notes": "x" * 3_000_000})
    pages = paginate([*large, huge]).pages
    assert max(len(paging.encode(page.stored_items())) for page in pages) < paging.PAGE_BYTES + 1000
    items = [item for page in pages for item in page.items]
    assert len(items) == 41
    assert Item(huge.key, None, {"cpu": 8}, {"notes": "Unreadable"}) in items


def test_thousands_of_items_with_one_identity_still_fit():
    pages = paginate([Item(server("twin"), uid=str(number)) for number in range(2500)]).pages
    assert sum(len(page.items) for page in pages) == 2500
    assert max(len(page.items) for page in pages) <= paging.PAGE_ITEMS


def test_only_a_small_inventory_is_inline():
    wordy = [Item(server("a"), fields={"notes": "x" * 20_000})]
    assert [paginate(items).inline for items in ([], ITEMS[:50], ITEMS[:51], wordy)] == [True, True, False, False]


def test_an_id_that_cannot_be_stored_puts_only_its_own_scope_in_doubt():
    items = [Item(key_of("server", {"region": "eu", "name": name})) for name in ("web", "x" * 2000)]
    inventory = paginate(items)
    read = Reading("rack", [Coverage(type="server", state="Complete")], items)
    head = reading.head_of(read, inventory.left_out, TYPES, [], Redactor())
    assert [(each.get("scope"), each["state"]) for each in head["coverage"]] == [
        (None, "Complete"),
        ({"region": "eu"}, "Partial"),
    ]
    assert [item for page in inventory.pages for item in page.items] == items[:1]


def read_with(reader, reads=None, credentials=None, **source):
    spec = exec_spec({"command": ["true"], **source})
    request = ReadRequest(spec, spec.sources[0], credentials or {})
    result = (reads or reading.Reads(reader)).read(request, TYPES)
    head = reading.head_of(result, [], TYPES, [hold()], Redactor(request.credentials))
    return ObservationSpec(system_ref={"name": "fleet"}, source="probe", **head)


def test_an_exception_is_failed_coverage_without_a_target_or_the_secret():
    def reader(request):
        raise OSError(f"db.internal refused hunter2! {'x' * 5000}")

    head = read_with(reader, credentials={"PGHOST": "db.internal", "PGPASSWORD": "hunter2!"})
    (coverage,) = head.coverage
    assert (head.target, coverage.state, head.executions[0].state) == (None, "Failed", "Unknown")
    assert coverage.message.startswith("db.internal refused [redacted] xxx")


def test_a_missing_secret_is_named_and_the_driver_is_not_called():
    head = read_with(lambda request: Reading("rack", []), secretRef={"name": "shop-reader"})
    message = "the Secret shop-reader is missing or empty; a new one takes a minute or two to arrive"
    assert (head.target, head.coverage[0].message) == (None, message)


def test_meanings_default_to_those_of_the_types():
    assert [each.meaning for each in read_with(lambda request: Reading("rack", [])).meanings] == ["allocated-vcpus"]
    assert read_with(lambda request: Reading("rack", [], meanings=[])).meanings == []


def test_a_late_read_is_never_published_and_never_has_another_beside_it(monkeypatch):
    monkeypatch.setattr(reading, "GRACE", 0)
    released, calls = threading.Event(), []

    def reader(request):
        calls.append(request)
        released.wait()
        return Reading(f"read {len(calls)}", [])

    reads = reading.Reads(reader)
    assert "timeout of 50ms" in read_with(None, reads, timeout="50ms").coverage[0].message
    assert not reads.stuck
    assert read_with(None, reads, timeout="50ms").target is None
    assert (reads.stuck, len(calls)) == (True, 1)
    released.set()
    assert read_with(None, reads).target == "read 2"


def system(generation=1, request=0, ended=None, **source):
    holds = [hold(runner_ended_at=None if ended is None else format_time(NOW - ended))]
    return ExternalSystem(
        metadata={"name": "fleet", "uid": "1", "generation": generation},
        spec=exec_spec({"command": ["true"], "interval": "60s", **source}),
        status={"readRequest": request, "holds": holds},
    )


@pytest.mark.parametrize(
    ("now", "last", "damaged", "expected"),
    [
        (system(), {}, False, 60),
        (system(request=5), {}, False, 0),
        (system(generation=2), {}, False, 0),
        (system(), {}, True, 1.5),
        (system(), {"failures": 1}, True, 2.5),
        (system(), {"failures": 4}, False, 16.5),
        (system(), {"failures": 5000}, False, 60),
        (system(ended=0), {}, False, 1.5),
        (system(ended=20), {}, False, 4.5),
        (system(ended=9000), {}, False, 15.5),
        (system(ended=0), {"terminal": {"proposal"}}, False, 60),
        (system(ended=0, lag="30s"), {"terminal": {"proposal"}}, False, 1.5),
        (system(ended=59, settleAfter="60s"), {}, False, 1.05),
    ],
)
def test_the_pause_before_the_next_read(now, last, damaged, expected):
    read = schedule.LastRead(system(), NOW, 0.5, **last)
    assert schedule.pause(now, now.spec.sources[0], read, damaged=damaged) == pytest.approx(expected)

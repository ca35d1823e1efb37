"""The evidence checks, in their order."""

import pytest

from affidavit.api.observation import ObservationSpec
from affidavit.api.policy import EvidenceSpec
from affidavit.api.system import TypeSpec
from affidavit.api.times import format_time
from affidavit.contract.identity import key_of
from affidavit.contract.types import declared
from affidavit.core.model.agenda import Clock
from affidavit.core.model.evidence import Unknown, View
from affidavit.core.model.inventory import Inventory

NOW = 1_800_000_000.0
CPU = {"name": "cpu", "type": "Quantity", "meaning": "allocated-vcpus"}
TYPES = declared([TypeSpec(name="server", id_keys=["region", "name"], fields=[CPU])])
WEB = {"region": "eu", "name": "web"}
KEY = key_of("server", WEB)


def item(**parts):
    return {"type": "server", "id": WEB, "fields": {"cpu": 4}} | parts


def covered(state, **scope):
    return {"type": "server", "state": state, "scope": scope}


def read(age=0, **parts):
    usual = {
        "systemRef": {"name": "fleet"},
        "source": "one",
        "target": "here",
        "readAt": format_time(NOW - age),
        "meanings": [{"type": "server", "field": "cpu", "meaning": "allocated-vcpus"}],
        "coverage": [covered("Complete")],
        "items": [item()],
    }
    return ObservationSpec.model_validate(usual | parts)


def verdict(*reads):
    inventories = {}
    for name, spec in zip(("one", "two"), reads, strict=False):
        inventories[name] = Inventory()
        inventories[name].put("head", spec)
        inventories[name].advance(TYPES, 100, 0, NOW)
    view = View.of(inventories, EvidenceSpec(sources=["one", "two"], max_age="1m"), "here", Clock(NOW))
    sight = view.existence(KEY)
    if isinstance(sight, Unknown) or sight.item is None:
        return sight.reason if isinstance(sight, Unknown) else "absent"
    value = view.value(KEY, TYPES["server"], "cpu", 8)
    return value.reason if isinstance(value, Unknown) else value.value


ONLINE = [{"type": "server", "field": "cpu", "meaning": "online-cpus"}]


@pytest.mark.parametrize(
    ("reads", "expected"),
    [
        ([read()], 4),
        ([], "NoEvidence"),
        ([read(pages=["missing"])], "NoEvidence"),
        ([read(observedReadRequest=101)], "NoEvidence"),
        ([read(age=999, target="elsewhere")], "WrongTarget"),
        ([read(age=59)], 4),
        ([read(age=61, items=[item(), item()])], "Stale"),
        ([read(age=-30)], 4),
        ([read(age=-31)], "Stale"),
        ([read(items=[item(), item()])], "AmbiguousIdentity"),
        ([read(items=[])], "absent"),
        ([read(coverage=[covered("Partial")])], 4),
        ([read(items=[], coverage=[])], "IncompleteCoverage"),
        ([read(items=[], coverage=[covered("Partial")])], "IncompleteCoverage"),
        ([read(items=[], coverage=[covered("Complete", region="us")])], "IncompleteCoverage"),
        ([read(items=[], coverage=[covered("Complete"), covered("Failed", region="eu")])], "IncompleteCoverage"),
        ([read(items=[], coverage=[covered("Complete"), covered("Failed", region="us")])], "absent"),
        ([read(items=[], coverage=[covered("Partial"), covered("Complete", region="eu")])], "absent"),
        ([read(items=[], coverage=[covered("Failed"), covered("Complete")])], "IncompleteCoverage"),
        ([read(items=[], coverage=[covered("Excluded")])], "IncompleteCoverage"),
        ([read(items=[item(id={"name": "web"})])], "IncompleteCoverage"),
        ([read(target=None)], "IncompleteCoverage"),
        ([read(meanings=ONLINE, items=[item(gaps={"cpu": "Unreadable"})])], "MeaningMismatch"),
        ([read(meanings=[])], "MeaningMismatch"),
        ([read(items=[item(fields={})])], "Unknown"),
        ([read(items=[item(gaps={"cpu": "Unreadable"})])], "Unreadable"),
        ([read(items=[item(gaps={"cpu": "Unsupported"})])], "Unsupported"),
        ([read(items=[item(fields={"cpu": "lots"})])], "Unreadable"),
        ([read(), read(items=[item(fields={"cpu": "4000m"})])], 4),
        ([read(), read(items=[item(fields={"cpu": 8})])], "SourcesDisagree"),
        ([read(), read(items=[])], "SourcesDisagree"),
        ([read(), read(age=61, items=[])], 4),
        ([read(meanings=ONLINE), read(items=[item(fields={"cpu": 8})])], 8),
        ([read(age=61), read(items=[], coverage=[])], "IncompleteCoverage"),
    ],
)
def test_the_first_check_to_fail_names_the_reason(reads, expected):
    assert verdict(*reads) == expected


def test_a_read_dated_ahead_does_not_come_to_count_by_waiting():
    inventory = Inventory()
    inventory.put("head", read(age=-100))
    for now in (NOW, NOW + 101):
        inventory.advance(TYPES, 0, 0, now)
        assert inventory.read is None and inventory.ahead


def test_only_the_items_that_changed_are_reported():
    def page(*names):
        items = [item(id={"region": "eu", "name": name}) for name in names]
        return read(readAt=None, coverage=[], items=items)

    inventory = Inventory()
    for name, spec in {"p1": page("a", "b"), "p2": page("c"), "head": read(9, items=[], pages=["p1", "p2"])}.items():
        inventory.put(name, spec)
    assert len(inventory.advance(TYPES, 0, 0, NOW)) == 3

    inventory.put("head", read(5, items=[], pages=["p3", "p2"]))
    inventory.remove("p1")
    assert inventory.advance(TYPES, 0, 0, NOW) == [] and len(inventory.items) == 3
    inventory.put("p3", page("a"))
    assert inventory.advance(TYPES, 0, 0, NOW) == [key_of("server", {"region": "eu", "name": "b"})]

    inventory.put("head", read(7, items=[]))
    assert inventory.advance(TYPES, 0, 0, NOW) == [] and inventory.went_back


@pytest.mark.parametrize(
    ("parts", "answers"),
    [
        ({"observedReadRequest": int(NOW * 1000)}, True),
        ({"observedReadRequest": int(NOW * 1000) - 1, "age": -100}, False),
        ({"age": -29}, False),
        ({"age": -30}, True),
    ],
)
def test_when_a_read_answers_a_request(parts, answers):
    inventory = Inventory()
    inventory.put("head", read(**parts))
    assert inventory.heads["head"].answers(int(NOW * 1000)) is answers

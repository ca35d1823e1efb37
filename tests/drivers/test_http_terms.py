"""What the http driver does so that a term can end: other spellings, odd items, and its own way in."""

import json

import pytest

from affidavit.contract.changes import Change
from tests.drivers.test_http_writing import CREATE, WEB, server
from tests.support.hosting import Hosting
from tests.support.web import Answer

DELETE, PRECAUTION = Change("Delete"), Change("Delete", precaution=True)
BY_NAME = {"method": "DELETE", "path": "/names/{id.name}"}


@pytest.fixture
def api():
    with Hosting() as hosting:
        yield hosting


def ignore_case(api):
    """It keeps `web` as `Web`, and answers for either under /names."""

    def fault(call):
        name = call.body["name"] if call.method == "POST" else call.path.removeprefix("/v1/names/")
        found = api.named(name.capitalize())
        if call.method == "POST":
            return Answer(409) if found else Answer(201, api.add(name.capitalize()))
        if call.path.startswith("/v1/names/") and found:
            return Answer(200, api.servers.pop(found[0]["id"]) if call.method == "DELETE" else found[0])
        return None

    api.fault = fault


@pytest.mark.parametrize("requests", [{"delete": BY_NAME}, {"get": {"path": "/names/{id.name}"}}], ids=["blind", "get"])
def test_a_precaution_takes_what_the_api_respelled(api, requests):
    ignore_case(api)
    driver = api.driver(api.config(**requests))
    assert driver.apply({WEB: CREATE})[WEB].result == "Made" and api.named("Web")
    results = [driver.but(action="Expire").apply({WEB: PRECAUTION})[WEB].result for _ in range(2)]
    assert results == ["Made", "Found"] and not api.servers


@pytest.mark.parametrize("requests", [{}, {"get": {"path": "/names/{id.name}"}}], ids=["list", "get"])
def test_a_create_that_meets_another_spelling_is_found_not_made(api, requests):
    ignore_case(api)
    api.add("Web")
    assert api.driver(api.config(**requests)).apply({WEB: CREATE})[WEB].result == "Found"


@pytest.mark.parametrize(
    "odd",
    [b'{"name": "caf\xe9"}', b'{"name": "a\\u0000"}', b'{"name": "%s"}' % (b"x" * 2000), b'{"name": "\\ud800"}'],
    ids=["latin-1", "nul", "long", "surrogate"],
)
def test_an_odd_id_keeps_no_other_term_from_ending(api, odd):
    def listing(call):
        ordinary = (json.dumps(each).encode() for each in api.servers.values())
        return Answer(200, b'{"servers": [%s]}' % b",".join([odd, *ordinary])) if call.method == "GET" else None

    api.add("web")
    api.fault = listing
    assert api.driver().apply({WEB: DELETE})[WEB].result == "Made"
    (coverage,) = api.driver().read().coverage
    assert coverage.state == "Partial"
    assert coverage.shows_absence({"name": "web"}) and not coverage.shows_absence({"name": "café"})


@pytest.mark.parametrize("value", [b"1" + b"0" * 5000, b"1e999", b"[" * 5000 + b"]" * 5000, b'"\xff"'])
def test_an_odd_value_costs_only_its_field(api, value):
    api.fault = lambda call: Answer(200, b'{"servers": [{"name": "web", "tags": {}, "cpu": %s}]}' % value)
    reading = api.driver().read()
    assert [(item.key, dict(item.gaps)) for item in reading.items] == [(WEB, {"cpu": "Unreadable"})]
    assert [each.state for each in reading.coverage] == ["Complete"]


@pytest.mark.parametrize("body", [{"error": "rate limited"}, {"ok": False, "servers": []}])
def test_an_error_with_status_200_is_no_empty_list(api, body):
    api.fault = lambda call: Answer(200, body)
    assert [each.state for each in api.driver(api.config({"missingIsEmpty": True})).read().coverage] == ["Failed"]


def test_its_own_and_protected_accounts_are_kept(api):
    for name in ("robot", "root"):
        api.add(name)
    api.fault = lambda call: Answer(200, {"servers": list(api.servers.values())})
    login = {"username": "Robot", "password": "robots-password"}
    driver = api.driver(api.config(protected=[{"name": "root"}])).but(writer=login)
    outcomes = driver.apply({server("robot"): DELETE, server("root"): DELETE})
    assert "locked it out" in outcomes[server("robot")].error and "protected" in outcomes[server("root")].error
    assert api.writes == []


def test_the_check_writes_nothing_and_names_what_would_stop_an_undo(api):
    api.add("web")
    api.driver().check(WEB)
    with pytest.raises(Exception, match="401"):
        api.driver().but(writer={"token": "revoked-token"}).check(WEB)
    with pytest.raises(Exception, match="no delete request"):
        api.driver(api.config(delete=None)).check(WEB)
    assert api.writes == []

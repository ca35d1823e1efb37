"""What the runner says came of each change, and whether it could undo them."""

import pytest

from affidavit.contract.changes import Change
from tests.drivers.postgres.site import CREATE, DELETE, column, default, grant, membership, role, table

EACH_TYPE = (
    role("analysts"),
    membership("carol", "analysts"),
    grant("database", privilege="CREATE"),
    grant("schema", privilege="CREATE"),
    table(),
    column(role="dave"),
    default(),
    grant("all-tables", privilege="INSERT"),
)


def results(outcomes):
    return {key: outcome.result for key, outcome in outcomes.items()}


def test_what_was_made_has_the_uid_of_the_next_read_and_what_stood_there_is_found(site):
    made = site.driver.apply(dict.fromkeys(EACH_TYPE, CREATE))
    items = site.driver.items()
    assert {key: (each.result, each.uid) for key, each in made.items()} == {
        key: ("Made", items[key].uid) for key in EACH_TYPE
    }
    assert results(site.driver.apply(dict.fromkeys(EACH_TYPE, CREATE))) == dict.fromkeys(EACH_TYPE, "Found")
    for result in ("Made", "Found"):
        assert results(site.driver.apply(dict.fromkeys(EACH_TYPE, DELETE))) == dict.fromkeys(EACH_TYPE, result)


def test_a_failure_says_whether_anything_was_left_behind(site):
    site.sql("CREATE TABLE payroll ()")
    changes = {
        role("carol"): Change("Create", after={"login": False}),
        role("erin"): Change("Create", after={"passwordSecret": "missing"}),
        membership("carol", "missing"): CREATE,
        table("payroll"): CREATE,
        grant("all-tables"): CREATE,
    }
    outcomes = site.driver.apply(changes)
    assert all(each.error for each in outcomes.values())
    assert [outcomes[key].result for key in changes] == ["Found", "NotMade", "NotMade", "NotMade", "Unknown"]
    assert (site.roles("erin"), site.can(relation="payroll"), site.can()) == (set(), False, True)


def test_the_check_passes_while_all_can_be_undone_and_changes_nothing(site):
    assert not site.apply(dict.fromkeys(EACH_TYPE, CREATE))
    start, before = len(site.server.log()), site.driver.items()
    site.configured(databases=["shop", "gone"]).check(*EACH_TYPE, table("missing"), table(database="gone"))
    assert "statement:" not in site.server.log()[start:]
    assert site.driver.items() == before


def test_the_check_names_what_would_stop_the_undo(site):
    assert not site.apply(dict.fromkeys(EACH_TYPE, CREATE))
    with pytest.raises(Exception, match="password authentication failed"):
        site.driver.but(writer=site.driver.writer | {"PGPASSWORD": "wrong"}).check(table())
    with pytest.raises(Exception, match="not to the target elsewhere"):
        site.driver.but(target="elsewhere").check(table())
    site.sql(
        "ALTER ROLE analysts SUPERUSER; ALTER ROLE affidavit_writer NOCREATEROLE; ALTER TABLE orders OWNER TO dave"
    )
    for key, why in (
        (table(), 'table=orders: it was granted by "dave"'),
        (membership("carol", "analysts"), "is a superuser"),
        (role("carol"), "lacks CREATEROLE"),
    ):
        with pytest.raises(Exception, match=why):
            site.driver.check(key)
        assert site.expire({key: DELETE})[key]

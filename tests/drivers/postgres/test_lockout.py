"""No change takes away the way in of the logins through which terms end."""

import pytest

from tests.drivers.postgres.site import CREATE, DELETE, grant, membership, role, table

PUBLIC_CONNECT = grant("database", "PUBLIC", "CONNECT")


def terms_can_end(site):
    site.own("GRANT SELECT ON orders TO carol")
    return table() in site.driver.items() and not site.expire({table(): DELETE}) and not site.can()


@pytest.fixture
def rejecting(site):
    """pg_hba.conf turns the members of `banned` away."""
    rules = site.server.data / "pg_hba.conf"
    before = rules.read_text()
    first, *rest = before.splitlines(keepends=True)
    rules.write_text("".join([first, "host all +banned all reject\n", *rest]))
    site.server.restart()
    yield site
    rules.write_text(before)
    site.server.restart()


def test_the_connect_by_which_the_reader_gets_in_is_kept(site):
    errors = site.apply({PUBLIC_CONNECT: DELETE, grant("database", privilege="CREATE"): CREATE})
    assert list(errors) == [PUBLIC_CONNECT] and '"affidavit_reader" would lose CONNECT' in errors[PUBLIC_CONNECT]
    assert terms_can_end(site)
    site.sql("GRANT CONNECT ON DATABASE shop TO affidavit_reader")
    assert not site.apply({PUBLIC_CONNECT: DELETE}) and terms_can_end(site)


def test_the_end_of_a_term_on_that_connect_goes_ahead_and_keeps_the_way_in(site):
    assert not site.expire({PUBLIC_CONNECT: DELETE})
    assert site.sql("SELECT has_database_privilege('carol', 'shop', 'CONNECT')") == [(False,)]
    assert terms_can_end(site)


@pytest.mark.parametrize("key", [membership("team", "gate"), role("gate"), grant("database", "gate", "CONNECT")])
def test_a_group_through_which_the_reader_gets_in_is_kept(site, key):
    assert not site.apply({role("gate"): CREATE, role("team"): CREATE}, {membership("team", "gate"): CREATE})
    site.own("GRANT CONNECT ON DATABASE shop TO gate; REVOKE CONNECT ON DATABASE shop FROM PUBLIC")
    site.sql("GRANT team TO affidavit_reader")
    assert "lock Affidavit out" in site.apply({key: DELETE})[key] and terms_can_end(site)


@pytest.mark.parametrize("login", ["affidavit_writer", "affidavit_reader"])
def test_no_login_of_ours_joins_a_group_that_the_server_rejects(rejecting, login):
    rejecting.sql(f"CREATE ROLE banned; CREATE ROLE team; ALTER ROLE affidavit_writer SUPERUSER; GRANT team TO {login}")
    key = membership("team", "banned")
    assert "Affidavit" in rejecting.apply({key: CREATE})[key] and terms_can_end(rejecting)


def test_the_writer_does_not_join_rds_iam(site):
    site.sql("CREATE ROLE rds_iam; ALTER ROLE affidavit_writer SUPERUSER")
    key = membership("shop_owner", "rds_iam")
    assert "lock Affidavit out" in site.apply({key: CREATE})[key]


def test_a_new_role_that_would_get_its_creator_rejected_is_taken_back(rejecting):
    """From 16, whoever creates a role becomes a member of it."""
    assert bool(rejecting.apply({role("banned"): CREATE})) == (rejecting.version >= 16)
    assert terms_can_end(rejecting)

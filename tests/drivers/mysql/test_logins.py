"""A request's login, and Affidavit's own."""

import os
import subprocess
from contextlib import suppress

import pymysql
import pytest

from affidavit import drivers
from affidavit.contract.changes import Change
from affidavit.contract.connecting import Launch
from affidavit.simulator.manifests import RECIPIENT
from affidavit.testing.driving import origin
from tests.drivers.mysql.site import CREATE, ORDERS, UNDO, Site, grant, user, works
from tests.support.mysql import FLAVOURS, MySql, client

NAME = "jit_olga_0123456789"
LOGIN = user(NAME)
MAKE, ANEW = Change("Create", after={"login": True}, sealed=True), Change("Update", sealed=True)


def act(site, change, uid="request-uid"):
    return site.driver.but(request=origin(LOGIN, RECIPIENT, uid)).apply({LOGIN: change})[LOGIN]


def opens(site, password, name=NAME):
    with suppress(pymysql.OperationalError), site.server.connect(name, password):
        return True
    return False


def test_its_password_works_and_is_in_no_log(site, tmp_path):
    log = site.server.folder / "general.log"
    site.sql(f"SET GLOBAL general_log_file = '{log}', GLOBAL general_log = 1")
    password = act(site, MAKE).secret
    site.sql("SET GLOBAL general_log = 0")
    assert opens(site, password) and "CREATE USER" in log.read_text() and password not in log.read_text()


def test_a_password_is_set_anew_only_on_the_login_that_this_request_created(site):
    first = act(site, MAKE).secret
    assert act(site, ANEW, "another-request").error and not act(site, MAKE).secret and opens(site, first)
    second = act(site, ANEW).secret
    assert opens(site, second) and not opens(site, first)
    site.sql(f"DROP USER {NAME}", f"CREATE USER {NAME} IDENTIFIED BY 'theirs'")
    assert "did not create it" in act(site, ANEW).error and opens(site, "theirs")


def test_its_end_leaves_no_access_though_it_has_made_a_view(site):
    password = act(site, MAKE).secret
    assert not site.apply({grant("shop", user=NAME, privilege=each): CREATE for each in ("SELECT", "CREATE VIEW")})
    session = site.server.connect(NAME, password, "shop")
    assert works(session, "CREATE VIEW peek AS SELECT * FROM orders")
    site.sql("GRANT SELECT ON shop.peek TO dave")
    assert site.can("dave", "SELECT * FROM shop.peek")
    assert bool(site.expire({LOGIN: UNDO})) == (not site.mariadb)
    assert not (works(session) or opens(site, password) or site.can("dave", "SELECT * FROM shop.peek"))
    assert not site.sql("SELECT User FROM mysql.user WHERE User LIKE 'affidavit_id%'")


def test_an_account_never_has_an_empty_password_and_takes_one_from_a_secret(site, tmp_path):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/password").write_text("it's 100% \\secret")
    driver = site.configured(secrets=["app"]).but(secrets_dir=tmp_path)
    given = {"login": True, "passwordSecret": "app"}
    driver.apply({user("app"): Change("Create", after=given), LOGIN: Change("Create", after={"login": True})})
    assert opens(site, "it's 100% \\secret", "app") and LOGIN in driver.items() and not opens(site, "")


def test_the_client_logs_in_with_the_requests_details_whatever_the_persons_own_file_says(site, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".my.cnf").write_text("[client]\nuser=dave\npassword=dave\n")
    site.sql("""ALTER USER carol IDENTIFIED BY 'a"b#c\\\\d'""", "GRANT SELECT ON shop.orders TO carol")
    details = {"host": site.server.host, "port": str(site.server.port), "database": "shop"}
    words = [str(client(site.server.flavour)), "-Ne", "SELECT CURRENT_USER() FROM orders"]
    given = Launch(words, os.environ, details | {"login": "carol", "secret": 'a"b#c\\d'}, tmp_path)
    launch = drivers.launcher("mysql")(given)
    done = subprocess.run(launch.words, env=launch.environment, capture_output=True, text=True, check=False)
    assert done.stdout == "carol@%\n", done.stderr


def test_ssl_modes(site):
    """MySQL makes itself a certificate, for no host. MariaDB 10 has none."""

    def reaches(mode, **more):
        return site.driver.but(reader=site.driver.reader | {"sslMode": mode} | more).read().target is not None

    assert reaches("preferred") and reaches("Disabled\n") and not reaches("prefer")
    assert reaches("required") == (not site.mariadb)
    assert not reaches("verify_ca")
    if not site.mariadb:
        authority = {"ca.crt": (site.server.folder / "data/ca.pem").read_text()}
        assert reaches("VERIFY_CA", **authority) and not reaches("", **authority)


@pytest.mark.parametrize("flavour", FLAVOURS)
def test_the_target_outlives_a_restart_and_is_not_another_servers(flavour):
    with MySql(flavour) as first, MySql(flavour) as second:
        site, other = Site(first), Site(second)
        first.sql("UPDATE mysql.proxies_priv SET `Timestamp` = `Timestamp` - INTERVAL 1 SECOND")  # never made at once
        target = site.driver.read().target
        first.restart()
        assert site.driver.read().target == target
        with pytest.raises(Exception, match="but the Proposal is for"):
            other.driver.apply({ORDERS: CREATE}, target=target)
        assert not other.can()

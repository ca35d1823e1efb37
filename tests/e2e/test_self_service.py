"""From no login to psql, judged by what PostgreSQL lets the requester do."""

import json
import signal

import psycopg
import pytest

from tests.support.argocd import ArgoScripts
from tests.support.namespace import Namespace, condition, documents, manifest
from tests.support.observing import total
from tests.support.release import PrivateRelease
from tests.support.self_service import OFFER, Counter, psql
from tests.support.shop import SETTINGS, Shop
from tests.support.tools import ROOT, run
from tests.support.waiting import wait_for

KINDS = ("AccessRequest", "DesiredState", "Proposal", "Approval", "Finding", "Observation", "ExternalSystem")
KINDS += ("Event", "ConfigMap", "Secret", "Job", "Pod")


@pytest.fixture
def team():
    namespace = Namespace.fresh()
    yield namespace
    namespace.remove()


@pytest.fixture
def counter(shop, team, tmp_path):
    return Counter(shop, team, tmp_path)


@pytest.fixture
def automatic(shop, team, tmp_path):
    return Counter(shop, team, tmp_path, mode="Auto")


def all_that_is_written(counter, operator):
    ns = counter.ns
    objects = [each.list(kind) for each in (ns, counter.team) for kind in KINDS]
    logs = [ns.logs(pod["metadata"]["name"]) for pod in ns.list("Pod") if pod["status"]["phase"] == "Succeeded"]
    return "\n".join([json.dumps(objects), *logs, operator.logs(), counter.shop.server.log()])


def health(obj):
    return ArgoScripts(documents(ROOT / "deploy/argocd/argocd-cm.yaml")[0]["data"]).health(obj)[0]


def test_one_command_and_one_approval_give_one_table_and_leave_no_login(ns, counter, operator):
    queries = psql("TABLE orders", "TABLE customers", r"\getenv secret PGPASSWORD", r"\echo :USER :secret")
    asked = counter.offer, "--set", "tables=orders", "--for", "1h", "--reason", "INC-42"
    with counter.started("connect", *asked, "--", *queries) as connect:
        waiting = counter.wait_reason("AwaitingApproval")
        name = f"{counter.team.name}/{waiting['metadata']['name']}"
        assert health(waiting) == "Suspended" and condition(waiting, "Reconciling")["status"] == "True"
        assert health(ns.get("Offer", OFFER)) == "Healthy" and not counter.logins()
        assert total(operator.metrics(), "affidavit_access_requests", namespace=ns.name, phase="Pending") == 1
        shown = ns.approver("alice", "just-in-time").kubectl("approve", "-y", name).stdout
        output, notes = connect.communicate(timeout=120)
    assert all(word in shown for word in ("olga", OFFER, "tables", "orders", "INC-42")), shown
    assert connect.returncode == 0, notes
    row, login, password = output.split()
    assert row == "1" and login.startswith("jit_olga_")
    assert "permission denied for table customers" in notes and f"kubectl approve -n {ns.name} {name}" in notes

    counter.wait_until_nothing_is_left()
    assert not counter.can_log_in({"login": login, "secret": password}) and not counter.olga.list("AccessRequest")
    written = all_that_is_written(counter, operator)
    assert "BEGIN AGE ENCRYPTED FILE" in written and login in counter.shop.server.log()
    assert len(password) > 40 and password not in written
    terms = ns.affidavit("report", "-o", "json").stdout
    assert all(word in terms for word in (login, "olga", "alice", name)), terms


def test_a_run_that_fails_tells_the_requester_and_shows_the_password_nowhere(ns, shop, automatic, operator):
    shop.sql("ALTER TABLE invoices OWNER TO postgres")
    done = automatic.run("request", automatic.offer, "--set", "tables=invoices", "--wait", "-o", "json", check=False)
    result = json.loads(done.stdout)
    assert (done.returncode, result["outcome"]) == (5, "Failed") and "invoices" in result["message"]

    sealed = wait_for(lambda: automatic.olga.get("AccessRequest", result["name"])["status"]["sealedSecret"])
    key = f"{automatic.env['XDG_CONFIG_HOME']}/affidavit/key.txt"
    password = run("age", "--decrypt", "--identity", key, stdin=sealed).stdout
    assert automatic.can_log_in({"login": result["login"], "secret": password})
    assert password not in all_that_is_written(automatic, operator)
    automatic.run("withdraw", result["name"])
    automatic.wait_until_nothing_is_left()


def test_an_extension_keeps_the_login_and_the_end_takes_its_sessions_but_not_its_data(ns, shop, automatic):
    shop.sql("CREATE SCHEMA scratch; GRANT ALL ON SCHEMA scratch TO PUBLIC", user="writer")
    name = automatic.ask("orders,invoices")
    details = automatic.details(name)
    with automatic.session(details) as session:
        session.execute("CREATE TABLE scratch.notes AS TABLE invoices")
        too_long = automatic.run("extend", name, "--for", "9h", check=False)
        assert too_long.returncode and "at most 8h" in too_long.stdout + too_long.stderr
        assert "is granted until" in automatic.run("extend", name, "--for", "2h").stdout
        (listed,) = json.loads(automatic.run("requests", "-o", "json").stdout)["requests"]
        assert 7000 < listed["secondsLeft"] < 7200 and automatic.details(name)["secret"] == details["secret"]
        answer = ns.affidavit("who-can", "shop", "SELECT", "shop.public.orders").stdout
        assert any(details["login"] in line and " olga " in line for line in answer.splitlines()), answer

        assert "a read confirms" in automatic.run("withdraw", name, "--wait").stdout
        with pytest.raises(psycopg.OperationalError):
            session.execute("TABLE orders")
    assert not automatic.logins() and not automatic.can_log_in(details)
    assert shop.sql("TABLE scratch.notes") == [(1,)]


def test_a_term_ends_under_a_running_command_which_is_warned(automatic):
    asked = automatic.offer, "--set", "tables=orders", "--for", "30s"
    done = automatic.run("connect", *asked, "--", *psql("SELECT pg_sleep(120)"), check=False)
    assert done.returncode == 2 and "terminating connection" in done.stderr and "this access ends in" in done.stderr
    automatic.wait_until_nothing_is_left()


def test_a_denial_a_refusal_and_a_lost_key_are_told_to_the_requester(ns, counter, tmp_path):
    with counter.started("connect", counter.offer, "--set", "tables=orders", "--", "true") as connect:
        name = counter.wait_reason("AwaitingApproval")["metadata"]["name"]
        alice = ns.approver("alice", "just-in-time")
        alice.affidavit("deny", "-y", name, "--comment", "use the replica")
        notes = connect.communicate(timeout=60)[1]
    assert connect.returncode == 1 and "alice" in notes and "use the replica" in notes
    counter.wait_until_nothing_is_left()

    for words, said in (
        ((counter.offer, "--set", "tables=salaries"), "any of orders, customers, invoices"),
        ((counter.offer, "--set", "table=orders"), "it has tables"),
        ((counter.offer, "--set", "tables=orders", "--for", "9h"), "at most 8h"),
        ((counter.offer, "--set", "tables=orders", "--recipient", "age1oops"), "an age public key"),
        ((f"{ns.name}/shop-write",), "lacks the verb request on offers/shop-write"),
    ):
        done = counter.run("request", *words, "--wait", check=False)
        assert done.returncode == 4 and said in done.stdout + done.stderr, done
    ns.patch("ChangePolicy", "just-in-time", {"spec": {"maxDuration": "2h"}})
    done = counter.run("connect", counter.offer, "--set", "tables=orders", "--for", "3h", check=False)
    assert done.returncode == 4 and "2h" in done.stderr and not counter.logins()

    name = counter.ask()
    counter.olga.wait_condition("AccessRequest", name, "Ready", "False", "AwaitingApproval")
    alice.kubectl("approve", "-y", name)
    details = counter.details(name)
    (tmp_path / "affidavit/key.txt").unlink()
    assert f"affidavit withdraw {name}" in counter.run("connect", "--request", name, check=False).stderr
    counter.run("withdraw", name)
    wait_for(lambda: not counter.can_log_in(details), what="the login to go")


@pytest.mark.parametrize("moment", ["before approval", "while it is granted", "in the command"])
def test_ctrl_c_leaves_nothing(ns, shop, counter, moment):
    command = "sh", "-c", "echo $PGUSER; exec sleep 600"
    with counter.started("connect", counter.offer, "--set", "tables=orders", "--", *command) as connect:
        counter.wait_reason("AwaitingApproval")
        with shop.connect(autocommit=False) as blocker:
            if moment == "while it is granted":
                blocker.execute("GRANT SELECT ON orders TO contractor")
            if moment != "before approval":
                ns.approver("alice").approve(ns.wait_proposal("Pending"))
                wait_for(counter.logins, what="the login to be made")
            if moment == "in the command":
                assert connect.stdout.readline().strip() in counter.logins()
            connect.send_signal(signal.SIGINT)
            assert connect.wait(30) == 130 and not counter.olga.list("AccessRequest")
            blocker.rollback()
    counter.wait_until_nothing_is_left()


def test_a_namespace_that_is_served_for_requests_alone_takes_its_access_with_it(request, start_postgres, tmp_path):
    ns, team = Namespace.fresh("isolated"), Namespace.fresh("isolated")
    release = PrivateRelease(ns)
    request.addfinalizer(team.remove)
    request.addfinalizer(release.close)
    release.set(requestNamespaces=[team.name])
    assert not any(team.as_user(release.user).can("list", each) for each in ("desiredstates", "proposals"))
    counter = Counter(Shop(start_postgres(settings=SETTINGS), ns), team, tmp_path, mode="Auto")
    details = counter.details(counter.ask())
    assert counter.can_log_in(details)
    team.delete("Namespace", team.name)
    counter.wait_until_nothing_is_left()
    assert not counter.can_log_in(details)


def test_a_request_from_git_stays_ended_and_a_copy_of_it_grants_nothing(automatic):
    recipient = automatic.olga.get("AccessRequest", first := automatic.ask())["spec"]["recipient"]
    automatic.run("withdraw", first)
    spec = {"offerRef": {"name": OFFER, "namespace": automatic.ns.name}, "parameters": {"tables": ["orders"]}}
    spec |= {"duration": "15s", "recipient": recipient}
    wish = manifest("AccessRequest", "inc-42", {"annotations": {"affidavit.dev/requested-by": "olga"}}, spec=spec)
    automatic.olga.apply(wish)
    ended = automatic.olga.wait_condition("AccessRequest", "inc-42", "Ready", "True", "Expired")
    assert ended["status"]["phase"] == "Ended" and health(ended) == "Healthy" and "sealedSecret" not in ended["status"]
    automatic.olga.apply(wish)

    automatic.olga.create(
        manifest("AccessRequest", "copy", {"annotations": ended["metadata"]["annotations"]}, spec=spec)
    )
    automatic.olga.wait_condition("AccessRequest", "copy", "Ready", "False", "Restored")
    automatic.wait_until_nothing_is_left()
    assert automatic.olga.get("AccessRequest", "inc-42")["status"] == ended["status"]

"""The rules of docs/guides/add-controls.md, as written there, judged by what PostgreSQL lets the contractor do."""

import json
import re
import time

import psycopg
import pytest
import yaml

from affidavit.api.policy import PolicySpec
from affidavit.api.proposal import FrozenPolicy
from affidavit.api.times import format_time, parse_time
from affidavit.core.model.policies import Policy
from tests.e2e.test_approval import approval
from tests.support.api import ApiError
from tests.support.fleet import name_of
from tests.support.namespace import Namespace, condition
from tests.support.self_service import Counter
from tests.support.tools import ROOT
from tests.support.waiting import wait_for
from tests.support.web import SILENCE, Answer, WebServer

GUIDE = (ROOT / "docs/guides/add-controls.md").read_text()
GROUPS, EMERGENCY, FREEZE, TOTAL, TICKET = map(yaml.safe_load, re.findall(r"```yaml\n(.*?)```", GUIDE, flags=re.S))
OFFBOARD, LIFT = (each.split()[1:] for each in re.findall(r"```sh\n(.*?)```", GUIDE, flags=re.S))
AUTO = {"modes": {"create": "Auto"}}
AUDIT = "quarterly-audit"


def govern(shop, *rules):
    objects = shop.manifests()
    for each in rules:
        objects["ChangePolicy"]["spec"] |= each
    return shop.namespace.apply(objects["ExternalSystem"], objects["ChangePolicy"])


def ask(shop, user="olga", name=AUDIT, tables=("orders",), **spec):
    wanted = shop.manifests(duration="30m")["DesiredState"]
    wanted["metadata"] = {"name": name, "annotations": {"affidavit.dev/requested-by": user}}
    wanted["spec"]["resources"][0]["forEach"]["table"] = list(tables)
    wanted["spec"] = {key: value for key, value in (wanted["spec"] | spec).items() if value}
    return shop.namespace.bind(user, "affidavit-requester").apply(wanted)


def approver(ns, user, *groups):
    ns.bind(user, "affidavit-approver")
    return ns.as_user(user, groups)


def run(person, *args, **options):
    return person.affidavit(*args, *(f"--as-group={each}" for each in person.groups), **options)


def report(ns):
    return json.loads(ns.affidavit("report", "-o", "json").stdout)


def test_two_groups_take_two_people_and_neither_is_the_requester(ns, shop):
    olga, bob = approver(ns, "olga", "data-owners", "security"), approver(ns, "bob", "data-owners", "security")
    dana, erin = approver(ns, "dana", "data-owners"), approver(ns, "erin", "sales")
    govern(shop, GROUPS)
    ask(shop)
    name = name_of(proposal := ns.wait_proposal("Pending"))
    assert [each["name"] for each in proposal["status"]["awaited"]] == ["data", "security"]

    for forgery, said in (
        (lambda: dana.approve(name, "approved-by.security"), "cannot approve for security"),
        (lambda: dana.approve(name), "with one of the annotations affidavit.dev/approved-by.data"),
        (
            lambda: erin.create(approval(proposal, "erin", "x", groups=["security"])),
            "erin is not in the group security",
        ),
        (lambda: erin.create(approval(proposal, "erin", "x", requirement="security")), "Only the operator sets"),
    ):
        with pytest.raises(ApiError, match=said):
            forgery()
    assert "your groups are sales" in run(erin, "approve", "-y", name, check=False).stderr
    assert "excludes the requester" in run(olga, "approve", "-y", name, check=False).stderr
    olga.approve(name, "approved-by.security")
    run(bob, "approve", "-y", name)
    wait_for(lambda: ns.get("DesiredState", AUDIT), lambda found: "awaits 1 of" in condition(found, "Ready")["message"])
    assert not shop.can_select()

    dana.approve(name, "approved-by.data")
    ns.wait_condition("DesiredState", AUDIT, "Granted")
    assert shop.can_select()
    assert report(ns)["changes"][0]["authority"] == "bob, dana, for data (data-owners) and security (security)"


@pytest.mark.parametrize("isolated", [{"replicas": 0}], indirect=True)
def test_an_emergency_is_announced_reviewed_by_another_and_ended_by_a_denial(ns, shop, isolated, node_ip):
    with WebServer(lambda call: SILENCE if "dead" in call.path else Answer(), node_ip) as chat:
        hooks = {name: {"secretName": name} for name in ("security", "dead", "not-chosen")}
        for name in hooks:
            isolated.home.secret(name, {"url": f"{chat.url}/{name}"})
        isolated.set(replicas=1, webhooks=hooks)
        govern(shop, EMERGENCY, {"notify": ["securty"]})
        invalid = ns.wait_condition("ChangePolicy", "contractors", "Ready", "False", "Invalid")
        assert "spec.notify[0]" in condition(invalid, "Ready")["message"]
        govern(shop, EMERGENCY, {"notify": [*EMERGENCY["notify"], "dead"], "approval": {"reviewWithin": "5s"}})

        def heard(headline):
            texts = (call.body["text"] for call in chat.calls if call.path == "/security")
            return next((each for each in texts if headline in each), None)

        shop.sql("GRANT pg_signal_backend TO writer")
        olga, bob = approver(ns, "olga"), approver(ns, "bob")
        ask(shop, justification="INC-7 <!channel>")
        ask(shop, name="brief", tables=["invoices"], duration="24s")
        ns.wait_condition("DesiredState", AUDIT, "Granted")
        name = name_of(ns.wait_proposal("Verified", labels=f"affidavit.dev/desired-state={AUDIT}"))
        assert shop.can_select() and "Requester: olga" in wait_for(lambda: heard(f"review needed*: Proposal `{name}`"))
        assert "&lt;!channel&gt;" in wait_for(lambda: heard(f"Review overdue*: Proposal `{name}`"))
        assert ("Unreviewed", name) in {(each["reason"], each["about"]) for each in report(ns)["gaps"]}
        assert "never reviews" in run(olga, "approve", "-y", name, check=False).stderr
        olga.approve(name)
        wait_for(lambda: [condition(each, "Ready").get("reason") for each in ns.list("Approval")] == ["Requester"])

        with shop.connect("contractor", autocommit=False) as session:
            session.execute("TABLE orders")
            run(bob, "deny", "-y", name, "-m", "there was no incident")
            ns.wait_condition("DesiredState", AUDIT, "Ready", "False", "Denied")
            with pytest.raises(psycopg.Error):
                session.execute("TABLE orders")
        assert not shop.can_select()

        assert "desiredstate brief" in wait_for(lambda: heard("Access ends soon"))
        ns.wait_condition("DesiredState", "brief", "Ready", "True", "Expired")
        run(
            bob,
            "approve",
            "-y",
            name_of(ns.wait_proposal("Verified", action="Apply", labels="affidavit.dev/desired-state=brief")),
        )
        ns.wait_condition("DesiredState", "brief", "Reviewed")
        assert not shop.grants() and {call.path for call in chat.calls} == {"/security", "/dead"}
    lines = [json.loads(line) for line in isolated.logs().splitlines() if line.startswith('{"audit"')]
    assert [each["actor"] for each in lines if each["event"] == "reviewed"] == ["bob", "bob"]
    assert "bob denied it on review" in {each["endedEarly"] for each in report(ns)["changes"]}


def test_a_freeze_holds_back_a_grant_and_not_the_end_of_one(ns, shop):
    for wrong, field in (({"schedule": "0 18 * * 8"}, "schedule"), ({"timeZone": "Berlin"}, "timeZone"), ({}, None)):
        govern(shop, AUTO, {"windows": [FREEZE["windows"][0] | wrong]})
        said = condition(ns.wait_condition("ChangePolicy", "contractors", "Ready", str(not field)), "Ready")["message"]
        assert not field or said.startswith(f"spec.windows[0].{field}: ")
    govern(shop, AUTO)
    ask(shop, name="before", tables=["invoices"])
    ns.wait_condition("DesiredState", "before", "Granted")

    now = time.gmtime()
    frozen = {"kind": "Deny", "schedule": f"{now.tm_min} {now.tm_hour} * * *", "duration": f"{now.tm_sec + 40}s"}
    govern(shop, AUTO, {"windows": [frozen]})
    opens_at = wait_for(lambda: ns.get("ChangePolicy", "contractors")["status"].get("opensAt"))
    ask(shop)
    ns.delete("DesiredState", "before")
    assert (
        opens_at
        in condition(ns.wait_condition("DesiredState", AUDIT, "Ready", "False", "OutsideWindow"), "Ready")["message"]
    )
    assert "when the window opens" in ns.affidavit("explain", AUDIT, check=False).stdout
    wait_for(lambda: not shop.can_select("invoices"), what="the withdrawal")
    assert time.time() < parse_time(opens_at)
    wait_for(shop.can_select, what="the window to open")
    (granting,) = ns.list("Proposal", f"affidavit.dev/desired-state={AUDIT}")
    assert parse_time(granting["status"]["execution"]["startedAt"]) >= parse_time(opens_at)


def test_extensions_stop_at_the_total_and_the_reason_names_a_ticket(ns, shop):
    govern(shop, AUTO, TOTAL, TICKET)
    ask(shop, justification="I need it")
    refused = ns.wait_condition("DesiredState", AUDIT, "Ready", "False", "PolicyViolation")
    assert "must name a ticket" in condition(refused, "Ready")["message"] and not shop.can_select()

    govern(shop, AUTO, TICKET, {"maxDuration": "45s", "maxTotalDuration": "45s"})
    ask(shop, justification="OPS-1", duration="30s")
    began = parse_time(ns.wait_condition("DesiredState", AUDIT, "Granted")["status"]["grantedAt"])
    for seconds, reason in ((40, "AsWanted"), (50, "PolicyViolation")):
        ask(shop, justification="OPS-1", duration=None, expiresAt=format_time(int(began) + seconds))
        wait_for(lambda: ns.get("DesiredState", AUDIT), lambda found, reason=reason: judged_as(found, reason))
    wait_for(lambda: "with all extensions" in condition(ns.get("DesiredState", AUDIT), "Ready")["message"])
    assert shop.can_select()
    wait_for(lambda: not shop.can_select(), what="the end")
    assert began + 39 <= time.time() < began + 49
    ns.wait_condition("DesiredState", AUDIT, "Ready", "True", "Expired")
    assert len(shop.statements("GRANT SELECT")) == 1


def judged_as(desired, reason):
    current = desired["status"]["observedGeneration"] == desired["metadata"]["generation"]
    return current and condition(desired, "Ready")["reason"] == reason


@pytest.fixture
def team():
    namespace = Namespace.fresh()
    yield namespace
    namespace.remove()


def test_a_leaver_loses_everything_whatever_git_says_and_nobody_else_anything(ns, shop, team, tmp_path):
    shop.sql("GRANT contractor TO writer WITH ADMIN OPTION; GRANT pg_signal_backend TO writer")
    shop.sql(f"CREATE ROLE contractor2 LOGIN PASSWORD '{shop.password}'")
    shop.sql("GRANT SELECT ON customers TO contractor, contractor2", user="writer")
    counter = Counter(shop, team, tmp_path, mode="Auto")
    govern(shop, AUTO)
    login = counter.details(counter.ask())
    ask(shop, user="manager")
    ns.wait_condition("DesiredState", AUDIT, "Granted")
    shop.sql("CREATE TABLE notes (id int); ALTER TABLE notes OWNER TO contractor")

    shown = ns.affidavit(*OFFBOARD, "--dry-run").stdout
    assert (
        all(each in shown for each in ("table=customers", "table=orders", login["login"]))
        and "contractor2" not in shown
    )
    refused = ns.bind("intern", "affidavit-viewer").affidavit(*OFFBOARD, "-y", check=False)
    assert (
        refused.returncode == 1
        and "cannot write ChangePolicy" in refused.stderr
        and "cannot delete AccessRequest" in refused.stderr
    )
    assert shop.can_select() and counter.can_log_in(login)

    with shop.connect("contractor") as session:
        done = ns.affidavit(*OFFBOARD, "-y", check=False, timeout=200)
        with pytest.raises(psycopg.OperationalError):
            session.execute("SELECT 1")
    assert done.returncode == 1 and "role role=contractor" in done.stderr and "it cannot log in" in done.stderr, (
        done.stderr
    )
    assert not counter.can_log_in({"login": "contractor", "secret": shop.password}) and not counter.can_log_in(login)
    assert not {each for each in shop.grants() if each[0] != "notes"} and shop.can_select("customers", "contractor2")
    ns.wait_condition("DesiredState", AUDIT, "Ready", "False", "PolicyViolation")

    shop.sql("ALTER TABLE notes OWNER TO writer")
    assert "a read confirms" in ns.affidavit(*OFFBOARD, "-y", timeout=200).stdout
    assert not shop.sql("SELECT FROM pg_roles WHERE rolname = 'contractor'")

    assert AUDIT in ns.affidavit(*LIFT, "-y").stdout
    shop.sql(f"CREATE ROLE contractor LOGIN PASSWORD '{shop.password}'")
    wait_for(shop.can_select, what="the claim to count again")


def test_the_defaults_that_the_api_server_adds_leave_a_policy_of_152e636_as_it_was_frozen(ns):
    stored = {
        each["kind"]: each for each in json.loads((ROOT / "tests/unit/core/state/half-approved.json").read_text())
    }
    served = ns.create(stored["ChangePolicy"] | {"metadata": {"name": "grants"}}, dry_run=True)
    assert served["spec"]["approval"]["reviewWithin"] == "24h"
    now = Policy("grants", PolicySpec.model_validate(served["spec"]), None, {}, ())
    assert now.frozen == FrozenPolicy.model_validate(stored["Proposal"]["spec"]["policyRef"])

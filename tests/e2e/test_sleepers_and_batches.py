"""Revoking with nothing but the node left, and many requests in one pod."""

import time

import pytest

from affidavit.api.times import format_time, parse_time
from tests.support.namespace import cluster, condition, manifest
from tests.support.waiting import wait_for


def start(ns, shop, **runner):
    objects = shop.manifests(interval="30s")
    objects["ExternalSystem"]["spec"]["runner"] |= runner
    spec = objects["ChangePolicy"]["spec"]
    spec |= {"match": [{"type": "table-grant", "id": {"role": "*"}}], "modes": {"create": "Auto"}, "validations": []}
    ns.apply(objects["ExternalSystem"], objects["ChangePolicy"])
    ns.wait_condition("ExternalSystem", "shop", "Ready")


def ask(ns, role="contractor", table="orders", seconds=3600):
    end = round(time.time() + seconds, 3)
    identity = {"database": "shop", "schema": "public", "table": table, "role": role, "privilege": "SELECT"}
    entry = {"type": "table-grant", "id": identity}
    spec = {"systemRef": {"name": "shop"}, "expiresAt": format_time(end), "resources": [entry]}
    ns.apply(manifest("DesiredState", role, spec=spec))
    return end


def sleeper(ns, end):
    def found():
        asleep = (each for each in ns.list("Proposal") if condition(each, "Started").get("reason") == "Sleeping")
        return next((each for each in asleep if parse_time(each["spec"]["notBefore"]) == end), None)

    return wait_for(found, what="a sleeper")


def revoked_at(shop):
    wait_for(lambda: not shop.can_select(), timeout=120, what="the grant to go")
    return time.time()


@pytest.mark.serial
def test_a_term_ends_with_the_operator_and_the_api_server_stopped(ns, shop, isolated):
    start(ns, shop)
    end = ask(ns, seconds=22)
    name = sleeper(ns, end)["metadata"]["name"]
    ns.wait_condition("DesiredState", "contractor", "Granted")
    isolated.stop()
    cluster("pause-apiserver")
    try:
        assert shop.can_select() and time.time() < end
        assert revoked_at(shop) >= end
    finally:
        cluster("resume-apiserver")
    isolated.start()
    ns.wait_proposal("Verified", name=name)
    ns.wait_condition("DesiredState", "contractor", "Ready", reason="Expired")
    assert [each["spec"]["action"] for each in ns.list("Proposal")] == ["Apply", "Expire"]
    assert "late" not in condition(ns.wait_proposal("Verified", action="Apply"), "Discharged")["message"]


def test_an_extension_an_eviction_and_a_withdrawal_each_cancel_the_sleeper(ns, shop):
    start(ns, shop)
    first = sleeper(ns, ask(ns, seconds=300))
    end = ask(ns, seconds=400)
    ns.wait_proposal("Verified", action="Extend")
    ns.wait_proposal("Superseded", name=first["metadata"]["name"])
    second = sleeper(ns, end)
    ns.delete("Pod", second["status"]["execution"]["pod"])
    ns.wait_proposal("Superseded", name=second["metadata"]["name"])
    third = sleeper(ns, end)
    assert shop.can_select()
    ns.delete("DesiredState", "contractor")
    revoked_at(shop)
    ns.wait_proposal("Superseded", name=third["metadata"]["name"])
    assert condition(ns.get("ExternalSystem", "shop"), "Ready")["status"] == "True"
    assert len(shop.statements("REVOKE")) == 1


def test_requests_that_wait_together_share_a_pod_and_fail_alone(ns, shop):
    roles = [f"r{number}" for number in range(20)]
    shop.sql("; ".join(f"CREATE ROLE {role}" for role in roles) + "; CREATE TABLE not_ours (id int)")
    start(ns, shop, concurrency=1, lead="0s")
    for role in roles:
        ask(ns, role, "not_ours" if role == "r9" else "orders")
    for role in set(roles) - {"r9"}:
        ns.wait_condition("DesiredState", role, "Granted")
        assert shop.grants(role) == {("orders", "SELECT")}
    failed = ns.wait_proposal("Unconverged", labels="affidavit.dev/desired-state=r9")
    assert "not_ours" in failed["status"]["execution"]["errors"][0]
    granted = [each["status"]["execution"] for each in ns.list("Proposal") if each["status"].get("phase") == "Verified"]
    assert {each["exitCode"] for each in granted} == {0}
    assert len({each["pod"] for each in granted}) < len(roles) / 2

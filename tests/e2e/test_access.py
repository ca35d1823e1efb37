"""Effective access from a real collector's Observations, with the rights of the chart's roles."""

import json
import time

from affidavit.api.times import parse_time
from tests.support.namespace import manifest
from tests.support.waiting import wait_for

ORDERS = "who-can", "shop", "SELECT", "shop.public.orders"


def test_a_membership_is_shown_approved_and_then_found(ns, shop):
    shop.sql("CREATE ROLE analysts; GRANT SELECT ON orders TO analysts", user="writer")
    shop.sql("GRANT pg_write_all_data TO analysts")
    objects = shop.manifests()
    objects["ChangePolicy"]["spec"]["match"] = [{"type": "membership", "id": {"role": "contractor"}}]
    joining = {"type": "membership", "id": {"role": "contractor", "memberOf": "analysts"}}
    wanted = {"systemRef": {"name": "shop"}, "justification": "audit", "duration": "1h", "resources": [joining]}
    ns.apply(objects["ExternalSystem"], objects["ChangePolicy"], manifest("DesiredState", "audit", spec=wanted))
    name = ns.wait_proposal("Pending")["metadata"]["name"]
    alice = ns.approver("alice", "contractors")

    def principals(user=alice):
        return {each["name"]: each for each in json.loads(user.affidavit(*ORDERS, "-o", "json").stdout)["principals"]}

    assert principals().keys() == {"analysts", "postgres", "writer"} and not shop.can_select()
    for shown in (alice.affidavit("diff", check=False), alice.kubectl("approve", name, "--yes")):
        assert "SELECT on shop.public.orders" in shown.stdout
        assert "WARNING: a member can use pg_write_all_data" in shown.stdout

    ns.wait_proposal("Verified", name=name)
    (path,) = wait_for(lambda: principals().get("contractor"), what="a read to show the membership")["paths"]
    assert shop.can_select()
    assert (path["via"], path["status"], path["approvers"]) == (["analysts"], "temporary", ["alice"])
    assert 3400 < parse_time(path["until"]) - time.time() <= 3600
    assert "approved by alice" in alice.affidavit("what-can", "shop", "contractor").stdout
    assert "memberOf=analysts" in alice.affidavit("report", "--role", "contractor").stdout

    bob = ns.grant("bob", ["get", "list"], "observations", "externalsystems")
    assert [each["status"] for each in principals(bob)["contractor"]["paths"]] == ["unknown"]
    refused = ns.as_user("mallory").affidavit(*ORDERS, check=False)
    assert refused.returncode == 2 and "forbidden" in refused.stderr

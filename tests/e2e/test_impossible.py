"""What cannot be done is not put to approvers, and what needs no doing runs no Job."""

import json

from tests.support.namespace import condition
from tests.support.waiting import wait_for

MESSAGE = "There is no table public.ordres; did you mean orders?"


def claiming(objects, name, role, table, privilege="SELECT", **rest):
    identity = {"database": "shop", "schema": "public", "table": table, "role": role, "privilege": privilege}
    spec = {"systemRef": {"name": "shop"}, "resources": [{"type": "table-grant", "id": identity} | rest]}
    return objects["DesiredState"] | {"metadata": {"name": name}, "spec": spec | {"duration": "1h"}}


def test_a_misspelt_table_is_told_everywhere_and_followed_as_it_comes_and_goes(ns, shop):
    objects = shop.manifests()
    shop.sql("ALTER TABLE invoices OWNER TO contractor")
    ns.apply(objects["ExternalSystem"], objects["ChangePolicy"])
    wrong = json.dumps(claiming(objects, "typo", "contractor", "ordres"))

    asked = ns.affidavit("request", "-f", "-", "--wait", "--timeout", "2m", "-o", "json", stdin=wrong, check=False)
    result = json.loads(asked.stdout)
    assert (result["outcome"], result["reason"]) == ("Invalid", "Impossible")
    assert MESSAGE in result["message"]
    assert MESSAGE in ns.wait_finding("Missing", "typo")["spec"]["message"]
    assert MESSAGE in ns.affidavit("explain", "dstate/typo", check=False).stdout
    assert ns.affidavit("diff", "typo", check=False).stdout.count(MESSAGE) == 1

    own = json.dumps(claiming(objects, "own", "contractor", "invoices"))
    assert "is granted" in ns.affidavit("request", "-f", "-", "--wait", "--timeout", "2m", stdin=own).stdout
    assert shop.can_select("invoices")
    assert condition(ns.get("DesiredState", "own"), "Converged")["status"] == "True"
    assert not ns.list("Proposal") and not ns.list("Job")

    shop.sql("CREATE TABLE ordres ()", user="writer")
    name = ns.wait_proposal("Pending")["metadata"]["name"]
    shop.sql("DROP TABLE ordres")
    ns.wait_proposal("Superseded", name=name)
    ns.wait_condition("DesiredState", "typo", "Ready", "False", "Impossible")

    shop.sql("CREATE TABLE ordres ()", user="writer")
    ns.approver("alice", "contractors").approve(ns.wait_proposal("Pending"))
    wait_for(lambda: shop.can_select("ordres"), timeout=120, what="the grant")

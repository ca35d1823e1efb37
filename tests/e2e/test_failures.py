"""A run that really fails, from the preview of its request to the grant once the cause is gone."""

import json
from concurrent.futures import ThreadPoolExecutor


def test_a_refused_grant_is_told_to_everyone_and_then_made(ns, shop):
    objects = shop.manifests()
    ask = objects.pop("DesiredState")
    ask["spec"]["resources"] = [
        {
            "type": "table-grant",
            "id": {"role": "contractor", "database": "shop", "schema": "public", "privilege": "SELECT"},
            "forEach": {"table": ["orders", "invoices"]},
        }
    ]
    name, alice = ask["metadata"]["name"], ns.approver("alice", "contractors")
    objects["ChangePolicy"]["spec"]["maxDuration"] = "4w"
    ns.apply(*objects.values())
    shop.sql("ALTER TABLE orders OWNER TO postgres")

    def request_and_approve():
        flags = "-f", "-", "--for", "1w2d", "--wait", "--timeout", "100s", "-o", "json"
        with ThreadPoolExecutor() as pool:
            waiting = pool.submit(ns.affidavit, "request", *flags, stdin=json.dumps(ask), check=False)
            pending = ns.wait_proposal("Pending")["metadata"]["name"]
            return alice.affidavit("approve", pending, "--yes").stdout, waiting.result()

    shown, done = request_and_approve()
    result = json.loads(done.stdout)
    assert "for 216h from the start" in shown and "Last attempt" not in shown
    assert (done.returncode, result["outcome"]) == (5, "Failed")
    error = result["lastFailure"]["message"]
    assert "table=orders" in error and not shop.can_select("orders")

    ns.wait_proposal("Pending")
    assert "table=orders" in ns.get("DesiredState", name)["status"]["lastFailure"]["message"]
    assert "table=orders" in ns.affidavit("explain", name).stdout.split("Last attempt:")[1]
    shop.sql("ALTER TABLE orders OWNER TO writer")
    shown, done = request_and_approve()
    assert "table=orders" in shown.split("Last attempt:")[1]
    assert done.returncode == 0 and shop.can_select("orders")
    assert "lastFailure" not in ns.get("DesiredState", name)["status"]

"""What looks right in the catalog and is not, from the claim to what a session can do."""

import pytest

from tests.support.namespace import manifest
from tests.support.waiting import wait_for


def desired(name, resource, **spec):
    return manifest("DesiredState", name, spec={"systemRef": {"name": "shop"}, "resources": [resource], **spec})


@pytest.mark.parametrize("shop", [18], indirect=True)
def test_an_empty_membership_and_a_dumped_signature_are_acted_on_and_a_scan_says_what_it_left_out(ns, shop):
    shop.sql("GRANT pg_signal_backend TO writer")
    setup = """CREATE ROLE analysts; GRANT SELECT ON orders TO analysts; ALTER TABLE invoices ENABLE ROW LEVEL SECURITY;
               CREATE FUNCTION refund(amount integer) RETURNS int RETURN 1"""
    shop.sql(setup, user="writer")
    shop.sql("GRANT analysts TO contractor WITH INHERIT FALSE, SET FALSE")
    memberships = "SELECT * FROM pg_auth_members WHERE member = 'contractor'::regrole"
    before, objects = shop.sql(memberships), shop.manifests()
    policy = objects["ChangePolicy"]["spec"]
    del policy["maxDuration"]
    policy["match"] = [{"type": "membership"}, {"type": "function-grant"}]
    policy["modes"] = {"create": "Auto", "update": "Auto", "delete": "Auto", "prune": "Ignore"}
    joining = {"type": "membership", "id": {"role": "contractor", "memberOf": "analysts"}}
    execute = {"database": "shop", "schema": "public", "role": "PUBLIC", "privilege": "EXECUTE"}
    refund = {"type": "function-grant", "id": execute | {"function": "refund(amount integer)"}, "ensure": "Absent"}
    ns.apply(objects["ExternalSystem"], objects["ChangePolicy"])
    ns.apply(desired("analysis", joining, duration="10m"), desired("no-refunds", refund))

    ns.wait_condition("DesiredState", "no-refunds", "Converged")
    assert shop.sql("SELECT has_function_privilege('contractor', 'refund(int)', 'EXECUTE')") == [(False,)]
    ns.wait_condition("DesiredState", "analysis", "Granted")
    assert shop.can_select()

    told = ns.affidavit("scan", "shop", "--all", "--strict").stderr
    for words in ("protected roles", "postgres, reader", "opens on: shop.public.invoices", "so: shop.public.refund("):
        assert words in told

    ns.delete("DesiredState", "analysis")
    wait_for(lambda: shop.sql(memberships) == before, what="the membership to give nothing again")
    assert not shop.can_select()

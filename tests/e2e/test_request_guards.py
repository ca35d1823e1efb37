"""The guards on AccessRequests and on what is derived from them. No operator runs, so only a guard can refuse."""

import re
import secrets
from types import SimpleNamespace

import pytest

from tests.support.api import ApiError
from tests.support.namespace import Namespace, example, manifest
from tests.support.release import PrivateRelease
from tests.support.waiting import wait_for

ORDINARY = ("get", "list", "create", "update", "patch", "delete", "deletecollection")
REQUESTED_BY = "affidavit.dev/requested-by"
KEY, OTHER_KEY = (f"age1{letter * 58}" for letter in "qp")


def refused(message):
    return pytest.raises(ApiError, match=f"403 .*ValidatingAdmissionPolicy.*{re.escape(message)}")


@pytest.fixture(scope="module")
def cast():
    """Each has every ordinary verb on every kind, in both namespaces."""
    shop, team = Namespace.fresh("isolated"), Namespace.fresh("isolated")
    release = PrivateRelease(shop)
    try:
        release.set(replicas=0, requestNamespaces=[team.name])
        people = SimpleNamespace(shop=shop, operator=team.as_user(release.user), admin=team)
        for user, verb in {"olga": "request", "pete": "request", "lead": "manage", "git": "delegate"}.items():
            shop.grant(user, ORDINARY, "*")
            shop.grant(user, [verb, *["request"] * (verb == "delegate")], "offers", names=["shop-read"])
            setattr(people, user, team.grant(user, ORDINARY, "*"))

        def holds():
            try:
                people.olga.create(asking(people, "pete"), dry_run=True)
            except ApiError:
                return True
            return False

        wait_for(holds, what="the guard")
        yield people
    finally:
        release.close()
        team.remove()


def asking(cast, requester="olga", offer="shop-read"):
    spec = {"offerRef": {"name": offer, "namespace": cast.shop.name}, "parameters": {"tables": ["orders"]}}
    spec |= {"duration": "1h", "justification": "INC-42", "recipient": KEY}
    metadata = {"annotations": {REQUESTED_BY: requester}} if requester else None
    return manifest("AccessRequest", f"x-{secrets.token_hex(4)}", metadata, spec=spec)


@pytest.fixture
def hers(cast):
    return cast.olga.create(asking(cast))["metadata"]["name"]


def retime(who, name, duration):
    return who.patch("AccessRequest", name, {"spec": {"duration": duration}})


def test_a_request_takes_ones_own_name_and_the_verb_on_that_very_offer(cast):
    for requester in ("pete", None):
        with refused("bears your own name"):
            cast.olga.create(asking(cast, requester))
    with refused("olga lacks the verb request on offers/shop-write"):
        cast.olga.create(asking(cast, offer="shop-write"))
    with refused("lead lacks the verb request"):
        cast.lead.create(asking(cast, "lead"))
    elsewhere = asking(cast)
    del elsewhere["spec"]["offerRef"]["namespace"]
    with refused(f"on offers/shop-read in namespace {cast.admin.name}"):
        cast.olga.create(elsewhere)
    cast.git.create(asking(cast, "olga"))


@pytest.mark.parametrize(
    "patch",
    [
        {"spec": {"parameters": {"tables": ["orders", "customers"]}}},
        {"spec": {"parameters": None}},
        {"spec": {"recipient": OTHER_KEY}},
        {"spec": {"justification": "something that was approved"}},
        {"metadata": {"annotations": {REQUESTED_BY: "pete"}}},
    ],
)
def test_nothing_but_the_duration_changes(cast, hers, patch):
    with refused("Only the duration"):
        cast.olga.patch("AccessRequest", hers, patch)


def test_a_requester_writes_neither_the_status_nor_the_operators_marks(cast, hers):
    with refused("Only the operator writes a status"):
        cast.admin.patch("AccessRequest", hers, {"status": {"phase": "Granted"}}, "status")
    cast.operator.annotate("AccessRequest", hers, {"affidavit.dev/first-uid": "1"})
    with refused("Only the operator changes the annotations"):
        cast.olga.annotate("AccessRequest", hers, {"affidavit.dev/first-uid": None})


def test_a_colleague_can_neither_change_nor_delete_it(cast, hers):
    for patch in (
        {"spec": {"duration": "2h"}},
        {"spec": {"duration": "1m"}},
        {"spec": {"recipient": OTHER_KEY}},
        {"metadata": {"finalizers": ["example.com/keep"]}},
        {"metadata": {"labels": {"affidavit.dev/made-by": "command"}}},
        {"metadata": {"ownerReferences": [{"apiVersion": "v1", "kind": "ConfigMap", "name": "gone", "uid": "1"}]}},
    ):
        with refused("This request is olga's"):
            cast.pete.patch("AccessRequest", hers, patch)
    with refused("Deleting it takes the verb manage"):
        cast.pete.delete("AccessRequest", hers)
    with refused("Deleting it takes the verb manage"):
        cast.pete.call("DELETE", "AccessRequest", fieldSelector=f"metadata.name={hers}")
    retime(cast.olga, hers, "2h")
    cast.olga.delete("AccessRequest", hers)


def test_a_manager_can_shorten_and_delete_and_no_more(cast, hers):
    for longer in ("61m", "1d", "1h0.5s", None):
        with refused(""):
            retime(cast.lead, hers, longer)
    with refused("can only shorten or delete"):
        cast.lead.patch("AccessRequest", hers, {"spec": {"duration": "5m"}, "metadata": {"labels": {"a": "b"}}})
    retime(cast.lead, hers, "59m30s")
    cast.lead.delete("AccessRequest", hers)


def test_one_who_has_lost_the_verb_can_shorten_and_not_lengthen(cast):
    name = cast.git.create(asking(cast, "quentin"))["metadata"]["name"]
    quentin = cast.admin.grant("quentin", ORDINARY, "accessrequests")
    with refused("quentin lacks the verb request"):
        retime(quentin, name, "2h")
    retime(quentin, name, "10m")


def test_the_operator_asks_for_nothing_and_changes_no_request(cast, hers):
    with pytest.raises(ApiError, match="403"):
        cast.operator.create(asking(cast))
    with refused("The operator asks for nothing"):
        retime(cast.operator, hers, "8h")
    with refused("The operator asks for nothing"):
        cast.operator.delete("AccessRequest", hers)


def test_only_the_operator_writes_a_derived_desired_state_and_it_writes_no_other(cast):
    operator, olga = cast.shop.as_user(cast.operator.user), cast.shop.as_user("olga")
    plain = example("contractor")["DesiredState"]["spec"]
    origin = {"namespace": cast.admin.name, "name": "x", "uid": "1", "systemUID": "2", "offer": "shop-read"}
    derived, name = plain | {"request": origin | {"maxDuration": "8h"}}, "x--request-0123456789ab"
    for called, spec in ((name, derived), (name, plain), ("x", derived)):
        with refused("Only the operator writes a DesiredState"):
            olga.create(manifest("DesiredState", called, spec=spec))
    for called, spec in ((name, plain), ("x", derived), ("x", plain)):
        with refused("The operator may change nothing"):
            operator.create(manifest("DesiredState", called, spec=spec))

    operator.create(manifest("DesiredState", name, {"annotations": {REQUESTED_BY: "olga"}}, spec=derived))
    for patch in ({"spec": {"duration": "700h"}}, {"spec": {"request": None}}):
        with refused("Only the operator writes a DesiredState"):
            olga.patch("DesiredState", name, patch)
    with refused("Only the operator writes a DesiredState"):
        olga.delete("DesiredState", name)
    olga.create(manifest("DesiredState", "hers", spec=plain))
    with refused("The operator may change nothing"):
        operator.delete("DesiredState", "hers")
    operator.delete("DesiredState", name)

"""A term ends under a quota, a writer that could not end it is found early, and approvals are kept."""

import time

import pytest

from tests.support.fleet import APPROVE, AUTO, name_of
from tests.support.namespace import condition, manifest
from tests.support.waiting import wait_for


def failing(ns, system, cause):
    def says_so(found):
        ready = condition(found, "Ready")
        return (ready["status"], ready["reason"]) == ("False", "WriterFailing") and cause in ready["message"]

    wait_for(lambda: ns.get("ExternalSystem", system), says_so, what=f"WriterFailing for {cause}")


@pytest.mark.parametrize("check_interval", ["0s", "1s"])
def test_a_wrong_password_is_told_and_the_term_ends_once_it_is_mended(ns, shop, check_interval):
    objects = shop.manifests(duration="1h")
    objects["ExternalSystem"]["spec"]["runner"]["checkInterval"] = check_interval
    ns.apply(*objects.values())
    ns.approver("alice", name_of(objects["ChangePolicy"])).approve(ns.wait_proposal("Pending"))
    wanted = name_of(objects["DesiredState"])
    ns.wait_condition("DesiredState", wanted, "Granted")
    ns.secret("shop-writer", shop.server.env("writer", "not-the-password"))
    if check_interval == "0s":
        ns.delete("DesiredState", wanted)
    failing(ns, "shop", "password authentication failed")
    said = ns.affidavit("explain", "externalsystem/shop", check=False).stdout
    assert "WriterFailing" in said and "not-the-password" not in said
    assert shop.can_select()

    ns.secret("shop-writer", shop.server.env("writer", shop.password))
    ns.wait_condition("ExternalSystem", "shop", "Ready")
    if check_interval != "0s":
        assert shop.can_select() and len(ns.list("Proposal")) == 1
        ns.delete("DesiredState", wanted)
    wait_for(lambda: not shop.can_select(), what="the access to end")


@pytest.mark.parametrize(
    ("runner", "cause"),
    [
        ({"secretRef": {"name": "lost"}}, 'secret "lost" not found'),
        ({"serviceAccountName": "lost"}, 'serviceaccount "lost" not found'),
        ({"image": "localhost/lost:1"}, "localhost/lost:1"),
    ],
    ids=["secret", "account", "image"],
)
def test_a_runner_whose_pod_cannot_start_is_found_while_the_term_runs(ns, fleet, runner, cause):
    fleet.start(fleet.policy(AUTO), fleet.desire("web", duration="1h"))
    ns.wait_condition("DesiredState", "web", "Granted")
    ns.apply(fleet.system(**runner))
    failing(ns, "fleet", cause)
    ns.apply(fleet.system(image=ns.list("Proposal")[0]["spec"]["runner"]["builtinImage"]))
    ns.wait_condition("ExternalSystem", "fleet", "Ready")
    assert len(fleet.runs) == 1


@pytest.mark.parametrize(
    "hard",
    [{"count/jobs.batch": "1", "count/configmaps": "2"}, {"count/pods": "1"}],
    ids=["jobs-and-configmaps", "pods"],  # Kubernetes keeps one ConfigMap of its own in each namespace
)
def test_a_term_ends_under_a_quota_that_its_grant_has_used_up(ns, fleet, hard):
    # What is created while a new quota is first counted can be missed until the next recount, minutes later.
    wait_for(lambda: ns.list("ConfigMap"), what="Kubernetes' own ConfigMap")
    ns.apply(manifest("ResourceQuota", "tight", spec={"hard": hard}))
    wait_for(lambda: ns.get("ResourceQuota", "tight")["status"]["used"], what="the quota to be counted")
    fleet.start(fleet.policy(AUTO), fleet.desire("web", duration="1h"))
    ns.wait_condition("DesiredState", "web", "Granted")
    wait_for(lambda: ns.get("ResourceQuota", "tight")["status"]["used"] == hard, what="the quota to be used up")
    withdrawn = time.time()
    ns.delete("DesiredState", "web")
    late = fleet.wait_changed("Delete", "web") - withdrawn
    print(f"ended after {late:.1f}s")
    assert late < 45


def test_approvers_keep_their_approvals_and_their_own_comments(ns, fleet):
    fleet.start(fleet.policy(APPROVE, approval={"quorum": 3}), fleet.desire("web"))
    name = name_of(fleet.proposal("web", "Pending"))
    alice, bob, carol = (ns.approver(each, "servers") for each in ("alice", "bob", "carol"))
    alice.annotate("Proposal", name, {"affidavit.dev/approved-by": "alice", "affidavit.dev/comment": "hers"})
    bob.approve(name, "approved-by.2")
    edited = ns.apply(fleet.system(secrets=[{"name": "unrelated"}]))["metadata"]["generation"]
    wait_for(lambda: ns.get("ExternalSystem", "fleet")["status"]["observedGeneration"] == edited, what="the edit")
    carol.affidavit("approve", name, "--yes", "--comment", "her own")
    fleet.wait_changed("Create", "web")
    comments = {each["spec"]["approver"]: each["spec"].get("comment") for each in ns.list("Approval")}
    assert comments == {"alice": "hers", "bob": None, "carol": "her own"}

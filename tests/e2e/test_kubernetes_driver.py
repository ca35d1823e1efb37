"""The examples of the kubernetes driver, on the cluster that Affidavit itself runs in."""

import base64
import copy
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.namespace import Namespace, documents, manifest
from tests.support.tools import ROOT
from tests.support.waiting import wait_for


@pytest.fixture
def payments():
    namespace = Namespace.fresh()
    yield namespace
    namespace.remove()


def placed(name, ns, payments):
    """An example's objects, moved from the namespaces `access` and `payments` to the test's."""
    text = (ROOT / "examples/kubernetes" / name).read_text()
    return documents(text.replace("access", ns.name).replace("payments", payments.name).replace("30s", "2s"))


@pytest.fixture
def rights(ns, payments):
    objects = placed("on-call-rbac.yaml", ns, payments)
    for each in objects:
        Namespace(each["metadata"].get("namespace", ns.name)).apply(each)
    yield
    for each in objects:
        if "namespace" not in each["metadata"]:
            ns.delete(each["kind"], each["metadata"]["name"])


def test_on_call_access_is_limited_to_one_role_and_ends_by_itself(ns, payments, rights):
    def alice_can_debug():
        answer = payments.kubectl("auth", "can-i", "create", "pods", "--subresource=exec", "--as=alice", check=False)
        return {"yes": True, "no": False}[answer.stdout.split()[0]]

    system, policy, incident = placed("on-call.yaml", ns, payments)
    greedy = json.loads(json.dumps(incident).replace("debug-pods", "list-bindings").replace("alice", "mallory"))
    greedy["metadata"]["name"] = "greedy"
    incident["spec"]["duration"] = "30s"
    ns.apply(system, policy, incident, greedy)
    assert "only the Role debug-pods" in json.dumps(ns.wait_finding("PolicyViolation", "greedy"))
    proposal = ns.wait_proposal("Pending")
    assert not alice_can_debug()

    ns.approver("lead", "on-call").approve(proposal)
    ns.wait_condition("DesiredState", "incident", "Granted")
    assert alice_can_debug()

    ns.wait_proposal("Verified", action="Expire")
    assert not alice_can_debug()
    assert {each["metadata"]["name"] for each in payments.list("RoleBinding")} == {"list-bindings", "bind-debug-pods"}
    assert len(ns.list("Proposal")) == 2


def test_an_offer_without_a_login_binds_the_requester_for_as_long_as_the_command_runs(ns, payments, rights, tmp_path):
    system, policy, _ = placed("on-call.yaml", ns, payments)
    ns.apply(system, policy, placed("on-call-offer.yaml", ns, payments))
    user = "olga@example.com"
    ns.bind(user, "ask-for-debug-pods", "Role")
    olga = payments.bind(user, "affidavit-self-service")
    assert f"{ns.name}/debug-pods" in ns.as_user(user).affidavit("offers").stdout and not olga.can(
        "list", "pods", group=""
    )

    command = "kubectl", "get", "pods", "-n", payments.name, "--as", user
    with ThreadPoolExecutor() as pool:
        options = {"env": {"XDG_CONFIG_HOME": str(tmp_path)}}
        connect = pool.submit(olga.affidavit, "connect", f"{ns.name}/debug-pods", "--", *command, **options)
        ns.approver("lead", "on-call").approve(ns.wait_proposal("Pending"))
        assert "No resources found" in connect.result().stderr
    ns.wait_proposal("Verified", action="Expire")
    assert not olga.can("list", "pods", group="")


def kubeconfig(ns, account):
    """Logs in to this cluster as one would to another."""
    ns.apply(manifest("ServiceAccount", account))
    token = ns.call("POST", "ServiceAccount", account, {"spec": {}}, "token")["status"]["token"]
    authority = wait_for(lambda: ns.get("ConfigMap", "kube-root-ca.crt"))["data"]["ca.crt"]
    address = Namespace("default").get("Service", "kubernetes")["spec"]["clusterIP"]
    cluster = {
        "server": f"https://{address}",
        "certificate-authority-data": base64.b64encode(authority.encode()).decode(),
    }
    document = {
        "clusters": [{"name": "production", "cluster": cluster}],
        "users": [{"name": account, "user": {"token": token}}],
        "contexts": [{"name": "production", "context": {"cluster": "production", "user": account}}],
        "current-context": "production",
    }
    return json.dumps(document)


def test_a_deployment_goes_from_4_cpus_to_8_and_back_with_nothing_else_changed(ns, payments, rights):
    # These two accounts may already identify the cluster.
    for role, account, verbs in (
        ("reader", "affidavit.cluster.api", ["get", "list"]),
        ("writer", "on-call-writer", ["get", "patch"]),
    ):
        ns.secret(f"production-{role}", {"kubeconfig": kubeconfig(ns, account)})
        payments.grant(f"system:serviceaccount:{ns.name}:{account}", verbs, "deployments", group="apps")
    containers = [
        {"name": "mesh", "image": "mesh:1"},
        {"name": "checkout", "image": "checkout:1", "resources": {"requests": {"cpu": "4000m", "memory": "1Gi"}}},
    ]
    template = {"metadata": {"labels": {"app": "checkout"}}, "spec": {"containers": containers}}
    spec = {"replicas": 0, "selector": {"matchLabels": {"app": "checkout"}}, "template": template}
    original = payments.apply(manifest("Deployment", "checkout", spec=spec))["spec"]

    system, policy, size = placed("cpu.yaml", ns, payments)
    size["spec"]["duration"] = "1h"
    size["spec"]["resources"][0]["fields"]["spec"]["template"]["spec"]["containers"].append(
        {"name": "mesh", "resources": {"limits": {"cpu": 1}}}
    )
    ns.apply(system, policy, size)
    ns.approver("lead", "sizing").approve(ns.wait_proposal("Pending"))
    ns.wait_proposal("Verified")
    ns.wait_condition("DesiredState", "checkout-size", "Converged")
    resized = copy.deepcopy(original)
    resized["template"]["spec"]["containers"][1]["resources"]["requests"]["cpu"] = "8"
    resized["template"]["spec"]["containers"][0]["resources"] = {"limits": {"cpu": "1"}}
    assert payments.get("Deployment", "checkout")["spec"] == resized

    ns.delete("DesiredState", "checkout-size")
    ns.wait_proposal("Verified", action="Expire")
    assert payments.get("Deployment", "checkout")["spec"] == original

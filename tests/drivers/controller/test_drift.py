"""What the operator provisions is repaired, whoever edits it and however."""

import base64
import json
import ssl
from contextlib import contextmanager

import pytest

from tests.support.local_operator import LocalOperator, Terms
from tests.support.namespace import manifest
from tests.support.waiting import wait_for
from tests.support.web import Answer, WebServer

KINDS = ("ServiceAccount", "Role", "RoleBinding", "Deployment", "NetworkPolicy")
LABEL = "affidavit.dev/system"
POD = "/spec/template/spec"
EGRESS = [{"ports": [{"port": 5432, "protocol": "TCP"}]}]


def provision(terms):
    terms.ns.apply(terms.system(source={"mode": "Poll", "command": ["true"]}, egress=EGRESS))
    return {kind: wait_for(lambda kind=kind: terms.ns.list(kind, LABEL)[0], what=f"a {kind}") for kind in KINDS}


def content(obj):
    meta = obj["metadata"]
    rest = {key: value for key, value in obj.items() if key not in ("apiVersion", "kind", "metadata", "status")}
    return rest | {"labels": meta.get("labels"), "owners": meta.get("ownerReferences")}


def wait_repaired(ns, kind, original):
    name = original["metadata"]["name"]
    wait_for(lambda: content(ns.get(kind, name)), content(original).__eq__, timeout=20, what=f"{kind} to be repaired")


def wait_checked(ns, originals):
    """Has all of the system's objects checked once more."""
    ns.delete("ServiceAccount", originals["ServiceAccount"]["metadata"]["name"])
    wait_repaired(ns, "ServiceAccount", originals["ServiceAccount"])


@pytest.fixture(scope="module")
def operator(api):
    with LocalOperator(api, args=["--exclude-namespace=test-*"]) as running:
        running.wait_ready()
        yield running


@pytest.fixture
def terms(api):
    with Terms(prefix="drift") as made:
        yield made


def put(path, value):
    return [{"op": "add", "path": path, "value": value}]


EDITS = {
    "an image": ("Deployment", put(f"{POD}/containers/0/image", "other:1")),
    "an added container": ("Deployment", put(f"{POD}/containers/-", {"name": "extra", "image": "other:1"})),
    "an added variable": ("Deployment", put(f"{POD}/containers/0/env", [{"name": "A", "value": "b"}])),
    "a node selector": ("Deployment", put(f"{POD}/nodeSelector", {"no": "where"})),
    "a default": ("Deployment", put(f"{POD}/dnsPolicy", "Default")),
    "a pause": ("Deployment", {"spec": {"paused": True}}),
    "a removed volume": ("Deployment", [{"op": "remove", "path": f"{POD}/containers/0/volumeMounts/0"}]),
    "removed labels": ("Deployment", {"metadata": {"labels": None}}),
    "another system's label": ("Deployment", {"metadata": {"labels": {LABEL: "other"}}}),
    "no managed fields": ("Deployment", {"metadata": {"managedFields": [{}]}, "spec": {"paused": True}}),
    "open egress": ("NetworkPolicy", put("/spec/egress/-", {})),
    "open ingress": ("NetworkPolicy", {"spec": {"ingress": [{}]}}),
    "other pods": ("NetworkPolicy", {"spec": {"podSelector": {"matchLabels": {"no": "pod"}}}}),
    "a removed owner": ("NetworkPolicy", {"metadata": {"ownerReferences": None, "annotations": None}}),
    "a removed rule": ("Role", [{"op": "remove", "path": "/rules/1"}]),
    "an added rule": ("Role", put("/rules/-", {"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]})),
    "an added subject": ("RoleBinding", put("/subjects/-", {"kind": "User", "name": "someone"})),
    "an account's labels": ("ServiceAccount", {"metadata": {"labels": None}}),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_is_undone(terms, operator, edit):
    kind, patch = EDITS[edit]
    original = provision(terms)[kind]
    assert content(terms.ns.patch(kind, original["metadata"]["name"], patch)) != content(original)
    wait_repaired(terms.ns, kind, original)


def test_a_collector_that_is_scaled_to_zero_comes_back(terms, operator):
    original = provision(terms)["Deployment"]
    terms.ns.patch("Deployment", original["metadata"]["name"], {"spec": {"replicas": 0}}, "scale")
    wait_repaired(terms.ns, "Deployment", original)


def test_what_is_deleted_is_made_again(terms, operator):
    for kind, original in provision(terms).items():
        terms.ns.delete(kind, original["metadata"]["name"])
        wait_repaired(terms.ns, kind, original)


def test_what_was_edited_while_the_operator_was_down_is_undone(api):
    with Terms() as terms:
        with LocalOperator(api, terms.ns):
            originals = provision(terms)
        for kind, patch in (EDITS["a node selector"], EDITS["open ingress"], EDITS["a removed rule"]):
            terms.ns.patch(kind, originals[kind]["metadata"]["name"], patch)
        binding = originals["RoleBinding"]
        terms.ns.delete("RoleBinding", binding["metadata"]["name"])
        other = {"roleRef": {"kind": "ClusterRole", "name": "affidavit-viewer"}, "subjects": binding["subjects"]}
        terms.ns.create(manifest("RoleBinding", binding["metadata"]["name"], **other))
        with LocalOperator(api, terms.ns):
            for kind, original in originals.items():
                wait_repaired(terms.ns, kind, original)


@contextmanager
def mutating_webhook(api, ns):
    """It moves images to a mirror, adds a sidecar, and stamps each write differently."""

    def mutate(call):
        request = call.body["request"]
        patch = put(f"{POD}/containers/0/image", "mirror/affidavit:test")
        patch += put("/spec/template/metadata/annotations", {"stamp": request["uid"]})
        if len(request["object"]["spec"]["template"]["spec"]["containers"]) == 1:
            patch += put(f"{POD}/containers/-", {"name": "mesh", "image": "mesh:1"})
        encoded = base64.b64encode(json.dumps(patch).encode()).decode()
        response = {"uid": request["uid"], "allowed": True, "patchType": "JSONPatch", "patch": encoded}
        return Answer(200, {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})

    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(api.certificate, api.key)
    with WebServer(mutate, "127.0.0.1", tls) as server:
        rule = {"apiGroups": ["apps"], "apiVersions": ["v1"], "resources": ["deployments"]}
        hook = {
            "name": "mesh.example.com",
            "clientConfig": {"url": server.url, "caBundle": base64.b64encode(api.certificate.read_bytes()).decode()},
            "rules": [rule | {"operations": ["CREATE", "UPDATE"]}],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": ns.name}},
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
        }
        ns.create(manifest("MutatingWebhookConfiguration", ns.name, webhooks=[hook]))
        pod = {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [{"name": "a", "image": "a"}]}}
        trial = manifest("Deployment", "trial", spec={"selector": {"matchLabels": {"a": "b"}}, "template": pod})
        wait_for(lambda: ns.create(trial, dry_run=True) and server.calls, what="the webhook to be called")
        yield
        ns.delete("MutatingWebhookConfiguration", ns.name)


def test_a_mutating_webhook_is_not_fought(api, terms, operator):
    with mutating_webhook(api, terms.ns):
        originals = provision(terms)
        name = originals["Deployment"]["metadata"]["name"]
        terms.ns.patch("Deployment", name, {"spec": {"replicas": 0}})
        wait_for(lambda: terms.ns.get("Deployment", name)["spec"]["replicas"] == 1, what="the edit to be undone")
        wait_checked(terms.ns, originals)
        settled = terms.ns.get("Deployment", name)
        for _ in range(3):
            wait_checked(terms.ns, originals)
        assert terms.ns.get("Deployment", name) == settled
        assert [each["image"] for each in settled["spec"]["template"]["spec"]["containers"]] == [
            "mirror/affidavit:test",
            "mesh:1",
        ]


def test_annotations_and_a_rollout_restart_are_left_alone(terms, operator):
    originals = provision(terms)
    restart = {"template": {"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": "now"}}}}
    patch = {"metadata": {"annotations": {"team": "security"}}, "spec": restart}
    edited = terms.ns.patch("Deployment", originals["Deployment"]["metadata"]["name"], patch)
    for _ in range(2):
        wait_checked(terms.ns, originals)
    found = terms.ns.get("Deployment", edited["metadata"]["name"])
    assert (found["spec"], found["metadata"]["annotations"]) == (edited["spec"], edited["metadata"]["annotations"])

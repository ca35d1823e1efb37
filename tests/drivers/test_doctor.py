"""A first `install`, and `doctor` on what is then broken, against an API server on which no pod runs."""

import json
import time

import pytest

from affidavit.api.times import format_time
from affidavit.contract.archiving import Published
from affidavit.kube.wire import MERGE_PATCH
from affidavit.simulator.manifests import manifest
from tests.support.apiserver import ApiServer
from tests.support.tools import ROOT, run

HOME = "affidavit-system"
DEPLOYMENTS = f"/apis/apps/v1/namespaces/{HOME}/deployments"
LEASES = f"/apis/coordination.k8s.io/v1/namespaces/{HOME}/leases"
SYSTEMS = "/apis/affidavit.dev/v1alpha1/namespaces/default/externalsystems"


@pytest.fixture
def server():
    with ApiServer() as started:
        yield started


def lease(name, spec=None, annotations=None):
    metadata = {"name": name, "annotations": annotations or {}}
    return {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata, "spec": spec or {}}


def test_doctor_names_each_thing_that_goes_wrong_after_a_first_install(server, tmp_path):
    (tmp_path / "kubeconfig").write_text(server.kubeconfig("admin"))
    env = {"KUBECONFIG": str(tmp_path / "kubeconfig"), "PATH": str(ROOT / ".cache/bin")}

    def wrong():
        checks = json.loads(run("affidavit", "doctor", "-o", "json", env=env, check=False).stdout)["checks"]
        assert all(each["mend"] for each in checks if each["state"] != "ok")
        return {each["check"]: each["message"] for each in checks if each["state"] != "ok"}

    def notary_has_kept(until):
        server.apply(
            f"{LEASES}/affidavit-notary",
            lease("affidavit-notary", None, Published("s3://a", "", until, {}).annotations()),
        )

    assert wrong() == {"release": "Affidavit is not installed"}
    flags = "--image", "example.com/affidavit:1", "--set", "archive.url=s3://audit/a", "--timeout", "3s"
    installed = run("affidavit", "install", *flags, env=env, check=False)
    assert installed.returncode == 2 and "affidavit doctor says why" in installed.stderr
    assert wrong() == {"operator": "affidavit is not ready", "archive": "affidavit-notary is not ready"}

    for name in ("affidavit", "affidavit-notary"):
        server.patch(f"{DEPLOYMENTS}/{name}/status", {"status": {"replicas": 1, "readyReplicas": 1}})
    assert wrong() == {"archive": "the notary affidavit-notary has written nothing to the archive"}
    notary_has_kept(time.time())
    assert wrong() == {}

    notary_has_kept(time.time() - 3600)
    server.patch(f"{DEPLOYMENTS}/affidavit", {"metadata": {"labels": {"app.kubernetes.io/version": "0.1.0"}}})
    ahead = {"holderIdentity": "fast", "renewTime": format_time(int(time.time()) + 600).replace("Z", ".000000Z")}
    server.apply(f"{LEASES}/affidavit", lease("affidavit", ahead))
    field = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/undoRunner"
    crd = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/proposals.affidavit.dev"
    server.call("PATCH", crd, [{"op": "remove", "path": field}], "application/json-patch+json")
    runner = {"resources": {"requests": {"memory": "2Gi"}}}
    spec = {"driver": "postgres", "sources": [{"name": "catalog"}], "runner": runner}
    server.call("POST", SYSTEMS, manifest("ExternalSystem", "shop", spec))
    as_operator = {"Impersonate-User": f"system:serviceaccount:{HOME}:affidavit", "Content-Type": MERGE_PATCH}
    failing = {"status": {"writerFailure": "its password is wrong"}}
    server.http.patch(f"{SYSTEMS}/shop/status", json=failing, headers=as_operator).raise_for_status()
    run("kubectl", "create", "quota", "tight", "--hard", "requests.memory=1Gi", env=env)
    room = {"hard": {"requests.memory": "1Gi"}, "used": {"requests.memory": "0"}}
    server.patch("/api/v1/namespaces/default/resourcequotas/tight/status", {"status": room})

    found = wrong()
    assert found.keys() == {"versions", "CRDs", "archive", "clocks", "quotas", "writers"}
    assert "is 0.1.0" in found["versions"] and "drops .spec.undoRunner" in found["CRDs"]
    assert "1h behind" in found["archive"] and "clock of fast" in found["clocks"]
    assert "requests.memory" in found["quotas"] and "its password is wrong" in found["writers"]

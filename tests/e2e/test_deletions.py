"""Deletions and upgrades after which nothing could end a term."""

import json

import pytest

from tests.support.api import ApiError
from tests.support.namespace import Namespace, manifest
from tests.support.release import CHART
from tests.support.waiting import wait_for

ABANDON = {"affidavit.dev/abandon-terms": "true"}


@pytest.fixture
def ns(request):
    """The shared release treats the usual test-* namespaces as disposable."""
    namespace = Namespace.fresh("isolated" if "isolated" in request.fixturenames else "lasting")
    yield namespace
    namespace.remove()


def refusal(ns, kind, name):
    """What a dry run of the deletion is refused with, if anything."""
    try:
        ns.call("DELETE", kind, name, {"dryRun": ["All"]})
    except ApiError as error:
        return error.message
    return ""


def test_deleting_everything_at_once_ends_the_term_first(ns, shop):
    objects = shop.manifests()
    objects["ChangePolicy"]["spec"]["modes"] = {"create": "Auto", "prune": "Report"}
    objects["ExternalSystem"]["spec"]["runner"] |= {"serviceAccountName": "runner", "configMapRef": {"name": "scripts"}}
    needed = [manifest("Secret", "shop-reader"), manifest("Secret", "shop-writer")]
    scripts = manifest("ConfigMap", "scripts", data={"apply": "true"})
    others = [manifest("ServiceAccount", "runner"), scripts, manifest("Secret", "unrelated")]
    ns.apply(*others, *objects.values())
    ns.wait_condition("DesiredState", "quarterly-audit", "Granted")

    everything = [manifest("Namespace", ns.name), *needed, *others, *objects.values()]
    listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": everything})
    first = ns.kubectl("delete", "--wait=false", "-f", "-", stdin=listed, check=False)
    assert first.stderr.count("ExternalSystem shop has open terms or holds") == 1
    assert first.stderr.count("to end its open terms. Change it in place") == 4
    assert not ns.find("Secret", "unrelated")

    ns.wait_gone("ExternalSystem", "shop")
    assert not shop.can_select()
    ns.kubectl("delete", "--wait=false", "--ignore-not-found", "-f", "-", stdin=listed)


def test_an_installed_release_keeps_its_namespace_and_the_proposal_crd(operator):
    for kind, name in (("Namespace", operator.home.name), ("CustomResourceDefinition", "proposals.affidavit.dev")):
        assert "Uninstall the release first" in refusal(operator.home, kind, name)
    assert not refusal(operator.home, "CustomResourceDefinition", "findings.affidavit.dev")


def system_with_a_term(ns, release):
    """Writes the status in the operator's place, so that no pod has to run."""
    source = {"name": "catalog", "mode": "Push"}
    spec = {"driver": "postgres", "sources": [source], "runner": {"secretRef": {"name": "writer"}}}
    ns.apply(manifest("ExternalSystem", "shop", spec=spec))
    ns.as_user(release.user).patch("ExternalSystem", "shop", {"status": {"openTerms": 1}}, "status")
    wait_for(lambda: refusal(ns, "Namespace", ns.name), what="the policy to be in force")


@pytest.mark.parametrize("isolated", [{"replicas": 0}], indirect=True)
def test_a_secret_can_be_rotated_during_a_term_and_not_pruned(ns, isolated):
    system_with_a_term(ns, isolated)
    for rotated in (manifest("Secret", "writer"), manifest("Secret", "writer", immutable=True)):
        (ns.apply if rotated.get("immutable") else ns.create)(rotated)
        assert (
            "needs this Secret to end its open terms. Create it again" in ns.kubectl("delete", "secret/writer").stderr
        )

    ns.kubectl("apply", "-f", "-", stdin=json.dumps(manifest("Secret", "writer")))
    assert "Change it in place" in refusal(ns, "Secret", "writer")
    ns.secret("writer", {"PGPASSWORD": "new"})
    ns.patch("ExternalSystem", "shop", {"spec": {"runner": None}})
    wait_for(lambda: "may need this Secret" in refusal(ns, "Secret", "writer"), what="a lost runner's Secret to stay")
    ns.annotate("Secret", "writer", ABANDON)
    ns.delete("Secret", "writer")

    ns.create(manifest("Secret", "writer"))
    ns.patch("ExternalSystem", "shop", {"metadata": {"finalizers": ["example.com/hold"]}})
    ns.delete("ExternalSystem", "shop")
    wait_for(lambda: refusal(ns, "Secret", "writer"), what="a deleted system to keep its Secret")

    isolated.set(disposableNamespaces=["isolated-*"])
    wait_for(lambda: not refusal(ns, "Secret", "writer") and not refusal(ns, "Namespace", ns.name))


@pytest.mark.parametrize("isolated", [{"replicas": 0}], indirect=True)
def test_a_namespace_with_a_term_is_let_go_only_on_purpose(ns, isolated):
    def upgrade(**values):
        given = json.dumps(isolated.values | values)
        return isolated.helm("upgrade", CHART, "--dry-run=server", "--values", "-", stdin=given, check=False).stderr

    assert not upgrade(namespaces=["default"]) and not refusal(ns, "Namespace", ns.name)
    system_with_a_term(ns, isolated)
    for dropping in ({"namespaces": ["default"]}, {"excludeNamespaces": ["isolated-*"]}):
        assert f"would stop serving: {ns.name}/shop" in upgrade(**dropping)
    assert not upgrade(namespaces=[]) and not upgrade(namespaces=["default"], uninstall={"force": True})

    isolated.helm("uninstall", "--no-hooks")
    assert not refusal(ns, "Namespace", ns.name)
    ns.delete("Namespace", isolated.home.name)

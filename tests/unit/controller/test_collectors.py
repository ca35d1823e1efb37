"""What the operator keeps for an ExternalSystem. The end-to-end tests show that the cluster runs it."""

import pytest

from affidavit.api import names
from affidavit.api.system import ExternalSystem
from affidavit.controller.collectors import manifests
from affidavit.core.model.sandbox import Images
from tests.support.running import exec_spec

OURS = "affidavit:1"


def objects(source=None, runner=None, name="fleet", **rest):
    metadata = {"name": name, "namespace": "team", "uid": "u", "labels": {"argocd.argoproj.io/instance": "app"}}
    system = ExternalSystem(metadata=metadata, spec=exec_spec(source, runner, **rest))
    return {each["kind"]: each for each in manifests(system, Images(OURS))}


def test_a_push_source_gets_an_identity_and_a_polled_one_a_collector_too():
    assert list(objects()) == ["ServiceAccount", "Role", "RoleBinding"]
    polled = objects({"command": ["true"]})
    assert list(polled) == ["ServiceAccount", "Role", "RoleBinding", "Deployment"]
    for each in polled.values():
        assert each["metadata"]["labels"] == {names.SYSTEM: "fleet", names.SOURCE: "probe"}
        assert [owner["uid"] for owner in each["metadata"]["ownerReferences"]] == ["u"]


def test_settings_that_the_collector_watches_do_not_restart_it():
    other = {"command": ["false"], "interval": "5s", "timeout": "2s", "config": {"a": 1}}
    assert objects({"command": ["true"]}) == objects(other)


def test_alike_names_stay_apart():
    pairs = [("a" * 63, "b" * 62 + "1"), ("a" * 63, "b" * 62 + "2"), ("a-b", "c"), ("a", "b-c")]
    made = [objects({"name": source}, name=system)["Deployment"]["metadata"]["name"] for system, source in pairs]
    assert len(set(made)) == len(pairs)
    assert max(map(len, made)) <= 63


@pytest.mark.parametrize(
    ("source", "driver", "holder"),
    [({"image": "theirs", "command": ["/read"]}, "exec", OURS), ({"image": "built-on-ours"}, "http", "built-on-ours")],
)
def test_only_the_collector_gets_the_api_token(source, driver, holder):
    pod = objects(source, driver=driver)["Deployment"]["spec"]["template"]["spec"]
    containers = [*pod.get("initContainers", ()), *pod["containers"]]
    holders = [each for each in containers if any(mount["name"] == "token" for mount in each["volumeMounts"])]
    assert [(each["name"], each["image"]) for each in holders] == [("collector", holder)]
    assert pod["automountServiceAccountToken"] is False


@pytest.mark.parametrize(
    ("egress", "directions"),
    [(None, ["Ingress"]), ([], ["Ingress", "Egress"]), ([{"ports": [{"port": 5432}]}], ["Ingress", "Egress"])],
)
def test_the_runner_takes_no_traffic_in_and_sends_what_egress_allows(egress, directions):
    spec = objects(runner={"command": ["true"], "egress": egress})["NetworkPolicy"]["spec"]
    assert (spec["policyTypes"], spec.get("ingress"), spec.get("egress")) == (directions, None, egress or None)
    assert spec["podSelector"]["matchExpressions"] == [{"key": names.PROPOSAL, "operator": "Exists"}]

"""The admission guards, against the real API server.

One release without an operator serves the whole file, so that nothing reconciles the objects made here.
Mallory has every ordinary verb on every kind: whatever is refused her is refused by a guard, not by RBAC.
"""

import re
import secrets
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any

import pytest

from tests.support.api import ApiError, Json
from tests.support.namespace import Namespace, example, manifest
from tests.support.release import PrivateRelease, Release
from tests.support.waiting import wait_for

ORDINARY = ("get", "list", "create", "update", "patch", "delete")
CANARIES = {
    "decisions": "Proposal",
    "approvals": "Approval",
    "records": "Finding",
    "status": "Finding",
    "observations": "Observation",
    "requester": "DesiredState",
}
REQUESTED_BY = "affidavit.dev/requested-by"
SPECS: dict[str, Json] = {
    "Proposal": {
        "action": "Apply",
        "systemRef": {"name": "shop", "uid": "1"},
        "target": "t",
        "policyRef": {"name": "contractors", "hash": "h", "evidence": {"sources": ["catalog"]}, "approval": {}},
        "mode": "Approve",
        "changes": [{"operation": "Create", "type": "role", "id": {"name": "bob"}, "key": "k"}],
        "digest": "d",
    },
    "Approval": {
        "proposalRef": {"name": "p", "uid": "1"},
        "digest": "d",
        "policyRef": {"name": "contractors"},
        "approver": "alice",
        "decision": "Deny",
    },
    "Finding": {
        "systemRef": {"name": "shop"},
        "subject": {"kind": "DesiredState", "name": "audit"},
        "reason": "Missing",
        "count": 1,
        "message": "m",
    },
    "Observation": {"systemRef": {"name": "shop"}, "source": "catalog"},
    **{kind: obj["spec"] for kind, obj in example("contractor").items() if "spec" in obj},
}


def new(kind: str, metadata: Json | None = None, **spec: Any) -> Json:
    return manifest(kind, f"x-{secrets.token_hex(4)}", metadata, spec=SPECS[kind] | spec)


def name(obj: Json) -> str:
    return obj["metadata"]["name"]


def refused(message: str) -> AbstractContextManager[Any]:
    return pytest.raises(ApiError, match=f"403 .*ValidatingAdmissionPolicy.*{re.escape(message)}")


def canary_refusal(who: Namespace, guard: str) -> str:
    try:
        who.create(new(CANARIES[guard], {"labels": {"affidavit.dev/canary": guard}}), dry_run=True)
    except ApiError as error:
        return error.message
    return ""


class Cast:
    def __init__(self, admin: Namespace, release: Release) -> None:
        self.admin = admin
        self.operator = admin.as_user(release.user)
        self.mallory = admin.grant("mallory", ORDINARY, "*")
        self.alice = self.with_verb("alice", "approve", "changepolicies", "contractors")
        self.rita = self.with_verb("rita", "release", "changepolicies", "contractors")
        self.collector = admin.grant(admin.as_account("affidavit.shop.catalog").user, ORDINARY, "observations")
        self.restorer = admin.grant("velero", ORDINARY, "*")

    def with_verb(self, user: str, verb: str, plural: str, name: str) -> Namespace:
        self.admin.grant(user, ORDINARY, "*")
        return self.admin.grant(user, [verb], plural, names=[name])


@pytest.fixture(scope="module")
def cast() -> Iterator[Cast]:
    admin = Namespace.fresh("isolated")
    release = PrivateRelease(admin)
    try:
        release.set(replicas=0, restorers={"users": ["velero"], "groups": ["backup"]})
        people = Cast(admin, release)
        for guard in CANARIES:
            wait_for(
                lambda g=guard: "affidavit canary" in canary_refusal(people.operator, g), what=f"the guard {guard}"
            )
        yield people
    finally:
        release.close()


@pytest.fixture
def proposal(cast: Cast) -> str:
    held = {"labels": {"affidavit.dev/system": "shop"}, "finalizers": ["affidavit.dev/open-work"]}
    return name(cast.operator.create(new("Proposal", {**held, "annotations": {"affidavit.dev/record": "{}"}})))


@pytest.mark.parametrize("guard", CANARIES)
def test_each_guard_refuses_its_canary_from_everyone(cast: Cast, guard: str) -> None:
    assert f"affidavit canary {guard}" in canary_refusal(cast.operator, guard)
    assert f"affidavit canary {guard}" in canary_refusal(cast.restorer, guard)
    assert "ValidatingAdmissionPolicy" in canary_refusal(cast.admin, guard)


def test_the_guards_expressions_pass_the_servers_type_check(cast: Cast) -> None:
    """A policy is checked once, and the chart's before their CRDs may be known. So this checks unbound copies."""
    kind = "ValidatingAdmissionPolicy"

    def checked(copy: str) -> Json:
        try:
            return wait_for(lambda: cast.admin.get(kind, copy)["status"], lambda status: "typeChecking" in status)
        finally:
            cast.admin.delete(kind, copy)

    policies = cast.admin.list(kind, "app.kubernetes.io/instance=affidavit")
    assert policies
    for policy in policies:
        copy = cast.admin.create(manifest(kind, f"{cast.admin.name}-{name(policy)}", spec=policy["spec"]))
        assert checked(name(copy))["typeChecking"] == {}, name(policy)


@pytest.mark.parametrize("key", ["approved-by", "approved-by.2", "denied-by", "released-by", "written-off-by"])
def test_a_decision_takes_your_own_name_and_its_verb(cast: Cast, proposal: str, key: str) -> None:
    releases = key in ("released-by", "written-off-by")
    entitled, other = (cast.rita, cast.alice) if releases else (cast.alice, cast.rita)
    command = f"kubectl annotate proposal {proposal} -n {cast.admin.name} --overwrite affidavit.dev/{key}"
    with refused(f"{command}={entitled.user}"):
        entitled.annotate("Proposal", proposal, {f"affidavit.dev/{key}": "bob"})
    for forger in (cast.admin, cast.operator, cast.restorer):
        with refused("your own name"):
            forger.annotate("Proposal", proposal, {f"affidavit.dev/{key}": entitled.user})
    with refused(f"lacks the verb {'release' if releases else 'approve'} on changepolicies/contractors"):
        other.approve(proposal, key)

    entitled.approve(proposal, key)
    with refused("lacks the verb"):
        cast.mallory.approve(proposal, key)
    cast.operator.annotate("Proposal", proposal, {"affidavit.dev/record": "{ }"})
    after = entitled.annotate("Proposal", proposal, {f"affidavit.dev/{key}": None})
    assert after["metadata"]["annotations"] == {"affidavit.dev/record": "{ }"}


def test_the_verb_on_one_policy_does_not_serve_for_another(cast: Cast) -> None:
    other = cast.operator.create(new("Proposal", policyRef=SPECS["Proposal"]["policyRef"] | {"name": "admins"}))
    with refused("lacks the verb approve on changepolicies/admins"):
        cast.alice.approve(other)


def test_the_operator_cannot_create_a_proposal_already_approved(cast: Cast) -> None:
    with refused("your own name"):
        cast.operator.create(new("Proposal", {"annotations": {"affidavit.dev/approved-by": "alice"}}))


def test_a_comment_takes_either_verb(cast: Cast, proposal: str) -> None:
    for who in (cast.alice, cast.rita):
        who.annotate("Proposal", proposal, {"affidavit.dev/comment": who.user})
    with refused("A comment takes the verb"):
        cast.mallory.annotate("Proposal", proposal, {"affidavit.dev/comment": "fine"})


@pytest.mark.parametrize(
    "metadata",
    [
        {"finalizers": None},
        {"labels": {"affidavit.dev/system": "other"}},
        {"labels": None},
        {"ownerReferences": [{"apiVersion": "v1", "kind": "ConfigMap", "name": "gone", "uid": "1"}]},
        {"annotations": {"affidavit.dev/record": None}},
        {"annotations": {"affidavit.dev/record": '{"discharged":"0"}'}},
        {"annotations": {"affidavit.dev/approved-by": "alice", "note": "x"}},
    ],
)
def test_an_approver_may_change_nothing_else_of_a_proposal(cast: Cast, proposal: str, metadata: Json) -> None:
    with refused("Only the operator changes a Proposal"):
        cast.alice.patch("Proposal", proposal, {"metadata": metadata})


@pytest.mark.parametrize("cascade", ["Background", "Foreground", "Orphan"])
def test_a_deleted_proposal_stays_until_the_operator_lets_go(cast: Cast, proposal: str, cascade: str) -> None:
    cast.mallory.delete("Proposal", proposal, cascade=cascade)
    wait_for(lambda: cast.admin.get("Proposal", proposal)["metadata"]["finalizers"] == ["affidavit.dev/open-work"])
    cast.operator.patch("Proposal", proposal, {"metadata": {"finalizers": None}})
    cast.admin.wait_gone("Proposal", proposal)


def test_only_the_operator_writes_findings_and_proposals(cast: Cast) -> None:
    for kind in ("Finding", "Proposal"):
        with refused(f"Only the operator creates a {kind}"):
            cast.admin.create(new(kind))
    finding = name(cast.operator.create(new("Finding")))
    for patch in ({"spec": {"count": 0}}, {"metadata": {"annotations": {"affidavit.dev/comment": "x"}}}):
        with refused("Only the operator changes a Finding"):
            cast.alice.patch("Finding", finding, patch)


@pytest.mark.parametrize("kind", sorted(SPECS.keys() - {"Observation"}))
def test_only_the_operator_writes_a_status(cast: Cast, kind: str) -> None:
    obj, patch = name(cast.restorer.create(new(kind))), {"status": {"observedGeneration": 1}}
    for who in (cast.admin, cast.restorer):
        with refused("Only the operator writes a status"):
            who.patch(kind, obj, patch, "status")
    assert cast.operator.patch(kind, obj, patch, "status")["status"]["observedGeneration"] == 1


def test_an_approval_is_its_approvers_own(cast: Cast) -> None:
    cast.alice.create(new("Approval"))
    cast.operator.create(new("Approval", approver="anyone"))
    with refused("Set spec.approver to alice"):
        cast.alice.create(new("Approval", approver="bob"))
    with refused("lacks the verb approve on changepolicies/contractors"):
        cast.mallory.create(new("Approval", approver="mallory"))
    with refused("lacks the verb approve on changepolicies/admins"):
        cast.alice.create(new("Approval", policyRef={"name": "admins"}))


def test_an_approval_is_permanent_until_its_proposal_goes(cast: Cast) -> None:
    parent = cast.operator.create(new("Proposal"))
    reference = {"name": name(parent), "uid": parent["metadata"]["uid"]}
    owners = {"ownerReferences": [{"apiVersion": parent["apiVersion"], "kind": "Proposal", **reference}]}
    with refused("Only its Proposal may own"):
        cast.alice.create(new("Approval", owners))
    approval = name(cast.alice.create(new("Approval", owners, proposalRef=reference)))
    with refused("permanent"):
        cast.alice.delete("Approval", approval)
    with refused("permanent"):
        cast.admin.patch("Approval", approval, {"metadata": {"ownerReferences": None}})
    cast.operator.delete("Proposal", name(parent))
    cast.admin.wait_gone("Approval", approval)


def test_only_a_source_writes_its_observations(cast: Cast) -> None:
    pusher = cast.with_verb("cron", "report", "externalsystems", "shop.pushed")
    read = {"spec": {"target": "t"}}
    for who, source, stranger in ((cast.collector, "catalog", pusher), (pusher, "pushed", cast.collector)):
        observation = name(who.create(new("Observation", source=source)))
        for other, reason in ((stranger, f"report on externalsystems/shop.{source}"), (cast.operator, "independent")):
            with refused(reason):
                other.create(new("Observation", source=source))
            with refused(reason):
                other.patch("Observation", observation, read)
            with refused(reason):
                other.delete("Observation", observation)
        who.patch("Observation", observation, read)
        who.delete("Observation", observation)


def test_a_namesake_from_another_namespace_is_no_source(cast: Cast) -> None:
    namesake = cast.admin.grant("system:serviceaccount:other:affidavit.shop.catalog", ORDINARY, "observations")
    with refused("is not the ServiceAccount"):
        namesake.create(new("Observation"))


def test_a_runner_is_no_source_even_under_the_collectors_account(cast: Cast) -> None:
    def in_pod(pod: str) -> Namespace:
        return cast.admin.as_user(cast.collector.user, extra={"authentication.kubernetes.io/pod-name": pod})

    in_pod("collector-abcde").create(new("Observation"))
    with refused("independent"):
        in_pod("affidavit-run-abcde").create(new("Observation"))


def test_whoever_writes_the_spec_is_the_requester(cast: Cast) -> None:
    cast.mallory.create(new("DesiredState"))
    with refused(f"{REQUESTED_BY}=mallory"):
        cast.mallory.create(new("DesiredState", {"annotations": {REQUESTED_BY: "alice"}}))
    desired = name(cast.alice.create(new("DesiredState", {"annotations": {REQUESTED_BY: "alice"}})))
    cast.mallory.patch("DesiredState", desired, {"metadata": {"labels": {"team": "audit"}}})
    longer = {"spec": {"duration": "700h"}}
    for patch in (longer, {"metadata": {"annotations": {REQUESTED_BY: "bob"}}}):
        with refused(f"{REQUESTED_BY}=mallory"):
            cast.mallory.patch("DesiredState", desired, patch)
    cast.mallory.patch("DesiredState", desired, {**longer, "metadata": {"annotations": {REQUESTED_BY: "mallory"}}})


def test_a_delegate_names_the_requester_on_its_own_system(cast: Cast) -> None:
    flux, by_alice = cast.with_verb("flux", "delegate", "externalsystems", "shop"), {REQUESTED_BY: "alice"}
    flux.create(new("DesiredState", {"annotations": by_alice}))
    with refused("delegate on externalsystems/bank"):
        flux.create(new("DesiredState", {"annotations": by_alice}, systemRef={"name": "bank"}))


def test_the_operator_writes_no_intent_and_reads_no_secret(cast: Cast) -> None:
    with refused("nothing of what users apply"):
        cast.operator.create(new("DesiredState"))
    system = name(cast.admin.create(new("ExternalSystem")))
    for patch in ({"spec": {"target": "t"}}, *({"metadata": {key: {"a": "b"}}} for key in ("labels", "annotations"))):
        with refused("nothing of what users apply"):
            cast.operator.patch("ExternalSystem", system, patch)
    cast.operator.patch("ExternalSystem", system, {"metadata": {"finalizers": ["affidavit.dev/open-work"]}})
    for who in (cast.operator, cast.admin.as_user(Release().user)):
        assert not any(who.can(verb, "secrets", group="") for verb in ("get", "list", "watch"))
        assert not who.can("approve", "changepolicies")


def test_a_restorer_recreates_records_as_they_were(cast: Cast) -> None:
    by_group = cast.admin.as_user(cast.mallory.user, groups=["backup"])
    decided = {"annotations": {"affidavit.dev/approved-by": "alice", REQUESTED_BY: "bob"}}
    for kind in ("Proposal", "Approval", "Finding", "Observation", "DesiredState"):
        for who in (cast.restorer, by_group):
            assert who.create(new(kind, decided))["metadata"]["annotations"] == decided["annotations"]


def test_only_the_operator_lifts_a_runners_gate_and_finalizer(cast: Cast) -> None:
    sandbox = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    spec = {
        "nodeSelector": {"no": "node"},
        "schedulingGates": [{"name": "affidavit.dev/runner"}],
        "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [{"name": "runner", "image": "localhost/none", "securityContext": sandbox}],
    }
    metadata = {"labels": {"affidavit.dev/proposal": "p"}, "finalizers": ["affidavit.dev/runner"]}
    pod = name(wait_for(lambda: cast.admin.create(manifest("Pod", "affidavit-run-1", metadata, spec=spec))))
    patches = [
        [{"op": "replace", "path": "/spec/containers/0/image", "value": "localhost/other"}],
        {"metadata": {"annotations": {"affidavit.dev/pod-uid": "1"}}},
        {"spec": {"schedulingGates": None}},
        {"metadata": {"finalizers": None}},
        {"metadata": {"labels": None}},
    ]
    cast.admin.patch("Pod", pod, {"metadata": {"labels": {"team": "audit"}}})
    for patch in patches:
        with refused("Only the operator"):
            cast.admin.patch("Pod", pod, patch)
        cast.operator.patch("Pod", pod, patch)


def test_the_operator_writes_nothing_in_an_excluded_namespace(cast: Cast) -> None:
    with refused("excluded from the operator's release"):
        cast.admin.as_user(Release().user).create(manifest("ServiceAccount", "intruder"))


def test_the_guards_do_not_stop_a_namespaces_deletion(ns: Namespace) -> None:
    ns.create(new("Approval", approver=ns.whoami()))
    ns.create(new("Observation"))
    ns.remove()
    ns.wait_gone("Namespace", ns.name)


def test_a_requester_can_ask_and_can_neither_approve_nor_touch_a_policy(ns: Namespace) -> None:
    agent = ns.bind("agent", "affidavit-requester")
    assert agent.can("create", "desiredstates")
    assert not agent.can("approve", "changepolicies")
    for plural in ("changepolicies", "externalsystems", "proposals", "approvals", "observations"):
        assert not any(agent.can(verb, plural) for verb in ("create", "update", "patch", "delete"))

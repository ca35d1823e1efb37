"""How the type `object` names and compares objects."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from affidavit.api.desired import DesiredSpec
from affidavit.api.system import SystemSpec
from affidavit.contract.identity import show
from affidavit.contract.intent import read_intent
from affidavit.contract.types import Invalid
from affidavit.drivers import types_of
from affidavit.drivers.kubernetes.parts import revise

RBAC = "rbac.authorization.k8s.io/v1"
KINDS = [
    {"apiVersion": RBAC, "kind": "RoleBinding", "namespaces": ["prod"]},
    {"apiVersion": RBAC, "kind": "ClusterRole"},
    {"apiVersion": "v1", "kind": "ServiceAccount", "namespaces": ["*"]},
]


def object_type(**config):
    spec = {"driver": "kubernetes", "config": {"kinds": KINDS} | config, "sources": [{"name": "api"}]}
    return types_of(SystemSpec.model_validate(spec))["object"]


OBJECT = object_type()
ALICE, BOB = ({"kind": "User", "name": name} for name in ("alice", "bob"))
RULE = {"resources": ["pods"], "verbs": ["get", "list"]}


def app(**container):
    return {"containers": [{"name": "app", **container}]}


@pytest.mark.parametrize(
    ("field", "wanted", "observed", "agree"),
    [
        ("spec", app(resources={"limits": {"cpu": 8}}), app(resources={"limits": {"cpu": "8000m"}}), True),
        ("spec", app(resources={"limits": {"cpu": 8}}), app(resources={"limits": {"cpu": "4"}}), False),
        ("spec", app(env=[{"name": "N", "value": "1"}]), app(env=[{"name": "N", "value": "1000m"}]), False),
        ("data", {"sizeLimit": "1Ki"}, {"sizeLimit": "1024"}, False),
        ("spec", app(), {"containers": [{"name": "mesh"}, {"name": "app", "image": "a"}]}, True),
        ("spec", app(), {"containers": [{"name": "mesh"}]}, False),
        ("spec", app(args=["a", "b"]), app(args=["b", "a"]), False),
        ("spec", app(args=[]), app(args=["a"]), False),
        ("spec", {"hostNetwork": False}, {}, True),
        ("spec", app(securityContext={"allowPrivilegeEscalation": False}), app(), False),
        ("spec", {"storageClassName": ""}, {}, False),
        ("labels", {"flag": ""}, {}, False),
        ("spec", {"volumes": [{"name": "v", "emptyDir": {}}]}, {"volumes": [{"name": "v", "hostPath": {}}]}, False),
        (
            "spec",
            {"ingress": [{"ports": [{"port": 80}]}]},
            {"ingress": [{"ports": [{"port": 80}, {"port": 22}]}]},
            False,
        ),
        ("subjects", [ALICE, BOB], [BOB | {"apiGroup": "rbac.authorization.k8s.io"}, ALICE], True),
        ("subjects", [ALICE], [ALICE, BOB], False),
        ("subjects", [], [BOB], False),
        ("rules", [RULE], [RULE | {"verbs": ["list", "get"]}], True),
        ("rules", [RULE], [RULE | {"resourceNames": ["one"]}], False),
        ("rules", [RULE], [RULE, RULE | {"resources": ["secrets"]}], False),
    ],
)
def test_only_real_differences_are_drift(field, wanted, observed, agree):
    assert OBJECT.same(field, wanted, OBJECT.relevant(field, wanted, observed)) == agree
    assert OBJECT.shows({field: observed}, {field: wanted}, {}) == agree


def maps(**members):
    return st.fixed_dictionaries({}, optional=members)


def named(members, key="name"):
    return st.dictionaries(st.sampled_from("abc"), members).map(lambda by: [{key: k} | v for k, v in by.items()])


TEXT = st.sampled_from(["", "1", "1000m", "2"])
CONTAINER = maps(
    image=TEXT,
    stdin=st.booleans(),
    args=st.lists(TEXT, max_size=2),
    env=named(maps(value=TEXT)),
    resources=maps(limits=maps(cpu=TEXT, memory=TEXT)),
    livenessProbe=maps(periodSeconds=st.integers(0, 1)),
)
SPEC = maps(
    containers=named(CONTAINER),
    nodeSelector=maps(pool=TEXT),
    affinity=maps(matchExpressions=named(maps(values=st.lists(TEXT, max_size=2)), "key")),
    routes=st.lists(maps(host=TEXT, path=TEXT), max_size=2),
)


@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(observed=SPEC, wanted=SPEC)
def test_a_change_settles_and_can_be_undone(observed, wanted):
    def shows(state, expected, other):
        return OBJECT.shows({"spec": state}, {"spec": expected}, {"spec": other})

    before = OBJECT.relevant("spec", wanted, observed)
    changed = revise(("spec",), observed, before, wanted)
    assert shows(observed, before, wanted)
    assert shows(observed, wanted, before) == OBJECT.same("spec", wanted, before)
    assert shows(changed, wanted, before)
    assert OBJECT.same("spec", wanted, OBJECT.relevant("spec", wanted, changed))

    # The end of a term looks at the parts that either side mentions.
    shape = OBJECT.mentioning("spec", wanted, before)
    found = OBJECT.relevant("spec", shape, changed)
    assert OBJECT.same("spec", before, found) == OBJECT.same("spec", before, wanted)
    restored = revise(("spec",), changed, found, before)
    assert OBJECT.same("spec", restored, observed)
    assert OBJECT.same("spec", before, OBJECT.relevant("spec", shape, restored))


@pytest.mark.parametrize(
    ("restore", "granted", "since", "left"),
    [
        ({}, {"nodeSelector": {"a": "1"}}, {"nodeSelector": {"a": "2", "b": "1"}}, {"nodeSelector": {"b": "1"}}),
        (app(), app(env=[{"name": "A"}]), app(env=[{"name": "B"}, {"name": "A"}]), app(env=[{"name": "B"}])),
        ({"to": [{}]}, {"to": [{"wait": 5}]}, {"to": [{"wait": 6, "host": "a"}]}, {"to": [{"host": "a"}]}),
    ],
)
def test_the_end_of_a_term_keeps_what_others_added_since(restore, granted, since, left):
    found = OBJECT.relevant("spec", OBJECT.mentioning("spec", granted, restore), since)
    assert revise(("spec",), since, found, restore) == left


def test_an_id_may_leave_out_a_cluster_scope_and_may_give_the_version():
    given = {"apiVersion": RBAC, "kind": "ClusterRole", "name": "system:view"}
    assert OBJECT.identities(given) == [{"kind": "ClusterRole", "namespace": "", "name": "system:view"}]


@pytest.mark.parametrize(
    ("identity", "problem"),
    [
        ({"kind": "Pod", "name": "a"}, 'id.kind: the system does not list "Pod"'),
        ({"kind": "RoleBinding", "name": "a"}, "id.namespace: the system has RoleBinding only in the namespaces prod"),
        ({"kind": "RoleBinding", "namespace": "dev", "name": "a"}, "id.namespace"),
        ({"kind": "ClusterRole", "namespace": "prod", "name": "a"}, "only without a namespace"),
        ({"kind": "ClusterRole", "apiVersion": "v1", "name": "a"}, "id.apiVersion"),
        ({"kind": "ServiceAccount", "namespace": "..", "name": "a"}, "is not a name"),
        ({"kind": "ServiceAccount", "namespace": "prod", "name": "a/token"}, "is not a name"),
        ({"kind": "ClusterRole"}, "also needs name"),
    ],
)
def test_an_id_outside_the_system_is_invalid(identity, problem):
    with pytest.raises(Invalid, match=problem):
        OBJECT.identities(identity)


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"other": {"roleRef": {}}}, "fields.other.roleRef: is a field of its own"),
        ({"other": {"stringData": {}}}, "cannot be managed"),
        ({"other": {"metadata": {}}}, "cannot be managed"),
        ({"labels": {"tier": 1}}, "fields.labels.tier: must be text"),
        ({"labels": []}, "must be a map"),
        ({"spec": 8}, "not a map or a list"),
    ],
)
def test_fields_that_cannot_be_wanted_are_invalid(fields, problem):
    with pytest.raises(Invalid, match=problem):
        OBJECT.check_fields(fields)


def test_a_claim_on_a_secret_s_data_is_invalid():
    kind = object_type(kinds=[{"apiVersion": "v1", "kind": "Secret", "namespaces": ["prod"]}])
    entry = {"type": "object", "id": {"kind": "Secret", "namespace": "prod", "name": "a"}, "fields": {"data": {}}}
    intent = read_intent(DesiredSpec(systemRef={"name": "cluster"}, resources=[entry]), {"object": kind})
    assert [str(each) for each in intent.problems] == [
        "spec.resources[0].fields.data: of a Secret, only the labels can be managed"
    ]


def test_a_binding_requires_its_role_and_its_accounts():
    fields = {
        "roleRef": {"kind": "ClusterRole", "name": "view"},
        "subjects": [{"kind": "ServiceAccount", "name": "ci"}],
    }
    assert [
        show(key) for key in OBJECT.requires({"kind": "RoleBinding", "namespace": "prod", "name": "a"}, fields)
    ] == [
        "object kind=ClusterRole name=view namespace=''",
        "object kind=ServiceAccount name=ci namespace=prod",
    ]


@pytest.mark.parametrize(
    ("config", "problem"),
    [
        ({"kinds": [KINDS[0] | {"namespace": "prod"}]}, "spec.config.kinds[0].namespace: there is no such setting"),
        ({"kinds": [KINDS[0] | {"namespaces": ["prod-*"]}]}, "spec.config.kinds[0].namespaces[0]: must be a namespace"),
        ({"kinds": [KINDS[0], KINDS[0]]}, "spec.config: kinds has RoleBinding twice"),
        ({"requestTimeout": "0s"}, "at least 1s"),
    ],
)
def test_a_wrong_config_names_its_place(config, problem):
    with pytest.raises(Invalid) as raised:
        object_type(**config)
    assert problem in str(raised.value)

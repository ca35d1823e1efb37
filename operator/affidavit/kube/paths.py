"""URL paths of the kinds that Affidavit reads and writes."""

from urllib.parse import quote

from affidavit.api.names import API_VERSION

_RBAC = "rbac.authorization.k8s.io/v1"

# Spelled out, so that a program that needs a path does not import every model.
_KINDS: dict[str, tuple[str, str]] = {
    "ExternalSystem": (API_VERSION, "externalsystems"),
    "ChangePolicy": (API_VERSION, "changepolicies"),
    "DesiredState": (API_VERSION, "desiredstates"),
    "Observation": (API_VERSION, "observations"),
    "Finding": (API_VERSION, "findings"),
    "Proposal": (API_VERSION, "proposals"),
    "Approval": (API_VERSION, "approvals"),
    "Offer": (API_VERSION, "offers"),
    "AccessRequest": (API_VERSION, "accessrequests"),
    "ConfigMap": ("v1", "configmaps"),
    "Event": ("v1", "events"),
    "Namespace": ("v1", "namespaces"),
    "Pod": ("v1", "pods"),
    "ServiceAccount": ("v1", "serviceaccounts"),
    "Deployment": ("apps/v1", "deployments"),
    "Job": ("batch/v1", "jobs"),
    "Lease": ("coordination.k8s.io/v1", "leases"),
    "NetworkPolicy": ("networking.k8s.io/v1", "networkpolicies"),
    "Role": (_RBAC, "roles"),
    "RoleBinding": (_RBAC, "rolebindings"),
}


def api_version(kind: str) -> str:
    return _KINDS[kind][0]


def plural(kind: str) -> str:
    return _KINDS[kind][1]


def path(kind: str, namespace: str | None = None, name: str | None = None) -> str:
    """An object, or without a name its collection. Without a namespace, the collection of the whole cluster."""
    return resource_path(*_KINDS[kind], namespace, name)


def resource_path(version: str, resource: str, namespace: str | None = None, name: str | None = None) -> str:
    """The same for any kind, given its apiVersion and its plural."""
    steps = ["apis" if "/" in version else "api", *version.split("/", 1)]
    if namespace:
        steps += ["namespaces", namespace]
    steps.append(resource)
    if name is not None:
        steps.append(name)
    return "".join(f"/{_escaped(step)}" for step in steps)


def _escaped(step: str) -> str:
    # Escaping leaves these as they are, and they would turn a request for one object into one for its collection.
    if step in ("", ".", ".."):
        raise ValueError(f"{step!r} is not a name")
    return quote(step, safe="")

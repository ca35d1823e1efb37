"""The checks of what the chart installs."""

import re
import time
from collections.abc import Sequence
from email.utils import parsedate_to_datetime
from importlib.metadata import version

import yaml

from affidavit.api.base import Json
from affidavit.api.observation import CLOCK_SKEW
from affidavit.api.times import parse_time
from affidavit.contract.archiving import Published
from affidavit.contract.wording import span
from affidavit.kube.client import Client
from affidavit.kube.paths import path, resource_path
from affidavit.service.doctor.installation import INSTALL_AGAIN, Problem, Problems, Release, why_not_ready
from affidavit.service.installing import CHART

OLDEST_KUBERNETES = (1, 31)

_LONGEST_LAG = 180.0  # as in the alert AffidavitArchiveBehind
_ADMISSION = "admissionregistration.k8s.io/v1"
_AUTHORIZATION = "authorization.k8s.io/v1"
_SYNCHRONISE = "synchronise that clock: terms end by it, and reads are dated by it"
# One right of each kind that ending a term takes, and one that the operator must not have.
_RIGHTS = {
    ("watch", "affidavit.dev", "observations"): True,
    ("create", "affidavit.dev", "proposals"): True,
    ("create", "batch", "jobs"): True,
    ("create", "", "configmaps"): True,
    ("patch", "", "pods"): True,
    ("create", "apps", "deployments"): True,
    ("get", "", "secrets"): False,
}


def versions(client: Client, releases: Sequence[Release]) -> Problems:
    server = client.get("/version")["gitVersion"]
    if tuple(map(int, re.findall(r"\d+", server)[:2])) < OLDEST_KUBERNETES:
        yield Problem(f"Kubernetes is {server}", "upgrade it to {}.{} or later".format(*OLDEST_KUBERNETES))
    for each in releases:
        if each.version != (ours := version("affidavit")):
            mend = f"if the release is the older, {INSTALL_AGAIN}; otherwise upgrade this command"
            yield Problem(f"release {each.name} is {each.version}, and this command is {ours}", mend)


def crds(client: Client, _: Sequence[Release]) -> Problems:
    mend = f"{INSTALL_AGAIN}, for the release that has crds.install"
    for file in sorted((CHART / "files/crds").glob("*.yaml")):
        if (wanted := yaml.load(file.read_text(), yaml.CSafeLoader))["kind"] != "CustomResourceDefinition":
            continue
        name = wanted["metadata"]["name"]
        found = client.find(resource_path("apiextensions.k8s.io/v1", "customresourcedefinitions", name=name))
        if found is None:
            yield Problem(f"there is no CRD {name}", mend)
        elif lacking := sorted(_fields(wanted) - _fields(found)):
            yield Problem(f"CRD {name} is an older one: the API server drops {lacking[0]}", mend)


def _fields(crd: Json) -> set[str]:
    def below(schema: Json, place: str) -> set[str]:
        parts = schema.get("items", schema).get("properties", {})
        return {place}.union(*(below(each, f"{place}.{name}") for name, each in parts.items()))

    return below(crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"], "")


def guards(client: Client, releases: Sequence[Release]) -> Problems:
    policies = {
        each["metadata"]["name"] for each in client.list(resource_path(_ADMISSION, "validatingadmissionpolicies"))
    }
    bindings = client.list(resource_path(_ADMISSION, "validatingadmissionpolicybindings"))
    denying = {each["spec"]["policyName"] for each in bindings if "Deny" in each["spec"]["validationActions"]}
    templates = "".join(each.read_text() for each in (CHART / "templates/guards").glob("*.yaml"))
    wanted = re.findall(r'include "affidavit.guard" \(list \S+ "([\w-]+)"', templates)
    for release in releases:
        bounded = release.flag("exclude-namespace") and not release.flag("namespace")
        own = (name for name in wanted if name != "boundary" or bounded)
        if missing := sorted(name for name in own if f"{release.name}-{name}" not in policies & denying):
            yield Problem(f"release {release.name} lacks the guards {', '.join(missing)}", INSTALL_AGAIN)


def rights(client: Client, release: Release, namespace: str) -> Problems:
    groups = ["system:serviceaccounts", f"system:serviceaccounts:{release.namespace}", "system:authenticated"]
    for (verb, group, resource), needed in _RIGHTS.items():
        about = {"verb": verb, "group": group, "resource": resource, "namespace": namespace}
        review: Json = {"apiVersion": _AUTHORIZATION, "kind": "SubjectAccessReview"}
        review["spec"] = {"user": release.user, "groups": groups, "resourceAttributes": about}
        status = client.create(resource_path(_AUTHORIZATION, "subjectaccessreviews"), review)["status"]
        if needed and not status["allowed"]:
            yield Problem(f"the operator may not {verb} {resource} in {namespace}", INSTALL_AGAIN)
            return
        if status["allowed"] and not needed:
            yield Problem(
                f"the operator may read Secrets in {namespace}", f"take that away. {status.get('reason', '')}"
            )


def operator(client: Client, releases: Sequence[Release]) -> Problems:
    for release in releases:
        if not release.deployment["spec"]["replicas"] and not _renewed_lately(client, release):
            yield Problem(
                f"no operator of release {release.name} runs",
                "start it: without it, only terms that have a sleeper end",
            )
        yield from _of_deployment(client, release.deployment)


def _renewed_lately(client: Client, release: Release) -> bool:
    lease = client.find(path("Lease", release.namespace, release.name)) or {"spec": {}}
    held = lease["spec"].get("holderIdentity") and lease["spec"].get("renewTime")
    return bool(held) and parse_time(held) > time.time() - 60


def archive(client: Client, releases: Sequence[Release]) -> Problems:
    for release, name in ((each, name) for each in releases for name in each.flag("notary-lease")):
        if (deployment := client.find(path("Deployment", release.namespace, name))) is None:
            yield Problem(f"there is no Deployment {name}", INSTALL_AGAIN)
        elif problems := list(_of_deployment(client, deployment)):
            yield from problems
        elif lag := _lag(client.find(path("Lease", release.namespace, name))):
            mend = f"see why, most often the store's credentials: kubectl -n {release.namespace} logs deployment/{name}"
            yield Problem(f"the notary {name} {lag}", mend)


def _lag(lease: Json | None) -> str | None:
    if (published := Published.on(lease) if lease else None) is None:
        return "has written nothing to the archive"
    behind = time.time() - published.kept_until
    return f"is {span(behind)} behind" if behind > _LONGEST_LAG else None


def _of_deployment(client: Client, deployment: Json) -> Problems:
    name, namespace = deployment["metadata"]["name"], deployment["metadata"]["namespace"]
    labels = ",".join(f"{key}={value}" for key, value in deployment["spec"]["selector"]["matchLabels"].items())
    cause = next(filter(None, map(why_not_ready, client.list(path("Pod", namespace), labels=labels))), None)
    if cause and "Image" in cause.partition(":")[0]:
        yield Problem(f"{name} cannot start: {cause}", "push that image, or set image.pullSecrets, and install again")
    elif cause or deployment["status"].get("readyReplicas", 0) < deployment["spec"]["replicas"]:
        mend = f"see kubectl -n {namespace} describe pods -l {labels}, and their logs"
        yield Problem(f"{name} is not ready" + (f": {cause}" if cause else ""), mend)


def clocks(client: Client, releases: Sequence[Release]) -> Problems:
    """Against the API server's. A Lease has its holder's time, and the server's own for the same write."""
    with client.send("GET", "/version", None, None) as reply:
        now = parsedate_to_datetime(reply.headers["Date"]).timestamp()
    if abs(apart := time.time() - now) > CLOCK_SKEW:
        yield Problem(f"this machine's clock is {abs(apart):.0f}s from the API server's", "synchronise them")
    own = (client.find(path("Lease", each.namespace, each.name)) for each in releases)
    for lease in filter(None, (*own, *client.list(path("Lease", "kube-node-lease")))):
        holder, renewed = lease["spec"].get("holderIdentity"), lease["spec"].get("renewTime")
        written = max((each["time"] for each in lease["metadata"].get("managedFields", ())), default=None)
        if holder and renewed and written and abs(apart := parse_time(renewed) - parse_time(written)) > CLOCK_SKEW:
            yield Problem(f"the clock of {holder} is {abs(apart):.0f}s from the API server's", _SYNCHRONISE)

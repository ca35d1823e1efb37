"""The checks of one namespace that has ExternalSystems."""

from collections.abc import Sequence
from decimal import Decimal

from kubernetes.utils import parse_quantity

from affidavit.api import names
from affidavit.api.system import ExternalSystem, Runner
from affidavit.core.model import sandbox, shortages
from affidavit.kube.paths import resource_path
from affidavit.service.cluster import Cluster
from affidavit.service.doctor.installation import Problem, Problems, why_not_ready

_MADE_FOR_AN_EXPIRE = ("pods", shortages.ALL_PODS, shortages.JOBS, *shortages.CONFIG_MAPS, shortages.PROPOSALS)


def pods(cluster: Cluster, _: Sequence[ExternalSystem]) -> Problems:
    """Collectors and runners have the workspace's own pull Secrets, and their own placement."""
    for pod in cluster.client.list(cluster.path("Pod"), labels=names.SYSTEM):
        if cause := why_not_ready(pod):
            pulling = "put the Secrets of image.pullSecrets in this namespace too, or mend the system's own image"
            other = f"see {cluster.command('kubectl', 'describe', 'pod', pod['metadata']['name'])}"
            message = f"pod {cluster.namespace}/{pod['metadata']['name']} cannot start: {cause}"
            yield Problem(message, pulling if "Image" in cause.partition(":")[0] else other)


def quotas(cluster: Cluster, systems: Sequence[ExternalSystem]) -> Problems:
    needed = _room_for_an_expire(systems)
    for quota in cluster.client.list(resource_path("v1", "resourcequotas", cluster.namespace)):
        hard, used = (quota.get("status", {}).get(part, {}) for part in ("hard", "used"))
        for name in sorted(needed.keys() & hard.keys()):
            if parse_quantity(used.get(name, 0)) + needed[name] > parse_quantity(hard[name]):
                where = f"quota {cluster.namespace}/{quota['metadata']['name']}"
                mend = "raise it: ending a term takes a Proposal, a Job, a ConfigMap and a pod"
                yield Problem(f"{where} has no room for a runner: {used.get(name)} of {hard[name]} {name}", mend)


def _room_for_an_expire(systems: Sequence[ExternalSystem]) -> dict[str, Decimal]:
    """By a quota's name for each resource: what the largest of these runners takes."""
    needed = dict.fromkeys(_MADE_FOR_AN_EXPIRE, Decimal(1))
    for system in systems:
        resources = sandbox.resources((system.spec.runner or Runner()).resources, sandbox.RUNNER_CPU)
        for prefix, part in (("", "requests"), ("requests.", "requests"), ("limits.", "limits")):
            for name, amount in resources.get(part, {}).items():
                needed[prefix + name] = max(needed.get(prefix + name, Decimal()), parse_quantity(amount))
    return needed


def sources(cluster: Cluster, systems: Sequence[ExternalSystem]) -> Problems:
    for system in systems:
        name, ready = system.metadata.name, system.status.condition("Ready")
        explain = f"see {cluster.command('affidavit', 'explain', f'externalsystem/{name}')}"
        failing = [each for each in system.status.sources if each.state != "Complete"]
        for each in failing:
            moved = f"mend its Secret; or if the system has moved, {cluster.command('affidavit', 'retarget', name)}"
            why = (each.message or "see why").removeprefix(f"source {each.name}: ")
            message = f"source {each.name} of {cluster.namespace}/{name} is {each.state}: {why}"
            yield Problem(message, moved if each.state == "WrongTarget" else explain)
        if not (failing or system.status.writer_failure or (ready and ready.status == "True")):
            cause = ready.message if ready else "no operator has looked at it"
            yield Problem(f"{cluster.namespace}/{name} is not ready: {cause}", explain)


def writers(cluster: Cluster, systems: Sequence[ExternalSystem]) -> Problems:
    for each in systems:
        if failure := each.status.writer_failure:
            message = f"the writer of {cluster.namespace}/{each.metadata.name} cannot end terms: {failure}"
            yield Problem(message, "mend the runner's Secret, or that login's rights; it is tried again by itself")

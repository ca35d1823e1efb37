"""Runs every check. One that the caller may not make is told as such, and stops no other."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial

from affidavit.api.system import ExternalSystem
from affidavit.kube.client import ApiError
from affidavit.kube.paths import path
from affidavit.service.cluster import Cluster
from affidavit.service.doctor import installation, of_release, of_workspace
from affidavit.service.doctor.installation import Problem, Problems, Release, Result
from affidavit.service.errors import explained

_OF_RELEASES = {
    "versions": (of_release.versions, "Kubernetes, the chart and this command fit together"),
    "CRDs": (of_release.crds, "they have every field"),
    "guards": (of_release.guards, "each is installed and bound"),
    "operator": (of_release.operator, "it runs"),
    "archive": (of_release.archive, "the notary keeps up, if there is an archive"),
    "clocks": (of_release.clocks, "those of this machine, the operator and the nodes agree with the API server's"),
}
_OF_WORKSPACES = {
    "image": (of_workspace.pods, "no collector or runner is kept from starting"),
    "quotas": (of_workspace.quotas, "each has room for a runner"),
    "sources": (of_workspace.sources, "each has a fresh, complete read"),
    "writers": (of_workspace.writers, "none has failed a check or an Expire. They are tried while terms are open"),
}


def examine(cluster: Cluster) -> Iterator[Result]:
    """With -n, that namespace and the release that serves it. Otherwise all."""
    client, only = cluster.client, cluster.namespace if cluster.namespace_given else None
    client.get("/version")  # a cluster that cannot be reached is one error, not a dozen

    @cache
    def releases() -> list[Release]:
        found = installation.releases(client)
        return [each for each in found if only is None or each.serves(only) or each.namespace == only]

    @cache
    def workspaces() -> dict[str, list[ExternalSystem]]:
        found: dict[str, list[ExternalSystem]] = {}
        for each in map(ExternalSystem.model_validate, client.list(path("ExternalSystem", only))):
            found.setdefault(each.metadata.namespace, []).append(each)
        return found

    def of_releases(check: Callable[..., Problems]) -> Problems:
        return check(client, releases())

    def of_workspaces(check: Callable[..., Problems]) -> Problems:
        return (each for name, systems in workspaces().items() for each in check(cluster.within(name), systems))

    installed = list(_results("release", "it is installed", lambda: _installed(releases(), only)))
    yield from installed
    if installed[0].state == "wrong":
        return
    for name, (check, fine) in _OF_RELEASES.items():
        yield from _results(name, fine, partial(of_releases, check))
    fine = "the operator has its rights, and may read no Secret"
    yield from _results("RBAC", fine, lambda: _rights(cluster, releases(), workspaces()))
    for name, (own_check, fine) in _OF_WORKSPACES.items():
        yield from _results(name, fine, partial(of_workspaces, own_check))


def _installed(releases: Sequence[Release], only: str | None) -> Problems:
    if not releases:
        missing = f"no release of Affidavit serves the namespace {only}" if only else "Affidavit is not installed"
        yield Problem(missing, "run affidavit install --image REF; see the values namespaces and excludeNamespaces")


def _rights(cluster: Cluster, releases: Sequence[Release], workspaces: Iterable[str]) -> Problems:
    for namespace in workspaces:
        serving = [each for each in releases if each.serves(namespace)]
        if len(serving) != 1:
            message = f"{len(serving)} releases serve {namespace}, which has an ExternalSystem"
            yield Problem(message, "set the values namespaces and excludeNamespaces so that exactly one does")
        for release in serving:
            yield from of_release.rights(cluster.client, release, namespace)


def _results(name: str, fine: str, check: Callable[[], Problems]) -> Iterator[Result]:
    try:
        problems = list(check())
    except ApiError as error:
        yield Result(name, "unchecked", explained(error), "run it as an administrator" if error.status == 403 else None)
    except ValueError:
        yield Result(name, "unchecked", "an object cannot be read", "upgrade this command to the operator's version")
    else:
        yield from [Result(name, "wrong", *each) for each in problems] or [Result(name, "ok", fine)]

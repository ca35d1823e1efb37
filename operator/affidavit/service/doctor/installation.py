"""The releases of the chart in a cluster, and what a check says of them."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from affidavit.api.base import Json
from affidavit.api.names import among
from affidavit.core.model.pods import Pod
from affidavit.kube.client import Client
from affidavit.kube.paths import path

_OURS = "app.kubernetes.io/name=affidavit"
INSTALL_AGAIN = "run affidavit install --image REF, with this release's -n and --name"


class Result(NamedTuple):
    check: str
    state: Literal["ok", "wrong", "unchecked"]
    message: str
    mend: str | None = None


class Problem(NamedTuple):
    message: str
    mend: str


Problems = Iterator[Problem]


class Release:
    """By its operator's Deployment."""

    def __init__(self, deployment: Json) -> None:
        self.deployment, meta = deployment, deployment["metadata"]
        self.name, self.namespace = meta["name"], meta["namespace"]
        self.version = meta["labels"].get("app.kubernetes.io/version")
        self.user = f"system:serviceaccount:{self.namespace}:{self.name}"

    def flag(self, name: str) -> list[str]:
        arguments = self.deployment["spec"]["template"]["spec"]["containers"][0].get("args", ())
        return [each.partition("=")[2] for each in arguments if each.startswith(f"--{name}=")]

    def serves(self, namespace: str) -> bool:
        listed = self.flag("namespace")
        return (not listed or namespace in listed) and not among(namespace, self.flag("exclude-namespace"))


def releases(client: Client) -> list[Release]:
    found = client.list(path("Deployment"), labels=_OURS)
    selectors = ((each, each["spec"]["selector"].get("matchLabels", {})) for each in found)
    return [Release(each) for each, labels in selectors if labels.get("app.kubernetes.io/component") == "operator"]


def why_not_ready(raw: Json) -> str | None:
    """What keeps a pod that is meant to run from running."""
    why = None if (pod := Pod(raw)).over else pod.obstacle
    return f"{why.reason}: {why.message}" if why else None

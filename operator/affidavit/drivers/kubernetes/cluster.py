"""The cluster that a source or the runner works on: how to log in, what identifies it, and where its kinds are."""

import time
from collections.abc import Iterator, Mapping
from typing import Self

import yaml

from affidavit.api.base import Json
from affidavit.drivers import lenient
from affidavit.drivers.kubernetes.config import Config, Kind
from affidavit.kube import access, client
from affidavit.kube.errors import ApiError
from affidavit.kube.paths import path, resource_path
from affidavit.kube.wire import JSON

METADATA = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"

# Whoever writes the Secret must not get to run a program in the pod, or to send its files to a server of their own.
_ALLOWED = {
    "cluster": {
        *("server", "certificate-authority-data", "tls-server-name", "insecure-skip-tls-verify"),
        *("proxy-url", "disable-compression", "extensions"),
    },
    "user": {"token", "client-certificate-data", "client-key-data", "as", "as-groups", "extensions"},
}


class Unusable(Exception):
    """The cluster, or a kind in it, cannot be used as it is configured."""


class Cluster:
    def __init__(self, config: Config, credentials: Mapping[str, str], seconds: float) -> None:
        self.config = config
        self.deadline = time.monotonic() + seconds
        self.api = _connect(credentials)
        self._discovered: dict[str, list[Json]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.api.close()

    def get(self, address: str, params: client.Params | None = None, accept: str = JSON) -> Json:
        """It survives a custom resource that is nested deeper than a JSON parser goes."""
        with self.api.send("GET", address, None, params, accept=accept, timeout=self._timeout()) as response:
            if not isinstance(reply := lenient.loads(response.read()), dict):
                raise ValueError("it is not an object")
            return reply

    def _timeout(self) -> float:
        if (remaining := self.deadline - time.monotonic()) <= 0:
            raise Unusable("there was no time left to read it")
        return min(remaining, client.TIMEOUT)

    def objects(self, address: str, limit: int = 250, accept: str = JSON) -> Iterator[Json]:
        token = None
        while True:
            page = self.get(address, {"limit": limit, "continue": token}, accept)
            if "items" not in page:
                raise Unusable(f"the answer from {address} is not a list")
            yield from page["items"] or ()
            if not (token := page.get("metadata", {}).get("continue")):
                return

    def review(self, group: str, resource: str, spec: Json | None = None) -> Json:
        """Asks the API server about the caller. Nothing is stored, and every user may ask."""
        address, body = f"/apis/{group}.k8s.io/v1/{resource}", {"spec": spec} if spec else {}
        status: Json = self.api.request("POST", address, body, timeout=self._timeout())["status"]
        return status

    def user(self) -> Json | None:
        """The caller's `username` and `groups`. None before Kubernetes 1.28, or where the question is forbidden."""
        try:
            return self.review("authentication", "selfsubjectreviews").get("userInfo")
        except ApiError as error:
            if error.status not in (403, 404):
                raise
        return None

    def target(self) -> str:
        """The UID of kube-system, which lasts as long as the cluster, whatever its address and certificates."""
        try:
            return f"kube-system/{self.get(path('Namespace', None, 'kube-system'))['metadata']['uid']}"
        except ApiError as error:
            raise Unusable(f"cannot identify the cluster by its namespace kube-system: {error}") from None

    def address(self, kind: Kind, namespace: str | None = None, name: str | None = None) -> str:
        return resource_path(kind.api_version, self.plural(kind), namespace, name)

    def find(self, kind: Kind, namespace: str, name: str, *, metadata_only: bool = False) -> Json | None:
        address = self.address(kind, namespace, name)
        try:
            return self.get(address, accept=METADATA) if metadata_only or kind.is_secret else self.get(address)
        except ApiError as error:
            if error.status == 404 and error.reason == "NotFound":  # a proxy's 404 has another reason
                return None
            raise

    def plural(self, kind: Kind) -> str:
        version = kind.api_version
        found = self._resource(kind)
        if found is None:  # also when it was missing earlier: a wave may have defined it since
            try:
                self._discovered[version] = self.get(f"/{'apis' if '/' in version else 'api'}/{version}")["resources"]
            except ApiError as error:
                if error.status != 404:
                    raise
            found = self._resource(kind)
        if found is None:
            raise Unusable(f"the cluster has no kind {kind.kind} in {version}")
        if found["namespaced"] and not kind.namespaces:
            raise Unusable(f'{kind.kind} is namespaced: give its namespaces in config.kinds, or "*"')
        if kind.namespaces and not found["namespaced"]:
            raise Unusable(f"{kind.kind} is cluster-scoped: leave out its namespaces in config.kinds")
        return str(found["name"])

    def _resource(self, kind: Kind) -> Json | None:
        served = self._discovered.get(kind.api_version, ())
        return next((each for each in served if each["kind"] == kind.kind and "/" not in each["name"]), None)


def _connect(credentials: Mapping[str, str]) -> client.Client:
    if "kubeconfig" in credentials:
        _check_kubeconfig(credentials["kubeconfig"])
        return client.Client(access.from_text(credentials["kubeconfig"], None))
    # A misnamed key must not turn a change for another cluster into one for this.
    if credentials:
        raise Unusable("the Secret has no key kubeconfig")
    try:
        return client.Client(access.in_cluster())
    except ApiError as error:
        raise Unusable(f"{error}: give a Secret with a kubeconfig, or runner.serviceAccountName") from None


def _check_kubeconfig(text: str) -> None:
    try:
        document = yaml.safe_load(text)
        used = {(part, key) for part in _ALLOWED for each in document.get(f"{part}s") or () for key in each[part] or ()}
    except (yaml.YAMLError, AttributeError, KeyError, TypeError):
        raise Unusable("the Secret's kubeconfig does not have the form of one") from None
    if refused := sorted(f"{part}.{key}" for part, key in used if key not in _ALLOWED[part]):
        raise Unusable(f"the kubeconfig has {', '.join(refused)}; it must hold its own token or certificates")

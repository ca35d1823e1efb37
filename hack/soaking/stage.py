"""The soak's namespace: its systems and policies, and a view of it that costs no polling."""

import base64
import logging
import math
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import yaml

from affidavit.api import names
from affidavit.api.proposal import ENDED
from affidavit.api.times import parse_time
from affidavit.core.model.proposals import IndexedProposal
from affidavit.drivers.postgres.executions import lock_class
from affidavit.kube.access import ACCOUNT_DIR
from affidavit.kube.client import connect
from affidavit.kube.mirror import Mirror
from affidavit.kube.paths import path
from hack.soaking.database import DATABASES, Databases
from hack.soaking.record import Start, group_of
from tests.support.api import Json
from tests.support.api_relay import ApiRelay
from tests.support.archives import keep_in_minio
from tests.support.certificates import self_signed
from tests.support.namespace import Namespace, example, manifest
from tests.support.release import PrivateRelease


def execution_of(proposal: Json) -> int:
    return lock_class(proposal["metadata"]["uid"])


def role_of(proposal: Json) -> str:
    """Empty for an Expire, which belongs to no request."""
    return str(proposal["spec"].get("desiredStateRef", {}).get("name", "")).replace("-", "_")


class Watched:
    def __init__(self, stack: ExitStack, kind: str, namespace: Namespace) -> None:
        self._mirror = Mirror(connect(), path(kind, namespace.name), lambda: None, 60)
        self._mirror.start()
        stack.callback(self._mirror.close)
        self.get = self._mirror.get

    def __iter__(self) -> Iterator[Json]:
        return filter(None, map(self.get, sorted(self._mirror.names())))


class Stage:
    def __init__(self, stack: ExitStack, databases: Databases) -> None:
        self.databases = databases
        self.ns = Namespace.fresh("isolated-soak")
        self.relay, authority = _relay(stack, databases.server.host)
        self.release = PrivateRelease(self.ns)
        stack.callback(self.release.close)
        # The judge needs the start of every Proposal, so none may be tidied away.
        self.release.set(replicas=0, retention={"proposals": 100_000, "age": "24h"})
        self.archive, self.public_key, self.store = keep_in_minio(stack, self.release, databases.server.host)
        _route_through(self.release, self.relay, authority)
        self.release.values["replicas"] = 2
        self.release.start()
        for login in ("reader", "writer"):
            self.ns.secret(f"shop-{login}", databases.server.env(login, databases.password))
        for name in DATABASES:
            self.ns.apply(_system(name), _policy(name, "automatic", "Auto"), _policy(name, "reviewed", "Approve"))
        self.approver = self.ns.approver("approver")
        for name in DATABASES:
            self.ns.wait_condition("ExternalSystem", name, "Ready")
        logging.getLogger(Mirror.__module__).setLevel(logging.ERROR)  # it is meant to lose the API server
        self.proposals, self.pods = Watched(stack, "Proposal", self.ns), Watched(stack, "Pod", self.ns)
        self.observations = Watched(stack, "Observation", self.ns)
        self.operators = Watched(stack, "Pod", self.release.home)
        self.leases = Watched(stack, "Lease", self.release.home)

    def starts(self) -> list[Start]:
        proposals = [(each, IndexedProposal(each)) for each in self.ns.list("Proposal")]
        return [_start(each, proposal) for each, proposal in proposals if proposal.started_at]

    def unfinished(self) -> list[str]:
        """All but the Proposals that wait for a decision that will never come."""
        phases = {each["metadata"]["name"]: each.get("status", {}).get("phase") for each in self.proposals}
        busy = [f"Proposal {name} ({phase})" for name, phase in phases.items() if phase not in (*ENDED, "Pending")]
        open_work = [
            f"the hold or term of Proposal {each['metadata']['name']}"
            for each in self.proposals
            if each.get("status", {}).get("execution") and names.FINALIZER in each["metadata"].get("finalizers", ())
        ]
        holds = [hold for each in self.ns.list("ExternalSystem") for hold in each["status"].get("holds", ())]
        return [*busy, *open_work, *(f"the hold of {hold['proposal']}" for hold in holds)]


def _start(raw: Json, proposal: IndexedProposal) -> Start:
    until = proposal.spec.changes[0].expires_at
    pod, began = raw["status"]["execution"].get("pod"), proposal.started_at or 0
    return Start(execution_of(raw), role_of(raw), began, discharged_at(proposal), pod, until and parse_time(until))


def discharged_at(proposal: IndexedProposal) -> float | None:
    if proposal.has_open_terms:
        return math.inf
    return parse_time(proposal.record.discharged_at) if proposal.record and proposal.record.discharged_at else None


def _relay(stack: ExitStack, host: str) -> tuple[ApiRelay, str]:
    """A relay to the API server that pods can reach, and the certificate by which to trust it."""
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    upstream = yaml.safe_load(Path(os.environ["KUBECONFIG"]).read_text())["clusters"][0]["cluster"]
    (folder / "upstream.crt").write_bytes(base64.b64decode(upstream["certificate-authority-data"]))
    certificate, key = self_signed(folder, address=host)
    relay = ApiRelay(upstream["server"], certificate, key, authority=folder / "upstream.crt", host=host)
    return stack.enter_context(relay), certificate.read_text()


def _route_through(release: PrivateRelease, relay: ApiRelay, authority: str) -> None:
    """Gives the operator's pods the relay's address and certificate in place of the API server's."""
    release.home.apply(manifest("ConfigMap", "relay", data={"ca.crt": authority, "namespace": release.home.name}))
    sources = [{"serviceAccountToken": {"path": "token"}}, {"configMap": {"name": "relay"}}]
    additions = [
        ("volumes", {"name": "relay", "projected": {"sources": sources}}),
        ("containers/0/volumeMounts", {"name": "relay", "mountPath": str(ACCOUNT_DIR)}),
        ("containers/0/env", {"name": "KUBERNETES_SERVICE_HOST", "value": relay.host}),
        ("containers/0/env", {"name": "KUBERNETES_SERVICE_PORT", "value": str(relay.port)}),
    ]
    patch = [{"op": "add", "path": f"/spec/template/spec/{place}/-", "value": value} for place, value in additions]
    release.home.patch("Deployment", release.name, patch)


def _system(name: str) -> Json:
    system = example("contractor")["ExternalSystem"]
    system["metadata"]["name"] = name
    system["spec"]["config"]["databases"] = [name]
    return system


def _policy(system: str, prefix: str, mode: str) -> Json:
    policy = example("contractor")["ChangePolicy"]
    policy["metadata"]["name"] = f"{system}-{prefix}"
    policy["spec"] |= {
        "systemRef": {"name": system},
        "match": [
            {"type": "table-grant", "id": {"role": f"{prefix}_*"}},
            {"type": "membership", "id": {"role": f"{prefix}_*", "memberOf": group_of(system)}},
        ],
        # Pruning would clear away a grant whose term the operator had forgotten.
        "modes": {"create": mode, "prune": "Report"},
    }
    return policy

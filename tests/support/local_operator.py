"""The operator as a process on loopback, with the chart's rights and guards, behind a relay that can fail it.

No pod runs here. A term begins with an Extend, which takes none, and counts as ended once its Expire has a Job.
"""

import json
import os
import secrets
import subprocess
import sys
from contextlib import contextmanager

import httpx
import pytest

from tests.support import api as shared_api
from tests.support.api_relay import ApiRelay
from tests.support.apiserver import ApiServer
from tests.support.fleet import AUTO, Fleet
from tests.support.namespace import Namespace, documents, manifest
from tests.support.release import CHART
from tests.support.tools import free_port, run
from tests.support.waiting import wait_for

HOME = Namespace("affidavit-system")


@contextmanager
def installed_chart():
    """An API server with all of the chart but its pods. `Namespace` talks to it meanwhile."""
    with ApiServer() as api, pytest.MonkeyPatch.context() as patch:
        patch.setattr(shared_api, "_client", lambda: api.http)
        HOME.create(manifest("Namespace", HOME.name))
        HOME.apply(chart())
        for crd in chart("CustomResourceDefinition"):
            wait_for(lambda crd=crd: HOME.call("GET", crd["spec"]["names"]["kind"]), what="the CRDs")
        yield api


def chart(kind=None):
    rendered = run("helm", "template", "affidavit", CHART, "--namespace", HOME.name, "--no-hooks").stdout
    return [each for each in documents(rendered) if kind in (None, each["kind"])]


class LocalOperator:
    """`prelude` is Python that its process runs first, to plant a defect."""

    def __init__(self, api, *namespaces, args=(), lease=None, prelude=""):
        self.name = f"operator-{secrets.token_hex(4)}"
        self.relay = ApiRelay(api.url, api.certificate, api.key)
        self.lease = lease or self.name
        self._api, self._prelude, self._port = api, prelude, free_port()
        self._args = [*(f"--namespace={each.name}" for each in namespaces), *args]
        self._log = api.folder / f"{self.name}.log"

    def __enter__(self):
        self.relay.__enter__()
        account = {"kind": "ServiceAccount", "name": "affidavit", "namespace": HOME.name}
        rule = {"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": ["get", "update"]}
        HOME.apply(manifest("Role", self.lease, rules=[rule | {"resourceNames": [self.lease]}]))
        HOME.apply(
            manifest("RoleBinding", self.lease, roleRef={"kind": "Role", "name": self.lease}, subjects=[account])
        )
        token = HOME.call("POST", "ServiceAccount", "affidavit", {"spec": {}}, "token")["status"]["token"]
        kubeconfig = self._api.folder / f"{self.name}.kubeconfig"
        kubeconfig.write_text(self._api.kubeconfig("admin", server=self.relay.url, token=token))
        program = f"{self._prelude}\nfrom affidavit.cli.main import main\nmain()"
        flags = ["--image=affidavit:test", f"--listen=127.0.0.1:{self._port}", f"--kubeconfig={kubeconfig}"]
        flags += [f"--lease-namespace={HOME.name}", f"--lease-name={self.lease}", *self._args]
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-c", program, "operator", *flags],
                stdout=log,
                stderr=log,
                env=os.environ | {"POD_NAME": self.name},
            )
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.relay.__exit__()
        print(self.log()[-6000:])

    def log(self):
        return self._log.read_text()

    def messages(self):
        lines = (json.loads(line) for line in self.log().splitlines() if line.startswith('{"time"'))
        return [line["message"] for line in lines if "message" in line]

    def probe(self, name):
        """The status and the text, or 0 if it does not answer."""
        try:
            reply = httpx.get(f"http://127.0.0.1:{self._port}/{name}", trust_env=False, verify=False)
        except httpx.TransportError:
            return 0, ""
        return reply.status_code, reply.text

    def wait_ready(self):
        wait_for(lambda: self.probe("readyz"), lambda answer: answer[0] == 200, what="the operator to be ready")

    def holder(self):
        return HOME.get("Lease", self.lease)["spec"].get("holderIdentity")


class Terms(Fleet):
    """A system in a namespace of its own, on which a test opens terms and has them ended."""

    def __init__(self, prefix="test"):
        super().__init__(Namespace.fresh(prefix), "127.0.0.1")

    def begin(self):
        policy = self.policy(AUTO | {"prune": "Approve"}, maxDuration="2h", pruneAfter="1h")
        self.start(self.system(concurrency=32), policy)
        return self

    def open(self):
        name = f"s{secrets.token_hex(4)}"
        with self._reading:
            self.servers[name] = {"cpu": 1}
        self.wait_reads(1)
        self.want(name, duration="1h")
        self.ns.wait_condition("DesiredState", name, "Granted")
        return name

    def withdraw(self, name):
        self.ns.delete("DesiredState", name)

    def expiries(self, name):
        specs = {each["metadata"]["name"]: each["spec"] for each in self.ns.list("Proposal")}
        return [key for key, spec in specs.items() if spec["action"] == "Expire" and name in json.dumps(spec)]

    def wait_ended(self, name, timeout=60):
        def job():
            return self.ns.list("Job", f"affidavit.dev/proposal={self.expiries(name)[0]}")

        wait_for(job, timeout=timeout, what=f"a Job that ends the term of {name}")

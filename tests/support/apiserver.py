"""A real Kubernetes API server on loopback, with its etcd and nothing else: no controller, and no node."""

import base64
import json
import secrets
import shutil
import ssl
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Self

import httpx

from tests.support.certificates import self_signed
from tests.support.tools import free_port, tool
from tests.support.waiting import wait_for

USERS = ("admin", "reader", "writer", "narrow")


class ApiServer:
    """`admin` may do anything. `reader` and `writer` have no rights until a test grants them."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="affidavit-apiserver-"))
        self.certificate, self.key = self_signed(self.folder)
        self.port = free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.tokens = {user: secrets.token_hex(16) for user in USERS}
        self.http = httpx.Client(
            base_url=self.url,
            verify=ssl.create_default_context(cafile=self.certificate),
            headers={"Authorization": f"Bearer {self.tokens['admin']}"},
            trust_env=False,
            timeout=60,
        )
        self._processes: list[subprocess.Popen[bytes]] = []

    def __enter__(self) -> Self:
        etcd, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        groups = {"admin": ",system:masters"}
        lines = (f"{token},{user},{user}{groups.get(user, '')}\n" for user, token in self.tokens.items())
        (self.folder / "tokens.csv").write_text("".join(lines))
        try:
            self._start("etcd", listen_client_urls=etcd, advertise_client_urls=etcd, listen_peer_urls=peers)
            self._start(
                "kube-apiserver",
                etcd_servers=etcd,
                bind_address="127.0.0.1",
                advertise_address="127.0.0.1",
                secure_port=self.port,
                endpoint_reconciler_type="none",
                service_cluster_ip_range="10.96.0.0/16",
                tls_cert_file=self.certificate,
                tls_private_key_file=self.key,
                token_auth_file="tokens.csv",
                authorization_mode="RBAC",
                service_account_issuer="https://kubernetes.default.svc",
                service_account_key_file=self.certificate,
                service_account_signing_key_file=self.key,
            )
            wait_for(self._ready, what="the API server to start")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.http.close()
        for process in self._processes:
            process.kill()
            process.wait()
        shutil.rmtree(self.folder)

    def call(self, method: str, path: str, body: object = None, media: str = "application/json", **params: str) -> Any:
        """As `admin`. A GET of what does not exist gives None."""
        content = None if body is None else json.dumps(body)
        response = self.http.request(method, path, content=content, headers={"Content-Type": media}, params=params)
        if (method, response.status_code) == ("GET", 404):
            return None
        assert response.is_success, response.text
        return response.json()

    def apply(self, path: str, body: object, manager: str = "someone", *, force: bool = True) -> Any:
        return self.call("PATCH", path, body, "application/apply-patch+yaml", fieldManager=manager, force=str(force))

    def patch(self, path: str, body: object) -> Any:
        return self.call("PATCH", path, body, "application/merge-patch+json")

    def kubeconfig(self, user: str, *, server: str | None = None, **login: object) -> str:
        authority = base64.b64encode(self.certificate.read_bytes()).decode()
        cluster = {"server": server or self.url, "certificate-authority-data": authority}
        document = {
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": user, "user": {"token": self.tokens[user], **login}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": user}}],
            "current-context": "test",
        }
        return json.dumps(document)

    def _start(self, program: str, **flags: object) -> None:
        command = [tool(program), *(f"--{name.replace('_', '-')}={value}" for name, value in flags.items())]
        with (self.folder / "log").open("ab") as log:
            self._processes.append(subprocess.Popen(command, stdout=log, stderr=log, cwd=self.folder))

    def _ready(self) -> bool:
        if any(process.poll() is not None for process in self._processes):
            raise RuntimeError(f"a server exited:\n{(self.folder / 'log').read_text()[-3000:]}")
        try:
            return all(self.http.get(path).is_success for path in ("/readyz", "/api/v1/namespaces/kube-system"))
        except httpx.TransportError:
            return False

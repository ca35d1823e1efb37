"""One test's namespace, as one user sees it."""

import secrets
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import yaml

from tests.support.api import ApiError, Json, request, resource
from tests.support.status import check_status
from tests.support.tools import ROOT, run
from tests.support.waiting import wait_for

Manifests = Json | Sequence[Json] | str | Path


def documents(manifests: Manifests) -> list[Json]:
    """The objects in a file, in YAML text, in a list, or a single one."""
    if isinstance(manifests, Path):
        manifests = manifests.read_text()
    if isinstance(manifests, str):
        # Timestamps stay strings, as they do for kubectl.
        return [each for each in yaml.load_all(manifests, _Loader) if each]
    return [manifests] if isinstance(manifests, dict) else list(manifests)


class _Loader(yaml.SafeLoader):
    pass


_Loader.add_constructor("tag:yaml.org,2002:timestamp", yaml.SafeLoader.construct_yaml_str)


def example(name: str) -> dict[str, Json]:
    """The objects of examples/NAME.yaml by kind, to change before applying them. Of several, the last."""
    return {each["kind"]: each for each in documents(ROOT / "examples" / f"{name}.yaml")}


def manifest(kind: str, name: str, metadata: Json | None = None, **content: Any) -> Json:
    found = resource(kind)
    metadata = {"name": name, **(metadata or {})}
    return {"apiVersion": found.api_version, "kind": found.kind, "metadata": metadata, **content}


def condition(obj: Json, kind: str) -> Json:
    """An object's condition of this type, or an empty dict."""
    return next((each for each in obj.get("status", {}).get("conditions") or [] if each["type"] == kind), {})


def cluster(*args: object) -> None:
    """Runs hack/cluster."""
    run(str(ROOT / "hack/cluster"), *args)


@dataclass(frozen=True)
class Namespace:
    """A `kind` below is a kind or its plural. Cluster-scoped kinds work too. A refusal raises ApiError."""

    name: str
    user: str | None = None
    groups: Sequence[str] = ()
    extra: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def fresh(cls, prefix: str = "test") -> Self:
        """Creates a namespace that enforces the restricted Pod Security level."""
        made = cls(f"{prefix}-{secrets.token_hex(4)}")
        labels = {"pod-security.kubernetes.io/enforce": "restricted", "affidavit.dev/test": "true"}
        made.create(manifest("Namespace", made.name, {"labels": labels}))
        return made

    def remove(self) -> None:
        """Starts the namespace's deletion, whatever terms are open in it."""
        if (found := self.find("Namespace", self.name)) and "deletionTimestamp" not in found["metadata"]:
            self.annotate("Namespace", self.name, {"affidavit.dev/abandon-terms": "true"})
            self.delete("Namespace", self.name)

    def as_user(self, user: str, groups: Sequence[str] = (), extra: Mapping[str, str] | None = None) -> Self:
        return replace(self, user=user, groups=groups, extra=extra or {})

    def as_account(self, account: str) -> Self:
        return self.as_user(f"system:serviceaccount:{self.name}:{account}")

    # Objects

    def call(self, method: str, kind: str, name: str = "", body: object = None, sub: str = "", **options: Any) -> Any:
        """Any request. `options` are query parameters, such as dryRun="All", or a `content_type`."""
        __tracebackhide__ = True
        headers = [("Impersonate-User", self.user)] if self.user else []
        headers += [("Impersonate-Group", group) for group in self.groups]
        headers += [(f"Impersonate-Extra-{key.replace('/', '%2F')}", value) for key, value in self.extra.items()]
        reply = request(method, resource(kind).path(self.name, name, sub), body, headers=headers, **options).json()
        for obj in (reply.get("items") or [reply]) if method == "GET" else ():
            check_status(obj)
        return reply

    def create(self, obj: Json, *, dry_run: bool = False) -> Json:
        return self.call("POST", obj["kind"], body=obj, fieldValidation="Strict", dryRun=dry_run and "All")

    def apply(self, *manifests: Manifests) -> Json:
        """Applies on the server, in order, and returns the last object as stored."""
        options = {"content_type": "application/apply-patch+yaml", "fieldManager": "test", "force": "true"}
        objects = [obj for each in manifests for obj in documents(each)]
        return [self.call("PATCH", obj["kind"], obj["metadata"]["name"], obj, **options) for obj in objects][-1]

    def get(self, kind: str, name: str) -> Json:
        return self.call("GET", kind, name)

    def find(self, kind: str, name: str) -> Json | None:
        try:
            return self.get(kind, name)
        except ApiError as error:
            if error.code != 404:
                raise
            return None

    def list(self, kind: str, labels: str = "") -> Sequence[Json]:
        """Oldest first."""
        items = self.call("GET", kind, labelSelector=labels)["items"]
        return sorted(items, key=lambda each: each["metadata"]["creationTimestamp"])

    def patch(self, kind: str, name: str, patch: Json | Sequence[Json], sub: str = "") -> Json:
        """A dict is a merge patch, and a list a JSON patch."""
        style = "merge" if isinstance(patch, dict) else "json"
        return self.call("PATCH", kind, name, patch, sub, content_type=f"application/{style}-patch+json")

    def annotate(self, kind: str, name: str, annotations: Mapping[str, str | None]) -> Json:
        return self.patch(kind, name, {"metadata": {"annotations": annotations}})

    def delete(self, kind: str, name: str, *, force: bool = False, cascade: str = "Background") -> None:
        options = {"propagationPolicy": cascade, **({"gracePeriodSeconds": 0} if force else {})}
        self.call("DELETE", kind, name, options)

    def secret(self, name: str, values: Mapping[str, str]) -> Json:
        return self.apply(manifest("Secret", name, stringData=values))

    def logs(self, pod: str, container: str = "", *, previous: bool = False) -> str:
        path = resource("Pod").path(self.name, pod, "log")
        return request("GET", path, container=container, previous=previous).text

    def signal(self, pod: str, signal: str = "KILL") -> None:
        """Signals the pod's first container from the node, as the kernel's OOM killer would."""
        cluster("signal", signal, self.get("Pod", pod)["status"]["containerStatuses"][0]["containerID"])

    # People

    def grant(
        self, user: str, verbs: Iterable[str], *resources: str, names: Sequence[str] = (), group: str = "affidavit.dev"
    ) -> Self:
        """Gives `user` these rights, waits until they hold, and returns the namespace as that user sees it."""
        rule = {"apiGroups": [group], "resources": resources, "verbs": [*verbs], "resourceNames": names}
        return self._bind(user, self.create(manifest("Role", f"grant-{secrets.token_hex(4)}", rules=[rule])))

    def bind(self, user: str, role: str, kind: str = "ClusterRole") -> Self:
        """The same for a role that exists, such as the chart's affidavit-requester."""
        return self._bind(user, self.get(kind, role))

    def approver(self, user: str, *policies: str, verb: str = "approve") -> Self:
        """Lets `user` approve (or, by `verb`, release) under these policies, or under all."""
        self.bind(user, "affidavit-viewer")
        self.grant(user, ["patch"], "proposals")
        self.grant(user, ["create"], "approvals")
        return self.grant(user, [verb], "changepolicies", names=policies)

    def approve(self, proposal: Json | str, key: str = "approved-by") -> Json:
        """Annotates a Proposal with this user's name. `key` may be denied-by, released-by and so on."""
        name = proposal if isinstance(proposal, str) else proposal["metadata"]["name"]
        return self.annotate("Proposal", name, {f"affidavit.dev/{key}": self.user or self.whoami()})

    def whoami(self) -> str:
        return self.call("POST", "SelfSubjectReview", body={})["status"]["userInfo"]["username"]

    def can(self, verb: str, plural: str, name: str = "", group: str = "affidavit.dev") -> bool:
        plural, _, sub = plural.partition("/")
        asked = {"namespace": self.name, "verb": verb, "group": group, "resource": plural, "subresource": sub}
        review = {"spec": {"resourceAttributes": {**asked, "name": name}}}
        return self.call("POST", "SelfSubjectAccessReview", body=review)["status"]["allowed"]

    def _bind(self, user: str, role: Json) -> Self:
        reference = {"kind": role["kind"], "name": role["metadata"]["name"]}
        subjects = [{"kind": "User", "name": user}]
        self.create(manifest("RoleBinding", f"grant-{secrets.token_hex(4)}", roleRef=reference, subjects=subjects))
        them, rule = self.as_user(user), role["rules"][-1]
        right = (rule["verbs"][0], rule["resources"][0], rule.get("resourceNames", [""])[0], rule["apiGroups"][0])
        wait_for(lambda: them.can(*right), what=f"{user} to hold {right}")
        return them

    # Commands. They take the options of `tools.run`.

    def kubectl(self, *args: object, **options: Any) -> subprocess.CompletedProcess[str]:
        return self._command("kubectl", args, options)

    def affidavit(self, *args: object, **options: Any) -> subprocess.CompletedProcess[str]:
        return self._command("affidavit", args, options)

    def _command(self, program: str, args: Sequence[object], options: Json) -> subprocess.CompletedProcess[str]:
        __tracebackhide__ = True
        flags = ["-n", self.name, *(["--as", self.user] if self.user else [])]
        return run(program, args[0], *flags, *args[1:], **options)

    # Waiting. Each returns the object.

    def wait_condition(
        self, kind: str, name: str, type: str, status: str = "True", reason: str | None = None, timeout: float = 90
    ) -> Json:
        """Waits for a condition about the object's present generation."""
        __tracebackhide__ = True

        def holds(obj: Json) -> bool:
            found, generation = condition(obj, type), obj["metadata"].get("generation")
            current = obj["status"].get("observedGeneration", generation) == generation
            return current and found["status"] == status and reason in (None, found.get("reason"))

        what = f"{kind} {name} to have {type}={status} {reason or ''}"
        return wait_for(lambda: self.get(kind, name), holds, timeout=timeout, what=what)

    def wait_proposal(
        self, phase: str, *, action: str | None = None, name: str | None = None, labels: str = "", timeout: float = 90
    ) -> Json:
        """Waits for a Proposal in this phase, and returns the newest."""
        __tracebackhide__ = True

        def matching(proposals: Sequence[Json]) -> Sequence[Json]:
            named = [each for each in proposals if name in (None, each["metadata"]["name"])]
            acting = [each for each in named if action in (None, each["spec"]["action"])]
            return [each for each in acting if each.get("status", {}).get("phase") == phase]

        what = f"a Proposal {name or action or ''} to be {phase}"
        return matching(wait_for(lambda: self.list("Proposal", labels), matching, timeout=timeout, what=what))[-1]

    def wait_finding(self, reason: str, subject: str | None = None, timeout: float = 90) -> Json:
        __tracebackhide__ = True

        def matching(findings: Sequence[Json]) -> Sequence[Json]:
            about = [each for each in findings if subject in (None, each["spec"]["subject"]["name"])]
            return [each for each in about if each["spec"]["reason"] == reason]

        return matching(wait_for(lambda: self.list("Finding"), matching, timeout=timeout, what=f"a {reason} Finding"))[
            0
        ]

    def wait_gone(self, kind: str, name: str, timeout: float = 90) -> None:
        __tracebackhide__ = True
        wait_for(lambda: self.find(kind, name) or {}, lambda obj: not obj, timeout=timeout, what=f"{kind} {name} to go")

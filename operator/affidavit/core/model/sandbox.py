"""What every pod that the operator makes has in common: the `restricted` Pod Security level, and limits."""

from dataclasses import dataclass

from affidavit.api.base import Json
from affidavit.api.system import PodSettings, PodUser

USER = 65532

_POD_SECURITY: Json = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
_USUAL_IDS = PodUser(run_as_user=USER, run_as_group=USER)
_PLACEMENT = {"node_selector", "tolerations", "affinity", "priority_class_name", "runtime_class_name"}
CONTAINER_SECURITY: Json = {
    "allowPrivilegeEscalation": False,
    "readOnlyRootFilesystem": True,
    "capabilities": {"drop": ["ALL"]},
}


@dataclass(frozen=True)
class Images:
    """Affidavit's own image, and how to pull it."""

    image: str
    pull_policy: str = "IfNotPresent"
    pull_secrets: tuple[str, ...] = ()


RUNNER_CPU = "100m"  # its share of a busy node, where an expiry must not be the last to run


def resources(override: Json | None, cpu: str = "10m") -> Json:
    return override or {"requests": {"cpu": cpu, "memory": "64Mi"}, "limits": {"cpu": "1", "memory": "512Mi"}}


def template(metadata: Json, spec: Json, given: PodSettings | None) -> Json:
    """A pod with the user's settings. Ours win."""
    given = given or PodSettings()
    ids = given.security_context or _USUAL_IDS
    # Without an fsGroup, the pod could not read its Secrets.
    security = _POD_SECURITY | ids.model_copy(update={"fs_group": ids.fs_group or ids.run_as_user}).dump()
    theirs = {"labels": given.labels, "annotations": given.annotations}
    return {
        "metadata": metadata | {part: each | metadata.get(part, {}) for part, each in theirs.items() if each},
        "spec": given.model_dump(by_alias=True, exclude_none=True, include=_PLACEMENT)
        | spec
        | {"securityContext": security},
    }

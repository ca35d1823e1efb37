"""What every pod that the operator makes has in common: the `restricted` Pod Security level, and limits."""

from dataclasses import dataclass

from affidavit.api.base import Json

USER = 65532

POD_SECURITY: Json = {
    "runAsNonRoot": True,
    "runAsUser": USER,
    "runAsGroup": USER,
    "fsGroup": USER,
    "seccompProfile": {"type": "RuntimeDefault"},
}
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


def resources(override: Json | None, cpu: str = "10m") -> Json:
    return override or {"requests": {"cpu": cpu, "memory": "64Mi"}, "limits": {"cpu": "1", "memory": "512Mi"}}

"""The Job of one or more Proposals with the ConfigMaps of their input, and the Job that checks a writer."""

import hashlib
from collections.abc import Mapping, Sequence

from affidavit.api import names
from affidavit.api.base import Json
from affidavit.api.proposal import FrozenRunner
from affidavit.api.system import ExternalSystem
from affidavit.api.times import parse_duration
from affidavit.contract import checking, running
from affidavit.contract.batches import ENV_COMMITTED_MEMBERS
from affidavit.core.model import sandbox
from affidavit.core.model.effects import Create, Need, Step, child
from affidavit.core.model.pods import RUNNER
from affidavit.core.model.proposals import IndexedProposal
from affidavit.core.planning.freezing import takes_format_2
from affidavit.core.state.system import SystemState

_KEEP_LOGS_FOR = 3600
_FROZEN_DIR, _, _FROZEN_FILE = running.FROZEN_PATH.rpartition("/")
_INPUT_DIR = running.INPUT_PATH.rpartition("/")[0]
_SCRATCH = {"emptyDir": {"sizeLimit": "256Mi"}}
# A restore from a backup would start the Job again.
_NO_BACKUP = {"velero.io/exclude-from-backup": "true"}


def job_key(proposal: IndexedProposal) -> str:
    """The key of the step that makes its Job."""
    return f"Job/{proposal.job_name}"


def need_of(proposal: IndexedProposal) -> Need:
    return "Sleeper" if proposal.not_before else "Expire" if proposal.action == "Expire" else "Change"


def input_names(state: SystemState, proposal: IndexedProposal) -> list[str]:
    """The ConfigMap of its own input, and that of its scripts if it has any."""
    checksum = _sha256(_input(state, [proposal]))
    parts = ("input", "scripts") if proposal.spec.runner and proposal.spec.runner.config_map_ref else ("input",)
    return [_input_name(proposal, part, checksum) for part in parts]


def shared_input_name(leader: IndexedProposal, attempt: int) -> str:
    """It does not depend on the other members, so that it can be found and freed under a quota."""
    return _input_name(leader, "batch", str(attempt))


def job_step(state: SystemState, members: Sequence[IndexedProposal]) -> Step:
    """The first member leads: the Job has its name and its labels. All of them own it."""
    leader, runner, shared = members[0], members[0].spec.runner, len(members) > 1
    assert runner is not None
    namespace, text = leader.meta.namespace, _input(state, members)
    checksum = _sha256(text)
    common = {name: value for name, value in leader.labels().items() if _all_have(members, name, value)}
    labels, owners = common | {names.PROPOSAL: leader.name} | _NO_BACKUP, [each.obj for each in members]

    def config_map(name: str, data: Mapping[str, str], *, may_exist: bool) -> Create:
        head = child("ConfigMap", name, namespace, labels, *owners)
        return Create(head | {"immutable": True, "data": dict(data)}, may_exist=may_exist)

    name = shared_input_name(leader, leader.status.attempt) if shared else _input_name(leader, "input", checksum)
    inputs = [config_map(name, {_FROZEN_FILE: text}, may_exist=not shared)]
    volumes: dict[str, Json] = {_FROZEN_DIR: {"configMap": {"name": name}}}
    if runner.config_map_ref:
        # A copy, since the original could change between approval and start. If it is missing, the pod says so.
        source, scripts = runner.config_map_ref.name, state.workloads.scripts.get(runner.config_map_ref.name)
        if scripts is not None:
            source = _input_name(leader, "scripts", checksum)
            inputs.append(config_map(source, scripts, may_exist=True))
        volumes[running.SCRIPTS_DIR] = {"configMap": {"name": source, "defaultMode": 0o555}}
    if leader.action != "Expire" and state.system and (current := state.system.spec.runner):
        # Striking out a Secret that the Proposal does not use has not superseded it.
        runner = runner.model_copy(update={"secrets": [each for each in runner.secrets if each in current.secrets]})
    sleep = max(0.0, leader.last_end - leader.meta.created)
    seats = {"annotations": {names.MEMBERS: " ".join(f"{each.name}={each.seat}" for each in members)}} if shared else {}
    job = child("Job", leader.job_name, namespace, labels, *owners)
    job["metadata"] |= seats
    job["spec"] = {
        "backoffLimit": 0,
        "podReplacementPolicy": "Failed",
        "ttlSecondsAfterFinished": _KEEP_LOGS_FOR,
        "template": sandbox.template(
            {"labels": labels, "finalizers": [names.RUNNER_GATE]} | seats,
            _runner_pod(_Sandbox(runner, state.settings.images, volumes), checksum, sleep),
            runner.pod,
        ),
    }
    return Step(job_key(leader), (*inputs, Create(job)), need=need_of(leader))


def _all_have(members: Sequence[IndexedProposal], label: str, value: str) -> bool:
    return all(each.labels().get(label) == value for each in members)


def check_job(name: str, system: ExternalSystem, check: checking.Check, images: sandbox.Images) -> Create:
    """Its pod has no stamp, without which a runner refuses to apply anything, and never starts a user's command."""
    runner = check.runner.model_copy(update={"secrets": []})
    text = check.model_dump_json(by_alias=True, exclude_defaults=True)
    # From an annotation, since a ConfigMap would count toward a quota that an Expire needs.
    field = {"fieldPath": f"metadata.annotations['{checking.INPUT}']"}
    volumes: dict[str, Json] = {_FROZEN_DIR: {"downwardAPI": {"items": [{"path": _FROZEN_FILE, "fieldRef": field}]}}}
    if runner.config_map_ref:
        volumes[running.SCRIPTS_DIR] = {"configMap": {"name": runner.config_map_ref.name, "defaultMode": 0o555}}
    box = _Sandbox(runner, images, volumes)
    env = [{"name": running.ENV_FROZEN_SHA256, "value": _sha256(text)}]
    ours = {"command": ["affidavit", "run", "--check"], "env": env}
    pod = box.pod(checking.TIMEOUT)
    if runner.image and checking.runs_command(runner):
        pod["initContainers"] = [box.container("check", box.ours, (_INPUT_DIR,), **ours, **box.builtin)]
        main = box.container(RUNNER, box.volumes, (), image=runner.image, command=[checking.BUSYBOX, "true"])
    else:
        main = box.container(RUNNER, box.volumes, ("/tmp",), envFrom=box.credentials, **ours, **box.image)
    labels = {names.SYSTEM: system.metadata.name, names.PROPOSAL: checking.NO_PROPOSAL} | _NO_BACKUP
    job = child("Job", name, system.metadata.namespace, labels, system)
    job["spec"] = {
        "backoffLimit": 0,
        "ttlSecondsAfterFinished": _KEEP_LOGS_FOR,
        "template": sandbox.template(
            {"labels": labels, "annotations": {checking.INPUT: text}},
            pod | {"containers": [main], "terminationGracePeriodSeconds": 1},
            runner.pod,
        ),
    }
    return Create(job)


def _input(state: SystemState, members: Sequence[IndexedProposal]) -> str:
    """A sleeper that an earlier release froze keeps format 2, or its runner could take it for an ordinary Expire."""
    if members[0].not_before or takes_format_2(state, members[0].spec.runner):
        return '{"format":2,"members":[' + ",".join(each.frozen for each in members) + "]}"
    return members[0].frozen


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _input_name(proposal: IndexedProposal, part: str, checksum: str) -> str:
    return names.child_name(f"{proposal.name}-{part}", proposal.uid, checksum)


class _Sandbox:
    """What a runner's pod and a check's have in common. Volumes go by the path at which they are mounted."""

    def __init__(self, runner: FrozenRunner, images: sandbox.Images, given: Mapping[str, Json]) -> None:
        self.runner, self._images = runner, images
        self.builtin: Json = {"image": runner.builtin_image, "imagePullPolicy": images.pull_policy}
        self.image: Json = {"image": runner.image} if runner.image else self.builtin
        self.credentials = [{"secretRef": {"name": runner.secret_ref.name}}] if runner.secret_ref else None
        self.ours: dict[str, Json] = {**given, _INPUT_DIR: _SCRATCH}
        """All that an init container gets: no credentials."""
        self.volumes: dict[str, Json] = {**self.ours, "/tmp": _SCRATCH}
        if runner.secret_ref:
            source = {"secretName": runner.secret_ref.name, "defaultMode": 0o440}
            self.volumes[running.CREDENTIALS_DIR] = {"secret": source}
        for secret in runner.secrets:
            source = {"secretName": secret.name, "defaultMode": 0o440, "optional": True}
            self.volumes[f"{running.SECRETS_DIR}/{secret.name}"] = {"secret": source}
        self._names = {path: f"v{index}" for index, path in enumerate(self.volumes)}

    def container(self, name: str, paths: Mapping[str, Json], writable: tuple[str, ...], **rest: object) -> Json:
        mounts = [{"name": self._names[path], "mountPath": path, "readOnly": path not in writable} for path in paths]
        return {
            "name": name,
            "securityContext": sandbox.CONTAINER_SECURITY,
            "resources": sandbox.resources(self.runner.resources, sandbox.RUNNER_CPU),
            "volumeMounts": mounts,
            **{field: value for field, value in rest.items() if value},
        }

    def pod(self, timeout: float) -> Json:
        account = self.runner.service_account_name
        return {
            "restartPolicy": "Never",
            # On the pod, because a Job's deadline also runs while its pod is gated.
            "activeDeadlineSeconds": int(parse_duration(self.runner.start_timeout) + timeout) + 1,
            "terminationGracePeriodSeconds": 10,
            "enableServiceLinks": False,
            "automountServiceAccountToken": account is not None,
            "imagePullSecrets": [{"name": name} for name in self._images.pull_secrets],
            "volumes": [{"name": self._names[path], **source} for path, source in self.volumes.items()],
            **({"serviceAccountName": account} if account else {}),
        }


def _runner_pod(box: _Sandbox, checksum: str, sleep: float) -> Json:
    runner = box.runner
    checks = [
        {"name": running.ENV_FROZEN_SHA256, "value": checksum},
        _from_pod(running.ENV_POD_UID, "metadata.uid"),
        _from_pod(running.ENV_COMMITTED_UID, f"metadata.annotations['{names.POD_UID}']"),
        _from_pod(running.ENV_START_BY, f"metadata.annotations['{names.START_BY}']"),
        _from_pod(ENV_COMMITTED_MEMBERS, f"metadata.annotations['{names.COMMITTED_MEMBERS}']"),
    ]
    paths = {running.ENV_INPUT: running.INPUT_PATH, running.ENV_REPORT: running.REPORT_PATH}
    files = [{"name": name, "value": path} for name, path in paths.items()]
    files.append(_from_pod(running.ENV_REPORT_BYTES, f"metadata.annotations['{names.REPORT_BYTES}']"))
    pod = box.pod(sleep + parse_duration(runner.timeout)) | {"schedulingGates": [{"name": names.RUNNER_GATE}]}
    if runner.image and checking.runs_command(runner):
        prepare = ["affidavit", "run", "--prepare"]
        first = box.container("check", box.ours, (_INPUT_DIR,), command=prepare, env=checks, **box.builtin)
        pod["initContainers"] = [first]
        # Kubernetes would expand $(NAME) in a command, which is to run as it was approved.
        command = [word.replace("$", "$$") for word in runner.command or ()]
        writable: tuple[str, ...] = ("/tmp",)
        env = files
    else:
        command, writable, env = ["affidavit", "run"], ("/tmp", _INPUT_DIR), checks + files
    main = box.container(RUNNER, box.volumes, writable, command=command, env=env, envFrom=box.credentials, **box.image)
    return pod | {"containers": [main]}


def _from_pod(variable: str, path: str) -> Json:
    return {"name": variable, "valueFrom": {"fieldRef": {"fieldPath": path}}}

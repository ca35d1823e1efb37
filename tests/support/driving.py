"""Calls a driver as the collector and the runner do, with no cluster and no pod."""

import tempfile
import uuid
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from affidavit import drivers
from affidavit.api.proposal import ProposalSpec, Undo
from affidavit.api.system import Hold, SystemSpec
from affidavit.contract.changes import Change, group
from affidavit.contract.identity import id_of, type_of
from affidavit.contract.reading import ReadRequest
from affidavit.contract.running import Frozen, Work


@dataclass
class Driver:
    spec: SystemSpec
    reader: dict[str, str] = field(default_factory=dict)
    """The keys of the source's Secret."""
    writer: dict[str, str] = field(default_factory=dict)
    """The keys of the runner's Secret."""
    secrets_dir: Path | None = None
    action: str = "Apply"
    request: dict | None = None
    """The AccessRequest that the Proposal is for, as in its `spec.request`."""

    @property
    def types(self):
        return drivers.types_of(self.spec)

    def but(self, **changed):
        return replace(self, **changed)

    def read(self, *holds):
        with _as_files(self.reader) as folder:
            request = ReadRequest(self.spec, self.spec.sources[0], self.reader, holds, folder)
            return drivers.reader(self.spec.driver)(request)

    def items(self):
        return {item.key: item for item in self.read().items}

    def apply(self, *waves, target=None, execution=None):
        """The Outcomes by key. Each wave is a map of keys to Changes."""
        frozen = self.freeze({key: each for wave in waves for key, each in wave.items()}, target, execution)
        outcomes = {}

        def handed_out():
            for wave in waves:
                yield wave
                assert wave.keys() <= outcomes.keys(), "a wave was taken before the last had all its outcomes"

        with _as_files(self.writer) as folder:
            work = Work(frozen, self.types, self.writer, folder, self.secrets_dir)
            for outcome in drivers.applier(self.spec.driver)(work, handed_out()):
                assert outcome.key not in outcomes, "two outcomes for one change"
                outcomes[outcome.key] = outcome
        return outcomes

    def check(self, *keys):
        """Tries the writer as it would be while these have a term. Raises with the cause."""
        frozen = self.freeze(dict.fromkeys(keys, Change("Create", duration="1h", undo=Undo(remove=True))))
        with _as_files(self.writer) as folder:
            drivers.checker(self.spec.driver)(Work(frozen, self.types, self.writer, folder))

    def freeze(self, changes, target=None, execution=None):
        runner = self.spec.runner.dump() if self.spec.runner else {}
        system = {"driver": self.spec.driver, "config": self.spec.config, "types": self.spec.types}
        spec = {
            "action": self.action,
            "systemRef": {"name": "system", "uid": "system-uid"},
            "target": target or self.read().target,
            "policyRef": {"name": "policy", "hash": "0", "evidence": {"sources": ["any"]}, "approval": {}},
            "mode": "Auto",
            "runner": runner | system | {"builtinImage": "affidavit"},
            "changes": group(changes, "seed"),
            "digest": "sha256:0",
            "request": self.request,
        }
        execution = execution or str(uuid.uuid4())
        return Frozen(namespace="tests", proposal="proposal", execution=execution, spec=ProposalSpec(**spec))


def origin(key, recipient, uid="request-uid"):
    names = {"namespace": "team", "name": "inc-42", "uid": uid, "systemUID": "system-uid", "offer": "read"}
    return names | {"maxDuration": "8h", "sealed": {"type": type_of(key), "id": id_of(key), "recipient": recipient}}


def hold(execution="00000000-0000-4000-8000-000000000000", **rest):
    return Hold(proposal="proposal", execution=execution, **rest)


def coverage_of(reading, key):
    """The state of the narrowest coverage that holds the key, or None."""
    fitting = [
        each for each in reading.coverage if each.type == type_of(key) and each.scope.items() <= id_of(key).items()
    ]
    return max(fitting, key=lambda each: len(each.scope)).state if fitting else None


@contextmanager
def _as_files(credentials):
    with tempfile.TemporaryDirectory() as folder:
        for name, value in credentials.items():
            Path(folder, name).touch(0o600)
            Path(folder, name).write_text(value)
        yield Path(folder)

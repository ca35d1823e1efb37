"""A folder with one file for each DesiredState, among files that are somebody else's."""

import os
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from affidavit.api.base import Json
from affidavit.manifests.files import Problem
from affidavit.manifests.printing import to_yaml


@dataclass
class Written:
    changed: int = 0
    removed: int = 0
    problems: list[Problem] = field(default_factory=list)


def write_folder(folder: Path, objects: list[Json]) -> Written:
    """Writes the files that differ, then removes those of earlier builds. Raises OSError."""
    wanted = {f"{each['metadata']['name']}.yaml": each for each in objects}
    present = {path.name: _is_built(path) for path in folder.iterdir()} if folder.exists() else {}
    # Where names are compared without case, Bob.yaml would be replaced by bob.yaml.
    if foreign := sorted(name for name, built in present.items() if not built and name.lower() in wanted):
        message = "was not written by a build, so it is not replaced; move it away"
        return Written(problems=[Problem(str(folder / name), 0, message) for name in foreign])

    folder.mkdir(parents=True, exist_ok=True)
    changed = []
    # All are written before any is put in place, so that a full disk leaves the earlier build whole.
    with tempfile.TemporaryDirectory(prefix=".affidavit-", dir=folder) as staging:
        for name, body in wanted.items():
            data = _mark(name) + b"\n" + to_yaml(body).encode()
            if name not in present or (folder / name).read_bytes() != data:
                Path(staging, name).write_bytes(data)
                changed.append(name)
        for name in changed:
            os.replace(Path(staging, name), folder / name)
    stale = [name for name, built in present.items() if built and name not in wanted]
    for name in stale:
        (folder / name).unlink()
    return Written(len(changed), len(stale))


def _mark(name: str) -> bytes:
    """It names the file, so a copy that someone keeps under another name is theirs."""
    return os.fsencode(f"# {name} is written by `affidavit build`. Edit the workspace, not this file.")


def _is_built(path: Path) -> bool:
    if path.suffix != ".yaml" or path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as stream:
        return stream.readline(1024).rstrip() == _mark(path.name)

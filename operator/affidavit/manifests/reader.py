"""The one reader of users' manifests, for `validate`, `diff -f` and `request`."""

import difflib
import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, TypeVar

from affidavit.api import names
from affidavit.api.base import Object
from affidavit.api.kinds import KINDS
from affidavit.contract.suggesting import suggestion
from affidavit.contract.types import Invalid
from affidavit.contract.values import brief
from affidavit.manifests.admission import admit
from affidavit.manifests.documents import Document, parse
from affidavit.manifests.files import MIB, Problem, Unusable, read_stream, read_text

MAX_FILE = 32 * MIB
SUFFIXES = (".yaml", ".yml", ".json")
STDIN = "<stdin>"

Kind = TypeVar("Kind", bound=Object, covariant=True)
Wanted = TypeVar("Wanted", bound=Object)


@dataclass(frozen=True, eq=False)
class Manifest(Generic[Kind]):
    object: Kind
    document: Document
    """`document.body` is what kubectl would send, and `document.problem(invalid)` places a problem in its file."""


@dataclass
class Manifests:
    """Act on the objects only if there are no problems: one may be here despite an unknown field or a broken rule."""

    objects: list[Manifest[Object]] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    refused: list[Document] = field(default_factory=list)
    """Documents of our kinds of which no model could be made."""
    others: list[Document] = field(default_factory=list)
    """Documents of other kinds."""

    def of(self, kind: type[Wanted]) -> list[Manifest[Wanted]]:
        return [Manifest(each.object, each.document) for each in self.objects if isinstance(each.object, kind)]


def read_manifests(paths: Iterable[str | Path]) -> Manifests:
    """Reads files, folders with all below them, and `-` for standard input. Bad input is listed, never raised."""
    found = Manifests()
    for path, named in _files(paths, found.problems):
        name = str(path) if path else STDIN
        try:
            text = read_text(path, MAX_FILE) if path else read_stream(sys.stdin.buffer, name, MAX_FILE)
        except Unusable as stop:
            found.problems.append(stop.problem)
            continue
        documents, problems = parse(text, name)
        found.problems += problems
        for document in _unlisted(documents):
            _sort(document, found, named)
    found.problems.sort()
    return found


def _files(paths: Iterable[str | Path], problems: list[Problem]) -> list[tuple[Path | None, bool]]:
    """Each file once, and whether it was named itself. None is standard input."""
    files: dict[str, tuple[Path | None, bool]] = {}
    for given in paths:
        if given == "-":
            files[STDIN] = None, True
        elif not os.path.isdir(given):
            files[os.path.realpath(given)] = Path(given), True
        elif below := sorted(_below(Path(given), problems)):
            for path in below:
                files.setdefault(os.path.realpath(path), (path, False))
        else:
            problems.append(Problem(str(given), 0, f"holds no file that ends in {', '.join(SUFFIXES)}"))
    return list(files.values())


def _below(folder: Path, problems: list[Problem]) -> Iterator[Path]:
    def unreadable(error: OSError) -> None:
        problems.append(Problem(error.filename, 0, f"cannot be read: {error.strerror}"))

    for parent, folders, files in os.walk(folder, onerror=unreadable):
        folders[:] = [name for name in folders if not name.startswith(".")]
        yield from (Path(parent, name) for name in files if name.lower().endswith(SUFFIXES) and name[0] != ".")


def _unlisted(documents: list[Document]) -> Iterator[Document]:
    for document in documents:
        body = document.body if isinstance(document.body, dict) else {}
        if str(body.get("kind")).endswith("List") and isinstance(body.get("items", ""), list | None):
            yield from _unlisted(document.members("items"))
        else:
            yield document


def _sort(document: Document, found: Manifests, named: bool) -> None:
    body = document.body if isinstance(document.body, dict) else {}
    version, kind = body.get("apiVersion"), body.get("kind")
    if not (version and kind and isinstance(version, str) and isinstance(kind, str)):
        # A folder of manifests often holds other YAML too, such as a chart's values.
        if named or str(kind) in KINDS or names.GROUP in str(version) or {"metadata", "spec"} <= body.keys():
            found.problems.append(document.problem(Invalid((), "is not an object with an apiVersion and a kind")))
        else:
            found.others.append(document)
    elif not _meant_for_us(version, kind):
        found.others.append(document)
    elif version != names.API_VERSION:
        message = f"must be {names.API_VERSION}, not {brief(version)}"
        found.problems.append(document.problem(Invalid(("apiVersion",), message)))
    elif kind not in KINDS:
        message = f"{names.GROUP} has no kind {brief(kind)}{suggestion(kind, KINDS)}"
        found.problems.append(document.problem(Invalid(("kind",), message)))
    else:
        model, problems = admit(KINDS[kind], body)
        found.problems += map(document.problem, problems)
        if model:
            found.objects.append(Manifest(model, document))
        else:
            found.refused.append(document)


def _meant_for_us(version: str, kind: str) -> bool:
    """A misspelt group must not pass for somebody else's kind, which nothing would check."""
    group = version.rpartition("/")[0]
    if group == names.GROUP:
        return True
    return kind in KINDS and (not group or bool(difflib.get_close_matches(group[:100], [names.GROUP], cutoff=0.7)))

"""What an auditor takes away: a report, the signed entries behind it, and how to check both."""

import io
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from importlib import metadata, resources
from pathlib import Path

from affidavit.api.base import Model
from affidavit.archive.entries import REPORTED, Entry
from affidavit.archive.errors import ArchiveError, Damage
from affidavit.archive.reading import Archive, undamaged
from affidavit.archive.signing import PublicKeys
from affidavit.archive.storage import MAX_FILE, folder_of
from affidavit.manifests.printing import to_json
from affidavit.report import page, tables
from affidavit.report.account import Account, draw_up
from affidavit.report.focus import Focus
from affidavit.report.ledger import Ledger

_QUESTION, _ENTRIES = "bundle.json", "entries.jsonl"


class Question(Model):
    """What a report was asked. With the entries, it gives the same report again."""

    namespace: str | None = None
    start: float | None = None
    end: float | None = None
    role: str | None = None
    table: tuple[str, ...] = ()
    now: float = 0.0
    affidavit: str = ""
    """The version that drew it up."""

    def put_to(self, ledger: Ledger) -> Account:
        focus = Focus(self.role, self.table)
        return draw_up(ledger, [], self.namespace, self.start, self.end, self.now or time.time(), focus)


class Bundle:
    def __init__(self, folder: Path, keys: PublicKeys) -> None:
        self._folder, self._keys = folder, keys

    @staticmethod
    def at(url: str, keys: PublicKeys) -> "Bundle | None":
        folder = folder_of(url)
        return (
            Bundle(folder, keys) if folder and any((folder / name).exists() for name in (_QUESTION, _ENTRIES)) else None
        )

    def walk(self) -> Iterator[Entry | Damage]:
        """Its entries are not a whole chain. Each says how many came before it in its namespace."""
        counts, last = Counter[str](), 0
        with self._open(_ENTRIES) as file:
            for at, line in enumerate(iter(lambda: file.readline(MAX_FILE), b""), 1):
                try:
                    entry = Entry.parse(line, self._keys)
                except ValueError as error:
                    yield Damage(f"line {at} of {_ENTRIES}: {error}")
                    continue
                place = entry.fields.get("sequence"), entry.fields.get("commonGaps")
                if entry.number <= last or place != (counts[entry.namespace] + 1, counts[""]):
                    yield Damage(
                        f"entry {entry.number}, line {at} of {_ENTRIES}: entries before it were removed or reordered"
                    )
                counts[entry.namespace], last = place[0] or 0, entry.number
                yield entry

    def check_reports(self) -> None:
        """Raises Damage unless the other files are what its entries give."""
        try:
            with self._open(_QUESTION) as file:
                question = Question.model_validate_json(file.read(MAX_FILE))
        except ValueError:
            raise Damage(f"{_QUESTION}: it was changed") from None
        files = Bundle(self._folder, {}).files(question)
        for name in sorted(files.keys() | {each.name for each in self._folder.iterdir()} - {_ENTRIES}):
            with self._open(name) as file:
                if name in files and file.read(len(files[name]) + 1) == files[name]:
                    continue
            if name in files and question.affidavit != metadata.version("affidavit"):
                raise ArchiveError(
                    f"the entries are intact, but version {question.affidavit} drew up {name}, and this one would write"
                    " it otherwise. Verify with that version, or make a new report with report --archive"
                )
            raise Damage(f"{name}: it is not what the entries give, so it was changed or added")

    def files(self, question: Question) -> dict[str, bytes]:
        ledger = Ledger()
        ledger.take_archive(self.walk(), question.namespace)
        account = question.put_to(ledger)
        texts = {
            _QUESTION: to_json(question.dump()),
            "README.txt": resources.files(__package__).joinpath("bundle.txt").read_text(encoding="utf-8"),
            "report.csv": tables.as_csv(account),
            "report.html": page.render(account),
            "report.json": to_json(tables.as_data(account)),
        }
        return {name: text.encode() for name, text in texts.items()}

    def _open(self, name: str) -> io.BufferedReader:
        try:
            return (self._folder / name).open("rb")
        except OSError as error:
            raise Damage(f"{name}: {error.strerror}") from None


def write(archive: Archive, question: Question, folder: Path) -> int:
    """Returns how many entries it has. The folder appears whole or not at all."""
    if folder.exists():
        raise ArchiveError(f"{folder} exists, and is left as it is: name a new folder for the bundle")
    question = question.model_copy(update={"now": round(time.time(), 3), "affidavit": metadata.version("affidavit")})
    try:
        with tempfile.TemporaryDirectory(dir=folder.absolute().parent) as scratch:
            (draft := Path(scratch, "bundle")).mkdir()
            with (draft / _ENTRIES).open("wb") as file:
                count = sum(bool(file.write(each.line)) for each in _behind(archive, question.namespace))
            if not count:
                raise ArchiveError(f"the archive has no event{f' in {question.namespace}' * bool(question.namespace)}")
            for name, content in Bundle(draft, {}).files(question).items():
                (draft / name).write_bytes(content)
            draft.rename(folder)
    except OSError as error:
        raise ArchiveError(f"cannot write {folder}: {error.strerror}") from None
    return count


def _behind(archive: Archive, namespace: str | None) -> Iterator[Entry]:
    reported = (each for each in undamaged(archive.walk()) if each.kind in REPORTED)
    return (each for each in reported if namespace is None or each.namespace in ("", namespace))

"""An archive's files, in a folder or an object store. They are only ever added."""

import os
import re
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from urllib.parse import unquote, urlsplit

import obstore.store
from obstore.exceptions import AlreadyExistsError, BaseError

from affidavit.archive.errors import ArchiveError, Damage

MAX_FILE = 64 * 1024 * 1024
_NAME = re.compile(r"entries/([0-9]{12})\.jsonl")
_SCHEMES = ("s3", "gs", "az")
_READ_AHEAD = 8
_RETRY: "obstore.store.RetryConfig" = {"max_retries": 3, "retry_timeout": timedelta(seconds=10)}


def file_name(first: int) -> str:
    """A file is named for its first entry, so that two notaries that would fork the archive ask for the same name."""
    return f"entries/{first:012}.jsonl"


def folder_of(url: str) -> Path | None:
    """None for an object store. A plain path will do."""
    parts = urlsplit(url if "://" in url else "")
    if not url or "@" in parts.netloc or parts.query or parts.scheme not in ("", "file", *_SCHEMES):
        raise ArchiveError(
            "an archive is file:///FOLDER, or s3://, gs:// or az://BUCKET/PREFIX with no credentials in it"
        )
    if parts.scheme == "file" and parts.netloc not in ("", "localhost"):
        raise ArchiveError(f"{url} names a host: a folder's URL has three slashes, as in file:///var/archive")
    return None if parts.scheme in _SCHEMES else Path(unquote(parts.path) if parts.scheme else url).absolute()


class Storage:
    def __init__(self, url: str, *, create: bool = False) -> None:
        self.url, self._folder = url, folder_of(url)
        self._store: obstore.store.ObjectStore
        if self._folder and not create and not self._folder.is_dir():
            raise ArchiveError(f"there is no folder {self._folder}")
        with self._failing("open"):
            if self._folder:
                self._store = obstore.store.LocalStore(self._folder, mkdir=create)
            else:
                self._store = obstore.store.from_url(url, retry_config=_RETRY)

    def listing(self, *, whole: bool = False) -> tuple[list[int], list[str]]:
        """The first entry of each file in order, and the names of all other files. Only `whole` finds all those."""
        firsts, others = [], []
        with self._failing("list"):
            for name in (each["path"] for chunk in self._store.list(None if whole else "entries") for each in chunk):
                if found := _NAME.fullmatch(name):
                    firsts.append(int(found[1]))
                else:
                    others.append(name)
        return sorted(firsts), sorted(others)

    def read(self, first: int) -> bytes:
        with self._failing("read"):
            found = self._store.get(file_name(first))
            if found.meta["size"] > MAX_FILE:
                raise Damage(f"entry {first}: {file_name(first)} is over {MAX_FILE >> 20} MiB, which no notary writes")
            return bytes(found.bytes())

    def read_all(self, firsts: Iterable[int]) -> Iterator[tuple[int, bytes]]:
        """In order. An object store takes as long over a small file as over a large one, so a few are read at once."""
        # It ends by itself. To wait for it would deadlock if the garbage collector is what closes this generator.
        pool = ThreadPoolExecutor(_READ_AHEAD)
        ahead: deque[tuple[int, Future[bytes]]] = deque()
        for first in firsts:
            ahead.append((first, pool.submit(self.read, first)))
            if len(ahead) == _READ_AHEAD:
                yield ahead[0][0], ahead.popleft()[1].result()
        yield from ((first, reading.result()) for first, reading in ahead)

    def has(self, first: int) -> bool:
        with self._failing("read"):
            try:
                return bool(self._store.head(file_name(first)))
            except FileNotFoundError:
                return False

    def add(self, first: int, content: bytes) -> bool:
        """False if there is a file of that name already. Either way, that file will outlast a power cut."""
        with self._failing("write to"):
            try:
                self._store.put(file_name(first), content, mode="create", use_multipart=False)
                added = True
            except AlreadyExistsError:
                added = False
            if self._folder:
                _sync(self._folder / file_name(first))
        return added

    @contextmanager
    def _failing(self, doing: str) -> Iterator[None]:
        try:
            yield
        except (BaseError, OSError, ValueError) as error:
            # A query may hold a signature that opens the store.
            cause = re.sub(r"\?\S+", "", str(error).partition("\n\nDebug source")[0])
            raise ArchiveError(f"cannot {doing} {self.url}: {' '.join(cause.split())[:600]}") from None


def _sync(file: Path) -> None:
    for path in (file, file.parent, file.parent.parent):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

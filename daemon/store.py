"""The SQLite store, which is the only truth: opening it, transactions, state and results."""

import os
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Self, TypeVar

import msgspec
from isal import isal_zlib

from socioscope.daemon.results import Result
from socioscope.models.codec import pack, unpack
from socioscope.models.errors import UserError

T = TypeVar("T")
R = TypeVar("R", bound=Result)

FORMAT = 1
FILE_NAME = "socioscope.db"
FOREVER = 2**62
_APPLICATION_ID = 0x536F6369
_PATIENCE = 60  # seconds, for another writer
_COMPRESSED_FROM = 1 << 20  # bytes: with counties, state is tens of megabytes and mostly zeros
_COMPRESSED = b"\xc1"  # the one byte that MessagePack never starts with
_CHECKED_UP_TO = 1 << 30  # bytes: a larger store would hold up its start


class Store:
    """One connection, for one thread at a time. Open another Store for another thread."""

    def __init__(self, folder: Path, *, create: bool = False) -> None:
        self.folder = folder
        self.path = folder / FILE_NAME
        try:
            if not self.path.exists():
                if not create:
                    raise UserError(f"{folder} holds no results: give --state the folder of a run or replay")
                _create(self.path)
        except OSError as error:
            raise UserError(f"cannot use {self.path}: {error.strerror}") from None
        if not os.access(self.path, os.R_OK):
            raise UserError(f"{self.path} is private to its owner: run this as that user")
        self.db = sqlite3.connect(self.path, timeout=_PATIENCE, isolation_level=None, check_same_thread=False)
        try:
            self._check_format()
        except UserError:
            self.db.close()
            raise
        # Erased texts must leave the file too, not just the index.
        self.db.executescript("PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 67108864")

    def check(self) -> None:
        """Refuse a damaged store before anything is written to it."""
        if self.path.stat().st_size <= _CHECKED_UP_TO:
            try:
                (verdict,) = self.db.execute("PRAGMA quick_check(1)").fetchone()
            except sqlite3.DatabaseError as error:
                verdict = str(error)
            if verdict != "ok":
                raise damaged(self.path, verdict.splitlines()[-1])

    def _check_format(self) -> None:
        try:
            application, version, _ = self.db.execute(
                "SELECT *, (SELECT count(*) FROM sqlite_schema)"
                " FROM pragma_application_id, pragma_user_version"
            ).fetchone()
        except sqlite3.DatabaseError as error:
            raise (no_room(self.folder) if is_disk_full(error) else damaged(self.path, str(error))) from error
        if application != _APPLICATION_ID:
            raise damaged(self.path, "it is not a socioscope store")
        if version > FORMAT:
            raise UserError(
                f"{self.path} has format {version}, and this release reads up to {FORMAT}: upgrade socioscope"
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        self.db.close()
        if is_damage(error):
            raise damaged(self.path, str(error)) from None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing. Other writers wait meanwhile, so compute first."""
        self.db.execute("BEGIN IMMEDIATE")
        with self.db:
            yield

    def clear_log(self, attempts: int = 1) -> bool:
        """Empty the write-ahead log, where erased texts linger. False if it stayed in use.

        Waiting for a reader inside SQLite would keep every writer waiting too.
        """
        self.db.execute("PRAGMA busy_timeout = 200")
        try:
            for attempt in range(attempts):
                time.sleep(0.3 if attempt else 0)
                if not self.db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                    return True
            return False
        finally:
            self.db.execute(f"PRAGMA busy_timeout = {_PATIENCE * 1000}")

    def decode(self, value: bytes, kind: type[T]) -> T:
        try:
            return unpack(isal_zlib.decompress(value[1:]) if value[:1] == _COMPRESSED else value, kind)
        except (msgspec.DecodeError, isal_zlib.error, ValueError, TypeError) as error:  # type: ignore[misc]
            raise damaged(self.path, str(error)) from error

    def get(self, key: str, kind: type[T]) -> T | None:
        row = self.db.execute("SELECT value FROM state WHERE key = ?", (key,)).fetchone()
        return self.decode(row[0], kind) if row else None

    def put(self, key: str, value: object) -> None:
        if len(packed := pack(value)) >= _COMPRESSED_FROM:
            packed = _COMPRESSED + isal_zlib.compress(packed, 1)
        self.db.execute("REPLACE INTO state VALUES (?, ?)", (key, packed))

    def put_results(self, results: Iterable[tuple[str, int, Result]]) -> None:
        """Write (signal, window, record), replacing any earlier record of the same type."""
        self.db.executemany(
            "INSERT INTO results VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET value = excluded.value",
            ((type(record).__name__, signal, window, pack(record)) for signal, window, record in results),
        )

    def results(
        self, kind: type[R], signal: str, start: int = -FOREVER, end: int = FOREVER
    ) -> Iterator[tuple[int, R]]:
        """A signal's records for the windows that start in [start, end), oldest first."""
        rows = self.db.execute(
            "SELECT window, value FROM results"
            " WHERE kind = ? AND signal = ? AND window >= ? AND window < ? ORDER BY window",
            (kind.__name__, signal, start, end),
        )
        return ((window, self.decode(value, kind)) for window, value in rows)

    def latest(self, kind: type[R], signal: str, before: int = FOREVER) -> tuple[int, R] | None:
        row = self.db.execute(
            "SELECT window, value FROM results"
            " WHERE kind = ? AND signal = ? AND window < ? ORDER BY window DESC LIMIT 1",
            (kind.__name__, signal, before),
        ).fetchone()
        return (row[0], self.decode(row[1], kind)) if row else None

    def signals(self, kind: type[R]) -> list[str]:
        """The signals that have records of a type, by name."""
        # Hops along the index, where DISTINCT would read every window's entry.
        rows = self.db.execute(
            """WITH RECURSIVE found(name) AS (
                SELECT min(signal) FROM results WHERE kind = ?1
                UNION ALL
                SELECT (SELECT min(signal) FROM results WHERE kind = ?1 AND signal > name)
                FROM found WHERE name IS NOT NULL
            ) SELECT name FROM found WHERE name IS NOT NULL""",
            (kind.__name__,),
        )
        return [name for (name,) in rows]


def damaged(path: Path, cause: str) -> UserError:
    return UserError(
        f"{path} cannot be read ({cause}). It was left as it is: restore a backup, or give --state "
        "another folder"
    )


def no_room(folder: Path) -> UserError:
    return UserError(f"there is no room in {folder}. Nothing was lost: make room and start again")


def is_damage(error: BaseException | None) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_CORRUPT


def is_disk_full(error: sqlite3.Error) -> bool:
    """A quota or a file-size limit shows as a failed write."""
    full = sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE, sqlite3.SQLITE_IOERR_SHMSIZE
    return getattr(error, "sqlite_errorcode", None) in full


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """An empty private file, moved to `path` once it is filled, so that a crash never leaves half a store."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = path.with_suffix(".new")
    os.close(os.open(draft, os.O_CREAT | os.O_TRUNC | os.O_WRONLY, 0o600))
    try:
        yield draft
        with closing(sqlite3.connect(draft)) as db:
            db.execute("PRAGMA journal_mode = WAL")
        # SQLite would take the log of a store that was deleted for this one's.
        for ending in ("-wal", "-shm"):
            path.with_name(path.name + ending).unlink(missing_ok=True)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _create(path: Path) -> None:
    with drafting(path) as draft, closing(sqlite3.connect(draft)) as db:
        db.executescript(
            f"PRAGMA application_id = {_APPLICATION_ID}; PRAGMA user_version = {FORMAT}; BEGIN;"
            f"{files(__package__).joinpath('schema.sql').read_text()} COMMIT"
        )

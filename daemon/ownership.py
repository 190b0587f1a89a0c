"""One writer at a time for a state folder, and its faults in a user's words."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from socioscope.daemon.store import FILE_NAME, damaged, is_damage, is_disk_full, no_room
from socioscope.models.errors import UserError


@contextmanager
def owning(folder: Path) -> Iterator[None]:
    lock = FileLock(folder / "writer.lock", blocking=False, mode=0o600)
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise UserError(
            f"another socioscope is writing to {folder}: stop it, or give --state another folder"
        ) from None
    except OSError as error:
        raise UserError(f"{folder} cannot hold the store: {error.strerror}") from None
    try:
        yield
    except sqlite3.DatabaseError as error:
        if is_disk_full(error):
            raise no_room(folder) from None
        if is_damage(error):
            raise damaged(folder / FILE_NAME, str(error)) from None
        raise
    finally:
        lock.release()

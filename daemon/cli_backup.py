"""`socioscope backup`."""

import os
import sqlite3
from pathlib import Path

import click

from socioscope.daemon.configuration import Configuration, with_configuration
from socioscope.daemon.store import FILE_NAME, Store, damaged
from socioscope.models.errors import UserError


@click.command()
@click.argument("folder", type=click.Path(path_type=Path))
@with_configuration("state")
def command(configuration: Configuration, folder: Path) -> None:
    """Copy the store into FOLDER, even while the daemon runs. To restore it, give that folder as --state."""
    target = folder / FILE_NAME
    if target.exists():
        raise UserError(f"{folder} already holds a store, which is never overwritten: name another folder")
    draft = target.with_suffix(".new")
    with Store(configuration.load().state) as store:
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            os.close(os.open(draft, os.O_CREAT | os.O_TRUNC | os.O_WRONLY, 0o600))
        except OSError as error:
            raise UserError(f"cannot write in {folder}: {error.strerror}") from None
        try:
            store.db.execute("VACUUM INTO ?", (str(draft),))
        except sqlite3.DatabaseError as error:
            draft.unlink()
            if isinstance(error, sqlite3.OperationalError):
                raise UserError(f"cannot write in {folder}: {error}") from None
            raise damaged(store.path, str(error)) from None
    copy = sqlite3.connect(draft)
    copy.execute("PRAGMA journal_mode = WAL")
    copy.close()
    draft.replace(target)
    click.echo(f"Copied the store to {folder} ({target.stat().st_size / 1e6:,.1f} MB).")

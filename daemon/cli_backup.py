"""`socioscope backup`."""

import sqlite3
from pathlib import Path

import click

from socioscope.daemon.configuration import Configuration, with_configuration
from socioscope.daemon.store import FILE_NAME, Store, drafting
from socioscope.models.errors import UserError


@click.command()
@click.argument("folder", type=click.Path(path_type=Path))
@with_configuration("state")
def command(configuration: Configuration, folder: Path) -> None:
    """Copy the store into FOLDER, even while the daemon runs. To restore it, give that folder as --state."""
    target = folder / FILE_NAME
    if target.exists():
        raise UserError(f"{folder} already holds a store, which is never overwritten: name another folder")
    with Store(configuration.load().state) as store:
        try:
            with drafting(target) as draft:
                store.db.execute("VACUUM INTO ?", (str(draft),))
        except (OSError, sqlite3.OperationalError) as error:
            raise UserError(f"cannot write in {folder}: {getattr(error, 'strerror', error)}") from None
    click.echo(f"Copied the store to {folder} ({target.stat().st_size / 1e6:,.1f} MB).")

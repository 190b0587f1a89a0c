"""`socioscope export`."""

import math
from itertools import chain, islice
from pathlib import Path
from typing import get_args

import click

from socioscope.connectors.writers import Format, write_table
from socioscope.daemon.configuration import Configuration, with_configuration
from socioscope.daemon.identity import open_context
from socioscope.daemon.store import FOREVER
from socioscope.daemon.tables import TABLES, select
from socioscope.models.windows import parse_time

_FORMATS = get_args(Format)


@click.command()
@click.argument("table", type=click.Choice(list(TABLES), case_sensitive=False))
@click.option("--format", "form", type=click.Choice(_FORMATS), help="CSV, or by the output's name.")
@click.option("--output", "-o", type=click.Path(dir_okay=False, path_type=Path), help="A file to write.")
@click.option("--signal", "signals", multiple=True, help="Only this signal. Repeatable.")
@click.option("--region", "regions", multiple=True, help="Only this region, by code or name. Repeatable.")
@click.option(
    "--since", "--from", type=parse_time, metavar="TIME", help="From the window that holds this time."
)
@click.option("--until", "--to", type=parse_time, metavar="TIME", help="Only windows that start before this.")
@with_configuration("state")
def command(
    configuration: Configuration,
    table: str,
    form: Format | None,
    output: Path | None,
    signals: tuple[str, ...],
    regions: tuple[str, ...],
    since: float | None,
    until: float | None,
) -> None:
    """Write a table of results on standard output."""
    context = open_context(configuration.load())
    start = -FOREVER if since is None else context.grid.floor(since)
    chosen = select(context, signals, regions, start, FOREVER if until is None else math.ceil(until))
    form = form or next((known for known in _FORMATS if output and output.suffix == f".{known}"), "csv")
    shapes = (
        {f["id"]: f["geometry"] for f in context.regions.geojson()["features"]} if form == "geojson" else None
    )
    context.store.db.execute("BEGIN")  # one moment of a store that a daemon may be writing
    rows = TABLES[table].rows(context, chosen)
    first = list(islice(rows, 1))  # a refusal comes before the output is opened
    try:
        stream = click.open_file(output or "-", "wb")
    except OSError as error:
        raise click.FileError(str(output), error.strerror) from None
    with stream:
        write_table(TABLES[table].columns, chain(first, rows), form, stream, shapes)

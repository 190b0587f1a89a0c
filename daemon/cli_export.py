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
from socioscope.models.errors import UserError
from socioscope.models.windows import parse_time

_FORMATS = get_args(Format)
_BY_ENDING: dict[str, Format] = {
    ".json": "jsonl",
    ".ndjson": "jsonl",
    **{f".{name}": name for name in _FORMATS},
}
_NOT_WRITTEN = (
    ".xlsx",
    ".xls",
    ".ods",
    ".tsv",
    ".dta",
    ".sav",
    ".rds",
    ".shp",
    ".gpkg",
    ".gz",
    ".zst",
    ".zip",
)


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
    if since is not None and until is not None and since > until:
        raise UserError("--since is later than --until")
    context = open_context(configuration.load())
    start = -FOREVER if since is None else context.grid.floor(since)
    chosen = select(context, signals, regions, start, FOREVER if until is None else math.ceil(until))
    if output and output.resolve() == context.store.path.resolve():
        raise UserError(f"--output would overwrite {output}, which holds the results")
    form = form or _format_of(output)
    shapes = (
        {f["id"]: f["geometry"] for f in context.regions.geojson()["features"]} if form == "geojson" else None
    )
    context.store.db.execute("BEGIN")  # one moment of a store that a daemon may be writing
    rows = TABLES[table].rows(context, chosen)
    first = list(islice(rows, 1))  # a refusal comes before the output is opened
    try:
        with click.open_file(output or "-", "wb") as stream:
            write_table(TABLES[table].columns, chain(first, rows), form, stream, shapes)
            stream.flush()
    except BrokenPipeError:
        raise  # click leaves quietly when the reader has had enough
    except OSError as error:
        raise click.ClickException(f"cannot write {output or 'the output'}: {error.strerror}") from None


def _format_of(output: Path | None) -> Format:
    ending = output.suffix.lower() if output else ""
    if ending in _NOT_WRITTEN:
        raise UserError(f"{ending} is not written: end the name with .csv, .jsonl, .parquet or .geojson")
    return _BY_ENDING.get(ending, "csv")

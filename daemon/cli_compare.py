"""`socioscope compare`."""

from pathlib import Path

import click

from socioscope.connectors.reference import ReferenceOptions, read_reference
from socioscope.connectors.reference_periods import WeekRule
from socioscope.daemon.comparison import compare
from socioscope.daemon.comparison_page import findings, render
from socioscope.daemon.configuration import Configuration, with_configuration
from socioscope.daemon.identity import open_context, read_identity
from socioscope.daemon.results import Counts
from socioscope.daemon.settings import DEFAULT_SIGNAL
from socioscope.models.bins import ALL
from socioscope.models.errors import UserError

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.option("--reference", type=_FILE, required=True, help="A table of official figures.")
@click.option("--signal", help="The signal to compare; needed if you watch more than one.")
@click.option("--region", default=ALL, show_default=True, help="A region's code or name.")
@click.option("--value", metavar="HEADER", help="The figures' column, if there are several.")
@click.option("--per", metavar="HEADER", help="A column to divide the figures by.")
@click.option("--cumulative/--no-cumulative", default=None, help="Whether the figures are running totals.")
@click.option(
    "--weeks", type=click.Choice(["iso", "mmwr"], case_sensitive=False), help="How weeks are numbered."
)
@click.option(
    "--output", "-o", type=_FILE, default="comparison.html", show_default=True, help="The page to write."
)
@with_configuration("state", "encoding", "date_order")
def command(
    configuration: Configuration,
    reference: Path,
    signal: str | None,
    region: str,
    value: str | None,
    per: str | None,
    cumulative: bool | None,
    weeks: WeekRule | None,
    output: Path,
) -> None:
    """Set a signal beside official figures, on one printable page."""
    settings = configuration.load()
    context = open_context(settings)
    with context.store as store:
        identity = read_identity(store)
        signal = _chosen(signal, store.signals(Counts))
        if (area := context.regions.find(region)) is None:
            raise UserError(f"--region: {region!r} is not one of {identity.regions}")
        if output.resolve() in (reference.resolve(), store.path.resolve()):
            raise UserError(f"--output would overwrite {output}, which the comparison reads")
        options = ReferenceOptions(value, per, cumulative, weeks, settings.date_order, settings.encoding)
        figures = read_reference(reference, context.regions, area, options)
        comparison = compare(context, signal, area, figures)
    try:
        output.write_text(render(comparison, reference.name, identity.simulated), "utf-8")
    except OSError as error:
        raise click.FileError(str(output), error.strerror) from None
    click.echo(f"{signal} beside official figures for {comparison.area}: {'; '.join(figures.notes)}.")
    for question, answer in findings(comparison):
        click.echo(f"{question} {answer}")
    click.echo(f"Wrote {output}")


def _chosen(signal: str | None, stored: list[str]) -> str:
    """Unless one is named: the user's only signal, or else the built-in one."""
    own = [name for name in stored if name != DEFAULT_SIGNAL and ":" not in name]
    if signal is None and len(own) < 2:
        signal = own[0] if own else DEFAULT_SIGNAL
    if signal is None or signal not in stored:
        raise UserError(
            f"give --signal one of the stored signals: {', '.join(stored) or 'there are none yet'}"
        )
    return signal

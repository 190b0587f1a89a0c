"""`socioscope demo`."""

import tempfile
import time
from pathlib import Path

import click

from socioscope.daemon.configuration import Configuration, with_configuration


@click.command()
@click.option("--pace", default=5.0, type=click.FloatRange(0.1), help="Seconds for each simulated hour.")
@click.option("--notify", is_flag=True, help="Send the simulated alerts to the configured subscribers.")
@with_configuration("state", "watch", "listen", "log_level")
def command(configuration: Configuration, pace: float, notify: bool) -> None:
    """Run the daemon on a simulated stream with planted outbreaks. It needs no network."""
    from socioscope.connectors.scenario import demo_scenario
    from socioscope.connectors.simulator import SimulatedSource
    from socioscope.daemon.feeds import SourceFeed
    from socioscope.daemon.launch import launch

    settings = configuration.load()
    source = SimulatedSource(demo_scenario(time.time()), seconds_per_hour=pace)
    click.echo(f"All posts are simulated. Open http://{settings.listen}/ and stop with Ctrl-C.", err=True)
    with tempfile.TemporaryDirectory(prefix="socioscope-demo-") as scratch:
        if "state" not in settings.model_fields_set:
            settings = settings.model_copy(update={"state": Path(scratch)})
        launch(
            configuration,
            settings,
            lambda context, schedule: [SourceFeed(source, context, schedule)],
            simulated=True,
            notify=notify,
        )

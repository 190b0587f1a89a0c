"""`socioscope run`."""

import click

from socioscope.daemon.configuration import ANALYSIS, COUNTING, Configuration, with_configuration


@click.command()
@click.argument("sources", nargs=-1, required=True, metavar="SOURCE...")
@with_configuration(
    "state", *COUNTING, *ANALYSIS, "lateness", "grace", "down_after", "listen", "keep_texts", "keep_results",
    "role", "tallies", "log_level",
)  # fmt: skip
def command(configuration: Configuration, sources: tuple[str, ...]) -> None:
    """Watch live sources, serve the page and send alerts.

    A SOURCE is kafka://HOST:PORT/TOPIC, bluesky, x:filtered, x:sample, mastodon://HOST, a file to follow,
    or - for standard input.
    """
    from socioscope.daemon.feeds import SourceFeed
    from socioscope.daemon.launch import launch
    from socioscope.daemon.signals import define_signals
    from socioscope.daemon.sources import open_sources

    settings = configuration.load()
    if settings.role != "all":
        from socioscope.daemon.roles import run_role

        run_role(configuration, settings, sources)
        return
    opened = open_sources(sources, settings, define_signals(settings))
    launch(
        configuration, settings, lambda context, schedule: [SourceFeed(s, context, schedule) for s in opened]
    )

"""`socioscope check`."""

import secrets
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import click

from socioscope.connectors.destination import Destination, Failed, Message
from socioscope.daemon.configuration import ANALYSIS, COUNTING, Configuration, with_configuration
from socioscope.daemon.settings import Settings
from socioscope.daemon.subscribers import Subscriber
from socioscope.models.alerts import Incident
from socioscope.models.errors import UserError
from socioscope.models.windows import format_duration


@click.command()
@click.argument("sources", nargs=-1, metavar="[SOURCE]...")
@click.option("--notify", is_flag=True, help="Send each subscriber a test alert.")
@click.option(
    "--seconds", default=30.0, type=click.FloatRange(0.1, 3600), help="The longest to read a source."
)
@with_configuration("state", *COUNTING, *ANALYSIS)
def command(configuration: Configuration, sources: tuple[str, ...], notify: bool, seconds: float) -> None:
    """Validate the configuration, preview sources and send test alerts.

    A SOURCE is any that `run` or `replay` takes. About a thousand of its records are read, and nothing is
    stored or committed.
    """
    from socioscope.daemon.delivery import open_routes, unknown_signals
    from socioscope.daemon.logs import configure_logs
    from socioscope.daemon.preview import preview
    from socioscope.daemon.signals import define_signals
    from socioscope.models.regions import load_regions

    settings = configuration.load()
    configure_logs("error")
    signals, regions = define_signals(settings), load_regions(settings.regions)
    routes = open_routes(settings, regions)
    if notify and not routes:
        raise UserError("--notify needs [[subscribers]] in the file that --config names")
    click.echo("The configuration is valid.")
    _say("Regions", f"{settings.regions} ({len(regions.codes):,})")
    _say("Signals", ", ".join(signal.name for signal in signals))
    for subscriber in settings.subscribers:
        _say("Alerts", f"{subscriber.name}: {_describe(subscriber)}")
    if not routes:
        _say("Alerts", "no subscribers: alerts show on the page only")
    for note in unknown_signals(settings):
        _say("Note", note)
    problems = _send_tests(settings, {name: route[0] for name, route in routes.items()}) if notify else []
    for source in sources:
        click.echo()
        try:
            for line in preview(source, settings, signals, regions, seconds):
                _say(*line)
        except UserError as error:
            problems.append(str(error))
    if problems:
        raise UserError("\n".join(problems))


def _say(label: str, text: str) -> None:
    """Formats, signals and languages may come from the records, which must not steer the terminal."""
    click.echo(f"{label:<9}{''.join(it if it.isprintable() else ' ' for it in text)}")


def _describe(subscriber: Subscriber) -> str:
    unsigned = subscriber.destination_type == "webhook" and not subscriber.secret
    parts = [
        f"{subscriber.destination_type}{' (unsigned, as it has no secret)' * unsigned}",
        ", ".join(subscriber.kinds),
        f"from {subscriber.severity} up",
        ", ".join(subscriber.signals) or "every signal",
        ", ".join(subscriber.regions) or "every region",
        f"a digest every {format_duration(subscriber.digest)}" if subscriber.digest else "at once",
        *["with example posts"] * bool(subscriber.examples),
    ]
    return "; ".join(parts)


def _send_tests(settings: Settings, destinations: dict[str, Destination]) -> list[str]:
    from socioscope.daemon.courier import notice

    now, name = int(time.time()), f"test-{secrets.token_hex(6)}"
    summary = "This is a test alert from socioscope check. Nothing has happened."
    incident = Incident(name, "surge", "test", ["all"], now, now, now, None, 0, 0, 0, "info", summary)
    message = Message(name, "test", [notice(settings, "opened", incident)])

    def send(destination: Destination) -> Failed | None:
        with closing(destination):
            return destination.attempt(message)

    with ThreadPoolExecutor(len(destinations)) as pool:
        failures = dict(zip(destinations, pool.map(send, destinations.values()), strict=True))
    for subscriber, failure in failures.items():
        _say("Test", f"{subscriber}: {'failed' if failure else 'delivered'}")
    return [f"the test alert did not reach {who}: {failure}" for who, failure in failures.items() if failure]
